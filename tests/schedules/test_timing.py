"""Due times across changes of the clocks, and the dates in inputs."""

from datetime import UTC, date, datetime, timedelta
from itertools import islice, takewhile
from zoneinfo import ZoneInfo

import pytest

from corebank_agent.errors import CorebankError
from corebank_agent.service.schedules.dates import with_dates
from corebank_agent.service.schedules.timing import Timing, checked_cron, checked_zone

# An hour at 02:00, at 01:00 UTC and at midnight, half an hour, and two hours.
CHANGES = {
    "America/New_York": ("2027-03-14", "2027-11-07"),
    "Europe/Dublin": ("2027-03-28", "2027-10-31"),
    "America/Havana": ("2027-03-14", "2027-11-07"),
    "America/Santiago": ("2026-04-05", "2026-09-06"),
    "Australia/Lord_Howe": ("2027-04-04", "2027-10-03"),
    "Antarctica/Troll": ("2027-03-28", "2027-10-31"),
}


def on_the_wall(zone, start, end, minutes, hours):
    """The rule, applied a minute at a time to a clock that is only read."""

    def wall(moment):
        return datetime.fromtimestamp(moment, ZoneInfo(zone)).replace(tzinfo=None)

    latest, minute = wall(start), timedelta(minutes=1)
    for moment in range(start + 60, end, 60):
        now = wall(moment)
        reached = [latest + minute * n for n in range(1, (now - latest) // minute + 1)]
        latest = max(latest, now)
        if any(t.minute in minutes and t.hour in (hours or [t.hour]) for t in (reached if hours else [now])):
            yield moment


@pytest.mark.parametrize(("zone", "day"), [(zone, day) for zone, days in CHANGES.items() for day in days])
def test_a_time_of_day_is_due_once_and_an_hourly_time_every_hour(zone, day):
    start = int(datetime.fromisoformat(day).replace(tzinfo=UTC).timestamp()) - 86_400
    end = start + 3 * 86_400
    for minutes, hours in [
        *(([minute], [hour]) for hour in (0, 1, 2, 3, 23) for minute in (0, 45)),
        ([15, 45], [0, 1, 2, 3]),
        ([0, 30], None),
        ([15], None),
    ]:
        timing = Timing(f"{','.join(map(str, minutes))} {','.join(map(str, hours or '*'))} * * *", zone)
        expected = list(on_the_wall(zone, start, end, minutes, hours))
        assert list(takewhile(lambda due: due < end, timing.after(start))) == expected, (minutes, hours)
        # A server asks afresh each time, and from any moment.
        for earlier, due in zip(expected, expected[1:], strict=False):  # noqa: RUF007
            for moment in (earlier, earlier + 0.5, (earlier + due) / 2, due - 1):
                assert timing.next_after(moment) == due, (minutes, hours, timing.local(moment))


def test_the_last_day_of_the_month_and_named_days():
    start = datetime(2027, 1, 30, tzinfo=UTC).timestamp()
    for cron, days in {"0 9 L * *": ["01-31", "02-28"], "0 9 * * MON-fri": ["02-01", "02-02"]}.items():
        timing = Timing(checked_cron(cron, start), "Asia/Tokyo")
        assert [timing.words(due) for due in islice(timing.after(start), 2)] == [
            f"2027-{day} 09:00 JST" for day in days
        ]


@pytest.mark.parametrize(
    "cron",
    [
        "",
        "0 2 * *",
        "0 0 2 * * *",
        "61 * * * *",
        "0 0 30 2 *",
        "R 2 * * *",
        "H * * * *",
        "@reboot",
        "*/0 * * * *",
    ],
)
def test_a_cron_expression_that_is_faulty_random_or_never_due_is_refused(cron):
    with pytest.raises(ValueError, match=r"five fields|not a cron|never due"):
        checked_cron(cron, 1.8e9)


def test_a_zone_is_named_in_full():
    assert checked_zone(" america/new_york") == "America/New_York"
    with pytest.raises(ValueError, match="Did you mean 'America/Los_Angeles'"):
        checked_zone("Los Angeles")
    for name in ("localtime", "../etc/passwd", "+02:00", ""):
        with pytest.raises(ValueError, match="not a time zone"):
            checked_zone(name)


def test_dates_are_put_into_text_and_into_a_table():
    given = {
        "a": "Fees {yesterday}",
        "b": [{"on": "{ today - 7 }"}],
        "c": '[{"on": "{last_month_start}"}]',
        "d": 5,
    }
    assert with_dates(given, date(2028, 3, 1)) == {
        "a": "Fees 2028-02-29",
        "b": [{"on": "2028-02-23"}],
        "c": '[{"on": "2028-02-01"}]',
        "d": 5,
    }
    for slip in ("{yesterdy}", "{Today}", "{today-1d}", "{today:%d}"):
        with pytest.raises(CorebankError, match="a: Braces must hold one of today, yesterday"):
            with_dates({"a": slip}, date(2028, 3, 1))
