"""Keeps a snapshot of a program's windows, and tells when the program has finished with its input."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any

from corebank_agent.screen.snapshot import CONTROLS, LEFT_OVER, Frame, Node, Snapshot
from corebank_agent.surface.protocol import ScreenChanged
from corebank_agent.surfaces.desktop.atspi import ROOT, Asked, Ref, State
from corebank_agent.surfaces.desktop.desk import Desk
from corebank_agent.surfaces.desktop.display import Window
from corebank_agent.surfaces.desktop.layout import Layout
from corebank_agent.surfaces.desktop.program import Program
from corebank_agent.surfaces.desktop.tables import read_rows
from corebank_agent.surfaces.desktop.widgets import Rows, TreeReader, Widget, squeeze
from corebank_agent.surfaces.desktop.windows import content_of, count_blocked, in_order, is_drawn, misplaced

# Toolkits lay a window out at its next frame, by a timer that nothing outside can see.
FRAME_SECONDS = 0.025
POLL_SECONDS = 0.004
# A program that animates or computes without end is read all the same. The step's own checks then decide.
RESTLESS_SECONDS = 5.0
# Toolkits leave some changes unannounced, so a snapshot is trusted only for a time: longer, if it took long.
TRUSTED_SECONDS, TRUSTED_READS = 0.25, 4
MOST_READS = 3
_SHOW_VALUES = ("label", "heading", "status bar", "field", "combobox")
_numbers = count(1)


@dataclass
class Shown:
    """A window as it was last read. `widgets[n]` is the widget behind the frame's node n."""

    root: Widget
    frame: Frame
    widgets: list[Widget]


