"""Writing a file so that neither a reader nor a crash ever finds half of it."""

from __future__ import annotations

import os
from functools import partial
from pathlib import Path

from corebank_agent.errors import failing_as


def write_atomically(
    path: Path, data: bytes, *, replace: bool = True, durable: bool = True, mode: int = 0o666
) -> bool:
    """Write `path`, and return False if it exists and `replace` is off: the first of two writers wins.

    With `durable`, the file is on the disk under its name when this returns.
    """
    draft = path.with_name(f".{os.urandom(8).hex()}.tmp")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with open(draft, "xb", opener=partial(os.open, mode=mode)) as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        (os.replace if replace else os.link)(draft, path)
    except FileExistsError:
        return False
    else:
        return True
    finally:
        draft.unlink(missing_ok=True)
        if durable:
            sync(path.parent)


def write_whole(path: Path, text: str, *, replace: bool = False, mode: int = 0o666) -> bool:
    """`write_atomically` for a text file of the home, where a failure is `home_unwritable`."""
    with failing_as("home_unwritable", f"{path} cannot be written"):
        return write_atomically(path, text.encode(), replace=replace, mode=mode)


def sync(*paths: Path) -> None:
    """Flush files and folders to the disk. Windows cannot flush a folder, or a file opened for reading."""
    for path in paths:
        if os.name != "nt" or not path.is_dir():
            descriptor = os.open(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
