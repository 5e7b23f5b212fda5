"""Compares an input with the value that the application shows for it after a write."""

from __future__ import annotations

import re
from decimal import Decimal

from corebank_agent.capability.currencies import is_currency_mark, other_currency
from corebank_agent.capability.times import TIMES
from corebank_agent.screen.sentences import bare, spells
from corebank_agent.screen.templates import Bindings, tidy

NUMERIC = ("money", "decimal", "integer", "percent")
_ASIDE = re.compile(r"\([^()]*\)|\[[^][]*\]")
_FIGURE = re.compile(r"\d(?:[\d.,'\u2019 ]*\d)?")


def is_just(name: str, text: str, bindings: Bindings) -> bool:
    """Whether `text` is the input, with no more than an aside in brackets, a sign or a currency."""
    if bindings.type_of(name) not in ("string", "enum"):
        return holds(name, text, bindings)
    return any(spells(name, each, bindings) for each in (text, _ASIDE.sub("", text).strip()))


def holds(name: str, text: str, bindings: Bindings) -> bool:
    """Whether the input is somewhere in `text`, in some spelling or order."""
    text, value, kind = tidy(text), bindings.inputs[name], bindings.type_of(name)
    known = bindings.specs[name].currency if kind in NUMERIC else None
    if known and other_currency(marks_beside(text, value, bindings), known, bindings.locale, loosely=True):
        return False
    if spells(name, text, bindings) or any(found == name for *_, found in bindings.occurrences(text)):
        return True
    if kind in NUMERIC:
        size = Decimal(value).copy_abs()
        return any(size in _readings(figure) for figure in _FIGURE.findall(text))
    if kind in TIMES:
        return False  # the same digits may be twelve hours apart
    if kind == "date":
        year, month, day = bare(value)
        named_month = any(word.isalpha() for word in bare(text))
        shown = set(bare(re.sub(r"(?<=\d)(?=[^\W\d])|(?<=[^\W\d])(?=\d)", " ", text)))
        return day in shown and (month in shown or named_month) and bool({year, year[2:]} & shown)
    return set(bare(value)) <= set(bare(text)) or any(spells(name, each, bindings) for each in text.split())


def marks_beside(text: str, value: str, bindings: Bindings) -> list[str]:
    """The currency marks that stand next to this amount, wherever `text` shows it."""
    size, tokens = Decimal(value).copy_abs(), []
    for figure in _FIGURE.finditer(text):
        if size in _readings(figure[0]):
            tokens += re.findall(r"([^\s\d(+:\-\u2212]{1,8})[ (\-\u2212]{0,2}$", text[: figure.start()][-20:])
            tokens += re.findall(r"^\)? ?([^\s\d().,;:\-]+)", text[figure.end() :])
    return [token for token in tokens if is_currency_mark(token, bindings.locale)]


def words_beside_number(text: str, bindings: Bindings) -> set[str]:
    """The words of a text, other than a currency."""
    found = re.findall(r"[^\W\d_]+", tidy(text))
    return {word.casefold() for word in found if not is_currency_mark(word, bindings.locale)}


def is_a_quantity(text: str, bindings: Bindings) -> bool:
    """Whether `text` is a numeric input with at most one word, such as a unit."""
    numeric = (name for name in bindings.inputs if bindings.type_of(name) in NUMERIC)
    alone = len(_FIGURE.findall(text)) == 1 and len(words_beside_number(text, bindings)) <= 1
    return alone and any(holds(name, text, bindings) for name in numeric)


def _readings(figure: str) -> set[Decimal]:
    """The possible values of a number, whichever marks separate its thousands and its fraction."""
    whole, fraction = re.fullmatch(r"(.*?)(?:[.,](\d+))?", figure).groups("")  # type: ignore[union-attr]
    digits = re.sub(r"\D", "", whole)
    grouped = {Decimal(digits + fraction)} if len(fraction) == len("000") and int(digits) else set()
    return {Decimal(f"{digits}.{fraction or 0}"), *grouped}


def contradicts(name: str, text: str, bindings: Bindings) -> bool:
    """Whether `text` is a different value of the same kind. A code shown for a name is not."""
    value, kind = bindings.inputs[name], bindings.type_of(name)
    if kind in ("boolean", "file") or not bare(text) or holds(name, text, bindings):
        return False
    numbered = any(map(str.isdigit, text))
    if kind not in ("string", "enum"):
        return numbered
    if numbered != any(map(str.isdigit, value)):
        return False
    shown, wanted = "".join(bare(text)), "".join(bare(value))
    letters = iter(wanted)
    shortened = not numbered and shown[0] == wanted[:1] and all(letter in letters for letter in shown)
    return not (shortened or (not numbered and shown.startswith(wanted)))
