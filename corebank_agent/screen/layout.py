"""Reads a page's layout: the neighbours of a node, the value that it holds, and the label of a field.

A slot is a cell, or a piece of a line, that can hold one value.
"""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right, insort
from collections.abc import Container, Iterator
from functools import cached_property
from itertools import islice
from operator import attrgetter

from corebank_agent.capability.schema import Relation as Relation
from corebank_agent.screen.snapshot import (
    CHECKED,
    CONTROLS,
    FIELDS,
    PAIRED,
    PART,
    PASSWORD,
    STRONG,
    Frame,
    Node,
)
from corebank_agent.screen.templates import normalize

LONGEST_LABEL = 80
_SENTENCE_BREAK = re.compile(r"\w[.!] (?=[^\W\d])")
LONGEST_JOINER = 5  # such as "to" or "until", between the two ends of a range
FARTHEST = 60  # cells to the right that can bear on a label
LARGEST_GROUP = 100  # of radio buttons
_SEPARATOR = re.compile(r"[:*|=?»•▸►▲▼△▽▴▾↑↓⇅ⓘ$€£¥]|\* ?:|: ?\*|[(\[][?*][)\]]:?|\.{2,}:?")
DASHES = frozenset("-\u2212\u2013\u2014")
_SIGN = re.compile(r"[-\u2212\u2013+()$€£¥% ]+|\(?(?i:[CD]R|DB)\.?\)?")
_ACTION_NAME = re.compile(
    r"\W*(edit|change|modify|amend|update|view|show|details?|history|more|add|remove|delete|look ?up|help|"
    r"print|copy|what's this)( [^\W\d]+){0,2}\W*",
    re.IGNORECASE,
)
_CENTS = re.compile(r"[.,]\d\d\)?$")
_LEADER = re.compile(r"(?<!\.)(?<!\. )(?: ?\.){2,} ?:$")
_COL = attrgetter("col")


class Rows:
    """The children of one node, by row and column."""

    def __init__(self, parent: Node) -> None:
        self.is_table = parent.role == "table"
        self._slots: dict[int, list[Node]] = {}
        tall = [child for child in parent.children if child.rowspan > 1]
        height = max([child.row + child.rowspan for child in parent.children], default=0)
        self.rows: list[list[Node]] = [[] for _ in range(height)]
        for child in parent.children:
            self.rows[child.row].append(child)
        for child in tall:
            for row in range(child.row + 1, child.row + child.rowspan):
                insort(self.rows[row], child, key=_COL)

    def at(self, row: int, col: int) -> Node | None:
        cells = self.rows[row] if 0 <= row < len(self.rows) else []
        at = bisect_right(cells, col, key=_COL) - 1
        return cells[at] if at >= 0 and col < cells[at].col + cells[at].colspan else None

    @cached_property
    def _columns(self) -> dict[tuple[int, int], list[Node]]:
        """What each column holds, apart from blanks and separators."""
        columns: dict[tuple[int, int], list[Node]] = {}
        for row, cells in enumerate(self.rows):
            shape = self._shape(row)
            for cell in cells if len(cells) > 1 else ():
                if is_filled(cell):
                    columns.setdefault((shape, cell.col), []).append(cell)
        return columns

    @cached_property
    def _dashes(self) -> set[tuple[int, int]]:
        """The columns of dashes that stand between words and what follows, and so are not minus signs."""
        return {
            column
            for column, cells in self._columns.items()
            if all(cell.name in DASHES for cell in cells)
            and any((after := self.at(cell.row, cell.col + 1)) and can_label(after) for cell in cells)
            and len(cells) > 1
        }

    def _shape(self, row: int) -> int:
        return 0 if self.is_table else len(self.rows[row])

    def is_spacer(self, cell: Node) -> bool:
        """A column that is blank in every row, or a lone colon, star or currency sign."""
        column = self._shape(cell.row), cell.col
        if cell.name or is_ornament(cell):
            return is_separator(cell) or (cell.name in DASHES and column in self._dashes)
        return is_blank(cell) and column not in self._columns

    def slots(self, row: int) -> list[Node]:
        if row not in self._slots:
            cells = self.rows[row] if 0 <= row < len(self.rows) else []
            self._slots[row] = [cell for cell in cells if not self.is_spacer(cell)]
        return self._slots[row]


