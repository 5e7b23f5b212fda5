"""`evidence/revoked`: the hash of each revoked token and ended sign-in, which a restore must not undo."""

from __future__ import annotations

import logging
import time
from collections.abc import Iterable

import sqlalchemy as sa

from corebank_agent.control import audit_log
from corebank_agent.errors import failing_as
from corebank_agent.files import sync
from corebank_agent.service.store import Store
from corebank_agent.service.tables import sessions, tokens

_log = logging.getLogger(__name__)

_FILE = "revoked"
_BY = "A restore"


def remember(store: Store, digests: Iterable[str]) -> None:
    """Call this after the database has them. A full disk must not keep anybody from being shut out."""
    path = store.settings.evidence_dir / _FILE
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a", encoding="ascii") as file:
            file.writelines(f"\n{digest}" for digest in digests)  # This closes a line that was cut short.
        sync(path, path.parent)
    except OSError as error:
        _log.warning("Cannot write %s: %s. A restore would undo this revocation.", path, error.strerror)


def repeat(store: Store) -> None:
    """Revoke whatever this home has revoked before, and the database has as live."""
    path = store.settings.evidence_dir / _FILE
    with failing_as("evidence_unreadable", f"Cannot read {path}"):
        if not path.exists():
            return
        revoked = set(path.read_text("ascii", "replace").split())
    for table, live, values, action in (
        (tokens, tokens.c.revoked_at.is_(None), {"revoked_at": time.time()}, "token_revoked"),
        (sessions, sessions.c.ended_by.is_(None), {"ended_by": _BY}, "sessions_ended"),
    ):
        for row in store.rows(sa.select(*table.c["digest", "name"]).where(live)):
            if row["digest"] in revoked:
                again = table.update().where(live, table.c.digest == row["digest"]).values(values)
                with store.transaction() as connection:
                    if connection.execute(again).rowcount:
                        kind: audit_log.Kind = "token" if table is tokens else "sign_in"
                        audit_log.record(connection, kind, action, _BY, row["name"])
