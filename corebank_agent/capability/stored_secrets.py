"""Secrets that were given in the console. They are kept encrypted in the home, which every node shares."""

from __future__ import annotations

import shutil
from dataclasses import dataclass, field
from pathlib import Path

from corebank_agent.errors import CorebankError, failing_as
from corebank_agent.files import write_whole
from corebank_agent.settings import STATE_FOLDER, Settings
from corebank_agent.vault import Vault


@dataclass(frozen=True)
class StoredSecret:
    value: str = field(repr=False)
    by: str
    at: float


class StoredSecrets:
    """One deployment's secrets, a file each.

    `place` is its name and every address at which secrets are typed. They are found by all of these
    together, so a deployment that is pointed elsewhere has none.
    """

    def __init__(self, settings: Settings, place: tuple[str | None, ...]) -> None:
        self._settings = settings
        self._root = settings.home / STATE_FOLDER / "secrets"
        self.place = place

    def all(self) -> dict[str, StoredSecret]:
        if not self._root.exists():  # Most homes have none, and a run there need not open the vault.
            return {}
        vault, found = Vault(self._settings), {}
        for path in sorted(self._folder().glob("[!.]*")):
            try:
                found[path.name] = StoredSecret(**vault.open(path.read_text(encoding="ascii")))
            except FileNotFoundError:
                continue
            except (OSError, ValueError, CorebankError):
                message = f"The stored secret {path} cannot be read. Remove that file, and give it again."
                raise CorebankError("vault_unreadable", message) from None
        return found

    def put(self, name: str, secret: StoredSecret) -> None:
        write_whole(self._folder() / name, Vault(self._settings).seal(vars(secret)), replace=True, mode=0o600)

    def remove(self, name: str) -> None:
        with failing_as("home_unwritable", f"The secret {name} cannot be removed"):
            (self._folder() / name).unlink(missing_ok=True)

    def clear(self) -> None:
        shutil.rmtree(self._folder(), ignore_errors=True)

    def _folder(self) -> Path:
        return self._settings.state_dir / self._root.name / Vault(self._settings).digest(self.place)
