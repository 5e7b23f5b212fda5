"""Lists where a frame shows values: beside or below a label, in a grid, or in a sentence."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from corebank_agent.capability.schema import LabelAnchor, Relation
from corebank_agent.screen import layout
from corebank_agent.screen.grids import Grid, grid_around, grids_in
from corebank_agent.screen.snapshot import CONTROLS, FIELDS, GUESSED_ROLE, PART, PASSWORD, STRONG, Frame, Node
from corebank_agent.screen.templates import escape

_SENTENCE = re.compile(r"\w \w+ \w{4,}[.!]( |$)")


@dataclass(frozen=True)
class Place:
    slot: Node
    label: Node
    relation: Relation

    @property
    def label_text(self) -> str:
        return layout.label_text(self.label)

    @property
    def anchor(self) -> LabelAnchor:
        return LabelAnchor(relation=self.relation, text=escape(self.label_text))

    @property
    def text(self) -> str:
        return layout.slot_text(self.slot)

    @property
    def is_password(self) -> bool:
        return any(each.has(PASSWORD) for each in self.slot.within())


def grids(frame: Frame) -> list[Grid]:
    return [grid for parent in frame.boxes for grid in grids_in(parent)]


def record_cells(frame: Frame, most_rows: int | None = None) -> list[Node]:
    rows = ((grid.table, row) for grid in grids(frame) for row in grid.records()[:most_rows])
    return [cell for table, row in rows for cell in layout.rows_of(table).rows[row]]


def places(frame: Frame) -> list[Place]:
    """Every labelled value. The cells of a grid count only if it has just one row."""
    found = (place for parent in frame.boxes for place in _places_in(parent))
    return frame.cached("places", lambda: sorted(found, key=lambda place: place.slot.index))


def places_outside_grids(frame: Frame) -> list[Place]:
    return [place for place in places(frame) if place.relation == "row_of" or not grid_around(place.slot)]


def places_and_fields(frame: Frame) -> list[Place]:
    """The labelled values outside grids, and then every other field that has a label."""
    found = places_outside_grids(frame)
    inside = {each for place in found for each in place.slot.within()}
    return found + [
        Place(node, label[1], label[0])
        for node in frame.nodes
        if node.role in FIELDS and node not in inside and (label := layout.label_of(node))
    ]


def _places_in(parent: Node) -> Iterator[Place]:
    rows = layout.rows_of(parent)
    heads = {grid.top + line for grid in grids_in(parent) for line in range(grid.more + 1)}
    for grid in grids_in(parent):
        records = grid.records()
        for header in grid.headers() if len(records) == 1 else ():
            if cell := grid.cell(records[0], header):
                yield Place(cell, header, "below")
    taken: set[Node] = set()
    for row, cells in enumerate(rows.rows):
        if row in heads or not cells or (grid_around(cells[0]) and not _breaks_the_grid(cells)):
            continue
        slots = [slot for slot in rows.slots(row) if slot.row == row]
        for at, label in enumerate(slots):
            if label in taken or not layout.can_label(label) or _is_menu(label) or _holds_places(label):
                continue
            right = slots[at + 1] if at + 1 < len(slots) else None
            if right and _is_a_message(label, right):
                continue
            under = layout.stacked(label)
            if right and _holds_a_value(right) and not layout.is_label(right, label, ()):
                taken.add(right)
                yield Place(right, label, "row_of")
            elif under and _holds_a_value(under) and _labels_what_is_below(label, under):
                taken.add(under)
                yield Place(under, label, "below")


def _is_a_message(text: Node, control: Node) -> bool:
    """A message is followed by the link that it offers, or by the button that closes it."""
    if control.role == "link":
        return _SENTENCE.search(text.name) is not None
    closes = control.role == "button" and not (
        control.has(GUESSED_ROLE) and any(map(str.isalnum, control.name))
    )
    return closes and text.role == "text" and not text.name.endswith(":")


def _breaks_the_grid(cells: list[Node]) -> bool:
    """A total or summary row under a grid is a label and a value."""
    return any(cell.colspan > 1 for cell in cells) and len(cells) > 1


def _holds_places(box: Node) -> bool:
    """A card with a label and a value of its own is not the label of the next card."""
    return len(box.children) > 1 and not box.children[0].has(PART) and any(_places_in(box))


def _is_menu(label: Node) -> bool:
    return not label.has(STRONG) and not label.name.endswith(":") and any(label.find(*CONTROLS))


def _holds_a_value(slot: Node) -> bool:
    found = layout.holder(slot)
    return not (found is None or (found.role == "button" and "form" in found.extra) or _is_region(slot))


def _is_region(slot: Node) -> bool:
    """A layout cell that holds a heading or a whole screen's worth of lines is not one value."""
    lines = [child for child in slot.children if child.col == 0 and not layout.is_blank(child)]
    parted = len(lines) > 1 and any(each.role == "table" or layout.is_title(each) for each in lines)
    return slot.role == "heading" or parted or any(child.role == "heading" for child in slot.children)


def _labels_what_is_below(label: Node, under: Node) -> bool:
    if label.role == "heading" or layout.is_label(under, label, ()) or under.has(PART):
        return False
    if layout.holds_field(under):
        return ("below", label) in map(layout.label_of, under.find(*FIELDS))
    short = len(label.name) <= 40 and not any(map(str.isdigit, label.name)) and label.colspan == 1
    return short and label.look != under.look and bool(under.name) and not label.name.endswith(".")


def shown_values(frame: Frame) -> dict[str, str]:
    """Each label with its value, as an approval shows them."""
    shown: dict[str, str] = {}
    for place in places(frame):
        if place.text and not place.is_password:
            name = place.label_text
            shown[name if name not in shown else f"{name} ({len(shown) + 1})"] = place.text
    return shown


def is_notice(frame: Frame) -> bool:
    """Whether a frame has only a message and one control to continue with."""
    controls = [node for node in frame.nodes if node.role in CONTROLS]
    ways_on = [node for node in controls if "form" in node.extra or node.role != "link"] or controls
    return (
        len(ways_on) == 1
        and ways_on[0].role not in FIELDS
        and not grids(frame)
        and not any(map(str.isdigit, "".join(place.text for place in places(frame))))
    )
