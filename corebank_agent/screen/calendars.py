"""Reads a calendar that a date field has opened: the months that it shows, their days, and what may turn it.

Days are known by counting up from 1. A month is known by its number, or by its name in the Unicode CLDR.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache

from corebank_agent.capability.locales import ENGLISH_MONTHS
from corebank_agent.screen.snapshot import CONTROLS, DISABLED, FIELDS, Node
from corebank_agent.screen.templates import tidy

FEWEST_DAYS = 28
_YEAR = re.compile(r"(?<!\d)[12]\d{3}(?!\d)")
_DAY_WORD_YEAR = re.compile(r"(?<!\d)[0-3]?\d\.? ([^\W\d]+)\.? [12]\d{3}(?!\d)")


def month_number(day: date) -> int:
    """Months counted from the year 0, so that their distance is a subtraction."""
    return day.year * 12 + day.month - 1


@dataclass(frozen=True)
class Month:
    """`number` is None if the heading cannot be read. `title` are the nodes that name the month and year."""

    number: int | None
    days: Sequence[Node]
    title: Sequence[Node]


@dataclass(frozen=True)
class Calendar:
    """`above` and `below` are the other controls on either side of the first day."""

    months: Sequence[Month]
    above: Sequence[Node]
    below: Sequence[Node]

    def day(self, wanted: date) -> Node | None:
        days = next((each.days for each in self.months if each.number == month_number(wanted)), ())
        return days[wanted.day - 1] if wanted.day <= len(days) else None


def calendar_in(shown: Sequence[Node], locale: str) -> Calendar | None:
    runs = list(_runs_of_days(shown))
    if not runs:
        return None
    place = {node: n for n, node in enumerate(shown)}
    months, start = [], 0
    for days in runs:
        heading = [node for node in shown[start : place[days[0]]] if _text(node) and _day(node) is None]
        number, title = _month_of(heading, locale)
        months.append(Month(number, days, title))
        start = place[days[-1]]
    titles = {node for month in months for node in month.title}
    others = [node for node in shown if node not in titles and _may_turn(node)]
    first = place[runs[0][0]]
    above = [node for node in others if place[node] < first]
    return Calendar(months, above, others[len(above) :])


def _text(node: Node) -> str:
    return tidy(node.value if node.role in FIELDS else node.name)


def _day(node: Node) -> int | None:
    text = node.extra.get("day") or node.name
    return int(text) if len(text) <= 2 and text.isdecimal() and node.role not in FIELDS else None


def _runs_of_days(shown: Sequence[Node]) -> Iterator[list[Node]]:
    """The days of the months before and after, and the numbers of weeks, fall outside the count."""
    run: list[Node] = []
    for node in shown:
        day = _day(node)
        if day == len(run) + 1:
            run.append(node)
        elif day == 1 and len(run) >= FEWEST_DAYS:
            yield run
            run = [node]
        elif day == 1:
            run = [node]
        elif run and day == len(run) and run[-1].col == 0 and run[-1].role not in CONTROLS:
            run[-1] = node  # the one before was the week's number
    if len(run) >= FEWEST_DAYS:
        yield run


def _may_turn(node: Node) -> bool:
    if node.has(DISABLED) or _day(node) is not None:
        return False
    is_arrow = node.role in ("text", "cell") and bool(node.name) and not any(map(str.isalnum, node.name))
    return is_arrow or node.role in ("link", "button")


def _month_of(heading: Sequence[Node], locale: str) -> tuple[int | None, list[Node]]:
    """The month that stands with the year, or next to it. A button may name the month that it turns to."""
    years = [(n, node) for n, node in enumerate(heading) if _YEAR.search(_text(node))]
    for n, node in sorted(years, key=lambda each: (each[1].role in ("link", "button"), -each[0])):
        year = int(_YEAR.findall(_text(node))[0])
        near = [node, *heading[max(n - 1, 0) : n], *heading[n + 1 : n + 2]]
        texts = {each: _YEAR.sub(" ", _text(each)).casefold() for each in near}
        if found := _month_among(texts, locale):
            return year * 12 + found[0] - 1, [node, found[1]]
    return None, []


def _month_among(texts: dict[Node, str], locale: str) -> tuple[int, Node] | None:
    for tried, language in enumerate(_languages(locale)):
        for node, text in texts.items():
            for pattern, month in _month_names(language):
                if pattern.search(text):
                    return month, node
            numbers = re.findall(r"\d+", text) if tried == 0 else []
            if len(numbers) == 1 and 1 <= int(numbers[0]) <= 12:
                return int(numbers[0]), node
    return None


def without_dates(text: str, locale: str) -> str:
    """The text with each date such as "1 Dec 2026" blanked, which would otherwise read like "1 of 2026"."""

    def blanked(found: re.Match[str]) -> str:
        names = (pattern for language in (locale, "en_US") for pattern, _ in _month_names(language))
        return "_" if any(name.fullmatch(found[1].casefold()) for name in names) else found[0]

    return _DAY_WORD_YEAR.sub(blanked, text)


def _languages(locale: str) -> Iterator[str]:
    """A calendar is often not in its application's language. The most widely official ones come first."""
    yield from (locale, "en_US")
    from babel import localedata
    from babel.core import get_global

    spoken = (each for territory in get_global("territory_languages").values() for each in territory.items())
    official = Counter(language for language, facts in spoken if facts["official_status"])
    yield from (language for language, _ in official.most_common() if localedata.exists(language))


@cache
def _month_names(locale: str) -> list[tuple[re.Pattern[str], int]]:
    """The longest names first, since one may hold another."""
    if locale == "en_US":
        names = {each: n for n, name in enumerate(ENGLISH_MONTHS, 1) for each in (name, name[:3])}
    else:
        from babel import Locale

        months = Locale.parse(locale).months
        forms = (months[use][width] for use in ("format", "stand-alone") for width in ("wide", "abbreviated"))
        names = {tidy(name).rstrip("."): n for form in forms for n, name in form.items()}
    return [
        (re.compile(rf"(?<!\w){re.escape(name.casefold())}(?!\w)"), names[name])
        for name in sorted(names, key=len, reverse=True)
    ]
