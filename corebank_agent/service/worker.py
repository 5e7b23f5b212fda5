"""Takes attempts from the queues and runs them on this process's browser sessions."""

from __future__ import annotations

import asyncio
import logging
import math
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from typing import Any, TypeVar

import sqlalchemy as sa

from corebank_agent.control.journal import Journal
from corebank_agent.errors import CorebankError
from corebank_agent.replay.replayer import Replayer
from corebank_agent.replay.request import Request
from corebank_agent.replay.result import Result
from corebank_agent.service import results
from corebank_agent.service.calls import remove_uploads, request_for
from corebank_agent.service.models import Principal, Run
from corebank_agent.service.periodic import repeating
from corebank_agent.service.run_update import RunUpdate
from corebank_agent.service.runs import Runs
from corebank_agent.service.store import Store
from corebank_agent.service.supervisor import RunSupervisor
from corebank_agent.service.tables import runs
from corebank_agent.settings import Settings
from corebank_agent.surfaces.launch import new_launcher

_log = logging.getLogger(__name__)
_T = TypeVar("_T")

MAX_LOSSES = 5
_TEND_SECONDS = 0.2
_JUST_CHECKED_SECONDS = 1
# How a late worker's last stirrings look to the attempt that has replaced it.
_DISTURBED = ("fenced", "evidence_unwritable")


