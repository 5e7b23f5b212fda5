"""Checks that a gesture which a page is free to ignore has had its effect."""

from __future__ import annotations

from corebank_agent.capability.schema import Drag, Step, Target
from corebank_agent.control.guarded_session import Done
from corebank_agent.errors import Stop
from corebank_agent.screen.resolver import candidates
from corebank_agent.screen.snapshot import Snapshot
from corebank_agent.screen.templates import Bindings
from corebank_agent.screen.wording import describe_target


def check_effect(step: Step, target: Target, before: Snapshot, done: Done, bindings: Bindings) -> None:
    """A write's effect is left to its confirmation."""
    if step.action.type == "expand":
        found, _ = candidates(target, done.snapshot, bindings, ())
        if len(found) == 1 and found[0].extra.get("expanded") is False:
            raise Stop(
                "value_not_kept", f"the {describe_target(target, bindings)} to open", "it still closed"
            )
    elif isinstance(step.action, Drag) and not step.writes and _order(before) == _order(done.snapshot):
        wanted = f"the drop of the {describe_target(target, bindings)} to change the screen"
        raise Stop("value_not_kept", wanted, "everything where it was")


def _order(snapshot: Snapshot) -> list[tuple[str, str]]:
    return [(node.name, node.value) for node in snapshot.nodes() if node.name or node.value]
