"""The `agent` planner's commands as MCP tools. None of them can approve a write."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any, TypeVar

from mcp import types
from pydantic import Field, field_validator

from corebank_agent.discovery.planners.agent_messages import Ask, Reply
from corebank_agent.discovery.task import Task
from corebank_agent.errors import CorebankError
from corebank_agent.service import agent_client
from corebank_agent.service.mcp_runs import Arguments, ExtraTool
from corebank_agent.service.models import Principal
from corebank_agent.service.node import Node

MOST_DISCOVERIES = 4
_Given = TypeVar("_Given", bound=Arguments)


class _Start(Arguments):
    task: Task
    deployment: str | None = Field(None, description="Where to run, if not the default.")

    @field_validator("task", mode="before")
    @classmethod
    def _refuse_files(cls, task: Any) -> Any:
        """An example of a file is a path on this machine, which a caller must not have read or uploaded."""
        inputs = task.get("inputs") if isinstance(task, dict) else None
        specs = inputs.values() if isinstance(inputs, dict) else ()
        if any(isinstance(spec, dict) and spec.get("type") == "file" for spec in specs):
            raise CorebankError(
                "input_validation_failed", "A task with a file input must be started at a shell."
            )
        return task


class _Run(Arguments):
    run_id: str = Field(pattern=f"^{agent_client.RUN_ID}$")


class _Look(_Run):
    page: int = Field(1, ge=1, description="Which part of a large screen.")


class _Note(_Run):
    name: str


class _OnView(_Run):
    view: int = Field(description="The number of the view that you chose from.")


class _Move(_OnView):
    moves: list[str] = Field(min_length=1, description='Such as ["type n4 {name}", "click n9"].')
    why: str = Field(min_length=1, description="Your reason, for the ledger.")
    guess: bool = Field(False, description="You are not sure that this leads to the goal.")


class _Read(_OnView):
    outputs: dict[str, str] = Field(min_length=1, description='Each with its node: {"balance": "n31"}.')


def discovery_tools(node: Node, who: Principal) -> list[ExtraTool]:
    settings = node.settings

    def send(run_id: str, ask: Ask) -> Reply:
        return agent_client.send(settings, run_id, replace(ask, wait=settings.call_wait_seconds))

    def start(given: _Start) -> Reply:
        where = node.runs.deployment(given.deployment)
        if len(agent_client.running(settings)) >= MOST_DISCOVERIES:
            message = f"{MOST_DISCOVERIES} discoveries are running, which is the limit. Stop one first."
            raise CorebankError("too_many_discoveries", message)
        return send(
            agent_client.start(settings, given.task, where.name, where.base_url, caller=who.name), Ask("look")
        )

    def read(given: _Read) -> Reply:
        moves = [f"read {node_id} {name}" for name, node_id in given.outputs.items()]
        return send(given.run_id, Ask("move", given.view, moves, "The screen shows the output there."))

    return [
        _tool("start", _Start, start, "Start to work a new task out. Gives its run_id and the first view."),
        _tool(
            "look",
            _Look,
            lambda given: send(given.run_id, Ask("look", page=given.page)),
            "The task, the screen and the legal moves; or what the discovery waits for, or how it ended.",
        ),
        _tool(
            "move",
            _Move,
            lambda given: send(
                given.run_id, Ask("move", given.view, given.moves, given.why, not given.guess)
            ),
            "Make moves on a view, and get the next. A write waits until a person has approved it.",
        ),
        _tool("read", _Read, read, "Read outputs from the nodes that show them."),
        _tool(
            "finish",
            _OnView,
            lambda given: send(given.run_id, Ask("move", given.view, ["done"], "The task is done.")),
            "Say that the task is done. The steps are compiled, proven and sealed as a draft.",
        ),
        _tool(
            "note",
            _Note,
            lambda given: send(given.run_id, Ask("note", text=given.name)),
            "One of the notes that the task keeps until it is asked for.",
        ),
        _tool(
            "stop", _Run, lambda given: send(given.run_id, Ask("stop")), "End a discovery. Nothing is sealed."
        ),
    ]


def _tool(name: str, model: type[_Given], do: Callable[[_Given], Reply], about: str) -> ExtraTool:
    async def call(given: _Given) -> types.CallToolResult:
        return _tool_result(await asyncio.to_thread(do, given))

    hints = types.ToolAnnotations(read_only_hint=name in ("look", "note"), open_world_hint=False)
    return ExtraTool(f"discovery_{name}", about, model, call, hints)


def _tool_result(reply: Reply) -> types.CallToolResult:
    lines, failed = [f"Discovery {reply.run_id}: {reply.state}", reply.text], False
    if result := reply.result:
        failed = result["error"] is not None
        lines += [
            f"{result['status']} {result['capability']}, effect {result['effect']}",
            *result["warnings"],
        ]
        lines += [result["error"]["message"]] if failed else []
    return types.CallToolResult(
        content=[types.TextContent(text="\n".join(lines))],
        structured_content=asdict(reply),
        is_error=reply.refused or failed,
    )
