"""The filled cells of a workbook's sheets, read by openpyxl.

Its public reader makes up every row and cell that a sheet leaves out, and parses those that hold only a
style. A small file can have billions of the first and millions of the second, so its parser is used directly.
"""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple
from xml.etree.ElementTree import XMLPullParser

from openpyxl.reader.excel import ExcelReader
from openpyxl.styles.numbers import BUILTIN_FORMATS, BUILTIN_FORMATS_MAX_SIZE
from openpyxl.styles.stylesheet import apply_stylesheet
from openpyxl.worksheet._reader import FORMULA_TAG, ROW_TAG, WorkSheetParser

_CHUNK = 2**16
_ROW_END = re.compile(rb"</(?:\w+:)?row>")
_VALUE_END = re.compile(rb"</(?<!></)(?:\w+:)?[vt]>")
# A row that does not say its number is kept, since the rows after it are numbered by counting.
_EMPTY_ROW = re.compile(
    rb'<(?:\w+:)?row r="[^<>]*+(?:(?<=/)>|>'
    rb"(?:\s*+<(?:\w+:)?c\b[^<>]*+(?:(?<=/)>|></(?:\w+:)?c>))*+\s*+</(?:\w+:)?row>)"
)


class Cell(NamedTuple):
    """`value` is None for a formula that was never calculated."""

    column: int
    value: object
    is_error: bool
    style: str


@dataclass(frozen=True)
class Sheet:
    title: str
    _path: str
    _reader: Any

    def count(self) -> int:
        """The rows that hold a value, counted in the XML, as parsing a million of them takes a minute."""
        rows = (row for chunk in self._chunks() for row in _ROW_END.split(chunk)[:-1])
        return sum(1 for row in rows if _VALUE_END.search(row))

    def rows(self) -> Iterator[tuple[int, list[Cell]]]:
        """The number and the filled cells of each row that has any."""
        book, strings = self._reader.wb, self._reader.shared_strings
        parser: Any = WorkSheetParser(
            io.BytesIO(), strings, True, book.epoch, book._date_formats, book._timedelta_formats
        )
        for row in self._elements():
            before = parser.row_counter
            number, parsed = parser.parse_row(row)
            parser.row_dimensions.clear()
            cells = [
                Cell(each["column"], each["value"], each["data_type"] == "e", self._style(each["style_id"]))
                for each, source in zip(parsed, row, strict=True)
                if each["value"] is not None
                or (each["data_type"] == "n" and source.find(FORMULA_TAG) is not None)
            ]
            row.clear()
            if cells and number <= before:
                raise ValueError("The rows are out of order.")
            if cells:
                yield number, cells

    def _elements(self) -> Iterator[Any]:
        xml: Any = XMLPullParser()
        for chunk in self._chunks():
            xml.feed(_EMPTY_ROW.sub(b"", chunk))
            yield from (element for _, element in xml.read_events() if element.tag == ROW_TAG)
        xml.close()
        yield from (element for _, element in xml.read_events() if element.tag == ROW_TAG)

    def _chunks(self) -> Iterator[bytes]:
        """The XML in pieces, each of which ends with a row if it can."""
        rest = b""
        with self._reader.archive.open(self._path) as part:
            for read in iter(partial(part.read, _CHUNK), b""):
                rows, end, after = read.rpartition(b"</row>")
                yield rest + (rows + end if end else read)
                rest = after if end else b""
        yield rest

    def _style(self, style_id: int | str) -> str:
        book = self._reader.wb
        known = book._cell_styles
        number = known[int(style_id or 0)].numFmtId if int(style_id or 0) < len(known) else 0
        if number < BUILTIN_FORMATS_MAX_SIZE:
            return BUILTIN_FORMATS.get(number, "General")
        return str(book._number_formats[number - BUILTIN_FORMATS_MAX_SIZE] or "General")


def visible_sheets(data: bytes) -> list[Sheet]:
    reader: Any = ExcelReader(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
    reader.read_manifest()
    reader.read_strings()
    reader.read_workbook()
    apply_stylesheet(reader.archive, reader.wb)
    return [
        Sheet(sheet.name, link.target, reader)
        for sheet, link in reader.parser.find_sheets()
        if sheet.state == "visible" and link.target in reader.valid_files and "chartsheet" not in link.Type
    ]
