"""What a workbook's number format does to the text of a cell: 123 formatted as `"ACC"00000` is ACC00123."""

from __future__ import annotations

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

LONGEST_FORMAT = 255  # as in Excel

_TOKEN = re.compile(
    r'"(?P<quoted>[^"]*)"|\\(?P<escaped>.)|\[\$(?P<currency>[^\]-]*)[^\]]*\]|(?P<condition>\[[<>=][^\]]*\])'
    r"|(?P<unseen>_.|\* |\[(?:[a-z]{3,}|color ?[0-9]+)\])|(?P<general>general)|e[-+]|.",
    re.IGNORECASE | re.DOTALL,
)
_NEED_NO_QUOTES = " -+():!^&'~{}<>="
_QUANTITY = re.compile(r"L*(?:[G@]|(?:[#?]+,)*[#?]*0?(?<!,)(?:\.[0#?]*)?(?:E[0#]+)?)L*")
_MASK = re.compile(r"L*[0#?][L0#?]*")


class _Section(NamedTuple):
    """The format for positive numbers, negative ones, zero or text."""

    shape: str
    """Its marks, with L for a character that is printed as it stands, G for General and X for the unknown."""
    literals: str
    conditional: bool

    def is_quantity(self, signs: str = "") -> bool:
        plain = (each.isspace() or each in signs or _is_currency(each) for each in self.literals)
        return all(plain) and _QUANTITY.fullmatch(self.shape) is not None

    def filled(self, marks: list[str]) -> str:
        """The section with a text in the place of each mark."""
        literals, texts = iter(self.literals), iter(marks)
        return "".join(next(literals if mark == "L" else texts) for mark in self.shape).strip()


def shown_number(number: str, style: str) -> str | None:
    """The cell's text, or None if that cannot be told. A format that only groups or rounds the number, or
    adds a currency sign, leaves it as it is."""
    sections = _sections(style)
    if any(each.conditional for each in sections):
        return number if all(each.is_quantity() for each in sections) else None
    place = 1 if number.startswith("-") else 2 if number == "0" else 0
    section = sections[place if place < len(sections) and "@" not in sections[place].shape else 0]
    if section.is_quantity("-()" if place else "") or (place == 2 and section.literals.strip(" $") == "-"):
        return number
    if not number.isdigit():
        return None
    if section.shape.strip("L") == "G":
        return section.filled([number])
    if not _MASK.fullmatch(section.shape):
        return None
    marks = section.shape.replace("L", "")
    digits = number.lstrip("0")
    padding = [{"0": "0", "?": " ", "#": ""}[mark] for mark in marks[: max(len(marks) - len(digits), 0)]]
    first = max(len(digits) - len(marks), 0) + 1  # the first mark takes the digits that have none
    return section.filled([*padding, digits[:first], *digits[first:]])


def shown_text(text: str, style: str) -> str:
    """A format such as `"ACC"@` adds to a text."""
    section = _sections(style)[-1]
    return section.filled([text]) if section.shape.strip("L") == "@" else text


def is_percentage(style: str) -> bool:
    """A quoted or escaped sign is only a label, and does not scale the number."""
    return any("%" in section.shape for section in _sections(style))


def _is_currency(character: str) -> bool:
    return unicodedata.category(character) == "Sc"


@lru_cache(maxsize=1024)
def _sections(style: str) -> list[_Section]:
    if len(style) > LONGEST_FORMAT:
        return [_Section("X", "", False)]
    sections, shape, literals, conditional = [], "", "", False
    for token in _TOKEN.finditer(style):
        mark, kind = token[0], token.lastgroup
        if kind in ("quoted", "escaped", "currency"):
            shape, literals = shape + "L" * len(token[kind]), literals + token[kind]
        elif kind:
            shape += "G" if kind == "general" else ""
            conditional |= kind == "condition"
        elif mark == ";":
            sections.append(_Section(shape, literals, conditional))
            shape, literals, conditional = "", "", False
        elif len(mark) > 1:
            shape += "E"
        elif mark in _NEED_NO_QUOTES or _is_currency(mark):
            shape, literals = shape + "L", literals + mark
        else:
            shape += mark if mark in "0#?.,%@" else "X"
    return [*sections, _Section(shape, literals, conditional)]
