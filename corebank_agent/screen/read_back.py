"""Observes a read-back's screen, and decides whether it changed by exactly one write."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any

from corebank_agent.capability.schema import (
    Cell,
    ListChange,
    OutputSpec,
    ReadBack,
    ReadTable,
    Screen,
    TextCheck,
)
from corebank_agent.errors import Stop
from corebank_agent.screen import reading
from corebank_agent.screen.conditions import mismatch, prose_in, shown_at, template_in
from corebank_agent.screen.entered_rows import with_totals
from corebank_agent.screen.resolver import Search, innermost
from corebank_agent.screen.snapshot import Snapshot
from corebank_agent.screen.templates import CAPTURE, Bindings, inputs_in

Row = dict[str, str]
Outputs = Mapping[str, Any]
# Finding this many of the earlier rows again, in order, marks the end of the new ones.
LANDMARK_ROWS = 3


@dataclass(frozen=True)
class Seen:
    """One observation. It is plain data, because the one before a write is stored in the journal."""

    there: bool = True
    values: list[list[str]] = field(default_factory=list)
    texts: list[int] = field(default_factory=list)
    pages: list[list[Row]] = field(default_factory=list)
    whole: bool = True

    @property
    def rows(self) -> list[Row]:
        return [row for page in self.pages for row in page]


@dataclass(frozen=True)
class Finding:
    """`found` ends the sentence "The read-back found ..."."""

    verified: bool
    found: str
    outputs: Outputs = field(default_factory=dict)
    already_so: bool = False


def observe(
    read_back: ReadBack, screens: Mapping[str, Screen], snapshot: Snapshot, bindings: Bindings
) -> Seen:
    """Read the screen. Raises `Stop` if it is neither the read-back's screen nor its `absent` one."""
    try:
        if stop := mismatch(screens[read_back.screen], snapshot, bindings):
            raise stop
        return what_is_there(read_back, snapshot, bindings)
    except Stop as stop:
        absent = screens.get(read_back.absent or "")
        unreadable = stop.code in ("target_ambiguous", "value_unreadable")
        if unreadable or absent is None or mismatch(absent, snapshot, bindings):
            raise
        return Seen(there=False, texts=[0] * len(read_back.texts))


def what_is_there(read_back: ReadBack, snapshot: Snapshot, bindings: Bindings) -> Seen:
    values = []
    for check in read_back.values:
        values.append(shown_at(check, Search.of(check.frame, snapshot, bindings)))
        if not values[-1] and _applies(template_in(check), bindings):
            raise Stop("target_not_found", f'a value at "{getattr(check.at, "text", check.shows)}"', "none")
    texts = [_times_said(check, snapshot, bindings) for check in read_back.texts]
    pages = [reading.table_texts(table_of(read_back.rows), snapshot, bindings)] if read_back.rows else []
    return Seen(True, values, texts, pages)


def table_of(change: ListChange) -> ReadTable:
    """Read only the columns that show the write. Others, such as an age, may change by themselves."""
    columns = {cell.column: cell.column for leg in (*change.gains, change.loses) for cell in leg}
    return ReadTable.model_construct(type="read_table", scope=change.scope, columns=columns, output="rows")


def _times_said(check: TextCheck, snapshot: Snapshot, bindings: Bindings) -> int:
    prose = prose_in(*snapshot.scope(check.frame)[0])
    return len(innermost([node for node in prose if bindings.matches(check.text, node.name)]))


def _applies(template: str, bindings: Bindings) -> bool:
    """An optional input that was left out was not written."""
    return all(name in bindings.inputs for name in inputs_in(template) if name != CAPTURE)


def negated(bindings: Bindings) -> Bindings:
    amounts = {
        name: f"{-Decimal(value):f}"
        for name, value in bindings.inputs.items()
        if bindings.specs[name].type in ("money", "decimal", "integer")
    }
    return replace(bindings, inputs={**bindings.inputs, **amounts})


def _captured(cell: Cell, row: Row, bindings: Bindings) -> str | None:
    """The cell's output, or None if it does not match. An output among other words must be one word."""
    bindings = negated(bindings) if cell.negated else bindings
    if not cell.output:
        return "" if bindings.matches(cell.shows, row[cell.column]) else None
    text = bindings.capture(cell.shows, row[cell.column])
    return None if text and " " in text and cell.shows != f"{{{CAPTURE}}}" else text


def fits(leg: Sequence[Cell], row: Row, bindings: Bindings) -> bool:
    return all(_captured(cell, row, bindings) is not None for cell in leg if _applies(cell.shows, bindings))


def added_at_head(before: Seen, after: Seen) -> list[Row] | None:
    """The rows above the earlier first ones, in a list that is newest first. None until those are found."""
    old, now = before.rows, after.rows
    if not old:
        return now if before.whole and after.whole else None
    for count in range(len(now)):
        common = min(len(old), len(now) - count)
        enough = common >= min(len(old), LANDMARK_ROWS) or after.whole
        if enough and now[count : count + common] == old[:common]:
            return now[:count]
    return None


def _counted(rows: Sequence[Row]) -> Counter[tuple[tuple[str, str], ...]]:
    return Counter(tuple(sorted(row.items())) for row in rows)


def _without_repeats(pages: Sequence[list[Row]]) -> list[Row]:
    """A list that grows while it is read shows the end of one page again at the start of the next."""
    rows: list[Row] = []
    for page in pages:
        again = max((n for n in range(1, len(page) + 1) if rows[-n:] == page[:n]), default=0)
        rows += page[again:]
    return rows


