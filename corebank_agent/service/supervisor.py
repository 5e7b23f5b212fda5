"""What stands behind one attempt at a run under the service."""

from __future__ import annotations

import asyncio
import logging
from typing import TYPE_CHECKING, Any

from corebank_agent.control.supervisor import Approval, Consent, Supervisor
from corebank_agent.errors import CorebankError
from corebank_agent.service.models import Run
from corebank_agent.service.run_update import RunUpdate
from corebank_agent.service.store import Store
from corebank_agent.settings import Settings

if TYPE_CHECKING:
    from corebank_agent.control.guarded_session import GuardedSession

_log = logging.getLogger(__name__)


class RunSupervisor(Supervisor):
    wants_pictures = True

    def __init__(self, settings: Settings, store: Store, run: Run) -> None:
        self.settings = settings
        self.store = store
        self.run = run
        self.guarded: GuardedSession | None = None
        self.pending: Approval | None = None
        self.ended = asyncio.Event()
        """Set when the run is cancelled or taken from this worker. A wait for a person ends on it."""
        self._rows: list[dict[str, Any]] = []
        self._publishing = asyncio.Lock()

    async def started(self, guarded: GuardedSession) -> None:
        self.guarded = guarded
        guarded.ledger.listeners.append(self._rows.append)
        if self.ended.is_set():
            guarded.cancel()

    def end(self) -> None:
        """Stop before the next action."""
        if not self.ended.is_set():
            self.ended.set()
            if self.guarded is not None:
                self.guarded.cancel()

    async def approve(self, approval: Approval) -> Consent:
        """Only the latest card counts, and only for the very screen and inputs that it showed."""
        cards = await asyncio.to_thread(
            self.store.interventions, run_id=self.run.run_id, kind="approval", limit=1
        )
        for card in cards:
            by = tuple(answer.by for answer in card.answers if answer.answer == "approved")
            if card.detail["digest"] == approval.digest and len(by) >= max(approval.approvers, card.needed):
                return Consent("approved", by, " ".join(answer.note for answer in card.answers).strip())
        self.pending = approval
        return Consent("pending")

    async def before_write(self) -> None:
        run = await asyncio.to_thread(self.store.run, self.run.run_id)
        if run.attempt != self.run.attempt or run.worker is None:
            raise CorebankError(
                "fenced", "This worker no longer holds the run, so it did not send the write."
            )
        if run.cancelled_by:
            raise CorebankError("cancelled", f"{run.cancelled_by} cancelled the run. Nothing was written.")

    async def publish(self) -> None:
        """Store the trace's new rows as events. They are gathered, so that no step waits for this."""

        def store() -> None:
            with self.store.update(self.run.run_id, self.run.attempt, synced=False) as update:
                self.add_rows(update)

        async with self._publishing:
            if self._rows:
                try:
                    await asyncio.to_thread(store)
                except CorebankError as error:
                    _log.info("%s: %s", self.run.run_id, error.message)

    def add_rows(self, update: RunUpdate) -> None:
        count = len(self._rows)
        for row in self._rows[:count]:
            update.event("ledger", **row)
        del self._rows[:count]
