"""The database that every node shares: runs, their events and interventions, and the nodes' heartbeats."""

from __future__ import annotations

import asyncio
import base64
import json
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from corebank_agent.database import engine_for, migrate, translated_errors
from corebank_agent.errors import CorebankError
from corebank_agent.replay.sensitive import MASK
from corebank_agent.service import logs, run_search, tables
from corebank_agent.service.models import RUN_KINDS, Event, Intervention, Json, NodeInfo, Owner, Run, kind_of
from corebank_agent.service.run_update import RunUpdate
from corebank_agent.service.tables import events, interventions, runs, workers
from corebank_agent.settings import Settings
from corebank_agent.vault import Vault

POLL_SECONDS = 0.1
LOCK_SECONDS = 30
NO_PARENT = "none"
"""As the filter `parent`, it leaves out the calls that workflows have made."""

# These are built once, because every call uses them and building one takes longer than running it.
_THIS_RUN = runs.c.run_id == sa.bindparam("id")
_READ = sa.select(runs).where(_THIS_RUN)
# An update locks the row on both databases, which SELECT FOR UPDATE does not.
_LOCK = runs.update().where(_THIS_RUN).values(last_event=runs.c.last_event).returning(runs)
_INSERT: dict[str, Any] = {"sqlite": sqlite.insert, "postgresql": postgresql.insert}
_ADD = {name: insert(runs).on_conflict_do_nothing().returning(runs) for name, insert in _INSERT.items()}
_INTERVENTIONS = (
    sa.select(*(column for column in interventions.c if column.name != "picture"))
    .add_columns(
        interventions.c.picture.is_not(None).label("has_picture"), *runs.c["capability", "caller", "call"]
    )
    .join(runs, runs.c.run_id == interventions.c.run_id)
    .order_by(interventions.c.created_at.desc())
)
_ORDER = (runs.c.created_at, runs.c.run_id)

_T = TypeVar("_T")
Watcher = tuple[asyncio.AbstractEventLoop, asyncio.Queue[dict[str, Any]]]


