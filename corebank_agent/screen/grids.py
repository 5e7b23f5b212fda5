"""Tables that list records: their headers, and the rows under them."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile
from operator import attrgetter

from corebank_agent.screen import layout, records
from corebank_agent.screen.header_rows import continues_the_header, is_header_row, selects_rows, texts_of
from corebank_agent.screen.layout import header_name, is_blank, is_filled, rows_around, rows_of, slot_text
from corebank_agent.screen.snapshot import CONTROLS, FIELDS, HEADER, PART, STRONG, Frame, Node
from corebank_agent.screen.templates import Bindings, normalize

SPANNING = " / "  # joins a header to the one that spans it, as in "Current / Balance"
_COL = attrgetter("col")


@dataclass(frozen=True)
class Grid:
    """The rows of `table` under the header row `top`, down to the next row that repeats it.

    `more` rows of headers may follow that one. A record then has a line for each, or else one line in all.
    """

    table: Node
    top: int
    end: int | None = field(default=None, compare=False)
    more: int = field(default=0, compare=False)
    lines: int = field(default=1, compare=False)

    @cached_property
    def _rows(self) -> layout.Rows:
        return rows_of(self.table)

    @property
    def _first(self) -> int:
        return self.top + 1 + self.more

    def _starts(self, first: int) -> range:
        """Every row from `first` on at which a record could start."""
        return range(first, self.end or len(self._rows.rows), self.lines)

    def headers(self) -> list[Node]:
        heads = (cell for row in self._rows.rows[self.top : self._first] for cell in row)
        found = list(dict.fromkeys(filter(_names_a_column, heads)))
        return (
            found if self.lines > 1 else sorted({each.col: each for each in found[::-1]}.values(), key=_COL)
        )

    def header_text(self, header: Node) -> str:
        """A header's text, prefixed with the header above it if another header has the same text."""
        text = self._whole_name(header)
        twins = [each for each in self.headers() if normalize(self._whole_name(each)) == normalize(text)]
        return _qualified(header) if len(twins) > 1 else text

    def _whole_name(self, header: Node) -> str:
        """A name may run on into the header rows below."""
        rows = range(header.row, self._first) if self.more and self.lines == 1 else ()
        parts = dict.fromkeys([header, *(self._rows.at(row, header.col) for row in rows)])
        return " ".join(filter(None, (header_name(cell) for cell in parts if cell)))

    def find(self, names: Sequence[str]) -> list[Node]:
        wanted = {normalize(name) for name in names}
        namings = (self._whole_name, header_name, slot_text, _qualified)
        return [cell for cell in self.headers() if any(normalize(name(cell)) in wanted for name in namings)]

    def header_over(self, cell: Node) -> Node | None:
        line = (cell.row - self._first) % self.lines
        rows = [self.top + line] if self.lines > 1 else range(self.top, self._first)
        heads = (self._rows.at(row, cell.col) for row in rows)
        return next((header for header in heads if header and _names_a_column(header)), None)

    def start_of(self, row: int) -> int:
        """The first line of the record that this row belongs to."""
        return row - (row - self._first) % self.lines

    def cells(self, row: int) -> list[Node]:
        """Every cell of the record that starts at this row."""
        return list(dict.fromkeys(cell for line in self._rows.rows[row : row + self.lines] for cell in line))

    def cell(self, row: int, header: Node) -> Node | None:
        """The cell under a header. One that spans other columns, such as a total, is under none."""
        rows = self._rows
        row += header.row - self.top if self.lines > 1 else 0
        if row >= len(rows.rows):
            return None
        if header.colspan == 1:
            cell = rows.at(row, header.col)
            return cell if cell and cell.colspan == 1 else None
        end = header.col + header.colspan
        cells = [cell for cell in rows.rows[row] if header.col <= cell.col <= end - cell.colspan]
        filled = [cell for cell in cells if is_filled(cell) and not layout.is_sign(cell)]
        return filled[0] if len(filled) == 1 else cells[0] if cells and not filled else None

    def rows(self) -> Iterator[int]:
        """The row at which each record starts, and any title, message or total among them."""
        rows = self._rows
        head = rows.rows[self.top]
        first = next((cell for cell in head if cell.name), head[0])
        looks: list[int] | None = None
        interrupted = False
        for row in self._starts(self._first):
            cells = rows.rows[row]
            if not rows.is_table:
                # Lines have no table around them. After a gap, only their style shows that they continue.
                if len(cells) != len(head):
                    if any(cell.role in ("heading", "table") for cell in cells):
                        return
                    interrupted = interrupted or not all(map(is_blank, cells))
                    continue
                if interrupted and [cell.look for cell in cells] != looks:
                    return
                looks = looks or [cell.look for cell in cells]
            repeat = rows.at(row, first.col)
            if repeat is first:
                continue
            if repeat and repeat.name == first.name and texts_of(cells) == texts_of(head):
                return
            if cells:
                yield row

    def misfits(self) -> list[int]:
        """The lines that start like a row of this grid, but do not fall into its columns."""
        rows = self._rows
        if rows.is_table:
            return self._out_of_turn()
        fitting, head = set(self.rows()), texts_of(rows.rows[self.top])
        starts = {rows.rows[row][0].look for row in fitting}
        found = []
        for row in range(self.top + 1, self.end or len(rows.rows)):
            cells = rows.rows[row]
            if any(cell.role in ("heading", "table") for cell in cells) or texts_of(cells) == head:
                break
            if row not in fitting and len(rows.slots(row)) > 1 and cells[0].role not in CONTROLS:
                found += [row] if not starts or cells[0].look in starts else []
        return found

    def _out_of_turn(self) -> list[int]:
        """Find multi-line records that lack a line, which would shift all those after them."""
        if self.lines == 1:
            return []
        lead, starts = self.headers()[0], list(self.rows())
        kinds = {row: records.kind(self.cell(row, lead)) for row in starts}
        usual, end = kinds[starts[0]] if starts else "", self.end or len(self._rows.rows)
        unlike = [row for row in starts[:-1] if (kinds[row] == "blank") != (usual == "blank")]
        short = [row for row in starts[-1:] if row + self.lines > end and kinds[row] == usual]
        return [*unlike, *short]

    def under(self, row: int, header: Node) -> list[int]:
        """The records after this one that leave their first cell blank, as the rest of a group does."""

        def lacks_key(start: int) -> bool:
            return records.kind(self.cell(start, header)) == "blank"

        found = list(takewhile(lacks_key, self._starts(row + self.lines)))
        if not found or header is not self.headers()[0]:
            return []
        listed = self.records()
        totals, _ = records.totals(self.by_header(listed))
        kept = {each for number, each in enumerate(listed) if number not in totals}
        return [each for each in found if each in kept and not lacks_key(listed[0])]

    def by_header(self, rows: Iterable[int]) -> list[list[Node | None]]:
        """For each of these rows, its cell under each header."""
        headers = self.headers()
        return [[self.cell(row, each) for each in headers] for row in rows]

    def records(self) -> list[int]:
        """The rows that hold data, without blank ones, group titles and messages."""
        rows = list(self.rows())
        return [
            row
            for row, cells in zip(rows, self.by_header(rows), strict=True)
            if all(cells) and sum(not is_blank(cell) for cell in cells if cell) >= min(2, len(cells))
        ]


