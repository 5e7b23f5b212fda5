"""Finds runs whose node has gone silent. It queues them again or, if they are pinned, ends them."""

from __future__ import annotations

import logging
import time
from datetime import datetime

import sqlalchemy as sa

from corebank_agent.control.journal import Journal
from corebank_agent.errors import CorebankError
from corebank_agent.service import results
from corebank_agent.service.host import Host
from corebank_agent.service.queues import Queues
from corebank_agent.service.tables import PINNED, UNFINISHED, runs

_log = logging.getLogger(__name__)

_UNFINISHED = sa.select(*runs.c["run_id", "attempt", "queue", "state", "worker"]).where(UNFINISHED)


class Recovery:
    def __init__(self, queues: Queues, journal: Journal, host: Host) -> None:
        self._queues = queues
        self._journal = journal
        self._host = host
        self._store = host.store
        self._heard: dict[str, tuple[datetime | None, float]] = {}

    def sweep(self) -> None:
        try:
            self._sweep()
        except CorebankError:
            self._heard.clear()  # No heartbeat can be stored while the database is unreachable.
            raise

    def _sweep(self) -> None:
        # Runs are read first, so an attempt that is missing from the queue's later list has really ended.
        rows = self._store.rows(_UNFINISHED)
        hosts = {r["run_id"]: r["queue"].removeprefix(PINNED) for r in rows if r["queue"].startswith(PINNED)}
        takers = self._queues.unfinished()
        silent = self._silent({taker for taker in takers.values() if taker} | {*hosts.values()})
        for row in rows:
            run_id, attempt = row["run_id"], (row["run_id"], row["attempt"])
            lost = attempt not in takers or takers[attempt] in silent
            if run_id not in hosts:
                if lost and (row["worker"] or row["state"] == "queued"):
                    self._recover(*attempt, takers.get(attempt))
            elif self._host.dropped(run_id) if hosts[run_id] == self._host.id else hosts[run_id] in silent:
                results.end_lost(self._host.settings, self._store, self._journal, run_id)
        for attempt, taker in takers.items():
            if taker in silent:
                self._queues.drop(attempt)
        for worker in silent:
            self._store.forget_worker(worker)

    def _silent(self, takers: set[str]) -> set[str]:
        """Silence is timed on this node's own clock, so nodes need not agree on the time."""
        now = time.monotonic()
        beats = dict.fromkeys(takers) | {worker.id: worker.seen_at for worker in self._store.nodes()}
        self._heard = {
            worker: earlier if (earlier := self._heard.get(worker)) and earlier[0] == beat else (beat, now)
            for worker, beat in beats.items()
        }
        limit = self._host.settings.worker_silence_seconds
        return {worker for worker, (_, since) in self._heard.items() if now - since > limit}

    def _recover(self, run_id: str, attempt: int, taker: str | None) -> None:
        with self._store.update(run_id) as update:
            row = update.row
            if row["attempt"] == attempt and (row["state"] == "queued" or row["worker"] is not None):
                _log.warning("%s lost its worker, and is queued again.", run_id)
                self._queues.requeue_lost(update, row["worker"] or taker)
