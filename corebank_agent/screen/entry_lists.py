"""Finds the lines of a list that takes a table's rows, such as the lines of a bill, and which are blank."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from corebank_agent.capability.schema import EnterRows
from corebank_agent.errors import Stop
from corebank_agent.screen import layout
from corebank_agent.screen.resolver import Search
from corebank_agent.screen.snapshot import (
    CHECKED,
    DISABLED,
    FIELDS,
    HEADER,
    PART,
    READONLY,
    STRONG,
    Frame,
    Node,
    Snapshot,
)
from corebank_agent.screen.templates import Bindings, escape, normalize
from corebank_agent.screen.wording import describe_frames, listed

NO_CHOICE = ("", "0", "-1")  # what an option such as "Choose one" sends


@dataclass(frozen=True, eq=False)
class Line:
    """`slots` has the place of each of the table's columns. `boxes` has every field, with its label."""

    slots: Mapping[str, Node]
    boxes: Sequence[tuple[str, Node]]

    def field(self, column: str) -> Node | None:
        """The one field that takes this column."""
        fields = list(self.slots[column].find(*FIELDS))
        if len(fields) > 1:
            fields = [each for each in fields if is_editable(each) and each.role != "checkbox"]
        return fields[0] if len(fields) == 1 else None

    def text(self, column: str) -> str:
        field = self.field(column)
        return layout.text_of(field) if field else layout.slot_text(self.slots[column])

    def tick_box(self, label: str) -> Node | None:
        """The checkbox with this label. With no label, the only one that takes none of the columns."""
        taken = {self.field(column) for column, slot in self.slots.items() if slot.role != "checkbox"}
        free = [(name, box) for name, box in self.boxes if box.role == "checkbox" and box not in taken]
        found = [box for name, box in free if not label or normalize(name) == normalize(label)]
        return found[0] if len(found) == 1 else None

    def takes(self, action: EnterRows) -> bool:
        """Whether it has the fields that the step uses. A total or a saved row may be plain text."""
        ticks = action.tick is None or self.tick_box(action.tick) is not None
        return ticks and all(map(self.field, action.columns))

    def filled(self) -> list[str]:
        """The labels of its fields that hold something."""
        return [label for label, box in self.boxes if holds_data(box)]

    def is_blank(self, action: EnterRows) -> bool:
        defaults = set(map(normalize, action.prefilled))
        usable = any((field := self.field(column)) and is_editable(field) for column in action.columns)
        return usable and all(normalize(label) in defaults for label in self.filled())


def is_editable(field: Node) -> bool:
    return not field.has(READONLY | DISABLED)


def holds_data(field: Node) -> bool:
    """A list with no blank choice always shows some option, which says nothing. Nor does a computed field."""
    if not is_editable(field):
        return False
    if field.role == "combobox":
        options = field.extra.get("options", ())
        unchosen = bool(options) and field.extra.get("values", options)[0] in NO_CHOICE
        return unchosen and field.value not in ("", options[0])
    return field.has(CHECKED) if field.role in ("checkbox", "radio") else not is_nothing(field.value)


def is_nothing(text: str) -> bool:
    return not set(text) - set("0., $€£¥")


def name_prefix(field: Node | None) -> str | None:
    """The first word of a field's name in the markup, which the fields of one column share."""
    found = re.search(r'name="([A-Za-z]+)', field.extra.get("css", "")) if field else None
    return f'[name^="{found[1]}"]' if found else None


def lead_field(line: Line, action: EnterRows) -> Node | None:
    return line.field(next(iter(action.columns))) if action.tick is None else line.tick_box(action.tick)


def own_label(field: Node) -> str:
    """A field's label without its line's number, so that "Item 2" is in the column "Item"."""
    return " ".join(re.sub(r"#? ?\d+[.:)]?", " ", layout.name_of(field)).split())


def find_lines(action: EnterRows, snapshot: Snapshot, bindings: Bindings) -> list[Line]:
    """The lines of the one list that has the step's columns. Raises `Stop` unless there is exactly one."""
    search, labels = Search.of(action.scope.frame, snapshot, bindings), {**action.keys, **action.columns}
    if action.found_by == "header":
        lists = [lines_under(heads) for heads in _header_rows(search, labels)]
    elif action.keys:
        lists = [_checkboxes(frame, action.keys) for frame in search.frames]
    else:
        lists = [_labelled_lines(frame, search, labels) for frame in search.frames]

    def is_usual(line: Line) -> bool:
        return not line.takes(action) or name_prefix(lead_field(line, action)) == action.hints.css

    # Taxes and payments may stand under the same headers as the lines do. Their fields are named otherwise.
    usual = [[line for line in lines if is_usual(line)] for lines in lists]
    for narrowed in (usual, lists):
        if used := [lines for lines in narrowed if any(line.takes(action) for line in lines)]:
            lists = used
            break
    if len(lists) == 1 or (lists and not any(lists)):
        return lists[0]
    wanted = f"one list with {listed(labels.values())}"
    if lists:
        raise Stop("target_ambiguous", wanted, str(len(lists)))
    raise Stop("target_not_found", wanted, describe_frames(search.frames))


