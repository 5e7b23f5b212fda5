"""The only user of DBOS. Each attempt at a run is one workflow, on the queue of its deployment.

DBOS would run a workflow again after a crash, writes included. So its recovery is off, no worker ever takes
another's id, and a lost attempt comes back only as a new one, which asks the write journal first.
"""

from __future__ import annotations

import contextvars
import logging
import random
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any

import sqlalchemy as sa
from dbos import (
    DBOS,
    DBOSClient,
    DBOSConfig,
    DBOSPortableJSONSerializer,
    EnqueueOptions,
    Queue,
    SetWorkflowID,
    WorkflowStatus,
)
from dbos._sys_db import SystemDatabase

from corebank_agent.capability.deployment import Deployment
from corebank_agent.database import translated_errors
from corebank_agent.service.models import Json
from corebank_agent.service.run_update import RunUpdate
from corebank_agent.service.store import UnsyncedSqlite, limit_waits
from corebank_agent.service.tables import PINNED
from corebank_agent.settings import Settings

_APPLICATION = "corebank"
_WORKFLOW = "attempt"
# Workers of different releases share the queues for as long as this stays the same.
_PROTOCOL = "1"
_POLL_SECONDS = 0.1
WORKFLOWS = "workflows"
_WORKFLOWS_A_WORKER = 100
_HISTORY = timedelta(hours=1)

_LOCK_SECONDS = 5
_DEQUEUE = SystemDatabase.start_queued_workflows

AttemptKey = tuple[str, int]
Claim = Callable[[str, Callable[[int | None], list[AttemptKey]]], None]
"""Is given a queue's name, and a function that claims up to so many of its attempts."""


