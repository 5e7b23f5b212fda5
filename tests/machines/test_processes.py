"""A service and workers as processes, each with its own home, on PostgreSQL and a real S3 store."""

import hashlib
import json
import os
import shutil
import subprocess

import pytest

from benchmarks import seaweed
from benchmarks.cluster import COREBANK, ROOT, SECRETS, Cluster, Process, until
from corebank_agent.sharing import shared
from tests.machines.test_sharing import sql
from tests.service.steps import card_for, decide, look_up, posted, result_of, transfer

pytestmark = [
    pytest.mark.campaign,
    pytest.mark.skipif(not seaweed.program(), reason="SeaweedFS is not installed: `weed` was not found."),
]


def test_workers_with_empty_homes_through_kills_and_an_outage_of_the_storage(tmp_path, database, desk):
    home = tmp_path / "service"
    (home / "deployments").mkdir(parents=True)
    (home / "deployments/north.yaml").write_text(f"base_url: {desk.url}\n")
    (home / "policy.yaml").write_text("ceilings: [{above: 500}]\n")
    shutil.copytree(ROOT / "workflows", home / "workflows", ignore=shutil.ignore_patterns("two_desks"))
    with (
        seaweed.Seaweed(tmp_path / "seaweed") as store,
        Cluster(
            home, database_url=database, worker_silence_seconds=5, hold_seconds=0, **store.settings
        ) as cluster,
    ):
        cluster.environment["COREBANK_VAULT_KEY"] = os.environ["COREBANK_VAULT_KEY"]

        def on(name):
            return cluster.environment | {"COREBANK_HOME": str(tmp_path / name)}

        def worker(name):
            process = Process(["worker"], on(name), tmp_path / f"{name}.log", r"Worker (\S+) is ready")
            cluster.callback(process.kill)
            return process

        def lose(process, name):
            process.kill()
            shutil.rmtree(tmp_path / name)

        def corebank(name, *arguments):
            done = subprocess.run([COREBANK, *arguments], env=on(name), capture_output=True, text=True)
            assert done.returncode == 0, done.stdout + done.stderr
            return done.stdout

        def evidence(run_id):
            found = operator.get(f"/runs/{run_id}/evidence").json()
            assert (found["damage"], found["trusted"]) == ([], True)
            return found

        def trace(run_id):
            text = operator.get(f"/runs/{run_id}/evidence/trace.jsonl").text
            return [json.loads(line)["kind"] for line in text.splitlines()]

        def in_database():
            return set(sql(cluster.settings, "SELECT bundle FROM shared_parts")) - {"definitions"}

        def in_bucket():
            return {each["path"].split("/")[2] for each in store.bucket.list("north/runs").collect()}

        first = worker("first")
        cluster.serve("--deployment", "north", "--no-worker")
        agent, operator = cluster.client("agent"), cluster.client("operator", "operator")
        assert (
            result_of(agent, transfer(agent, "600.00").json()["run_id"])["error"]["code"] == "policy_denied"
        )

        # What is approved at the service can be called at once, and its file comes from the storage.
        cluster.offer("memberdesk.statement")
        call = {"inputs": {"member_number": "12345"}}
        download = agent.post("/capabilities/memberdesk.statement/invoke", json=call).json()["run_id"]
        statement = result_of(agent, download)["outputs"]["statement"]
        waiting = transfer(agent, "7.01").json()["run_id"]
        card_for(operator, waiting)
        until(lambda: in_database() == {waiting})
        lose(first, "first")
        content = agent.get(f"/runs/{download}/outputs/statement").content
        assert hashlib.sha256(content).hexdigest() == statement["sha256"]

        # The storage is down from here on. The next worker dies between its write and the reply.
        store.kill()
        second = worker("second")
        desk.switch(delay={"ms": 10_000, "path": "/transfer/confirm", "times": 1})
        decide(operator, waiting).raise_for_status()
        until(lambda: posted(desk, "7.01"))
        lose(second, "second")
        worker("third")
        assert result_of(agent, waiting)["effect"] == "unknown"
        until(lambda: not cluster.journal.entry(waiting).running)
        decide(
            operator, waiting, "settle", effect="verified", reason="It is in the ledger."
        ).raise_for_status()
        evidence(waiting)
        steps = [kind for kind in trace(waiting) if kind in ("run_started", "intent", "abandoned", "settled")]
        assert steps == ["run_started", "run_started", "intent", "abandoned", "settled"]

        corebank("service", "approve", "memberdesk.sweep")
        call = {"inputs": {"members": [{"number": "67890", "amount": "7.02"}]}}
        invoke = "/capabilities/memberdesk.sweep/invoke"
        sweep = agent.post(invoke, json=call, headers={"Idempotency-Key": "sweep"}).json()["run_id"]
        decide(operator, sweep).raise_for_status()
        assert result_of(agent, sweep)["effect"] == "verified"
        evidence(sweep)
        assert [posted(desk, amount) for amount in ("600.00", "7.01", "7.02")] == [0, 1, 1]

        desk.switch(rename={"Savings Balance": "Something Else"})
        stopped = look_up(agent).json()["run_id"]
        assert result_of(agent, stopped)["status"] == "needs_human"
        assert {waiting, sweep, stopped} <= in_database()

        store.start()
        until(lambda: not in_database())
        assert {download, waiting, sweep, stopped} <= in_bucket()
        picture = next(name for name in evidence(stopped)["files"] if name.endswith(".png"))
        assert (
            operator.get(f"{cluster.url}/console/runs/{stopped}/pictures/{picture}").content[:4] == b"\x89PNG"
        )
        assert "It is in the ledger." in corebank("auditor", "show", waiting)
        keys = [each["path"] for each in store.bucket.list("north").collect()]
        stored = b"".join(bytes(store.bucket.get(key).bytes()) for key in keys)
        assert content[:40] not in stored
        assert SECRETS["COREBANK_SECRET_PASSWORD"].encode() not in stored

        assert stopped in json.loads(corebank("service", "prune", "--days", "0", "--json"))["dropped"]
        assert in_bucket() == set()
        assert waiting in shared(cluster.settings).writes.latest()
        for log in (*tmp_path.glob("*.log"), *home.glob("*.log")):
            assert "Traceback" not in log.read_text()
