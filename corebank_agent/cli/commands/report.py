"""`corebank report`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from corebank_agent.cli.options import RunName
from corebank_agent.cli.terminal import say
from corebank_agent.errors import CorebankError
from corebank_agent.evidence.reader import load_run
from corebank_agent.service.console.report import report as render
from corebank_agent.settings import load_settings


def report(
    run: RunName,
    out: Annotated[Path | None, typer.Option(help="The file to write. The default is RUN.html.")] = None,
) -> None:
    settings = load_settings()
    stored = load_run(settings, run)
    path = out or Path(Path(f"{stored.run_id}.html").name)
    if path.resolve().is_relative_to(stored.folder):
        message = "A file added to the run's own folder would break its seal. Name another with --out."
        raise CorebankError("report_unwritable", message)
    page = render(settings, stored)
    try:
        path.write_text(page, encoding="utf-8", newline="")
    except OSError as error:
        raise CorebankError("report_unwritable", f"Cannot write {path}: {error.strerror}.") from None
    say(path)
