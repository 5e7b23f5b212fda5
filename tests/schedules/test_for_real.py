"""Schedules on the real clock, in Chromium, judged by MemberDesk's own records."""

import shutil
import socket
import time
from datetime import date, timedelta

import pytest

from benchmarks.cluster import ROOT, TRANSFER, Cluster, postgres, transfer_of, until
from mockapp.testing import serve
from tests.test_manual import run, shell_blocks

pytestmark = pytest.mark.campaign


def test_two_servers_on_postgresql_and_a_restart_make_one_transfer_for_each_minute(tmp_path):
    with postgres() as url, serve() as desk, Cluster(tmp_path, database_url=url) as cluster:
        servers = [cluster.serve("--base-url", desk.url) for _ in range(2)]
        admin = cluster.client("root", "admin")
        asked = {"name": "each", "capability": TRANSFER, "cron": "* * * * *", "time_zone": "UTC"}
        until(lambda: time.time() % 60 < 50)  # It must be signed before it is first due.
        made = admin.post("/schedules", json=asked | {"inputs": transfer_of("1.00")}).json()
        limits = {"max_writes": 1, "max_amount": "1", "until": str(date.today() + timedelta(2))}
        admin.post(
            "/schedules/each/sign", json=limits | {"fingerprint": made["fingerprint"]}
        ).raise_for_status()

        def verified():
            return [
                each for each in admin.get("/schedules/each").json()["times"] if each["effect"] == "verified"
            ]

        until(verified, 180)
        for server in servers:
            server.kill()
        for _ in range(2):
            cluster.serve()  # These have no default deployment.
        admin.base_url = f"{cluster.url}/v1"
        until(lambda: len(verified()) >= 2, 180)
        admin.post("/schedules/each/pause").raise_for_status()
        until(lambda: not cluster.store.unfinished())

        dues = [each["due"] for each in verified()]
        assert len(set(dues)) == len(dues) == len(cluster.store.runs()) == len(desk.records()["transfers"])
        assert cluster.store.interventions() == []
        assert not any("Traceback" in log.read_text() for log in tmp_path.glob("*.log"))


def test_the_manuals_nightly_job(tmp_path):
    shutil.copytree(ROOT / "capabilities", tmp_path / "capabilities")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    script = "\n".join(["trap 'kill $SERVICE || true' EXIT", *shell_blocks("docs/nightly-job.md")])
    script = script.replace("do sleep 1;", "do sleep 1; [ $SECONDS -lt 400 ];").replace("8800", port)
    with serve() as desk:
        said = run(script.replace("http://127.0.0.1:8811", desk.url), tmp_path)
        amounts = [each["amount"] for each in desk.records()["transfers"]]
    assert "65.00" in said
    assert amounts[:4] == ["25.00", "40.00"] * (1 if said.count(" waiting ") > 1 else 2)
