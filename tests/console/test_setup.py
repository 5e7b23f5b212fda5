"""A whole job with the console alone: set-up, discovery, review, and teaching a capability a new screen."""

import json
import re
import shutil

import pytest
from playwright.sync_api import expect

from benchmarks.cluster import BALANCE, SECRETS, TRANSFER, Cluster, transfer_of, until
from mockapp import PASSWORD, USERNAME
from tests.console.steps import click_in_the_session, inspect, press

PATIENCE = 120_000
EVERYTHING = {
    "id": "site.everything",
    "goal": "Post the lines, if there are any.",
    "start": "/post",
    "writes": True,
    "inputs": {
        "rate": {"type": "percent", "example": "4.5", "description": "A year's"},
        "at": {"type": "time", "example": "14:30", "format": "%H%M"},
        "kind": {"type": "enum", "values": ["Bill", "Credit"], "example": "Bill"},
        "memo": {"example": "007", "optional": True, "pattern": "[0-9]+"},
        "pin": {"example": "4321", "sensitive": True},
        "lines": {
            "type": "table",
            "columns": {"item": "string", "amount": "money"},
            "example": [{"item": "Ink", "amount": "3.00"}, {"item": "Fuel", "amount": "9.00"}],
            "max_rows": 5,
        },
    },
    "outputs": {
        "due": {"type": "money", "negative": "CR", "currency": ["$"], "example": "-3.00"},
        "note": {"optional": True, "empty": ["N/A", "-"], "example": ""},
        "posted": {
            "columns": {"item": "string", "on": {"type": "date", "format": "%d%m%y"}},
            "max_pages": 3,
            "example": {"count": 2, "includes": [{"item": "Ink"}]},
        },
    },
    "check_with": [{"memo": "", "lines": [{"item": "Tape", "amount": "1.00"}], "expect": {"due": "1.00"}}],
    "outcomes": {"too_dear": {"rate": "99", "after_write": True, "description": "Over the cap"}},
    "one_path": True,
    "irreversible": ["Post"],
    "only_reads": ["Update"],
    "locale": "en_GB",
    "hints": ["Under Ledger"],
    "notes": [{"name": "menu", "text": "Open it.", "trigger": "screen", "when": "Menu", "slot": "tools"}],
    "read_back": {"capability": "site.list", "inputs": {"ref": "memo"}},
    "interstitials": [{"text": "News", "press": "OK"}],
}


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """An empty home, and no variable or option. Its worker is another process, started before any secret."""
    with Cluster(tmp_path_factory.mktemp("setup"), step_timeout=60) as cluster:
        shutil.rmtree(cluster.settings.capabilities_dir)
        for name in (*SECRETS, "OPENAI_API_KEY", "OPENAI_BASE_URL"):
            cluster.environment.pop(name, None)
        cluster.worker()
        cluster.serve("--no-worker")
        cluster.admin = cluster.client("ada", "admin")
        yield cluster
        for log in cluster.home.glob("*.log"):
            assert "Traceback" not in log.read_text(), log.read_text()


@pytest.fixture
def page(chromium, service, desk):
    page, faults = chromium.new_page(viewport={"width": 1440, "height": 1000}, base_url=service.url), []
    page.set_default_timeout(PATIENCE)
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
    page.goto(f"/signin#{service.admin.headers['Authorization'].removeprefix('Bearer ')}")
    expect(page.get_by_role("heading", name="Overview")).to_be_visible()
    yield page
    page.context.close()
    for run in service.store.unfinished():
        service.admin.post(f"/runs/{run}/cancel")
    desk.switch(notice=None)
    assert faults == []


def post(service, path, client=None, **body):
    return (client or service.admin).post(f"{service.url}/console{path}", json=body)


@pytest.fixture
def north(service, desk):
    """The deployment that the first test adds, for those that are run without it."""
    post(service, "/deployments", name="north", form={"base_url": desk.url})
    secrets = {"username": USERNAME, "password": PASSWORD}
    post(service, "/secrets", deployment="north", values=secrets).raise_for_status()
    service.settings.capabilities_dir.mkdir(exist_ok=True)


def type_into(within, **values):
    for label, text in values.items():
        control = within.get_by_label(label.replace("_", " "), exact=True).first
        (control.select_option if label == "Type" else control.fill)(text)


def add(page, button, entry, **values):
    press(page, button)
    type_into(page.get_by_role("group", name=entry, exact=True), **values)


def fault_of(control):
    expect(control).to_have_attribute("aria-invalid", "true")
    return control.locator("+ .fault")


