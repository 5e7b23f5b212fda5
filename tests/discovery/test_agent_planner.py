"""The agent planner from a shell and over MCP, with a background discovery and a real browser."""

import asyncio
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from mcp import Client, StdioServerParameters

from benchmarks.discovery.agent_moves import with_ids
from corebank_agent.capability.seal import load_capability
from corebank_agent.cli import run
from corebank_agent.discovery.planners.agent_messages import Ask
from corebank_agent.discovery.task import Task
from corebank_agent.errors import CorebankError
from corebank_agent.service import agent_client
from corebank_agent.service.store import Store
from corebank_agent.settings import load_settings
from tests.discovery.agent_site import SECRETS, ledger

COREBANK = str(Path(sys.executable).with_name("corebank"))
PAY = {
    "id": "site.pay",
    "goal": "Record a payment on a bill.",
    "secrets": ["password"],
    "writes": True,
    "inputs": {"bill": "B-1", "amount": {"example": "12.50", "type": "money"}},
    "check_with": [{"bill": "B-2", "amount": "3.25"}],
    "outcomes": {"no_bill": {"bill": "B-9"}, "too_much": {"amount": "900.00", "after_write": True}},
    "notes": [{"name": "terms", "text": "A bill is an invoice.", "trigger": "asked"}],
}
TO_THE_FORM = [
    ['type <textbox "Password"> {password}', 'click <button "Enter">'],
    ['click <button "Bills">'],
    ['click <link "Reports">'],
    ['type <textbox "Number"> {bill}', 'click <button "Show transfer">'],
    ['click <link "open">'],
]
POST = ['type <textbox "Amount"> {amount}', 'click <button "Post">']


@pytest.fixture
def settings(tmp_path, monkeypatch):
    home = tmp_path / "a home"
    home.mkdir()
    for name, value in (SECRETS | {"COREBANK_HOME": str(home)}).items():
        monkeypatch.setenv(name, value)
    yield (loaded := load_settings())
    for run_id in agent_client.running(loaded):
        agent_client.send(loaded, run_id, Ask("stop"))


@pytest.fixture
def site():
    with ledger() as server:
        yield server


@pytest.mark.campaign
def test_a_write_is_discovered_from_a_shell_and_adds_to_earlier_entries(settings, site, capsys):
    def corebank(*arguments):
        code = run([*arguments, "--json"])
        return json.loads(capsys.readouterr().out) | {"exit": code}

    def move(reply, moves, *options):
        lines = [with_ids(each, reply["text"]) for each in moves]
        return corebank("agent", "move", str(reply["view"]), *lines, "--why", "It leads on.", *options)

    (task := settings.home / "task.yaml").write_text(json.dumps(PAY))
    first = corebank("discover", str(task), "--planner", "agent", "--base-url", site.url)
    assert "Goal: Record a payment" in first["text"]
    assert "A bill is an invoice." not in first["text"]
    assert "A bill is an invoice." in corebank("agent", "note", "terms")["text"]

    reply = move(first, TO_THE_FORM[0], "--guess")
    assert "[redacted e-mail]" in reply["text"]
    stale = move(first, TO_THE_FORM[0])
    assert (stale["exit"], site.sign_ons) == (1, 1)
    assert f"That was view {first['view']}" in stale["text"]
    for moves in TO_THE_FORM[1:]:
        reply = move(reply, moves)
        assert reply["exit"] == 0, reply["text"]

    waiting = move(reply, POST)
    assert (waiting["exit"], waiting["state"]) == (2, "approval")
    assert 'Click "Post"' in corebank("agent", "approve")["text"]
    assert site.bills["B-1"] == []
    reply = corebank("agent", "approve", "--yes")
    assert site.bills["B-1"] == ["12.50"]
    assert "The payment has been saved." in reply["text"]

    result = corebank("agent", "finish", str(reply["view"]), "--yes")
    assert (result["status"], result["effect"]) == ("success", "verified"), result
    assert site.sign_ons <= 3  # once for the discovery and its rehearsals, and the rest for the proof
    capability = load_capability(settings.capabilities_dir / "site.pay@1.0.0.yaml")
    assert [step.id for step in capability.steps if step.risk != "safe"] == ["click_post"]
    assert "over the limit" in capability.screens["too_much"].shows[0].text
    assert "has been saved" in capability.steps[-1].confirmation.wordings[0].says[0].text

    trace = (settings.home / result["evidence"] / "trace.jsonl").read_text()
    decision = next(row for row in map(json.loads, trace.splitlines()) if row["kind"] == "decision")
    assert (decision["reason"], decision["sure"], decision["notes"]) == ("It leads on.", False, ["terms"])

    inputs = ["--input", "bill=B-3", "--input", "amount=4.75"]
    replay = [COREBANK, "replay", "site.pay", "--base-url", site.url, "--yes", *inputs]
    done = subprocess.run(replay, capture_output=True, text=True)
    assert (done.returncode, site.bills["B-3"]) == (0, ["7.00", "4.75"]), done.stdout


