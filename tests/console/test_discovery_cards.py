"""A discovery's approvals, answered where operators look for work."""

import re

import pytest
from playwright.sync_api import expect

from benchmarks.cluster import ROOT
from tests.console.steps import inspect, press
from tests.service.steps import decide, posted, result_of

pytestmark = pytest.mark.campaign
TASK = (ROOT / "capabilities/tasks/memberdesk.transfer.yaml").read_text().replace("memberdesk.", "found.")
PATIENCE = 120_000


@pytest.fixture(scope="module")
def start(service):
    admin = service.client("ada", "admin")
    address = f"{service.url}/console/discoveries"
    return lambda planner: admin.post(address, json={"task": TASK, "planner": planner}).json()["run_id"]


def test_each_of_a_discoverys_three_cards_says_why_it_asks(page, service, desk, start):
    run_id = start("local")
    first = page.get_by_role("link", name="Approval: Transfer of 25.00, member number 12345")
    expect(first).to_have_attribute("href", f"#/discoveries/{run_id}", timeout=PATIENCE)
    page.get_by_role("link", name="Interventions").click()
    cards = page.get_by_role("article")
    reasons = (
        'Click "Continue".*cannot know which step writes.*asks once more',
        'Click "Confirm".*has asked before',
        'Transfer of 900,000.00.*This example is meant to be refused.*"insufficient funds"',
    )
    for asked, reason in enumerate(reasons, 1):
        expect(cards).to_have_count(asked, timeout=PATIENCE)
        expect(cards.last).to_contain_text(re.compile(reason))
        if asked == len(reasons):
            inspect(page, "interventions-discovery")
        press(page, "Approve the write")
    expect(cards.last).to_contain_text("1 of 2 approvals, by ann")
    decide(service.client("bob", "operator"), run_id)
    expect(cards.last.locator(".chip")).to_have_text("Success", timeout=PATIENCE)
    assert (posted(desk, "25.00"), posted(desk, "900000.00")) == (1, 0)


def test_stopping_a_colleagues_discovery_is_confirmed_and_signed(page, service, start):
    run_id = start("human")
    page.goto(f"/#/discoveries/{run_id}")
    press(page, "Stop discovery")
    expect(page.get_by_role("dialog")).to_contain_text("Asked byada")
    press(page, "Stop the discovery")
    expect(page.locator(".heading .chip")).to_have_text("Stopped by ann")
    assert "ann asked for the run to stop." in result_of(service.operator, run_id)["warnings"]