def _added(change: ListChange, before: Seen, after: Seen) -> list[Row] | None:
    """The new rows, or None if they cannot be told from old ones that have moved into view."""
    if before.whole and after.whole:
        old, now = _counted(before.rows), _counted(_without_repeats(after.pages))
        if old <= now:
            return [dict(row) for row in (now - old).elements()]
    return added_at_head(before, after) if change.newest_first else None


def compare(
    read_back: ReadBack,
    specs: Mapping[str, OutputSpec],
    before: Seen,
    after: Seen,
    bindings: Bindings,
    known: Outputs | None = None,
    rivals: Sequence[Outputs | None] = (),
) -> Finding:
    """Decide whether the write was made. `known` holds the outputs that the run already read.

    `rivals` has an entry for each identical write that may have been made between the two observations: its
    outputs if it was verified, and None if its effect is unknown.
    """
    bindings = with_totals(bindings)
    if read_back.gone:
        if after.there or not before.there:
            return Finding(False, "that the record is still there" if after.there else "no record, as before")
        return _only_once(Finding(True, "that the record is gone"), rivals)
    if not after.there and not (read_back.rows and read_back.rows.loses):
        return Finding(False, "no such record or list")
    if lacking := _lacking(read_back, after, bindings):
        return Finding(False, lacking)
    texts = [
        (bindings.fill(check.text), now - then)
        for check, then, now in zip(read_back.texts, before.texts, after.texts, strict=True)
        if _applies(check.text, bindings)
    ]
    for text, gained in texts:
        if gained != 1:
            return Finding(False, f'{gained if gained > 0 else "no"} new entries that say "{text}"')
    if read_back.rows and read_back.rows.gains:
        return _gained(read_back.rows, specs, before, after, bindings, known or {}, rivals)
    if read_back.rows:
        return _only_once(_lost(read_back.rows, before, after, bindings), rivals)
    if texts:
        return Finding(False, _SHARED) if rivals else Finding(True, "one new entry with what was written")
    if before.there and not _lacking(read_back, before, bindings):
        return Finding(
            False, "the values that were asked for, but they were there before the write", already_so=True
        )
    return _only_once(Finding(True, "the values that were written, which were not there before"), rivals)


_SHARED = "a change that another run with the same inputs may have made"


def _only_once(finding: Finding, rivals: Sequence[Outputs | None]) -> Finding:
    taken = finding.verified and any(each is not None for each in rivals)
    return Finding(False, _SHARED) if taken else finding


def _lacking(read_back: ReadBack, seen: Seen, bindings: Bindings) -> str | None:
    for check, shown in zip(read_back.values, seen.values, strict=False):
        wrong = [text for text in shown if not bindings.matches(check.shows, text)]
        if wrong and _applies(template_in(check), bindings):
            return f'"{wrong[0]}" where the write should have left "{bindings.fill(check.shows)}"'
    return None


def _lost(change: ListChange, before: Seen, after: Seen, bindings: Bindings) -> Finding:
    then, now = (sum(fits(change.loses, row, bindings) for row in seen.rows) for seen in (before, after))
    if then != 1 or now:
        return Finding(False, f"{now} rows of the record, and {then} before the write")
    # A row that has only moved to a page that was not read is pushed there by rows that are new.
    if not after.whole or (len(after.rows) >= len(before.rows) and not _only_refilled(before, after)):
        return Finding(False, "a list that has changed too much to tell whether the row is gone")
    return Finding(True, "that the record's row is gone")


def _only_refilled(before: Seen, after: Seen) -> bool:
    """Whether one row has left from within a page, and the rest stand in their order."""
    old, now = before.rows, after.rows
    return any(now[: len(old) - 1] == old[:n] + old[n + 1 :] for n in range(1, len(old) - 1))


def _gained(
    change: ListChange,
    specs: Mapping[str, OutputSpec],
    before: Seen,
    after: Seen,
    bindings: Bindings,
    known: Outputs,
    rivals: Sequence[Outputs | None],
) -> Finding:
    added = _added(change, before, after)
    if added is None:
        return Finding(False, "a list that has changed too much to tell which rows are new")
    outputs: dict[str, Any] = {}
    for leg in change.gains:
        new, old = (
            [_outputs(leg, row, specs, bindings) for row in rows if fits(leg, row, bindings)]
            for rows in (added, before.rows)
        )
        if not new:
            return Finding(False, "no new row with these inputs")
        for rival in rivals:
            if owned := [each for each in new if rival and each and each.items() <= rival.items()]:
                new.remove(owned[0])
            elif not any(rival and each and each.items() <= rival.items() for each in old):
                return Finding(False, _SHARED)
        if len(new) != 1:
            return Finding(False, f"{len(new)} new rows with these inputs" if new else _SHARED)
        if any({**known, **outputs}.get(name, value) != value for name, value in new[0].items()):
            return Finding(False, "a new row with these inputs that belongs to another write")
        outputs |= new[0]
    legs = len(change.gains)
    return Finding(True, f"{'one new row' if legs == 1 else f'{legs} new rows'} for this write", outputs)


def outputs_shown(change: ListChange, rows: Sequence[Row], bindings: Bindings) -> Iterator[tuple[str, str]]:
    """Each output's name, and every text in its column that may be its value."""
    for cell in (cell for leg in change.gains for cell in leg if cell.output):
        yield from ((cell.output or "", text) for row in rows if (text := _captured(cell, row, bindings)))


def _outputs(
    leg: Sequence[Cell], row: Row, specs: Mapping[str, OutputSpec], bindings: Bindings
) -> dict[str, Any]:
    outputs = {}
    for cell in leg:
        if cell.output:
            text, spec = _captured(cell, row, bindings) or "", specs[cell.output]
            outputs[cell.output] = reading.typed(text, spec, bindings.locale, f'under "{cell.column}"')
    return outputs
