"""A record of each ended write in the storage, so that any machine can tell that the journal has lost it.

Like `evidence/writes.jsonl`, it holds only digests, and is never pruned.
"""

from __future__ import annotations

import time

from corebank_agent.sharing.storage import Storage

_WRITES = "writes"
# A journal that was rolled back lacks the latest writes, so the rest are read only then.
# Each has an empty object of its own here, since nodes could not add to one list without a lock.
_LATEST = "latest"
_LATEST_KEPT = 100
_PAUSE_SECONDS = 15


class StoredWrites:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage

    @property
    def just_failed(self) -> bool:
        """During an outage, not every write should wait to find that out."""
        failed_at = self._storage.failed_at
        return failed_at is not None and time.monotonic() - failed_at < _PAUSE_SECONDS

    def add(self, write: dict[str, str]) -> None:
        run_id = write["run_id"]
        self._storage.put_json(f"{_WRITES}/{run_id}", write)
        if write["effect"] == "none":
            self._storage.delete(f"{_LATEST}/{run_id}")
        else:
            self._storage.put(f"{_LATEST}/{run_id}", b"")
            self._storage.delete(*(f"{_LATEST}/{each}" for each in self.latest()[:-_LATEST_KEPT]))

    def latest(self) -> list[str]:
        return self._oldest_first(_LATEST)

    def run_ids(self) -> list[str]:
        return self._oldest_first(_WRITES)

    def _oldest_first(self, prefix: str) -> list[str]:
        found = sorted(self._storage.objects(prefix), key=lambda each: each[1])
        return [key.rpartition("/")[2] for key, _, _ in found]

    def get(self, run_id: str) -> dict[str, str]:
        return dict(self._storage.get_json(f"{_WRITES}/{run_id}") or {})
