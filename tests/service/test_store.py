"""The store and the worker's rules, without a browser."""

import base64
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import psycopg
import pytest
import sqlalchemy as sa

from corebank_agent.capability.deployment import load_deployment
from corebank_agent.capability.seal import load_capability
from corebank_agent.control.journal import Journal
from corebank_agent.errors import CorebankError
from corebank_agent.replay.result import Result
from corebank_agent.service import tables
from corebank_agent.service.api.metrics import metrics
from corebank_agent.service.calls import checked_inputs, new_row, remove_uploads, request_for
from corebank_agent.service.console.summaries import history
from corebank_agent.service.host import Host
from corebank_agent.service.models import Principal
from corebank_agent.service.node import Node
from corebank_agent.service.results import end_lost
from corebank_agent.service.store import Store
from corebank_agent.service.tokens import Tokens
from corebank_agent.settings import load_settings

FIXTURES = Path(__file__).parent.parent / "fixtures"
PAY_BILL = load_capability(FIXTURES / "capability-format-1.yaml")
INPUTS = {"account": "12", "amount": "5.00", "speed": "Standard"}


@pytest.fixture
def first_schema(tmp_path, monkeypatch):
    """A store as version 1 left it, with one run that waits for approval."""
    monkeypatch.setenv("COREBANK_VAULT_KEY", "0" * 64)
    settings = load_settings(home=tmp_path)
    with closing(sqlite3.connect(settings.state_dir / "corebank.db")) as database:
        database.executescript((FIXTURES / "service-1.sql").read_text())
    return Store(settings)


def test_a_store_of_the_first_schema_is_read_and_has_every_column(first_schema):
    (run,) = first_schema.runs()
    (card,) = first_schema.interventions(state="open")
    assert (run.state, run.inputs["amount"], card.run_id, card.kind) == (
        "waiting",
        "9.00",
        run.run_id,
        "approval",
    )
    assert [token.name for token in Tokens(first_schema).all()] == ["admin", "agent"]
    stored = sa.inspect(first_schema.engine)
    for table in tables.metadata.sorted_tables:
        assert {column["name"] for column in stored.get_columns(table.name)} == set(table.c.keys())


def test_a_page_of_runs_goes_on_after_a_run_of_the_same_moment(first_schema):
    (run,) = first_schema.runs()
    (row,) = first_schema.rows(sa.select(tables.runs))
    with first_schema.transaction() as connection:
        first_schema.add_run(connection, {**row, "run_id": "rep-0", "claim": None})
    assert [each.run_id for each in first_schema.runs(before=run.run_id)] == ["rep-0"]
    assert first_schema.runs(before="rep-0") == []


def test_an_earlier_attempt_cannot_change_a_run(first_schema):
    (run,) = first_schema.runs()
    with first_schema.update(run.run_id) as update:
        update.set(attempt=2, worker="successor")
    with pytest.raises(CorebankError, match="no longer holds"):
        first_schema.set_owner(run.run_id, "person", attempt=1, person="ana")
    first_schema.set_owner(run.run_id, "person", attempt=2, person="ben")
    assert first_schema.run(run.run_id).person == "ben"


def test_a_change_uses_no_pipeline_in_which_postgresql_would_let_a_stalled_worker_keep_its_lock(first_schema):
    (run,) = first_schema.runs()
    styles = set()

    @sa.event.listens_for(first_schema.engine, "before_cursor_execute")
    def note(connection, cursor, statement, parameters, context, many):
        styles.add(context.execute_style.name)

    with first_schema.update(run.run_id) as update:
        for n in range(3):
            update.event("ledger", n=n)
    assert "EXECUTEMANY" not in styles
    assert "INSERTMANYVALUES" in styles
    assert [event.data for event in first_schema.events(run.run_id)[-3:]] == [{"n": n} for n in range(3)]


@pytest.mark.parametrize(("effect", "left"), [(None, 1), ("unknown", 1), ("verified", 0)])
def test_pruning_spares_runs_that_wait_and_unsettled_writes(first_schema, effect, left):
    (run,) = first_schema.runs()
    if effect:
        with first_schema.update(run.run_id) as update:
            update.finish(
                Result(status="success", capability=run.capability, run_id=run.run_id, effect=effect)
            )
    first_schema.prune(time.time() - 60)
    assert len(first_schema.runs()) == 1
    first_schema.prune(time.time() + 60)
    assert (len(first_schema.runs()), bool(first_schema.events(run.run_id))) == (left, bool(left))


