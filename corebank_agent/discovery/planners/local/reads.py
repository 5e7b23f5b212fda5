"""Suggests which outputs to read on a screen, what is in doubt there, and when the task is done."""

from __future__ import annotations

from collections.abc import Iterator

from corebank_agent.discovery.explore.options import Ambiguity, Suggestion
from corebank_agent.discovery.moves import Move
from corebank_agent.discovery.planners.local.places import SURE_ENOUGH, Reading, readings
from corebank_agent.discovery.planners.local.suggestion import Scene
from corebank_agent.discovery.trail import has_written
from corebank_agent.screen import describe
from corebank_agent.screen.templates import inputs_in

# From here on a label is the output's own name, and only its twin is a rival.
ITS_OWN_NAME, TOO_CLOSE = 0.8, 0.015
# Between labels that are only like the name, a word more or less says nothing.
NEAR_EQUAL = 0.09
DONE, DONE_WRITING, ALL_OUTPUTS, SOME_OUTPUTS = 5.0, 1.0, 1.0, 0.45
# Being led to the record beats finding it in a list that happens to hold it today.
ONLY_LISTED = -1.45
# The record's own screen may settle a doubt, so opening it comes before asking.
IN_DOUBT = 0.9
MOST_RIVALS = 6


def reads(scene: Scene) -> Iterator[Suggestion]:
    if scene.task.writes and (not has_written(scene.trail) or scene.misses_the_deed()):
        return
    if not scene.unread:
        yield Suggestion((Move(do="done"),), DONE_WRITING if scene.task.writes else DONE, "The task is done")
        return
    found = _assigned(
        {name: sorted(readings(scene, name), key=lambda each: -each.fit) for name in scene.unread}
    )
    whole = len(found) == len(scene.unread)
    best = {
        name: found[name][0] for name in scene.unread if name in found and (whole or len(found[name]) == 1)
    }
    ambiguous = {name: found[name] for name in best if len(found[name]) > 1}
    if not best or (scene.unplaced and not all(_keyed(scene, each.move) for each in best.values())):
        return
    fit = sum(max(each.fit, SURE_ENOUGH) for each in best.values()) / len(best)
    # With nothing to search in, opening the record would need the same row as reading it does.
    settled = whole and all(each.agrees for each in best.values()) and not _has_a_box(scene)
    score = ALL_OUTPUTS + fit if whole else SOME_OUTPUTS * fit
    score += ONLY_LISTED if scene.unplaced and not settled else 0
    chosen = sorted(best.values(), key=lambda each: each.move.do == "click")
    moves = tuple(each.move for each in chosen) + ((Move(do="done"),) if whole else ())
    if not ambiguous:
        yield Suggestion(moves, score, "Read " + ", ".join(each.words for each in chosen))
        return
    asked = tuple(
        Ambiguity(name, {each.place: each.move for each in rivals}) for name, rivals in ambiguous.items()
    )
    yield Suggestion(
        moves, min(score, IN_DOUBT), f"Ask which place holds {', '.join(ambiguous)}", ambiguities=asked
    )


def _assigned(options: dict[str, list[Reading]]) -> dict[str, list[Reading]]:
    """Each output gets a place of its own, the surest output first. Several places are rivals."""
    found: dict[str, list[Reading]] = {}
    for name in sorted(filter(options.get, options), key=lambda name: -options[name][0].fit):
        taken = {each[0].move.node for each in found.values() if len(each) == 1 and each[0].move.do == "read"}
        free = [each for each in options[name] if each.move.node not in taken]
        if free and (free[0].agrees or free[0].fit >= SURE_ENOUGH):
            rivals: dict[str, Reading] = {}
            for each in free:
                if each is free[0] or (each.differs_by and _is_rival(each, free[0])):
                    rivals.setdefault(each.differs_by, each)
            found[name] = list(rivals.values())[:MOST_RIVALS]
    return found


def _is_rival(other: Reading, best: Reading) -> bool:
    if best.fit >= ITS_OWN_NAME:
        return best.fit - other.fit < TOO_CLOSE
    if best.fit < SURE_ENOUGH:
        return other.agrees
    return other.has_the_name or (other.fit >= SURE_ENOUGH and best.fit - other.fit < NEAR_EQUAL)


def _has_a_box(scene: Scene) -> bool:
    return any(node.role == "textbox" for node in scene.view.snapshot.nodes())


def _keyed(scene: Scene, move: Move) -> bool:
    node = scene.view.node(move.node or "")
    keys = (
        [anchor.key for anchor in describe.grid_anchors(node, scene.bindings, by_input=True)] if node else []
    )
    return set(scene.unplaced) <= {name for key in keys for name in inputs_in(key)}
