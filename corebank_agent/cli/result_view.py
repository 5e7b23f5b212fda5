"""Prints a run's result, and exits with its code."""

from __future__ import annotations

import json
from typing import NoReturn

import typer

from corebank_agent.cli.terminal import say, say_json, say_table
from corebank_agent.cli.workflow_view import show_rows, show_write_list
from corebank_agent.replay.result import EXIT_CODES, Result


def show_result(result: Result) -> None:
    title = result.status.replace("_", " ").upper()
    if error := result.error:
        say(f"{title}  {error.code}" + (f" at step {error.step}" if error.step else ""))
        advice = error.message.removeprefix(f"Wanted {error.wanted}; found {error.found}.").strip()
        lines = [f"wanted  {error.wanted}", f"found   {error.found}"] if error.wanted else []
        lines += [f"advice  {advice}"] if error.wanted and advice else advice.splitlines()
        lines += [f"effect  {result.effect}"] if result.effect != "none" else []
        lines += [f"next    corebank show {result.run_id}"] if result.evidence else []
        say("\n".join(f"  {line}" for line in lines))
    else:
        ending = (
            result.outcome.code if result.outcome else "dry run, nothing sent" if result.would_send else ""
        )
        effect = f"effect {result.effect}" if result.effect != "none" else ""
        effect += f" by {result.verified_by.replace('_', '-')}" if result.verified_by else ""
        drift = f"drift {result.drift.score}" if result.drift.score else ""
        parts = [title, ending, result.capability, f"{result.duration_ms} ms", effect, drift, result.run_id]
        say("  ".join(filter(None, parts)))
        held_back = result.would_send if result.rows is None else None
        _show_values((result.outcome and result.outcome.data) or result.outputs or held_back or {})
    if result.rows is not None:
        show_rows(result)
        show_write_list(result)
    for write in result.writes if len(result.writes) > 1 and not result.rows else ():
        say(f"  write   {write.step} ({write.request or 'no request'}) by {write.by}: {write.effect}")
    for warning in result.warnings:
        say(f"  warning: {warning}")


def _show_values(values: dict[str, object]) -> None:
    width = max(map(len, values), default=0)
    for name, value in values.items():
        if isinstance(value, dict) and isinstance(rows := value.get("rows"), list) and rows:
            say(f"  {name}: {len(rows)} rows")
            cells = [["" if cell is None else cell for cell in row.values()] for row in rows]
            say_table([list(rows[0]), *cells])
        else:
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            say(f"  {name:{width}}  {text}")


def end_with(result: Result, as_json: bool) -> NoReturn:
    if as_json:
        say_json(result.model_dump(mode="json"))
    else:
        show_result(result)
    raise typer.Exit(EXIT_CODES[result.status])
