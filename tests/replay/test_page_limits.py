"""A page that never stops: endless downloads, dialogs and windows, in a run that goes on or is held."""

import asyncio
import re
import threading
from contextlib import contextmanager, suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer

import pytest

from corebank_agent.evidence import layout
from corebank_agent.handoff.supervisor import HandoffSupervisor
from tests.replay import ledgers
from tests.replay.bench import ending
from tests.replay.site import Reply, page, scripted, serve
from tests.replay.wires import tab

pytestmark = pytest.mark.browser

PATIENT = {"step_timeout": 120}
ANSWER = {"holder": "Renée Roy", "balance": "33.30"}
SAVE = "Object.assign(document.createElement('a'), {href: %s, download: 'f'}).click()"


class Holds(HandoffSupervisor):
    """Does something to the page once the run is held. The hold has no end of its own."""

    wants_pictures = False

    def __init__(self, then):
        super().__init__(3600)
        self.then, self.task = then, None

    async def open_intervention(self, *_):
        self.task = asyncio.create_task(self.then(self, self.sessions[0].session))
        self.task.add_done_callback(lambda task: task.exception() and self.end())
        return "1"

    async def close_intervention(self, *_): ...

    async def set_owner(self, *_): ...


@contextmanager
def endless_file(pause):
    """Gives its address, an event for its start, and one for when the browser hangs up."""
    began, ended = threading.Event(), threading.Event()

    class Handler(StreamRequestHandler):
        def handle(self):
            self.rfile.readline()
            with suppress(OSError):
                self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Disposition: attachment; filename=f.bin\r\n")
                self.wfile.write(b"Content-Type: application/octet-stream\r\n\r\n")
                while not ended.wait(pause):
                    self.wfile.write(bytes(2**18))
                    began.set()
            ended.set()

    with ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}/f", began, ended
        finally:
            ended.set()
            server.shutdown()


def framed(url):
    return f"document.body.append(Object.assign(document.createElement('iframe'), {{src: '{url}'}}))"


@pytest.mark.parametrize(
    ("script", "wanted"),
    [
        ("for (;;) alert('Again')", "at most 50 dialogs in a minute"),
        pytest.param(
            "fetch('/hang'); for (let n = 0; n < 24; n++) open('/tick')",
            "at most 20 (new|open) windows",
            marks=pytest.mark.campaign,
        ),
    ],
    ids=["dialogs", "windows"],
)
def test_a_page_that_never_stops_is_closed_and_the_next_run_is_served(bench, look_up, script, wanted):
    result, _ = look_up({"/account": scripted(ledgers.account, script)}, settings=PATIENT)
    assert ending(result) == "page_over_limit"
    assert re.match(wanted, result.error.wanted)
    assert len(bench.rows(result, "dialog")) <= 50
    assert ending(look_up({})[0]) == ANSWER


def test_an_endless_download_is_cut_off_at_the_limit(bench, look_up, monkeypatch):
    monkeypatch.setattr(bench.settings, "download_limit_mb", 2)
    with endless_file(0.01) as (url, _, ended):
        fetches = scripted(ledgers.account, framed(url) + "; fetch('/hang')")
        result, _ = look_up({"/account": fetches}, settings=PATIENT)
        assert (ending(result), result.error.wanted) == ("page_over_limit", "at most 2 MB of downloads")
        assert bench.wait(asyncio.to_thread(ended.wait, 120))


def test_a_held_page_downloads_nothing_and_records_no_dialog(bench, look_up):
    async def then(hold, session):
        shown = session.windows[0].page.frame("work")
        assert await shown.evaluate("confirm('Go on?')") is False
        await shown.evaluate(framed(url))
        assert await asyncio.to_thread(ended.wait, 120)
        assert not session.crashed
        hold.end()

    with endless_file(0.2) as (url, _, ended):
        result, _ = look_up({"/account": page("Unknown")}, supervisor=(hold := Holds(then)), settings=PATIENT)
    hold.task.result()
    assert (ending(result), bench.rows(result, "dialog")) == ("unexpected_screen", [])


def test_a_download_that_is_under_way_ends_when_the_session_is_held(bench):
    with (
        endless_file(0.2) as (url, _, ended),
        serve({"/": page("Files")}) as site,
        tab(bench, site.url) as at,
    ):

        async def start():
            async with at.page.expect_download(timeout=120_000):
                await at.page.evaluate(framed(url))
            assert not ended.is_set()
            at.session.set_quiet(True)
            return await asyncio.to_thread(ended.wait, 120)

        assert bench.wait(start())


@pytest.mark.parametrize(
    ("script", "wanted"),
    [
        ("setInterval(() => alert('Again'))", "50 dialogs"),
        pytest.param(
            f"setInterval(() => {SAVE % repr('/file')}, 110)", "20 downloads", marks=pytest.mark.campaign
        ),
    ],
    ids=["dialogs", "downloads"],
)
def test_a_hold_ends_when_its_page_will_not_be_quiet(bench, look_up, script, wanted):
    async def then(hold, session):
        await session.windows[0].page.frame("work").evaluate(script)

    file = Reply("1", headers={"Content-Disposition": "attachment"})
    result, _ = look_up(
        {"/account": page("Unknown"), "/file": file}, supervisor=Holds(then), settings=PATIENT
    )
    assert (ending(result), bench.rows(result, "dialog")) == ("unexpected_screen", [])
    assert (
        f"The hold ended early, since a page may cause at most {wanted} in a minute." in result.error.message
    )


def test_a_run_whose_evidence_is_too_large_acts_no_more_and_says_so(bench, look_up):
    result, site = look_up({}, settings={"evidence_limit_mb": 0.002})
    assert (ending(result), site.hits("/account")) == ("evidence_too_large", [])
    assert (bench.home / result.evidence / layout.SEAL).exists()
