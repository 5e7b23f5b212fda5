"""A loopback SOCKS server that relays a session's connections, and lets each write through only once."""

from __future__ import annotations

import asyncio
import re
import socket
import ssl
import struct
from collections.abc import Collection
from contextlib import suppress
from typing import cast
from urllib.parse import SplitResult

from corebank_agent.surfaces.browser.pending_write import PendingWrite, request_line
from corebank_agent.surfaces.browser.route import Address, Route, for_proxy
from corebank_agent.surfaces.browser.tls import BrowserSide

SOCKS_WELCOME = b"\x05\x00"
SOCKS_GRANTED = b"\x05\x00\x00\x01" + bytes(6)
TLS_HANDSHAKE, TLS_DATA = 0x16, 0x17
# TLS 1.3 sends alerts and the end of a handshake as data records. They are shorter than any request.
LONGEST_TLS_CONTROL = 80
# The browser reports a reply just after its connection closes. A possible repeat waits this long for that.
REPLY_SECONDS = 1.0
_REQUEST = re.compile(rb"[A-Z-]+ /")
# Chromium sends a request again after a 408 or a 421.
_FINAL_REPLY = re.compile(rb"HTTP/1\.[01] (?!1|408|421).*?\n\r?\n", re.DOTALL)


class Tunnel:
    """`only` lists the addresses that may be reached, if not all."""

    def __init__(self, route: Route, only: Collection[Address] | None) -> None:
        self.route = route
        self.only = only
        self.pending: list[PendingWrite] = []
        self.connections: set[Connection] = set()
        self.errors: dict[Address, str] = {}
        self._server: asyncio.Server | None = None

    async def open(self) -> str:
        """Gives the address to set as the browser's proxy."""
        self._server = await asyncio.get_running_loop().create_server(
            lambda: Connection(self), "127.0.0.1", 0
        )
        return f"socks5://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"

    def close(self) -> None:
        if self._server:
            self._server.close()
        for connection in list(self.connections):
            connection.cut()
        for write in list(self.pending):
            self.finish(write, answered=False)

    def track(self, method: str, url: str) -> PendingWrite:
        self.pending.append(PendingWrite(Address.of(url), request_line(method, url)))
        return self.pending[-1]

    def finish(self, write: PendingWrite, answered: bool) -> None:
        if write in self.pending:
            self.pending.remove(write)
            write.answered = answered
            write.finished.set()

    async def clear_for(self, method: str, url: str) -> None:
        """Wait until this request could not be mistaken for a repeat of a write."""
        while self.pending:
            encrypted = url.startswith("https") and not self.route.makes_tls
            address, line = Address.of(url), None if encrypted else request_line(method, url)
            write = next((each for each in self.pending if each.broken and each.may_be(address, line)), None)
            if write is None:
                return
            await write.finished.wait()


