"""Listing runs, and printing a run's evidence."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from corebank_agent.cli.terminal import say, say_table
from corebank_agent.evidence.explain import Section, details, summary
from corebank_agent.evidence.layout import KINDS
from corebank_agent.evidence.reader import Run, current_run, load_run, newest_runs
from corebank_agent.settings import Settings


class Listed(NamedTuple):
    """`status` is None for a run that is under way, or died."""

    run_id: str
    capability: str | None
    status: str | None
    code: str | None
    effect: str | None
    started: str | None


def listed_runs(settings: Settings, capability: str | None, unsettled: bool) -> Iterator[Listed]:
    """Newest first. Only the journal knows of every unsettled write, as a killed run leaves no record."""
    if unsettled:
        from corebank_agent.control.journal import Journal

        lost = [entry for entry in reversed(Journal(settings).unsettled()) if not entry.running]
        found: Iterable[Listed] = (
            _listed(current_run(settings, entry.run_id))._replace(
                capability=entry.context.get("capability", entry.capability_id), effect="unknown"
            )
            for entry in lost
        )
    else:
        found = map(_listed, newest_runs(settings, *KINDS.values()))
    for run in found:
        if capability in (None, run.capability, (run.capability or "").partition("@")[0]):
            yield run


def _listed(run: Run) -> Listed:
    about, result = run.about, run.result
    return Listed(
        run.run_id,
        about.get("capability") or result.get("capability"),
        result.get("status"),
        (result.get("error") or result.get("outcome") or {}).get("code"),
        result.get("effect") if run.record or not run.rows_of("intent") else "unknown",
        about.get("started_at") or about.get("time"),
    )


def show_run(settings: Settings, run_id: str) -> None:
    """Print how a run ended, and its trace without the policy checks that passed."""
    run = load_run(settings, run_id)
    say_sections([summary(run)])
    say()
    rows = [row for row in run.rows if row.get("verdict") != "allow" and row.get("kind") != "run_started"]
    say_table(
        [("ROW", "UTC", "ACTOR", "KIND", "DETAILS")]
        + [
            (row.get("seq"), str(row.get("time"))[11:23], row.get("actor"), row.get("kind"), details(row))
            for row in rows
        ]
    )


def say_sections(sections: Iterable[Section]) -> None:
    for index, section in enumerate(sections):
        say(f"\n{section.title}" if index else section.title)
        width = max((len(name) for name, _ in section.facts), default=0)
        for name, fact in section.facts:
            say(f"  {name.ljust(width)}  " + fact.replace("\n", "\n" + " " * (width + 4)))