def rows_of(parent: Node) -> Rows:
    memo = parent.frame.memo
    if ("rows", parent.index) not in memo:
        memo["rows", parent.index] = Rows(parent)
    rows: Rows = memo["rows", parent.index]
    return rows


def rows_around(node: Node) -> Rows:
    assert node.parent is not None
    return rows_of(node.parent)


def row_of(node: Node) -> list[Node]:
    return rows_around(node).rows[node.row]


def slots_in_row(node: Node) -> list[Node]:
    return rows_around(node).slots(node.row)


def is_ornament(node: Node) -> bool:
    """A bare icon, such as one for help. It can be clicked, but is no label and no value."""
    return "ornament" in node.extra


def is_blank(node: Node) -> bool:
    return (
        not node.name
        and (node.role not in CONTROLS or is_ornament(node))
        and all(map(is_blank, node.children))
    )


def is_separator(node: Node) -> bool:
    return is_ornament(node) or (_SEPARATOR.fullmatch(node.name) is not None and not holds_field(node))


def is_filled(node: Node) -> bool:
    return not is_blank(node) and not is_separator(node)


def is_sign(node: Node) -> bool:
    """A cell, or a text around a field, that is part of the amount next to it."""
    if not _SIGN.fullmatch(node.name) or holds_field(node) or rows_around(node).is_spacer(node):
        return False
    # In running text, a dash with space around it may be punctuation.
    inline = node.role != "cell" and node.parent is not None and not holds_field(node.parent)
    return not (inline and node.name in DASHES)


def is_figure(slot: Node) -> bool:
    text = slot_text(slot)
    return any(map(str.isdigit, text)) and not any(map(str.isalpha, text))


def holds_field(node: Node) -> bool:
    return node.role in FIELDS or (bool(node.children) and node in node.frame.around_fields)


def rest_of_row(node: Node) -> list[Node]:
    cells = row_of(node)
    at = bisect_right(cells, node.col, key=_COL)
    return cells[at : at + FARTHEST]


def beside(node: Node, step: int = 1) -> Node | None:
    """The next slot in the row, past any spacer. `step` -1 looks to the left."""
    slots = slots_in_row(node)
    at = bisect_right(slots, node.col, key=_COL) if step > 0 else bisect_left(slots, node.col, key=_COL) - 1
    return slots[at] if 0 <= at < len(slots) else None


def stacked(node: Node, step: int = 1) -> Node | None:
    """The slot under this one, if the two rows are laid out alike. `step` -1 looks up."""
    rows = rows_around(node)
    row = node.row + (node.rowspan if step > 0 else -1)
    other = rows.at(row, node.col)
    if other is None or other.col != node.col:
        return None
    same_width = len(rows.rows[row]) == len(rows.rows[node.row])
    if not rows.is_table and not same_width:
        return other if node.col == 0 and holds_field(other if step > 0 else node) else None
    return other if same_width or holds_field(node) or holds_field(other) else None


def whole_box(node: Node) -> Node:
    """The outermost node that holds this one and nothing else, such as the cell around a link."""
    while node.parent and node.parent.index >= 0 and not node.has(PART):
        if any(other is not node and is_filled(other) for other in node.parent.children):
            break
        node = node.parent
    return node


def label_box(node: Node) -> Node:
    """The whole box of a label, short of a table in which an empty cell follows it."""
    outermost = whole_box(node)
    return next(
        box for box in node.outward() if box is outermost or (box.role == "cell" and rest_of_row(box))
    )


