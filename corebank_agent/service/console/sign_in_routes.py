"""Signing in to the console, with a token or through the provider, and signing out."""

from __future__ import annotations

import asyncio
import logging
import re
from urllib.parse import urlsplit

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import Field

from corebank_agent.errors import CorebankError
from corebank_agent.service.api.access import (
    COOKIE,
    SIGN_OUT,
    Admin,
    CurrentNode,
    CurrentSessions,
    Viewer,
    holder,
    note_client,
)
from corebank_agent.service.api.parameters import Body
from corebank_agent.service.console.routes import not_stored
from corebank_agent.service.models import Json
from corebank_agent.service.node import Node
from corebank_agent.service.oidc import FLOW_SECONDS, LOOPBACK, Provider, SignInFailed
from corebank_agent.service.tokens import record_failed_sign_in

_log = logging.getLogger(__name__)

_CALLBACK = "/signin/callback"
_FLOW_COOKIE = "corebank_sign_in"
_PAGE = re.compile(r"[A-Za-z0-9_.@/%-]{0,200}")
_KEPT_SECONDS = 7 * 86_400  # The cookie outlasts its session, so that the page can say what has happened.

router = APIRouter(include_in_schema=False, dependencies=[Depends(not_stored), Depends(note_client)])


class SignIn(Body):
    token: str = Field(max_length=200, repr=False)


class Somebody(Body):
    name: str = Field(max_length=200)


@router.post("/signin", status_code=204)
def sign_in(
    request: Request, response: Response, node: CurrentNode, sessions: CurrentSessions, body: SignIn
) -> None:
    secure = request.headers.get("origin", str(request.url)).startswith("https:")
    _keep(response, node, sessions.start_with_token(body.token.strip()), secure=secure)


@router.get("/signin/ways")
def ways_to_sign_in(request: Request, node: CurrentNode) -> Json:
    provider = request.app.state.provider and urlsplit(node.settings.oidc_issuer).hostname
    return {"provider": provider}


@router.get("/signin/lapsed")
def lapsed_sign_in(request: Request, sessions: CurrentSessions) -> Json | None:
    """What became of this browser's sign-in, if it no longer works."""
    key = request.cookies.get(COOKIE)
    return sessions.lapse(key) if key and not holder(request) else None


@router.get("/signin/provider")
async def go_to_provider(
    request: Request, node: CurrentNode, page: str = "", again: bool = False
) -> Response:
    """With `again`, the provider is to ask who this is, though it still knows the browser."""
    origin = _origin(request)
    try:
        address, flow = await _provider(request).begin(
            origin + _CALLBACK, page if _PAGE.fullmatch(page) else "", ask_again=again
        )
    except SignInFailed as failure:
        return await _turned_away(node, failure)
    response = _redirect(address)
    # It is Lax, since the browser comes back from another site.
    response.set_cookie(
        _FLOW_COOKIE, flow, FLOW_SECONDS, path=_CALLBACK, httponly=True, secure=origin.startswith("https:")
    )
    return response


@router.get(_CALLBACK)
async def back_from_provider(request: Request, node: CurrentNode, sessions: CurrentSessions) -> Response:
    try:
        person, page = await _provider(request).finish(
            request.cookies.get(_FLOW_COOKIE, ""), request.query_params
        )
        key = await asyncio.to_thread(sessions.start_for_person, person.name, person.groups, person.about)
        if key is None:
            why = f"None of these groups has a role: {', '.join(person.groups) or '(none)'}."
            raise SignInFailed("no_role", why, person.name)
    except SignInFailed as failure:
        response = await _turned_away(node, failure)
    else:
        response = _redirect(f"/#/{page}")
        _keep(response, node, key, secure=_origin(request).startswith("https:"))
    response.delete_cookie(_FLOW_COOKIE, path=_CALLBACK, httponly=True)
    return response


@router.post(SIGN_OUT, status_code=204)
def sign_out(request: Request, response: Response, sessions: CurrentSessions, who: Viewer) -> None:
    sessions.sign_out(request.cookies.get(COOKIE, ""), who.name)
    response.delete_cookie(COOKIE, httponly=True, samesite="strict")


@router.get("/console/sessions")
def list_sessions(sessions: CurrentSessions, _: Admin) -> Json:
    return {"sessions": sessions.all()}


@router.post("/console/sessions/end", status_code=204)
def end_sessions(sessions: CurrentSessions, who: Admin, body: Somebody) -> None:
    sessions.end(body.name, who.name)


def _provider(request: Request) -> Provider:
    provider: Provider | None = request.app.state.provider
    if provider is None:
        raise CorebankError("not_found", "This service has no provider to sign in with. Use a token.")
    return provider


def _origin(request: Request) -> str:
    """`Guard` has checked the host. Under any name but loopback's, a TLS proxy stands in front."""
    plain = request.url.scheme == "http" and request.url.hostname in LOOPBACK
    return f"{'http' if plain else 'https'}://{request.url.netloc}"


def _keep(response: Response, node: Node, key: str, *, secure: bool) -> None:
    seconds = int(node.settings.session_hours * 3600) + _KEPT_SECONDS
    response.set_cookie(COOKIE, key, seconds, httponly=True, samesite="strict", secure=secure)


def _redirect(address: str) -> Response:
    return RedirectResponse(address, 303, {"Cache-Control": "no-store", "Referrer-Policy": "no-referrer"})


async def _turned_away(node: Node, failure: SignInFailed) -> Response:
    """The page has its own words for each cause, so that no link can put text on it."""
    if failure.cause in ("unreachable", "invalid"):
        _log.warning("A sign-in failed. %r", failure.why[:300])
    await asyncio.to_thread(record_failed_sign_in, node.store, failure.who, failure.why)
    return _redirect(f"/?failed={failure.cause}")
