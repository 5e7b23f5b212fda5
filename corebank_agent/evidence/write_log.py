"""`evidence/writes.jsonl`: a line for each write, kept outside the journal to detect its loss.

The file is only ever added to, and is not pruned. It holds no key, input or output, only digests.
"""

from __future__ import annotations

import os
import secrets
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from portalocker import LOCK_EX, LockException, lock

from corebank_agent.errors import failing_as
from corebank_agent.evidence import layout
from corebank_agent.evidence.reader import stored_runs
from corebank_agent.evidence.snapshots import entries_in
from corebank_agent.files import write_atomically
from corebank_agent.settings import Settings

FILE = "writes.jsonl"
_TAIL_BYTES = 256


@dataclass(frozen=True)
class Write:
    """A run that began a write. Its digests are empty if only its trace was found."""

    run_id: str
    capability: str
    scope: str
    step: str
    effect: str = "unknown"
    vault: str = ""
    """Names the vault key that made `key_digest` and `inputs_digest`."""
    key_digest: str = ""
    inputs_digest: str = ""
    key_hash: str = ""
    """Recognises the idempotency key even when the vault key is lost."""


@dataclass(frozen=True)
class Position:
    """A place in the log. `tail` hashes the bytes before it, so it means nothing in another log."""

    size: int = 0
    tail: str = ""


def key_hash(scope: str, capability_id: str, key: object) -> str:
    return "sha256:" + layout.sha256(layout.encode([scope, capability_id, key]))


class WriteLog:
    def __init__(self, settings: Settings) -> None:
        self.path = settings.evidence_dir / FILE
        self._errors = partial(failing_as, "evidence_unwritable", f"Cannot use {self.path}", LockException)

    def start(self, earlier: Iterable[Write]) -> None:
        """Create the log with the `earlier` writes in it, unless another process has just done so."""
        lines = [_line("log", format=layout.FORMAT, id=secrets.token_hex(8))]
        lines += [_line("intent", **vars(write)) for write in earlier]
        with self._errors():
            write_atomically(self.path, b"".join(lines), replace=False)

    def add(self, kind: str, **fields: Any) -> None:
        """The line is on the disk when this returns. A line that a crash cut short is closed first."""
        with self._errors(), self.path.open("r+b") as file:
            lock(file, LOCK_EX)
            file.seek(max(file.seek(0, os.SEEK_END) - 1, 0))
            torn = file.read(1) != b"\n"
            file.write(b"\n" * torn + _line(kind, **fields))
            file.flush()
            os.fsync(file.fileno())

    def name(self) -> str:
        """An identifier that tells this log from those of other homes that share the journal."""
        with self._errors(), self.path.open("rb") as file:
            return layout.sha256(file.readline())

    def since(self, position: Position) -> tuple[list[Write], Position]:
        """The writes after `position` that may have been made, oldest first, and where the log ends."""
        with self._errors(), self.path.open("rb") as file:
            file.seek(max(position.size - _TAIL_BYTES, 0))
            before = file.read(min(position.size, _TAIL_BYTES))
            if layout.sha256(before) != position.tail:
                before = b""
                file.seek(0)
            start, data = file.tell(), file.read()
        data = data[: data.rfind(b"\n") + 1]
        found: dict[str, Write] = {}
        for line in entries_in(data):
            kind, run_id = line.get("kind"), str(line.get("run_id"))
            if kind == "intent":
                found.pop(run_id, None)
                found[run_id] = Write(**{name: str(line.get(name, "")) for name in Write.__annotations__})
            elif kind == "effect" and run_id in found:
                found[run_id] = replace(found[run_id], effect=str(line.get("effect")))
        end = Position(start + len(data), layout.sha256((before + data)[-_TAIL_BYTES:]))
        return [write for write in found.values() if write.effect != "none"], end


def writes_in_traces(settings: Settings) -> Iterator[Write]:
    """The writes that replays' traces show. Discoveries have no key, so they are left out."""
    for run in stored_runs(settings, "replay"):
        if b'"kind":"intent"' in run.trace and (intents := run.rows_of("intent")):
            scope = run.about.get("deployment") or run.about.get("base_url") or ""
            step, effect = str(intents[-1].get("step")), run.result.get("effect") or "unknown"
            yield Write(run.run_id, str(run.about.get("capability", "")), scope, step, effect)


def _line(kind: str, **fields: Any) -> bytes:
    return layout.encode({"kind": kind, **fields, "time": layout.now()}) + b"\n"
