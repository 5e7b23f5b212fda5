"""Names the troubles that a capability can declare a recovery for."""

from __future__ import annotations

from collections.abc import Sequence
from urllib.parse import urlsplit

from corebank_agent.errors import Stop
from corebank_agent.screen.snapshot import CONTROLS, PASSWORD, Snapshot
from corebank_agent.surface.protocol import Focus

TRANSIENT = (0, 502, 503, 504)
# With these an application answers a script's request, and the page may then show a declared outcome.
NEGATIVE = (400, 403, 404, 409, 410, 422)


def _status(status: int) -> str:
    return f"HTTP {status}" if status else "a network error"


def failed_load(snapshot: Snapshot, focus: Focus | None = None) -> Stop | None:
    present = {frame.name for frame in snapshot.frames}
    for frame in snapshot.frames:
        if frame.status in TRANSIENT and not (focus and focus.is_aside(frame.name, present)):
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


def asks_for_password(snapshot: Snapshot) -> bool:
    return any(node.has(PASSWORD) for node in snapshot.nodes())


def refuses_sign_on(snapshot: Snapshot) -> bool:
    """Whether the answer to a password asks for it again, or is a page that leads nowhere but back."""
    answer = max(snapshot.frames, key=lambda frame: frame.document)
    here = urlsplit(answer.url).path
    leads = [node.extra.get("href") for node in answer.nodes if node.role in CONTROLS]
    only_back = all(href and ("history." in href or urlsplit(href).path in ("/", here)) for href in leads)
    dead_end = bool(answer.nodes) and 200 <= answer.status < 404 and only_back
    return asks_for_password(snapshot) or dead_end
