"""From a file to checked rows: find the header, and match each column to an input."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from itertools import islice
from typing import BinaryIO

from corebank_agent.batch.grid import (
    HEADER_WITHIN,
    MAX_BYTES,
    MAX_ROWS,
    DamagedCell,
    FormattedCell,
    Grid,
    Line,
    NestedCell,
    PercentCell,
    header_key,
    too_long,
    unreadable,
)
from corebank_agent.batch.text import read_text
from corebank_agent.capability.matching import SlowPattern
from corebank_agent.capability.schema import InputSpec
from corebank_agent.capability.values import canonical_input
from corebank_agent.errors import CorebankError

KEY = "idempotency_key"
INVALID = "input_validation_failed"
MOST_SLOW_ROWS = 10

_DECIMAL_COMMA = re.compile(r"(-?[0-9]+|-?[1-9][0-9]{0,2}(?:[. '][0-9]{3})+),([0-9]{1,2})")
_SPACED = re.compile(r"-?[1-9][0-9]{0,2}([ '][0-9]{3})+(\.[0-9]+)?")
_SPLIT_NUMBER = re.compile(r"\W?[0-9]{1,3},[0-9]{3}(\.[0-9]+)?|\W?[0-9.]+,[0-9]{2}")
_AMBIGUOUS_NUMBER = re.compile(r"-?[1-9][0-9]{0,2}[.,][0-9]{3}")


@dataclass(frozen=True)
class ListSpec:
    """What to look for in a list. `headers` names the columns that are not headed by their input's name."""

    inputs: Mapping[str, InputSpec]
    keyed: bool = False
    headers: Mapping[str, str] = field(default_factory=dict)
    sheet: str | None = None
    encoding: str | None = None
    max_rows: int | None = None
    has_options: bool = True
    """Whether the caller can be advised to use --column or --sheet."""

    @property
    def names(self) -> list[str]:
        return [*self.inputs, KEY] if self.keyed else list(self.inputs)

    @property
    def required(self) -> list[str]:
        return [name for name in self.names if name not in self.inputs or not self.inputs[name].optional]

    def header(self, name: str) -> str:
        return self.headers.get(name, name)


@dataclass(frozen=True, slots=True)
class Row:
    """`inputs` are canonical, and empty if the row has a fault."""

    number: int
    cells: tuple[str, ...]
    inputs: dict[str, str]
    key: str | None = None
    fault: CorebankError | None = None


@dataclass(frozen=True)
class ParsedList:
    header: tuple[str, ...]
    rows: list[Row]
    notes: list[str]


@dataclass(frozen=True)
class _Layout:
    grid: Grid
    header: Line
    places: dict[str, list[int]]


def read_rows(source: BinaryIO, wanted: ListSpec) -> ParsedList:
    """Read and check a whole list. A fault of one row stays with that row; any other is raised."""
    if unknown := [name for name in wanted.headers if name not in (*wanted.inputs, KEY)]:
        known = ", ".join(wanted.names) or "none"
        raise CorebankError("column_missing", f'--column names "{unknown[0]}". The inputs are: {known}.')
    layout = _layout(_grids(source.read(MAX_BYTES + 1), wanted), wanted)
    if layout.grid.count() - layout.header.number > MAX_ROWS:
        raise too_long()
    most = wanted.max_rows or MAX_ROWS
    header = layout.header
    below = (line for line in layout.grid.lines() if line.number > header.number and line.filled)
    # A report may repeat its header on each page.
    lines = list(islice((line for line in below if line.cells != header.cells), most + 1))
    if len(lines) > most:
        raise too_long(wanted.max_rows)
    first_use: dict[str, int] = {}
    slow: list[int] = []
    rows = [_row(line, layout, wanted, first_use, slow) for line in lines]
    notes = list(layout.grid.notes)
    if absent := [name for name in wanted.names if name not in layout.places]:
        notes.append(f"No column gives the optional {', '.join(absent)}.")
    width = max(place for place, cell in enumerate(header.cells, 1) if cell)
    return ParsedList(header.cells[:width], rows, notes)


