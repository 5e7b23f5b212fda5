"""The process that the fault campaign kills: one warm engine, called a line at a time."""

from __future__ import annotations

import asyncio
import json
import select
import subprocess
import sys
import time
from contextlib import suppress
from typing import Any

import psutil

from benchmarks.rig import ROOT

PATIENCE_S = 180


class Caller:
    """Starts the process when it is needed, and again after it has been killed."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[str] | None = None
        self._orphans: list[psutil.Process] = []

    def call(self, request: dict[str, Any]) -> dict[str, Any] | None:
        """The result, or None if the process died first."""
        if self._process is None or self._process.poll() is not None:
            self._release()
            command = [sys.executable, "-m", __spec__.name]
            pipe = subprocess.PIPE
            self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, cwd=ROOT)
        with suppress(BrokenPipeError):
            print(json.dumps(request), file=self._process.stdin, flush=True)
        if not select.select([self._process.stdout], [], [], PATIENCE_S)[0]:
            raise TimeoutError(f"No result in {PATIENCE_S} s for {request}")
        line = self._process.stdout.readline()
        if line.endswith("\n"):
            return json.loads(line)
        self._process.wait()
        return None

    def family(self) -> list[psutil.Process]:
        """Listing processes takes milliseconds, so it is done ahead of a kill."""
        with suppress(psutil.NoSuchProcess):
            return psutil.Process(self._process.pid).children(recursive=True)
        return []

    def kill_process(self, family: list[psutil.Process]) -> None:
        """The browser is left to live on, as after a real crash, and may still send what it was given."""
        self._process.kill()
        self._orphans += family
        self._process.wait()

    def kill_browser(self, family: list[psutil.Process]) -> None:
        for process in family:
            with suppress(psutil.NoSuchProcess):
                if "chrom" in process.name() or "headless" in process.name():
                    process.kill()

    def close(self) -> None:
        self._release()
        time.sleep(0.5)  # Whatever an orphan has yet to send must reach the books before they are read.
        for process in self._orphans:
            with suppress(psutil.NoSuchProcess):
                process.kill()

    def _release(self) -> None:
        if self._process:
            self._orphans += self.family() if self._process.poll() is None else []
            with suppress(BrokenPipeError):
                self._process.stdin.close()
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(30)
            self._process.kill()
            self._process.stdout.close()


async def _serve() -> None:
    from corebank_agent.control.supervisor import Preapproved
    from corebank_agent.replay.engine import Engine
    from corebank_agent.replay.request import Request
    from corebank_agent.settings import load_settings

    async with Engine(load_settings(), sessions=1) as engine:
        while line := await asyncio.to_thread(sys.stdin.readline):
            result = await engine.run(Request(**json.loads(line)), Preapproved("fault campaign"))
            print(result.model_dump_json(), flush=True)


if __name__ == "__main__":
    asyncio.run(_serve())
