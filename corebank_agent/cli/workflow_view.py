"""Prints the parts of a result that only a workflow has: its rows, and the writes that it has listed."""

from __future__ import annotations

from collections import Counter
from decimal import Decimal
from typing import Any

from corebank_agent.cli.terminal import say, say_table
from corebank_agent.replay.result import Result, RowEnding

_MOST_ROWS = 50


def show_rows(result: Result) -> None:
    """A long run shows only the rows that did not succeed. `--json` has them all."""
    rows = result.rows or []
    if not rows:
        return
    counts = Counter("not run" if row.error and row.error.code == "not_run" else row.status for row in rows)
    say(f"\nRows: {', '.join(f'{count:,} {status}' for status, count in counts.items())}")
    shown = rows if len(rows) <= _MOST_ROWS else [row for row in rows if row.status != "success"]
    if shown:
        say_table(
            [("STEP", "ROW", "KEY", "STATUS", "CODE", "EFFECT", "LAST RUN"), *map(_cells, shown[:_MOST_ROWS])]
        )
    if len(shown) > _MOST_ROWS:
        say(f"... and {len(shown) - _MOST_ROWS:,} more. See --json.")
    errors = {row.error.code: row for row in reversed(shown) if row.error and row.error.code != "not_run"}
    for row in reversed(errors.values()):
        assert row.error is not None
        say(f"Row {row.row}, at step {row.error.step}: {row.error.message}")
    if any(row.effect == "unknown" for row in rows):
        say("Settle each unknown row's last run with `corebank reconcile`, then run the same command again.")


def _cells(row: RowEnding) -> tuple[object, ...]:
    code = (
        row.error.code if row.error else row.outcome.code if row.outcome else ", ".join(row.outcomes.values())
    )
    return row.step, row.row, row.key, row.status, code, row.effect, next(reversed(row.runs.values()), "")


def show_write_list(result: Result) -> None:
    listed: dict[str, Any] = result.would_send or {}
    if not listed:
        return
    # A total of 0.00 would be untrue of writes that take an amount as text.
    total = f", with a total of {listed['total']}" if Decimal(listed["total"]) else ""
    say(f"\nWrites: {listed['count']:,}{total}")
    if listed["writes"]:
        rows = [
            (each["step"], each["key"] or "", each["capability"], each["words"]) for each in listed["writes"]
        ]
        say_table([("STEP", "KEY", "CAPABILITY", "INPUTS"), *rows])
        if not result.error:
            say(f"To make exactly these, replace --dry-run with: --approve {result.run_id}")
