"""Holds each of a session's requests and socket messages until it is known to be allowed."""

from __future__ import annotations

from base64 import b64decode
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from playwright.async_api import CDPSession, Error

from corebank_agent.capability.deployment import Deployment
from corebank_agent.surface.requests import READS, Blocked, Held, Network, origin_of
from corebank_agent.surfaces.browser.repeats import Outgoing, SentRequests
from corebank_agent.surfaces.browser.route import Address
from corebank_agent.surfaces.browser.sender import Sender
from corebank_agent.surfaces.browser.tunnel import Tunnel

WATCHED = ("Document", "XHR", "Fetch", "Ping")
KINDS: dict[str, Any] = {"Document": "page", "XHR": "script", "Fetch": "script", "Ping": "beacon"}


def _body(request: dict[str, Any]) -> tuple[bytes, bool]:
    """As much of the body as the browser shows, and whether that is all of it."""
    entries = request.get("postDataEntries", ())
    whole = all("bytes" in each for each in entries) and bool(entries or not request.get("hasPostData"))
    return b"".join(b64decode(each.get("bytes", "")) for each in entries), whole


class Traffic(Network):
    def __init__(
        self,
        cdp: CDPSession,
        tunnel: Tunnel,
        deployment: Deployment,
        allowed_origins: tuple[str, ...],
        is_new_frame: Callable[[str], Awaitable[bool]],
        is_known_frame: Callable[[str], bool],
    ) -> None:
        super().__init__(deployment.base_url, allowed_origins, deployment.identity_provider)
        self._cdp = cdp
        self._tunnel = tunnel
        self._deployment = deployment
        self._is_new_frame = is_new_frame
        self._is_known_frame = is_known_frame
        self._strict = bool(allowed_origins)
        self._embedded: set[tuple[str, str]] = set()
        self._challenged: set[str] = set()
        self._sender = Sender(cdp, tunnel)
        self._messages: list[Outgoing] = []
        self._queued = 0
        self.on_sent: Callable[[str], None] = lambda _: None

    async def watch(self) -> None:
        self._cdp.on("Fetch.requestPaused", self._paused)
        self._cdp.on("Fetch.authRequired", self._authenticate)
        await self._hold(False)

    async def hold_everything(self, wanted: bool) -> None:
        with suppress(Error):  # the browser is gone, which the next look reports
            await self._hold(wanted)

    async def _hold(self, wanted: bool) -> None:
        everything = wanted or self._strict
        patterns = [{"urlPattern": "*"}] if everything else [{"resourceType": kind} for kind in WATCHED]
        await self._cdp.send("Fetch.enable", {"patterns": patterns, "handleAuthRequests": True})

    def begin_write(self) -> None:
        self._sender.recent, self._messages = [], []

    @property
    def write_left(self) -> bool:
        return bool(self._messages or self._queued) or any(each.write.left for each in self._sender.recent)

    def forget_writes(self) -> None:
        self._sender.writes = SentRequests()
        self.begin_write()

    def connection_error(self, url: str) -> str | None:
        return self._tunnel.errors.get(Address.of(url))

    def may_open_socket(self, url: str) -> bool:
        """A socket has the origin of a page at its address. The tunnel is what refuses it."""
        page = url.replace("ws", "http", 1)
        if self._strict and origin_of(page) not in self.own_origins:
            self.blocked.append(Blocked("origin", self.describe("WS", page)))
            return False
        return True

    async def may_send_message(self, url: str, body: bytes, is_text: bool) -> bool:
        named = self.name("WS", url.replace("ws", "http", 1).partition("?")[0], body, by_script=True)
        content_type = "text/plain; charset=utf-8" if is_text else "application/octet-stream"
        ruling = await self.guard(Held("WS", url, named, "socket", content_type, body))
        if ruling == "block":
            self.blocked.append(Blocked("unexpected_request", named))
            return False
        if ruling == "write":
            outgoing = Outgoing("WS", url, body, False)
            if any(outgoing.resembles(earlier) for earlier in self._messages):
                return False
            self._messages.append(outgoing)
        self.note_sent(named)
        return True

    async def _paused(self, event: dict[str, Any]) -> None:
        with suppress(Error):  # the page has moved on, or the browser is gone
            if "responseStatusCode" in event or "responseErrorReason" in event:
                await self._sender.replied(event)
            elif event["request"]["url"].startswith("http"):
                await self._decide(event)
            else:
                await self._sender.fetch("continueRequest", event["requestId"])

    async def _decide(self, event: dict[str, Any]) -> None:
        request, kind = event["request"], event["resourceType"]
        method, url = request["method"], request["url"]
        named, quietly = self.describe(method, url), kind not in WATCHED[:3]
        own = origin_of(url) in self.own_origins
        if not own and not await self._may_leave(event):
            return await self._block(event, Blocked("origin", named), quietly)
        body, whole = _body(request)
        named = self.name(method, url, body, by_script=kind != "Document")
        content_type = next((v for k, v in request["headers"].items() if k.lower() == "content-type"), "")
        after = event.get("redirectedRequestId")
        readable = body if whole else None
        held = Held(method, url, named, KINDS.get(kind, "resource"), content_type, readable, bool(after))
        ruled = own or kind == "Document"
        ruling = await self.guard(held) if ruled else "pass"
        if ruling == "block":
            return await self._block(event, Blocked("unexpected_request", named), quietly)
        self._queued += ruling == "write"
        await self._tunnel.clear_for(method, url)
        self._queued -= ruling == "write"
        outgoing = Outgoing(method, url, body, kind == "Document", after)
        guarded = ruled and (method not in READS or kind in WATCHED or ruling == "write")
        if guarded and self._sender.writes.forbids(outgoing, ruling == "write"):
            return await self._block(event, Blocked("repeated_write", named), kind not in WATCHED)
        if guarded and method not in READS:
            self.note_sent(named)
            self.on_sent(named)
        if ruling == "pass":
            await self._sender.fetch("continueRequest", event["requestId"])
        elif not await self._sender.send(event["requestId"], outgoing):
            await self._block(event, Blocked("repeated_write", named), kind not in WATCHED)
        return None

    async def _block(self, event: dict[str, Any], blocked: Blocked, quietly: bool) -> None:
        if not quietly:
            self.blocked.append(blocked)
        # A new window is announced only once it shows something, so it gets an error page.
        is_new = event["resourceType"] == "Document" and not self._is_known_frame(event["frameId"])
        reason = "BlockedByClient" if is_new or blocked.why == "origin" else "Aborted"
        await self._sender.fetch("failRequest", event["requestId"], errorReason=reason)

    async def _may_leave(self, event: dict[str, Any]) -> bool:
        """With no `allowed_origins`, a page may embed and fetch from anywhere, but may not navigate away."""
        if self._strict:
            return False
        place = (event["frameId"], origin_of(event["request"]["url"]))
        if event["resourceType"] != "Document" or place in self._embedded:
            return True
        first_load = event["request"]["method"] == "GET" and "redirectedRequestId" not in event
        if first_load and await self._is_new_frame(event["frameId"]):
            self._embedded.add(place)
        return place in self._embedded

    async def _authenticate(self, event: dict[str, Any]) -> None:
        deployment, request_id = self._deployment, event["requestId"]
        known = deployment.has_secret("username") and deployment.has_secret("password")
        answer = {"response": "CancelAuth"}
        if known and origin_of(event["request"]["url"]) == origin_of(deployment.base_url):
            self.password_refused |= request_id in self._challenged
            if not self.password_refused:
                self._challenged.add(request_id)
                self._sender.challenged(request_id)
                secrets = {name: deployment.secret(name) for name in ("username", "password")}
                answer = {"response": "ProvideCredentials", **secrets}
        with suppress(Error):
            await self._sender.fetch("continueWithAuth", request_id, authChallengeResponse=answer)
