"""What the benchmarks share: a scratch home, MemberDesk in a process of its own, and figures."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import psutil

from mockapp import PASSWORD, USERNAME
from mockapp.testing import MemberDesk

ROOT = Path(__file__).resolve().parent.parent
CAPABILITIES = ROOT / "capabilities"
COREBANK = str(Path(sys.executable).with_name("corebank"))


@dataclass(frozen=True)
class Figure:
    measure: str
    ours: float
    peer: float
    unit: str
    target: float | None
    at_least: bool = False

    @property
    def ratio(self) -> float:
        return self.ours / self.peer

    @property
    def reached(self) -> bool:
        if self.target is None:
            return True
        return self.ratio >= self.target if self.at_least else self.ratio <= self.target


@contextmanager
def scratch_home() -> Iterator[Path]:
    """A home that holds the project's capabilities, for this process and those that it starts."""
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        (home / "capabilities").mkdir()
        for capability in CAPABILITIES.glob("memberdesk.*@*.yaml"):
            shutil.copy(capability, home / "capabilities")
        settings = {"HOME": folder, "SECRET_USERNAME": USERNAME, "SECRET_PASSWORD": PASSWORD}
        others = {name: value for name, value in os.environ.items() if not name.startswith("COREBANK_")}
        ours = {f"COREBANK_{name}": value for name, value in settings.items()}
        with patch.dict(os.environ, others | ours, clear=True):
            yield home


@contextmanager
def memberdesk() -> Iterator[MemberDesk]:
    """In this process it would share an interpreter lock with the product, and not with the peer."""
    command = [sys.executable, "-m", "mockapp", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=ROOT) as server:
        try:
            yield MemberDesk(server.stdout.readline().split()[-1].rstrip("/"))
        finally:
            server.terminate()


def output_of(*command: str) -> str:
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, cwd=ROOT)
    if done.returncode:
        raise SystemExit(f"{' '.join(command)} exited {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def pss_mb(pid: int) -> float:
    """The proportional set size of a process and all below it: a shared page is counted once."""
    total = 0
    with suppress(psutil.Error):
        top = psutil.Process(pid)
        for process in [top, *top.children(recursive=True)]:
            with suppress(psutil.Error):
                total += process.memory_full_info().pss
    return total / 2**20
