"""Writing one run's evidence: its trace of hash-chained rows, snapshots, files and signed seal."""

from __future__ import annotations

import json
import logging
import os
import re
import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from corebank_agent.capability.keys import sign
from corebank_agent.errors import CorebankError
from corebank_agent.evidence import layout
from corebank_agent.evidence.reader import Run
from corebank_agent.evidence.redaction import Redactor
from corebank_agent.evidence.snapshots import SnapshotQueue, entries_in, redacted_lines
from corebank_agent.evidence.verify import damage_before_resuming
from corebank_agent.files import sync, write_atomically
from corebank_agent.settings import Settings
from corebank_agent.sharing import shared

_log = logging.getLogger(__name__)

_OWN_FILES = (layout.TRACE, layout.SNAPSHOTS, layout.RECORD, layout.SEAL)
_OWN_FIELDS = frozenset({"format", "seq", "time", "kind", "prev", "hash"})
_PICTURES = (b"\x89PNG", b"\xff\xd8\xff")
# Fields that hold the product's own words and counts. A short secret such as "1" must not break them.
_REFERENCES = frozenset(
    "action attempt capability code completion_tokens content_hash deployment effect evidence kind "  # noqa: SIM905
    "latency_ms model moment n node output planner prompt prompt_tokens provider recorded rule run_id rung "
    "screenshot scripted snapshot status step sure verdict".split()
)
_NAME = re.compile(r"[\w./:-]+(@[\d.]+)?")


def new_run_id(kind: str) -> str:
    """`kind` is `replay` or `discovery`."""
    if kind[:3] not in layout.KINDS:
        raise ValueError(f"There is no kind of run called {kind!r}.")
    return f"{kind[:3]}-{secrets.token_hex(8)}"


