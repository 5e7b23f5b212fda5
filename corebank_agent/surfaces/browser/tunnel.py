"""A loopback SOCKS server that copies a session's bytes, and lets each write through only once."""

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

from corebank_agent.surfaces.browser.flight import Flight, request_line
from corebank_agent.surfaces.browser.route import Address, Route, for_proxy
from corebank_agent.surfaces.browser.tls import BrowserSide

SOCKS_WELCOME = b"\x05\x00"
SOCKS_GRANTED = b"\x05\x00\x00\x01" + bytes(6)
TLS_HANDSHAKE, TLS_DATA = 0x16, 0x17
# TLS 1.3 dresses the end of a handshake, and alerts, as data. Those records are shorter than any request.
LONGEST_TLS_CHATTER = 80
# The browser reports a reply a moment after its connection has closed. If later, a request is cut off.
REPLY_SECONDS = 1.0
_REQUEST = re.compile(rb"[A-Z-]+ /")
# Chromium sends a request again after a 408 or a 421.
_FINAL_REPLY = re.compile(rb"HTTP/1\.[01] (?!1|408|421).*?\n\r?\n", re.DOTALL)


class Tunnel:
    """`only` lists the addresses that may be reached, if not all."""

    def __init__(self, route: Route, only: Collection[Address] | None) -> None:
        self.route = route
        self.only = only
        self.flights: list[Flight] = []
        self.links: set[Link] = set()
        self.troubles: dict[Address, str] = {}
        self._server: asyncio.Server | None = None

    async def open(self) -> str:
        """Gives the address to set as the browser's proxy."""
        self._server = await asyncio.get_running_loop().create_server(lambda: Link(self), "127.0.0.1", 0)
        return f"socks5://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"

    def close(self) -> None:
        if self._server:
            self._server.close()
        for link in list(self.links):
            link.cut()
        for flight in list(self.flights):
            self.land(flight, answered=False)

    def launch(self, method: str, url: str) -> Flight:
        self.flights.append(Flight(Address.of(url), request_line(method, url)))
        return self.flights[-1]

    def land(self, flight: Flight, answered: bool) -> None:
        if flight in self.flights:
            self.flights.remove(flight)
            flight.answered = answered
            flight.landed.set()

    async def clear_for(self, method: str, url: str) -> None:
        """Waits until a request would not be taken for the repeat of a write."""
        while self.flights:
            unread = url.startswith("https") and not self.route.makes_tls
            address, line = Address.of(url), None if unread else request_line(method, url)
            flight = next((each for each in self.flights if each.broken and each.may_be(address, line)), None)
            if flight is None:
                return
            await flight.landed.wait()


class Link(asyncio.Protocol):
    """One of the browser's connections. Its host is dialled when the first bytes show what they are."""

    _browser: asyncio.Transport

    def __init__(self, tunnel: Tunnel) -> None:
        self._tunnel = tunnel
        self._address = Address("", 0)
        self._welcomed = False
        self._host: asyncio.Transport | None = None
        self._forwarder: SplitResult | None = None
        self._tls: BrowserSide | None = None
        self._unread = False  # TLS that only the browser and the host can read
        self._records = b""
        self._has_asked = False
        self._new_turn = True
        self._waiting = b""
        self._task: asyncio.Task[None] | None = None
        self._ended = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._browser = cast(asyncio.Transport, transport)
        self._tunnel.links.add(self)

    def data_received(self, data: bytes) -> None:
        if not self._address.port:
            self._greet(data)
        elif self._host or self._task:
            self._from_browser(data)
        else:
            self._waiting = data
            self._task = asyncio.create_task(self._dial(data))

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

    async def _dial(self, first: bytes) -> None:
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
            self._tunnel.troubles[self._address] = getattr(error, "verify_message", None) or str(error)
            self._task = None
            self.cut()
            return
        self._tunnel.troubles.pop(self._address, None)
        self._tls = BrowserSide() if secure and route.makes_tls else None
        self._unread = secure and not self._tls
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
        elif self._unread and not self._has_asked and self._only_shakes_hands(data):
            assert self._host
            self._host.write(data)
        elif data and self._tunnel.flights:
            # The task starts after this turn of the loop, so a close that came first is seen first.
            self._waiting = data
            self._task = asyncio.create_task(self._send_unless_repeated())
        elif data:
            self._send(data)

    def _only_shakes_hands(self, data: bytes) -> bool:
        records = self._records + data
        while len(records) >= 5:
            length = int.from_bytes(records[3:5])
            if records[0] == TLS_DATA and length > LONGEST_TLS_CHATTER:
                return False
            if len(records) < 5 + length:
                break
            records = records[5 + length :]
        self._records = records
        return True

    def _suspects(self) -> list[Flight]:
        data = None if self._unread else self._waiting
        return [each for each in self._tunnel.flights if each.may_be(self._address, data)]

    async def _send_unless_repeated(self) -> None:
        suspects = self._suspects()
        # A write that has its reply was not being repeated, so what waited for it is something else.
        while flight := next((each for each in suspects if each.broken and not each.answered), None):
            with suppress(TimeoutError):
                async with asyncio.timeout(0 if flight.given_up else REPLY_SECONDS):
                    await flight.landed.wait()
            if not flight.answered:
                flight.given_up, self._task = True, None
                self.cut()
                return
        for flight in self._suspects():
            flight.carriers.add(self)
        data, self._waiting, self._task = self._waiting, b"", None
        self._send(data)

    def _send(self, data: bytes) -> None:
        assert self._host
        for flight in self._tunnel.flights:
            flight.reached |= flight.address == self._address
        if self._forwarder and self._new_turn and _REQUEST.match(data):
            data = for_proxy(data, self._address, self._forwarder)
        self._has_asked, self._new_turn = True, False
        self._host.write(data)

    def from_host(self, data: bytes) -> None:
        if self._tunnel.flights and not self._unread and not self._new_turn and _FINAL_REPLY.match(data):
            for flight in self._tunnel.flights:
                flight.carriers.discard(self)
        self._new_turn = True
        if not self._ended:
            try:
                self._browser.write(self._tls.encrypt(data) if self._tls else data)
            except ssl.SSLError:  # the host spoke before it was asked
                self.cut()

    def host_lost(self, reset: bool) -> None:
        """A reset is passed on as one, or half of a reply that ends by closing would look whole."""
        if self._host is None:
            return  # the dial has failed, and says why
        if reset and not self._ended:
            with suppress(OSError):
                linger = struct.pack("ii", 1, 0)
                self._browser.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
        self.end()

    def cut(self) -> None:
        self.end()
        self._browser.abort()

    def end(self) -> None:
        """Marks the writes that it may have carried, and only then lets the browser know."""
        if self._ended:
            return
        self._ended = True
        self._tunnel.links.discard(self)
        for flight in self._tunnel.flights:
            flight.broken |= self in flight.carriers
            flight.turned_away |= flight.address == self._address and not self._has_asked
        if self._task:
            self._task.cancel()
        if self._host:
            self._host.abort()
        self._browser.close()


class _HostSide(asyncio.Protocol):
    def __init__(self, link: Link) -> None:
        self._link = link

    def data_received(self, data: bytes) -> None:
        self._link.from_host(data)

    def eof_received(self) -> None:
        self._link.end()

    def connection_lost(self, exc: Exception | None) -> None:
        self._link.host_lost(reset=exc is not None)
