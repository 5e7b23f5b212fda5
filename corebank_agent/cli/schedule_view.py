"""How schedules are printed. Their times are in their own zones."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime

from corebank_agent.cli.terminal import say, say_table
from corebank_agent.service.schedules.models import DueTime, Schedule


def say_list(schedules: Sequence[Schedule]) -> None:
    rows: list[tuple[object, ...]] = [("NAME", "RUNS", "CRON", "LAST", "NEXT", "WRITES")]
    for each in schedules:
        last = f"{_when(each.times[0].due)} {_ending(each.times[0])}" if each.times else "never"
        signed = each.standing_approval
        writes = "ask" if each.writes else "none"
        if signed:
            writes = f"signed until {signed.until}" if signed.state == "valid" else f"ask ({signed.state})"
        cells = (each.cron, last, next_words(each), "cannot run" if each.fault else writes)
        rows.append((each.name, each.runs or each.capability, *cells))
    say_table(rows)


def say_one(schedule: Schedule) -> None:
    facts = {
        "Schedule": f"{schedule.name}, saved by {schedule.saved_by}",
        "Runs": schedule.runs or schedule.capability,
        "Cannot run": schedule.fault,
        "On": schedule.deployment,
        "Inputs": ", ".join(f"{name}={_short(text)}" for name, text in schedule.inputs.items()),
        "When": f"{schedule.cron} in {schedule.time_zone}, up to {schedule.late_minutes} minutes late",
        "Next": next_words(schedule, 3),
        "Writes": _approval(schedule),
    }
    say_table([(name, text) for name, text in facts.items() if text])
    if schedule.times:
        say()
        rows = [
            (_when(each.due) + " (extra)" * each.extra, _ending(each), each.message or each.run_id)
            for each in schedule.times
        ]
        say_table([("DUE", "STATE", "RUN"), *rows])


def next_words(schedule: Schedule, count: int = 1) -> str:
    return ", ".join(map(_when, schedule.next[:count])) or f"paused by {schedule.paused_by}"


def _short(text: str) -> str:
    return text if len(text) <= 400 else f"{text[:400]}... (--json has all of it)"


def _approval(schedule: Schedule) -> str | None:
    if (signed := schedule.standing_approval) is None:
        return "wait for approval" if schedule.writes else None
    if signed.state == "expired":
        return f"wait for approval: the standing approval ended on {signed.until}"
    if signed.state == "void":
        return f"wait for approval: the schedule, version or deployment has changed since {signed.by} signed"
    limits = [f"{signed.max_writes:,} write{'s' * (signed.max_writes > 1)} a run"]
    limits += [f"{signed.max_amount:f} a write"] if signed.max_amount else []
    limits += [f"{signed.max_total:f} a run"] if signed.max_total else []
    return f"approved by {signed.by} until {signed.until}, up to {', '.join(limits)}"


def _ending(time: DueTime) -> str:
    if time.state != "started":
        return time.state
    return "unknown effect" if time.effect == "unknown" else time.status or time.run_state or "pruned"


def _when(moment: datetime) -> str:
    return moment.strftime("%Y-%m-%d %H:%M %Z")
