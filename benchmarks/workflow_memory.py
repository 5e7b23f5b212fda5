"""A workflow's peak memory at ten times the rows.

The application is one form and its receipt, so that thousands of writes take minutes.
"""

import json
import re
import subprocess
import tempfile
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs

from benchmarks.cluster import Cluster
from benchmarks.rig import pss_mb
from benchmarks.workflow_rig import SURFACES, WORKFLOW, lines, run_arguments
from corebank_agent.capability.seal import load_unsealed, seal

TARGET = 1.25

_FORM = """<title>Payment</title><h1>Payment</h1><form method=post action=/pay>
<table><tr><td>Amount<td><input name=amount></table><input type=submit value=Pay></form>"""
_RECEIPT = """<title>Receipt</title><h1>Receipt</h1><p>It has been paid.
<table><tr><td>Amount<td>{amount}<tr><td>Number<td>P{number}</table>"""
_CAPABILITY = """
format: 1
id: till.pay
version: 1.0.0
description: Pay an amount.
inputs: {amount: {type: money}}
outputs: {number: {}}
entrypoint: {url_pattern: '{base_url}/'}
provenance: {discovered_by: {run_id: none, planner: human}, transcript_ref: none}
steps:
- id: enter
  screen: form
  action: {type: type, target: {role: textbox, name: {value: Amount}}, value: {$input: amount}}
  risk: safe
- id: pay
  screen: form
  action: {type: click, target: {role: button, name: {value: Pay}}}
  expect: receipt
  risk: irreversible
  sends: [POST /pay]
  confirmation:
    says: [{text: It has been paid.}, {text: '{#}', label: Number}]
    shows: [{text: Receipt}]
    echoes: [{label: Amount, input: amount}]
- id: read
  screen: receipt
  action: {type: read, target: {role: cell, anchor: {relation: row_of, text: Number}}, output: number}
  risk: safe
screens:
  form: {shows: [{text: Payment}]}
  receipt: {shows: [{text: Receipt}], record: [{at: {relation: row_of, text: Amount}, shows: '{amount}'}]}
"""
_WORKFLOW = """
id: payments
inputs: {lines: {type: table, columns: {from_account: string, to_account: string, amount: money}}}
steps:
- id: each
  for_each: {$input: lines}
  key: {$row: amount}
  steps: [{id: pay, call: till.pay, inputs: {amount: {$row: amount}}}]
  outputs: {number: {$output: pay.number}}
outputs: {payments: {$output: each}}
"""


@contextmanager
def _till(paid):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self, page=_FORM):
            self.send_response_only(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(page.encode())

        def do_POST(self):
            paid.extend(parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())["amount"])
            self.do_GET(_RECEIPT.format(amount=paid[-1], number=len(paid)))

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def _install(cluster):
    (draft := cluster.home / "draft.yaml").write_text(_CAPABILITY)
    cluster.catalog.save(seal(load_unsealed(draft)))
    (cluster.home / "workflows").mkdir()
    (cluster.home / f"workflows/{WORKFLOW}.yaml").write_text(_WORKFLOW)


def _watch(process):
    """The kernel keeps one process's peak, so the moments of storing and printing the result are in it."""
    status, looks, python, together = Path(f"/proc/{process.pid}/status"), 0, 0, 0
    while process.poll() is None:
        if found := re.search(r"VmHWM:\s+(\d+)", status.read_text()):
            python = int(found[1]) / 1024
        if (looks := looks + 1) % 25 == 0:
            together = max(together, pss_mb(process.pid))
        with suppress(subprocess.TimeoutExpired):
            process.wait(0.02)
    return {"python_mb": round(python), "all_processes_mb": round(together)}


def _peaks(writes, surface):
    paid = []
    with tempfile.TemporaryDirectory() as home, _till(paid) as url, Cluster(home) as cluster:
        _install(cluster)
        command = [*SURFACES[surface], *run_arguments(cluster.home, url, writes)]
        with (printed := cluster.home / "result.json").open("wb") as output:
            peaks = _watch(subprocess.Popen(command, env=cluster.environment, stdout=output))
        result = json.loads(printed.read_text())
    if result["status"] != "success" or paid != [line["amount"] for line in lines(writes)]:
        raise SystemExit(f"{len(paid)} of {writes} were paid: {str(result)[:3000]}")
    return {"writes": writes, **peaks}


def measure(writes=500, surface="chromium"):
    few, many = _peaks(writes, surface), _peaks(10 * writes, surface)
    ratio = round(many["python_mb"] / few["python_mb"], 3)
    return {"surface": surface, "peaks": [few, many], "ratio": ratio, "target": TARGET}
