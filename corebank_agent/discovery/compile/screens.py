"""Derives the checks that identify a screen. Whatever differed between the examples is left out as data."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from itertools import count

from corebank_agent.capability.schema import Check, Screen, TextCheck, TitleCheck, ValueCheck
from corebank_agent.discovery.compile.generalize import generalized_check
from corebank_agent.discovery.compile.record_data import RecordData, RecordTexts
from corebank_agent.discovery.explore.move_steps import slug
from corebank_agent.discovery.sample import Samples, ScreenSample, passes_all, passes_any
from corebank_agent.screen import describe, layout
from corebank_agent.screen.conditions import holds, prose_in, shown_at, template_in
from corebank_agent.screen.grids import grid_around
from corebank_agent.screen.menus import numbered_entries
from corebank_agent.screen.places import grids, places, places_outside_grids, record_cells
from corebank_agent.screen.resolver import Search, innermost
from corebank_agent.screen.snapshot import PART, Frame, Node
from corebank_agent.screen.templates import Bindings, escape, generalize, literal, normalize, says_something

LONGEST_MESSAGE = 300
TOP_LINES = 3
_CAPITALS = re.compile(r"[A-Z][A-Z /&-]{3,40}")


def add_screen(screens: dict[str, Screen], screen: Screen, stem: str = "") -> str | None:
    """Add a screen to `screens` and return its name, or None if it checks nothing.

    Screens with the same checks share one entry, unless each lists different labels. A new entry is named
    `stem`, or else after its first check.
    """
    if not screen.shows and not screen.record:
        return None
    for name, other in screens.items():
        labels = other.labels or screen.labels
        merged = other.replace(labels=labels)
        if merged == screen.replace(labels=screen.labels or labels):
            screens[name] = merged
            return name
    words = re.sub(r"\{\w+\}", "", template_in(screen.shows[0])) if screen.shows else ""
    stem = stem or slug(words, "screen")
    name = next(each for n in count(1) if (each := stem if n == 1 else f"{stem}_{n}") not in screens)
    screens[name] = screen
    return name


def distinguishes(check: Check, these: Samples, others: Samples, hides: Callable[[str], bool]) -> bool:
    """Whether a check holds on all of `these` and none of `others`, and is fit to be sealed."""
    vague = isinstance(check, TextCheck) and not says_something(check.text)
    return not (vague or hides(template_in(check)) or passes_any(check, others)) and passes_all(check, these)


def shown_in(sample: ScreenSample, check: ValueCheck) -> list[str]:
    return shown_at(check, Search([sample.frame(check.frame)], sample.bindings, aliased=False))


def value_nodes(frame: Frame) -> set[Node]:
    slots = [*(place.slot for place in places(frame)), *record_cells(frame)]
    return {each for slot in slots for each in slot.within()}


def wording(text: str, frame: Frame, bindings: Bindings, number: str | None = None) -> str:
    """Make a template of a text, with `*` for numbers (except `number`) and for values on the screen."""
    template = bindings.template_of(text)
    for place in places(frame):
        value = place.text
        # "Error: what went wrong" looks like a label and its value, and is one message.
        is_the_text = normalize(text.replace(value, "")) in ("", normalize(place.label_text))
        if len(value) > 3 and " " in value and not is_the_text:
            template = template.replace(escape(value), "*")
    return describe.without_numbers(template, but=number)


def messages(frame: Frame) -> list[Node]:
    """The texts of a frame other than its labels, headers and values."""
    taken = value_nodes(frame)
    taken |= {each for place in places(frame) for each in place.label.within() if not each.has(PART)}
    taken |= {each for grid in grids(frame) for header in grid.headers() for each in header.within()}
    prose = [node for node in prose_in(frame) if len(node.name) <= LONGEST_MESSAGE and not node.has(PART)]
    return [node for node in innermost(prose) if node not in taken]


def phrases(frame: Frame) -> list[Node]:
    return [node for node in prose_in(frame) if not node.children and " " in node.name]


def lines(frame: Frame, usual: Samples) -> list[Node]:
    """The frame's messages, then the texts that look like labels or values but are not on `usual` screens."""
    known = {normalize(place.label_text) for each in usual for place in places(each.frame(frame.name))}
    pairs = [place for place in places(frame) if normalize(place.label_text) in known]
    held = {node for place in pairs for node in (*place.slot.within(), *place.label.within())}
    loose = [
        node
        for node in phrases(frame)
        if len(node.name) <= LONGEST_MESSAGE
        and not (node in held or node.name.endswith(":") or any(map(grid_around, node.outward())))
    ]
    return list(dict.fromkeys([*messages(frame), *loose]))