class Queues:
    """DBOS is a singleton, so a process has one of these open at a time. Every method blocks."""

    def __init__(self, settings: Settings, engine: sa.Engine, node_id: str) -> None:
        self._url = engine.url.render_as_string(hide_password=False)
        self._settings = settings
        self.node_id = node_id
        self._limits: dict[str, tuple[int, int | None]] = {}
        self._taking = False

    def open(self, work: Callable[[str, int], None] | None, claim: Claim | None = None) -> None:
        """`work` is given the attempts that `claim` takes from the queues, and those of `run_here`."""
        config: DBOSConfig = {
            "name": _APPLICATION,
            "system_database_url": self._url,
            "application_version": _PROTOCOL,
            "executor_id": self.node_id,
            "serializer": DBOSPortableJSONSerializer(),
            "sys_db_pool_size": 5,
            "sys_db_idle_transaction_timeout_sec": self._settings.worker_silence_seconds,
            "use_listen_notify": False,
            "log_level": "ERROR",
        }
        if self._url.startswith("sqlite"):
            config["db_engine_kwargs"] = {"connect_args": {"factory": UnsyncedSqlite}, "pool_pre_ping": False}
        with translated_errors():
            DBOS(config=config)
            self._taking = claim is not None
            if claim:
                _claim_through(claim)
            else:
                DBOS.listen_queues([])
            if work is not None:

                @DBOS.workflow(name=_WORKFLOW, max_recovery_attempts=0)
                def attempt(run_id: str, number: int) -> None:
                    # Without a new context, DBOS would treat every task started here as part of the workflow.
                    contextvars.Context().run(work, run_id, number)

                self._attempt = attempt
            DBOS.launch()
            self._client = DBOSClient(
                system_database_url=self._url,
                system_database_engine=self._client_engine,
                serializer=DBOSPortableJSONSerializer(),
                application_name=_APPLICATION,
                system_database_pool_size=2,
                retry_connection_errors=False,
            )

    @cached_property
    def _client_engine(self) -> sa.Engine | None:
        """DBOS's own would wait for ever for a lock, and so would the sweep that uses it."""
        if self._url.startswith("sqlite"):
            return None
        waits = {"connect_timeout": sa.make_url(self._url).query.get("connect_timeout", 10)}
        engine = sa.create_engine(self._url, pool_size=2, pool_pre_ping=True, connect_args=waits)
        idle = self._settings.worker_silence_seconds
        sa.event.listen(engine, "begin", lambda connection: limit_waits(connection, idle, _LOCK_SECONDS))
        return engine

    def run_here(self, run_id: str, number: int) -> None:
        """Run an attempt at a pinned run, which no queue holds, until it ends."""
        with translated_errors(), SetWorkflowID(f"{run_id}/{number}"):
            self._attempt(run_id, number)

    def drain(self, seconds: int) -> None:
        """Take nothing more, and give the attempts under way this long to end. Enqueueing still works."""
        self._taking = False
        DBOS.destroy(destroy_registry=True, workflow_completion_timeout_sec=seconds)
        # An attempt that ends later cannot tell DBOS, which would log a traceback for it.
        logging.getLogger("dbos").setLevel(logging.CRITICAL)

    def close(self) -> None:
        self._client.destroy()
        if self._client_engine:
            self._client_engine.dispose()

    def prepare(self, deployment: Deployment) -> str:
        """The name of the deployment's queue, whose limits follow the deployment's file."""
        name = f"deployment {deployment.scope}"
        limits = (deployment.concurrency, deployment.rate_per_minute)
        if self._limits.get(name) != limits:
            with translated_errors():
                self._client.register_queue(
                    name,
                    global_concurrency=deployment.concurrency,
                    worker_concurrency=min(self._settings.worker_sessions, deployment.concurrency),
                    limiter={"limit": limits[1], "period": 60} if limits[1] else None,
                    polling_interval_sec=_POLL_SECONDS,
                )
            self._limits[name] = limits
        return name

    def prepare_workflows(self) -> str:
        """A workflow's own run opens no session, so its queue has no part in a deployment's limits."""
        if WORKFLOWS not in self._limits:
            with translated_errors():
                self._client.register_queue(
                    WORKFLOWS, worker_concurrency=_WORKFLOWS_A_WORKER, polling_interval_sec=3 * _POLL_SECONDS
                )
            self._limits[WORKFLOWS] = (_WORKFLOWS_A_WORKER, None)
        return WORKFLOWS

    def concurrency(self, queue: str) -> float:
        """How many of the queue's attempts all workers together may have."""
        with translated_errors():
            found = self._client.retrieve_queue(queue)
            return (found and found.global_concurrency) or float("inf")

    def enqueue(self, update: RunUpdate) -> None:
        """Queue the run's next attempt. The host of a pinned run notices this by itself."""
        update.queue_again()
        if not update.row["queue"].startswith(PINNED):
            self.submit(update.connection, update.row)

    def requeue_lost(self, update: RunUpdate, worker: str | None) -> None:
        """Give up on an attempt. The next one first bars it from writing, in the journal."""
        update.set(losses=update.row["losses"] + 1)
        update.event("attempt_lost", attempt=update.row["attempt"], worker=worker)
        self.enqueue(update)

    def submit(self, connection: sa.Connection, row: Json) -> None:
        """This shares the transaction that changes the run's row, so that neither is stored alone."""
        run_id, number = row["run_id"], row["attempt"]
        options: EnqueueOptions = {
            "workflow_name": _WORKFLOW,
            "queue_name": row["queue"],
            "workflow_id": f"{run_id}/{number}",
            "app_version": _PROTOCOL,
        }
        self._client.enqueue_in_transaction(connection, options, run_id, number)

    def wake(self) -> None:
        """Look at the queues now, instead of at the next poll."""
        if self._taking:
            names = list(self._limits)
            random.shuffle(names)  # The first to look gets a free session.
            for name in names:
                DBOS.wake_queue(name)

    def unfinished(self) -> dict[AttemptKey, str | None]:
        """Each attempt that is queued or under way, and the node that has taken it."""
        found = self._attempts(status=["ENQUEUED", "PENDING"])
        return {
            _key(flow.workflow_id): flow.executor_id if flow.status == "PENDING" else None for flow in found
        }

    def drop(self, attempt: AttemptKey) -> None:
        """Free the attempt's place under its queue's limits."""
        with translated_errors():
            self._client.cancel_workflow(f"{attempt[0]}/{attempt[1]}")

    def forget_history(self) -> None:
        """A run's own record is in the store. DBOS needs an ended attempt only for the rate limit."""
        if ended := self._attempts(completed_before=(datetime.now(UTC) - _HISTORY).isoformat(), limit=5000):
            with translated_errors():
                self._client.delete_workflows([flow.workflow_id for flow in ended])

    def _attempts(self, **filters: Any) -> list[WorkflowStatus]:
        with translated_errors():
            return self._client.list_workflows(load_input=False, load_output=False, **filters)


def _key(workflow_id: str) -> AttemptKey:
    run_id, _, number = workflow_id.rpartition("/")
    return run_id, int(number)


def _claim_through(claim: Claim) -> None:
    """DBOS limits a worker in each queue by itself, and cannot pause one. So its claims pass `claim`.

    It has no public hook for that, which is why pyproject.toml allows only one minor version of it.
    """

    def dequeue(database: SystemDatabase, queue: Queue, *arguments: Any, **options: Any) -> Any:
        limit = queue._worker_concurrency
        if limit is None:  # One of DBOS's own queues.
            return _DEQUEUE(database, queue, *arguments, **options)
        executor, version, partition, running = arguments
        taken: list[str] = []

        def take(most: int | None) -> list[AttemptKey]:
            load = running if most is None else max(running, limit - most)
            taken.extend(_DEQUEUE(database, queue, executor, version, partition, load, **options)[0])
            return [*map(_key, taken)]

        claim(queue.name, take)
        return taken, None

    SystemDatabase.start_queued_workflows = dequeue  # type: ignore[method-assign, assignment]
