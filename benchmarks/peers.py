"""The peers: each task as a good engineer writes it in plain Playwright, with strict locators.

`python -m benchmarks.peers TASK URL KEY...` prints, for each key, the seconds in all, the seconds
since the last page had loaded, and the answer.
"""

from __future__ import annotations

import json
import os
import shutil
import sys
import time
from collections.abc import Callable
from datetime import datetime
from itertools import count

from playwright.sync_api import Locator, Page, sync_playwright

from mockapp import PASSWORD, USERNAME

BROWSER = os.environ.get("COREBANK_BROWSER", "chromium-headless-shell")  # the same as the product's
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]

LookUp = Callable[[str], dict[str, str]]


def plain(money: str) -> str:
    return money.replace("$", "").replace(",", "")


def savings_balance(page: Page, url: str) -> LookUp:
    menu, content = page.frame_locator("[name=nav]"), page.frame_locator("[name=content]")
    runs = count()

    def beside(label: str) -> Locator:
        return content.get_by_role("cell", name=label, exact=True).locator("xpath=following-sibling::td[1]")

    def look_up(number: str) -> dict[str, str]:
        if next(runs):  # Signing on leads to the search form.
            menu.get_by_role("link", name="Member Search").click()
        beside("Member Number").locator("input").fill(number)
        content.get_by_role("button", name="Search").click()
        return {
            "savings_balance": plain(beside("Savings Balance").inner_text()),
            "status": beside("Status").inner_text(),
            "as_of": datetime.strptime(beside("As Of").inner_text(), "%m/%d/%Y").date().isoformat(),
        }

    page.goto(url)
    beside("Operator ID").locator("input").fill(USERNAME)
    beside("Password").locator("input").fill(PASSWORD)
    content.get_by_role("button", name="Sign On").click()
    content.get_by_role("button", name="Search").wait_for()
    return look_up


def account_balance(page: Page, url: str) -> LookUp:
    def look_up(number: str) -> dict[str, str]:
        page.goto(url)
        page.get_by_role("link", name="Account List").click()
        page.wait_for_load_state()
        row = page.get_by_role("cell", name=number, exact=True).locator("..")
        return {"balance": plain(row.locator("td").last.inner_text())}

    return look_up


if __name__ == "__main__":
    task, base_url, *keys = sys.argv[1:]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which(BROWSER) or shutil.which("chromium"), args=QUIET
        )
        page, loads = browser.new_page(), []
        page.on("load", lambda _: loads.append(time.perf_counter()))
        run = {"savings_balance": savings_balance, "account_balance": account_balance}[task](page, base_url)
        for key in keys:
            start = time.perf_counter()
            answer = run(key)
            end = time.perf_counter()
            print(json.dumps([end - start, end - loads[-1], answer]))
