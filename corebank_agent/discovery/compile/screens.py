"""Derives a screen's checks from how it looked with each example. What varied between them is data."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from corebank_agent.capability.schema import Check, GridAnchor, LabelAnchor, TextCheck, TitleCheck, ValueCheck
from corebank_agent.discovery.compile.frozen import thawed_check
from corebank_agent.discovery.compile.record_data import Data, RecordData
from corebank_agent.discovery.trail import Taken, before_any_input
from corebank_agent.screen import describe, layout
from corebank_agent.screen.conditions import holds, is_prose, shown_at, template_in
from corebank_agent.screen.grids import grid_around
from corebank_agent.screen.places import Place, grids, places
from corebank_agent.screen.resolver import Search, innermost
from corebank_agent.screen.snapshot import FIELDS, PART, Frame, Node, Snapshot
from corebank_agent.screen.templates import (
    Bindings,
    escape,
    generalize,
    inputs_in,
    literal,
    normalize,
    pieces,
)

LONGEST_MESSAGE = 300
TOP_LINES = 3
_CAPITALS = re.compile(r"[A-Z][A-Z /&-]{3,40}")


@dataclass(frozen=True)
class Sighting:
    """One screen with one example's inputs. `earlier` are the steps that led to it."""

    snapshot: Snapshot
    bindings: Bindings
    earlier: Sequence[Taken]

    def frame(self, name: str) -> Frame:
        return next(
            (frame for frame in self.snapshot.frames if frame.name == name and frame.data), Frame(name)
        )

    def passes(self, check: Check) -> bool:
        left_out = any(name not in self.bindings.inputs for name in inputs_in(template_in(check)))
        return left_out or holds(check, self.snapshot, self.bindings)


def says_something(template: str) -> bool:
    return any(kind == "text" and re.search(r"[^\W\d]{2}", text) for kind, text in pieces(template))


def value_nodes(frame: Frame) -> set[Node]:
    slots = [place.slot for place in places(frame)]
    slots += [
        cell
        for grid in grids(frame)
        for row in grid.records()
        for cell in layout.rows_of(grid.table).rows[row]
    ]
    return {each for slot in slots for each in slot.within()}


def wording(text: str, frame: Frame, bindings: Bindings, number: str | None = None) -> str:
    """A text as a template, less its numbers (but `number`) and the values shown elsewhere on the screen."""
    template = bindings.template_of(text)
    for place in places(frame):
        value = layout.slot_text(place.slot)
        # "Error: what went wrong" looks like a label and its value, and is one message.
        is_the_text = normalize(text.replace(value, "")) in ("", normalize(place.label_text))
        if len(value) > 3 and " " in value and not is_the_text:
            template = template.replace(escape(value), "*")
    return describe.without_numbers(template, but=number)


def messages(frame: Frame) -> list[Node]:
    """The texts that a frame says, apart from its labels, headers and values."""
    taken = value_nodes(frame) | {
        each for place in places(frame) for each in place.label.within() if not each.has(PART)
    }
    taken |= {each for grid in grids(frame) for header in grid.headers() for each in header.within()}
    prose = [
        node
        for node in frame.nodes
        if 0 < len(node.name) <= LONGEST_MESSAGE and not node.has(PART) and is_prose(node)
    ]
    return [node for node in innermost(prose) if node not in taken]


def lines(frame: Frame, usual: Sequence[Sighting]) -> list[Node]:
    """Its messages, then what only looks like a label or a value: the `usual` screens have no such label."""
    known = {normalize(place.label_text) for each in usual for place in places(each.frame(frame.name))}
    held = {
        node
        for place in places(frame)
        if normalize(place.label_text) in known
        for node in (*place.slot.within(), *place.label.within())
    }
    loose = [
        node
        for node in frame.nodes
        if not node.children
        and " " in node.name
        and len(node.name) <= LONGEST_MESSAGE
        and is_prose(node)
        and node not in held
        and not any(map(grid_around, node.outward()))
        and not node.name.endswith(":")
    ]
    return list(dict.fromkeys([*messages(frame), *loose]))


