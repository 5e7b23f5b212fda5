"""Derives the checks that tie a screen to the requested record: the places where it shows the inputs."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence

from corebank_agent.capability.schema import Check, GridAnchor, LabelAnchor, TextCheck, TitleCheck, ValueCheck
from corebank_agent.discovery.compile.generalize import generalized_check
from corebank_agent.discovery.compile.record_data import RecordData, RecordTexts
from corebank_agent.discovery.compile.screens import messages, wording
from corebank_agent.discovery.sample import ScreenSample
from corebank_agent.discovery.trail import before_any_input
from corebank_agent.screen import describe, layout
from corebank_agent.screen.conditions import holds, shown_at, template_in
from corebank_agent.screen.grids import grid_around
from corebank_agent.screen.places import Place, grids, places
from corebank_agent.screen.resolver import Search
from corebank_agent.screen.sections import sections_around
from corebank_agent.screen.snapshot import FIELDS, Frame, Node
from corebank_agent.screen.templates import (
    escape,
    generalize,
    inputs_in,
    pieces,
)


def record_checks(
    samples: Sequence[ScreenSample], hides: Callable[[str], bool], data: RecordData | None = None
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
        and all(each.passes(check) for each in samples)
        and not all(_listed_from_the_start(check, each) for each in samples)
    ]


def _shown_in_places(frame: Frame, samples: Sequence[ScreenSample]) -> Iterator[Check]:
    first = samples[0]
    slots = [
        (place.slot, place)
        for place in places(frame)
        if not grid_around(place.slot) or place.relation == "row_of"
    ]
    labelled = {each for slot, _ in slots for each in slot.within()}
    slots += [
        (node, Place(node, label[1], "below" if label[0] == "below" else "row_of"))
        for node in frame.nodes
        if node.role in FIELDS and node not in labelled and (label := layout.label_of(node))
    ]
    rows = [
        (cell, None)
        for grid in grids(frame)
        for row in grid.records()[:200]
        for cell in layout.rows_of(grid.table).rows[row]
    ]
    for slot, place in [*slots, *rows]:
        template = first.bindings.template_of(layout.slot_text(slot))
        if not inputs_in(template) or _just_typed(slot, first):
            continue
        anchors: list[LabelAnchor | GridAnchor]
        if place:
            anchors = [LabelAnchor(relation=place.relation, text=escape(place.label_text))]
        else:
            anchors = [
                each for each in describe.grid_anchors(slot, first.bindings, by_input=True) if each.column
            ]
            anchors.sort(
                key=lambda each: (
                    "*" not in getattr(each, "key", "") and len(pieces(getattr(each, "key", ""))) > 1
                )
            )
        containers = [None, *(wording(name, frame, first.bindings) for name in sections_around(slot)[:1])]
        for anchor, container in ((anchor, container) for anchor in anchors[:1] for container in containers):
            check = ValueCheck(at=anchor, shows=template, frame=frame.name, container=container)
            texts = [
                each.bindings.template_of(text)
                for each in samples
                for text in shown_at(check, Search([each.frame(frame.name)], each.bindings))[:1]
                if inputs_in(each.bindings.template_of(text))
            ]
            shape = generalize(texts or [template])
            for shows in ([_tied(shape)] if inputs_in(shape) and place else []) + [
                describe.around_inputs(template)
            ]:
                if all(each.passes(check.model_copy(update={"shows": shows})) for each in samples):
                    yield check.model_copy(update={"shows": shows})
                    break
            else:
                continue
            break


def _shown_in_prose(frame: Frame, samples: Sequence[ScreenSample]) -> Iterator[Check]:
    def naming(sample: ScreenSample) -> list[str]:
        here = sample.frame(frame.name)
        return [
            each for node in messages(here) if inputs_in(each := wording(node.name, here, sample.bindings))
        ]

    texts = [naming(each) for each in samples]
    for nth, text in enumerate(texts[0]):
        for shape in (generalize([each[nth] for each in texts if nth < len(each)]), text):
            if inputs_in(shape):
                yield TextCheck(text=_tied(shape), frame=frame.name)
                break
    titles = [
        wording(each.frame(frame.name).title, each.frame(frame.name), each.bindings) for each in samples
    ]
    if inputs_in(shape := generalize(titles)):
        yield TitleCheck(title=_tied(shape), frame=frame.name)


def _tied(template: str) -> str:
    """The words that lead up to the inputs, and `*` for whatever follows them."""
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
    """A list that had the record's row before anything was asked says nothing of what was asked."""
    first = next((taken for taken in sample.earlier if taken.planned.inputs), None)
    return (
        first is not None
        and isinstance(check, ValueCheck)
        and isinstance(check.at, GridAnchor)
        and any(frame.document == sample.frame(check.frame).document for frame in first.before.frames)
        and holds(check, first.before, sample.bindings)
    )
