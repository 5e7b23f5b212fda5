"""Lists that are text: CSV and its relatives, and JSON Lines."""

from __future__ import annotations

import csv
import io
import json
import re
from collections.abc import Iterator
from functools import partial
from itertools import count

from corebank_agent.batch.grid import (
    MAX_BYTES,
    MAX_ROWS,
    Grid,
    Line,
    NestedCell,
    damaged,
    header_key,
    too_long,
    trim,
    unreadable,
)
from corebank_agent.encoding import decode

DELIMITERS = ",;\t|"

# The two ways of making a spreadsheet keep text as text: ="007" and '007.
_KEPT_AS_TEXT = re.compile(r"""="([^"]*)"|'([=+@-].*|[0-9]+)""", re.DOTALL)
_ROUNDED = re.compile(r"-?[0-9]([.,][0-9]+)?E\+[0-9]{2}")
_ERRORS = frozenset(("#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!"))
_COMMENTS = ("#", "//", "```")
_JSON_START = re.compile(rf'\s*+((?:{"|".join(_COMMENTS)}).*\n\s*+)*+(\[\s*)?\{{\s*["}}]')
_FILLED_LINE = re.compile(r"\w[^\n]*")


def read_text(data: bytes, encoding: str | None) -> list[Grid]:
    text, notes = _decode(data, encoding)
    text = text.rstrip("\x1a\0")
    if "\0" in text:
        raise unreadable("The file is not text. Save the list as CSV, TSV, xlsx or JSON Lines.")
    if _JSON_START.match(text):
        return [Grid(partial(iter, _json_lines(text)), notes=notes)]
    csv.field_size_limit(MAX_BYTES)
    return [
        Grid(partial(_split, text, each), partial(_count, text, each), delimiter=each, notes=notes)
        for each in DELIMITERS
    ]


def _count(text: str, delimiter: str) -> int:
    if text.count("\n") <= MAX_ROWS:
        return 0
    return sum(map(any, csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)))


def _decode(data: bytes, encoding: str | None) -> tuple[str, list[str]]:
    try:
        text, not_utf8 = decode(data, encoding)
        # Text that is partly UTF-8 would have that part garbled by Windows-1252.
        if not_utf8 and not data.decode("utf-8", "ignore").isascii():
            raise not_utf8
    except LookupError:
        raise unreadable(f'There is no encoding called "{encoding}". Try utf-8 or cp1252.') from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise unreadable(
            f"Line {line} is not valid {encoding or error.encoding}. "
            "Save the list as UTF-8, or name its encoding with --encoding."
        ) from None
    note = "The file is not UTF-8, so it is read as Windows-1252. Name another with --encoding."
    return text, [note] if not_utf8 else []


def _split(text: str, delimiter: str) -> Iterator[Line]:
    # Only a strict reader notices a quote that swallows the rows after it, but it takes no padding.
    text = re.sub(rf'" +(?={re.escape(delimiter)}|$)', '"', text, flags=re.MULTILINE)
    taken: list[str] = []

    def source() -> Iterator[str]:
        for line in io.StringIO(text):
            taken.append(line)
            yield line

    reader = csv.reader(source(), delimiter=delimiter, skipinitialspace=True, strict=True)
    for number in count(1):
        taken.clear()
        try:
            yield Line(number, tuple(map(_cell, next(reader))))
        except StopIteration:
            return
        except csv.Error:
            cause = "a quotation mark is not closed at the end of its cell. Double any that is inside a cell"
            if len(taken) > 1 or taken[0].count('"') % 2:
                raise unreadable(f"Row {number}: {cause}. The rows after it cannot be told apart.") from None
            yield Line(number, (), cause)


def _cell(text: str) -> str:
    text = trim(text)
    if text.isalnum():
        return text
    if kept := _KEPT_AS_TEXT.fullmatch(text):
        return trim(kept[1] or kept[2] or "")
    if _ROUNDED.fullmatch(text):
        return damaged(text, "a spreadsheet has rounded this number. Format the column as text and retype it")
    if text in _ERRORS:
        return damaged(text, f"it holds the spreadsheet error {text}")
    return text


class _Members(list[tuple[str, object]]):
    """A JSON object as written, with any name that it repeats."""


_DECODER = json.JSONDecoder(object_pairs_hook=_Members, parse_int=str, parse_float=str)


def _json_lines(text: str) -> list[Line]:
    columns: dict[str, str] = {}
    lines = []
    for number, value in _json_values(text):
        if not isinstance(value, _Members):
            cause = (
                f"it is not valid JSON ({value})" if isinstance(value, ValueError) else "it is not an object"
            )
            lines.append(Line(number, (), cause))
            continue
        cells: dict[str, str] = {}
        for name, member in value:
            key = header_key(name)
            columns.setdefault(key, trim(name))
            cells[key] = damaged("", "it is given twice") if key in cells else _json_cell(member)
        lines.append(Line(number, tuple(cells.get(key, "") for key in columns)))
    return [Line(0, tuple(columns.values())), *lines]


def _json_values(text: str) -> Iterator[tuple[int, object]]:
    """One value a line; or else an array, or objects laid out over several lines, numbered in turn."""
    if re.match(r"\s*(\[|\{\s*\n)", text):
        yield from enumerate(_json_stream(text), 1)
        return
    if text.count("\n") >= MAX_ROWS and sum(1 for _ in _FILLED_LINE.finditer(text)) > MAX_ROWS:
        raise too_long()
    for number, line in enumerate(text.split("\n"), 1):
        if (line := trim(line)) and not line.startswith(_COMMENTS):
            try:
                yield number, _DECODER.decode(line.removesuffix(","))
            except json.JSONDecodeError as error:
                yield number, ValueError(f"{error.msg}: character {error.colno}")
            except RecursionError:
                yield number, ValueError("nested too deeply")


def _json_stream(text: str) -> Iterator[object]:
    position, filled = 0, re.compile(r"\S")
    while start := filled.search(text, position):
        try:
            value, position = _DECODER.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            raise unreadable(f"Line {error.lineno} is not valid JSON: {error.msg}.") from None
        except RecursionError:
            raise unreadable("The JSON is nested too deeply to be a list of rows.") from None
        yield from value if type(value) is list else [value]


def _json_cell(value: object) -> str:
    if isinstance(value, str):
        whole = value.encode(errors="replace").decode()
        return trim(value) if whole == value else damaged(whole, "it holds half of a surrogate pair")
    if isinstance(value, bool):
        return str(value).lower()
    if value is None:
        return ""
    return NestedCell(_json_text(value)) if type(value) is list else damaged("", NestedCell.cause)


def _json_text(value: object, depth: int = 0) -> str:
    """A table as it was written, with any name that a row repeats. No cell of it is itself a list."""
    if not isinstance(value, list):
        return json.dumps(value)
    if depth > 1:
        return "[]"
    if isinstance(value, _Members):
        return "{" + ", ".join(f"{json.dumps(name)}: {_json_text(each, 2)}" for name, each in value) + "}"
    return "[" + ", ".join(_json_text(each, depth + 1) for each in value) + "]"
