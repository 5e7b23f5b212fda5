"""How a command reaches a discovery in the background: a line of JSON each way, on a private socket."""

from __future__ import annotations

import json
import os
import re
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from corebank_agent.errors import CorebankError

if TYPE_CHECKING:
    from corebank_agent.discovery.task import Task
    from corebank_agent.settings import Settings

LONGEST_SOCKET_PATH = 100
LONGEST_REQUEST = 1 << 20
RUN_ID = r"dis-[0-9a-f]{16}"


@dataclass(frozen=True)
class Ask:
    """`person` is set only by a command at the shell, and `yes` counts only together with it."""

    do: Literal["look", "move", "note", "approve", "decline", "answer", "stop"]
    view: int | None = None
    moves: list[str] = field(default_factory=list)
    reason: str = ""
    sure: bool = True
    page: int = 1
    text: str = ""
    person: str | None = None
    yes: bool = False
    wait: float | None = None


@dataclass(frozen=True)
class Reply:
    """`refused` means that what was asked was not done, or not all of it."""

    run_id: str
    state: Literal["choosing", "working", "approval", "question", "ended"]
    text: str
    view: int | None = None
    refused: bool = False
    result: dict[str, Any] | None = None


def folder(settings: Settings) -> Path:
    path = settings.state_dir / "agent"
    path.mkdir(mode=0o700, exist_ok=True)
    return path


@contextmanager
def address(settings: Settings, run_id: str) -> Iterator[str]:
    """A socket's path is limited to about 100 bytes, so a deep home is reached through an open folder."""
    path = folder(settings) / f"{run_id}.sock"
    if len(os.fsencode(path)) <= LONGEST_SOCKET_PATH:
        yield str(path)
        return
    if not Path("/proc/self/fd").is_dir():
        raise CorebankError("home_too_deep", f"{path} is too long for a socket. Use a shorter COREBANK_HOME.")
    opened = os.open(path.parent, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{opened}/{path.name}"
    finally:
        os.close(opened)


def start(
    settings: Settings,
    task: Task,
    deployment: str | None,
    base_url: str | None,
    approver: str | None = None,
    resume: str | None = None,
) -> str:
    """Start a discovery and give its id. With an `approver`, moves at the shell need no `--yes`."""
    order = {
        "settings": settings.model_dump(mode="json"),
        "task": task.model_dump(mode="json", exclude_defaults=True),
        "deployment": deployment,
        "base_url": base_url,
        "approver": approver,
        "resume": resume,
    }
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", "corebank_agent.discovery.planners.agent_host"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    said = json.loads(process.communicate(json.dumps(order).encode())[0] or "{}")
    if "run_id" not in said:
        raise CorebankError(
            said.get("code", "discovery_failed"), said.get("message", "The discovery could not be started.")
        )
    return str(said["run_id"])


def running(settings: Settings) -> list[str]:
    live = []
    for path in sorted(folder(settings).glob("*.sock")):
        if link := _connect(settings, path.stem):
            link.close()
            live.append(path.stem)
    return live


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
    if not re.fullmatch(RUN_ID, run_id):
        raise CorebankError("discovery_not_found", f"{run_id[:100]!r} is not the id of a discovery.")
    request = json.dumps(asdict(ask)).encode() + b"\n"
    if len(request) > LONGEST_REQUEST:
        raise CorebankError("request_too_large", "The moves and their reason are over the limit of 1 MB.")
    line = b""
    if link := _connect(settings, run_id):
        with link, link.makefile("rb") as incoming:
            try:
                link.sendall(request)
                line = incoming.readline()
            except ConnectionError:
                line = b""
    ending = folder(settings) / f"{run_id}.json"
    if not line and not ending.exists():
        message = f"The discovery {run_id} is not running. What it did is in: corebank show {run_id}"
        raise CorebankError("discovery_not_found", message)
    return Reply(**json.loads(line or ending.read_bytes()))


def _connect(settings: Settings, run_id: str) -> socket.socket | None:
    link = socket.socket(socket.AF_UNIX)
    try:
        with address(settings, run_id) as path:
            link.connect(path)
    except (FileNotFoundError, ConnectionRefusedError):
        link.close()
        return None
    return link
