"""The service learns of a full disk on another machine."""

import os

import pytest

from benchmarks.cluster import Cluster, Process, until


@pytest.mark.campaign
def test_a_worker_with_a_home_of_its_own_reports_its_disk(tmp_path, database, storage):
    def reasons():
        return [each["code"] for each in agent.get("/ready").json()["reasons"]]

    with Cluster(tmp_path / "service", database_url=database, storage_url=str(storage)) as cluster:
        cluster.environment["COREBANK_VAULT_KEY"] = os.environ["COREBANK_VAULT_KEY"]
        cluster.serve("--no-worker")
        agent = cluster.client("agent")
        assert reasons() == ["no_worker"]
        apart = {"COREBANK_HOME": str(tmp_path / "worker"), "COREBANK_MIN_FREE_MB": str(10**12)}
        worker = Process(["worker"], cluster.environment | apart, tmp_path / "log", r"Worker (\S+) is ready")
        cluster.callback(worker.kill)
        assert worker.name
        until(lambda: reasons() == ["evidence_unwritable"])
