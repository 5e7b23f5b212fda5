"""Names that are held for a time, such as a used one-time code. Every process on the database sees them."""

from __future__ import annotations

import time

import sqlalchemy as sa

from corebank_agent.control.journal_schema import INSERTS
from corebank_agent.database import engine_for, migrate, translated_errors
from corebank_agent.settings import Settings

_KEPT_SECONDS = 24 * 3600

_holds = sa.Table(
    "corebank_holds",
    sa.MetaData(),
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("holder", sa.Text, nullable=False),
    sa.Column("held_until", sa.Double, nullable=False),
)


class Holds:
    """A name is stored as it is given, so it must be a digest. Times are seconds since the epoch."""

    def __init__(self, settings: Settings) -> None:
        engine = engine_for(settings)
        migrate(engine, "holds", [_holds.create])
        self._engine = engine.execution_options(isolation_level="AUTOCOMMIT")
        self._change(_holds.delete().where(_holds.c.held_until < time.time() - _KEPT_SECONDS))

    def take(self, name: str, holder: str, since: float, until: float) -> bool:
        """Hold the name, unless someone else holds it beyond `since`."""
        ours = {"holder": holder, "held_until": until}
        free = (_holds.c.held_until <= since) | (_holds.c.holder == holder)
        insert = INSERTS[self._engine.dialect.name](_holds).values(name=name, **ours)
        return self._change(insert.on_conflict_do_update(index_elements=["name"], set_=ours, where=free))

    def release(self, name: str, holder: str) -> None:
        self._change(_holds.delete().where(_holds.c.name == name, _holds.c.holder == holder))

    def _change(self, statement: sa.Executable) -> bool:
        with translated_errors(), self._engine.connect() as connection:
            return connection.execute(statement, execution_options={"preserve_rowcount": True}).rowcount > 0
