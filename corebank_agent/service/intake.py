"""What a worker may claim from the queues: no more runs than it has sessions, and none during an outage."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from corebank_agent.errors import CorebankError
from corebank_agent.service.models import kind_of
from corebank_agent.service.outages import Outages
from corebank_agent.service.queues import WORKFLOWS, AttemptKey
from corebank_agent.settings import Settings


class Intake:
    """Each queue has a thread that calls `claim`, and each attempt a thread that is `working`."""

    def __init__(self, settings: Settings, outages: Outages) -> None:
        self._settings = settings
        self._outages = outages
        self._claiming = threading.Lock()
        self._claimed: dict[AttemptKey, float] = {}
        """When each attempt that has not begun yet was claimed."""
        self.begun: set[AttemptKey] = set()
        self.trials: dict[AttemptKey, tuple[str, float]] = {}

    def claim(self, queue: str, take: Callable[[int | None], list[AttemptKey]]) -> None:
        """`take` claims up to that many of the queue's attempts, within the queue's own limits."""
        if queue == WORKFLOWS:  # A workflow's own run opens no session.
            self._claimed.update(dict.fromkeys(take(None), time.monotonic()))
            return
        with self._claiming:
            room, trial = self.free_sessions(), None
            if room and (outage := self._outages.of(queue)):
                trial = self._outages.begin_trial(outage)
                room = 1 if trial else 0
            taken = take(room) if room else []
            self._claimed.update(dict.fromkeys(taken, time.monotonic()))
            if trial and taken:
                self.trials[taken[0]] = (queue, trial)
            elif trial:
                self._outages.end_trial(queue, trial)

    def free_sessions(self) -> int:
        used = sum(kind_of(run_id) == "replay" for run_id, _ in self.attempts())
        return max(self._settings.worker_sessions - used, 0)

    def attempts(self) -> set[AttemptKey]:
        """Those that this worker answers for. If the database fails just after a claim, it never begins."""
        oldest = time.monotonic() - self._settings.worker_silence_seconds
        for key, claimed in self._claimed.copy().items():
            if claimed < oldest:
                self._claimed.pop(key, None)
        return {*self._claimed.copy(), *self.begun.copy()}

    @contextmanager
    def working(self, key: AttemptKey) -> Iterator[None]:
        self.begun.add(key)
        try:
            yield
        finally:
            self._claimed.pop(key, None)
            self.begun.discard(key)
            if trial := self.trials.pop(key, None):
                with suppress(CorebankError):  # The next trial then comes a little later.
                    self._outages.end_trial(*trial)
