"""Adjusts the options in a desktop program, whose menus and tabs act on the record that is open."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

from corebank_agent.discovery import risk
from corebank_agent.discovery.explore.options import Suggestion
from corebank_agent.discovery.planners.local.forms import input_fit
from corebank_agent.discovery.planners.local.state import SearchState
from corebank_agent.discovery.stemming import words
from corebank_agent.discovery.trail import opens_a_menu, placed
from corebank_agent.screen import layout
from corebank_agent.screen.buttons import LOOKS_UP
from corebank_agent.screen.snapshot import Node
from corebank_agent.screen.templates import inputs_in

# The record is looked up first, even before a hinted menu, if the search box is clearly named for an input.
CLEAR_FIT, SEARCH_FIRST = 0.8, 2.0
IN_THE_OPEN_MENU = 0.3


def in_a_window(state: SearchState, suggestions: Iterable[Suggestion]) -> Iterator[Suggestion]:
    last = state.trail[-1].node if state.trail else None
    menu_is_open = last is not None and opens_a_menu(last)
    for each in suggestions:
        nodes = [node for move in each.moves if (node := state.view.node(move.node or ""))]
        if each.moves[-1].do == "done" and _only_opened_a_picker(state):
            continue
        if not nodes:
            yield each
        elif any(node.frame.blocked for node in nodes) or _changes_nothing(state, each, nodes[0]):
            continue
        elif menu_is_open and state.is_new(nodes[0]):
            yield replace(each, score=each.score + IN_THE_OPEN_MENU)
        elif menu_is_open and not opens_a_menu(nodes[0]):
            continue  # it was on offer before the menu was opened
        else:
            yield replace(each, score=each.score + SEARCH_FIRST * _looks_the_record_up(state, each, nodes[0]))


def _only_opened_a_picker(state: SearchState) -> bool:
    """Whether the supposed write, which is not named like one, has left its form open under a new window."""
    write = next((each for each in reversed(state.trail) if each.step.writes), None)
    if write is None or write.node is None or write.node.frame.name == "top" or not write.step.loads:
        return False
    still_open = any(each.document == write.node.frame.document for each in state.view.snapshot.frames)
    named = risk.looks_like_write(write.node, state.task) or risk.goes_on(write.node)
    return still_open and not (named or risk.says_done(write))


def _changes_nothing(state: SearchState, suggestion: Suggestion, node: Node) -> bool:
    """A click on the open tab, or on the button of a search that has no new text."""
    if [move.do for move in suggestion.moves] != ["click"] or "takes" in node.extra:
        return False
    typed = bool(state.trail and state.trail[-1].step.fills)
    has_a_box = any(each.role == "textbox" for each in risk.form_of(node))
    searches = has_a_box and risk.is_search(node) and LOOKS_UP.match(node.name) is not None
    return bool(node.extra.get("selected")) or (searches and bool(placed(state.trail)) and not typed)


def _looks_the_record_up(state: SearchState, suggestion: Suggestion, box: Node) -> bool:
    if placed(state.trail) or box.role != "textbox" or not risk.is_search(box):
        return False
    label, names = layout.name_of(box), set(inputs_in(suggestion.moves[0].value or "")) & {*state.unplaced}
    return any(words(name) <= words(label) or input_fit(state, name, label) >= CLEAR_FIT for name in names)
