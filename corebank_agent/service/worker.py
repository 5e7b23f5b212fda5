"""Takes attempts from the queues, and has this process's host run them."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Coroutine, Mapping
from contextlib import suppress
from math import ceil
from typing import Any, TypeVar

from corebank_agent.errors import CorebankError
from corebank_agent.service.host import SYNC_SECONDS, Host, NewAttempt
from corebank_agent.service.intake import Intake
from corebank_agent.service.models import RunKind, kind_of
from corebank_agent.service.outages import Outages
from corebank_agent.service.queues import Queues

_log = logging.getLogger(__name__)
_T = TypeVar("_T")

PATIENCE_SECONDS = 600
"""For how long a worker keeps a result that the database cannot take. After that its run counts as lost."""


class Worker:
    """Create it on the event loop. `kinds` has an entry for each kind of run that can be queued."""

    def __init__(self, host: Host, queues: Queues, kinds: Mapping[RunKind, NewAttempt]) -> None:
        self._host = host
        self._queues = queues
        self._kinds = kinds
        self._loop = asyncio.get_running_loop()
        self.intake = Intake(host.settings, Outages(host.store))
        self._attempts = self.intake.begun
        if host.works:
            host.store.patience = PATIENCE_SECONDS
        self._draining = False

    def work(self, run_id: str, number: int) -> None:
        """Runs on one of the queue's threads. If it fails, `recovery` queues the run again."""
        host, retried = self._host, self._host.store.retried
        try:
            with self.intake.working(key := (run_id, number)):
                if not self._draining and (row := self._wait(retried(host.take, run_id, number))):
                    attempt = self._kinds[kind_of(run_id)](row)
                    attempt.is_trial = key in self.intake.trials
                    result = self._wait(host.execute(attempt))
                    self._wait(retried(host.conclude, attempt, result))
        except CorebankError as error:
            _log.warning("%s: %s", run_id, error.message)
        except Exception:  # noqa: BLE001 - the edge of a run
            _log.exception("%s failed. It will be queued again.", run_id)
        # The queue has room again only once it has recorded the end of this attempt.
        self._loop.call_soon_threadsafe(self._loop.call_later, 0.02, self._queues.wake)

    def _wait(self, work: Coroutine[Any, Any, _T]) -> _T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def drain(self) -> None:
        """Let the runs under way end. Those that do not end in time are queued again, as after a crash."""
        self._draining, settings = True, self._host.settings
        self._host.store.patience = settings.worker_silence_seconds
        await asyncio.to_thread(self._queues.drain, ceil(settings.drain_seconds) if self._attempts else 0)
        deadline = time.monotonic() + settings.step_timeout
        for key in tuple(self._attempts):
            with suppress(CorebankError):
                await asyncio.to_thread(self._queues.drop, key)
        while self._attempts and time.monotonic() < deadline:
            for run_id, _ in tuple(self._attempts):
                if attempt := self._host.live.get(run_id):
                    attempt.end()
            await asyncio.sleep(SYNC_SECONDS)
