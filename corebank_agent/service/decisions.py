"""What operators decide: whether a write goes ahead, and what became of one whose effect is unknown."""

from __future__ import annotations

from collections.abc import Mapping

from corebank_agent.control.identity import identity
from corebank_agent.control.journal import Journal, Settled
from corebank_agent.errors import CorebankError
from corebank_agent.replay.result import Result
from corebank_agent.service import results
from corebank_agent.service.calls import checked_inputs, shown_inputs
from corebank_agent.service.models import Intervention, Kind, Principal, kind_of
from corebank_agent.service.runs import Runs
from corebank_agent.service.workflow_settlement import adopt_settled_calls


class Decisions:
    """Every method blocks."""

    def __init__(self, runs: Runs, journal: Journal) -> None:
        self._runs = runs
        self._store = runs.store
        self._journal = journal

    def approve(self, who: Principal, intervention_id: str, note: str = "") -> Intervention:
        """With its last approval, the run goes on. One that gave up its session is queued again."""
        asked = self.require_open(intervention_id, "approval")
        if identity(asked.caller) == identity(who.name) and not asked.detail.get("caller_may_approve"):
            message = f"{who.name} asked for this write, so someone else must approve it."
            raise CorebankError("own_request", message)
        with self._store.update(asked.run_id) as update:
            if update.answer(asked.id, who.name, "approved", note) and update.row["worker"] is None:
                self._runs.queues.enqueue(update)
        self._runs.queues.wake()
        return self._store.intervention(asked.id)

    def edit(
        self, who: Principal, intervention_id: str, inputs: Mapping[str, object], note: str = ""
    ) -> Intervention:
        """Replace some inputs. The run starts over with every check, and asks for approval again."""
        asked = self.require_open(intervention_id, "approval")
        if kind_of(asked.run_id) != "replay":
            raise CorebankError("intervention_mismatch", "Only the inputs of a replay can be edited.")
        if self._store.run(asked.run_id).parent:
            raise CorebankError("intervention_mismatch", "This call's inputs come from its workflow.")
        if asked.detail.get("hold_seconds"):
            raise CorebankError("intervention_mismatch", "This run has written, so its inputs cannot change.")
        capability = self._runs.capability_of(who, self._store.call(asked.run_id))
        with self._store.update(asked.run_id) as update:
            call = self._store.vault.open(update.row["call"])
            edited = checked_inputs(capability, {**call["inputs"], **inputs})
            names = [name for name in capability.inputs if edited.get(name) != call["inputs"].get(name)]
            if not names:
                raise CorebankError("input_validation_failed", "These inputs are the same as before.")
            update.answer(asked.id, who.name, "edited", note)
            shown = shown_inputs(capability, edited)
            changes = [[name, call["shown"].get(name, "blank"), shown.get(name, "blank")] for name in names]
            edits = [*call.get("edits", ()), {"by": who.name, "inputs": names, "changes": changes}]
            before = {"card": asked.id, "call": call}  # It comes back if the application refuses the edit.
            call = call | {"inputs": edited, "shown": shown, "edits": edits, "before_edit": before}
            results.note_in_evidence(self._runs.settings, asked.run_id, "edited", who.name, changes=changes)
            update.set(call=self._store.vault.seal(call))
            update.event("inputs_edited", by=who.name, inputs=names)
            self._runs.queues.enqueue(update)
        self._runs.queues.wake()
        return self._store.intervention(asked.id)

    def decline(self, who: Principal, intervention_id: str, note: str = "") -> Intervention:
        asked = self.require_open(intervention_id, "approval")
        message = f"{who.name} declined the write. Nothing was sent." + (f" Note: {note}" if note else "")
        result = results.failed(asked.capability, asked.run_id, "approval_declined", message, asked.step)
        result = result.model_copy(update={"status": "needs_human"})  # as when it is declined at the shell
        with self._store.update(asked.run_id) as update:
            update.answer(asked.id, who.name, "declined", note)
            if update.row["worker"] is None:  # A run that kept its session ends by itself.
                result = results.with_its_calls(update, result)
                update.finish(
                    results.put_in_evidence(self._runs.settings, result, "declined", who.name, note=note)
                )
        return self._store.intervention(asked.id)

    def settle(self, who: Principal, intervention_id: str, effect: Settled, reason: str) -> Intervention:
        """Record what the application's own records show. After `none`, the key may run again."""
        asked = self.require_open(intervention_id, "unknown_effect")
        self._journal.settle(self.writer(asked), effect, who.name, reason)
        if result := self.adopt_settlement(asked):
            results.put_in_evidence(self._runs.settings, result, "settled", who.name, reason=reason)
        return self._store.intervention(asked.id)

    def adopt_settlement(self, asked: Intervention) -> Result | None:
        """Close an unknown effect that a person, a read-back or a late worker has settled in the journal."""
        entry = self._journal.entry(self.writer(asked))
        if entry is None or entry.result is None or entry.effect == "unknown":
            return None
        result = Result.model_validate(entry.result)
        try:
            with self._store.update(asked.run_id) as update:
                update.answer(asked.id, entry.settled_by or "automation", entry.effect, entry.reason or "")
                earlier = self._store.vault.open(update.row["result"])
                if kind_of(asked.run_id) == "discovery":  # A write that was made does not make it a success.
                    result = Result.model_validate(
                        earlier | {"effect": result.effect, "warnings": result.warnings}
                    )
                update.set_result(result.model_copy(update={"evidence": earlier["evidence"]}))
        except CorebankError as error:
            if error.code != "intervention_closed":
                raise
        if parent := self._store.run(asked.run_id).parent:
            with self._store.update(parent) as update:
                adopt_settled_calls(self._runs.settings, self._store, update)
        return result

    def writer(self, asked: Intervention) -> str:
        """The id of the run that wrote, which is another run if the key was first used at a shell."""
        result = self._store.run(asked.run_id).result
        return result.run_id if result else asked.run_id

    def require_open(self, intervention_id: str, kind: Kind) -> Intervention:
        asked = self._store.intervention(intervention_id)
        if asked.kind != kind:
            raise CorebankError(
                "intervention_mismatch", f"{asked.id} is of the kind {asked.kind}, not {kind}."
            )
        if asked.state != "open":
            raise CorebankError("intervention_closed", f"{asked.id} has already been {asked.state}.")
        return asked
