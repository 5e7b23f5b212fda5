"""Finds the sentences that stand beside a page's answer, such as "Only the first 50 are shown."

An empty list, a zero and "not found" look the same whether they are true or the host is down. Only a sentence
that discovery did not see tells them apart. It is known by its place and its colour, in any language.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from corebank_agent.capability.schema import NoRowCheck, Screen, TextCheck
from corebank_agent.screen import layout
from corebank_agent.screen.grids import Grid, grids_in
from corebank_agent.screen.pagers import nodes_around
from corebank_agent.screen.resolver import Search
from corebank_agent.screen.snapshot import ALARMING, FIELDS, PART, STRUCK, Frame, Node, Snapshot
from corebank_agent.screen.statements import ENDS_A_SENTENCE
from corebank_agent.screen.templates import Bindings

FEWEST_WORDS = 3
ADJACENT = 3  # nodes
STRUCK_ROW = "a row that is struck out"
_WORD = re.compile(r"[^\W\d_]{2,}")


@dataclass(frozen=True)
class PageRemark:
    """It is `alarming` if it is drawn in red or marked as an alert or a warning."""

    text: str
    node: Node
    alarming: bool


def remarks_in(frame: Frame) -> list[PageRemark]:
    return frame.cached("remarks", lambda: list(_within(frame.root)) if frame.nodes else [])


def alarms_in(frames: Iterable[Frame]) -> list[PageRemark]:
    """Most pages have none, and are not searched."""
    red = (frame for frame in frames if any(node.has(ALARMING) for node in frame.nodes))
    return [each for frame in red for each in remarks_in(frame) if each.alarming]


def before_a_write(frame: Frame, earlier: Snapshot | None) -> list[PageRemark]:
    """Its alarms, and what the last click has added to the page, as a dialog that asks first does."""
    was = [each for each in (earlier.frames if earlier else ()) if each.document == frame.document]
    if not was:
        return alarms_in([frame])
    old = {each.text for each in remarks_in(was[0])}
    return [each for each in remarks_in(frame) if each.alarming or each.text not in old]


def beside_a_list(grids: Sequence[Grid]) -> list[PageRemark]:
    """Those in the list, or between it and the next title or list. An alarm may be anywhere in its frame."""
    table, last = grids[0].table, grids[-1]
    rows = layout.rows_of(last.table)
    final = (last.end or len(rows.rows)) - 1 if rows.is_table else max(last.rows(), default=last.top)
    above, below = nodes_around(grids, rows.rows[final])
    ending = [node for cell in rows.rows[final] for node in cell.within()]
    near = [node.index for node in (*above, *grids[0].headers(), *ending, *below)]
    found = [e for e in remarks_in(table.frame) if e.alarming or min(near) <= e.node.index <= max(near)]
    struck = (cell for cell in table.children if cell.has(STRUCK) and cell.name)
    void = (
        cell
        for cell in struck
        if all(e.has(STRUCK) for e in layout.row_of(cell) if e.name and not e.children)
    )
    return found + [PageRemark(STRUCK_ROW, cell, True) for cell in islice(void, 1)]


def beside_an_outcome(screen: Screen, snapshot: Snapshot, bindings: Bindings) -> list[PageRemark]:
    """Those next to its message or its list, and the alarms in its frames."""
    found: list[PageRemark] = []
    for check in (*screen.shows, *screen.record):
        search = Search.of(check.frame, snapshot, bindings, ())
        found += alarms_in(search.frames)
        for grid, _ in search.grids(check.no_row) if isinstance(check, NoRowCheck) else ():
            found += beside_a_list([grid])
        for node in search.texts(check.text) if isinstance(check, TextCheck) else ():
            found += [
                each for each in remarks_in(node.frame) if abs(each.node.index - node.index) <= ADJACENT
            ]
    return list(dict.fromkeys(found))


def unusual(found: Sequence[PageRemark], usual: Iterable[str], bindings: Bindings) -> list[PageRemark]:
    """Those that no template accounts for. A template with no words of its own accounts for only one."""
    left = list(found)
    for template in sorted(usual, key=len, reverse=True):
        fitting = [each for each in left if bindings.matches(template, each.text)]
        fitting = fitting if _WORD.search(template) else sorted(fitting, key=lambda each: each.alarming)[:1]
        left = [each for each in left if each not in fitting]
    return left


def _within(parent: Node) -> Iterator[PageRemark]:
    """Leaves out the rows of lists, and labels with their values."""
    rows, is_a_list = layout.rows_of(parent), parent.role == "table" and bool(grids_in(parent))
    for number, line in enumerate(rows.rows):
        if is_a_list and len(line) > 1 and line[0].name and line[-1].name:
            continue
        filled = [node for node in line if node.row == number and layout.is_filled(node)]
        boxes = [node for node in filled if node.role in ("cell", "table") and not _is_plain(node)]
        for box in boxes:
            if len(filled) == 1 or (not is_a_list and _is_a_region(box)):
                yield from _within(box)
        if remark := _remark([node for node in filled if node not in boxes], bool(boxes)):
            yield remark


def _is_plain(node: Node) -> bool:
    return all(child.has(PART) for child in node.children)


def _is_a_region(box: Node) -> bool:
    return box.role == "table" or any(each.role in ("table", "heading") for each in box.within())


def _remark(line: Sequence[Node], beside_a_box: bool) -> PageRemark | None:
    texts = [node for node in line if node.role in ("text", "cell", "heading") and _WORD.search(node.name)]
    if not texts or (texts[0].role == "cell" and (len(line) > 1 or beside_a_box)):
        return None
    text = " ".join(node.name for node in line if node.role in ("text", "cell", "heading", "link"))
    first = texts[0]
    alarming = first.has(ALARMING) or (not first.name.endswith(":") and any(n.has(ALARMING) for n in texts))
    labels = first.name.endswith(":") or any(each.name.endswith(":") for each in first.children)
    if not alarming and (labels or first.role == "heading" or any(node.role in FIELDS for node in line)):
        return None
    return PageRemark(text, first, alarming) if _is_a_sentence(text, alarming) else None


def _is_a_sentence(text: str, alarming: bool) -> bool:
    """Unlike a name, such as "Acme Tooling, Inc.", it has a word with no capital, or only capitals."""
    words = _WORD.findall(text)
    is_a_name = all(word[0].isupper() for word in words) and not text.isupper()
    ends = ENDS_A_SENTENCE.search(text) is not None
    return text.endswith(("...", "…")) or (
        (ends or len(words) >= FEWEST_WORDS) and (alarming or not is_a_name)
    )
