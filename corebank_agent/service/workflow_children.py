"""Makes a workflow's calls as stored runs. They are its only record, so nothing can disagree with them."""

from __future__ import annotations

import asyncio
import json
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

import sqlalchemy as sa

from corebank_agent.batch.limits import RowLimits
from corebank_agent.capability.deployment import Deployment
from corebank_agent.errors import CorebankError, Stop
from corebank_agent.evidence.ledger import Ledger, new_run_id
from corebank_agent.replay.result import RowEnding
from corebank_agent.replay.sensitive import MASK
from corebank_agent.service import results
from corebank_agent.service.calls import new_row, shown_inputs
from corebank_agent.service.host import Host, NewAttempt
from corebank_agent.service.models import Json, Run
from corebank_agent.service.queues import Queues
from corebank_agent.service.store import POLL_SECONDS
from corebank_agent.service.tables import PINNED, runs
from corebank_agent.service.workflow_records import WorkflowRecords
from corebank_agent.workflow.calls import Ending, Invocation, RowName
from corebank_agent.workflow.write_list import Budget

_T = TypeVar("_T")
_WAITING_POLL_SECONDS = 0.5
_HOLDER = sa.select(*runs.c["attempt", "worker", "cancelled_by"]).where(runs.c.run_id == sa.bindparam("id"))
_GIVE_WAY = (
    runs.update()
    .where(runs.c.parent == sa.bindparam("of"), runs.c.place == sa.bindparam("at"))
    .where(runs.c.status.in_(("failed", "needs_human")), runs.c.effect == "none")
    .values(place=None)
)


