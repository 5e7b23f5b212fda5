"""Turns a list's pages, by any means that it has, until there is evidence that it has ended."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from corebank_agent.capability.paging import Paging
from corebank_agent.control.guarded_session import GuardedSession
from corebank_agent.errors import Stop, code_info
from corebank_agent.replay.paging.counts import Counts, total_among
from corebank_agent.replay.paging.turner import Listing, Turn, Turner
from corebank_agent.replay.paging.ways import Choice, Way
from corebank_agent.replay.paging.windows import Window, incomplete, scrolled_in
from corebank_agent.screen import counters, pagers
from corebank_agent.screen.counters import Place
from corebank_agent.screen.pagers import PagerArea, address
from corebank_agent.screen.resolver import candidates
from corebank_agent.screen.snapshot import DISABLED
from corebank_agent.surface.protocol import ScreenChanged

_NAME_IT = "If it leads to more rows, discover the task with a list that has them, and name it as `next`."


class Strayed(Stop):
    """Discovery has tried a control that does something else, so the screen is no longer as it was found."""

    def __init__(self, name: str) -> None:
        super().__init__("table_incomplete", "to stay with the list", f'that "{name}" leads away from it')


@dataclass(frozen=True)
class Bookmark:
    page: int
    scrolled: float | None


@dataclass
class Learnt:
    next: str | None = None
    beside: set[str] = field(default_factory=set)
    rows: int = 0
    sent: list[str] = field(default_factory=list)


class Pages:
    """`rows` are all that have been seen, each once. `window` is what the screen shows now."""

    _around: PagerArea
    _facts: Mapping[str, Any]

    def __init__(self, guarded: GuardedSession, listing: Listing, first: Window) -> None:
        self.guarded, self.listing = guarded, listing
        self.learnt = Learnt(listing.known.next if listing.known else None)
        self._bindings = guarded.context.bindings
        self._turner = Turner(guarded, listing)
        self._addresses: dict[int, str] = {}
        self._begin(first)

    def _begin(self, first: Window) -> None:
        known = None if self.listing.exploring else self.listing.known
        self.window, self.rows = first, list(first.rows)
        self._place = Place(1, 0, len(first.rows))
        self._counts = Counts(known.total if known else None, self._bindings)
        self._seen = [first]
        self._surveyed: Window | None = None
        self._tried: set[object] = set()

    @property
    def count(self) -> int:
        """How many pages have been read. Of a list that scrolls, that is how many screenfuls."""
        drawn = len(self._seen[-1].rows)
        return self._place.page - 1 + (math.ceil(self._place.rows / drawn) if drawn else 1)

    async def start(self) -> None:
        """Go to the list's beginning, if it has opened somewhere else."""
        await self._survey()
        around, scroll = self._around, self._facts["scroll"]
        shown, first = around.shows_page(), around.first_page()
        later = next((each for each in around.texts if counters.starts_later(each, self._place.rows)), None)
        if first and (later or (shown and shown[0] > 1)):
            await self._turner.press(Way(first, "pager"))
        elif url := around.first_address():
            await self._turner.go(self.window, url)
        elif scroll and scroll["own"] and scroll["at"]:
            await self._turner.scroll(self.window, 0)
        elif later:
            raise incomplete("the list from its first row", f'"{later}"')
        else:
            return
        self._begin(await self.listing.look())

    async def turn(self, returning: bool = False) -> bool:
        """Bring more rows, or say that there are none. Raises `Stop` if there may be more, out of reach.

        A reader that is `returning` is taken only where there is a way back, and is told nothing of the end.
        """
        deadline = time.monotonic() + self.guarded.context.timeout
        while True:
            try:
                turned = await self._try_a_way(returning)
            except ScreenChanged:
                _check_time(deadline)
                self.window = await self._same_page()
            else:
                if turned is not None:
                    return turned

    async def may_go_on(self) -> bool:
        """Whether anything suggests more rows, without going to see."""
        await self._survey()
        scroll = self._facts["scroll"]
        return bool(self._ways() or self._counts.more or (scroll and scroll["own"] and scroll["left"] > 1))

    async def bookmark(self) -> Bookmark:
        await self._survey()
        return Bookmark(self._place.page, scroll["at"] if (scroll := self._facts["scroll"]) else None)

    async def return_to(self, mark: Bookmark) -> None:
        await self._survey()
        if mark.page in self._addresses and mark.page != self._place.page:
            await self._turner.go(self.window, self._addresses[mark.page])
        elif mark.page != self._place.page:
            choice, first = self._around.list_of_pages(self._place), self._around.first_page()
            way = Way(first, "pager") if first else choice and Way(choice[0], "pager", choice[1][0])
            if way is None:
                raise incomplete(f"to go back to page {mark.page} of the list", "no way there")
            await self._turner.press(way)
            self._begin(await self.listing.look())
            while self._place.page < mark.page and await self.turn():
                pass
        self.window = await self.listing.look()
        if mark.scrolled is not None:
            await self._turner.scroll(self.window, mark.scrolled)
            self.window = await self.listing.look()

    def paging(self, whole: bool) -> Paging:
        """What discovery has seen of the list, with this example and those before it."""
        known, learnt, hides = self.listing.known, self.learnt, self.guarded.ledger.redactor.hides
        total = known.total if known else None
        if whole and (total or not known):
            total = total_among(self._around, len(self.rows), total, self._bindings)
        beside = {*(known.beside if known else ()), *learnt.beside} - {learnt.next}
        return Paging(
            next=learnt.next,
            beside=sorted(each for each in beside if each and not hides(each)),
            rows=max(learnt.rows, known.rows if known else 0),
            total=None if total and hides(total) else total,
        )

    async def _survey(self) -> None:
        deadline = time.monotonic() + self.guarded.context.timeout
        while self._surveyed is not self.window:
            window = self.window
            header = window.grids[0].headers()[0]
            above, below = pagers.nodes_around(window.grids, window.records[-1] if window.records else ())
            ends = [cells[0] for cells in (*window.records[:1], *window.records[-1:])] or [header, header]
            rows, near = ([node.index for node in each] for each in ([header, *ends], [*above, *below]))
            try:
                self._facts = await self.guarded.session.inspect(header.frame, "around", rows, near)
            except ScreenChanged:
                _check_time(deadline)
                self.window = await self._same_page()
            else:
                self._around = PagerArea(
                    above, below, self._facts["near"], set(self._bindings.inputs.values())
                )
                self._surveyed = window

    async def _same_page(self) -> Window:
        window = await self.listing.look()
        if not window.same_as(self.window):
            raise incomplete("a list that holds still while it is read", "that its rows changed")
        return window

    async def _try_a_way(self, returning: bool) -> bool | None:
        """None if something was tried that brought no rows."""
        await self._survey()
        scroll, counts, place = self._facts["scroll"], self._counts, self._place
        scrolls = scroll and scroll["left"] > 1 and place.rows and ("scroll", scroll["at"]) not in self._tried
        if scrolls and (not returning or scroll["own"] or self._facts["declared"]):
            return await self._scroll_on() or None
        self.learnt.rows = max(self.learnt.rows, len(self._seen[-1].rows))
        ways = self._ways()
        self.learnt.beside |= {self._around.kind(way.node) for way in ways if way.sort == "beside"}
        for way in ways:
            key = (way.node.index, way.option)
            usable = way.sort in ("pager", "trial") and key not in self._tried
            if usable and (not returning or self._way_back(way)):
                turned = await self._follow(way, alone=sum(each.sort != "beside" for each in ways) == 1)
                self._tried |= set() if turned else {key}
                return turned
        if returning:
            return False
        if counts.more:
            raise incomplete("the last page of the list", f"{counts.more}, and no way to the rest")
        for way in ways:
            if way.sort == "doubt" and (way.node.index, None) not in self._tried:
                raise self._unfollowed(way)
        return False

    def _ways(self) -> list[Way]:
        counts = self._counts
        counts.read(self._around, self._place, self._facts, len(self.window.rows))
        ran_out = self._place.page > 1 and not self._place.rows
        ways = () if ran_out or (counts.ended and counts.followed) else self._choice().ways()
        return [
            way
            for way in ways
            if self.listing.tries or way.sort != "trial" or address(way.node) or counts.more
        ]

    def _choice(self) -> Choice:
        listing, counts, window = self.listing, self._counts, self.window
        named = candidates(listing.next, window.snapshot, self._bindings, ())[0] if listing.next else []
        return Choice(
            self._around,
            self._place,
            [node for node in named if not node.has(DISABLED) and not self._around.is_inert(node)],
            self.learnt.next,
            listing.known,
            listing.exploring,
            counts.more is not None,
            counts.ended,
            window.texts[-1] if window.texts else (),
        )

    def _way_back(self, way: Way) -> bool:
        page, frame = self._place.page, way.node.frame
        if address(way.node) and not frame.name.startswith("popup") and page not in self._addresses:
            strides = (each for each in self._around.strides(self._place) if each.node is way.node)
            if page > 1:
                self._addresses[page] = frame.url
            elif stride := next(strides, None):
                self._addresses[page] = stride.first_page()
        return (way.numbered and way.sort == "pager") or (page in self._addresses and bool(address(way.node)))

    def _unfollowed(self, way: Way) -> Stop:
        found = f'the {way.node.role} "{way.node.name}" by it, which is not known to only read'
        return incomplete("the last page of the list", found, _NAME_IT)

    async def _follow(self, way: Way, alone: bool) -> bool | None:
        around, old, said, more = self._around, self.window, self._position(), self._counts.more is not None
        turn = await self._turner.press(way, self._onward(), more)
        try:
            new = await self.listing.look()
        except Stop as stop:
            if way.sort == "pager" or code_info(stop.code).load_failure:
                raise
            self._strayed(way, around)
            if more or turn.sent or not alone:
                raise
            return False
        self.window = new
        await self._survey()
        counted_on = self._position() != said
        if new.same_as(old) and not counted_on:
            self._led_nowhere(way, around, turn, turn.refused or new.snapshot is not old.snapshot)
            return None
        if way.sort == "trial" and not (counted_on or new.extends(old)):
            self._check_is_next(way, around, turn, old)
        again = [number for number, each in enumerate(self._seen, 1) if new.same_as(each) and new.rows]
        if again and not counted_on:
            raise incomplete("a new page of the list", f"page {again[0]} again")
        self._learn(turn)
        if not way.numbered:
            self.learnt.next = around.mark(way.node)
        fresh = new.rows[len(old.rows) :] if new.extends(old) else new.rows
        self.rows += fresh
        self._place = Place(self._place.page + 1, self._place.read, len(fresh))
        self._seen.append(new)
        self._tried = set()
        return True

    def _onward(self) -> set[str]:
        """What a request for the next rows may hold: a page's number, an offset, or the last row's key."""
        place = self._place
        numbers = {self.count, self.count + 1, place.page + 1, place.read, place.read + 1} - {1}
        texts = {*map(str, numbers), *(self.window.texts[-1] if self.window.texts else ())}
        return texts - {"", *self._bindings.inputs.values()}

    def _learn(self, turn: Turn) -> None:
        self.learnt.sent += [each.named for each in turn.sent if not each.only_asks]

    def _position(self) -> tuple[int | None, list[str]]:
        """What the screen says of where it is in the list."""
        shown = self._around.shows_page()
        return shown[0] if shown else None, self._counts.quoted(self._around)

    def _check_is_next(self, way: Way, around: PagerArea, turn: Turn, old: Window) -> None:
        """A control that was only tried may have sorted the list, or shown another month's."""
        new = self.window
        if len(new.rows) > len(old.rows) or any(row in old.texts for row in new.texts):
            self._strayed(way, around)
        elif turn.onward or address(way.node) or not turn.sent or not any(map(str.isalnum, way.node.name)):
            return
        found = f'that "{way.node.name}" shows other rows, which may not be the next ones'
        raise incomplete("the next page of the list", found, _NAME_IT)

    def _led_nowhere(self, way: Way, around: PagerArea, turn: Turn, did_something: bool) -> None:
        is_new = self.listing.known is not None and self.listing.exploring is None
        may_bring_rows = any(not each.only_asks or each.kind != "page" for each in turn.held)
        if turn.held and (turn.onward or way.sort == "pager" or (may_bring_rows and is_new)):
            raise self._unfollowed(way)
        if way.sort == "trial" and (did_something or turn.sent):
            if any(each.node is way.node and each.value == 1 for each in around.strides(self._place)):
                return  # the link to the first page
            self._strayed(way, around)
        # A pager that answers with the same rows may be at its end, or may be broken.
        loaded = any(each.kind == "page" for each in turn.sent)
        if loaded and not (self._counts.more or self._counts.ended or self._position()[0]):
            raise incomplete("a new page of the list", f"page {self._place.page} again")

    def _strayed(self, way: Way, around: PagerArea) -> None:
        if exploring := self.listing.exploring:
            exploring.strays.add(around.kind(way.node))
            raise Strayed(way.node.name)

    async def _scroll_on(self) -> bool:
        old, was = self.window, self._facts
        at, last, height = (was["scroll"][name] for name in ("at", "last", "height"))
        # The last row stays in sight, so that the two windows overlap.
        to = at + 0.9 * height if last < at else max(last - 0.35 * height, at + 0.3 * height)
        self._learn(await self._turner.scroll(old, to, self._onward()))
        self._tried.add(("scroll", at))
        self.window = await self.listing.look()
        await self._survey()
        fresh = scrolled_in(old, was, self.window, self._facts)
        self.rows += fresh
        self._place = replace(self._place, rows=self._place.rows + len(fresh))
        self._tried = set() if fresh else self._tried
        return bool(fresh)


def _check_time(deadline: float) -> None:
    if time.monotonic() > deadline:
        raise Stop("timeout", "a list that holds still long enough to be read", "one that keeps changing")