def next_step(page, title):
    page.get_by_role("link", name="Overview").click()
    page.locator(".checklist [aria-current]").get_by_role("link", name=title).click()


def run_with(page, member):
    type_into(page, Member_number=member)
    press(page, "Start run")


def approve_the_draft(page, words):
    page.get_by_role("link", name="Review the draft").click()
    expect(page.get_by_role("group", name="Changes")).to_contain_text(words)
    press(page, "Approve as ada")


@pytest.mark.campaign
def test_from_an_empty_home_to_a_first_run_and_a_new_answer(page, service, desk):
    inspect(page, "setup-overview")
    page.get_by_role("link", name="Discoveries").click()
    page.get_by_role("link", name="Add a deployment").click()  # In place of a form that could only fail.
    type_into(page, Name="north", Address="core.example")
    press(page, "Add deployment")
    expect(fault_of(page.get_by_label("Address"))).to_contain_text("must start with http://")
    type_into(page, Address=desk.url)
    press(page, "Add deployment")
    expect(page.get_by_role("region", name="north")).to_contain_text("Not set")
    inspect(page, "setup")

    page.get_by_role("link", name="Discoveries").click()
    page.get_by_role("heading", name="Give its secrets first").wait_for()
    type_into(page, Id="desk.balance", Goal="Search for a member by number and read the savings balance.")
    add(page, "Add an input", "Input 1", Name="member_number", Example="12345")
    add(page, "Add an output", "Output 1", Name="savings_balance", Type="money")
    add(page, "Add an example", "Example 1", Member_number="67890")
    add(page, "Add an outcome", "Outcome 1", Name="member_not_found", Member_number="99999")
    press(page, "Start discovery")
    expect(page.get_by_text("no value for username, password")).to_be_visible()
    assert service.store.runs() == []
    inspect(page, "setup-discovery")
    type_into(page, Username=USERNAME, Password="not the password")
    press(page, "Save secrets")
    expect(page.get_by_role("heading", name="Give its secrets first")).to_be_hidden()
    press(page, "Start discovery")

    page.get_by_role("link", name="Edit and try again").click()
    expect(page.get_by_role("group", name="Outcome 1").get_by_label("Member number")).to_have_value("99999")
    type_into(page, Goal="Search for a member by member number and read the savings balance.")
    page.get_by_role("link", name="Set-up").click()
    type_into(page, Password=PASSWORD)
    press(page, "Save secrets")
    expect(page.get_by_label("Password")).to_have_value("")
    page.get_by_role("link", name="Discoveries").click()
    expect(page.get_by_label("Goal")).to_have_value(re.compile("by member number"))
    press(page, "Start discovery")
    page.get_by_role("heading", name="Closing report").wait_for()

    next_step(page, "Approve the capability")
    page.get_by_role("heading", name="What it does").wait_for()
    inspect(page, "setup-review")
    press(page, "Approve as ada")
    page.get_by_text("Approved by ada").wait_for()
    next_step(page, "Run it")
    run_with(page, "67890")
    page.get_by_text("Success", exact=True).wait_for()
    page.get_by_role("link", name="Overview").click()
    expect(page.get_by_text("1 of 1 runs answered")).to_be_visible()
    expect(page.get_by_role("heading", name="Get started")).to_be_hidden()

    def ask(member):
        body = {"inputs": {"member_number": member}, "deployment": "north"}
        return service.admin.post("/capabilities/desk.balance/invoke?wait=100", json=body).json()

    assert ask("88888")["outcome"]["code"] == "member_not_found"
    earlier = ask("13579")["run_id"]
    service.admin.post(f"/runs/{earlier}/cancel")
    until(lambda: service.store.run(earlier).result)
    stopped = ask("55555")
    assert stopped["waiting_for"] == "stop"
    page.get_by_role("link", name="Interventions").click()
    page.get_by_role("link", name="Say what this screen is").click()
    type_into(page, What_to_call_it="Member not found")
    press(page, "End the run and make a draft")
    expect(fault_of(page.get_by_label("What to call it"))).to_contain_text("already uses that name")
    assert service.store.run(stopped["run_id"]).state == "waiting"
    type_into(page, What_to_call_it="Not allowed")
    inspect(page, "setup-teach")
    press(page, "End the run and make a draft")
    approve_the_draft(page, "Outcome not_allowed")
    page.get_by_text("Approved by ada").wait_for()
    page.goto(f"/#/runs/{earlier}")  # It ran the first version, and has ended.
    type_into(page, What_to_call_it="No savings")
    press(page, "Make a draft with this answer")
    approve_the_draft(page, "Outcome no_savings")
    page.get_by_text("Approved by ada").wait_for()
    assert [ask(each)["outcome"]["code"] for each in ("55555", "13579")] == ["not_allowed", "no_savings"]
    assert ask("67890")["status"] == "success"

    kept = [path for path in service.home.rglob("*") if path.is_file()]
    assert [path for path in kept if PASSWORD.encode() in path.read_bytes()] == []
    assert PASSWORD not in service.admin.get(f"{service.url}/console/setup").text


