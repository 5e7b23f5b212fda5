"""Who is calling, and what their role allows."""

from __future__ import annotations

import asyncio
from typing import Annotated

from fastapi import Depends
from starlette.requests import HTTPConnection

from corebank_agent.control.audit_log import CLIENT
from corebank_agent.control.identity import identity
from corebank_agent.errors import CorebankError
from corebank_agent.service.api.limits import require_within_limits
from corebank_agent.service.models import Principal
from corebank_agent.service.node import Node
from corebank_agent.service.sessions import KEY_PREFIX, Sessions
from corebank_agent.service.tables import PINNED
from corebank_agent.service.tokens import digest_of

COOKIE = "corebank_token"
SIGN_OUT = "/console/signout"
MCP = "/mcp"
READ_ONLY = "A viewer's token can read, but cannot change anything."
PEOPLE_ONLY = "A token cannot approve a write or take a session over here. Sign in through the provider."


def sign_in_link(address: str, token: str) -> str:
    """The token is in the fragment, which a browser sends to no server and no log."""
    return f"{address}/signin#{token}"


async def current_node(connection: HTTPConnection) -> Node:
    node: Node = connection.app.state.node
    return node


def current_sessions(connection: HTTPConnection) -> Sessions:
    sessions: Sessions = connection.app.state.sessions
    return sessions


async def note_client(connection: HTTPConnection) -> None:
    CLIENT.set(connection.client.host if connection.client else None)


async def identify(connection: HTTPConnection) -> Principal:
    """A cookie is safe to accept, because `Guard` has refused requests from any other origin."""
    if "principal" not in connection.scope:
        await note_client(connection)
        principal = await asyncio.to_thread(_authenticate, connection)
        if principal.role == "viewer":
            _require_reading(connection)
        if connection.app.state.node.one_run and connection.scope.get("method") != "GET":
            await asyncio.to_thread(_require_own_run, connection)
        if principal.is_limited and principal.sees_every_run:
            await asyncio.to_thread(require_within_limits, connection, principal)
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


def _authenticate(connection: HTTPConnection) -> Principal:
    if token := _bearer(connection):
        node: Node = connection.app.state.node
        return node.tokens.identify(token)
    if who := holder(connection):
        return who
    if token is None and COOKIE in connection.cookies:
        raise CorebankError("unauthenticated", "Your sign-in has ended. Sign in again.")
    raise CorebankError("unauthenticated", "Send a token in the header `Authorization: Bearer TOKEN`.")


def holder(connection: HTTPConnection) -> Principal | None:
    """A cookie holds a session's key. One from an earlier release holds the token itself."""
    node: Node = connection.app.state.node
    token, key = _bearer(connection), connection.cookies.get(COOKIE, "")
    if token is None and key.startswith(KEY_PREFIX):
        return current_sessions(connection).holder(key)
    token = key if token is None else token
    return node.tokens.holder(digest_of(token)) if token else None


async def still_valid(connection: HTTPConnection) -> bool:
    """Whether the token or session of a long-lived connection has not ended since it opened."""
    return await asyncio.to_thread(holder, connection) is not None


def _bearer(connection: HTTPConnection) -> str | None:
    scheme, _, bearer = connection.headers.get("authorization", "").partition(" ")
    return bearer.strip() if scheme.lower() == "bearer" else None


def may_approve(node: Node, who: Principal) -> bool:
    """Where people sign in through a provider, a token could be the second identity of any of them."""
    any_token = node.one_run or not node.settings.oidc_issuer or node.settings.oidc_tokens_may_approve
    return who.is_operator and (any_token or identity(who.name) != who.name)


CurrentNode = Annotated[Node, Depends(current_node)]
CurrentSessions = Annotated[Sessions, Depends(current_sessions)]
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


async def require_approver(
    node: CurrentNode, caller: Annotated[Principal, Depends(require_operator)]
) -> Principal:
    if not may_approve(node, caller):
        raise CorebankError("forbidden", PEOPLE_ONLY)
    return caller


Approver = Annotated[Principal, Depends(require_approver)]
Viewer = Annotated[Principal, Depends(require_viewer)]
Operator = Annotated[Principal, Depends(require_operator)]
Admin = Annotated[Principal, Depends(admin)]
