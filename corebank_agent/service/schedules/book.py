"""Saving, pausing, deleting and showing schedules."""

from __future__ import annotations

import json
import re
import secrets
import time
from collections.abc import Callable
from itertools import islice

import sqlalchemy as sa

from corebank_agent.capability.values import InvalidInputs
from corebank_agent.control import audit_log
from corebank_agent.errors import CorebankError
from corebank_agent.service.calls import checked_inputs, shown_inputs
from corebank_agent.service.models import Json, Principal
from corebank_agent.service.runs import Runs
from corebank_agent.service.schedules.due_times import DueTimes
from corebank_agent.service.schedules.job import Job, no_schedule
from corebank_agent.service.schedules.models import Definition, DueTime, Schedule
from corebank_agent.service.schedules.standing import Standing
from corebank_agent.service.schedules.timing import checked_cron, checked_zone
from corebank_agent.service.tables import runs as stored_runs
from corebank_agent.service.tables import schedule_times as times
from corebank_agent.service.tables import schedules
from corebank_agent.service.workflow_calls import needs_default
from corebank_agent.workflow.program import Program

MAX_SCHEDULES = 200

_TIMES = (
    sa.select(times, stored_runs.c.state.label("run_state"), *stored_runs.c["status", "effect"])
    .outerjoin(stored_runs, stored_runs.c.run_id == times.c.run_id)
    .order_by(times.c.due_at.desc())
)


