"""Recognises the header rows of a table by comparing their style with the rows around them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from corebank_agent.screen import layout
from corebank_agent.screen.layout import can_label, is_blank, rows_of, slot_text
from corebank_agent.screen.snapshot import HEADER, STRONG, Node


def is_header_row(table: Node, row: int, first: bool) -> bool:
    rows = rows_of(table)
    if not first and not any(cell.flags & STRONG for cell in rows.rows[row]):
        return False
    cells = [cell for cell in rows.rows[row] if not is_blank(cell) and slot_text(cell) != "#"]
    if len(cells) > 2 and selects_rows(cells[0]) and _all_headers(cells[1:]):
        del cells[0]
    ticks_all = cells and (held := layout.holder(cells[0])) and held.role == "checkbox"
    if ticks_all and _all_headers(cells[1:]):
        cells = cells[1:]
    marked = [cell.has(HEADER) for cell in rows.rows[row]]
    if len(marked) > 2 and marked == [True, False] * (len(marked) // 2) and not _all_headers(cells):
        return False  # labels, each with its value beside it
    worded = [cell for cell in cells if can_label(cell) and not slot_text(cell).endswith(":")]
    unlike = (cell for cell in cells if cell not in worded or any(map(str.isdigit, cell.name)))
    if len(worded) < 2 or not _all_headers(unlike):
        return False
    below = rows.rows[row + 1] if row + 1 < len(rows.rows) else []
    if not rows.is_table and len(below) != len(rows.rows[row]):
        return False
    if all(cell.has(STRONG) for cell in worded):
        return True
    if not first or len({cell.look for cell in worded}) > 1 or any(cell.role == "link" for cell in worded):
        return False
    if not below:
        return rows.is_table and len(worded) > 2
    # Plain cells head a grid if the next row is styled otherwise, or starts with data and not with a label.
    start = next((cell for cell in below if not is_blank(cell)), None)
    plain_start = start is not None and (start.look != worded[0].look or any(map(str.isdigit, start.name)))
    return len(below) == len(rows.rows[row]) and (plain_start or len(worded) % 2 == 1)


def continues_the_header(table: Node, row: int) -> bool:
    rows = rows_of(table)
    if not rows.is_table or row >= len(rows.rows) or texts_of(rows.rows[row]) == texts_of(rows.rows[row - 1]):
        return False
    cells, above = ([cell for cell in rows.rows[each] if not is_blank(cell)] for each in (row, row - 1))
    if not cells or len(above) < 2 or any(map(layout.holds_field, cells[1:])):
        return False
    if _all_headers(above):
        return _all_headers(cells) and not (len(cells) == 1 and cells[0].col == 0)
    alike = {cell.look for cell in cells} == {cell.look for cell in above}
    return alike and all(cell.has(STRONG) for cell in cells) and is_header_row(table, row, first=False)


def _all_headers(cells: Iterable[Node]) -> bool:
    return all(cell.has(HEADER) for cell in cells)


def selects_rows(cell: Node) -> bool:
    """Whether a cell holds the "select all" checkbox."""
    return cell.col == 0 and any(cell.find("checkbox"))


def texts_of(cells: Sequence[Node]) -> list[str]:
    return [cell.name for cell in cells]
