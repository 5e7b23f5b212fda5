"""How many rows of a for_each run at a time, and when no further row may start."""

from __future__ import annotations

import asyncio

from corebank_agent.batch.limits import RowLimits


class Lanes:
    """A row that waits for a person gives up its lane."""

    def __init__(self, at_once: int, max_stops: int) -> None:
        self._at_once, self._max_stops = at_once, max_stops
        self.running: set[int] = set()
        self.waiting: set[int] = set()
        self.stops = 0
        self.limits = RowLimits(halt_after=0)
        self.changed = asyncio.Event()

    async def take(self, number: int) -> None:
        while len(self.running) >= self._at_once or (
            self.waiting and len(self.waiting) + self.stops >= self._max_stops
        ):
            self.changed.clear()
            await self.changed.wait()
        self.running.add(number)

    def wait(self, number: int, waiting: bool) -> None:
        (self.running if waiting else self.waiting).discard(number)
        (self.waiting if waiting else self.running).add(number)
        self.changed.set()

    def leave(self, number: int) -> None:
        self.running.discard(number)
        self.waiting.discard(number)
        self.changed.set()

    def halted(self) -> str | None:
        if self.stops >= self._max_stops:
            return (
                f"{self.stops} row{'s have' if self.stops > 1 else ' has'} stopped, which is its `max_stops`"
            )
        return self.limits.halt.reason if self.limits.halt else None
