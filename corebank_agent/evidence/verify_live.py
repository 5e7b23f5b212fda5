"""Whether a discovery was made by a real language model, judged by what its evidence records."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

from corebank_agent.evidence.reader import Run
from corebank_agent.evidence.verify import verify
from corebank_agent.settings import Settings

_STAND_IN = re.compile(r"(?<![a-z])(fake|mock(ed)?|scripted|stub(bed)?|test(ing)?)(?![a-z])")
_FASTEST_REAL_MS = 50


@dataclass(frozen=True)
class Liveness:
    faults: list[str]
    warnings: list[str]
    calls: int
    tokens: int
    models: list[str]


def verify_live(settings: Settings, run: Run) -> Liveness:
    verification = verify(settings, run)
    calls = run.rows_of("model_call")
    faults, warnings = list(verification.damage), []
    if (planner := run.record.get("planner")) != "llm":
        faults.append(
            f"Its planner was {planner}, not llm." if planner else "It is not a finished discovery."
        )
    elif not calls:
        faults.append("It records no call to a model.")
    rows_by_fault: dict[str, list[str]] = {}
    for call in calls:
        for fault in _faults_in(call):
            rows_by_fault.setdefault(fault, []).append(str(call.get("seq")))
    faults += [f"{fault} (row {', '.join(rows)})." for fault, rows in rows_by_fault.items()]
    if fast := [call for call in calls if _count(call, "latency_ms") < _FASTEST_REAL_MS]:
        warnings.append(
            f"{len(fast)} of {len(calls)} replies took under {_FASTEST_REAL_MS} ms: too fast for a model."
        )
    if not verification.damage and not verification.trusted:
        warnings.append("The key that signed this run is not trusted here, so its origin is not proven.")
    tokens = sum(_count(call, "prompt_tokens") + _count(call, "completion_tokens") for call in calls)
    models = sorted({f"{call.get('model')} at {call.get('provider')}" for call in calls})
    return Liveness(faults, warnings, len(calls), tokens, models)


def _faults_in(call: dict[str, Any]) -> list[str]:
    faults = [] if call.get("scripted") is False else ["The reply was scripted"]
    for field in ("model", "provider"):
        if not (name := str(call.get(field) or "").strip()):
            faults.append(f"The {field} is not named")
        elif _STAND_IN.search(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()):
            faults.append(f"The {field} {name!r} is a stand-in")
    if not call.get("request_id"):
        faults.append("There is no request id")
    if not (_count(call, "prompt_tokens") > 0 and _count(call, "completion_tokens") > 0):
        faults.append("No tokens were spent")
    return faults


def _count(call: dict[str, Any], field: str) -> int:
    value = call.get(field)
    return int(value) if isinstance(value, int | float) else 0
