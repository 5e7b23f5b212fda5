"""A workflow's time against that of `batch` on the same rows."""

import resource
import subprocess
import tempfile
import time
from statistics import median

from benchmarks.cluster import Cluster
from benchmarks.faults import transfer
from benchmarks.rig import memberdesk
from benchmarks.workflow_rig import SURFACES, WITH_READ_BACK, install, lines, run_arguments, write_csv

TARGET = 1.15


def _batch_arguments(home, url, count):
    rows = [transfer(number) | {"idempotency_key": number} for number in range(1, count + 1)]
    listed, out = write_csv(home / "list.csv", rows), home / "out.jsonl"
    return ["batch", WITH_READ_BACK, listed, "--base-url", url, "--out", out, "--workers", "1", "--yes"]


def _run(arguments, writes, surface):
    """One command, in a new home and on new books. Gives its seconds, and those that the CPU spent on it."""
    with tempfile.TemporaryDirectory() as home, memberdesk() as desk, Cluster(home) as cluster:
        install(cluster)
        command = [*SURFACES[surface], *arguments(cluster.home, desk.url, writes)]
        with (log := cluster.home / "log").open("wb") as output:
            started, used = time.perf_counter(), _cpu_of_children()
            process = subprocess.run(command, env=cluster.environment, stdout=output, stderr=output)
            taken = time.perf_counter() - started, _cpu_of_children() - used
        posted = [each["amount"] for each in desk.records()["transfers"]]
        if process.returncode or posted != [line["amount"] for line in lines(writes)]:
            raise SystemExit(f"{len(posted)} of {writes} were posted:\n{log.read_text()[:3000]}")
    return taken


def _cpu_of_children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(writes=500, surface="chromium", rounds=3):
    """The two take turns to go first."""
    sides = {"workflow": run_arguments, "batch": _batch_arguments}
    taken = {name: [] for name in sides}
    for number in range(rounds):
        for name in list(sides)[:: -1 if number % 2 else 1]:
            taken[name].append(_run(sides[name], writes, surface))
    seconds, cpu = ({name: [round(each[at], 2) for each in taken[name]] for name in sides} for at in (0, 1))
    ratio = round(median(seconds["workflow"]) / median(seconds["batch"]), 3)
    about = {"surface": surface, "writes": writes}
    return about | {"seconds": seconds, "cpu_seconds": cpu, "ratio": ratio, "target": TARGET}
