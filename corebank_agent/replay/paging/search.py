"""Looks for a keyed row on every page of a list."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from corebank_agent.capability.schema import (
    GridAnchor,
    LabelAnchor,
    NoRowCheck,
    Screen,
    Step,
    Target,
    TitleCheck,
)
from corebank_agent.control.guarded_session import GuardedSession
from corebank_agent.errors import Stop
from corebank_agent.replay.paging.controls import PagerHints
from corebank_agent.replay.paging.list_reader import ListReader
from corebank_agent.replay.paging.pager_actions import PagedList
from corebank_agent.replay.paging.tables import See
from corebank_agent.replay.paging.usual_remarks import UsualRemarks
from corebank_agent.replay.paging.visible_rows import VisibleRows, incomplete
from corebank_agent.screen.grids import Grid, grids_with, keyed_rows
from corebank_agent.screen.resolver import Search, candidates
from corebank_agent.screen.snapshot import Node, Snapshot
from corebank_agent.screen.templates import Bindings, inputs_in, literal

MOST_SEARCHED = 200
# How many further pages are searched for a second row with the same key.
MOST_PAST_THE_ROW = 20


@dataclass(frozen=True)
class WantedRow:
    """The row that has `key` under `column`. If there is a `target`, the row must contain it."""

    column: str
    key: str
    frame: str
    target: Target | None = None

    @classmethod
    def by(cls, target: Target | None) -> WantedRow | None:
        anchor = target.anchor if target else None
        if target and isinstance(anchor, GridAnchor) and anchor.key_column and anchor.key.strip("*"):
            return cls(anchor.key_column, anchor.key, target.scope.frame, target)
        return None

    @classmethod
    def lacking(cls, check: NoRowCheck) -> WantedRow:
        return cls(check.no_row, check.key or "*", check.frame)

    def same_row(self, other: WantedRow) -> bool:
        return (self.column, self.key, self.frame) == (other.column, other.key, other.frame)

    def lists(self, snapshot: Snapshot, bindings: Bindings) -> list[VisibleRows]:
        """Each list that has the column. A row is given as its texts and whether it is the wanted one."""
        frames, _ = snapshot.scope(self.frame)
        search = Search(frames, bindings, aliased=True)
        names = [literal(name) or name for name in search.names(self.column)]
        tables: dict[Node, list[tuple[Grid, Node]]] = {}
        for frame in frames:
            for grid, header in grids_with(frame, names):
                tables.setdefault(grid.table, []).append((grid, header))
        found = candidates(self.target, snapshot, bindings, ())[0] if self.target and tables else []
        boxes = {box for node in found for box in node.outward()}
        lists = []
        for parts in tables.values():
            rows = []
            for grid, header in parts:
                keys = () if self.target else search.names(self.key)
                keyed = {row for key in keys for row in keyed_rows(grid, header, key, bindings)}
                keyed |= {grid.start_of(box.row) for box in boxes if box.parent is grid.table}
                listed = sorted({*grid.records(), *keyed.intersection(grid.rows())})
                rows += [([cell.name for cell in grid.cells(row)], row in keyed) for row in listed]
            lists.append(VisibleRows(snapshot, [grid for grid, _ in parts], rows))
        return lists


@dataclass(frozen=True)
class SearchResult:
    """If the row is not `found`, every page has been seen, and `snapshot` is the last."""

    found: bool
    snapshot: Snapshot
    pages: ListReader


def on_every_page(screen: Screen) -> Screen:
    """The screen without those checks that depend on the wanted row being on this page."""
    shows = [each for each in screen.shows if not isinstance(each, NoRowCheck)]
    return screen.model_copy(
        update={"shows": shows, "record": list(filter(_is_outside_the_rows, screen.record))}
    )


async def search(
    guarded: GuardedSession,
    step: Step,
    wanted: WantedRow,
    snapshot: Snapshot,
    see: See,
    exploring: PagerHints | None,
    remarks: UsualRemarks,
    may_leave: bool,
) -> SearchResult | None:
    """Turn to the page that has the row. Returns None if the screen has no such list.

    Without `may_leave`, as when a form is half filled, later pages are not checked for a second such row.
    """
    bindings = guarded.context.bindings
    lists = wanted.lists(snapshot, bindings)

    async def glance(number: int) -> VisibleRows:
        def judge(snapshot: Snapshot) -> VisibleRows:
            if len(now := wanted.lists(snapshot, bindings)) != len(lists):
                raise Stop(
                    "unexpected_screen", f'the list with the column "{wanted.column}"', "another screen"
                )
            return now[number]

        visible: VisibleRows = (await see(judge))[0]
        return visible

    async def look(number: int) -> VisibleRows:
        visible = await remarks.finished(guarded, step.id, partial(glance, number))
        guarded.row("searched", step=step.id, snapshot=guarded.store(visible.snapshot))
        return visible

    if lists and not (any(_hits(each.rows) for each in lists) or guarded.session.guarantees.holds_requests):

        async def as_it_is() -> VisibleRows:
            now = await guarded.look()
            return next(iter(wanted.lists(now, bindings)), VisibleRows(now, [], []))

        lists = wanted.lists((await remarks.finished(guarded, step.id, as_it_is)).snapshot, bindings)
    having = [number for number, visible in enumerate(lists) if _hits(visible.rows)]
    searched = None
    for number in having[:1] or range(len(lists)):
        source = PagedList(step.id, partial(look, number), None, step.paging, step.sends, exploring)
        pages = ListReader(guarded, source, await look(number) if searched else lists[number])
        searched = await _search(pages, wanted, may_leave and len(having) < 2 and bool(inputs_in(wanted.key)))
        if searched.found:
            break
    return searched


def _is_outside_the_rows(check: object) -> bool:
    return isinstance(check, TitleCheck) or isinstance(getattr(check, "at", None), LabelAnchor)


def _hits(rows: Sequence[tuple[list[str], bool]]) -> int:
    return sum(hit for _, hit in rows)


async def _search(pages: ListReader, wanted: WantedRow, to_the_end: bool) -> SearchResult:
    if not _hits(pages.rows):
        await pages.start()
    while not _hits(pages.rows):
        last = pages.visible.snapshot
        if not await pages.turn():
            return SearchResult(False, last, pages)
        if pages.count > MOST_SEARCHED:
            raise incomplete(f"a list of at most {MOST_SEARCHED} pages", "more", "Narrow the search for it.")
    if to_the_end and _hits(pages.rows) == 1:
        await _check_unique(pages, wanted)
    return SearchResult(True, pages.visible.snapshot, pages)


async def _check_unique(pages: ListReader, wanted: WantedRow) -> None:
    """Two rows with one key are ambiguous, wherever the page happens to end between them."""
    mark, found, limit = await pages.bookmark(), pages.visible, pages.count + MOST_PAST_THE_ROW
    while pages.count < limit and await pages.turn(returning=True):
        if _hits(pages.rows) > 1:
            key = pages.guarded.context.bindings.fill(wanted.key)
            row = f'one row with "{key}" under "{wanted.column}"'
            raise Stop("target_ambiguous", row, f"another on page {pages.count} of the list")
    if pages.visible is not found and not _hits(pages.visible.rows):
        await pages.return_to(*mark)
