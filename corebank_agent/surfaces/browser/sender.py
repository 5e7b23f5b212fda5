"""Lets the browser send each request of a write once, and follows it until its reply comes."""

from __future__ import annotations

import asyncio
from base64 import b64encode
from contextlib import suppress
from typing import Any

from playwright.async_api import CDPSession, Error

from corebank_agent.surfaces.browser.repeats import Outgoing, Sent, SentRequests
from corebank_agent.surfaces.browser.tunnel import Tunnel

# The browser does not say when a page cancels a request, so it is asked this often.
CHECK_SECONDS = 0.25
# These are dropped from a stored reply, whose body is whole and decoded and whose cookies are set.
SPENT_HEADERS = ("content-encoding", "content-length", "transfer-encoding", "set-cookie")


def _is_cancelled(error: Error) -> bool:
    return "Invalid InterceptionId" in error.message


class Sender:
    def __init__(self, cdp: CDPSession, tunnel: Tunnel) -> None:
        self._cdp = cdp
        self._tunnel = tunnel
        self._under_way: dict[str, Sent] = {}
        self.writes = SentRequests()
        self.recent: list[Sent] = []

    async def fetch(self, command: str, request_id: str, **more: Any) -> dict[str, Any]:
        """Send a command of the browser's Fetch domain about one held request."""
        return await self._cdp.send(f"Fetch.{command}", {"requestId": request_id, **more})

    async def send(self, request_id: str, request: Outgoing) -> bool:
        """Release a held request, or give it its original's reply. Returns False if it must be blocked."""
        while original := self.writes.original(request):
            original.is_awaited = True
            self.recent.append(original)
            await original.done.wait()
            if original in self.writes.sent.values():
                return await self._share(request_id, original)
        sent = Sent(request, self._tunnel.track(request.method, request.url))
        self.writes.sent[request_id] = self._under_way[request_id] = sent
        self.recent.append(sent)
        try:
            await self.fetch("continueRequest", request_id, interceptResponse=True)
        except Error as error:
            if _is_cancelled(error):
                self.writes.sent.pop(request_id, None)
                self.recent = [each for each in self.recent if each is not sent]
            self._give_up(request_id)
        await self._follow(request_id, sent)
        return True

    async def _share(self, request_id: str, original: Sent) -> bool:
        if original.reply:
            await self.fetch("fulfillRequest", request_id, **original.reply)
        elif not original.status:
            await self.fetch("failRequest", request_id, errorReason="ConnectionFailed")
        return bool(original.reply) or not original.status

    async def _follow(self, request_id: str, sent: Sent) -> None:
        while not sent.write.finished.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(sent.write.finished.wait(), CHECK_SECONDS)
                break
            try:
                await self.fetch("getResponseBody", request_id)
            except Error as error:
                if _is_cancelled(error):
                    break
        self._give_up(request_id)

    def _give_up(self, request_id: str) -> None:
        if sent := self._under_way.pop(request_id, None):
            self._tunnel.finish(sent.write, answered=False)
            sent.done.set()

    def challenged(self, request_id: str) -> None:
        if sent := self._under_way.get(request_id):
            sent.write.start_again()

    async def replied(self, event: dict[str, Any]) -> None:
        """The head of a reply has come, or the request has failed."""
        if sent := self._under_way.pop(event["requestId"], None):
            sent.status = event.get("responseStatusCode", 0)
            self._tunnel.finish(sent.write, answered=bool(sent.status))
            with suppress(Error):
                if sent.status and (sent.is_awaited or event["resourceType"] in ("XHR", "Fetch")):
                    sent.reply = await self._keep(event)
            sent.done.set()
        await self.fetch("continueRequest", event["requestId"])

    async def _keep(self, event: dict[str, Any]) -> dict[str, Any] | None:
        headers = {each["name"].lower(): each["value"] for each in event["responseHeaders"]}
        if "event-stream" in headers.get("content-type", ""):
            return None
        body = ""
        if not (300 <= event["responseStatusCode"] < 400 and "location" in headers):
            got = await self.fetch("getResponseBody", event["requestId"])
            body = got["body"] if got["base64Encoded"] else b64encode(got["body"].encode()).decode()
        return {
            "responseCode": event["responseStatusCode"],
            "responsePhrase": event.get("responseStatusText") or "OK",
            "responseHeaders": [
                each for each in event["responseHeaders"] if each["name"].lower() not in SPENT_HEADERS
            ],
            "body": body,
        }
