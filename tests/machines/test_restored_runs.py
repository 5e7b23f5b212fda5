"""A database that is older than the evidence does not undo how a run ended."""

import asyncio

import pytest

from corebank_agent.capability.deployment import load_deployment
from corebank_agent.control.journal import Journal
from corebank_agent.evidence.reader import Run as Evidence
from corebank_agent.service import results
from corebank_agent.service.calls import new_row
from corebank_agent.service.machines import move_ended_runs
from corebank_agent.service.node import Node
from corebank_agent.service.store import Store
from corebank_agent.service.tables import events, runs
from corebank_agent.settings import load_settings
from corebank_agent.sharing import shared
from corebank_agent.sharing.tables import bundles, parts

CANCELLED, INTERRUPTED = "rep-0000000001", "rep-0000000002"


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

    async def start_and_stop():
        async with Node(settings, works=False, listens=False).running():
            pass

    asyncio.run(start_and_stop())
    run = store.run(CANCELLED)
    assert (run.state, run.cancelled_by, run.result.error.code) == ("done", "ann", "cancelled")
    assert store.run(INTERRUPTED).cancelled_by is None
    assert Evidence(settings.evidence_dir / "replay" / CANCELLED).rows[: len(trace)] == trace
