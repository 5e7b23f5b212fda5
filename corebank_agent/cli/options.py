"""Options that several commands share."""

from __future__ import annotations

from typing import Annotated

import typer

BaseUrl = Annotated[str | None, typer.Option("--base-url", metavar="URL", help="The application's address.")]
DeploymentName = Annotated[
    str | None, typer.Option("--deployment", metavar="NAME", help="A deployment in the home's deployments/.")
]
Json = Annotated[
    bool, typer.Option("--json", help="Print one JSON value, and nothing else, on standard output.")
]
RunName = Annotated[str, typer.Argument(metavar="RUN", help="A run's id, or its folder.")]
Yes = Annotated[bool, typer.Option("--yes", help="Approve this call's irreversible steps.")]
