"""Finds the places on a screen that may hold an output, by their labels or by the task's example."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import filterfalse, islice, product
from typing import NamedTuple

from corebank_agent.capability.schema import ColumnSpec
from corebank_agent.capability.values import date_format, means_blank, parse
from corebank_agent.discovery import answers, risk
from corebank_agent.discovery.answers import TableAnswer
from corebank_agent.discovery.moves import Move
from corebank_agent.discovery.planners.local.similarity import EXTRA_WORDS, SAME
from corebank_agent.discovery.planners.local.state import SearchState
from corebank_agent.discovery.stemming import words
from corebank_agent.discovery.task import TaskOutput
from corebank_agent.discovery.trail import before_any_input, has_written, is_furniture, placed
from corebank_agent.screen import layout
from corebank_agent.screen.conditions import is_prose
from corebank_agent.screen.grids import Grid, signed_text
from corebank_agent.screen.places import grids, places
from corebank_agent.screen.sections import sections_around
from corebank_agent.screen.snapshot import DISABLED, FIELDS, PASSWORD, READONLY, Frame, Node

# Below this, a label is only somewhat like an output's name, and reading it could seal a wrong answer.
MIN_FIT = 0.6
EACH_LONGER_NAME, IN_THE_GOAL, DESCRIPTION = -0.02, 0.1, 0.95
A_DOWNLOAD, IN_A_MESSAGE = 0.6, 0.62
MAX_ROWS, MAX_COLUMN_MAPPINGS = 200, 6
ONLY_ITS_KIND, _BALANCE = 0.62, words("balance")
_NUMBER = re.compile(r"(?<![\w-])[\w-]*\d[\w-]*(?:[.,]\d+)*")
_MESSAGES = words("message confirmation notice result")
_MESSAGE_NAME = _MESSAGES | words("success text")


class Candidate(NamedTuple):
    fit: float
    move: Move
    place: str
    differs_by: str = ""
    """A person is not asked to choose between candidates that are equal in this."""
    agrees: bool = False
    """It shows the task's example, and that value is unlikely to be there by chance."""
    has_the_name: bool = False

    @property
    def words(self) -> str:
        return f"{self.move.output} {'by clicking' if self.move.do == 'click' else 'from'} {self.place}"


def candidates(state: SearchState, name: str) -> Iterator[Candidate]:
    spec = state.task.outputs[name]
    since = before_any_input(state.trail)
    for frame in state.view.snapshot.frames:
        if since and frame in since.frames and spec.type != "file":
            continue  # it was there before any input was, so it is not about the record
        if state.left_the_record and not state.task.writes and not state.shows_an_input(frame):
            continue  # a menu led here, and nothing says that this is still the record that was asked for
        if spec.type == "table":
            yield from _tables(state, frame, name, spec)
        elif spec.type == "file":
            yield from _downloads(state, frame, name)
        else:
            labelled = list(_values(state, frame, name, spec))
            yield from labelled
            if not any(each.agrees for each in labelled):
                yield from _in_messages(state, frame, name, spec)


def _downloads(state: SearchState, frame: Frame, name: str) -> Iterator[Candidate]:
    for node in frame.nodes:
        if node.role in ("link", "button") and node.name:
            offered = A_DOWNLOAD if re.search("download|export", node.name, re.IGNORECASE) else 0
            fit = max(output_fit(state, name, node.name), offered)
            yield Candidate(fit, state.move("click", node, output=name), f'"{node.name}"')


def output_fit(state: SearchState, name: str, label: str) -> float:
    label_fit, implied = state.similarity.label_fit, state.record_words
    described = label_fit(state.task.outputs[name].description, label, implied)
    fit = max(label_fit(name, label, implied), DESCRIPTION * described)
    # In a window's narrow columns, a balance is often labelled only by its kind, such as "Cleared".
    is_money = state.task.outputs[name].type == "money"
    if state.is_desktop and is_money and words(label) and words(name) - words(label) == _BALANCE:
        fit = max(fit, ONLY_ITS_KIND * (words(label) < words(name)))
    in_the_goal = MIN_FIT <= fit <= EXTRA_WORDS and words(name) < words(label) <= words(state.task.goal)
    return fit + IN_THE_GOAL * in_the_goal


