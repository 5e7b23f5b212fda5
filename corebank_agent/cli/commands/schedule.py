"""`corebank schedule`. The commands change the store, and `serve` or `worker` starts the runs."""

from __future__ import annotations

import base64
import time
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Annotated, TypeVar

import typer
from pydantic import BaseModel, ValidationError

from corebank_agent.batch.table_files import with_table_files
from corebank_agent.capability.contract import Contract
from corebank_agent.cli import schedule_view
from corebank_agent.cli.options import BaseUrl, DeploymentName, Json
from corebank_agent.cli.shell import named_values, whoami
from corebank_agent.cli.terminal import say, say_json
from corebank_agent.errors import CorebankError, failing_as
from corebank_agent.service.models import Principal
from corebank_agent.service.queues import Queues
from corebank_agent.service.runs import Runs
from corebank_agent.service.schedules.book import Schedules
from corebank_agent.service.schedules.models import Definition, Limits
from corebank_agent.service.store import Store
from corebank_agent.settings import load_settings

_Model = TypeVar("_Model", bound=BaseModel)
_START_SECONDS = 10

Name = Annotated[str, typer.Argument(metavar="NAME", help="The schedule's name.")]

schedule = typer.Typer(rich_markup_mode=None)


@schedule.command("create")
def create(
    name: Name,
    capability: Annotated[str, typer.Argument(metavar="ID[@VERSION]", help="A workflow or a capability.")],
    cron: Annotated[str, typer.Option(metavar="'M H D M W'", help="Minute, hour, day, month and weekday.")],
    time_zone: Annotated[str, typer.Option(metavar="ZONE", help="Such as America/New_York.")],
    base_url: BaseUrl = None,
    deployment: DeploymentName = None,
    inputs: Annotated[
        list[str] | None,
        typer.Option("--input", metavar="NAME=VALUE", help="It may hold {yesterday}. A table may be @FILE."),
    ] = None,
    late_minutes: Annotated[int, typer.Option(metavar="N", help="How late a run may start.")] = 60,
    replace: Annotated[bool, typer.Option("--replace", help="Replace the one that has this name.")] = False,
    as_json: Json = False,
) -> None:
    """Run an approved workflow or capability at set times."""
    runs = _runs(deployment, base_url)
    contract = runs.capability(Principal(whoami(), "admin"), capability)
    given = _with_files(contract, with_table_files(contract.inputs, named_values(inputs or (), "--input")))
    when = {"cron": cron, "time_zone": time_zone, "late_minutes": late_minutes}
    asked = _options(Definition, name=name, capability=capability, inputs=given, **when)
    try:
        Schedules(runs).save(asked, whoami(), replace=replace)
    except CorebankError as error:
        if error.code != "deployment_missing":
            raise
        raise CorebankError(error.code, "Say where it runs: --base-url URL or --deployment NAME.") from None
    show(name, as_json)


@schedule.command("list")
def list_(as_json: Json = False) -> None:
    """List the schedules, with their last and next times."""
    found = Schedules(runs := _runs()).all()
    if as_json:
        say_json([each.model_dump(mode="json") for each in found])
    elif found:
        schedule_view.say_list(found)
        _warn_if_no_server(runs)
    else:
        say("There are no schedules. See: corebank schedule create --help")


@schedule.command("show")
def show(name: Name, as_json: Json = False) -> None:
    """Show a schedule, its standing approval and its latest times."""
    found = Schedules(runs := _runs()).get(name)
    if as_json:
        say_json(found.model_dump(mode="json"))
    else:
        schedule_view.say_one(found)
    _warn_if_no_server(runs)


@schedule.command("pause")
def pause(name: Name) -> None:
    """Start no further run. One that has started goes on."""
    Schedules(_runs()).pause(name, whoami())
    say(f"Paused {name}.")


@schedule.command("resume")
def resume(name: Name) -> None:
    """Go on from the next due time."""
    (book := Schedules(_runs())).resume(name, whoami())
    say(f"Resumed {name}. Next: {schedule_view.next_words(book.get(name))}.")


