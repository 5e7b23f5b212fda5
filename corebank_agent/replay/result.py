"""How a run ended. This object is the same from the shell, Python, HTTP and MCP."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

Status = Literal["success", "business_outcome", "failed", "needs_human"]
Effect = Literal["none", "verified", "refused", "unknown"]

EXIT_CODES: dict[Status, int] = {"success": 0, "business_outcome": 0, "failed": 1, "needs_human": 2}


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class BusinessOutcome(_Part):
    code: str
    data: dict[str, Any]


class Error(_Part):
    code: str
    message: str
    step: str | None = None
    wanted: str | None = None
    found: str | None = None


class Drift(_Part):
    score: float = 0.0
    strategies: dict[str, int] = {}


class Write(_Part):
    """One write of a run. `by` is `automation`, `planner` or `person:NAME`."""

    step: str
    by: str
    request: str | None = None
    effect: Effect = "unknown"
    verified_by: str | None = None


class RowEnding(_Part):
    """How one row of a workflow's for_each ended. `runs` and `outcomes` are by the id of a step."""

    step: str
    row: int
    key: str
    status: Status
    outputs: dict[str, Any] | None = None
    outcome: BusinessOutcome | None = None
    error: Error | None = None
    effect: Effect = "none"
    runs: dict[str, str] = {}
    outcomes: dict[str, str] = {}


class Result(_Part):
    status: Status
    capability: str
    run_id: str
    outputs: dict[str, Any] | None = None
    outcome: BusinessOutcome | None = None
    error: Error | None = None
    effect: Effect = "none"
    drift: Drift = Drift()
    duration_ms: int = 0
    evidence: str | None = None
    warnings: list[str] = []
    would_send: dict[str, Any] | None = None
    verified_by: str | None = None
    writes: list[Write] = []
    inputs: dict[str, str] | None = Field(
        default=None, description="As they were really used, after any edit. Sensitive ones are hidden."
    )
    # Only a workflow's result has these: its rows, and the run of each step outside a for_each.
    rows: list[RowEnding] | None = Field(default=None, exclude_if=lambda rows: rows is None)
    runs: dict[str, str] | None = Field(default=None, exclude_if=lambda runs: runs is None)
