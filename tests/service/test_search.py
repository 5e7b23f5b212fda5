"""Finding runs by keyed hashes, also those that the release stored."""

import sqlite3
import time
from contextlib import closing

import pytest
import sqlalchemy as sa

from benchmarks.cluster import ROOT
from corebank_agent.capability.deployment import load_deployment
from corebank_agent.database import engine_for
from corebank_agent.service import run_search, tables
from corebank_agent.service.calls import new_row
from corebank_agent.service.older_runs import OlderRuns, not_indexed
from corebank_agent.service.store import Store
from corebank_agent.settings import load_settings
from tests.schedules.test_store import copy_tables


def found(store, text, hidden_too=True):
    return [run.run_id for run in store.runs(run_search.matching(store.vault, text, hidden_too=hidden_too))]


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_the_released_store_is_indexed_and_loses_nothing(database, tmp_path, monkeypatch, request):
    monkeypatch.setenv("COREBANK_VAULT_KEY", "0" * 64)
    settings = load_settings(home=tmp_path)
    released = engine_for(settings)
    with closing(sqlite3.connect(released.url.database)) as file:
        file.executescript((ROOT / "tests/fixtures/service-1.sql").read_text())
    if database == "postgresql":
        server = engine_for(load_settings(home=tmp_path, database_url=request.getfixturevalue("postgresql")))
        with server.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            connection.exec_driver_sql("CREATE DATABASE searched")
        settings = load_settings(home=tmp_path, database_url=str(server.url.set(database="searched")))
        copy_tables(released, engine_for(settings))

    monkeypatch.setenv("COREBANK_VAULT_KEY", "1" * 64)
    OlderRuns(Store(settings)).index_some()
    monkeypatch.setenv("COREBANK_VAULT_KEY", "0" * 64)
    store = Store(settings)
    (run,) = store.runs()
    assert (store.engine.dialect.name, run.state, run.inputs["amount"]) == (database, "waiting", "9.00")
    assert (not_indexed(store), found(store, "9")) == (1, [])

    OlderRuns(store).index_some()
    assert not_indexed(store) == 0
    assert [found(store, text) for text in ("$9", "AGENT", run.run_id[:9].upper())] == [[run.run_id]] * 3
    assert found(store, "90") == []

    with store.update(run.run_id) as update:
        call = store.vault.open(update.row["call"])
        update.set(call=store.vault.seal(call | {"inputs": call["inputs"] | {"amount": "90.00"}}))
    assert found(store, "90") == found(store, "9") == [run.run_id]
    with store.update(run.run_id) as update:
        update.set(finished_at=1, effect="none")
    store.prune(time.time())
    assert store.rows(sa.select(tables.run_terms)) == []
    store.engine.dispose()


def test_values_are_found_as_people_write_them_and_none_is_stored_in_clear(tmp_path):
    settings = load_settings(home=tmp_path)
    store, where = Store(settings), load_deployment(settings, None, "http://127.0.0.1")
    shown = {"name": "Zoë  Straße", "amount": "1250.50", "code": "007", "note": "[{ not a table"}
    inputs = {"ssn": "123-45-6789", "scan": {"name": "Scan.pdf"}, "lines": '[{"item": "Ink", "pin": "4321"}]'}
    masked = {"ssn": "[hidden]", "scan": "Scan.pdf", "lines": '[{"item": "Ink", "pin": "[hidden]"}]'}
    call = {"inputs": shown | inputs, "shown": shown | masked, "reason": ""}
    with store.transaction() as connection:
        row = new_row(store.vault, "rep-1", "site.pay@1.0.0", where, "shell:Ada", call)
        store.add_run(connection, row | {"queue": "any"})

    for text in (" zoë STRASSE", "$1,250.5", "007", "scan.PDF", "ink", "SHELL:ada", "[{ not a table"):
        assert found(store, text, hidden_too=False) == ["rep-1"], text
    for text in ("123456789", "123 45 6789", "4321"):
        assert (found(store, text), found(store, text, hidden_too=False)) == (["rep-1"], []), text
    for text in ("7", "1250", "12505", "-1250.5", "zoë", "[hidden]", "%", "rep-%", "\0"):
        assert found(store, text) == [], text
    stored = b"".join(path.read_bytes() for path in settings.state_dir.glob("corebank.db*"))
    assert (b"shell:Ada" in stored, b"123456789" in stored, b"123-45" in stored) == (True, False, False)
