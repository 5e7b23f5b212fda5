"""A database that is older than the evidence does not undo how a run ended."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks.cluster import until
from corebank_agent.capability.deployment import load_deployment
from corebank_agent.control.journal import Journal
from corebank_agent.control.journal_schema import writes
from corebank_agent.evidence.reader import Run as Evidence
from corebank_agent.service import results
from corebank_agent.service.calls import new_row
from corebank_agent.service.machines import move_ended_runs
from corebank_agent.service.node import Node
from corebank_agent.service.sessions import Sessions
from corebank_agent.service.store import Store
from corebank_agent.service.tables import events, runs, sessions, tokens
from corebank_agent.service.tokens import Tokens
from corebank_agent.settings import load_settings
from corebank_agent.sharing import shared
from corebank_agent.sharing.tables import bundles, parts

CANCELLED, INTERRUPTED = "rep-0000000001", "rep-0000000002"


def start(settings, meanwhile=lambda: None):
    async def start_and_stop():
        async with Node(settings, works=False, listens=False).running():
            await asyncio.to_thread(meanwhile)

    asyncio.run(start_and_stop())


@pytest.mark.parametrize("with_storage", [False, True])
def test_a_run_that_was_cancelled_since_the_backup_stays_cancelled(with_storage, request, tmp_path):
    settings = request.getfixturevalue("service") if with_storage else load_settings(home=tmp_path)
    store, where = Store(settings), load_deployment(settings, None, "http://127.0.0.1")
    for run_id in (CANCELLED, INTERRUPTED):
        row = new_row(store.vault, run_id, "site.pay@1.0.0", where, "bot", {"shown": {}, "reason": ""})
        with store.transaction() as connection:
            store.add_run(connection, row | {"queue": "north"})
        by_a_shutdown = results.cancelled("site.pay@1.0.0", run_id, "A shutdown")
        results.put_in_evidence(settings, by_a_shutdown, "abandoned", "automation")
    tables = [runs, events, bundles, parts] if with_storage else [runs, events]
    backup = {table: [dict(row) for row in store.rows(table.select())] for table in tables}

    results.cancel(settings, store, CANCELLED, "ann")
    if with_storage:
        move_ended_runs(shared(settings), Journal(settings))
        settings = request.getfixturevalue("machine")("worker")
    trace = Evidence(tmp_path / ("service" if with_storage else "") / "evidence/replay" / CANCELLED).rows
    with store.transaction() as connection:
        for table in reversed(tables):
            connection.execute(table.delete())
        for table in filter(backup.get, tables):
            connection.execute(table.insert(), backup[table])
    assert store.run(CANCELLED).state == "queued"

    start(settings)
    run = store.run(CANCELLED)
    assert (run.state, run.cancelled_by, run.result.error.code) == ("done", "ann", "cancelled")
    assert store.run(INTERRUPTED).cancelled_by is None
    assert Evidence(settings.evidence_dir / "replay" / CANCELLED).rows[: len(trace)] == trace


def test_a_cancellation_is_corrected_once_the_storage_shows_the_write(service, machine, storage):
    store, where = Store(service), load_deployment(service, None, "http://127.0.0.1")
    row = new_row(store.vault, CANCELLED, "site.pay@1.0.0", where, "bot", {"shown": {}, "reason": ""})
    with store.transaction() as connection:
        store.add_run(connection, row | {"queue": "north"})
    journal = Journal(machine("lost-worker"))
    claim = journal.claim(where.scope, "site.pay", "key", {}, CANCELLED, {})
    claim.intent("pay")
    claim.finish({"effect": "unknown"})
    shared(service).writes.add(vars(journal.check.write_of(CANCELLED)))
    store.change(writes.delete())
    away = storage.rename(storage.with_name("away"))

    def cancel_before_it_is_back():
        results.cancel(service, store, CANCELLED, "ann")
        away.rename(storage)
        until(lambda: store.run(CANCELLED).result.effect == "unknown")

    start(service, cancel_before_it_is_back)
    assert [card.kind for card in store.interventions(state="open")] == ["unknown_effect"]
    assert Evidence(service.evidence_dir / "replay" / CANCELLED).result["effect"] == "unknown"


def test_nodes_keep_each_others_latest_writes(service, machine):
    def add(number):
        shared(machine(f"node-{number % 4}")).writes.add({"run_id": f"rep-{number}", "effect": "verified"})

    with ThreadPoolExecutor(4) as nodes:
        list(nodes.map(add, range(40)))
    stored = shared(service).writes
    assert set(stored.latest()) == {f"rep-{number}" for number in range(40)}
    for number in range(40, 105):
        add(number)
    assert (len(stored.latest()), len(list(stored.run_ids()))) == (100, 105)
    stored.add({"run_id": "rep-104", "effect": "none"})
    assert ("rep-103" in stored.latest(), "rep-104" in stored.latest()) == (True, False)


def test_whoever_was_shut_out_since_the_backup_stays_out(tmp_path):
    settings = load_settings(home=tmp_path)
    known = Tokens(store := Store(settings))
    browsers = Sessions(settings, store, known)
    made = {name: known.create(name, "operator") for name in ("ann", "bob", "cy", "dee")}
    keys = {name: browsers.start_with_token(token) for name, token in made.items()}
    backup = {table: [dict(row) for row in store.rows(table.select())] for table in (tokens, sessions)}
    known.revoke("ann")
    browsers.end("bob", "admin")
    browsers.sign_out(keys["cy"], "cy")
    with store.transaction() as connection:
        for table, rows in backup.items():
            connection.execute(table.delete())
            connection.execute(table.insert(), rows)

    start(settings)
    assert [each.name for each in known.all() if each.state == "live"] == ["bob", "cy", "dee"]
    assert [name for name, key in keys.items() if browsers.holder(key)] == ["dee"]
    rotated = known.create("ann", "operator")
    start(settings)
    assert known.identify(rotated).name == "ann"
