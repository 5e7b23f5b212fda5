"""The unreliable network in front of MemberDesk: delays, 502s and dropped connections."""

import asyncio

from fastapi.responses import HTMLResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mockapp.desk import Desk

EXEMPT = ("/_control", "/static/", "/favicon.ico")
BAD_GATEWAY = (
    "<html><head><title>502 Bad Gateway</title></head><body><h1>Bad Gateway</h1>"
    "<p>The proxy server received an invalid response from an upstream server.</p></body></html>"
)


async def _discard(_message: Message) -> None:
    """The work is done, but its reply is lost."""


class Faults:
    def __init__(self, app: ASGIApp, desk: Desk) -> None:
        self.app = app
        self.desk = desk

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path, switches = scope["path"], self.desk.switches
        if path.startswith(EXEMPT):
            await self.app(scope, receive, send)
            return
        self.desk.hits[path] += 1
        delay = switches.delay.ms / 1000 if switches.delay and switches.delay.take(path) else 0
        fault = next((each for each in (switches.drop, switches.fail) if each and each.take(path)), None)
        dropped = fault is not None and fault is switches.drop

        async def send_late(message: Message) -> None:
            if message["type"] == "http.response.start":
                await asyncio.sleep(delay)
            await send(message)

        # The work comes before the delay, as on a slow host: a caller who gives up has still posted.
        if fault is None:
            await self.app(scope, receive, send_late)
            return
        if fault.when == "after":
            await self.app(scope, receive, _discard)
        if dropped:
            await asyncio.sleep(delay)
            scope["state"]["transport"].close()
            while (await receive())["type"] != "http.disconnect":
                pass
        else:
            await HTMLResponse(BAD_GATEWAY, 502)(scope, receive, send_late)
