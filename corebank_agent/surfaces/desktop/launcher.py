"""Opens desktop sessions. Each has a display and a bus of its own, unless it is to use the user's."""

from __future__ import annotations

import asyncio
from collections import defaultdict

from corebank_agent.capability.deployment import Deployment
from corebank_agent.settings import Settings
from corebank_agent.surface.protocol import Launcher, Surface
from corebank_agent.surfaces.desktop.desk import Desk
from corebank_agent.surfaces.desktop.session import DesktopSession


class Desktops(Launcher):
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._open: set[DesktopSession] = set()
        self._writes: dict[str, list[int]] = defaultdict(lambda: [0])

    async def open(self, deployment: Deployment, allowed_origins: tuple[str, ...] = ()) -> Surface:
        """The program itself starts with the run's first step."""
        settings, desk = self._settings, Desk(deployment.secret_variables.values())
        writes = self._writes[deployment.scope]
        session = DesktopSession(deployment, desk, settings.home, settings.step_timeout, writes)
        self._open.add(session)
        try:
            await desk.open(private=not (deployment.attach or settings.headed))
        except BaseException:
            await self.release(session)
            raise
        return session

    async def release(self, session: Surface, runs: int = 1) -> None:
        assert isinstance(session, DesktopSession)
        self._open.discard(session)
        await session.close()

    async def close(self) -> None:
        await asyncio.gather(*map(self.release, list(self._open)))
