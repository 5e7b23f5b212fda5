"""Tells whether a person's click or key may be the run's own write, where no request can be held to see."""

from __future__ import annotations

from collections.abc import Collection

from corebank_agent.capability.schema import Capability, Fill, InputRef, Screen, Step
from corebank_agent.errors import Stop
from corebank_agent.replay.gestures import input_text
from corebank_agent.replay.step_inputs import check_kept
from corebank_agent.screen.conditions import mismatch
from corebank_agent.screen.resolver import candidates
from corebank_agent.screen.snapshot import DISABLED, Node, Snapshot
from corebank_agent.screen.templates import Bindings, inputs_in
from corebank_agent.surface.gestures import Gesture


def own_write(
    capability: Capability, gesture: Gesture, snapshot: Snapshot, bindings: Bindings, made: Collection[str]
) -> Step | None:
    """On the write's screen, a key that commits counts as the write. So does any button, while that screen
    holds what the run was asked for. Raises `Stop` if the write would be sent with anything else."""
    writes = sorted((step for step in capability.steps if step.writes), key=lambda step: step.id in made)
    for step in writes:
        target = getattr(step.action, "target", None)
        found = candidates(target, snapshot, bindings, ())[0] if target else []
        usable = [node for node in found if not (node.frame.blocked or node.has(DISABLED))]
        if not any(gesture.frame is None or node.frame.document == gesture.frame.document for node in usable):
            continue
        if gesture.kind == "click" and gesture.node is None:
            found_there = "none that the program names, on a screen where a click could make the write"
            raise Stop("target_not_found", "a control under the pointer", found_there, "It was not sent.")
        surely = gesture.kind != "click" or any(_is_same(node, gesture.node) for node in usable)
        try:
            if step.id not in made:
                _check_inputs(capability, step, snapshot, bindings)
        except Stop as stop:
            if surely:
                raise Stop(
                    stop.code, stop.wanted, stop.found, "This run was asked for something else."
                ) from None
        else:
            if surely or step.id not in made:
                return step
    return None


def _is_same(node: Node, other: Node | None) -> bool:
    """A menu's entry and a button that have one name do one thing."""
    return other is not None and (node.role, node.name) == (other.role, other.name)


def _check_inputs(capability: Capability, write: Step, snapshot: Snapshot, bindings: Bindings) -> None:
    record = capability.screens[write.screen].record if write.screen else []
    if stop := mismatch(Screen(record=record), snapshot, bindings):
        raise stop
    for step in capability.steps[: capability.steps.index(write)]:
        action = step.action
        if not isinstance(action, Fill):
            continue
        for node in candidates(action.target, snapshot, bindings, ())[0]:
            if isinstance(value := action.value, InputRef) and value.input in bindings.inputs:
                check_kept(action, input_text(value.input, bindings, action.type == "check"), node, bindings)
            elif isinstance(value, str) and inputs_in(value) and not bindings.matches(value, node.value):
                raise Stop("value_not_kept", f'"{bindings.fill(value)}" to be chosen', f'"{node.value}"')
