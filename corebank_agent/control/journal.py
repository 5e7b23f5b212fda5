"""The write journal: which run holds an idempotency key, whether it meant to write, and what came of it.

Every change is one conditional statement, so a process that is killed or frozen holds no transaction open.
"""

from __future__ import annotations

import secrets
import socket
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, get_args

import sqlalchemy as sa

from corebank_agent.control import presence
from corebank_agent.control.claim import Claim
from corebank_agent.control.database import checkpoint, engine_for, migrate, translated_errors
from corebank_agent.control.journal_check import JournalCheck
from corebank_agent.control.journal_schema import CLOCKS, INSERTS, MIGRATIONS, vault, writes
from corebank_agent.control.settlement import Settled, lost_result, settled_result
from corebank_agent.errors import CorebankError
from corebank_agent.evidence.vault import Vault
from corebank_agent.evidence.write_log import Write, key_hash

if TYPE_CHECKING:
    from corebank_agent.settings import Settings

__all__ = ["Busy", "Claim", "Entry", "Finished", "Journal", "Settled", "Unsettled"]


@dataclass(frozen=True)
class Finished:
    """The key has run. This is its first result."""

    result: dict[str, Any] = field(repr=False)


@dataclass(frozen=True)
class Unsettled:
    """A run made its intent under the key and was lost. Nobody knows whether it wrote."""

    run_id: str


@dataclass(frozen=True)
class Busy:
    """A live run holds the key. Ask again."""

    run_id: str


@dataclass(frozen=True)
class Entry:
    run_id: str
    scope: str
    capability_id: str
    key_digest: str
    inputs: dict[str, Any] = field(repr=False)
    context: dict[str, Any] = field(repr=False)
    has_intent: bool
    step: str | None
    running: bool
    result: dict[str, Any] | None = field(repr=False)
    effect: str
    settled_by: str | None
    reason: str | None
    note: dict[str, Any] = field(default_factory=dict, repr=False)


