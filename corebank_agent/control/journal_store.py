"""The journal's access to its database, which `Journal`, `Claim` and `JournalCheck` share."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa

from corebank_agent.control.journal_schema import CLOCKS, INSERTS, MIGRATIONS, vault, writes
from corebank_agent.database import engine_for, migrate, translated_errors
from corebank_agent.errors import CorebankError
from corebank_agent.settings import Settings
from corebank_agent.vault import Vault


class JournalStore:
    def __init__(self, settings: Settings) -> None:
        self.engine = engine_for(settings)
        migrate(self.engine, "journal", MIGRATIONS)
        self._autocommit = self.engine.execution_options(isolation_level="AUTOCOMMIT")
        self.insert = INSERTS[self.engine.dialect.name]
        self.now = sa.literal_column(CLOCKS[self.engine.dialect.name], sa.Double)
        self.vault = Vault(settings)
        self.locks = settings.state_dir / "holders"
        self._check_vault()

    @contextmanager
    def connect(self) -> Iterator[sa.Connection]:
        """Each statement on this connection is committed by itself."""
        with translated_errors(), self._autocommit.connect() as connection:
            yield connection

    def rows(self, *conditions: sa.ColumnElement[bool]) -> list[Any]:
        """The matching writes, oldest first. Each row also has the database's time, as `now`."""
        query = sa.select(writes, self.now.label("now")).where(*conditions).order_by(writes.c.claimed_at)
        with self.connect() as connection:
            return list(connection.execute(query))

    def change(self, statement: sa.Executable) -> bool:
        """Run a statement, and return whether it changed a row."""
        with self.connect() as connection:
            return connection.execute(statement, execution_options={"preserve_rowcount": True}).rowcount > 0

    def _check_vault(self) -> None:
        """Under another vault key every idempotency key would look new, and its write would be sent again."""
        ours = self.vault.digest("journal")
        with self.connect() as connection:
            if connection.scalar(sa.select(vault.c.digest)) == ours:
                return
            connection.execute(self.insert(vault).values(id=1, digest=ours).on_conflict_do_nothing())
            if connection.scalar(sa.select(vault.c.digest)) != ours:
                raise CorebankError(
                    "vault_key_mismatch",
                    "The write journal was made with another vault key, so it cannot recognise its writes. "
                    "Restore vault.key, or give every node the same COREBANK_VAULT_KEY.",
                )
