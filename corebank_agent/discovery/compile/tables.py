"""What the examples show of each table that is read: that it has rows, and how it looks with none."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from corebank_agent.capability.schema import Check, GridAnchor, ReadTable, Screen, Step, TextCheck, TitleCheck
from corebank_agent.discovery.compile import screens
from corebank_agent.discovery.compile.record_checks import record_checks
from corebank_agent.discovery.compile.record_data import RecordData
from corebank_agent.discovery.sample import ScreenSample
from corebank_agent.screen import empty, layout, reading
from corebank_agent.screen.conditions import inputs_of
from corebank_agent.screen.templates import inputs_in, literal

LONGEST_ENDING = 3  # letters, as in "entries" and "entry"


def texts(action: ReadTable, seen: ScreenSample) -> list[dict[str, str]]:
    if empty.is_missing(action, seen.snapshot, seen.bindings):
        return []
    return reading.table_texts(action, seen.snapshot, seen.bindings)


def said_in_its_place(
    action: ReadTable,
    missing: Sequence[ScreenSample],
    shown: Sequence[ScreenSample],
    hides: Callable[[str], bool],
) -> str | None:
    """A text that shows whenever the table is `missing`, and never with it. A count of 0 is the best."""
    first = missing[0]
    frame = first.frame(action.scope.frame)
    said = [
        (screens.counts_none(node.name), not layout.is_title(node), template)
        for node in screens.lines(frame, shown)
        for template in [screens.wording(node.name, frame, first.bindings, number="0")]
        for check in [TextCheck(text=template, frame=frame.name)]
        if screens.says_something(template)
        and not hides(template)
        and all(each.passes(check) for each in missing)
        and not any(each.passes(check) for each in shown)
    ]
    best = max(said, key=lambda each: (*each[:2], bool(inputs_in(each[2])), " " in each[2]), default=None)
    return best[2] if best else None


def for_any_count(check: Check, seen: ScreenSample) -> Check:
    """A list's title counts its rows, and the word after the count ends otherwise for one row."""
    if not isinstance(check, TextCheck | TitleCheck):
        return check
    frame = seen.frame(check.frame)
    shown = " ".join([frame.title, *(title.name for title in layout.titles(frame))])

    def stem(found: re.Match[str]) -> str:
        counted = re.search(rf"\d {found[1]}\b", shown)
        return (
            f"* {found[1][: max(LONGEST_ENDING, len(found[1]) - LONGEST_ENDING)]}*" if counted else found[0]
        )

    key = "text" if isinstance(check, TextCheck) else "title"
    return check.model_copy(update={key: re.sub(r"(?<!\\)\* ([^\W\d]{4,})", stem, getattr(check, key))})


def _less_other_lists(checks: list[Check], steps: Sequence[Step], seen: ScreenSample) -> list[Check]:
    """A list beside the one that is read may have no rows for another input, or on a later page."""
    tables = [step.action for step in steps if isinstance(step.action, ReadTable)]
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
    steps: Sequence[Step], seen: Sequence[ScreenSample], hides: Callable[[str], bool], data: RecordData
) -> list[Check]:
    """For a screen on which `steps` are taken. An example with no rows does not undo the checks on rows."""
    tables = [step.action for step in steps if isinstance(step.action, ReadTable)]
    full = [each for each in seen if all(texts(action, each) for action in tables)]
    always = _less_other_lists(record_checks(seen, hides, data), steps, seen[0])
    if not full or len(full) == len(seen):
        return always
    found = Screen(record=_less_other_lists(record_checks(full, hides, data), steps, full[0]))
    asked = [(each, empty.asked_of(found, steps, each.snapshot, each.bindings).record) for each in seen]
    kept = [
        check for check in found.record if all(check not in of or each.passes(check) for each, of in asked)
    ]
    return list(dict.fromkeys([*always, *kept]))
