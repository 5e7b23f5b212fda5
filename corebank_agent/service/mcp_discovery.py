"""The `agent` planner's commands as MCP tools. None of them can approve a write."""

from __future__ import annotations

import asyncio
from dataclasses import asdict, dataclass
from typing import Annotated, Any

from mcp.types import CallToolResult, TextContent, ToolAnnotations
from pydantic import BeforeValidator, Field

from corebank_agent.discovery.planners.agent_messages import Ask, Reply
from corebank_agent.discovery.task import Task
from corebank_agent.errors import CorebankError
from corebank_agent.service import agent_client
from corebank_agent.service.mcp_runs import ExtraTool
from corebank_agent.service.models import Principal
from corebank_agent.service.runs import Runs

MOST_DISCOVERIES = 4
TOO_MANY = f"{MOST_DISCOVERIES} discoveries are running, which is the limit. Stop one first."


def _refuse_files(task: Any) -> Any:
    """An example of a file is a path on this machine, which a caller must not have read or uploaded."""
    inputs = task.get("inputs") if isinstance(task, dict) else None
    specs = inputs.values() if isinstance(inputs, dict) else ()
    if any(isinstance(spec, dict) and spec.get("type") == "file" for spec in specs):
        raise CorebankError("input_validation_failed", "A task with a file input must be started at a shell.")
    return task


_Task = Annotated[Task, BeforeValidator(_refuse_files)]
_Where = Annotated[str | None, Field(description="Where to run, if not the default.")]
_Run = Annotated[str, Field(pattern=f"^{agent_client.RUN_ID}$")]
_Page = Annotated[int, Field(ge=1, description="Which part of a large screen.")]
_View = Annotated[int, Field(description="The number of the view that you chose from.")]
_Moves = Annotated[list[str], Field(min_length=1, description='Such as ["type n4 {name}", "click n9"].')]
_Why = Annotated[str, Field(min_length=1, description="Your reason, for the ledger.")]
_Guess = Annotated[bool, Field(description="You are not sure that this leads to the goal.")]
_Nodes = Annotated[dict[str, str], Field(min_length=1, description='Each with its node: {"balance": "n31"}.')]


@dataclass(frozen=True)
class DiscoveryTools:
    runs: Runs
    who: Principal

    def tools(self) -> list[ExtraTool]:
        def tool(verb: str) -> ExtraTool:
            hints = ToolAnnotations(read_only_hint=verb in ("look", "note"), open_world_hint=False)
            return ExtraTool(getattr(self, f"discovery_{verb}"), hints)

        return [*map(tool, ("start", "look", "move", "read", "finish", "note", "stop"))]

    async def discovery_start(self, task: _Task, deployment: _Where = None) -> CallToolResult:
        """Start to work a new task out. Gives its run_id and the first view."""
        return await self.discovery_look(await asyncio.to_thread(self._start, task, deployment))

    async def discovery_look(self, run_id: _Run, page: _Page = 1) -> CallToolResult:
        """The task, the screen and the legal moves; or what the discovery waits for, or how it ended."""
        return await self._send(run_id, do="look", page=page)

    async def discovery_move(
        self, run_id: _Run, view: _View, moves: _Moves, why: _Why, guess: _Guess = False
    ) -> CallToolResult:
        """Make moves on a view, and get the next. A write waits until a person has approved it."""
        return await self._send(run_id, do="move", view=view, moves=moves, reason=why, sure=not guess)

    async def discovery_read(self, run_id: _Run, view: _View, outputs: _Nodes) -> CallToolResult:
        """Read outputs from the nodes that show them."""
        moves = [f"read {node_id} {name}" for name, node_id in outputs.items()]
        return await self.discovery_move(run_id, view, moves, "The screen shows the output there.")

    async def discovery_finish(self, run_id: _Run, view: _View) -> CallToolResult:
        """Say that the task is done. The steps are compiled, proven and sealed as a draft."""
        return await self.discovery_move(run_id, view, ["done"], "The task is done.")

    async def discovery_note(self, run_id: _Run, name: str) -> CallToolResult:
        """One of the notes that the task keeps until it is asked for."""
        return await self._send(run_id, do="note", text=name)

    async def discovery_stop(self, run_id: _Run) -> CallToolResult:
        """End a discovery. Nothing is sealed."""
        return await self._send(run_id, do="stop")

    def _start(self, task: Task, deployment: str | None) -> str:
        settings, where = self.runs.settings, self.runs.deployment(deployment)
        if len(agent_client.running(settings)) >= MOST_DISCOVERIES:
            raise CorebankError("too_many_discoveries", TOO_MANY)
        return agent_client.start(settings, task, where.name, where.base_url, caller=self.who.name)

    async def _send(self, run_id: str, **given: Any) -> CallToolResult:
        ask = Ask(**given, wait=self.runs.settings.call_wait_seconds)
        return _tool_result(await asyncio.to_thread(agent_client.send, self.runs.settings, run_id, ask))


def _tool_result(reply: Reply) -> CallToolResult:
    lines, failed = [f"Discovery {reply.run_id}: {reply.state}", reply.text], False
    if result := reply.result:
        failed = result["error"] is not None
        lines.append(f"{result['status']} {result['capability']}, effect {result['effect']}")
        lines += result["warnings"]
        lines += [result["error"]["message"]] if failed else []
    text = TextContent(text="\n".join(lines))
    return CallToolResult(content=[text], structured_content=asdict(reply), is_error=reply.refused or failed)
