"""Records each time that falls due, and starts its run or says why not. Any number of nodes may do this."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable
from datetime import datetime
from functools import partial
from itertools import islice, takewhile
from typing import Any

import sqlalchemy as sa

from corebank_agent.control import audit_log
from corebank_agent.errors import CorebankError
from corebank_agent.service.runs import Runs
from corebank_agent.service.schedules.job import Job
from corebank_agent.service.schedules.timing import in_utc
from corebank_agent.service.tables import UNFINISHED, interventions, schedules, standing_writes
from corebank_agent.service.tables import runs as stored_runs
from corebank_agent.service.tables import schedule_times as times

_log = logging.getLogger(__name__)

MOST_MISSED = 1000
_NO_SERVER = "No server started it in time."
_IS_DUE = times.c.state == "due"


class _Overtaken(Exception):
    """Another node, or a person, has dealt with the due time."""


def key_of(name: str, due: float, extra: bool = False) -> str:
    """It names a due time, and is the idempotency key of its run."""
    return f"schedule:{name}:{in_utc(due)}" + (":extra" if extra else "")


class DueTimes:
    """Every method blocks."""

    def __init__(self, runs: Runs, clock: Callable[[], float] = time.time) -> None:
        self._runs, self._store, self._clock = runs, runs.store, clock

    def tick(self) -> None:
        ripe = sa.select(schedules.c.name).where(schedules.c.next_at <= self._clock())
        for row in self._store.rows(ripe):
            self._alone(row["name"], partial(self._advance, row["name"]))
        for row in self._store.rows(sa.select(times).where(_IS_DUE).order_by(times.c.due_at)):
            self._alone(row["schedule"], partial(self._start, row))

    def _alone(self, name: str, step: Callable[[], None]) -> None:
        try:
            step()
        except _Overtaken:
            pass
        except Exception as error:  # One schedule's fault must not hold up the others.
            code = error.code if isinstance(error, CorebankError) else None
            if code == "store_unavailable":
                raise
            if code != "schedule_not_found":
                _log.exception("The schedule %s could not be looked at.", name)

    def _advance(self, name: str) -> None:
        with self._store.transaction() as connection:
            self.record(connection, Job.locked(self._runs, connection, name))

    def record(self, connection: sa.Connection, job: Job) -> None:
        """Store the times that have come since the last look. Only the latest may still run."""
        now, first, timing = self._clock(), job.row["next_at"], job.timing
        if first is None or first > now:
            return
        late = job.said["late_minutes"] * 60
        fresh = list(takewhile(lambda due: due <= now, timing.after(max(first, now - late) - 1)))[-1:]
        passed = takewhile(lambda due: due <= now and due not in fresh, timing.after(first - 1))
        missed = list(islice(passed, MOST_MISSED))
        self.give_up(connection, (times.c.schedule == job.name) & times.c.asked_by.is_(None))
        keys = [
            key_of(job.name, due)
            for due in missed
            if self._add(connection, job, due, state="missed", message=_NO_SERVER)
        ]
        if keys:
            message = _NO_SERVER
            if len(keys) > 1:
                count = f"{len(keys):,}{' or more' * (len(missed) == MOST_MISSED)}"
                message += f" {count} times in a row were missed, from {timing.words(missed[0])} on."
            last = times.update().where(times.c.key == keys[-1])
            connection.execute(last.values(message=message, **self._announced()))
        for due in fresh:
            self._add(connection, job, due, state="due", start_by=due + late)
        job.change(connection, next_at=timing.next_after(now))

    def _add(self, connection: sa.Connection, job: Job, due: float, extra: bool = False, **row: Any) -> bool:
        """A time that is already on record, as after the clock was set back, is left as it is."""
        key = key_of(job.name, due, extra)
        if connection.scalar(sa.select(times.c.key).where(times.c.key == key)):
            return False
        connection.execute(times.insert().values(key=key, schedule=job.name, due_at=due, extra=extra, **row))
        return True

    def give_up(self, connection: sa.Connection, which: sa.ColumnElement[bool], why: str = "") -> None:
        """Mark times that wait to start as missed. Without `why`, they keep what had held them up."""
        message = why or sa.case((times.c.message == "", _NO_SERVER), else_=times.c.message)
        missed = times.update().where(_IS_DUE, which)
        connection.execute(missed.values(state="missed", message=message, **self._announced()))

    def _announced(self) -> dict[str, Any]:
        return {"announce_at": time.time(), "announce_tries": 0} if self._runs.settings.webhook_url else {}

    def ask(self, name: str, by: str, due: datetime | None = None) -> str:
        """Ask for an extra run now, or to make up a `due` time. Returns its key."""
        now = self._clock()
        with self._store.transaction() as connection:
            job = Job.locked(self._runs, connection, name)
            at = job.timing.moment(due) if due else now // 1
            if due and not (0 < at <= now and job.timing.next_after(at - 1) == at):
                message = f"{due:%Y-%m-%d %H:%M} is not a past due time of {name} ({job.said['cron']})."
                raise CorebankError("schedule_invalid", message)
            if (days := self._runs.settings.retention_days) is not None and at < now - max(days, 1) * 86_400:
                message = "That time is past the retention period, so it is no longer known whether it ran."
                raise CorebankError("schedule_invalid", message)
            if connection.scalar(sa.select(times.c.key).where(times.c.schedule == name, _IS_DUE)):
                raise CorebankError("schedule_busy", f"A run of {name} is already waiting to start.")
            _require_idle(connection, name)
            key = key_of(name, at, not due)
            asked = {"state": "due", "asked_by": by, "start_by": now + job.said["late_minutes"] * 60}
            if not self._add(connection, job, at, not due, **asked):
                stopped = sa.select(stored_runs.c.run_id).where(
                    stored_runs.c.run_id == times.c.run_id,
                    stored_runs.c.status.in_(("failed", "needs_human")),
                )
                again = times.update().where(
                    times.c.key == key, (times.c.state != "started") | stopped.exists()
                )
                if not connection.execute(again.values(message="", announce_at=None, **asked)).rowcount:
                    raise CorebankError("run_ended", f"{name} has already run for {job.timing.words(at)}.")
            audit_log.record(connection, "settings", "schedule_run_asked", by, name, key=key)
        return key

    def _start(self, row: sa.RowMapping) -> None:
        this = (times.c.key == row["key"]) & (times.c.start_by == row["start_by"])
        still_due = times.update().where(this, _IS_DUE)
        if self._clock() > row["start_by"]:
            with self._store.transaction() as connection:
                return self.give_up(connection, this)
        job, due = Job.named(self._runs, row["schedule"]), row["due_at"]

        def accepted(connection: sa.Connection, run_id: str) -> None:
            """This shares the transaction that queues the run, so a second node's run is never stored."""
            same = Job.locked(self._runs, connection, job.name).said["revision"] == job.said["revision"]
            _require_idle(connection, job.name, but=run_id)
            started = still_due.values(state="started", run_id=run_id, message="")
            if not (same and connection.execute(started).rowcount):
                raise _Overtaken

        try:
            with self._store.transaction() as connection:
                _require_idle(connection, job.name)
            ticket = {"name": job.name, "due": due, "key": row["key"], "extra": row["extra"]}
            run = job.runs.start(
                job.caller(row["asked_by"] if row["extra"] else None),
                job.contract.ref,
                job.inputs_at(due),
                idempotency_key=row["key"],
                reason=f"An extra run of the schedule {job.name}."
                if row["extra"]
                else f"The schedule {job.name}, due {job.timing.words(due)}.",
                schedule=ticket | {"fingerprint": job.fingerprint},
                accepted=accepted,
            )
        except CorebankError as error:
            if error.code == "store_unavailable":
                raise
            if error.code not in ("schedule_busy", "queue_full"):
                self._store.change(
                    still_due.values(state="failed", message=error.message, **self._announced())
                )
            elif error.message != row["message"]:
                self._store.change(still_due.values(message=error.message))
        else:  # If an earlier run holds the key, none was accepted, and that one is this time's.
            self._store.change(still_due.values(state="started", run_id=run.run_id, message=""))
        return None

    def prune(self, before: float) -> None:
        """Forget the old times whose runs have been pruned."""
        has_run = sa.exists().where(stored_runs.c.run_id == times.c.run_id)
        with self._store.transaction() as connection:
            connection.execute(times.delete().where(times.c.due_at < before, ~_IS_DUE, ~has_run))
            has_time = sa.exists().where(times.c.key == standing_writes.c.time)
            connection.execute(standing_writes.delete().where(~has_time))


def _require_idle(connection: sa.Connection, name: str, but: str = "") -> None:
    """A new run has new keys, so it could repeat what an earlier one is doing, or may have done."""
    run = stored_runs.c
    mine = sa.select(times.c.run_id).where(times.c.schedule == name, times.c.run_id != but)
    going = sa.select(run.run_id, run.state).where(UNFINISHED, run.run_id.in_(mine))
    if found := connection.execute(going).first():
        doing = "waiting for a person" if found.state == "waiting" else "still going"
        raise CorebankError("schedule_busy", f"The last run, {found.run_id}, is {doing}.")
    unsettled = (
        sa.select(run.run_id)
        .join(interventions, interventions.c.run_id == run.run_id)
        .where(interventions.c.state == "open", interventions.c.kind == "unknown_effect")
        .where(sa.func.coalesce(run.parent, run.run_id).in_(mine))
    )
    if run_id := connection.scalar(unsettled):
        raise CorebankError("schedule_busy", f"The write of {run_id} has an unknown effect. Settle it.")
