"""`corebank discover`. The service is imported only for the planners that need it."""

from __future__ import annotations

import asyncio
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from pydantic import ValidationError

from corebank_agent.capability.deployment import load_deployment
from corebank_agent.cli.options import BaseUrl, DeploymentName, Json, Yes
from corebank_agent.cli.result_view import end_with
from corebank_agent.cli.shell import Shell, named_values, whoami
from corebank_agent.cli.terminal import say
from corebank_agent.discovery.discover import Discovery
from corebank_agent.discovery.planners import default_planner, make_planner
from corebank_agent.discovery.task import Task, load_task
from corebank_agent.settings import load_settings
from corebank_agent.surfaces.launch import new_launcher


def _many(name: str, metavar: str, text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=text)


def discover(
    task_file: Annotated[Path | None, typer.Argument(metavar="[TASK.yaml]")] = None,
    base_url: BaseUrl = None,
    deployment: DeploymentName = None,
    planner: Annotated[
        Literal["llm", "local", "agent", "human"] | None,
        typer.Option(help="Default: llm if OPENAI_API_KEY or OPENAI_BASE_URL is set, else local."),
    ] = None,
    task_id: Annotated[
        str | None, typer.Option("--id", help="Without a task file: the capability's id.")
    ] = None,
    goal: Annotated[str | None, typer.Option(help="What to do, in a sentence.")] = None,
    start: Annotated[str | None, typer.Option(metavar="PATH", help="The first page.")] = None,
    secrets: Annotated[list[str] | None, _many("--secret", "NAME", "A secret that sign-on needs.")] = None,
    inputs: Annotated[list[str] | None, _many("--input", "NAME[:TYPE]=EXAMPLE", "An input.")] = None,
    outputs: Annotated[list[str] | None, _many("--output", "NAME[=TYPE]", "An output.")] = None,
    check_with: Annotated[
        list[str] | None, _many("--check-with", "NAME=VALUE[&...]", "Another example.")
    ] = None,
    outcomes: Annotated[
        list[str] | None, _many("--outcome", "CODE:NAME=VALUE[&...]", "A negative answer.")
    ] = None,
    hints: Annotated[list[str] | None, _many("--hint", "TEXT", "A sentence for the planner.")] = None,
    irreversible: Annotated[
        list[str] | None, _many("--irreversible", "NAME", "A control that writes.")
    ] = None,
    locale: Annotated[str | None, typer.Option(help="How the application writes numbers and dates.")] = None,
    writes: Annotated[bool, typer.Option("--writes", help="The task changes something.")] = False,
    resume: Annotated[
        str | None,
        typer.Option(
            metavar="RUN", help="Continue from the steps of a discovery that failed. No write is repeated."
        ),
    ] = None,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    examples = {name.partition(":"): value for name, value in named_values(inputs or (), "--input").items()}
    flags = {
        "id": task_id,
        "goal": goal,
        "start": start,
        "secrets": secrets,
        "inputs": {
            name: {"example": value, "type": kind or "string"} for (name, _, kind), value in examples.items()
        },
        "outputs": {each.partition("=")[0]: each.partition("=")[2] or "string" for each in outputs or ()},
        "check_with": [named_values(each.split("&"), "--check-with") for each in check_with or ()],
        "outcomes": {
            each.partition(":")[0]: named_values(each.partition(":")[2].split("&"), "--outcome")
            for each in outcomes or ()
        },
        "hints": hints,
        "irreversible": irreversible,
        "locale": locale,
        "writes": writes,
    }
    task = _task(task_file, {key: value for key, value in flags.items() if value})
    settings = load_settings()
    where = load_deployment(settings, deployment, base_url)
    name = planner or default_planner()
    report = partial(say, err=True)
    report(f"Discovering {task.id} with the {name} planner")
    if name == "agent":
        from corebank_agent.cli.commands.agent import tell
        from corebank_agent.service import agent_client

        local = settings.model_copy(update={"worker_host": "127.0.0.1"})
        approver = whoami() if yes else None
        run_id = agent_client.start(local, task, deployment, base_url, approver, resume, f"shell:{whoami()}")
        tell(run_id, as_json, do="look")
    if name == "human":
        from corebank_agent.service.one_run_console import discover_with_console

        shown = discover_with_console(settings, task, where, yes=yes, resume=resume, say=report)
        end_with(asyncio.run(shown), as_json)
    launcher, chooser = new_launcher(settings), make_planner(name, settings)
    discovery = Discovery(settings, launcher, task, where, chooser, Shell(yes), report, resume=resume)
    end_with(asyncio.run(discovery.run()), as_json)


def _task(path: Path | None, flags: dict[str, object]) -> Task:
    if path:
        if set(flags) - {"hints"}:
            raise typer.BadParameter(
                "Give a task file or the task as flags, not both. Only --hint adds to a file."
            )
        task = load_task(path)
        return task.model_copy(update={"hints": [*task.hints, *flags.get("hints", ())]})  # type: ignore[misc]
    if not {"id", "goal"} <= flags.keys():
        raise typer.BadParameter("Give a task file, or at least --id and --goal.")
    try:
        return Task.model_validate(flags)
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
        raise typer.BadParameter("; ".join(faults)) from None
