"""The five hand-offs and every page, in a real browser, against the real engine and MemberDesk."""

import asyncio
import queue
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pyotp
import pytest
from playwright.sync_api import expect
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from benchmarks.cluster import BALANCE, COREBANK, SECRETS, TRANSFER, transfer_of, until
from corebank_agent.evidence.reader import load_run
from corebank_agent.replay.request import Request
from corebank_agent.service.console import routes
from corebank_agent.service.one_run_console import replay_with_console
from mockapp import TOTP_SECRET
from tests.console.steps import WITH_A_CODE, click_in_the_session, inspect, press, turn_is
from tests.service.steps import card_for, decide, look_up, posted, result_of, transfer

MARKUP = "<img src=x onerror=alert(1)></script>"


def opened(page, response):
    run_id = response.json()["run_id"]
    page.goto(f"/#/runs/{run_id}")
    return run_id


def turns(service, run_id):
    return [
        (row["epoch"], row["change"], row["actor"])
        for row in load_run(service.settings, run_id).rows_of("lease")
    ]


def acted(service, run_id):
    return [
        row for row in load_run(service.settings, run_id).rows_of("changed") if row["actor"] == "person:ann"
    ]


def test_take_over_dismisses_a_system_notice_and_the_run_gets_the_balance(page, service, desk, buttons):
    inspect(page, "overview-empty")
    desk.switch(notice={"path": "/member"})
    held = look_up(service.agent)
    assert (held.status_code, held.json()["status"]) == (202, "needs_human")

    page.get_by_role("link", name="Interventions").click()
    card = page.get_by_role("article")
    expect(card).to_contain_text("System Notice")
    expect(card).to_contain_text("Nobody has it · stopped")
    expect(page.get_by_role("navigation")).to_contain_text("Nobody has it1")
    expect(page).to_have_title("Nobody has it (1) · Interventions · Corebank")
    assert card.get_by_role("img").evaluate("image => image.decode().then(() => image.naturalWidth)") == 1280
    inspect(page, "interventions-stop")

    page.get_by_role("link", name="Open the live session").click()
    press(page, "Take over")
    turn_is(page, "A person has it · ann")
    expect(page).to_have_title(re.compile("^A person has it · ann"))
    run_id = held.json()["run_id"]
    run = service.agent.get(f"/runs/{run_id}").json()
    assert (run["owner"], run["person"], run["epoch"]) == ("person", "ann", 3)
    inspect(page, "run-taken-over")
    click_in_the_session(page, buttons["Acknowledge"])
    press(page, "Hand back")

    turn_is(page, "Success")
    assert result_of(service.agent, run_id)["outputs"]["savings_balance"] == "4210.55"
    assert turns(service, run_id) == [
        (1, "started", "automation"),
        (2, "paused", "automation"),
        (3, "taken", "person:ann"),
        (4, "released", "person:ann"),
        (5, "resumed", "automation"),
    ]
    rows = load_run(service.settings, run_id).rows_of("started")
    assert [(row["actor"], row["control"]) for row in rows if row["epoch"] > 1] == [
        ("person:ann", "Acknowledge")
    ]

    page.get_by_role("button", name="Read savings_balance").click()
    expect(page.locator(".snapshot .target")).to_have_text("$4,210.55")
    expect(page.locator(".moment")).to_contain_text("structural_anchor")
    inspect(page, "run-done")
    page.get_by_role("slider").press("ArrowLeft")
    expect(page.locator(".log .chosen")).to_contain_text("Found its place at read_")


def test_a_write_that_the_person_made_is_not_made_again(page, service, desk, buttons):
    desk.switch(notice={"path": "/transfer/review"})
    run_id = opened(page, transfer(service.agent, "7.01"))
    press(page, "Take over")
    click_in_the_session(page, buttons["Acknowledge"])
    until(lambda: acted(service, run_id))
    click_in_the_session(page, buttons["Confirm"])
    press(page, "Hand back")
    result = result_of(service.agent, run_id)
    assert (result["status"], result["effect"], posted(desk, "7.01")) == ("success", "verified", 1)
    assert [row["actor"] for row in load_run(service.settings, run_id).rows_of("intent")] == ["person:ann"]


