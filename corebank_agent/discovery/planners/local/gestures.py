"""Suggests what a clerk tries where no link leads on: a double click, a menu, an icon, a tree's item."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from corebank_agent.discovery import risk
from corebank_agent.discovery.explore.options import Suggestion
from corebank_agent.discovery.planners.local.clicks import FOUND_ROW, HINTED, LISTED_ROW, NEW
from corebank_agent.discovery.planners.local.state import LONGEST_TEXT, LOOKUP_WORDS, SearchState
from corebank_agent.discovery.stemming import words
from corebank_agent.discovery.trail import has_written, placed
from corebank_agent.screen import describe, layout
from corebank_agent.screen.grids import grid_around
from corebank_agent.screen.icons import icon_words
from corebank_agent.screen.snapshot import DISABLED, PART, Node

# What is added to the score of the record's row when it is known to take the gesture, and when it is not.
KNOWN = {"double_click": 0.35, "right_click": -0.1}
GUESSED = {"double_click": -0.45, "click": -0.5, "right_click": -0.55}
ICON_IN_THE_ROW, LOOKS_UP, BRANCH = -0.15, 0.3, 0.35
MOST_ROWS, MOST_CONTROLS = 3, 25


def gestures(state: SearchState) -> Iterator[Suggestion]:
    if has_written(state.trail):
        return
    nodes = [node for node in state.view.snapshot.nodes() if not node.has(DISABLED | PART)]
    for node in islice((each for each in nodes if _names_the_record(state, each)), MOST_ROWS):
        yield from _on_the_record(state, node)
    icons = (_icon(state, node) for node in nodes if "marks" in node.extra)
    closed = (_branch(state, node) for node in nodes if node.extra.get("expanded") is False)
    for found in (icons, closed):
        yield from sorted(filter(None, found), key=lambda each: -each.score)[:MOST_CONTROLS]


def _row_score(state: SearchState) -> float:
    return FOUND_ROW if placed(state.trail) else LISTED_ROW


def _names_the_record(state: SearchState, node: Node) -> bool:
    """A cell of a list, or an item that takes a gesture, which shows an input and is no link."""
    if node.role not in ("cell", "text", "button") or len(node.name) > LONGEST_TEXT:
        return False
    inner = node.parent is not None and node.parent.role == "cell" and node.parent.name == node.name
    if inner or not state.holds_input(node.name) or any(node.find("link", "table")):
        return False
    return "takes" in node.extra or grid_around(node) is not None


def _on_the_record(state: SearchState, node: Node) -> Iterator[Suggestion]:
    last = state.trail[-1].node if state.trail else None
    if last and last.name == node.name and not state.trail[-1].step.loads:
        return  # all of these were offered before that step, which has at most selected the row
    takes = {each for inner in node.within() for each in inner.extra.get("takes", ())}
    linked = any(any(cell.find("link")) for cell in layout.row_of(node))
    for gesture, guessed in GUESSED.items():
        if gesture in takes or not (linked or (gesture == "click" and any(node.find("button")))):
            score = _row_score(state) + (KNOWN[gesture] if gesture in takes else guessed)
            said = f'{gesture.replace("_", "-").capitalize()} "{node.name}"'
            yield Suggestion((state.move(gesture, node),), score, said)


def _icon(state: SearchState, node: Node) -> Suggestion | None:
    """An icon is tried only if its marks say that it looks something up, or have a word of the task."""
    said = icon_words(node)
    may_write = any(map(risk.suggests_write, said.split())) or risk.may_save(node, (), state.task)
    if risk.signs_off(node) or (may_write and (not state.task.writes or state.unplaced)):
        return None
    looks_up, asked = words(said) & LOOKUP_WORDS, words(said) & words(state.task.goal) - state.record_words
    if not (asked if may_write else looks_up or asked):
        return None
    box = describe.row_box(node)
    if any(describe.grid_anchors(node, state.bindings, by_input=True)):
        score = _row_score(state) + ICON_IN_THE_ROW
    elif box and (grid := grid_around(box)) and len(grid.records()) > 1:
        return None  # it acts on another record
    else:
        score = NEW
    score += LOOKS_UP * bool(looks_up) + state.relevance(said) / 2
    return Suggestion((state.move("click", node),), score, f'Click the icon "{said}"')


def _branch(state: SearchState, node: Node) -> Suggestion | None:
    """A tree's branch. Other things that expand do so on a click, which is suggested already."""
    if "tree" not in node.extra:
        return None
    hinted, on_the_way = state.hinted(node.name), state.holds_input(node.name)
    score = BRANCH + state.relevance(node.name) + HINTED * hinted + LISTED_ROW * on_the_way
    return Suggestion((state.move("expand", node),), score, f'Expand "{node.name}"', hinted)