@dataclass(kw_only=True)
class Children:
    """The `Calls` of one attempt at `parent`, whose request is `call`.

    With `pinned`, the calls run in this process. Otherwise they go on their deployments' queues.
    """

    host: Host
    queues: Queues
    parent: Run
    call: Json
    workflow_id: str
    places: dict[str, Deployment]
    ledger: Ledger
    budget: Budget
    pinned: NewAttempt | None
    consent_for: Callable[[Invocation], Json | None]
    report_waiting: Callable[[bool], Awaitable[None]]
    on_row: Callable[[RowEnding], None]
    planning: bool = False
    """Reads made to list the writes are kept apart, and made again before the writes: days may pass."""
    schedule: Json | None = None
    """Set if each write is to ask the standing approval of the schedule that started the run."""
    cancelled_by: str | None = None
    abandoned: bool = False
    _busy: int = 0
    _busy_until: float = 0
    _limits: dict[str, tuple[asyncio.Semaphore, RowLimits]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._store = self.host.store
        self._records = WorkflowRecords(self._store, self.parent.run_id)
        again = self.call.get("again")
        self._again = None if again is None else {(each["step"], each["row"]) for each in again}

    def halted(self) -> str | None:
        if self.abandoned:
            raise CorebankError("fenced", "This worker no longer holds the run.")
        return self.cancelled_by and f"{self.cancelled_by} cancelled the run"

    async def rows_listed(self, step: str, rows: Sequence[RowName]) -> None:
        if not self.planning:
            await self._blocking(self._records.list_rows, step, rows)

    def row_ended(self, ending: RowEnding) -> None:
        if not self.planning:
            self.on_row(ending)

    async def recorded(self, invocation: Invocation, waiting: Callable[[bool], None]) -> Ending | None:
        if self.parent.attempt == 1:  # An attempt comes to each place once, so only an earlier one can have.
            return None
        for planning in dict.fromkeys((False, self.planning)):
            row = await self._blocking(self._records.call_at, self._place(invocation, planning))
            if row is None:
                continue
            run, earlier = (
                self._store.view(row),
                self._store.vault.open(row["call"])["round"] < self.call["round"],
            )
            if run.result is None:
                return await self._ending(run, invocation, waiting)
            if not (
                earlier and run.result.error and run.result.effect == "none" and self._is_due(invocation)
            ):
                return Ending(run.result, earlier)
        return None

    def _is_due(self, invocation: Invocation) -> bool:
        row = invocation.row
        return self._again is None or row is None or (row.step, row.number) in self._again

    async def make(self, invocation: Invocation, *, dry: bool, waiting: Callable[[bool], None]) -> Ending:
        where = self.places[invocation.step.id]
        if sends := invocation.capability.writes and not dry:
            self.budget.check(invocation)
            self.budget.count(invocation.amounts, invocation.inputs)
        row = self._row(invocation, where, dry)
        if self.pinned is None:
            ending = await self._ending(await self._blocking(self._enqueue, row, where), invocation, waiting)
        else:
            limits = (
                asyncio.Semaphore(where.concurrency if where.name else 64),
                RowLimits(where.rate_per_minute),
            )
            lanes, pace = self._limits.setdefault(where.scope, limits)
            async with lanes:
                await pace.wait_to_start()
                run = await self.host.pin(row["run_id"], partial(self._add_pinned, row), self.pinned)
                assert run is not None
                ending = await self._ending(run, invocation, waiting)
        if sends and ending.result.effect in ("none", "refused"):
            self.budget.count(invocation.amounts, invocation.inputs, -1)
        return ending

    def _place(self, invocation: Invocation, planning: bool) -> str:
        return self._store.vault.digest([invocation.place, self.call["round"] if planning else None])[:32]

    def _key(self, invocation: Invocation) -> str:
        return json.dumps([self.workflow_id, self.call["idempotency_key"], *json.loads(invocation.place)])

    def _row(self, invocation: Invocation, where: Deployment, dry: bool) -> Json:
        capability, parent, inputs = invocation.capability, self.parent, invocation.inputs
        call: Json = {
            "capability": capability.ref,
            "content_hash": capability.content_hash,
            "inputs": inputs,
            "shown": shown_inputs(capability, inputs)
            | {n: MASK for n in invocation.sensitive if n in inputs},
            "sensitive": invocation.sensitive,
            "deployment": where.name,
            "base_url": where.base_url,
            "concurrency": where.concurrency,
            "idempotency_key": self._key(invocation) if capability.writes and not dry else None,
            "dry_run": dry,
            "dry": self.planning or self.call["dry_run"],
            "screenshots": self.call.get("screenshots", False),
            "caller": self.call["caller"],
            "reason": parent.reason,
            "parent": parent.run_id,
            "round": self.call["round"],
            "amounts": invocation.amounts,
            "consent": self.consent_for(invocation),
            "schedule": self.schedule,
        }
        call |= {"shell_inputs": inputs} if self.call.get("at_shell") else {}
        row = new_row(self._store.vault, new_run_id("rep"), capability.ref, where, parent.caller, call)
        return row | {"parent": parent.run_id, "place": self._place(invocation, self.planning)}

    def _enqueue(self, row: Json, where: Deployment) -> Run:
        queue = self.queues.prepare(where)
        with self._store.transaction() as connection:
            added = self._add(connection, row | {"queue": queue})
            self.queues.submit(connection, added)
        self.queues.wake()
        return self._store.view(added)

    def _add_pinned(self, row: Json) -> int:
        """The journal is in the same database, so a write's intent takes this to the disk with it."""
        with self._store.transaction(synced=False) as connection:
            self._add(connection, row | {"queue": PINNED + self.host.id})
        return 1

    def _add(self, connection: sa.Connection, row: Json) -> Json:
        """The call takes the place of an earlier one only if that has ended without sending anything."""
        connection.execute(_GIVE_WAY, {"of": row["parent"], "at": row["place"]})
        holder = connection.execute(_HOLDER, {"id": self.parent.run_id}).one()
        if holder.cancelled_by:
            self.cancelled_by = holder.cancelled_by
            raise Stop("not_run", "to take this step", f"that {self.halted()}", "Start the run again.")
        holds = holder.attempt == self.parent.attempt and holder.worker is not None
        if not (added := holds and self._store.add_run(connection, row)):
            raise CorebankError("fenced", "This worker no longer holds the run.")
        return added

    async def _ending(self, run: Run, invocation: Invocation, waiting: Callable[[bool], None]) -> Ending:
        about: Json = {
            "step": invocation.step.id,
            "run_id": run.run_id,
            "n": invocation.row and invocation.row.number,
        }
        self.ledger.row("call", capability=run.capability, **about)
        result = (await self._wait(run, waiting)).result
        assert result is not None
        self.ledger.row("call_ended", status=result.status, effect=result.effect, **about)
        return Ending(result)

    async def _wait(self, run: Run, waiting: Callable[[bool], None]) -> Run:
        """A change made by this process is heard at once. One made by another is polled for."""
        waits = False
        self._busy += 1
        try:
            with self._store.watch(run.run_id) as changes:
                while run.result is None:
                    if self.halted() and not run.cancelled_by:
                        cancel = partial(results.cancel, self.host.settings, self._store, run.run_id)
                        await self._blocking(cancel, self.cancelled_by)
                    if waits != (run.state == "waiting"):
                        waits = not waits
                        self._busy += -1 if waits else 1
                        self._busy_until = time.monotonic()
                        waiting(waits)
                    idle = not self._busy and time.monotonic() - self._busy_until > _WAITING_POLL_SECONDS
                    await self.report_waiting(idle)
                    run = await self._next(run, changes, slowly=waits or run.worker == self.host.id)
            return run
        finally:
            self._busy -= not waits
            self._busy_until = time.monotonic()
            if waits:
                waiting(False)

    async def _next(self, run: Run, changes: asyncio.Queue[Json], *, slowly: bool) -> Run:
        try:
            async with asyncio.timeout(_WAITING_POLL_SECONDS if slowly else POLL_SECONDS):
                return self._store.view(await changes.get())
        except TimeoutError:
            dropped = run.worker == self.host.id and self.pinned and self.host.dropped(run.run_id)
            run = await self._blocking(self._store.run, run.run_id)
        if dropped and run.result is None:
            raise CorebankError("store_unavailable", f"The result of {run.run_id} could not be stored.")
        return run

    async def _blocking(self, step: Callable[..., _T], *arguments: Any) -> _T:
        return await self._store.retried(step, *arguments)
