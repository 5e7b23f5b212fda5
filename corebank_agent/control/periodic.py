"""Work that repeats in the background: heartbeats and the service's housekeeping."""

from __future__ import annotations

import asyncio
import inspect
import logging
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from corebank_agent.errors import CorebankError

_log = logging.getLogger(__name__)


def repeat_until(stop: threading.Event, task: Callable[[], object], seconds: float) -> threading.Thread:
    """Call `task` on a thread every `seconds`. A call that fails is logged, and the calls go on."""

    def repeat() -> None:
        last_fault = None
        while not stop.wait(seconds):
            try:
                task()
            except CorebankError as error:
                if error.message != last_fault:
                    _log.warning("%s", error.message)
                last_fault = error.message
            except Exception:  # noqa: BLE001 - the edge of a thread
                _log.exception("A background task failed")
            else:
                last_fault = None

    thread = threading.Thread(target=repeat, name="periodic", daemon=True)
    thread.start()
    return thread


@asynccontextmanager
async def repeating(task: Callable[[], object], seconds: float) -> AsyncIterator[None]:
    """Repeat `task` during the block, and let its last call finish. An async task runs on this loop."""
    loop, stop = asyncio.get_running_loop(), threading.Event()

    def call() -> None:
        if inspect.iscoroutine(started := task()):
            asyncio.run_coroutine_threadsafe(started, loop).result()

    thread = repeat_until(stop, call, seconds)
    try:
        yield
    finally:
        stop.set()
        await asyncio.to_thread(thread.join)
