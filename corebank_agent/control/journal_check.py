"""Compares the journal with the evidence's log of writes, and puts back the writes that it has lost."""

from __future__ import annotations

import secrets
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from corebank_agent.control.journal_entry import lost_result
from corebank_agent.control.journal_schema import INTENDED, checked, writes
from corebank_agent.control.journal_store import JournalStore
from corebank_agent.database import checkpoint, file_identity, translated_errors
from corebank_agent.errors import CorebankError
from corebank_agent.evidence.write_log import Position, Write, WriteLog, writes_in_traces
from corebank_agent.settings import Settings
from corebank_agent.sharing import shared

if TYPE_CHECKING:
    from corebank_agent.sharing.writes import StoredWrites

# The journal remembers how much of the log it has been checked against, so an older copy remembers less.
RECHECKED_BYTES = 16_384
_IDS_IN_A_QUERY = 500


@dataclass(frozen=True)
class Recovered:
    run_id: str
    capability: str
    effect: str
    key_held: bool


class JournalCheck:
    def __init__(self, settings: Settings, store: JournalStore) -> None:
        self._settings = settings
        self._store = store
        self._log = WriteLog(settings)
        self._file = file_identity(store.engine)
        self._stored = machines.writes if (machines := shared(settings)) else None
        self._learnt: set[str] = set()
        self.vault_name = store.vault.digest("write log")[:16]

    def log_intent(self, write: Write) -> None:
        """Call this after the journal has the intent, so that a complete journal never lags the log."""
        self._start_log()
        self._log.add("intent", **vars(write))

    def log_withdrawal(self, run_id: str) -> None:
        """Call this before the journal forgets the intent, for the same reason."""
        self._log.add("effect", run_id=run_id, effect="none")

    def log_ending(self, run_id: str, effect: str) -> None:
        """Call this after the journal has the effect. If the line is lost, a recovery finds it unknown."""
        if effect != "unknown":
            with suppress(CorebankError):
                self._log.add("effect", run_id=run_id, effect=effect)
        checkpoint(self._store.engine)

    def require_complete(self, key_forms: tuple[str, str]) -> None:
        """Refuse if the journal has lost writes. `key_forms` are the digest and hash of the wanted key."""
        if file_identity(self._store.engine) != self._file:
            raise CorebankError(
                "journal_behind",
                "The write journal's file was removed or replaced while this process had it open, so this "
                "write was not sent. Start the process again.",
            )
        if not (lost := self.missing(through_outage=True)):
            return
        used = ""
        if ours := [write.run_id for write in lost if {write.key_digest, write.key_hash} & set(key_forms)]:
            used = f" This call's key was already used by {ours[-1]}, so do not send it under another."
        raise CorebankError(
            "journal_behind",
            f"The write journal is missing or out of date: it lacks {len(lost)} of the writes that the "
            f"evidence shows, most recently {lost[-1].run_id}. A used key could post again, so this call "
            f"sent nothing.{used}\nPut the newest journal back with `corebank restore FILE`, or check "
            "COREBANK_DATABASE_URL. If there is no newer one, run `corebank accept-journal`.",
        )

    def missing(self, *, through_outage: bool = False) -> list[Write]:
        """The writes that the evidence shows and the journal lacks, oldest first.

        With `through_outage`, this home's log must do while the storage does not answer.
        """
        self._start_log()
        if self._stored and not (through_outage and self._stored.just_failed):
            try:
                self._learn_from(self._stored)
            except CorebankError as error:
                if not (through_outage and error.code == "storage_unavailable"):
                    raise
        if not (first := {write.run_id for write in self._compare()}):
            return []
        # An intent may have been withdrawn between the reading of the log and that of the journal.
        return [write for write in self._compare() if write.run_id in first]

    def accept(self, by: str, reason: str) -> list[Recovered]:
        """Keep using this journal, and put back what the evidence shows of each write that it lacks."""
        if not by.strip() or not reason.strip():
            raise CorebankError("acceptance_invalid", "Accepting a journal takes a name and a reason.")
        if not (lost := self.missing()):
            return []
        rows = [self._row_for(write, by, reason) for write in lost]
        # A key that ran again was free by then, so its last run is the one that holds it.
        holders = {row["held_key"]: row for row in rows if row["held_key"]}
        recovered = [Recovered(w.run_id, w.capability, w.effect, bool(self._key_of(w))) for w in lost]
        for row in rows:
            if holders.get(row["held_key"]) is not row:
                row["held_key"] = None
        self._log.add("accepted", by=by, reason=reason, runs=[write.run_id for write in lost])
        with translated_errors(), self._store.engine.begin() as connection:
            for some in _in_parts([write.run_id for write in lost]):
                connection.execute(writes.delete().where(writes.c.run_id.in_(some), ~INTENDED))
            for some in _in_parts(list(holders)):
                connection.execute(writes.delete().where(writes.c.held_key.in_(some), ~INTENDED))
                connection.execute(writes.update().where(writes.c.held_key.in_(some)).values(held_key=None))
            at = connection.scalar(sa.select(self._store.now))
            times = ({"claimed_at": at, "known_at": at if row["result"] else None} for row in rows)
            connection.execute(writes.insert(), [row | when for row, when in zip(rows, times, strict=True)])
        checkpoint(self._store.engine)
        return recovered

    def put_back(self) -> list[tuple[Write, float]]:
        """Each write that `accept` has put back, and when, unless it has been settled as not made."""
        rows = self._store.rows(writes.c.place == "", writes.c.effect != "none")
        return [(self._with_version(row), row.claimed_at) for row in rows]

    def write_of(self, run_id: str) -> Write | None:
        """A run's write as the journal has it."""
        rows = self._store.rows(writes.c.run_id == run_id, INTENDED)
        return self._with_version(rows[-1]) if rows else None

    def _with_version(self, row: Any) -> Write:
        ref = str(self._store.vault.open(row.request)["context"].get("capability", ""))
        return self._write_in(row, ref if ref.startswith(f"{row.capability_id}@") else row.capability_id)

    def _learn_from(self, stored: StoredWrites) -> None:
        """Add to this home's log the writes of other machines that the journal lacks."""
        if self._news_among(stored.latest()):
            for run_id in self._news_among(stored.run_ids()):
                self._log.add("intent", **stored.get(run_id))
                self._learnt.add(run_id)

    def _news_among(self, run_ids: list[str]) -> list[str]:
        with self._store.connect() as connection:
            return _lacking(connection, [run_id for run_id in run_ids if run_id not in self._learnt])

    def _compare(self) -> list[Write]:
        name = self._log.name()
        with self._store.connect() as connection:
            row = connection.execute(sa.select(checked).where(checked.c.log == name)).first()
            start = Position(row.size, row.tail) if row else Position()
            logged, end = self._log.since(start)
            lacking = set(_lacking(connection, [write.run_id for write in logged]))
            lost = [write for write in logged if write.run_id in lacking]
            if not lost and abs(end.size - start.size) > RECHECKED_BYTES:
                insert = self._store.insert(checked).values(log=name, **vars(end))
                connection.execute(insert.on_conflict_do_update(index_elements=["log"], set_=vars(end)))
        return lost

    def _start_log(self) -> None:
        """If the home has no log, build one from its runs' traces and the journal."""
        if self._log.path.exists():
            return
        found = {write.run_id: write for write in writes_in_traces(self._settings)}
        for row in self._store.rows(INTENDED):
            traced = found.pop(row.run_id, None)
            if not traced and row.beat_at is not None and not row.fenced:
                continue  # Another home may yet withdraw it, and would say so only in its own log.
            found[row.run_id] = self._write_in(row, traced.capability if traced else row.capability_id)
        self._log.start(found.values())

    def _write_in(self, row: Any, capability: str) -> Write:
        hashed = row.key_digest if row.key_digest.startswith("sha256:") else ""
        digests = self.vault_name, row.key_digest, row.inputs_digest, hashed
        return Write(row.run_id, capability, row.scope, row.intent_step, row.effect, *digests)

    def _key_of(self, write: Write) -> str:
        return write.key_digest if write.vault == self.vault_name else write.key_hash

    def _row_for(self, write: Write, by: str, reason: str) -> dict[str, Any]:
        context: dict[str, Any] = {"capability": write.capability, "recovered": {"by": by, "reason": reason}}
        context |= dict.fromkeys(("base_url", "deployment"))
        result = lost_result(write.capability, write.run_id, write.effect)
        known = write.effect in ("verified", "refused")
        return {
            "token": secrets.token_hex(16),
            "held_key": self._key_of(write) or None,
            "key_digest": self._key_of(write),
            "run_id": write.run_id,
            "scope": write.scope,
            "capability_id": write.capability.partition("@")[0],
            "inputs_digest": write.inputs_digest if write.vault == self.vault_name else "",
            "request": self._store.vault.seal({"inputs": {}, "context": context}),
            "place": "",
            "fenced": True,
            "intent_step": write.step,
            "effect": write.effect if known else "unknown",
            "result": self._store.vault.seal(result) if known else None,
        }


def _lacking(connection: sa.Connection, run_ids: list[str]) -> list[str]:
    known: set[str] = set()
    for some in _in_parts(run_ids):
        known.update(
            connection.scalars(sa.select(writes.c.run_id).where(writes.c.run_id.in_(some), INTENDED))
        )
    return [run_id for run_id in run_ids if run_id not in known]


def _in_parts(values: list[str]) -> Iterator[list[str]]:
    for start in range(0, len(values), _IDS_IN_A_QUERY):
        yield values[start : start + _IDS_IN_A_QUERY]
