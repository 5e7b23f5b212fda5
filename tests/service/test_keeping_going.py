"""Outages of the application and the database, and holds: the service goes on with nobody's help."""

import json
import shutil
import sys
import threading
import time
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import sqlalchemy as sa

from benchmarks.cluster import BALANCE, ROOT, SECRETS, Cluster, Postgres, until
from benchmarks.troubles import CannotMount, StoppableDesk, full, small_disk
from corebank_agent.service.outages import Outages
from corebank_agent.service.tables import runs
from corebank_agent.workflow.catalog import Workflows
from tests.service.steps import card_for, decide, look_up, posted, transfer

pytestmark = pytest.mark.campaign

IN_MEMORY = (sys.executable, "-m", "benchmarks.in_memory")
CONFIRM = "/transfer/confirm"


@pytest.fixture
def desk():
    with StoppableDesk() as memberdesk:
        yield memberdesk


@pytest.fixture
def disk():
    with ExitStack() as stack:
        try:
            folder = stack.enter_context(small_disk(16))
        except CannotMount as why:
            pytest.skip(str(why))
        yield folder


def serving(cluster, desk, *arguments):
    (cluster.home / "workflows").mkdir()
    shutil.copy(ROOT / "workflows/memberdesk.sweep.yaml", cluster.home / "workflows")
    Workflows(cluster.settings).approve("memberdesk.sweep", "reviewer")
    cluster.server = cluster.serve("--base-url", desk.url, *arguments)
    return cluster.client("agent"), cluster.client("operator", "operator")


def add_deployment(cluster, desk, name, concurrency=4):
    (cluster.home / "deployments").mkdir(exist_ok=True)
    (cluster.home / f"deployments/{name}.yaml").write_text(
        f"base_url: {desk.url}\nconcurrency: {concurrency}\n"
    )


def start(agent, deployment=None):
    body = {"inputs": {"member_number": "12345"}, "deployment": deployment}
    answer = agent.post(f"/capabilities/{BALANCE}/invoke", json=body, params={"wait": 0})
    return answer.raise_for_status().json()["run_id"]


def sweep(agent, amount, **where):
    body = {"inputs": {"members": [{"number": "67890", "amount": amount}]}, **where}
    path, key = "/capabilities/memberdesk.sweep/invoke", {"Idempotency-Key": amount}
    return agent.post(path, json=body, headers=key, params={"wait": 0}).raise_for_status().json()["run_id"]


def ending(cluster, run_id):
    return until(lambda: cluster.store.run(run_id).result)


def test_an_outage_pauses_its_queue_alone_and_holds_nothing(tmp_path, desk):
    with Cluster(tmp_path, IN_MEMORY) as cluster, StoppableDesk() as other:
        add_deployment(cluster, other, "other")
        agent, operator = serving(cluster, desk)
        assert look_up(agent, wait=60).json()["status"] == "success"
        with desk.down():
            asked = [start(agent) for _ in range(6)]
            (outage,) = until(Outages(cluster.store).all)
            assert (outage.deployment, outage.cause) == ("default", "a network error")
            workflow = sweep(agent, "7.01")
            assert ending(cluster, start(agent, "other")).status == "success"
            assert "does not answer (a network error)" in operator.get(f"{cluster.url}/console/runs").text
            assert operator.post(f"/runs/{asked[-1]}/cancel").is_success
            assert ending(cluster, asked.pop()).error.code == "cancelled"
        assert [ending(cluster, each).status for each in asked] == ["success"] * 5
        decide(operator, workflow).raise_for_status()
        assert (ending(cluster, workflow).effect, posted(desk, "7.01")) == ("verified", 1)
        assert not Outages(cluster.store).all()


