"""Run MemberDesk inside a test."""

import json
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from typing import Any
from urllib.parse import urlsplit

from mockapp.app import create_server, listen
from mockapp.switches import Switches


@dataclass(frozen=True)
class MemberDesk:
    """The controls of the MemberDesk at `url`, in this process or another."""

    url: str

    def switch(self, **switches: Any) -> None:
        self._call("POST", "/_control", switches)

    def records(self) -> dict[str, Any]:
        return self._call("GET", "/_control")

    def reset(self) -> None:
        """Go back to the books and switches that it started with, and end every session."""
        self._call("POST", "/_control/reset")

    def _call(self, method: str, path: str, body: dict[str, Any] | None = None) -> dict[str, Any]:
        with closing(HTTPConnection(urlsplit(self.url).netloc, timeout=30)) as connection:
            sent = None if body is None else json.dumps(body)
            connection.request(method, path, sent, {"Content-Type": "application/json"})
            response = connection.getresponse()
            answer: dict[str, Any] = json.load(response)
        if response.status != 200:
            raise ValueError(f"MemberDesk refused the switch: {answer['detail']}")
        return answer


@contextmanager
def serve(**switches: Any) -> Iterator[MemberDesk]:
    """Serve a new MemberDesk from a thread, on a free port, with these switches set."""
    server = create_server(Switches(**switches))
    listener, url = listen(0)
    thread = threading.Thread(target=server.run, args=([listener],), name="memberdesk", daemon=True)
    thread.start()
    try:
        yield MemberDesk(url)
    finally:
        server.should_exit = True
        thread.join()
        listener.close()
