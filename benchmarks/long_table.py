"""An application with one very long table."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TASK = """\
id: accounts.balance
goal: Open the account list and read the balance of an account.
start: /
inputs: {account_number: "700007"}
outputs: {balance: money}
check_with: [{account_number: "700012"}, {account_number: "700003"}]
"""


def number(row: int) -> str:
    return str(700_000 + row)


def balance(row: int) -> float:
    return (row * 7919 % 900_000 + 100) / 100


@contextmanager
def serve(rows: int) -> Iterator[str]:
    body = "".join(
        f"<tr><td>{number(row)}</td><td>Holder {row}</td><td>${balance(row):,.2f}</td></tr>"
        for row in range(rows)
    )
    head = "<tr><th>Account Number</th><th>Holder</th><th>Balance</th></tr>"
    pages = {
        "/": b"<title>Main Menu</title><h1>Main Menu</h1><a href=/accounts>Account List</a>",
        "/accounts": f"<title>Accounts</title><h1>Accounts</h1><table>{head}{body}</table>".encode(),
    }

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_response(200 if self.path in pages else 404)
            self.send_header("Content-Type", "text/html")
            self.send_header("Cache-Control", "no-store")
            self.end_headers()
            self.wfile.write(pages.get(self.path, b""))

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
