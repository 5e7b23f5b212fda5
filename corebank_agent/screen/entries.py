"""Keeps a run from typing over a saved row in a list of input rows, such as the lines of a bill."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from corebank_agent.capability.schema import GridAnchor, Target
from corebank_agent.errors import Stop
from corebank_agent.screen import layout
from corebank_agent.screen.snapshot import DISABLED, READONLY, Node
from corebank_agent.screen.templates import Bindings, inputs_in
from corebank_agent.screen.wording import listed

Boxes = dict[tuple[int, int], Node]


def check_row_is_free(field: Node, target: Target, filled: Collection[Node], bindings: Bindings) -> None:
    """Raise `Stop` if the field is in a row that holds another record's data.

    `filled` lists the fields that this run filled. A value that every row has, such as a quantity of 1, is a
    default.
    """
    ours = {(node.frame.document, node.index) for node in filled}

    def holds_data(box: Node) -> bool:
        return _is_filled(box) and (box.frame.document, box.index) not in ours

    mine, peers, is_labelled = _line_of(field)
    held = [
        each.value
        for at, each in mine.items()
        if holds_data(each) and any(row[at].value != each.value for row in peers)
    ]
    if (is_labelled and not target.blank) or isinstance(target.anchor, GridAnchor):
        held = []
    if target.blank and holds_data(field):
        held = [each.value for each in mine.values() if holds_data(each)] or [field.value]
    if held and not any(inputs_in(bindings.template_of(text)) for text in held if not _is_figure(text)):
        wanted = f'a blank row to type "{layout.name_of(field)}" into'
        raise Stop("row_in_use", wanted, f"one that holds {listed(held)}")


def is_blank_line(field: Node) -> bool:
    """Whether a field is blank and belongs to a row of a list of input rows."""
    mine, peers, is_labelled = _line_of(field)
    if len(mine) < 2 or _is_filled(field):
        return False
    label = layout.label_of(field)
    return (label is not None and label[0] == "below") or (bool(peers) and not is_labelled)


def _is_filled(box: Node) -> bool:
    return bool(set(box.value) - set("0., "))


def _line_of(field: Node) -> tuple[Boxes, list[Boxes], bool]:
    """The text boxes of a field's line, those of each line like it, and whether a label is before it."""
    slot = next((box for box in field.outward() if len(_boxes(layout.row_of(box))) > 1), None)
    cell = next((box for box in field.outward() if box.role == "cell"), None)
    slot = slot if slot and slot in (field, field.parent, cell) else cell
    if slot is None or field.role != "textbox":
        return {}, [], False
    rows = layout.rows_around(slot).rows
    mine = _boxes(rows[slot.row])
    others = (_boxes(row) for number, row in enumerate(rows) if number != slot.row)
    return mine, [row for row in others if row.keys() == mine.keys()], _is_labelled(slot)


def _boxes(row: Sequence[Node]) -> Boxes:
    """A row's text boxes, by their column and their place in it."""
    return {
        (cell.col, each.index - cell.index): each
        for cell in row
        for each in cell.find("textbox")
        if not each.has(READONLY | DISABLED)
    }


def _is_labelled(cell: Node) -> bool:
    """In a form, each row starts with a label of its own. In a list, with a field or a line number."""
    before = [each for each in layout.row_of(cell) if each.col < cell.col]
    return any(map(layout.can_label, before)) or any(
        each.role == "text" and each.name for each in cell.children
    )


def _is_figure(text: str) -> bool:
    """Whether a text is an amount. A matching amount does not make a row this run's."""
    return not any(map(str.isalpha, text)) and any(mark in text for mark in ".,")