@pytest.mark.campaign
def test_a_failed_write_is_edited_and_tried_again_and_its_notice_becomes_a_rule(
    page, service, desk, north, buttons
):
    service.offer(TRANSFER)
    bot, boss = service.client("bot"), service.client("boss", "operator")
    desk.switch(notice={"path": "/transfer/review"})

    def transfer(key, amount):
        body = {"inputs": transfer_of(amount), "deployment": "north"}
        path = f"/capabilities/{TRANSFER}/invoke?wait=100"
        return bot.post(path, json=body, headers={"Idempotency-Key": key}).json()

    first = transfer("once", "60.00")["run_id"]
    service.admin.post(f"/runs/{first}/cancel")
    page.goto(f"/#/runs/{first}")
    expect(page.get_by_label("Amount")).to_have_value("60.00")
    type_into(page, Amount="6.00")
    inspect(page, "setup-again")
    desk.switch(notice={"path": "/transfer/review"})
    press(page, "Run again")
    page.get_by_text("To get past it").wait_for()
    second = page.url.rpartition("/")[2]
    assert transfer("once", "60.00")["error"]["code"] == "idempotency_key_reused"
    press(page, "Take over")
    click_in_the_session(page, buttons["Acknowledge"])
    page.get_by_text('Clicked "Acknowledge"').first.wait_for()
    desk.switch(notice=None)
    press(page, "Hand back")
    (card,) = until(lambda: service.store.interventions(run_id=second, kind="approval", state="open"))
    boss.post(f"/interventions/{card.id}/approve", json={}).raise_for_status()

    press(page, "Make a draft that dismisses it")
    approve_the_draft(page, 'Click the button "Acknowledge"')
    page.get_by_text("Approved by ada").wait_for()
    assert [each["amount"] for each in desk.records()["transfers"]] == ["6.00"]
    assert post(service, f"/runs/{second}/again", capability=TRANSFER).status_code == 409
    desk.switch(notice={"path": "/transfer/review"})
    assert transfer("twice", "7.00")["waiting_for"] == "approval"


@pytest.mark.campaign
def test_the_form_holds_all_that_a_task_has_and_marks_what_is_wrong(page, service, north):
    asked = {"task": json.dumps(EVERYTHING), "planner": "human", "deployment": "north"}
    first = post(service, "/discoveries", **asked).raise_for_status().json()["run_id"]
    service.admin.post(f"/runs/{first}/cancel")
    other = service.client("second-admin", "admin")
    assert other.get(f"{service.url}/console/discoveries/{first}/task").status_code == 403
    page.goto(f"/#/discoveries?from={first}")
    rate = page.get_by_role("group", name="Outcome 1").get_by_label("Rate")
    rate.fill("high")
    inspect(page, "setup-task")
    page.set_viewport_size({"width": 375, "height": 800})
    inspect(page, "setup-task-phone")
    press(page, "Start discovery")
    expect(fault_of(rate)).to_contain_text("high")
    rate.fill("99")
    press(page, "Start discovery")
    page.wait_for_url(re.compile("discoveries/dis-"))
    before, after = (service.store.call(run)["task"] for run in (first, page.url.rpartition("/")[2]))
    assert after == before

    page.get_by_role("link", name="Discoveries").click()
    type_into(page, Id="site.upload", Goal="Upload it.")
    page.get_by_label("Planner").select_option("human")
    add(page, "Add an input", "Input 1", Name="scan", Type="file")
    scan = {"name": "scan.txt", "mimeType": "text/plain", "buffer": b"text"}
    page.get_by_label("Example", exact=True).set_input_files(scan)
    press(page, "Start discovery")
    page.wait_for_url(re.compile("discoveries/dis-"))
    (kept,) = service.settings.state_dir.glob("uploads/*/scan.txt")
    assert kept.read_text() == "text"
    on_the_server = {"id": "a", "goal": "b", "inputs": {"scan": {"type": "file", "example": str(kept)}}}
    assert "never a path" in post(service, "/discoveries", **asked | {"task": json.dumps(on_the_server)}).text


