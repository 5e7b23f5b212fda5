"""The store: SQLite under the home, or PostgreSQL, with a schema version for each component."""

from __future__ import annotations

import atexit
import sqlite3
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from portalocker import LockException
from sqlalchemy.exc import ArgumentError, SQLAlchemyError

from corebank_agent.errors import CorebankError
from corebank_agent.settings import Settings

Migration = Callable[[sa.Connection], object]

_BUSY_SECONDS = 30
_CHECKPOINT_SECONDS = 1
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
        engine = _engine(_url(settings))
        if (path := sqlite_file(engine)) and not path.exists():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            engine.dispose()
        return engine


def sqlite_file(engine: sa.Engine) -> Path | None:
    return Path(engine.url.database or "") if engine.dialect.name == "sqlite" else None


def file_identity(engine: sa.Engine) -> int | None:
    """SQLite goes on writing to a file that was deleted or replaced under it, and all of that is lost."""
    with suppress(OSError):
        return path.stat().st_ino if (path := sqlite_file(engine)) else None
    return None


def checkpoint(engine: sa.Engine) -> None:
    """Move SQLite's write-ahead log into the database file, so that the file alone is complete.

    The commits are already safe in the log. So if a reader is in the way, this is left to the next call.
    """
    if path := sqlite_file(engine):
        address = f"{path.absolute().as_uri()}?mode=rw"
        with (
            suppress(sqlite3.Error),
            closing(sqlite3.connect(address, uri=True, timeout=_CHECKPOINT_SECONDS)) as connection,
        ):
            connection.execute("PRAGMA checkpoint_fullfsync=ON")
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def close(engine: sa.Engine) -> None:
    """Checkpoint the database and close its connections. The engine reconnects when it is next used."""
    checkpoint(engine)
    engine.dispose()


def migrate(engine: sa.Engine, component: str, steps: Sequence[Migration]) -> None:
    """Apply the steps that this database lacks, all or none. Steps are only ever added, at the end."""
    with translated_errors(), engine.connect() as connection:
        if schema_version(connection, component) == len(steps):
            return
        connection.rollback()
        if engine.dialect.name == "sqlite":
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        else:
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
        _versions.create(connection, checkfirst=True)
        version = schema_version(connection, component)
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
    """Raise `store_unavailable` with only the driver's first line, as the rest can quote values."""
    try:
        yield
    except (SQLAlchemyError, sqlite3.Error, OSError, LockException) as error:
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
        atexit.register(_close_at_exit, weakref.ref(engine))
    else:
        waits = {"connect_timeout": url.query.get("connect_timeout", 10)}
        engine = sa.create_engine(url, hide_parameters=True, pool_pre_ping=True, connect_args=waits)
    return engine


def _close_at_exit(engine: weakref.ref[sa.Engine]) -> None:
    if alive := engine():
        close(alive)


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


def schema_version(connection: sa.Connection, component: str) -> int:
    if not sa.inspect(connection).has_table(_versions.name):
        return 0
    return connection.scalar(sa.select(_versions.c.version).where(_versions.c.component == component)) or 0
