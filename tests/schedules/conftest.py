"""A node with real queues, a clock that the test sets, and a stand-in for the replayer."""

import asyncio
import shutil
import threading
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import pytest

from benchmarks.cluster import BALANCE, ROOT, SECRETS, TRANSFER, transfer_of, until
from corebank_agent.capability.catalog import Catalog
from corebank_agent.control.approver import Approval
from corebank_agent.replay.replayer import Replayer
from corebank_agent.replay.result import Error, Result
from corebank_agent.service.models import Principal
from corebank_agent.service.node import Node
from corebank_agent.service.schedules.book import Schedules
from corebank_agent.service.schedules.models import Definition, Limits
from corebank_agent.settings import load_settings
from corebank_agent.workflow.catalog import Workflows
from tests.service.conftest import listener  # noqa: F401 - a fixture

SWEEP = "memberdesk.sweep"
ON_A_DAY = """
id: on_a_day
inputs: {day: {type: date}}
steps:
- {id: look, call: memberdesk.savings_balance, inputs: {member_number: "12345"}}
"""
HOUR, DAY = 3600, 86_400


class Rig:
    """`midnight` is the next one in UTC. The stand-in has no journal, so a repeated write would show."""

    def __init__(self, node, posts):
        self.node, self.store, self.posts = node, node.store, posts
        self.midnight = (datetime.now(UTC).timestamp() // DAY + 1) * DAY
        self.now = self.midnight
        self.book = self.server()
        self.requests, self.writes = [], []
        self.effect, self.before_write = "verified", lambda: None

    def server(self):
        return Schedules(self.node.runs, lambda: self.now)

    async def replay(self, request, supervisor):
        self.requests.append(request)
        about = {"capability": request.capability, "run_id": request.run_id}
        if "balance" in request.capability:
            found = {"savings_balance": "50.00", "status": "Active", "as_of": "2003-03-14"}
            return Result(status="success", outputs=found, **about)
        await asyncio.to_thread(self.before_write)
        people = 2 if float(request.inputs["amount"]) > 1000 else 1
        approval = Approval("digest", "", "confirm", "Confirm", dict(request.inputs), {}, "Final.", people)
        if (await supervisor.approve(approval)).answer != "approved":
            return Result(status="needs_human", error=Error(code="approval_required", message=""), **about)
        self.writes.append(request.inputs["amount"])
        if self.effect == "unknown":
            error = Error(code="effect_unknown", message="")
            return Result(status="needs_human", error=error, effect="unknown", **about)
        return Result(status="success", outputs={"confirmation_number": "T1"}, effect="verified", **about)

    def save(self, capability=BALANCE, inputs=None, **more):
        """It is due at 02:00 UTC."""
        usual = {"member_number": "12345"} if capability == BALANCE else transfer_of("5.00")
        said = {"name": self.name, "cron": "0 2 * * *", "time_zone": "UTC", "deployment": "desk"} | more
        self.book.save(Definition(capability=capability, inputs=inputs or usual, **said), "pat", replace=True)

    def sign(self, days=30, **limits):
        until = datetime.fromtimestamp(self.now, UTC).date() + timedelta(days)
        limits = Limits(**{"max_writes": 5, "max_amount": "5000", "until": until} | limits)
        self.book.standing.sign(self.name, "root", limits, self.shown().fingerprint)

    def at(self, seconds):
        """Look at the schedules this long after midnight, and let the run end or come to wait."""
        self.now = self.midnight + seconds
        self.book.due_times.tick()
        return self.settled()

    def settled(self):
        until(lambda: all(each.run_state in (None, "done", "waiting") for each in self.shown().times))
        return [each.status or each.run_state or each.state for each in reversed(self.shown().times)]

    def shown(self):
        return self.book.get(self.name)

    def card(self):
        (card,) = self.store.interventions(state="open")
        return card


@contextmanager
def running(node):
    started, stop = threading.Event(), threading.Event()

    async def run():
        async with node.running():
            started.set()
            await asyncio.to_thread(stop.wait)

    thread = threading.Thread(target=asyncio.run, args=[run()])
    thread.start()
    try:
        assert started.wait(90)
        yield node
    finally:
        stop.set()
        thread.join()


@pytest.fixture(scope="module")
def node(tmp_path_factory, listener):  # noqa: F811
    home = tmp_path_factory.mktemp("schedules")
    for folder in ("capabilities", "workflows"):
        shutil.copytree(ROOT / folder, home / folder, ignore=shutil.ignore_patterns("approvals", "tasks"))
    (home / "deployments").mkdir()
    settings = load_settings(home=home, webhook_url=listener.url, webhook_secret="secret", hold_seconds=0)
    for ref in (BALANCE, f"{TRANSFER}@1.0.0"):
        Catalog(settings).approve(ref, "reviewer")
    (home / f"capabilities/{TRANSFER}@1.1.0.yaml").unlink()
    (home / "workflows/on_a_day.yaml").write_text(ON_A_DAY)
    for workflow in (SWEEP, "on_a_day"):
        Workflows(settings).approve(workflow, "reviewer")
    with pytest.MonkeyPatch.context() as patch:
        for name, value in SECRETS.items():
            patch.setenv(name, value)
        with running(Node(settings, listens=False)) as started:
            yield started


@pytest.fixture
def rig(node, listener, monkeypatch, tmp_path):  # noqa: F811
    (node.settings.home / "deployments/desk.yaml").write_text(f"base_url: {listener.url}\n")
    rig = Rig(node, listener.posts)
    rig.name = tmp_path.name.lower()
    monkeypatch.setattr(Replayer, "run", lambda _, request, supervisor: rig.replay(request, supervisor))
    yield rig
    for each in rig.book.all():
        rig.book.delete(each.name, "pat")
    for run_id in node.store.unfinished():
        node.runs.cancel(Principal("pat", "admin"), run_id)
    until(lambda: not node.store.unfinished())