def _header_rows(search: Search, labels: Mapping[str, str]) -> list[dict[str, Node]]:
    """The first row of each box that has every header once. Any later one repeats it."""
    rows: dict[tuple[Node | None, int], dict[str, list[Node]]] = {}
    for column, label in labels.items():
        named = (each for each in search.texts(escape(label)) if not each.has(PART))
        for head in dict.fromkeys(map(layout.label_box, named)):
            if not layout.holds_field(head):
                rows.setdefault((head.parent, head.row), {}).setdefault(column, []).append(head)
    first: dict[Node | None, dict[str, Node]] = {}
    for (parent, _), heads in sorted(rows.items(), key=lambda each: each[0][1]):
        if len(heads) == len(labels) and all(len(each) == 1 for each in heads.values()):
            first.setdefault(parent, {column: each[0] for column, each in heads.items()})
    return list(first.values())


def lines_under(heads: Mapping[str, Node]) -> list[Line]:
    """The rows that have a cell of their own under each of these headers."""
    top = next(iter(heads.values()))
    rows, lines = layout.rows_around(top), []
    for cells in rows.rows[top.row + 1 :]:
        if not rows.is_table and any(cell.role in ("heading", "table") for cell in cells):
            break
        slots = {column: slot for column, head in heads.items() if (slot := _under(head, cells))}
        if len(slots) == len(heads) and any(slots[each].name != heads[each].name for each in heads):
            labelled = ((rows.at(top.row, cell.col), cell) for cell in cells)
            boxes = [
                ((head and layout.label_text(head)) or own_label(box), box)
                for head, cell in labelled
                for box in cell.find(*FIELDS)
            ]
            lines.append(Line(slots, boxes))
    return lines


def _under(head: Node, cells: Sequence[Node]) -> Node | None:
    end = head.col + head.colspan
    within = [cell for cell in cells if head.col <= cell.col <= end - cell.colspan]
    found = list(filter(layout.holds_field, within)) or list(filter(layout.is_filled, within)) or within[:1]
    return found[0] if len(found) == 1 else None


def _labelled_lines(frame: Frame, search: Search, labels: Mapping[str, str]) -> list[Line]:
    """Where there are no headers, a line is a run of fields that have these labels, in this order."""

    def column_of(field: Node) -> str | None:
        label = own_label(field)
        return next((column for column, text in labels.items() if search.matches(escape(text), label)), None)

    fields = [node for node in frame.nodes if node.role in FIELDS]
    named = [(column, at) for at, field in enumerate(fields) if (column := column_of(field))]
    lines = []
    for start in range(len(named)):
        run = named[start : start + len(labels)]
        if [column for column, _ in run] == list(labels):
            beside = layout.row_of(fields[run[0][1]])
            if sum(fields[at] in beside for _, at in named) > len(labels):
                beside = []  # several lines stand side by side
            boxes = dict.fromkeys([*fields[run[0][1] : run[-1][1] + 1], *filter(layout.holds_field, beside)])
            slots = {column: fields[at] for column, at in run}
            lines.append(Line(slots, [(own_label(box), box) for box in boxes if box.role in FIELDS]))
    return lines


def _checkboxes(frame: Frame, keys: Collection[str]) -> list[Line]:
    """A list with no headers, in which each checkbox is labelled with its key."""
    return [Line(dict.fromkeys(keys, box), [("", box)]) for box in frame.nodes if box.role == "checkbox"]


def header_rows_over(node: Node) -> Iterator[list[Node]]:
    """The rows that could head the list that a node is in, or that it heads, the likeliest first."""
    box = next((each for each in node.outward() if each.role == "cell"), node)
    for slot in dict.fromkeys([node, box]):
        found = []
        for cells in layout.rows_around(slot).rows[: slot.row + 1]:
            heads = [cell for cell in cells if layout.can_label(cell)]
            typed = any(each for cell in cells for each in cell.find("textbox", "combobox"))
            if heads and not typed and (len(heads) > 1 or len(layout.row_of(slot)) <= len(cells) + 1):
                found.append(heads)
        strong = [heads for heads in found if all(map(_stands_out, heads))]
        # A lone bold cell is more often a group's title than the list's header.
        yield from [heads for heads in strong if len(heads) > 1][-1:] or strong[-1:] or found[:1]


def _stands_out(head: Node) -> bool:
    return any(each.has(HEADER | STRONG) for each in head.within())
