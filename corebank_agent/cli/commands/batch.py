"""`corebank batch`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from corebank_agent.cli.options import BaseUrl, DeploymentName, Yes, home_settings


def register(app: typer.Typer) -> None:
    app.command()(batch)


def batch(
    capability: Annotated[str, typer.Argument(metavar="ID", help="ID, ID@VERSION or a capability file.")],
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
    """Run a capability for every row of a list.

    Run it again to continue after an interruption. A list of writes needs an idempotency_key column.
    """
    from corebank_agent.batch.job import BatchJob, BatchOptions
    from corebank_agent.cli.batch_view import run_batch
    from corebank_agent.replay.request import Request
    from corebank_agent.surfaces.launch import new_launcher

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
    settings = home_settings()
    job = BatchJob(settings, request, options)
    raise typer.Exit(run_batch(job, new_launcher(settings), out, yes=yes, dry_run=dry_run))
