"""`corebank serve` with its one worker in another process, so every session here lives on another node."""

import pytest
from playwright.sync_api import expect, sync_playwright

from benchmarks.cluster import Cluster
from corebank_agent.surfaces.browser.chromium import ARGUMENTS
from corebank_agent.surfaces.browser.install import named_browser
from mockapp.testing import serve
from tests.console.steps import add_version_with_a_code, measure_buttons

POLICY = "second_approver:\n- {above: 1000}\n"


@pytest.fixture(scope="module")
def desk():
    with serve() as memberdesk:
        yield memberdesk


@pytest.fixture(scope="module")
def service(tmp_path_factory, desk):
    home = tmp_path_factory.mktemp("console")
    (home / "policy.yaml").write_text(POLICY)
    with Cluster(home) as cluster:
        add_version_with_a_code(cluster.catalog)
        worker = cluster.worker()
        cluster.serve("--base-url", desk.url, "--no-worker")
        assert worker.name
        cluster.agent = cluster.client("teller-bot")
        cluster.operator = cluster.client("ann", "operator")
        yield cluster
        for log in home.glob("*.log"):
            assert "Traceback" not in log.read_text(), log.read_text()


@pytest.fixture(scope="module")
def chromium(service):
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=named_browser(service.settings.browser), args=ARGUMENTS
        )


@pytest.fixture(scope="module")
def buttons(chromium):
    return measure_buttons(chromium)


@pytest.fixture
def page(chromium, service, desk):
    """The console, signed in as ann by the link. A script error or a breach of its policy fails the test."""
    page = chromium.new_page(viewport={"width": 1440, "height": 1000}, base_url=service.url)
    faults = []
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
    page.goto(f"/signin#{service.operator.headers['Authorization'].removeprefix('Bearer ')}")
    expect(page.get_by_role("heading", name="Overview")).to_be_visible()
    yield page
    page.context.close()
    for run in service.operator.get("/runs").json()["runs"]:
        if run["state"] != "done":
            service.operator.post(f"/runs/{run['run_id']}/cancel")
    desk.switch(notice=None, delay=None, drop=None, totp=False, rename={})
    assert faults == []
