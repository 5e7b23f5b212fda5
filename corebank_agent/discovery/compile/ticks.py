"""Learns how the boxes that no step sets must stand, when a window's form is sent or its list is read."""

from __future__ import annotations

from collections.abc import Callable

from corebank_agent.capability.schema import ReadTable
from corebank_agent.discovery.risk import holds_a_record
from corebank_agent.discovery.sample import Samples
from corebank_agent.discovery.trail import Trail
from corebank_agent.screen import layout
from corebank_agent.screen.ticks import ticks_in


def usual_ticks(trail: Trail, index: int, samples: Samples, hides: Callable[[str], bool]) -> dict[str, bool]:
    """Those that were alike for every example. In a record's editor they are the record's own."""
    taken = trail[index]
    if not (taken.step.writes or isinstance(taken.step.action, ReadTable)):
        return {}
    frame = samples[0].frame(taken.planned.frame)
    fills = (each.node for each in trail[:index] if each.step.fills)
    filled = [each for each in fills if each and each.frame.document == frame.document]
    boxes = frame.root.find("checkbox", "radio")
    if any(map(holds_a_record, filled[:1] if taken.step.writes else boxes)) or (
        taken.step.writes and not filled
    ):
        return {}
    chosen = {layout.name_of(each) for each in filled}
    if any(each.role == "radio" for each in filled):
        chosen |= {layout.name_of(each) for each in frame.root.find("radio")}
    first, *others = (ticks_in(each.frame(frame.name)) for each in samples)
    alike = (each for each in first.items() if all(each in other.items() for other in others))
    return {name: ticked for name, ticked in alike if name not in chosen and not hides(name)}
