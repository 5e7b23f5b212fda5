"""One `corebank serve` on SQLite, with the real engine and MemberDesk, shared by the tests of this folder."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from benchmarks.cluster import Cluster
from mockapp.testing import serve
from tests.service.steps import POLICY, WEBHOOK_SECRET


@pytest.fixture(scope="package")
def desk():
    with serve() as memberdesk:
        yield memberdesk


@pytest.fixture(scope="package")
def listener():
    """Records what is posted to it, and answers with whatever `listener.reply` makes of it."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            server.posts.append((self.path, self.headers, body))
            status, answer = server.reply(self.path, json.loads(body))
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posts, server.reply = [], lambda path, body: (200, {})
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="package")
def service(tmp_path_factory, desk, listener):
    home = tmp_path_factory.mktemp("service")
    (home / "policy.yaml").write_text(POLICY)
    webhook = {"webhook_url": f"{listener.url}/hook", "webhook_secret": WEBHOOK_SECRET}
    with Cluster(home, hold_seconds=0, **webhook) as cluster:
        cluster.server = cluster.serve("--base-url", desk.url)
        yield cluster
        assert "Traceback" not in cluster.server.log.read_text()


@pytest.fixture(scope="package")
def agent(service):
    return service.client("agent")


@pytest.fixture(scope="package")
def operator(service):
    return service.client("operator", "operator")


@pytest.fixture(scope="package")
def admin(service):
    return service.client("second-admin", "admin")
