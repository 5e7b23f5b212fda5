"""Lists whose rows are fields, such as the lines of a bill."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from corebank_agent.capability.schema import GridAnchor, Target
from corebank_agent.errors import Stop
from corebank_agent.screen import layout
from corebank_agent.screen.snapshot import DISABLED, READONLY, Node
from corebank_agent.screen.templates import Bindings, inputs_in
from corebank_agent.screen.wording import listed


def check_row_is_free(field: Node, target: Target, filled: Collection[Node], bindings: Bindings) -> None:
    """Raises `Stop` if the field is in a row that holds another record's data.

    `filled` is what this run gave. What every row holds alike, such as a quantity of 1, is a default.
    """
    cell = next((box for box in field.outward() if box.role == "cell"), None)
    if cell is None or field.role != "textbox" or isinstance(target.anchor, GridAnchor):
        return
    rows = layout.rows_around(cell).rows
    mine = _boxes(rows[cell.row])
    others = (_boxes(row) for number, row in enumerate(rows) if number != cell.row)
    peers = [row for row in others if row.keys() == mine.keys()]
    if not peers or _is_labelled(cell):
        return
    ours = {(node.frame.document, node.index) for node in filled}
    held = [
        each.value
        for at, each in mine.items()
        if set(each.value) - set("0., ")
        and (each.frame.document, each.index) not in ours
        and any(row[at].value != each.value for row in peers)
    ]
    if held and not any(inputs_in(bindings.template_of(text)) for text in held if not _is_figure(text)):
        raise Stop(
            "row_in_use",
            f'a blank row to type "{layout.name_of(field)}" into',
            f"one that holds {listed(held)}",
            "A saved line is never typed over.",
        )


def _boxes(row: Sequence[Node]) -> dict[tuple[int, int], Node]:
    """A row's text boxes, by their column and their place in it."""
    return {
        (cell.col, each.index - cell.index): each
        for cell in row
        for each in cell.within()
        if each.role == "textbox" and not each.has(READONLY | DISABLED)
    }


def _is_labelled(cell: Node) -> bool:
    """In a form, each row starts with a label of its own. In a list, with a field or a line number."""
    before = [each for each in layout.rows_around(cell).rows[cell.row] if each.col < cell.col]
    return any(map(layout.can_label, before)) or any(
        each.role == "text" and each.name for each in cell.children
    )


def _is_figure(text: str) -> bool:
    """An equal amount does not make a line this run's."""
    return not any(map(str.isalpha, text)) and any(mark in text for mark in ".,")