@pytest.mark.parametrize(
    ("caller", "amount", "reason"),
    [("agent", "1007.02", "wants 2 approvers"), ("operator", "7.02", "you asked for this run")],
)
def test_taking_over_is_no_way_round_another_approver(page, service, desk, buttons, caller, amount, reason):
    desk.switch(notice={"path": "/transfer/review"})
    run_id = opened(page, transfer(getattr(service, caller), amount))
    press(page, "Take over")
    click_in_the_session(page, buttons["Acknowledge"])
    until(lambda: acted(service, run_id))
    click_in_the_session(page, buttons["Confirm"])
    expect(page.locator(".toast")).to_have_text([re.compile(f"{reason}.*stopped before it left")])
    assert posted(desk, amount) == 0


@pytest.mark.campaign
def test_replay_asks_where_to_go_on_when_the_screen_does_not_say(page, service, desk):
    desk.switch(notice={"path": "/transfer/review"})
    opened(page, transfer(service.agent, "7.10"))
    press(page, "Resume as it is")
    expect(page.get_by_role("article").last).to_contain_text("Where should the run go on?")
    inspect(page, "run-choice")
    page.get_by_role("radio", name="Start over").check()
    press(page, "Send answer")
    turn_is(page, "Nobody has it · needs approval")


def test_ask_takes_a_one_time_code_and_keeps_it_nowhere(page, service, desk):
    desk.switch(totp=True)
    asked = service.agent.post(
        f"/capabilities/{WITH_A_CODE}/invoke", json={"inputs": {"member_number": "67890"}}
    )
    assert asked.json()["waiting_for"] == "question"
    page.goto("/#/interventions")
    expect(page.get_by_role("article")).to_contain_text("Nobody has it · needs an answer")
    inspect(page, "interventions-question")
    code = pyotp.TOTP(TOTP_SECRET).now()
    page.get_by_label("Answer", exact=True).and_(page.locator("input")).fill(code)
    press(page, "Send answer")

    run_id = asked.json()["run_id"]
    assert result_of(service.agent, run_id)["outputs"]["savings_balance"] == str(
        desk.records()["balances"]["67890"]["savings"]
    )
    (card,) = service.store.interventions(run_id=run_id)
    assert [(answer.by, answer.answer) for answer in card.answers] == [("ann", "[not kept]")]
    files = [*load_run(service.settings, run_id).files.values(), *service.home.glob("*.log")]
    kept = [path.read_text(errors="replace") for path in files] + [str(service.store.events(run_id))]
    assert not any(re.search(rf"(?<![\w.]){code}(?!\w)", text) for text in kept)


@pytest.mark.campaign
def test_approve_edit_and_decline_on_a_phone(page, service, desk):
    run_id = transfer(service.agent, "7.03", reason=MARKUP).json()["run_id"]
    page.goto("/#/interventions")
    card = page.get_by_role("article").last
    for shown in ("cannot be undone", "teller-bot", MARKUP, "$7.03", "Nobody has it · needs approval"):
        expect(card).to_contain_text(shown)
    inspect(page, "interventions-approval")
    page.set_viewport_size({"width": 375, "height": 740})
    inspect(page, "approval-phone")

    press(page, "Edit inputs")
    page.get_by_label("Amount", exact=True).fill("lots")
    press(page, "Save and check again")
    expect(page.get_by_label("Amount", exact=True)).to_have_accessible_description(
        re.compile("not an amount")
    )
    page.get_by_label("Amount", exact=True).fill("7.04")
    press(page, "Save and check again")
    expect(card).to_contain_text("$7.04")
    press(page, "Approve")
    assert result_of(service.agent, run_id)["effect"] == "verified"

    declined = transfer(service.agent, "7.05").json()["run_id"]
    expect(card).to_contain_text("$7.05")
    card.get_by_label("Note").fill("Wrong member")
    press(page, "Decline")
    assert "Wrong member" in result_of(service.agent, declined)["error"]["message"]
    assert [posted(desk, amount) for amount in ("7.03", "7.04", "7.05")] == [0, 1, 0]