class Worker:
    def __init__(self, worker_id: str, service: Runs, journal: Journal) -> None:
        self.id = worker_id
        self.address: str | None = None
        self.settings = service.settings
        self.store = service.store
        self.replayer = Replayer(self.settings, new_launcher(self.settings), self.settings.worker_sessions)
        self.live: dict[str, RunSupervisor] = {}
        self.supervisor_class: Callable[[Settings, Store, Run], RunSupervisor] = RunSupervisor
        self.companions: list[Callable[[Worker], AbstractAsyncContextManager[object]]] = []
        self.request_for = request_for
        self._service = service
        self._journal = journal
        self._attempts: set[tuple[str, int]] = set()
        self._draining = False

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self._loop = asyncio.get_running_loop()
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(self.replayer)
            for companion in self.companions:
                await stack.enter_async_context(companion(self))
            stack.push_async_callback(asyncio.to_thread, self.store.forget_worker, self.id)
            await self._beat()
            await stack.enter_async_context(repeating(self._beat, self.settings.worker_silence_seconds / 5))
            await stack.enter_async_context(repeating(self._tend, _TEND_SECONDS))
            yield

    def work(self, run_id: str, attempt: int) -> None:
        """Runs on one of the queue's threads. If it fails, the run is found and queued again."""
        self._attempts.add(key := (run_id, attempt))
        try:
            if not self._draining and (row := self._surely(self._take, run_id, attempt)):
                self._run(self.store.view(row), self.store.vault.open(row["call"]), row["losses"])
        except CorebankError as error:
            _log.warning("%s: %s", run_id, error.message)
        except Exception:  # noqa: BLE001 - the edge of a run
            _log.exception("%s failed. It will be queued again.", run_id)
        finally:
            self._attempts.discard(key)
        # The queue has room again only once it has noted the end of this attempt.
        self._loop.call_soon_threadsafe(self._loop.call_later, 0.02, self._service.queues.wake)

    async def drain(self) -> None:
        """Let the runs under way end. Those that cannot in time go back to the queue, as after a crash."""
        self._draining = True
        seconds = math.ceil(self.settings.drain_seconds) if self._attempts else 0
        await asyncio.to_thread(self._service.queues.drain, seconds)
        deadline = time.monotonic() + self.settings.step_timeout
        for attempt in tuple(self._attempts):
            with suppress(CorebankError):
                await asyncio.to_thread(self._service.queues.drop, attempt)
        while self._attempts and time.monotonic() < deadline:
            for supervisor in self.live.values():
                supervisor.end()
            await asyncio.sleep(_TEND_SECONDS)

    async def _beat(self) -> None:
        await asyncio.to_thread(self.store.beat, self.id, self.address)

    async def _tend(self) -> None:
        """Publish what the live runs have done, and stop those that were cancelled or given to another."""
        if live := dict(self.live):
            query = sa.select(runs.c.run_id, runs.c.attempt, runs.c.cancelled_by).where(
                runs.c.run_id.in_(live)
            )
            for row in await asyncio.to_thread(self.store.rows, query):
                supervisor = live[row["run_id"]]
                if row["cancelled_by"] or row["attempt"] != supervisor.run.attempt:
                    supervisor.end()
                await supervisor.publish()

    def _take(self, run_id: str, attempt: int) -> dict[str, Any] | None:
        with self.store.update(run_id, synced=False) as update:
            if update.row["attempt"] != attempt or update.row["state"] != "queued":
                return None
            update.set(worker=self.id)
            update.hand_to("automation", "running")
        return update.row

    def _run(self, run: Run, call: dict[str, Any], losses: int) -> None:
        supervisor = self.supervisor_class(self.settings, self.store, run)
        result = self._surely(self._without_a_session, run, losses)
        if result is None:
            replay = self._replay(self.request_for(self.settings, run.run_id, call), supervisor)
            result = asyncio.run_coroutine_threadsafe(replay, self._loop).result()
        elif result.effect == "unknown":
            result = asyncio.run_coroutine_threadsafe(self.replayer.read_back(result), self._loop).result()
            if result.effect != "unknown":
                told = results.put_in_evidence(self.settings, result, "settled", "read-back")
                result = result.model_copy(update={"evidence": told.evidence})
        self._surely(self._conclude, supervisor, result)

    async def _replay(self, request: Request, supervisor: RunSupervisor) -> Result:
        run_id = supervisor.run.run_id
        self.live[run_id] = supervisor
        try:
            return await self.replayer.run(request, supervisor)
        finally:
            if self.live.get(run_id) is supervisor:
                del self.live[run_id]

    def _without_a_session(self, run: Run, losses: int) -> Result | None:
        """The ending of a run that must not be started."""
        if losses and self._journal.fence(run.run_id):
            entry = self._journal.entry(run.run_id)
            result = results.lost_in_a_write(run, entry)
            if entry and entry.result and result.evidence:
                return result
        elif run.cancelled_by:
            result = results.cancelled(run.capability, run.run_id, run.cancelled_by)
        elif losses >= MAX_LOSSES:
            message = f"The run was cut off {losses} times, and is not tried again. Nothing was written."
            result = results.failed(run.capability, run.run_id, "worker_lost", message)
        elif time.time() - run.created_at.timestamp() < _JUST_CHECKED_SECONDS:
            return None
        else:
            try:
                # Days may have passed since the call, and the capability's approval may be gone.
                self._service.capability(Principal(self.id, "admin"), run.capability)
            except CorebankError as error:
                result = results.failed(run.capability, run.run_id, error.code, error.message)
            else:
                return None
        return results.put_in_evidence(self.settings, result, "abandoned", "automation")

    def _conclude(self, supervisor: RunSupervisor, result: Result) -> None:
        run = supervisor.run
        with self.store.update(run.run_id, run.attempt, synced=False) as update:
            supervisor.add_rows(update)
            remove_uploads(self.settings, run.run_id)
            code = result.error.code if result.error and result.effect == "none" else None
            cancelled_by = update.row["cancelled_by"]
            if supervisor.pending and code == "approval_required":
                if cancelled_by:
                    result = results.cancelled(run.capability, run.run_id, cancelled_by)
                    update.finish(results.put_in_evidence(self.settings, result, "cancelled", cancelled_by))
                else:
                    _park(update, supervisor)
            elif code and not cancelled_by and self._was_interrupted(supervisor, code, update.row["losses"]):
                requeue(update, self._service, self.id)
            else:
                edits = [f"{e['by']} edited {', '.join(e['inputs'])}." for e in update.call.get("edits", ())]
                update.finish(result.model_copy(update={"warnings": [*result.warnings, *edits]}))

    def _was_interrupted(self, supervisor: RunSupervisor, code: str, losses: int) -> bool:
        return supervisor.ended.is_set() or (code in _DISTURBED and 0 < losses < MAX_LOSSES)

    def _surely(self, step: Callable[..., _T], *args: Any) -> _T:
        """Ride out a short outage of the database, rather than drop a result."""
        deadline = time.monotonic() + self.settings.worker_silence_seconds
        while True:
            try:
                return step(*args)
            except CorebankError as error:
                if error.code != "store_unavailable" or time.monotonic() > deadline:
                    raise
            time.sleep(0.5)


def requeue(update: RunUpdate, service: Runs, worker: str | None) -> None:
    """Give up on an attempt. The next one fences it off in the journal before it does anything else."""
    update.set(losses=update.row["losses"] + 1)
    update.event("attempt_lost", attempt=update.row["attempt"], worker=worker)
    service.queues.enqueue(update)


def _park(update: RunUpdate, supervisor: RunSupervisor) -> None:
    """Keep all that the card shows, so that it is the same after a restart, and let the session go."""
    approval = supervisor.pending
    assert approval is not None
    detail = {
        "digest": approval.digest,
        "action": approval.action,
        "inputs": approval.inputs,
        "shown": approval.shown,
        "request": approval.request,
        "sent": approval.sent,
        "reason": approval.reason,
        "caller_reason": supervisor.run.reason,
        "deployment": supervisor.run.deployment,
        "edits": update.call.get("edits", []),
    }
    update.release()
    update.open_intervention(
        "approval", detail, step=approval.step, picture=approval.picture, needed=approval.approvers
    )
    update.hand_to("nobody", "waiting")
