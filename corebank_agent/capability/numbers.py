"""Numbers and amounts as screens show them."""

from __future__ import annotations

import re
from decimal import Decimal
from functools import cache
from typing import NamedTuple

from corebank_agent.capability.currencies import is_currency_mark
from corebank_agent.capability.locales import conventions

MAX_DIGITS = 40

_DIRECTION_MARKS = dict.fromkeys("\u061c\u200e\u200f")
_SIGNS = str.maketrans({"−": "-", "–": "-", "‑": "-", "－": "-", "’": "'"} | _DIRECTION_MARKS)
_PARTS = re.compile(r"([^0-9]*?)([.,]?[0-9](?:[0-9.,' ]*[0-9])?)([^0-9]*)")
_SIDE = re.compile(r"[^-+() ]+|[-+()]")
_SIGNED = {"n": False, "+n": False, "n+": False, "-n": True, "n-": True, "(n)": True}
_ENTRIES = {"CR": "CR", "DR": "DR", "DB": "DR"}
_PERCENT = re.compile("[%\u066a\uff05]")


class Amount(NamedTuple):
    number: Decimal
    marks: tuple[str, ...]
    """The currency marks beside it."""


def read_number(text: str, locale: str, *, currency: bool) -> Decimal:
    return read_amount(text, locale, currency=currency).number


def read_percent(text: str, locale: str, *, needs_sign: bool) -> Decimal:
    """The number before the sign, so 4.5 for 4.5%."""
    bare, signs = _PERCENT.subn("", text, 1)
    if needs_sign and not signs:
        raise ValueError("it has no percent sign, so it could be a fraction. Read it as a decimal")
    if re.search(rf"[0-9.,] ?{_PERCENT.pattern} ?[0-9.,]", text):
        raise ValueError("it is not one number")
    return read_number(bare, locale, currency=False)


def read_amount(text: str, locale: str, *, currency: bool = True, negative: str | None = None) -> Amount:
    """`negative` is CR or DR. Raises ValueError with a cause that does not quote `text`."""
    parts = _PARTS.fullmatch(" ".join(text.translate(_SIGNS).split()))
    if not parts:
        raise ValueError("it is not one number")
    before, digits, after = parts.groups()
    if digits[0] == "." and before[-1:].isalpha():
        raise ValueError("the point after the letters could belong to them or to the number")
    shape, marks = "", list[str]()
    for token in (*_SIDE.findall(before), None, *_SIDE.findall(after)):
        if token is None or token in "-+()":
            shape += token or "n"
        elif entry := _ENTRIES.get(token.upper().rstrip(".")):
            if negative is None:
                raise ValueError(
                    "the sign that CR or DR stands for depends on the account. "
                    "Say which is negative, with `negative: CR` or `negative: DR`"
                )
            shape += "N" if entry == negative else "P"
        elif currency and len(marks) < 2 and is_currency_mark(token, locale):
            marks.append(token)
        else:
            raise ValueError("there is other text beside the number")
    # CR or DR, perhaps in brackets, is the number's sign. Beside another sign, it could cancel or repeat it.
    shape = re.sub(r"\(([NP])\)", r"\1", shape).replace("N", "-").replace("P", "+")
    if shape not in _SIGNED:
        raise ValueError("its signs or brackets do not make sense")
    value = _value(digits, locale, currency)
    return Amount(value.copy_negate() if _SIGNED[shape] and value else value, tuple(marks))


def money_text(value: Decimal) -> str:
    whole, _, fraction = f"{value:f}".partition(".")
    return f"{whole}.{fraction.rstrip('0'):0<2}"


def _value(digits: str, locale: str, money: bool) -> Decimal:
    found = filter(None, (pattern.fullmatch(digits) for pattern in _patterns(locale, money)))
    readings = {(re.sub("[^0-9]", "", each[1] or "0"), each[2] or "") for each in found}
    if not readings:
        raise ValueError(f"its thousands and decimal separators are not those of {locale}")
    if len(readings) > 1:
        raise ValueError(f"in {locale}, its separator could stand before thousands or before decimals")
    whole, fraction = readings.pop()
    if len(whole + fraction) > MAX_DIGITS:
        raise ValueError(f"it has more than {MAX_DIGITS} digits")
    return Decimal(f"{whole}.{fraction}")


@cache
def _patterns(locale: str, money: bool) -> list[re.Pattern[str]]:
    """Some locales write money otherwise than plain numbers, and an application may follow either."""
    style = conventions(locale)
    ways = [(style.decimal, style.group, style.group_sizes)]
    if money:
        ways.append((style.money_decimal, style.money_group, style.money_group_sizes))
    return [_pattern(*way) for way in dict.fromkeys(ways)]


def _pattern(decimal: str, mark: str, sizes: tuple[int, int]) -> re.Pattern[str]:
    mark = mark.translate(_SIGNS)
    # CLDR has moved locales between an apostrophe and a space, and applications keep the older form.
    groups = [" "] if mark.isspace() else [mark, " "] if mark == "'" else [re.escape(mark)]
    wholes = ["[0-9]+"]
    for group in groups:
        for last, other in (sizes, (3, 3)):
            wholes.append(f"[1-9][0-9]{{0,{other - 1}}}(?:{group}[0-9]{{{other}}})*{group}[0-9]{{{last}}}")
    return re.compile(f"({'|'.join(wholes)})?(?:{re.escape(decimal)}([0-9]+))?")
