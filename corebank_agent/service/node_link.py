"""How a node reaches the session of a run, on whichever worker it lives.

Each worker listens on a port of its own. All that passes is sealed with the vault's key, which every node
has, and is numbered within its connection, so that none of it can be read, forged or played again.
"""

from __future__ import annotations

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from itertools import count
from typing import TYPE_CHECKING

from websockets.asyncio.client import connect
from websockets.asyncio.connection import Connection
from websockets.asyncio.server import serve
from websockets.exceptions import ConnectionClosed, WebSocketException

from corebank_agent.errors import CorebankError
from corebank_agent.evidence.vault import Vault
from corebank_agent.handoff.messages import Message
from corebank_agent.service.handoff.supervisor import HandoffSupervisor
from corebank_agent.service.store import Store

if TYPE_CHECKING:
    from corebank_agent.service.worker import Worker

_MOST_BYTES = 16 * 1024 * 1024
_PATIENCE_SECONDS = 5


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


def attach(worker: Worker) -> None:
    """Let people watch this worker's runs, answer them and take them over. Call it before the worker runs."""
    if _listening not in worker.companions:
        worker.supervisor_class = HandoffSupervisor
        worker.companions.append(_listening)


@asynccontextmanager
async def _listening(worker: Worker) -> AsyncIterator[None]:
    host = worker.settings.worker_host
    try:
        server = await serve(partial(_receive, worker), host, 0, compression=None, origins=[None])
    except OSError as error:
        message = f"This worker cannot listen on {host}: {error.strerror}. Correct COREBANK_WORKER_HOST."
        raise CorebankError("address_unavailable", message) from None
    async with server:
        address, port = next(iter(server.sockets)).getsockname()[:2]
        worker.address = f"ws://[{address}]:{port}" if ":" in address else f"ws://{address}:{port}"
        yield


async def _receive(worker: Worker, connection: Connection) -> None:
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            link = await SealedLink.over(connection, worker.store.vault)
            call = await link.receive()
    except (TimeoutError, ConnectionClosed):
        return
    if call is None:
        return
    supervisor = worker.live.get(call["run_id"])
    try:
        if not isinstance(supervisor, HandoffSupervisor) or supervisor.stage is None:
            raise _no_session(call["run_id"])
        if "card" in call:
            supervisor.answer(call["card"], call["person"], call["answer"])
    except CorebankError as error:
        await link.send({"code": error.code, "message": error.message})
        return
    await link.send({})
    if "card" not in call:
        await supervisor.stage.serve(call["person"], link)


@asynccontextmanager
async def reach(store: Store, run_id: str, person: str, **more: str) -> AsyncIterator[SealedLink]:
    """A link to the run's stage. With `card` and `answer`, it only delivers that answer."""
    run, workers = await asyncio.to_thread(lambda: (store.run(run_id), store.workers()))
    address = next((each.address for each in workers if each.id == run.worker), None)
    if address is None:
        raise _no_session(run_id)
    unreachable = CorebankError(
        "worker_unreachable",
        f"The worker {run.worker} does not answer at {address}. If it is on another machine, "
        "set its COREBANK_WORKER_HOST to an address that this node can reach.",
    )
    try:
        connection = await connect(
            address, proxy=None, compression=None, max_size=_MOST_BYTES, open_timeout=_PATIENCE_SECONDS
        )
    except (OSError, WebSocketException):
        raise unreachable from None
    async with connection:
        reply = None
        with suppress(TimeoutError, ConnectionClosed):
            async with asyncio.timeout(_PATIENCE_SECONDS):
                link = await SealedLink.over(connection, store.vault)
                await link.send({"run_id": run_id, "person": person, **more})
                reply = await link.receive()
        if reply is None:
            raise unreachable
        if reply:
            raise CorebankError(reply["code"], reply["message"])
        yield link


def _no_session(run_id: str) -> CorebankError:
    return CorebankError("no_session", f"{run_id} has no browser session at the moment.")
