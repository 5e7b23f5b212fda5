"""How far a run's targets fell below the rungs at which they were recorded."""

from __future__ import annotations

from collections.abc import Sequence

from corebank_agent.capability.schema import RUNGS, Rung


def drift_score(used: Sequence[tuple[Rung, Rung]]) -> float:
    """The mean fall over (rung, recorded) pairs: 0 if none fell, 1 if all fell to the last rung."""
    falls = [
        max(0, RUNGS.index(rung) - RUNGS.index(recorded)) / max(1, len(RUNGS) - 1 - RUNGS.index(recorded))
        for rung, recorded in used
    ]
    return round(sum(falls) / len(falls), 3) if falls else 0.0
