"""How one node reaches a run on another, to send it a command or to watch it.

Each host listens on a port of its own. Every message is encrypted with the vault's key, which all nodes have,
and is numbered within its connection, so that it cannot be read, forged or replayed.
"""

from __future__ import annotations

import asyncio
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from itertools import count
from typing import Any

from websockets.asyncio.client import connect
from websockets.asyncio.connection import Connection
from websockets.asyncio.server import serve
from websockets.exceptions import ConnectionClosed, WebSocketException

from corebank_agent.errors import CorebankError
from corebank_agent.handoff.messages import Link, Message
from corebank_agent.service.models import NodeInfo
from corebank_agent.service.store import Store
from corebank_agent.vault import Vault

_MOST_BYTES = 16 * 1024 * 1024
_PATIENCE_SECONDS = 5
_BUSY_SECONDS = 60  # A host that is compiling a discovery may not answer for a while.


class SealedLink:
    def __init__(self, connection: Connection, vault: Vault, mine: str, theirs: str) -> None:
        self._connection = connection
        self._vault = vault
        self._outward, self._inward = mine + theirs, theirs + mine
        self._sent, self._received = count(), count()

    @classmethod
    async def over(cls, connection: Connection, vault: Vault) -> SealedLink:
        mine = secrets.token_hex(16)
        await connection.send(mine)
        theirs = str(await connection.recv())
        if theirs == mine or len(theirs) != len(mine):
            await connection.close()
        return cls(connection, vault, mine, theirs)

    async def send(self, message: Message) -> None:
        with suppress(ConnectionClosed):
            await self._connection.send(self._vault.seal([self._outward, next(self._sent), message]))

    async def receive(self) -> Message | None:
        with suppress(ConnectionClosed, CorebankError):
            opened = self._vault.open(str(await self._connection.recv()))
            if isinstance(opened, list) and opened[:2] == [self._inward, next(self._received)]:
                return dict(opened[2])
        return None


@asynccontextmanager
async def listen(
    host: str, vault: Vault, handle: Callable[[Message, Link], Awaitable[None]]
) -> AsyncIterator[str]:
    """Yields the address. `handle` gets each connection's first message, and replies or raises."""

    async def accept(connection: Connection) -> None:
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                link = await SealedLink.over(connection, vault)
                message = await link.receive()
        except (TimeoutError, ConnectionClosed):
            return
        try:
            if message is not None:
                await handle(message, link)
        except CorebankError as error:
            await link.send({"code": error.code, "message": error.message})

    try:
        server = await serve(accept, host, 0, compression=None, origins=[None], max_size=_MOST_BYTES)
    except OSError as error:
        message = f"This process cannot listen on {host}: {error.strerror}. Correct COREBANK_WORKER_HOST."
        raise CorebankError("address_unavailable", message) from None
    async with server:
        address, port = next(iter(server.sockets)).getsockname()[:2]
        yield f"ws://[{address}]:{port}" if ":" in address else f"ws://{address}:{port}"


async def command(
    store: Store,
    run_id: str,
    person: str,
    message: Message,
    *,
    patient: bool = False,
    node: NodeInfo | None = None,
) -> Any:
    """The reply of the run's attempt. If `patient`, there is no limit on how long that may take."""
    async with reach(store, run_id, person, message, patient=patient, node=node) as (_, reply):
        return reply


@asynccontextmanager
async def reach(
    store: Store,
    run_id: str,
    person: str,
    message: Message,
    *,
    patient: bool = False,
    node: NodeInfo | None = None,
) -> AsyncIterator[tuple[Link, Any]]:
    """A link to `node` or the run's host, and its reply to `message`. An empty one opens the live view."""
    node = node or await asyncio.to_thread(lambda: store.node(store.run(run_id).worker))
    if node is None or node.address is None:
        raise no_session(run_id)
    unreachable = CorebankError(
        "worker_unreachable",
        f"The worker {node.id} does not answer at {node.address}. If it is on another machine, "
        "set its COREBANK_WORKER_HOST to an address that this node can reach.",
    )
    seconds = None if patient else _PATIENCE_SECONDS
    try:
        connection = await connect(
            node.address,
            proxy=None,
            compression=None,
            max_size=_MOST_BYTES,
            open_timeout=_BUSY_SECONDS if patient else seconds,
            ping_timeout=_BUSY_SECONDS,
        )
    except (OSError, WebSocketException):
        raise unreachable from None
    async with connection:
        reply = None
        with suppress(TimeoutError, ConnectionClosed):
            async with asyncio.timeout(seconds):
                link = await SealedLink.over(connection, store.vault)
                await link.send({"run_id": run_id, "person": person, **message})
                reply = await link.receive()
        if reply is None:
            raise unreachable
        if "code" in reply:
            raise CorebankError(reply["code"], reply["message"])
        yield link, reply.get("reply")


def no_session(run_id: str) -> CorebankError:
    return CorebankError("no_session", f"{run_id} has no browser session at the moment.")
