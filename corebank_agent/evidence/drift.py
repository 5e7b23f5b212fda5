"""Drift across past replays: which steps stopped, or found their target by a weaker rung than recorded."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from corebank_agent.capability.schema import RUNGS
from corebank_agent.errors import code_info

_RANKS: dict[str, int] = {rung: rank for rank, rung in enumerate(RUNGS)}


@dataclass
class StepDrift:
    capability: str
    deployment: str | None
    step: str
    recorded: str | None = None
    runs: int = 0
    slipped: Counter[str] = field(default_factory=Counter)
    stopped: Counter[str] = field(default_factory=Counter)
    since: str | None = None
    last_run: str | None = None
    still: bool = False
    """It drifted or stopped in the latest run that reached it."""


def drifting_steps(records: Iterable[dict[str, Any]]) -> list[StepDrift]:
    """The steps that ever drifted or stopped. Those that still do come first, then the most frequent."""
    steps: dict[tuple[str, str | None, str], StepDrift] = {}
    for record in sorted(records, key=lambda record: str(record.get("started_at"))):
        rungs = {use["step"]: use for use in sorted(record.get("rungs") or (), key=_rungs_fallen)}
        stops = _stop_in(record)
        for name in rungs.keys() | stops.keys():
            key = str(record.get("capability")), record.get("deployment"), name
            step = steps.setdefault(key, StepDrift(*key))
            use = rungs.get(name, {})
            step.runs += 1
            step.recorded = use.get("recorded", step.recorded)
            step.still = _rungs_fallen(use) > 0 or name in stops
            if _rungs_fallen(use) > 0:
                step.slipped[use["rung"]] += 1
            if name in stops:
                step.stopped[stops[name]] += 1
            if step.still:
                step.since = step.since or record.get("started_at")
                step.last_run = record.get("run_id")
    return sorted(
        (step for step in steps.values() if step.slipped or step.stopped),
        key=lambda step: (not step.still, -(step.slipped + step.stopped).total(), step.capability, step.step),
    )


def _rungs_fallen(use: dict[str, Any]) -> int:
    return _RANKS.get(use.get("rung", ""), 0) - _RANKS.get(use.get("recorded", ""), 0)


def _stop_in(record: dict[str, Any]) -> dict[str, str]:
    result = record.get("result") or {}
    error = result.get("error") or {}
    if result.get("status") != "needs_human" or not error.get("step"):
        return {}
    return {} if code_info(error["code"]).decision else {error["step"]: error["code"]}
