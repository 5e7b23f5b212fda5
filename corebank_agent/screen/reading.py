"""Typed values out of a snapshot. What does not parse strictly is a stop, never a guess."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from corebank_agent.capability.schema import ColumnSpec, LabelAnchor, ReadTable, Target
from corebank_agent.capability.values import parse
from corebank_agent.errors import Stop
from corebank_agent.screen import layout
from corebank_agent.screen.grids import Grid, grids_with, signed_text
from corebank_agent.screen.resolver import Search
from corebank_agent.screen.snapshot import FIELDS, GUESSED_ROLE, PASSWORD, Node, Snapshot
from corebank_agent.screen.templates import Bindings
from corebank_agent.screen.wording import UNDECIDED, describe_frames, describe_target, describe_twins, listed

# What a list of choices shows when none is made.
_NO_CHOICE = re.compile(
    r"-{3,}|-+ ?(no selection|none|nothing|(please )?(select|choose)[\w ]*?) ?-+", re.IGNORECASE
)
_PAIR = re.compile(r"[^\W\d][^:\d]{2,30}: \S")
_ENDS_A_SENTENCE = re.compile(r"(\S{3,}\d)\.(?: [A-Z]|$)")
# Under such a label, a colon is ordinary.
_FREE_TEXT = re.compile(
    r"memo|note|desc|subject|title|summary|comment|remark|message|reason|narrative|detail|text|instruction",
    re.IGNORECASE,
)
_NO_GUESS = "Nothing is guessed from it."
_PLAIN_TEXT = ColumnSpec.model_validate({})


def text_at(target: Target, node: Node, bindings: Bindings) -> str:
    """The text that a read of this target takes from the node it resolved to."""
    if target.role == "text" and target.name:
        names = [target.name.value, *bindings.others(target.name.value)]
        return next((text for name in names if (text := bindings.capture(name, node.name))), "")
    found = layout.holder(node)
    if (
        found
        and found.role in FIELDS
        and any(each.role == "text" and layout.is_figure(each) for each in node.children)
    ):
        found = None
    if found is None or found.has(PASSWORD) or (found.role == "button" and not found.has(GUESSED_ROLE)):
        what = "several" if found is None else "a password" if found.has(PASSWORD) else "a button"
        raise Stop("value_unreadable", f"one value in the {describe_target(target, bindings)}", what)
    if target.anchor is None:
        return layout.text_of(found)
    if isinstance(target.anchor, LabelAnchor) and (other := _in_its_place(found, target.anchor)):
        raise Stop(
            "value_unreadable", f"a value in the {describe_target(target, bindings)}", other, _NO_GUESS
        )
    text = Search([node.frame], bindings, aliased=True).text_in(node, target.anchor)
    number = _ENDS_A_SENTENCE.match(text) if found.role == "text" else None
    return number[1] if number else text


def _in_its_place(found: Node, anchor: LabelAnchor) -> str | None:
    """What has moved up into the place of a value that is missing."""
    if found.role in FIELDS:
        return None
    worded = [each for each in found.children or [found] if any(map(str.isalnum, each.name))]
    if worded and all(map(layout.is_offer, worded)):
        return "only a link to do something"
    if _PAIR.match(found.name) and not _FREE_TEXT.search(anchor.text):
        return "what may be another label and its value"
    return None


def typed(text: str, spec: ColumnSpec, locale: str, where: str) -> Any:
    if spec.optional and _NO_CHOICE.fullmatch(text):
        return None
    if not text:
        if spec.optional:
            return None
        raise Stop(
            "value_empty",
            f"a value {where}",
            "a blank",
            "If a blank is a fair answer, mark the output `optional`.",
        )
    try:
        return parse(text, spec, locale)
    except ValueError as error:
        shown = "a value that does not parse" if spec.sensitive else f'"{text}" ({error})'
        raise Stop("value_unreadable", f"a value of type {spec.type} {where}", shown, _NO_GUESS) from None


def find_grid(
    action: ReadTable, snapshot: Snapshot, bindings: Bindings
) -> list[tuple[Grid, dict[str, Node]]]:
    """The one table that has all of the columns, in parts if it repeats its header."""
    frames, _ = snapshot.scope(action.scope.frame)
    search = Search(frames, bindings, aliased=True)
    first = search.names(next(iter(action.columns.values())))
    found = {}
    for frame in frames:
        for grid, header in grids_with(frame, first):
            headers = {name: grid.find(search.names(text)) for name, text in action.columns.items()}
            if all(len(each) == 1 for each in headers.values()):
                found[header] = (grid, {name: each[0] for name, each in headers.items()})
    kept = search.contained(list(found), action.scope.container)
    if len({header.parent for header in kept}) == 1:
        return [found[header] for header in kept]
    wanted = f'one table with the columns {listed(action.columns.values())} in frame "{action.scope.frame}"'
    if kept:
        raise Stop("target_ambiguous", wanted, describe_twins(kept), UNDECIDED)
    raise Stop("target_not_found", wanted, f"none, on {describe_frames(frames)}")


def table_texts(action: ReadTable, snapshot: Snapshot, bindings: Bindings) -> list[dict[str, str]]:
    """Each row's texts. A row that spans the columns (a title, a message, a total) is not a record."""
    rows = []
    for grid, headers in find_grid(action, snapshot, bindings):
        if misfits := grid.misfits():
            cells_found = listed(cell.name for cell in layout.rows_of(grid.table).rows[misfits[0]])
            raise Stop("value_unreadable", "a cell for each column", f"a row of {cells_found}", _NO_GUESS)
        leftmost = grid.headers()[0]
        for row in grid.rows():
            cells = {name: grid.cell(row, header) for name, header in headers.items()}
            texts = {name: signed_text(cell, grid) if cell else "" for name, cell in cells.items()}
            start = grid.cell(row, leftmost)
            if (all(cells.values()) and any(texts.values())) or (start and layout.is_figure(start)):
                rows.append(texts)
    return rows


def typed_row(
    texts: Mapping[str, str], columns: Mapping[str, ColumnSpec], locale: str, number: int
) -> dict[str, Any]:
    return {
        name: typed(text, columns.get(name, _PLAIN_TEXT), locale, f'in column "{name}" of row {number}')
        for name, text in texts.items()
    }
