"""Restarts, drains, and workers that die or stall."""

import shutil

import pytest

from benchmarks import failover
from benchmarks.cluster import TRANSFER, Cluster, until
from benchmarks.rig import CAPABILITIES
from corebank_agent.control.retention import prune
from mockapp.testing import serve
from tests.service.steps import card_for, decide, look_up, posted, refusal, result_of, transfer

pytestmark = pytest.mark.campaign


def test_on_postgresql_a_killed_and_a_frozen_worker_lose_no_run_and_double_no_transfer():
    figures = failover.measure(runs=16, callers=4, silence_seconds=3)
    assert {fault: figures[fault] for fault in failover.FAULTS} == dict.fromkeys(failover.FAULTS, 0)
    assert figures["accepted"] == 16
    assert figures["attempts_lost"] >= 2
    assert figures["unknown"] >= 1
    assert figures["endings"].keys() <= {"success", "effect_unknown"}
    assert len(figures["runs_by_worker"]) >= 2


def test_the_write_of_a_lost_worker_is_read_back_with_its_output(tmp_path):
    with serve() as desk, Cluster(tmp_path, worker_silence_seconds=3) as cluster:
        shutil.copy(CAPABILITIES / f"{TRANSFER}@1.1.0.yaml", cluster.settings.capabilities_dir)
        cluster.catalog.approve(TRANSFER, "reviewer")
        cluster.serve("--base-url", desk.url, "--no-worker")
        worker = cluster.worker()
        agent, operator = cluster.client("agent"), cluster.client("operator", "operator")
        desk.switch(delay={"ms": 5000, "path": "/transfer/confirm", "times": 1})
        run_id = transfer(agent, "6.01").json()["run_id"]
        decide(operator, run_id).raise_for_status()
        until(lambda: posted(desk, "6.01"))
        worker.kill()

        cluster.worker()
        result = result_of(agent, run_id)
        assert (result["effect"], result["verified_by"]) == ("verified", "read_back")
        assert [result["outputs"]["confirmation_number"]] == [
            each["confirmation"] for each in desk.records()["transfers"]
        ]


def test_sigterm_drains_and_an_approval_and_a_full_queue_outlast_the_restart(tmp_path):
    with serve() as desk, Cluster(tmp_path, queue_limit=1) as cluster:
        server = cluster.serve("--base-url", desk.url)
        agent, operator = cluster.client("agent"), cluster.client("operator", "operator")
        waiting = transfer(agent, "5.01").json()["run_id"]
        card = card_for(operator, waiting)

        desk.switch(delay={"ms": 1000, "path": "/member", "times": 1})
        draining = look_up(agent, wait=0).json()["run_id"]
        until(lambda: cluster.store.run(draining).state != "queued")
        assert server.terminate() == 0
        drained = cluster.store.run(draining)
        assert (drained.result.status, drained.attempt) == ("success", 1)
        pruning = prune(cluster.settings, 0, dry_run=True, unfinished=cluster.store.unfinished())
        assert (pruning.dropped, pruning.kept) == ([draining], {waiting: "it has not ended"})

        server = cluster.serve("--base-url", desk.url, "--no-worker")
        assert "Sign in" not in server.log.read_text()
        agent.base_url = operator.base_url = f"{cluster.url}/v1"
        assert card_for(operator, waiting) == card
        decide(operator, waiting).raise_for_status()
        full = look_up(agent)
        assert (refusal(full), full.headers["Retry-After"]) == ((429, "queue_full"), "5")
        assert transfer(agent, "5.01", wait=0).json()["state"] == "queued"

        cluster.worker()
        assert result_of(agent, waiting)["effect"] == "verified"
        assert posted(desk, "5.01") == 1
