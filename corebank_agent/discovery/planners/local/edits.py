"""Suggests the changes that have no form: setting a grid's cell, ticking a row, and dragging a record."""

from __future__ import annotations

from collections.abc import Iterator

from corebank_agent.discovery.explore.options import Suggestion
from corebank_agent.discovery.planners.local.forms import input_fit
from corebank_agent.discovery.planners.local.state import LONGEST_TEXT, SearchState
from corebank_agent.discovery.stemming import words
from corebank_agent.discovery.trail import has_written
from corebank_agent.screen import layout
from corebank_agent.screen.places import grids
from corebank_agent.screen.snapshot import CHECKED, DISABLED, FIELDS, PART, READONLY, Node
from corebank_agent.screen.templates import inputs_in, normalize

# Either may be the write, so the column must be all but named like the input.
CLOSE_FIT = 0.8
SETS_A_CELL, TICKS, DRAGS, BESIDE_A_LINK = 1.0, 0.45, 1.0, -0.8
FILLS_ITS_BOX = 1.1  # in a row that has been opened for editing
MOST_ROWS = 200


def edits(state: SearchState) -> Iterator[Suggestion]:
    if state.task.writes and not has_written(state.trail):
        yield from _cells(state)
        yield from _ticks(state)
        yield from _drags(state)


def _named_in(state: SearchState, node: Node) -> list[str]:
    text = layout.slot_text(node)
    return inputs_in(state.bindings.template_of(text)) if 0 < len(text) < LONGEST_TEXT else []


def _cells(state: SearchState) -> Iterator[Suggestion]:
    """In the row that shows the first input, the cell under the header that is named like another."""
    key = next(iter(state.bindings.inputs), None)
    names = [name for name in state.unplaced if name != key]
    for grid in (grid for frame in state.view.snapshot.frames if names for grid in grids(frame)):
        for row in grid.records()[:MOST_ROWS]:
            cells = grid.cells(row)
            if not any(key in _named_in(state, cell) for cell in cells):
                continue
            opens = any(any(cell.find("link")) for cell in cells)  # the record then has a page to edit it on
            for name in names:
                fit, header = max(
                    ((input_fit(state, name, grid.header_text(each)), each) for each in grid.headers()),
                    key=lambda each: each[0],
                )
                cell = grid.cell(row, header)
                is_free = cell and key not in _named_in(state, cell) and not any(cell.find("link", *FIELDS))
                boxes = list(cell.find("textbox")) if cell else []
                said = f'Put {{{name}}} in the cell under "{grid.header_text(header)}"'
                if fit >= CLOSE_FIT and len(boxes) == 1 and not boxes[0].has(READONLY | DISABLED):
                    yield Suggestion(
                        (state.move("type", boxes[0], f"{{{name}}}"),), FILLS_ITS_BOX * fit, said
                    )
                elif fit >= CLOSE_FIT and cell and is_free:
                    score = SETS_A_CELL * fit + BESIDE_A_LINK * opens
                    yield Suggestion((state.move("type", cell, f"{{{name}}}"),), score, said)


def _ticks(state: SearchState) -> Iterator[Suggestion]:
    """The one box in the row that shows an input which is still unused, as in a queue of approvals."""
    for grid in (grid for frame in state.view.snapshot.frames for grid in grids(frame)):
        for row in grid.records()[:MOST_ROWS]:
            cells = grid.cells(row)
            boxes = [box for cell in cells for box in cell.find("checkbox", "radio")]
            named = [name for cell in cells for name in _named_in(state, cell) if name in state.unplaced]
            if named and len(boxes) == 1 and not boxes[0].has(CHECKED | DISABLED):
                yield Suggestion((state.move("check", boxes[0]),), TICKS, f"Tick the row of {{{named[0]}}}")


def _drags(state: SearchState) -> Iterator[Suggestion]:
    """What shows an input, onto the one thing that shows another input or that the goal ends on."""
    goal, told = normalize(state.task.goal), "drag" in words(" ".join([state.task.goal, *state.task.hints]))
    key = next(iter(state.bindings.inputs), None)
    for frame in state.view.snapshot.frames:
        if not (told or any("drag" in node.extra.get("takes", ()) for node in frame.nodes)):
            continue
        spots = [node for node in frame.nodes if node.name and not node.has(PART) and not node.children]
        dragged = [node for node in spots if key in _named_in(state, node)]
        dragged = [node for node in dragged if "drag" in node.extra.get("takes", ())] or dragged * told
        others = {*state.unplaced} - {key}
        onto = [
            node
            for node in spots
            if (others & {*_named_in(state, node)} if others else _follows_to(goal, normalize(node.name)))
        ]
        if len(dragged) == len(onto) == 1:
            move = state.move("drag", dragged[0], state.view.id_of(onto[0]))
            yield Suggestion((move,), DRAGS, f'Drag "{dragged[0].name}" onto "{onto[0].name}"')


def _follows_to(goal: str, name: str) -> bool:
    """Whether the goal names this as where something goes, as in "move it to the Closed list"."""
    text = "".join(each if each.isalnum() else " " for each in goal).split()
    said = f" {' '.join(word for word in text if word != 'the')} "
    return any(f" {to} {name} " in said for to in ("to", "onto", "into"))
