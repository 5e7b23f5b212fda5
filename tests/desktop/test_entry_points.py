"""A desktop program through each way in: the planners, the service, MCP, the Python API and `view`."""

import asyncio
import os
import shutil
import subprocess

import pytest
from mcp import Client, StdioServerParameters

from benchmarks.cluster import COREBANK, Cluster, until
from benchmarks.discovery.agent_moves import with_ids
from corebank_agent import Corebank
from corebank_agent.capability.catalog import Catalog
from corebank_agent.capability.deployment import load_deployment
from corebank_agent.control.supervisor import Preapproved
from corebank_agent.discovery.discover import Discovery
from corebank_agent.discovery.planners import make_planner
from corebank_agent.discovery.task import Task
from corebank_agent.errors import Stop
from corebank_agent.handoff import messages
from corebank_agent.handoff.person_input import PersonInput
from corebank_agent.replay.replayer import Replayer
from corebank_agent.replay.request import Request
from corebank_agent.screen.snapshot import Frame, Snapshot
from corebank_agent.screen.view import View
from corebank_agent.surface.gestures import Gesture
from corebank_agent.surfaces.launch import new_launcher
from tests.desktop.conftest import DEPOSIT, FIND, PASSWORD
from tests.discovery.fake_model import fake_model, moves, run, system, user
from tests.service.steps import card_for, decide, refusal
from tests.service.test_mcp import over_http

pytestmark = pytest.mark.campaign
STATUS = {
    "id": "teller.status",
    "goal": "Read a member's status.",
    "inputs": {"member": "1001"},
    "outputs": {"status": "string"},
}


@pytest.fixture
def service(teller):
    with Cluster(teller.home, step_timeout=90, drain_seconds=0) as cluster:
        cluster.environment["COREBANK_SECRET_PASSWORD"] = PASSWORD
        yield cluster
        for log in teller.home.glob("*.log"):
            assert "Traceback" not in log.read_text(), log.read_text()
    until(lambda: not teller.running())


def status_of(teller, member):
    with Corebank(home=teller.home, deployment="desk") as bank:
        outputs = bank.invoke("teller.status", {"member": member}).outputs
    assert not list(teller.settings.state_dir.glob("sessions/*/*")), "It has kept the deployment's turn."
    return outputs


def ended(client, run_id):
    return until(lambda: client.get(f"/runs/{run_id}", params={"wait": 30}).json()["result"], 300)


def test_a_model_is_told_of_windows_and_never_of_a_secret(teller, monkeypatch):
    def think(request):
        if '"Password"' in (screen := user(request).rpartition("Screen:")[2]):
            name = ("type", 'textbox "User"', {"value": "{username}"})
            password = ("type", 'textbox "Password"', {"value": "{password}"})
            return moves(request, name, password, ("click", 'button "Sign on"'))
        if "Ann Ek" in screen:
            return moves(request, ("read", '"Status":', {"output": "status"}), ("done", None))
        if '= "1001"' in screen:
            return moves(request, ("click", 'button "Find"'))
        return moves(request, ("type", 'textbox "Member number"', {"value": "{member}"}))

    settings, task = teller.settings, Task.model_validate(STATUS | {"secrets": ["username", "password"]})
    with fake_model(monkeypatch, think) as model:
        where, planner = load_deployment(settings, "desk", None), make_planner("llm", settings)
        result = run(Discovery(settings, new_launcher(settings), task, where, planner).run())
    assert result.outputs == {"status": "Active"}
    told = "\n".join(part(call) for call in model.calls for part in (system, user))
    assert "a desktop program" in told and 'frame "top" titled "Teller"' in told
    for untold in ("web application", "desktop://", "did not change", "teller1", PASSWORD):
        assert untold not in told


def test_the_newest_window_is_on_the_first_page_of_a_view():
    lines = [("text", f"Entry {n}", "", 0, -1, n, 0, 1, 1, 0, 0) for n in range(200)]
    frames = tuple(Frame(name, "desktop://desk/", data=lines) for name in ("top", "popup"))
    assert View(Snapshot(1, frames)).pages(100)[0].startswith('frame "popup"')


