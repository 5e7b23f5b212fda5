"""The program behind a session: one that is started for it, or one that was running."""

from __future__ import annotations

import asyncio
import os
import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from corebank_agent.capability.deployment import Deployment
from corebank_agent.errors import CorebankError, Stop, did_you_mean
from corebank_agent.surfaces.desktop.atspi import ROOT
from corebank_agent.surfaces.desktop.desk import Desk
from corebank_agent.surfaces.desktop.processes import Process, at_work

# A launcher may leave the bus a moment before the program that it starts joins it.
_CHANGEOVER_SECONDS = 5.0
_NO_TREE = "A Java program needs the package libatk-wrapper-java-jni, and one made with Tk offers no tree."


class Program:
    """`names` are its connections to the accessibility bus, each with its process."""

    def __init__(self, desk: Desk, deployment: Deployment, home: Path) -> None:
        self.names: dict[str, int] = {}
        self.title = deployment.attach or Path(deployment.command[0]).name
        self._desk, self._deployment, self._home = desk, deployment, home
        self._process: Process | None = None
        self._others: set[str] = set()
        self._files: list[tuple[int, int] | None] = []
        self._last_seen = 0.0
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 - it lasts as long as the program

    async def start(self) -> None:
        if self._deployment.attach:
            return await self._attach(self._deployment.attach)
        command, environment = self._deployment.command, self._desk.environment
        if not shutil.which(self._home / command[0] if os.sep in command[0] else command[0]):
            message = f"The program {command[0]} was not found, or may not be run."
            fix = f"Install it, or mend `command` in the deployment {self._deployment.name}."
            raise CorebankError("program_failed", f"{message} {fix}")
        self._files = self._files_now()
        self._others = set(await self._desk.bus.programs())
        self._process = await Process.start(command, environment, self._home, self._errors)
        return None

    async def _attach(self, wanted: str) -> None:
        bus, running = self._desk.bus, await self._desk.bus.programs()
        asked = {name: bus.get((name, ROOT), "Accessible.Name") for name in running}
        if asked:
            await asyncio.wait(asked.values(), timeout=10)  # one that hangs must not hide the others
        titles = {name: answer.result() or "" for name, answer in asked.items() if answer.done()}
        self.names = {name: running[name] for name in titles if titles[name].casefold() == wanted.casefold()}
        self._last_seen = time.monotonic()
        if len(self.names) > 1:
            raise CorebankError(
                "program_failed", f"{len(self.names)} programs are called {wanted}. Leave one."
            )
        if not self.names:
            known = sorted(filter(None, set(titles.values())))
            fix = did_you_mean(wanted, known) if known else "No program on this desktop offers its tree."
            raise CorebankError("program_failed", f"No running program is called {wanted}. {fix}")
        await self._bring_into_sight()

    async def _bring_into_sight(self) -> None:
        display, pids = self._desk.display, self.names.values()
        for window in display.out_of_sight(pids):
            display.activate(window)
        deadline = time.monotonic() + _CHANGEOVER_SECONDS
        while hidden := display.out_of_sight(pids):
            if time.monotonic() > deadline:
                message = f'The window "{hidden[0].title}" is minimised or on another workspace. Bring it up.'
                raise CorebankError("program_failed", message)
            await asyncio.sleep(0.05)

    async def end(self) -> None:
        if self._process:
            await self._process.end()
        self._errors.close()

    async def look_for_it(self) -> None:
        """Bring `names` up to date. Raises `Stop` if the program has ended."""
        bus, process = self._desk.bus, self._process
        if process:
            running = await bus.programs()
            if new := running.keys() - self.names.keys() - self._others:
                own = process.pids()
                self._others |= {name for name in new if running[name] not in own}
            self.names = {name: pid for name, pid in running.items() if name not in self._others}
        self.names = {name: pid for name, pid in self.names.items() if not bus.has_gone(name)}
        if self.names:
            self._last_seen = time.monotonic()
        elif process and process.exit_code is not None and not self._last_seen:
            message = f"{self.title} ended as it started, with exit code {process.exit_code}."
            raise CorebankError("program_failed", f"{message} {self._last_words()}".strip())
        elif self.has_ended:
            raise self.gone()

    @property
    def has_ended(self) -> bool:
        if not all(map(self._desk.bus.has_gone, self.names)):
            return False
        left = bool(self._last_seen) and time.monotonic() - self._last_seen > _CHANGEOVER_SECONDS
        return self._process is None or self._process.exit_code is not None or left

    def gone(self) -> Stop:
        return Stop("program_crashed", f"{self.title} to be running", "that it has ended")

    def never_came_up(self, seconds: float) -> CorebankError:
        drawn = not self.names and self._desk.display.windows()
        why = f"shows a window, but no accessibility tree. {_NO_TREE}" if drawn else ""
        why = why or f"showed no window with a control in it within {seconds:g} s."
        return CorebankError("program_failed", f"{self.title} {why}")

    def pids(self) -> list[int]:
        return self._process.pids() if self._process else [*self.names.values()]

    @property
    def is_at_work(self) -> bool:
        return at_work([*self.names.values(), *self._desk.pids])

    @property
    def is_outdated(self) -> bool:
        """Whether a file that its command names has changed, so that it may show what is no longer so."""
        return self._files_now() != self._files

    def _files_now(self) -> list[tuple[int, int] | None]:
        return [_stamp(self._home / each.rpartition("=")[2]) for each in self._deployment.command[1:]]

    def _last_words(self) -> str:
        self._errors.seek(max(self._errors.seek(0, os.SEEK_END) - 2000, 0))
        lines = self._errors.read().decode(errors="replace").strip().splitlines()
        return f"It said: {lines[-1][:300]}" if lines else ""


def _stamp(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        if path.is_file():
            return path.stat().st_mtime_ns, path.stat().st_size
    return None