def test_an_outage_of_the_secret_store_is_waited_out_and_a_refusal_is_not(tmp_path, desk):
    class Vault(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(vault.status)
            self.end_headers()
            self.wfile.write(json.dumps({"data": {"password": SECRETS["COREBANK_SECRET_PASSWORD"]}}).encode())

        def log_message(self, *_):
            pass

    with Cluster(tmp_path, IN_MEMORY) as cluster, ThreadingHTTPServer(("127.0.0.1", 0), Vault) as vault:
        threading.Thread(target=vault.serve_forever, daemon=True).start()
        add_deployment(cluster, desk, "north")
        (tmp_path / "token").write_text("a-token")
        with (tmp_path / "deployments/north.yaml").open("a") as file:
            file.write("secrets: {password: {vault: secret/north}}\n")
            file.write(f"vault: {{url: 'http://127.0.0.1:{vault.server_port}', token_file: ../token}}\n")
        agent, operator = serving(cluster, desk)
        try:
            vault.status = 403
            assert ending(cluster, start(agent, "north")).error.code == "secret_unavailable"
            vault.status = 503
            asked, workflow = start(agent, "north"), sweep(agent, "7.09", deployment="north")
            until(lambda: cluster.store.run(asked).result or Outages(cluster.store).all())
            assert [each.cause for each in Outages(cluster.store).all()] == ["its secret store is down"]
            until(lambda: f"{workflow} waits" in cluster.server.log.read_text())
            assert ending(cluster, start(agent)).status == "success"
            vault.status = 200
            assert ending(cluster, asked).status == "success"
            decide(operator, workflow).raise_for_status()
            assert (ending(cluster, workflow).effect, posted(desk, "7.09")) == ("verified", 1)
            assert not Outages(cluster.store).all()
        finally:
            vault.shutdown()


@pytest.mark.browser
def test_no_session_is_held_for_an_outage_or_at_the_cost_of_other_runs(tmp_path, desk):
    with Cluster(tmp_path, outage_retries=1) as cluster:
        add_deployment(cluster, desk, "single", concurrency=1)
        agent, operator = serving(cluster, desk)

        def held(deployment=None):
            desk.switch(notice={"path": "/member"})
            run_id = start(agent, deployment)
            until(lambda: cluster.store.run(run_id).state == "waiting")
            return run_id

        desk.switch(fail={"times": None})  # The frameset loads, and nothing in it does.
        down = start(agent)
        assert (ending(cluster, down).error.code, cluster.store.run(down).attempt) == (
            "recovery_exhausted",
            2,
        )
        desk.switch(fail={"path": "/member", "times": None})  # One page's fault pauses nothing.
        broken = start(agent)
        assert (ending(cluster, broken).error.code, cluster.store.run(broken).attempt) == (
            "recovery_exhausted",
            1,
        )
        assert not cluster.store.interventions() and not Outages(cluster.store).all()
        desk.switch(fail=None)

        only = held("single")
        assert ending(cluster, start(agent, "single")).status == "success"
        assert "other runs were waiting" in ending(cluster, only).warnings[-1]

        older, newer = held(), held()
        assert ending(cluster, start(agent, "single")).status == "success"
        assert ending(cluster, newer).status == "needs_human"
        assert card_for(operator, older)["kind"] == "stop"


def test_a_worker_claims_no_more_runs_than_it_has_sessions(tmp_path, desk):
    with Cluster(tmp_path, IN_MEMORY, worker_sessions=2) as cluster:
        for name in "abc":
            add_deployment(cluster, desk, name)
        agent, _ = serving(cluster, desk, "--no-worker")
        desk.switch(delay={"ms": 300, "path": "/member"})
        asked = [start(agent, name) for name in "abc" * 2]
        cluster.worker()
        assert {ending(cluster, each).status for each in asked} == {"success"}
        changes = [event for each in asked for event in cluster.store.events(each) if event.type == "state"]
        states = [event.data["state"] for event in sorted(changes, key=lambda event: event.at)]
        assert max(states[:n].count("running") - states[:n].count("done") for n in range(len(states))) <= 2


def under_way(cluster, desk, agent, operator, amount):
    """A transfer that is posted and has no receipt yet, and a look-up that comes after it."""
    run_id = transfer(agent, amount, wait=60).json()["run_id"]
    desk.switch(delay={"ms": 2000, "path": CONFIRM})
    decide(operator, run_id).raise_for_status()
    until(lambda: posted(desk, amount))
    return run_id, start(agent)


def test_runs_under_way_end_by_themselves_after_a_full_disk(tmp_path, desk, disk):
    database = f"sqlite:///{disk}/corebank.db"
    with Cluster(tmp_path, IN_MEMORY, database_url=database, worker_silence_seconds=2) as cluster:
        agent, operator = serving(cluster, desk)
        workflow = sweep(agent, "7.03")
        card_for(operator, workflow)
        written, read = under_way(cluster, desk, agent, operator, "7.02")
        decide(operator, workflow).raise_for_status()
        with full(disk):
            until(lambda: look_up(agent, wait=0).status_code == 503)
            time.sleep(
                6
            )  # This is the fault: it outlasts the receipt, and the silence that a node is allowed.
        desk.switch(delay=None)
        result = ending(cluster, written)
        assert (result.effect, cluster.journal.entry(written).effect) == ("verified", "verified")
        assert result.outputs["confirmation_number"] == desk.records()["transfers"][0]["confirmation"]
        assert ending(cluster, read).status == "success"
        assert (ending(cluster, workflow).effect == "verified") == posted(desk, "7.03")
        until(lambda: not cluster.store.unfinished())
        assert posted(desk, "7.02") == 1


def test_a_restart_of_postgresql_and_a_locked_row_stop_nothing(tmp_path, desk):
    with (
        Postgres() as database,
        Cluster(
            tmp_path, IN_MEMORY, database_url=database.url, worker_silence_seconds=3, step_timeout=120
        ) as cluster,
    ):
        worker = cluster.worker()
        cluster.environment["COREBANK_WORKER_SILENCE_SECONDS"] = "10"  # A busy machine must not look dead.
        agent, operator = serving(cluster, desk, "--no-worker")
        written, read = under_way(cluster, desk, agent, operator, "7.04")
        database.stop("immediate")
        time.sleep(5)  # As above.
        assert database.start()
        assert (ending(cluster, written).effect, posted(desk, "7.04")) == ("verified", 1)
        assert (cluster.journal.unsettled(), ending(cluster, read).status) == ([], "success")

        desk.switch(delay={"ms": 60_000, "path": "/member"})
        lost = [start(agent), start(agent)]
        until(lambda: all(cluster.store.run(each).state == "running" for each in lost))
        worker.kill()
        desk.switch(delay=None)
        assert agent.post(f"/runs/{lost[1]}/cancel").is_success
        with cluster.store.engine.begin() as connection:
            connection.execute(sa.select(runs).where(runs.c.run_id == lost[0]).with_for_update())
            assert ending(cluster, lost[1]).error.code == "cancelled"  # No worker is running.
        cluster.worker()
        assert ending(cluster, lost[0]).status == "success"
