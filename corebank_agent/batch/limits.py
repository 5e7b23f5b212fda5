"""How fast a batch may start rows, and when it must halt."""

from __future__ import annotations

from asyncio import Event, wait_for
from contextlib import suppress
from dataclasses import dataclass
from time import monotonic

from corebank_agent.errors import code_info
from corebank_agent.replay.result import Result, Status

DOWN_AFTER = 3
SAME_STOP_AFTER = 10


@dataclass(frozen=True)
class HaltReason:
    """Why a batch ended early, and the status of the rows that it did not run."""

    reason: str
    status: Status = "needs_human"


class RowLimits:
    def __init__(self, rows_a_minute: float | None = None, halt_after: int = SAME_STOP_AFTER) -> None:
        self.halt: HaltReason | None = None
        self._halted = Event()
        self._gap = 60 / rows_a_minute if rows_a_minute else 0
        self._next_start = 0.0
        self._halt_after = halt_after
        self._outages = 0
        self._stop: tuple[str, str | None] | None = None
        self._repeats = 0

    def halt_for(self, halt: HaltReason) -> None:
        self.halt = self.halt or halt
        self._halted.set()

    async def wait_to_start(self) -> bool:
        """Wait until the rate allows another row. Return False if the batch has halted."""
        now = monotonic()
        start = max(now, self._next_start)
        self._next_start = start + self._gap
        with suppress(TimeoutError):
            if start > now:
                await wait_for(self._halted.wait(), start - now)
        return self.halt is None

    def record(self, result: Result) -> None:
        """Halt if this result shows that the remaining rows would fail in the same way."""
        error = result.error
        if error is None:
            self._outages, self._stop = 0, None
            return
        scope = code_info(error.code).batch
        if scope == "row":
            return
        stop = (error.code, error.step)
        self._repeats = self._repeats + 1 if stop == self._stop else 1
        self._stop = stop
        self._outages = self._outages + 1 if scope == "outage" or result.effect == "unknown" else 0
        if scope == "halt":
            self.halt_for(HaltReason(f"no row can sign on ({error.code})", result.status))
        elif self._outages >= DOWN_AFTER:
            reason = f"the application seems to be down: {DOWN_AFTER} consecutive rows had no answer"
            self.halt_for(HaltReason(reason))
        elif self._repeats == self._halt_after:
            at = f" at step {error.step}" if error.step else ""
            reason = f"{self._repeats} consecutive rows ended with {error.code}{at} (see --halt-after)"
            self.halt_for(HaltReason(reason, result.status))
