"""Copes with an application that allows each user one session."""

from __future__ import annotations

import asyncio
import secrets
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from corebank_agent.capability.deployment import Deployment
from corebank_agent.errors import CorebankError, Stop
from corebank_agent.settings import Settings
from corebank_agent.surface.gestures import Gesture
from corebank_agent.surface.protocol import ScreenChanged, Surface

if TYPE_CHECKING:
    from corebank_agent.control.holds import Holds
    from corebank_agent.control.presence import Presence

HELD_SECONDS, POLL_SECONDS, LONGEST_WAIT_SECONDS = 30.0, 0.2, 600
SIGN_OFF_SECONDS = 10.0
# No application ends a session for idleness this soon, so it was another sign-on that ended it.
YOUNG_SECONDS = 120
# That may be a coincidence, so runs take turns only for this long before they try side by side again.
TURNS_SECONDS = 900


class Turns:
    """Lets one process's runs for a user go side by side, until that is known not to work."""

    def __init__(self) -> None:
        self.signing_on = asyncio.Lock()
        """Held during sign-on, since a session that another ends halfway looks like a refused password."""
        self.last_sign_on = 0.0
        self._until = 0.0
        self._running = 0
        self._ended = asyncio.Event()

    @property
    def one_at_a_time(self) -> bool:
        return time.monotonic() < self._until

    @asynccontextmanager
    async def run(self, alone: bool) -> AsyncIterator[None]:
        if alone or self.one_at_a_time:
            await self._until_none_runs()
        self._running += 1
        try:
            yield
        finally:
            self._leave()

    async def before_signing_on_again(self, signed_on: float) -> None:
        """If a later sign-on ended this run's session, wait for the other runs instead of ending theirs."""
        if signed_on < self.last_sign_on and time.monotonic() - signed_on < YOUNG_SECONDS:
            self._until = time.monotonic() + TURNS_SECONDS
        if self.one_at_a_time:
            self._leave()
            try:
                await self._until_none_runs()
            finally:
                self._running += 1

    def _leave(self) -> None:
        self._running -= 1
        self._ended.set()

    async def _until_none_runs(self) -> None:
        while self._running:
            self._ended.clear()
            await self._ended.wait()


class SessionHold:
    """The right to be signed on, among all processes. It does nothing unless `one_session` is set."""

    def __init__(self, settings: Settings, deployment: Deployment) -> None:
        self._settings, self._deployment = settings, deployment
        self._holder = secrets.token_hex(8)
        self._renewing: asyncio.Task[None] | None = None
        self._presence: Presence | None = None

    async def take(self, say: Callable[[str], None] = lambda _: None) -> None:
        if not self._deployment.one_session:
            return
        from corebank_agent.control.presence import Presence  # as in `_holds`

        deadline = time.monotonic() + LONGEST_WAIT_SECONDS
        self._presence = self._presence or Presence(self._folder / self._holder, lambda: None)
        if not (taken := await asyncio.to_thread(self._try)):
            say(f"Waiting for another run or discovery to finish with the deployment {self._deployment.name}")
        while not taken:
            if time.monotonic() > deadline:
                raise Stop("session_in_use", "this user's one session", "that another run still has it")
            await asyncio.sleep(POLL_SECONDS)
            taken = await asyncio.to_thread(self._try)
        self._renewing = self._renewing or asyncio.create_task(self._renew())

    async def release(self) -> None:
        if self._renewing:
            self._renewing.cancel()
            self._renewing = None
            with suppress(CorebankError):  # it then lapses by itself
                await asyncio.to_thread(self._holds.release, self._name, self._holder)
        if self._presence:
            self._presence.end()
            self._presence = None

    async def _renew(self) -> None:
        while True:
            await asyncio.sleep(HELD_SECONDS / 6)
            with suppress(CorebankError):
                await asyncio.to_thread(self._try)

    def _try(self) -> bool:
        from corebank_agent.control.presence import is_present  # as in `_holds`

        now = time.time()
        if self._holds.take(self._name, self._holder, now, now + HELD_SECONDS):
            return True
        # A holder on this machine that was killed need not be waited out.
        for path in self._folder.glob("*"):
            if not is_present(path):
                self._holds.release(self._name, path.name)
        return False

    @property
    def _folder(self) -> Path:
        return self._settings.state_dir / "sessions" / self._name[:16]

    @cached_property
    def _holds(self) -> Holds:
        from corebank_agent.control.holds import Holds  # other deployments start sooner without the database

        return Holds(self._settings)

    @cached_property
    def _name(self) -> str:
        from corebank_agent.vault import Vault  # as in `_holds`

        where = self._deployment
        user = where.secret("username") if where.has_secret("username") else ""
        return Vault(self._settings).digest(["session", where.base_url, user])


async def sign_off(session: Surface) -> None:
    """End the session at the application too, if the deployment says how, and forget its cookies."""
    deployment = session.deployment
    used = any(frame.url.startswith("http") for frame in session.current().frames)
    if deployment.sign_off and used and not session.crashed:
        session.on_dialog = _leave_the_page
        with suppress(Stop, ScreenChanged):  # the application then ends the session when it has been idle
            (
                await session.aim(Gesture("go", "sign_off", text=deployment.base_url + deployment.sign_off))
            ).send()
            await session.settle(SIGN_OFF_SECONDS)
        session.take_events()
        session.network.blocked.clear()
    await session.sign_off()


async def _leave_the_page(kind: str, _text: str) -> str | None:
    return "" if kind == "beforeunload" else None
