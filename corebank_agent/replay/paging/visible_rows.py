"""The rows of a list that are on the screen, and which of them have not been seen before."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from corebank_agent.errors import Stop
from corebank_agent.screen.grids import Grid
from corebank_agent.screen.records import kind
from corebank_agent.screen.snapshot import CHECKED, Node, Snapshot

FEWEST_KEYED = 3  # rows, to show that a column tells them apart


def incomplete(wanted: str, found: str, advice: str = "Part of a list is never given as the whole.") -> Stop:
    return Stop("table_incomplete", wanted, found, advice)


@dataclass(frozen=True, eq=False)
class VisibleRows:
    """The part of a list that is on the screen. There are several `grids` if it repeats its header."""

    snapshot: Snapshot
    grids: Sequence[Grid]
    rows: Sequence[Any]

    @cached_property
    def records(self) -> list[list[Node]]:
        return [grid.cells(row) for grid in self.grids for row in grid.records()]

    @cached_property
    def texts(self) -> list[list[str]]:
        """The text of every cell, since two pages may differ only in a column that is not read."""
        return [[cell.name for cell in cells] for cells in self.records]

    @property
    def header(self) -> Node | None:
        return self.grids[0].headers()[0] if self.grids else None

    @property
    def selected(self) -> int:
        """The number of the one row whose first cell is ticked, or 0."""
        firsts = (cells[0] for cells in self.records)
        ticked = [n for n, cell in enumerate(firsts, 1) if any(each.has(CHECKED) for each in cell.children)]
        return ticked[0] if len(ticked) == 1 else 0

    @property
    def last_row(self) -> list[str]:
        return self.texts[-1] if self.texts else []

    def same_as(self, other: VisibleRows) -> bool:
        return self.texts == other.texts and self.rows == other.rows

    def extends(self, earlier: VisibleRows) -> bool:
        count = len(earlier.rows)
        starts_alike = self.rows[:count] == earlier.rows and self.texts[:count] == earlier.texts[:count]
        return 0 < count < len(self.rows) and starts_alike

    def pushed_on_from(self, earlier: VisibleRows) -> str | None:
        """The reference of a first row that was on the earlier page too, as after a new row has come in.

        Rows may be equal in fact, but not if each has a reference of its own.
        """
        if not self.texts or self.texts[0] not in earlier.texts or len(earlier.texts) < FEWEST_KEYED:
            return None
        for column, cell in zip(zip(*earlier.texts, strict=False), self.records[0], strict=False):
            if kind(cell) == "code" and " " not in cell.name and len(set(column)) == len(column):
                return cell.name
        return None


def scrolled_in(
    old: VisibleRows, was: Mapping[str, Any], new: VisibleRows, now: Mapping[str, Any]
) -> Sequence[Any]:
    """The rows that a scroll brought into view. Equal rows are told apart by row index or by position."""
    if new.same_as(old) and (was["first"], was["scroll"]["first"]) == (now["first"], now["scroll"]["first"]):
        return []
    count = len(old.rows)
    shifts = [
        shift
        for shift in range(count)
        if (kept := old.rows[shift:]) == new.rows[: len(kept)]
        and old.texts[shift : shift + 1] == new.texts[:1]
    ]
    if was["first"] and now["first"] and len(old.records) > 1:
        lines = (was["last"] - was["first"]) / (len(old.records) - 1)
        moved = (now["first"] - was["first"]) / (lines or 1)
        shifts = [shift for shift in (*shifts, count) if shift == moved]
    elif len(shifts) > 1 and now["scroll"]:
        pitch = (was["scroll"]["last"] - was["scroll"]["first"]) / max(len(old.records) - 1, 1)
        moved = (now["scroll"]["first"] - was["scroll"]["first"]) / (pitch or 1)
        shifts = [shift for shift in shifts if abs(shift - moved) < 0.25]
    if len(shifts) != 1:
        raise incomplete("each row once as the list scrolls", "no sure way to join what it showed")
    return new.rows[count - shifts[0] :]
