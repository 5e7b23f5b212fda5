"""The MCP tools that collect or cancel a run, and what every tool that is not a capability shares."""

from __future__ import annotations

import asyncio
import base64
import inspect
import json
import mimetypes
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Annotated, Any, cast, get_type_hints

from mcp import types
from mcp.types import CallToolResult
from pydantic import BaseModel, ConfigDict, Field, create_model

from corebank_agent.capability.contract import Contract
from corebank_agent.errors import CorebankError
from corebank_agent.replay.result import Result
from corebank_agent.service.api.parameters import MAX_WAIT_SECONDS, WORD
from corebank_agent.service.models import Json, Principal, Progress
from corebank_agent.service.results import answer_for
from corebank_agent.service.runs import Runs
from corebank_agent.service.sensitive_outputs import run_for

_MAX_FILE_BYTES = 10 * 1024 * 1024
_RunId = Annotated[str, Field(pattern=WORD)]
_Seconds = Annotated[float, Field(ge=0, le=MAX_WAIT_SECONDS, description="Wait this long for it to end.")]
_Output = Annotated[str, Field(pattern=WORD, description="The name of the output.")]


@dataclass(frozen=True)
class ExtraTool:
    """A method as a tool, with the method's name, parameters and docstring."""

    method: Any
    hints: types.ToolAnnotations

    async def call(self, given: Json) -> CallToolResult:
        arguments = _arguments(self.method.__func__).model_validate(given)
        return cast(CallToolResult, await self.method(**dict(arguments)))

    def listing(self) -> types.Tool:
        name, about = self.method.__name__, self.method.__doc__
        schema = _arguments(self.method.__func__).model_json_schema()
        return types.Tool(name=name, description=about, input_schema=schema, annotations=self.hints)


@cache
def _arguments(function: Callable[..., Any]) -> type[BaseModel]:
    hints = get_type_hints(function, include_extras=True)
    _, *parameters = inspect.signature(function).parameters.values()
    fields: Json = {p.name: (hints[p.name], ... if p.default is p.empty else p.default) for p in parameters}
    return create_model("Arguments", __config__=ConfigDict(extra="forbid"), **fields)


@dataclass(frozen=True)
class RunTools:
    runs: Runs
    who: Principal

    def tools(self, offered: list[Contract]) -> list[ExtraTool]:
        hints = partial(types.ToolAnnotations, destructive_hint=False, idempotent_hint=True)
        downloads = any(spec.type == "file" for each in offered for spec in each.outputs.values())
        methods = [self.get_run, self.cancel_run, *([self.get_run_file] if downloads else [])]
        return [ExtraTool(each, hints(read_only_hint=each != self.cancel_run)) for each in methods]

    async def get_run(self, run_id: _RunId, wait_seconds: _Seconds = 0) -> CallToolResult:
        """The result of an earlier call, or its state if it has not ended."""
        run = await asyncio.to_thread(self.runs.get, self.who, run_id)
        run = await self.runs.wait(run, wait_seconds, for_people=True)
        return tool_result(answer_for(await asyncio.to_thread(run_for, self.who, self.runs, run)))

    async def cancel_run(self, run_id: _RunId) -> CallToolResult:
        """Stop a run. A write that has been sent stays sent."""
        run = await asyncio.to_thread(self.runs.cancel, self.who, run_id)
        return tool_result(answer_for(await self.runs.wait(run, for_people=True)), expected="cancelled")

    async def get_run_file(self, run_id: _RunId, output: _Output) -> CallToolResult:
        """The content of a file that a run downloaded."""
        path = await asyncio.to_thread(self.runs.download, self.who, run_id, output)
        if path.stat().st_size > _MAX_FILE_BYTES:
            raise CorebankError("file_too_large", "The file is over the limit of 10 MB. Fetch it over HTTP.")
        contents = types.BlobResourceContents(
            uri=f"corebank://runs/{run_id}/outputs/{output}",
            mime_type=mimetypes.guess_type(path.name)[0],
            blob=base64.b64encode(path.read_bytes()).decode(),
        )
        return CallToolResult(content=[types.EmbeddedResource(resource=contents)])


def tool_result(result: Result, expected: str | None = None) -> CallToolResult:
    """A business outcome is an answer, and a run that has not ended has not failed."""
    content = result.model_dump(mode="json")
    is_error = result.error is not None and result.error.code != expected and not isinstance(result, Progress)
    text = types.TextContent(text=json.dumps(content))
    return CallToolResult(content=[text], structured_content=content, is_error=is_error)