def _typed(text: str, spec: ColumnSpec, locale: str) -> object:
    """Parse the text, or return None if it is not of that type."""
    if means_blank(text, spec):
        return "" if spec.optional else None
    try:
        if spec.type == "date" and not spec.format:
            spec = spec.model_copy(update={"format": date_format(text, locale)})
        return parse(text, spec, locale)
    except ValueError:
        return None


def _is_distinctive(answer: str) -> bool:
    """A blank, a zero or a yes appears on many screens, so it does not identify a field."""
    return len(answer.strip("0.")) > 1 and answer.casefold() not in ("true", "false", "yes", "no", "none")


def _labelled(state: SearchState, frame: Frame) -> Iterator[tuple[Node, list[str]]]:
    """Each value on the screen, with the labels that could describe it."""
    for place in places(frame):
        label, held = layout.last_sentence(place.label_text), layout.holder(place.slot)
        if not (held and held.role in FIELDS and not held.has(READONLY) and risk.is_search(held)):
            yield place.slot, [label, *(f"{title} {label}" for title in sections_around(place.slot)[:1])]
    in_places = {node for place in places(frame) for node in place.slot.within()}
    for node in frame.nodes:
        shows = node.role in ("textbox", "combobox") and node.has(READONLY | DISABLED)
        if shows and not node.has(PASSWORD) and node not in in_places and layout.name_of(node):
            yield node, [layout.name_of(node)]
    for grid in grids(frame):
        for row in grid.records()[:MAX_ROWS]:
            cells = {header: cell for header in grid.headers() if (cell := grid.cell(row, header))}
            texts = [layout.slot_text(cell) for cell in cells.values()]
            keyed = any(map(state.holds_input, texts))
            worded = (text for text in texts if words(text) and not re.search(r"\d", text))
            named = [text for text in worded if words(text) <= words(state.topic)]
            for header, cell in cells.items() if keyed or named else ():
                column = grid.header_text(header)
                yield cell, [column] * keyed + [f"{constant} {column}" for constant in named]


def _values(state: SearchState, frame: Frame, name: str, spec: TaskOutput) -> Iterator[Candidate]:
    fields = (taken.node for taken in state.trail if taken.node and taken.planned.inputs)
    typed_into = {field.index for field in fields if field.frame.document == frame.document}
    answer = spec.example
    for slot, labels in _labelled(state, frame):
        text = layout.slot_text(slot)
        typed = any(each.role in FIELDS and each.index in typed_into for each in slot.within())
        # A value that repeats an input is unlikely to be the output, unless the two have the same name.
        echoed = any(state.bindings.is_input(given, text) for given in state.bindings.inputs.keys() - {name})
        if typed or (value := _typed(text, spec, state.bindings.locale)) is None:
            continue
        if answer is not None and not answers.agrees(value, answer, spec):
            continue
        fit, label = max(
            (output_fit(state, name, each) + EACH_LONGER_NAME * n, each) for n, each in enumerate(labels)
        )
        agrees = answer is not None and _is_distinctive(answer)
        named = words(name) <= words(labels[0]) and not echoed
        if (agrees or named or fit >= (SAME if echoed else MIN_FIT)) and not is_furniture(slot, state.trail):
            place = f'"{label}"' if spec.sensitive else f'"{label}" ({text})'
            # Two fields that agree on this record may differ on the next, unless they have one label.
            differs_by = text if answer is None else " ".join(sorted(words(labels[0])))
            yield Candidate(fit, state.move("read", slot, output=name), place, differs_by, agrees, named)


