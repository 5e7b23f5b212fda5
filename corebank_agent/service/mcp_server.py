"""The capabilities as MCP tools. The same server is behind `corebank mcp` and `/mcp`."""

from __future__ import annotations

import asyncio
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
from pydantic import ValidationError

from corebank_agent.capability import contract
from corebank_agent.capability.contract import Contract
from corebank_agent.control.periodic import repeating
from corebank_agent.errors import CorebankError, did_you_mean
from corebank_agent.service.calls import KEY_SCHEMA, REASON_HELP, answer_schema, inputs_schema
from corebank_agent.service.mcp_discovery import DiscoveryTools
from corebank_agent.service.mcp_runs import ExtraTool, RunTools, tool_result
from corebank_agent.service.models import Json, Principal
from corebank_agent.service.results import answer_for, failed
from corebank_agent.service.runs import Runs

_INSTRUCTIONS = (
    "Each tool runs a reviewed task in a back-office application. The status business_outcome is an answer, "
    "not an error. An answer with a `state` is not final: the run goes on, or waits for an operator, so "
    "collect its result with get_run. Never repeat a write under a new idempotency_key to get an answer."
)


class Tools:
    """With `local`, every request is made by that principal. Otherwise the request's token names one."""

    def __init__(self, runs: Runs, local: Principal | None = None, *, discovery: bool = False) -> None:
        self._runs = runs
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
        listed = [
            each.content_hash for each in await asyncio.to_thread(self._runs.offered, Principal("", "admin"))
        ]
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

    def _tools(self, who: Principal) -> tuple[dict[str, Contract], dict[str, ExtraTool]]:
        capabilities = self._runs.offered(who)
        tools = RunTools(self._runs, who).tools(capabilities)
        if self._discovery or who.role == "admin":
            tools += DiscoveryTools(self._runs, who).tools()
        if who.role == "viewer":
            capabilities, tools = [], [each for each in tools if each.hints.read_only_hint]
        extras = {each.method.__name__: each for each in tools}
        offered = {contract.tool_name(each): each for each in capabilities}
        return {name: each for name, each in offered.items() if name not in extras}, extras

    async def _list(self, context: ServerRequestContext[Any], _: object) -> types.ListToolsResult:
        offered, extras = await asyncio.to_thread(self._tools, self._who(context))
        deployments = self._runs.deployments(self._who(context))
        tools = [_tool(capability, deployments) for capability in offered.values()]
        return types.ListToolsResult(tools=[*tools, *(extra.listing() for extra in extras.values())])

    async def _call(
        self, context: ServerRequestContext[Any], request: types.CallToolRequestParams
    ) -> types.CallToolResult:
        who, arguments, ref = self._who(context), request.arguments or {}, ""
        try:
            offered, extras = await asyncio.to_thread(self._tools, who)
            if extra := extras.get(request.name):
                return await extra.call(arguments)
            if request.name not in offered:
                message = f"There is no tool {request.name[:100]!r}. Only approved capabilities are offered."
                message += f" {did_you_mean(request.name, [*offered, *extras])}"
                raise CorebankError("capability_not_found", message)
            ref = offered[request.name].ref
            inputs, options = _split(offered[request.name], arguments)
            run = await asyncio.to_thread(self._runs.start, who, ref, inputs, **options)
            return tool_result(answer_for(await self._runs.wait(run)))
        except CorebankError as error:
            return tool_result(failed(ref, "", error.code, error.message))
        except ValidationError as error:
            faults = " ".join(f"{fault['loc'][0]}: {fault['msg']}." for fault in error.errors())
            return tool_result(failed(ref, "", "input_validation_failed", faults))


def _options(capability: Contract) -> Json:
    """The arguments that are not inputs. One that has the same name as an input gets `_` in front."""
    options: Json = {"deployment": {"type": "string", "description": "Where to run, if not the default."}}
    if capability.writes:
        about = "New for each intended change, and the same when a call is repeated."
        options["idempotency_key"] = KEY_SCHEMA | {"description": about}
        options["reason"] = {"type": "string", "description": REASON_HELP}
    return {f"_{name}" if name in capability.inputs else name: shape for name, shape in options.items()}


def _tool(capability: Contract, deployments: list[str]) -> types.Tool:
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


def _split(capability: Contract, arguments: Json) -> tuple[Json, Json]:
    """The inputs, and the options that were given."""
    inputs = dict(arguments)
    options = {name.lstrip("_"): inputs.pop(name, None) for name in _options(capability)}
    for name, value in options.items():
        if not isinstance(value, str | None):
            raise CorebankError("input_validation_failed", f"{name}: expected a string.")
    return inputs, {name: value for name, value in options.items() if value is not None}