class UnsyncedSqlite(sqlite3.Connection):
    """A connection whose commits do not wait for the disk.

    They survive a crash of the process, and reach the disk with the next commit of an ordinary connection.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.execute("PRAGMA synchronous=NORMAL")


class Store:
    """Its methods block, so async code calls them through `asyncio.to_thread`."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.engine = self._unsynced = engine_for(settings)
        self.vault = Vault(settings)
        migrate(self.engine, "service", tables.MIGRATIONS)
        if self.engine.dialect.name == "sqlite":
            options = {"factory": UnsyncedSqlite, "timeout": 30}
            self._unsynced = sa.create_engine(self.engine.url, hide_parameters=True, connect_args=options)
        self._silence_seconds = settings.worker_silence_seconds
        self.patience = settings.worker_silence_seconds
        """For how many seconds `retried` waits for the database."""
        self._watchers: dict[str, set[Watcher]] = {}

    @contextmanager
    def transaction(
        self, *, synced: bool = True, lock_seconds: float = LOCK_SECONDS
    ) -> Iterator[sa.Connection]:
        """A worker's own progress need not be `synced`: losing it is the same as losing the worker."""
        with translated_errors(), (self.engine if synced else self._unsynced).begin() as connection:
            if self.engine.dialect.name == "postgresql":
                limit_waits(connection, self._silence_seconds, lock_seconds)
            yield connection

    @contextmanager
    def update(
        self,
        run_id: str,
        attempt: int | None = None,
        *,
        synced: bool = True,
        lock_seconds: float = LOCK_SECONDS,
    ) -> Iterator[RunUpdate]:
        """Lock a run for one transaction. With `attempt`, refuse a worker that no longer holds the run."""
        with self.transaction(synced=synced, lock_seconds=lock_seconds) as connection:
            row = connection.execute(_LOCK, {"id": run_id}).mappings().first()
            if row is None:
                raise no_run(run_id)
            if attempt is not None and (row["attempt"] != attempt or row["worker"] is None):
                raise CorebankError("fenced", f"This worker no longer holds run {run_id}.")
            update = RunUpdate(connection, self.vault, dict(row))
            yield update
            update.save()
            if update.row["call"] != row["call"] and kind_of(run_id) == "replay":  # It may have been edited.
                run_search.index(connection, self.vault, [update.row])
        logs.run_changed(row, update.row, update.result)
        for loop, rows in tuple(self._watchers.get(run_id, ())):
            loop.call_soon_threadsafe(rows.put_nowait, update.row)

    async def retried(self, step: Callable[..., _T], *arguments: Any) -> _T:
        """Repeat a blocking step through an outage of the database, so that no result is dropped.

        It keeps no thread between tries, since heartbeats and requests need the same few.
        """
        started = time.monotonic()
        while True:
            try:
                return await asyncio.to_thread(step, *arguments)
            except CorebankError as error:
                if error.code != "store_unavailable" or time.monotonic() - started > self.patience:
                    raise
            await asyncio.sleep(0.5)

    def add_run(self, connection: sa.Connection, row: Json) -> Json | None:
        """Insert a run as queued for its first attempt. Returns None if another run holds its `claim`."""
        first = {"state": "queued", "owner": "automation", "epoch": 1, "attempt": 1, "last_event": 1}
        added = connection.execute(_ADD[connection.dialect.name], row | first).mappings().first()
        if added is None:
            return None
        update = RunUpdate(connection, self.vault, {**added, "last_event": 0})
        update.hand_to("automation", "queued")
        update.save_events()
        run_search.index(connection, self.vault, [added])
        return update.row

    @contextmanager
    def watch(self, run_id: str) -> Iterator[asyncio.Queue[dict[str, Any]]]:
        """The run's row, after each change that this process makes to it."""
        watcher: Watcher = (asyncio.get_running_loop(), asyncio.Queue())
        self._watchers.setdefault(run_id, set()).add(watcher)
        try:
            yield watcher[1]
        finally:
            self._watchers[run_id].discard(watcher)
            if not self._watchers[run_id]:
                del self._watchers[run_id]

    async def changed(self, run_id: str) -> None:
        """Return when the run may have changed."""
        with self.watch(run_id) as rows, suppress(TimeoutError):
            await asyncio.wait_for(rows.get(), POLL_SECONDS)

    def rows(self, query: sa.Executable, **parameters: Any) -> Sequence[sa.RowMapping]:
        with translated_errors(), self.engine.connect() as connection:
            return connection.execute(query, parameters).mappings().all()

    def change(self, statement: sa.UpdateBase, *, synced: bool = True) -> bool:
        """Execute one statement, and return whether it changed any row."""
        with self.transaction(synced=synced) as connection:
            return connection.execute(statement).rowcount > 0

    def _row(self, run_id: str) -> sa.RowMapping:
        for row in self.rows(_READ, id=run_id):
            return row
        raise no_run(run_id)

    def run(self, run_id: str) -> Run:
        return self.view(self._row(run_id))

    def call(self, run_id: str) -> Json:
        """What was asked of the run, decrypted. Its keys depend on the kind of run."""
        return dict(self.vault.open(self._row(run_id)["call"]))

    def unfinished(self) -> list[str]:
        return [row["run_id"] for row in self.rows(sa.select(runs.c.run_id).where(tables.UNFINISHED))]

    def view(self, row: Any) -> Run:
        call = self.vault.open(row["call"])
        result = row["result"] and self.vault.open(row["result"])
        derived = {"kind": kind_of(row["run_id"]), "inputs": call["shown"], "reason": call["reason"]}
        return Run.model_validate({**row, **derived, "result": result})

    def runs(
        self,
        *conditions: sa.ColumnElement[bool],
        limit: int = 50,
        before: str | None = None,
        since: float | None = None,
        **equal: str | None,
    ) -> list[Run]:
        """Newest first. `before` is a run's id; `equal` filters on `kind`, and on any column."""
        query = sa.select(runs).where(*conditions).order_by(*map(sa.desc, _ORDER)).limit(limit)
        if kind := equal.pop("kind", None):
            query = query.where(*(runs.c.run_id.startswith(at) for at in RUN_KINDS if RUN_KINDS[at] == kind))
        if equal.get("parent") == NO_PARENT:
            query, equal["parent"] = query.where(runs.c.parent.is_(None)), None
        if since is not None:
            query = query.where(runs.c.created_at >= since)
        if before is not None:
            mark = runs.alias()
            at = sa.select(mark.c.created_at).where(mark.c.run_id == before).scalar_subquery()
            query = query.where(sa.tuple_(*_ORDER) < sa.tuple_(at, sa.literal(before)))
        return [self.view(row) for row in self.rows(query.where(*_matching(runs, equal)))]

    def events(self, run_id: str, after: int = 0) -> list[Event]:
        query = sa.select(events).where(events.c.run_id == run_id, events.c.seq > after)
        rows = self.rows(query.order_by(events.c.seq).limit(1000))
        return [Event.model_validate({**row, "data": json.loads(row["data"])}) for row in rows]

    def set_owner(
        self, run_id: str, owner: Owner, attempt: int, epoch: int | None = None, person: str | None = None
    ) -> None:
        """Record whose turn it is in a run that has a session. It is `waiting` unless automation has it."""
        with self.update(run_id, attempt) as update:
            update.hand_to(owner, "running" if owner == "automation" else "waiting", epoch, person)

    def answer(self, intervention_id: str, by: str, answer: str, note: str = "") -> None:
        """Answer an open intervention. The answer is stored, so it must not be a secret."""
        with self.update(self.intervention(intervention_id).run_id) as update:
            update.answer(intervention_id, by, answer, note)

    def intervention(self, intervention_id: str) -> Intervention:
        for found in self.interventions(id=intervention_id):
            return found
        raise CorebankError("intervention_not_found", f"There is no intervention {intervention_id}.")

    def interventions(
        self, *conditions: sa.ColumnElement[bool], limit: int = 200, offset: int = 0, **equal: str | None
    ) -> list[Intervention]:
        """Newest first. `equal` filters on columns."""
        query = (
            _INTERVENTIONS.where(*conditions, *_matching(interventions, equal)).limit(limit).offset(offset)
        )
        return [*map(self._intervention, self.rows(query))]

    def _intervention(self, row: sa.RowMapping) -> Intervention:
        """Every kind names the inputs. An approval has its own, which may since have been edited."""
        detail, answers, call = (self.vault.open(row[key]) for key in ("detail", "answers", "call"))
        hidden = {name: text for name, text in call["shown"].items() if text == MASK}
        detail["inputs"] = detail.get("inputs", call["shown"]) | hidden
        return Intervention(**{**row, "detail": detail, "answers": answers})

    def picture(self, intervention_id: str) -> bytes | None:
        found = self.rows(sa.select(interventions.c.picture).where(interventions.c.id == intervention_id))
        sealed = found[0]["picture"] if found else None
        return base64.b64decode(self.vault.open(sealed)) if sealed else None

    def prune(self, before: float) -> None:
        """Forget runs that ended before then, but no unsettled write. Their keys stay in the journal.

        A workflow's calls are kept for as long as its own run is.
        """
        parents = runs.alias()
        old = sa.select(runs.c.run_id).where(runs.c.finished_at < before, runs.c.effect != "unknown")
        old = old.where(~sa.exists().where(parents.c.run_id == runs.c.parent))
        while ids := [row["run_id"] for row in self.rows(old.limit(500))]:
            with self.transaction() as connection:
                for table in (events, interventions, tables.workflow_rows, tables.run_terms, runs):
                    connection.execute(table.delete().where(table.c.run_id.in_(ids)))

    def nodes(self) -> list[NodeInfo]:
        return [NodeInfo.model_validate(dict(row)) for row in self.rows(sa.select(workers))]

    def node(self, node_id: str | None) -> NodeInfo | None:
        return next((each for each in self.nodes() if each.id == node_id), None)

    def workers(self) -> list[NodeInfo]:
        return [each for each in self.nodes() if not each.id.startswith(tables.NOT_A_WORKER)]

    def beat(self, worker_id: str, address: str | None) -> None:
        values = {"address": address, "seen_at": time.time()}
        upsert = _INSERT[self.engine.dialect.name](workers).values(id=worker_id, **values)
        self.change(upsert.on_conflict_do_update(index_elements=["id"], set_=values), synced=False)

    def forget_worker(self, worker_id: str, lock_seconds: float = LOCK_SECONDS) -> None:
        with self.transaction(lock_seconds=lock_seconds) as connection:
            connection.execute(workers.delete().where(workers.c.id == worker_id))


def limit_waits(connection: sa.Connection, idle_seconds: float, lock_seconds: float) -> None:
    """On PostgreSQL, a worker that freezes in a transaction must lose its locks along with its runs."""
    connection.exec_driver_sql(
        f"SET LOCAL idle_in_transaction_session_timeout = {int(idle_seconds * 1000)}; "
        f"SET LOCAL lock_timeout = {int(lock_seconds * 1000)}"
    )


def _matching(table: sa.Table, equal: dict[str, str | None]) -> list[sa.ColumnElement[bool]]:
    return [table.c[name] == value for name, value in equal.items() if value is not None]


def no_run(run_id: str) -> CorebankError:
    return CorebankError("run_not_found", f"There is no run {run_id}.")
