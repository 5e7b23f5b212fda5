"""Moves through a list's pages, by whatever means it offers, until there is evidence that it has ended."""

from __future__ import annotations

import math
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

from corebank_agent.capability.paging import Paging
from corebank_agent.control.guarded_session import GuardedSession
from corebank_agent.errors import Stop, code_info
from corebank_agent.replay.paging.controls import Control, ControlFinder
from corebank_agent.replay.paging.counts import Counts, total_among
from corebank_agent.replay.paging.pager_actions import PagedList, PagerActions, PagingRequests
from corebank_agent.replay.paging.visible_rows import VisibleRows, incomplete, scrolled_in
from corebank_agent.screen import counters, pagers
from corebank_agent.screen.counters import ListPosition
from corebank_agent.screen.pagers import PagerArea, address
from corebank_agent.screen.resolver import candidates
from corebank_agent.screen.snapshot import DISABLED
from corebank_agent.surface.protocol import ScreenChanged

T = TypeVar("T")
_NAME_IT = "If it leads to more rows, discover the task with a list that has them, and name it as `next`."


class LeftTheList(Stop):
    """Discovery tried a control that turned out not to be a pager, and the list is no longer showing."""

    def __init__(self, name: str) -> None:
        super().__init__("table_incomplete", "to stay with the list", f'that "{name}" leads away from it')


