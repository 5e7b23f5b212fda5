"""An attempt at a replay. While its first write waits for approval, the run gives up its session."""

from __future__ import annotations

import asyncio
import logging
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial

from corebank_agent.capability.deployment import Deployment
from corebank_agent.capability.secret_stores import SecretStoreDown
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
from corebank_agent.service.outages import Outages
from corebank_agent.service.run_update import RunUpdate
from corebank_agent.service.runs import Runs
from corebank_agent.service.schedules.standing import NotCovered, Standing
from corebank_agent.service.tables import PINNED

_log = logging.getLogger(__name__)

MAX_LOSSES = 5
_JUST_CHECKED_SECONDS = 1
_LEAST_WAIT_BETWEEN_WRITES = 300.0  # seconds


class ReplayAttempt(Attempt):
    def __init__(self, runs: Runs, replayer: Replayer, journal: Journal, row: Json) -> None:
        super().__init__(runs.settings, runs.store, row, runs.settings.hold_seconds)
        self._runs = runs
        self._replayer = replayer
        self._journal = journal
        self._losses: int = row["losses"]
        self._queue: str = row["queue"]
        self._pinned = self._queue.startswith(PINNED)
        self._outage = ""
        """Says how, if the application or the secret store did not answer before the run's own steps."""
        self._pending: Approval | None = None
        self._complaints: Complaints | None = None
        """Set while an operator's edit is being tried."""
        self._complaint = ""

    async def execute(self) -> Result:
        run = self.run
        is_new = time.time() - run.created_at.timestamp() < _JUST_CHECKED_SECONDS
        result = None
        if self._losses or run.cancelled_by or not is_new:
            result = await self.store.retried(self._result_without_running)
        if result is None:
            result = await self._replayer.run(request_for(self.settings, run.run_id, self.call), self)
            if self.sessions and (result.error is None or self._pending or result.effect != "none"):
                await self._application_answered()
            return result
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

    async def read_secrets(self, deployment: Deployment) -> Deployment:
        try:
            return await super().read_secrets(deployment)
        except SecretStoreDown as error:
            if not self._pinned:
                _log.info("%s: %s", self.run.run_id, error.message)
                self._outage = "its secret store is down"
            raise

    async def started(self, guarded: GuardedSession) -> None:
        if "before_edit" in self.call:
            self._complaints = Complaints(guarded)
        await super().started(guarded)

    async def stopped(self, guarded: GuardedSession, stop: Stop, step: str | None) -> bool:
        if not (self.live and self.live.was_taken):
            if not self._pinned and (stop.outage or (stop.code == "timeout" and step in (None, "enter"))):
                at_the_start = not guarded.wrote and await asyncio.to_thread(self._is_at_the_start, step)
                self._outage = (stop.outage or "no answer in time") if at_the_start else ""
                if not at_the_start:
                    await self._application_answered()
                return False  # A person could do nothing in this session.
            await self._application_answered()
            if not await self.may_hold(guarded):
                return False
        return await super().stopped(guarded, stop, step)

    async def may_hold(self, guarded: GuardedSession) -> bool:
        return not self._complaints  # After an edit, the card comes back instead.

    def _is_at_the_start(self, step: str | None) -> bool:
        """A page that fails further on may be the only one that does, which must not pause other runs."""
        capability = self._runs.catalog.get(self.run.capability)
        first = [each for each in capability.steps[:1] if each.fills and not each.loads]
        return step in (None, "enter", *(each.id for each in (*capability.sign_on, *first)))

    async def _application_answered(self) -> None:
        if self.is_trial:
            self.is_trial = False
            with suppress(CorebankError):  # The next trial does it.
                await asyncio.to_thread(Outages(self.store).resume, self._queue)

    async def finished(self) -> None:
        if self._complaints:
            self._complaint = self._complaints.latest()
        await super().finished()

    def approver(self) -> str | None:
        return self.call.get("approver")

    async def wait_for_approval(self, approval: Approval) -> Consent:
        """Only the latest approval counts, and only for the same screen and inputs that it showed."""
        latest = partial(self.store.interventions, run_id=self.run.run_id, kind="approval", limit=1)
        for each in await self.store.retried(latest):
            enough = len(each.approvers) >= max(approval.approvers, each.needed)
            if enough and each.detail["digest"] == approval.digest:
                return Consent("approved", each.approvers, each.notes)
        if self.call.get("schedule") and self.call["idempotency_key"]:
            try:
                consent = Standing(self._runs).consent
                return await self.store.retried(consent, self.call, approval)
            except NotCovered as why:
                approval = replace(approval, reason=f"{approval.reason} {why}")
        if self._has_written:
            self.hold_seconds = max(self.hold_seconds, _LEAST_WAIT_BETWEEN_WRITES)
            return await super().wait_for_approval(approval)
        self._pending = approval
        return Consent("pending")

    @property
    def _has_written(self) -> bool:
        """Such a run cannot start over, so it keeps its session while its next write waits."""
        return any(each.wrote for each in self.sessions)

    def approval_detail(self, approval: Approval) -> Json:
        why = "An earlier write of this run has been sent. Without this one, the run ends half done."
        return super().approval_detail(approval) | ({"why": why} if self._has_written else {})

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
        elif code and not cancelled and self._outage and self._may_wait_for_the_application():
            self._wait_for_the_application(update, self._outage)
        elif self._complaints and not cancelled and result.effect == "none" and result.status != "success":
            self._undo_edit(update, result)
        else:
            note = "The session was not held any longer, because other runs were waiting for one."
            update.finish(results.warned(result, note) if self.gave_way else result)

    def _may_wait_for_the_application(self) -> bool:
        return bool(self.call.get("outages", 0) < self.settings.outage_retries)

    def _wait_for_the_application(self, update: RunUpdate, cause: str) -> None:
        update.set(call=self.store.vault.seal(self.call | {"outages": self.call.get("outages", 0) + 1}))
        update.event("outage", attempt=self.run.attempt, cause=cause)
        Outages(self.store).pause(update.connection, update.row, cause)
        self._runs.queues.enqueue(update)

    def _was_interrupted(self, code: str) -> bool:
        """By a shutdown, the database, or the last actions of the lost worker that this attempt replaces."""
        if code == "store_unavailable" and not self._pinned and self._losses < MAX_LOSSES:
            return True
        return self.ending or (code_info(code).retry == "service" and 0 < self._losses < MAX_LOSSES)

    def _leave_waiting(self, update: RunUpdate, approval: Approval, result: Result) -> None:
        """Store all that an approver is shown, so that it is the same after a restart."""
        detail = self.approval_detail(approval) | {"inputs": result.inputs or self.run.inputs}
        if "before_edit" in self.call:
            update.set(call=self.store.vault.seal({k: v for k, v in self.call.items() if k != "before_edit"}))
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
