"""Printing a run's evidence."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from corebank_agent.capability.seal import load_capability
from corebank_agent.cli.terminal import say, say_table
from corebank_agent.errors import CorebankError
from corebank_agent.evidence.explain import Section, details, summary
from corebank_agent.evidence.reader import Run, load_run

if TYPE_CHECKING:
    from corebank_agent.settings import Settings


def show_run(settings: Settings, run_id: str) -> None:
    """Print how a run ended, and its trace less the gates that allowed."""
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


def discovery_behind(settings: Settings, run: Run) -> str | None:
    """The discovery that made the very capability which `run` replayed, if that is still in the home."""
    if run.run_id.startswith("dis-"):
        return run.run_id
    about = next(iter(run.rows_of("run_started")), {}) | run.record
    for path in settings.capabilities_dir.glob("*.yaml"):
        if path.stem == about.get("capability"):
            try:
                capability = load_capability(path)
            except CorebankError:
                return None
            if capability.content_hash == about.get("content_hash"):
                return capability.provenance.discovered_by.run_id
    return None
