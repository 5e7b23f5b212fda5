"""Starts a program so that it cannot outlive this process, and tells whether programs are at work."""

from __future__ import annotations

import asyncio
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from corebank_agent.surfaces.desktop import keeper


class Process:
    """A command, with everything that it starts."""

    def __init__(self, kept: asyncio.subprocess.Process) -> None:
        self._keeper = kept

    @classmethod
    async def start(
        cls,
        command: Sequence[str],
        environment: Mapping[str, str],
        cwd: Path,
        errors: IO[bytes] | None = None,
        remove: Path | None = None,
    ) -> Process:
        """With no file for its `errors`, its output can be read. `remove` is deleted once it has ended."""
        pipe, nowhere = asyncio.subprocess.PIPE, asyncio.subprocess.DEVNULL
        kept = await asyncio.create_subprocess_exec(
            *(sys.executable, "-I", "-S", keeper.__file__, str(remove or ""), *command),
            stdin=pipe,
            stdout=nowhere if errors else pipe,
            stderr=errors or nowhere,
            env=environment,
            cwd=cwd,
            start_new_session=True,
        )
        return cls(kept)

    @property
    def exit_code(self) -> int | None:
        return self._keeper.returncode

    def pids(self) -> list[int]:
        return keeper.descendants(self._keeper.pid)

    async def first_line(self) -> str:
        assert self._keeper.stdout is not None
        return (await self._keeper.stdout.readline()).decode().strip()

    async def end(self) -> None:
        assert self._keeper.stdin is not None
        with suppress(OSError):
            self._keeper.stdin.write(b".")  # a forked copy of this process would keep the pipe open
        self._keeper.stdin.close()
        await self._keeper.communicate()


def at_work(pids: Iterable[int]) -> bool:
    """Whether a thread of these processes is running, or waits for a processor or a disk."""
    for pid in pids:
        with suppress(OSError):
            if any(
                keeper.stat_of(each)[:1] in (["R"], ["D"]) for each in Path(f"/proc/{pid}/task").iterdir()
            ):
                return True
    return False