def test_an_agent_discovers_over_mcp(teller):
    teller.deploy("quiet_seconds: 0.3", arguments=["--signed-on"])
    environment = os.environ | {"COREBANK_HOME": str(teller.home), "COREBANK_STEP_TIMEOUT": "90"}
    server = StdioServerParameters(command=COREBANK, args=["mcp", "--discovery"], env=environment)

    async def converse():
        async with Client(server, mode="legacy") as client:

            async def call(name, **arguments):
                reply = (await client.call_tool(f"discovery_{name}", arguments)).structured_content
                return await call("look", run_id=reply["run_id"]) if reply["state"] == "working" else reply

            reply = await call("start", task=STATUS, deployment="desk")
            for move in (*FIND, 'read <"Status":> status', "done"):
                said = {"view": reply["view"], "moves": [with_ids(move, reply["text"])], "why": "Next."}
                reply = await call("move", run_id=reply["run_id"], **said)
            return reply["result"]

    assert run(converse())["status"] == "success"
    assert status_of(teller, "1002") == {"status": "Dormant"}
    until(lambda: not teller.running())
    viewed = subprocess.run([COREBANK, "view", "--deployment", "desk"], env=environment, capture_output=True)
    assert b'textbox "Member number"' in viewed.stdout


def test_a_person_shows_a_task_and_closes_a_dialog_on_the_way(teller, service):
    teller.deploy("quiet_seconds: 0.3", arguments=["--signed-on"])
    service.serve("--no-worker")
    admin = service.client("ada", "admin")
    admin.base_url = f"{service.url}/console"
    task = "\n".join(f"{key}: {value}" for key, value in STATUS.items())
    started = admin.post("/discoveries", json={"task": task, "planner": "human", "deployment": "desk"})
    page = f"/discoveries/{started.json()['run_id']}"

    def turn():
        return until(lambda: admin.get(page).json()["turn"], 300)

    def show(name, **move):
        now = turn()
        node = next(node for node, text in now["nodes"] if text.startswith(name))
        said = {"view": now["view"], "moves": [{"node": node, **move}]}
        admin.post(f"{page}/move", json=said).raise_for_status()

    show("Member number (textbox)", do="type", value="{member}")
    turn()
    pointed = (admin.post(f"{page}/point", json={"at": [470, y]}).json() for y in range(0, 400, 8))
    assert any(each.get("name") == "Find" for each in pointed)
    (teller.home / "mood").write_text("alarm")
    show("Find", do="click")
    assert not any(text.startswith("Find") for _, text in turn()["nodes"])
    admin.post(f"{page}/close_popup").raise_for_status()
    show("Active", do="read", output="status")
    admin.post(f"{page}/move", json={"view": turn()["view"], "moves": [{"do": "done"}]}).raise_for_status()
    until(lambda: admin.get(page).json()["state"] not in ("working", "showing"), 300)
    assert admin.get(page).json()["result"]["status"] == "success"
    assert status_of(teller, "1002") == {"status": "Dormant"}

    for form in ({"command": ["true"]}, {"attach": "teller"}, {"surface": "desktop"}):
        added = admin.post("/deployments", json={"name": "new", "form": {"base_url": service.url, **form}})
        assert refusal(added)[1] == "input_validation_failed"
    assert refusal(admin.post("/deployments/desk", json={"base_url": service.url})) == (403, "forbidden")


