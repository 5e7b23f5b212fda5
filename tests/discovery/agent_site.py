"""A small ledger with the traps that writes meet, for the tests of the agent planner."""

import threading
from contextlib import contextmanager
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

SECRETS = {"COREBANK_SECRET_PASSWORD": "marker-pass-81"}
SIGN_ON = """<h1>Sign on</h1><form method=post action=/in>
<label>Password <input type=password name=p></label><button>Enter</button></form>"""
MENU = """<h1>Home</h1><p>Ask ann@example.org for help.</p>
<div onclick="bills.hidden = false">Bills</div>
<div id=bills hidden><div><a href=/list>Reports</a></div><div><a href=/none>Setup</a></div></div>
<div><a href=/none>Reports</a></div>"""


def _list(bills, wanted):
    rows = "".join(
        f"<tr><td><input type=checkbox> <a href='/bill?b={name}'>open</a><td>{name}<td>Sales<td>Open"
        for name in bills
        if wanted in (None, name)
    )
    head = "<tr><td><input type=checkbox> All<th>Bill<th>Kind<th>State"
    form = "<form><label>Number <input name=b></label><button>Show transfer</button></form>"
    return f"<h1>Bills</h1>{form}" + (f"<table>{head}{rows}</table>" if rows else "<p>No bills.</p>")


def _bill(name, payments):
    rows = "".join(
        f"<tr><td><input name=m{n}><td><input name=s{n}><td><input name=a{n} value='{escape(amount)}'>"
        for n, amount in enumerate([*payments, ""])
    )
    return f"""<h1>Bill {name}</h1><form method=post action='/pay?b={name}'>
<table><tr><th>Memo<th>Source<th>Amount{rows}</table><button>Post</button></form>"""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url, bills = urlsplit(self.path), self.server.bills
        name = dict(parse_qsl(url.query)).get("b")
        if "in=1" not in self.headers.get("Cookie", ""):
            self._send(SIGN_ON)
        elif url.path == "/list":
            self._send(_list(bills, name))
        else:
            self._send(_bill(name, bills[name]) if url.path == "/bill" else MENU)

    def do_POST(self):
        form = parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode())
        amounts = [value for name, value in form if name.startswith("a")]
        if self.path == "/in":
            self.server.sign_ons += 1
            self._send(MENU, cookie="in=1")
        elif float(amounts[-1]) > 500:
            self._send("<h1>Result</h1><p>Error: The amount is over the limit</p>")
        else:
            self.server.bills[self.path.partition("=")[2]] = amounts
            self._send("<h1>Result</h1><div>The payment has been saved. <a href=/>Start page</a></div>")

    def _send(self, body, cookie=None):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        if cookie:
            self.send_header("Set-Cookie", cookie)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@contextmanager
def ledger():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.bills, server.sign_ons = {"B-1": [], "B-2": [], "B-3": ["7.00"]}, 0
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()
