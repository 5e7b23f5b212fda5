"""Starts agent discoveries in the background, and sends them commands. Every function blocks."""

from __future__ import annotations

import asyncio
import json
import re
import subprocess
import sys
import threading
import time
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from corebank_agent.control.journal import Journal
from corebank_agent.discovery.planners.agent_messages import Ask, Reply
from corebank_agent.errors import CorebankError
from corebank_agent.service import node_link, results
from corebank_agent.service.models import Json, Run
from corebank_agent.service.restored_runs import RestoredRuns
from corebank_agent.service.store import POLL_SECONDS, Store
from corebank_agent.settings import Settings

if TYPE_CHECKING:
    from corebank_agent.discovery.task import Task

LONGEST_REQUEST = 1 << 20
RUN_ID = r"dis-[0-9a-f]{16}"


def start(
    settings: Settings,
    task: Task,
    deployment: str | None,
    base_url: str | None,
    approver: str | None = None,
    resume: str | None = None,
    caller: str = "shell",
) -> str:
    """Start a discovery and return its id. With an `approver`, moves at the shell need no `--yes`."""
    order = {
        "settings": settings.model_dump(mode="json"),
        "task": task.model_dump(mode="json", exclude_defaults=True),
        "deployment": deployment,
        "base_url": base_url,
        "request": {"caller": caller, "person": caller, "approver": approver, "resume": resume},
    }
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", "corebank_agent.service.agent_process"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    assert process.stdin and process.stdout
    with process.stdin:
        process.stdin.write(json.dumps(order).encode())
    with process.stdout:
        said = json.loads(process.stdout.read() or "{}")
    threading.Thread(target=process.wait, daemon=True).start()  # A server must leave no zombie behind.
    if "run_id" not in said:
        raise CorebankError(**said or {"code": "discovery_failed", "message": "The discovery did not start."})
    return str(said["run_id"])


def running(settings: Settings) -> list[str]:
    store = Store(settings)
    return sorted(
        run.run_id
        for state in ("running", "waiting")
        for run in store.runs(kind="discovery", state=state)
        if store.call(run.run_id)["planner"] == "agent" and _command(settings, store, run, {"do": "describe"})
    )


def the_one(settings: Settings) -> str:
    """The discovery that is meant when none is named."""
    live = running(settings)
    if len(live) > 1:
        message = f"{len(live)} discoveries are running. Name one with --run: {', '.join(live)}."
        raise CorebankError("discovery_ambiguous", message)
    if not live:
        advice = "Start one with: corebank discover TASK.yaml --planner agent"
        raise CorebankError("discovery_not_found", f"No discovery is running in {settings.home}. {advice}")
    return live[0]


def send(settings: Settings, run_id: str, ask: Ask) -> Reply:
    """A discovery that has ended replies to anything with its result."""
    if not re.fullmatch(RUN_ID, run_id):
        raise CorebankError("discovery_not_found", f"{run_id[:100]!r} is not the id of a discovery.")
    if len(json.dumps(asdict(ask))) > LONGEST_REQUEST:
        raise CorebankError("request_too_large", "The moves and their reason are over the limit of 1 MB.")
    store = Store(settings)
    found = store.runs(run_id=run_id)
    if not found or store.call(run_id)["planner"] != "agent":
        raise CorebankError("discovery_not_found", f"There is no discovery {run_id} with the agent planner.")
    reply = _command(settings, store, found[0], {"do": "agent", "ask": asdict(ask)})
    if reply and reply["state"] != "ended":
        return Reply(**reply)
    # It is either storing its result or has died, which shows once it has been silent for long enough.
    deadline = time.monotonic() + 2 * settings.worker_silence_seconds
    while (run := store.run(run_id)).result is None:
        if time.monotonic() > deadline:
            message = f"The discovery {run_id} does not answer. See what it did with: corebank show {run_id}"
            raise CorebankError("discovery_not_found", message)
        time.sleep(POLL_SECONDS)
        _end_if_silent(settings, store, run_id)
    result = run.result.model_dump(mode="json") | {"outputs": None}
    return Reply(run_id, "ended", store.call(run_id).get("last_words", ""), result=result)


def _command(settings: Settings, store: Store, run: Run, message: Json) -> Any:
    """None if the discovery's process cannot be reached."""
    try:
        return asyncio.run(node_link.command(store, run.run_id, run.caller, message, patient=True))
    except CorebankError as error:
        if error.code not in ("no_session", "worker_unreachable"):
            raise
    _end_if_silent(settings, store, run.run_id)
    return None


def _end_if_silent(settings: Settings, store: Store, run_id: str) -> None:
    """`recovery` does this too, but there may be no service running in this home."""
    node = store.node(store.run(run_id).worker)
    if node is None or time.time() - node.seen_at.timestamp() > settings.worker_silence_seconds:
        journal = Journal(settings)
        RestoredRuns(settings, store, journal).catch_up()
        results.end_lost(settings, store, journal, run_id)
