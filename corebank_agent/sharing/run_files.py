"""Each run's evidence and downloads, as a bundle that any home can read or go on with."""

from __future__ import annotations

import logging
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from weakref import WeakSet

import sqlalchemy as sa

from corebank_agent.errors import CorebankError
from corebank_agent.sharing.bundles import RUNS, Bundles
from corebank_agent.sharing.copies import NOTES, SET_ASIDE, WRITING, Copy, files_under
from corebank_agent.sharing.storage import Storage
from corebank_agent.sharing.tables import DEFINITIONS, bundles

_log = logging.getLogger(__name__)

SEND_SECONDS = 0.5
COPY_KEPT_SECONDS = 600
_SET_ASIDE_SECONDS = 7 * 86_400
_KINDS = {"rep": "replay", "dis": "discovery", "wor": "workflow"}
_IS_A_RUN = bundles.c.name != DEFINITIONS


class OpenRun:
    """A run that is being written here. It is `taken_over` once another home has gone on with it."""

    def __init__(self, copy: Copy) -> None:
        self.run_id = copy.name
        self.taken_over = False
        self.closed = False
        self._copy = copy

    def send(self) -> None:
        """Never raises. What cannot be sent now stays in the home, and is sent later."""
        try:
            with self._copy.locked():
                if not self.taken_over:
                    self.taken_over = not _send_changes(self._copy, writing=not self.closed)
        except CorebankError as error:
            _log.info("%s: %s", self.run_id, error.message)

    def close(self) -> None:
        self.closed = True
        self.send()


class RunFiles:
    """Every method blocks."""

    def __init__(self, home: Path, bundles: Bundles, storage: Storage) -> None:
        self._home = home
        self._bundles = bundles
        self._storage = storage
        self._open: WeakSet[OpenRun] = WeakSet()
        self._lock = threading.Lock()
        self._sending = False

    def open(self, run_id: str) -> OpenRun:
        """Fetch what there is of a run. From now on, whatever is added to it here is sent on."""
        copy = self._copy(run_id)
        with copy.locked():
            self._fetch(copy)
            copy.remember(copy.known()[0], writing=True)
        with self._lock:
            self._open.add(opened := OpenRun(copy))
            if not self._sending:
                self._sending = True
                threading.Thread(target=self._keep_sending, name="evidence", daemon=True).start()
        return opened

    def fetch(self, run_id: str) -> None:
        """Bring this home's copy of a run up to date, if the run is shared."""
        copy = self._copy(run_id)
        with copy.locked():
            if not (self._fetch(copy) or copy.files()) and (bundle := self._bundles.in_storage(run_id)):
                copy.fetch(bundle)

    def take_back(self, run_id: str) -> None:
        """If the storage has more of a run than a restored database, go on from that, or it would be lost."""
        copy = self._copy(run_id)
        with copy.locked():
            moved, held = self._bundles.in_storage(run_id), self._bundles.get(run_id)
            if moved and not (held and (held.version == moved.version or held.changed_at > moved.changed_at)):
                copy.fetch(moved)
                copy.send(regardless=True)

    def send_leftovers(self) -> None:
        """Send what a killed process, or an outage of the database, has left unsent."""
        in_hand = {run.run_id for run in self._opened()}
        for mark in (self._home / WRITING).glob("???-*"):
            if mark.name not in in_hand:
                with (copy := self._copy(mark.name)).locked():
                    self._fetch(copy)
                    if copy.known()[1]:
                        _send_changes(copy, writing=not self._has_ended(copy))

    def adopt(self, run_id: str) -> None:
        """Share a run that was made in this home before it had storage."""
        copy = self._copy(run_id)
        with copy.locked():
            if not copy.note.exists() and copy.files():
                copy.send()

    def times(self) -> dict[str, float]:
        """When each shared run was last written to."""
        query = sa.select(*bundles.c["name", "changed_at"]).where(_IS_A_RUN)
        return {row.name: row.changed_at for row in self._bundles.rows(query)}

    def everything(self) -> dict[str, tuple[float, int]]:
        """The time and size of each run, with those that only the storage has."""
        found: dict[str, tuple[float, int]] = {}
        for key, at, size in self._storage.objects(RUNS):
            latest, total = found.get(run_id := key.split("/")[1], (0, 0))
            found[run_id] = max(latest, at), total + size
        query = sa.select(*bundles.c["name", "changed_at", "size"]).where(_IS_A_RUN)
        return found | {row.name: (row.changed_at, row.size) for row in self._bundles.rows(query)}

    def remove(self, run_id: str) -> None:
        self._bundles.remove(run_id)
        copy = self._copy(run_id)
        with copy.locked():
            self._drop(copy)

    def tidy(self, *, drop_copies: bool) -> None:
        """Drop the copies that are no longer in use, and what was set aside long ago."""
        now = time.time()
        for copy, noted_at in self._copies() if drop_copies else ():
            if now - noted_at > COPY_KEPT_SECONDS:
                with copy.locked():
                    if not copy.known()[1]:
                        if self._bundles.version(copy.name) is None:  # The database may have lost it.
                            copy.set_aside(copy.files())
                        self._drop(copy)
        for folder in (self._home / SET_ASIDE).glob("*"):
            with suppress(OSError):
                if now - folder.stat().st_mtime > _SET_ASIDE_SECONDS:
                    shutil.rmtree(folder)

    def _fetch(self, copy: Copy) -> bool:
        """A copy that is being written to is ahead of the bundle, unless another home has changed that."""
        if bundle := self._bundles.get(copy.name):
            known, writing = copy.known()
            ahead = writing and bool(copy.files())
            if bundle.version not in known or not (ahead or bundle.version == copy.version()):
                copy.fetch(bundle)
        return bundle is not None

    def _keep_sending(self) -> None:
        while True:
            time.sleep(SEND_SECONDS)
            self._send_open()

    def _send_open(self) -> None:
        for run in self._opened():
            run.send()

    def _opened(self) -> list[OpenRun]:
        with self._lock:
            return [run for run in self._open if not run.closed]

    def _has_ended(self, copy: Copy) -> bool:
        sealed = (self._folders(copy.name)[0] / "seal.json").exists()
        return sealed and all(run.run_id != copy.name for run in self._opened())

    def _copies(self) -> Iterator[tuple[Copy, float]]:
        for note in (self._home / NOTES).glob("???-*"):
            with suppress(FileNotFoundError):
                yield self._copy(note.name), note.stat().st_mtime

    def _copy(self, run_id: str) -> Copy:
        return Copy(
            self._bundles, self._home, run_id, partial(files_under, self._home, *self._folders(run_id))
        )

    def _folders(self, run_id: str) -> tuple[Path, Path]:
        return self._home / "evidence" / _KINDS[
            run_id[:3]
        ] / run_id, self._home / ".corebank/downloads" / run_id

    def _drop(self, copy: Copy) -> None:
        for folder in self._folders(copy.name):
            shutil.rmtree(folder, ignore_errors=True)
        copy.remember([], writing=False)
        copy.note.unlink()


def _send_changes(copy: Copy, *, writing: bool) -> bool:
    known, was_writing = copy.known()
    if copy.files() and known != [copy.version()]:
        return copy.send(writing=writing)
    if writing != was_writing:
        copy.remember(known, writing=writing)
    return True
