"""Says what each queued run waits for."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cache

import sqlalchemy as sa

from corebank_agent.errors import CorebankError
from corebank_agent.service.models import Json, Run
from corebank_agent.service.node import Node
from corebank_agent.service.outages import Outages
from corebank_agent.service.tables import PINNED, UNFINISHED, runs


def with_waits(node: Node, listed: Sequence[Run]) -> list[Json]:
    """The runs as JSON. A queued one has the sentence `waits`."""
    queued = [run.run_id for run in listed if run.state == "queued"]
    query = sa.select(*runs.c["run_id", "queue"]).where(runs.c.run_id.in_(queued))
    queues = {row["run_id"]: row["queue"] for row in node.store.rows(query)} if queued else {}

    @cache
    def cause(queue: str, deployment: str | None) -> str:
        return f"It waits for {_cause(node, queue, deployment)}."

    def waits(run: Run) -> Json:
        where = run.deployment if run.kind == "replay" else None
        return {"waits": cause(queues[run.run_id], where)} if run.run_id in queues else {}

    return [run.model_dump(mode="json") | waits(run) for run in listed]


def _cause(node: Node, queue: str, deployment: str | None) -> str:
    if queue.startswith(PINNED):
        return "the command that started it"
    heard = time.time() - node.settings.worker_silence_seconds
    if not any(worker.seen_at.timestamp() > heard for worker in node.store.workers()):
        return "a worker, and none is running"
    if outage := Outages(node.store).of(queue):
        return f"its application, which does not answer ({outage.cause}). It goes on when that does"
    holding = sa.select(runs.c.state).where(UNFINISHED, runs.c.queue == queue, runs.c.worker.is_not(None))
    states = [row["state"] for row in node.store.rows(holding)]
    held = f", and a person is needed or at work in {states.count('waiting')}" * ("waiting" in states)
    if deployment is not None:
        with suppress(CorebankError):  # This node does not have the deployment's file.
            where = node.runs.deployment(None if deployment == "default" else deployment)
            if len(states) >= where.concurrency:
                return f"a free session: its deployment allows {where.concurrency} at once{held}"
            if where.rate_per_minute:
                return f"a free worker, or its deployment's limit of {where.rate_per_minute} runs a minute"
    return f"a free worker{held and ': some of its sessions are held for a person'}"