class Observer:
    """One program's windows, the oldest first. A menu or a list that has popped up is part of its window."""

    def __init__(self, desk: Desk, program: Program, address: str) -> None:
        self.desk, self.program, self._address = desk, program, address
        self.snapshot = Snapshot(next(_numbers), ())
        self.shown: list[Shown] = []
        self.popups: list[Widget] = []
        self.first_rows: dict[Ref, int] = {}
        """Where to start reading each table that is too long to be read at once."""
        self.earlier: dict[Ref, list[str]] = {}
        """What each widget has shown before its present text."""
        self.last_texts: dict[Ref, str] = {}
        """What each label and field showed when it was last seen, even if its window has been closed."""
        self.set_anew: set[Ref] = set()
        """The widgets whose text the program has set since this was last emptied."""
        self.left_over: dict[Ref, Widget] = {}
        """What still shows the last run's text. It is blanked until the program or this run sets it."""
        self.last_input = self.last_change = self.last_growth = self._last_event = time.monotonic()
        self._kinds: dict[Ref, Any] = {}
        self.read_at = self._took = 0.0
        self._touched: set[Ref] = set()
        self._asked: Asked = []
        self._drawn: list[Window] = []
        self._told: set[Window] = set()
        self._reading = asyncio.Lock()
        desk.bus.on_event = self._note_event

    def _note_event(self, about: Ref, text_set: bool) -> None:
        if about[0] in self.program.names:
            self._last_event = time.monotonic()
            self._touched.add(about)
            if text_set:
                self.left_over.pop(about, None)
                self.set_anew.add(about)

    def note_input(self) -> None:
        self.last_input, self.read_at = time.monotonic(), 0.0

    def distrust(self) -> None:
        self.read_at = 0.0

    def blank(self, used: dict[Ref, Widget]) -> None:
        """Add to `left_over`. The windows are laid out again, with no call to the program."""
        self.left_over |= used
        roots = [each.root for each in self.shown]
        self._keep(self._lay_out_all(roots, self.popups), self.popups)

    @property
    def is_current(self) -> bool:
        recent = time.monotonic() - self.read_at < max(TRUSTED_SECONDS, TRUSTED_READS * self._took)
        return recent and not self._touched and not self.program.has_ended

    def widget_of(self, node: Node) -> Widget:
        for each in self.shown:
            if each.frame is node.frame:
                return each.widgets[node.index]
        raise ScreenChanged(node.frame.name)

    def widgets(self) -> Iterator[Widget]:
        """Every widget that was read, with the cells of tables."""
        for root in (*(each.root for each in self.shown), *self.popups):
            yield from _with_cells(root)

    def window_of(self, widget: Widget, windows: list[Window]) -> Window | None:
        """The display's window that a widget is drawn in. The two are matched by title, then by place."""
        root, own = widget.window, self.program.names.values()
        framed = [each for each in windows if not each.popup and each.pid in (None, *own)]
        titled = [each for each in framed if squeeze(each.title) == squeeze(root.name)]
        return min(
            titled or framed, key=lambda each: each.box.distance(content_of(root) or root.box), default=None
        )

    def is_misplaced(self, widget: Widget) -> bool:
        """Whether the program is wrong about where this widget's window lies."""
        return bool(misplaced(widget.window, self._drawn))

    def open_popups(self) -> list[Window]:
        own = (None, *self.program.names.values())
        return [
            each for each in self.desk.display.windows() if each.popup and not each.tip and each.pid in own
        ]

    async def idle(self, gap: float = FRAME_SECONDS) -> None:
        """Wait until the program answers, has no thread at work, and has sent no event for `gap` seconds."""
        program, calm, deadline = self.program, 0, time.monotonic() + RESTLESS_SECONDS
        while calm < 2 and time.monotonic() < deadline:
            if not calm:
                await asyncio.gather(
                    *(self.desk.bus.get((n, ROOT), "Accessible.Name") for n in program.names)
                )
            await asyncio.sleep(POLL_SECONDS)
            quiet = time.monotonic() - max(self._last_event, self.last_input) >= gap
            calm = 0 if program.is_at_work else calm + quiet

    async def look(self) -> Snapshot:
        """The windows once the program is idle. Raises `Stop` if it has ended."""
        async with self._reading:
            reads = 0
            while not self.is_current:
                await self.program.look_for_it()
                if await self._is_unchanged():
                    continue
                if max(self.last_input, self._last_event) > self.read_at or self.program.is_at_work:
                    await self.idle()
                before, reads = self.snapshot, reads + 1
                if not await self._read():
                    await asyncio.sleep(0.05)
                elif (reads > 1 and self.snapshot is before) or reads >= MOST_READS:
                    self._touched.clear()  # it is sending events that change nothing, or never stops
            return self.snapshot

    async def _is_unchanged(self) -> bool:
        """A snapshot that has only grown old is checked, which is quicker than walking the tree again."""
        was_read_at, asked, self._asked = self.read_at, self._asked, []
        if self._touched or not (was_read_at and asked) or self.desk.display.windows() != self._drawn:
            return False
        if not await self.desk.bus.answers_alike(asked) or self.read_at != was_read_at or self._touched:
            return False
        self.read_at, self._asked = time.monotonic(), asked
        return True

    async def _read(self) -> bool:
        """False if there is no window to work in yet, or the program left while it was read."""
        asked: Asked = []
        self.desk.bus.asked = asked
        try:
            complete = await self._walk()
        finally:
            self.desk.bus.asked = None
        self._asked = asked if complete else []
        return complete

    async def _walk(self) -> bool:
        bus, began = self.desk.bus, time.monotonic()
        self._touched.clear()
        reader = TreeReader(bus, self._kinds, bool(self.open_popups()))
        refs = [ref for name in self.program.names for ref in await bus.children((name, ROOT))]
        roots = [each for each in await asyncio.gather(*(reader.read(r, deep=False) for r in refs)) if each]
        known = {each.root.ref: each for each in self.shown}
        drawn = self._drawn = self.desk.display.windows()
        for root in roots:
            if (window := self.window_of(root, drawn)) and window.modal and root.role in ("frame", "dialog"):
                root.states |= 1 << State.MODAL  # one toolkit tells only the display
            elif root.role == "dialog" and not is_drawn(root, drawn):
                root.states |= 1 << State.MODAL  # it is on its way there, and may be
        windows, popups = in_order(roots, [*known], drawn)
        # A table behind a modal dialog cannot be read from, so it is left as it was last seen.
        behind = (known[each.ref] for each in windows[: count_blocked(windows)] if each.ref in known)
        kept = {each.ref: each.rows for shown in behind for each in shown.root.within() if each.rows}
        await asyncio.gather(*(self._read_all(reader, each, kept) for each in (*windows, *popups)))
        if any(map(bus.has_gone, self.program.names)) or not windows or self._tell_places(windows):
            return False
        shown = self._lay_out_all(windows, popups)
        if not (
            self.shown or any(node.role in (*CONTROLS, "table") for s in shown for node in s.frame.nodes)
        ):
            return False  # only a splash screen so far
        self._kinds = reader.kinds
        self._keep(shown, popups)
        self._took = time.monotonic() - began
        self.read_at = time.monotonic() if self.last_input < began else 0.0
        return True

    def _tell_places(self, windows: list[Widget]) -> bool:
        """With no window manager, a toolkit may lose track of a window. Returns whether one was told."""
        lost = {window for root in windows for window in misplaced(root, self._drawn)}
        untold, self._told = lost - self._told, lost
        for window in untold:
            self.desk.display.tell_place(window)
            self.note_input()
        return bool(untold)

    async def _read_all(self, reader: TreeReader, root: Widget, kept: dict[Ref, Rows]) -> None:
        await reader.read_within(root)
        for table in [each for each in root.within() if "Table" in each.interfaces]:
            if not any(each.role == "combobox" for each in table.outward()):
                first = self.first_rows.get(table.ref, 0)
                table.rows = kept.get(table.ref) or await read_rows(self.desk.bus, table, first)

    def _lay_out_all(self, windows: list[Widget], popups: list[Widget]) -> list[Shown]:
        known, blocked = {each.root.ref: each for each in self.shown}, count_blocked(windows)
        return [
            self._lay_out(root, n, popups * (root is windows[-1]), known.get(root.ref), n < blocked)
            for n, root in enumerate(windows)
        ]

    def _lay_out(self, root: Widget, n: int, popups: list[Widget], was: Shown | None, blocked: bool) -> Shown:
        layout, title = Layout(root, popups), squeeze(root.name)
        for node, widget in zip(layout.nodes, layout.widgets, strict=True) if self.left_over else ():
            used = self.left_over.get(widget.ref)
            if used and widget.rows:
                if _cells_of(used) != _cells_of(widget):
                    del self.left_over[widget.ref]
            elif used and (used.name, used.text) == (widget.name, widget.text):
                node[2 if node[0] == "textbox" else 1] = LEFT_OVER
            else:
                self.left_over.pop(widget.ref, None)
        name = "top" if n == 0 else "popup" if n == 1 else f"popup{n}"
        old = was.frame if was else None
        if old and (old.name, old.title, old.blocked, old.data) == (name, title, blocked, layout.nodes):
            return Shown(root, old, layout.widgets)
        number = old.document if old else next(_numbers)
        frame = Frame(name, self._address, title, data=layout.nodes, handle=str(number), document=number)
        frame.blocked = blocked
        return Shown(root, frame, layout.widgets)

    def _keep(self, shown: list[Shown], popups: list[Widget]) -> None:
        frames = tuple(each.frame for each in shown)
        before = {each.ref: each.text or each.name for each in self.widgets()}
        counts = {each.ref: each.rows.count for each in self.widgets() if each.rows}
        self.shown, self.popups = shown, popups
        self.last_texts |= {each.ref: each.shows for each in self.widgets() if each.role in _SHOW_VALUES}
        if any(each.rows and each.rows.count > counts.get(each.ref, 0) for each in self.widgets()):
            self.last_growth = time.monotonic()
        # A toolkit makes a cell's object when it is first asked for, and announces that as a change.
        cells = (part for each in self.widgets() if each.role == "cell" for part in each.within())
        self._touched -= {each.ref for each in cells if each.ref not in before}
        if self.left_over:
            there = {each.ref for each in self.widgets()}
            self.left_over = {
                ref: each for ref, each in self.left_over.items() if ref in there or each.role != "cell"
            }
        if frames == self.snapshot.frames:
            return
        self.snapshot, self.last_change = Snapshot(next(_numbers), frames), time.monotonic()
        for each in self.widgets():
            if before.get(each.ref, each.text or each.name) != (each.text or each.name):
                self.earlier[each.ref] = [*self.earlier.get(each.ref, ())[-2:], squeeze(before[each.ref])]


def _cells_of(table: Widget) -> list[tuple[Ref, str]]:
    return [(each.ref, each.name) for each in _with_cells(table) if each.role == "cell"]


def _with_cells(root: Widget) -> Iterator[Widget]:
    for widget in root.within():
        yield widget
        for cells in (widget.rows.headers, *widget.rows.cells) if widget.rows else ():
            yield from cells