def test_a_lost_discovery_whose_write_is_settled_as_made_is_still_no_success(tmp_path):
    settings, run_id = load_settings(home=tmp_path), "dis-0123456789abcdef"
    node, journal = Node(settings, works=False, one_run=True), Journal(settings)
    where, call = load_deployment(settings, None, "http://127.0.0.1"), {"shown": {}, "reason": ""}
    with node.store.transaction() as connection:
        row = new_row(node.store.vault, run_id, "site.pay", where, "ada", call)
        node.store.add_run(connection, row | {"queue": tables.PINNED + "gone"})
    journal.claim(where.scope, "site.pay", None, {}, run_id, {"capability": "site.pay"}).intent("click_post")
    end_lost(settings, node.store, journal, run_id)

    (unknown,) = node.store.interventions(kind="unknown_effect")
    node.decisions.settle(Principal("ann", "operator"), unknown.id, "verified", "It is in the history.")
    result = node.store.run(run_id).result
    assert (result.status, result.effect) == ("needs_human", "verified")
    assert b"site.pay" not in metrics(node).body
    assert not any(day["statuses"] for day in history(node.store, 0))


def test_a_worker_is_counted_whatever_its_machine_is_called(first_schema, tmp_path, monkeypatch):
    monkeypatch.setattr("socket.gethostname", lambda: "host-01")
    worker, other = (Host(load_settings(home=tmp_path), first_schema, works=works) for works in (True, False))
    for host in (worker, other):
        first_schema.beat(host.id, None)
    assert [each.id for each in first_schema.workers() if "host-01" in each.id] == [worker.id]


@pytest.mark.parametrize(
    "invoice",
    [
        __file__,
        {"path": __file__},
        {"name": __file__, "content": ""},
        {"name": "../up.pdf", "content": ""},
        {"name": "..", "content": ""},
        {"name": "a\\b.pdf", "content": ""},
        {"name": "a\0.pdf", "content": ""},
        {"name": "a" * 300, "content": ""},
        {"name": "a.pdf", "content": "not base64!"},
        {"name": "a.pdf", "content": 7},
    ],
    ids=range(10),
)
def test_a_file_input_is_never_a_path(invoice):
    with pytest.raises(CorebankError, match=r"^invoice: "):
        checked_inputs(PAY_BILL, INPUTS | {"invoice": invoice})


def test_a_file_input_reaches_the_replayer_under_its_name_and_is_removed(tmp_path):
    settings = load_settings(home=tmp_path)
    invoice = {"name": "März 2003.pdf", "content": base64.encodebytes(b"\0pdf" * 40).decode()}
    call = dict.fromkeys(("capability", "base_url", "deployment", "idempotency_key", "dry_run", "caller"))
    call["inputs"] = checked_inputs(PAY_BILL, INPUTS | {"invoice": invoice})
    path = Path(request_for(settings, "rep-1", call).inputs["invoice"])
    assert (path.name, path.read_bytes()) == ("März 2003.pdf", b"\0pdf" * 40)
    remove_uploads(settings, "rep-1")
    assert not path.exists()


def test_heartbeats_paging_and_metrics_work_on_postgresql(postgresql, tmp_path, monkeypatch):
    monkeypatch.setenv("COREBANK_VAULT_KEY", "0" * 64)
    with psycopg.connect(postgresql, autocommit=True) as server:  # Other tests share its first database.
        server.execute("CREATE DATABASE store_test")
    url = postgresql.removesuffix("postgres") + "store_test"
    node = Node(load_settings(home=tmp_path, database_url=url), works=False, one_run=True)
    store, where = node.store, load_deployment(node.settings, None, "http://127.0.0.1")
    for run_id, status in (("rep-1", "success"), ("rep-2", "failed")):
        store.beat("a-worker", run_id)
        row = new_row(store.vault, run_id, "site.rate@1.0.0", where, "ada", {"shown": {}, "reason": ""})
        with store.transaction() as connection:
            store.add_run(connection, row | {"queue": "any"})
        with store.update(run_id) as update:
            update.finish(Result(status=status, capability="site.rate@1.0.0", run_id=run_id))
    assert store.node("a-worker").address == "rep-2"
    assert [run.run_id for run in store.runs(before="rep-2")] == ["rep-1"]
    counted = [line for line in metrics(node).body.splitlines() if line.startswith(b"corebank_runs_total")]
    assert [line.endswith(b" 1.0") for line in counted] == [True, True]
    assert sum(sum(day["statuses"].values()) for day in history(store, 0)) == 2
    store.engine.dispose()