@schedule.command("delete")
def delete(name: Name) -> None:
    """Delete a schedule and its standing approval. Its runs are kept."""
    Schedules(_runs()).delete(name, whoami())
    say(f"Deleted {name}.")


@schedule.command("run")
def run(
    name: Name,
    due: Annotated[
        str | None, typer.Option(metavar="'YYYY-MM-DD HH:MM'", help="Make up this missed or failed time.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Have the service run it now. The writes of an extra run always wait for approval."""
    try:
        when = None if due is None else datetime.fromisoformat(due)
    except ValueError:
        raise typer.BadParameter("--due is a time in the schedule's zone, as '2027-03-01 02:30'.") from None
    book = Schedules(runs := _runs())
    book.get(name)
    if not _has_server(runs):
        raise CorebankError("service_failed", "No server is running to start it. Start `corebank serve`.")
    key, deadline = book.due_times.ask(name, whoami(), when), time.monotonic() + _START_SECONDS
    while (asked := book.time(name, key)).state == "due" and time.monotonic() < deadline:
        time.sleep(0.1)
    if asked.state in ("failed", "missed"):
        raise CorebankError("schedule_invalid", asked.message)
    if as_json:
        say_json(asked.model_dump(mode="json"))
    else:
        started = f"Started {asked.run_id}." if asked.run_id else "It is waiting to start."
        say(f"{started} To follow it: corebank schedule show {name}")


@schedule.command("sign")
def sign(
    name: Name,
    max_writes: Annotated[int, typer.Option(metavar="N", help="The most writes in one run.")],
    until: Annotated[str, typer.Option(metavar="YYYY-MM-DD", help="Its last day, at most a year away.")],
    max_amount: Annotated[str | None, typer.Option(metavar="AMOUNT", help="The most in one write.")] = None,
    max_total: Annotated[str | None, typer.Option(metavar="AMOUNT", help="The most in one run.")] = None,
    as_json: Json = False,
) -> None:
    """Approve its writes in advance, within limits."""
    limits = _options(Limits, max_writes=max_writes, until=until, max_amount=max_amount, max_total=max_total)
    book = Schedules(_runs())
    book.standing.sign(name, whoami(), limits, book.get(name).fingerprint or "")
    show(name, as_json)


@schedule.command("withdraw")
def withdraw(name: Name) -> None:
    """Withdraw its standing approval, even from a run that is under way."""
    Schedules(_runs()).standing.withdraw(name, whoami())
    say(f"The writes of {name} now wait for approval.")


def _runs(deployment: str | None = None, base_url: str | None = None) -> Runs:
    """Its queues are never opened, since no run starts in this process."""
    store = Store(settings := load_settings())
    return Runs(settings, store, Queues(settings, store.engine, ""), deployment, base_url)


def _options(model: type[_Model], **given: object) -> _Model:
    try:
        return model.model_validate(given)
    except ValidationError as error:
        faults = (f"--{str(each['loc'][0]).replace('_', '-')}: {each['msg']}." for each in error.errors())
        raise typer.BadParameter(" ".join(faults)) from None


def _with_files(contract: Contract, given: Mapping[str, object]) -> dict[str, object]:
    """A file is stored with the schedule, since its runs may be on another machine."""
    inputs = dict(given)
    for name, spec in contract.inputs.items():
        if spec.type == "file" and given.get(name):
            path = Path(str(given[name])).expanduser()
            with failing_as("input_validation_failed", f"{name}: cannot read {path}"):
                inputs[name] = {"name": path.name, "content": base64.b64encode(path.read_bytes()).decode()}
    return inputs


def _has_server(runs: Runs) -> bool:
    since = time.time() - runs.settings.worker_silence_seconds
    return any(each.address and each.seen_at.timestamp() > since for each in runs.store.nodes())


def _warn_if_no_server(runs: Runs) -> None:
    if not _has_server(runs):
        say("Warning: schedules run only while `corebank serve` does, and it is not running.", err=True)
