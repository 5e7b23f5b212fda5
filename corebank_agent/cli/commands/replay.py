"""`corebank replay` and `reconcile`. What a plain replay does not need is imported late."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from typing import Annotated, Literal

import typer

from corebank_agent.capability.catalog import Catalog
from corebank_agent.cli.options import BaseUrl, DeploymentName, Json, RunName, Yes
from corebank_agent.cli.result_view import end_with
from corebank_agent.cli.shell import Shell, named_values, whoami
from corebank_agent.cli.terminal import say, say_json
from corebank_agent.errors import CorebankError
from corebank_agent.evidence.reader import Run, load_run
from corebank_agent.replay.replayer import Replayer
from corebank_agent.replay.request import Request
from corebank_agent.replay.result import Result
from corebank_agent.settings import Settings, load_settings
from corebank_agent.surfaces.launch import new_launcher


def replay(
    capability: Annotated[str, typer.Argument(metavar="ID[@VERSION]|FILE")],
    base_url: BaseUrl = None,
    deployment: DeploymentName = None,
    inputs: Annotated[
        list[str] | None,
        typer.Option("--input", metavar="NAME=VALUE", help="One input. A table is JSON, or @FILE."),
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
    settings = load_settings()
    given: Mapping[str, object] = named_values(inputs or (), "--input")
    if any(str(value).startswith("@") for value in given.values()):
        from corebank_agent.batch.table_files import with_table_files

        given = with_table_files(Catalog(settings).get(capability).inputs, given)
    request = Request(
        capability, given, base_url, deployment, idempotency_key, dry_run, screenshots, whoami()
    )

    async def run() -> Result:
        if console:
            from corebank_agent.service.one_run_console import replay_with_console

            return await replay_with_console(settings, request, yes=yes)
        async with Replayer(settings, new_launcher(settings)) as replayer:
            return await replayer.run(request, Shell(yes))

    result = asyncio.run(run())
    if result.status == "needs_human" and result.effect == "none" and "@" not in capability:
        _mention_newer_draft(settings, result.capability)
    end_with(result, as_json)


def _mention_newer_draft(settings: Settings, ref: str) -> None:
    """After a repair, the bare id still runs the old version, which looks as if the repair had failed."""
    versions = [entry for entry in Catalog(settings).entries() if entry.id == ref.partition("@")[0]]
    if versions and versions[-1].ref != ref and versions[-1].state == "draft":
        say(f"This ran {ref}. The draft {versions[-1].ref} runs by that name, or once approved.", err=True)


def reconcile(
    run: RunName,
    effect: Annotated[
        Literal["verified", "refused", "none"] | None, typer.Option(help="What you found in the application.")
    ] = None,
    reason: Annotated[str | None, typer.Option(help="How you know. Required with --effect.")] = None,
    as_json: Json = False,
) -> None:
    from corebank_agent.discovery.repair.confirmations import offer
    from corebank_agent.service.results import put_in_evidence

    if bool(effect) != bool(reason and reason.strip()):
        raise typer.BadParameter("--effect and --reason go together.")
    settings = load_settings()
    replayer = Replayer(settings, new_launcher(settings))
    # The journal outlives pruned evidence, so an id that it knows needs no folder.
    run_id = run if replayer.journal.entry(run) else _not_a_workflow(load_run(settings, run), replayer)

    def put_on_record() -> None:
        entry = replayer.journal.entry(run_id)
        if entry and entry.result and entry.settled_by:
            result = Result.model_validate(entry.result)
            put_in_evidence(settings, result, "settled", entry.settled_by, reason=entry.reason)

    if effect and reason:
        replayer.journal.settle(run_id, effect, whoami(), reason)
        put_on_record()
        if as_json:
            say_json({"run_id": run_id, "effect": effect})
        else:
            entry = replayer.journal.entry(run_id)
            again = " Its key may run again." if entry and entry.effect == "none" else ""
            say(f"{run_id} is settled as {effect}.{again}")
        if effect == "verified" and (wording := offer(settings, run_id)):
            say(wording, err=as_json)
        return

    async def read_back() -> Result:
        async with replayer:
            return await replayer.reconcile(run_id)

    result = asyncio.run(read_back())
    put_on_record()
    end_with(result, as_json)


def _not_a_workflow(run: Run, replayer: Replayer) -> str:
    """The run's id. A workflow's writes belong to its calls, so it is refused with those to settle."""
    if not run.run_id.startswith("wor-"):
        return run.run_id
    calls = {row["run_id"]: row for row in run.rows_of("call")}
    waiting = [calls[entry.run_id] for entry in replayer.journal.unsettled() if entry.run_id in calls]
    lines = [
        f"corebank reconcile {call['run_id']}  # step {call['step']}"
        + (f", row {call['n']}" if call.get("n") else "")
        for call in waiting
    ]
    advice = (
        "\n".join(["Settle each of these by itself:", *lines])
        if lines
        else "None of them waits to be settled."
    )
    raise CorebankError(
        "nothing_to_reconcile", f"{run.run_id} is a workflow, whose writes are its calls'. {advice}"
    )
