"""Loopback proxies and sockets, and a page whose guard takes every request but a GET for a write."""

import asyncio
import select
import socket
import threading
import time
from contextlib import contextmanager, suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit

from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve as serve_sockets

from corebank_agent.capability.deployment import Deployment


@contextmanager
def proxy(scheme, refuses=lambda: False):
    """Gives its URL and what it was asked. It takes any host name for this machine."""
    asked = []

    class Handler(StreamRequestHandler):
        rbufsize = 0

        def socks(self):
            self.rfile.read(self.rfile.read(2)[1])
            self.wfile.write(b"\x05\x00")
            said = self.request.recv(300)
            asked.append(said[5:-2].decode() if said[3] == 3 else socket.inet_ntoa(said[4:8]))
            self.wfile.write((b"\x05\x02" if refuses() else b"\x05\x00") + b"\x00\x01" + bytes(6))
            return int.from_bytes(said[-2:]), b""

        def http(self):
            said = self.request.recv(65536)
            method, target, _ = said.decode("latin-1").split(" ", 2)
            asked.append(f"{method} {target}")
            if method != "CONNECT":
                return urlsplit(target).port, said
            self.wfile.write(b"HTTP/1.1 %d -\r\n\r\n" % (403 if refuses() else 200))
            return int(target.rpartition(":")[2]), b""

        def handle(self):
            with suppress(OSError, ValueError, IndexError):
                port, first = self.socks() if scheme == "socks5" else self.http()
                with socket.create_connection(("127.0.0.1", port)) as host:
                    host.sendall(first)
                    other = {host: self.request, self.request: host}
                    while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                        other[ready].sendall(data)

    with ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"{scheme}://127.0.0.1:{server.server_address[1]}", asked
        finally:
            server.shutdown()


@contextmanager
def echo(tls=None):
    """Gives a socket's address, and what has reached it."""
    got = []

    def handle(socket):
        got.append("opened")
        with suppress(ConnectionClosed):
            for message in socket:
                got.append(message)
                time.sleep(0.3 if message == "slowly" else 0)
                socket.send(message)

    with serve_sockets(handle, "127.0.0.1", 0, ssl=tls, close_timeout=0.1) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"ws{'s' if tls else ''}://127.0.0.1:{server.socket.getsockname()[1]}/live", got


class Tab:
    def __init__(self, bench, session):
        self.wait, self.session, self.traffic = bench.wait, session, session.network
        self.page = session.windows[0].page
        self.held, self._asked = [], asyncio.Event()
        self.rule = lambda request: "pass" if request.is_read else "write"
        self.traffic.guard = self._guard

    async def _guard(self, request):
        self.held.append(request)
        if request.kind == "page":
            self._asked.set()
        ruling = self.rule(request)
        return await ruling if asyncio.iscoroutine(ruling) else ruling

    def run(self, script):
        return self.wait(asyncio.wait_for(self.page.evaluate(script), 30))

    def settle(self):
        self.wait(self.session.settle(30))
        return self.wait(self.page.inner_text("body"))

    def submit(self):
        """Presses the page's button, and gives the text of what follows."""
        self.traffic.begin_write()
        self._asked.clear()
        self.wait(self.page.click("[type=submit]", no_wait_after=True))
        self.wait(asyncio.wait_for(self._asked.wait(), 30))
        return self.settle()


@contextmanager
def tab(bench, url, origins=(), **deployment):
    session = bench.wait(bench.chromium.open(Deployment(base_url=url, **deployment), origins))

    async def enter():
        session.go(url + "/")
        await session.settle(30)

    try:
        opened = Tab(bench, session)
        bench.wait(enter())
        yield opened
    finally:
        bench.wait(bench.chromium.release(session))
