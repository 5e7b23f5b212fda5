"""Sets a grid's cell, which becomes a field only when it is clicked."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import replace

from corebank_agent.capability.schema import Action, Fill
from corebank_agent.control.guarded_session import Done
from corebank_agent.errors import Stop
from corebank_agent.screen.resolver import candidates
from corebank_agent.screen.snapshot import DISABLED, READONLY, Node, Snapshot
from corebank_agent.screen.templates import Bindings
from corebank_agent.screen.wording import describe_target
from corebank_agent.surface.gestures import Gesture, Kind

_OPENERS: tuple[Kind, ...] = ("click", "double_click")


def edits_a_cell(action: Action) -> bool:
    return isinstance(action, Fill) and action.type == "type" and action.target.role == "cell"


async def open_editor(
    action: Fill, cell: Node, bindings: Bindings, use: Callable[[Kind, Node], Awaitable[Done]]
) -> Node:
    """The field that takes the cell's value: the one in the cell, or the only one that a click brings up."""
    known = {_identity(field) for field in _fields(cell.frame.root)}
    editors = _fields(cell)
    for kind in _OPENERS:
        if editors:
            break
        done = await use(kind, cell)
        found = _cells(action, done.snapshot, bindings)
        frames = [frame for frame in done.snapshot.frames if frame.document == cell.frame.document]
        new = [each for frame in frames for each in _fields(frame.root) if _identity(each) not in known]
        editors = (len(found) == 1 and _fields(found[0])) or new
        if len(found) != 1:
            break
        cell = found[0]
    if len(editors) != 1:
        wanted = f"the {describe_target(action.target, bindings)} to become a field when it is clicked"
        raise Stop("target_disabled", wanted, f"{len(editors)} fields" if editors else "that it did not")
    return editors[0]


def committing(gesture: Gesture) -> Gesture:
    """Enter ends the edit, except in a form, which Enter might send."""
    assert gesture.node is not None
    return replace(gesture, then_key="Tab" if "form" in gesture.node.extra else "Enter")


def edited_cell(action: Fill, snapshot: Snapshot, bindings: Bindings) -> Node:
    found = _cells(action, snapshot, bindings)
    if len(found) != 1:
        wanted = f"the {describe_target(action.target, bindings)} to show its new value"
        raise Stop("value_not_kept", wanted, f"{len(found)} such cells")
    return found[0]


def _cells(action: Fill, snapshot: Snapshot, bindings: Bindings) -> list[Node]:
    return candidates(action.target, snapshot, bindings, ())[0]


def _fields(box: Node) -> list[Node]:
    return [each for each in box.find("textbox", "combobox") if not each.has(DISABLED | READONLY)]


def _identity(field: Node) -> object:
    return field.role, field.name, field.value, field.extra.get("css")
