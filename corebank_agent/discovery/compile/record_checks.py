"""Derives the checks that tie a screen to the requested record: the places where it shows the inputs."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from corebank_agent.capability.schema import Check, GridAnchor, TextCheck, TitleCheck, ValueCheck
from corebank_agent.discovery.compile.generalize import generalized_check
from corebank_agent.discovery.compile.record_data import RecordData, RecordTexts
from corebank_agent.discovery.compile.screens import messages, wording
from corebank_agent.discovery.sample import Samples, ScreenSample, passes_all
from corebank_agent.discovery.trail import before_any_input
from corebank_agent.screen import describe, layout
from corebank_agent.screen.conditions import holds, shown_at, template_in
from corebank_agent.screen.places import Place, places_and_fields, record_cells
from corebank_agent.screen.resolver import Search
from corebank_agent.screen.sections import sections_around
from corebank_agent.screen.snapshot import FIELDS, Frame, Node
from corebank_agent.screen.templates import generalize, inputs_in, pieces


def record_checks(
    samples: Samples, hides: Callable[[str], bool], data: RecordData | None = None
) -> list[Check]:
    """Every place where the screen shows an input, with all of the examples."""
    first = samples[0]
    since = before_any_input(first.earlier)
    frames = [frame for frame in first.snapshot.frames if since is None or frame not in since.frames]
    own = data.common_to(samples) if data else RecordTexts()
    found = [
        generalized_check(check, own)
        for frame in frames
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
        for container in (
            None,
            *(wording(name, frame, first.bindings) for name in sections_around(slot)[:1]),
        ):
            check = ValueCheck(at=anchor, shows=template, frame=frame.name, container=container)
            texts = [
                each.bindings.template_of(text)
                for each in samples
                for text in shown_at(check, Search([each.frame(frame.name)], each.bindings))[:1]
                if inputs_in(each.bindings.template_of(text))
            ]
            shape = generalize(texts or [template])
            forms = [_up_to_last_input(shape)] if inputs_in(shape) and place else []
            checks = (
                check.model_copy(update={"shows": form})
                for form in (*forms, describe.around_inputs(template))
            )
            if found := next((each for each in checks if passes_all(each, samples)), None):
                yield found
                break


def _row_anchor(cell: Node, sample: ScreenSample) -> GridAnchor | None:
    """Prefer a key that is only an input, or has a wildcard, to one with this record's other words."""
    anchors = (each for each in describe.grid_anchors(cell, sample.bindings, by_input=True) if each.column)
    return min(anchors, key=lambda each: "*" not in each.key and len(pieces(each.key)) > 1, default=None)


def _shown_in_prose(frame: Frame, samples: Samples) -> Iterator[Check]:
    def naming(sample: ScreenSample) -> list[str]:
        here = sample.frame(frame.name)
        return [
            each for node in messages(here) if inputs_in(each := wording(node.name, here, sample.bindings))
        ]

    texts = [naming(each) for each in samples]
    for nth, text in enumerate(texts[0]):
        for shape in (generalize([each[nth] for each in texts if nth < len(each)]), text):
            if inputs_in(shape):
                yield TextCheck(text=_up_to_last_input(shape), frame=frame.name)
                break
    titles = [
        wording(each.frame(frame.name).title, each.frame(frame.name), each.bindings) for each in samples
    ]
    if inputs_in(shape := generalize(titles)):
        yield TitleCheck(title=_up_to_last_input(shape), frame=frame.name)


def _up_to_last_input(template: str) -> str:
    """Keep a template up to its last input, with `*` for whatever follows."""
    template = describe.without_numbers(template)
    end = max(found.end() for found in re.finditer(r"(?<!\\)\{\w+\}", template))
    return template[:end] + ("*" if template[end:] else "")


def _just_typed(node: Node, sample: ScreenSample) -> bool:
    """A field that the run typed into, or the same search box echoed on the next page, proves nothing."""
    fields = [each for each in node.within() if each.role in FIELDS]
    for n, taken in enumerate(sample.earlier):
        typed = taken.node
        if typed is None or typed.role not in FIELDS:
            continue
        sender = next(
            (each.node for each in sample.earlier[n:] if each.node and each.node.role == "button"), None
        )
        for each in fields:
            alike = (
                each.role == typed.role
                and layout.name_of(each) == layout.name_of(typed)
                and each.extra.get("css") == typed.extra.get("css")
            )
            buttons = {
                other.name
                for other in each.frame.nodes
                if other.role == "button" and other.extra.get("form") == each.extra.get("form")
            }
            if alike and (
                sender is None or each.frame.document == typed.frame.document or sender.name in buttons
            ):
                return True
    return False


def _listed_from_the_start(check: Check, sample: ScreenSample) -> bool:
    """A row that was listed before any input was entered does not identify the record."""
    first = next((taken for taken in sample.earlier if taken.planned.inputs), None)
    return (
        first is not None
        and isinstance(check, ValueCheck)
        and isinstance(check.at, GridAnchor)
        and any(frame.document == sample.frame(check.frame).document for frame in first.before.frames)
        and holds(check, first.before, sample.bindings)
    )
