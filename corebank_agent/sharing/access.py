"""One home's access to all that is shared."""

from __future__ import annotations

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from corebank_agent.database import engine_for, migrate
from corebank_agent.errors import CorebankError
from corebank_agent.settings import Settings
from corebank_agent.sharing.bundles import Bundles
from corebank_agent.sharing.definitions import Definitions
from corebank_agent.sharing.run_files import RunFiles
from corebank_agent.sharing.storage import Storage
from corebank_agent.sharing.tables import MIGRATIONS, refusals, service
from corebank_agent.sharing.writes import StoredWrites
from corebank_agent.vault import Vault, key_in_environment

_MARK = "corebank-storage"


class Shared:
    """Every method blocks."""

    def __init__(self, settings: Settings) -> None:
        if not (settings.database_url or "").startswith("postgres"):
            message = "COREBANK_STORAGE_URL needs PostgreSQL. Set COREBANK_DATABASE_URL too."
            raise CorebankError("storage_invalid", message)
        if not (key_in_environment() or (settings.state_dir / "vault.key").exists()):
            raise CorebankError(
                "vault_key_invalid",
                "With storage, every node needs the same COREBANK_VAULT_KEY. Give it the service's key, "
                "which may be in .corebank/vault.key there. For a new service, make one with "
                "`openssl rand -hex 32`.",
            )
        vault, engine = Vault(settings), engine_for(settings)
        self.storage = Storage(settings, vault)
        migrate(engine, "sharing", MIGRATIONS)
        self.bundles = Bundles(engine, vault, self.storage)
        self.definitions = Definitions(settings.home, self.bundles, vault.digest("sharing")[:16])
        self.runs = RunFiles(settings.home, self.bundles, self.storage)
        self.writes = StoredWrites(self.storage)
        self.check_key()

    def check_key(self) -> None:
        if any(row.vault != self.definitions.key_name for row in self.bundles.rows(sa.select(service))):
            message = "This node has another vault key than the service. Give it the same COREBANK_VAULT_KEY."
            raise CorebankError("vault_key_mismatch", message)

    def check_storage(self) -> None:
        """Refuse any storage but the one in use, such as the empty folder under a mount that is missing."""
        address = self.storage.address
        try:
            found = self.storage.get_json(_MARK)
        except CorebankError as error:
            if error.code != "vault_unreadable":
                raise
            message = f"The storage at {address} is in use under another vault key. Choose another."
            raise CorebankError("storage_invalid", message) from None
        if any(row.storage_marked for row in self.bundles.rows(sa.select(service))):
            if not found:
                raise CorebankError(
                    "storage_invalid",
                    f"The storage at {address} is not the one that holds this database's runs: it lacks "
                    f"{_MARK}. Check COREBANK_STORAGE_URL, and that the folder is mounted.",
                )
        elif self.definitions.published_here:
            self.storage.put_json(_MARK, {"format": 1})
            with self.bundles.transaction() as connection:
                connection.execute(service.update().values(storage_marked=True))

    def is_refused(self, credentials: str) -> bool:
        return bool(self.bundles.rows(sa.select(refusals).where(refusals.c.digest == credentials)))

    def refuse(self, credentials: str) -> None:
        with self.bundles.transaction() as connection:
            connection.execute(insert(refusals).values(digest=credentials).on_conflict_do_nothing())

    def forget_refusals(self) -> list[str]:
        with self.bundles.transaction() as connection:
            return list(connection.scalars(refusals.delete().returning(refusals.c.digest)))
