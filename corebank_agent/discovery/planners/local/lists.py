"""Suggests a form with a list in it: which column of a table goes under which label, and what adds a line."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from statistics import fmean

from corebank_agent.discovery import risk
from corebank_agent.discovery.explore import row_moves
from corebank_agent.discovery.explore.options import Suggestion
from corebank_agent.discovery.explore.row_moves import Labels
from corebank_agent.discovery.moves import IllegalMove, Move
from corebank_agent.discovery.planners.local.forms import GOOD_FIT, INDIRECT, IS_THE_VALUE, with_list
from corebank_agent.discovery.planners.local.state import BACKWARD, SearchState
from corebank_agent.discovery.stemming import words
from corebank_agent.discovery.trail import has_written
from corebank_agent.screen.entered_rows import row_bindings
from corebank_agent.screen.entry_lists import is_editable
from corebank_agent.screen.snapshot import DISABLED, FIELDS, HEADER, PASSWORD, SUBMIT, Frame, Node
from corebank_agent.screen.templates import Bindings

EACH_LATER, MOST_CONTROLS = -0.02, 3
_A_LINE = words("line row item entry position detail another more")
_PLAIN = words("add new insert append next blank empty one extra")
_ADDS = re.compile(r"\b(add|new|insert|append|another|more|next (line|row))\b|^\W*\+", re.IGNORECASE)
_REDRAWS = re.compile(r"\W*(update|refresh|recalc\w*)\W*", re.IGNORECASE)
_COMMITS = re.compile(r"\b(save|post|submit|send|pay|confirm|create|finish|done|ok)\b", re.IGNORECASE)
_REMOVES = re.compile(r"\b(delete|remove|void|drop)\b", re.IGNORECASE)


def lists(state: SearchState) -> Iterator[Suggestion]:
    tables = [name for name in state.unplaced if state.bindings.type_of(name) == "table"]
    # A search for a read-back has neither a write nor an output, and must not enter the rows again.
    for name in tables if (state.task.writes or state.task.outputs) and not has_written(state.trail) else ():
        rows = row_bindings(name, state.bindings)
        for frame in state.view.snapshot.frames:
            for node, labels in _lists_in(frame):
                if matched := _matched(state, labels, rows):
                    yield from _suggested(state, name, node, labels, matched)


def _lists_in(frame: Frame) -> Iterator[tuple[Node, Labels]]:
    """Each list once, with its first field or, if it has no line yet, with a header."""
    boxes, seen = set[object](), set[object]()
    fields = [node for node in frame.nodes if node.role in FIELDS and not node.has(PASSWORD)]
    for node in (*filter(is_editable, fields), *(node for node in frame.nodes if node.has(HEADER))):
        cell = next((each for each in node.outward() if each.role == "cell"), node)
        if cell.has(HEADER) and cell is not node:
            continue  # a box that ticks every row
        if (box := (cell.parent, node.role, cell.row if cell is node else 0)) not in boxes:
            boxes.add(box)
            for labels in row_moves.labels_around(node):
                nodes = frozenset(slot for slots in labels.slots.values() for slot in slots)
                if (key := (labels.found_by, frozenset(labels.slots), nodes)) not in seen:
                    seen.add(key)
                    yield node, labels


def _matched(state: SearchState, labels: Labels, rows: Sequence[Bindings]) -> dict[str, tuple[float, str]]:
    """Each column's label and how well it fits, or nothing unless every column has one."""
    specs, same = rows[0].specs, state.similarity.same

    def fit(column: str, label: str) -> float:
        alike = max(same(column, label), INDIRECT * same(specs[column].description, label))
        roles = {field.role for field in labels.fields(label)} if label else set()
        if roles == {"checkbox"} or specs[column].type == "boolean":
            return alike * (roles <= {"checkbox"} and specs[column].type == "boolean")
        if "textbox" not in roles and row_moves.template_for(column, labels.texts(label), rows):
            return IS_THE_VALUE + alike / 10
        return alike if "combobox" not in roles and label else 0.0

    found: dict[str, tuple[float, str]] = {}
    free = list(labels.slots)
    for score, column, label in sorted(
        ((fit(c, each), c, each) for c in specs for each in free), reverse=True
    ):
        if score >= GOOD_FIT and column not in found and label in free:
            found[column] = (score, label)
            free.remove(label)
    left = [column for column in specs if column not in found]
    boxes = [label for label in free if any(field.role == "textbox" for field in labels.fields(label))]
    if found and labels.found_by == "header" and len(left) == len(boxes) == 1:
        found[left[0]] = (GOOD_FIT, boxes[0])
    return found if len(found) == len(specs) else {}


