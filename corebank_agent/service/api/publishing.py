"""Keeps workers on other machines from running on definitions that are older than a request."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from corebank_agent.errors import CorebankError
from corebank_agent.service.api.errors import refusal


@dataclass
class Publishing:
    """A request may queue a run, which needs what was edited before it. It may also be an edit itself."""

    app: ASGIApp
    publish: Callable[[], None]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method", "GET") in ("GET", "HEAD"):
            await self.app(scope, receive, send)
            return

        async def publish_and_send(message: Message) -> None:
            if message["type"] == "http.response.start":
                with suppress(CorebankError):  # The node tries again by itself.
                    await asyncio.to_thread(self.publish)
            await send(message)

        try:
            await asyncio.to_thread(self.publish)
        except CorebankError as error:
            # The caller has not shown a token yet, so the cause is only in the log.
            unable = CorebankError(error.code, "This node cannot reach its workers. Its log says why.")
            await refusal(unable)(scope, receive, send)
        else:
            await self.app(scope, receive, publish_and_send)
