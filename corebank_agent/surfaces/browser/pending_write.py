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
class PendingWrite:
    address: Address
    line: bytes
    carried_by: set[object] = field(default_factory=set)
    broken: bool = False
    """A connection that may have carried the write has ended."""
    given_up: bool = False
    """No reply came in time, so anything that may be a repeat is now cut off without waiting."""
    reached: bool = False
    """The bytes of some request have gone to the write's host."""
    refused: bool = False
    """A connection to its host failed before it carried a request."""
    answered: bool = False
    finished: asyncio.Event = field(default_factory=asyncio.Event)

    def may_be(self, address: Address, data: bytes | None) -> bool:
        """Whether `data` may be the start of this write. It is None if it is encrypted."""
        return address == self.address and (data is None or self.line.startswith(data[: len(self.line)]))

    def start_again(self) -> None:
        """The application asked for credentials, so it has not accepted the write."""
        self.carried_by.clear()
        self.broken = self.given_up = False

    @property
    def left(self) -> bool:
        """False only if it is certain that the write never reached its host."""
        return self.answered or self.reached or not (self.finished.is_set() and self.refused)
