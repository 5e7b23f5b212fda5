"""The requests that a write's click has caused, and whether another one repeats them."""

from __future__ import annotations

import asyncio
import re
from dataclasses import dataclass, field
from typing import Any

from corebank_agent.surface.requests import READS
from corebank_agent.surfaces.browser.flight import Flight

# What a script makes anew each time that it sends: a UUID, a random fraction, the time.
_NONCE = re.compile(rb"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|0\.\d{8,}|\b1\d{12}\b")
_BOUNDARY = re.compile(rb"WebKitFormBoundary\w+")


@dataclass(frozen=True)
class Asked:
    """`after` is the id of the request that was redirected here."""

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

    def resembles(self, other: Asked) -> bool:
        return _NONCE.sub(b"", self.content) == _NONCE.sub(b"", other.content)


@dataclass(eq=False)
class Sent:
    """`reply` is kept for a request that repeats this one. `status` is 0 if no reply came."""

    asked: Asked
    flight: Flight
    status: int = 0
    reply: dict[str, Any] | None = None
    is_awaited: bool = False
    done: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def failed(self) -> bool:
        return self.done.is_set() and not 0 < self.status < 500


class Writes:
    def __init__(self) -> None:
        self.sent: dict[str, Sent] = {}

    def _others(self, asked: Asked) -> list[Sent]:
        """A request does not repeat one that the application has redirected to it."""
        others, hop = dict(self.sent), asked
        while hop.after in others:
            hop = others.pop(hop.after).asked
        return list(others.values())

    def _is_suspect(self, sent: Sent) -> bool:
        """An old application may write on a GET, so with no other method among them, any may be the write."""
        return sent.asked.method not in READS or all(
            each.asked.method in READS for each in self.sent.values()
        )

    def _leads(self, sent: Sent) -> bool:
        """A GET is taken for the write if it came first, or is the first page."""
        every = list(self.sent.values())
        return sent is every[0] or sent in [each for each in every if each.asked.is_page][:1]

    def forbids(self, asked: Asked, writing: bool) -> bool:
        """Whether this would make the write again, and cannot simply be given the first one's reply."""
        for earlier in filter(self._is_suspect, self._others(asked)):
            if earlier.asked.address != asked.address or (writing and _shares(asked, earlier)):
                continue
            if asked.method in READS and not self._leads(earlier) and not earlier.failed:
                continue
            if asked.resembles(earlier.asked) or (writing and earlier.failed):
                return True
        return False

    def twin(self, asked: Asked) -> Sent | None:
        """The request whose reply this one gets in place of being sent."""
        for earlier in reversed(self._others(asked)):
            may_write = self._is_suspect(earlier) and (asked.method not in READS or self._leads(earlier))
            if _shares(asked, earlier) and (may_write or not earlier.done.is_set() or earlier.failed):
                return earlier
        return None


def _shares(asked: Asked, earlier: Sent) -> bool:
    # A form that is submitted twice may differ by its button's name. Only one reply is shown.
    overtakes = asked.is_page and earlier.asked.is_page and asked.address == earlier.asked.address
    return asked.content == earlier.asked.content or (overtakes and not earlier.done.is_set())
