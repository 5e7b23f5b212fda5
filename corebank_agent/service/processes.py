"""The main loops of `serve`, `worker` and `mcp`. Each drains its node on SIGTERM or SIGINT."""

from __future__ import annotations

import asyncio
import getpass
import os
import signal
import socket
from collections.abc import Callable
from contextlib import suppress

import uvicorn

from corebank_agent.database import checkpoint
from corebank_agent.errors import CorebankError
from corebank_agent.service.app import create_app
from corebank_agent.service.mcp_server import Tools
from corebank_agent.service.models import Principal
from corebank_agent.service.node import Node

_EVERY_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}


class Server(uvicorn.Server):
    """Serves a node over HTTP. `ready` is called once it takes calls."""

    def __init__(self, node: Node, host: str, port: int, ready: Callable[[str], None]) -> None:
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            self.listener = socket.create_server((host, port), family=family, backlog=2048)
        except OSError as error:
            cause = str(error.strerror).partition(" (")[0]
            message = f"Cannot listen on {host} port {port}: {cause}. See --host and --port."
            raise CorebankError("address_unavailable", message) from None
        # asyncio sets this only on sockets that it made. Without it, an answer's body waits 40 ms for an ACK.
        self.listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        name = _EVERY_ADDRESS.get(host, f"[{host}]" if ":" in host else host)
        self.url = f"http://{name}:{self.listener.getsockname()[1]}"
        self._node = node
        self._ready = ready
        self.app = create_app(node, [name])
        config = uvicorn.Config(
            self.app, log_config=None, access_log=False, lifespan="on", timeout_graceful_shutdown=3
        )
        super().__init__(config)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        if self.started:
            self._ready(self.url)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Callers who are waiting get their results before the listener closes."""
        await self._node.drain()
        self.app.state.tools.listening.close()
        await super().shutdown(sockets)


def serve(node: Node, host: str, port: int, ready: Callable[[str], None]) -> None:
    # Uvicorn raises the signal again once it has drained, and a clean stop should exit with 0.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: None)
    server = Server(node, host, port, ready)
    server.run([server.listener])
    if not server.started:
        raise CorebankError("service_failed", "The service could not start. The cause is logged above.")


async def work(node: Node, ready: Callable[[], None]) -> None:
    stop = _on_signal()
    async with node.running():
        ready()
        await stop.wait()


async def serve_stdio(node: Node, *, discovery: bool = False) -> None:
    """Whoever can start this process can read the home, so there is no token to ask for."""
    stop = _on_signal()
    who = Principal(f"stdio:{user_name()}", "agent")
    async with node.running():
        serving = asyncio.create_task(Tools(node.runs, who, discovery=discovery).serve_stdio())
        serving.add_done_callback(lambda _: stop.set())
        await stop.wait()
    if not serving.done():
        checkpoint(node.store.engine)
        os._exit(0)  # The thread that reads standard input cannot be interrupted.
    serving.result()


def _on_signal() -> asyncio.Event:
    stop, loop = asyncio.Event(), asyncio.get_running_loop()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
    return stop


def user_name() -> str:
    with suppress(KeyError, OSError):
        return getpass.getuser()
    return "shell"
