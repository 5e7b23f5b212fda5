"""The places on a screen that may hold an output: by their labels, or by the answer that the task gives."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice, product
from typing import NamedTuple

from corebank_agent.capability.schema import ColumnSpec, OutputSpec
from corebank_agent.capability.values import date_format, parse
from corebank_agent.discovery import answers
from corebank_agent.discovery.answers import TableAnswer
from corebank_agent.discovery.explore import form_kinds
from corebank_agent.discovery.moves import Move
from corebank_agent.discovery.planners.local.similarity import LABEL_SAYS_MORE, SAME
from corebank_agent.discovery.planners.local.suggestion import Scene
from corebank_agent.discovery.trail import before_any_input, has_written, is_furniture, placed
from corebank_agent.discovery.vocabulary import words
from corebank_agent.screen import layout
from corebank_agent.screen.conditions import is_prose
from corebank_agent.screen.grids import Grid, signed_text
from corebank_agent.screen.places import grids, places
from corebank_agent.screen.sections import sections_around
from corebank_agent.screen.snapshot import DISABLED, FIELDS, PASSWORD, READONLY, Frame, Node

# Below this, a label is only somewhat like an output's name, and reading it could seal a wrong answer.
SURE_ENOUGH = 0.6
EACH_LONGER_NAME, IN_THE_GOAL, DESCRIPTION = -0.02, 0.1, 0.95
A_DOWNLOAD, IN_A_MESSAGE = 0.6, 0.62
MOST_ROWS, MOST_WAYS_TO_READ_A_TABLE = 200, 6
_MESSAGES = words("message confirmation notice result")


class Reading(NamedTuple):
    fit: float
    move: Move
    place: str
    differs_by: str = ""
    """Two readings that are equal in this are not worth a question."""
    agrees: bool = False
    """It shows the answer that the task gives, and hardly by chance."""
    has_the_name: bool = False

    @property
    def words(self) -> str:
        return f"{self.move.output} {'by clicking' if self.move.do == 'click' else 'from'} {self.place}"


def readings(scene: Scene, name: str) -> Iterator[Reading]:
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
            labelled = list(_values(scene, frame, name, spec))
            yield from labelled
            if not any(each.agrees for each in labelled):
                yield from _in_messages(scene, frame, name, spec)


def _downloads(scene: Scene, frame: Frame, name: str) -> Iterator[Reading]:
    for node in frame.nodes:
        if node.role in ("link", "button") and node.name:
            offered = A_DOWNLOAD if re.search("download|export", node.name, re.IGNORECASE) else 0
            fit = max(output_fit(scene, name, node.name), offered)
            yield Reading(fit, scene.move("click", node, output=name), f'"{node.name}"')


def output_fit(scene: Scene, name: str, label: str) -> float:
    stands_for, understood = scene.similarity.stands_for, scene.record_words
    described = stands_for(scene.task.outputs[name].description, label, understood)
    fit = max(stands_for(name, label, understood), DESCRIPTION * described)
    in_the_goal = SURE_ENOUGH <= fit <= LABEL_SAYS_MORE and words(name) < words(label) <= words(scene.goal)
    return fit + IN_THE_GOAL * in_the_goal


def _typed(text: str, spec: ColumnSpec, locale: str) -> object:
    """None if the text is not of that type."""
    if not text:
        return "" if spec.optional else None
    try:
        if spec.type == "date" and not spec.format:
            spec = spec.model_copy(update={"format": date_format(text, locale)})
        return parse(text, spec, locale)
    except ValueError:
        return None


def _is_telling(answer: str) -> bool:
    """A blank, a zero or a yes stands on many a screen."""
    return len(answer.strip("0.")) > 1 and answer.casefold() not in ("true", "false", "yes", "no", "none")


def _labelled(scene: Scene, frame: Frame) -> Iterator[tuple[Node, list[str]]]:
    """Each value, with the names that it might go by."""
    for place in places(frame):
        label, held = place.label_text, layout.holder(place.slot)
        if not (held and held.role in FIELDS and not held.has(READONLY) and form_kinds.is_search(held)):
            yield place.slot, [label, *(f"{title} {label}" for title in sections_around(place.slot)[:1])]
    in_places = {node for place in places(frame) for node in place.slot.within()}
    for node in frame.nodes:
        shows = (
            node.role in ("textbox", "combobox") and node.has(READONLY | DISABLED) and not node.has(PASSWORD)
        )
        if shows and node not in in_places and layout.name_of(node):
            yield node, [layout.name_of(node)]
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
                column = grid.header_text(header)
                yield cell, [column] * keyed + [f"{constant} {column}" for constant in named]


def _values(scene: Scene, frame: Frame, name: str, spec: OutputSpec) -> Iterator[Reading]:
    typed_into = {
        (taken.node.frame.document, taken.node.index)
        for taken in scene.trail
        if taken.node and taken.planned.inputs
    }
    answer = scene.task.expected(0).get(name)
    for slot, labels in _labelled(scene, frame):
        text = layout.slot_text(slot)
        typed = any((frame.document, each.index) in typed_into for each in slot.within())
        # Nobody asks for what they have just given, unless they call it by the same name.
        echoed = any(
            scene.bindings.is_input(given, text) and given != name for given in scene.bindings.inputs
        )
        if typed or (value := _typed(text, spec, scene.bindings.locale)) is None:
            continue
        if isinstance(answer, str) and not answers.agrees(value, answer, spec):
            continue
        fit, label = max(
            (output_fit(scene, name, each) + EACH_LONGER_NAME * n, each) for n, each in enumerate(labels)
        )
        agrees = isinstance(answer, str) and _is_telling(answer)
        named = words(name) <= words(labels[0]) and not echoed
        if (agrees or named or fit >= (SAME if echoed else SURE_ENOUGH)) and not is_furniture(
            slot, scene.trail
        ):
            place = f'"{label}"' if spec.sensitive else f'"{label}" ({text})'
            # Two fields that agree on this record may differ on the next, unless they have one label.
            differs_by = text if answer is None else " ".join(sorted(words(labels[0])))
            yield Reading(fit, scene.move("read", slot, output=name), place, differs_by, agrees, named)


def _in_messages(scene: Scene, frame: Frame, name: str, spec: OutputSpec) -> Iterator[Reading]:
    """What the application newly says: the task's answer, or of a write the message or its one number."""
    answer = scene.task.expected(0).get(name)
    if not scene.trail or (answer is None and not (has_written(scene.trail) and placed(scene.trail))):
        return
    old = {node.name for node in scene.trail[-1].before.nodes()}
    for node in frame.nodes:
        if node.children or node.name in old or not is_prose(node) or len(node.name.split()) < 2:
            continue
        said = "a message" if spec.sensitive else f'"{node.name}"'
        if isinstance(answer, str):
            found = re.search(rf"(?<![\w.,-]){re.escape(answer)}(?![.,-]?\w)", node.name, re.IGNORECASE)
            if found and _is_telling(answer):
                yield Reading(
                    0.0, scene.move("read", node, found[0], output=name), said, node.name, agrees=True
                )
        elif (
            spec.type == "string"
            and words(name) & _MESSAGES
            and words(name) <= _MESSAGES | words("success text")
        ):
            if node.name.endswith((".", "!")) or scene.holds_input(node.name):
                yield Reading(IN_A_MESSAGE, scene.move("read", node, output=name), said, node.name)
        else:
            numbers = [
                each for each in re.findall(r"[\w-]*\d[\w-]*", node.name) if not scene.holds_input(each)
            ]
            if len(numbers) == 1 and words(name) & words(node.name):
                yield Reading(IN_A_MESSAGE, scene.move("read", node, numbers[0], output=name), said)


