"""One attempt at a stored run. Each kind of run is a subclass, which implements `execute`."""

from __future__ import annotations

import asyncio
import logging
import time
from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from corebank_agent.control.approver import Approval, Consent
from corebank_agent.control.guarded_session import GuardedSession
from corebank_agent.errors import CorebankError
from corebank_agent.handoff.supervisor import HandoffSupervisor, Wait
from corebank_agent.replay.result import Result
from corebank_agent.service.models import Json, Owner
from corebank_agent.service.run_update import RunUpdate
from corebank_agent.service.store import Store
from corebank_agent.settings import Settings

_log = logging.getLogger(__name__)
_T = TypeVar("_T")

# Most look-ups end sooner than this, and are then spared every query between their start and their end.
_FIRST_SYNC_SECONDS = 0.5


class Attempt(HandoffSupervisor):
    """Keeps the run's interventions, owner and trace in the store. `row` is the run as it was taken."""

    def __init__(self, settings: Settings, store: Store, row: Json, hold_seconds: float) -> None:
        super().__init__(hold_seconds)
        self.settings = settings
        self.store = store
        self.run = store.view(row)
        self.call: Json = store.vault.open(row["call"])
        self.sync_from = time.monotonic() + _FIRST_SYNC_SECONDS
        self.active_at = time.monotonic()
        """When the run last recorded anything."""
        self.is_trial = False
        """Whether it was let through a paused queue, to see if the application answers."""
        self._trace: list[Json] = []
        self._saving = asyncio.Lock()
        self._stopped_by: str | None = None

    @abstractmethod
    async def execute(self) -> Result:
        """Do the run's work, with this object as its supervisor."""

    def conclude(self, update: RunUpdate, result: Result) -> None:
        """Store the result. A kind of run may instead queue the run again, or leave it waiting."""
        update.finish(result)

    async def command(self, person: str, message: Json) -> Any:
        """Handle a message from any node. Every kind of run takes the answer to a question."""
        self.answer(message["card"], person, message["answer"])

    async def started(self, guarded: GuardedSession) -> None:
        if not self.sessions:
            guarded.ledger.listeners.append(self.on_row)
        self._record_stop(guarded)
        guarded.writes.may_not_write.add(f"person:{self.run.caller}")  # Nobody approves their own request.
        await super().started(guarded)

    def _record_stop(self, guarded: GuardedSession) -> None:
        by, self._stopped_by = self._stopped_by, None
        if by:
            with suppress(CorebankError):  # The run may have just ended, and sealed its evidence.
                guarded.ledger.row("cancelled", actor=by, epoch=guarded.lease.ticket.epoch)

    def on_row(self, row: Json) -> None:
        self._trace.append(row)
        self.active_at = time.monotonic()

    async def use_store(self, step: Callable[..., _T], *arguments: Any) -> _T:
        return await self.store.retried(step, *arguments)

    async def before_write(self) -> None:
        run = await self.store.retried(self.store.run, self.run.run_id)
        if run.attempt != self.run.attempt or run.worker is None:
            raise CorebankError("fenced", "This worker no longer holds the run. The write was not sent.")
        if run.cancelled_by:
            raise CorebankError("cancelled", f"{run.cancelled_by} cancelled the run. The write was not sent.")

    async def sync(self, stored: Any) -> None:
        """Act on what other nodes have changed in the run's row, and store what has happened here."""
        if stored["cancelled_by"] and not self.ending:
            self._stopped_by = stored["cancelled_by"]
            if self.sessions:
                self._record_stop(self.sessions[0])
        if stored["cancelled_by"] or stored["attempt"] != self.run.attempt or stored["worker"] is None:
            self.end()
        if stored["waiting_for"] is None:
            await self.fetch_decision()
        await self._save()
        if self.waiting or (self.live and self.live.was_taken) or stored["state"] == "waiting":
            await self.report_owner()  # The store may have been unreachable when the owner changed.

    def approval_detail(self, approval: Approval) -> Json:
        request: Json = {"caller_reason": self.run.reason, "deployment": self.run.deployment}
        request |= {"inputs": self.run.inputs}
        return super().approval_detail(approval) | request | {"edits": self.call.get("edits", [])}

    async def fetch_decision(self) -> None:
        """Go on if operators have approved or declined the write that waits."""
        if self.waiting and isinstance(self.waiting[1], Approval):
            found = await asyncio.to_thread(self.store.intervention, self.waiting[0])
            if found.state == "answered":
                last = found.answers[-1]
                if last.answer == "approved":
                    self.decide(found.id, Consent("approved", found.approvers, found.notes))
                else:
                    self.decide(found.id, Consent("declined", (last.by,), last.note))

    def save_progress(self, update: RunUpdate) -> None:
        """Store whatever a kind of run keeps besides its trace."""

    @contextmanager
    def saving(self, *, synced: bool) -> Iterator[RunUpdate]:
        """Lock the run, and store the trace's new rows as events: in batches, so that no step waits."""
        rows: list[Json] = []
        try:
            with self.store.update(self.run.run_id, self.run.attempt, synced=synced) as update:
                rows = self._trace[:]
                del self._trace[: len(rows)]
                for row in rows:
                    update.event("ledger", **row)
                self.save_progress(update)
                yield update
        except CorebankError:
            self._trace[:0] = rows
            raise

    async def _save(self) -> None:
        def save() -> None:
            with self.saving(synced=False):
                pass

        async with self._saving:
            try:
                if self._trace:
                    await asyncio.to_thread(save)
            except CorebankError as error:
                _log.debug("%s: %s", self.run.run_id, error.message)

    async def open_intervention(
        self, kind: Wait, step: str | None, detail: Json, picture: bytes | None, needed: int = 1
    ) -> str:
        def add() -> str:
            with self.store.update(self.run.run_id, self.run.attempt) as update:
                return update.open_intervention(kind, detail, step=step, picture=picture, needed=needed)

        await self._save()
        return await asyncio.to_thread(add)

    async def close_intervention(self, intervention: str, by: str, answer: str) -> None:
        with suppress(CorebankError):  # It has been withdrawn if this worker has lost the run.
            await asyncio.to_thread(self.store.answer, intervention, by, answer)

    async def set_owner(self, owner: Owner, epoch: int, person: str | None) -> None:
        await asyncio.to_thread(self.store.set_owner, self.run.run_id, owner, self.run.attempt, epoch, person)