class Journal:
    """Safe to share between threads, processes and nodes."""

    def __init__(self, settings: Settings) -> None:
        engine = engine_for(settings)
        migrate(engine, "journal", MIGRATIONS)
        self._engine = engine.execution_options(isolation_level="AUTOCOMMIT")
        self._insert = INSERTS[engine.dialect.name]
        self._now = sa.literal_column(CLOCKS[engine.dialect.name], sa.Double)
        self._vault = Vault(settings)
        self._locks = settings.state_dir / "holders"
        self._place = f"{socket.gethostname()}:{self._locks.resolve()}"
        self._check_vault()
        self.check = JournalCheck(settings, engine, self._vault)

    def claim(
        self,
        scope: str,
        capability_id: str,
        key: str | None,
        inputs: Mapping[str, Any],
        run_id: str,
        context: dict[str, Any],
    ) -> Claim | Finished | Unsettled | Busy:
        """Without a key, the run's id stands in for one. A journal behind its evidence gives no claim."""
        key_digest, hashed = forms = self._key_forms(scope, capability_id, key or {"run": run_id})
        inputs_digest = self._vault.digest(dict(inputs))
        while True:
            for row in self._rows(writes.c.held_key.in_(forms)):
                if answer := self._answer(row, inputs_digest, run_id):
                    return answer
                break
            else:
                self.check.require_whole(forms)
                token = secrets.token_hex(16)
                ref = str(context.get("capability", ""))
                ref = ref if ref.startswith(f"{capability_id}@") else capability_id
                digests = self.check.vault_name, key_digest, inputs_digest, hashed
                claim = Claim(self, token, Write(run_id, ref, scope, "", "unknown", *digests))
                if key:
                    claim.warnings = self._used_elsewhere(scope, capability_id, key, inputs_digest)
                insert = self._insert(writes).values(
                    token=token,
                    held_key=key_digest,
                    key_digest=key_digest,
                    run_id=run_id,
                    scope=scope,
                    capability_id=capability_id,
                    inputs_digest=inputs_digest,
                    request=self._vault.seal({"inputs": dict(inputs), "context": context}),
                    place=self._place,
                    claimed_at=self._now,
                    beat_at=self._now,
                    fenced=False,
                    effect="none",
                )
                if self._change(insert.on_conflict_do_nothing()):
                    return claim

    def recall(self, scope: str, capability_id: str, key: str, inputs: Mapping[str, Any]) -> Entry | None:
        """The write that was meant under this key with these inputs, if there is one. Nothing is claimed."""
        held = writes.c.held_key.in_(self._key_forms(scope, capability_id, key))
        same = writes.c.inputs_digest == self._vault.digest(dict(inputs))
        rows = self._rows(sa.and_(held, same, writes.c.intent_step.is_not(None)))
        return self._entry(rows[0]) if rows else None

    def entry(self, run_id: str) -> Entry | None:
        """None for a run that never claimed a key, or gave it up before any intent."""
        rows = self._rows(writes.c.run_id == run_id)
        return self._entry(rows[-1]) if rows else None

    def unsettled(self) -> list[Entry]:
        """Every write of unknown effect, oldest first. Those still under way have `running` set."""
        return [self._entry(row) for row in self._rows(writes.c.effect == "unknown")]

    def overlapping(self, run_id: str) -> list[Entry]:
        """Other runs that meant the same write, and may have made it after this run was claimed."""
        if not (rows := self._rows(writes.c.run_id == run_id)):
            return []
        ours = rows[-1]
        others = sa.and_(
            _meant(ours.capability_id, ours.inputs_digest),
            writes.c.scope == ours.scope,
            writes.c.run_id != run_id,
            sa.or_(writes.c.known_at.is_(None), writes.c.known_at >= ours.claimed_at),
        )
        return [self._entry(row) for row in self._rows(others)]

    def fence(self, run_id: str) -> bool:
        """Bar the run's present holder from any further intent. True if it had already made one."""
        ours = writes.c.run_id == run_id
        self._change(writes.update().where(ours).values(fenced=True))
        self._change(writes.delete().where(ours, writes.c.fenced, writes.c.intent_step.is_(None)))
        return any(row.intent_step is not None for row in self._rows(ours))

    def settle(
        self, run_id: str, effect: Settled, by: str, reason: str, found: dict[str, Any] | None = None
    ) -> None:
        """Say what became of a write of unknown effect. `found` holds fields to lay over its result.

        After `none` the key may run again, unless another write of the run was made.
        """
        if effect not in get_args(Settled) or not by.strip() or not reason.strip():
            message = "Settling a write takes an effect (verified, refused or none), a name and a reason."
            raise CorebankError("settlement_invalid", message)
        while True:
            rows = self._rows(writes.c.run_id == run_id)
            if rows and self._lives(rows[-1]):
                message = f"{run_id} is still running. Let it end, or stop it, before you settle its write."
                raise CorebankError("run_in_progress", message)
            if not rows or (row := rows[-1]).intent_step is None:
                raise CorebankError("nothing_to_settle", f"{run_id} made no intent to write.")
            if row.effect != "unknown":
                raise CorebankError("already_settled", f"The effect of {run_id} is known: {row.effect}.")
            unchanged = writes.c.effect == "unknown", writes.c.result.is_not_distinct_from(row.result)
            warning = f"Settled as {effect} by {by}: {reason}"
            result = settled_result(self._entry(row), effect, warning, found or {})
            values = {
                "effect": result["effect"],
                "result": self._vault.seal(result),
                "known_at": self._now,
                "settlement": self._vault.seal({"by": by, "reason": reason, "at": row.now}),
                "held_key": None if result["effect"] == "none" else row.held_key,
                "beat_at": None,
            }
            if self._change(writes.update().where(writes.c.token == row.token, *unchanged).values(values)):
                self._ended(run_id, result["effect"])
                return

    def _ended(self, run_id: str, effect: str) -> None:
        if effect != "unknown":
            self.check.log_effect(run_id, effect)
        checkpoint(self._engine)

    def _key_forms(self, scope: str, capability_id: str, key: object) -> tuple[str, str]:
        """A key is held by its digest, or by its hash if it was recovered after the vault key was lost."""
        return self._vault.digest([scope, capability_id, key]), key_hash(scope, capability_id, key)

    def _used_elsewhere(self, scope: str, capability_id: str, key: str, inputs_digest: str) -> list[str]:
        """One application can have two addresses, and a key is held under only one of them."""
        query = sa.select(writes.c.scope).where(_meant(capability_id, inputs_digest), writes.c.scope != scope)
        with translated_errors(), self._engine.connect() as connection:
            scopes = list(connection.scalars(query.distinct()))
        digests = [self._vault.digest([other, capability_id, key]) for other in scopes]
        return [
            f"This idempotency key was already used with the same inputs at {row.scope}, by {row.run_id} "
            f"(effect: {row.effect}). A key is held for one address or deployment only. If {scope} is the "
            "same application, check it for a duplicate."
            for row in (self._rows(writes.c.held_key.in_(digests)) if digests else ())
            if row.inputs_digest == inputs_digest and row.intent_step is not None
        ]

    def _answer(self, row: Any, inputs_digest: str, run_id: str) -> Finished | Unsettled | Busy | None:
        """What a newcomer is told about a key that is taken. None if the key must be looked at again."""
        lives = row.run_id != run_id and self._lives(row)
        this = writes.c.token == row.token
        if row.intent_step is None and not lives:
            self._change(writes.delete().where(this, writes.c.intent_step.is_(None)))
            return None
        if not row.inputs_digest:
            return self._answer_without_inputs(row)
        if row.inputs_digest != inputs_digest:
            raise CorebankError(
                "idempotency_key_reused",
                f"This idempotency key belongs to {row.run_id}, which had other inputs. "
                "Use a new key for a new write.",
            )
        if row.result is not None:
            return Finished(self._vault.open(row.result))
        if lives:
            return Busy(row.run_id)
        # The holder may have finished and left since the row was read.
        lost = self._change(writes.update().where(this, writes.c.result.is_(None)).values(fenced=True))
        return Unsettled(row.run_id) if lost else None

    def _answer_without_inputs(self, row: Any) -> Finished | Unsettled:
        """The first run's inputs were lost with the vault key, so its success may not be this call's."""
        if row.result is None:
            return Unsettled(row.run_id)
        return Finished(lost_result(self._entry(row).context["capability"], row.run_id, row.effect))

    def _lives(self, row: Any) -> bool:
        if row.beat_at is None:
            return False
        if row.place == self._place:
            with translated_errors():
                return presence.is_present(self._locks / row.token)
        return bool(row.now - row.beat_at < presence.SILENT_SECONDS)

    def _entry(self, row: Any) -> Entry:
        settlement = self._vault.open(row.settlement) if row.settlement else {}
        return Entry(
            row.run_id,
            row.scope,
            row.capability_id,
            row.key_digest,
            **self._vault.open(row.request),
            has_intent=row.intent_step is not None,
            step=row.intent_step,
            running=self._lives(row),
            result=self._vault.open(row.result) if row.result else None,
            effect=row.effect,
            settled_by=settlement.get("by"),
            reason=settlement.get("reason"),
            note=self._vault.open(row.note) if row.note else {},
        )

    def _check_vault(self) -> None:
        """Under another vault key every idempotency key would look new, and its write would be sent again."""
        ours = self._vault.digest("journal")
        with translated_errors(), self._engine.connect() as connection:
            if connection.scalar(sa.select(vault.c.digest)) == ours:
                return
            connection.execute(self._insert(vault).values(id=1, digest=ours).on_conflict_do_nothing())
            if connection.scalar(sa.select(vault.c.digest)) != ours:
                raise CorebankError(
                    "vault_key_mismatch",
                    "The write journal was made with another vault key, so it cannot recognise its writes. "
                    "Restore vault.key, or give every node the same COREBANK_VAULT_KEY.",
                )

    def _rows(self, condition: sa.ColumnElement[bool]) -> list[Any]:
        query = sa.select(writes, self._now.label("now")).where(condition).order_by(writes.c.claimed_at)
        with translated_errors(), self._engine.connect() as connection:
            return list(connection.execute(query))

    def _change(self, statement: sa.Executable) -> bool:
        with translated_errors(), self._engine.connect() as connection:
            return connection.execute(statement, execution_options={"preserve_rowcount": True}).rowcount > 0


def _meant(capability_id: str, inputs_digest: str) -> sa.ColumnElement[bool]:
    same = writes.c.inputs_digest == inputs_digest, writes.c.capability_id == capability_id
    return sa.and_(*same, writes.c.intent_step.is_not(None))
