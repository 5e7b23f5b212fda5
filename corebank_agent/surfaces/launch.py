"""Chooses the launcher that commands, the API and the service hand to their runs."""

from __future__ import annotations

import sys

from corebank_agent.capability.deployment import Deployment
from corebank_agent.errors import CorebankError
from corebank_agent.settings import Settings
from corebank_agent.surface.protocol import Launcher, Surface
from corebank_agent.surfaces.browser.chromium import Chromium


class BySurface(Launcher):
    """Opens each session on the surface that its deployment names."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._launchers: dict[str, Launcher] = {}

    async def open(self, deployment: Deployment, allowed_origins: tuple[str, ...] = ()) -> Surface:
        if (kind := deployment.surface) not in self._launchers:
            self._launchers[kind] = (_desktops if kind == "desktop" else Chromium)(self._settings)
        return await self._launchers[kind].open(deployment, allowed_origins)

    async def release(self, session: Surface, runs: int = 1) -> None:
        await self._launchers[session.deployment.surface].release(session, runs)

    async def close(self) -> None:
        for launcher in list(self._launchers.values()):
            await launcher.close()


def _desktops(settings: Settings) -> Launcher:
    if not sys.platform.startswith("linux"):
        raise CorebankError("desktop_missing", "Desktop programs can be operated only on Linux.")
    try:
        from corebank_agent.surfaces.desktop.launcher import Desktops  # its libraries are an extra
    except ModuleNotFoundError as missing:
        fix = 'In corebank-agent\'s folder, run: pip install ".[desktop]"'
        message = f"A desktop program needs the extra `desktop`, and {missing.name} is not installed."
        raise CorebankError("desktop_missing", f"{message} {fix}") from None
    return Desktops(settings)


def new_launcher(settings: Settings) -> Launcher:
    """Nothing starts until a session is opened."""
    return BySurface(settings)
