"""What is waited for, and what is not. The balance shows $0.00 until its late value comes."""

import asyncio

import pytest

from corebank_agent.surfaces.browser.observer import Observer
from tests.replay.bench import Impatient, ending
from tests.replay.ledgers import ANSWER, PAGES
from tests.replay.site import Reply, edited, in_turn, page, scripted, serve, slow
from tests.replay.wires import tab

pytestmark = pytest.mark.browser

WAITING = edited(PAGES["/account"], "$33.30", "$0.00")
SHOW = "const show = (text = '$33.30') => b.innerText = text;"
FETCH = "fetch('/late').then(r => r.text()).then(show)"


def late(script, source=None, **more):
    return {"/account": scripted(WAITING, SHOW + script), "/late": source or slow("$33.30")} | more


LATE = {
    "fetch": late(FETCH),
    "xhr": late(
        "const x = new XMLHttpRequest(); x.open('GET', '/late'); x.onload = () => show(x.response); x.send()"
    ),
    "timer": late("setTimeout(() => show(), 400)"),
    "timer_given_as_text": late("setTimeout('show()', 300)"),
    "chained_timers": late(f"setTimeout(() => setTimeout(() => setTimeout(() => {FETCH}, 100), 100), 100)"),
    "a_promise_library": late(
        "const defer = (then, n) => n ? setTimeout(() => defer(then, n - 1)) : then();"
        f"for (let n = 0; n < 400; n++) defer(() => n == 399 && {FETCH}, 60)"
    ),
    "a_renderer_that_yields_by_message": late(
        "const c = new MessageChannel(); let n = 0;"
        "c.port1.onmessage = () => ++n < 60 ? c.port2.postMessage(0) : show();"
        "fetch('/late').then(() => c.port2.postMessage(0))"
    ),
    "awaited_pauses": late(
        "const nap = () => new Promise(r => setTimeout(r, 150));"
        "(async () => { await nap();\nawait nap(); show() })()"
    ),
    "interval_that_clears_itself": late("const t = setInterval(() => { clearInterval(t); show() }, 400)"),
    "paint_then_fetch": late(f"onload = () => requestAnimationFrame(() => {FETCH})"),
    "one_request_per_record": late(
        "(async () => { for (const n of [70010001, 70010002])"
        " show(await (await fetch('/late?n=' + n)).text()) })()",
        slow(lambda asked: "$33.30" if asked["n"] == "70010002" else "$1.00", 0.2),
    ),
    "added_script": late(
        "onload = () => setTimeout(() => { const s = document.createElement('script'); s.src = '/late';"
        "document.body.append(s) }, 30)",
        slow(Reply("show()", headers={"Content-Type": "text/javascript"})),
    ),
    "hidden_frame": late(
        "onload = () => setTimeout(() =>"
        " document.body.insertAdjacentHTML('beforeend', '<iframe hidden src=/late>'))",
        slow("<script>parent.b.innerText = '$33.30'</script>"),
    ),
    "second_load_of_the_same_page": {
        "/account": lambda asked: (
            slow(PAGES["/account"])
            if asked["ready"]
            else scripted(WAITING, "setTimeout(() => location += '&ready=1', 50)")
        )(asked)
    },
    "reload_of_the_same_address": {
        "/account": in_turn(
            scripted(WAITING, "setTimeout(() => location.reload(), 50)"), slow(PAGES["/account"])
        )
    },
    "words_in_place_of_a_text": {
        "/account": scripted(
            edited(PAGES["/account"], "Renée Roy", "<i id=h>Loading...</i>"),
            "let n = 0; (function again() {"
            " ++n < 4 ? setTimeout(again, 150) : h.innerText = 'Renée Roy' })()",
        )
    },
    "slow_frames": {"/menu": slow(PAGES["/menu"]), "/find": slow(PAGES["/find"])},
}


@pytest.mark.parametrize("changes", LATE.values(), ids=LATE)
def test_a_late_value_is_waited_for(look_up, changes):
    assert ending(look_up(changes)[0]) == ANSWER


def test_a_placeholder_is_not_the_answer_when_the_work_ends_just_after_it_was_read(look_up, monkeypatch):
    ask = Observer.inspect

    async def slowly(session, frame, question, *rest):
        await asyncio.sleep(2 if question == "pastOf" else 0)
        return await ask(session, frame, question, *rest)

    monkeypatch.setattr(Observer, "inspect", slowly)
    page = scripted(
        edited(PAGES["/account"], "Renée Roy", "<i id=h>Loading...</i>"),
        "let n = 0; (function again() { ++n < 11 ? setTimeout(again, 150) : h.innerText = 'Renée Roy' })()",
    )
    assert ending(look_up({"/account": page})[0]) == ANSWER


