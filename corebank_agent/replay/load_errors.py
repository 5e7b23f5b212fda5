"""Recognises failed loads, failed requests and sign-on screens."""

from __future__ import annotations

from collections.abc import Sequence
from urllib.parse import urlsplit

from corebank_agent.errors import Stop
from corebank_agent.screen.snapshot import CONTROLS, PASSWORD, Snapshot
from corebank_agent.surface.protocol import ERROR_REPLY, Focus

TRANSIENT = (0, 502, 503, 504)
# After a script's request gets one of these statuses, the page may show a declared outcome.
NEGATIVE = (ERROR_REPLY, 400, 403, 404, 409, 410, 422)
_ADVICE = "The screen may be incomplete."


def _status(status: int) -> str:
    if status == ERROR_REPLY:
        return "a reply that reports an error"
    return f"HTTP {status}" if status else "a network error"


def failed_load(snapshot: Snapshot, focus: Focus | None = None) -> Stop | None:
    present = {frame.name for frame in snapshot.frames}
    for frame in snapshot.frames:
        if frame.status in TRANSIENT and not (focus and focus.is_aside(frame.name, present)):
            found = _status(frame.status)
            return Stop("transient_load", f'frame "{frame.name}" to load', found, outage=found)
    return None


def failed_request(failures: Sequence[tuple[str, int]]) -> Stop | None:
    """A failed request stops the run, since a value that it should have filled in may be a placeholder."""
    if not failures:
        return None
    request, status = failures[0]
    codes = dict.fromkeys(TRANSIENT, "transient_load") | {401: "session_expired"}
    code, found = codes.get(status, "request_failed"), _status(status)
    return Stop(code, f"an answer to {request}", found, _ADVICE, outage=found if status in TRANSIENT else "")


def asks_for_password(snapshot: Snapshot) -> bool:
    return any(node.has(PASSWORD) for node in snapshot.nodes())


def refuses_sign_on(snapshot: Snapshot) -> bool:
    """Whether the page that follows a password asks for it again, or only links back."""
    answer = max(snapshot.frames, key=lambda frame: frame.document)
    here = urlsplit(answer.url).path
    leads = [node.extra.get("href") for node in answer.nodes if node.role in CONTROLS]
    only_back = all(href and ("history." in href or urlsplit(href).path in ("/", here)) for href in leads)
    dead_end = bool(answer.nodes) and 200 <= answer.status < 404 and only_back
    return asks_for_password(snapshot) or dead_end
