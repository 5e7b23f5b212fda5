"""A real Qt program, with its deployment and the tasks that tests discover on it."""

import asyncio
import json
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from benchmarks.desktop.scripted import discover
from corebank_agent.control.supervisor import Preapproved
from corebank_agent.discovery.task import Task
from corebank_agent.replay.replayer import Replayer
from corebank_agent.replay.request import Request
from corebank_agent.settings import load_settings
from corebank_agent.surfaces.launch import new_launcher

PYTHON, PASSWORD = "/usr/bin/python3", "Tr0ub4dor"
PROGRAM = str(Path(__file__).with_name("teller.py"))
MEMBERS = {
    "1001": {"name": "Ann Ek", "status": "Active", "entries": 3},
    "1002": {"name": "Bo Li", "status": "Dormant", "entries": 5},
    "1003": {"name": "Cy Oz", "status": "Active", "entries": 620},
    "1004": {"name": "Di Wu", "status": "Active", "entries": 40},
    "1005": {"name": "Ed Ng", "status": "Active", "entries": 0},
}
SIGN_ON = [
    'type <textbox "User"> {username}',
    'type <textbox "Password"> {password}',
    'click <button "Sign on">',
]
FIND = ['type <textbox "Member number"> {member}', 'click <button "Find">']
DEPOSIT = {"member": "1002", "account": "Holiday Club", "amount": "1234.50", "memo": "Żółć 日本"}
TASKS = {
    "balance": (
        {"inputs": {"member": "1001"}, "outputs": {"status": "string", "balance": "money"}}
        | {"check_with": [{"member": "1002"}], "outcomes": {"no_member": {"member": "9"}}},
        ['read <"Status":> status', 'read <"Balance":> balance'],
    ),
    "history": (
        {"inputs": {"member": "1001"}, "outputs": {"entries": "table"}},
        ['click <button "History">', "read <table:> entries"],
    ),
    "deposit": (
        {
            "inputs": {
                "member": "1001",
                "account": "Savings",
                "memo": "Gift",
                "amount": {"example": "12.50", "type": "money"},
            }
        }
        | {"writes": True, "outputs": {"receipt": "string"}, "check_with": [DEPOSIT]},
        [
            'click <button "Transactions">',
            'click <button "Deposit...">',
            'select <combobox "Account"> {account}',
            'type <textbox "Amount"> {amount}',
            'type <textbox "Memo"> {memo}',
            'click <button "Post">',
            'read <text "The deposit was posted as D0001."> receipt D0001',
        ],
    ),
}


@pytest.fixture(scope="session")
def sealed():
    """Each task is discovered once, and its file is kept for the other tests."""
    has_qt = Path(PYTHON).exists() and not subprocess.run([PYTHON, "-c", "import PyQt5.QtWidgets"]).returncode
    if not (has_qt and shutil.which("Xvfb") and shutil.which("dbus-daemon")):
        pytest.skip("This needs the packages xvfb, dbus-daemon, at-spi2-core and python3-pyqt5.")
    return {}


@pytest.fixture
def teller(sealed, tmp_path, monkeypatch):
    monkeypatch.setenv("COREBANK_SECRET_USERNAME", "teller1")
    monkeypatch.setenv("COREBANK_SECRET_PASSWORD", PASSWORD)
    for folder in ("deployments", "capabilities"):
        (tmp_path / folder).mkdir()
    (tmp_path / "members.json").write_text(json.dumps(MEMBERS))
    deposits = tmp_path / "deposits.jsonl"
    deposits.touch()
    settings = load_settings(home=tmp_path, step_timeout=90)

    def know(name):
        path = tmp_path / f"capabilities/teller.{name}@1.0.0.yaml"
        if name not in sealed:
            said, moves = TASKS[name]
            task = Task.model_validate(
                {"id": f"teller.{name}", "goal": name, "secrets": ["username", "password"]} | said
            )
            result = asyncio.run(discover(settings, task, "desk", [*SIGN_ON, *FIND, *moves, "done"]))
            assert result.status == "success", result.error
            sealed[name] = path.read_text()
            deposits.write_text("")
        path.write_text(sealed[name])

    def replay(name, *runs, supervisor=None, **changes):
        """Each run is its inputs, with the program's `mood` and the idempotency `key` among them."""
        know(name)

        async def all_runs():
            own, results = settings.model_copy(update=changes), []
            async with Replayer(own, new_launcher(own)) as replayer:
                for inputs in map(dict, runs):
                    (tmp_path / "mood").write_text(inputs.pop("mood", ""))
                    key = inputs.pop("key", None)
                    request = Request(f"teller.{name}", inputs, deployment="desk", idempotency_key=key)
                    results.append(await replayer.run(request, supervisor or Preapproved("test")))
            return results

        return asyncio.run(all_runs())

    def deploy(*lines, arguments=()):
        command = json.dumps([PYTHON, PROGRAM, str(tmp_path), *arguments])
        text = "\n".join(["surface: desktop", f"command: {command}", *lines])
        (tmp_path / "deployments/desk.yaml").write_text(text)

    deploy("quiet_seconds: 0.3")

    def running():
        return [p for p in psutil.process_iter(["cmdline"]) if str(tmp_path) in (p.info["cmdline"] or ())]

    def posted():
        return [json.loads(line) for line in deposits.read_text().splitlines()]

    yield SimpleNamespace(
        home=tmp_path,
        settings=settings,
        know=know,
        replay=replay,
        running=running,
        posted=posted,
        deploy=deploy,
    )
    assert not running()