def holder(slot: Node) -> Node | None:
    """The node that holds a slot's value: its one field, else its text. None if there are several."""
    if holds_field(slot):
        fields = slot.find(*FIELDS)
        first = list(islice(fields, 2))
        if len(first) == 1 or _starts_another_pair(slot, *first):
            return first[0]
        group = [*first, *islice(fields, LARGEST_GROUP)]
        radios = all(each.role == "radio" for each in group)
        return next((each for each in group if each.has(CHECKED)), None) if radios else None
    if slot.name and slot.role != "table":
        if slot.children and slot.children[-1].role != "text" and is_separator(slot.children[-1]):
            return slot.children[0] if len(slot.children) == 2 else slot
        return slot
    filled = list(islice((child for child in slot.children if not is_blank(child)), 5))
    filled = [child for child in filled if not (is_separator(child) or is_sign(child))] or filled
    return slot if not filled else holder(filled[0]) if len(filled) == 1 else None


def _starts_another_pair(slot: Node, field: Node, second: Node) -> bool:
    """Whether a cell is a field, and then a label and a field that were squeezed in beside it."""
    if len(slot.children) != 3 or slot.children[::2] != [field, second] or field.role == "radio":
        return False
    between = slot.children[1]
    stands_out = between.has(STRONG) or between.name.endswith(":")
    return stands_out and can_label(between) and len(between.name) > LONGEST_JOINER


def text_of(node: Node) -> str:
    """A node's value as a person reads it."""
    if node.role == "radio" and node.has(CHECKED):
        return name_of(node)
    if node.role in ("checkbox", "radio"):
        return "true" if node.has(CHECKED) else "false"
    if node.role in FIELDS:
        return " ".join(node.value.split())
    if len(node.children) > 1:
        return without_links(node, [each.name for each in node.children[1:] if is_offer(each)])
    return node.name


def is_offer(node: Node) -> bool:
    """A link that is named for what it does, such as "Edit", and so is no part of a value."""
    return node.role in ("link", "button") and _ACTION_NAME.fullmatch(node.name) is not None


def without_links(box: Node, names: Container[str]) -> str:
    """A value's text without the named links after it. After an amount, any longer link goes."""
    first, text = box.children[0], box.name
    if is_offer(first):
        return text
    amount = _CENTS.search(first.name) and is_figure(first)
    for each in reversed(box.children[1:]):
        named = each.role in ("link", "button") and each.name in names
        if named or (amount and each.role == "link" and len(each.name) > 3 and can_label(each)):
            text = re.sub(rf"(?: ?[|·]|(?<=[^\W\d]) -)? ?[(\[]? ?{re.escape(each.name)} ?[)\]]?$", "", text)
    paired = text.count("(") == text.count(")") and text.count("[") == text.count("]")
    return text if text and paired else box.name


def label_text(label: Node) -> str:
    return _LEADER.sub("", header_name(label)).strip(" :*")


def header_name(cell: Node) -> str:
    """A header's text, without the names of its sort controls."""
    return cell.extra.get("words") or slot_text(cell)


def slot_text(slot: Node) -> str:
    found = holder(slot)
    return text_of(found) if found else ""


def last_sentence(text: str) -> str:
    """A message may end in a label, as in "The payment was posted. Receipt number:"."""
    starts = [found.end() for found in _SENTENCE_BREAK.finditer(text) if text[: found.start()].count(" ") > 2]
    return text[starts[-1] :] if starts else text


def can_label(node: Node) -> bool:
    text = "" if holds_field(node) else slot_text(node)
    return (
        0 < len(last_sentence(text) if text.endswith(":") else text) <= LONGEST_LABEL
        and any(map(str.isalpha, text))
        and not any("form" in each.extra for each in node.find("button"))
    )


def is_label(slot: Node, like: Node, known: Container[str]) -> bool:
    """Whether `slot`, found where the label `like` should have its value, is a label or starts with one."""
    start = slot
    while start.children:
        start = start.children[0]
    if start.name and start.role not in FIELDS and normalize(start.name) in known:
        return True
    if not can_label(slot):
        return False
    text = slot_text(slot)
    if text.endswith(":") or normalize(text) in known or (slot.has(PAIRED) and not like.has(PAIRED)):
        return True
    # Styled like the label, and followed by something that is styled otherwise.
    after = beside(slot) or (stacked(slot) if len(row_of(slot)) == 1 else None)
    return (
        slot.look == like.look != 0
        and not like.has(PAIRED)
        and after is not None
        and after.look != slot.look
        and not is_blank(after)
        and not is_sign(after)
        and normalize(slot_text(after)) not in known
        and not any(each.role in ("link", "button") for each in islice(after.within(), 2))
    )


