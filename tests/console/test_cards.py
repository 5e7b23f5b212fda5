"""Cards where money and names are at stake: nothing moves, and the record says who did what."""

import re
import shutil

import pyotp
import pytest
from playwright.sync_api import expect

from benchmarks.cluster import ROOT, TRANSFER, transfer_of, until
from corebank_agent.evidence.reader import load_run
from corebank_agent.evidence.verify import verify
from mockapp import TOTP_SECRET
from tests.console.steps import WITH_A_CODE, inspect, press, turn_is
from tests.service.steps import card_for, decide, look_up, posted, result_of, transfer

BOXES = "cards => cards.map(card => [card.offsetTop, card.offsetHeight])"


@pytest.fixture(scope="module")
def bob(service):
    return service.client("bob", "operator")


def card_of(page, words):
    return page.get_by_role("article", name=words)


def middle_of(control):
    box = control.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def click_without_moving(page, count=1):
    page.mouse.down(click_count=count)
    page.mouse.up(click_count=count)


def edit(page, label, text):
    press(page, "Edit inputs")
    page.get_by_role("dialog").get_by_label(label, exact=True).fill(text)
    press(page, "Save and check again")


def test_an_answered_card_keeps_its_place_and_a_stray_click_approves_no_other(page, service, desk, bob):
    first, second, third = (
        transfer(service.agent, each).json()["run_id"] for each in ("1200.00", "12.00", "999.00")
    )
    page.set_viewport_size({"width": 1440, "height": 2400})
    page.goto("/#/interventions")
    cards = page.get_by_role("article")
    expect(cards.get_by_role("heading", level=2)).to_have_text(
        [f"Approval: Transfer of {each}, member number 67890" for each in ("1,200.00", "12.00", "999.00")]
    )
    places = cards.evaluate_all(BOXES)

    page.mouse.move(*middle_of(cards.first.get_by_role("button", name="Approve")))
    decide(bob, first)
    expect(cards.first).to_contain_text("1 of 2 approvals, by bob")
    decide(bob, first, "decline", note="On second thoughts")
    expect(cards.first.get_by_role("status")).to_contain_text(
        re.compile("Declined by bob.*On second thoughts")
    )
    click_without_moving(page)

    page.mouse.move(*middle_of(cards.nth(1).get_by_role("button", name="Approve")))
    click_without_moving(page)
    expect(cards.nth(1).get_by_role("status")).to_contain_text("Approved by ann")
    click_without_moving(page, 2)
    expect(page.locator(".toast")).to_contain_text("Approved: Transfer of 12.00, member number 67890")
    expect(cards.nth(1).locator(".chip")).to_have_text("Success")
    assert cards.evaluate_all(BOXES) == places
    expect(page.get_by_role("row").filter(has_text="Approved by ann")).to_contain_text("Transfer of 12.00")
    inspect(page, "interventions-answered")

    # Even a button that does come under a resting pointer takes no click.
    page.mouse.move(*middle_of(cards.nth(1).locator("button.primary")))
    cards.nth(1).evaluate("card => (card.hidden = true)")
    click_without_moving(page)
    expect(page.locator(".toasts")).to_contain_text("the click was ignored")
    cards.last.get_by_label("Note").press("Enter")
    press(page, "Clear answered")
    expect(cards).to_have_count(1)
    assert card_for(bob, third)["answers"] == []
    assert result_of(service.agent, second)["inputs"] == transfer_of("12.00")
    assert [posted(desk, each) for each in ("1200.00", "12.00", "999.00")] == [0, 1, 0]


@pytest.mark.campaign
def test_a_double_click_keeps_the_session_and_a_stop_is_confirmed_and_signed(page, service, desk):
    desk.switch(notice={"path": "/member"})
    run_id = look_up(service.agent).json()["run_id"]
    page.goto(f"/#/runs/{run_id}")
    expect(card_of(page, "Stop: Savings balance, member number 12345")).to_contain_text("teller-bot")
    take = page.get_by_role("button", name="Take over")
    expect(take).to_be_enabled()
    take.hover()
    place = take.bounding_box()
    click_without_moving(page)
    turn_is(page, "A person has it · ann")
    assert take.bounding_box() == place
    click_without_moving(page, 2)

    page.get_by_role("button", name="Stop run").dblclick()
    expect(page.get_by_role("dialog")).to_contain_text("You have its session")
    inspect(page, "stop-confirmation")
    press(page, "Keep it")
    run = service.agent.get(f"/runs/{run_id}").json()
    assert (run["person"], run["cancelled_by"]) == ("ann", None)
    press(page, "Stop run")
    press(page, "Stop the run")
    assert "ann asked for the run to stop." in result_of(service.agent, run_id)["warnings"]
    expect(page.get_by_role("article").get_by_role("status")).to_contain_text("Stopped by ann")
    expect(page.get_by_role("button", name="ann Stopped the run")).to_be_attached()
    assert [row["actor"] for row in load_run(service.settings, run_id).rows_of("cancelled")] == ["ann"]


