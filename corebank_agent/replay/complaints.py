"""Quotes what the application said to the last action, for the person whose input it did not accept."""

from __future__ import annotations

from typing import Any

from corebank_agent.control.guarded_session import GuardedSession
from corebank_agent.screen import news
from corebank_agent.screen.snapshot import Snapshot

MOST_QUOTED = 3


class Complaints:
    """Make it before the action. The quotation is for people to read, and decides nothing."""

    def __init__(self, guarded: GuardedSession) -> None:
        self._guarded = guarded
        self._before: Snapshot | None = None
        self._dialogs: list[str] = []
        guarded.ledger.listeners.append(self._on_row)

    def _on_row(self, row: dict[str, Any]) -> None:
        if row["kind"] == "started":
            self._before, self._dialogs = self._guarded.session.current(), []
        elif row["kind"] == "dialog":
            self._dialogs.append(row["text"])

    def latest(self) -> str:
        """Empty if the screen says nothing that it did not say before."""
        new = news.new_in(self._guarded.session.current(), [self._before]) if self._before else []
        messages = [each for each in new if each.kind == "message"]
        said = [*self._dialogs, *(each.whole for each in messages or new if each.kind != "field")]
        return self._guarded.ledger.redactor.text(" ".join(list(dict.fromkeys(said))[:MOST_QUOTED]))
