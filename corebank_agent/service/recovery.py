"""Finds runs whose node has gone silent. It queues them again or, if they are pinned, ends them."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial

import sqlalchemy as sa

from corebank_agent.control.journal import Journal
from corebank_agent.errors import CorebankError
from corebank_agent.service import results
from corebank_agent.service.host import Host
from corebank_agent.service.intake import Intake
from corebank_agent.service.models import kind_of
from corebank_agent.service.outages import Outages
from corebank_agent.service.queues import AttemptKey, Queues
from corebank_agent.service.tables import PINNED, UNFINISHED, runs

_log = logging.getLogger(__name__)

_LOCK_SECONDS = 1
_UNFINISHED = sa.select(*runs.c["run_id", "attempt", "queue", "state", "worker", "cancelled_by"]).where(
    UNFINISHED
)


class Recovery:
    def __init__(self, queues: Queues, journal: Journal, host: Host, intake: Intake) -> None:
        self._queues = queues
        self._journal = journal
        self._host = host
        self._store = host.store
        self._intake = intake
        self._strays: dict[AttemptKey, float] = {}
        self._heard: dict[str, tuple[datetime | None, float]] = {}

    def sweep(self) -> None:
        """A mend that fails, as when its row is locked, is left to the next sweep and holds up no other."""
        failure = None
        try:
            for mend in self._mends():
                try:
                    mend()
                except CorebankError as error:
                    failure = error
        except CorebankError:
            self._heard.clear()  # No heartbeat can be stored while the database is unreachable.
            raise
        if failure:
            raise failure

    def _mends(self) -> Iterator[Callable[[], None]]:
        # Runs are read first, so an attempt that is missing from the queue's later list has really ended.
        rows = self._store.rows(_UNFINISHED)
        hosts = {r["run_id"]: r["queue"].removeprefix(PINNED) for r in rows if r["queue"].startswith(PINNED)}
        takers = self._queues.unfinished()
        silent = self._silent({taker for taker in takers.values() if taker} | {*hosts.values()})
        dead = {attempt for attempt, taker in takers.items() if taker in silent} | self._dropped_here(takers)
        for row in rows:
            run_id, attempt = row["run_id"], (row["run_id"], row["attempt"])
            if run_id in hosts:
                if self._host.dropped(run_id) if hosts[run_id] == self._host.id else hosts[run_id] in silent:
                    yield partial(results.end_lost, self._host.settings, self._store, self._journal, run_id)
            elif (attempt not in takers or attempt in dead) and (row["worker"] or row["state"] == "queued"):
                yield partial(self._recover, *attempt, takers.get(attempt))
            elif row["cancelled_by"] and row["state"] == "queued" and kind_of(run_id) == "replay":
                yield partial(self._end_cancelled, run_id)
        for attempt in dead:
            yield partial(self._queues.drop, attempt)
        for worker in silent:
            yield partial(self._store.forget_worker, worker, _LOCK_SECONDS)
        yield Outages(self._store).forget_idle

    def _dropped_here(self, takers: dict[AttemptKey, str | None]) -> set[AttemptKey]:
        """Attempts that the queue thinks this node has, because their start or end could not be stored."""
        now, mine = time.monotonic(), {attempt for attempt, node in takers.items() if node == self._host.id}
        self._strays = {key: self._strays.get(key, now) for key in mine - self._intake.attempts()}
        limit = self._host.settings.worker_silence_seconds
        return {key for key, since in self._strays.items() if now - since > limit}

    def _end_cancelled(self, run_id: str) -> None:
        """A lost run that was cancelled need not wait for its turn, unless it may have written."""
        if not self._journal.fence(run_id):
            with self._store.update(run_id, lock_seconds=_LOCK_SECONDS) as update:
                if update.row["state"] == "queued" and update.row["cancelled_by"]:
                    results.finish_cancelled(self._host.settings, update)

    def _silent(self, takers: set[str]) -> set[str]:
        """Silence is timed on this node's own clock, so nodes need not agree on the time."""
        now = time.monotonic()
        beats = dict.fromkeys((*takers, self._host.id)) | {
            worker.id: worker.seen_at for worker in self._store.nodes()
        }
        self._heard = {
            worker: earlier if (earlier := self._heard.get(worker)) and earlier[0] == beat else (beat, now)
            for worker, beat in beats.items()
        }
        limit = self._host.settings.worker_silence_seconds
        if now - self._heard.get(self._host.id, (None, now))[1] > limit / 2:
            # If this node's own heartbeat is not stored, as on a full disk, silence shows nothing.
            self._heard.clear()
        return {worker for worker, (_, since) in self._heard.items() if now - since > limit}

    def _recover(self, run_id: str, attempt: int, taker: str | None) -> None:
        with self._store.update(run_id, lock_seconds=_LOCK_SECONDS) as update:
            row = update.row
            if row["attempt"] == attempt and (row["state"] == "queued" or row["worker"] is not None):
                _log.warning("%s lost its worker, and is queued again.", run_id)
                self._queues.requeue_lost(update, row["worker"] or taker)