def test_the_service_asks_for_each_write_runs_two_copies_and_leaves_none(teller, service):
    teller.know("deposit")
    catalog = Catalog(teller.settings)
    sealed = catalog.get("teller.deposit")
    shutil.rmtree(teller.settings.state_dir / "maps", ignore_errors=True)  # or the sign-on is borrowed
    teller.know("balance")
    twice = [s.replace(risk="irreversible") if s.id == "click_deposit" else s for s in sealed.steps]
    catalog.save(sealed.replace(id="teller.twice", steps=twice))
    for name in ("teller.balance", "teller.twice"):
        catalog.approve(name, "reviewer")
    teller.deploy("quiet_seconds: 0.3", "concurrency: 2")
    server = service.serve("--deployment", "desk")
    agent, operator = service.client("agent"), service.client("ann", "operator")

    async def call(name, **arguments):
        async with over_http(service, agent) as client:
            return (await client.call_tool(name, arguments)).structured_content

    found = run(call("teller_balance", member="1002"))
    assert ended(agent, found["run_id"])["outputs"] == {"status": "Dormant", "balance": "5.00"}

    run_id = run(call("teller_twice", **DEPOSIT, idempotency_key="k"))["run_id"]
    decide(operator, run_id).raise_for_status()
    assert (card_for(operator, run_id)["step"], teller.posted()) == ("click_post", [])
    assert refusal(decide(operator, run_id, "edit", inputs={"amount": "1"}))[1] == "intervention_mismatch"
    decide(operator, run_id).raise_for_status()
    assert ended(agent, run_id)["effect"] == "verified"
    assert run(call("teller_twice", **DEPOSIT, idempotency_key="k"))["outputs"] == {"receipt": "D0001"}
    assert len(teller.posted()) == 1

    (teller.home / "mood").write_text("alarm")
    asked = {"json": {"inputs": {"member": "1001"}}, "params": {"wait": 0}}
    held = [agent.post("/capabilities/teller.balance/invoke", **asked).json()["run_id"] for _ in range(2)]
    assert [card_for(operator, each)["kind"] for each in held] == ["stop", "stop"]
    assert len({each.environ()["DISPLAY"] for each in teller.running()}) == 2
    operator.post(f"/runs/{held[0]}/cancel").raise_for_status()
    assert ended(agent, held[0])["effect"] == "none"
    assert server.terminate() == 0
    assert not teller.running()


class Fumbler(Preapproved):
    """Takes over at the write, and clicks in an open list and beside the fields, but not on the button."""

    async def approve(self, approval):
        if not hasattr(self, "told"):
            raise Stop("unexpected_screen", "a person", "none")
        return await super().approve(approval)

    async def ask(self, question):
        return next(each for each in question.choices if each.startswith("click_post"))

    async def stopped(self, guarded, stop, step):
        if hasattr(self, "told"):
            return False
        self.told, view, observer = [], guarded.session.live_view(), guarded.session.observer
        person = PersonInput(guarded, view, guarded.lease.take("pat"), self.told.append, lambda: None)

        async def click(at):
            person.put(messages.Click(type="click", at=at))
            await person.finish()

        dialog = observer.shown[-1].root
        await click((dialog.box.x + 2, dialog.box.y + 2))
        await click(next(each.box.middle for each in dialog.within() if each.role == "combobox"))
        for _ in range(2000):
            if lists := observer.open_popups():
                break
            await asyncio.sleep(0.05)
        box = lists[0].box
        rows = range(box.y + 2, box.bottom - 2, 10)
        self.under = {(await view.front().spot((box.middle[0], y))).node.name for y in rows}
        person.put(messages.Press(type="press", key="Escape"))
        await person.finish()
        guarded.lease.release(person.ticket)
        return True


def test_a_persons_click_beside_the_button_is_not_taken_for_the_write(teller):
    (result,) = teller.replay("deposit", DEPOSIT, supervisor=(person := Fumbler("test")))
    assert person.under == {"Account"}
    assert "It was not sent." in person.told[0]["text"]
    assert [(each.by, each.effect) for each in result.writes] == [("automation", "verified")]


def test_an_attached_program_may_be_signed_on_already_and_have_caps_lock_on(teller, monkeypatch):
    teller.know("deposit")
    teller.deploy("quiet_seconds: 0.3", arguments=["--signed-on"])
    (teller.home / "deployments/own.yaml").write_text("surface: desktop\nattach: teller\nquiet_seconds: 0.3")

    async def beside_a_user():
        async with new_launcher(teller.settings) as users, Replayer(teller.settings, users) as replayer:
            own = await users.open(load_deployment(teller.settings, "desk", None))
            (await own.aim(Gesture("go", "enter"))).send()
            await own.settle(90)
            own.desk.display.press("Caps_Lock")
            for name in ("DISPLAY", "XAUTHORITY", "DBUS_SESSION_BUS_ADDRESS"):
                monkeypatch.setenv(name, own.desk.environment[name])
            request = Request("teller.deposit", DEPOSIT | {"memo": "Rent"}, deployment="own")
            return await replayer.run(request, Preapproved("test"))

    assert run(beside_a_user()).effect == "verified"
    assert [each["memo"] for each in teller.posted()] == ["Rent"]
