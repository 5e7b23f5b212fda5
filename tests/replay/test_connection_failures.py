"""What a whole run makes of a connection that fails, and of a page that keeps a socket."""

import threading

import pytest

from tests.replay.bench import ending
from tests.replay.ledgers import ANSWER, LOOK_UP, LOOK_UP_MOVES, PAGES, PAY, PAYMENT, RECEIPT
from tests.replay.site import Reply, render, scripted, serve
from tests.replay.wires import echo, proxy

pytestmark = pytest.mark.browser


def test_a_write_that_never_left_has_no_effect_and_frees_its_key(bench, pay):
    refusing = threading.Event()

    def closing(source):
        def answer(asked):
            if asked.path == "/review" and len(site.hits("/review")) == 1:
                refusing.set()
            reply = render(source, asked)
            return Reply(reply.body, reply.status, reply.headers | {"Connection": "close"})

        return answer

    pages = {path: closing(source) for path, source in PAGES.items()}
    with serve(pages) as site, proxy("socks5", refusing.is_set) as (url, _):
        (bench.home / "deployments").mkdir(exist_ok=True)
        (bench.home / "deployments" / "far.yaml").write_text(f"base_url: {site.url}\nproxy: {url}\n")
        first = bench.replay(PAY["id"], None, PAYMENT, deployment="far", idempotency_key="k")
        assert (ending(first), first.effect, site.hits("/commit")) == ("write_not_sent", "none", [])
        assert "the proxy refused" in first.error.message
        refusing.clear()
        assert (
            ending(bench.replay(PAY["id"], None, PAYMENT, deployment="far", idempotency_key="k")) == RECEIPT
        )
        assert len(site.hits("/commit")) == 1


CHATTER = {
    "on_load": "s.onopen = () => s.send('subscribe')",
    "on_a_timer": "let n = 0; setInterval(() => s.readyState === 1 && s.send('beat ' + n++), 50)",
}


@pytest.mark.parametrize("name", CHATTER)
def test_a_page_that_talks_on_a_socket_by_itself_can_be_read(bench, name):
    with echo() as (url, got):
        script = f"const s = new WebSocket('{url}'); {CHATTER[name]}"
        with serve(PAGES | {path: scripted(PAGES[path], script) for path in ("/banner", "/find")}) as site:
            task = LOOK_UP | {"id": f"ledgers.{name}", "outcomes": {}}
            bench.discover(task, site.url, LOOK_UP_MOVES)
            got.clear()
            assert ending(bench.replay(task["id"], site.url, {"number": "1003"})) == ANSWER
        assert set(got) > {"opened"}


def test_a_socket_message_that_a_safe_step_never_sent_is_stopped(look_up):
    with echo() as (url, got):
        opened = f"window.s = new WebSocket('{url}')"
        purge = "document.forms[0].onsubmit = () => { top.banner.s.send('purge'); return false }"
        result, _ = look_up(
            {"/banner": scripted(PAGES["/banner"], opened), "/find": scripted(PAGES["/find"], purge)}
        )
    assert (ending(result), got) == ("unexpected_request", ["opened"])
