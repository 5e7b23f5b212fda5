"""Learns how the boxes that no step sets must stand, when a form is sent or a list is read."""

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
from corebank_agent.screen.snapshot import Frame, Node
from corebank_agent.screen.ticks import SEVERAL_ROWS, cell_in_a_list, choices_in, ticks_in


def usual_ticks(trail: Trail, index: int, samples: Samples, hides: Callable[[str], bool]) -> dict[str, bool]:
    """Those that were alike for every example."""
    step, frame = trail[index].step, samples[0].frame(trail[index].planned.frame)
    here = [each for each in trail[:index] if each.node and each.node.frame.document == frame.document]
    filled = [each.node for each in here if each.node and each.step.fills]
    if isinstance(step.action, ReadTable):
        boxes = _filters(frame, samples)
    elif step.risk == "safe" or not filled:
        return {}
    elif by_input := [each for each in here if _ticks_by_input(each, samples[0])]:
        one_row = len(by_input) == 1 and by_input[0].step.action.type == "check"
        boxes = {SEVERAL_ROWS} if one_row else set()
    else:
        boxes = _presets(frame, filled, samples)
    chosen = {layout.name_of(each) for each in filled}
    if any(each.role == "radio" for each in filled):
        chosen |= {layout.name_of(each) for each in frame.root.find("radio")}

    def standing(seen: ScreenSample) -> dict[str, bool]:
        ticks = {name: each for name, each in ticks_in(seen.frame(frame.name)).items() if name in boxes}
        currencies = _currencies(seen, frame.name, chosen) if step.risk != "safe" else ()
        return ticks | dict.fromkeys(currencies, True)

    first, *rest = map(standing, samples)
    alike = (each for each in first.items() if all(each in other.items() for other in rest))
    return {
        name: ticked
        for name, ticked in alike
        if name not in chosen and not hides(name) and (name, ticked) != (SEVERAL_ROWS, True)
    }


def _filters(frame: Frame, samples: Samples) -> set[str]:
    """The boxes that may narrow a list. In a record's editor they are the record's own."""
    boxes = list(frame.root.find("checkbox", "radio"))
    if not frame.is_desktop:
        boxes = [each for each in boxes if not (each.extra.get("posts") or cell_in_a_list(each))]
    is_known = frame.is_desktop or len(samples) > 1
    return set(map(layout.name_of, boxes)) if is_known and not any(map(holds_a_record, boxes)) else set()


def _presets(frame: Frame, filled: Sequence[Node], samples: Samples) -> set[str]:
    """The boxes that go with the fields that were filled. A page sends one form, and a window any."""
    if holds_a_record(filled[0]) or not (frame.is_desktop or _is_a_new_entry(filled, samples)):
        return set()
    forms = {each.extra.get("form") for each in filled}
    boxes = frame.root.find("checkbox", "radio")
    return {layout.name_of(each) for each in boxes if frame.is_desktop or each.extra.get("form") in forms}


def _ticks_by_input(taken: Taken, seen: ScreenSample) -> bool:
    """Whether an input says which boxes this step ticks, so that it may tick any."""
    ticks = taken.step.action.type == "rows" or (taken.node is not None and taken.node.role == "checkbox")
    return ticks and any(seen.bindings.type_of(name) != "boolean" for name in taken.planned.inputs)


def _is_a_new_entry(filled: Sequence[Node], samples: Samples) -> bool:
    """Whether the form came with no more than an amount, and a second example can show which boxes vary."""
    typed_into = (each for each in filled if each.role == "textbox")
    return len(samples) > 1 and all(is_nothing(each.value) or layout.is_figure(each) for each in typed_into)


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
