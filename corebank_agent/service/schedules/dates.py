"""Dates in a schedule's inputs, such as `{yesterday}`. They count from the day on which a run is due."""

from __future__ import annotations

import re
from collections.abc import Mapping
from datetime import date, timedelta
from typing import Any

from corebank_agent.capability.values import InvalidInputs

_BRACED = re.compile(r"\{\s*[A-Za-z][^{}\"]*\}")
_DATE = re.compile(r"\{\s*([a-z_]+)\s*([-+]\s*[0-9]{1,4})?\s*\}")


def with_dates(inputs: Mapping[str, Any], today: date) -> dict[str, Any]:
    filled = {}
    for name, value in inputs.items():
        try:
            filled[name] = _filled(value, today) if isinstance(value, str | list) else value
        except KeyError:
            fault = f"Braces must hold one of {', '.join(_days(today))}, with days to add as in {{today-7}}."
            raise InvalidInputs(f"{name}: {fault}", {name: fault}) from None
    return filled


def _filled(value: Any, today: date) -> Any:
    if isinstance(value, list):
        return [_filled(row, today) for row in value]
    if isinstance(value, dict):
        return {column: _filled(cell, today) for column, cell in value.items()}
    return _BRACED.sub(lambda found: _date(found[0], today), value) if isinstance(value, str) else value


def _date(text: str, today: date) -> str:
    if not (found := _DATE.fullmatch(text)):
        raise KeyError(text)
    return (_days(today)[found[1]] + timedelta(int("".join((found[2] or "0").split())))).isoformat()


def _days(today: date) -> dict[str, date]:
    last_month_end = today.replace(day=1) - timedelta(1)
    return {
        "today": today,
        "yesterday": today - timedelta(1),
        "month_start": today.replace(day=1),
        "last_month_start": last_month_end.replace(day=1),
        "last_month_end": last_month_end,
    }
