"""The interface between a run and the program that it works."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, Self

from corebank_agent.capability.deployment import Deployment


class Launcher(ABC):
    """Starts and ends sessions. Several runs may enter it, and it closes when the last one leaves."""

    users = 0

    @abstractmethod
    async def open(self, deployment: Deployment, allowed_origins: tuple[str, ...] = ()) -> Any:
        """A new session, signed off and with no history."""

    @abstractmethod
    async def release(self, session: Any, runs: int = 1) -> None:
        """End a session that has served this many runs."""

    @abstractmethod
    async def close(self) -> None:
        """End every session, and whatever was started for them."""

    async def __aenter__(self) -> Self:
        self.users += 1
        return self

    async def __aexit__(self, *_: object) -> None:
        self.users -= 1
        if not self.users:
            await self.close()
