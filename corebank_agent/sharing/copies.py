"""A home's copy of a bundle: sending its changes, and fetching those that were made elsewhere."""

from __future__ import annotations

import logging
import os
import shutil
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from portalocker import Lock, LockException

from corebank_agent.errors import CorebankError, failing_as
from corebank_agent.files import write_atomically
from corebank_agent.settings import STATE_FOLDER
from corebank_agent.sharing.bundles import Bundle, Bundles, Files

_log = logging.getLogger(__name__)

NOTES = Path(STATE_FOLDER, "shared")
WRITING = NOTES / "writing"
SET_ASIDE = Path(STATE_FOLDER, "set-aside")
_LOCKS = 64
_LOCK_SECONDS = 60
_TRIES = 5


class Copy:
    """`files` lists what the home has of the bundle. The note beside it says which versions that came from.

    Hold `locked` around every other method, as several processes may use one home.
    """

    def __init__(self, bundles: Bundles, home: Path, name: str, files: Callable[[], Files]) -> None:
        self.name = name
        self.files = files
        self.note = home / NOTES / name
        self._writing = home / WRITING / name
        self._bundles = bundles
        self._home = home

    @contextmanager
    def locked(self) -> Iterator[None]:
        path = self._home / NOTES / "locks" / str(zlib.crc32(self.name.encode()) % _LOCKS)
        with failing_as(
            "home_unwritable", f"Cannot keep a copy of {self.name} in {self._home}", LockException
        ):
            path.parent.mkdir(parents=True, exist_ok=True)
            with Lock(path, timeout=_LOCK_SECONDS, check_interval=0.005):
                yield

    def version(self) -> str:
        return self._bundles.version_of(self._bundles.listing_of(self.files()))

    def known(self) -> tuple[list[str], bool]:
        """The versions that were last fetched or sent, and whether the copy is being written to."""
        try:
            versions = self.note.read_text(encoding="ascii", errors="replace").split()
        except FileNotFoundError:
            versions = []
        return versions, self._writing.exists()

    def remember(self, versions: list[str], *, writing: bool) -> None:
        if writing:
            self._writing.parent.mkdir(exist_ok=True)
            self._writing.touch()
        write_atomically(self.note, " ".join(versions).encode(), durable=False)
        if not writing:
            self._writing.unlink(missing_ok=True)

    def send(self, *, writing: bool = False, regardless: bool = False) -> bool:
        """Returns False, and sends nothing, if another home has changed the bundle since this one saw it."""
        known, files = self.known()[0], self.files()

        def allow(old: str, new: str) -> bool:
            if old and old not in known and old != new and not regardless:
                return False
            self.remember([old, new], writing=True)  # The answer to the commit may be lost.
            return True

        times = [file.stat().st_mtime for file in files.values() if isinstance(file, Path)]
        if version := self._bundles.put(self.name, files, max(times, default=time.time()), allow):
            self.remember([version], writing=writing)
        return version is not None

    def fetch(self, bundle: Bundle, mode: int = 0o666) -> None:
        """Make the copy the same as the bundle, or as a newer version that has replaced it meanwhile."""
        for tries in reversed(range(_TRIES)):
            try:
                self._fetch(bundle, mode)
                break
            except CorebankError:
                newer = self._bundles.get(self.name)
                if not tries or newer is None or newer.version == bundle.version:
                    raise
                bundle = newer

    def _fetch(self, bundle: Bundle, mode: int) -> None:
        """Nothing is replaced until everything has arrived."""
        ours = self._bundles.listing_of(self.files())
        changed = [path for path, parts in bundle.listing.items() if ours.get(path) != parts]
        with TemporaryDirectory(dir=self._home / NOTES, prefix=".") as arrived:
            for number, path in enumerate(changed):
                with open(Path(arrived, str(number)), "xb", opener=partial(os.open, mode=mode)) as file:
                    file.writelines(self._bundles.content(bundle, path))
            if self._bundles.version_of(ours) not in self.known()[0]:
                self.set_aside(path for path, parts in ours.items() if bundle.listing.get(path) != parts)
            for number, path in enumerate(changed):
                os.utime(draft := Path(arrived, str(number)), (bundle.changed_at,) * 2)
                _replace(draft, self._home / path)
        for path in ours.keys() - bundle.listing.keys():
            (self._home / path).unlink(missing_ok=True)
        self.remember([bundle.version], writing=False)

    def set_aside(self, paths: Iterable[str]) -> None:
        """Keep files that were changed here and never shared, such as the last rows of a lost worker."""
        folder = self._home / SET_ASIDE / f"{self.name}-{os.urandom(4).hex()}"
        for path in paths:
            with suppress(FileNotFoundError):
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(self._home / path, folder / path)
        if folder.exists():
            _log.warning(
                "This home's copy of %s differed from the shared one, and is kept in %s.", self.name, folder
            )


def _replace(draft: Path, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    beside = path.with_name(f".{os.urandom(8).hex()}.tmp")  # `evidence/` may be on another disk.
    Path(shutil.move(draft, beside)).replace(path)


def files_under(home: Path, *folders: Path) -> dict[str, Path]:
    """Hidden files are drafts, or the inner parts of a mounted volume, and are left out."""
    found = {}
    for folder in folders:
        for parent, inner, names in os.walk(folder, followlinks=True):
            inner[:] = [name for name in inner if name[0] != "." and name != "__pycache__"]
            for path in (Path(parent, name) for name in names if name[0] != "."):
                if path.is_file():
                    found[path.relative_to(home).as_posix()] = path
    return found
