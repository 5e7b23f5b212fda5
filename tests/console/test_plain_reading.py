"""Pages say what happened in words that cannot be misread, for every role and on a phone."""

import pytest
from playwright.sync_api import expect

from benchmarks.cluster import BALANCE
from tests.console.steps import inspect, press
from tests.service.steps import card_for, decide, result_of, transfer

pytestmark = pytest.mark.campaign
PATIENCE = 120_000
HISTORY = """
id: found.history
goal: Search for a member by member number and read the transaction history.
secrets: [username, password]
inputs: {member_number: "67890"}
outputs:
  transactions:
    type: table
    columns: {date: date, description: {type: string, sensitive: true}, amount: money}
    max_pages: 10
"""
IS_IN_VIEW = "element => element.getBoundingClientRect().right <= innerWidth"


@pytest.fixture(scope="module")
def admin(service):
    return service.client("ada", "admin")


def sign_in(page, client, path):
    page.goto("about:blank")
    page.goto(f"/signin#{client.headers['Authorization'].removeprefix('Bearer ')}{path}")


def test_a_viewer_reads_a_discovery_of_a_table_and_its_draft_waits_on_the_overview(page, service, admin):
    started = admin.post(f"{service.url}/console/discoveries", json={"task": HISTORY, "planner": "local"})
    run_id = started.raise_for_status().json()["run_id"]
    drafts = page.get_by_role("group", name="Drafts to review")
    expect(drafts.get_by_role("link", name="found.history@1.0.0")).to_be_visible(timeout=PATIENCE)
    result_of(admin, run_id)

    viewer = service.client("vera", "viewer")
    rows = result_of(viewer, run_id)["outputs"]["transactions"]
    assert {row["description"] for row in rows} == {"[hidden]"}
    sign_in(page, viewer, "/discoveries")
    page.get_by_role("link", name="found.history").click()
    expect(page.get_by_text("Replay with member_number=67890 reached success")).to_be_visible()
    page.get_by_role("link", name="Runs").click()
    expect(page.get_by_role("link", name="Discovery of found.history")).to_be_visible()

    service.catalog.approve("found.history", "reviewer")
    page.get_by_role("link", name="Overview").click()
    expect(page.get_by_text("runs answered")).to_be_visible()
    expect(page.get_by_role("link", name="found.history@1.0.0")).to_have_count(0)


def test_a_click_that_was_held_back_does_not_read_as_a_write(page, service):
    older, newer = (transfer(service.agent, amount).json()["run_id"] for amount in ("3.01", "3.02"))
    card_for(service.operator, older)
    decide(service.operator, newer).raise_for_status()
    assert result_of(service.operator, newer)["effect"] == "verified"
    decide(service.operator, older, "decline").raise_for_status()

    log = page.get_by_role("list", name="Activity")
    page.goto(f"/#/runs/{older}")
    expect(log).to_contain_text('Clicked "Confirm", and held its request back for approval')
    expect(page.get_by_text("with a drift of")).to_have_count(0)
    page.goto(f"/#/runs/{newer}")
    expect(log).to_contain_text("Verified the write by the")
    expect(log).not_to_contain_text('="')
    page.get_by_role("link", name="Interventions").click()
    answers = page.get_by_role("group", name="Answered").locator("tbody tr")
    expect(answers).to_contain_text(["Transfer of 3.01", "Transfer of 3.02"])

    page.set_viewport_size({"width": 375, "height": 800})
    page.get_by_role("link", name="Runs").click()
    assert page.get_by_text("Amount: 3.02").evaluate(IS_IN_VIEW)
    inspect(page, "runs-phone")


def test_a_review_says_what_screen_means_each_negative_answer(page, service):
    old = service.catalog.get(BALANCE)
    service.catalog.save(old.replace(version="1.1.0", description="Read the balance."))
    page.set_viewport_size({"width": 375, "height": 800})
    page.goto(f"/#/catalog/{BALANCE}@1.1.0")
    answer = page.get_by_role("listitem").filter(has_text="Member not found. After the step click_search")
    expect(answer).to_contain_text(old.screens["member_not_found"].shows[0].text)
    assert page.get_by_role("cell", name="Read the balance.").bounding_box()["width"] > 250
    inspect(page, "review-phone")


def test_a_refusal_is_no_regular_expression_and_a_fault_is_no_outage(page, admin):
    sign_in(page, admin, "/setup")
    page.get_by_label("Colleague").fill("Ann Lee")
    press(page, "Make a sign-in link")
    expect(page.locator("form").filter(has_text="Colleague")).to_contain_text("capital letter")
    expect(page.get_by_text("should match pattern")).to_have_count(0)

    page.route("**/console/answered", lambda route: route.fulfill(status=500, body="Internal Server Error"))
    page.get_by_role("link", name="Interventions").click()
    expect(page.get_by_text("The service failed on this request.")).to_be_visible()