@pytest.mark.campaign
def test_an_unknown_effect_waits_until_it_is_settled(page, service, desk):
    desk.switch(drop={"path": "/transfer/confirm", "when": "after"})
    run_id = transfer(service.agent, "7.06").json()["run_id"]
    decide(service.operator, run_id)
    assert result_of(service.agent, run_id)["effect"] == "unknown"
    page.goto("/#/interventions")
    page.get_by_role("radio", name="It was written").check()
    page.get_by_label("How you know").fill("It is in the member's history.")
    inspect(page, "interventions-unknown")
    press(page, "Settle")
    expect(page.get_by_text("Nothing is waiting for a person.")).to_be_visible()
    assert result_of(service.agent, run_id)["effect"] == "verified"


def test_watch_shows_the_cursor_and_a_person_wins_at_will(page, service, desk):
    desk.switch(delay={"ms": 2000})
    run_id = opened(page, look_up(service.agent, wait=0))
    turn_is(page, "Automation has it · running")
    expect(page.locator(".screen > img")).to_have_attribute("src", re.compile("^data:image/jpeg"))
    expect(page.locator(".cursor")).to_be_visible()
    press(page, "Take over")
    turn_is(page, "A person has it · ann")
    desk.switch(delay=None)
    card_for(service.operator, run_id)
    press(page, "Leave paused")
    turn_is(page, "Nobody has it · stopped")
    inspect(page, "run-paused")
    press(page, "Resume as it is")
    assert result_of(service.agent, run_id)["outputs"]["savings_balance"] == "4210.55"
    assert [row["epoch"] for row in load_run(service.settings, run_id).rows_of("refused")] == [1]


@pytest.mark.campaign
def test_a_run_in_the_background_keeps_its_stop_and_announces_its_result(page, service, desk):
    tray = page.locator(".tray")
    for amount in ("7.07", "7.08"):
        run_id = opened(page, transfer(service.agent, amount))
        turn_is(page, "Nobody has it · needs approval")
        press(page, "Send to background")
        expect(tray).to_contain_text("Nobody has it · needs approval")
        assert service.agent.get(f"/runs/{run_id}").json()["background"]
        if amount == "7.07":
            tray.get_by_role("button", name="Stop run").click()
            press(page, "Stop the run")
            expect(page.locator(".toasts")).to_contain_text("Failed Cancelled")
            press(page, "Clear")
    expect(page.get_by_role("link", name="Approval: Transfer of 7.08")).to_be_visible()
    inspect(page, "overview")
    decide(service.operator, run_id)
    expect(page.locator(".toast").last).to_contain_text("Success")
    assert [posted(desk, "7.07"), posted(desk, "7.08")] == [0, 1]


def test_the_catalog_shows_versions_and_starts_a_run_that_the_list_finds(page, service):
    first = service.catalog.get(BALANCE)
    service.catalog.save(first.model_copy(update={"version": "1.1.0", "description": MARKUP}))
    tampered = service.catalog.save(first.model_copy(update={"version": "1.2.0"}))
    tampered.write_text(tampered.read_text().replace("Savings Balance", "Checking Balance"))
    page.get_by_role("link", name="Catalog").click()
    expect(page.get_by_role("row").filter(has_text="1.2.0")).to_contain_text("Tampered")
    expect(page.get_by_role("row").filter(has_text="1.1.0")).to_contain_text(f"{MARKUP}1.1.0SealedDraft")
    inspect(page, "catalog")
    page.goto(f"/#/catalog/{BALANCE}@1.0.0")
    expect(page.get_by_role("group", name="Changes")).to_contain_text("Description")
    expect(page.get_by_text('Type {member_number} into the field "Member Number"')).to_be_visible()
    page.get_by_label("Member number").fill("abc")
    press(page, "Start run")
    described = re.compile("^'abc' does not fit. This takes one or more digits.")
    expect(page.locator("[aria-invalid=true]:focus")).to_have_accessible_description(described)
    inspect(page, "capability")
    page.get_by_label("Member number").fill("1")
    page.keyboard.press("Shift+Enter")
    expect(page.get_by_label("Member number")).to_have_value("1\n")
    page.get_by_label("Member number").fill("99999")
    page.keyboard.press("Enter")
    page.wait_for_url(re.compile("#/runs/"))
    expect(page.locator(".heading .chip")).to_have_count(1)
    turn_is(page, "Business outcome")

    page.get_by_role("link", name="Runs", exact=True).click()
    expect(page.get_by_role("row").filter(has_text="Member not found")).to_be_visible()
    inspect(page, "runs")
    page.get_by_label("State").select_option("Business outcome")
    expect(page.get_by_role("row")).to_have_count(2)
    page.get_by_label("Capability").select_option(TRANSFER)
    expect(page.get_by_text("No run matches these filters.")).to_be_visible()