@pytest.mark.parametrize(
    ("reply", "code"),
    [
        (Reply("", 500), "request_failed"),
        (Reply("", 404), "request_failed"),
        (Reply("", 401), "recovery_exhausted"),
    ],
)
def test_a_placeholder_is_not_read_after_its_request_failed(look_up, reply, code):
    assert ending(look_up(late("fetch('/late').then(r => r.ok && show())", reply))[0]) == code


def test_a_late_request_that_fails_once_is_recovered(bench, look_up):
    result, _ = look_up(late("fetch('/late').then(r => r.ok && show())", in_turn(Reply("", 503), "")))
    assert ending(result) == ANSWER
    assert [row["rule"] for row in bench.rows(result, "recovery")] == ["transient_load"]


def test_a_value_that_never_comes_stops_the_run_and_is_named(look_up):
    result, _ = look_up(late("fetch('/hang').then(() => show())"), supervisor=Impatient("Matches"))
    assert ending(result) == "timeout"
    assert "GET /hang" in result.error.found


POLLS = (
    "let held; setInterval(() => held ||= fetch('/hang'), 400);"
    "setInterval(() => fetch('/tick', {method: 'POST'}), 40);"
    "(function again() { fetch('/tick?t=' + Date.now()); setTimeout(again, 60) })();"
    "(function next() { fetch('/tick').then(() => setTimeout(() => next(), 50)) })();"
    "(async () => { for (;;) await new Promise(go => setTimeout(go, 5)) })();"
    "(function paint() { requestAnimationFrame(paint) })();"
)
BANNER = PAGES["/banner"]
BACKGROUND = {
    "polls_beside_the_value": {"/account": scripted(PAGES["/account"], POLLS)},
    "polls_and_a_clock_in_the_banner": {
        "/banner": scripted(BANNER, POLLS + "setInterval(() => clock.innerText = Date.now(), 30)")
    },
    "long_poll_in_the_banner": {
        "/banner": scripted(BANNER, "(function poll() { fetch('/hang').then(poll) })()")
    },
    "failing_poll_in_the_banner": {"/banner": scripted(BANNER, "fetch('/gone')")},
    "meta_refresh_that_hangs": {
        "/banner": in_turn(
            edited(BANNER, "<body>", "<meta http-equiv=refresh content=0.2><body>"), slow(BANNER, 30)
        )
    },
    "a_refresh_that_hangs_before_the_frameset_has_loaded": {
        "/banner": in_turn(scripted(BANNER, "setTimeout(() => location.reload(), 30)"), slow(BANNER, 30)),
        "/menu": slow(PAGES["/menu"]),
    },
    "script_reload": {"/banner": scripted(BANNER, "setTimeout(() => location.reload(), 100)")},
    "script_reload_that_hangs": {
        "/banner": in_turn(scripted(BANNER, "setTimeout(() => location.reload(), 100)"), slow(BANNER, 30))
    },
    "the_record_refreshes_itself": {
        "/account": scripted(PAGES["/account"], "setTimeout(() => location.reload(), 1000)")
    },
    "a_long_timer": {"/account": scripted(PAGES["/account"], "setTimeout(() => location = '/home', 60000)")},
    "a_banner_that_is_down": {"/banner": Reply("Bad Gateway", 502)},
}


@pytest.mark.parametrize("changes", BACKGROUND.values(), ids=BACKGROUND)
def test_background_work_that_is_new_since_discovery_is_not_waited_for(bench, look_up, changes):
    result, site = look_up(changes)
    assert ending(result) == ANSWER
    assert not bench.rows(result, "recovery")
    assert not site.hits("/tick", "POST")


def test_a_plainly_wrong_screen_stops_without_the_deadline(bench, look_up):
    result, _ = look_up({"/hits": page("Closed for the night")}, settings={"step_timeout": 3600})
    assert (ending(result), result.error.step) == ("unexpected_screen", "click_search")
    for kind in ("started", "changed", "done"):
        assert bench.rows(result, kind)[-1]["step"] == "click_search"


@pytest.mark.parametrize("script", ["location.hash = 'review'", "history.pushState({}, '', '/review')"])
def test_a_move_within_the_document_is_not_waited_on_as_a_download(bench, script):
    with serve({"/": page("Start")}) as site, tab(bench, site.url) as at:
        at.run(script)
        at.settle()
        assert at.page.url.endswith("review")
        assert at.session.windows[0].abandoned_loads == 0
