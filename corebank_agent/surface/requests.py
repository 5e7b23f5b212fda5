"""How a surface holds a request until the core has ruled on it, and sends a write only once."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import unquote, urlsplit

from corebank_agent.surface.calls import each_call, with_calls

READS = ("GET", "HEAD", "OPTIONS")
# Stands for the identity provider's address in a request's name, so that no capability holds its host.
PROVIDER = "@identity_provider"
Ruling = Literal["pass", "write", "block"]


@dataclass(frozen=True)
class Held:
    """A request that has not left yet.

    `named` is the request as a capability names it. `body` is None if it cannot be read."""

    method: str
    url: str = field(repr=False)
    named: str
    kind: Literal["page", "script", "beacon", "socket", "resource"]
    content_type: str = ""
    body: bytes | None = field(default=b"", repr=False)
    redirected: bool = False

    @property
    def is_read(self) -> bool:
        return self.method in READS


Guard = Callable[[Held], Awaitable[Ruling]]


@dataclass(frozen=True)
class Blocked:
    why: Literal["origin", "unexpected_request", "repeated_write"]
    request: str


def origin_of(url: str) -> str:
    parts = urlsplit(url)
    host = parts.netloc.rpartition("@")[2].lower()
    return f"{parts.scheme}://{host.removesuffix(':443' if parts.scheme == 'https' else ':80')}"


async def _only_reads(request: Held) -> Ruling:
    return "pass" if request.is_read else "block"


class Network:
    """A session's requests. This base class is for a surface that cannot hold any."""

    def __init__(
        self, base_url: str, allowed_origins: tuple[str, ...] = (), provider: str | None = None
    ) -> None:
        sites = {provider: PROVIDER, base_url: ""} if provider else {base_url: ""}
        # The longest address comes first, since the two may share an origin.
        names = {origin_of(address): name for address, name in sites.items()} | sites
        self._prefixes = sorted(names.items(), key=lambda each: -len(each[0]))
        self.own_origins = {*map(origin_of, sites), *allowed_origins}
        self.guard: Guard = _only_reads
        self.sent: list[str] = []
        """The requests other than reads that have left since the latest action."""
        self.blocked: list[Blocked] = []
        self.polls: set[str] = set()
        """The requests that pages repeat by themselves."""
        self.answered: set[str] = set()
        """The requests that were not waited for, and have been answered and not made again."""
        self.password_refused = False

    def start_run(self, guard: Guard) -> None:
        self.guard, self.blocked = guard, []
        self.forget_writes()

    async def hold_everything(self, wanted: bool) -> None:
        """Set whether images, scripts and the like go to the guard too."""

    def begin_write(self) -> None:
        """Called just before a write's click."""

    @property
    def write_left(self) -> bool:
        """False only if it is known that no byte of a write has reached its host since `begin_write`."""
        return True

    def forget_writes(self) -> None:
        """Stop treating a request like an earlier write's as a repeat of it."""

    def connection_error(self, url: str) -> str | None:
        """Why the last connection to this address failed, if it did."""
        return None

    def name(self, method: str, url: str, body: bytes | None, by_script: bool) -> str:
        """A request as a capability names it: its address and, unless it only reads, what it calls."""
        address = self.describe(method, url)
        own = origin_of(url) in self.own_origins
        return address if method in READS or not own else with_calls(address, url, body, by_script)

    def name_seen(self, work: str, query: str, body: str) -> str:
        """The same for a page's own account of its work, which is `METHOD URL` if it is a request."""
        method, _, url = work.partition(" ")
        sent = body.encode(errors="replace")
        return self.name(method, url + query, sent, by_script=True) if url.startswith("http") else work

    def note_sent(self, request: str) -> None:
        self.sent += each_call(request)
        self.answered.difference_update(each_call(request))

    def describe(self, method: str, url: str) -> str:
        """A request's method, and its path under the base URL."""
        address = url.partition("?")[0].partition("#")[0].partition(";")[0]
        for prefix, site in self._prefixes:
            if address == prefix or address.startswith(prefix + "/"):
                return f"{method} {site}{unquote(address.removeprefix(prefix)) or '/'}"
        return f"{method} {address}"
