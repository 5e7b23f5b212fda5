"""Runs a command, and ends it and all that it started once standard input closes.

It is a process of its own, so it does this even if its parent was killed. It uses only the standard library.

    python keeper.py FOLDER_TO_REMOVE PROGRAM [ARGUMENT...]
"""

from __future__ import annotations

import ctypes
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

_SET_CHILD_SUBREAPER = 36
GRACE_SECONDS = 2.0


def stat_of(path: Path) -> list[str]:
    """The fields of a process or thread that follow its name: its state, its parent and so on."""
    try:
        return (path / "stat").read_text(errors="replace").rpartition(")")[2].split()
    except OSError:
        return []


def descendants(pid: int) -> list[int]:
    children = defaultdict(list)
    for path in Path("/proc").glob("[0-9]*"):
        if fields := stat_of(path):
            children[int(fields[1])].append(int(path.name))
    found = list(children[pid])
    for each in found:
        found += children[each]
    return found


def _end_all_when_told() -> None:
    os.read(0, 1)
    how = signal.SIGTERM
    while True:
        for pid in descendants(os.getpid()):
            with suppress(OSError):
                os.kill(pid, how)
        time.sleep(GRACE_SECONDS if how == signal.SIGTERM else 0.05)
        how = signal.SIGKILL


def main(folder: str, *command: str) -> int:
    # A process that is orphaned, as a daemon is, then becomes this one's child, and can still be found.
    ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, lambda *_: None)  # the parent decides, since a write may be under way
    code = 126
    try:
        first = subprocess.Popen(command, stdin=subprocess.DEVNULL)
    except OSError as error:
        print(error.strerror, file=sys.stderr)
    else:
        threading.Thread(target=_end_all_when_told, daemon=True).start()
        with suppress(ChildProcessError):
            while True:
                pid, status = os.wait()
                code = os.waitstatus_to_exitcode(status) if pid == first.pid else code
    if folder:
        shutil.rmtree(folder, ignore_errors=True)
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
