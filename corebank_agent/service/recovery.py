"""Finds the attempts whose worker has gone silent, and queues their runs again. Every node does this."""

from __future__ import annotations

import logging
import time
from datetime import datetime

import sqlalchemy as sa

from corebank_agent.errors import CorebankError
from corebank_agent.service.runs import Runs
from corebank_agent.service.tables import runs
from corebank_agent.service.worker import requeue

_log = logging.getLogger(__name__)


class Recovery:
    def __init__(self, service: Runs) -> None:
        self._service = service
        self._store = service.store
        self._heard: dict[str, tuple[datetime | None, float]] = {}

    def sweep(self) -> None:
        try:
            self._sweep()
        except CorebankError:
            self._heard.clear()  # While the database is away, no worker can be heard.
            raise

    def _sweep(self) -> None:
        live = runs.c.state.in_(("queued", "running")) | (
            (runs.c.state == "waiting") & runs.c.worker.is_not(None)
        )
        # Runs are read first: an attempt that is missing from the later list has really ended.
        expected = self._store.rows(sa.select(runs.c.run_id, runs.c.attempt).where(live))
        takers = self._service.queues.unfinished()
        silent = self._silent({taker for taker in takers.values() if taker})
        for row in expected:
            attempt = (row["run_id"], row["attempt"])
            if attempt not in takers or takers[attempt] in silent:
                self._recover(*attempt, takers.get(attempt))
        for attempt, taker in takers.items():
            if taker in silent:
                self._service.queues.drop(attempt)
        for worker in silent:
            self._store.forget_worker(worker)

    def _silent(self, takers: set[str]) -> set[str]:
        """Silence is timed on this node's own clock, so nodes need not agree on the time."""
        now = time.monotonic()
        beats = dict.fromkeys(takers) | {worker.id: worker.seen_at for worker in self._store.workers()}
        self._heard = {
            worker: earlier if (earlier := self._heard.get(worker)) and earlier[0] == beat else (beat, now)
            for worker, beat in beats.items()
        }
        limit = self._service.settings.worker_silence_seconds
        return {worker for worker, (_, since) in self._heard.items() if now - since > limit}

    def _recover(self, run_id: str, attempt: int, taker: str | None) -> None:
        with self._store.update(run_id) as update:
            row = update.row
            if row["attempt"] == attempt and (row["state"] == "queued" or row["worker"] is not None):
                _log.warning("%s lost its worker, and is queued again.", run_id)
                requeue(update, self._service, row["worker"] or taker)