def _suggested(
    state: SearchState, name: str, node: Node, labels: Labels, matched: dict[str, tuple[float, str]]
) -> Iterator[Suggestion]:
    arguments = {column: label for column, (_, label) in matched.items()}
    typed = [field for label in arguments.values() if label for field in labels.fields(label)]
    own = [field for label in labels.slots for field in labels.fields(label)]
    own = own if labels.found_by == "header" else typed or own
    slots = [slot for label in arguments.values() for slot in labels.slots[label]]
    keyed = any(
        not label or (labels.slots[label] and not labels.fields(label)) for label in arguments.values()
    )
    lines = {(slot.parent, slot.row) for slot in slots}
    ticks = [
        box
        for box in node.frame.nodes
        if box.role == "checkbox" and any((each.parent, each.row) in lines for each in box.outward())
    ]
    keyed = keyed and bool(ticks or typed)
    node = next(iter(ticks if keyed and ticks else typed), node)
    controls = [] if keyed else _add_controls(state, name, node)
    removing = [each for each in node.frame.nodes if not keyed and _REMOVES.search(each.name)]
    fit = fmean(score for score, _ in matched.values()) * (1 if labels.found_by == "header" else INDIRECT)
    said = ", ".join(f'{column} under "{label}"' for column, label in arguments.items() if label)
    for n, add in enumerate((*controls, None)):
        move = state.move(
            "rows", node, f"{{{name}}}", arguments=arguments, next=add and state.view.id_of(add)
        )
        if _is_legal(state, move, node) and (near := (*own, *ticks, *filter(None, [add]))):
            told = f"the rows of {{{name}}}" + f" ({said})" * bool(said)
            told += f', adding lines with "{add.name}"' if add else ""
            yield from with_list(state, name, fit + EACH_LATER * n, move, told, near, [*controls, *removing])


def _is_legal(state: SearchState, move: Move, node: Node) -> bool:
    try:
        row_moves.plan_rows(move, node, state.view, state.bindings)
    except IllegalMove:
        return False
    return True


def _add_controls(state: SearchState, table: str, node: Node) -> list[Node]:
    """The controls that may add a line, the likeliest first. Each is tried before it is relied on."""
    form = node.extra.get("form")
    controls = [
        each
        for each in node.frame.nodes
        if each.role in ("link", "button") and not (each.page or each.has(DISABLED) or risk.signs_off(each))
        if form is None or each.extra.get("form") in (form, None)
    ]
    controls = [each for each in controls if not (BACKWARD.search(each.name) or _REMOVES.search(each.name))]
    listed = set(map(str.casefold, state.task.irreversible))

    # "Add expense" adds a line of expenses. "New Number" and "Add Customer" do something else.
    singles = " ".join(name for name in state.task.inputs if name != table)
    of_lines = words(" ".join([table, *state.task.inputs[table].columns])) | _A_LINE
    of_goal = words(state.task.goal) - words(singles)

    def score(control: Node) -> float:
        name = control.name
        if _COMMITS.search(name) or name.casefold() in listed:
            return 0.0
        # "Add" or "Update" may be what saves the form, unless it has another control for that.
        others = [each for each in controls if each.name != name and not _ADDS.search(each.name)]
        commits = any(_COMMITS.search(each.name) for each in others)
        sends = commits or any(
            risk.goes_on(each) or risk.looks_like_write(each, state.task) for each in others
        )
        if _ADDS.search(name) and (sends or not control.has(SUBMIT)):
            said = {word for word in words(name) - _PLAIN if not word.isdigit()}
            if said <= of_lines or said & _A_LINE:
                return 2.0 + bool(said)
            if said <= of_lines | of_goal or not control.has(SUBMIT):
                return 0.8
        if _REDRAWS.fullmatch(name):
            return 1.0 * commits
        # In another language, a button that submits nothing is worth a try, if the form has one that does.
        scripted = risk.is_button(control) and not control.has(SUBMIT) and control.index > node.index
        return 0.5 * (scripted and any(each.has(SUBMIT) for each in others) and not risk.suggests_write(name))

    ranked = sorted(filter(score, controls), key=lambda each: (-score(each), abs(each.index - node.index)))
    return ranked[:MOST_CONTROLS]
