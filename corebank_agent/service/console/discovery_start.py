"""Starting a discovery from the console: the task's schema, a new task, and a task to try again."""

from __future__ import annotations

import asyncio
import base64
import shutil
from collections.abc import Callable, Coroutine, Iterator
from functools import partial
from pathlib import Path
from secrets import token_hex
from typing import Any, Literal

from fastapi import APIRouter
from pydantic import Field

from corebank_agent.discovery import saved_walk
from corebank_agent.discovery.explore.move_steps import is_code
from corebank_agent.discovery.planners import make_planner
from corebank_agent.discovery.task import Task, load_task
from corebank_agent.errors import CorebankError
from corebank_agent.service.api.access import Admin, CurrentNode
from corebank_agent.service.api.parameters import WORD, Body
from corebank_agent.service.calls import checked_file
from corebank_agent.service.console.discovery_routes import Discovery
from corebank_agent.service.console.routes import PRIVATE
from corebank_agent.service.discovery_attempt import DiscoveryAttempt, DiscoveryRequest
from corebank_agent.service.mcp_discovery import MOST_DISCOVERIES, TOO_MANY
from corebank_agent.service.models import Json, Run
from corebank_agent.service.node import Node

MOST_TASK_CHARACTERS = 100_000
_starting = asyncio.Lock()

router = APIRouter(prefix="/console", include_in_schema=False, dependencies=PRIVATE)


class Start(Body):
    task: str = Field(max_length=MOST_TASK_CHARACTERS, repr=False)
    planner: Literal["human", "local", "llm"]
    deployment: str | None = Field(default=None, pattern=WORD)
    files: list[Json] = Field(
        default=[], max_length=20, repr=False, description="The examples of file inputs."
    )
    resume: str | None = Field(default=None, pattern=WORD)


@router.get("/task-schema")
def task_schema() -> Json:
    """The form is made from this, so it has every key that a task has."""
    return Task.model_json_schema(mode="serialization")


@router.post("/discoveries")
async def start(node: CurrentNode, who: Admin, body: Start) -> Json:
    folder = node.settings.state_dir / "uploads" / f"task-{token_hex(8)}"
    tidy = partial(shutil.rmtree, folder, ignore_errors=True)

    def prepare() -> DiscoveryRequest:
        task, where = _task_from(body, folder), node.runs.deployment(body.deployment)
        if missing := [name for name in task.secrets if not (is_code(name) or where.has_secret(name))]:
            message = f"This deployment has no value for {', '.join(missing)}. Give its secrets first."
            raise CorebankError("secret_missing", message)
        planner = None if body.planner == "human" else make_planner(body.planner, node.settings)
        return DiscoveryRequest(task, where, who.name, who.name, resume=body.resume, planner=planner)

    try:
        request = await asyncio.to_thread(prepare)
        run = await start_here(node, partial(DiscoveryAttempt.start, node.host, request, body.planner))
    except BaseException:
        tidy()
        raise
    node.host.pinned[run.run_id].add_done_callback(lambda _: tidy())
    return {"run_id": run.run_id}


async def start_here(node: Node, begin: Callable[[], Coroutine[Any, Any, Run]]) -> Run:
    """Start a discovery or a repair in this process, if it has room for one."""
    async with _starting:
        if node.draining:
            raise CorebankError("draining", "This node is shutting down.")
        if len(node.host.pinned) >= MOST_DISCOVERIES:
            raise CorebankError("bad_request", TOO_MANY)
        return await begin()


def _task_from(body: Start, folder: Path) -> Task:
    folder.mkdir(parents=True)
    attached = set()
    for file in (checked_file("files", each) for each in body.files):
        (folder / file["name"]).write_bytes(base64.b64decode(file["content"]))
        attached.add(str((folder / file["name"]).resolve()))
    path = folder / ".task.yaml"  # An attached file's name cannot start with a dot.
    path.write_text(body.task, encoding="utf-8", errors="replace")
    try:
        task = load_task(path)
    except CorebankError as error:
        message = error.message.replace(str(path), "The task").replace(f"{folder}/", "")
        raise CorebankError("bad_request", message) from None
    finally:
        path.unlink()
    if set(_files(task)) - attached:
        message = "The example of a file input is a file that you attach in the form, never a path."
        raise CorebankError("bad_request", message)
    return task


def _files(task: Task) -> Iterator[str]:
    for row in (task.examples(), *task.check_with, *(each.inputs for each in task.outcomes.values())):
        yield from (value for name, value in row.items() if value and task.inputs[name].type == "file")


@router.get("/discoveries/{run_id}/task")
def task_of(node: CurrentNode, who: Admin, run: Discovery) -> Json:
    """What a discovery was started with, to fill the form again."""
    call = node.store.call(run.run_id)
    if "task" not in call:
        raise CorebankError("run_not_found", f"The task of {run.run_id} was not kept.")
    if call["task_is_sensitive"] and who.name != call["by"]:
        raise CorebankError("forbidden", f"Its examples are sensitive, so only {call['by']} may see them.")
    return {
        "task": call["task"],
        "planner": call["planner"],
        "deployment": run.deployment,
        "effect": run.result and run.result.effect,
        "has_walk": saved_walk.is_kept(node.settings, run.run_id),
    }
