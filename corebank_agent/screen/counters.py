"""Parses page counters such as "2 / 5" and "11-20 of 56" by their numbers, in any language."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import pairwise

LONGEST = 100
COUNTS_NONE = re.compile(r"(?<!\S)0 [^\W\d]")  # as in "0 entries"
# A whole number that is no part of a date, an amount, a time or an identifier.
_NUMBER = re.compile(
    r"(?<![\dA-Za-z$€£#])(?<!\d[.,:])(?<![A-Za-z]-)"
    r"(?:[1-9]\d{0,2}(?:[,.' ]\d{3})+|[1-9]\d*)(?![\dA-Za-z%]|[.,:]\d)"
)
_DATE = re.compile(r"\d{1,4}([-./])\d{1,2}\1\d{1,4}")
_OF = re.compile(r" ?/ ?| [^\W\d]{1,5}\.? | [^\W\d]{1,3} [^\W\d]{1,3} ")
_TO = re.compile(r" ?(?:[-\u2010-\u2015~\uff5e\u301c]|\.{2,3}) ?| [^\W\d]{1,5} ")
_UNSPACED = re.compile(r"[\u2e80-\ud7af][\u2e80-\ud7af /,\uff0c]{0,8}")


@dataclass(frozen=True)
class ListPosition:
    """A position in a list: `page` shows `rows` rows, and `before` rows come before it."""

    page: int
    before: int
    rows: int
    selected: int = 0
    """The number of the one row that is selected, if there is one."""

    @property
    def read(self) -> int:
        return self.before + self.rows


@dataclass(frozen=True)
class Counter:
    """A counter that agrees with the current position. It counts to `end`, in rows or in pages."""

    text: str
    end: int
    left: int

    @property
    def shape(self) -> str:
        return shape(self.text)


def shape(text: str) -> str:
    return _NUMBER.sub("#", text)


def numbers(text: str) -> list[int]:
    return [value for value, _, _ in _numbers(text)]


def _numbers(text: str) -> list[tuple[int, int, int]]:
    undated = _DATE.sub(lambda found: "_" * len(found[0]), text)
    found = _NUMBER.finditer(undated) if len(text) <= LONGEST else ()
    return [(int(re.sub(r"\D", "", each[0])), each.start(), each.end()) for each in found]


def _ranges(text: str) -> Iterator[tuple[int, int, int]]:
    """Yield (first, last, total) for each range such as "11-20 of 56"."""
    found = _numbers(text)
    for at, ((first, _, start), (last, stop, end)) in enumerate(pairwise(found)):
        totals = [value for value, _, _ in (*found[at + 2 : at + 3], *found[:at][-1:]) if value >= last]
        # "1 of 3 (25 items)" is no range, though "1 to 3 of 25" is.
        aside = any(map(str.isalpha, text[start:stop])) and text[end:].strip().startswith(tuple("([,;|-"))
        if first <= last and totals and not aside and _TO.fullmatch(text[start:stop]):
            yield first, last, totals[0]


def _pairs(text: str) -> Iterator[tuple[int, int]]:
    """Yield (current, total) for each pair such as "2 / 5". Chinese and Japanese may put the total first."""
    for (one, _, start), (other, stop, _) in pairwise(_numbers(text)):
        if _UNSPACED.fullmatch(text[start:stop].strip()):
            yield min(one, other), max(one, other)
        elif one <= other and _OF.fullmatch(text[start:stop]):
            yield one, other


def counter(text: str, place: ListPosition, inputs: Collection[str]) -> Counter | None:
    ranges = list(_ranges(text))
    for first, last, total in ranges:
        if last == place.read and first in (1, place.before + 1):
            return Counter(text, total, total - last)
    for at, end in _pairs(text):
        spans = any((at, end) == (first, last) for first, last, _ in ranges)
        counts_records = end > 1 and (at, end) == (place.selected, place.rows)  # "record 1 of these 3"
        if at in (place.page, place.read) and not (spans or counts_records) and str(end) not in inputs:
            return Counter(text, end, end - at)
    return None


def starts_later(text: str, rows: int) -> bool:
    """Whether this counts the rows on the page, and says that others come before them."""
    return any(first > 1 and last - first + 1 == rows for first, last, _ in _ranges(text))


def is_zero(text: str) -> bool:
    """Whether it is a figure such as "$0.00", which a program also shows while it has no answer."""
    return "0" in text and not re.search("[1-9]", text)
