"""Reads typed values and tables from a snapshot. A value that does not parse strictly stops the run."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, Self

from corebank_agent.capability.schema import Anchor, ColumnSpec, LabelAnchor, Reading, ReadTable, Target
from corebank_agent.capability.values import means_blank, parse
from corebank_agent.errors import Stop
from corebank_agent.screen import layout, records
from corebank_agent.screen.grids import Grid, grids_with, signed_text
from corebank_agent.screen.resolver import Search, behind_a_dialog
from corebank_agent.screen.snapshot import FIELDS, GUESSED_ROLE, PASSWORD, Node, Snapshot
from corebank_agent.screen.templates import CAPTURE, Bindings, inputs_in
from corebank_agent.screen.wording import describe_frames, describe_target, describe_twins, listed

# What a list of choices shows when none is made.
_NO_CHOICE = re.compile(r"-{3,}|-+ ?[^\W\d][^\d-]*-+")
_PAIR = re.compile(r"[^\W\d][^:\d]{2,30}: \S")
_ENDS_A_SENTENCE = re.compile(r"(\S{3,}\d)\.(?: [A-Z]|$)")
# Under such a label, a colon is ordinary.
_FREE_TEXT = re.compile(
    r"memo|note|desc|subject|title|summary|comment|remark|message|reason|narrative|detail|text|instruction",
    re.IGNORECASE,
)
_PLAIN_TEXT = ColumnSpec.model_validate({})


def text_at(target: Target, node: Node, bindings: Bindings) -> str:
    """The text that a read of this target takes from the node it resolved to."""
    if target.role == "text" and target.name:
        if CAPTURE not in inputs_in(target.name.value):
            return node.name
        names = [target.name.value, *bindings.others(target.name.value)]
        return next((text for name in names if (text := bindings.capture(name, node.name))), "")
    found = layout.holder(node)
    texts = (each for each in node.children if each.role == "text")
    if found and found.role in FIELDS and any(map(layout.is_figure, texts)):
        found = None
    if found is None or found.has(PASSWORD) or (found.role == "button" and not found.has(GUESSED_ROLE)):
        what = "several values" if found is None else "a password" if found.has(PASSWORD) else "a button"
        raise _unreadable(target, bindings, what)
    if target.anchor is None:
        return layout.text_of(found)
    reading = target.reading or reading_of(found, target.anchor)
    if isinstance(target.anchor, LabelAnchor) and (other := _in_its_place(found, reading)):
        raise _unreadable(target, bindings, other)
    text = Search([node.frame], bindings).text_in(node, target.anchor)
    if len(found.children) > 1 and found.role not in FIELDS and not layout.is_figure(found):
        text = layout.without_links(found, reading.without)
        for link in filter(layout.is_offer, found.children[1:]):
            if text.endswith(link.name):
                what = f'a value followed by the link "{link.name}", which may or may not be part of it'
                raise _unreadable(target, bindings, what)
    number = _ENDS_A_SENTENCE.match(text) if found.role == "text" else None
    return number[1] if number else text


def _unreadable(target: Target, bindings: Bindings, found: str) -> Stop:
    return Stop("value_unreadable", f"one value in the {describe_target(target, bindings)}", found)


def reading_of(found: Node, anchor: Anchor) -> Reading:
    """Decide how to read a value. Discovery seals the result, and replay uses it if none was sealed.

    A link after a value is left out if it is named for an action, or follows other values too.
    """
    links = [each for each in found.children[1:] if each.role in ("link", "button") and each.name]
    without = [
        each.name
        for each in links
        if layout.is_offer(each)
        or f"[{each.name}]" in found.name.replace("[ ", "[").replace(" ]", "]")
        or any(
            other.col
            and other.role == each.role
            and other.parent is not found
            and other.parent
            and other.parent.parent is found.parent
            and other.parent.children[0].name != found.children[0].name
            for other in found.frame.named(each.name)
        )
    ]
    label = anchor.text if isinstance(anchor, LabelAnchor) else ""
    return Reading(without=without, free_text=_FREE_TEXT.search(label) is not None)


def _in_its_place(found: Node, reading: Reading) -> str | None:
    """Describe what stands where the value should be, if it is evidently not the value."""
    if found.role in FIELDS:
        return None
    worded = [each for each in found.children or [found] if any(map(str.isalnum, each.name))]
    if worded and all(map(layout.is_offer, worded)):
        return "only an action link, such as Edit"
    if _PAIR.match(found.name) and not reading.free_text:
        return "text that looks like another label and its value"
    return None


def typed(text: str, spec: ColumnSpec, locale: str, where: str) -> Any:
    blank = means_blank(text, spec)
    if spec.optional and (blank or _NO_CHOICE.fullmatch(text)):
        return None
    if blank:
        raise Stop("value_empty", f"a value {where}", f'"{text}", which means a blank' if text else "a blank")
    try:
        return parse(text, spec, locale)
    except ValueError as error:
        shown = "a value that does not parse" if spec.sensitive else f'"{text}" ({error})'
        raise Stop("value_unreadable", f"a value of type {spec.type} {where}", shown) from None


def find_grid(
    action: ReadTable, snapshot: Snapshot, bindings: Bindings
) -> list[tuple[Grid, dict[str, Node]]]:
    """The one table that has all of the columns, in parts if it repeats its header."""
    search = Search.of(action.scope.frame, snapshot, bindings)
    first = search.names(next(iter(action.columns.values())))
    found = {}
    for frame in search.frames:
        for grid, header in grids_with(frame, first):
            headers = {name: grid.find(search.names(text)) for name, text in action.columns.items()}
            if all(len(each) == 1 for each in headers.values()):
                found[header] = (grid, {name: each[0] for name, each in headers.items()})
    kept = search.contained(list(found), action.scope.container)
    if len({header.parent for header in kept}) == 1:
        if stop := behind_a_dialog([kept[0].frame], snapshot):
            raise stop
        return [found[header] for header in kept]
    wanted = f'one table with the columns {listed(action.columns.values())} in frame "{action.scope.frame}"'
    if kept:
        raise Stop("target_ambiguous", wanted, describe_twins(kept))
    raise Stop("target_not_found", wanted, f"none, on {describe_frames(search.frames)}")


class LeftBlank(str):
    """An empty first cell under one that has text, as when a group's key is given only once."""

    above: str

    def __new__(cls, above: str = "") -> Self:
        blank = super().__new__(cls)
        blank.above = above
        return blank


