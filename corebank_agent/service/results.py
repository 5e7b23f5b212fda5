"""Results that the service makes itself, for a run that is unfinished, cancelled or lost."""

from __future__ import annotations

import logging
import re
from typing import Any

from corebank_agent.control.journal import Entry, Journal
from corebank_agent.errors import CorebankError
from corebank_agent.evidence.ledger import Ledger
from corebank_agent.evidence.reader import Run as Evidence
from corebank_agent.evidence.redaction import Redactor
from corebank_agent.replay.result import Error, Result
from corebank_agent.service.models import Progress, Run, kind_of
from corebank_agent.service.run_update import RunUpdate
from corebank_agent.service.store import Store
from corebank_agent.service.workflow_records import WorkflowRecords, effect_so_far
from corebank_agent.settings import Settings

_log = logging.getLogger(__name__)

_WAITING = {
    "approval": ("approval_required", "An operator must approve this write. Nothing has been sent."),
    "question": ("answer_required", "An operator must answer a question."),
}
_HELD = ("operator_required", "An operator has been asked to look at the session.")
_HOW_TO_GO_ON = {
    "replay": "Run the command again.",
    "workflow": "Run the command again, with the same idempotency key.",
    "discovery": "Start the discovery again. Its moves so far are in its evidence.",
}


def answer_for(run: Run) -> Result:
    """The run's result or, until there is one, how far it has come."""
    if run.result is not None:
        return run.result
    known: dict[str, Any] = {"capability": run.capability, "run_id": run.run_id, "state": run.state}
    known["inputs"] = run.inputs
    if run.state != "waiting":
        return Progress(status="running", **known)
    code, message = _WAITING.get(run.waiting_for or "", _HELD)
    error = Error(code=code, message=f"{message} The run goes on afterwards: collect its result by run_id.")
    may_have_written = run.kind == "workflow" and run.attempt > 1
    known["effect"] = "none" if run.waiting_for == "approval" and not may_have_written else None
    return Progress(status="needs_human", waiting_for=run.waiting_for, error=error, **known)


def failed(capability: str, run_id: str, code: str, message: str, step: str | None = None) -> Result:
    error = Error(code=code, message=message, step=step)
    return Result(status="failed", capability=capability, run_id=run_id, error=error)


def warned(result: Result, *warnings: str) -> Result:
    return result.model_copy(update={"warnings": [*result.warnings, *warnings]})


def cancelled(capability: str, run_id: str, by: str) -> Result:
    return failed(capability, run_id, "cancelled", f"{by} cancelled the run. Nothing was written.")


def cancel(settings: Settings, store: Store, run_id: str, by: str) -> None:
    """Ask a run's host to stop it, or end it now if it has none."""
    with store.update(run_id) as update:
        row = update.row
        if row["state"] != "done" and row["cancelled_by"] is None:
            update.set(cancelled_by=by)
            update.event("cancel_requested", by=by)
            # A lost worker may have left an intent to write, which the next attempt must look for.
            if row["worker"] is None and not (row["losses"] and row["state"] == "queued"):
                finish_cancelled(settings, update)


def finish_cancelled(settings: Settings, update: RunUpdate) -> None:
    by = update.row["cancelled_by"]
    result = with_its_calls(update, cancelled(update.row["capability"], update.run_id, by))
    update.finish(put_in_evidence(settings, result, "cancelled", by))


def with_its_calls(update: RunUpdate, result: Result) -> Result:
    """A workflow that is ended from outside may have written in an earlier attempt."""
    if kind_of(update.run_id) != "workflow" or result.error is None:
        return result
    if (effect := effect_so_far(update.connection, update.run_id)) == "none":
        return result
    message = re.sub(
        r"Nothing was \w+\.", "Its rows say what had been written by then.", result.error.message
    )
    return result.model_copy(
        update={"effect": effect, "error": result.error.model_copy(update={"message": message})}
    )


def end_lost(settings: Settings, store: Store, journal: Journal, run_id: str) -> None:
    """End a pinned run whose process has died."""
    if (run := store.run(run_id)).state == "done":
        return
    for call in WorkflowRecords(store, run_id).unfinished_calls() if run.kind == "workflow" else ():
        if call["worker"] in (
            None,
            run.worker,
        ):  # Any other belongs to a process that has taken the run over.
            end_lost(settings, store, journal, call["run_id"])
    if journal.fence(run_id):
        result = lost_in_a_write(run, journal.entry(run_id))
    else:
        message = "The process that held this run stopped before the run had ended. Nothing was written."
        result = failed(run.capability, run_id, "worker_lost", f"{message} {_HOW_TO_GO_ON[run.kind]}")
    with store.update(run_id) as update:
        if update.row["state"] != "done" and (run.kind != "workflow" or update.row["attempt"] == run.attempt):
            result = with_its_calls(update, result)
            sealed = result.evidence is not None
            update.finish(result if sealed else put_in_evidence(settings, result, "abandoned", "automation"))


def lost_in_a_write(run: Run, entry: Entry | None) -> Result:
    """If the worker saw the write's result before it was lost, the journal has that result."""
    if entry is not None and entry.result is not None:
        return Result.model_validate(entry.result)
    message = (
        "The worker was lost after it had recorded its intent to write, so the write may or may not have "
        "been made. It will not be sent again. Look in the application, then settle the run."
    )
    error = Error(code="effect_unknown", message=message, step=entry.step if entry else None)
    return Result(
        status="needs_human", capability=run.capability, run_id=run.run_id, error=error, effect="unknown"
    )


def note_in_evidence(settings: Settings, run_id: str, kind: str, actor: str, **fields: Any) -> None:
    """Append a row to the evidence of a run that waits without a session, and seal the evidence again."""
    ledger = Ledger(settings, run_id, Redactor())
    ledger.row(kind, actor=actor, **fields)
    ledger.close(Evidence(ledger.folder).record)


def put_in_evidence(settings: Settings, result: Result, kind: str, actor: str, **fields: Any) -> Result:
    """Append a result to the run's evidence, and seal the evidence again."""
    try:
        ledger = Ledger(settings, result.run_id, Redactor())
        result = result.model_copy(update={"evidence": ledger.relative})
        # Outputs are left out, because only the run's own redactor knew which of them are sensitive.
        stored = result.model_dump(mode="json") | {"outputs": None, "outcome": None}
        ledger.row(kind, actor=actor, status=result.status, effect=result.effect, **fields)
        ledger.close(Evidence(ledger.folder).record | {"capability": result.capability, "result": stored})
    except CorebankError as error:
        _log.error("%s: %s", result.run_id, error.message)
        return warned(result, error.message)
    return result
