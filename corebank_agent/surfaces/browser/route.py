"""Connects to a host, directly or through a proxy, with TLS if the tunnel provides that."""

from __future__ import annotations

import asyncio
import ipaddress
import ssl
from base64 import b64encode
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple, cast
from urllib.parse import SplitResult, unquote, urlsplit
from urllib.request import getproxies

from corebank_agent.capability.deployment import Deployment
from corebank_agent.surfaces.browser.tls import trust

PORTS = {"http": 80, "ws": 80, "https": 443, "wss": 443}
NEXT_ADDRESS_SECONDS = 0.25


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def of(cls, url: str) -> Address:
        parts = urlsplit(url)
        return cls(parts.hostname or "", parts.port or PORTS.get(parts.scheme, 1080))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def _is_exempt(address: Address, no_proxy: str) -> bool:
    """Loopback never goes to a proxy that the environment names, nor does a host that `no_proxy` lists."""
    for entry in ["localhost", "127.0.0.0/8", "::1", *no_proxy.lower().replace(",", " ").split()]:
        name = entry.lstrip("*.")
        if entry == "*" or f".{address.host}".endswith(f".{name}") or f".{address}".endswith(f".{name}"):
            return True
        with suppress(ValueError):
            if ipaddress.ip_address(address.host) in ipaddress.ip_network(entry, strict=False):
                return True
    return False


class Route:
    def __init__(self, deployment: Deployment) -> None:
        self.deployment = deployment
        self._environment = getproxies()
        self._home = Address.of(deployment.base_url)
        self.makes_tls = deployment.has_own_tls
        self._trust = trust(deployment) if self.makes_tls else None
        self._identified = trust(deployment, True) if deployment.client_certificate else self._trust

    def proxy(self, address: Address, secure: bool) -> SplitResult | None:
        url, known = self.deployment.proxy, self._environment
        named = known.get("https" if secure else "http") or known.get("all")
        if not url and named and not _is_exempt(address, known.get("no", "")):
            url = named if "://" in named else f"http://{named}"
        return urlsplit(url) if url else None

    def forwarder(self, address: Address) -> SplitResult | None:
        """The proxy that takes plain requests for this host. Many allow CONNECT only to port 443."""
        proxy = self.proxy(address, secure=False)
        return proxy if proxy and proxy.scheme in ("http", "https") else None

    async def forward(self, proxy: SplitResult, protocol: asyncio.Protocol) -> asyncio.Transport:
        return await self._dial(Address.of(proxy.geturl()), protocol, self._trust_in(proxy))

    async def connect(self, address: Address, secure: bool, protocol: asyncio.Protocol) -> asyncio.Transport:
        """Raises OSError if the host was not reached, or is not who it should be."""
        tls = (self._identified if address == self._home else self._trust) if secure else None
        if proxy := self.proxy(address, secure):
            return await self._through(proxy, address, protocol, tls)
        return await self._dial(address, protocol, tls)

    def _trust_in(self, proxy: SplitResult) -> ssl.SSLContext | None:
        return self._proxy_trust if proxy.scheme == "https" else None

    @cached_property
    def _proxy_trust(self) -> ssl.SSLContext:
        return trust(self.deployment)

    @staticmethod
    async def _dial(
        address: Address, protocol: asyncio.Protocol, tls: ssl.SSLContext | None
    ) -> asyncio.Transport:
        # As in a browser, every name under localhost is this machine.
        host = "localhost" if address.host.endswith(".localhost") else address.host
        transport, _ = await asyncio.get_running_loop().create_connection(
            lambda: protocol,
            host,
            address.port,
            ssl=tls,
            server_hostname=address.host if tls else None,
            happy_eyeballs_delay=None if host.replace(".", "").isdigit() else NEXT_ADDRESS_SECONDS,
        )
        return transport

    async def _through(
        self, proxy: SplitResult, address: Address, protocol: asyncio.Protocol, tls: ssl.SSLContext | None
    ) -> asyncio.Transport:
        from python_socks import ProxyError, ProxyType  # a run with no proxy starts sooner without it
        from python_socks.async_.asyncio.v2 import Proxy

        kinds = {"http": ProxyType.HTTP, "https": ProxyType.HTTP, "socks4": ProxyType.SOCKS4}
        client = Proxy(
            kinds.get(proxy.scheme, ProxyType.SOCKS5),
            *Address.of(proxy.geturl()),
            username=proxy.username and unquote(proxy.username),
            password=proxy.password and unquote(proxy.password),
            proxy_ssl=self._trust_in(proxy),
        )
        try:
            stream = await client.connect(*address, dest_ssl=tls)
        except ProxyError as error:
            raise ConnectionError(f"the proxy refused: {error}") from None
        transport = cast(asyncio.Transport, stream.writer.transport)
        transport.set_protocol(protocol)
        if stream.reader.at_eof():
            transport.close()
        protocol.stream = stream  # type: ignore[attr-defined]  # if freed, it would close the transport
        return transport


def for_proxy(request: bytes, address: Address, proxy: SplitResult) -> bytes:
    """The start of a plain request as an HTTP proxy takes it: with the whole URL in its first line."""
    request = request.replace(b" ", f" http://{str(address).removesuffix(':80')}".encode(), 1)
    if not proxy.username:
        return request
    pair = b64encode(unquote(f"{proxy.username}:{proxy.password or ''}").encode())
    return request.replace(b"\r\n", b"\r\nProxy-Authorization: Basic " + pair + b"\r\n", 1)
