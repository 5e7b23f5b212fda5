"""The write journal: which run holds an idempotency key, whether it began a write, and how that ended.

Every change is one conditional statement, so a process that is killed or frozen holds no transaction open.
"""

from __future__ import annotations

import secrets
import socket
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, get_args

import sqlalchemy as sa

from corebank_agent.control import presence
from corebank_agent.control.audit_log import AuditLog
from corebank_agent.control.claim import Claim
from corebank_agent.control.journal_check import JournalCheck
from corebank_agent.control.journal_entry import Entry, Settled, lost_result, settled_result
from corebank_agent.control.journal_schema import INTENDED, writes
from corebank_agent.control.journal_store import JournalStore
from corebank_agent.database import translated_errors
from corebank_agent.errors import CorebankError
from corebank_agent.evidence.write_log import Write, key_hash
from corebank_agent.settings import Settings

__all__ = ["Busy", "Claim", "Entry", "Finished", "Journal", "Settled", "Unsettled"]

_KEYS_A_QUERY = 400


@dataclass(frozen=True)
class Finished:
    """A run with this key has ended, with this result."""

    result: dict[str, Any] = field(repr=False)


@dataclass(frozen=True)
class Unsettled:
    """A run with this key recorded its intent to write, then died. Nobody knows whether it wrote."""

    run_id: str


@dataclass(frozen=True)
class Busy:
    """A live run holds the key. Ask again."""

    run_id: str


