"""The deployments whose queues are paused because their applications do not answer. Every node sees them.

While a queue is paused, one run at a time is let through as a *trial*. So the application is asked in the
way that runs ask it, with the deployment's proxy and certificates, on any kind of surface.
"""

from __future__ import annotations

import logging
import time
from dataclasses import dataclass

import sqlalchemy as sa

from corebank_agent.control.journal_schema import INSERTS
from corebank_agent.service.models import Json
from corebank_agent.service.store import Store
from corebank_agent.service.tables import UNFINISHED, outages, runs

_log = logging.getLogger(__name__)

SHORTEST_PAUSE_SECONDS = 2
LONGEST_PAUSE_SECONDS = 30
_OF_QUEUE = sa.select(outages).where(outages.c.queue == sa.bindparam("name"))


def pause_after(seconds: float) -> float:
    """The pause between trials grows with the outage."""
    return min(max(seconds / 4, SHORTEST_PAUSE_SECONDS), LONGEST_PAUSE_SECONDS)


@dataclass(frozen=True)
class Outage:
    """`deployment` is its name, or `default`. Times are seconds since the epoch."""

    queue: str
    deployment: str
    since: float
    cause: str
    trial_at: float


class Outages:
    """Every method blocks."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def all(self) -> list[Outage]:
        return [Outage(**row) for row in self._store.rows(sa.select(outages).order_by(outages.c.since))]

    def of(self, queue: str) -> Outage | None:
        return next((Outage(**row) for row in self._store.rows(_OF_QUEUE, name=queue)), None)

    def pause(self, connection: sa.Connection, run: Json, cause: str) -> None:
        """Pause the queue of this run's row."""
        now, this = time.time(), outages.c.queue == run["queue"]
        first = {"queue": run["queue"], "deployment": run["deployment"], "since": now, "trial_at": now}
        insert = INSERTS[connection.dialect.name](outages).values(**first, cause=cause)
        upsert = insert.on_conflict_do_update(index_elements=["queue"], set_={"cause": cause})
        since = connection.execute(upsert.returning(outages.c.since)).scalar_one()
        connection.execute(outages.update().where(this).values(trial_at=now + pause_after(now - since)))
        if since == now:
            name = run["deployment"]
            _log.warning("The deployment %s does not answer (%s). Its queue is paused.", name, cause)

    def resume(self, queue: str) -> None:
        with self._store.transaction(synced=False) as connection:
            ended = outages.delete().where(outages.c.queue == queue).returning(outages.c.deployment)
            for deployment in connection.scalars(ended).all():
                _log.warning("The deployment %s answers again. Its queue goes on.", deployment)

    def begin_trial(self, outage: Outage) -> float | None:
        """If a trial is due and this node wins it, the time at which another may begin."""
        now = time.time()
        if now < outage.trial_at <= now + 2 * LONGEST_PAUSE_SECONDS:  # Any later is another clock's error.
            return None
        until = now + LONGEST_PAUSE_SECONDS
        return until if self._move_trial(outage.queue, outage.trial_at, until) else None

    def end_trial(self, queue: str, until: float) -> None:
        """If the trial has shown nothing, as when its run had been cancelled, the next follows soon."""
        self._move_trial(queue, until, time.time() + 0.5)

    def _move_trial(self, queue: str, old: float, new: float) -> bool:
        unchanged = outages.update().where(outages.c.queue == queue, outages.c.trial_at == old)
        return self._store.change(unchanged.values(trial_at=new), synced=False)

    def forget_idle(self) -> None:
        """With no run left to try it, nothing would ever show that an application is back."""
        idle = ~sa.exists().where(UNFINISHED, runs.c.queue == outages.c.queue)
        if self._store.rows(sa.select(outages.c.queue).where(idle)):
            self._store.change(outages.delete().where(idle), synced=False)
