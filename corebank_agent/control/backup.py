"""A backup of what a home cannot recreate: the journal, the service's store and the keys."""

from __future__ import annotations

import shutil
import sqlite3
import tempfile
import zipfile
import zlib
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from corebank_agent.control.journal import Journal
from corebank_agent.database import close, engine_for, sqlite_file
from corebank_agent.errors import CorebankError, failing_as
from corebank_agent.files import sync
from corebank_agent.settings import Settings

_DATABASE = "corebank.db"
_DAMAGE = (sqlite3.Error, zipfile.BadZipFile, zlib.error)
_KEYS = ("vault.key", "signing.key")
_scratch = partial(tempfile.TemporaryDirectory[str], prefix=".corebank-")


@dataclass(frozen=True)
class Backup:
    path: Path
    files: list[str]
    writes: int
    replaced: Path | None = None
    """After a restore, the folder that holds what was there before."""


def back_up(settings: Settings, target: Path) -> Backup:
    """The database is copied in one read transaction, so a service may go on running."""
    database = _database_of(settings)
    if not database.exists() and not any((settings.state_dir / name).exists() for name in _KEYS):
        message = f"{settings.home} has no journal and no keys. Set COREBANK_HOME to the home to back up."
        raise CorebankError("backup_failed", message)
    if target.is_dir():
        target /= f"corebank-{_now()}.zip"
    if target.exists():
        raise CorebankError("backup_failed", f"{target} already exists. Give the backup a new name.")
    if lost := Journal(settings).check.missing():
        raise CorebankError(
            "journal_behind",
            f"The write journal lacks {len(lost)} of the writes that the evidence shows, so it was not "
            "backed up. Run `corebank restore FILE` or `corebank accept-journal` first.",
        )
    keys = [path for name in _KEYS if (path := settings.state_dir / name).exists()]
    with failing_as("backup_failed", f"Cannot write {target}", *_DAMAGE), _scratch(dir=target.parent) as tmp:
        copy, draft = Path(tmp, _DATABASE), Path(tmp, "backup.zip")
        with closing(sqlite3.connect(database, timeout=30)) as live, closing(sqlite3.connect(copy)) as new:
            live.backup(new)
        _check_integrity(copy)
        copy.chmod(0o600)
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
            for path in (copy, *keys):
                archive.write(path, path.name)
        _install(draft, target)
        return Backup(target, [path.name for path in (copy, *keys)], len(_writes_in(copy)))


def restore(settings: Settings, source: Path, *, force: bool = False) -> Backup:
    """Nothing is deleted: the files that the backup replaces are moved to a folder beside them."""
    database = _database_of(settings)
    with (
        failing_as("restore_failed", f"Cannot restore {source}", *_DAMAGE),
        _scratch(dir=settings.state_dir) as tmp,
    ):
        staged = settings.model_copy(update={"home": Path(tmp), "database_url": None})
        names = _unpack(source, staged, settings)
        theirs = _writes_in(staged.state_dir / _DATABASE)
        close(engine_for(settings))
        if (newer := _current_writes(database) - theirs) and not force:
            raise CorebankError(
                "journal_newer",
                f"This home's journal is newer than {source}: the backup lacks {len(newer)} of its writes or "
                "their effects. Nothing was changed. To restore it all the same, add --force.",
            )
        places = {name: database if name == _DATABASE else settings.state_dir / name for name in names}
        beside = [database.with_name(database.name + ending) for ending in ("-wal", "-shm")]
        replaced = None
        if present := [path for path in (*places.values(), *beside) if path.exists()]:
            replaced = Path(tempfile.mkdtemp(prefix=f"replaced-{_now()}-", dir=settings.state_dir))
            for path in present:
                shutil.move(path, replaced / path.name)
        for name in reversed(names):
            _install(staged.state_dir / name, places[name])
        return Backup(source, names, len(theirs), replaced)


def _unpack(source: Path, staged: Settings, settings: Settings) -> list[str]:
    """Open the backup in a scratch home, so that an unusable one replaces nothing."""
    with zipfile.ZipFile(source) as archive:
        names = [name for name in (_DATABASE, *_KEYS) if name in archive.namelist()]
        if _DATABASE not in names or not archive.getinfo(_DATABASE).file_size:
            raise zipfile.BadZipFile("it was not made by `corebank backup`")
        archive.extractall(staged.state_dir, names)
    if "vault.key" not in names and (ours := settings.state_dir / "vault.key").exists():
        shutil.copy(ours, staged.state_dir)
    _check_integrity(staged.state_dir / _DATABASE)
    try:
        Journal(staged)
    finally:
        close(engine_for(staged))
    return names


def _current_writes(database: Path) -> set[tuple[str, str]]:
    """A journal that is absent or damaged has nothing to compare. One that is open must not be replaced."""
    if not database.exists():
        return set()
    with closing(sqlite3.connect(database, timeout=1)) as connection:
        try:
            connection.execute("PRAGMA locking_mode=EXCLUSIVE")
            connection.execute("BEGIN EXCLUSIVE")
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY:
                message = (
                    f"Another process is using {database}. Stop the service and every run, then restore."
                )
                raise CorebankError("store_in_use", message) from None
    with suppress(sqlite3.DatabaseError):
        return _writes_in(database)
    return set()


def _writes_in(database: Path) -> set[tuple[str, str]]:
    with closing(sqlite3.connect(database)) as connection:
        return set(connection.execute("SELECT run_id, effect FROM corebank_writes WHERE intent_step NOTNULL"))


def _check_integrity(database: Path) -> None:
    with closing(sqlite3.connect(database)) as connection:
        if connection.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
            raise sqlite3.DatabaseError("the database is damaged")


def _database_of(settings: Settings) -> Path:
    if path := sqlite_file(engine_for(settings)):
        return path
    kept = f"{' and '.join(_KEYS)} from {settings.state_dir}"
    if settings.storage_url:
        kept = "the service's home and of the storage"
    raise CorebankError(
        "backup_unsupported",
        "This home's journal is in PostgreSQL. Back it up with `pg_dump --format=custom` and restore it with "
        f"`pg_restore`, and keep a copy of {kept} with each dump. "
        "If you set COREBANK_VAULT_KEY, keep that too.",
    )


def _install(draft: Path, path: Path) -> None:
    """Move a finished file into place, readable only by its owner, and flush it to the disk."""
    draft.chmod(0o600)
    shutil.move(draft, path)
    sync(path, path.parent)


def _now() -> str:
    return datetime.now(UTC).strftime("%Y%m%dT%H%M%SZ")
