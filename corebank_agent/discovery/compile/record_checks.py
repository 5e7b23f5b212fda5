"""Derives the checks that tie a screen to the requested record: the places where it shows the inputs."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from corebank_agent.capability.schema import Check, GridAnchor, TextCheck, TitleCheck, ValueCheck
from corebank_agent.discovery.compile.generalize import generalized_check
from corebank_agent.discovery.compile.record_data import RecordData, RecordTexts
from corebank_agent.discovery.compile.screens import messages, shown_in, wording
from corebank_agent.discovery.sample import Samples, ScreenSample, passes_all
from corebank_agent.discovery.trail import before_any_input
from corebank_agent.screen import describe, layout
from corebank_agent.screen.conditions import holds, template_in
from corebank_agent.screen.places import Place, places_and_fields, record_cells
from corebank_agent.screen.sections import sections_around
from corebank_agent.screen.snapshot import FIELDS, Frame, Node
from corebank_agent.screen.templates import generalize, inputs_in, pieces


def record_checks(
    samples: Samples, hides: Callable[[str], bool], data: RecordData | None = None
) -> list[Check]:
    """Every place where the screen shows an input, with all of the examples."""
    first = samples[0]
    own = data.common_to(samples) if data else RecordTexts()
    found = [
        generalized_check(check, own)
        for frame in first.snapshot.since(before_any_input(first.earlier))
        for check in (*_shown_in_places(frame, samples), *_shown_in_prose(frame, samples))
    ]
    return [
        check
        for check in dict.fromkeys(found)
        if not hides(template_in(check))
        and passes_all(check, samples)
        and not all(_listed_from_the_start(check, each) for each in samples)
    ]


def _shown_in_places(frame: Frame, samples: Samples) -> Iterator[Check]:
    first = samples[0]
    slots: list[tuple[Node, Place | None]] = [(place.slot, place) for place in places_and_fields(frame)]
    for slot, place in [*slots, *((cell, None) for cell in record_cells(frame, 200))]:
        template = first.bindings.template_of(layout.slot_text(slot))
        if not inputs_in(template) or _just_typed(slot, first):
            continue
        anchor = place.anchor if place else _row_anchor(slot, first)
        if anchor is None:
            continue
        sections = [wording(name, frame, first.bindings) for name in sections_around(slot)[:1]]
        for container in (None, *sections):
            check = ValueCheck(at=anchor, shows=template, frame=frame.name, container=container)
            shown = ((each.bindings, text) for each in samples for text in shown_in(each, check)[:1])
            texts = [bindings.template_of(text) for bindings, text in shown]
            shape = generalize(list(filter(inputs_in, texts)) or [template])
            forms = [_up_to_last_input(shape)] if inputs_in(shape) and place else []
            # One word before a date is most likely its weekday, which another date will not have.
            dated = re.match(r"[^\W\d]+\.?,? \{(\w+)\}", shape)
            forms = [] if dated and first.bindings.type_of(dated[1]) in ("date", "datetime") else forms
            checks = (check.replace(shows=form) for form in (*forms, describe.around_inputs(template)))
            if found := next((each for each in checks if passes_all(each, samples)), None):
                yield found
                break


def _row_anchor(cell: Node, sample: ScreenSample) -> GridAnchor | None:
    """Prefer a key that is only an input, or has a wildcard, to one with this record's other words."""
    anchors = (each for each in describe.grid_anchors(cell, sample.bindings, by_input=True) if each.column)
    return min(anchors, key=lambda each: "*" not in each.key and len(pieces(each.key)) > 1, default=None)


def _shown_in_prose(frame: Frame, samples: Samples) -> Iterator[Check]:
    frames = [(each.frame(frame.name), each.bindings) for each in samples]
    said = ([wording(node.name, here, bindings) for node in messages(here)] for here, bindings in frames)
    texts = [list(filter(inputs_in, each)) for each in said]
    for nth, text in enumerate(texts[0]):
        for shape in (generalize([each[nth] for each in texts if nth < len(each)]), text):
            if inputs_in(shape):
                yield TextCheck(text=_up_to_last_input(shape), frame=frame.name)
                break
    titles = [wording(here.title, here, bindings) for here, bindings in frames]
    if inputs_in(shape := generalize(titles)):
        yield TitleCheck(title=_up_to_last_input(shape), frame=frame.name)


def _up_to_last_input(template: str) -> str:
    """Keep a template up to its last input, with `*` for whatever follows."""
    template = describe.without_numbers(template)
    end = max(found.end() for found in re.finditer(r"(?<!\\)\{\w+\}", template))
    return template[:end] + ("*" if template[end:] else "")


def _just_typed(node: Node, sample: ScreenSample) -> bool:
    """A field that the run typed into, or the same search box echoed on the next page, proves nothing."""
    steps = [taken.node for taken in sample.earlier if taken.node]
    for n, typed in enumerate(steps):
        sender = next((each for each in steps[n:] if each.role == "button"), None)
        for field in node.find(typed.role) if typed.role in FIELDS else ():
            form, css = field.extra.get("form"), field.extra.get("css")
            in_form = (each for each in field.frame.nodes if each.extra.get("form") == form)
            buttons = {each.name for each in in_form if each.role == "button"}
            resent = sender is None or field.frame.document == typed.frame.document or sender.name in buttons
            if resent and (layout.name_of(field), css) == (layout.name_of(typed), typed.extra.get("css")):
                return True
    return False


def _listed_from_the_start(check: Check, sample: ScreenSample) -> bool:
    """A row that was listed before any input was entered does not identify the record."""
    first = before_any_input(sample.earlier) or sample.snapshot
    return (
        isinstance(check, ValueCheck)
        and isinstance(check.at, GridAnchor)
        and any(frame.document == sample.frame(check.frame).document for frame in first.frames)
        and holds(check, first, sample.bindings)
    )
