"""A proxy in front of MemberDesk that tells a hook of every request, and breaks those that it names."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Literal
from urllib.parse import urlsplit

Phase = Literal["before", "after"]
Hook = Callable[[str, Phase], Literal["drop", "502"] | None]

_HOP_BY_HOP = ("connection", "content-length", "transfer-encoding")


@contextmanager
def proxy(target: str, hook: Hook) -> Iterator[str]:
    """`hook` is asked before the application gets a request, and after it has done the work."""

    class Handler(BaseHTTPRequestHandler):
        # Connections are kept alive, because only then does Chromium resend a request that was dropped.
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def handle(self) -> None:
            with suppress(ConnectionError):
                super().handle()

        def do_GET(self) -> None:
            path, length = urlsplit(self.path).path, int(self.headers.get("Content-Length", 0))
            body = self.rfile.read(length)
            if len(body) < length or self._broken(hook(path, "before")):
                return
            with closing(HTTPConnection(urlsplit(target).netloc, timeout=30)) as upstream:
                upstream.request(self.command, self.path, body or None, dict(self.headers))
                reply = upstream.getresponse()
                content = reply.read()
            if not self._broken(hook(path, "after")):
                self._reply(reply.status, reply.getheaders(), content)

        do_POST = do_GET

        def _broken(self, fault: str | None) -> bool:
            if fault == "502":
                self._reply(502, [("Content-Type", "text/html")], b"<h1>Bad Gateway</h1>")
            self.close_connection |= fault == "drop"
            return fault is not None

        def _reply(self, status: int, headers: list[tuple[str, str]], content: bytes) -> None:
            self.send_response_only(status)
            for name, value in headers:
                if name.lower() not in _HOP_BY_HOP:
                    self.send_header(name, value)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
