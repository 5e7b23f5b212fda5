"""The MCP tools that collect or cancel a run, and what every tool that is not a capability shares."""

from __future__ import annotations

import asyncio
import base64
import json
import mimetypes
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from mcp import types
from pydantic import BaseModel, ConfigDict, Field

from corebank_agent.errors import CorebankError
from corebank_agent.replay.result import Result
from corebank_agent.service.api.parameters import MAX_WAIT_SECONDS, WORD
from corebank_agent.service.models import Principal, Progress
from corebank_agent.service.node import Node
from corebank_agent.service.results import answer_for

_MAX_FILE_BYTES = 10 * 1024 * 1024


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", title="Arguments")


@dataclass(frozen=True)
class ExtraTool:
    """`call` gets validated `arguments`. A `CorebankError` from it becomes the tool's error."""

    name: str
    about: str
    arguments: type[Arguments]
    call: Callable[[Any], Awaitable[types.CallToolResult]]
    hints: types.ToolAnnotations

    def listing(self) -> types.Tool:
        schema = self.arguments.model_json_schema()
        return types.Tool(name=self.name, description=self.about, input_schema=schema, annotations=self.hints)


class _RunArguments(Arguments):
    run_id: str = Field(pattern=WORD)


class _WaitArguments(_RunArguments):
    wait_seconds: float = Field(0, ge=0, le=MAX_WAIT_SECONDS, description="Wait this long for it to end.")


class _FileArguments(_RunArguments):
    output: str = Field(pattern=WORD, description="The name of the output.")


def run_tools(node: Node, who: Principal) -> list[ExtraTool]:
    async def get_run(asked: _WaitArguments) -> types.CallToolResult:
        run = await asyncio.to_thread(node.runs.get, who, asked.run_id)
        return tool_result(answer_for(await node.runs.wait(run, asked.wait_seconds, for_people=True)))

    async def cancel_run(asked: _RunArguments) -> types.CallToolResult:
        run = await asyncio.to_thread(node.runs.cancel, who, asked.run_id)
        result = answer_for(await node.runs.wait(run, for_people=True))
        return tool_result(result, expected="cancelled")

    async def get_run_file(asked: _FileArguments) -> types.CallToolResult:
        path = await asyncio.to_thread(node.runs.download, who, asked.run_id, asked.output)
        if path.stat().st_size > _MAX_FILE_BYTES:
            raise CorebankError("file_too_large", "The file is over the limit of 10 MB. Fetch it over HTTP.")
        contents = types.BlobResourceContents(
            uri=f"corebank://runs/{asked.run_id}/outputs/{asked.output}",
            mime_type=mimetypes.guess_type(path.name)[0],
            blob=base64.b64encode(path.read_bytes()).decode(),
        )
        return types.CallToolResult(content=[types.EmbeddedResource(resource=contents)])

    def tool(call: Any, arguments: type[Arguments], about: str, read_only: bool = True) -> ExtraTool:
        hints = types.ToolAnnotations(read_only_hint=read_only, destructive_hint=False, idempotent_hint=True)
        return ExtraTool(call.__name__, about, arguments, call, hints)

    tools = [
        tool(get_run, _WaitArguments, "The result of an earlier call, or its state if it has not ended."),
        tool(
            cancel_run, _RunArguments, "Stop a run. A write that has been sent stays sent.", read_only=False
        ),
    ]
    if any(spec.type == "file" for each in node.runs.offered(who) for spec in each.outputs.values()):
        tools.append(tool(get_run_file, _FileArguments, "The content of a file that a run downloaded."))
    return tools


def tool_result(result: Result, expected: str | None = None) -> types.CallToolResult:
    """A business outcome is an answer, and a run that has not ended has not failed."""
    content = result.model_dump(mode="json")
    is_error = result.error is not None and result.error.code != expected and not isinstance(result, Progress)
    text = types.TextContent(text=json.dumps(content))
    return types.CallToolResult(content=[text], structured_content=content, is_error=is_error)
