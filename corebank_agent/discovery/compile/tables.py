"""Derives the checks for a screen with a table, allowing for examples that have no rows."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from corebank_agent.capability.schema import Check, GridAnchor, ReadTable, Screen, Step, TextCheck, TitleCheck
from corebank_agent.discovery.compile import screens
from corebank_agent.discovery.compile.record_checks import record_checks
from corebank_agent.discovery.compile.record_data import RecordData
from corebank_agent.discovery.sample import Samples, ScreenSample
from corebank_agent.screen import empty, layout, reading
from corebank_agent.screen.conditions import inputs_of
from corebank_agent.screen.templates import inputs_in, literal

LONGEST_ENDING = 3  # letters, as in "entries" and "entry"


def texts(action: ReadTable, seen: ScreenSample) -> list[dict[str, str]]:
    if empty.is_missing(action, seen.snapshot, seen.bindings):
        return []
    return reading.table_texts(action, seen.snapshot, seen.bindings)


def said_in_its_place(
    action: ReadTable, missing: Samples, shown: Samples, hides: Callable[[str], bool]
) -> str | None:
    """Find a text that shows only when the table is `missing`, preferably a count of 0."""
    first = missing[0]
    frame = first.frame(action.scope.frame)
    said = [
        (screens.counts_none(node.name), not layout.is_title(node), template)
        for node in screens.lines(frame, shown)
        for template in [screens.wording(node.name, frame, first.bindings, number="0")]
        if screens.distinguishes(TextCheck(text=template, frame=frame.name), missing, shown, hides)
    ]
    best = max(said, key=lambda each: (*each[:2], bool(inputs_in(each[2])), " " in each[2]), default=None)
    return best[2] if best else None


def for_any_count(check: Check, seen: ScreenSample) -> Check:
    """Let a title that counts rows match both the singular and the plural."""
    if not isinstance(check, TextCheck | TitleCheck):
        return check
    frame = seen.frame(check.frame)
    shown = " ".join([frame.title, *(title.name for title in layout.titles(frame))])

    def stem(found: re.Match[str]) -> str:
        counted = re.search(rf"\d {found[1]}\b", shown)
        kept = max(LONGEST_ENDING, len(found[1]) - LONGEST_ENDING)
        return f"* {found[1][:kept]}*" if counted else found[0]

    key = "text" if isinstance(check, TextCheck) else "title"
    return check.replace(**{key: re.sub(r"(?<!\\)\* ([^\W\d]{4,})", stem, getattr(check, key))})


def _less_other_lists(checks: list[Check], steps: Sequence[Step], seen: ScreenSample) -> list[Check]:
    """Drop the checks on lists that are not read, which may be empty for other inputs."""
    tables = empty.tables_read(steps)
    if len(tables) < len(steps) or not tables or not all(texts(action, seen) for action in tables):
        return checks
    read = [grid for action in tables for grid, _ in reading.find_grid(action, seen.snapshot, seen.bindings)]

    def is_beside(check: Check) -> bool:
        at = getattr(check, "at", None)
        column = literal(at.key_column) if isinstance(at, GridAnchor) and at.key_column else None
        return column is not None and not any(grid.find([column]) for grid in read)

    kept = [check for check in checks if not is_beside(check)]
    return kept if inputs_of(*kept) == inputs_of(*checks) else checks


def record_checks_for_reads(
    steps: Sequence[Step], seen: Samples, hides: Callable[[str], bool], data: RecordData
) -> list[Check]:
    """Like `record_checks`, but checks on rows are kept even if some example has no rows."""
    full = [each for each in seen if all(texts(action, each) for action in empty.tables_read(steps))]
    always = _less_other_lists(record_checks(seen, hides, data), steps, seen[0])
    if not full or len(full) == len(seen):
        return always
    found = Screen(record=_less_other_lists(record_checks(full, hides, data), steps, full[0]))
    asked = [(each, empty.asked_of(found, steps, each.snapshot, each.bindings).record) for each in seen]
    kept = [
        check for check in found.record if all(check not in of or each.passes(check) for each, of in asked)
    ]
    return list(dict.fromkeys([*always, *kept]))
