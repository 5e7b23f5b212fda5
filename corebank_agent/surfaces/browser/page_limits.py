"""How much a page may do by itself: dialogs, new windows and downloads."""

from __future__ import annotations

import time
from collections import defaultdict, deque
from collections.abc import Callable
from typing import Literal

from corebank_agent.errors import Stop

Kind = Literal["dialogs", "new windows", "downloads"]
# Within a minute, with no action between them. So a reminder that comes now and then never adds up.
MOST_IN_A_MINUTE: dict[Kind, int] = {"dialogs": 50, "new windows": 20, "downloads": 20}
MOST_OPEN_WINDOWS = 20


class PageLimits:
    """Calls `exceeded` for each event that is past a limit."""

    def __init__(self, download_mb: int, exceeded: Callable[[Stop], None]) -> None:
        self._download_mb = download_mb
        self._exceeded = exceeded
        self._times: dict[Kind, deque[float]] = defaultdict(deque)
        self._sizes: dict[str, float] = {}

    def start_run(self) -> None:
        self._sizes.clear()

    def start_action(self) -> None:
        self._times.clear()

    def count(self, kind: Kind) -> None:
        times, now = self._times[kind], time.monotonic()
        times.append(now)
        while times[0] < now - 60:
            times.popleft()
        if len(times) > MOST_IN_A_MINUTE[kind]:
            self._exceeded(
                Stop("page_over_limit", f"at most {MOST_IN_A_MINUTE[kind]} {kind} in a minute", "more")
            )

    def windows_open(self, count: int) -> None:
        if count > MOST_OPEN_WINDOWS:
            self._exceeded(Stop("page_over_limit", f"at most {MOST_OPEN_WINDOWS} open windows", "more"))

    def downloaded(self, download: str, size: float) -> None:
        """`size` is what the download has brought so far, or has said that it will."""
        self._sizes[download] = size
        if sum(self._sizes.values()) > self._download_mb * 2**20:
            wanted = f"at most {self._download_mb:,} MB of downloads"
            advice = "The session was closed. If files this large are expected, raise `download_limit_mb`."
            self._exceeded(Stop("page_over_limit", wanted, "more", advice))
