"""`corebank audit-log`."""

from __future__ import annotations

import json
import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from corebank_agent.cli.terminal import say, say_table
from corebank_agent.control.audit_log import AuditLog, Entry, Kind, matching
from corebank_agent.errors import failing_as
from corebank_agent.service.audit_export import Format, exported
from corebank_agent.settings import load_settings

_FORMATS: dict[str, Format] = {".jsonl": "jsonl", ".csv": "csv"}


def audit_log(
    kind: Annotated[Kind | None, typer.Option(help="Only entries of this kind.")] = None,
    actor: Annotated[str | None, typer.Option(metavar="NAME", help="Any part of who did it.")] = None,
    since: Annotated[str | None, typer.Option(metavar="TIME", help="A date, or a date and time.")] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Only entries before this.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=100_000, metavar="N", help="The most to list.")] = 50,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.jsonl|.csv", help="Export every match to this new file.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--jsonl", help="Print every match, as JSON lines.")] = False,
) -> None:
    """Times are in UTC, unless they name an offset."""
    if out and out.suffix.lower() not in _FORMATS:
        raise typer.BadParameter("The file's name must end in .jsonl or .csv.", param_hint="--out")
    conditions = matching(kind, actor, _moment(since, "--since"), _moment(until, "--until"))
    log = AuditLog(load_settings())
    if out:
        with (
            failing_as("results_unwritable", f"Cannot write {out}"),
            out.open("x", encoding="utf-8", newline="") as file,
        ):
            try:
                file.writelines(exported(log.pages(*conditions), _FORMATS[out.suffix.lower()]))
            except BaseException:
                out.unlink()  # A part of the log must not pass for the whole.
                raise
        say(f"Exported to {out}.")
    elif as_json:
        sys.stdout.writelines(exported(log.pages(*conditions), "jsonl"))
    elif found := log.newest(*conditions, limit=limit + 1):
        say_table(
            [("TIME (UTC)", "ACTION", "BY", "FROM", "SUBJECT", "DETAIL"), *map(_line, found[:limit][::-1])]
        )
        if len(found) > limit:
            say(f"These are the latest {limit}. For more, use --limit, --out or --jsonl.", err=True)
    else:
        say("No entry matches." if conditions else "The audit log is empty.")


def _line(entry: Entry) -> tuple[str, ...]:
    said = {name: value for name, value in entry.detail.items() if value not in (None, [], "")}
    detail = " ".join(f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in said.items())
    action = entry.action + f" ({entry.times} times)" * (entry.times > 1)
    return f"{entry.at:%Y-%m-%d %H:%M:%S}", action, entry.actor, entry.source, entry.subject, detail


def _moment(text: str | None, option: str) -> datetime | None:
    try:
        moment = None if text is None else datetime.fromisoformat(text)
    except ValueError:
        raise typer.BadParameter("Give it as 2027-03-01 or 2027-03-01T14:30.", param_hint=option) from None
    return moment and moment.replace(tzinfo=moment.tzinfo or UTC)
