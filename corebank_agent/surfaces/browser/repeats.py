"""Remembers the requests that a write's click caused, and recognises a repeat of one."""

from __future__ import annotations

import asyncio
import re
from dataclasses import dataclass, field
from typing import Any

from corebank_agent.surface.requests import READS
from corebank_agent.surfaces.browser.pending_write import PendingWrite

# Values that a script generates for each request: a UUID, a random fraction or a timestamp.
_NONCE = re.compile(rb"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|0\.\d{8,}|\b1\d{12}\b")
_BOUNDARY = re.compile(rb"WebKitFormBoundary\w+")


@dataclass(frozen=True)
class Outgoing:
    """A request that the browser wants to send. `after` is the id of the one that was redirected to it."""

    method: str
    url: str
    body: bytes
    is_page: bool
    after: str | None = None

    @property
    def address(self) -> tuple[str, str]:
        return self.method, self.url.partition("?")[0]

    @property
    def content(self) -> bytes:
        return _BOUNDARY.sub(b"", f"{self.method} {self.url} ".encode() + self.body)

    def resembles(self, other: Outgoing) -> bool:
        return _NONCE.sub(b"", self.content) == _NONCE.sub(b"", other.content)


@dataclass(eq=False)
class Sent:
    """`reply` is kept for a request that repeats this one. `status` is 0 if no reply came."""

    request: Outgoing
    write: PendingWrite
    status: int = 0
    reply: dict[str, Any] | None = None
    is_awaited: bool = False
    done: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def failed(self) -> bool:
        return self.done.is_set() and not 0 < self.status < 500


class SentRequests:
    def __init__(self) -> None:
        self.sent: dict[str, Sent] = {}

    def _others(self, request: Outgoing) -> list[Sent]:
        """A request does not repeat one that the application has redirected to it."""
        others, hop = dict(self.sent), request
        while hop.after in others:
            hop = others.pop(hop.after).request
        return list(others.values())

    def _is_suspect(self, sent: Sent) -> bool:
        """Whether it may be the write. Old applications write by GET, so one counts if no POST left."""
        return sent.request.method not in READS or all(
            each.request.method in READS for each in self.sent.values()
        )

    def _is_first(self, sent: Sent) -> bool:
        """A GET is taken for the write if it came first, or is the first page."""
        every = list(self.sent.values())
        return sent is every[0] or sent in [each for each in every if each.request.is_page][:1]

    def forbids(self, request: Outgoing, writing: bool) -> bool:
        """Whether this request would make the write again, and cannot share the first one's reply."""
        for earlier in filter(self._is_suspect, self._others(request)):
            if earlier.request.address != request.address or (writing and _is_duplicate(request, earlier)):
                continue
            if request.method in READS and not self._is_first(earlier) and not earlier.failed:
                continue
            if request.resembles(earlier.request) or (writing and earlier.failed):
                return True
        return False

    def original(self, request: Outgoing) -> Sent | None:
        """The earlier request whose reply this one gets instead of being sent."""
        for earlier in reversed(self._others(request)):
            may_write = self._is_suspect(earlier) and (request.method not in READS or self._is_first(earlier))
            if _is_duplicate(request, earlier) and (may_write or not earlier.done.is_set() or earlier.failed):
                return earlier
        return None


def _is_duplicate(request: Outgoing, earlier: Sent) -> bool:
    # A form that is submitted twice may differ by its button's name. Only one reply is shown.
    overtakes = request.is_page and earlier.request.is_page and request.address == earlier.request.address
    return request.content == earlier.request.content or (overtakes and not earlier.done.is_set())
