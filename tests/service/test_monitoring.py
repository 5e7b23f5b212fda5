"""Readiness, the log, and the metrics that the example alert rules use."""

import json
import logging
import os
import re
import shutil
import subprocess
import threading
from contextlib import ExitStack
from pathlib import Path

import httpx2
import psycopg
import pytest
import sqlalchemy as sa
from prometheus_client.parser import text_string_to_metric_families
from starlette.testclient import TestClient

from benchmarks.cluster import Cluster, Postgres, until
from benchmarks.troubles import CannotMount, full, small_disk
from corebank_agent.capability.deployment import load_deployment
from corebank_agent.replay.result import Result
from corebank_agent.service import logs, readiness
from corebank_agent.service.app import create_app
from corebank_agent.service.calls import new_row
from corebank_agent.service.node import Node
from corebank_agent.service.outages import Outages
from corebank_agent.settings import load_settings
from tests.service.steps import look_up

DEPLOY = Path(__file__).parents[2] / "deploy"


class Watched:
    """A node that serves, and whose checks the test makes. Its one worker is only a heartbeat."""

    def __init__(self, home, **settings):
        self.node = Node(load_settings(home=home, **settings), works=False)
        self.store = self.node.store
        self.concurrency = 4
        self.node.readiness._concurrency = lambda _: self.concurrency  # Its queues are not open.
        self.store.beat("worker", None)
        self.client = TestClient(create_app(self.node), base_url="http://127.0.0.1")

    def reasons(self, query="", check=True):
        if check:
            self.node.readiness.check()
        answer = self.client.get(f"/v1/ready{query}", headers={"Host": "balancer"})
        codes = [each["code"] for each in answer.json()["reasons"]]
        assert (answer.status_code, answer.json()["status"]) == (
            (503, "not_ready") if codes else (200, "ready")
        )
        assert "north" not in answer.text
        return codes

    def add_run(self, run_id, **values):
        where = load_deployment(self.node.settings, None, "http://127.0.0.1")
        row = new_row(self.store.vault, run_id, "site.rate@1.0.0", where, "ada", {"shown": {}, "reason": ""})
        with self.store.transaction() as connection:
            row = self.store.add_run(connection, row | {"queue": "north", "deployment": "north"})
        with self.store.update(run_id) as update:
            update.set(**values)
        return row

    def metrics(self):
        token = self.node.tokens.create(f"prometheus-{len(self.node.tokens.all())}", "viewer", ())
        text = self.client.get("/v1/metrics", headers={"Authorization": f"Bearer {token}"}).text
        samples = [each for family in text_string_to_metric_families(text) for each in family.samples]
        return {(each.name, *each.labels.values()): each.value for each in samples}


@pytest.fixture
def watched(tmp_path):
    return Watched(tmp_path)


def test_each_reason_comes_and_goes_and_is_logged_once(watched, caplog):
    store = watched.store
    assert watched.reasons() == []
    store.forget_worker("worker")
    assert watched.reasons() == watched.reasons() == ["no_worker"]
    assert watched.reasons("?exclude=no_worker") == []
    assert watched.client.get("/v1/health").json() == {"status": "ok"}
    store.beat("worker", None)

    row = watched.add_run("rep-1", state="waiting", worker="worker")
    watched.add_run("rep-2", state="waiting")  # An approval waits with no session.
    watched.add_run("wor-3", state="waiting", worker="worker")
    assert watched.reasons() == []
    watched.add_run("rep-4", state="waiting", worker="worker")
    with store.transaction() as connection:
        Outages(store).pause(connection, row, "HTTP 503")
    assert watched.reasons() == ["sessions_held", "deployment_paused"]
    seen = watched.metrics()
    assert (seen["corebank_sessions",], seen["corebank_sessions_held",]) == (2, 2)
    assert (seen["corebank_not_ready", "sessions_held"], seen["corebank_not_ready", "no_worker"]) == (1, 0)
    assert ("corebank_deployment_paused_seconds", "north") in seen

    Outages(store).resume("north")
    store.beat("another", None)
    watched.concurrency = 2
    assert watched.reasons() == ["sessions_held"]
    watched.concurrency = 3
    assert watched.reasons() == []
    watched.node.draining = True
    assert watched.reasons(check=False) == ["draining"]
    logged = [each.fields for each in caplog.records if each.name == readiness.__name__]
    assert sorted((each["reason"], each["event"]) for each in logged) == [
        (reason, event)
        for reason in ("deployment_paused", "no_worker", "sessions_held")
        for event in ("not_ready", "recovered")
    ]
    assert {"event": "not_ready", "reason": "deployment_paused", "detail": "north"} in logged


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_failing_credentials_last_until_that_deployment_answers(database, tmp_path, request, caplog):
    def end(run_id, status, code=None, **values):
        watched.add_run(run_id, **values)
        error = code and {"code": code, "message": "No."}
        with watched.store.update(run_id) as update:
            update.finish(Result(status=status, capability="site.rate", run_id=run_id, error=error))
        return watched.reasons()

    settings = {}
    if database == "postgresql":
        url = request.getfixturevalue("postgresql")
        with psycopg.connect(url, autocommit=True) as server:
            server.execute("CREATE DATABASE credentials_test")
        settings["database_url"] = url.removesuffix("postgres") + "credentials_test"
    watched = Watched(tmp_path, **settings)
    assert end("rep-1", "failed", "sign_on_refused", created_at=1) == []
    assert end("rep-2", "failed", "policy_denied") == []
    assert end("rep-3", "failed", "sign_on_refused") == ["credentials_failing"]
    assert end("rep-4", "failed", "policy_denied") == ["credentials_failing"]
    assert end("rep-5", "success", queue="south") == ["credentials_failing"]
    assert end("rep-6", "business_outcome") == []
    assert end("rep-7", "failed", "secret_unavailable") == ["credentials_failing"]
    assert watched.metrics()["corebank_not_ready", "credentials_failing"] == 1
    details = [each.fields.get("detail") for each in caplog.records if each.name == readiness.__name__]
    assert details == ["north: sign_on_refused", None, "north: secret_unavailable"]


