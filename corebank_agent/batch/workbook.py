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
from typing import Any

from openpyxl import load_workbook
from openpyxl.cell.read_only import ReadOnlyCell

from corebank_agent.batch.grid import (
    HEADER_WITHIN,
    MAX_BYTES,
    MAX_ROWS,
    Grid,
    Line,
    PercentCell,
    damaged,
    too_long,
    trim,
    unreadable,
)
from corebank_agent.errors import CorebankError

_DIGITS_KEPT = 15
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, LookupError, SyntaxError, TypeError, ValueError)


def read_workbook(data: bytes) -> list[Grid]:
    with _reading():
        _refuse_if_large(data)
        values = load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        formulas = load_workbook(io.BytesIO(data), read_only=True)
    return [
        Grid(partial(_lines, sheet, formulas[sheet.title]), sheet=sheet.title)
        for sheet in values.worksheets
        if sheet.sheet_state == "visible"
    ]


@contextmanager
def _reading() -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except _DAMAGE:
        raise unreadable("The file is not an xlsx workbook, or is damaged. Save it again as xlsx.") from None


def _refuse_if_large(data: bytes) -> None:
    """Parsing a million rows takes a minute, so count them in the XML first."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(part.file_size for part in archive.infolist()) > 4 * MAX_BYTES:
            message = f"The workbook unpacks to over {4 * MAX_BYTES >> 20:,} MB. Save the list as CSV."
            raise CorebankError("list_too_large", message)
        for name in archive.namelist():
            if name.startswith("xl/worksheets/"):
                with archive.open(name) as part:
                    chunks = iter(partial(part.read, 2**22), b"")
                    rows = sum(c.count(b"</v></c></row>") + c.count(b"</is></c></row>") for c in chunks)
                if rows > MAX_ROWS + HEADER_WITHIN:
                    raise too_long()


def _lines(values: Any, formulas: Any) -> Iterator[Line]:
    # Many exporters write the wrong size, and rows beyond it would be dropped silently.
    values.reset_dimensions()
    formulas.reset_dimensions()
    rows = enumerate(zip(values.iter_rows(), formulas.iter_rows(), strict=True), 1)
    while True:
        with _reading():
            lines = [Line(n, tuple(map(_cell, *row))) for n, row in islice(rows, 500)]
        if not lines:
            return
        yield from lines


def _cell(cell: ReadOnlyCell, source: ReadOnlyCell) -> str:
    value: object = cell.value
    if value is None:
        if source.data_type == "f" and cell.data_type == "n":
            return damaged("", "its formula was never calculated. Open the workbook and save it again")
        return ""
    if cell.data_type == "e":
        return damaged(str(value), f"it holds the spreadsheet error {value}")
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return _number(value, cell.number_format or "")
    if isinstance(value, datetime) and value.time() == time.min:
        value = value.date()
    return value.isoformat() if isinstance(value, date | time) else trim(str(value))


def _number(value: float, style: str) -> str:
    number = Decimal(f"{value:.{_DIGITS_KEPT}g}")
    text = f"{number:f}"
    if number.adjusted() >= _DIGITS_KEPT:
        cause = f"a spreadsheet keeps only {_DIGITS_KEPT} digits of a number. Format it as text and retype it"
        return damaged(text, cause)
    if "%" in style:
        # A quoted or escaped sign is only a label, and does not scale the number.
        scaled = "%" in re.sub(r'"[^"]*"|\\.', "", style)
        cell = PercentCell(f"{number.scaleb(2) if scaled else number:f}")
        cell.cause = "it is formatted as a percentage, so 5% could be 5 or 0.05. Format it as a number"
        return cell
    mask = re.sub(r'[\\"]', "", style.removesuffix(";@"))
    if text.isdigit() and re.fullmatch(r"0[0 -]*0", mask):
        digits = iter(text.zfill(mask.count("0")))
        surplus = "".join(islice(digits, max(0, len(text) - mask.count("0"))))
        return surplus + "".join(next(digits) if mark == "0" else mark for mark in mask)
    return text
