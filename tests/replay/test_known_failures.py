"""Ways in which recorded flows are known to go wrong, and what must never be kept."""

import base64
import logging
from urllib.parse import quote_plus

import pytest

from corebank_agent.control.supervisor import Supervisor
from tests.replay.bench import ending
from tests.replay.ledgers import ANSWER, LOOK_UP, LOOK_UP_MOVES, PAGES, SIGN_ON
from tests.replay.site import PASSWORD, USERNAME, Reply, edited, form, page, pairs, scripted, serve, slow

pytestmark = pytest.mark.browser


def test_a_selector_that_now_finds_a_neighbour_is_not_followed(look_up):
    fields = pairs(Old_Number="<input name=n>", Number="<input name=q>")
    hits = lambda asked: PAGES["/hits"]({"n": asked["q"]})  # noqa: E731
    result, site = look_up({"/find": page("Find", form("/hits", fields, "Search")), "/hits": hits})
    assert (ending(result), site.hits("/hits")[0].form) == (ANSWER, {"q": "1003"})


def test_of_rows_that_differ_only_in_text_the_one_asked_for_is_taken(look_up):
    assert [each["n"] for each in look_up({})[1].hits("/account")] == ["1003"]


def test_the_first_runs_values_are_not_frozen_into_the_steps(bench, look_up):
    recorded = bench.engine().catalog.get(LOOK_UP["id"]).model_dump_json(include={"steps", "screens"})
    assert "{number}" in recorded
    assert not [each for each in ("1001", "Ada Finch", "10.50") if each in recorded]


def test_replay_does_not_outrun_a_navigation(look_up):
    stale = pairs(Number="1003", Holder="Renée Roy", Balance="$1.00")
    late = "onclick='setTimeout(() => location = this.href, 200); return false' href"
    hits = edited(edited(PAGES["/hits"], "href", late), "</body>", f"<h2>Account</h2>{stale}</body>")
    assert ending(look_up({"/hits": hits, "/account": slow(PAGES["/account"])})[0]) == ANSWER


def test_a_frame_is_found_again_at_another_address(look_up):
    assert (
        ending(look_up({"/": PAGES["/"].replace("/menu", "/m/8d1f"), "/m/8d1f": PAGES["/menu"]})[0]) == ANSWER
    )


def test_a_covered_control_is_not_forced(look_up):
    cover = "<div style='position:fixed;inset:0'>One moment</div></body>"
    result, site = look_up({"/hits": edited(PAGES["/hits"], "</body>", cover)})
    assert (ending(result), site.hits("/account")) == ("target_covered", [])


def test_a_short_secret_leaves_the_labels_whole(bench, look_up, monkeypatch):
    monkeypatch.setenv("COREBANK_SECRET_PASSWORD", "Bal")
    result, _ = look_up({"/signon": Reply("", 303, {"Location": "/home", "Set-Cookie": "sid=1"})})
    assert ending(result) == ANSWER
    assert '"Balance"' in bench.evidence(result)


def test_a_password_that_a_person_typed_is_not_kept(bench, look_up):
    class Person(Supervisor):
        visits = 0

        async def stopped(self, guarded, stop, step):
            self.visits += 1
            frame = guarded.session.windows[0].page.frame("work")
            await frame.fill("input", "Override-7731")
            return self.visits == 1

    field = "<input type=password oninput='console.log(this.value)'>"
    result, _ = look_up({"/hits": page("Override", pairs(Supervisor=field))}, supervisor=Person())
    assert len(bench.rows(result, "stop")) == 2
    assert "Override-7731" not in bench.evidence(result)


PERSONAL = {"Tax_Id": "536-90-4399", "Card": "4111 1111 1111 1111", "Mail": "ada.marker@example.org"}


def planted(secret_word, **personal):
    def account(asked):
        rows = pairs(Number=asked["n"], Holder=f"{secret_word} {asked['n'][-1]}", Balance="$5.00", **personal)
        return page("Account", rows)

    return PAGES | {
        "/account": account,
        "/home": lambda asked: (
            page("Welcome", f"<p>Signed on as {USERNAME}</p><a href=/x?p={quote_plus(PASSWORD)}>Profile</a>")
            if asked.headers["Cookie"]
            else scripted(SIGN_ON, "oninput = (event) => console.log(event.target.value)")
        ),
    }


def test_no_marker_is_readable_in_any_file_or_log(bench, caplog, capfd):
    caplog.set_level(logging.DEBUG)
    pages = planted("Quillfeather", **PERSONAL)
    task = LOOK_UP | {"id": "ledgers.private", "outcomes": {}}
    task["outputs"] = {"holder": {"type": "string", "sensitive": True}, "balance": "money"}
    failures = [
        {"/account": edited(pages["/account"], "$5.00", PERSONAL["Card"])},
        {"/account": edited(pages["/account"], "Balance", "Total")},
        {"/hits": page(f"Error for {USERNAME}", f"<p>Bad token {PASSWORD} of {PERSONAL['Mail']}</p>")},
        {"/hits": scripted(pages["/hits"], f"alert('{PASSWORD} {PERSONAL['Tax_Id']}')")},
    ]
    with serve(pages) as site:
        bench.discover(task, site.url, LOOK_UP_MOVES)
        whole = bench.replay(task["id"], site.url, {"number": "1003"}, screenshots=True)
        assert whole.outputs["holder"] == "Quillfeather 3"
        said = ""
        for changes in failures:
            site.pages = pages | changes
            result = bench.replay(task["id"], site.url, {"number": "1003"})
            assert result.status == "needs_human"
            said += result.model_dump_json()

    kept = {path: path.read_bytes() for path in bench.home.rglob("*") if path.is_file()}
    kept["logs"] = (said + caplog.text + "".join(capfd.readouterr())).encode()
    basic = base64.b64encode(f"{USERNAME}:{PASSWORD}".encode()).decode()
    markers = [USERNAME, PASSWORD, quote_plus(PASSWORD), basic, "Quillfeather", *PERSONAL.values()]
    assert not [
        (place, each) for place, content in kept.items() for each in markers if each.encode() in content
    ]


def test_a_screenshot_is_masked_inside_frames(bench, look_up):
    def picture(title, mail):
        cell = f"<div style='width:300px;height:20px'>{mail}</div>"
        result, _ = look_up({"/hits": page(title, cell)})
        return (bench.home / result.evidence / "stop-1.png").read_bytes()

    first = picture("Closed", "ada@example.org")
    assert first == picture("Closed", "bob@example.net")
    assert first != picture("Shut", "ada@example.org")