def test_a_full_disk_here_or_on_a_worker_with_a_home_of_its_own(watched, tmp_path):
    settings = watched.node.settings
    settings.min_free_mb = 10**12
    assert watched.reasons() == ["database_full", "evidence_unwritable"]
    settings.min_free_mb = 0
    assert watched.reasons() == []

    (tmp_path / "apart").mkdir()
    (tmp_path / "apart/evidence").write_text("A file is in the folder's place.")
    readiness.Readiness(load_settings(home=tmp_path / "apart"), watched.store, "worker", len).check()
    assert watched.reasons() == ["evidence_unwritable"]
    watched.store.beat("another", None)
    watched.store.forget_worker("worker")
    assert watched.reasons() == []


def test_postgresql_that_takes_no_write_or_no_connection(postgresql, tmp_path):
    def become(change):
        with psycopg.connect(postgresql, autocommit=True) as server:
            server.execute(f"ALTER DATABASE ready_test {change}")
        watched.store.engine.dispose()

    with psycopg.connect(postgresql, autocommit=True) as server:
        server.execute("CREATE DATABASE ready_test")
    watched = Watched(tmp_path, database_url=postgresql.removesuffix("postgres") + "ready_test")
    assert watched.reasons() == []
    assert watched.metrics()["corebank_sessions",] == 2
    become("SET temp_file_limit = 0")
    assert watched.reasons() == []
    become("SET default_transaction_read_only = on")
    assert watched.reasons() == ["database_unavailable"]
    become("ALLOW_CONNECTIONS false")
    assert watched.reasons() == ["database_unavailable"]
    become("ALLOW_CONNECTIONS true")
    become("RESET ALL")
    assert watched.reasons() == []
    watched.store.engine.dispose()


@pytest.mark.campaign
def test_a_disk_that_is_really_full(postgresql, tmp_path):
    with ExitStack() as stack:
        try:
            disk = stack.enter_context(small_disk(4))
        except CannotMount as why:
            pytest.skip(str(why))
        # Only its temporary files are on that disk, since a full write-ahead log may stop the server.
        url = stack.enter_context(Postgres()).url
        (disk / "space").mkdir()
        shutil.chown(disk / "space", "postgres")
        with psycopg.connect(url, autocommit=True) as server:
            server.execute(f"CREATE TABLESPACE small LOCATION '{disk}/space'")
            server.execute("ALTER DATABASE postgres SET temp_tablespaces = small")
        (tmp_path / "evidence").symlink_to(disk)
        watched = Watched(tmp_path, database_url=url, min_free_mb=0)
        stack.callback(watched.store.engine.dispose)
        assert watched.reasons() == []
        with full(disk):
            assert watched.reasons() == ["database_full", "evidence_unwritable"]
        assert watched.reasons() == []


