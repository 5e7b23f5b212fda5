"""A write between its release and its reply, and the rule that keeps Chromium from sending it again.

Chromium repeats a request only after the connection that carried it has ended. So once a connection that may
have carried the write ends, nothing that may be the write is let through until the write has its reply.
"""

from __future__ import annotations

import asyncio
from dataclasses import dataclass, field

from corebank_agent.surfaces.browser.route import Address


def request_line(method: str, url: str) -> bytes:
    return f"{method} /{url.partition('#')[0].split('/', 3)[3]} ".encode()


@dataclass(eq=False)
class Flight:
    address: Address
    line: bytes
    carriers: set[object] = field(default_factory=set)
    broken: bool = False
    """A connection that may have carried it has ended."""
    given_up: bool = False
    """What may be the write is now cut off at once."""
    reached: bool = False
    """Some request's bytes went to its host."""
    turned_away: bool = False
    """A connection to its host failed before it carried a request."""
    answered: bool = False
    landed: asyncio.Event = field(default_factory=asyncio.Event)

    def may_be(self, address: Address, data: bytes | None) -> bool:
        """Whether `data` may start this write. It is None where only the browser can read it."""
        return address == self.address and (data is None or self.line.startswith(data[: len(self.line)]))

    def start_again(self) -> None:
        """The application asked who is calling, so it has not taken the write."""
        self.carriers.clear()
        self.broken = self.given_up = False

    @property
    def left(self) -> bool:
        return self.answered or self.reached or not (self.landed.is_set() and self.turned_away)
