import json

import pytest
from playwright.sync_api import sync_playwright
from selectolax.lexbor import LexborHTMLParser

from corebank_agent.screen.snapshot import Frame, Snapshot
from corebank_agent.settings import load_settings
from corebank_agent.surfaces.browser.chromium import ARGUMENTS
from corebank_agent.surfaces.browser.install import named_browser
from corebank_agent.surfaces.browser.script import page_script
from corebank_agent.surfaces.memory.layout import Layout

OBSERVE = """(html) => {
  document.body.setHTMLUnsafe(html);
  return __corebank.settled(-1, [], false);
}"""


@pytest.fixture(scope="module")
def tab():
    """Module-scoped, since no event loop can start while the sync API is open."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=named_browser(load_settings().browser), args=ARGUMENTS
        )
        page = browser.new_page()
        page.add_init_script(page_script())
        page.goto("data:text/html,<body>")
        yield page
        browser.close()


@pytest.fixture(scope="module")
def see(request):
    """The snapshot of a document with this body.

    A module that sets `PLAIN_HTML` tests only logic, and starts no browser without --all-in-browser.
    """
    in_memory = getattr(request.module, "PLAIN_HTML", False) and not request.config.getoption(
        "all_in_browser"
    )
    tab = None if in_memory else request.getfixturevalue("tab")

    def snapshot(html):
        if tab:
            nodes = json.loads(tab.evaluate(OBSERVE, html))["nodes"]
        else:
            nodes = Layout(LexborHTMLParser(html).body, "http://app.test/").nodes
        return Snapshot(1, (Frame("top", data=nodes),))

    return snapshot
