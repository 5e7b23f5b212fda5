"""Suggests where a screen shows the outputs, and when the task is done."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from corebank_agent.capability.schema import OutputSpec
from corebank_agent.capability.values import date_format, parse
from corebank_agent.discovery import read_only
from corebank_agent.discovery.likeness import LABEL_SAYS_MORE, SAME
from corebank_agent.discovery.moves import Move
from corebank_agent.discovery.suggest import Scene, Suggestion
from corebank_agent.discovery.trail import before_any_input, has_written, is_furniture, placed
from corebank_agent.discovery.vocabulary import words
from corebank_agent.screen import describe, layout
from corebank_agent.screen.conditions import is_prose
from corebank_agent.screen.places import grids, places
from corebank_agent.screen.snapshot import FIELDS, READONLY, Frame, Node
from corebank_agent.screen.templates import inputs_in

# Below this, a label is only somewhat like an output's name, and reading it could seal a wrong answer.
SURE_ENOUGH = 0.6
# Two labels that fit this alike, with different values, leave it open which is meant.
TOO_CLOSE = 0.015
EACH_LONGER_NAME, IN_THE_GOAL, DESCRIPTION = -0.02, 0.1, 0.95
A_DOWNLOAD, IN_A_MESSAGE = 0.6, 0.62
DONE, DONE_WRITING, ALL_OUTPUTS, SOME_OUTPUTS = 5.0, 1.0, 1.0, 0.45
# Being led to the record beats finding it in a list that happens to hold it today.
ONLY_LISTED = -1.45
MOST_ROWS = 200


class Reading(NamedTuple):
    fit: float
    move: Move
    words: str
    text: str = ""


def reads(scene: Scene) -> Iterator[Suggestion]:
    if scene.task.writes and (not has_written(scene.trail) or scene.misses_the_deed()):
        return
    if not scene.unread:
        yield Suggestion((Move(do="done"),), DONE_WRITING if scene.task.writes else DONE, "The task is done")
        return
    best = _assigned(
        {name: sorted(_readings(scene, name), key=lambda each: -each.fit) for name in scene.unread}
    )
    chosen = sorted(
        (best[name] for name in scene.unread if name in best), key=lambda each: each.move.do == "click"
    )
    if not chosen or (scene.unplaced and not all(_keyed(scene, each.move) for each in chosen)):
        return
    fit, whole = sum(each.fit for each in chosen) / len(chosen), len(best) == len(scene.unread)
    score = (ALL_OUTPUTS + fit if whole else SOME_OUTPUTS * fit) + (ONLY_LISTED if scene.unplaced else 0)
    moves = tuple(each.move for each in chosen) + ((Move(do="done"),) if whole else ())
    yield Suggestion(moves, score, "Read " + ", ".join(each.words for each in chosen))


def _assigned(options: dict[str, list[Reading]]) -> dict[str, Reading]:
    """Each output gets a place of its own, the surest output first, or none if the place is in doubt."""
    best: dict[str, Reading] = {}
    for name in sorted(filter(options.get, options), key=lambda name: -options[name][0].fit):
        taken = {each.move.node for each in best.values() if each.move.do == "read"}
        free = [each for each in options[name] if each.move.node not in taken and each.fit >= SURE_ENOUGH]
        rivals = [each for each in free if free[0].fit - each.fit < TOO_CLOSE and each.text]
        if free and len({each.text for each in rivals}) <= 1:
            best[name] = free[0]
    return best


def _keyed(scene: Scene, move: Move) -> bool:
    node = scene.view.node(move.node or "")
    keys = (
        [anchor.key for anchor in describe.grid_anchors(node, scene.bindings, by_input=True)] if node else []
    )
    return set(scene.unplaced) <= {name for key in keys for name in inputs_in(key)}


def _readings(scene: Scene, name: str) -> Iterator[Reading]:
    spec = scene.task.outputs[name]
    since = before_any_input(scene.trail)
    for frame in scene.view.snapshot.frames:
        if since and frame in since.frames and spec.type != "file":
            continue  # it was there before any input was, so it is not about the record
        if scene.has_strayed and not scene.task.writes and not scene.shows_an_input(frame):
            continue  # a menu led here, and nothing says that this is still the record that was asked for
        if spec.type == "table":
            yield from _tables(scene, frame, name, spec)
        elif spec.type == "file":
            yield from _downloads(scene, frame, name)
        else:
            yield from _values(scene, frame, name, spec)
            yield from _in_messages(scene, frame, name)


def _downloads(scene: Scene, frame: Frame, name: str) -> Iterator[Reading]:
    for node in frame.nodes:
        if node.role in ("link", "button") and node.name:
            offered = A_DOWNLOAD if re.search("download|export", node.name, re.IGNORECASE) else 0
            fit = max(output_fit(scene, name, node.name), offered)
            yield Reading(fit, scene.move("click", node, output=name), f'{name} by clicking "{node.name}"')


def output_fit(scene: Scene, name: str, label: str) -> float:
    stands_for, understood = scene.likeness.stands_for, scene.record_words
    described = stands_for(scene.task.outputs[name].description, label, understood)
    fit = max(stands_for(name, label, understood), DESCRIPTION * described)
    in_the_goal = SURE_ENOUGH <= fit <= LABEL_SAYS_MORE and words(name) < words(label) <= words(scene.goal)
    return fit + IN_THE_GOAL * in_the_goal


def _parses(text: str, spec: OutputSpec, locale: str) -> bool:
    if not text:
        return spec.optional
    try:
        parse(
            text,
            spec.model_copy(update={"format": spec.format or date_format(text, locale)})
            if spec.type == "date"
            else spec,
            locale,
        )
    except ValueError:
        return False
    return True


def _labelled(scene: Scene, frame: Frame) -> Iterator[tuple[Node, list[str]]]:
    """Each value, with the names that it might go by."""
    for place in places(frame):
        label, held = place.label_text, layout.holder(place.slot)
        if not (held and held.role in FIELDS and not held.has(READONLY) and read_only.is_search(held)):
            yield place.slot, [label, *(f"{title} {label}" for title in layout.sections(place.slot)[:1])]
    for grid in grids(frame):
        for row in grid.records()[:MOST_ROWS]:
            cells = {header: cell for header in grid.headers() if (cell := grid.cell(row, header))}
            texts = [layout.slot_text(cell) for cell in cells.values()]
            keyed = any(map(scene.holds_input, texts))
            named = [
                text
                for text in texts
                if words(text) and words(text) <= words(scene.subject) and not re.search(r"\d", text)
            ]
            for header, cell in cells.items() if keyed or named else ():
                column = layout.slot_text(header)
                yield cell, [column] * keyed + [f"{constant} {column}" for constant in named]


def _values(scene: Scene, frame: Frame, name: str, spec: OutputSpec) -> Iterator[Reading]:
    typed_into = {
        (taken.node.frame.document, taken.node.index)
        for taken in scene.trail
        if taken.node and taken.planned.inputs
    }
    for slot, labels in _labelled(scene, frame):
        text = layout.slot_text(slot)
        typed = any((frame.document, each.index) in typed_into for each in slot.within())
        # Nobody asks for what they have just given, unless they call it by the same name.
        echoed = any(
            scene.bindings.is_input(given, text) and given != name for given in scene.bindings.inputs
        )
        if typed or not _parses(text, spec, scene.bindings.locale):
            continue
        fit, label = max(
            (output_fit(scene, name, each) + EACH_LONGER_NAME * n, each) for n, each in enumerate(labels)
        )
        if fit >= (SAME if echoed else SURE_ENOUGH) and not is_furniture(slot, scene.trail):
            move = scene.move("read", slot, output=name)
            yield Reading(fit, move, f'{name} from "{label}" ({text})', text)


def _in_messages(scene: Scene, frame: Frame, name: str) -> Iterator[Reading]:
    """The one number in what the application says of a write, such as a receipt's."""
    if not (has_written(scene.trail) and placed(scene.trail)):
        return
    old = {node.name for node in scene.trail[-1].before.nodes()}
    for node in frame.nodes:
        numbers = [each for each in re.findall(r"[\w-]*\d[\w-]*", node.name) if not scene.holds_input(each)]
        is_news = not node.children and node.name not in old and is_prose(node)
        if len(numbers) == 1 and is_news and words(name) & words(node.name):
            move = scene.move("read", node, numbers[0], output=name)
            yield Reading(IN_A_MESSAGE, move, f'{name} from "{node.name}"')


def _tables(scene: Scene, frame: Frame, name: str, spec: OutputSpec) -> Iterator[Reading]:
    for grid in grids(frame):
        headers = [grid.header_text(header) for header in grid.headers()]
        fits = {
            column: max((scene.likeness.same(column, text), text) for text in headers)
            for column in spec.columns
        }
        if fits:
            fit = (
                min(fit for fit, _ in fits.values())
                if len({text for _, text in fits.values()}) == len(fits)
                else 0.0
            )
        else:
            fit = max(
                (scene.likeness.same(name, title) for title in layout.sections(grid.headers()[0])),
                default=0.0,
            )
        arguments = {column: text for column, (_, text) in fits.items()}
        yield Reading(
            fit,
            scene.move("read", grid.headers()[0], output=name, arguments=arguments),
            f"{name} from the table {' | '.join(headers)}",
        )
