"""The capabilities as MCP tools. The same server is behind `corebank mcp` and `/mcp`."""

from __future__ import annotations

import asyncio
import base64
import json
import mimetypes
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import NotificationOptions, Server
from mcp.server.session import ServerSession
from mcp.server.stdio import stdio_server
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from corebank_agent.capability import contract
from corebank_agent.capability.deployment import list_deployments
from corebank_agent.capability.schema import Capability
from corebank_agent.control.periodic import repeating
from corebank_agent.errors import CorebankError
from corebank_agent.replay.result import Result
from corebank_agent.service.api.parameters import MAX_WAIT_SECONDS, WORD
from corebank_agent.service.calls import MAX_KEY_LENGTH, Call
from corebank_agent.service.mcp_discovery import discovery_tools
from corebank_agent.service.models import Json, Principal, Progress
from corebank_agent.service.node import Node
from corebank_agent.service.results import answer_for, failed
from corebank_agent.service.schemas import ExtraTool, answer_schema, inputs_schema
from corebank_agent.source import did_you_mean

_INSTRUCTIONS = (
    "Each tool runs a reviewed task in a back-office application. The status business_outcome is an answer, "
    "not an error. An answer with a `state` is not final: the run goes on, or waits for an operator, so "
    "collect its result with get_run. Never repeat a write under a new idempotency_key to get an answer."
)
_MAX_FILE_BYTES = 10 * 1024 * 1024


class _RunArguments(BaseModel):
    model_config = ConfigDict(extra="forbid", title="Arguments")

    run_id: str = Field(pattern=WORD)


class _WaitArguments(_RunArguments):
    wait_seconds: float = Field(0, ge=0, le=MAX_WAIT_SECONDS, description="Wait this long for it to end.")


class _FileArguments(_RunArguments):
    output: str = Field(pattern=WORD, description="The name of the output.")


def extra_tools(node: Node, who: Principal) -> list[ExtraTool]:
    """The tools that `who` gets beside the capabilities."""

    async def get_run(arguments: Json) -> types.CallToolResult:
        asked = _WaitArguments.model_validate(arguments)
        run = await asyncio.to_thread(node.runs.get, who, asked.run_id)
        return _tool_result(answer_for(await node.runs.wait(run, asked.wait_seconds, for_people=True)))

    async def cancel_run(arguments: Json) -> types.CallToolResult:
        run = await asyncio.to_thread(node.runs.cancel, who, _RunArguments.model_validate(arguments).run_id)
        result = answer_for(await node.runs.wait(run, for_people=True))
        return _tool_result(result, expected="cancelled")

    async def get_run_file(arguments: Json) -> types.CallToolResult:
        asked = _FileArguments.model_validate(arguments)
        path = await asyncio.to_thread(node.runs.download, who, asked.run_id, asked.output)
        if path.stat().st_size > _MAX_FILE_BYTES:
            raise CorebankError("file_too_large", "The file is over the limit of 10 MB. Fetch it over HTTP.")
        contents = types.BlobResourceContents(
            uri=f"corebank://runs/{asked.run_id}/outputs/{asked.output}",
            mime_type=mimetypes.guess_type(path.name)[0],
            blob=base64.b64encode(path.read_bytes()).decode(),
        )
        return types.CallToolResult(content=[types.EmbeddedResource(resource=contents)])

    def tool(call: Any, arguments: type[BaseModel], description: str, read_only: bool = True) -> ExtraTool:
        hints = types.ToolAnnotations(read_only_hint=read_only, destructive_hint=False, idempotent_hint=True)
        schema = arguments.model_json_schema()
        return ExtraTool(
            types.Tool(name=call.__name__, description=description, input_schema=schema, annotations=hints),
            call,
        )

    tools = [
        tool(get_run, _WaitArguments, "The result of an earlier call, or its state if it has not ended."),
        tool(
            cancel_run, _RunArguments, "Stop a run. A write that has been sent stays sent.", read_only=False
        ),
    ]
    if any(spec.type == "file" for each in node.runs.offered(who) for spec in each.outputs.values()):
        tools.append(tool(get_run_file, _FileArguments, "The content of a file that a run downloaded."))
    return tools


