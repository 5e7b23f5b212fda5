"""`corebank run`. Its progress goes to standard error."""

from __future__ import annotations

import asyncio
import signal
import time
from collections.abc import Mapping
from contextlib import AsyncExitStack
from dataclasses import replace
from typing import Annotated

import typer

from corebank_agent.batch.table_files import with_table_files
from corebank_agent.cli.options import BaseUrl, DeploymentName, Json, Yes
from corebank_agent.cli.result_view import end_with
from corebank_agent.cli.shell import Shell, named_values, whoami
from corebank_agent.cli.terminal import say
from corebank_agent.replay.request import Request
from corebank_agent.replay.result import Result, RowEnding
from corebank_agent.service.local_workflows import LocalWorkflows, RunOptions
from corebank_agent.service.models import Run
from corebank_agent.settings import Settings, load_settings
from corebank_agent.workflow.catalog import Workflows
from corebank_agent.workflow.program import Program
from corebank_agent.workflow.schema import DRAFT


def run(
    workflow: Annotated[str, typer.Argument(metavar="ID[@VERSION]|FILE")],
    base_url: BaseUrl = None,
    deployment: DeploymentName = None,
    inputs: Annotated[
        list[str] | None,
        typer.Option("--input", metavar="NAME=VALUE", help="One input. A table is JSON, or @FILE."),
    ] = None,
    idempotency_key: Annotated[
        str | None, typer.Option(metavar="KEY", help="Each write is sent once for a key.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Do the reads, and list the writes.")] = False,
    approve: Annotated[
        str | None, typer.Option(metavar="RUN", help="Approve exactly the writes that this run listed.")
    ] = None,
    workers: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=64, help="Rows run at a time, instead of at_once.")
    ] = None,
    screenshots: Annotated[
        bool, typer.Option("--screenshots", help="Keep a picture of each screen.")
    ] = False,
    console: Annotated[
        bool, typer.Option("--console", help="Serve the console, so that a stop can be taken over.")
    ] = False,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Run it again with the same key to carry on after an interruption, or to try stopped rows again."""
    if approve and (yes or dry_run):
        raise typer.BadParameter("--approve goes with neither --yes nor --dry-run.")
    settings = load_settings()
    workflows = Workflows(settings)
    program = workflows.get(workflow)
    if workflow == program.id and program.version != DRAFT:
        _mention_newer_draft(workflows, program)
    given: Mapping[str, object] = with_table_files(program.inputs, named_values(inputs or (), "--input"))
    request = Request(workflow, given, base_url, deployment, idempotency_key, dry_run, screenshots, whoami())
    options = RunOptions(
        person=Shell(yes),
        approved_list=(whoami(), approve) if approve else None,
        at_once=workers,
        on_row=_Progress().report,
    )
    end_with(asyncio.run(_run(settings, program, request, options, console)), as_json)


async def _run(
    settings: Settings, program: Program, request: Request, options: RunOptions, console: bool
) -> Result:
    local, link = LocalWorkflows(settings, console=console), None

    def announce(started: Run) -> None:
        if link:
            say(f"Console: {link}/runs/{started.run_id}", err=True)
        if started.attempt > 1:
            say(f"Carrying on {started.run_id}.", err=True)
        elif program.writes and not (request.dry_run or request.idempotency_key):
            say(f"To carry on this run if it stops, add: --idempotency-key {started.run_id}", err=True)

    async with AsyncExitStack() as stack:
        await stack.enter_async_context(local.on_dbos())
        if console:
            from corebank_agent.service.one_run_console import serving  # It loads the web framework.

            _, link = await stack.enter_async_context(serving(local.node, "operator"))
        else:
            await stack.enter_async_context(local.running())
            _cancel_on_signal(local, stack)
        return await local.run(program, request, replace(options, on_start=announce))


def _cancel_on_signal(local: LocalWorkflows, stack: AsyncExitStack) -> None:
    loop, signals = asyncio.get_running_loop(), (signal.SIGINT, signal.SIGTERM)

    def interrupt(*_: object) -> None:
        for number in signals:
            signal.signal(number, signal.SIG_DFL)
        loop.call_soon_threadsafe(lambda: say("Stopping. Press Ctrl-C again to quit now.", err=True))
        asyncio.run_coroutine_threadsafe(local.cancel(whoami()), loop)

    for number in signals:
        stack.callback(signal.signal, number, signal.signal(number, interrupt))


def _mention_newer_draft(workflows: Workflows, program: Program) -> None:
    newest = [entry for entry in workflows.entries() if entry.id == program.id][-1]
    if newest.ref != program.ref:
        say(f"This runs {program.ref}. The newer {newest.ref} runs by that name, or once approved.", err=True)


class _Progress:
    """A line for each row that stops, and a count every ten seconds."""

    def __init__(self) -> None:
        self._done = 0
        self._said = time.monotonic()

    def report(self, row: RowEnding) -> None:
        self._done += 1
        if row.error and row.error.code != "not_run":
            say(f"Row {row.row} of {row.step} has stopped: {row.error.code}.", err=True)
        if time.monotonic() - self._said > 10:
            self._said = time.monotonic()
            say(f"Rows that have ended: {self._done:,}", err=True)
