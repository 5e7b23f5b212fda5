"""Learns how the boxes that no step sets must stand, when a form is sent or a window's list is read."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from corebank_agent.capability.currencies import is_currency_mark
from corebank_agent.capability.input_tables import amounts_in
from corebank_agent.capability.schema import ReadTable
from corebank_agent.discovery.risk import holds_a_record
from corebank_agent.discovery.sample import Samples, ScreenSample
from corebank_agent.discovery.trail import Taken, Trail
from corebank_agent.screen import layout
from corebank_agent.screen.entry_lists import is_nothing
from corebank_agent.screen.snapshot import Node
from corebank_agent.screen.ticks import choices_in, ticks_in


def usual_ticks(trail: Trail, index: int, samples: Samples, hides: Callable[[str], bool]) -> dict[str, bool]:
    """Those that were alike for every example. In a record's editor they are the record's own."""
    taken, frame = trail[index], samples[0].frame(trail[index].planned.frame)
    fills = (each.node for each in trail[:index] if each.step.fills)
    filled = [each for each in fills if each and each.frame.document == frame.document]
    if frame.is_desktop and isinstance(taken.step.action, ReadTable):
        is_own = any(map(holds_a_record, frame.root.find("checkbox", "radio")))
    elif taken.step.risk == "safe" or not filled:
        return {}
    else:
        is_own = holds_a_record(filled[0]) or not (frame.is_desktop or _is_a_new_entry(filled, samples))
    chosen = {layout.name_of(each) for each in filled}
    if any(each.role == "radio" for each in filled):
        chosen |= {layout.name_of(each) for each in frame.root.find("radio")}
    is_own |= any(_ticks_by_input(each, samples[0]) for each in trail[:index])
    # A page may have several forms, and only the one that was filled in is sent.
    forms = {each.extra.get("form") for each in filled}
    others = (each for each in frame.nodes if "form" in each.extra and each.extra["form"] not in forms)
    chosen |= set() if frame.is_desktop else set(map(layout.name_of, others))

    def standing(seen: ScreenSample) -> dict[str, bool]:
        boxes = {} if is_own else ticks_in(seen.frame(frame.name))
        currencies = _currencies(seen, frame.name, chosen) if taken.step.risk != "safe" else ()
        return boxes | dict.fromkeys(currencies, True)

    first, *rest = map(standing, samples)
    alike = (each for each in first.items() if all(each in other.items() for other in rest))
    return {name: ticked for name, ticked in alike if name not in chosen and not hides(name)}


def _ticks_by_input(taken: Taken, seen: ScreenSample) -> bool:
    """Whether an input says which boxes this step ticks, so that it may tick any."""
    ticks = taken.step.action.type == "rows" or (taken.node is not None and taken.node.role == "checkbox")
    return ticks and any(seen.bindings.type_of(name) != "boolean" for name in taken.planned.inputs)


def _is_a_new_entry(filled: Sequence[Node], samples: Samples) -> bool:
    """Whether the form came blank, and a second example can show which of its boxes vary."""
    return len(samples) > 1 and all(is_nothing(each.value) for each in filled if each.role == "textbox")


def _currencies(seen: ScreenSample, frame: str, chosen: set[str]) -> Iterator[str]:
    """The choices that say in which currency an amount is meant."""
    bindings = seen.bindings
    for name, node in choices_in(seen.frame(frame)).items():
        marks = [each for each in node.extra.get("options", ()) if _names_a_currency(each, bindings.locale)]
        is_preset = layout.name_of(node) not in chosen and amounts_in(bindings.inputs, bindings.specs)
        if is_preset and node.value in marks and len(marks) > 1:
            yield name


def _names_a_currency(text: str, locale: str) -> bool:
    return any(is_currency_mark(word, locale) for word in text.replace("(", " ").replace(")", " ").split())
