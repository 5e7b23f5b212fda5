"""Runs workflows in this process, for `corebank run`, `batch` and the Python API. It needs no server.

The run and its calls are stored as the service stores them, but are pinned here, so no worker takes them.
"""

from __future__ import annotations

import asyncio
import socket
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import sqlalchemy as sa

from corebank_agent.capability.values import validate_inputs
from corebank_agent.control import presence
from corebank_agent.control.approver import Approver
from corebank_agent.errors import CorebankError
from corebank_agent.evidence.ledger import new_run_id
from corebank_agent.replay.replayer import LONGEST_KEY_WAIT_SECONDS
from corebank_agent.replay.request import Request
from corebank_agent.replay.result import Result, RowEnding
from corebank_agent.service import results
from corebank_agent.service.models import Json, Run, kind_of
from corebank_agent.service.node import Node
from corebank_agent.service.pinned_workflows import PinnedWorkflows
from corebank_agent.service.tables import NOT_A_WORKER, PINNED, runs
from corebank_agent.service.workflow_attempt import WorkflowAttempt
from corebank_agent.service.workflow_calls import is_complete, reopen, require_same, workflow_row
from corebank_agent.settings import Settings
from corebank_agent.surface.protocol import Launcher
from corebank_agent.workflow.program import Program

_MOST_SESSIONS = 100  # They open only as they are needed, which each workflow's `at_once` limits.


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """`approved_list` is a person's name, and the run whose list of writes they approve."""

    person: Approver
    approved_list: tuple[str, str] | None = None
    at_once: int | None = None
    on_start: Callable[[Run], None] = lambda _: None
    on_row: Callable[[RowEnding], None] = lambda _: None


class LocalWorkflows:
    """With `console`, the caller serves `node`, and operators answer there rather than a `person`."""

    def __init__(
        self, settings: Settings, *, launcher: Launcher | None = None, console: bool = False
    ) -> None:
        changes = {"worker_host": "127.0.0.1", "webhook_url": None, "worker_sessions": _MOST_SESSIONS}
        self.node = Node(
            settings.model_copy(update=changes), works=False, listens=console, one_run=True, launcher=launcher
        )
        self._console = console
        self._cancelled = False
        self._dbos: PinnedWorkflows | None = None
        self._store, self._host = self.node.store, self.node.host
        # The system drops this lock if the process dies, so the next one need not wait for a silence.
        self._presence = presence.Presence(self._lock_of(self._host.id), lambda: None)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[LocalWorkflows]:
        try:
            async with self.node.running():
                yield self
        finally:
            self._presence.end()

    @asynccontextmanager
    async def on_dbos(self) -> AsyncIterator[None]:
        """For a command. A program that embeds this package keeps the process's one DBOS for itself."""
        self._dbos = PinnedWorkflows(self.node.queues)
        async with self._dbos.running():
            yield

    async def run(self, program: Program, request: Request, options: RunOptions) -> Result:
        """Start the workflow, or carry on the run that holds its key. Every failure is a result."""
        try:
            row = await asyncio.to_thread(self._row, program, request, options)
            person = None if self._console else options.person
            attempt = partial(
                WorkflowAttempt, self.node.parts, person=person, on_row=options.on_row, dbos=self._dbos
            )
            since = time.monotonic()
            while True:
                first = await asyncio.to_thread(self._holder, row)
                if first and is_complete(first):
                    return results.answer_for(self._store.view(first))
                if first and first["state"] != "done" and not await asyncio.to_thread(self._has_gone, first):
                    await self._wait_for(first, since)
                    continue
                store = partial(self._take_over, first, row) if first else partial(self._host.add_pinned, row)
                if run := await self._host.pin((first or row)["run_id"], store, attempt):
                    options.on_start(run)
                    return await asyncio.shield(self._host.pinned[run.run_id])
        except CorebankError as error:
            refused = results.failed(program.ref, new_run_id("workflow"), error.code, error.message)
            unsure = error.code in ("run_in_progress", "store_unavailable") and program.writes
            return refused.model_copy(update={"effect": "unknown"}) if unsure else refused

    def _row(self, program: Program, request: Request, options: RunOptions) -> Json:
        names = ("base_url", "deployment", "idempotency_key", "dry_run", "screenshots", "caller")
        asked = {name: getattr(request, name) for name in names}
        asked |= {"inputs": validate_inputs(program.inputs, request.inputs), "reason": "", "at_shell": True}
        asked |= {"approver": options.person.approver(), "at_once": options.at_once}
        if options.approved_list:
            by, run_id = options.approved_list
            asked["approved"] = {
                "by": [by],
                "note": f"Listed by {run_id}.",
                "writes": self._list_of(run_id, program),
            }
        return workflow_row(self.node.settings, self._store.vault, program, f"shell:{request.caller}", asked)

    def _list_of(self, run_id: str, program: Program) -> list[Json]:
        run = self._store.run(run_id)
        listed = run.result and kind_of(run_id) == "workflow" and run.result.would_send
        if not listed or run.capability.partition("@")[0] != program.id:
            message = f"{run_id} has no list of this workflow's writes. Make one with --dry-run."
            raise CorebankError("input_validation_failed", message)
        return list(listed["writes"])

    async def cancel(self, by: str) -> None:
        """End every run before its next action."""
        self._cancelled = True
        for run_id in tuple(self._host.pinned):
            await asyncio.to_thread(results.cancel, self.node.settings, self._store, run_id, by)

    async def _wait_for(self, first: Json, since: float) -> None:
        if (
            self._cancelled
            or time.monotonic() - since > LONGEST_KEY_WAIT_SECONDS
            or not first["queue"].startswith(PINNED)
        ):
            message = f"{first['run_id']} holds this idempotency key, and has not ended. Let it end."
            raise CorebankError("run_in_progress", message)
        await asyncio.sleep(0.5)

    def _holder(self, row: Json) -> Json | None:
        found = self._store.rows(sa.select(runs).where(runs.c.claim == row["claim"])) if row["claim"] else ()
        for first in found:
            require_same(dict(first), row)
            return dict(first)
        return None

    def _has_gone(self, row: Json) -> bool:
        if not row["queue"].startswith(PINNED):
            return False
        host = row["queue"].removeprefix(PINNED)
        if host == self._host.id:
            return self._host.dropped(row["run_id"])
        if host.removeprefix(NOT_A_WORKER).rsplit("-", 2)[0] == socket.gethostname():
            return not presence.is_present(self._lock_of(host))
        seen = self._store.node(host)
        return (
            seen is None or time.time() - seen.seen_at.timestamp() > self.node.settings.worker_silence_seconds
        )

    def _lock_of(self, host: str) -> Path:
        return self.node.settings.state_dir / "holders" / self._store.vault.digest(host)[:32]

    def _take_over(self, first: Json, row: Json) -> int | None:
        with self._store.update(first["run_id"]) as update:
            if any(update.row[name] != first[name] for name in ("attempt", "state")):
                return None
            reopen(update, PINNED + self._host.id, row["caller"], row)
            update.queue_again()
        return int(update.row["attempt"])
