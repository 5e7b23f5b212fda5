"""Holds each of a session's requests until it is known to be allowed, and sends a write exactly once."""

from __future__ import annotations

from base64 import b64decode, b64encode
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import unquote, urlsplit

from playwright.async_api import CDPSession, Error

from corebank_agent.browser.held import READS, Guard, Held, Ruling
from corebank_agent.browser.writes import Asked, Reply, Writes
from corebank_agent.capability.deployment import Deployment

WATCHED = ("Document", "XHR", "Fetch", "Ping")
LONGEST_WRITE_SECONDS = 300
KINDS: dict[str, Any] = {"Document": "page", "XHR": "script", "Fetch": "script", "Ping": "beacon"}


@dataclass(frozen=True)
class Blocked:
    why: Literal["origin", "unexpected_request", "repeated_write"]
    request: str


def origin_of(url: str) -> str:
    parts = urlsplit(url)
    host = parts.netloc.rpartition("@")[2].lower()
    return f"{parts.scheme}://{host.removesuffix(':443' if parts.scheme == 'https' else ':80')}"


async def _only_reads(request: Held) -> Ruling:
    return "pass" if request.only_asks else "block"


class Traffic:
    def __init__(
        self,
        cdp: CDPSession,
        deployment: Deployment,
        allowed_origins: tuple[str, ...],
        is_new_frame: Callable[[str], Awaitable[bool]],
    ) -> None:
        self._cdp = cdp
        self._deployment = deployment
        self._is_new_frame = is_new_frame
        self._strict = bool(allowed_origins)
        self.own_origins = {origin_of(deployment.base_url), *allowed_origins}
        self._embedded: set[tuple[str, str]] = set()
        self._challenged: set[str] = set()
        self._basic = False
        self._writes = Writes()
        self.guard: Guard = _only_reads
        self.write_left = False
        """False only if no byte of a write is known to have reached the application since `begin_write`."""
        self.sent: list[str] = []
        self.blocked: list[Blocked] = []
        self.password_refused = False

    async def watch(self) -> None:
        self._cdp.on("Fetch.requestPaused", self._paused)
        self._cdp.on("Fetch.authRequired", self._authenticate)
        await self.hold_everything(False)

    async def hold_everything(self, wanted: bool) -> None:
        """Whether images, scripts and the like go to the guard too."""
        # Chromium cannot be handed a certificate authority, so with one every request is relayed.
        everything = wanted or self._deployment.ca_file or self._strict
        patterns = [{"urlPattern": "*"}] if everything else [{"resourceType": kind} for kind in WATCHED]
        await self._cdp.send("Fetch.enable", {"patterns": patterns, "handleAuthRequests": True})

    def begin_write(self) -> None:
        self.write_left = False

    def forget_writes(self) -> None:
        self._writes = Writes()

    def describe(self, method: str, url: str) -> str:
        """A request as a capability names it: its method, and its path under the base URL."""
        address = url.partition("?")[0].partition("#")[0].partition(";")[0]
        base = self._deployment.base_url
        for prefix in (base, origin_of(base)):
            if address == prefix or address.startswith(prefix + "/"):
                return f"{method} {unquote(address.removeprefix(prefix)) or '/'}"
        return f"{method} {address}"

    async def _paused(self, event: dict[str, Any]) -> None:
        with suppress(Error):  # the page has moved on, or the browser is gone
            method, params = await self._answer(event)
            await self._cdp.send(method, {"requestId": event["requestId"], **params})

    async def _answer(self, event: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        request = event["request"]
        method, url = request["method"], request["url"]
        named = self.describe(method, url)
        if not url.startswith("http"):
            return "Fetch.continueRequest", {}
        own = origin_of(url) in self.own_origins
        if not own and not await self._may_leave(event):
            return self._block(Blocked("origin", named), quietly=event["resourceType"] not in WATCHED[:3])
        body = b"".join(b64decode(entry.get("bytes", "")) for entry in request.get("postDataEntries", ()))
        kind = event["resourceType"]
        guarded = (own or kind == "Document") and (method not in READS or kind in WATCHED)
        withheld = request.get("hasPostData") and not request.get("postDataEntries")
        content_type = next((v for k, v in request["headers"].items() if k.lower() == "content-type"), "")
        held = Held(
            method,
            url,
            named,
            KINDS.get(kind, "resource"),
            content_type,
            None if withheld else body,
            "redirectedRequestId" in event,
        )
        ruling = await self.guard(held) if own or kind == "Document" else "pass"
        if ruling == "block":
            return self._block(Blocked("unexpected_request", named), quietly=kind not in WATCHED[:3])
        asked = Asked(method, url, body, kind == "Document")
        if guarded and self._writes.forbids(asked, ruling == "write"):
            return self._block(Blocked("repeated_write", named))
        if method not in READS and guarded:
            self.sent.append(named)
        self.write_left |= ruling == "write"
        # Chromium sends a request again if a kept-alive connection drops first. The relay never does.
        if ruling == "write" and guarded and "text/event-stream" not in request["headers"].values():
            reply = await self._writes.once(asked, lambda: self._relay(request, body))
        elif self._deployment.ca_file and url.startswith("https"):
            reply = await self._relay(request, body)
        else:
            return "Fetch.continueRequest", {}
        return (
            ("Fetch.fulfillRequest", reply)
            if reply
            else ("Fetch.failRequest", {"errorReason": "ConnectionFailed"})
        )

    def _block(self, blocked: Blocked, quietly: bool = False) -> tuple[str, dict[str, Any]]:
        if not quietly:
            self.blocked.append(blocked)
        return "Fetch.failRequest", {
            "errorReason": "BlockedByClient" if blocked.why == "origin" else "Aborted"
        }

    async def _may_leave(self, event: dict[str, Any]) -> bool:
        """With no list of origins, a page may embed and fetch anything, but nothing may lead away."""
        if self._strict:
            return False
        place = (event["frameId"], origin_of(event["request"]["url"]))
        if event["resourceType"] != "Document" or place in self._embedded:
            return True
        first_load = event["request"]["method"] == "GET" and "redirectedRequestId" not in event
        if first_load and await self._is_new_frame(event["frameId"]):
            self._embedded.add(place)
        return place in self._embedded

    def _credentials(self, url: str) -> tuple[str, str] | None:
        deployment = self._deployment
        known = deployment.has_secret("username") and deployment.has_secret("password")
        if known and origin_of(url) == origin_of(deployment.base_url):
            return deployment.secret("username"), deployment.secret("password")
        return None

    async def _authenticate(self, event: dict[str, Any]) -> None:
        by_proxy = event["authChallenge"].get("source") == "Proxy"
        proxy = urlsplit(self._deployment.proxy or "")
        if by_proxy:
            pair = (unquote(proxy.username), unquote(proxy.password or "")) if proxy.username else None
        else:
            pair = self._credentials(event["request"]["url"])
        attempt = f"{by_proxy} {event['requestId']}"
        if pair and attempt in self._challenged and not by_proxy:
            self.password_refused = True
        answer = {"response": "CancelAuth"}
        if pair and attempt not in self._challenged and not self.password_refused:
            self._challenged.add(attempt)
            self._basic |= not by_proxy
            answer = {"response": "ProvideCredentials", "username": pair[0], "password": pair[1]}
        with suppress(Error):
            await self._cdp.send(
                "Fetch.continueWithAuth", {"requestId": event["requestId"], "authChallengeResponse": answer}
            )

    async def _relay(self, request: dict[str, Any], body: bytes) -> Reply:
        """Send a request on a connection of its own, with no retry and no redirect. None if no reply came."""
        from corebank_agent.browser.relay import send_once

        if request.get("hasPostData") and not request.get("postDataEntries"):
            return None  # the browser withheld the body, and half a write is worse than none
        pair = self._credentials(request["url"]) if not self.password_refused else None
        reply = await send_once(
            request, body, self._deployment, pair if self._basic else None, LONGEST_WRITE_SECONDS
        )
        if reply and reply.status == 401 and pair and not self._basic and request["method"] in READS:
            self._basic = True
            reply = await send_once(request, body, self._deployment, pair, LONGEST_WRITE_SECONDS)
            self.password_refused = bool(reply and reply.status == 401)
        if reply is None:
            return None
        return {
            "responseCode": reply.status,
            "responsePhrase": reply.phrase or "OK",
            "responseHeaders": [{"name": name, "value": value} for name, value in reply.headers],
            "body": b64encode(reply.body).decode(),
        }
