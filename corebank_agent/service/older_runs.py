"""Adds the runs that were stored before there was a search to its index, so that an upgrade need not wait."""

from __future__ import annotations

from contextlib import suppress

import sqlalchemy as sa

from corebank_agent.errors import CorebankError
from corebank_agent.service.run_search import index
from corebank_agent.service.store import Store
from corebank_agent.service.tables import NOT_INDEXED, run_terms, runs

_BATCH = 1000
_WAITING = run_terms.c.digest == NOT_INDEXED


def not_indexed(store: Store) -> int:
    return int(store.rows(sa.select(sa.func.count().label("n")).where(_WAITING))[0]["n"])


class OlderRuns:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._after: str | None = ""

    def index_some(self) -> None:
        if self._after is None:
            return
        store, run_id = self._store, run_terms.c.run_id
        query = sa.select(runs).join(run_terms, run_id == runs.c.run_id).where(_WAITING, run_id > self._after)
        rows, readable = store.rows(query.order_by(run_id).limit(_BATCH)), []
        for row in rows:
            with suppress(CorebankError):  # It is left for a node that has the right key.
                store.vault.open(row["call"])
                readable.append(row)
        if readable:
            with store.transaction(synced=False) as connection:
                index(connection, store.vault, readable)
                done = run_id.in_([row["run_id"] for row in readable])
                connection.execute(run_terms.delete().where(_WAITING, done))
        self._after = rows[-1]["run_id"] if rows else None
