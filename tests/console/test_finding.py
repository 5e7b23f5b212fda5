"""Finding runs, knowing what they wait for, and the live view's tools."""

import re
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from benchmarks.cluster import BALANCE, Cluster, until
from corebank_agent.capability.schema import Capability
from tests.console.steps import click_in_the_session, inspect, press, turn_is
from tests.discovery.fake_model import serving
from tests.service.steps import card_for, decide, look_up, result_of, transfer
from tests.service.test_mcp import over_http, run

pytestmark = pytest.mark.campaign
PRIVATE = "memberdesk.private_balance"
DESK = """<!doctype html><body style="margin: 0; font: 32px sans-serif">
<label style="display: block; height: 400px">Attach a scan <input type=file
 onchange="files[0].text().then((text) => said.textContent = `${files[0].name} has ${text.length}.`)"></label>
<p id=said style="margin: 0; height: 50px">Nothing yet.</p><p>Signed on with demo-pass-1</p>"""


@pytest.fixture(scope="module")
def service(tmp_path_factory, desk):
    """It has no worker until a test starts one. The deployment `odd` shows a screen that no run knows."""
    home = tmp_path_factory.mktemp("finding")
    with serving(lambda *_: (200, DESK)) as odd, Cluster(home) as cluster:
        (home / "deployments").mkdir()
        (home / "deployments/odd.yaml").write_text(f"base_url: {odd.url}\nconcurrency: 1\n")
        document = cluster.catalog.get(BALANCE).model_dump(by_alias=True, exclude_none=True)
        for spec in (*document["inputs"].values(), *document["outputs"].values()):
            spec["sensitive"] = True
        cluster.catalog.save(Capability.model_validate(document | {"id": PRIVATE}))
        cluster.catalog.approve(PRIVATE, "reviewer")
        cluster.serve("--base-url", desk.url, "--no-worker")
        cluster.agent = cluster.client("teller-bot")
        cluster.operator = cluster.client("ann", "operator")
        yield cluster
        for log in home.glob("*.log"):
            assert "Traceback" not in log.read_text(), log.read_text()


@contextmanager
def worker(service, hold_seconds):
    service.environment["COREBANK_HOLD_SECONDS"] = str(hold_seconds)
    process = service.worker()
    assert process.name
    try:
        yield
    finally:
        process.terminate()


def start(service, capability, member, **body):
    asked = {"inputs": {"member_number": member}, **body}
    return service.agent.post(f"/capabilities/{capability}/invoke?wait=0", json=asked).json()["run_id"]


def sign_in(page, client, where):
    page.goto("about:blank")
    page.goto(f"/signin#{client.headers['Authorization'].removeprefix('Bearer ')}/{where}")


def search_finds(page, text, *run_ids):
    with page.expect_response(lambda answer: answer.request.headers.get("find") == text):
        page.get_by_label("Search").fill(text)
        page.get_by_label("Search").press("Enter")
    expect(page.locator("tbody td:first-child .id")).to_have_text(list(run_ids))
    assert text not in page.url


def test_runs_are_found_and_say_how_they_stand_and_a_viewer_gets_nothing_sensitive(page, service, desk):
    plain = look_up(service.agent, "67890", wait=0).json()["run_id"]
    private = start(service, PRIVATE, "12345")
    page.goto("/#/runs")
    expect(page.get_by_text("It waits for a worker, and none is running.")).to_have_count(2)
    search_finds(page, "12345", private)
    search_finds(page, "Teller-BOT", private, plain)
    search_finds(page, plain[:12], plain)
    inspect(page, "runs-search")
    search_finds(page, "1234")
    page.goto("/#/runs?caller=TELLER-bot")
    expect(page.locator("tbody tr")).to_have_count(2)

    with worker(service, hold_seconds=1):
        balance = result_of(service.agent, private)["outputs"]["savings_balance"]
        absent = start(service, PRIVATE, "99999")
        viewer = service.client("vera", "viewer")
        assert [*result_of(viewer, absent)["outcome"]["data"].values()] == ["[hidden]"]
        declined = transfer(service.agent, "3.00").json()["run_id"]
        decide(service.operator, declined, "decline")
        desk.switch(notice={"path": "/member"})
        expired = look_up(service.agent).json()["run_id"]
        assert result_of(service.agent, expired)["status"] == "needs_human"

    page.goto(f"/#/runs/{declined}")
    turn_is(page, "Declined")
    page.goto(f"/#/runs/{expired}")
    turn_is(page, "Stopped")
    expect(page.get_by_role("cell", name="Expired: nobody came")).to_be_visible()
    page.goto("/#/interventions")
    expect(page.get_by_role("row", name=re.compile("Stop: .*12345.*Expired: nobody came"))).to_be_visible()
    inspect(page, "expired")

    for path in ("/runs", f"/runs/{private}", f"/runs/{private}/events", f"{service.url}/console/runs"):
        assert balance in service.operator.get(path).text, path
        assert balance not in viewer.get(path).raise_for_status().text, path
    assert result_of(viewer, plain)["outputs"] == result_of(service.agent, plain)["outputs"]

    async def over_mcp():
        async with over_http(service, viewer) as client:
            content = (await client.call_tool("get_run", {"run_id": private})).structured_content
            assert set(content["outputs"].values()) == {"[hidden]"}

    run(over_mcp())
    sign_in(page, viewer, "runs")
    search_finds(page, "12345", expired)
    service.tokens.revoke("vera")
    expect(page.get_by_text("signed out because the token of vera was revoked")).to_be_visible()
    inspect(page, "revoked")


