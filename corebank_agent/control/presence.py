"""How a run that holds a key shows it is alive: a file lock for this machine, a heartbeat for others."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import IO

import portalocker

from corebank_agent.control.periodic import repeat_until

BEAT_SECONDS = 3.0
SILENT_SECONDS = 30.0
FENCED_SILENT_SECONDS = 3 * BEAT_SECONDS
"""For a run whose worker has been given up. Its write is read back next, which must not find it running."""


class Presence:
    """Lasts until it is ended or garbage-collected. If its process dies, the system drops the lock."""

    def __init__(self, path: Path, beat: Callable[[], object]) -> None:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = path.open("wb")
        portalocker.lock(lock, portalocker.LOCK_EX)
        ended = threading.Event()
        self.end = weakref.finalize(self, _leave, path, lock, ended)
        # Missed beats can cost the run its key. It finds that out when it records its intent.
        repeat_until(ended, beat, BEAT_SECONDS)


def is_present(path: Path) -> bool:
    """A frozen process counts as present. The lock is shared, so that two checks do not see each other."""
    try:
        with path.open("rb") as lock:
            portalocker.lock(lock, portalocker.LOCK_SH | portalocker.LOCK_NB)
    except portalocker.AlreadyLocked:
        return True
    except FileNotFoundError:
        return False
    path.unlink(missing_ok=True)
    return False


def _leave(path: Path, lock: IO[bytes], ended: threading.Event) -> None:
    ended.set()
    lock.close()
    path.unlink(missing_ok=True)
