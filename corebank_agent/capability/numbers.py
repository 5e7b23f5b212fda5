"""Numbers and amounts as screens show them."""

from __future__ import annotations

import re
import unicodedata
from decimal import Decimal
from functools import cache

from corebank_agent.capability.locales import conventions

MAX_DIGITS = 40

_SIGNS = str.maketrans({"−": "-", "–": "-", "‑": "-", "－": "-", "’": "'", "\u200e": None, "\u200f": None})
_PARTS = re.compile(r"([^0-9]*?)([.,]?[0-9](?:[0-9.,' ]*[0-9])?)([^0-9]*)")
_SIDE = re.compile(r"[^-+() ]+|[-+()]")
_SIGNED = {"n": False, "+n": False, "n+": False, "-n": True, "n-": True, "(n)": True}


def read_number(text: str, locale: str, *, currency: bool) -> Decimal:
    """Raises ValueError with a cause that does not quote `text`."""
    parts = _PARTS.fullmatch(" ".join(text.translate(_SIGNS).split()))
    if not parts:
        raise ValueError("it is not one number")
    before, digits, after = parts.groups()
    if digits[0] == "." and before[-1:].isalpha():
        raise ValueError("the point after the letters could belong to them or to the number")
    shape, marks = "", 0
    for token in (*_SIDE.findall(before), None, *_SIDE.findall(after)):
        if token is None or token in "-+()":
            shape += token or "n"
        elif token.upper().rstrip(".") in ("CR", "DR", "DB"):
            raise ValueError("the sign that CR or DR stands for depends on the account. Read it as a string")
        elif not currency or not is_currency_mark(token, locale) or (marks := marks + 1) > 2:
            raise ValueError("there is other text beside the number")
    if shape not in _SIGNED:
        raise ValueError("its signs or brackets do not make sense")
    number = _digits(locale).fullmatch(digits)
    if not number:
        raise ValueError(f"its thousands and decimal separators are not those of {locale}")
    whole, fraction = re.sub("[^0-9]", "", number[1] or "0"), number[2] or ""
    if len(whole + fraction) > MAX_DIGITS:
        raise ValueError(f"it has more than {MAX_DIGITS} digits")
    value = Decimal(f"{whole}.{fraction}")
    return value.copy_negate() if _SIGNED[shape] and value else value


def money_text(value: Decimal) -> str:
    whole, _, fraction = f"{value:f}".partition(".")
    return f"{whole}.{fraction.rstrip('0'):0<2}"


@cache
def _digits(locale: str) -> re.Pattern[str]:
    style = conventions(locale)
    group = " " if style.group.isspace() else re.escape(style.group.translate(_SIGNS))
    last, other = style.group_sizes
    grouped = f"[1-9][0-9]{{0,{other - 1}}}(?:{group}[0-9]{{{other}}})*{group}[0-9]{{{last}}}"
    thousands = f"[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+"
    return re.compile(f"([0-9]+|{grouped}|{thousands})?(?:{re.escape(style.decimal)}([0-9]+))?")


def is_currency_mark(token: str, locale: str) -> bool:
    if unicodedata.category(token[-1]) == "Sc":
        # A cent sign changes the amount's scale.
        return token[-1] != "¢" and token[:-1] in ("", "US", "C", "CA", "A", "AU", "NZ", "HK", "S", "MX", "R")
    if token == "USD" or token.rstrip(".") in (
        mark.rstrip(".") for mark in conventions(locale).currency_symbols
    ):
        return True
    from babel.numbers import is_currency

    return is_currency(token)
