"""Options that several commands share."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from corebank_agent.settings import Settings

BaseUrl = Annotated[str | None, typer.Option("--base-url", metavar="URL", help="The application's address.")]
DeploymentName = Annotated[
    str | None, typer.Option("--deployment", metavar="NAME", help="A deployment in the home's deployments/.")
]
Json = Annotated[
    bool, typer.Option("--json", help="Print one JSON value, and nothing else, on standard output.")
]
Yes = Annotated[bool, typer.Option("--yes", help="Approve this call's irreversible steps.")]


def home_settings(**overrides: Any) -> Settings:
    """Load the settings. They import pydantic, which `--help` should not wait for."""
    from corebank_agent.settings import load_settings

    return load_settings(**overrides)
