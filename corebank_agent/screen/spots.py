"""Targets for a cell or a text that is clicked, dragged or edited, though it is no control."""

from __future__ import annotations

from itertools import product

from corebank_agent.capability.schema import GridAnchor, Target
from corebank_agent.screen import describe, layout
from corebank_agent.screen.grids import grid_around
from corebank_agent.screen.snapshot import CONTROLS, PART, Node, Snapshot
from corebank_agent.screen.templates import Bindings, inputs_in


def spot_targets(node: Node, snapshot: Snapshot, bindings: Bindings) -> list[Target]:
    """By its row, if that shows an input. Otherwise by its own words, since what is beside it may move."""
    if node.role in CONTROLS:
        return describe.control_targets(node, snapshot, bindings)
    in_rows = [each for each in cell_targets(node, snapshot, bindings) if isinstance(each.anchor, GridAnchor)]
    if keyed := [each for each in in_rows if inputs_in(getattr(each.anchor, "key", ""))]:
        return keyed
    worded = _by_name("text", node, snapshot, bindings)
    return [*(each for each in in_rows if getattr(each.anchor, "key", "") == "*"), *worded]


def cell_targets(node: Node, snapshot: Snapshot, bindings: Bindings) -> list[Target]:
    """By its row and column or by its label, whatever it holds, even if that is nothing."""
    boxes = (box for box in node.outward() if not box.has(PART) and box.role != "table")
    for slot in (box for box in boxes if layout.slot_text(box) == layout.slot_text(node)):
        if found := describe.verified(
            "cell", describe.ways_to_value(slot, bindings), slot, snapshot, bindings
        ):
            return found
    return []


def drag_targets(node: Node, snapshot: Snapshot, bindings: Bindings) -> list[Target]:
    """For either end of a drag. Lists that stand side by side look like a row, but are no record."""
    box = describe.row_box(node)
    if node.name and not (box and grid_around(box)):
        role = node.role if node.role in CONTROLS else "text"
        if named := _by_name(role, node, snapshot, bindings):
            return named
    return spot_targets(node, snapshot, bindings) or cell_targets(node, snapshot, bindings)


def _by_name(role: str, node: Node, snapshot: Snapshot, bindings: Bindings) -> list[Target]:
    names = describe.names_of(node, bindings) if node.name else []
    ways = product([None, *describe.containers_of(node, bindings)], names)
    return describe.verified(role, ((name, None, box) for box, name in ways), node, snapshot, bindings)
