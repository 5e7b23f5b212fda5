"""Dates as screens show them. A day and a month are never swapped to make a date fit."""

from __future__ import annotations

import re
from datetime import date, datetime
from functools import cache

from corebank_agent.capability.locales import ENGLISH_MONTHS, conventions

_ISO = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_YEAR_FIRST = re.compile(r"[0-9]{4}([/.-] ?)[0-9]{1,2}\1[0-9]{1,2}")
_YEAR_LAST = re.compile(r"[0-9]{1,2}([/.-] ?)[0-9]{1,2}\1[0-9]{4}")
_WORD = re.compile(r"[^\W\d_]+\.?")
_FIELD = re.compile(r"[0-9]+|[^\W\d_]+")
_SHORT_MONTHS = [month[:3] for month in ENGLISH_MONTHS]


def read_date(text: str, form: str | None, locale: str) -> date:
    """Raises ValueError with a cause that does not quote `text`."""
    text = " ".join(text.split())
    form = form or _shape(text, locale)
    if form is None:
        example = write_date(date(2031, 12, 25), None, locale)
        raise ValueError(f"it is not like 2031-12-25 or {example}. Give a `format` for any other form")
    return read_formatted(text, form, locale).date()


def read_formatted(text: str, form: str, locale: str) -> datetime:
    try:
        if form == "%Y-%m-%d" and _ISO.fullmatch(text):
            return datetime.fromisoformat(text)
        # "May" is both a short and a long name, so one example cannot tell which an application uses.
        lenient = form.replace("%B", "%b").replace("%b.", "%b").replace("%-", "%")
        text = _english(text, locale) if "%b" in lenient else text
        moment = datetime.strptime(text, lenient)
        if re.search("%[dmyYHIMS]%[dmyYHIMS]", form) and moment.strftime(lenient) != text:
            raise ValueError("digits that run together must have their full width")
    except (ValueError, re.error):
        what = "date" if re.search("%-?[dj]", form) else "time"
        raise ValueError(f"it is not a real {what} in the form {form}") from None
    return moment


def date_format(text: str, locale: str) -> str | None:
    """The strptime format that reads `text` in this locale, or None if it is not a date."""
    form = _shape(" ".join(text.split()), locale)
    try:
        return form if form and read_date(text, form, locale) else None
    except ValueError:
        return None


def write_date(day: date, form: str | None, locale: str) -> str:
    style = conventions(locale)
    fields = {
        "%B": style.months[day.month - 1],
        "%b": style.short_months[day.month - 1],
        "%Y": f"{day.year:04}",
    }
    return re.sub(
        "%-?.", lambda code: fields.get(code[0]) or day.strftime(code[0]), form or style.date_format
    )


def check_date_format(form: str) -> None:
    """Raises ValueError unless `form` holds a whole date, since strptime would make up the rest."""
    day = date(2031, 12, 25)
    try:
        whole = read_date(write_date(day, form, "en_US"), form, "en_US") == day
    except ValueError:
        whole = False
    if not whole:
        raise ValueError("a date format needs a day, a month and a year, such as '%d/%m/%Y'")


def _shape(text: str, locale: str) -> str | None:
    if found := _YEAR_FIRST.fullmatch(text):
        return found[1].join(("%Y", "%m", "%d"))
    if found := _YEAR_LAST.fullmatch(text):
        order = re.findall("%.", conventions(locale).date_format)
        return found[1].join(order) if order[-1] == "%Y" else None
    form = _FIELD.sub(_directive, _english(text, locale))
    rest = re.sub(r"%[dbY]|\bde\b|[ ,./-]", "", form)
    return form if not rest and sorted(re.findall("%.", form)) == ["%Y", "%b", "%d"] else None


def _directive(field: re.Match[str]) -> str:
    if field[0].isdigit():
        return {1: "%d", 2: "%d", 4: "%Y"}.get(len(field[0]), field[0])
    return "%b" if field[0] in _SHORT_MONTHS else field[0]


def _english(text: str, locale: str) -> str:
    months = _months(locale)
    return _WORD.sub(lambda word: months.get(word[0].casefold().rstrip("."), word[0]), text)


@cache
def _months(locale: str) -> dict[str, str]:
    style = conventions(locale)
    names = {"sept": "Sep"}
    for spelling in (ENGLISH_MONTHS, _SHORT_MONTHS, style.months, style.short_months):
        for name, english in zip(spelling, _SHORT_MONTHS, strict=True):
            names[name.casefold().rstrip(".")] = english
    return names
