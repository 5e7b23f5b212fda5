"""Challenges, cookies, redirects and odd replies work for a write as they do for a read."""

import hashlib
from urllib.request import parse_http_list, parse_keqv_list

import pytest

from tests.replay.site import PASSWORD, USERNAME, Reply, page
from tests.replay.transport.pages import (
    CLOSE,
    PAGES,
    plain,
    posts_once,
    secure,
)

pytestmark = pytest.mark.browser


@pytest.mark.parametrize("headers", [{}, CLOSE], ids=["kept_alive", "closed"])
def test_a_digest_challenge_to_the_write_is_answered_as_digest(visit, headers):
    def md5(*parts):
        return hashlib.md5(":".join(parts).encode()).hexdigest()

    def commit(asked):
        said = parse_keqv_list(
            parse_http_list(asked.headers.get("Authorization", "").removeprefix("Digest "))
        )
        if said.get("response") == md5(md5(USERNAME, "bank", PASSWORD), "n1", md5("POST", "/commit")):
            return page("Posted")
        return Reply("", 401, {"WWW-Authenticate": 'Digest realm="bank", nonce="n1"'} | headers)

    with visit({"/commit": commit}) as (site, at):
        assert at.submit() == "Posted"
        assert [each.headers.get("Authorization", "")[:6] for each in site.hits("/commit")] == ["", "Digest"]


@plain
def test_a_cookie_that_is_not_ascii_survives_a_redirect(visit):
    cookie = "name=Łucja".encode().decode("latin-1")
    moved = Reply("", 303, {"Location": "/receipt", "Set-Cookie": cookie})
    with visit({"/commit": moved, "/receipt": page("Posted")}) as (site, at):
        posts_once(site, at)
        assert site.hits("/receipt")[0].headers["Cookie"] == cookie


@secure
def test_partitioned_cookies_go_with_a_write_and_come_back_from_it(visit):
    def setting(body, cookie):
        return Reply(body, headers={"Set-Cookie": f"{cookie}; Secure; SameSite=None; Partitioned"})

    with visit({"/": setting(PAGES["/"], "sid=1"), "/commit": setting("Posted", "sid=2")}) as (site, at):
        posts_once(site, at)
        assert (site.hits("/commit")[0].headers["Cookie"], at.run("document.cookie")) == ("sid=1", "sid=2")


@plain
def test_a_malformed_header_is_read_as_a_browser_reads_it(visit):
    with visit({"/commit": Reply(page("Posted"), headers={"Pragma ": "no-cache"})}) as (site, at):
        posts_once(site, at)


def test_a_307_to_the_same_address_is_followed(visit):
    again = Reply("", 307, {"Location": "/commit", "Set-Cookie": "node=2"})
    with visit({"/commit": lambda asked: page("Posted") if asked.headers["Cookie"] else again}) as (site, at):
        assert at.submit() == "Posted"
        assert [(each["a"], each.headers["Cookie"]) for each in site.hits("/commit")] == [
            ("5", None),
            ("5", "node=2"),
        ]


def test_an_event_stream_flows_while_it_is_open(visit):
    stream = Reply("data: hello\n\n", headers={"Content-Type": "text/event-stream", "Content-Length": 9999})
    with visit({"/events": stream}) as (site, at):
        at.wait(at.traffic.hold_everything(True))
        at.rule = lambda _: "write"
        assert (
            at.run("new Promise(got => new EventSource('/events').onmessage = e => got(e.data))") == "hello"
        )
        posts_once(site, at)


def test_a_reply_that_ends_by_closing_is_whole(visit):
    long = page("Posted", f"<!-- {'x' * 3_000_000} --><script src=/more></script>")
    unsized = Reply(long, headers=CLOSE | {"Content-Length": "unknown"})
    with visit({"/commit": unsized, "/more": Reply("document.write('in full')", headers=CLOSE)}) as (
        site,
        at,
    ):
        assert (at.submit().split(), len(site.hits("/commit"))) == (["Posted", "in", "full"], 1)
