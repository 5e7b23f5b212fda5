"""Neither the browser nor a page can send a write twice. The site is the judge."""

import pytest

from tests.replay.site import Reply, in_turn, page, serve, slow
from tests.replay.transport.pages import CLOSE, CLOSING, DROP, PAGES, POST, WARM_UP, plain, posts_once
from tests.replay.wires import tab

pytestmark = pytest.mark.browser


@plain
@pytest.mark.parametrize("target", ["/commit", "/moved"])
def test_a_script_that_sends_twice_is_redirected_to_one_write(visit, target):
    changes = {"/moved": "Posted", "/commit": in_turn(Reply("", 307, {"Location": target}), "Posted")}
    with visit(changes) as (site, at):
        assert at.run(f"Promise.all([{POST}, {POST}])") == ["Posted", "Posted"]
        assert [each.path for each in site.asked if each.method == "POST"] == ["/commit", target]


@pytest.mark.parametrize("reply", [DROP, Reply("", 408), Reply("", 421)], ids=["dropped", "408", "421"])
def test_a_write_on_a_kept_alive_connection_is_not_repeated(visit, reply):
    with visit({"/commit": reply}) as (site, at):
        at.run(WARM_UP)
        at.submit()
        assert (len(site.hits("/commit")), at.traffic.write_left) == (1, True)
        assert at.wait(at.page.goto(site.url)).ok


def test_a_connection_that_ends_beside_a_write_does_not_harm_it(visit):
    with visit({"/commit": slow("Posted", 1.5), "/poll": Reply("1", headers=CLOSE)}) as (site, at):
        poll = "fetch('/poll').then(r => r.text())"
        polls = f"new Promise(go => setTimeout(go, 200)).then(() => {poll}).then(() => {poll})"
        assert at.run(f"Promise.all([{POST}, {polls}])") == ["Posted", "1"]
        assert len(site.hits("/commit")) == 1


def test_a_write_that_its_page_cancels_does_not_hold_up_the_session(visit):
    with visit() as (site, at):
        at.run("fetch('/hang', {method: 'POST', signal: AbortSignal.timeout(700)}).catch(() => 0)")
        assert at.run(WARM_UP) == ["1"] * 4
        assert (len(site.hits("/hang")), at.traffic.write_left) == (1, True)


def test_a_form_that_is_submitted_twice_keeps_its_reply_and_can_be_submitted_later(visit):
    twice = PAGES["/"].replace("type=submit", "type=submit onclick='setTimeout(() => form.submit(), 100)'")
    with visit({"/": twice, "/commit": slow(page("Posted"), 0.5)}) as (site, at):
        at.rule = lambda _: "block"
        assert (at.submit()[:3], site.hits("/commit"), at.traffic.write_left) == ("Pay", [], False)
        at.rule = lambda request: "pass" if request.is_read else "write"
        posts_once(site, at)


def test_a_write_whose_connection_is_refused_has_not_left(bench, wire):
    serving = serve(PAGES | CLOSING, wire[0])
    with tab(bench, serving.__enter__().url, **wire[1]) as at:
        serving.__exit__(None, None, None)
        at.submit()
        assert (at.held[-1].method, at.traffic.write_left) == ("POST", False)


@plain
def test_a_write_by_get_that_a_script_starts_twice_keeps_its_reply(visit):
    go = "location = `/commit?a=5`"
    twice = page("Pay", f"<input type=submit onclick='{go}; setTimeout(() => {go}, 100)'>")
    with visit({"/": twice, "/commit": slow(page("Posted"), 0.5)}) as (site, at):
        at.rule = lambda _: "write"
        posts_once(site, at)
