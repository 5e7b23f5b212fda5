"""Recognises the marks of currencies, and tells whether two of them name the same one."""

from __future__ import annotations

import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from typing import TypeVar, cast

from corebank_agent.capability.locales import conventions
from corebank_agent.capability.schema import ColumnSpec, InputSpec

Spec = TypeVar("Spec", bound=InputSpec | ColumnSpec)
ANY = "any"
_PREFIXES = ("", "US", "C", "CA", "A", "AU", "NZ", "HK", "S", "MX", "R")


def is_currency_mark(token: str, locale: str) -> bool:
    if "¢" in token:  # a cent sign changes the amount's scale
        return False
    if token == "USD" or (_is_sign(token[-1]) and token[:-1] in _PREFIXES):
        return True
    if token.rstrip(".") in (mark.rstrip(".") for mark in conventions(locale).currency_symbols):
        return True
    from babel.numbers import is_currency

    # Letters alone could be anything, such as K for thousands. With a sign, they are as in $US or CN¥.
    return is_currency(token) or (any(map(_is_sign, token)) and token in _codes(locale))


def other_currency(
    marks: Iterable[str], known: Collection[str] | None, locale: str, *, loosely: bool = False
) -> str | None:
    """The first mark that names none of the `known` currencies. With no list, every currency is known.

    `$` could be any of many dollars. Only `loosely` is it taken for the locale's own.
    """
    if known is None or ANY in known:
        return None
    for mark in marks:
        if mark not in known and _code(mark, locale, loosely) not in {
            _code(e, locale, loosely) for e in known
        }:
            return mark
    return None


def with_aliases(specs: Mapping[str, Spec], aliases: Mapping[str, Sequence[str]]) -> dict[str, Spec]:
    """The specs with the marks that a deployment has approved in place of the sealed ones."""
    changed = {}
    for name, spec in specs.items():
        marks = spec.currency and [each for mark in spec.currency for each in aliases.get(mark, [mark])]
        columns = getattr(spec, "columns", None)
        nested = {"columns": with_aliases(columns, aliases)} if columns else {}
        changed[name] = cast("Spec", spec.replace(currency=marks, **nested))
    return changed


def _code(mark: str, locale: str, loosely: bool) -> str:
    shared = mark in ("$", "£", "¥") or not any(map(_is_sign, mark))
    codes = () if shared and not loosely else _codes(locale).get(mark, ())
    return codes[0] if len(codes) == 1 else mark.rstrip(".")


def _is_sign(character: str) -> bool:
    return unicodedata.category(character) == "Sc"


@cache
def _codes(locale: str) -> dict[str, list[str]]:
    """The currencies that each symbol stands for in this locale."""
    from babel import Locale

    codes: dict[str, list[str]] = {}
    for code, symbol in Locale.parse(conventions(locale).name).currency_symbols.items():
        codes.setdefault(symbol, []).append(code)
    return {"US$": ["USD"]} | codes
