"""An attempt at a workflow: settle what the last one left, get the writes approved, then walk the steps."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from typing import Any

from corebank_agent.capability.schema import SecretRef
from corebank_agent.capability.secret_stores import SecretStoreDown
from corebank_agent.control.approver import Approval, Approver
from corebank_agent.control.journal import Journal
from corebank_agent.errors import CorebankError, Stop, code_info
from corebank_agent.evidence.layout import RECORD
from corebank_agent.evidence.ledger import Ledger
from corebank_agent.evidence.redaction import Redactor
from corebank_agent.replay.replayer import Replayer
from corebank_agent.replay.result import Result, RowEnding
from corebank_agent.service import results
from corebank_agent.service.attempt import Attempt
from corebank_agent.service.child_attempt import ChildAttempt
from corebank_agent.service.decisions import Decisions
from corebank_agent.service.host import SYNC_SECONDS, Host
from corebank_agent.service.list_children import ListChildren, uploaded_list
from corebank_agent.service.models import Json, Principal
from corebank_agent.service.outages import pause_after
from corebank_agent.service.pinned_workflows import PinnedWorkflows
from corebank_agent.service.run_update import RunUpdate
from corebank_agent.service.runs import Runs
from corebank_agent.service.schedules.standing import NotCovered, Standing
from corebank_agent.service.tables import PINNED
from corebank_agent.service.tables import runs as stored_runs
from corebank_agent.service.workflow_calls import places
from corebank_agent.service.workflow_children import Children
from corebank_agent.service.workflow_records import WorkflowRecords
from corebank_agent.service.workflow_settlement import adopt_settled_calls
from corebank_agent.workflow.calls import Invocation
from corebank_agent.workflow.interpreter import Interpreter, Walk
from corebank_agent.workflow.program import Program
from corebank_agent.workflow.report import for_evidence, result_of
from corebank_agent.workflow.scope import Scope
from corebank_agent.workflow.write_list import Budget, WriteList

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class NodeParts:
    host: Host
    runs: Runs
    replayer: Replayer
    journal: Journal
    decisions: Decisions


class WorkflowAttempt(Attempt):
    """`person` is whoever is at the shell, where there is no console to ask."""

    def __init__(
        self,
        node: NodeParts,
        row: Json,
        person: Approver | None = None,
        on_row: Callable[[RowEnding], None] = lambda _: None,
        dbos: PinnedWorkflows | None = None,
    ) -> None:
        super().__init__(node.runs.settings, node.runs.store, row, 0)
        self._node, self._person, self._report_row = node, person, on_row
        self._dbos = dbos
        self._pinned = row["queue"].startswith(PINNED)
        self._records = WorkflowRecords(self.store, self.run.run_id)
        self._children: Children | None = None
        self._interpreter: Interpreter | None = None
        self._cancelled_by = self.run.cancelled_by
        self._unsaved: list[RowEnding] = []
        self._waits = False
        self._listed: WriteList | None = None
        self._listed_amounts: list[Decimal] = []
        self._covered: tuple[WriteList, Json] | None = None
        self._pending: Approval | None = None

    async def execute(self) -> Result:
        return await (self._dbos.run(self.run, self._execute) if self._dbos else self._execute())

    async def _execute(self) -> Result:
        run, started, ledger = self.run, time.monotonic(), None
        walk = Walk(Scope({}))
        try:
            ledger = await asyncio.to_thread(Ledger, self.settings, run.run_id, Redactor())
            (ledger.folder / RECORD).unlink(
                missing_ok=True
            )  # An earlier attempt's effect is now out of date.
            about = {
                "inputs": run.inputs,
                "deployment": self.call["deployment"],
                "caller": self.call["caller"],
            }
            ledger.row("run_started", capability=run.capability, round=self.call["round"], **about)
            await self._settle_earlier_calls()
            walk = await self._walk(ledger)
        except (Stop, CorebankError) as cause:
            walk.stop(None, cause)
        except Exception as bug:  # noqa: BLE001 - the edge of a run: its effect must still be reported
            _log.exception("%s failed.", run.run_id)
            walk.stop(
                None, CorebankError("internal_error", f"A bug in corebank-agent: {type(bug).__name__}.")
            )
        if self._cancelled_by and walk.error and walk.error.code not in ("fenced", "store_unavailable"):
            message = f"{self._cancelled_by} cancelled the run. Its effect and rows say what was written."
            walk.stop(walk.error.step, CorebankError("cancelled", message))
        effect = "unknown"
        with suppress(CorebankError):
            await self._save_rows(self.store.retried)
            effect = await self.store.retried(self._records.effect)
        result = result_of(self._interpreter, walk, self._listed).model_copy(
            update={"capability": run.capability, "run_id": run.run_id, "effect": effect}
            | {
                "duration_ms": round((time.monotonic() - started) * 1000),
                "evidence": ledger and ledger.relative,
            }
        )
        if effect == "verified":
            seen = [write.verified_by for write in result.writes if write.effect == "verified"]
            result = result.model_copy(update={"verified_by": seen[-1] if seen else None})
        if ledger:
            record = {"capability": run.capability, "content_hash": self.call["workflow"].get("content_hash")}
            try:
                await asyncio.to_thread(ledger.close, record | about | {"result": for_evidence(result)})
            except CorebankError as error:
                return results.warned(result, error.message)
        return result

    async def _settle_earlier_calls(self) -> None:
        """This comes before any new write, which could change what a read-back sees."""
        node = self._node
        for row in await asyncio.to_thread(self._records.unfinished_calls):
            if row["queue"].startswith(PINNED):  # Its process has gone, or this attempt would not have begun.
                await asyncio.to_thread(
                    results.end_lost, self.settings, self.store, node.journal, row["run_id"]
                )
        for row in await asyncio.to_thread(list, self._records.calls(stored_runs.c.effect == "unknown")):
            unknown = self.store.view(row).result
            assert unknown is not None
            entry = await asyncio.to_thread(node.journal.entry, unknown.run_id)
            if entry and entry.effect == "unknown" and not self._cancelled_by:
                found = await node.replayer.read_back(unknown)
                if found.effect != "unknown":
                    await asyncio.to_thread(
                        results.put_in_evidence, self.settings, found, "settled", "read-back"
                    )
            asked = partial(
                self.store.interventions, run_id=row["run_id"], kind="unknown_effect", state="open"
            )
            for card in await asyncio.to_thread(asked):
                await asyncio.to_thread(node.decisions.adopt_settlement, card)

    async def _walk(self, ledger: Ledger) -> Walk:
        call = self.call
        program, children = await self._prepared(ledger)
        self._children = children
        children.cancelled_by, children.abandoned = self._cancelled_by, self.ending and not self._cancelled_by
        if call["dry_run"]:
            return await self._list_writes(program, children, rehearse=True)
        approved = call.get("approver") or self._covered
        # Under a cap the writes are listed even if they are approved, so that too much is refused whole.
        if program.writes and (not approved or (children.budget and not self._covered)):
            children.planning = True
            await self._list_writes(program, children, rehearse=False)
            children.planning = False
            if not (approved or await self._stands_approved(children)):
                await self._get_approval(ledger)
            self._listed = None
        self._interpreter = Interpreter(program, children, at_once=call.get("at_once"))
        return await self._interpreter.run(call["inputs"])

    async def _prepared(self, ledger: Ledger) -> tuple[Program, Children]:
        """All workflows share a queue and this holds no session, so it waits for a secret store here."""
        since = time.monotonic()
        for tries in range(0 if self._pinned else self.settings.outage_retries):
            try:
                return await asyncio.to_thread(self._prepare, ledger)
            except SecretStoreDown as error:
                if not tries:
                    _log.warning("%s waits for a secret store. %s", self.run.run_id, error.message)
                again = time.monotonic() + pause_after(time.monotonic() - since)
                while time.monotonic() < again:
                    if self._cancelled_by:
                        raise
                    if self.ending:
                        raise CorebankError("fenced", "This worker no longer holds the run.") from None
                    await asyncio.sleep(SYNC_SECONDS)
        return await asyncio.to_thread(self._prepare, ledger)

    def _prepare(self, ledger: Ledger) -> tuple[Program, Children]:
        """Whatever would stop a later step is found now, before an earlier one has written."""
        node, call = self._node, self.call
        listed = uploaded_list(node.runs, call)
        program = listed.program if listed else node.runs.workflows.restore(call["workflow"])
        children = partial(ListChildren, listed=listed, journal=node.journal) if listed else Children
        if not call.get("at_shell"):  # Days may have passed since the call, and it may no longer be approved.
            node.runs.capability(Principal(self.run.caller, "admin"), program.ref)
        where = places(self.settings, program, call)
        read = {each: each.with_secrets_blocking() for each in set(where.values())}
        for step, capability in program.capabilities.items():
            for value in (getattr(each.action, "value", None) for each in capability.every_step()):
                if isinstance(value, SecretRef):
                    read[where[step]].secret(value.secret)
        self._scopes = {step: deployment.scope for step, deployment in where.items()}
        self._recall_approval(ledger)
        child = partial(ChildAttempt, node.runs, node.replayer, node.journal, person=self._person)
        return program, children(
            host=node.host,
            queues=node.runs.queues,
            parent=self.run,
            call=call,
            workflow_id=program.id,
            places=where,
            ledger=ledger,
            budget=self._budget(program),
            pinned=child if self._pinned else None,
            consent_for=self._consent_for,
            report_waiting=self._report_waiting,
            on_row=self._row_ended,
        )

    def _budget(self, program: Program) -> Budget:
        """It starts with every write that was made, may have been, or is under way."""
        budget, effect = Budget(self._node.replayer.policy, program.id), stored_runs.c.effect
        for row in (
            self._records.calls(effect.is_(None) | effect.in_(("verified", "unknown"))) if budget else ()
        ):
            if (call := self.store.vault.open(row["call"]))["idempotency_key"]:
                budget.count({name: Decimal(text) for name, text in call["amounts"].items()}, call["inputs"])
        return budget

    async def _list_writes(self, program: Program, children: Children, *, rehearse: bool) -> Walk:
        listed = self._listed = WriteList(self.store.vault, self._scopes)
        budget = await asyncio.to_thread(self._budget, program)

        def note(write: Invocation, certain: bool) -> None:
            listed.add(write, certain=certain)
            self._listed_amounts.append(sum(write.amounts.values(), Decimal(0)))
            budget.count(write.amounts, write.inputs)

        interpreter = Interpreter(program, children, note, rehearse, self.call.get("at_once"))
        self._interpreter = interpreter if rehearse else None
        walk = await interpreter.run(self.call["inputs"])
        listed.notes = [*interpreter.warnings, *([walk.error.message] if walk.error else [])]
        if not children.halted():
            budget.check()
        return walk

    def _recall_approval(self, ledger: Ledger) -> None:
        if given := self.call.get("approved"):
            self._cover(ledger, given["writes"], given["by"], given["note"])
        elif asked := self.call.get("asked"):
            card = self.store.intervention(asked)
            if len(card.approvers) >= card.needed:
                self._cover(ledger, card.detail["writes"], list(card.approvers), card.notes)

    def _cover(self, ledger: Ledger, writes: list[Json], by: list[str], note: str) -> None:
        listed = WriteList(self.store.vault, self._scopes, writes)
        ledger.row("approval", answer="approved", by=by, note=note, writes=len(writes), digest=listed.digest)
        self._covered = (
            listed,
            {"by": by, "note": f"In the list of writes of {self.run.run_id}. {note}".strip()},
        )

    async def _stands_approved(self, children: Children) -> bool:
        if (ticket := self.call.get("schedule")) and self._listed:
            try:
                await asyncio.to_thread(Standing(self._node.runs).check_list, ticket, self._listed_amounts)
                children.schedule = ticket
            except NotCovered as why:
                self._listed.notes.append(str(why))
        return children.schedule is not None

    async def _get_approval(self, ledger: Ledger) -> None:
        listed = self._listed
        if listed is None or not listed.entries or self._cancelled_by:
            return None
        approval = listed.approval(self.run.capability, self.run.inputs)
        consent = await self._person.approve(approval) if self._person else None
        if consent and consent.answer == "approved":
            return self._cover(ledger, listed.entries, list(consent.by), consent.note)
        wanted = f"an approval to {approval.action[0].lower()}{approval.action[1:]}"
        if consent and consent.answer == "declined":
            raise Stop("approval_declined", wanted, "that it was declined", "None of them was sent.")
        self._pending = None if consent else approval
        advice = (
            f"None of them was sent. Approve exactly these with --approve {self.run.run_id}, or use --yes."
        )
        raise Stop("approval_required", wanted, "none yet", advice)

    def _consent_for(self, invocation: Invocation) -> Json | None:
        if by := self.call.get("approver"):
            return {"by": [by], "note": f"In advance, for all of {self.run.run_id}."}
        return self._covered[1] if self._covered and self._covered[0].covers(invocation) else None

    def _row_ended(self, ending: RowEnding) -> None:
        self._unsaved.append(ending)
        self._report_row(ending)

    async def _save_rows(self, through: Callable[..., Awaitable[None]] = asyncio.to_thread) -> None:
        async with self._saving:
            if (count := len(self._unsaved)) and not (self._children and self._children.abandoned):
                await through(self._records.end_rows, self._unsaved[:count])
                del self._unsaved[:count]

    async def _report_waiting(self, waits: bool) -> None:
        """The run waits when all that is left of it waits for a person."""

        def report() -> None:
            with self.store.update(self.run.run_id, self.run.attempt, synced=False) as update:
                update.hand_to(*(("nobody", "waiting") if waits else ("automation", "running")))
                if waits:
                    update.announce()

        if waits != self._waits:
            self._waits = waits
            await self.store.retried(report)

    async def sync(self, stored: Any) -> None:
        if stored["attempt"] != self.run.attempt or stored["worker"] is None:
            self.end()
        elif stored["cancelled_by"]:
            self._cancelled_by = stored["cancelled_by"]
            if self._children:
                self._children.cancelled_by = self._cancelled_by
        await self._save_rows()

    def end(self) -> None:
        """Leave the run to another worker. Its calls under way go on."""
        super().end()
        if self._children:
            self._children.abandoned = True

    def conclude(self, update: RunUpdate, result: Result) -> None:
        if self._pending and self._listed and update.row["cancelled_by"]:
            results.finish_cancelled(self.settings, update)
        elif self._pending and self._listed:
            update.release()
            asked = update.open_intervention(
                "approval", self.approval_detail(self._pending) | self._listed.shown()
            )
            update.set(call=self.store.vault.seal(self.call | {"asked": asked}))
            update.hand_to("nobody", "waiting")
        elif not self._pinned and self._interrupted(result, update.row["losses"]):
            self._node.runs.queues.requeue_lost(update, self.run.worker)
        else:
            if result.effect == "none" and not result.error and not self.call["writes"]:
                update.set(claim=None)  # A look-up is always run afresh.
            update.finish(result)
            if result.error:  # A call may have been settled while the other rows ran.
                adopt_settled_calls(self.settings, self.store, update)

    def _interrupted(self, result: Result, losses: int) -> bool:
        """By a shutdown, an outage of the database, or the last actions of a worker that was given up."""
        if result.error is None or result.error.step is not None:
            return False
        code = result.error.code
        return code in ("fenced", "store_unavailable") or (
            code_info(code).retry == "service" and 0 < losses < 5
        )