class Journal:
    """Safe to share between threads, processes and nodes."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._store = JournalStore(settings)
        self._vault = self._store.vault
        self._place = f"{socket.gethostname()}:{self._store.locks.resolve()}"
        self.check = JournalCheck(settings, self._store)

    def claim(
        self,
        scope: str,
        capability_id: str,
        key: str | None,
        inputs: Mapping[str, Any],
        run_id: str,
        context: dict[str, Any],
    ) -> Claim | Finished | Unsettled | Busy:
        """Take the key, or say why it cannot be taken. A run with no key uses its own id as one."""
        key_digest, hashed = forms = self._key_forms(scope, capability_id, key or {"run": run_id})
        inputs_digest = self._vault.digest(dict(inputs))
        while True:
            if taken := self._store.rows(writes.c.held_key.in_(forms)):
                if answer := self._answer(taken[0], inputs_digest, run_id):
                    return answer
                continue
            self.check.require_complete(forms)
            token = secrets.token_hex(16)
            ref = str(context.get("capability", ""))
            ref = ref if ref.startswith(f"{capability_id}@") else capability_id
            digests = self.check.vault_name, key_digest, inputs_digest, hashed
            claim = Claim(self._store, self.check, token, Write(run_id, ref, scope, "", "unknown", *digests))
            if key:
                claim.warnings = self._used_elsewhere(scope, capability_id, key, inputs_digest)
            insert = self._store.insert(writes).values(
                token=token,
                held_key=key_digest,
                key_digest=key_digest,
                run_id=run_id,
                scope=scope,
                capability_id=capability_id,
                inputs_digest=inputs_digest,
                request=self._vault.seal({"inputs": dict(inputs), "context": context}),
                place=self._place,
                claimed_at=self._store.now,
                beat_at=self._store.now,
                fenced=False,
                effect="none",
            )
            if self._store.change(insert.on_conflict_do_nothing()):
                return claim

    def recall(self, scope: str, capability_id: str, key: str, inputs: Mapping[str, Any]) -> Entry | None:
        """Find the write that was begun with this key and these inputs, without claiming the key."""
        held = writes.c.held_key.in_(self._key_forms(scope, capability_id, key))
        same = writes.c.inputs_digest == self._vault.digest(dict(inputs))
        rows = self._store.rows(held, same, INTENDED)
        return self._entry(rows[0]) if rows else None

    def holders(self, scope: str, capability_id: str, keys: Sequence[str]) -> dict[str, Entry]:
        """For each of these keys under which a write was begun, that write, whatever its inputs."""
        found = {}
        for start in range(0, len(keys), _KEYS_A_QUERY):
            part = keys[start : start + _KEYS_A_QUERY]
            forms = {form: key for key in part for form in self._key_forms(scope, capability_id, key)}
            for row in self._store.rows(writes.c.held_key.in_(forms), INTENDED):
                found[forms[row.held_key]] = self._entry(row)
        return found

    def entry(self, run_id: str) -> Entry | None:
        """None for a run that never claimed a key, or gave it up before any intent."""
        rows = self._store.rows(writes.c.run_id == run_id)
        return self._entry(rows[-1]) if rows else None

    def unsettled(self) -> list[Entry]:
        """Every write of unknown effect, oldest first. Those still under way have `running` set."""
        return [self._entry(row) for row in self._store.rows(writes.c.effect == "unknown")]

    def overlapping(self, run_id: str) -> list[Entry]:
        """Other runs that began the same write, and may have made it after this run claimed its key."""
        if not (rows := self._store.rows(writes.c.run_id == run_id)):
            return []
        ours = rows[-1]
        same = _same_write(ours.capability_id, ours.inputs_digest), writes.c.scope == ours.scope
        in_time = sa.or_(writes.c.known_at.is_(None), writes.c.known_at >= ours.claimed_at)
        return [self._entry(row) for row in self._store.rows(*same, in_time, writes.c.run_id != run_id)]

    def fence(self, run_id: str) -> bool:
        """Stop the run from recording any further intent to write. Return whether it already has one."""
        ours = writes.c.run_id == run_id
        self._store.change(writes.update().where(ours).values(fenced=True))
        self._store.change(writes.delete().where(ours, writes.c.fenced, ~INTENDED))
        return any(row.intent_step is not None for row in self._store.rows(ours))

    def settle(
        self, run_id: str, effect: Settled, by: str, reason: str, found: dict[str, Any] | None = None
    ) -> None:
        """Record what became of a write of unknown effect. The fields in `found` override its result's.

        After `none` the key may run again, unless another write of the run was made.
        """
        if effect not in get_args(Settled) or not by.strip() or not reason.strip():
            message = "Settling a write takes an effect (verified, refused or none), a name and a reason."
            raise CorebankError("settlement_invalid", message)
        while True:
            rows = self._store.rows(writes.c.run_id == run_id)
            if rows and self._is_running(rows[-1]):
                message = f"{run_id} is still running. Let it end, or stop it, before you settle its write."
                raise CorebankError("run_in_progress", message)
            if not rows or (row := rows[-1]).intent_step is None:
                raise CorebankError("nothing_to_settle", f"{run_id} never began a write.")
            if row.effect != "unknown":
                raise CorebankError("already_settled", f"The effect of {run_id} is known: {row.effect}.")
            same_result = writes.c.result.is_not_distinct_from(row.result)
            unchanged = writes.c.token == row.token, writes.c.effect == "unknown", same_result
            warning = f"Settled as {effect} by {by}: {reason}"
            result = settled_result(self._entry(row), effect, warning, found or {})
            values = {
                "effect": result["effect"],
                "result": self._vault.seal(result),
                "known_at": self._store.now,
                "settlement": self._vault.seal({"by": by, "reason": reason, "at": row.now}),
                "held_key": None if result["effect"] == "none" else row.held_key,
                "beat_at": None,
            }
            if self._store.change(writes.update().where(*unchanged).values(values)):
                self.check.log_ending(run_id, result["effect"])
                about = {"capability": row.capability_id, "effect": result["effect"]}
                AuditLog(self._settings).record("approval", "write_settled", by, run_id, **about)
                return

    def _key_forms(self, scope: str, capability_id: str, key: object) -> tuple[str, str]:
        """A key is held by its digest, or by its hash if it was recovered after the vault key was lost."""
        return self._vault.digest([scope, capability_id, key]), key_hash(scope, capability_id, key)

    def _used_elsewhere(self, scope: str, capability_id: str, key: str, inputs_digest: str) -> list[str]:
        """One application can have two addresses, and a key is held under only one of them."""
        query = sa.select(writes.c.scope).where(
            _same_write(capability_id, inputs_digest), writes.c.scope != scope
        )
        with self._store.connect() as connection:
            scopes = list(connection.scalars(query.distinct()))
        digests = [self._vault.digest([other, capability_id, key]) for other in scopes]
        return [
            f"This idempotency key was already used with the same inputs at {row.scope}, by {row.run_id} "
            f"(effect: {row.effect}). A key is held for one address or deployment only. If {scope} is the "
            "same application, check it for a duplicate."
            for row in (self._store.rows(writes.c.held_key.in_(digests)) if digests else ())
            if row.inputs_digest == inputs_digest and row.intent_step is not None
        ]

    def _answer(self, row: Any, inputs_digest: str, run_id: str) -> Finished | Unsettled | Busy | None:
        """The answer to a claim on a key that is taken, or None if its row changed and must be read again."""
        running = row.run_id != run_id and self._is_running(row)
        this = writes.c.token == row.token
        if row.intent_step is None and not running:
            self._store.change(writes.delete().where(this, ~INTENDED))
            return None
        if not row.inputs_digest:
            # The inputs were lost with the vault key, so the first run's success may not be this call's.
            if row.result is None:
                return Unsettled(row.run_id)
            return Finished(lost_result(self._entry(row).context["capability"], row.run_id, row.effect))
        if row.inputs_digest != inputs_digest:
            raise CorebankError(
                "idempotency_key_reused",
                f"This idempotency key belongs to {row.run_id}, which had other inputs. "
                "Use a new key for a new write.",
            )
        if row.result is not None:
            return Finished(self._vault.open(row.result))
        if running:
            return Busy(row.run_id)
        # The holder may have finished and left since the row was read.
        lost = self._store.change(writes.update().where(this, writes.c.result.is_(None)).values(fenced=True))
        return Unsettled(row.run_id) if lost else None

    def _is_running(self, row: Any) -> bool:
        if row.beat_at is None:
            return False
        if row.place == self._place:
            with translated_errors():
                return presence.is_present(self._store.locks / row.token)
        limit = presence.FENCED_SILENT_SECONDS if row.fenced else presence.SILENT_SECONDS
        return bool(row.now - row.beat_at < limit)

    def _entry(self, row: Any) -> Entry:
        settlement = self._vault.open(row.settlement) if row.settlement else {}
        return Entry(
            row.run_id,
            row.capability_id,
            **self._vault.open(row.request),
            step=row.intent_step,
            running=self._is_running(row),
            result=self._vault.open(row.result) if row.result else None,
            effect=row.effect,
            settled_by=settlement.get("by"),
            reason=settlement.get("reason"),
            note=self._vault.open(row.note) if row.note else {},
        )


def _same_write(capability_id: str, inputs_digest: str) -> sa.ColumnElement[bool]:
    return sa.and_(writes.c.inputs_digest == inputs_digest, writes.c.capability_id == capability_id, INTENDED)