class Tools:
    """With `local`, every request is made by that principal. Otherwise the request's token names one."""

    def __init__(self, node: Node, local: Principal | None = None, *, discovery: bool = False) -> None:
        self._node = node
        self._local = local
        self._discovery = discovery
        self._changes = InMemorySubscriptionBus()
        self._session: ServerSession | None = None
        self._listed: list[str | None] | None = None
        self.listening = ListenHandler(self._changes)
        self.server: Server[Any] = Server(
            "corebank",
            version=version("corebank-agent"),
            instructions=_INSTRUCTIONS,
            on_list_tools=self._list,
            on_call_tool=self._call,
            on_subscriptions_listen=self.listening,
        )

    @asynccontextmanager
    async def following_the_catalog(self) -> AsyncIterator[None]:
        await self._announce_change()
        async with repeating(self._announce_change, 1):
            yield

    async def serve_stdio(self) -> None:
        options = self.server.create_initialization_options(NotificationOptions(tools_changed=True))
        async with stdio_server() as (incoming, outgoing), self.following_the_catalog():
            await self.server.run(incoming, outgoing, options)

    async def _announce_change(self) -> None:
        listed = [each.content_hash for each in await asyncio.to_thread(self._node.runs.catalog.offered)]
        changed, self._listed = self._listed not in (None, listed), listed
        if changed:
            await self._changes.publish(ToolsListChanged())
            if self._session is not None:
                await self._session.send_tool_list_changed()

    def _who(self, context: ServerRequestContext[Any]) -> Principal:
        if self._local is not None:
            self._session = context.session
            return self._local
        assert context.request is not None
        who: Principal = context.request.scope["principal"]
        return who

    def _tools(self, who: Principal) -> tuple[dict[str, Capability], dict[str, ExtraTool]]:
        extras = {extra.tool.name: extra for extra in extra_tools(self._node, who)}
        if self._discovery or who.role == "admin":
            extras |= {extra.tool.name: extra for extra in discovery_tools(self._node, who)}
        offered = {contract.tool_name(each): each for each in self._node.runs.offered(who)}
        return {name: each for name, each in offered.items() if name not in extras}, extras

    async def _list(self, context: ServerRequestContext[Any], _: object) -> types.ListToolsResult:
        offered, extras = await asyncio.to_thread(self._tools, self._who(context))
        deployments = list_deployments(self._node.settings)
        tools = [_tool(capability, deployments) for capability in offered.values()]
        return types.ListToolsResult(tools=[*tools, *(extra.tool for extra in extras.values())])

    async def _call(
        self, context: ServerRequestContext[Any], request: types.CallToolRequestParams
    ) -> types.CallToolResult:
        who, arguments, ref = self._who(context), request.arguments or {}, ""
        try:
            offered, extras = await asyncio.to_thread(self._tools, who)
            if request.name in extras:
                return await extras[request.name].call(arguments)
            if request.name not in offered:
                message = f"There is no tool {request.name[:100]!r}. Only approved capabilities are offered."
                message += f" {did_you_mean(request.name, [*offered, *extras])}"
                raise CorebankError("capability_not_found", message)
            ref = offered[request.name].ref
            run = await asyncio.to_thread(self._node.runs.start, who, _call(offered[request.name], arguments))
            return _tool_result(answer_for(await self._node.runs.wait(run)))
        except CorebankError as error:
            return _tool_result(failed(ref, "", error.code, error.message))
        except ValidationError as error:
            faults = " ".join(f"{fault['loc'][0]}: {fault['msg']}." for fault in error.errors())
            return _tool_result(failed(ref, "", "input_validation_failed", faults))


def _options(capability: Capability) -> Json:
    """The arguments that are not inputs. One that has the same name as an input gets `_` in front."""
    options: Json = {"deployment": {"type": "string", "description": "Where to run, if not the default."}}
    if capability.writes:
        options["idempotency_key"] = {
            "type": "string",
            "minLength": 1,
            "maxLength": MAX_KEY_LENGTH,
            "description": "New for each intended change, and the same when a call is repeated.",
        }
        options["reason"] = {
            "type": "string",
            "description": "Why, for the operator who is asked to approve.",
        }
    return {f"_{name}" if name in capability.inputs else name: shape for name, shape in options.items()}


def _tool(capability: Capability, deployments: list[str]) -> types.Tool:
    schema = inputs_schema(capability)
    for name, shape in _options(capability).items():
        if not name.endswith("deployment"):
            schema["properties"][name] = shape
        elif deployments:
            schema["properties"][name] = shape | {"enum": deployments}
        if name.endswith("idempotency_key"):
            schema["required"].append(name)
    return types.Tool(
        name=contract.tool_name(capability),
        description=contract.tool_description(capability),
        input_schema=schema,
        output_schema=answer_schema(capability),
        annotations=types.ToolAnnotations(
            read_only_hint=not capability.writes,
            destructive_hint=capability.writes,
            idempotent_hint=True,
            open_world_hint=False,
        ),
    )


def _call(capability: Capability, arguments: Json) -> Call:
    inputs = dict(arguments)
    options = {name.lstrip("_"): inputs.pop(name, None) for name in _options(capability)}
    for name, value in options.items():
        if not isinstance(value, str | None):
            raise CorebankError("input_validation_failed", f"{name}: expected a string.")
    return Call(
        capability.ref,
        inputs,
        options["deployment"],
        options.get("idempotency_key"),
        reason=options.get("reason") or "",
    )


def _tool_result(result: Result, expected: str | None = None) -> types.CallToolResult:
    """A business outcome is an answer, and a run that has not ended has not failed."""
    content = result.model_dump(mode="json")
    is_error = result.error is not None and result.error.code != expected and not isinstance(result, Progress)
    text = types.TextContent(text=json.dumps(content))
    return types.CallToolResult(content=[text], structured_content=content, is_error=is_error)
