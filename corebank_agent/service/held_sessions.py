"""Ends a hold when other runs would otherwise have to wait for it.

That is when holds have all of this worker's sessions, or all that their deployment allows at once. Only the
newest gives way, so the others stay for whoever comes, and work goes on through the one session.
"""

from __future__ import annotations

import asyncio
import time
from collections.abc import Sequence

import sqlalchemy as sa

from corebank_agent.service.host import Host
from corebank_agent.service.queues import WORKFLOWS, AttemptKey, Queues
from corebank_agent.service.tables import PINNED, UNFINISHED, interventions, outages, runs

QUEUED_SECONDS = 3
"""Another worker may have room, so a run counts as waiting only once it has been queued for this long."""
QUESTION_SECONDS = 120
"""A question has this long at least. The next run is likely to ask the same, as for a one-time code."""

_ASKED_AT = sa.select(sa.func.max(interventions.c.created_at)).where(interventions.c.run_id == runs.c.run_id)
_RUNS = sa.select(
    *runs.c["run_id", "attempt", "queue", "state", "worker", "owner", "waiting_for"],
    _ASKED_AT.scalar_subquery().label("asked_at"),
).where(UNFINISHED, runs.c.queue != WORKFLOWS, ~runs.c.queue.startswith(PINNED))
_PAUSED = sa.select(outages.c.queue)


class HeldSessions:
    def __init__(self, host: Host, queues: Queues) -> None:
        self._host = host
        self._queues = queues
        self._queued_since: dict[AttemptKey, float] = {}

    async def make_room(self) -> None:
        live = self._host.live
        if not any(attempt.holding for attempt in live.values()):
            self._queued_since = {}
            return
        # A run may be stuck behind a held one, as when they share a user's one session.
        longest = self._host.settings.step_timeout + QUEUED_SECONDS
        stuck = {run_id for run_id, each in live.items() if time.monotonic() - each.active_at > longest}
        for run_id in await asyncio.to_thread(self._in_the_way, stuck):
            if attempt := live.get(run_id):
                attempt.give_way()

    def _in_the_way(self, stuck: set[str]) -> list[str]:
        rows, me = self._host.store.rows(_RUNS), self._host.id
        held = [row for row in rows if row["state"] == "waiting" and row["worker"]]
        if not (waiting := self._queues_with_waiting_runs(rows)):
            return []
        mine = [row for row in held if row["worker"] == me]
        unusable = {row["run_id"] for row in mine} | {
            row["run_id"] for row in rows if row["worker"] == me and row["run_id"] in stuck
        }
        for queue in waiting & {row["queue"] for row in mine}:
            of_queue = [row for row in held if row["queue"] == queue]
            if len(of_queue) >= self._queues.concurrency(queue) and (newest := _newest(of_queue)):
                return newest
        return _newest(mine) if len(unusable) >= self._host.settings.worker_sessions else []

    def _queues_with_waiting_runs(self, rows: Sequence[sa.RowMapping]) -> set[str]:
        now = time.monotonic()
        queued = {(row["run_id"], row["attempt"]): row["queue"] for row in rows if row["state"] == "queued"}
        self._queued_since = {key: self._queued_since.get(key, now) for key in queued}
        late = {queued[key] for key, since in self._queued_since.items() if now - since >= QUEUED_SECONDS}
        return late - {row["queue"] for row in self._host.store.rows(_PAUSED)} if late else late


def _newest(held: Sequence[sa.RowMapping]) -> list[str]:
    """The newest hold that may end, if there is one. A session that a person has is never taken away."""

    def may_end(row: sa.RowMapping) -> bool:
        asked_long_ago = row["waiting_for"] == "question" and time.time() - row["asked_at"] > QUESTION_SECONDS
        return bool(row["owner"] != "person" and (row["waiting_for"] == "stop" or asked_long_ago))

    return [row["run_id"] for row in sorted(filter(may_end, held), key=lambda row: row["asked_at"])[-1:]]