def test_a_caller_over_mcp_cannot_approve_its_own_write(settings, site):
    arguments = ["mcp", "--discovery", "--base-url", site.url]
    server = StdioServerParameters(command=COREBANK, args=arguments, env=dict(os.environ))

    async def converse():
        async with Client(server, mode="legacy") as client:

            async def call(name, **arguments):
                return (await client.call_tool(f"discovery_{name}", arguments)).structured_content

            upload = PAY | {"inputs": {"scan": {"type": "file", "example": __file__}}}
            assert "at a shell" in (await call("start", task=upload))["error"]["message"]
            reply = await call("start", task=PAY)
            about = {"run_id": reply["run_id"]}
            for moves in (*TO_THE_FORM, POST):
                while reply["state"] == "working":
                    reply = await call("look", **about)
                said = {"view": reply["view"], "moves": [with_ids(each, reply["text"]) for each in moves]}
                reply = await call("move", **about, **said, why="It leads on.")
            assert reply["state"] == "approval"
            assert (await call("move", **about, **said, why="Again."))["refused"]
            assert (await call("move", **about, **said, why="Again.", yes=True))["status"] == "failed"
            (waiting,) = Store(settings).interventions(state="open")
            assert (waiting.run_id, waiting.kind) == (reply["run_id"], "approval")
            assert not waiting.detail["caller_may_approve"]
            assert await asyncio.to_thread(run, ["agent", "decline"]) == 2
            return await call("look", **about)

    with ThreadPoolExecutor(1) as pool:
        ending = pool.submit(asyncio.run, converse()).result()["result"]
    assert (ending["error"]["code"], ending["effect"], site.bills["B-1"]) == ("approval_declined", "none", [])


def test_a_discovery_that_is_left_alone_ends_itself(settings, site):
    impatient = settings.model_copy(update={"agent_idle_seconds": 0.01})
    run_id = agent_client.start(impatient, Task.model_validate(PAY), None, site.url)
    while (reply := agent_client.send(settings, run_id, Ask("look"))).state != "ended":
        pass
    assert reply.result["error"]["code"] == "discovery_idle"


def test_a_discovery_whose_process_was_killed_ends_without_a_service(settings, site):
    watchful = settings.model_copy(update={"worker_silence_seconds": 1})
    run_id = agent_client.start(watchful, Task.model_validate(PAY), None, site.url)
    process = psutil.Process(int(Store(settings).run(run_id).worker.split("-")[-2]))
    for each in [process, *process.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            each.kill()
    result = agent_client.send(watchful, run_id, Ask("look")).result
    assert (result["error"]["code"], result["effect"], agent_client.running(settings)) == (
        "worker_lost",
        "none",
        [],
    )


def test_with_no_discovery_a_command_says_how_to_start_one(settings):
    with pytest.raises(CorebankError, match="--planner agent"):
        agent_client.the_one(settings)
    with pytest.raises(CorebankError, match="not the id of a discovery"):
        agent_client.send(settings, "../other", Ask("look"))
