"""A request that the browser is about to send, and what may be ruled about it."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Literal

READS = ("GET", "HEAD", "OPTIONS")
Ruling = Literal["pass", "write", "block"]


@dataclass(frozen=True)
class Held:
    """`named` is the request as a capability names it. `body` is None if the browser withheld it."""

    method: str
    url: str = field(repr=False)
    named: str
    kind: Literal["page", "script", "beacon", "socket", "resource"]
    content_type: str = ""
    body: bytes | None = field(default=b"", repr=False)
    redirected: bool = False

    @property
    def only_asks(self) -> bool:
        return self.method in READS


Guard = Callable[[Held], Awaitable[Ruling]]