class Schedules:
    """Every method blocks."""

    def __init__(self, runs: Runs, clock: Callable[[], float] = time.time) -> None:
        self._runs, self._store, self._clock = runs, runs.store, clock
        self.due_times = DueTimes(runs, clock)
        self.standing = Standing(runs, clock)

    def save(
        self, asked: Definition, by: str, *, replace: bool = False, within: Principal | None = None
    ) -> None:
        """With no deployment named, it keeps the default that `runs` has now. `within` limits it."""
        job = self._checked(asked, by, within or Principal(by, "admin"))
        sealed, next_at = self._store.vault.seal(job.said), job.timing.next_after(self._clock())
        with self._store.transaction() as connection:
            names = connection.scalars(sa.select(schedules.c.name)).all()
            old = Job.locked(self._runs, connection, job.name) if replace and job.name in names else None
            if old and old.is_within(job.caller()):
                self.due_times.record(connection, old)
                old.change(connection, definition=sealed, next_at=None if old.row["paused_by"] else next_at)
            elif len(names) >= MAX_SCHEDULES:
                raise CorebankError("schedule_invalid", f"A home can have {MAX_SCHEDULES} schedules.")
            else:
                try:
                    new = schedules.insert().values(name=job.name, definition=sealed, next_at=next_at)
                    connection.execute(new)
                except sa.exc.IntegrityError:
                    message = f"A schedule named {job.name} exists. Choose another name, or replace it."
                    raise CorebankError("schedule_exists", message) from None
            about = {
                key: job.said[key] for key in ("capability", "deployment", "base_url", "cron", "time_zone")
            }
            audit_log.record(connection, "settings", "schedule_saved", by, job.name, **about)

    def _checked(self, asked: Definition, by: str, within: Principal) -> Job:
        said: Json = asked.model_dump() | {"saved_by": by, "revision": secrets.token_hex(16)}
        said |= {"deployment": None, "base_url": None, "limits": [within.capabilities, within.deployments]}
        checks: dict[str, Callable[[str], str]] = {
            "name": _checked_name,
            "cron": lambda text: checked_cron(text, self._clock()),
            "time_zone": checked_zone,
        }
        for key, check in checks.items():
            try:
                said[key] = check(said[key])
            except ValueError as error:
                fault = f"{error}." if not str(error).endswith("?") else str(error)
                raise InvalidInputs(f"{key}: {fault}", {f"schedule.{key}": fault}) from None
        contract = Job(self._runs, said).contract
        if not isinstance(contract, Program) or needs_default(contract):
            where = self._runs.deployment_for(within, asked.deployment)
            name, address = self._runs.default  # An address that a deployment's file gives is not copied.
            said |= {
                "deployment": where.name,
                "base_url": where.base_url if address and name == where.name else None,
            }
        said["capability"] = contract.ref if "@" in asked.capability else contract.id
        job = Job(self._runs, said)
        dated = job.inputs_at(job.timing.next_after(self._clock()))
        said["shown"] = shown_inputs(contract, checked_inputs(contract, dated))
        for name, value in asked.inputs.items():
            if value != dated[name] and not contract.inputs[name].holds_sensitive:
                as_typed = value if isinstance(value, str) else json.dumps(value, default=str)
                said["shown"] |= shown_inputs(contract, {name: as_typed})
        _ = job.fingerprint  # This loads the deployment of every step.
        return job

    def pause(self, name: str, by: str) -> None:
        with self._store.transaction() as connection:
            job = self._halted(connection, name, f"{by} paused the schedule.")
            job.change(connection, paused_by=job.row["paused_by"] or by, next_at=None)
            audit_log.record(connection, "settings", "schedule_paused", by, name)

    def resume(self, name: str, by: str) -> None:
        with self._store.transaction() as connection:
            job = Job.locked(self._runs, connection, name)
            if job.row["paused_by"]:
                job.change(connection, paused_by=None, next_at=job.timing.next_after(self._clock()))
                audit_log.record(connection, "settings", "schedule_resumed", by, name)

    def delete(self, name: str, by: str) -> None:
        """Its times stay on record, so that a schedule which takes its name repeats none of them."""
        with self._store.transaction() as connection:
            self._halted(connection, name, f"{by} deleted the schedule.")
            connection.execute(schedules.delete().where(schedules.c.name == name))
            audit_log.record(connection, "settings", "schedule_deleted", by, name)

    def _halted(self, connection: sa.Connection, name: str, why: str) -> Job:
        job = Job.locked(self._runs, connection, name)
        self.due_times.record(connection, job)
        self.due_times.give_up(connection, times.c.schedule == name, why)
        return job

    def all(self, who: Principal | None = None) -> list[Schedule]:
        """Each with only its last time."""
        rows = self._store.rows(sa.select(schedules).order_by(schedules.c.name))
        jobs = (Job.stored(self._runs, row) for row in rows)
        return [self._view(job, 1) for job in jobs if who is None or job.is_within(who)]

    def require_visible(self, who: Principal, name: str) -> None:
        if not Job.named(self._runs, name).is_within(who):
            raise no_schedule(name)

    def get(self, name: str, limit: int = 20) -> Schedule:
        return self._view(Job.named(self._runs, name), limit)

    def time(self, name: str, key: str) -> DueTime:
        return self._times(Job.named(self._runs, name), _TIMES.where(times.c.key == key))[0]

    def _times(self, job: Job, query: sa.Executable) -> list[DueTime]:
        return [DueTime(due=job.timing.local(row["due_at"]), **row) for row in self._store.rows(query)]

    def _view(self, job: Job, limit: int) -> Schedule:
        said, next_at = job.said, job.row["next_at"]
        try:
            now: Json = {"fingerprint": job.fingerprint, "runs": job.contract.ref}
            now |= {"writes": job.contract.writes, "moves_money": job.moves_money}
            checked_inputs(job.contract, job.inputs_at(next_at or self._clock()))
        except CorebankError as error:
            now = {"fault": error.message}
        coming = islice(job.timing.after(next_at - 1), 3) if next_at else ()
        return Schedule(
            **said | {"inputs": said["shown"], "deployment": said["deployment"] or said["base_url"]} | now,
            paused_by=job.row["paused_by"],
            next=[job.timing.local(due) for due in coming],
            times=self._times(job, _TIMES.where(times.c.schedule == job.name).limit(limit)),
            standing_approval=self.standing.of(job),
        )


def _checked_name(name: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9._-]{0,63}", name):
        raise ValueError(
            "A name is up to 64 lower-case letters, digits and the signs . _ and -, with no space"
        )
    return name