def _grids(data: bytes, wanted: ListSpec) -> list[Grid]:
    if len(data) > MAX_BYTES:
        raise CorebankError(
            "list_too_large", f"The list is over {MAX_BYTES >> 20} MB. Split it into several."
        )
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise unreadable("The file is an old .xls workbook, or has a password. Save it as plain xlsx or CSV.")
    if not data.startswith(b"PK\x03\x04"):
        return read_text(data, wanted.encoding)

    from corebank_agent.batch.workbook import read_workbook  # openpyxl is slow to import

    grids = read_workbook(data)
    if wanted.sheet is None:
        return grids
    if named := [grid for grid in grids if grid.sheet == wanted.sheet]:
        return named
    raise unreadable(f'The workbook has no sheet "{wanted.sheet}". It has {_sheets(grids)}.')


def _sheets(grids: list[Grid]) -> str:
    return ", ".join(f'"{grid.sheet}"' for grid in grids)


def _layout(grids: list[Grid], wanted: ListSpec) -> _Layout:
    """Find the sheet or delimiter, and the header row, that give every required column."""
    found, near, faults = [], [], []
    for grid in grids:
        try:
            for layout in _candidates(grid, wanted):
                if all(name in layout.places for name in wanted.required) and (
                    layout.places or not wanted.names
                ):
                    found.append(layout)
                    break
                near.append(layout)
        except CorebankError as fault:
            faults.append(fault)
    if not found:
        if faults and not any(layout.places for layout in near):
            raise faults[0]
        raise _no_header(near, wanted)
    if len(found) > 1 and found[0].grid.sheet is not None:
        sheets = _sheets([layout.grid for layout in found])
        advice = "Choose one with --sheet" if wanted.has_options else "Keep one of them"
        raise unreadable(f"The sheets {sheets} each hold such a list. {advice}.")
    layout = max(found, key=lambda each: (len(each.places), len(each.header.cells)))
    for name, places in layout.places.items():
        if len(places) > 1:
            columns = " and ".join(f'{place + 1} ("{layout.header.cells[place]}")' for place in places)
            raise unreadable(f"Row {layout.header.number}: columns {columns} each name {name}. Rename one.")
    return layout


def _candidates(grid: Grid, wanted: ListSpec) -> Iterator[_Layout]:
    for line in islice((line for line in grid.lines() if line.filled), HEADER_WITHIN):
        keys = [header_key(cell) or cell for cell in line.cells]
        places = {}
        for name in wanted.names:
            header = wanted.header(name)
            if at := [place for place, key in enumerate(keys) if key == (header_key(header) or header)]:
                places[name] = at
        yield _Layout(grid, line, places)


def _no_header(near: list[_Layout], wanted: ListSpec) -> CorebankError:
    if not near:
        return unreadable("The list is empty. It needs a header row, and a row for each run.")
    best = max(near, key=lambda each: (len(each.places), len(each.header.cells)))
    missing = [name for name in wanted.required or wanted.names if name not in best.places]
    message = f"The list has no column headed {', '.join(wanted.header(name) for name in missing)}."
    if best.places:  # Any other row may be data, which has no place in a message.
        message += f" Row {best.header.number} has: {', '.join(filter(None, best.header.cells))[:300]}."
    if KEY in missing:
        message += " A write needs a key for each row, so that running the list again repeats nothing."
    header = _header_like(missing[0], near) or "HEADER"
    advice = f' Add the header, or name the column with --column "{missing[0]}={header}".'
    return CorebankError("column_missing", message + (advice if wanted.has_options else " Add the header."))


def _header_like(name: str, near: list[_Layout]) -> str | None:
    """A cell such as "Member No." for `member_number`. It is only suggested, and never taken."""
    cells = {
        header_key(cell): cell
        for layout in near
        for place, cell in enumerate(layout.header.cells[:200])
        if len(cell) < 60 and not re.search("[0-9]{3}", cell) and [place] not in layout.places.values()
    }
    return next((cells[key] for key in get_close_matches(header_key(name), cells, n=1)), None)


