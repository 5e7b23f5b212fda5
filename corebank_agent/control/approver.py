"""What a run asks of a person, and the interface through which it asks."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Approval:
    """A step awaiting consent. `digest` binds it to the capability's hash, the inputs and the screen."""

    digest: str
    capability: str
    step: str
    action: str
    inputs: dict[str, str]
    shown: dict[str, str]
    reason: str
    approvers: int = 1
    picture: bytes | None = field(default=None, repr=False)
    request: str | None = None
    sent: dict[str, str] = field(default_factory=dict, repr=False)
    """What the write's request really holds, where it was held before anyone was asked."""


@dataclass(frozen=True)
class Consent:
    """`pending` ends the run before the step; the same run may be started again once there is an answer."""

    answer: Literal["approved", "declined", "pending"]
    by: tuple[str, ...] = ()
    note: str = ""


@dataclass(frozen=True)
class Question:
    """Something that the run lacks. With `choices`, the answer is one of them."""

    step: str
    text: str
    choices: tuple[str, ...] = ()
    secret: bool = False


class Approver:
    """With this base class nobody is there, so nothing is approved or answered."""

    wants_pictures = False

    def approver(self) -> str | None:
        """Who has approved the run's writes in advance, as with `--yes`."""
        return None

    async def approve(self, approval: Approval) -> Consent:
        return Consent("pending")

    async def ask(self, question: Question) -> str | None:
        return None

    async def before_write(self) -> None:
        """Called just before an intent is recorded. Raise `CorebankError` to hold the write back."""
