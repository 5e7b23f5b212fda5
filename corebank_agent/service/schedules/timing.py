"""When a cron expression is due in a time zone. Moments are seconds since the epoch."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from zoneinfo import ZoneInfo, available_timezones

from croniter import CroniterBadDateError, croniter

_FORM = "Give minute, hour, day, month and weekday, such as '30 2 * * mon-fri'"
_RANDOM = re.compile(r"(?<![a-z])r(?![a-z])", re.IGNORECASE)


def checked_zone(name: str) -> str:
    """Raises ValueError. `localtime` is left out, because it may differ between servers."""
    known = {each.casefold(): each for each in available_timezones() - {"localtime"}}
    if found := known.get(name.strip().casefold()):
        return found
    city = "/" + name.strip().casefold().replace(" ", "_").rpartition("/")[2]
    near = sorted(known[each] for each in known if each.endswith(city))
    hint = f"Did you mean '{near[0]}'?" if near else ""
    raise ValueError(f"{name[:60]!r} is not a time zone, such as America/New_York or UTC. {hint}".strip(" ."))


def checked_cron(text: str, now: float) -> str:
    """Raises ValueError."""
    cron = " ".join(text.split())
    if not (cron.startswith("@") or len(cron.split()) == 5):
        raise ValueError(f"{cron!r} does not have five fields. {_FORM}")
    if _RANDOM.search(cron) or not croniter.is_valid(cron):
        raise ValueError(f"{cron!r} is not a cron expression. {_FORM}")
    try:
        Timing(cron, "UTC").next_after(now)
    except CroniterBadDateError:
        raise ValueError(f"{cron!r} is never due") from None
    return cron


class Timing:
    def __init__(self, cron: str, zone: str) -> None:
        self._cron = cron
        self._zone = ZoneInfo(zone)

    def local(self, moment: float) -> datetime:
        return datetime.fromtimestamp(moment, self._zone)

    def moment(self, when: datetime) -> float:
        """A time with no offset is in this zone."""
        return (when if when.tzinfo else when.replace(tzinfo=self._zone)).timestamp()

    def after(self, moment: float) -> Iterator[float]:
        """A time of day that the clocks repeat is due only the first time, unless every hour is due."""
        times = croniter(self._cron, self.local(moment // 1))
        hourly = times.expanded[1] == ["*"] or len(times.expanded[1]) == 24
        while True:
            due = times.get_next(datetime).timestamp()
            if due > moment and (hourly or not self.local(due).fold):
                yield (moment := due)

    def next_after(self, moment: float) -> float:
        return next(self.after(moment))

    def words(self, moment: float) -> str:
        return self.local(moment).strftime("%Y-%m-%d %H:%M %Z")


def in_utc(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