def _row(line: Line, layout: _Layout, wanted: ListSpec, first_use: dict[str, int], slow: list[int]) -> Row:
    def refused(cause: str, name: str | None = None, code: str = INVALID) -> Row:
        column = f', column "{layout.header.cells[layout.places[name][0]]}"' if name else ""
        fault = CorebankError(code, f"Row {line.number}{column}: {cause.removesuffix('.')}.")
        return Row(line.number, line.cells, {}, fault=fault)

    if line.fault:
        return refused(line.fault)
    if _has_extra_cells(line, layout):
        return refused(
            f"it has {len(line.cells)} cells and the header has {len(layout.header.cells)}. "
            f"Put quotation marks around any value that holds {layout.grid.delimiter!r}"
        )
    inputs, key, cells = {}, None, list(line.cells)
    for name, (place,) in layout.places.items():
        cell = line.cells[place] if place < len(line.cells) else ""
        spec = wanted.inputs.get(name)
        is_table = isinstance(cell, NestedCell) and spec is not None and spec.type == "table"
        is_percent = isinstance(cell, PercentCell) and spec is not None and spec.type == "percent"
        if isinstance(cell, DamagedCell) and not (is_table or is_percent):
            return refused(cell.cause, name)
        if not cell:
            if not (spec and spec.optional):
                return refused("it is empty", name)
            continue
        if name == KEY and wanted.keyed:
            key = str(cell)
        if spec:
            try:
                cell = _as_shown(cell, spec)
                cells[place] = key if key and name == KEY else cell
                if text := canonical_input(_plain_number(cell, spec, layout.grid.delimiter), spec):
                    inputs[name] = text
            except SlowPattern as fault:
                slow.append(line.number)
                if len(slow) >= MOST_SLOW_ROWS:
                    message = f"{len(slow)} rows could not be checked, so none was run. Row {line.number}"
                    raise CorebankError(INVALID, f"{message}, input {name}: {fault}.") from None
                return refused(str(fault), name)
            except ValueError as fault:
                return refused(str(fault), name)
    if key and (first := first_use.setdefault(key, line.number)) != line.number:
        return refused(f"row {first} has the same key. Give each row its own", KEY, "idempotency_key_reused")
    return Row(line.number, tuple(cells), inputs, key)


def _has_extra_cells(line: Line, layout: _Layout) -> bool:
    """Whether a value that holds the delimiter has pushed the cells after it to the right."""
    surplus = line.cells[len(layout.header.cells) :]
    if not surplus or not layout.grid.delimiter:
        return False
    # A blank surplus is a trailing delimiter, unless a number such as 1,250.00 was cut in two before it.
    halves = (",".join(line.cells[place : place + 2]) for (place,) in layout.places.values())
    return any(surplus) or (layout.grid.delimiter == "," and any(map(_SPLIT_NUMBER.fullmatch, halves)))


def _as_shown(cell: str, spec: InputSpec) -> str:
    if not isinstance(cell, FormattedCell):
        return cell
    if spec.type not in ("string", "enum", "file"):
        return str(cell)
    if not cell.shown:
        raise ValueError(
            f"its number format, {cell.style[:60]}, may show something other than the number that it holds. "
            "Format it as text and retype it"
        )
    return cell.shown


def _plain_number(cell: str, spec: InputSpec, delimiter: str | None) -> str:
    """Rewrite a decimal comma or spaced thousands, which are common in files split at semicolons."""
    if spec.type == "datetime" and re.fullmatch(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", cell) and not delimiter:
        return f"{cell}T00:00"  # a workbook does not tell midnight from a date alone
    if spec.type not in ("money", "decimal", "integer", "percent"):
        return cell
    cell = cell.removesuffix("%").rstrip() or cell if spec.type == "percent" else cell
    if delimiter not in (None, ",") and _AMBIGUOUS_NUMBER.fullmatch(cell):
        raise ValueError(
            "its one mark, with three digits after it, could separate thousands or decimals. "
            "Leave out a thousands mark, or write more or fewer than three decimals"
        )
    if number := _DECIMAL_COMMA.fullmatch(cell):
        return f"{re.sub('[^0-9-]', '', number[1])}.{number[2]}"
    return re.sub("[ ']", "", cell) if _SPACED.fullmatch(cell) else cell
