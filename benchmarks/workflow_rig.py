"""The workflow that the workflow benchmarks run: one transfer a row, each of an amount of its own."""

import csv
import shutil
import sys
from pathlib import Path

from benchmarks.cluster import COREBANK, ROOT, TRANSFER, Cluster
from benchmarks.faults import transfer
from corebank_agent.workflow.catalog import Workflows

WORKFLOW = "payments"
WITH_READ_BACK = f"{TRANSFER}@1.1.0"
SURFACES = {"chromium": [COREBANK], "memory": [sys.executable, "-m", "benchmarks.in_memory"]}

_TEXT = """
id: payments
inputs: {lines: {type: table, columns: {from_account: string, to_account: string, amount: money}}}
steps:
- id: each
  for_each: {$input: lines}
  key: {$row: amount}
  at_once: %d
  max_stops: %d
  steps:
  - id: pay
    call: %s
    inputs:
      member_number: "67890"
      from_account: {$row: from_account}
      to_account: {$row: to_account}
      amount: {$row: amount}
  outputs: {confirmation: {$output: pay.confirmation_number}}
"""


def lines(count):
    """They go to and fro, so that no account runs out."""
    rows = map(transfer, range(1, count + 1))
    return [{name: row[name] for name in ("from_account", "to_account", "amount")} for row in rows]


def install(cluster: Cluster, *, at_once=1, max_stops=10):
    shutil.copy(ROOT / "capabilities" / f"{WITH_READ_BACK}.yaml", cluster.settings.capabilities_dir)
    cluster.catalog.approve(WITH_READ_BACK, "reviewer")
    (cluster.home / "workflows").mkdir()
    (cluster.home / f"workflows/{WORKFLOW}.yaml").write_text(_TEXT % (at_once, max_stops, WITH_READ_BACK))
    Workflows(cluster.settings).approve(WORKFLOW, "reviewer")


def write_csv(path: Path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path


def run_arguments(home: Path, url, count):
    """For `corebank`. The same arguments carry the same run on."""
    table = f"lines=@{write_csv(home / 'lines.csv', lines(count))}"
    return ["run", WORKFLOW, "--base-url", url, "--input", table, "--idempotency-key", "k", "--yes", "--json"]
