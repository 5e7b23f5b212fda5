"""Results that the service gives by itself, when no session is there to give one."""

from __future__ import annotations

import logging
from typing import Any

from corebank_agent.control.journal import Entry
from corebank_agent.errors import CorebankError
from corebank_agent.evidence.ledger import Ledger
from corebank_agent.evidence.reader import Run as Evidence
from corebank_agent.evidence.redaction import Redactor
from corebank_agent.replay.result import Error, Result
from corebank_agent.service.models import Progress, Run
from corebank_agent.settings import Settings

_log = logging.getLogger(__name__)

_WAITING = {
    "approval": ("approval_required", "An operator must approve this write. Nothing has been sent."),
    "question": ("answer_required", "An operator must answer a question."),
}
_HELD = ("operator_required", "An operator has been asked to look at the session.")


def answer_for(run: Run) -> Result:
    """The run's result or, until there is one, how far it has come."""
    if run.result is not None:
        return run.result
    known: dict[str, Any] = {"capability": run.capability, "run_id": run.run_id, "state": run.state}
    if run.state != "waiting":
        return Progress(status="running", **known)
    code, message = _WAITING.get(run.waiting_for or "", _HELD)
    error = Error(code=code, message=f"{message} The run goes on afterwards: collect its result by run_id.")
    known["effect"] = "none" if run.waiting_for == "approval" else None
    return Progress(status="needs_human", waiting_for=run.waiting_for, error=error, **known)


def failed(capability: str, run_id: str, code: str, message: str, step: str | None = None) -> Result:
    error = Error(code=code, message=message, step=step)
    return Result(status="failed", capability=capability, run_id=run_id, error=error)


def cancelled(capability: str, run_id: str, by: str) -> Result:
    return failed(capability, run_id, "cancelled", f"{by} cancelled the run. Nothing was written.")


def lost_in_a_write(run: Run, entry: Entry | None) -> Result:
    """The worker may have seen the end before it was lost, and then the journal has it."""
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


def put_in_evidence(settings: Settings, result: Result, kind: str, actor: str, **fields: Any) -> Result:
    """Add an ending to the run's chain and seal it again."""
    try:
        ledger = Ledger(settings, result.run_id, Redactor())
        result = result.model_copy(update={"evidence": ledger.relative})
        # Outputs are left out, because only the run's own redactor knew which of them are sensitive.
        told = result.model_dump(mode="json") | {"outputs": None, "outcome": None}
        ledger.row(kind, actor=actor, status=result.status, effect=result.effect, **fields)
        ledger.close(Evidence(ledger.folder).record | {"capability": result.capability, "result": told})
    except CorebankError as error:
        _log.error("%s: %s", result.run_id, error.message)
        return result.model_copy(update={"warnings": [*result.warnings, error.message]})
    return result
