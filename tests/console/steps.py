"""What an operator does in the console, and the checks that every page must pass."""

import os
from pathlib import Path

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from benchmarks.cluster import BALANCE
from corebank_agent.capability.schema import Capability
from mockapp import PASSWORD, USERNAME
from mockapp.testing import serve

WITH_A_CODE = "memberdesk.balance_with_code"
AXE = Axe().axe_script
VIOLATIONS = "options => axe.run(options).then(found => found.violations)"


def add_version_with_a_code(catalog):
    """The balance look-up, for a MemberDesk that asks for a one-time code whose secret is not set."""
    document = catalog.get(BALANCE).model_dump(by_alias=True, exclude_none=True)

    def step(name, role, label, **action):
        target = {"role": role, "name": {"value": label}, "scope": {"frame": "content"}}
        return {"id": name, "screen": "code", "action": {"target": target, **action}}

    home = document["sign_on"][-1].pop("expect")
    document["sign_on"] += [
        step("enter_code", "textbox", "One-Time Code", type="type", value={"$totp": "token"}),
        step("click_verify", "button", "Verify", type="click") | {"expect": home, "sends": ["POST /verify"]},
    ]
    document["screens"]["code"] = {"shows": [{"text": "Security Check", "frame": "content"}]}
    document |= {"id": WITH_A_CODE, "secrets": [*document["secrets"], "token"]}
    catalog.save(Capability.model_validate(document))
    catalog.approve(WITH_A_CODE, "reviewer")


def measure_buttons(browser):
    """Where a person would see each button, as parts of the window. A second MemberDesk shows it."""
    page = browser.new_page(viewport={"width": 1280, "height": 800})
    found = {}

    def use(name, role="button"):
        control = page.frame("content" if role == "button" else "nav").get_by_role(role, name=name)
        control.wait_for()
        box = control.bounding_box()
        found[name] = ((box["x"] + box["width"] / 2) / 1280, (box["y"] + box["height"] / 2) / 800)
        control.click()

    with serve(notice={"path": "/transfer/review"}) as twin:
        page.goto(twin.url)
        content = page.frame("content")
        content.fill("[name=opid]", USERNAME)
        content.fill("[name=passwd]", PASSWORD)
        use("Sign On")
        content.get_by_text("Member Search").wait_for()
        use("Transfer Funds", "link")
        content.select_option("[name=fromacct]", "Savings")
        content.select_option("[name=toacct]", "Checking")
        content.fill("[name=memno]", "67890")
        content.fill("[name=amt]", "1.00")
        for name in ("Continue", "Acknowledge", "Confirm"):
            use(name)
        page.context.close()
    return found


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def click_in_the_session(page, point):
    screen = page.get_by_role("textbox", name="The application's screen")
    expect(page.locator(".screen > img")).to_be_visible()
    screen.wait_for()
    box = screen.bounding_box()
    screen.click(position={"x": point[0] * box["width"], "y": point[1] * box["height"]})


def turn_is(page, words):
    expect(page.locator(".heading .chip")).to_have_text(words)


def inspect(page, name):
    """axe-core must find nothing serious, light or dark. CONSOLE_PICTURES names a folder for screenshots."""
    page.evaluate(AXE)
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme)
        only_colours = {"runOnly": ["color-contrast"]} if scheme == "dark" else {}
        found = page.evaluate(VIOLATIONS, {"resultTypes": ["violations"], **only_colours})
        serious = [each for each in found if each["impact"] in ("serious", "critical")]
        assert [(name, each["id"], each["nodes"][0]["html"]) for each in serious] == []
        if folder := os.environ.get("CONSOLE_PICTURES"):
            page.screenshot(path=Path(folder) / f"{name}-{scheme}.png", full_page=True)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), f"{name} scrolls sideways"
