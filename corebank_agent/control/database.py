"""The store: SQLite under the home, or PostgreSQL, with a schema version for each component."""

from __future__ import annotations

import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa
from sqlalchemy.exc import ArgumentError, SQLAlchemyError

from corebank_agent.errors import CorebankError

if TYPE_CHECKING:
    from corebank_agent.settings import Settings

Migration = Callable[[sa.Connection], object]

_BUSY_SECONDS = 30
_MIGRATION_LOCK = int.from_bytes(b"corebank")

_versions = sa.Table(
    "corebank_schema",
    sa.MetaData(),
    sa.Column("component", sa.Text, primary_key=True),
    sa.Column("version", sa.Integer, nullable=False),
)


def engine_for(settings: Settings) -> sa.Engine:
    """One engine for each database in a process. A commit on it is on the disk when it returns."""
    with translated_errors():
        url = _url(settings)
        engine = _engine(url)
        if url.get_backend_name() == "sqlite" and not (path := Path(url.database or "")).exists():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            engine.dispose()
        return engine


def migrate(engine: sa.Engine, component: str, steps: Sequence[Migration]) -> None:
    """Apply the steps that this database lacks, all or none. Steps are only ever added, at the end."""
    with translated_errors(), engine.connect() as connection:
        if _version(connection, component) == len(steps):
            return
        connection.rollback()
        if engine.dialect.name == "sqlite":
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        else:
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
        _versions.create(connection, checkfirst=True)
        version = _version(connection, component)
        if version > len(steps):
            raise CorebankError(
                "store_too_new",
                f"The {component} store has schema version {version}, and this version of corebank-agent "
                f"knows {len(steps)}. Upgrade corebank-agent.",
            )
        for step in steps[version:]:
            step(connection)
        connection.execute(_versions.delete().where(_versions.c.component == component))
        connection.execute(_versions.insert().values(component=component, version=len(steps)))
        connection.commit()


@contextmanager
def translated_errors() -> Iterator[None]:
    """Only the driver's first line is kept: the rest can quote a statement's values."""
    try:
        yield
    except (SQLAlchemyError, sqlite3.Error, OSError) as error:
        cause = str(getattr(error, "orig", None) or error).partition("\n")[0]
        raise CorebankError("store_unavailable", f"The database cannot be used: {cause}") from None


def _url(settings: Settings) -> sa.URL:
    if not settings.database_url:
        return sa.URL.create("sqlite", database=str(settings.state_dir / "corebank.db"))
    try:
        url = sa.make_url(settings.database_url)
    except (ArgumentError, ValueError):
        url = sa.URL.create("unknown")
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return url
    message = "COREBANK_DATABASE_URL must look like postgresql://user:password@host/database."
    raise CorebankError("database_url_invalid", message)


@lru_cache(maxsize=8)
def _engine(url: sa.URL) -> sa.Engine:
    if url.get_backend_name() == "sqlite":
        engine = sa.create_engine(url, hide_parameters=True, connect_args={"timeout": _BUSY_SECONDS})
        sa.event.listen(engine, "connect", _prepare_sqlite)
    else:
        waits = {"connect_timeout": url.query.get("connect_timeout", 10)}
        engine = sa.create_engine(url, hide_parameters=True, pool_pre_ping=True, connect_args=waits)
    return engine


def _prepare_sqlite(connection: Any, _record: object) -> None:
    connection.execute("PRAGMA synchronous=FULL")
    connection.execute("PRAGMA fullfsync=ON")
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode=WAL")
        except sqlite3.OperationalError as error:
            # SQLite does not wait for this one lock, which two first users of a new file can both want.
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
        else:
            return


def _version(connection: sa.Connection, component: str) -> int:
    if not sa.inspect(connection).has_table(_versions.name):
        return 0
    return connection.scalar(sa.select(_versions.c.version).where(_versions.c.component == component)) or 0