class ListReader:
    """`rows` holds every row seen so far, once each. `visible` holds those that are on the screen now."""

    _around: PagerArea
    _facts: Mapping[str, Any]

    def __init__(self, guarded: GuardedSession, source: PagedList, first: VisibleRows) -> None:
        self.guarded, self.source = guarded, source
        self.sent: list[str] = []
        """The requests other than reads that turning the pages has sent."""
        self._next = source.known.next if source.known else None
        self._unrelated: set[str] = set()
        self._most_rows = 0
        self._bindings = guarded.context.bindings
        self._pager = PagerActions(guarded, source)
        self._addresses: dict[int, str] = {}
        self._begin(first)

    def _begin(self, first: VisibleRows) -> None:
        known = None if self.source.exploring else self.source.known
        self.visible, self.rows = first, list(first.rows)
        self._place = ListPosition(1, 0, len(first.rows), first.selected)
        self._counts = Counts(known.total if known else None, self._bindings)
        self._seen = [first]
        self._surveyed: VisibleRows | None = None
        self._tried: set[object] = set()

    @property
    def count(self) -> int:
        """How many pages have been read. In a list that scrolls, a screenful counts as a page."""
        drawn = len(self._seen[-1].rows)
        return self._place.page - 1 + (math.ceil(self._place.rows / drawn) if drawn else 1)

    async def start(self) -> None:
        """Go to the list's beginning, if it has opened somewhere else."""
        await self._survey()
        around, scroll = self._around, self._facts["scroll"]
        shown, first = around.shows_page(), around.first_page()
        later = next((each for each in around.texts if counters.starts_later(each, self._place.rows)), None)
        if first and (later or (shown and shown[0] > 1)):
            await self._pager.press(Control(first, "pager"))
        elif url := around.first_address():
            await self._pager.go(self.visible, url)
        elif scroll and scroll["own"] and scroll["at"]:
            await self._pager.scroll(self.visible, 0)
        elif later:
            raise incomplete("the list from its first row", f'"{later}"')
        else:
            return
        self._begin(await self.source.look())

    async def turn(self, returning: bool = False) -> bool:
        """Fetch more rows, or return False at the end. Raises `Stop` if more may exist, out of reach.

        With `returning`, only a page that has a way back is opened, and False does not mean the end.
        """
        turned = None
        while turned is None:
            turned = await self._retrying(lambda: self._try_next(returning))
        return turned

    async def may_go_on(self) -> bool:
        """Whether anything on this page suggests that there are more rows."""
        await self._survey()
        scroll = self._facts["scroll"]
        scrolls = scroll and scroll["own"] and scroll["left"] > 1
        return bool(self._controls() or self._counts.more or scrolls)

    async def bookmark(self) -> tuple[int, float | None]:
        """The page's number and the scroll offset, for `return_to`."""
        await self._survey()
        return self._place.page, scroll["at"] if (scroll := self._facts["scroll"]) else None

    async def return_to(self, page: int, scrolled: float | None) -> None:
        await self._survey()
        if page in self._addresses and page != self._place.page:
            await self._pager.go(self.visible, self._addresses[page])
        elif page != self._place.page:
            choice, first = self._around.list_of_pages(self._place), self._around.first_page()
            if first:
                await self._pager.press(Control(first, "pager"))
            elif choice:
                await self._pager.press(Control(choice[0], "pager", choice[1][0]))
            else:
                raise incomplete(f"to go back to page {page} of the list", "no way there")
            self._begin(await self.source.look())
            while self._place.page < page and await self.turn():
                pass
        self.visible = await self.source.look()
        if scrolled is not None:
            await self._pager.scroll(self.visible, scrolled)
            self.visible = await self.source.look()

    def paging(self, whole: bool) -> Paging:
        """What discovery has seen of the list, with this example and those before it."""
        known, hides = self.source.known, self.guarded.ledger.redactor.hides
        total = known.total if known else None
        if whole and (total or not known):
            total = total_among(self._around, len(self.rows), total, self._bindings)
        beside = {*(known.beside if known else ()), *self._unrelated} - {self._next}
        return Paging(
            next=self._next,
            beside=sorted(each for each in beside if each and not hides(each)),
            rows=max(self._most_rows, known.rows if known else 0),
            total=None if total and hides(total) else total,
        )

    async def _retrying(self, attempt: Callable[[], Awaitable[T]]) -> T:
        """Repeat an attempt while the screen changes under it, as long as the rows stay the same."""
        deadline = time.monotonic() + self.guarded.context.timeout
        while True:
            with suppress(ScreenChanged):
                return await attempt()
            if time.monotonic() > deadline:
                raise Stop("timeout", "a list that holds still while it is read", "one that keeps changing")
            visible = await self.source.look()
            if not visible.same_as(self.visible):
                raise incomplete("a list that holds still while it is read", "that its rows changed")
            self.visible = visible

    async def _survey(self) -> None:
        """Bring `_facts` and `_around` up to date with the rows on the screen."""
        if self._surveyed is not self.visible:
            await self._retrying(self._inspect)

    async def _inspect(self) -> None:
        visible = self.visible
        header = visible.grids[0].headers()[0]
        above, below = pagers.nodes_around(visible.grids, visible.records[-1] if visible.records else ())
        ends = [cells[0] for cells in (*visible.records[:1], *visible.records[-1:])] or [header, header]
        rows, near = ([node.index for node in each] for each in ([header, *ends], [*above, *below]))
        self._facts = await self.guarded.session.inspect(header.frame, "around", rows, near)
        self._around = PagerArea(above, below, self._facts["near"], self._bindings)
        self._surveyed = visible

    async def _try_next(self, returning: bool) -> bool | None:
        """Like `turn`, but returns None after trying something that brought no rows."""
        await self._survey()
        scroll, counts, place = self._facts["scroll"], self._counts, self._place
        scrolls = scroll and scroll["left"] > 1 and place.rows and ("scroll", scroll["at"]) not in self._tried
        if scrolls and (not returning or scroll["own"] or self._facts["declared"]):
            return await self._scroll_on() or None
        self._most_rows = max(self._most_rows, len(self._seen[-1].rows))
        controls = self._controls()
        unrelated = [each.node for each in controls if each.status == "unrelated"]
        self._unrelated.update(map(self._around.kind, unrelated))
        for control in controls:
            key = (control.node.index, control.option)
            usable = control.status in ("pager", "trial") and key not in self._tried
            if usable and (not returning or self._way_back(control)):
                turned = await self._follow(control, alone=len(controls) - len(unrelated) == 1)
                self._tried |= set() if turned else {key}
                return turned
        if returning:
            return False
        if counts.more:
            raise incomplete("the last page of the list", f"{counts.more}, and no way to the rest")
        for control in controls:
            if control.status == "unsafe" and (control.node.index, None) not in self._tried:
                raise self._unfollowed(control)
        return False

    def _controls(self) -> list[Control]:
        source, counts, around, visible = self.source, self._counts, self._around, self.visible
        counts.read(around, self._place, self._facts, len(visible.rows))
        ran_out = self._place.page > 1 and not self._place.rows
        if ran_out or (counts.ended and counts.followed):
            return []
        named = candidates(source.next, visible.snapshot, self._bindings, ())[0] if source.next else []
        usable = [node for node in named if not node.has(DISABLED) and not around.is_inert(node)]
        holds = self.guarded.session.guarantees.holds_requests
        finder = ControlFinder(
            around, self._place, source.known, source.exploring, counts, visible.last_row, holds
        )
        may_try, controls = source.tries or counts.more, finder.controls(usable, self._next)
        return [each for each in controls if may_try or each.status != "trial" or address(each.node)]

    def _way_back(self, control: Control) -> bool:
        page, frame = self._place.page, control.node.frame
        if address(control.node) and not frame.name.startswith("popup") and page not in self._addresses:
            links = (each for each in self._around.page_links(self._place) if each.node is control.node)
            if page > 1:
                self._addresses[page] = frame.url
            elif link := next(links, None):
                self._addresses[page] = link.first_page()
        by_address = page in self._addresses and bool(address(control.node))
        return by_address or (control.numbered and control.status == "pager")

    def _unfollowed(self, control: Control) -> Stop:
        found = f'the {control.node.role} "{control.node.name}" by it, which is not known to only read'
        return incomplete("the last page of the list", found, _NAME_IT)

    async def _follow(self, control: Control, alone: bool) -> bool | None:
        around, old, said, more = self._around, self.visible, self._position(), self._counts.more is not None
        turn = await self._pager.press(control, self._onward(), more)
        try:
            new = await self.source.look()
        except Stop as stop:
            if control.status == "pager" or code_info(stop.code).load_failure:
                raise
            self._note_no_pager(control, around)
            if more or turn.sent or not alone:
                raise
            return False
        self.visible = new
        await self._survey()
        counted_on = self._position() != said
        if new.same_as(old) and not counted_on:
            self._check_no_new_rows(control, around, turn, turn.refused or new.snapshot is not old.snapshot)
            return None
        if control.status == "trial" and not (counted_on or new.extends(old)):
            self._check_is_next(control, around, turn, old)
        again = [number for number, each in enumerate(self._seen, 1) if new.same_as(each) and new.rows]
        if again and not counted_on:
            raise incomplete("a new page of the list", f"page {again[0]} again")
        if not new.extends(old) and (moved := new.pushed_on_from(old)):
            found = f'"{moved}" on two pages'
            raise incomplete("a list that holds still while it is read", found, "Try again.")
        self.sent += turn.posted
        if not control.numbered:
            self._next = around.mark(control.node)
        fresh = new.rows[len(old.rows) :] if new.extends(old) else new.rows
        self.rows += fresh
        self._place = ListPosition(self._place.page + 1, self._place.read, len(fresh))
        self._seen.append(new)
        self._tried = set()
        return True

    def _onward(self) -> set[str]:
        """The values that a request for the next rows may hold: a page number, an offset or the last key."""
        place = self._place
        numbers = {self.count, self.count + 1, place.page + 1, place.read, place.read + 1} - {1}
        texts = {*map(str, numbers), *self.visible.last_row}
        return texts - {"", *self._bindings.inputs.values()}

    def _position(self) -> tuple[int | None, list[str]]:
        """The page number and the counts that the screen shows."""
        shown = self._around.shows_page()
        return shown[0] if shown else None, self._counts.quoted(self._around)

    def _check_is_next(
        self, control: Control, around: PagerArea, turn: PagingRequests, old: VisibleRows
    ) -> None:
        """A control that is not known to be a pager may have sorted the list, or opened another one."""
        new, node = self.visible, control.node
        emptied = self._counts.more and not new.rows
        if emptied or len(new.rows) > len(old.rows) or any(row in old.texts for row in new.texts):
            self._note_no_pager(control, around)
        elif turn.onward or address(node) or not turn.sent or not any(map(str.isalnum, node.name)):
            return
        found = f'that "{control.node.name}" shows other rows, which may not be the next ones'
        raise incomplete("the next page of the list", found, _NAME_IT)

    def _check_no_new_rows(
        self, control: Control, around: PagerArea, turn: PagingRequests, did_something: bool
    ) -> None:
        has_paging = self.source.known is not None and self.source.exploring is None
        may_bring_rows = any(not each.is_read or each.kind != "page" for each in turn.held)
        if turn.held and (turn.onward or control.status == "pager" or (may_bring_rows and has_paging)):
            raise self._unfollowed(control)
        if control.status == "trial" and (did_something or turn.sent):
            if any(each.node is control.node and each.value == 1 for each in around.page_links(self._place)):
                return  # the link to the first page
            self._note_no_pager(control, around)
        # A pager that answers with the same rows may be at its end, or may be broken.
        loaded = any(each.kind == "page" for each in turn.sent)
        if loaded and not (self._counts.more or self._counts.ended or self._position()[0]):
            raise incomplete("a new page of the list", f"page {self._place.page} again")

    def _note_no_pager(self, control: Control, around: PagerArea) -> None:
        if exploring := self.source.exploring:
            exploring.not_pagers.add(around.kind(control.node))
            raise LeftTheList(control.node.name)

    async def _scroll_on(self) -> bool:
        old, was = self.visible, self._facts
        at, last, height = (was["scroll"][name] for name in ("at", "last", "height"))
        # The last row stays in sight, so that the two views overlap.
        to = at + 0.9 * height if last < at else max(last - 0.35 * height, at + 0.3 * height)
        self.sent += (await self._pager.scroll(old, to, self._onward())).posted
        self._tried.add(("scroll", at))
        self.visible = await self.source.look()
        await self._survey()
        fresh = scrolled_in(old, was, self.visible, self._facts)
        self.rows += fresh
        self._place = replace(self._place, rows=self._place.rows + len(fresh))
        self._tried = set() if fresh else self._tried
        return bool(fresh)
