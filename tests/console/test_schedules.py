"""The pages of schedules, and who may do what with one."""

from datetime import date, timedelta

import pytest
import sqlalchemy as sa
from playwright.sync_api import expect

from benchmarks.cluster import BALANCE, TRANSFER, transfer_of
from corebank_agent.service.tables import schedules
from tests.console.steps import inspect, press
from tests.service.steps import posted

pytestmark = pytest.mark.campaign

UNTIL = str(date.today() + timedelta(30))


def sign_in(page, client, path):
    page.goto("about:blank")
    page.goto(f"/signin#{client.headers['Authorization'].removeprefix('Bearer ')}/{path}")


def test_an_operator_creates_runs_and_pauses_and_an_admin_signs(page, service, desk):
    page.get_by_role("link", name="Schedules").click()
    press(page, "New schedule")
    page.get_by_label("Name", exact=True).fill("rent")
    page.get_by_label("Workflow or capability").select_option(TRANSFER)
    for name, text in transfer_of("7.31").items():
        control = page.locator(f"[data-input={name}]")
        (control.select_option if control.evaluate("e => e.tagName") == "SELECT" else control.fill)(text)
    page.get_by_label("Cron expression").fill("0 2 1 1")
    page.get_by_label("Time zone").fill("America/Chicago")
    press(page, "Create")
    expect(page.get_by_text("does not have five fields")).to_be_visible()
    inspect(page, "schedule-new")
    page.get_by_label("Cron expression").fill("0 2 29 2 *")
    press(page, "Create")
    expect(page.get_by_text("2:00 AM CST")).to_have_count(3)
    expect(page.get_by_role("button", name="Sign", exact=True)).to_have_count(0)

    press(page, "Run now")
    press(page, "Start the run")
    expect(page.get_by_text("Needs a person")).to_be_visible()
    press(page, "Pause")
    expect(page.get_by_text("Paused by ann")).to_be_visible()
    press(page, "Resume")

    sign_in(page, service.client("root", "admin"), "schedules/rent")
    press(page, "Sign")
    page.get_by_label("Most writes in a run").fill("1")
    page.get_by_label("Last day").fill(UNTIL)
    press(page, "Sign the approval")
    expect(page.get_by_text("moves money")).to_be_visible()
    inspect(page, "schedule-sign")
    page.get_by_label("Most in one write").fill("10")
    press(page, "Sign the approval")
    expect(page.get_by_text(f"Signed until {UNTIL}")).to_be_visible()
    inspect(page, "schedule")
    press(page, "Withdraw")
    expect(page.get_by_text("Wait for approval")).to_be_visible()
    assert posted(desk, "7.31") == 0


def test_a_missed_time_is_made_up_and_a_viewer_only_reads(page, service):
    asked = {"name": "balance", "capability": BALANCE, "cron": "0 2 29 2 *", "time_zone": "Europe/Paris"}
    service.operator.post(
        "/schedules", json=asked | {"inputs": {"member_number": "12345"}}
    ).raise_for_status()
    leap_day_2024 = 1_709_168_400
    service.store.change(
        sa.update(schedules).where(schedules.c.name == "balance").values(next_at=leap_day_2024)
    )

    viewer = service.client("auditor", "viewer")
    sign_in(page, viewer, "schedules")
    expect(page.get_by_text("Missed")).to_be_visible()
    expect(page.locator("main button")).to_have_count(0)
    inspect(page, "schedules")
    page.get_by_role("link", name="balance", exact=True).click()
    expect(page.get_by_text("No server started it in time.").first).to_be_visible()
    expect(page.locator("main button")).to_have_count(0)
    for verb in ("pause", "resume", "run", "sign", "withdraw", "delete"):
        for client in (viewer, service.agent, *[service.operator] * (verb == "sign")):
            assert client.post(f"/schedules/balance/{verb}", json={}).status_code == 403
    assert service.agent.get("/schedules").status_code == 403

    sign_in(page, service.operator, "schedules/balance")
    page.set_viewport_size({"width": 390, "height": 800})
    page.get_by_role("button", name="Run this time").last.click()
    press(page, "Start the run")
    expect(page.get_by_text("Success")).to_be_visible()
    inspect(page, "schedule-phone")
    press(page, "Delete")
    press(page, "Delete the schedule")
    expect(page.get_by_role("heading", name="Schedules")).to_be_visible()
    assert service.operator.get("/schedules/balance").status_code == 404
