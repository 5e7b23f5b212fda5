"""The requests that a write's click has caused, and whether another one repeats them."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any

from corebank_agent.browser.held import READS

Reply = dict[str, Any] | None

# What a script makes anew each time that it sends: a UUID, a random fraction, the time.
_NONCE = re.compile(rb"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|0\.\d{8,}|\b1\d{12}\b")
_BOUNDARY = re.compile(rb"WebKitFormBoundary\w+")


@dataclass(frozen=True)
class Asked:
    method: str
    url: str
    body: bytes
    is_page: bool

    @property
    def address(self) -> tuple[str, str]:
        return self.method, self.url.partition("?")[0]

    @property
    def content(self) -> bytes:
        return _BOUNDARY.sub(b"", f"{self.method} {self.url} ".encode() + self.body)


def _failed(sending: asyncio.Task[Reply]) -> bool:
    return sending.done() and (sending.result() or {"responseCode": 500})["responseCode"] >= 500


class Writes:
    def __init__(self) -> None:
        self._sent: list[tuple[Asked, asyncio.Task[Reply]]] = []

    def _suspects(self) -> list[tuple[Asked, asyncio.Task[Reply]]]:
        """An old application may write on a GET, so with no other method among them, any may be the write."""
        posts = [each for each in self._sent if each[0].method not in READS]
        return posts or self._sent

    def forbids(self, asked: Asked, writing: bool) -> bool:
        """Whether this would make the write again, and cannot simply be given the first one's reply."""
        for earlier, sending in self._suspects():
            if earlier.address != asked.address or (writing and self._shares(asked, earlier, sending)):
                continue
            alike = _NONCE.sub(b"", earlier.content) == _NONCE.sub(b"", asked.content)
            if asked.method in READS and not self._leads(earlier) and not _failed(sending):
                continue
            if alike or (writing and _failed(sending)):
                return True
        return False

    def _leads(self, earlier: Asked) -> bool:
        """A GET is taken for the write if it came first, or is the first page."""
        pages = [each for each, _ in self._sent if each.is_page]
        return earlier is self._sent[0][0] or earlier in pages[:1]

    def _shares(self, asked: Asked, earlier: Asked, sending: asyncio.Task[Reply]) -> bool:
        # A form that is submitted twice may differ by its button's name. Only one reply is shown.
        overtakes = asked.is_page and earlier.is_page and asked.address == earlier.address
        return asked.content == earlier.content or (overtakes and not sending.done())

    async def once(self, asked: Asked, send: Callable[[], Coroutine[Any, Any, Reply]]) -> Reply:
        suspects = self._suspects()
        for earlier, sending in self._sent:
            may_write = (earlier, sending) in suspects and (asked.method not in READS or self._leads(earlier))
            if self._shares(asked, earlier, sending) and (
                may_write or not sending.done() or _failed(sending)
            ):
                return await sending
        sending = asyncio.create_task(send())
        self._sent.append((asked, sending))
        return await sending
