"""When to stop taking rows, and how fast to take them."""

from __future__ import annotations

from asyncio import Event, wait_for
from contextlib import suppress
from dataclasses import dataclass
from time import monotonic

from corebank_agent.replay.result import Result, Status

DOWN_AFTER = 3
SAME_STOP_AFTER = 10

_DOWN = ("recovery_exhausted", "timeout")
_AT_ONCE = ("sign_on_refused", "secret_missing")
_OF_THE_ROW = ("input_validation_failed", "idempotency_key_reused")


@dataclass(frozen=True)
class Halt:
    """Why a list ended early, and the status of the rows that it left."""

    reason: str
    status: Status = "needs_human"


class Brake:
    def __init__(self, rows_a_minute: float | None = None, halt_after: int = SAME_STOP_AFTER) -> None:
        self.halt: Halt | None = None
        self._halted = Event()
        self._gap = 60 / rows_a_minute if rows_a_minute else 0
        self._next_start = 0.0
        self._halt_after = halt_after
        self._unanswered = 0
        self._stop: tuple[str, str | None] | None = None
        self._repeats = 0

    def pull(self, halt: Halt) -> None:
        self.halt = self.halt or halt
        self._halted.set()

    async def turn(self) -> bool:
        """Wait until another row may start. False if none may."""
        now = monotonic()
        start = max(now, self._next_start)
        self._next_start = start + self._gap
        with suppress(TimeoutError):
            if start > now:
                await wait_for(self._halted.wait(), start - now)
        return self.halt is None

    def saw(self, result: Result) -> None:
        error = result.error
        if error is None:
            self._unanswered, self._stop = 0, None
            return
        if error.code in _OF_THE_ROW:
            return
        stop = (error.code, error.step)
        self._repeats = self._repeats + 1 if stop == self._stop else 1
        self._stop = stop
        self._unanswered = self._unanswered + 1 if error.code in _DOWN or result.effect == "unknown" else 0
        if error.code in _AT_ONCE:
            self.pull(Halt(f"no row can sign on ({error.code})", result.status))
        elif self._unanswered >= DOWN_AFTER:
            self.pull(Halt(f"the application seems to be down: {DOWN_AFTER} rows running had no answer"))
        elif self._repeats == self._halt_after:
            at = f" at step {error.step}" if error.step else ""
            reason = f"{self._repeats} rows running ended with {error.code}{at} (see --halt-after)"
            self.pull(Halt(reason, result.status))
