"""The results of an unfinished batch, saved in encrypted form so that it can continue later."""

from __future__ import annotations

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from corebank_agent.errors import CorebankError
from corebank_agent.replay.result import Result
from corebank_agent.vault import Vault

FORMAT = 1
KEPT_HOURS = 24


class SavedProgress:
    """Losing this only costs time, because the write journal is what keeps a write from repeating."""

    def __init__(self, folder: Path, vault: Vault, identity: object) -> None:
        self.vault = vault
        self._path = folder / f"{vault.digest([FORMAT, identity])[:32]}.sqlite"
        with self._translated():
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            _drop_stale(folder)
            self._store = sqlite3.connect(self._path, timeout=0, isolation_level=None)
            self._store.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "BEGIN EXCLUSIVE;"
                "CREATE TABLE IF NOT EXISTS answers (row TEXT PRIMARY KEY, result TEXT NOT NULL);"
                "COMMIT;"
            )

    def get(self, row: str) -> Result | None:
        with self._translated():
            found = self._store.execute("SELECT result FROM answers WHERE row = ?", (row,)).fetchone()
        return Result.model_validate(self.vault.open(found[0])) if found else None

    def put(self, row: str, result: Result) -> None:
        sealed = self.vault.seal(result.model_dump(mode="json"))
        with self._translated():
            self._store.execute("INSERT OR REPLACE INTO answers VALUES (?, ?)", (row, sealed))

    def clear(self) -> None:
        with self._translated():
            self._store.execute("DELETE FROM answers")

    def close(self, *, finished: bool) -> None:
        with self._translated():
            self._store.close()
            if finished:
                self._path.unlink(missing_ok=True)

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                raise CorebankError(
                    "list_in_use", "This list is already running in another process."
                ) from None
            message = f"Cannot keep the list's progress in {self._path}: {error}. It is safe to delete."
            raise CorebankError("progress_unwritable", message) from error


def _drop_stale(folder: Path) -> None:
    oldest = time.time() - KEPT_HOURS * 3600
    for store in folder.glob("*.sqlite"):
        with suppress(FileNotFoundError):
            parts = list(folder.glob(f"{store.name}*"))
            if all(part.stat().st_mtime < oldest for part in parts):
                for part in parts:
                    part.unlink()