def _names_a_column(cell: Node) -> bool:
    return bool(slot_text(cell)) and not selects_rows(cell)


def _qualified(header: Node) -> str:
    over = rows_around(header).at(header.row - 1, header.col)
    prefix = header_name(over) + SPANNING if over and over.colspan > 1 else ""
    return prefix + header_name(header)


def grids_with(frame: Frame, names: Sequence[str]) -> Iterator[tuple[Grid, Node]]:
    """Each grid that has a header with one of these names, and that header."""
    texts = {text for name in names for text in (name, name.rpartition(SPANNING)[2])}
    slots = {slot for text in texts for slot in _slots_named(frame, text)}
    # A name that runs over two header rows is found by its start.
    starts = [" ".join(words[:n]) for words in map(str.split, texts) for n in range(1, len(words))]
    slots |= {slot for text in starts for slot in _slots_named(frame, text) if slot.has(STRONG)}
    for slot in sorted(slots, key=attrgetter("index")):
        grid = _grid_under(slot)
        if not _has_a_value_beside_it(slot) and slot in grid.find(names):
            yield grid, slot


def _grid_under(slot: Node) -> Grid:
    """The grid that this slot would be a header of, judged only by the adjacent rows."""
    table, top = slot.parent, slot.row + slot.rowspan - 1
    assert table is not None
    first = last = slot.row
    while first and continues_the_header(table, first) and is_header_row(table, first - 1, first=False):
        first -= 1
    while continues_the_header(table, last + 1):
        last += 1
    grid = _stacked(table, first, last, None)
    return grid if grid.more else Grid(table, top)


