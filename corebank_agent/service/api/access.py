"""Who is calling, and what their role allows."""

from __future__ import annotations

import asyncio
from typing import Annotated

from fastapi import Depends
from starlette.requests import HTTPConnection

from corebank_agent.errors import CorebankError
from corebank_agent.service.models import Principal
from corebank_agent.service.node import Node
from corebank_agent.service.tables import PINNED

COOKIE = "corebank_token"
SIGN_OUT = "/console/signout"
MCP = "/mcp"
READ_ONLY = "A viewer's token can read, but cannot change anything."


def sign_in_link(address: str, token: str) -> str:
    """The token is in the fragment, which a browser sends to no server and no log."""
    return f"{address}/signin#{token}"


async def current_node(connection: HTTPConnection) -> Node:
    node: Node = connection.app.state.node
    return node


async def identify(connection: HTTPConnection) -> Principal:
    """A cookie is safe to accept, because `Guard` has refused requests from any other origin."""
    if "principal" not in connection.scope:
        token = _token(connection)
        if not token:
            raise CorebankError(
                "unauthenticated", "Send a token in the header `Authorization: Bearer TOKEN`."
            )
        principal = await asyncio.to_thread(connection.app.state.node.tokens.identify, token)
        if principal.role == "viewer":
            _require_reading(connection)
        if connection.app.state.node.one_run and connection.scope.get("method") != "GET":
            await asyncio.to_thread(_require_own_run, connection)
        connection.scope["principal"] = principal
    known: Principal = connection.scope["principal"]
    return known


def _require_reading(connection: HTTPConnection) -> None:
    """This goes by the method, so it holds for any new route. MCP and the live view check each message."""
    if connection.scope.get("method", "GET") != "GET" and connection.scope["path"] not in (SIGN_OUT, MCP):
        raise CorebankError("forbidden", READ_ONLY)


def _require_own_run(connection: HTTPConnection) -> None:
    """The console of one run shares the home's store, in which it may change nothing else."""
    node, named = connection.app.state.node, connection.path_params
    card = named.get("intervention_id")
    run_id = node.store.intervention(card).run_id if card else named.get("run_id", "")
    if connection.url.path != SIGN_OUT and not node.store.runs(run_id=run_id, queue=PINNED + node.host.id):
        raise CorebankError("forbidden", "This console is for one run. For any other, use `corebank serve`.")


async def still_valid(connection: HTTPConnection) -> bool:
    """Whether the token of a long-lived connection has not been revoked since it opened."""
    return await asyncio.to_thread(connection.app.state.node.tokens.holder, _token(connection)) is not None


def _token(connection: HTTPConnection) -> str:
    scheme, _, bearer = connection.headers.get("authorization", "").partition(" ")
    return bearer.strip() if scheme.lower() == "bearer" else connection.cookies.get(COOKIE, "")


CurrentNode = Annotated[Node, Depends(current_node)]
Caller = Annotated[Principal, Depends(identify)]


async def require_viewer(caller: Caller) -> Principal:
    if not caller.sees_every_run:
        raise CorebankError("forbidden", "This needs a token with the role viewer, operator or admin.")
    return caller


async def require_operator(caller: Caller) -> Principal:
    if not caller.is_operator:
        raise CorebankError("forbidden", "This needs a token with the role operator or admin.")
    return caller


async def admin(caller: Caller) -> Principal:
    if caller.role != "admin":
        raise CorebankError("forbidden", "This needs a token with the role admin.")
    return caller


Viewer = Annotated[Principal, Depends(require_viewer)]
Operator = Annotated[Principal, Depends(require_operator)]
Admin = Annotated[Principal, Depends(admin)]
