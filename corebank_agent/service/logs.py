"""The service's log, as text or JSON. It holds no secret, input, output or text of a page."""

from __future__ import annotations

import json
import logging
import select
import sys
import traceback
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, TextIO

from corebank_agent.errors import CorebankError
from corebank_agent.replay.result import Result
from corebank_agent.settings import Settings

_log = logging.getLogger(__name__)

_OURS = "corebank_agent"
_FOREIGN_LENGTH = 200


def event(name: str, **fields: Any) -> dict[str, Any]:
    """The `extra` of a line that programs may look for. A field that is None is left out."""
    return {"fields": {"event": name} | {key: value for key, value in fields.items() if value is not None}}


def run_changed(before: Mapping[Any, Any], after: Mapping[str, Any], result: Result | None) -> None:
    """Log a stored run's ending, or its wait for a person, from columns that are stored in the clear."""
    about = {key: after[key] for key in ("run_id", "capability", "deployment")}
    if after["state"] == "done" and result:
        name, verb = ("run_settled", "was settled") if before["state"] == "done" else ("run_ended", "ended")
        about |= {key: after[key] for key in ("status", "effect", "duration_ms")}
        level = logging.WARNING if result.effect == "unknown" else logging.INFO
        _log.log(
            level, "A run %s.", verb, extra=event(name, **about, code=result.error and result.error.code)
        )
    elif after["waiting_for"] not in (None, before["waiting_for"]):
        _log.info("A run waits for a person.", extra=event("run_waiting", **about, kind=after["waiting_for"]))


def configure(settings: Settings) -> None:
    handler = _Handler(sys.stderr)
    handler.setFormatter(_Formatter(as_json=settings.log_format == "json"))
    level = logging.getLevelNamesMapping()[settings.log_level.upper()]
    # Libraries say too much below a warning: an HTTP client logs each address, which may hold a key.
    logging.basicConfig(level=max(level, logging.WARNING), handlers=[handler])
    logging.getLogger(_OURS).setLevel(level)
    logging.captureWarnings(True)


class _Formatter(logging.Formatter):
    def __init__(self, *, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        at = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        at, message = at.replace("+00:00", "Z"), record.getMessage()
        if not record.name.startswith(_OURS):  # asyncio and pydantic quote values on their further lines.
            message = message.partition("\n")[0][:_FOREIGN_LENGTH]
        fields = getattr(record, "fields", {}) | (
            {"dropped": n} if (n := getattr(record, "dropped", 0)) else {}
        )
        error = record.exc_info[1] if record.exc_info else None
        if self._as_json:
            line = {"time": at, "level": record.levelname.lower(), "logger": record.name, "message": message}
            return json.dumps(line | fields | ({"traceback": _frames(error)} if error else {}), default=str)
        pairs = (f"{key}={json.dumps(v) if ' ' in str(v) else v}" for key, v in fields.items())
        text = " ".join([at, record.levelname, message, *pairs])
        text = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
        return f"{text}\n{_frames(error)}" if error else text


def _frames(error: BaseException, depth: int = 5) -> str:
    """A traceback without its exceptions' texts, which can quote a value that was typed or read."""
    name = type(error).__name__ + (f" ({error.code})" if isinstance(error, CorebankError) else "")
    text = "".join(["Traceback (most recent call last):\n", *traceback.format_tb(error.__traceback__), name])
    cause = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    if isinstance(error, BaseExceptionGroup):
        cause = error.exceptions[0]
    return f"{_frames(cause, depth - 1)}\n{text}" if cause and depth else text


class _Handler(logging.StreamHandler[TextIO]):
    """Drops lines while a pipe is full. A write to it would stop the service until somebody reads."""

    dropped = 0

    def emit(self, record: logging.LogRecord) -> None:
        try:
            has_room = bool(select.select([], [self.stream], [], 0 if self.dropped else 1)[1])
        except (OSError, ValueError):  # On Windows, only a socket can be asked.
            has_room = True
        if has_room:
            record.dropped, self.dropped = self.dropped, 0
            super().emit(record)
        else:
            self.dropped += 1

    def handleError(self, record: logging.LogRecord) -> None:  # noqa: N802 - the library's name
        """As when the log's disk is full. The default would print the line's arguments."""
        self.dropped += getattr(record, "dropped", 0) + 1
