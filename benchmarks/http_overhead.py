"""What a warm call over HTTP adds to the same replay in process. The two take turns, on one MemberDesk.

Run it with `python -m benchmarks.http_overhead`.
"""

import asyncio
import json
import os
import statistics
import sys
import tempfile
import time
from unittest import mock

from benchmarks.cluster import BALANCE, SECRETS, Cluster
from corebank_agent.control.supervisor import Supervisor
from corebank_agent.replay.replayer import Replayer
from corebank_agent.replay.request import Request
from corebank_agent.surfaces.launch import new_launcher
from mockapp.testing import serve

LIMIT_MS = 25
INPUTS = {"member_number": "12345"}
WARM_UP = 5


def measure(calls=60) -> dict:
    with tempfile.TemporaryDirectory() as home, serve() as desk, Cluster(home) as cluster:
        cluster.serve("--base-url", desk.url)
        with mock.patch.dict(os.environ, SECRETS):
            direct, remote = asyncio.run(_time_both(cluster, desk.url, calls))
    in_process, over_http = statistics.median(direct[WARM_UP:]), statistics.median(remote[WARM_UP:])
    return {
        "calls": calls,
        "in_process_ms": round(in_process, 1),
        "over_http_ms": round(over_http, 1),
        "added_ms": round(over_http - in_process, 1),
        "limit_ms": LIMIT_MS,
    }


async def _time_both(cluster, base_url, calls):
    client = cluster.client("benchmark")
    direct, remote = [], []

    def over_http():
        started = time.perf_counter()
        answer = client.post(f"/capabilities/{BALANCE}/invoke", json={"inputs": INPUTS}).json()
        remote.append((time.perf_counter() - started) * 1000)
        assert answer["status"] == "success", answer

    settings = cluster.settings
    async with Replayer(settings, new_launcher(settings)) as replayer:
        for _ in range(WARM_UP + calls):
            started = time.perf_counter()
            result = await replayer.run(Request(BALANCE, INPUTS, base_url=base_url), Supervisor())
            direct.append((time.perf_counter() - started) * 1000)
            assert result.status == "success", result
            # Each side tidies up after it has answered, which must not be charged to the other.
            await asyncio.sleep(0.1)
            await asyncio.to_thread(over_http)
            await asyncio.sleep(0.1)
    return direct, remote


if __name__ == "__main__":
    figures = measure()
    print(json.dumps(figures, indent=2))
    sys.exit(figures["added_ms"] > LIMIT_MS)