def counts_none(text: str) -> bool:
    """Whether the only number in a text is 0."""
    return set(re.findall(r"\d(?:[\d.,:/]*\d)?", text)) == {"0"}


def markers(
    name: str, samples: Samples, hides: Callable[[str], bool], data: RecordData | None = None
) -> list[Check]:
    """Choose what identifies a frame's screen: a heading, else the page title, else its first label."""
    frames = [each.frame(name) for each in samples]

    def common(texts: Iterable[str]) -> str:
        shown = zip(texts, frames, samples, strict=True)
        template = generalize([wording(text, frame, each.bindings) for text, frame, each in shown])
        return re.sub(r"\*(?: ?\*)+", "*", re.sub(r"(?<!\\)\{\w+\}", "*", template))

    titles = [sorted(layout.titles(frame), key=lambda at: not any(at.find("heading"))) for frame in frames]
    found: list[Check] = [
        TextCheck(text=common(title.name for title in nth), frame=name) for nth in zip(*titles, strict=False)
    ]
    if not found:
        # A terminal has no headings, and writes a screen's name in capitals at its top.
        top = (node.name for node in messages(frames[0]) if node.row < TOP_LINES)
        found = [TextCheck(text=escape(text), frame=name) for text in top if _CAPITALS.fullmatch(text)]
    pages: list[Check] = [TitleCheck(title=common(frame.title for frame in frames), frame=name)]
    pages += [TextCheck(text=escape(place.label_text), frame=name) for place in places(frames[0])[:1]]
    own = data.common_to(samples) if data else RecordTexts()
    found, pages = ([generalized_check(check, own) for check in each] for each in (found, pages))
    usable = [
        check
        for check in (*found, *pages)
        if says_something(template_in(check)) and not hides(template_in(check)) and passes_all(check, samples)
    ]
    first = samples[0]
    came_from = next((taken.before for taken in reversed(first.earlier) if name in taken.step.loads), None)
    # A banner that the previous screen had too does not identify this one.
    telling = [
        check
        for check in usable
        if check in found and not (came_from and holds(check, came_from, first.bindings))
    ]
    # Prefer a fixed heading. If one contains data, its other words may be data too.
    telling.sort(key=lambda check: literal(template_in(check)) is None)
    return (telling or usable)[:1]


def menu_entry(name: str, typed: str, samples: Samples) -> list[Check]:
    """A number that is typed into a menu must still stand for the same entry."""
    entries = [entry for entry in numbered_entries(samples[0].frame(name)) if entry[1] == typed]
    checks = [TextCheck(text=escape(entry[0]), frame=name) for entry in entries]
    return [check for check in checks if passes_all(check, samples)]


def is_new_and_fixed(marker: Check, sample: ScreenSample) -> bool:
    """Whether a marker is fixed text that matched no earlier screen, as one after a write must be."""
    is_old = any(holds(marker, taken.before, sample.bindings) for taken in sample.earlier)
    return not is_old and literal(template_in(marker)) is not None


def labels(name: str, samples: Samples, hides: Callable[[str], bool]) -> list[str]:
    """The labels that the screen has with every example, and that are nowhere its values."""
    frames = [each.frame(name) for each in samples]
    listed = [[place.label_text for place in places_outside_grids(frame)] for frame in frames]
    values = {normalize(layout.slot_text(node)) for frame in frames for node in value_nodes(frame)}
    options = (node.extra.get("options", ()) for frame in frames for node in frame.nodes)
    values |= {normalize(option) for each in options for option in each}
    return [
        label
        for label in dict.fromkeys(listed[0])
        if all(label in each for each in listed)
        and not (normalize(label) in values or re.search(r"\d", label) or hides(label))
    ]
