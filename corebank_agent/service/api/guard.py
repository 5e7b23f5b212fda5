"""What every request must pass before any route sees it: its Host, its Origin and its size."""

from __future__ import annotations

import re
from collections.abc import Iterable

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from corebank_agent.errors import CorebankError
from corebank_agent.service.api.errors import refusal

MAX_BODY_BYTES = 1024 * 1024
HEALTH = "/v1/health"
READY = "/v1/ready"

# An uploaded list comes as base64, which is a third longer than its file.
_LARGER = dict.fromkeys(("/console/lists", "/console/lists/check"), 8 * MAX_BODY_BYTES)
_LOOPBACK = ("localhost", "127.0.0.1", "[::1]")


class Guard:
    def __init__(self, app: ASGIApp, hosts: Iterable[str]) -> None:
        self._app = app
        self._hosts = {_without_port(host) for host in (*_LOOPBACK, *hosts)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # A load balancer asks for the health by address, and learns nothing by it.
        if scope["type"] != "lifespan" and scope["path"] not in (HEALTH, READY):
            headers = Headers(scope=scope)
            try:
                self._check_source(headers)
                if scope["type"] == "http":
                    receive = await _bounded(headers, receive, _LARGER.get(scope["path"], MAX_BODY_BYTES))
            except CorebankError as error:
                await refusal(error)(scope, receive, send)
                return
        await self._app(scope, receive, send)

    def _check_source(self, headers: Headers) -> None:
        host = headers.get("host", "").lower()
        if _without_port(host) not in self._hosts:
            message = "This service does not answer to that host name. Add it to COREBANK_ALLOWED_HOSTS."
            raise CorebankError("host_refused", message)
        origin = headers.get("origin")
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            raise CorebankError("origin_refused", "Pages from other origins may not call this service.")


def _without_port(host: str) -> str:
    return re.sub(r":[0-9]+$", "", host.lower())


async def _bounded(headers: Headers, receive: Receive, most: int) -> Receive:
    """Read the body here, so that one sent in chunks meets the same limit."""
    too_large = CorebankError("body_too_large", f"The body is over the limit of {most >> 20} MB.")
    if int(headers.get("content-length", 0)) > most:
        raise too_large
    read: list[Message] = []
    size = 0
    while not read or read[-1].get("more_body"):
        read.append(await receive())
        size += len(read[-1].get("body", b""))
        if size > most:
            raise too_large
    read.reverse()

    async def again() -> Message:
        return read.pop() if read else await receive()

    return again
