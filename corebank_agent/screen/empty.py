"""Recognises an empty table, and skips the checks that need it to have rows."""

from __future__ import annotations

from collections.abc import Sequence

from corebank_agent.capability.schema import (
    Capability,
    Check,
    GridAnchor,
    ReadTable,
    Screen,
    Step,
    TextCheck,
    ValueCheck,
)
from corebank_agent.errors import Stop
from corebank_agent.screen import conditions, reading
from corebank_agent.screen.grids import grids_with
from corebank_agent.screen.snapshot import Snapshot
from corebank_agent.screen.templates import Bindings, literal


def is_missing(action: ReadTable, snapshot: Snapshot, bindings: Bindings) -> bool:
    try:
        reading.find_grid(action, snapshot, bindings)
    except Stop as stop:
        return stop.code == "target_not_found"
    return False


def is_left_out(action: ReadTable, snapshot: Snapshot, bindings: Bindings) -> bool:
    """Whether the table is missing and the screen shows the recorded text for an empty one."""
    return (
        action.absent is not None
        and conditions.holds(TextCheck(text=action.absent, frame=action.scope.frame), snapshot, bindings)
        and is_missing(action, snapshot, bindings)
    )


def wants_its_rows(check: Check, action: ReadTable, snapshot: Snapshot, bindings: Bindings) -> bool:
    """Whether the check looks into the rows of this table, and the table has none."""
    if not (isinstance(check, ValueCheck) and isinstance(check.at, GridAnchor) and check.at.key_column):
        return False
    header = [literal(check.at.key_column) or check.at.key_column]
    if is_left_out(action, snapshot, bindings):
        return not any(any(grids_with(frame, header)) for frame in snapshot.scope(check.frame)[0])
    try:
        has_column = all(grid.find(header) for grid, _ in reading.find_grid(action, snapshot, bindings))
        return has_column and not reading.table_texts(action, snapshot, bindings)
    except Stop:
        return False


def tables_read(steps: Sequence[Step]) -> list[ReadTable]:
    return [step.action for step in steps if isinstance(step.action, ReadTable)]


def asked_of(screen: Screen, steps: Sequence[Step], snapshot: Snapshot, bindings: Bindings) -> Screen:
    """Return the screen without its checks on missing rows. `steps` are the steps taken on it."""
    tables = tables_read(steps)
    kept = [
        check
        for check in screen.record
        if not any(wants_its_rows(check, action, snapshot, bindings) for action in tables)
    ]
    # Any other value on the screen, and any write from it, still needs the record shown somewhere.
    only_lists = len(tables) == len(steps)
    return screen.replace(record=kept) if only_lists or conditions.inputs_of(*kept) else screen


def mismatch(capability: Capability, name: str, snapshot: Snapshot, bindings: Bindings) -> Stop | None:
    """As `conditions.mismatch`, for a screen whose list may be empty."""
    screen = capability.screens[name]
    stop = conditions.mismatch(screen, snapshot, bindings)
    if stop is None or stop.code != "wrong_record":
        return stop
    steps = [step for step in capability.steps if step.screen == name]
    return conditions.mismatch(asked_of(screen, steps, snapshot, bindings), snapshot, bindings)