def _stacked(table: Node, first: int, last: int, end: int | None) -> Grid:
    """The grid under the header rows from `first` to `last`."""
    rows = rows_of(table).rows
    if first == last:
        return Grid(table, first, end)
    body = range(last + 1, end or len(rows))
    lines = records.lines_of_a_record(table, range(first, last + 1), body)
    if lines == 1 and any(cell.colspan > 1 or cell.rowspan > 1 for cell in rows[last - 1]):
        return Grid(table, last, end)
    return Grid(table, first, end, last - first, lines)


def _has_a_value_beside_it(slot: Node) -> bool:
    """Whether this is the label of a form or a record, and so heads no column."""
    right = next(filter(is_filled, layout.rest_of_row(slot)), None)
    if right is None or right.has(HEADER):
        return False
    held = layout.holder(right)
    if held and held.role in FIELDS:
        return held.role != "checkbox" and not any(map(str.isalpha, right.name))
    narrow = len(layout.row_of(slot)) == 2
    return layout.is_figure(right) and not right.has(STRONG) and (narrow or right.look != slot.look)


def signed_text(slot: Node | None, grid: Grid | None) -> str:
    """A slot's text, with any sign in a neighbouring cell that has no column of its own."""
    held = slot and layout.holder(slot)
    if held is None:
        return ""
    text = layout.text_of(held)
    for box in held.outward() if layout.is_figure(held) else ():
        over = grid if box is slot else None
        before, after = ([sign.name for sign in _signs(box, step, over)] for step in (-1, 1))
        ending = "".join(f" {sign}" if sign[0].isalpha() else sign for sign in after)
        text = "".join(reversed(before)) + text + ending
        if box is slot:
            break
    return text


def _signs(box: Node, step: int, grid: Grid | None) -> Iterator[Node]:
    sign = layout.beside(box, step)
    while sign and layout.is_sign(sign):
        if grid and grid.header_over(sign) not in (None, grid.header_over(box)):
            return
        yield sign
        sign = layout.beside(sign, step)


def _slots_named(frame: Frame, text: str) -> Iterator[Node]:
    for node in frame.named(text):
        box = layout.whole_box(node)
        if node.role not in FIELDS and not node.has(PART) and (node.role != "heading" or box is not node):
            cells = (each for each in node.outward() if each.role == "cell" and box.index <= each.index)
            yield next(cells, box)


def keyed_rows(grid: Grid, header: Node, key: str, bindings: Bindings) -> list[int]:
    """The rows whose cell under `header` matches the template `key`."""
    text = bindings.exact_text(key)
    memo, known = grid.table.frame.memo, ("column", header.index, grid.top, grid.end)
    if known not in memo:
        cells = [(row, cell) for row in grid.rows() if (cell := grid.cell(row, header))]
        texts = [slot_text(cell) if cell.children else cell.name for _, cell in cells]
        memo[known] = [row for row, _ in cells], texts, list(map(normalize, texts))
    rows, texts, normalized = memo[known]
    if text is None:
        return [row for row, shown in zip(rows, texts, strict=True) if bindings.matches(key, shown)]
    wanted = normalize(text)
    return [row for row, shown in zip(rows, normalized, strict=True) if shown == wanted]


def grid_around(cell: Node) -> Grid | None:
    """The grid that a slot is a data cell of, judged by how the rows above it look."""
    assert cell.parent is not None
    grids = grids_in(cell.parent)
    above = bisect_left(grids, cell.row, key=lambda grid: grid.top)
    grid = grids[above - 1] if above else None
    starts = grid and cell.frame.cached(("grid rows", grid), lambda: set(grid.rows()))
    return grid if grid and starts and grid.start_of(cell.row) in starts else None


def is_header(slot: Node) -> bool:
    assert slot.parent is not None
    grids = grids_in(slot.parent)
    at = bisect_left(grids, slot.row, key=lambda grid: grid.top + grid.more)
    return at < len(grids) and grids[at].top <= slot.row + slot.rowspan - 1


def grids_in(table: Node) -> list[Grid]:
    return table.frame.cached(("grids", table), lambda: _find_grids(table))


def _find_grids(table: Node) -> list[Grid]:
    heads: list[list[int]] = []
    after_header = False
    for row, _ in enumerate(rows := rows_of(table).rows):
        is_header = is_header_row(table, row, first=not heads)
        follows = bool(heads) and heads[-1][1] == row - 1
        spanned = is_header and any(c.colspan > 1 or c.rowspan > 1 for c in rows[row - 1])
        if follows and (spanned or continues_the_header(table, row)):
            heads[-1][1], is_header = row, True
        elif is_header and not after_header:
            heads.append([row, row])
        after_header = is_header
    ends = [*(first for first, _ in heads[1:]), None]
    return [_stacked(table, first, last, end) for (first, last), end in zip(heads, ends, strict=False)]
