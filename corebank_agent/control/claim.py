"""One run's hold on an idempotency key, from its claim to its result."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

from corebank_agent.control import presence
from corebank_agent.control.journal_check import JournalCheck
from corebank_agent.control.journal_schema import INTENDED, writes
from corebank_agent.control.journal_store import JournalStore
from corebank_agent.database import checkpoint, translated_errors
from corebank_agent.errors import CorebankError
from corebank_agent.evidence.write_log import Write


class Claim:
    """The right to write under a key. Dropping it without `finish` counts as a crash."""

    def __init__(self, store: JournalStore, check: JournalCheck, token: str, write: Write) -> None:
        self._write = write
        self.warnings: list[str] = []
        self._intents = 0
        self._in_doubt = False
        """Whether the journal may have an intent that this run was never told of, and so never acted on."""
        self._note: dict[str, Any] = {}
        self._store = store
        self._check = check
        self._row = writes.c.token == token
        self._held = writes.update().where(self._row, writes.c.beat_at.is_not(None))
        beat = partial(store.change, self._held.values(beat_at=store.now))
        with translated_errors():
            self._presence = presence.Presence(store.locks / token, beat)

    @property
    def has_intent(self) -> bool:
        return self._intents > 0

    def intent(self, step: str, note: dict[str, Any] | None = None) -> None:
        """Put the intent to write on the disk. The write may be sent only after this has returned.

        `note` is merged into the earlier notes. Its `writes` are the run's earlier writes, as in a result.
        """
        merged = self._note | (note or {})
        values = {"intent_step": step, "effect": "unknown", "note": self._store.vault.seal(merged)}
        self._in_doubt = not self._intents
        if not self._store.change(self._held.where(~writes.c.fenced).values(values)):
            message = "This run no longer holds its idempotency key, so it did not send the write."
            raise CorebankError("fenced", message)
        if not self._intents:
            try:
                self._check.log_intent(replace(self._write, step=step))
            except CorebankError:
                self._forget_intent()
                raise
        self._intents, self._in_doubt = self._intents + 1, False
        self._note = merged
        checkpoint(self._store.engine)

    def withdraw(self) -> None:
        """Take back the run's only intent, when its write is known not to have left.

        The intent stays if there was an earlier one, or if `Journal.fence` has already reported it.
        """
        if self._intents == 1:
            self._check.log_withdrawal(self._write.run_id)
            self._forget_intent()

    def _forget_intent(self) -> None:
        undo = self._held.where(~writes.c.fenced).values(intent_step=None, effect="none", note=None)
        if self._store.change(undo):
            self._intents, self._note = 0, {}

    def finish(self, result: dict[str, Any]) -> None:
        """Keep the result for the key if an intent was made; otherwise free the key."""
        try:
            if self._in_doubt:
                self._forget_intent()
            if self._store.change(writes.delete().where(self._row, ~INTENDED)):
                return
            effect = result["effect"] if result.get("effect") in ("verified", "refused") else "unknown"
            known_at = None if effect == "unknown" else self._store.now
            ended = self._held.values(effect=effect, beat_at=None, known_at=known_at)
            if self._store.change(ended.values(result=self._store.vault.seal(result))):
                self._check.log_ending(self._write.run_id, effect)
        finally:
            self._presence.end()
