"""Whether a folder and the database can take more. A small write may fit on a disk that is already full."""

from __future__ import annotations

import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy.exc import DBAPIError

from corebank_agent.database import sqlite_file, translated_errors
from corebank_agent.settings import Settings

_MB = 1_000_000
_DISK_FULL, _TEMP_FILE_LIMIT = "53100", "53400"
# With this little memory the rows go to a temporary file in the data folder. No table changes.
_SPILL = ("SET LOCAL work_mem = '64kB'", "SELECT count(*) FROM generate_series(1, 50000)")


@dataclass(frozen=True)
class Room:
    free_bytes: int
    fault: str | None


def room_in(folder: Path, settings: Settings) -> Room:
    """A folder that does not exist yet is judged by the one that it would be made in."""
    free = 0
    try:
        folder = next(each for each in (folder, *folder.parents) if each.exists() or each.is_symlink())
        free = shutil.disk_usage(folder).free
        if free < settings.min_free_mb * _MB:
            return Room(
                free, f"{folder} has {free // _MB} MB free, and min_free_mb is {settings.min_free_mb}."
            )
        with tempfile.TemporaryFile(dir=folder, prefix=".", buffering=0) as file:
            file.write(b"\n")
    except OSError as error:
        return Room(free, f"{folder} takes no new file: {error.strerror}.")
    return Room(free, None)


def why_full(engine: sa.Engine, settings: Settings) -> str | None:
    """Raises `store_unavailable` if the database cannot be asked."""
    if file := sqlite_file(engine):
        return room_in(file.parent, settings).fault
    with translated_errors(), engine.begin() as connection:
        try:
            for statement in _SPILL:
                connection.exec_driver_sql(statement)
        except DBAPIError as error:
            if (state := getattr(error.orig, "sqlstate", None)) not in (_DISK_FULL, _TEMP_FILE_LIMIT):
                raise
            return "PostgreSQL has no space left on its disk." if state == _DISK_FULL else None
    return None
