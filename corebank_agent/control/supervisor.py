"""Whoever is responsible for a run: the person at the shell, or the service and its console."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from typing import Any, TypeVar

from corebank_agent.capability.deployment import Deployment
from corebank_agent.control.approver import Approval, Approver, Consent
from corebank_agent.control.guarded_session import GuardedSession
from corebank_agent.errors import Stop

_T = TypeVar("_T")


class Supervisor(Approver):
    """An approver who can also watch the session and take it over. With this base class, a stop is final."""

    async def started(self, guarded: GuardedSession) -> None:
        """The run has its session. `guarded` is the way to watch it or to take it over."""

    async def stopped(self, guarded: GuardedSession, stop: Stop, step: str | None) -> bool:
        """Hold the session for a person. True once it has been handed back and the run should go on."""
        return False

    async def finished(self) -> None:
        """The run is about to give up its session, which nobody may watch or touch afterwards."""

    async def read_secrets(self, deployment: Deployment) -> Deployment:
        """The service waits out an outage of their store."""
        return await deployment.with_secrets()

    async def use_store(self, step: Callable[..., _T], *arguments: Any) -> _T:
        """Take a blocking step on the database that may be repeated. The service waits out an outage."""
        return await asyncio.to_thread(step, *arguments)


class Preapproved(Supervisor):
    """Someone has approved this call's irreversible steps in advance."""

    def __init__(self, by: str) -> None:
        self.by = by

    def approver(self) -> str:
        return self.by

    async def approve(self, approval: Approval) -> Consent:
        return Consent("approved", (self.by,))
