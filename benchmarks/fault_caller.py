"""The process that the fault campaign kills: one warm engine, called a line at a time."""

from __future__ import annotations

import asyncio
import multiprocessing
import os
import time
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any

import psutil

PATIENCE_S = 180
# Half of the faults end a process, so each new one is forked from a server that has done the imports.
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["__main__", "benchmarks.fault_imports"])


class Caller:
    """Starts the process when it is needed, and again after it has been killed."""

    def __init__(self) -> None:
        self._process: multiprocessing.Process | None = None
        self._orphans: list[psutil.Process] = []

    def call(self, request: dict[str, Any]) -> dict[str, Any] | None:
        """The result, or None if the process died first."""
        if self._process is None or not self._process.is_alive():
            self._release()
            self._line, theirs = _FORKS.Pipe()
            self._process = _FORKS.Process(target=_main, args=(theirs, dict(os.environ)))
            self._process.start()
            theirs.close()
        with suppress(ConnectionError, EOFError):
            self._line.send(request)
            if not self._line.poll(PATIENCE_S):
                raise TimeoutError(f"No result in {PATIENCE_S} s for {request}")
            return self._line.recv()
        self._process.join()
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
        wait([self._process.sentinel])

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
            self._orphans += self.family() if self._process.is_alive() else []
            self._line.close()
            self._process.join(30)
            self._process.kill()


def _main(line: Connection, environment: dict[str, str]) -> None:
    os.environ.clear()
    os.environ.update(environment)
    with suppress(EOFError):
        asyncio.run(_serve(line))


async def _serve(line: Connection) -> None:
    from corebank_agent.control.supervisor import Preapproved
    from corebank_agent.replay.replayer import Replayer
    from corebank_agent.replay.request import Request
    from corebank_agent.settings import load_settings
    from corebank_agent.surfaces.launch import new_launcher

    settings = load_settings()
    async with Replayer(settings, new_launcher(settings)) as replayer:
        while request := await asyncio.to_thread(line.recv):
            result = await replayer.run(Request(**request), Preapproved("fault campaign"))
            line.send(result.model_dump(mode="json"))
