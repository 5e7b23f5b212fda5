"""Whoever stands behind a run: the person at the shell, or the service and its console."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from corebank_agent.errors import Stop

if TYPE_CHECKING:
    from corebank_agent.control.guarded_session import GuardedSession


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


class Supervisor:
    """Nobody is there: nothing is approved, nothing is answered, and a stop ends the run."""

    wants_pictures = False

    async def started(self, guarded: GuardedSession) -> None:
        """The run has its session. `operator` is the way to watch it or to take it over."""

    async def approve(self, approval: Approval) -> Consent:
        return Consent("pending")

    async def ask(self, question: Question) -> str | None:
        return None

    async def stopped(self, guarded: GuardedSession, stop: Stop, step: str | None) -> bool:
        """Hold the session for a person. True once it has been handed back and the run should go on."""
        return False

    async def finished(self) -> None:
        """The run is about to give up its session, which nobody may watch or touch afterwards."""

    async def before_write(self) -> None:
        """The last moment before an intent is recorded. Raise `CorebankError` to hold the write back."""


class Preapproved(Supervisor):
    """Someone has approved this call's irreversible steps in advance."""

    def __init__(self, by: str) -> None:
        self.by = by

    async def approve(self, approval: Approval) -> Consent:
        return Consent("approved", (self.by,))
