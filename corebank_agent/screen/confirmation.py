"""Whether the screen after a write confirms it."""

from __future__ import annotations

from collections.abc import Sequence

from corebank_agent.capability.confirmation import Confirmation
from corebank_agent.capability.schema import Capability, TextCheck
from corebank_agent.errors import Stop
from corebank_agent.screen.conditions import holds
from corebank_agent.screen.snapshot import Snapshot
from corebank_agent.screen.templates import Bindings
from corebank_agent.screen.wording import describe_frames


def unconfirmed(
    confirmation: Confirmation, earlier: Sequence[Snapshot], after: Snapshot, bindings: Bindings
) -> Stop | None:
    """Why the write is not confirmed, or None if it is. `earlier` are the run's screens before the click."""
    for text in confirmation.says:
        check = TextCheck(text=text, frame=confirmation.frame)
        if not holds(check, after, bindings) or holds(check, earlier[-1], bindings):
            return Stop("effect_unconfirmed", f'the message "{text}"', describe_frames(after.frames))
    return None


def weak_confirmation(capability: Capability) -> str | None:
    """A warning for a capability that was sealed without a confirmation or a read-back."""
    writes = [step for step in capability.steps if step.risk == "irreversible"]
    if capability.read_back or all(step.confirmation for step in writes):
        return None
    return f"{capability.ref} has no sealed confirmation. Upgrade it with `corebank repair`."
