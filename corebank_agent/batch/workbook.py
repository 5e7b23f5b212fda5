"""Lists that are Excel workbooks. A cell is read as its author sees it, less any rounding for display."""

from __future__ import annotations

import io
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, datetime, time
from decimal import Decimal
from functools import partial
from itertools import islice

from corebank_agent.batch.grid import (
    MAX_BYTES,
    FormattedCell,
    Grid,
    Line,
    PercentCell,
    damaged,
    trim,
    unreadable,
)
from corebank_agent.batch.number_formats import is_percentage, shown_number, shown_text
from corebank_agent.batch.sheets import Cell, Sheet, visible_sheets
from corebank_agent.errors import CorebankError

MAX_CELLS = 50_000_000
_DIGITS_KEPT = 15
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, LookupError, SyntaxError, TypeError, ValueError)


def read_workbook(data: bytes) -> list[Grid]:
    with _reading():
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(part.file_size for part in archive.infolist()) > 4 * MAX_BYTES:
                message = f"The workbook unpacks to over {4 * MAX_BYTES >> 20:,} MB. Save the list as CSV."
                raise CorebankError("list_too_large", message)
        sheets = visible_sheets(data)
    return [Grid(partial(_lines, sheet), partial(_count, sheet), sheet.title) for sheet in sheets]


@contextmanager
def _reading() -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except _DAMAGE:
        raise unreadable("The file is not an xlsx workbook, or is damaged. Save it again as xlsx.") from None


def _count(sheet: Sheet) -> int:
    with _reading():
        return sheet.count()


def _lines(sheet: Sheet) -> Iterator[Line]:
    rows, width = sheet.rows(), 0
    while True:
        with _reading():
            lines = [_line(number, cells) for number, cells in islice(rows, 500)]
        if not lines:
            return
        width += sum(len(line.cells) for line in lines)
        if width > MAX_CELLS:
            message = f"The sheet has over {MAX_CELLS:,} cells. Delete the columns that are not needed."
            raise CorebankError("list_too_large", message)
        yield from lines


def _line(number: int, cells: list[Cell]) -> Line:
    texts = [""] * max(cell.column for cell in cells)
    for cell in cells:
        texts[cell.column - 1] = _text(cell)
    return Line(number, tuple(texts))


def _text(cell: Cell) -> str:
    value = cell.value
    if value is None:
        return damaged("", "its formula was never calculated. Open the workbook and save it again")
    if cell.is_error:
        return damaged(str(value), f"it holds the spreadsheet error {value}")
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return _number(value, cell.style)
    if isinstance(value, datetime) and value.time() == time.min:
        value = value.date()
    if isinstance(value, date | time):
        return value.isoformat()
    text = trim(str(value))
    return _formatted(text, shown_text(text, cell.style), cell.style) if text else ""


def _number(value: float, style: str) -> str:
    number = Decimal(f"{value:.{_DIGITS_KEPT}g}")
    text = f"{number:f}"
    if number.adjusted() >= _DIGITS_KEPT:
        cause = f"a spreadsheet keeps only {_DIGITS_KEPT} digits of a number. Format it as text and retype it"
        return damaged(text, cause)
    if "%" in style:
        cell = PercentCell(f"{number.scaleb(2) if is_percentage(style) else number:f}")
        cell.cause = "it is formatted as a percentage, so 5% could be 5 or 0.05. Format it as a number"
        return cell
    shown = shown_number(text, style)
    # A mask of zeros alone is the value for every use, a key's included.
    if shown and re.fullmatch(r"0[0 -]*0", re.sub(r'[\\"]', "", style.removesuffix(";@"))):
        return shown
    return _formatted(text, shown, style)


def _formatted(held: str, shown: str | None, style: str) -> str:
    if shown == held:
        return held
    cell = FormattedCell(held)
    cell.shown, cell.style = shown and trim(shown), style
    return cell
