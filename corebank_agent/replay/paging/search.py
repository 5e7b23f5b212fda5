"""Looks for a keyed row on every page of a list."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from corebank_agent.capability.schema import (
    Check,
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
from corebank_agent.replay.paging.pages import Pages
from corebank_agent.replay.paging.tables import See
from corebank_agent.replay.paging.turner import Listing
from corebank_agent.replay.paging.ways import Exploring
from corebank_agent.replay.paging.windows import Window, incomplete
from corebank_agent.screen.grids import Grid, grids_with, keyed_rows
from corebank_agent.screen.resolver import Search, candidates
from corebank_agent.screen.snapshot import Node, Snapshot
from corebank_agent.screen.templates import Bindings, inputs_in, literal

MOST_SEARCHED = 200
# How many further pages are searched for a second row with the same key.
MOST_PAST_THE_ROW = 20


@dataclass(frozen=True)
class Wanted:
    """The row that has `key` under `column`. With a `target`, only a row in which that is found."""

    column: str
    key: str
    frame: str
    target: Target | None = None

    @classmethod
    def by(cls, target: Target | None) -> Wanted | None:
        anchor = target.anchor if target else None
        if target and isinstance(anchor, GridAnchor) and anchor.key_column and anchor.key.strip("*"):
            return cls(anchor.key_column, anchor.key, target.scope.frame, target)
        return None

    @classmethod
    def lacking(cls, check: NoRowCheck) -> Wanted:
        return cls(check.no_row, check.key or "*", check.frame)

    def same_row(self, other: Wanted) -> bool:
        return (self.column, self.key, self.frame) == (other.column, other.key, other.frame)

    def windows(self, snapshot: Snapshot, bindings: Bindings) -> list[Window]:
        """Each list that has the column. A row is its texts, and whether it is the one."""
        frames, _ = snapshot.scope(self.frame)
        search = Search(frames, bindings, aliased=True)
        names = [literal(name) or name for name in search.names(self.column)]
        tables: dict[Node, list[tuple[Grid, Node]]] = {}
        for frame in frames:
            for grid, header in grids_with(frame, names):
                tables.setdefault(grid.table, []).append((grid, header))
        found = candidates(self.target, snapshot, bindings, ())[0] if self.target and tables else []
        boxes = {box for node in found for box in node.outward()}
        windows = []
        for parts in tables.values():
            rows = []
            for grid, header in parts:
                keys = () if self.target else search.names(self.key)
                keyed = {row for key in keys for row in keyed_rows(grid, header, key, bindings)}
                keyed |= {grid.start_of(box.row) for box in boxes if box.parent is grid.table}
                listed = sorted({*grid.records(), *keyed.intersection(grid.rows())})
                rows += [([cell.name for cell in grid.cells(row)], row in keyed) for row in listed]
            windows.append(Window(snapshot, [grid for grid, _ in parts], rows))
        return windows


@dataclass(frozen=True)
class Searched:
    """If the row is not `found`, every page has been seen, and `snapshot` is the last."""

    found: bool
    snapshot: Snapshot
    pages: Pages


def on_every_page(screen: Screen) -> Screen:
    """A screen less the checks that the wanted row itself may be what meets."""

    def lasts(check: Check) -> bool:
        return isinstance(check, TitleCheck) or isinstance(getattr(check, "at", None), LabelAnchor)

    shows = [each for each in screen.shows if not isinstance(each, NoRowCheck)]
    return screen.model_copy(update={"shows": shows, "record": list(filter(lasts, screen.record))})


async def search(
    guarded: GuardedSession,
    step: Step,
    wanted: Wanted,
    snapshot: Snapshot,
    see: See,
    check: Callable[[Snapshot], Stop | None],
    exploring: Exploring | None = None,
    may_leave: bool = True,
) -> Searched | None:
    """Leaves the screen on the row's page. None if there is no such list.

    Without `may_leave`, as when a form is half filled, a row on this page is taken as it is.
    """
    bindings = guarded.context.bindings
    windows = wanted.windows(snapshot, bindings)
    having = [number for number, window in enumerate(windows) if _hits(window.rows)]
    searched = None
    for number in having[:1] or range(len(windows)):

        def judge(snapshot: Snapshot, number: int = number) -> Window:
            if stop := check(snapshot):
                raise stop
            now = wanted.windows(snapshot, bindings)
            if len(now) != len(windows):
                raise Stop(
                    "unexpected_screen", f'the list with the column "{wanted.column}"', "another screen"
                )
            return now[number]

        async def look(judge: Callable[[Snapshot], Window] = judge) -> Window:
            window: Window = (await see(judge))[0]
            guarded.row("searched", step=step.id, snapshot=guarded.store(window.snapshot))
            return window

        listing = Listing(step.id, look, None, step.paging, step.sends, exploring)
        pages = Pages(guarded, listing, await look() if searched else windows[number])
        searched = await _search(pages, wanted, may_leave and len(having) < 2 and bool(inputs_in(wanted.key)))
        if searched.found:
            break
    return searched


def _hits(rows: Sequence[tuple[list[str], bool]]) -> int:
    return sum(hit for _, hit in rows)


async def _search(pages: Pages, wanted: Wanted, to_the_end: bool) -> Searched:
    if not _hits(pages.rows):
        await pages.start()
    while not _hits(pages.rows):
        last = pages.window.snapshot
        if not await pages.turn():
            return Searched(False, last, pages)
        if pages.count > MOST_SEARCHED:
            raise incomplete(f"a list of at most {MOST_SEARCHED} pages", "more", "Narrow the search for it.")
    if to_the_end and _hits(pages.rows) == 1:
        await _check_alone(pages, wanted)
    return Searched(True, pages.window.snapshot, pages)


async def _check_alone(pages: Pages, wanted: Wanted) -> None:
    """Two rows with one key are ambiguous, wherever the page happens to end between them."""
    mark, found, limit = await pages.bookmark(), pages.window, pages.count + MOST_PAST_THE_ROW
    while pages.count < limit and await pages.turn(returning=True):
        if _hits(pages.rows) > 1:
            key = pages.guarded.context.bindings.fill(wanted.key)
            found_twice = f"another on page {pages.count} of the list"
            raise Stop("target_ambiguous", f'one row with "{key}" under "{wanted.column}"', found_twice)
    if pages.window is not found and not _hits(pages.window.rows):
        await pages.return_to(mark)
