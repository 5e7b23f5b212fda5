"""One process of the service: `serve`, `worker`, `mcp`, or the console of one run."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial

from corebank_agent.capability.deployment import list_deployments
from corebank_agent.control.journal import Journal
from corebank_agent.control.periodic import repeating
from corebank_agent.control.policy import load_policy
from corebank_agent.errors import CorebankError
from corebank_agent.replay.replayer import Replayer
from corebank_agent.service import revocations
from corebank_agent.service.child_attempt import ChildAttempt
from corebank_agent.service.decisions import Decisions
from corebank_agent.service.held_sessions import HeldSessions
from corebank_agent.service.host import Host
from corebank_agent.service.machines import Machines
from corebank_agent.service.models import Json
from corebank_agent.service.older_runs import OlderRuns
from corebank_agent.service.queues import Queues
from corebank_agent.service.readiness import Readiness
from corebank_agent.service.recovery import Recovery
from corebank_agent.service.replay_attempt import ReplayAttempt
from corebank_agent.service.restored_runs import RestoredRuns
from corebank_agent.service.runs import Runs
from corebank_agent.service.schedules.book import Schedules
from corebank_agent.service.store import Store
from corebank_agent.service.tokens import Tokens
from corebank_agent.service.unknown_writes import UnknownWrites
from corebank_agent.service.webhook import Webhook
from corebank_agent.service.worker import Worker
from corebank_agent.service.workflow_attempt import NodeParts, WorkflowAttempt
from corebank_agent.settings import Settings
from corebank_agent.surface.protocol import Launcher
from corebank_agent.surfaces.launch import new_launcher


class Node:
    """`deployment` and `base_url` say where a call runs if it names no deployment.

    A node that `works` takes runs from the queues. One for `one_run` has no queues, and changes only the
    run that is pinned to it. For `listens`, see `Host`; only such a node starts schedules.
    """

    def __init__(
        self,
        settings: Settings,
        *,
        deployment: str | None = None,
        base_url: str | None = None,
        works: bool = True,
        listens: bool = True,
        one_run: bool = False,
        launcher: Launcher | None = None,
    ) -> None:
        self.machines = Machines(settings)
        load_policy(settings)  # A faulty policy should stop the start, not every run.
        self.settings = settings
        self.one_run = one_run
        self.draining = False
        self.store = Store(settings)
        self.tokens = Tokens(self.store)
        self.host = Host(settings, self.store, works=works, listens=listens)
        self.queues = Queues(settings, self.store.engine, self.host.id)
        self.runs = Runs(settings, self.store, self.queues, deployment, base_url)
        self.readiness = Readiness(settings, self.store, self.host.id, self.queues.concurrency)
        self.schedules = Schedules(self.runs)
        self._listens = listens
        self._journal = Journal(settings)
        self.decisions = Decisions(self.runs, self._journal)
        self._replayer = Replayer(settings, launcher or new_launcher(settings), settings.worker_sessions)
        self.parts = NodeParts(self.host, self.runs, self._replayer, self._journal, self.decisions)
        self.unknown_writes = UnknownWrites(self.host, self.decisions, self._replayer, one_run)
        self._worker: Worker | None = None
        self._webhook = Webhook(settings, self.store) if settings.webhook_url else None
        self._default = self.runs.deployment(None) if deployment or base_url else None

    def new_replay(self, row: Json) -> ReplayAttempt:
        kind = ChildAttempt if row["parent"] else ReplayAttempt
        return kind(self.runs, self._replayer, self._journal, row)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[Node]:
        """Leaving the block drains the node."""
        async with self._replayer, self.host.running(), AsyncExitStack() as stack:
            if not self.one_run:
                await self._open_queues(stack)
            yield self

    async def _open_queues(self, stack: AsyncExitStack) -> None:
        await asyncio.to_thread(revocations.repeat, self.store)
        restored = RestoredRuns(self.settings, self.store, self._journal)
        await asyncio.to_thread(restored.catch_up)
        await stack.enter_async_context(repeating(restored.catch_up, 2))
        await self.machines.start(stack, self._journal)
        workflow = partial(WorkflowAttempt, self.parts)
        self._worker = Worker(self.host, self.queues, {"replay": self.new_replay, "workflow": workflow})
        intake, works = self._worker.intake, self.host.works
        await asyncio.to_thread(
            self.queues.open, self._worker.work if works else None, intake.claim if works else None
        )
        stack.push_async_callback(asyncio.to_thread, self.queues.close)
        stack.push_async_callback(self.drain)
        await asyncio.to_thread(self._prepare_queues)
        recovery = Recovery(self.queues, self._journal, self.host, intake)
        await stack.enter_async_context(repeating(recovery.sweep, 1))
        await stack.enter_async_context(repeating(HeldSessions(self.host, self.queues).make_room, 1))
        await stack.enter_async_context(repeating(self._adopt_settlements, 2))
        await stack.enter_async_context(repeating(self._prune, 300))
        await stack.enter_async_context(repeating(OlderRuns(self.store).index_some, 1))
        if self._listens:
            await asyncio.to_thread(self.readiness.check)
            seconds = self.settings.worker_silence_seconds / 5
            await stack.enter_async_context(repeating(self.readiness.check, seconds))
        if self._listens and not self.machines.follows:
            await stack.enter_async_context(repeating(self.schedules.due_times.tick, 1))
        if self._webhook:
            await stack.enter_async_context(repeating(self._webhook.deliver_due, 0.5))

    async def drain(self) -> None:
        """Take no more runs, and let those under way end. Calls are still accepted, for other workers."""
        if not self.draining:
            self.draining = True
            for run_id, attempt in self.host.live.items():
                if isinstance(attempt, WorkflowAttempt) and run_id not in self.host.pinned:
                    attempt.end()  # It may take hours, and another worker can carry it on.
            await asyncio.gather(self.host.cancel_pinned(), *([self._worker.drain()] if self._worker else []))
            self.runs.closing = True

    def _prepare_queues(self) -> None:
        """A worker takes up to a second to notice a new queue, which a first call should not wait for."""
        self.queues.prepare_workflows()
        if self._default:
            self.queues.prepare(self._default)
        for name in list_deployments(self.settings):
            with suppress(CorebankError):  # A call that names it will be told why.
                self.queues.prepare(self.runs.deployment(name))

    def _prune(self) -> None:
        self.queues.forget_history()
        if (days := self.settings.retention_days) is not None:
            before = time.time() - max(days, 1) * 86_400  # A caller must have time to collect.
            self.store.prune(before)
            self.schedules.due_times.prune(before)

    def _adopt_settlements(self) -> None:
        for each in self.store.interventions(state="open", kind="unknown_effect"):
            self.decisions.adopt_settlement(each)
