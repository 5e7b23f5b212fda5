"""Names the troubles that a capability can declare a recovery for."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from corebank_agent.errors import Stop
from corebank_agent.screen.conditions import is_prose
from corebank_agent.screen.snapshot import PASSWORD, Snapshot

TRANSIENT = (0, 502, 503, 504)
# With these an application answers a script's request, and the page may then show a declared outcome.
NEGATIVE = (400, 403, 404, 409, 410, 422)
_PLACEHOLDER = re.compile(
    r"\W*(loading|fetching|retrieving|calculating|please wait)\b.{0,20}|\.\.\.|…", re.IGNORECASE
)
_REFUSAL = re.compile(r"\b(invalid|incorrect|wrong|denied|locked|failed|not recogni[sz]ed)\b", re.IGNORECASE)


def _status(status: int) -> str:
    return f"HTTP {status}" if status else "a network error"


def failed_load(snapshot: Snapshot, is_aside: Callable[[str], bool] = lambda _: False) -> Stop | None:
    for frame in snapshot.frames:
        if frame.status in TRANSIENT and not is_aside(frame.name):
            return Stop("transient_load", f'frame "{frame.name}" to load', _status(frame.status))
    return None


def failed_request(failures: Sequence[tuple[str, int]]) -> Stop | None:
    """A value that a failed request should have filled in may still show its placeholder."""
    for request, status in failures:
        code = (
            "transient_load"
            if status in TRANSIENT
            else "session_expired"
            if status == 401
            else "request_failed"
        )
        return Stop(code, f"an answer to {request}", _status(status), "The screen may be incomplete.")
    return None


def is_placeholder(text: str) -> bool:
    return _PLACEHOLDER.fullmatch(text) is not None


def asks_for_password(snapshot: Snapshot) -> bool:
    return any(node.has(PASSWORD) for node in snapshot.nodes())


def refuses_sign_on(snapshot: Snapshot) -> bool:
    return asks_for_password(snapshot) or any(
        is_prose(node) and _REFUSAL.search(node.name) for node in snapshot.nodes()
    )