class Ledger:
    """Rows reach the operating system at once, so a killed process loses none. `sync` puts them on disk."""

    def __init__(self, settings: Settings, run_id: str, redactor: Redactor) -> None:
        if not layout.RUN_ID.fullmatch(run_id):
            raise CorebankError("run_id_invalid", f"{run_id!r} is not a run id, such as rep-0bf018922a.")
        self.run_id = run_id
        self.redactor = redactor
        self.listeners: list[Callable[[dict[str, Any]], None]] = []
        self.folder: Path = settings.evidence_dir / layout.KINDS[run_id[:3]] / run_id
        inside = self.folder.is_relative_to(settings.home)
        self.relative = (self.folder.relative_to(settings.home) if inside else self.folder).as_posix()
        self.settings = settings
        # `sync` may be called in a worker thread while the run goes on writing rows.
        self._lock = threading.RLock()
        self._failure: str | None = None
        self._started_at = layout.now()
        self._seq = 0
        self._head = run_id
        self._snapshots = SnapshotQueue()
        self._snapshots_from = 0
        self._redacted_at: dict[str, int] = {}
        self._unsynced: set[str] = set()
        self._shared = machines.runs.open(run_id) if (machines := shared(settings)) else None
        self._beside_the_trace = 0
        with self._writing():
            self.folder.mkdir(parents=True, exist_ok=True)
            self._trace = (self.folder / layout.TRACE).open("ab", buffering=0)
            self._size = os.fstat(self._trace.fileno()).st_size
            if self._size or (self.folder / layout.SEAL).exists():
                self._resume()
        if self._shared and self._seq:
            self._shared.send()  # This shuts out an earlier writer on another machine.

    def row(self, kind: str, /, *, actor: str = "automation", epoch: int = 1, **fields: Any) -> None:
        """Append a row to the trace. A field with a reserved name, such as `seq`, gets a trailing `_`."""
        named = {f"{key}_" if key in _OWN_FIELDS else key: value for key, value in fields.items()}
        actor = self.redactor.identifier(actor)
        row = {"seq": self._seq + 1, "time": layout.now(), "kind": kind, "actor": actor}
        row |= {"epoch": epoch, **self._redacted(named), "prev": self._head}
        if not self._seq:
            row = {"format": layout.FORMAT, **row}
            self._started_at = str(row["time"])
        line, row["hash"] = layout.chained(row)
        with self._writing():
            self._check_trace()
            if self._trace.write(line) != len(line):
                raise OSError("the disk is full")
            self._size += len(line)
        self._seq += 1
        self._head = str(row["hash"])
        for listener in tuple(self.listeners):
            try:
                listener(row)
            except Exception:  # noqa: BLE001 - a live view must not end the run
                _log.exception("A listener to %s failed", self.run_id)

    def snapshot(self, data: dict[str, Any]) -> str:
        """Queue a snapshot for the next flush, and return its reference. Do not alter it afterwards."""
        return self._snapshots.add(data)

    def file(self, name: str, data: bytes) -> str:
        """Store a file and return its name in the folder, which has a number added if `name` was taken."""
        wanted = Path(name)
        if wanted.is_absolute() or ".." in wanted.parts or name in _OWN_FILES:
            raise ValueError(f"{name!r} cannot be the name of a file of evidence.")
        with self._writing():
            self._check_trace()
            copies = 1
            while (path := self.folder / name).exists():
                copies += 1
                name = wanted.with_stem(f"{wanted.stem}-{copies}").as_posix()
            if not data.startswith(_PICTURES):
                data = self._redacted_text(data)
                self._redacted_at[name] = self.redactor.revision
            path.parent.mkdir(parents=True, exist_ok=True)
            self._beside_the_trace += path.write_bytes(data)
        self._unsynced.add(name)
        return name

    def check_size(self) -> None:
        """Asked before each action, and not of each row, so that a run can always record how it ended."""
        limit = self.settings.evidence_limit_mb
        if self._size + self._beside_the_trace > limit * 2**20:
            message = f"The run's evidence is over {limit:,} MB. Raise `evidence_limit_mb` if it needs more."
            raise CorebankError("evidence_too_large", message)

    def flush(self) -> None:
        """Redact and write the queued snapshots."""
        with self._writing():
            self._check_trace()
            if lines := self._snapshots.drain(self.redactor):
                with (self.folder / layout.SNAPSHOTS).open("ab") as stored:
                    self._beside_the_trace += stored.write(lines)
                self._redacted_at.setdefault(layout.SNAPSHOTS, self.redactor.revision)
                self._unsynced.add(layout.SNAPSHOTS)

    def sync(self) -> None:
        self.flush()
        with self._writing():
            os.fsync(self._trace.fileno())
            files = {self.folder / name for name in self._unsynced}
            sync(*files | {file.parent for file in files} | {self.folder, self.folder.parent})
        self._unsynced.clear()
        if self._shared:
            self._shared.send()

    def close(self, record: dict[str, Any]) -> None:
        """Write the run's record, and sign the end of the chain together with the hash of every file."""
        try:
            self.flush()
            with self._writing():
                self._redact_again()
                write_atomically(self.folder / layout.RECORD, self._record(record), durable=False)
                seal = {"format": layout.FORMAT, "run_id": self.run_id, "rows": self._seq, "head": self._head}
                seal["files"] = layout.file_hashes(self.folder)
                seal["signature"] = sign(self.settings, layout.signed_bytes(seal)).model_dump(mode="json")
                write_atomically(self.folder / layout.SEAL, _pretty(seal), durable=False)
        finally:
            self._failure = self._failure or "it has been closed"
            self._trace.close()
            if self._shared:
                self._shared.close()
        if self._shared and self._shared.taken_over:
            message = f"Cannot add to the evidence of {self.run_id}: another machine has gone on with it."
            raise CorebankError("evidence_unwritable", message)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        if self._failure is None:
            try:
                with self._lock:
                    yield
            except OSError as error:
                self._failure = error.strerror or str(error)
            else:
                return
        message = f"Cannot write the evidence in {self.folder}: {self._failure}."
        raise CorebankError("evidence_unwritable", message)

    def _check_trace(self) -> None:
        """A worker that only seemed dead must not fork the chain that its successor has continued."""
        status = os.fstat(self._trace.fileno())
        if not status.st_nlink:
            raise OSError("the trace has been removed")
        if status.st_size != self._size or (self._shared and self._shared.taken_over):
            raise OSError("another process has taken over the trace")

    def _resume(self) -> None:
        """Continue after the last complete row. Damage is recorded, or the new seal would vouch for it."""
        earlier = Run(self.folder)
        damage = damage_before_resuming(self.settings, earlier)
        whole = earlier.trace.rfind(b"\n") + 1
        torn, self._size = self._size - whole, whole
        if torn:
            self._trace.truncate(whole)
        if lines := earlier.trace[:whole].splitlines():
            self._seq, self._head = len(lines), layout.hash_of_line(lines[-1])
        if earlier.rows:
            self._started_at = earlier.rows[0].get("time", self._started_at)
        used = [*earlier.snapshots, *(str(row.get("snapshot")) for row in earlier.rows)]
        numbers = [int(ref[1:]) for ref in used if re.fullmatch(r"s\d+", ref)]
        self._snapshots = SnapshotQueue(last=max(numbers, default=0))
        if (path := self.folder / layout.SNAPSHOTS).exists():
            self._snapshots_from = path.read_bytes().rfind(b"\n") + 1
            os.truncate(path, self._snapshots_from)
        signature = earlier.seal.get("signature")
        signer = signature.get("key") if isinstance(signature, dict) else None
        self.row("resumed", damage=damage, torn_bytes=torn, earlier_signer=signer)
        (self.folder / layout.SEAL).unlink(missing_ok=True)

    def _redact_again(self) -> None:
        """Redact values that were found to be sensitive only after a file was written."""
        for name, revision in self._redacted_at.items():
            if revision == self.redactor.revision:
                continue
            stored = (self.folder / name).read_bytes()
            if name == layout.SNAPSHOTS:
                ours = entries_in(stored[self._snapshots_from :])
                clean = stored[: self._snapshots_from] + redacted_lines(ours, self.redactor)
            else:
                clean = self._redacted_text(stored)
            if clean != stored:
                write_atomically(self.folder / name, clean, durable=False)

    def _redacted_text(self, data: bytes) -> bytes:
        return self.redactor.text(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")

    def _redacted(self, fields: dict[str, Any]) -> dict[str, Any]:
        references = {
            key: self.redactor.identifier(value) if isinstance(value, str) else value
            for key, value in fields.items()
            if key in _REFERENCES
            and (isinstance(value, int | float) or (isinstance(value, str) and _NAME.fullmatch(value)))
        }
        rest = {key: value for key, value in fields.items() if key not in references}
        return dict(fields | references | self.redactor.data(rest))

    def _record(self, record: dict[str, Any]) -> bytes:
        clean = self._redacted(record)
        if isinstance(result := record.get("result"), dict):
            clean["result"] = self._redacted(result)
        if isinstance(rungs := record.get("rungs"), list):
            clean["rungs"] = [self._redacted(rung) for rung in rungs]
        if isinstance(steps := record.get("steps"), dict) and all(isinstance(n, int) for n in steps.values()):
            clean["steps"] = steps
        own = {"format": layout.FORMAT, "kind": layout.KINDS[self.run_id[:3]], "run_id": self.run_id}
        own |= {"started_at": self._started_at, "ended_at": layout.now()}
        return _pretty(own | clean | own)


def _pretty(value: Any) -> bytes:
    return json.dumps(value, indent=2).encode() + b"\n"
