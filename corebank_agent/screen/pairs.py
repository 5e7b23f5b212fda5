"""Finds the value of a label. An ambiguous layout gives every candidate, so that the run stops."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from corebank_agent.screen import layout
from corebank_agent.screen.snapshot import FIELDS, HEADER, PAIRED, PART, STRONG, Frame, Node
from corebank_agent.screen.templates import normalize

MOST_PEERS = 50
_AMOUNT = re.compile(r"(?:[A-Z]{2,3})?\W*\d[\d\W]*(?:[A-Z]{2,3})?")


@dataclass
class Pairing:
    """Pairs labels with values. It compares the layout with that of the recorded labels, `known`."""

    frame: Frame
    known: Collection[str]

    @cached_property
    def _labels(self) -> list[Node]:
        nodes = (node for text in sorted(self.known) for node in self.frame.named(text)[:2])
        boxes = dict.fromkeys(layout.label_box(node) for node in nodes if node.role not in FIELDS)
        return list(boxes)[:MOST_PEERS]

    def _peers(self, label: Node) -> list[Node]:
        return [peer for peer in self._labels if peer is not label]

    def values(self, label: Node, relation: str) -> list[Node]:
        right, under = layout.beside(label), layout.stacked(label)
        found = []
        if right and self._reads_across(label, right, under, relation):
            found = self._across(label, right)
        elif under and not self._is_label(under, label):
            reads_down = right is None or relation == "below" or self._heads_a_row(label)
            found = self._below(label, under, relation) if reads_down else []
        if not found and not self._heads_a_row(label):
            return [cell for cell in layout.rest_of_row(label)[:1] if layout.is_blank(cell)]
        return found + self._beside_the_box(label) if found else []

    def _is_label(self, slot: Node, like: Node) -> bool:
        if layout.is_label(slot, like, self.known):
            return True
        # Where each label shares a box with its value, the next box is another pair.
        return len(slot.children) > 1 and any(
            peer.parent and peer.parent.parent is slot.parent and peer.parent.look == slot.look
            for peer in self._peers(like)
        )

    def _is_known(self, slot: Node) -> bool:
        return normalize(layout.slot_text(slot)) in self.known

    def _reads_across(self, label: Node, right: Node, under: Node | None, relation: str) -> bool:
        if self._is_label(right, label) or self._heads_a_row(label):
            return False
        if relation == "row_of" or under is None or self._is_label(under, label):
            return True
        return _is_words(under) and under.look == label.look and self._column_of_labels(label)

    def _column_of_labels(self, label: Node) -> bool:
        """Whether this is one of several labels, one above another, that have their values beside them."""
        right = layout.beside(label)
        return (right is not None and (right.look != label.look or not _is_words(right))) or any(
            peer.parent is label.parent and peer.col == label.col and self._has_value_beside(peer)
            for peer in self._peers(label)
        )

    def _has_value_beside(self, label: Node) -> bool:
        right = layout.beside(label)
        return right is not None and not self._is_label(right, label) and not self._among_labels(label)

    def _among_labels(self, label: Node) -> bool:
        slots = layout.slots_in_row(label)
        return all(map(layout.can_label, slots)) and any(
            self._is_known(one) and self._is_known(other) for one, other in pairwise(slots)
        )

    def _heads_a_row(self, label: Node) -> bool:
        """Whether the label's whole row is labels, over a row that has none."""
        slots = layout.slots_in_row(label)
        if len(slots) < 2 or not all(slot.has(STRONG) or layout.can_label(slot) for slot in slots):
            return False
        under = layout.stacked(label)
        if under is None or self._is_known(under):
            return False
        if self._among_labels(label):
            return True
        if all(slot.has(STRONG) and not layout.holds_field(slot) for slot in slots):
            return not under.has(STRONG)
        alike = all(slot.look == label.look != under.look for slot in slots)
        return alike and self._others_stand_above(label, under)

    def _others_stand_above(self, label: Node, value: Node) -> bool:
        """Whether another label has its value under it, in just the same way."""
        return any(
            (under := layout.stacked(peer)) is not None
            and (peer.look, peer.has(PAIRED)) == (label.look, label.has(PAIRED))
            and (under.look == value.look or (layout.is_blank(value) and under.look != peer.look))
            and not self._is_label(under, peer)
            and not self._has_value_beside(peer)
            for peer in self._peers(label)
        )

    def _across(self, label: Node, right: Node) -> list[Node]:
        rest = [cell for cell in layout.rest_of_row(label) if not layout.is_separator(cell)]
        run = self._run(label, [right, *(cell for cell in rest if cell.col > right.col)])
        value = run[0]
        if lower := _continued_below(label, value):
            return [value, lower]
        if layout.is_blank(value):
            return [value]
        if not _is_words(value):
            return [value, *(cell for cell in run[1:2] if not _may_start_a_pair(cell))]
        skipped = next(filter(layout.is_blank, rest[:1]), None)
        ends_a_row = value.role == "cell" and rest[-1] is value
        if skipped and not ends_a_row and not _spaced_like_another_row(label, value):
            return [skipped, value]
        # Words are a value if what follows them falls into pairs. Otherwise they may be the next label.
        if len(run) % 2 or (not skipped and run[1].look != value.look and self._is_value_style(label, value)):
            return [value]
        return [value, run[-1]]

    def _run(self, label: Node, rest: list[Node]) -> list[Node]:
        """The slots from a value up to the next known label, without the signs around it or any controls."""
        rows = layout.rows_around(label)
        slots = [cell for cell in rest if not rows.is_spacer(cell)]
        figure = next((at for at, cell in enumerate(slots) if not layout.is_sign(cell)), 0)
        if not layout.is_figure(slots[figure]):
            figure = 0
        run = [slots[figure]]
        for cell in slots[figure + 1 :]:
            text = layout.slot_text(cell)
            marked = text.endswith(":") or (cell.look == label.look != run[0].look and layout.can_label(cell))
            is_pair = cell.children and (cell.role == "table" or self._is_label(cell, label))
            if self._is_known(cell) or (marked and len(run) == 1) or is_pair:
                break
            signs_it = len(run) == 1 and layout.is_sign(cell) and layout.is_figure(run[0])
            ends_a_pair = len(run) % 2 == 0
            if not signs_it and (ends_a_pair or not (layout.is_blank(cell) or _is_control(cell))):
                run.append(cell)
        return run

    def _is_value_style(self, label: Node, value: Node) -> bool:
        if value.role != "cell" or value.look == label.look:
            return False
        return (label.has(HEADER) and not value.has(STRONG)) or any(
            peer.look == label.look and (right := layout.beside(peer)) and right.look == value.look
            for peer in self._peers(label)
        )

    def _below(self, label: Node, under: Node, relation: str) -> list[Node]:
        if under.role == "table" or (under.role == "heading" and not layout.is_figure(under)):
            return []
        if self._heads_a_list(label, under):
            # A grid's header is not a duplicate of the label, but a lone text over values may be.
            return [] if len(layout.slots_in_row(label)) > 1 else [label, under]
        paired = label.has(PAIRED) and not layout.rest_of_row(label)
        boxed = paired or (label.parent is not None and _holds_only_a_pair(label.parent))
        if relation == "below" or boxed or self._heads_a_row(label) or self._others_stand_above(label, under):
            following = layout.stacked(under)
            unpaired = under.look == label.look and _is_words(under) and not self._heads_a_row(label)
            if boxed or relation == "below" or not unpaired or not following or self._is_known(following):
                return [under]
        field = layout.holder(under)
        if field and field.role in FIELDS and layout.label_of(field) == ("below", label):
            return [under]
        # Two results make this ambiguous, so that a duplicate of the label is not read instead.
        return [label, under] if layout.is_figure(under) and label.role != "heading" else []

    def _heads_a_list(self, label: Node, under: Node) -> bool:
        more = layout.stacked(under)
        if more is None or layout.is_blank(more) or self._is_known(more) or label.has(PAIRED):
            return False
        if len(layout.row_of(under)) == 1:
            return more.look == under.look != label.look or all(map(layout.is_figure, (more, under)))
        return not (layout.can_label(more) and more.look == label.look and layout.stacked(more))

    def _beside_the_box(self, label: Node) -> list[Node]:
        """A lone value next to a box of two pieces, which may together be one longer label."""
        box = label.parent
        if box is None or not _holds_only_a_pair(box) or layout.holds_field(box):
            return []
        right = layout.beside(layout.whole_box(box))
        lone = right and right.name and not right.children and not _is_control(right)
        return [right] if right and lone and not self._is_label(right, box) else []


