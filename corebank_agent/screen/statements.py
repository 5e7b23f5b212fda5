"""Lists a screen's headings, messages and labelled values, telling them apart by structure alone."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

from corebank_agent.screen import layout
from corebank_agent.screen.places import Place, grids, places
from corebank_agent.screen.snapshot import (
    ALERTS,
    DISABLED,
    FIELDS,
    GUESSED_ROLE,
    PAIRED,
    PART,
    READONLY,
    STRONG,
    Frame,
    Node,
    Snapshot,
)
from corebank_agent.screen.templates import normalize

Kind = Literal["heading", "message", "value", "cell", "field"]
ENDS_A_SENTENCE = re.compile(r"[^\W\d]{2}\W?[.!。\uff01]$|\w\W?[!。\uff01]$|\s\S*\d\.$")
_TIME = re.compile(r"\d:\d\d")
_YEAR = re.compile(r"\d{4}|\d[-./]\d\d?[-./]\d")


@dataclass(frozen=True)
class Statement:
    """A `value` or a `field` has a label, and a `cell` its column's header."""

    kind: Kind
    text: str
    nodes: tuple[Node, ...]
    label: str | None = None

    @property
    def node(self) -> Node:
        return self.nodes[0]

    @property
    def label_key(self) -> str:
        return normalize(self.label or "")

    @property
    def row(self) -> tuple[Node | None, int]:
        return self.node.parent, self.node.row

    @property
    def announced(self) -> bool:
        """Whether the page marks it as an alert or a live region."""
        return self.node.frame.name == ALERTS or any("live" in node.extra for node in self.nodes)

    @property
    def stamped(self) -> bool:
        """Whether it or its row has a date and time, as the entries of a history do."""
        row = layout.row_of(self.node)
        texts = (self.text, self.label or "", *(each.name for each in row if len(each.name) < 40))
        return any(_TIME.search(text) and _YEAR.search(text) for text in texts)

    @property
    def whole(self) -> str:
        return f"{self.label}: {self.text}" if self.label else self.text


def statements(snapshot: Snapshot, kind: Kind | None = None) -> list[Statement]:
    return [each for frame in snapshot.frames for each in statements_in(frame) if kind in (None, each.kind)]


def statements_in(frame: Frame) -> list[Statement]:
    return frame.cached("statements", lambda: _find_statements(frame))


def _find_statements(frame: Frame) -> list[Statement]:
    labelled = [] if frame.name == ALERTS else list(_labelled(frame))
    taken = {node for _, boxes in labelled for box in boxes for node in box.within()}
    loose = _loose(frame.root, taken) if frame.nodes else ()
    return sorted([*(each for each, _ in labelled if each), *loose], key=lambda each: each.node.index)


def _labelled(frame: Frame) -> Iterator[tuple[Statement | None, Sequence[Node]]]:
    """Each value with a label, and the nodes that it accounts for."""
    slots = set()
    for place in filter(_is_a_pair, places(frame)):
        slots.add(place.slot)
        fields = list(place.slot.find(*FIELDS))
        kind: Kind = "value" if all(each.has(READONLY | DISABLED) for each in fields) else "field"
        text = "" if place.is_password else _text(place.slot)
        # What else stands in a field's cell, such as an error, is a message.
        boxes = [place.label] if fields else [place.label, place.slot]
        if place.label.has(PART) and place.label.parent:
            boxes = [place.label.parent]
        yield Statement(kind, text, (place.slot,), place.label_text), boxes
    for grid in grids(frame):
        headers = grid.headers()
        yield None, headers
        for row in grid.records():
            for header in headers:
                if (cell := grid.cell(row, header)) and cell not in slots and not layout.holds_field(cell):
                    yield Statement("cell", _text(cell), (cell,), layout.label_text(header)), [cell]
    for node in frame.nodes:
        if node.role in FIELDS and (label := layout.label_of(node)) and not _is_a_sentence(label[1]):
            yield None, [label[1]]


def _text(slot: Node) -> str:
    return layout.slot_text(slot) or slot.name


def _is_a_sentence(node: Node) -> bool:
    return "live" in node.extra or (" " in node.name and ENDS_A_SENTENCE.search(node.name) is not None and (
        len(node.name.rpartition(" ")[2]) > len("Acct.") or node.name.count(" ") > 2
    ))  # fmt: skip


def _is_a_pair(place: Place) -> bool:
    """A message under a title, or one with a link or a time in it, only looks like a label and a value."""
    label, slot = place.label, place.slot
    if layout.last_sentence(place.label_text) != place.label_text and label.name.endswith(":"):
        return False
    if _is_a_sentence(label) or any("live" in each.extra for each in slot.outward()):
        return False
    if label.name.endswith(":") or layout.holds_field(slot) or slot.role == label.role == "cell":
        return place.relation == "row_of" or not (layout.is_title(label) and _is_a_sentence(slot))
    if place.relation == "below":
        return label.has(PAIRED) and not _is_a_sentence(slot) and not layout.is_title(label)
    return label.has(STRONG) or label.has(PAIRED) or slot.role != "link"


def _is_running_text(node: Node) -> bool:
    # A message that a click dismisses looks like a button.
    dismissible = node.role == "button" and node.has(GUESSED_ROLE) and _is_a_sentence(node)
    return node.role in ("text", "link") or dismissible


def _loose(parent: Node, taken: set[Node]) -> Iterator[Statement]:
    """Each line of text. Markup may have cut it into pieces, and some of them may be links."""
    for _, row in groupby(parent.children, key=lambda node: node.row):
        for running, group in groupby(row, key=lambda node: _is_running_text(node) and node not in taken):
            nodes = [node for node in group if node not in taken]
            if running:
                yield from _line([node for node in nodes if node.name])
                continue
            for node in nodes:
                plain = all(child.has(PART) for child in node.children)
                if node.role == "heading" and node.name:
                    yield Statement("message" if "live" in node.extra else "heading", node.name, (node,))
                elif node.role == "cell" and plain and node.name:
                    yield from _line([node])
                elif node.role in ("cell", "table"):
                    yield from _loose(node, taken)


def _line(nodes: list[Node]) -> Iterator[Statement]:
    # A link after a finished sentence is an action, and a row of links is a menu.
    while len(nodes) > 1 and nodes[-1].role == "link" and not _runs_on(nodes[-2]):
        nodes = nodes[:-1]
    if any(node.role != "link" and any(map(str.isalnum, node.name)) for node in nodes):
        yield Statement("message", " ".join(node.name for node in nodes), tuple(nodes))


def _runs_on(node: Node) -> bool:
    return node.role != "link" and not node.name.endswith((".", "!", "|", "。"))