def counts_none(text: str) -> bool:
    """Whether the only number in a text is 0."""
    return set(re.findall(r"\d(?:[\d.,:/]*\d)?", text)) == {"0"}


def _blind(template: str) -> str:
    return re.sub(r"\*(?: ?\*)+", "*", re.sub(r"(?<!\\)\{\w+\}", "*", template))


def markers(
    name: str, sightings: Sequence[Sighting], hides: Callable[[str], bool], data: RecordData | None = None
) -> list[Check]:
    """What tells this screen from others: a title in it, else the page's title, else its first label."""
    frames = [each.frame(name) for each in sightings]
    titles = [
        sorted(
            layout.titles(frame), key=lambda title: not any(each.role == "heading" for each in title.within())
        )
        for frame in frames
    ]
    found: list[Check] = []
    for nth in range(min(map(len, titles))):
        texts = [
            wording(each[nth].name, frame, sighting.bindings)
            for each, frame, sighting in zip(titles, frames, sightings, strict=True)
        ]
        found.append(TextCheck(text=_blind(generalize(texts)), frame=name))
    if not found:
        # A terminal has no headings, and writes a screen's name in capitals at its top.
        top = [
            node for node in messages(frames[0]) if node.row < TOP_LINES and _CAPITALS.fullmatch(node.name)
        ]
        found += [TextCheck(text=escape(node.name), frame=name) for node in top]
    texts = [
        wording(frame.title, frame, each.bindings) for frame, each in zip(frames, sightings, strict=True)
    ]
    pages: list[Check] = [TitleCheck(title=_blind(generalize(texts)), frame=name)]
    pages += [TextCheck(text=escape(place.label_text), frame=name) for place in places(frames[0])[:1]]
    own = data.common_to(sightings) if data else Data()
    found, pages = ([thawed_check(check, own) for check in each] for each in (found, pages))
    usable = [
        check
        for check in (*found, *pages)
        if says_something(template_in(check))
        and not hides(template_in(check))
        and all(each.passes(check) for each in sightings)
    ]
    first = sightings[0]
    came_from = next((taken.before for taken in reversed(first.earlier) if name in taken.step.loads), None)
    # A banner that every screen has tells nothing.
    telling = [
        check
        for check in usable
        if check in found and not (came_from and holds(check, came_from, first.bindings))
    ]
    # A heading with data in it is the record's, and its other words may be too.
    telling.sort(key=lambda check: literal(template_in(check)) is None)
    return (telling or usable)[:1]


def menu_entry(name: str, typed: str, sightings: Sequence[Sighting]) -> list[Check]:
    """A number that is typed into a menu must still stand for the same entry."""
    entries = [entry for entry in layout.numbered(sightings[0].frame(name)) if entry[1] == typed]
    checks = [TextCheck(text=escape(entry[0]), frame=name) for entry in entries]
    return [check for check in checks if all(each.passes(check) for each in sightings)]


def after_write(name: str, sighting: Sighting, hides: Callable[[str], bool], data: RecordData) -> list[Check]:
    """What tells the screen after a write from those before it. Seen once, a record's own title cannot."""
    return [
        check
        for check in markers(name, [sighting], hides, data)
        if not any(holds(check, taken.before, sighting.bindings) for taken in sighting.earlier)
        and literal(template_in(check)) is not None
    ]


