"""`corebank repair` and `corebank check`."""

from __future__ import annotations

import asyncio
import json
import re
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from corebank_agent.capability.deployment import load_deployment
from corebank_agent.cli.options import BaseUrl, DeploymentName, Json
from corebank_agent.cli.shell import Shell, named_values
from corebank_agent.cli.terminal import say, say_json, say_table
from corebank_agent.discovery.planners import default_planner, make_planner
from corebank_agent.discovery.repair.run import Repair, Repaired, upgrade
from corebank_agent.evidence.reader import load_run
from corebank_agent.replay.example_checks import Checked, check_examples
from corebank_agent.replay.replayer import Replayer
from corebank_agent.settings import load_settings
from corebank_agent.surfaces.launch import new_launcher


def repair(
    run: Annotated[
        str,
        typer.Argument(
            metavar="RUN|ID", help="A replay that stopped or drifted, or a capability to upgrade."
        ),
    ],
    base_url: BaseUrl = None,
    deployment: DeploymentName = None,
    planner: Annotated[str | None, typer.Option(metavar="llm|local", help="The planner to use.")] = None,
    outcome: Annotated[
        str | None, typer.Option(metavar="CODE", help="Declare the screen it stopped on as this outcome.")
    ] = None,
    inputs: Annotated[
        list[str] | None, typer.Option("--input", metavar="NAME=VALUE", help="An input to repair it with.")
    ] = None,
    as_json: Json = False,
) -> None:
    if outcome and not re.fullmatch(r"[a-z][a-z0-9_]{0,79}", outcome):
        raise typer.BadParameter("Use lower-case letters, digits and _.", param_hint="--outcome")
    settings = load_settings()
    names_a_capability = re.fullmatch(r"[a-z][a-z0-9_.]*(@[\d.]+)?|.*\.ya?ml", run)
    if names_a_capability and not any((folder / run).is_dir() for folder in (Path(), settings.home)):
        if outcome:
            raise typer.BadParameter("Give the run that stopped on that screen.", param_hint="--outcome")
        _report(upgrade(settings, run), as_json)
        return
    stopped = load_run(settings, run)
    if not (base_url or deployment):
        base_url, deployment = stopped.record.get("base_url"), stopped.record.get("deployment")
    work = Repair(
        settings,
        new_launcher(settings),
        stopped,
        load_deployment(settings, deployment, base_url),
        make_planner(planner or default_planner(), settings),
        Shell(yes=False),
        lambda line: say(line, err=True),
        named_values(inputs or (), "--input"),
        outcome,
    )
    _report(asyncio.run(work.make()), as_json)


def _report(made: Repaired, as_json: bool) -> None:
    for warning in made.warnings:
        say(f"Warning: {warning}", err=True)
    if as_json:
        say_json({"capability": made.capability.ref, "diff": asdict(made.diff), "aliases": made.aliases})
        return
    ref = made.capability.ref
    say(f"{made.diff}\n\n{ref} is a draft. Review it, then: corebank approve {ref}")
    if made.aliases:
        say(
            "If only this institution has the new wording, keep the old version "
            "and add to its deployment file:\n  aliases:"
        )
    for old, new in made.aliases.items():
        say(f"    {json.dumps(old)}: [{json.dumps(new)}]")


def check(
    capabilities: Annotated[
        list[str] | None, typer.Argument(metavar="[ID...]", help="Default: all of them.")
    ] = None,
    base_url: BaseUrl = None,
    deployment: DeploymentName = None,
    max_drift: Annotated[
        float, typer.Option(min=0, max=1, help="Count a higher drift score as a fault.")
    ] = 1.0,
    as_json: Json = False,
) -> None:
    settings = load_settings()
    load_deployment(settings, deployment, base_url)  # One refusal, not a failed run for every example.

    async def run() -> list[Checked]:
        async with Replayer(settings, new_launcher(settings)) as replayer:
            return await check_examples(replayer, capabilities or [], base_url, deployment, max_drift)

    checked = asyncio.run(run())
    if as_json:
        say_json([each.model_dump() for each in checked])
    else:
        rows = [(c.capability, c.example or "", c.verdict, c.run_id or "", c.why) for c in checked]
        say_table([("CAPABILITY", "EXAMPLE", "VERDICT", "RUN", "WHY"), *rows])
    verdicts = {each.verdict for each in checked}
    raise typer.Exit(1 if "failed" in verdicts else 2 if verdicts & {"needs_human", "drifted"} else 0)
