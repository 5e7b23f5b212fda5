"""One process of the service: `serve`, `worker` or `mcp`."""

from __future__ import annotations

import asyncio
import os
import secrets
import socket
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial

from corebank_agent.capability.deployment import list_deployments
from corebank_agent.control.journal import Journal
from corebank_agent.control.policy import load_policy
from corebank_agent.errors import CorebankError
from corebank_agent.service.decisions import Decisions
from corebank_agent.service.periodic import repeating
from corebank_agent.service.queues import Queues
from corebank_agent.service.recovery import Recovery
from corebank_agent.service.runs import Runs
from corebank_agent.service.store import Store
from corebank_agent.service.tokens import Tokens
from corebank_agent.service.webhook import Webhook
from corebank_agent.service.worker import Worker
from corebank_agent.settings import Settings


class Node:
    """`deployment` and `base_url` say where a call runs if it names no deployment."""

    def __init__(
        self,
        settings: Settings,
        *,
        deployment: str | None = None,
        base_url: str | None = None,
        works: bool = True,
    ) -> None:
        load_policy(settings)  # A faulty policy should stop the start, not every run.
        self.id = f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(3)}"
        self.settings = settings
        self.store = Store(settings)
        self.tokens = Tokens(self.store)
        self.queues = Queues(settings, self.store.engine, self.id)
        self.runs = Runs(settings, self.store, self.queues, deployment, base_url)
        journal = Journal(settings)
        self.decisions = Decisions(self.runs, journal)
        self.worker = Worker(self.id, self.runs, journal) if works else None
        self.draining = False
        self._webhook = Webhook(settings, self.store) if settings.webhook_url else None
        self._default = self.runs.deployment(None) if deployment or base_url else None

    @asynccontextmanager
    async def running(self) -> AsyncIterator[Node]:
        """Leaving the block drains the node."""
        async with AsyncExitStack() as stack:
            if self.worker:
                await stack.enter_async_context(self.worker.running())
            await asyncio.to_thread(self.queues.open, self.worker.work if self.worker else None)
            stack.push_async_callback(asyncio.to_thread, self.queues.close)
            stack.push_async_callback(self.drain)
            await asyncio.to_thread(self._prepare_queues)
            chores = (
                (Recovery(self.runs).sweep, 1),
                (self._adopt_settlements, 2),
                (self._forget_the_old, 300),
            )
            for chore, seconds in chores:
                await stack.enter_async_context(repeating(partial(asyncio.to_thread, chore), seconds))
            if self._webhook:
                await stack.enter_async_context(repeating(self._webhook.deliver_due, 0.5))
            yield self

    async def drain(self) -> None:
        """Take no more runs, and let those under way end. Calls are still accepted, for other workers."""
        if not self.draining:
            self.draining = True
            await (self.worker.drain() if self.worker else asyncio.to_thread(self.queues.drain, 0))
            self.runs.closing = True

    def _prepare_queues(self) -> None:
        """A worker takes up to a second to notice a new queue, which a first call should not wait for."""
        if self._default:
            self.queues.prepare(self._default)
        for name in list_deployments(self.settings):
            with suppress(CorebankError):  # A call that names it will be told why.
                self.queues.prepare(self.runs.deployment(name))

    def _forget_the_old(self) -> None:
        self.queues.forget_history()
        if (days := self.settings.retention_days) is not None:
            self.store.prune(time.time() - max(days, 1) * 86_400)  # A caller must have time to collect.

    def _adopt_settlements(self) -> None:
        for card in self.store.interventions(state="open", kind="unknown_effect"):
            self.decisions.adopt_settlement(card)
