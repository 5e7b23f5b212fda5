"""A workflow's result, and the part of it that its evidence keeps."""

from __future__ import annotations

from typing import Any

from corebank_agent.replay.result import Result
from corebank_agent.workflow.interpreter import Interpreter, Walk
from corebank_agent.workflow.write_list import WriteList


def result_of(interpreter: Interpreter | None, walk: Walk, listed: WriteList | None) -> Result:
    """Whoever stores the calls adds the run's name and its effect."""
    result = Result(
        status=walk.status, capability="", run_id="", outcome=walk.outcome, error=walk.error, rows=[]
    )
    found: dict[str, Any] = {"would_send": listed and listed.shown()}
    if interpreter:
        if walk.status == "success":
            found["outputs"] = interpreter.outputs(interpreter.program.source.outputs, walk)
        found |= {"rows": interpreter.rows, "warnings": interpreter.warnings, "writes": interpreter.writes}
        found |= {
            "drift": interpreter.drift,
            "runs": {step: each.run_id for step, each in walk.results.items()},
        }
    return result.model_copy(update=found)


def for_evidence(result: Result) -> dict[str, Any]:
    """No value is kept: each is in the evidence of its own call, whose run knew which are sensitive.

    The trace lists every call, so the writes and the rows that succeeded are not listed again.
    """
    result = result.model_copy(update={"rows": [row for row in result.rows or () if row.status != "success"]})
    values = {"key": True, "outputs": True, "outcome": {"data"}, "error": {"message", "wanted", "found"}}
    left_out: dict[str, Any] = {"outputs": True, "outcome": {"data"}, "would_send": {"writes", "total"}}
    left_out |= {"writes": True, "rows": {"__all__": values}}
    return result.model_dump(mode="json", exclude=left_out)
