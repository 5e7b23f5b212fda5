"""The journal's tables. A released migration is never edited: a change is a new one."""

from __future__ import annotations

import sqlalchemy as sa

from corebank_agent.control.database import Migration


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
            place TEXT NOT NULL,               -- where the holder's lock can be seen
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


MIGRATIONS: tuple[Migration, ...] = (_first_tables,)

_TEXTS = (
    *("token", "held_key", "key_digest", "run_id", "scope", "capability_id", "inputs_digest", "request"),
    *("place", "intent_step", "effect", "result", "settlement"),
)
writes = sa.table(
    "corebank_writes",
    *(sa.column(name, sa.Text) for name in _TEXTS),
    sa.column("claimed_at", sa.Double),
    sa.column("beat_at", sa.Double),
    sa.column("fenced", sa.Boolean),
)
vault = sa.table("corebank_vault", sa.column("id", sa.Integer), sa.column("digest", sa.Text))
