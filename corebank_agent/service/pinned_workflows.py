"""Runs a pinned attempt as a DBOS workflow, as a worker runs one that comes from a queue."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import Any

from corebank_agent.replay.result import Result
from corebank_agent.service.models import Run
from corebank_agent.service.queues import Queues

Work = Callable[[], Coroutine[Any, Any, Result]]

_MOST_AT_ONCE = 64


class PinnedWorkflows:
    """The result is handed back in memory, so that DBOS stores nothing but the run's id."""

    def __init__(self, queues: Queues) -> None:
        self._queues = queues
        self._work: dict[str, Work] = {}
        self._ended: dict[str, Future[Result]] = {}
        # Each attempt blocks a thread, which must not be one that its calls need.
        self._threads = ThreadPoolExecutor(_MOST_AT_ONCE)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self._loop = asyncio.get_running_loop()
        await asyncio.to_thread(self._queues.open, self._attempt)
        try:
            await asyncio.to_thread(self._queues.forget_history)
            yield
        finally:
            await asyncio.to_thread(self._queues.drain, 0)
            await asyncio.to_thread(self._queues.close)

    async def run(self, run: Run, work: Work) -> Result:
        self._work[run.run_id] = work
        await self._loop.run_in_executor(self._threads, self._queues.run_here, run.run_id, run.attempt)
        return self._ended.pop(run.run_id).result()

    def _attempt(self, run_id: str, _: int) -> None:
        ended = self._ended[run_id] = asyncio.run_coroutine_threadsafe(self._work.pop(run_id)(), self._loop)
        ended.exception()
