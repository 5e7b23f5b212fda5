"""The audit log: who signed in, who approved what, and who changed tokens and settings.

It is stored in the clear, so an entry holds names and ids, and never a secret, an input or a person's note.
"""

from __future__ import annotations

import getpass
import json
import socket
import time
from collections.abc import Iterator
from contextlib import suppress
from contextvars import ContextVar
from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa
from pydantic import BaseModel, Field

from corebank_agent.control.journal_schema import INSERTS
from corebank_agent.database import engine_for, migrate, translated_errors
from corebank_agent.settings import Settings

Kind = Literal["sign_in", "token", "approval", "settings"]

MOST_FAILURES_AN_HOUR = 60
CLIENT: ContextVar[str | None] = ContextVar("client", default=None)
"""The address of the HTTP request that is being answered."""

_LONGEST_TEXT = 300
_PAGE = 1000

entries = sa.Table(
    "audit_log",
    sa.MetaData(),
    sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    sa.Column("at", sa.Double, nullable=False, index=True),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("action", sa.Text, nullable=False),
    sa.Column("actor", sa.Text, nullable=False),
    sa.Column("source", sa.Text, nullable=False),
    sa.Column("subject", sa.Text, nullable=False),
    sa.Column("detail", sa.JSON, nullable=False),
    sa.Column("times", sa.Integer, nullable=False, default=1),
    sa.Column("repeats", sa.Text, unique=True, comment="Of a failure: its hour, and what makes it the same"),
    sa.Index("audit_log_by_action", "action", "at"),
    sa.Index("audit_log_by_kind", "kind", "id"),
)


def create(connection: sa.Connection) -> None:
    """The service's migration calls this too, since it adds entries in its own transactions."""
    entries.create(connection, checkfirst=True)


MIGRATIONS = (create,)


class Entry(BaseModel):
    id: int
    at: datetime
    kind: Kind
    action: str
    actor: str = Field(description="Who did it. Empty if that is not known.")
    source: str = Field(description="The request's address, or else the process's LOGIN@MACHINE.")
    subject: str = Field(description="What it was done to.")
    detail: dict[str, Any]
    times: int = Field(description="How often a failed sign-in was repeated in its hour.")


def record(
    connection: sa.Connection, kind: Kind, action: str, actor: str, subject: str = "", /, **detail: Any
) -> None:
    """Add an entry in the transaction of the change that it is about."""
    connection.execute(entries.insert().values(_row(kind, action, actor, subject, detail)))


def record_failure(connection: sa.Connection, actor: str, why: str) -> None:
    """Anybody can fail to sign in, so repeats are counted, and an hour has a limited number of entries."""
    row = _row("sign_in", "sign_in_failed", actor, "", {"why": _plain(why)})
    hour = row["at"] // 3600 * 3600
    same = json.dumps([hour, row["actor"], row["source"], row["detail"]])
    once_more = {"times": entries.c.times + 1}
    if connection.execute(entries.update().where(entries.c.repeats == same).values(once_more)).rowcount:
        return
    listed = sa.select(sa.func.count()).where(entries.c.action == row["action"], entries.c.at >= hour)
    if connection.execute(listed).scalar_one() >= MOST_FAILURES_AN_HOUR:
        why = f"Failures beyond the first {MOST_FAILURES_AN_HOUR} different ones of this hour."
        row, same = row | {"actor": "", "source": "", "detail": {"why": why}}, json.dumps([hour])
    insert = INSERTS[connection.dialect.name](entries).values(row | {"repeats": same})
    connection.execute(insert.on_conflict_do_update(index_elements=["repeats"], set_=once_more))


class AuditLog:
    """Every method blocks. Opening it checks that the database can be reached."""

    def __init__(self, settings: Settings) -> None:
        self._engine = engine_for(settings)
        migrate(self._engine, "audit", MIGRATIONS)

    def record(self, kind: Kind, action: str, actor: str, subject: str = "", /, **detail: Any) -> None:
        with translated_errors(), self._engine.begin() as connection:
            record(connection, kind, action, actor, subject, **detail)

    def newest(self, *conditions: sa.ColumnElement[bool], limit: int) -> list[Entry]:
        return self._read(sa.select(entries).where(*conditions).order_by(entries.c.id.desc()).limit(limit))

    def pages(self, *conditions: sa.ColumnElement[bool]) -> Iterator[list[Entry]]:
        """All the entries, oldest first."""
        query, after = sa.select(entries).where(*conditions).order_by(entries.c.id).limit(_PAGE), 0
        while page := self._read(query.where(entries.c.id > after)):
            yield page
            after = page[-1].id

    def _read(self, query: sa.Executable) -> list[Entry]:
        with translated_errors(), self._engine.connect() as connection:
            return [Entry.model_validate(dict(row)) for row in connection.execute(query).mappings()]


def matching(
    kind: Kind | None = None,
    actor: str | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
) -> list[sa.ColumnElement[bool]]:
    """`actor` is any part of a name."""
    conditions = [entries.c.kind == kind] if kind else []
    conditions += [entries.c.actor.icontains(_plain(actor), autoescape=True)] if actor else []
    conditions += [entries.c.at >= since.timestamp()] if since else []
    return conditions + ([entries.c.at < until.timestamp()] if until else [])


def _row(kind: Kind, action: str, actor: str, subject: str, detail: dict[str, Any]) -> dict[str, Any]:
    texts = {"actor": actor, "source": CLIENT.get() or _this_process(), "subject": subject}
    detail = json.loads(json.dumps(detail, ensure_ascii=False).encode(errors="replace"))  # no lone surrogate
    row = {"at": time.time(), "kind": kind, "action": action, "detail": detail}
    return row | {name: _plain(text) for name, text in texts.items()}


def _plain(text: str) -> str:
    return "".join(each if each.isprintable() else " " for each in text[:_LONGEST_TEXT])


def _this_process() -> str:
    login = "shell"
    with suppress(KeyError, OSError):
        login = getpass.getuser()
    return f"{login}@{socket.gethostname()}"
