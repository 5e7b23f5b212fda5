"""How a claim's holder shows it is alive: by a file lock to its own machine, by a heartbeat to others."""

from __future__ import annotations

import fcntl
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO

from corebank_agent.errors import CorebankError

BEAT_SECONDS = 3.0
SILENT_SECONDS = 30.0


class Presence:
    """Lasts until it is ended or forgotten, or its process dies, when the system drops the lock."""

    def __init__(self, path: Path, beat: Callable[[], object]) -> None:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = path.open("wb")
        fcntl.flock(lock, fcntl.LOCK_EX)
        ended = threading.Event()
        self.end = weakref.finalize(self, _leave, path, lock, ended)
        threading.Thread(target=_keep_beating, args=(beat, ended), name="heartbeat", daemon=True).start()


def is_present(path: Path) -> bool:
    """A frozen process is present. The probe's lock is shared, so that two probes do not see each other."""
    try:
        with path.open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        return False
    path.unlink(missing_ok=True)
    return False


def _keep_beating(beat: Callable[[], object], ended: threading.Event) -> None:
    while not ended.wait(BEAT_SECONDS):
        # Missed beats can cost the claim, which its holder then learns at the intent.
        with suppress(CorebankError):
            beat()


def _leave(path: Path, lock: IO[bytes], ended: threading.Event) -> None:
    ended.set()
    with lock:
        path.unlink(missing_ok=True)
