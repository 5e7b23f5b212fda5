"""Whose turn it is. A session has one owner at a time, and each change of owner starts a new epoch."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from corebank_agent.errors import Stop
from corebank_agent.evidence.ledger import Ledger

Owner = Literal["automation", "person", "nobody"]


@dataclass(frozen=True)
class Ticket:
    """The right to act, for as long as its epoch lasts."""

    actor: str
    epoch: int

    @property
    def is_first(self) -> bool:
        """Whether nobody else has had the session."""
        return self.epoch == 1

    @property
    def is_person(self) -> bool:
        return self.actor.startswith("person:")


class Lease:
    def __init__(
        self, ledger: Ledger, actor: str = "automation", passed: Callable[[Owner], None] = lambda _: None
    ) -> None:
        self._ledger = ledger
        self._passed = passed
        self._automation = actor
        self.owner: Owner = "automation"
        self.ticket = Ticket(actor, 1)
        ledger.row("lease", actor=actor, epoch=1, owner=self.owner, change="started")

    def check(self, ticket: Ticket) -> None:
        if ticket != self.ticket or self.owner == "nobody":
            holder = "nobody" if self.owner == "nobody" else self.ticket.actor
            found = f"that it is {holder}'s, at epoch {self.ticket.epoch}"
            self._ledger.row("refused", actor=ticket.actor, epoch=ticket.epoch, reason="stale_epoch")
            raise Stop("stale_epoch", f"the turn of {ticket.actor} at epoch {ticket.epoch}", found)

    def pause(self) -> None:
        if self.owner == "automation":
            self._pass("nobody", self._automation, "paused")

    def take(self, person: str) -> Ticket:
        """A person always wins over automation, but not over another person."""
        if self.owner == "person":
            raise Stop("lease_held", "a session that nobody holds", f"that {self.ticket.actor} has it")
        self.pause()
        return self._pass("person", f"person:{person}", "taken")

    def release(self, ticket: Ticket) -> None:
        self.check(ticket)
        self._pass("nobody", ticket.actor, "released")

    def resume(self) -> Ticket:
        return self._pass("automation", self._automation, "resumed")

    def _pass(self, owner: Owner, actor: str, change: str) -> Ticket:
        self.owner, self.ticket = owner, Ticket(actor, self.ticket.epoch + 1)
        self._passed(owner)
        self._ledger.row("lease", actor=actor, epoch=self.ticket.epoch, owner=owner, change=change)
        return self.ticket
