"""Discovery in the console: shown by a person, and helped by one."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from benchmarks.cluster import Cluster, until
from corebank_agent.evidence.reader import load_run
from mockapp import PASSWORD, USERNAME
from mockapp.testing import serve
from tests.console.steps import inspect, press
from tests.discovery.fake_model import fake_model, serving, system, user

PATIENCE = 90_000
TRANSFER = """
id: shown.transfer
goal: Transfer funds and read the confirmation number.
secrets: [username, password]
writes: true
inputs:
  member_number: "12345"
  amount: {example: "25.00", type: money}
outputs:
  confirmation_number: string
"""
FILLS = "position:fixed;inset:0;margin:0;width:100%;height:100%"
PAGES = {
    "/": f'<button style="{FILLS}" onclick="window.open(\'/rates\')">Zork</button>',
    "/keys": f'''<p style="{FILLS}" ondblclick="location = '/ready'">Rates</p>''',
    "/ready": "<script>onkeydown = ({key}) => { if (key == 'F2') location = '/rates' }</script>"
    f'<h1>Keys</h1><p style="{FILLS}">Ready</p>',
    "/twins": "<iframe name=left src=/list></iframe><iframe name=right src=/list></iframe>",
    "/list": "<p><a href=/rates>Open</a><p><a href=/rates>Open</a>",
    "/rates": f'<table style="{FILLS}"><tr><td width="20%">Prime Rate<td>4.25</table>',
}
MIDDLE = (0.5, 0.5)


@pytest.fixture(scope="module")
def site():
    with serving(lambda path, _: (200, PAGES.get(path, ""))) as served:
        yield served


@pytest.fixture(scope="module")
def model():
    """Asks of its own accord, gives up until it is shown the way, and then reads."""

    def think(request):
        if found := re.search(r'(n\d+) "Prime Rate"', user(request)):
            moves = [{"do": "read", "node": found[1], "output": "rate"}, {"do": "done"}]
        elif "Under Zork" in system(request):
            moves = [{"do": "give_up"}]
        else:
            moves = [{"do": "ask", "value": "Where are <b>rates</b>?"}]
        return {"reason": "As far as I can see.", "sure": True, "moves": moves}

    with pytest.MonkeyPatch.context() as monkeypatch, fake_model(monkeypatch, think) as served:
        yield served


@pytest.fixture(scope="module")
def service(tmp_path_factory, desk, site, model):
    home = tmp_path_factory.mktemp("discovery")
    (home / "deployments").mkdir()
    (home / "deployments/rates.yaml").write_text(f"base_url: {site.url}\n")
    with Cluster(home, step_timeout=60) as cluster:
        cluster.serve("--base-url", desk.url, "--no-worker")
        cluster.admin = cluster.tokens.create("ada", "admin")
        yield cluster
        for log in home.glob("*.log"):
            assert "Traceback" not in log.read_text(), log.read_text()


@pytest.fixture
def page(chromium):
    page, faults = chromium.new_page(viewport={"width": 1440, "height": 1000}), []
    page.set_default_timeout(PATIENCE)
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
    yield page
    page.context.close()
    assert faults == []


def point_at(page, point):
    page.locator(".screen > img").wait_for()
    surface = page.locator(".pointing")
    surface.wait_for()
    box = surface.bounding_box()
    with page.expect_response("**/point") as answer:
        surface.click(position={"x": point[0] * box["width"], "y": point[1] * box["height"]})
    assert answer.value.ok, answer.value.text()


def made(page, words):
    page.locator(".moves li", has_text=words).first.wait_for()


@pytest.mark.campaign
def test_a_person_shows_a_write_approves_it_and_approves_the_capability(page, chromium, service, desk):
    page.goto(f"{service.url}/signin#{service.admin}/discoveries")
    page.get_by_label("Give the task as").select_option("yaml")
    page.get_by_label("Planner").select_option("human")
    page.get_by_label("Task file").fill(TRANSFER.replace("writes", "wrytes"))
    press(page, "Start discovery")
    expect(page.locator("form .fault")).to_contain_text("wrytes")
    page.get_by_label("Task file").fill(TRANSFER)
    press(page, "Start discovery")

    # A second MemberDesk, worked in step with the first, tells where a person would see each thing.
    with serve() as other, chromium.new_page(viewport={"width": 1280, "height": 800}) as twin:
        twin.goto(other.url)
        content = twin.frame("content")

        def show(thing):
            thing.wait_for()
            box = thing.bounding_box()
            point_at(page, ((box["x"] + box["width"] / 2) / 1280, (box["y"] + box["height"] / 2) / 800))
            return thing

        def click(name, frame="content", role="button"):
            show(twin.frame(frame).get_by_role(role, name=name)).click()
            made(page, f'"{name}"')

        def give(field, choice, text=None):
            control, before = show(content.locator(f"[name={field}]")), page.locator(".moves li").count()
            page.get_by_label("Give it").select_option(choice)
            if field == "passwd":
                expect(page.get_by_label("Give it")).not_to_contain_text("Plain text")
                inspect(page, "discovery-showing")
            press(page, "Fill in")
            control.fill(text) if text else control.select_option(choice)
            page.locator(".moves li").nth(before).wait_for()

        give("opid", "{username}", USERNAME)
        give("passwd", "{password}", PASSWORD)
        click("Sign On")
        content.get_by_text("Member Search").wait_for()
        click("Transfer Funds", "nav", "link")
        give("memno", "{member_number}", "12345")
        give("fromacct", "Savings")
        give("toacct", "Checking")
        give("amt", "{amount}", "25.00")
        assert desk.records()["transfers"] == []
        click("Continue")
        press(page, "Approve the write")  # Once every input is placed, any submit may be the write.
        click("Confirm")
        second = page.get_by_role("article").filter(has_text='Click "Confirm".')
        expect(second).to_contain_text('has asked before (Click "Continue")')
        assert desk.records()["transfers"] == []
        inspect(page, "discovery-approval")
        press(page, "Approve the write")
        show(content.locator("td:text('Confirmation Number') + td"))
        press(page, "Read")
        made(page, "confirmation_number")
        (sent,) = desk.records()["transfers"]
        press(page, "Done: prove it")
        page.get_by_role("heading", name="Hypotheses").wait_for()
        assert desk.records()["transfers"] == other.records()["transfers"] == [sent]

    inspect(page, "discovery-report")
    press(page, "Approve the capability")
    page.locator(".chip", has_text="Approved by ada").wait_for()
    (run,) = service.store.runs(kind="discovery", capability="shown.transfer")
    answers = [(each.kind, each.approvers) for each in service.store.interventions(run_id=run.run_id)]
    assert (run.result.effect, answers) == ("verified", [("approval", ("ada",))] * 2)
    capability = service.catalog.get("shown.transfer")
    assert capability.provenance.discovered_by.planner == "human"
    assert capability.steps[-2].risk == "irreversible"
    kept = [path for path in service.settings.evidence_dir.rglob("*") if path.is_file()]
    assert not any(PASSWORD.encode() in path.read_bytes() for path in kept)


@pytest.mark.campaign
def test_a_stuck_model_takes_a_hint_then_hands_over_and_carries_on(page, service):
    page.goto(f"{service.url}/signin#{service.admin}/discoveries")
    for label, text in {
        "Id": "site.rate",
        "Goal": "Read the rate.",
        "Secrets": "",
    }.items():
        page.get_by_label(label, exact=True).fill(text)
    press(page, "Add an output")
    page.get_by_label("Name", exact=True).fill("rate")
    page.get_by_label("Deployment").select_option("rates")
    inspect(page, "discoveries")
    press(page, "Start discovery")
    page.get_by_text("The model asks: Where are <b>rates</b>?").wait_for()
    page.get_by_label("Answer").fill("Under Zork")
    press(page, "Send")
    page.get_by_text("The planner is stuck.").wait_for()
    inspect(page, "discovery-question")
    live = page.get_by_role("region", name="Live view")
    place = live.evaluate("panel => panel.offsetTop")
    press(page, "I will show it")
    expect(page.locator(".asking .verdict")).to_contain_text("ada will show it")
    assert live.evaluate("panel => panel.offsetTop") == place
    inspect(page, "discovery-answered")
    point_at(page, MIDDLE)
    made(page, 'Zork"')
    press(page, "Hand back")
    page.get_by_role("heading", name="Closing report").wait_for()
    rows = load_run(service.settings, page.url.rpartition("/")[2]).rows
    assert [row["planner"] for row in rows if row["kind"] == "decision"] == ["human", "llm"]


@pytest.mark.campaign
def test_a_person_shows_a_double_click_and_a_function_key(page, service):
    task = {"id": "site.keys", "goal": "Read the rate.", "start": "/keys", "outputs": {"rate": "string"}}
    page.goto(f"{service.url}/signin#{service.admin}/discoveries")
    page.get_by_label("Give the task as").select_option("yaml")
    page.get_by_label("Planner").select_option("human")
    page.get_by_label("Deployment").select_option("rates")
    page.get_by_label("Task file").fill(json.dumps(task))
    press(page, "Start discovery")
    for gesture, words in (("double_click", "Double-click"), ("press", "Press F2")):
        point_at(page, MIDDLE)
        page.get_by_text("Another gesture").click()
        page.get_by_label("Gesture").select_option(gesture)
        if gesture == "press":
            page.get_by_role("dialog").get_by_label("Key").fill("f2")
            inspect(page, "discovery-gesture")
        press(page, "Do it")
        made(page, words)
    point_at(page, MIDDLE)
    press(page, "Read")
    made(page, "Read rate")
    press(page, "Done: prove it")
    page.get_by_role("heading", name="Closing report").wait_for()
    steps = service.catalog.get("site.keys").steps
    assert [step.action.type for step in steps] == ["double_click", "press", "read"]


@pytest.mark.campaign
def test_showing_by_keyboard_keeps_the_focus_and_tells_twins_apart(page, service):
    task = {"id": "site.twins", "goal": "Read the rate.", "start": "/twins", "outputs": {"rate": "string"}}
    page.goto(f"{service.url}/signin#{service.admin}/discoveries")
    page.get_by_label("Give the task as").select_option("yaml")
    page.get_by_label("Planner").select_option("human")
    page.get_by_label("Deployment").select_option("rates")
    page.get_by_label("Task file").fill(json.dumps(task))
    press(page, "Start discovery")
    page.get_by_text("Without a pointer").press("Enter")
    listed = page.get_by_label("On this screen")
    links = listed.locator("option", has_text="(link)").all_inner_texts()
    assert links == [
        f"Open (link), in the frame {name}, {n} of 2" for name in ("left", "right") for n in (1, 2)
    ]

    def offer(option):
        listed.select_option(label=option)
        listed.press("Tab")
        page.keyboard.press("Enter")
        page.get_by_role("dialog").wait_for()

    offer(links[0])
    page.keyboard.press("Escape")
    expect(listed).to_be_focused()
    offer(links[0])
    page.get_by_role("dialog").get_by_role("button", name="Hover").press("Enter")
    page.locator(".moves li", has_text="Shown by ada").wait_for()
    expect(page.get_by_role("button", name="Go back")).to_be_enabled()
    expect(listed).to_be_focused()
    inspect(page, "discovery-by-keyboard")
    press(page, "Stop discovery")
    press(page, "Stop the discovery")
    page.get_by_text("Nothing was sealed").wait_for()


def test_only_an_admin_starts_a_discovery(service):
    asked = {"task": TRANSFER, "planner": "human"}
    for role in ("operator", "agent"):
        answer = service.client(f"an-{role}", role).post(f"{service.url}/console/discoveries", json=asked)
        assert answer.status_code == 403


@pytest.mark.campaign
def test_a_discovery_outlasts_a_restart_and_one_that_was_cut_off_says_how_to_go_on(tmp_path, site):
    task = json.dumps({"id": "site.rate", "goal": "Read the rate.", "outputs": {"rate": "string"}})
    with Cluster(tmp_path, worker_silence_seconds=2) as cluster:
        server = cluster.serve("--base-url", site.url, "--no-worker")
        admin = cluster.client("ada", "admin")

        def ask(path="", **body):
            answer = admin.request(
                "POST" if body else "GET", f"{cluster.url}/console/discoveries{path}", json=body
            )
            return answer.raise_for_status().json()

        stopped, cut_off = (ask(task=task, planner="human")["run_id"] for _ in range(2))
        admin.post(f"/runs/{stopped}/cancel").raise_for_status()
        until(lambda: [each["state"] for each in ask()["discoveries"]] == ["showing", "ended"])
        server.kill()

        cluster.serve("--base-url", site.url, "--no-worker")
        error = until(lambda: ask(f"/{cut_off}")["result"])["error"]
        assert (error["code"], "Start the discovery again" in error["message"]) == ("worker_lost", True)
        runs = admin.get(f"{cluster.url}/v1/runs", params={"kind": "discovery"}).json()["runs"]
        assert [(run["run_id"], run["result"]["error"]["code"]) for run in runs] == [
            (cut_off, "worker_lost"),
            (stopped, "cancelled"),
        ]


@pytest.mark.campaign
def test_the_command_serves_a_console_in_which_a_pop_up_is_read(page, service, site):
    command = [Path(sys.executable).with_name("corebank"), "discover", "--planner", "human", "--json"]
    command += ["--id", "site.shown", "--goal", "Read the rate.", "--output", "rate", "--base-url", site.url]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=service.environment, **pipes) as process:
        try:
            page.goto(next(line.split()[1] for line in process.stderr if line.startswith("Console: ")))
            point_at(page, MIDDLE)
            page.get_by_role("button", name="Close the pop-up").wait_for()
            point_at(page, MIDDLE)
            press(page, "Read")
            made(page, "rate")
            press(page, "Done: prove it")
            press(page, "Approve the capability")
            printed, complaints = process.communicate(timeout=PATIENCE / 1000)
        finally:
            process.kill()
    assert (process.returncode, json.loads(printed)["outputs"]) == (0, {"rate": "4.25"})
    assert "Traceback" not in complaints
