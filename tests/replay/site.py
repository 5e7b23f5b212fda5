"""A loopback application whose pages are a dictionary, so that a case is the pages that it changes."""

import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

USERNAME, PASSWORD = "clerk-zq81", "Marker&Pass-5521"
ACCOUNTS = {
    "1001": ("Ada Finch", "$10.50"),
    "1002": ("Omar Reyes", "$2,200.00"),
    "1003": ("Renée Roy", "$33.30"),
}


@dataclass
class Asked:
    method: str
    path: str
    form: dict
    headers: Message
    body: bytes

    def __getitem__(self, name):
        return self.form.get(name, "")


@dataclass
class Reply:
    body: str = ""
    status: int = 200
    headers: dict = field(default_factory=dict)
    encoding: str = "utf-8"
    hang_up: bool = False


class Site:
    """A page is text, a `Reply`, or a function from `Asked` to either."""

    def __init__(self, pages):
        self.pages = pages
        self.asked = []
        self.url = ""
        self.closing = threading.Event()

    def hits(self, path, method=None):
        return [each for each in self.asked if each.path == path and method in (None, each.method)]

    def reply(self, asked):
        self.asked.append(asked)
        if asked.path == "/hang":
            self.closing.wait(60)
        return render(self.pages.get(asked.path, Reply("Not Found", 404)), asked)


def render(source, asked):
    while callable(source):
        source = source(asked)
    return Reply(source) if isinstance(source, str) else source


def page(title, content=""):
    return f"<html><title>{title}</title><body><h2>{title}</h2>{content}</body></html>"


def pairs(**rows):
    cells = (f"<tr><th>{label.replace('_', ' ')}</th><td>{value}</td></tr>" for label, value in rows.items())
    return f"<table>{''.join(cells)}</table>"


def form(action, content, button, method="post"):
    return f'<form method={method} action={action}>{content}<input type=submit value="{button}"></form>'


def edited(source, old, new):
    def edit(asked):
        reply = render(source, asked)
        return Reply(reply.body.replace(old, new), reply.status, reply.headers)

    return edit


def scripted(source, script):
    return edited(source, "</body>", f"<script>{script}</script></body>")


def slow(source, seconds=0.3):
    return lambda asked: time.sleep(seconds) or render(source, asked)


def in_turn(*sources):
    """Each source answers once, and the last from then on. Make a new one for each run."""
    left = list(sources)
    return lambda asked: render(left.pop(0) if len(left) > 1 else left[0], asked)


@contextmanager
def serve(pages, tls=None):
    site = Site(dict(pages))

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_GET(self):
            url = urlsplit(self.path)
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            sent = dict(parse_qsl(url.query) + parse_qsl(body.decode(errors="replace")))
            reply = site.reply(Asked(self.command, url.path, sent, self.headers, body))
            if reply.hang_up:
                self.close_connection = True
                return
            content = reply.body.encode(reply.encoding)
            headers = {"Content-Type": f"text/html; charset={reply.encoding}", "Content-Length": len(content)}
            self.send_response(reply.status)
            for name, value in (headers | reply.headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

        do_POST = do_PUT = do_GET

        def handle(self):
            with suppress(OSError):
                super().handle()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        site.url = f"http{'s' if tls else ''}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield site
        finally:
            site.closing.set()
            server.shutdown()