def test_the_live_view_zooms_fills_the_screen_uploads_and_copies(page, service):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    picture = page.locator(".screen > img")

    def copied():
        page.evaluate("navigator.clipboard.writeText('')")
        page.keyboard.press("Control+a")
        page.keyboard.press("Control+c")
        return until(lambda: page.evaluate("navigator.clipboard.readText()"))

    def choose(size):
        file = {"name": "scan.txt", "mimeType": "text/plain", "buffer": b"x" * size}
        page.get_by_label("File", exact=True).set_input_files(file)
        press(page, "Upload")

    with worker(service, hold_seconds=900):
        held = start(service, BALANCE, "12345", deployment="odd")
        card_for(service.operator, held)
        page.goto(f"/#/runs/{held}")
        press(page, "Take over")  # A hold that nobody has would give way to the next run.
        expect(picture).to_be_visible()
        behind = start(service, BALANCE, "67890", deployment="odd")
        listed = service.operator.get(f"{service.url}/console/runs").text
        assert "a free session: its deployment allows 1 at once, and a person" in listed
        service.operator.post(f"/runs/{behind}/cancel")

        fitted = picture.bounding_box()["width"]
        press(page, "Full screen")
        page.wait_for_function("() => document.fullscreenElement")
        assert picture.bounding_box()["width"] > fitted
        inspect(page, "live-full-screen")
        press(page, "Leave full screen")
        page.wait_for_function("() => !document.fullscreenElement")
        while page.locator(".level").inner_text() != "150%":
            press(page, "Zoom in")
        assert picture.bounding_box()["width"] == 1920

        click_in_the_session(page, (0.4, 0.45))  # Unscaled, this would fall below the label.
        choose(5 * 2**20 + 1)
        expect(page.get_by_text("That is over the limit of 5 MB.")).to_be_visible()
        inspect(page, "live-upload")
        choose(5 * 2**20)
        expect(page.get_by_text("Uploaded scan.txt, of 5242880 bytes")).to_be_visible()
        press(page, "Fit")
        click_in_the_session(page, (0.9, 0.9))
        until(lambda: "scan.txt has 5242880." in copied())
        assert copied() == "Attach a scan \nscan.txt has 5242880.\nSigned on with [hidden]"

        page.evaluate("() => { navigator.clipboard.writeText = () => Promise.reject(new Error('refused')) }")
        press(page, "Copy the selection")
        expect(page.get_by_role("textbox", name="The selected text")).to_have_value(re.compile("scan.txt"))
        inspect(page, "live-copy")
        service.operator.post(f"/runs/{held}/cancel")
        result_of(service.agent, held)


def test_the_catalog_shows_each_state_on_a_phone(page):
    page.set_viewport_size({"width": 375, "height": 900})
    page.goto("/#/catalog")
    expect(page.get_by_text("Approved", exact=True)).to_have_count(3)
    for chip in page.locator("main .chip").all():
        box = chip.bounding_box()
        assert box["x"] + box["width"] <= 375
    inspect(page, "catalog-phone")
