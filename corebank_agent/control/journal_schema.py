"""The journal's tables. A released migration is never edited: a change is a new one."""

from __future__ import annotations

from collections.abc import Callable

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from corebank_agent.database import Migration

INSERTS: dict[str, Callable[[sa.TableClause], sqlite.Insert | postgresql.Insert]] = {
    "sqlite": sqlite.insert,
    "postgresql": postgresql.insert,
}
# The database's clock, so that nodes need not agree on the time.
CLOCKS = {
    "sqlite": "((julianday('now') - 2440587.5) * 86400.0)",
    "postgresql": "CAST(EXTRACT(EPOCH FROM clock_timestamp()) AS DOUBLE PRECISION)",
}


def _first_tables(connection: sa.Connection) -> None:
    connection.exec_driver_sql("""
        CREATE TABLE corebank_writes (
            token TEXT PRIMARY KEY,            -- one claim by one holder
            held_key TEXT UNIQUE,              -- key_digest, until the key is free to run again
            key_digest TEXT NOT NULL,
            run_id TEXT NOT NULL,
            scope TEXT NOT NULL,
            capability_id TEXT NOT NULL,
            inputs_digest TEXT NOT NULL,
            request TEXT NOT NULL,             -- inputs and context, encrypted
            place TEXT NOT NULL,               -- the machine and folder of the holder's lock
            claimed_at DOUBLE PRECISION NOT NULL,
            beat_at DOUBLE PRECISION,          -- null once the holder has finished
            fenced BOOLEAN NOT NULL,
            intent_step TEXT,
            effect TEXT NOT NULL,
            result TEXT,                       -- encrypted
            settlement TEXT                    -- who, why and when, encrypted
        )""")
    connection.exec_driver_sql("CREATE INDEX corebank_writes_run ON corebank_writes (run_id)")
    connection.exec_driver_sql("CREATE INDEX corebank_writes_effect ON corebank_writes (effect)")
    connection.exec_driver_sql("CREATE TABLE corebank_vault (id INTEGER PRIMARY KEY, digest TEXT NOT NULL)")


def _notes_and_endings(connection: sa.Connection) -> None:
    """`note` is encrypted. `known_at` is when the effect became known: for an older row, by now."""
    now = CLOCKS[connection.dialect.name]
    connection.exec_driver_sql("ALTER TABLE corebank_writes ADD COLUMN note TEXT")
    connection.exec_driver_sql("ALTER TABLE corebank_writes ADD COLUMN known_at DOUBLE PRECISION")
    connection.exec_driver_sql(
        f"UPDATE corebank_writes SET known_at = {now} WHERE intent_step IS NOT NULL AND effect <> 'unknown'"
    )
    connection.exec_driver_sql("CREATE INDEX corebank_writes_inputs ON corebank_writes (inputs_digest)")


def _checked_logs(connection: sa.Connection) -> None:
    connection.exec_driver_sql("""
        CREATE TABLE corebank_checked (
            log TEXT PRIMARY KEY,              -- a home's log of writes
            size BIGINT NOT NULL,              -- the journal has every write in this much of it
            tail TEXT NOT NULL
        )""")


MIGRATIONS: tuple[Migration, ...] = (_first_tables, _notes_and_endings, _checked_logs)

_TEXTS = (
    *("token", "held_key", "key_digest", "run_id", "scope", "capability_id", "inputs_digest", "request"),
    *("place", "intent_step", "effect", "result", "settlement", "note"),
)
writes = sa.table(
    "corebank_writes",
    *(sa.column(name, sa.Text) for name in _TEXTS),
    sa.column("claimed_at", sa.Double),
    sa.column("beat_at", sa.Double),
    sa.column("known_at", sa.Double),
    sa.column("fenced", sa.Boolean),
)
INTENDED = writes.c.intent_step.is_not(None)
checked = sa.table(
    "corebank_checked",
    sa.column("log", sa.Text),
    sa.column("size", sa.BigInteger),
    sa.column("tail", sa.Text),
)
vault = sa.table("corebank_vault", sa.column("id", sa.Integer), sa.column("digest", sa.Text))
