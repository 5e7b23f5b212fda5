"""A record of each ended write in the storage, so that any machine can tell that the journal has lost it.

Like `evidence/writes.jsonl`, it holds only digests, and is never pruned.
"""

from __future__ import annotations

import time
from collections.abc import Iterator

from corebank_agent.sharing.storage import Storage

_WRITES = "writes"
# A journal that was rolled back lacks the latest writes, so the rest are read only then.
_LATEST = "latest-writes"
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
        run_id, latest = write["run_id"], self.latest()
        self._storage.put_json(f"{_WRITES}/{run_id}", write)
        if write["effect"] == "none":
            wanted = [each for each in latest if each != run_id]
        else:
            wanted = list(dict.fromkeys([*latest, run_id]))[-_LATEST_KEPT:]
        if wanted != latest:
            self._storage.put_json(_LATEST, wanted)

    def latest(self) -> list[str]:
        return list(self._storage.get_json(_LATEST) or ())

    def run_ids(self) -> Iterator[str]:
        """Oldest first."""
        found = sorted(self._storage.objects(_WRITES), key=lambda each: each[1])
        return (key.rpartition("/")[2] for key, _, _ in found)

    def get(self, run_id: str) -> dict[str, str]:
        return dict(self._storage.get_json(f"{_WRITES}/{run_id}") or {})
