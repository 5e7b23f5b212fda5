"""What a discovery has observed. It is saved on failure, so that a retry never repeats a write."""

from __future__ import annotations

from dataclasses import dataclass, field

from corebank_agent.capability.schema import Target
from corebank_agent.discovery.compile.rehearsal import Rehearsal
from corebank_agent.discovery.trail import Trail
from corebank_agent.screen.snapshot import Snapshot


@dataclass
class Refusal:
    """An `after_write` outcome whose example has been sent. With no `rehearsal`, its answer was not seen."""

    inputs: dict[str, str]
    rehearsal: Rehearsal | None


@dataclass
class Walk:
    """Everything learnt in the application, which cannot be observed again once the write is sent."""

    task: str
    inputs: dict[str, str]
    planner: str
    model: str | None
    trail: Trail = ()
    raised: set[int] = field(default_factory=set)
    guesses: set[int] = field(default_factory=set)
    background: set[str] = field(default_factory=set)
    unawaited: set[str] = field(default_factory=set)
    may_fail: set[str] = field(default_factory=set)
    usual_errors: set[str] = field(default_factory=set)
    usual_remarks: set[str] = field(default_factory=set)
    dismissed: dict[str, Target] = field(default_factory=dict)
    dismissal_sends: dict[str, list[str]] = field(default_factory=dict)
    unwritten: list[Snapshot] | None = None
    refusals: list[Refusal] = field(default_factory=list)