def test_a_database_that_hangs(watched, monkeypatch):
    asked, answers = threading.Event(), threading.Event()
    sa.event.listen(
        watched.store.engine, "before_cursor_execute", lambda *_: asked.set() or (answers.wait(60) and None)
    )
    monkeypatch.setattr(readiness, "STALE_SECONDS", -1)
    (checking := threading.Thread(target=watched.node.readiness.check)).start()
    assert asked.wait(60)
    assert watched.reasons(check=False) == ["database_unavailable"]
    answers.set()
    checking.join()
    assert watched.reasons(check=False) == []


def test_the_alert_rules_use_only_metrics_and_labels_that_exist(watched):
    watched.store.beat(watched.node.host.id, None)
    watched.node.machines.backlog = lambda: 0  # as with storage
    with watched.store.transaction() as connection:
        Outages(watched.store).pause(connection, {"queue": "north", "deployment": "north"}, "HTTP 503")
    watched.add_run("rep-1")
    with watched.store.update("rep-1") as update:
        update.finish(Result(status="needs_human", capability="site.rate", run_id="rep-1", effect="unknown"))
    watched.reasons()
    seen, rules = watched.metrics(), (DEPLOY / "alerts.yml").read_text()
    assert seen["corebank_intervention_age_seconds", "unknown_effect"] != 0
    for name, values in re.findall(r'(corebank_\w+)(?:\{\w+[=!~]+"(.*?)")?', rules):
        assert any(key[0] == name and (not values or {*values.split("|")} & {*key}) for key in seen), name


@pytest.mark.skipif(not shutil.which("promtool"), reason="Prometheus is not installed.")
def test_the_alert_rules_fire_when_they_should():
    done = subprocess.run(["promtool", "test", "rules", DEPLOY / "alerts.test.yml"], capture_output=True)
    assert done.returncode == 0, done.stderr


@pytest.fixture
def piped():
    """A logger whose lines go to a pipe, and a function that empties the pipe."""
    reader, writer = os.pipe()
    os.set_blocking(reader, False)
    with os.fdopen(reader, "rb") as source, os.fdopen(writer, "w") as sink:
        logger = logging.Logger("corebank_agent.test")  # noqa: LOG001 - apart from pytest's handlers
        logger.addHandler(logs._Handler(sink))
        yield logger, lambda: source.read().decode()


@pytest.mark.parametrize("as_json", [False, True])
def test_a_line_holds_no_exceptions_text_and_forges_no_other_line(piped, as_json):
    (logger, read), typed = piped, "hunter2"
    logger.handlers[0].setFormatter(logs._Formatter(as_json=as_json))
    try:
        try:
            {}[typed]
        except KeyError as error:
            raise ValueError(typed) from error
    except ValueError:
        logger.exception("The schedule %s failed.", "a\nINFO forged")
    logger.name = "asyncio"
    logger.error("Task exception was never retrieved\nfuture: <Task exception=ValueError(%r)>", typed)
    text = read()
    assert typed not in text
    assert "\nINFO" not in text
    assert all(each in text for each in ("KeyError", "ValueError", "test_monitoring.py", "never retrieved"))
    if as_json:
        assert [json.loads(line)["level"] for line in text.splitlines()] == ["error", "error"]


def test_a_log_that_nobody_reads_stops_nothing(piped):
    logger, read = piped
    logger.handlers[0].setFormatter(logs._Formatter(as_json=True))
    for _ in range(20_000):
        logger.info("A run ended.")
    kept = len(read().splitlines())
    logger.info("Another.")
    assert json.loads(read())["dropped"] == 20_000 - kept > 0


@pytest.mark.browser
@pytest.mark.campaign
def test_a_real_service_becomes_ready_and_logs_json_with_no_values(tmp_path, desk):
    with Cluster(tmp_path, log_format="json") as cluster:
        server = cluster.serve("--no-worker", "--base-url", desk.url)
        first = httpx2.get(f"{cluster.url}/v1/ready", trust_env=False).json()
        assert [each["code"] for each in first["reasons"]] == ["no_worker"]
        worker, agent = cluster.worker(), cluster.client("agent")
        until(lambda: agent.get("/ready").status_code == 200)
        result = look_up(agent, "67890", wait=120).json()
        until(lambda: "run_ended" in worker.log.read_text())
        text = worker.log.read_text()
        (ended,) = [json.loads(line) for line in text.splitlines() if "run_ended" in line]
        assert (ended["run_id"], ended["status"], ended["effect"]) == (result["run_id"], "success", "none")
        text = (text + server.log.read_text()).replace(result["run_id"], "")
        for value in ("teller1", "demo-pass-1", '"67890"', result["outputs"]["savings_balance"]):
            assert value not in text
