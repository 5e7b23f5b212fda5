"""Checks the home: its disk, its policy and capabilities, and the database with its write journal."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

import sqlalchemy as sa

from corebank_agent.capability.catalog import Catalog
from corebank_agent.cli.doctor.finding import Finding, failed
from corebank_agent.control import journal_schema
from corebank_agent.control.journal import Journal
from corebank_agent.control.policy import load_policy
from corebank_agent.control.room import room_in, why_full
from corebank_agent.database import engine_for, schema_version, sqlite_file, translated_errors
from corebank_agent.errors import CorebankError
from corebank_agent.evidence.write_log import WriteLog
from corebank_agent.service import tables
from corebank_agent.service.machines import refuse_a_shared_database
from corebank_agent.settings import STATE_FOLDER, Settings
from corebank_agent.sharing import shared
from corebank_agent.vault import key_in_environment

_SCHEMAS = {"journal": len(journal_schema.MIGRATIONS), "service": len(tables.MIGRATIONS)}


def disk(settings: Settings) -> Iterator[Finding]:
    rooms = [room_in(folder, settings) for folder in (settings.evidence_dir, settings.home / STATE_FOLDER)]
    if fault := next((room.fault for room in rooms if room.fault), None):
        fix = "Make room, as with `corebank prune`, or give the folder to the user that runs corebank."
        yield Finding("home", "failed", fault, fix)
    elif not settings.home.is_dir():
        yield Finding("home", "warning", f"{settings.home} does not exist yet.", "Check COREBANK_HOME.")
    else:
        yield Finding("home", "ok", f"{settings.home} has {rooms[0].free_bytes / 1e9:.1f} GB free.")


def storage(settings: Settings) -> Iterator[Finding]:
    """In a worker's home this fetches the service's definitions, for the checks that follow."""
    if (machines := shared(settings)) is None:
        refuse_a_shared_database(settings)
        return
    machines.definitions.follow(settings)
    machines.check_storage()
    next(machines.storage.objects("check"), None)  # A bucket that does not exist only fails to be listed.
    yield Finding("storage", "ok", f"{machines.storage.address} answers.")


def policy(settings: Settings) -> Iterator[Finding]:
    load_policy(settings)
    yield Finding("policy", "ok", f"{settings.policy} is valid." if settings.policy else "There is none.")


def capabilities(settings: Settings) -> Iterator[Finding]:
    entries = Catalog(settings).entries()
    for entry in entries:
        if entry.state == "tampered":
            fix = "Restore the file, or discover the task again."
            yield Finding("capabilities", "failed", entry.problem or f"{entry.ref} was changed.", fix)
    states = Counter(entry.state for entry in entries)
    message = f"{states['approved']} approved, {states['draft']} in draft."
    if states["approved"]:
        yield Finding("capabilities", "ok", message)
    else:
        fix = "corebank approve ID" if states["draft"] else "corebank discover TASK.yaml"
        yield Finding("capabilities", "warning", message, f"The service offers none yet. Run: {fix}")


def database(settings: Settings) -> Iterator[Finding]:
    if not (settings.database_url or (settings.home / STATE_FOLDER / "corebank.db").exists()):
        yield Finding("database", "ok", "SQLite. Its file is made when it is first needed.")
        yield from _no_journal(settings)
        return
    engine = engine_for(settings)
    try:
        with translated_errors(), engine.connect() as connection:
            versions = {name: schema_version(connection, name) for name in _SCHEMAS}
            read_only = not sqlite_file(engine) and _is_read_only(connection)
        full = why_full(engine, settings)
    except CorebankError as error:
        fix = "Start the server, and check the host, user and password in COREBANK_DATABASE_URL."
        if sqlite_file(engine):
            fix = "Check the file's owner. If it is damaged, use `corebank restore`."
        yield failed("database", error, fix)
        return
    name = f"SQLite in {file}" if (file := sqlite_file(engine)) else f"PostgreSQL at {engine.url.host}"
    if full:
        yield Finding("database", "failed", full, "Make room on the database's disk.")
    elif read_only:
        yield Finding("database", "failed", f"{name} is read-only.", "Name the primary server.")
    elif any(versions[each] > known for each, known in _SCHEMAS.items()):
        yield Finding("database", "failed", f"{name} has a newer schema.", "Upgrade corebank-agent here.")
    elif any(0 < versions[each] < known for each, known in _SCHEMAS.items()):
        fix = "Back it up. The next start of the service migrates it."
        yield Finding("database", "warning", f"{name} has an older schema.", fix)
    else:
        yield Finding("database", "ok", f"{name} answers.")
    if not versions["journal"]:
        yield from _no_journal(settings)
    elif versions["journal"] == _SCHEMAS["journal"] and not read_only:
        yield _journal(settings)


def _is_read_only(connection: sa.Connection) -> bool:
    return connection.exec_driver_sql("SHOW transaction_read_only").scalar() == "on"


def _no_journal(settings: Settings) -> Iterator[Finding]:
    log = WriteLog(settings).path
    if log.is_file() and b'"intent"' in log.read_bytes():
        yield _behind("The evidence shows writes, and the database has no write journal.")


def _journal(settings: Settings) -> Finding:
    if not (key_in_environment() or (settings.home / STATE_FOLDER / "vault.key").exists()):
        fix = "Restore .corebank/vault.key, or set COREBANK_VAULT_KEY as on the other nodes."
        return Finding("journal", "failed", "The database is in use, and this home lacks its key.", fix)
    try:
        lost = Journal(settings).check.missing()
    except CorebankError as error:
        return failed("journal", error)
    if lost:
        return _behind(f"The write journal lacks {len(lost)} of the writes that the evidence shows.")
    return Finding("journal", "ok", "It has every write that the evidence shows.")


def _behind(message: str) -> Finding:
    fix = (
        "Check COREBANK_DATABASE_URL, or restore the newest backup. With none, run `corebank accept-journal`."
    )
    return Finding("journal", "failed", message, fix)
