"""An attempt at a replay. While its write waits for approval, the run gives up its session."""

from __future__ import annotations

import asyncio
import time
from dataclasses import replace

from corebank_agent.control.approver import Approval, Consent
from corebank_agent.control.guarded_session import GuardedSession
from corebank_agent.control.journal import Journal
from corebank_agent.errors import CorebankError, Stop, code_info
from corebank_agent.replay.complaints import Complaints
from corebank_agent.replay.replayer import Replayer
from corebank_agent.replay.result import Result
from corebank_agent.service import results
from corebank_agent.service.attempt import Attempt
from corebank_agent.service.calls import remove_uploads, request_for
from corebank_agent.service.models import Json, Principal
from corebank_agent.service.run_update import RunUpdate
from corebank_agent.service.runs import Runs
from corebank_agent.service.schedules.standing import NotCovered, Standing

MAX_LOSSES = 5
_JUST_CHECKED_SECONDS = 1


class ReplayAttempt(Attempt):
    def __init__(self, runs: Runs, replayer: Replayer, journal: Journal, row: Json) -> None:
        super().__init__(runs.settings, runs.store, row, runs.settings.hold_seconds)
        self._runs = runs
        self._replayer = replayer
        self._journal = journal
        self._losses: int = row["losses"]
        self._pending: Approval | None = None
        self._complaints: Complaints | None = None
        """Set while an operator's edit is being tried."""
        self._complaint = ""

    async def execute(self) -> Result:
        run = self.run
        is_new = time.time() - run.created_at.timestamp() < _JUST_CHECKED_SECONDS
        result = None
        if self._losses or run.cancelled_by or not is_new:
            result = await asyncio.to_thread(self.store.retrying, self._result_without_running)
        if result is None:
            return await self._replayer.run(request_for(self.settings, run.run_id, self.call), self)
        if result.effect == "unknown":
            result = await self._replayer.read_back(result)
            if result.effect != "unknown":
                recorded = await asyncio.to_thread(
                    results.put_in_evidence, self.settings, result, "settled", "read-back"
                )
                result = result.model_copy(update={"evidence": recorded.evidence})
        return result

    def _result_without_running(self) -> Result | None:
        """The result of a run that must not be started, or None if it may be."""
        run = self.run
        if self._losses and self._journal.fence(run.run_id):
            entry = self._journal.entry(run.run_id)
            result = results.lost_in_a_write(run, entry)
            if entry and entry.result and result.evidence:
                return result
        elif run.cancelled_by:
            result = results.cancelled(run.capability, run.run_id, run.cancelled_by)
        elif self._losses >= MAX_LOSSES:
            message = f"The run was cut off {self._losses} times and is not tried again. Nothing was written."
            result = results.failed(run.capability, run.run_id, "worker_lost", message)
        else:
            try:
                # Days may have passed since the call, and the capability may no longer be approved.
                self._runs.capability_of(Principal(run.caller, "admin"), self.call)
            except CorebankError as error:
                result = results.failed(run.capability, run.run_id, error.code, error.message)
            else:
                return None
        return results.put_in_evidence(self.settings, result, "abandoned", "automation")

    async def started(self, guarded: GuardedSession) -> None:
        if "before_edit" in self.call:
            self._complaints = Complaints(guarded)
        await super().started(guarded)

    async def stopped(self, guarded: GuardedSession, stop: Stop, step: str | None) -> bool:
        if self._complaints and not (self.live and self.live.was_taken):
            return False  # The card comes back instead.
        return await super().stopped(guarded, stop, step)

    async def finished(self) -> None:
        if self._complaints:
            self._complaint = self._complaints.latest()
        await super().finished()

    def approver(self) -> str | None:
        return self.call.get("approver")

    async def wait_for_approval(self, approval: Approval) -> Consent:
        """Only the latest approval counts, and only for the same screen and inputs that it showed."""
        latest = await asyncio.to_thread(
            self.store.interventions, run_id=self.run.run_id, kind="approval", limit=1
        )
        for each in latest:
            enough = len(each.approvers) >= max(approval.approvers, each.needed)
            if enough and each.detail["digest"] == approval.digest:
                return Consent("approved", each.approvers, each.notes)
        if self.call.get("schedule") and self.call["idempotency_key"]:
            try:
                consent = Standing(self._runs).consent
                return await asyncio.to_thread(self.store.retrying, consent, self.call, approval)
            except NotCovered as why:
                approval = replace(approval, reason=f"{approval.reason} {why}")
        self._pending = approval
        return Consent("pending")

    def conclude(self, update: RunUpdate, result: Result) -> None:
        run = self.run
        remove_uploads(self.settings, run.run_id)
        code = result.error.code if result.error and result.effect == "none" else None
        cancelled = update.row["cancelled_by"] is not None
        if self._pending and code == "approval_required":
            if cancelled:
                results.finish_cancelled(self.settings, update)
            else:
                self._leave_waiting(update, self._pending, result)
        elif code and not cancelled and self._was_interrupted(code):
            self._runs.queues.requeue_lost(update, run.worker)
        elif self._complaints and not cancelled and result.effect == "none" and result.status != "success":
            self._undo_edit(update, result)
        else:
            update.finish(result)

    def _was_interrupted(self, code: str) -> bool:
        """By a shutdown, or by the last actions of the lost worker that this attempt replaces."""
        return self.ending or (code_info(code).retry == "service" and 0 < self._losses < MAX_LOSSES)

    def _leave_waiting(self, update: RunUpdate, approval: Approval, result: Result) -> None:
        """Store all that an approver is shown, so that it is the same after a restart."""
        detail = self.approval_detail(approval) | {"inputs": result.inputs or self.run.inputs}
        if self.call.pop("before_edit", None):
            update.set(call=self.store.vault.seal(self.call))
        update.release()
        update.open_intervention(
            "approval", detail, step=approval.step, picture=approval.picture, needed=approval.approvers
        )
        update.hand_to("nobody", "waiting")

    def _undo_edit(self, update: RunUpdate, result: Result) -> None:
        """An operator's slip must not become the caller's answer, so the request waits again as it was."""
        before, edit = self.call["before_edit"], self.call["edits"][-1]
        card, picture = self.store.intervention(before["card"]), self.store.picture(before["card"])
        code = result.outcome.code if result.outcome else result.error and result.error.code
        cause = {"said": self._complaint, "code": code, "message": result.error and result.error.message}
        results.note_in_evidence(self.settings, self.run.run_id, "edit_undone", "automation", **cause)
        update.set(call=self.store.vault.seal(before["call"]))
        update.release()
        detail = card.detail | {"refused_edit": edit | cause | {"tried": self.run.inputs}}
        update.open_intervention("approval", detail, step=card.step, picture=picture, needed=card.needed)
        update.hand_to("nobody", "waiting")
