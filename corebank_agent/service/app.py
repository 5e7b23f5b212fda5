"""The web application of `corebank serve`."""

from __future__ import annotations

import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from importlib.metadata import version

import sqlalchemy as sa
from fastapi import APIRouter, Depends, FastAPI
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.requests import HTTPConnection
from starlette.types import Receive, Scope, Send

from corebank_agent.errors import CorebankError
from corebank_agent.service.api import (
    audit_log,
    capabilities,
    description,
    errors,
    interventions,
    metrics,
    ready,
    runs,
    schedules,
    tokens,
    workflows,
)
from corebank_agent.service.api.access import identify
from corebank_agent.service.api.guard import HEALTH, Guard
from corebank_agent.service.api.parameters import no_stray_parameters
from corebank_agent.service.api.publishing import Publishing
from corebank_agent.service.console import (
    discovery_routes,
    discovery_start,
    follow_up_routes,
    list_routes,
    result_routes,
    review_routes,
    schedule_routes,
    setup_routes,
    sign_in_routes,
    workflow_routes,
)
from corebank_agent.service.console import routes as console
from corebank_agent.service.mcp_server import Tools
from corebank_agent.service.node import Node
from corebank_agent.service.oidc import provider_for
from corebank_agent.service.sessions import Sessions


def create_app(node: Node, hosts: Sequence[str] = ()) -> FastAPI:
    """The app's lifespan runs the node. `hosts` are names to answer to, beside loopback and the settings'."""
    tools = Tools(node.runs)
    # With no MCP session to keep, any node can answer any request, and each request shows its token.
    transport = StreamableHTTPSessionManager(tools.server, stateless=True)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        async with node.running(), transport.run(), tools.following_the_catalog():
            yield

    app = FastAPI(
        title="corebank-agent",
        version=version("corebank-agent"),
        lifespan=lifespan,
        openapi_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.node = node
    app.state.tools = tools
    app.state.sessions = Sessions(node.settings, node.store, node.tokens)
    app.state.provider = None if node.one_run else provider_for(node.settings, node.store.vault)
    app.state.discovery_page_seen = time.monotonic()
    if node.machines.is_service:
        app.add_middleware(Publishing, publish=node.machines.publish)
    app.add_middleware(Guard, hosts=[*hosts, *node.settings.allowed_hosts])
    errors.install(app)

    @app.get(HEALTH, tags=["service"], responses={503: {"model": errors.Refusal}})
    def health() -> dict[str, str]:
        """Whether this node reaches its database and is not shutting down. It needs no token."""
        if node.draining:
            raise CorebankError("draining", "This node is shutting down.")
        try:
            node.store.rows(sa.select(sa.literal(1)))
        except CorebankError as error:
            raise CorebankError(error.code, "The database cannot be reached.") from None
        return {"status": "ok"}

    refusals = {"model": errors.Refusal, "description": "A refusal"}
    checks = [Depends(identify), Depends(no_stray_parameters)]
    v1 = APIRouter(prefix="/v1", dependencies=checks, responses={"4XX": refusals})
    for module in (
        capabilities,
        runs,
        workflows,
        schedules,
        interventions,
        tokens,
        audit_log,
        metrics,
        description,
    ):
        v1.include_router(module.router)
    for router in (ready.router, v1, console.public, console.private):
        app.include_router(router)
    for module in (
        sign_in_routes,
        setup_routes,
        workflow_routes,
        list_routes,
        result_routes,
        review_routes,
        schedule_routes,
        follow_up_routes,
        discovery_start,
        discovery_routes,
    ):
        app.include_router(module.router)
    app.router.add_route("/mcp", _McpEndpoint(transport), include_in_schema=False)  # type: ignore[arg-type]
    return app


@dataclass
class _McpEndpoint:
    transport: StreamableHTTPSessionManager

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await identify(HTTPConnection(scope))
        await self.transport.handle_request(scope, receive, send)
