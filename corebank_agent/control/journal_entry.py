"""One write as the journal reports it, and its result once it is settled or its own result is lost."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

Settled = Literal["verified", "refused", "none"]

_ERRORS = {
    "refused": ("write_refused", "The application refused the write."),
    "none": ("write_not_made", "The write was not made."),
}


@dataclass(frozen=True)
class Entry:
    run_id: str
    capability_id: str
    inputs: dict[str, Any] = field(repr=False)
    context: dict[str, Any] = field(repr=False)
    step: str | None
    running: bool
    result: dict[str, Any] | None = field(repr=False)
    effect: str
    settled_by: str | None
    reason: str | None
    note: dict[str, Any] = field(default_factory=dict, repr=False)


def settled_result(entry: Entry, effect: Settled, warning: str, found: dict[str, Any]) -> dict[str, Any]:
    """The run's effect is `verified` if any of its writes is, so that a later write cannot hide it."""
    result = entry.result or _result_of_lost_run(entry)
    result = result | {"outputs": result.get("outputs") if effect == "verified" else None} | found
    if "writes" in result:
        result["writes"] = [
            write | {"effect": effect} if write["effect"] == "unknown" else write
            for write in result["writes"]
        ]
    wrote = effect == "verified" or any(write["effect"] == "verified" for write in result.get("writes", ()))
    error = None
    if effect != "verified":
        code, message = _ERRORS[effect]
        if wrote:
            message += " Another write of this run was made, so its key will not run again."
        elif effect == "none":
            message += " Its key may run again."
        error = {"code": code, "message": message, "step": entry.step}
    return result | {
        "status": "failed" if error else "success",
        "run_id": entry.run_id,
        "effect": "verified" if wrote else effect,
        "outcome": None,
        "error": error,
        "warnings": [warning, *found.get("warnings", ())],
    }


def lost_result(capability: str, run_id: str, effect: str) -> dict[str, Any]:
    """The evidence has the outputs only in redacted form, so they cannot be given as an answer."""
    message = (
        f"This key was used by {run_id}, whose effect was {effect}, so nothing was sent now. That run's "
        f"inputs and result were lost with the journal. See `corebank show {run_id}`."
    )
    error = {"code": "result_lost", "message": message}
    return {
        "status": "needs_human",
        "capability": capability,
        "run_id": run_id,
        "effect": effect,
        "error": error,
    }


def _result_of_lost_run(entry: Entry) -> dict[str, Any]:
    """The note of the run's last intent says what became of its earlier writes."""
    result = {"capability": entry.context.get("capability", entry.capability_id)}
    if earlier := entry.note.get("writes"):
        listed = (earlier[-1]["step"], earlier[-1]["effect"]) == (entry.step, "unknown")
        result["writes"] = earlier if listed else [*earlier, {"step": entry.step, "effect": "unknown"}]
    return result