def label_of(field: Node) -> tuple[Relation, Node] | None:
    """Whether a field is in the `row_of` its label or `below` it, and the label."""
    return field.frame.cached(("label", field), lambda: _by_its_button(field, next(_labels(field), None)))


def _by_its_button(field: Node, label: tuple[Relation, Node] | None) -> tuple[Relation, Node] | None:
    """Label a search box that has no label by the button beside it, and not by a title."""
    titled = label is None or is_title(label[1]) or any(label[1].find("heading"))
    line = slots_in_row(field)
    if field.role != "textbox" or field.has(PASSWORD) or len(line) != 2 or "form" not in field.extra:
        return label
    other = line[line[0] is field]
    sends_it = other.role == "button" and other.name and other.extra.get("form") == field.extra["form"]
    says_it = other.name.endswith(":") and other is line[0]
    heads_a_row = label is not None and label[0] == "row_of" and titled
    return ("row_of", other) if sends_it and (label is None or says_it or heads_a_row) else label


def _labels(field: Node) -> Iterator[tuple[Relation, Node]]:
    ticked = field.role in ("checkbox", "radio")
    for box in field.outward():
        neighbours = beside(box, -1), stacked(box, -1)
        left, up = (each if each and can_label(each) else None for each in neighbours)
        if ticked and (box is field or box is whole_box(field)):
            right = beside(box)
            if right and can_label(right) and _ticks_come_first(box, field):
                yield "row_of", right
        # A row of just a label and a field is a pair, whatever headers stand above the two.
        if up and _heads_a_column(up) and not (left and slots_in_row(box) == [left, box]):
            yield "below", up
        if left:
            yield "row_of", left
        if up and not _labels_its_neighbour(up):
            yield "below", up
        if box.parent and box.parent.role == "table" and _first_field(box.parent) is not field:
            return


def _ticks_come_first(box: Node, field: Node) -> bool:
    """Whether the checkboxes of this row stand before their labels."""
    slots = slots_in_row(box)
    return holds_field(slots[0]) or (box is field and not holds_field(slots[-1]))


def _first_field(table: Node) -> Node:
    return table.frame.cached(("first field", table), lambda: next(table.find(*FIELDS)))


def _heads_a_column(node: Node) -> bool:
    slots = slots_in_row(node)
    return len(slots) > 1 and all(can_label(slot) and slot.has(STRONG) for slot in slots)


def _labels_its_neighbour(node: Node) -> bool:
    right, left = beside(node), beside(node, -1)
    return bool((right and holds_field(right)) or (left and left.look != node.look and can_label(left)))


def name_of(node: Node) -> str:
    """A control's own name or, for a field that has none, its label's text."""
    if node.name or node.role not in FIELDS:
        return node.name
    label = label_of(node)
    return slot_text(label[1]) if label else ""


def is_title(node: Node) -> bool:
    if node.role == "heading":
        return bool(node.name)
    if node.role not in ("text", "cell") or node.has(PART) or not node.name or node.name.endswith(":"):
        return False
    if any(child.role == "heading" for child in node.children):
        return True
    alone = all(cell is node or is_blank(cell) for cell in row_of(node))
    stands_out = (node.has(STRONG) and len(row_of(node)) == 1) or (node.colspan > 1 and node.col == 0)
    boxed_in = node.parent is not None and node.parent.role == "cell" and len(node.parent.children) == 1
    return alone and stands_out and not boxed_in and len(node.name) <= LONGEST_LABEL and not holds_field(node)


def titles(frame: Frame) -> list[Node]:
    styled = (
        node for node in frame.nodes if node.flags & STRONG or node.colspan > 1 or node.role == "heading"
    )
    return frame.cached("titles", lambda: list(filter(is_title, styled)))