def _in_messages(state: SearchState, frame: Frame, name: str, spec: TaskOutput) -> Iterator[Candidate]:
    """Candidates in new sentences: the task's example or, after a write, the message or its only number."""
    answer = spec.example
    if not state.trail or (answer is None and not (has_written(state.trail) and placed(state.trail))):
        return
    old = {node.name for node in state.trail[-1].before.nodes()}
    for node in frame.nodes:
        if node.children or node.name in old or not is_prose(node) or len(node.name.split()) < 2:
            continue
        said = "a message" if spec.sensitive else f'"{node.name}"'
        if answer is not None:
            found = re.search(rf"(?<![\w.,-]){re.escape(answer)}(?![.,-]?\w)", node.name, re.IGNORECASE)
            if found and _is_distinctive(answer):
                move = state.move("read", node, found[0], output=name)
                yield Candidate(0.0, move, said, node.name, agrees=True)
        elif spec.type == "string" and words(name) & _MESSAGES and words(name) <= _MESSAGE_NAME:
            if node.name.endswith((".", "!")) or state.holds_input(node.name):
                yield Candidate(IN_A_MESSAGE, state.move("read", node, output=name), said, node.name)
        else:
            numbers = list(filterfalse(state.holds_input, _NUMBER.findall(node.name)))
            introduced = [each for each in numbers if _is_introduced(each, node.name, name)]
            if len(introduced) == 1 or (len(numbers) == 1 and words(name) & words(node.name)):
                move = state.move("read", node, (introduced or numbers)[0], output=name)
                yield Candidate(IN_A_MESSAGE, move, said)


def _is_introduced(number: str, text: str, name: str) -> bool:
    """Whether the word before it is the output's first word, or short for it, as in "SEQ 4411"."""
    before = re.search(rf"([^\W\d]{{3,}})\W+{re.escape(number)}(?!\w)", text)
    return before is not None and name.casefold().startswith(before[1].casefold())


def _tables(state: SearchState, frame: Frame, name: str, spec: TaskOutput) -> Iterator[Candidate]:
    answer = spec.example or TableAnswer(count=None, includes=[])
    for grid in grids(frame):
        count = len(grid.records())
        # An empty table could be any list with these headers, so it is read only if the task expects it.
        if (count == 0) != (answer.count == 0):
            continue
        move = state.move("read", grid.headers()[0], output=name)
        if not spec.columns:
            titles = sections_around(grid.headers()[0])
            fit = max((state.similarity.same(name, title) for title in titles), default=0.0)
            headers = " | ".join(map(grid.header_text, grid.headers()))
            yield Candidate(fit, move, f"the table {headers}", headers, count == answer.count and count > 1)
            continue
        choices = [_headers_for(state, grid, column, spec, answer) for column in spec.columns]
        ways = (way for way in product(*choices) if len({text for _, text in way}) == len(way))
        for n, way in enumerate(islice(ways, MAX_COLUMN_MAPPINGS)):
            arguments = {column: text for column, (_, text) in zip(spec.columns, way, strict=True)}
            headers = " | ".join(arguments.values())
            # Every mapping gets the fit of the first, so that similar headers for one column are rivals.
            fit = fit if n else min(each for each, _ in way)
            move = move.model_copy(update={"arguments": arguments})
            yield Candidate(fit, move, f"the table {headers}", headers)


def _headers_for(
    state: SearchState, grid: Grid, column: str, spec: TaskOutput, answer: TableAnswer
) -> list[tuple[float, str]]:
    """The best header for a column, and its rivals. A header above the example's values always fits."""
    given = [row[column] for row in answer.includes if _is_distinctive(row.get(column, ""))]
    kind = spec.columns[column]

    def shows_the_answer(header: Node) -> bool:
        cells = (grid.cell(row, header) for row in grid.records()[:MAX_ROWS])
        values = (_typed(signed_text(cell, grid), kind, state.bindings.locale) for cell in cells if cell)
        return any(answers.agrees(value, each, kind) for value in values for each in given)

    showing = [header for header in grid.headers() if given and shows_the_answer(header)]
    texts = dict.fromkeys(map(grid.header_text, showing or grid.headers()))
    least = MIN_FIT if showing else 0.0
    best, *rest = sorted(((max(state.similarity.same(column, t), least), t) for t in texts), reverse=True)
    if best[0] == SAME:
        return [best]
    named = words(column) <= words(best[1])
    return [best, *(each for each in rest if showing or (named and words(column) <= words(each[1])))]
