"""`corebank batch`, with its progress, Ctrl-C and summary. All output goes to standard error."""

from __future__ import annotations

import asyncio
import signal
import sys
import time
from datetime import timedelta
from pathlib import Path
from typing import Annotated

import typer

from corebank_agent.batch.job import BatchJob, BatchOptions
from corebank_agent.batch.limits import HaltReason
from corebank_agent.batch.rows import Row
from corebank_agent.batch.scheduler import Summary
from corebank_agent.cli import INTERRUPTED
from corebank_agent.cli.options import BaseUrl, DeploymentName, Yes
from corebank_agent.cli.shell import Shell
from corebank_agent.cli.terminal import say
from corebank_agent.control.supervisor import Supervisor
from corebank_agent.replay.request import Request
from corebank_agent.replay.result import EXIT_CODES, Result
from corebank_agent.settings import Settings, load_settings
from corebank_agent.surface.protocol import Launcher
from corebank_agent.surfaces.launch import new_launcher
from corebank_agent.workflow.catalog import Workflows

_INTERRUPTION = HaltReason("it was interrupted", "failed")
_MOST_FAULTS_SHOWN = 20
_ERASE_LINE = "\r\x1b[K"


def batch(
    capability: Annotated[
        str, typer.Argument(metavar="ID", help="A capability or workflow: ID, ID@VERSION or a file.")
    ],
    rows: Annotated[
        str,
        typer.Argument(metavar="ROWS", help="A CSV, TSV, xlsx or JSON Lines file, or - for standard input."),
    ],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The results file: .jsonl or .csv.")],
    base_url: BaseUrl = None,
    deployment: DeploymentName = None,
    workers: Annotated[int, typer.Option(metavar="N", min=1, max=64, help="Rows run at a time.")] = 1,
    rate: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Start at most N rows a minute.")
    ] = None,
    halt_after: Annotated[
        int, typer.Option(metavar="N", min=0, help="Halt after N consecutive equal errors. 0: never.")
    ] = 10,
    column: Annotated[
        list[str] | None, typer.Option(metavar="NAME=HEADER", help="The header of an input's column.")
    ] = None,
    sheet: Annotated[str | None, typer.Option(metavar="NAME", help="The sheet of a workbook.")] = None,
    encoding: Annotated[str | None, typer.Option(metavar="NAME", help="The encoding of a text file.")] = None,
    restart: Annotated[
        bool, typer.Option("--restart", help="Ignore an interrupted call's saved look-ups.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Stop each row before its write.")] = False,
    yes: Yes = False,
) -> None:
    """Run it again to continue after an interruption. A list of writes needs an idempotency_key column."""
    pairs = [pair.partition("=") for pair in column or ()]
    if not all(name and header for name, _, header in pairs):
        raise typer.BadParameter("write it as NAME=HEADER.", param_hint="--column")
    options = BatchOptions(
        source=None if rows == "-" else Path(rows),
        out=out,
        workers=workers,
        rate=rate,
        halt_after=halt_after,
        restart=restart,
        headers={name: header for name, _, header in pairs},
        sheet=sheet,
        encoding=encoding,
    )
    request = Request(capability, base_url=base_url, deployment=deployment, dry_run=dry_run)
    settings = load_settings()
    job = _job_for(settings, request, options)
    good = _say_plan(job)
    if good and job.capability.writes and not (yes or dry_run) and sys.stdin.isatty():
        yes = typer.confirm(f"Approve the irreversible step of all {good:,} rows?", err=True, abort=True)
    progress = _ProgressLine(len(job.list.rows))
    try:
        summary = asyncio.run(_run(job, new_launcher(settings), Shell(yes), progress))
    finally:
        progress.erase()
    _say_summary(summary, out)
    raise typer.Exit(INTERRUPTED if summary.halt is _INTERRUPTION else summary.exit_code)


def _job_for(settings: Settings, request: Request, options: BatchOptions) -> BatchJob:
    if not Workflows(settings).has(request.capability):
        return BatchJob(settings, request, options)
    from corebank_agent.service.workflow_batch import WorkflowBatch  # The service is slow to import.

    return WorkflowBatch(settings, request, options)


async def _run(job: BatchJob, launcher: Launcher, supervisor: Supervisor, progress: _ProgressLine) -> Summary:
    loop, signals = asyncio.get_running_loop(), (signal.SIGINT, signal.SIGTERM)

    def interrupt(*_: object) -> None:
        for number in signals:
            signal.signal(number, signal.SIG_DFL)
        loop.call_soon_threadsafe(job.limits.halt_for, _INTERRUPTION)
        loop.call_soon_threadsafe(
            progress.say, "Waiting for the running rows. Press Ctrl-C again to quit now."
        )

    before = {number: signal.signal(number, interrupt) for number in signals}
    try:
        return await job.run(launcher, supervisor, progress.report)
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _say_plan(job: BatchJob) -> int:
    faults = [row.fault for row in job.list.rows if row.fault]
    bad = f", of which {len(faults):,} cannot run" if faults else ""
    say(f"{job.capability.ref}: {_rows(len(job.list.rows))}{bad}.", err=True)
    for line in [*job.list.notes, *(fault.message for fault in faults[:_MOST_FAULTS_SHOWN])]:
        say(f"  {line}", err=True)
    if len(faults) > _MOST_FAULTS_SHOWN:
        say("  The results file names the others.", err=True)
    return len(job.list.rows) - len(faults)


def _say_summary(summary: Summary, out: Path) -> None:
    counts = [f"{summary.statuses[status]:,} {status}" for status in EXIT_CODES]
    lines = [", ".join(counts) + (f", {summary.not_run:,} not run." if summary.not_run else ".")]
    if summary.earlier:
        lines.append(f"The results of {_rows(summary.earlier)} come from an earlier call.")
    if summary.unknown:
        lines.append(
            f"The effect of {_rows(summary.unknown)} is unknown. Settle each: corebank reconcile RUN"
        )
    if summary.halt:
        lines.append(f"The batch halted: {summary.halt.reason}. Run the same command to continue.")
    say("\n".join([*lines, f"Results: {out}"]), err=True)


def _rows(count: int) -> str:
    return f"{count:,} row{'' if count == 1 else 's'}"


class _ProgressLine:
    """One line that is redrawn on a terminal, and a line every ten seconds in a log."""

    def __init__(self, total: int) -> None:
        self._total = total
        self._done = 0
        self._ran = 0
        self._live = sys.stderr.isatty()
        self._began = self._drawn = time.monotonic()

    def report(self, row: Row, result: Result, ran: bool) -> None:
        self._done += 1
        self._ran += ran
        if result.error and not row.fault:
            self.say(f"  Row {row.number}: {result.error.code}. {result.error.message}")
        now = time.monotonic()
        if now - self._drawn < (0.1 if self._live else 10):
            return
        self._drawn = now
        line = f"{self._done:,} of {_rows(self._total)}"
        if self._ran > 2:
            left = (now - self._began) / self._ran * (self._total - self._done)
            line += f", about {timedelta(seconds=round(left))} left"
        sys.stderr.write(_ERASE_LINE + line if self._live else line + "\n")
        sys.stderr.flush()

    def say(self, text: str) -> None:
        self.erase()
        say(text, err=True)

    def erase(self) -> None:
        if self._live:
            sys.stderr.write(_ERASE_LINE)
