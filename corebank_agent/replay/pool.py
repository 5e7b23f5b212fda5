"""Keeps signed-on sessions for later runs, separately for each deployment and set of credentials."""

from __future__ import annotations

import asyncio
import hashlib
import json
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

from corebank_agent.capability.deployment import Deployment
from corebank_agent.capability.schema import Capability, Fill
from corebank_agent.replay.account import Account
from corebank_agent.replay.one_session import SessionHold, sign_off
from corebank_agent.screen.snapshot import Snapshot
from corebank_agent.settings import Settings
from corebank_agent.surface.protocol import MOST_RUNS, Launcher, Surface

# A user's only session waits this long for the next run. Then it is ended, so that others can sign on.
LINGER_SECONDS = 5.0


def _values(deployment: Deployment, names: Iterable[str]) -> list[str]:
    return [deployment.secret(name) for name in sorted(names) if deployment.has_secret(name)]


def credentials(capability: Capability, deployment: Deployment) -> tuple[str, ...]:
    """The user name and password may answer an HTTP challenge, though the capability types neither."""
    return (deployment.base_url, *_values(deployment, {*capability.secrets, "username", "password"}))


def _changeable(deployment: Deployment) -> list[str]:
    """The secrets that can change while this process runs."""
    return _values(deployment, {*deployment.stored_secrets, *deployment.fetched_secrets})


@dataclass(eq=False)
class PooledSession:
    """`home` is the screen just after sign-on. A session is kept only if its run set `reusable`."""

    session: Surface
    key: str
    account: Account
    hold: SessionHold
    home: Snapshot | None = field(default=None, repr=False)
    runs: int = 0
    reusable: bool = False
    signed_on: float = 0.0


class SessionPool:
    def __init__(self, settings: Settings, launcher: Launcher, size: int) -> None:
        self._settings = settings
        self._launcher = launcher
        self._size = size
        self._slots = asyncio.Semaphore(size)
        self._idle: list[PooledSession] = []
        self._out = 0
        self._accounts: dict[tuple[str, ...], Account] = {}
        self._lingering: set[asyncio.Task[None]] = set()
        self._draining = asyncio.Event()

    @asynccontextmanager
    async def session(
        self, capability: Capability, deployment: Deployment, origins: tuple[str, ...]
    ) -> AsyncIterator[PooledSession]:
        identity = credentials(capability, deployment)
        account = self._accounts.setdefault(identity, Account(self._settings, identity))
        account.check()
        typed = [str(step.action.value) for step in capability.sign_on if isinstance(step.action, Fill)]
        parts = [
            repr(deployment),
            identity,
            _changeable(deployment),
            capability.entrypoint.url_pattern,
            typed,
            origins,
        ]
        key = hashlib.sha256(json.dumps(parts).encode()).hexdigest()
        async with self._slots, account.turns.run(deployment.one_session):
            self._out += 1
            try:
                await self._release_outdated(deployment)
                if deployment.one_session or account.turns.one_at_a_time:
                    await self._release_rivals(account, key)
                pooled = await self._take(key) or await self._open(key, account, deployment, origins)
                pooled.reusable, pooled.runs = False, pooled.runs + 1
                try:
                    await pooled.hold.take()
                    yield pooled
                finally:
                    await self._give_back(pooled)
            finally:
                self._out -= 1

    @property
    def owes_a_sign_off(self) -> bool:
        """Whether closing the browser is not enough to end its sessions."""
        return bool(self._lingering) or any(each.session.deployment.sign_off for each in self._idle)

    async def drain(self) -> None:
        self._draining.set()
        while self._idle:
            await self._release(self._idle.pop())
        await asyncio.gather(*self._lingering)
        self._draining.clear()

    async def _open(
        self, key: str, account: Account, deployment: Deployment, origins: tuple[str, ...]
    ) -> PooledSession:
        session = await self._launcher.open(deployment, origins)
        return PooledSession(session, key, account, SessionHold(self._settings, deployment))

    async def _release_outdated(self, deployment: Deployment) -> None:
        """A session must not stay signed on with a secret that has since been changed."""
        for pooled in tuple(self._idle):
            was = pooled.session.deployment
            if (
                pooled in self._idle
                and was.scope == deployment.scope
                and _changeable(was) != _changeable(deployment)
            ):
                self._idle.remove(pooled)
                await self._release(pooled)

    async def _release_rivals(self, account: Account, key: str) -> None:
        """Of a user's idle sessions, only the one that signed on last can be alive."""
        for pooled in [each for each in self._idle if each.account is account]:
            if pooled in self._idle and (
                pooled.key != key or 0 < pooled.signed_on < account.turns.last_sign_on
            ):
                self._idle.remove(pooled)
                await self._release(pooled)

    async def _linger(self, pooled: PooledSession, runs: int) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._draining.wait(), LINGER_SECONDS)
        if pooled in self._idle and pooled.runs == runs:
            self._idle.remove(pooled)
            await self._release(pooled)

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
            if pooled.session.deployment.one_session:
                self._lingering.add(task := asyncio.create_task(self._linger(pooled, pooled.runs)))
                task.add_done_callback(self._lingering.discard)
        else:
            await self._release(pooled)

    async def _release(self, pooled: PooledSession) -> None:
        try:
            if pooled.session.deployment.sign_off:
                await sign_off(pooled.session)
        finally:
            await self._launcher.release(pooled.session, pooled.runs)
            await pooled.hold.release()
