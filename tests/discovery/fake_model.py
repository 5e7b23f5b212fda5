"""A scripted chat completions endpoint, and a small site, both on loopback."""

import asyncio
import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from corebank_agent.surfaces.launch import new_launcher
from corebank_agent.surfaces.memory.session import MemoryLauncher
from tests import surface


def launcher(settings):
    return new_launcher(settings) if surface.in_browser else MemoryLauncher()


@contextmanager
def serving(answer):
    """`answer(path, body)` gives a status and a text. Yields the `url`, and the `requests` as they come."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
            requests.append((self.path, body))
            status, text = answer(self.path, body)
            self.send_response(status)
            self.send_header("Content-Type", "application/json" if text[:1] == "{" else "text/html")
            self.send_header("Retry-After-Ms", "1")
            if status == 302:
                self.send_header("Location", text)
            self.end_headers()
            self.wfile.write(text.encode())

        def do_GET(self):
            self.do_POST()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield SimpleNamespace(url=f"http://127.0.0.1:{server.server_port}", requests=requests)
        finally:
            server.shutdown()


@contextmanager
def fake_model(monkeypatch, think):
    """`think(request)` gives the reply as a mapping or a text, a whole choice, or a status and a message."""
    calls, replies = [], []

    def answer(_, body):
        calls.append(json.loads(body))
        thought = think(calls[-1])
        if isinstance(thought, tuple):
            return thought[0], json.dumps({"error": {"message": thought[1]}})
        replies.append(thought if isinstance(thought, str) else json.dumps(thought, separators=(",", ":")))
        choice = {"message": {"role": "assistant", "content": replies[-1]}}
        completion = {
            "id": f"chatcmpl-{len(calls)}",
            "model": "fake-model",
            "choices": [thought if isinstance(thought, dict) and "message" in thought else choice],
            "usage": {"prompt_tokens": 100, "completion_tokens": 10},
        }
        return 200, json.dumps(completion)

    with serving(answer) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", "sk-marker-key-0123456789")
        yield SimpleNamespace(calls=calls, replies=replies)


def system(request):
    return request["messages"][0]["content"]


def user(request):
    return request["messages"][1]["content"]


def moves(request, *wanted):
    """A reply in full, as strict mode has it. Each move is a verb, a line of the screen, and more fields."""
    said = []
    for do, line, *more in wanted:
        node = line and re.findall(rf"(n\d+) {re.escape(line)}", user(request))[-1]
        said.append({"do": do, "node": node, "value": None, "output": None, "mark": None} | dict(*more))
    return {"reason": "This is what the goal needs on this screen.", "sure": True, "moves": said}


def script(*turns):
    """One reply a turn: a list of moves, or else the reply itself. Afterwards it gives up."""
    left = list(turns)

    def think(request):
        turn = left.pop(0) if left else [("give_up", None)]
        return moves(request, *turn) if isinstance(turn, list) else turn

    return think


def run(coroutine):
    """In a thread, since another test's browser fixture may have a loop running in this one."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, coroutine).result()
