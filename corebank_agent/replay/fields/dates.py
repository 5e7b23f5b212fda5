"""Sets a date by turning the calendar that its field has opened, and clicking the day."""

from __future__ import annotations

from datetime import date

from corebank_agent.errors import Stop
from corebank_agent.replay.fields.field_gestures import FieldGestures
from corebank_agent.screen.calendars import Calendar, calendar_in, month_number
from corebank_agent.screen.snapshot import Node

MOST_TURNS = 240
# A control is known again by its place among the calendar's others, since its name may change with the month.
Place = tuple[int, int]


def open_calendar(setting: FieldGestures) -> Calendar | None:
    return calendar_in(setting.opened(), setting.bindings.locale)


async def close_calendar(setting: FieldGestures) -> None:
    await setting.close(lambda shown: calendar_in(shown, setting.bindings.locale))


async def pick_date(setting: FieldGestures, wanted: date) -> None:
    """What each control does is learnt by pressing it, and reading the month that then shows."""
    moves: dict[Place, int] = {}
    calendar, shown = await _read(setting)
    if year := _year_list(calendar, shown, wanted):
        await setting.then("select", year, str(wanted.year))
        calendar, shown = await _read(setting)
    for _ in range(MOST_TURNS):
        if day := calendar.day(wanted):
            try:
                await setting.choose(day)
            except Stop as stop:
                if stop.code not in ("target_disabled", "target_covered"):
                    raise
                raise _out_of_reach(setting, wanted, "that the day takes no click") from None
            return await close_calendar(setting)
        turn = _next_turn(calendar, month_number(wanted) - shown, moves)
        if turn is None:
            raise _out_of_reach(setting, wanted, f"that it turns no further than {_said(shown)}")
        await setting.then("click", turn[1])
        if open_calendar(setting) is None:
            await setting.open()
        before, (calendar, shown) = shown, await _read(setting)
        moves[turn[0]] = shown - before
    raise _out_of_reach(setting, wanted, f"it still at {_said(shown)} after {MOST_TURNS} turns")


async def _read(setting: FieldGestures) -> tuple[Calendar, int]:
    """The calendar, and the first month that it shows."""
    calendar = await setting.until(lambda: open_calendar(setting))
    if calendar is None:
        raise Stop("target_disabled", f'to set "{setting.name}"', "it read-only, with no calendar")
    if (number := calendar.months[0].number) is None:
        wanted = f'the calendar of "{setting.name}" to name its month and year above its days'
        raise Stop("option_not_found", wanted, "that it does not")
    return calendar, number


def _year_list(calendar: Calendar, shown: int, wanted: date) -> Node | None:
    lists = (node for node in calendar.months[0].title if not node.extra.get("drawn"))
    offering = (node for node in lists if str(wanted.year) in node.extra.get("options", ()))
    return next(offering, None) if shown // 12 != wanted.year else None


def _next_turn(calendar: Calendar, distance: int, moves: dict[Place, int]) -> tuple[Place, Node] | None:
    """The control that is known to come nearest or, failing that, one that has not been tried."""
    above = calendar.above[::-1] if distance > 0 else calendar.above
    controls = [*calendar.above, *calendar.below]
    places = {node: (len(controls), n) for n, node in enumerate(controls)}
    left = {node: abs(distance - moves[place]) for node, place in places.items() if place in moves}
    nearer = sorted((node for node in left if left[node] < abs(distance)), key=left.__getitem__)
    # What stands under the days, such as "Today", may set the field, so it is the last resort.
    untried = [node for node in (*above, *calendar.below) if node not in left]
    may_turn_years = [node for node in untried if node in above and abs(distance) > 12]
    best = next(iter([*may_turn_years, *nearer, *untried]), None)
    return (places[best], best) if best else None


def _said(month: int) -> str:
    return f"{month // 12}-{month % 12 + 1:02}"


def _out_of_reach(setting: FieldGestures, wanted: date, found: str) -> Stop:
    advice = "Give a date that the application allows."
    return Stop("option_not_found", f'{wanted} in the calendar of "{setting.name}"', found, advice)
