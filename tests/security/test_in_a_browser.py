"""From the provider's own sign-in page to a posted transfer, and the pages for tokens and the audit log."""

import csv
import re
import shutil
from contextlib import suppress

import pytest
from playwright.sync_api import TimeoutError as PlaywrightTimeout
from playwright.sync_api import expect

from benchmarks.cluster import Cluster
from mockapp.testing import serve
from tests.console.conftest import chromium  # noqa: F401 - a fixture
from tests.console.steps import inspect, press
from tests.security.conftest import signing_in_at
from tests.security.glewlwyd import PASSWORD, glewlwyd
from tests.service.steps import POLICY, card_for, posted, refusal, result_of, transfer

pytestmark = [
    pytest.mark.campaign,
    pytest.mark.skipif(not shutil.which("glewlwyd"), reason="Glewlwyd is not installed"),
]


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    home = tmp_path_factory.mktemp("people")
    (home / "policy.yaml").write_text(POLICY)
    with (
        glewlwyd(tmp_path_factory.mktemp("provider")) as provider,
        serve() as desk,
        Cluster(home, **signing_in_at(provider)) as cluster,
    ):
        cluster.serve("--base-url", desk.url)
        provider.add_client(f"{cluster.url}/signin/callback")
        provider.add_pages()
        provider.save_person("outsider", "An Outsider", "Choir")
        provider.save_person("teller", "A <b>Teller</b>", "Back Office")
        provider.save_person("supervisor", "A Supervisor", "Corebank Admins")
        cluster.desk, cluster.provider = desk, provider
        yield cluster


def sign_in(page, service, login):
    service.provider.grant(login).close()
    press(page, "Sign in with localhost")
    # The provider's page draws itself again as its settings arrive, which can lose what was typed.
    for _ in range(3):
        page.locator("#username").wait_for()
        page.wait_for_load_state("networkidle")
        page.locator("#username").fill(login)
        page.locator("#password").fill(PASSWORD)
        page.locator("#password").press("Enter")
        with suppress(PlaywrightTimeout):
            return page.get_by_role("button", name="Continue").click(timeout=15_000)
        page.context.clear_cookies(domain="localhost")
        page.reload()
    pytest.fail(f"The provider did not sign {login} in. It shows: {page.locator('body').inner_text()}")


def test_two_people_sign_in_and_approve_a_write_under_their_own_names(service, chromium):  # noqa: F811
    page, faults = chromium.new_page(base_url=service.url), []
    page.on("pageerror", lambda error: page.url.startswith(service.url) and faults.append(error))
    agent, auditor = service.client("teller-bot"), service.client("auditor", "viewer")
    run_id = transfer(agent, "1200.00", wait=0).json()["run_id"]
    page.goto("/")
    sign_in(page, service, "outsider")
    expect(page.get_by_text("none of the groups")).to_be_visible()
    inspect(page, "turned-away")
    card_for(auditor, run_id)

    page.goto(f"/#/runs/{run_id}")
    sign_in(page, service, "teller")
    press(page, "Approve")
    expect(page.get_by_text(re.compile(r"1 of 2 approvals, by A <b>Teller</b> \(sso:"))).to_be_visible()
    expect(page.get_by_role("button", name="Approve", exact=True)).to_be_disabled()
    inspect(page, "one-of-two")
    press(page, "Sign out")
    sign_in(page, service, "supervisor")
    press(page, "Approve")
    assert (result_of(agent, run_id)["effect"], posted(service.desk, "1200.00")) == ("verified", 1)

    page.get_by_role("link", name="Access").click()
    press(page, "New token")
    page.get_by_label("Name", exact=True).fill("report-bot")
    page.get_by_label("Capabilities").fill("*.savings_balance")
    inspect(page, "new-token")
    press(page, "Create the token")
    agent.headers["Authorization"] = (
        f"Bearer {page.get_by_role('textbox', name='Token', exact=True).input_value()}"
    )
    press(page, "Done")
    assert refusal(transfer(agent, "1.00")) == (404, "capability_not_found")
    page.get_by_role("row", name="report-bot").get_by_role("button").click()
    page.get_by_role("dialog").get_by_role("button", name="Revoke").click()
    expect(page.get_by_role("row", name="report-bot")).to_contain_text("Revoked")
    assert refusal(agent.get("/runs")) == (401, "unauthenticated")
    inspect(page, "access")

    page.get_by_role("link", name="Audit log").click()
    expect(page.get_by_role("row", name="Token revoked")).to_be_visible()
    inspect(page, "audit-log")
    page.get_by_label("Kind").select_option("approval")
    expect(page.get_by_role("row", name="Token revoked")).to_be_hidden()
    with page.expect_download() as saved:
        page.get_by_role("link", name="Export CSV").click()
    rows = csv.DictReader(saved.value.path().read_text("utf-8-sig").splitlines())
    assert [(row["action"], re.sub(r" \(sso:\w+\)", "", row["actor"])) for row in rows] == [
        ("request_approved", "A <b>Teller</b>"),
        ("request_approved", "A Supervisor"),
        ("write_approved", "A <b>Teller</b> and A Supervisor"),
    ]
    assert faults == []
