"""Printing to the terminal. Control characters are escaped, because the text may come from a page."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Sequence

_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object) -> str:
    """`text` with each control character, other than a newline or a tab, spelt out."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], str(text))


def say(text: object = "", *, err: bool = False) -> None:
    print(printable(text), file=sys.stderr if err else sys.stdout, flush=True)


def say_json(value: object, *, indent: int | None = None) -> None:
    print(json.dumps(value, indent=indent), flush=True)


def say_table(rows: Sequence[Sequence[object]]) -> None:
    cells = [[" ".join(printable(cell).split()) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        say("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
