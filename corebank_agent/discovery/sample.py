"""A screen as it looked with one of the task's examples."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from corebank_agent.capability.schema import Check
from corebank_agent.discovery.trail import Taken
from corebank_agent.screen.conditions import passes
from corebank_agent.screen.snapshot import Frame, Snapshot
from corebank_agent.screen.templates import Bindings


@dataclass(frozen=True)
class ScreenSample:
    """One screen with one example's inputs. `earlier` are the steps that led to it."""

    snapshot: Snapshot
    bindings: Bindings
    earlier: Sequence[Taken]

    def frame(self, name: str) -> Frame:
        return next(
            (frame for frame in self.snapshot.frames if frame.name == name and frame.data), Frame(name)
        )

    def passes(self, check: Check) -> bool:
        return passes(check, self.snapshot, self.bindings)


Samples = Sequence[ScreenSample]


def passes_all(check: Check, samples: Samples) -> bool:
    return all(each.passes(check) for each in samples)


def passes_any(check: Check, samples: Samples) -> bool:
    return any(each.passes(check) for each in samples)
