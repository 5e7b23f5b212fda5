"""Suggests which outputs to read on a screen, which of them are ambiguous, and when the task is done."""

from __future__ import annotations

from collections.abc import Iterator

from corebank_agent.discovery.explore.options import Suggestion
from corebank_agent.discovery.moves import Move
from corebank_agent.discovery.planners.local.candidates import MIN_FIT, Candidate, candidates
from corebank_agent.discovery.planners.local.state import SearchState
from corebank_agent.discovery.trail import has_written
from corebank_agent.screen import describe
from corebank_agent.screen.templates import inputs_in

# At this fit a label is the output's own name, and only a label that fits as well is a rival.
EXACT_FIT, TOO_CLOSE = 0.8, 0.015
# Below it, labels that differ by a word or so are rivals.
NEAR_EQUAL = 0.09
DONE, DONE_WRITING, ALL_OUTPUTS, SOME_OUTPUTS = 5.0, 1.0, 1.0, 0.45
# Searching for the record is better than reading it from a list that happens to show it today.
ONLY_LISTED = -1.45
# The record's own screen may resolve an ambiguity, so opening it ranks above asking a person.
AMBIGUOUS = 0.9
MAX_RIVALS = 6


def reads(state: SearchState) -> Iterator[Suggestion]:
    if state.task.writes and (not has_written(state.trail) or state.lacks_removal()):
        return
    if not state.unread:
        yield Suggestion((Move(do="done"),), DONE_WRITING if state.task.writes else DONE, "The task is done")
        return
    found = _assign(state)
    whole = len(found) == len(state.unread)
    best = {name: rivals[0] for name, rivals in found.items() if whole or len(rivals) == 1}
    ambiguous = {name: {e.place: e.move for e in found[name]} for name in best if len(found[name]) > 1}
    if not best or (state.unplaced and not all(_row_has_inputs(state, each.move) for each in best.values())):
        return
    fit = sum(max(each.fit, MIN_FIT) for each in best.values()) / len(best)
    # Without a search box, opening the record would need the same row as reading it does.
    has_a_box = any(node.role == "textbox" and not node.frame.blocked for node in state.view.snapshot.nodes())
    # A desktop program opens on its records, where a site's first page has only a few recent ones.
    opens_on_it = not state.route and state.is_desktop
    settled = whole and (opens_on_it or all(each.agrees for each in best.values())) and not has_a_box
    score = ALL_OUTPUTS + fit if whole else SOME_OUTPUTS * fit
    score += ONLY_LISTED if state.unplaced and not settled else 0
    chosen = sorted(best.values(), key=lambda each: each.move.do == "click")
    moves = tuple(each.move for each in chosen) + ((Move(do="done"),) if whole else ())
    words = "Read " + ", ".join(each.words for each in chosen)
    if ambiguous:
        score, words = min(score, AMBIGUOUS), f"Ask which place holds {', '.join(ambiguous)}"
    yield Suggestion(moves, score, words, ambiguities=ambiguous)


def _assign(state: SearchState) -> dict[str, list[Candidate]]:
    """Give each output its own place, best fit first. An ambiguous output gets all of its rivals."""
    options = {name: sorted(candidates(state, name), key=lambda each: -each.fit) for name in state.unread}
    found: dict[str, list[Candidate]] = {}
    for name in sorted(filter(options.get, options), key=lambda name: -options[name][0].fit):
        taken = {each[0].move.node for each in found.values() if len(each) == 1 and each[0].move.do == "read"}
        free = [each for each in options[name] if each.move.node not in taken]
        if free and (free[0].agrees or free[0].fit >= MIN_FIT):
            rivals: dict[str, Candidate] = {}
            for each in free:
                if each is free[0] or (each.differs_by and _is_rival(each, free[0])):
                    rivals.setdefault(each.differs_by, each)
            found[name] = list(rivals.values())[:MAX_RIVALS]
    return {name: found[name] for name in options if name in found}


def _is_rival(other: Candidate, best: Candidate) -> bool:
    if best.fit >= EXACT_FIT:
        return best.fit - other.fit < TOO_CLOSE
    if best.fit < MIN_FIT:
        return other.agrees
    return other.has_the_name or (other.fit >= MIN_FIT and best.fit - other.fit < NEAR_EQUAL)


def _row_has_inputs(state: SearchState, move: Move) -> bool:
    node = state.view.node(move.node or "")
    anchors = describe.grid_anchors(node, state.bindings, by_input=True) if node else []
    return set(state.unplaced) <= {name for anchor in anchors for name in inputs_in(anchor.key)}