def table_texts(action: ReadTable, snapshot: Snapshot, bindings: Bindings) -> list[dict[str, str]]:
    """Each record's texts. A title, a message or a total is not a record."""
    found = []
    for grid, headers in find_grid(action, snapshot, bindings):
        if misfits := grid.misfits():
            cells_found = listed(cell.name for cell in layout.rows_of(grid.table).rows[misfits[0]])
            raise Stop("value_unreadable", "a cell for each column in every row", f"a row of {cells_found}")
        places = {name: grid.headers().index(header) for name, header in headers.items()}
        rows = [row for row in grid.by_header(grid.rows()) if _is_a_record(row, places)]
        totals, doubtful = records.totals(rows)
        for number in doubtful:
            shown = listed(cell.name for cell in rows[number] if cell)
            last = f"a last row of {shown}, which may be their total"
            raise Stop("value_unreadable", "only records in the table", last)
        above: dict[int, str] = {}
        for number, row in enumerate(rows):
            if number in totals:
                above = {}
                continue
            texts = {name: signed_text(row[at], grid) for name, at in places.items()}
            leading = next((at for at, cell in enumerate(row) if not cell or not layout.is_blank(cell)), 0)
            for name, at in places.items():
                if at < leading and above.get(at):
                    texts[name] = LeftBlank(above[at])
                else:
                    above[at] = texts[name]
            found.append(texts)
    return found


def _is_a_record(row: records.Row, places: Mapping[str, int]) -> bool:
    """A row that spans columns is not a record, unless it starts with a number or a date."""
    cells = [row[at] for at in places.values()]
    whole = all(cells) and any(layout.slot_text(cell) for cell in cells if cell)
    return bool(whole or (row[0] and layout.is_figure(row[0])))


def typed_row(
    texts: Mapping[str, str], columns: Mapping[str, ColumnSpec], locale: str, number: int
) -> dict[str, Any]:
    """Parse a row. A required column that is left blank takes the value of its group."""
    values = {}
    for name, text in texts.items():
        spec = columns.get(name, _PLAIN_TEXT)
        meant = text.above if isinstance(text, LeftBlank) and not spec.optional else text
        values[name] = typed(meant, spec, locale, f'in column "{name}" of row {number}')
    return values