def test_a_stopped_run_keeps_its_cause_and_its_report_shows_page_text_as_text(page, service, desk, tmp_path):
    desk.switch(rename={"Member Detail": MARKUP})
    run_id = opened(page, look_up(service.agent))
    expect(page.get_by_role("article")).to_contain_text(MARKUP)
    press(page, "Stop run")
    press(page, "Stop the run")
    assert result_of(service.agent, run_id)["error"]["code"] == "unexpected_screen"

    subprocess.run([COREBANK, "report", run_id], env=service.environment, cwd=tmp_path, check=True)
    page.goto("about:blank")
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto((tmp_path / f"{run_id}.html").as_uri())
    expect(page.get_by_role("main")).to_contain_text("Sealed and verified")
    page.get_by_role("button", name="Stopped: wanted").click()
    expect(page.locator(".log .chosen")).to_contain_text(MARKUP)
    expect(page.get_by_role("img", name="The screen at this moment")).to_be_visible()
    inspect(page, "report")
    assert [url for url in asked if not url.startswith("data:")] == [page.url]


def test_only_an_operator_gets_in(page, service):
    (cookie,) = page.context.cookies()
    assert (cookie["httpOnly"], cookie["sameSite"]) == (True, "Strict")
    assert "cbk_" not in page.url
    press(page, "Sign out")
    page.get_by_label("Token").fill(service.agent.headers["Authorization"].removeprefix("Bearer "))
    press(page, "Sign in")
    expect(page.get_by_role("alert")).to_contain_text("operator or admin")
    inspect(page, "sign-in")

    with httpx2.Client(base_url=service.url, trust_env=False) as nobody:
        assert "default-src 'none'" in nobody.get("/").headers["Content-Security-Policy"]
        for route in routes.private.routes:
            path = re.sub(r"\{\w+\}", "x", route.path)
            for headers, status in (
                ({}, 401),
                ({"Authorization": service.agent.headers["Authorization"]}, 403),
            ):
                for method in getattr(route, "methods", ()):
                    assert nobody.request(method, path, headers=headers).status_code == status, path
                if not hasattr(route, "methods"):
                    with pytest.raises(InvalidStatus, match=str(status)):
                        connect(f"ws{service.url[4:]}{path}", additional_headers=headers, proxy=None)

    (worker,) = service.store.workers()
    with connect(worker.address, proxy=None) as node_link, pytest.raises(ConnectionClosed):
        node_link.send("0" * 32)
        node_link.send('{"run_id": "x", "person": "ann"}')
        node_link.recv(), node_link.recv(), node_link.recv()


@pytest.mark.campaign
def test_replay_with_a_console_holds_one_run_and_waits_for_its_approval(
    page, service, desk, buttons, monkeypatch
):
    for name, value in SECRETS.items():
        monkeypatch.setenv(name, value)
    desk.switch(notice={"path": "/transfer/review"})
    request = Request(TRANSFER, transfer_of("7.09"), desk.url, idempotency_key="at-the-shell")
    links = queue.Queue()
    with ThreadPoolExecutor() as threads:
        replay = replay_with_console(service.settings, request, yes=False, announce=links.put)
        running = threads.submit(asyncio.run, replay)
        page.goto(links.get(timeout=60))
        try:
            turn_is(page, "Nobody has it · stopped")
            origin = page.url.partition("/#")[0]
            another = page.request.post(f"{origin}/v1/capabilities/{BALANCE}/invoke", data={"inputs": {}})
            assert (another.status, another.json()["error"]["code"]) == (403, "forbidden")
            press(page, "Take over")
            click_in_the_session(page, buttons["Acknowledge"])
            press(page, "Hand back")
            press(page, "Approve")
        except BaseException:
            press(page, "Stop run")
            press(page, "Stop the run")
            raise
        result = running.result(60)
    assert (result.status, result.effect, posted(desk, "7.09")) == ("success", "verified", 1)
    assert service.journal.entry(result.run_id).effect == "verified"
    assert result_of(service.operator, result.run_id)["effect"] == "verified"
