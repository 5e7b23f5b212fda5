"""Whether a call made now could run, and if not, why. Each node checks by itself, and logs changes."""

from __future__ import annotations

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Literal

import sqlalchemy as sa

from corebank_agent.control.journal_schema import INSERTS
from corebank_agent.control.room import Room, room_in, why_full
from corebank_agent.errors import CorebankError
from corebank_agent.service import logs
from corebank_agent.service.outages import Outages
from corebank_agent.service.store import Store
from corebank_agent.service.tables import ENDED_REPLAY, PINNED, disks, runs, workers
from corebank_agent.settings import Settings

_log = logging.getLogger(__name__)

Reason = Literal[
    "draining",
    "database_unavailable",
    "database_full",
    "evidence_unwritable",
    "no_worker",
    "sessions_held",
    "deployment_paused",
    "credentials_failing",
]
# Anyone may read these, so they name nothing.
MESSAGES: dict[Reason, str] = {
    "draining": "This node is shutting down.",
    "database_unavailable": "The database does not answer, or refuses writes. The log has its error.",
    "database_full": "The database's disk is full, or nearly. Make room there.",
    "evidence_unwritable": "A node's disk for evidence is nearly full or unwritable. The log names it.",
    "no_worker": "No worker is running. Start `corebank worker`.",
    "sessions_held": "Every session of the workers or of a deployment is held for a person. See the console.",
    "deployment_paused": "An application does not answer, so its queue is paused. The log names it.",
    "credentials_failing": "A deployment's credentials were refused, or cannot be read. The log names it.",
}
_ASKED_LAST = ("no_worker", "sessions_held", "deployment_paused", "credentials_failing")
STALE_SECONDS = 30
# Only a run shows that credentials work again, so with no calls a failure must lapse.
RECENT_SECONDS = 15 * 60
_OF_CREDENTIALS = ("sign_on_refused", "secret_unavailable")
LIVE_DISKS = sa.select(disks).where(disks.c.node.in_(sa.select(workers.c.id)))
_HELD = sa.select(runs.c.queue, runs.c.deployment).where(
    runs.c.state == "waiting",
    runs.c.run_id.startswith("rep"),
    runs.c.worker.in_(sa.select(workers.c.id)),
    ~runs.c.queue.startswith(PINNED),
)
_RECENT = ENDED_REPLAY & (runs.c.created_at > sa.bindparam("since"))
_ANSWERED = (
    sa.select(runs.c.queue, sa.func.max(runs.c.finished_at).label("at"))
    .where(_RECENT, runs.c.status.in_(("success", "business_outcome")))
    .group_by(runs.c.queue)
    .subquery()
)
_FAILED_SINCE_AN_ANSWER = (
    sa.select(runs.c.deployment, runs.c.result)
    .outerjoin(_ANSWERED, _ANSWERED.c.queue == runs.c.queue)
    .where(_RECENT, runs.c.status == "failed", runs.c.finished_at > sa.func.coalesce(_ANSWERED.c.at, 0))
    .order_by(runs.c.finished_at.desc())
    .limit(50)
)

_Found = Iterator[tuple[Reason, str | None]]


def sessions(settings: Settings, store: Store) -> tuple[int, int]:
    """How many sessions the workers have, and how many of them are held for a person."""
    return len(store.workers()) * settings.worker_sessions, len(store.rows(_HELD))


class Readiness:
    """`concurrency` gives the number of sessions that a queue allows."""

    def __init__(
        self, settings: Settings, store: Store, node_id: str, concurrency: Callable[[str], float]
    ) -> None:
        self._concurrency = concurrency
        self._settings = settings
        self._store = store
        self._node_id = node_id
        self._found: dict[Reason, str | None] = {}
        self._asking: tuple[Reason, float] | None = None

    def reasons(self, *, draining: bool) -> list[Reason]:
        """Those of the last check. It does not block, so it can answer while the database or a disk hangs."""
        found = {*self._found}
        if (asking := self._asking) and time.monotonic() - asking[1] > STALE_SECONDS:
            found.add(asking[0])
        return [each for each in MESSAGES if each in found or (each == "draining" and draining)]

    def check(self) -> None:
        """This blocks."""
        self._asking = ("evidence_unwritable", time.monotonic())
        room = room_in(self._settings.evidence_dir, self._settings)
        found: dict[Reason, str | None] = {"evidence_unwritable": room.fault} if room.fault else {}
        self._asking = ("database_unavailable", time.monotonic())
        try:
            for reason, detail in self._in_the_database(room):
                found.setdefault(reason, detail)
        except CorebankError as error:
            if "database_full" not in found:
                found["database_unavailable"] = error.message
            # What could not be asked has not been seen to end.
            found = {key: self._found[key] for key in self._found if key in _ASKED_LAST} | found
        before, self._found, self._asking = self._found, found, None
        for reason in found.keys() - before.keys():
            about = logs.event("not_ready", reason=reason, detail=found[reason])
            _log.warning("Not ready. %s", MESSAGES[reason], extra=about)
        for reason in before.keys() - found.keys():
            _log.warning("A fault has ended.", extra=logs.event("recovered", reason=reason))

    def _in_the_database(self, room: Room) -> _Found:
        store = self._store
        if why := why_full(store.engine, self._settings):
            yield "database_full", why
        self._report(room)
        if unusable := [row["node"] for row in store.rows(LIVE_DISKS) if not row["usable"]]:
            yield "evidence_unwritable", f"See the log of {', '.join(unusable)}."
        total, held = sessions(self._settings, store)
        if not total:
            yield "no_worker", None
        elif held >= total:
            yield "sessions_held", f"{held} of {total}"
        by_queue = Counter((row["queue"], row["deployment"]) for row in store.rows(_HELD))
        for (queue, deployment), count in by_queue.items():
            if count >= self._concurrency(queue):
                yield "sessions_held", f"All {count} that {deployment} allows"
        if paused := Outages(store).all():
            yield "deployment_paused", ", ".join(each.deployment for each in paused)
        if failing := self._failing_credentials():
            yield "credentials_failing", ", ".join(failing)

    def _failing_credentials(self) -> list[str]:
        """Each deployment where a run has failed for its credentials, and none has got an answer since."""
        rows = self._store.rows(_FAILED_SINCE_AN_ANSWER, since=time.time() - RECENT_SECONDS)
        errors = ((row["deployment"], self._store.vault.open(row["result"])["error"]) for row in rows)
        return sorted({f"{name}: {e['code']}" for name, e in errors if e and e["code"] in _OF_CREDENTIALS})

    def _report(self, room: Room) -> None:
        """Tell the other nodes of this one's disk. That also shows that the database takes a write."""
        now = time.time()
        values = {"free_bytes": room.free_bytes, "usable": room.fault is None, "checked_at": now}
        insert = INSERTS[self._store.engine.dialect.name](disks).values(node=self._node_id, **values)
        with self._store.transaction(synced=False) as connection:
            connection.execute(insert.on_conflict_do_update(index_elements=["node"], set_=values))
            connection.execute(disks.delete().where(disks.c.checked_at < now - 86_400))
