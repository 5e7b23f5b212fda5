"""Keeps signed-on sessions for later runs, separately for each deployment and set of credentials."""

from __future__ import annotations

import asyncio
import hashlib
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from corebank_agent.capability.deployment import Deployment
from corebank_agent.capability.schema import Capability, Fill
from corebank_agent.replay.account import Account
from corebank_agent.screen.snapshot import Snapshot
from corebank_agent.settings import Settings
from corebank_agent.surface.protocol import MOST_RUNS, Launcher, Surface


@dataclass(eq=False)
class PooledSession:
    """`home` is the screen just after sign-on. A session is kept only if its run set `reusable`."""

    session: Surface
    key: str
    account: Account
    home: Snapshot | None = field(default=None, repr=False)
    runs: int = 0
    reusable: bool = False


class SessionPool:
    def __init__(self, settings: Settings, launcher: Launcher, size: int) -> None:
        self._settings = settings
        self._launcher = launcher
        self._size = size
        self._slots = asyncio.Semaphore(size)
        self._idle: list[PooledSession] = []
        self._out = 0
        self._accounts: dict[tuple[str, ...], Account] = {}

    @asynccontextmanager
    async def session(
        self, capability: Capability, deployment: Deployment, origins: tuple[str, ...]
    ) -> AsyncIterator[PooledSession]:
        secrets = [
            deployment.secret(name) for name in sorted(capability.secrets) if deployment.has_secret(name)
        ]
        identity = (deployment.base_url, *secrets)
        account = self._accounts.setdefault(identity, Account(self._settings, identity))
        account.check()
        typed = [str(step.action.value) for step in capability.sign_on if isinstance(step.action, Fill)]
        parts = [repr(deployment), secrets, capability.entrypoint.url_pattern, typed, origins]
        key = hashlib.sha256(json.dumps(parts).encode()).hexdigest()
        async with self._slots:
            self._out += 1
            try:
                pooled = await self._take(key)
                pooled = pooled or PooledSession(await self._launcher.open(deployment, origins), key, account)
                pooled.reusable, pooled.runs = False, pooled.runs + 1
                try:
                    yield pooled
                finally:
                    await self._give_back(pooled)
            finally:
                self._out -= 1

    async def drain(self) -> None:
        while self._idle:
            await self._release(self._idle.pop())

    async def _take(self, key: str) -> PooledSession | None:
        for pooled in [each for each in reversed(self._idle) if each.key == key]:
            if pooled in self._idle:
                self._idle.remove(pooled)
                if not pooled.session.crashed:
                    return pooled
                await self._release(pooled)
        if self._idle and len(self._idle) + self._out > self._size:
            await self._release(self._idle.pop(0))
        return None

    async def _give_back(self, pooled: PooledSession) -> None:
        if pooled.reusable and pooled.home and pooled.runs < MOST_RUNS and not pooled.session.crashed:
            self._idle.append(pooled)
        else:
            await self._release(pooled)

    async def _release(self, pooled: PooledSession) -> None:
        await self._launcher.release(pooled.session, pooled.runs)