def _just_typed(node: Node, sighting: Sighting) -> bool:
    """A field that the run typed into, or the same search box echoed on the next page, proves nothing."""
    fields = [each for each in node.within() if each.role in FIELDS]
    for n, taken in enumerate(sighting.earlier):
        typed = taken.node
        if typed is None or typed.role not in FIELDS:
            continue
        sender = next(
            (each.node for each in sighting.earlier[n:] if each.node and each.node.role == "button"), None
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


def _tied(template: str) -> str:
    """The words that lead up to the inputs, and `*` for whatever follows them."""
    template = describe.without_numbers(template)
    end = max(found.end() for found in re.finditer(r"(?<!\\)\{\w+\}", template))
    return template[:end] + ("*" if template[end:] else "")


def _shown_in_places(frame: Frame, sightings: Sequence[Sighting]) -> Iterator[Check]:
    first = sightings[0]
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
        containers = [None, *(wording(name, frame, first.bindings) for name in layout.sections(slot)[:1])]
        for anchor, container in ((anchor, container) for anchor in anchors[:1] for container in containers):
            check = ValueCheck(at=anchor, shows=template, frame=frame.name, container=container)
            texts = [
                each.bindings.template_of(text)
                for each in sightings
                for text in shown_at(check, Search([each.frame(frame.name)], each.bindings))[:1]
                if inputs_in(each.bindings.template_of(text))
            ]
            shape = generalize(texts or [template])
            for shows in ([_tied(shape)] if inputs_in(shape) and place else []) + [
                describe.around_inputs(template)
            ]:
                if all(each.passes(check.model_copy(update={"shows": shows})) for each in sightings):
                    yield check.model_copy(update={"shows": shows})
                    break
            else:
                continue
            break


def _shown_in_prose(frame: Frame, sightings: Sequence[Sighting]) -> Iterator[Check]:
    def naming(sighting: Sighting) -> list[str]:
        here = sighting.frame(frame.name)
        return [
            each for node in messages(here) if inputs_in(each := wording(node.name, here, sighting.bindings))
        ]

    texts = [naming(each) for each in sightings]
    for nth, text in enumerate(texts[0]):
        for shape in (generalize([each[nth] for each in texts if nth < len(each)]), text):
            if inputs_in(shape):
                yield TextCheck(text=_tied(shape), frame=frame.name)
                break
    titles = [
        wording(each.frame(frame.name).title, each.frame(frame.name), each.bindings) for each in sightings
    ]
    if inputs_in(shape := generalize(titles)):
        yield TitleCheck(title=_tied(shape), frame=frame.name)


def record_checks(
    sightings: Sequence[Sighting], hides: Callable[[str], bool], data: RecordData | None = None
) -> list[Check]:
    """Every place where the screen shows an input, with all of the examples."""
    first = sightings[0]
    since = before_any_input(first.earlier)
    frames = [frame for frame in first.snapshot.frames if since is None or frame not in since.frames]
    own = data.common_to(sightings) if data else Data()
    found = [
        thawed_check(check, own)
        for frame in frames
        for check in (*_shown_in_places(frame, sightings), *_shown_in_prose(frame, sightings))
    ]
    return [
        check
        for check in dict.fromkeys(found)
        if not hides(template_in(check))
        and all(each.passes(check) for each in sightings)
        and not all(_listed_from_the_start(check, each) for each in sightings)
    ]


def _listed_from_the_start(check: Check, sighting: Sighting) -> bool:
    """A list that had the record's row before anything was asked says nothing of what was asked."""
    first = next((taken for taken in sighting.earlier if taken.planned.inputs), None)
    return (
        first is not None
        and isinstance(check, ValueCheck)
        and isinstance(check.at, GridAnchor)
        and any(frame.document == sighting.frame(check.frame).document for frame in first.before.frames)
        and holds(check, first.before, sighting.bindings)
    )


def labels(name: str, sightings: Sequence[Sighting], hides: Callable[[str], bool]) -> list[str]:
    """The labels that the screen has with every example, and that are nowhere its values."""
    frames = [each.frame(name) for each in sightings]
    listed = [
        [
            place.label_text
            for place in places(frame)
            if place.relation == "row_of" or not grid_around(place.slot)
        ]
        for frame in frames
    ]
    values = {normalize(layout.slot_text(node)) for frame in frames for node in value_nodes(frame)}
    values |= {
        normalize(option)
        for frame in frames
        for node in frame.nodes
        for option in node.extra.get("options", ())
    }
    return [
        label
        for label in dict.fromkeys(listed[0])
        if all(label in each for each in listed)
        and normalize(label) not in values
        and not re.search(r"\d", label)
        and not hides(label)
    ]
