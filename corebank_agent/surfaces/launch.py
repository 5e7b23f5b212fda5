"""Chooses the launcher that commands, the API and the service hand to their runs."""

from __future__ import annotations

from corebank_agent.settings import Settings
from corebank_agent.surface.protocol import Launcher
from corebank_agent.surfaces.browser.chromium import Chromium


def new_launcher(settings: Settings) -> Launcher:
    """Nothing starts until a session is opened."""
    return Chromium(settings)
