"""replay, reconcile and unlock."""

from __future__ import annotations

from enum import StrEnum
from typing import Annotated

import typer

from corebank_agent.cli.options import BaseUrl, DeploymentName, Json, Yes
from corebank_agent.cli.terminal import say


class Settled(StrEnum):
    verified = "verified"
    refused = "refused"
    none = "none"


def register(app: typer.Typer) -> None:
    for command in (replay, reconcile, unlock):
        app.command()(command)


def replay(
    capability: Annotated[str, typer.Argument(metavar="ID[@VERSION]|FILE")],
    base_url: BaseUrl = None,
    deployment: DeploymentName = None,
    inputs: Annotated[
        list[str] | None, typer.Option("--input", metavar="NAME=VALUE", help="One input.")
    ] = None,
    idempotency_key: Annotated[
        str | None, typer.Option(metavar="KEY", help="A write is sent once for a key.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Stop before the write, and show it.")] = False,
    screenshots: Annotated[
        bool, typer.Option("--screenshots", help="Keep a picture of each screen.")
    ] = False,
    console: Annotated[
        bool, typer.Option("--console", help="Serve the console, so that a stop can be taken over.")
    ] = False,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Run a capability, with no model."""
    import asyncio

    from corebank_agent.cli.shell import Shell, end_with, named_values, whoami
    from corebank_agent.replay.engine import Engine
    from corebank_agent.replay.request import Request
    from corebank_agent.replay.result import Result
    from corebank_agent.settings import load_settings

    given = named_values(inputs or (), "--input")
    request = Request(
        capability, given, base_url, deployment, idempotency_key, dry_run, screenshots, whoami()
    )
    settings = load_settings()

    async def run() -> Result:
        if console:
            from corebank_agent.service.console.single import replay_with_console

            return await replay_with_console(settings, request, yes=yes)
        async with Engine(settings) as engine:
            return await engine.run(request, Shell(yes))

    end_with(asyncio.run(run()), as_json)


def reconcile(
    run: Annotated[str, typer.Argument(metavar="RUN")],
    effect: Annotated[Settled | None, typer.Option(help="What you found in the application.")] = None,
    reason: Annotated[str | None, typer.Option(help="How you know. Required with --effect.")] = None,
    as_json: Json = False,
) -> None:
    """Settle an unknown effect: by the capability's read-back, or on your word."""
    import asyncio

    from corebank_agent.cli.shell import end_with, whoami
    from corebank_agent.cli.terminal import say_json
    from corebank_agent.replay.engine import Engine
    from corebank_agent.replay.result import Result
    from corebank_agent.settings import load_settings

    if bool(effect) != bool(reason and reason.strip()):
        raise typer.BadParameter("--effect and --reason go together.")
    engine = Engine(load_settings())
    if effect and reason:
        engine.journal.settle(run, effect.value, whoami(), reason)
        if as_json:
            say_json({"run_id": run, "effect": effect.value})
        else:
            say(f"{run} is settled as {effect.value}." + " Its key may run again." * (effect is Settled.none))
        return

    async def read_back() -> Result:
        async with engine:
            return await engine.reconcile(run)

    end_with(asyncio.run(read_back()), as_json)


def unlock() -> None:
    """Let credentials that an application refused be tried once more."""
    from corebank_agent.settings import load_settings

    refused = list((load_settings().state_dir / "refused").glob("*"))
    for marker in refused:
        marker.unlink()
    say(f"{len(refused)} refused set(s) of credentials may be tried again.")
