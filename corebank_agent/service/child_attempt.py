"""An attempt at one of a workflow's calls. It is a replay, with the approval that its workflow passes on."""

from __future__ import annotations

import asyncio

import sqlalchemy as sa

from corebank_agent.control.approver import Approval, Approver, Consent, Question
from corebank_agent.control.guarded_session import GuardedSession
from corebank_agent.control.journal import Journal
from corebank_agent.errors import CorebankError, Stop
from corebank_agent.replay.replayer import Replayer
from corebank_agent.replay.result import Result
from corebank_agent.service import results
from corebank_agent.service.models import Json
from corebank_agent.service.replay_attempt import ReplayAttempt
from corebank_agent.service.runs import Runs
from corebank_agent.service.tables import runs as stored_runs


class ChildAttempt(ReplayAttempt):
    """`person` is whoever is at the shell, where there is no console to ask."""

    def __init__(
        self, runs: Runs, replayer: Replayer, journal: Journal, row: Json, person: Approver | None = None
    ) -> None:
        super().__init__(runs, replayer, journal, row)
        self._person = person
        self.viewable &= person is None
        self.wants_pictures = person is None and not self.call["consent"]

    async def execute(self) -> Result:
        run = self.run
        try:
            changed = self._runs.catalog.get(run.capability).content_hash != self.call["content_hash"]
        except CorebankError:
            changed = False  # The replay reports why it cannot be loaded.
        if changed and not self._losses:
            message = f"{run.capability} is not the one that the workflow has pinned. Restore it."
            return results.failed(run.capability, run.run_id, "capability_tampered", message)
        return await super().execute()

    def on_row(self, row: Json) -> None:
        if self._person is None:  # Otherwise nobody follows its events, and the evidence has them all.
            super().on_row(row)

    async def approve(self, approval: Approval) -> Consent:
        given = self.call["consent"]
        if given and len(given["by"]) >= approval.approvers:
            return Consent("approved", tuple(given["by"]), given["note"])
        return await (self._person.approve(approval) if self._person else self.wait_for_approval(approval))

    async def ask(self, question: Question) -> str | None:
        return await (self._person.ask(question) if self._person else super().ask(question))

    async def stopped(self, guarded: GuardedSession, stop: Stop, step: str | None) -> bool:
        return not self._person and await super().stopped(guarded, stop, step)

    async def may_hold(self, guarded: GuardedSession) -> bool:
        return await asyncio.to_thread(self._may_hold, guarded)

    def _may_hold(self, guarded: GuardedSession) -> bool:
        """A held session keeps its place in the queue, so only one call of a workflow may hold one.

        Otherwise a few stops would leave the other rows no session. Of several that stop together, the first
        to mark itself wins.
        """
        if guarded.wrote or not self.hold_seconds or self.call["dry"]:
            return False
        if min(self.settings.worker_sessions, self.call["concurrency"]) < 2:
            return False
        columns = stored_runs.c
        others = (
            columns.parent == self.run.parent,
            columns.run_id != self.run.run_id,
            columns.state == "waiting",
        )
        with self.store.update(self.run.parent or "", synced=False) as parent:
            holders = sa.select(columns.run_id).where(*others, columns.worker.is_not(None))
            if parent.connection.execute(holders).first():
                return False
            mine = stored_runs.update().where(columns.run_id == self.run.run_id, columns.state == "running")
            parent.connection.execute(mine.where(columns.attempt == self.run.attempt).values(state="waiting"))
        return True
