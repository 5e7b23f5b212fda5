"""Tables that list records: their headers, and the rows under them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from corebank_agent.screen.layout import can_label, is_blank, rows_around, rows_of, slot_text, whole_box
from corebank_agent.screen.snapshot import FIELDS, HEADER, PART, STRONG, Frame, Node
from corebank_agent.screen.templates import Bindings, normalize

SPANNING = " / "  # joins a header to the one that spans it, as in "Current / Balance"


@dataclass(frozen=True)
class Grid:
    """The rows of `table` under the header row `top`, down to the next row that repeats it."""

    table: Node
    top: int

    def headers(self) -> list[Node]:
        return [cell for cell in rows_of(self.table).rows[self.top] if slot_text(cell)]

    def header_text(self, header: Node) -> str:
        """A header's text, with the header above it where that alone tells it from another."""
        text = slot_text(header)
        twins = [each for each in self.headers() if normalize(slot_text(each)) == normalize(text)]
        return _qualified(header) if len(twins) > 1 else text

    def find(self, names: Sequence[str]) -> list[Node]:
        wanted = {normalize(name) for name in names}
        return [
            cell
            for cell in self.headers()
            if normalize(slot_text(cell)) in wanted or normalize(_qualified(cell)) in wanted
        ]

    def header_over(self, cell: Node) -> Node | None:
        header = rows_of(self.table).at(self.top, cell.col)
        return header if header and slot_text(header) else None

    def cell(self, row: int, header: Node) -> Node | None:
        """A cell that reaches over other columns, such as a total or a message, belongs to none of them."""
        cell = rows_of(self.table).at(row, header.col)
        return cell if cell and cell.col == header.col and cell.colspan <= header.colspan else None

    def rows(self) -> Iterator[int]:
        rows = rows_of(self.table)
        head = rows.rows[self.top]
        first = next((cell for cell in head if cell.name), head[0])
        for row in range(self.top + 1, len(rows.rows)):
            cells = rows.rows[row]
            if not rows.is_table and len(cells) != len(head):
                return
            repeat = rows.at(row, first.col)
            if repeat and repeat is not first and repeat.name == first.name and _texts(cells) == _texts(head):
                return
            if cells and repeat is not first:
                yield row

    def records(self) -> list[int]:
        """The rows that hold data, without blank ones, group titles and messages."""
        headers = self.headers()
        return [
            row
            for row in self.rows()
            if sum(bool(cell and not is_blank(cell)) for cell in (self.cell(row, each) for each in headers))
            >= min(2, len(headers))
            and all(self.cell(row, each) for each in headers)
        ]


def _texts(cells: Sequence[Node]) -> list[str]:
    return [cell.name for cell in cells]


def _qualified(header: Node) -> str:
    over = rows_around(header).at(header.row - 1, header.col)
    return (
        f"{slot_text(over)}{SPANNING}{slot_text(header)}" if over and over.colspan > 1 else slot_text(header)
    )


def grids_with(frame: Frame, names: Sequence[str]) -> Iterator[tuple[Grid, Node]]:
    """Each grid that has a header with one of these names, and that header."""
    texts = {text for name in names for text in (name, name.rpartition(SPANNING)[2])}
    slots = {slot.index: slot for text in texts for node in frame.named(text) for slot in _slots(node)}
    for slot in slots.values():
        assert slot.parent is not None
        grid = Grid(slot.parent, slot.row + slot.rowspan - 1)
        if slot in grid.find(names):
            yield grid, slot


def _slots(node: Node) -> Iterator[Node]:
    if node.role not in FIELDS and not node.has(PART):
        box = whole_box(node)
        yield next((each for each in node.outward() if each.role == "cell" and box.index <= each.index), box)


def keyed_rows(grid: Grid, header: Node, key: str, bindings: Bindings) -> list[int]:
    """The rows whose cell under `header` matches the template `key`."""
    text = bindings.exact_text(key)
    wanted = normalize(text) if text is not None else None
    rows = []
    for row in grid.rows():
        cell = grid.cell(row, header)
        if cell is not None:
            shown = slot_text(cell) if cell.children else cell.name
            if normalize(shown) == wanted if wanted is not None else bindings.matches(key, shown):
                rows.append(row)
    return rows


def grid_around(cell: Node) -> Grid | None:
    """The grid that a slot is a data cell of, judged by how the rows above it look."""
    assert cell.parent is not None
    tops = [grid for grid in grids_in(cell.parent) if grid.top < cell.row]
    return tops[-1] if tops and cell.row in _rows_cached(tops[-1]) else None


def _rows_cached(grid: Grid) -> set[int]:
    memo = grid.table.frame.memo
    if ("grid rows", grid.table.index, grid.top) not in memo:
        memo["grid rows", grid.table.index, grid.top] = set(grid.rows())
    rows: set[int] = memo["grid rows", grid.table.index, grid.top]
    return rows


def grids_in(table: Node) -> list[Grid]:
    memo = table.frame.memo
    if ("grids", table.index) not in memo:
        found: list[Grid] = []
        for row in range(len(rows_of(table).rows)):
            if _is_header_row(table, row, first=not found):
                if found and found[-1].top == row - 1:
                    if not any(cell.colspan > 1 or cell.rowspan > 1 for cell in rows_of(table).rows[row - 1]):
                        continue
                    found.pop()
                found.append(Grid(table, row))
        memo["grids", table.index] = found
    grids: list[Grid] = memo["grids", table.index]
    return grids


def _is_header_row(table: Node, row: int, first: bool) -> bool:
    rows = rows_of(table)
    cells = [cell for cell in rows.rows[row] if not is_blank(cell) and slot_text(cell) != "#"]
    worded = [cell for cell in cells if can_label(cell) and not slot_text(cell).endswith(":")]
    if len(worded) < 2 or any(any(map(str.isdigit, cell.name)) and not cell.has(HEADER) for cell in cells):
        return False
    if any(cell not in worded and not cell.has(HEADER) for cell in cells):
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
