"""Keeps single inputs off the saved rows of a list of input rows, such as the lines of a bill."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from corebank_agent.capability.schema import GridAnchor, Target
from corebank_agent.errors import Stop
from corebank_agent.screen import layout
from corebank_agent.screen.snapshot import CONTROLS, DISABLED, READONLY, Node
from corebank_agent.screen.templates import Bindings, inputs_in
from corebank_agent.screen.wording import listed

Boxes = dict[tuple[int, int], Node]


def row_in_use(field: Node) -> Stop:
    held = [each.value for each in _line_of(_text_box_beside(field))[0].values() if _is_filled(each)]
    wanted = f'a blank row to type "{layout.name_of(field)}" into'
    return Stop("row_in_use", wanted, f"one that holds {listed(held)}, and no blank one")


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
    if target.blank and field.role == "textbox" and holds_data(field):
        held = [each.value for each in mine.values() if holds_data(each)] or [field.value]
    if held and not any(inputs_in(bindings.template_of(text)) for text in held if not _is_figure(text)):
        wanted = f'a blank row to type "{layout.name_of(field)}" into'
        raise Stop("row_in_use", wanted, f"one that holds {listed(held)}")


def free_line_for(field: Node, filled: Collection[Node]) -> Node | None:
    """The field or, if its line holds saved data, the same field in the first blank line."""
    box = _text_box_beside(field)
    mine, peers, _ = _line_of(box)
    ours = {(node.frame.document, node.index) for node in filled}
    # Lines that are worded differently, such as "Checking" and "Savings", do not stand in for each other.
    peers = [line for line in peers if _wording(next(iter(line.values()))) == _wording(field)]
    if any((each.frame.document, each.index) in ours for each in _slots_around(field)):
        return field
    if not peers:
        return None if field.role == "textbox" and _is_filled(field) else field
    at = next((place for place, each in mine.items() if each is box), None)

    def is_free(line: Boxes) -> bool:
        others = [each for each in (mine, *peers) if each is not line]
        held = {place: each.value for place, each in line.items() if _is_filled(each)}
        usual = (
            text == "1" or any(row[place].value == text for row in others) for place, text in held.items()
        )
        return at not in held and all(usual)

    free = next((line for line in (mine, *peers) if is_free(line)), None) if at else mine
    return same_place(field, next(iter(free.values()))) if free else None


def same_line(one: Node, other: Node) -> bool:
    return other in _slots_around(one)


def same_place(control: Node, member: Node) -> Node | None:
    """The control that stands where this one does, in the line that has `member`."""
    own, theirs = _slot_of(control), _slot_of(member)
    slot = own and theirs and layout.rows_around(theirs).at(theirs.row, own.col)
    if own is None or slot is None:
        return None
    alike, found = list(own.find(control.role)), list(slot.find(control.role))
    return found[alike.index(control)] if len(alike) == len(found) else None


def _slots_around(node: Node) -> list[Node]:
    slot = _slot_of(node)
    return [each for cell in layout.row_of(slot) for each in cell.within()] if slot else []


def _wording(member: Node) -> str:
    texts = (each.name for each in _slots_around(member) if each.role not in CONTROLS and not each.children)
    return "".join(filter(str.isalpha, "".join(texts)))


def _text_box_beside(field: Node) -> Node:
    """A list or a checkbox is never blank, so it goes by the first text box of its line."""
    slot = _slot_of(field) if field.role in ("combobox", "checkbox") else None
    return next(iter(_boxes(layout.row_of(slot)).values()), field) if slot else field


def is_blank_line(field: Node) -> bool:
    """Whether a field belongs to a row of a list of input rows, and is blank there."""
    field = _text_box_beside(field)
    mine, peers, is_labelled = _line_of(field)
    if len(mine) < 2 or _is_filled(field):
        return False
    label = layout.label_of(field)
    return (label is not None and label[0] == "below") or (bool(peers) and not is_labelled)


def _is_filled(box: Node) -> bool:
    return bool(set(box.value) - set("0., "))


def _slot_of(field: Node) -> Node | None:
    slot = next((box for box in field.outward() if len(_boxes(layout.row_of(box))) > 1), None)
    cell = next((box for box in field.outward() if box.role == "cell"), None)
    return slot if slot and slot in (field, field.parent, cell) else cell


def _line_of(field: Node) -> tuple[Boxes, list[Boxes], bool]:
    """The text boxes of a field's line, those of each line like it, and whether a label is before it."""
    slot = _slot_of(field)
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
