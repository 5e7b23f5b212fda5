"""The only user of DBOS. Each attempt at a run is one workflow, on the queue of its deployment.

DBOS would run a workflow again after a crash, writes included. So its recovery is off, no worker ever takes
another's id, and a lost attempt comes back only as a new one, which asks the write journal first.
"""

from __future__ import annotations

import contextvars
import logging
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

import sqlalchemy as sa
from dbos import (
    DBOS,
    DBOSClient,
    DBOSConfig,
    DBOSPortableJSONSerializer,
    EnqueueOptions,
    SetWorkflowID,
    WorkflowStatus,
)

from corebank_agent.capability.deployment import Deployment
from corebank_agent.control.database import translated_errors
from corebank_agent.service.models import Json
from corebank_agent.service.run_update import RunUpdate
from corebank_agent.service.store import UnsyncedSqlite
from corebank_agent.service.tables import PINNED
from corebank_agent.settings import Settings

_APPLICATION = "corebank"
_WORKFLOW = "attempt"
# Workers of different releases share the queues for as long as this stays the same.
_PROTOCOL = "1"
_POLL_SECONDS = 0.1
_WORKFLOWS = "workflows"
_WORKFLOWS_A_WORKER = 100
_HISTORY = timedelta(hours=1)

AttemptKey = tuple[str, int]


class Queues:
    """DBOS is a singleton, so a process has one of these open at a time. Every method blocks."""

    def __init__(self, settings: Settings, engine: sa.Engine, node_id: str) -> None:
        self._url = engine.url.render_as_string(hide_password=False)
        self._settings = settings
        self.node_id = node_id
        self._limits: dict[str, tuple[int, int | None]] = {}
        self._taking = False

    def open(self, work: Callable[[str, int], None] | None, *, takes: bool = True) -> None:
        """With `work`, this process `takes` attempts from the queues, or only those given to `run_here`."""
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
            self._taking = takes and work is not None
            if not self._taking:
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
                serializer=DBOSPortableJSONSerializer(),
                application_name=_APPLICATION,
                system_database_pool_size=2,
                retry_connection_errors=False,
                sys_db_idle_transaction_timeout_sec=self._settings.worker_silence_seconds,
            )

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
        if _WORKFLOWS not in self._limits:
            with translated_errors():
                self._client.register_queue(
                    _WORKFLOWS, worker_concurrency=_WORKFLOWS_A_WORKER, polling_interval_sec=3 * _POLL_SECONDS
                )
            self._limits[_WORKFLOWS] = (_WORKFLOWS_A_WORKER, None)
        return _WORKFLOWS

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
            for name in tuple(self._limits):
                DBOS.wake_queue(name)

    def unfinished(self) -> dict[AttemptKey, str | None]:
        """Each attempt that is queued or under way, and the node that has taken it."""
        found = self._attempts(status=["ENQUEUED", "PENDING"])
        return {
            (run_id, int(number)): flow.executor_id if flow.status == "PENDING" else None
            for flow in found
            for run_id, _, number in [flow.workflow_id.rpartition("/")]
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