def _tables(scene: Scene, frame: Frame, name: str, spec: OutputSpec) -> Iterator[Reading]:
    answer = scene.task.expected(0).get(name)
    answer = answer if isinstance(answer, TableAnswer) else TableAnswer(count=None, includes=[])
    for grid in grids(frame):
        count = len(grid.records())
        # An empty table has nothing that would differ if it were another list with these headers.
        if (count == 0) != (answer.count == 0):
            continue
        move = scene.move("read", grid.headers()[0], output=name)
        if not spec.columns:
            titles = sections_around(grid.headers()[0])
            fit = max((scene.similarity.same(name, title) for title in titles), default=0.0)
            headers = " | ".join(map(grid.header_text, grid.headers()))
            yield Reading(fit, move, f"the table {headers}", headers, count == answer.count and count > 1)
            continue
        choices = [_headers_for(scene, grid, column, spec, answer) for column in spec.columns]
        ways = (way for way in product(*choices) if len({text for _, text in way}) == len(way))
        for n, way in enumerate(islice(ways, MOST_WAYS_TO_READ_A_TABLE)):
            arguments = {column: text for column, (_, text) in zip(spec.columns, way, strict=True)}
            headers = " | ".join(arguments.values())
            # Near-equal headers for one column are in doubt, however well the others fit.
            fit = fit if n else min(each for each, _ in way)
            yield Reading(
                fit, move.model_copy(update={"arguments": arguments}), f"the table {headers}", headers
            )


def _headers_for(
    scene: Scene, grid: Grid, column: str, spec: OutputSpec, answer: TableAnswer
) -> list[tuple[float, str]]:
    """The header that suits a column best, and its near equals. One above the task's values suits it."""
    given, kind = [row[column] for row in answer.includes if column in row], spec.columns[column]

    def shows_the_answer(header: Node) -> bool:
        cells = (grid.cell(row, header) for row in grid.records()[:MOST_ROWS])
        values = (_typed(signed_text(cell, grid), kind, scene.bindings.locale) for cell in cells if cell)
        return any(
            answers.agrees(value, each, kind) for value in values for each in given if _is_telling(each)
        )

    showing = [header for header in grid.headers() if given and shows_the_answer(header)]
    texts = dict.fromkeys(map(grid.header_text, showing or grid.headers()))
    fits = sorted(
        ((max(scene.similarity.same(column, text), SURE_ENOUGH * bool(showing)), text) for text in texts),
        reverse=True,
    )
    if fits[0][0] == SAME:
        return fits[:1]
    named = words(column) <= words(fits[0][1])
    return fits[:1] + [
        (fit, text) for fit, text in fits[1:] if showing or (named and words(column) <= words(text))
    ]
