"""What the guard sees of a request, and what becomes of one that it holds."""

import asyncio

import pytest

from tests.replay.site import page
from tests.replay.transport.pages import (
    PAGES,
    POST,
    plain,
    posts_once,
)

pytestmark = pytest.mark.browser


@plain
def test_a_blocked_new_window_does_not_keep_the_session_waiting(visit):
    with visit({"/": PAGES["/"].replace("<form", "<form target=_blank")}) as (site, at):
        at.rule = lambda _: "block"
        assert (at.submit()[:3], site.hits("/commit")) == ("Pay", [])


@plain
def test_a_write_that_is_cancelled_while_held_has_not_left_and_may_be_made_again(visit):
    with visit() as (site, at):
        at.rule = lambda _: asyncio.sleep(0.5, "write")
        at.run(
            "fetch('/commit', {method: 'POST', body: 'a=5', signal: AbortSignal.timeout(100)}).catch(() => 0)"
        )
        at.wait(asyncio.sleep(1))
        assert (site.hits("/commit"), at.traffic.write_left) == ([], False)
        assert (at.run(POST), len(site.hits("/commit"))) == (page("Posted"), 1)


UPLOAD = {"/": PAGES["/"].replace("/commit>", "/commit enctype=multipart/form-data><input type=file name=f>")}
FILE = "new File(['line one'], 'a.txt')"


@plain
def test_the_guard_sees_the_body_that_is_sent(visit):
    with visit(UPLOAD) as (site, at):
        at.run(f"const data = new FormData(document.forms[0]); data.set('f', {FILE}); window.data = data")
        for body in ("data", FILE, "'a'.repeat(3e6)"):
            at.run(f"fetch('/commit', {{method: 'POST', body: {body}}}).then(r => r.text())")
        at.run(f"const t = new DataTransfer(); t.items.add({FILE}); document.forms[0].f.files = t.files")
        at.traffic.forget_writes()
        at.submit()
        bodies = [each.body for each in site.hits("/commit")]
        assert [each.body for each in at.held if not each.is_read] == bodies
        assert [b"line one" in each for each in bodies] == [True, True, False, True]


@plain
@pytest.mark.parametrize("files", [[], [__file__]], ids=["no_file", "file_on_disk"])
def test_only_a_body_with_a_file_from_disk_is_withheld_and_it_is_sent_whole(visit, files):
    with visit(UPLOAD) as (site, at):
        at.wait(at.page.set_input_files("[type=file]", files))
        posts_once(site, at)
        sent = site.hits("/commit")[0].body
        assert [each.body for each in at.held if not each.is_read] == [None if files else sent]
        assert (b"The site is the judge" in sent) == bool(files)


@plain
def test_images_go_to_the_guard_only_while_everything_is_held(visit):
    load = (
        "new Promise(done => Object.assign(new Image(), {{onerror: done, src: '{}'}})).then(() => 0)".format
    )
    with visit() as (site, at):
        at.rule = lambda _: "block"
        at.wait(at.traffic.hold_everything(True))
        at.run(load("/first"))
        at.wait(at.traffic.hold_everything(False))
        at.run(load("/second"))
        assert [each.kind for each in at.held if each.named == "GET /first"] == ["resource"]
        assert (len(site.hits("/first")), len(site.hits("/second"))) == (0, 1)