def test_a_version_is_approved_and_withdrawn_beside_its_changes(page, service, north):
    service.offer(BALANCE)
    old = service.catalog.get(BALANCE)
    first, *rest = old.steps
    target = first.action.target.replace(name=first.action.target.name.replace(value="Customer " * 30))
    steps = [first.replace(action=first.action.replace(target=target)), *rest, rest[-1].replace(id="more")]
    service.catalog.save(old.replace(version="1.1.0", steps=steps))
    page.goto(f"/#/catalog/{BALANCE}@1.1.0")
    changes = page.get_by_role("group", name="Changes")
    expect(changes).to_contain_text('Type {member_number} into the field "Customer')
    expect(changes).not_to_contain_text('{"')
    assert changes.evaluate("box => box.scrollWidth <= box.clientWidth")
    inspect(page, "setup-changes")
    press(page, "Approve as ada")
    expect(page.get_by_text("Approved by ada")).to_be_visible()
    assert service.catalog.get(BALANCE).version == "1.1.0"
    type_into(page, Reason_for_withdrawing="The label is wrong")
    press(page, "Withdraw as ada")
    expect(page.get_by_text("Withdrawn by ada")).to_contain_text("The label is wrong")
    assert service.admin.get(f"/capabilities/{BALANCE}").json()["version"] == "1.0.0"
    assert (
        post(service, f"/catalog/{BALANCE}@1.1.0/approve", content_hash=old.content_hash).status_code == 409
    )


def test_an_admin_adds_a_colleague_who_can_neither_set_up_nor_review(page, service, north):
    page.get_by_role("link", name="Set-up").click()
    type_into(page, Colleague="ben")
    press(page, "Make a sign-in link")
    link = page.get_by_text("/signin#").inner_text()
    page.goto(f"{link}/setup")
    expect(page.get_by_text("Only an admin can add a deployment")).to_be_visible()
    for path in (
        "deployments",
        "deployments/north",
        "secrets",
        "catalog/a@1.0.0/approve",
        "catalog/a/withdraw",
    ):
        assert page.request.post(f"/console/{path}", data={}).status == 403


@pytest.mark.parametrize(
    "key", ["command", "surface", "ca_file", "client_key", "secrets", "shared_secrets", "vault"]
)
def test_the_console_sets_no_program_path_or_variable(service, desk, north, key):
    form = {"base_url": desk.url, key: "true"}
    assert "unknown key" in post(service, "/deployments", name="south", form=form).text
    assert "unknown key" in post(service, "/deployments/north", **form).text
    assert post(service, "/deployments", name="../south", form={"base_url": desk.url}).status_code == 422


def test_the_console_neither_shows_nor_redirects_a_secret_in_a_file(service, desk):
    (service.home / "kept-apart").write_text("Never-Shown-77")
    file = service.home / "deployments/east.yaml"
    file.parent.mkdir(exist_ok=True)
    file.write_text(f"base_url: {desk.url}\nshared_secrets: false\nsecrets: {{pin: {{file: ../kept-apart}}}}")
    shown = service.admin.get(f"{service.url}/console/setup")
    moved = post(service, "/deployments/east", base_url=f"{desk.url}/other")
    file.unlink()
    assert moved.status_code == 403
    assert "a file on the server" in shown.text
    assert "kept-apart" not in shown.text
    assert "Never-Shown" not in shown.text


def test_stored_secrets_and_a_servers_file_do_not_follow_a_new_address(service, desk):
    def secrets_set():
        found = service.admin.get(f"{service.url}/console/setup").json()["deployments"]
        return [
            each["name"]
            for where in found
            if where["name"] == "west"
            for each in where["secrets"]
            if each["is_set"]
        ]

    post(service, "/deployments", name="west", form={"base_url": desk.url}).raise_for_status()
    post(service, "/secrets", deployment="west", values={"password": "a"}).raise_for_status()
    post(service, "/deployments/west", base_url=desk.url, concurrency=1).raise_for_status()
    assert secrets_set() == ["password"]
    post(service, "/deployments/west", base_url=f"{desk.url}/other").raise_for_status()
    assert secrets_set() == []
    post(service, "/deployments/west/remove").raise_for_status()
    file = service.home / "deployments/west.yaml"
    assert not file.exists()
    file.write_text(f"base_url: {desk.url}\n")
    assert post(service, "/deployments/west", base_url=f"{desk.url}/other").status_code == 403
    file.unlink()