@pytest.mark.campaign
def test_a_refused_edit_comes_back_and_a_settled_one_tells_the_caller(page, service, desk):
    run_id = transfer(service.agent, "60.00").json()["run_id"]
    page.goto("/#/interventions")
    latest = page.get_by_role("article").last
    edit(page, "Member number", "6789O")
    expect(page.get_by_role("dialog")).to_contain_text("This takes one or more digits.")
    inspect(page, "edit-marked")
    press(page, "Cancel")
    edit(page, "Member number", "67899")
    expect(latest).to_contain_text("The application said: No member matches that number.")
    edit(page, "Amount", "0")
    expect(latest).to_contain_text("The application said: Enter an amount greater than zero")
    expect(latest).to_have_accessible_name("Approval: Transfer of 60.00, member number 67890")
    press(page, "Clear answered")
    inspect(page, "edit-undone")

    edit(page, "Amount", "6.00")
    expect(latest).to_contain_text("ann changed amount from 60.00 to 6.00")
    desk.switch(drop={"path": "/transfer/confirm", "when": "after"})
    press(page, "Approve")
    unknown = card_of(page, "Unknown effect: Transfer of 6.00, member number 67890")
    expect(unknown).to_contain_text(desk.url)
    expect(unknown).to_contain_text("has no read-back")
    assert unknown.get_by_role("img", name="The last picture").evaluate(
        "image => image.decode().then(() => image.naturalWidth)"
    )
    expect(unknown.get_by_role("radio", name="The application refused it")).to_be_visible()
    expect(page.get_by_role("navigation")).to_contain_text("Unknown effect1")
    unknown.get_by_role("radio", name="It was written").check()
    unknown.get_by_label("How you know").fill("It is in the history.")
    press(page, "Settle")
    expect(unknown).to_contain_text("Settled as written by ann")

    result = transfer(service.agent, "60.00").json()
    assert (result["effect"], result["inputs"]) == ("verified", transfer_of("6.00"))
    assert "amount was 60.00, and became 6.00." in result["warnings"]
    assert (posted(desk, "6.00"), posted(desk, "60.00")) == (1, 0)
    assert verify(service.settings, load_run(service.settings, run_id)).damage == []
    page.goto(f"/#/runs/{run_id}")
    log = page.get_by_role("list", name="Activity")
    expect(log.get_by_role("listitem").last).to_contain_text(
        "Settled the write as made, and did not send it again."
    )
    expect(log).to_contain_text("Edited amount from 60.00 to 6.00")
    expect(page.get_by_role("group", name="Steps")).not_to_contain_text("Member not found")
    expect(log).not_to_contain_text("Started again")
    inspect(page, "run-settled")


@pytest.mark.campaign
def test_a_wrong_one_time_code_brings_the_card_back(page, service, desk):
    desk.switch(totp=True)
    body = {"inputs": {"member_number": "12345"}}
    run_id = service.agent.post(f"/capabilities/{WITH_A_CODE}/invoke", json=body).json()["run_id"]
    page.goto("/#/interventions")
    cards = card_of(page, "Question: Balance with code, member number 12345")
    for asked, code in enumerate(("000001", "000002", None), 1):
        expect(cards).to_have_count(asked)
        expect(cards.last).to_contain_text("That one-time code is not valid." if asked > 1 else "teller-bot")
        cards.last.get_by_label("Answer").fill(code or pyotp.TOTP(TOTP_SECRET).now())
        press(page, "Send answer")
    assert result_of(service.agent, run_id)["outputs"]["savings_balance"] == "4210.55"
    page.get_by_role("link", name="Runs", exact=True).click()
    expect(page.get_by_role("row").filter(has_text=run_id)).to_contain_text("Savings balance: 4,210.55")


@pytest.mark.campaign
def test_an_operator_has_a_worker_read_an_unknown_write_back(page, service, desk):
    shutil.copy(ROOT / "capabilities" / f"{TRANSFER}@1.1.0.yaml", service.settings.capabilities_dir)
    service.catalog.approve(TRANSFER, "reviewer")
    run_id = transfer(service.agent, "8.01").json()["run_id"]
    # The reply is lost, and then nobody can sign on, so the run's own read-back fails.
    desk.switch(delay={"path": "/transfer/confirm", "ms": 3000, "times": 1})
    desk.switch(drop={"path": "/transfer/confirm", "when": "after"})
    decide(service.operator, run_id)
    until(lambda: load_run(service.settings, run_id).rows_of("intent"))
    desk.switch(fail={"path": "/", "times": None})
    try:
        assert result_of(service.agent, run_id)["effect"] == "unknown"
        page.goto("/#/")
        expect(page.locator(".tile", has_text="Unknown effect")).to_contain_text("1")
        page.goto("/#/interventions")
        press(page, "Run the read-back")
        expect(page.get_by_role("article")).to_contain_text("That does not show that it was not made.")
        inspect(page, "interventions-read-back")
    finally:
        desk.switch(fail=None)
    press(page, "Run the read-back")
    expect(page.get_by_role("article")).to_contain_text("Settled as written by ann")
    result = result_of(service.agent, run_id)
    assert (result["effect"], result["verified_by"], posted(desk, "8.01")) == ("verified", "read_back", 1)
