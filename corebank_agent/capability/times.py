"""Times of day and date-times as screens show them. No time zone is ever assumed or converted."""

from __future__ import annotations

import re
from datetime import date, datetime, time

from corebank_agent.capability.dates import read_date, read_formatted, write_date
from corebank_agent.capability.locales import conventions

TIMES = ("time", "datetime")

_HALF = r"[AaPp]\.? ?[Mm]\b\.?"
_ZONE = r"Z\b|(?:UTC|GMT)(?![-+\w])|(?:UTC|GMT)?[-+][0-9]{2}:?[0-9]{2}\b"
TIME = rf"[0-9]{{1,2}}[:h][0-9]{{2}}(?::[0-9]{{2}}(?:\.[0-9]{{1,6}})?)?(?: ?{_HALF})?(?: ?(?:{_ZONE}))?"
_CLOCK = re.compile(
    r"(?<![0-9:])([0-9]{1,2})[:h]([0-9]{2})(?::([0-9]{2})(?:\.([0-9]{1,6}))?)?(?![0-9:])"
    rf"(?: ?({_HALF}))?(?: ?({_ZONE}))?"
)
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


def read_time(kind: str, text: str, form: str | None, locale: str) -> str:
    """The ISO 8601 text of a `time` or `datetime`. Raises ValueError with a cause that does not quote it."""
    text = " ".join(text.split())
    if form:
        moment = read_formatted(text, form, locale)
        return (moment.timetz() if kind == "time" else moment).isoformat()
    found = _CLOCK.search(text)
    rest = f"{text[: found.start()]} {text[found.end() :]}".strip() if found else ""
    if found is None or bool(rest) != (kind == "datetime"):
        example = "14:30 or 2:30 PM" if kind == "time" else "2031-12-25 14:30"
        raise ValueError(f"it is not like {example}. Give a `format` for any other form")
    if found[6] and found[6][0] in "+-" and not (rest and (found[3] or rest.endswith("T"))):
        raise ValueError("what follows the time could be its time zone or the end of a period")
    clock = _clock(*found.groups(""))
    return (clock if kind == "time" else datetime.combine(_day(rest, locale), clock)).isoformat()


def write_time(kind: str, canonical: str, form: str | None, locale: str) -> str:
    moment = datetime.fromisoformat(canonical if kind == "datetime" else f"2000-01-01T{canonical}")
    day = f"{conventions(locale).date_format} " if kind == "datetime" else ""
    return write_date(moment, form or f"{day}%H:%M{':%S' if moment.second else ''}", locale)


def check_typable(kind: str, canonical: str, form: str | None) -> None:
    """Raises ValueError if typing the value would lose a part of it."""
    if read_time(kind, write_time(kind, canonical, form, "en_US"), form, "en_US") != canonical:
        raise ValueError("the application's field has no place for its time zone, seconds or fraction")


def check_time_format(kind: str, form: str) -> None:
    """Raises ValueError unless `form` holds the whole value, since strptime would make up the rest."""
    sample = "14:35:00+00:00" if kind == "time" else "2031-12-25T14:35:00+00:00"
    try:
        whole = sample.startswith(read_time(kind, write_time(kind, sample, form, "en_US"), form, "en_US"))
    except ValueError:
        whole = False
    if not whole:
        needs = "a time format needs" if kind == "time" else "a datetime format needs a whole date,"
        raise ValueError(f"{needs} an hour and a minute, such as '%H:%M' or '%I:%M %p'")


def _clock(hours: str, minutes: str, seconds: str, fraction: str, half: str, zone: str) -> time:
    hour = int(hours)
    if half and not 1 <= hour <= 12:
        raise ValueError("an hour with AM or PM is from 1 to 12")
    if half:
        hour = hour % 12 + (12 if half[0] in "Pp" else 0)
    offset = (zone.lstrip("UTCGM") or "Z") if zone else ""
    try:
        return time.fromisoformat(f"{hour:02}:{minutes}:{seconds or '00'}.{fraction or 0}{offset}")
    except ValueError:
        raise ValueError("it is not a real time of day") from None


def _day(text: str, locale: str) -> date:
    """The date in what is left of a date-time. A weekday before it must agree with it."""
    text = re.sub(r"(?<=[0-9])T$|,? at$|(?<![, ])[, ]+$|^[, ]+", "", text)
    first, _, rest = text.partition(" ")
    named = [n for n, each in enumerate(_WEEKDAYS) if first.rstrip(",.").casefold() in (each, each[:3])]
    day = read_date(rest if named else text, None, locale)
    if named and named != [day.weekday()]:
        raise ValueError("its weekday is not that of its date")
    return day