def _continued_below(label: Node, value: Node) -> Node | None:
    """A second value in the next row, if the label reaches that row or it is an amount with no label."""
    rows, row = layout.rows_around(value), value.row + value.rowspan
    lower, its_label = rows.at(row, value.col), rows.at(row, label.col)
    if lower is None or its_label is None or layout.is_blank(lower):
        return None
    unlabelled = layout.is_blank(its_label) and layout.is_figure(lower) and layout.is_figure(value)
    return lower if its_label is label or unlabelled else None


def _holds_only_a_pair(box: Node) -> bool:
    return box.index >= 0 and box.role != "table" and len(box.children) == 2


def _is_words(slot: Node) -> bool:
    """Whether a slot might as well be a label."""
    return layout.can_label(slot) and not any(map(str.isdigit, layout.slot_text(slot)))


def _may_start_a_pair(slot: Node) -> bool:
    """Whether what follows an amount is a label or a remark, and not a second amount."""
    return layout.can_label(slot) and not _AMOUNT.fullmatch(layout.slot_text(slot))


def _is_control(slot: Node) -> bool:
    leaves = [each for each in slot.within() if not each.children and not each.has(PART)]
    return bool(leaves) and all(
        each.role in ("link", "button") and not layout.is_figure(each) for each in leaves
    )


def _spaced_like_another_row(label: Node, value: Node) -> bool:
    rows = layout.rows_around(label)
    width = len(rows.rows[label.row])
    alike = (row for row, cells in enumerate(rows.rows) if rows.is_table or len(cells) == width)
    pairs = ((rows.at(row, label.col), rows.at(row, value.col)) for row in alike)
    return any(one and other and one is not label and one is not other and other.name for one, other in pairs)
