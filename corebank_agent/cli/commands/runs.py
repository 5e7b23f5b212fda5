"""Commands on the evidence of past runs."""

from __future__ import annotations

from itertools import islice
from typing import Annotated

import typer

from corebank_agent.cli.options import Json, RunName
from corebank_agent.cli.run_view import listed_runs, say_sections
from corebank_agent.cli.terminal import say, say_json, say_table
from corebank_agent.errors import CorebankError
from corebank_agent.evidence.drift import drifting_steps
from corebank_agent.evidence.explain import why as explain
from corebank_agent.evidence.reader import load_run, newest_runs
from corebank_agent.evidence.verify import verify as check_evidence
from corebank_agent.evidence.verify_live import verify_live as check_live
from corebank_agent.settings import load_settings


def runs(
    capability: Annotated[str | None, typer.Argument(metavar="ID[@VERSION]", help="Only this one.")] = None,
    unsettled: Annotated[bool, typer.Option("--unsettled", help="Only writes of unknown effect.")] = False,
    limit: Annotated[int, typer.Option(min=1, help="The most runs to list.")] = 20,
    as_json: Json = False,
) -> None:
    found = list(islice(listed_runs(load_settings(), capability, unsettled), limit + 1))
    if as_json:
        say_json([run._asdict() for run in found[:limit]])
    elif not found:
        of = f" of {capability}" if capability else ""
        say(f"There are no {'unsettled writes' if unsettled else 'runs'}{of}.")
    else:
        rows = [(*run[:-1], (run.started or "")[:19].replace("T", " ")) for run in found[:limit]]
        header = ("RUN", "CAPABILITY", "STATUS", "CODE", "EFFECT", "STARTED (UTC)")
        say_table([header, *([cell or "" for cell in row] for row in rows)])
    if len(found) > limit:
        say("There are more. See --limit.", err=True)


def verify(run: RunName, as_json: Json = False) -> None:
    """Exits 1 if it is damaged, and 2 if it is intact but its signer is not trusted here."""
    settings = load_settings()
    stored = load_run(settings, run)
    found = check_evidence(settings, stored)
    if as_json:
        say_json({"run_id": stored.run_id, "intact": not found.damage, **vars(found)})
    elif found.damage:
        say("\n  ".join([f"DAMAGED  {stored.run_id}", *found.damage]))
    else:
        say(f"{'VERIFIED' if found.trusted else 'UNTRUSTED SIGNER'}  {stored.run_id}")
        say(f"  {len(stored.rows)} rows and {len(stored.seal['files'])} files, sealed by {found.signer}")
        if not found.trusted:
            say("  If you know whose key that is, add it to trusted_keys in corebank.yaml.")
    raise typer.Exit(1 if found.damage else 0 if found.trusted else 2)


def verify_live(run: RunName, as_json: Json = False) -> None:
    settings = load_settings()
    stored = load_run(settings, run)
    found = check_live(settings, stored)
    if as_json:
        say_json({"run_id": stored.run_id, "live": not found.faults, **vars(found)})
    else:
        spent = f"{found.calls} calls and {found.tokens} tokens on {', '.join(found.models)}"
        lines = [*(found.faults or [spent]), *(f"Warning: {warning}" for warning in found.warnings)]
        say("\n  ".join([f"{'NOT LIVE' if found.faults else 'LIVE'}  {stored.run_id}", *lines]))
    raise typer.Exit(1 if found.faults else 0)


def why(
    run: RunName,
    output: Annotated[str | None, typer.Argument(metavar="OUTPUT", help="The output to trace.")] = None,
) -> None:
    settings = load_settings()
    stored = load_run(settings, run)
    if damage := check_evidence(settings, stored).damage:
        say(f"Warning: this evidence does not verify. {damage[0]}", err=True)
    say_sections(explain(settings, stored, output))


def drift(
    capability: Annotated[str | None, typer.Argument(metavar="ID[@VERSION]", help="Only this one.")] = None,
    as_json: Json = False,
) -> None:
    records = [
        record
        for run in newest_runs(load_settings(), "replay")
        if (ref := (record := run.record).get("capability"))
        and capability in (None, ref, ref.partition("@")[0])
    ]
    steps = drifting_steps(records)
    if as_json:
        say_json({"runs": len(records), "steps": [vars(step) for step in steps]})
    elif not records:
        say(f"There are no replays{f' of {capability}' if capability else ''} in the evidence.")
    elif not steps:
        say(f"No step has drifted. Replays examined: {len(records)}.")
    else:
        header = ("CAPABILITY", "DEPLOYMENT", "STEP", "RECORDED", "RUNS", "DRIFT OR STOP", "SINCE", "LAST")
        rows = [
            (
                *(step.capability, step.deployment or "-", step.step, step.recorded or "-", step.runs),
                ", ".join(f"{count} {name}" for name, count in (step.slipped + step.stopped).most_common()),
                str(step.since)[:10],
                step.last_run if step.still else f"{step.last_run} (since recovered)",
            )
            for step in steps
        ]
        say_table([header, *rows])


def prune(
    days: Annotated[int | None, typer.Option(min=0, help="Instead of the retention_days setting.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list what would be deleted.")] = False,
    as_json: Json = False,
) -> None:
    from corebank_agent.control.retention import prune as drop  # These load SQLAlchemy.
    from corebank_agent.service.store import Store

    settings = load_settings(retention_days=days)
    if settings.retention_days is None:
        raise CorebankError("retention_not_set", "Give --days, or set retention_days in corebank.yaml.")
    done = drop(settings, settings.retention_days, dry_run=dry_run, unfinished=Store(settings).unfinished())
    if as_json:
        say_json({"dry_run": dry_run, "dropped": done.dropped, "kept": done.kept, "bytes": done.size})
        return
    for run_id in done.dropped if dry_run else ():
        say(f"would drop  {run_id}")
    for run_id, reason in done.kept.items():
        say(f"kept  {run_id}: {reason}")
    runs = f"{len(done.dropped)} run{'' if len(done.dropped) == 1 else 's'}"
    age = f"older than {settings.retention_days} days"
    say(f"{'Would drop' if dry_run else 'Dropped'} {runs} {age} ({done.size / 1e6:.1f} MB).")