class Connection(asyncio.Protocol):
    """One of the browser's connections. It connects to its host once the first bytes show if they are TLS."""

    _browser: asyncio.Transport

    def __init__(self, tunnel: Tunnel) -> None:
        self._tunnel = tunnel
        self._address = Address("", 0)
        self._welcomed = False
        self._host: asyncio.Transport | None = None
        self._forwarder: SplitResult | None = None
        self._tls: BrowserSide | None = None
        self._encrypted = False  # TLS that only the browser and the host can read
        self._records = b""
        self._sent_a_request = False
        self._new_turn = True
        self._waiting = b""
        self._task: asyncio.Task[None] | None = None
        self._ended = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._browser = cast(asyncio.Transport, transport)
        self._tunnel.connections.add(self)

    def data_received(self, data: bytes) -> None:
        if not self._address.port:
            self._greet(data)
        elif self._host or self._task:
            self._from_browser(data)
        else:
            self._waiting = data
            self._task = asyncio.create_task(self._connect(data))

    def eof_received(self) -> None:
        self.end()

    def connection_lost(self, exc: Exception | None) -> None:
        self.end()

    def pause_writing(self) -> None:
        if self._host:
            self._host.pause_reading()

    def resume_writing(self) -> None:
        if self._host and not self._ended:
            self._host.resume_reading()

    def _greet(self, data: bytes) -> None:
        """Chromium offers no authentication, and gives every host as a name."""
        said = self._waiting = self._waiting + data
        if not self._welcomed and len(said) >= 3:
            self._welcomed, self._waiting = True, b""
            self._browser.write(SOCKS_WELCOME)
        elif self._welcomed and len(said) > 4 and len(said) >= 7 + said[4]:
            self._address = Address(said[5:-2].decode("latin-1"), int.from_bytes(said[-2:]))
            self._waiting, only = b"", self._tunnel.only
            if said.startswith(b"\x05\x01\x00\x03") and (only is None or self._address in only):
                self._browser.write(SOCKS_GRANTED)
            else:
                self.cut()

    async def _connect(self, first: bytes) -> None:
        route, secure = self._tunnel.route, first[0] == TLS_HANDSHAKE
        if not secure and b"\r\nUpgrade: websocket\r\n" not in first:
            self._forwarder = route.forwarder(self._address)
        try:
            if self._forwarder:
                self._host = await route.forward(self._forwarder, _HostSide(self))
            else:
                self._host = await route.connect(self._address, secure, _HostSide(self))
            if self._host.is_closing():
                raise ConnectionError("it closed the connection at once")
        except (OSError, ValueError) as error:
            self._tunnel.errors[self._address] = getattr(error, "verify_message", None) or str(error)
            self._task = None
            self.cut()
            return
        self._tunnel.errors.pop(self._address, None)
        self._tls = BrowserSide() if secure and route.makes_tls else None
        self._encrypted = secure and not self._tls
        data, self._waiting, self._task = self._waiting, b"", None
        self._from_browser(data)

    def _from_browser(self, data: bytes) -> None:
        if self._tls:
            try:
                data = self._tls.decrypt(data)
            except ssl.SSLError:
                self.cut()
                return
            self._browser.write(self._tls.encrypt(b""))
        if self._task:
            self._waiting += data
        elif self._encrypted and not self._sent_a_request and self._is_handshake(data):
            assert self._host
            self._host.write(data)
        elif data and self._tunnel.pending:
            # The task starts after this turn of the loop, so a close that came first is seen first.
            self._waiting = data
            self._task = asyncio.create_task(self._send_unless_repeated())
        elif data:
            self._send(data)

    def _is_handshake(self, data: bytes) -> bool:
        records = self._records + data
        while len(records) >= 5:
            length = int.from_bytes(records[3:5])
            if records[0] == TLS_DATA and length > LONGEST_TLS_CONTROL:
                return False
            if len(records) < 5 + length:
                break
            records = records[5 + length :]
        self._records = records
        return True

    def _suspects(self) -> list[PendingWrite]:
        data = None if self._encrypted else self._waiting
        return [each for each in self._tunnel.pending if each.may_be(self._address, data)]

    async def _send_unless_repeated(self) -> None:
        suspects = self._suspects()
        # If the write gets its reply, the browser was not repeating it, so this data is another request.
        while write := next((each for each in suspects if each.broken and not each.answered), None):
            with suppress(TimeoutError):
                async with asyncio.timeout(0 if write.given_up else REPLY_SECONDS):
                    await write.finished.wait()
            if not write.answered:
                write.given_up, self._task = True, None
                self.cut()
                return
        for write in self._suspects():
            write.carried_by.add(self)
        data, self._waiting, self._task = self._waiting, b"", None
        self._send(data)

    def _send(self, data: bytes) -> None:
        assert self._host
        for write in self._tunnel.pending:
            write.reached |= write.address == self._address
        if self._forwarder and self._new_turn and _REQUEST.match(data):
            data = for_proxy(data, self._address, self._forwarder)
        self._sent_a_request, self._new_turn = True, False
        self._host.write(data)

    def from_host(self, data: bytes) -> None:
        if self._tunnel.pending and not self._encrypted and not self._new_turn and _FINAL_REPLY.match(data):
            for write in self._tunnel.pending:
                write.carried_by.discard(self)
        self._new_turn = True
        if not self._ended:
            try:
                self._browser.write(self._tls.encrypt(data) if self._tls else data)
            except ssl.SSLError:  # the host spoke before it was asked
                self.cut()

    def host_lost(self, reset: bool) -> None:
        """Pass a reset on as a reset. Otherwise half of a reply with no length would look complete."""
        if self._host is None:
            return  # connecting failed, and `_connect` records why
        if reset and not self._ended:
            with suppress(OSError):
                linger = struct.pack("ii", 1, 0)
                self._browser.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
        self.end()

    def cut(self) -> None:
        self.end()
        self._browser.abort()

    def end(self) -> None:
        """Mark the writes that this connection may have carried, and only then let the browser know."""
        if self._ended:
            return
        self._ended = True
        self._tunnel.connections.discard(self)
        for write in self._tunnel.pending:
            write.broken |= self in write.carried_by
            write.refused |= write.address == self._address and not self._sent_a_request
        if self._task:
            self._task.cancel()
        if self._host:
            self._host.abort()
        self._browser.close()


class _HostSide(asyncio.Protocol):
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def data_received(self, data: bytes) -> None:
        self._connection.from_host(data)

    def eof_received(self) -> None:
        self._connection.end()

    def connection_lost(self, exc: Exception | None) -> None:
        self._connection.host_lost(reset=exc is not None)
