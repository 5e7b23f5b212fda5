"""Work that repeats for as long as a node is up."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from corebank_agent.errors import CorebankError

_log = logging.getLogger(__name__)


@asynccontextmanager
async def repeating(chore: Callable[[], Awaitable[object]], seconds: float) -> AsyncIterator[None]:
    """A round that fails is logged, and the next one is run all the same. The last round is let finish."""
    stop = asyncio.Event()

    async def repeat() -> None:
        last_fault = None
        while True:
            try:
                await asyncio.wait_for(stop.wait(), seconds)
            except TimeoutError:
                pass
            else:
                return
            try:
                await chore()
            except CorebankError as error:
                if error.message != last_fault:
                    _log.warning("%s", error.message)
                last_fault = error.message
            except Exception:  # noqa: BLE001 - the edge of a task
                _log.exception("A background task failed")
            else:
                last_fault = None

    task = asyncio.create_task(repeat())
    try:
        yield
    finally:
        stop.set()
        await task
