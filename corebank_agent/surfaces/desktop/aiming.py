"""Brings a widget to where a person could click it: in front, scrolled into sight, and not covered."""

from __future__ import annotations

import asyncio
import time
from functools import reduce

from corebank_agent.errors import Stop
from corebank_agent.surface.protocol import ScreenChanged
from corebank_agent.surfaces.desktop.geometry import Box
from corebank_agent.surfaces.desktop.observer import Observer
from corebank_agent.surfaces.desktop.widgets import MENU_ITEMS, Widget, box_in, squeeze

MOST_SCROLLS = 60
_ANYWHERE = 6
_FAR = 10**9
_NOTCHES = 50  # of the wheel at a time. Each moves a list by a row or more
_SCROLL_BAR = 18  # pixels at a table's foot that a bar may take, though the tree does not list one
# A second click on a row within this time would count as a double click.
_DOUBLE_CLICK_SECONDS = 0.5


class Aimer:
    def __init__(self, observer: Observer) -> None:
        self._observer, self._bus, self._display = observer, observer.desk.bus, observer.desk.display
        self._last_row: tuple[tuple[int, int], float] = ((0, 0), 0.0)

    def floats(self, widget: Widget) -> bool:
        return widget.in_a_menu or widget.window.ref in [each.ref for each in self._observer.popups]

    async def bring_to_front(self, widget: Widget) -> None:
        """A menu that is open would take the click or the key for itself, so it is closed first."""
        observer, display = self._observer, self._display
        if self.floats(widget):
            return
        await self.close_menus()
        windows = display.windows()
        if (window := observer.window_of(widget, windows)) is None:
            raise ScreenChanged(widget.name)
        if not display.has_keyboard(window) or window is not [each for each in windows if not each.popup][-1]:
            display.activate(window)
            await observer.idle()
        if not display.has_keyboard(window):
            raise ScreenChanged(widget.name)

    async def close_menus(self) -> None:
        observer = self._observer
        for _ in range(5):
            if observer.popups or any(
                each.role in MENU_ITEMS and each.in_a_menu for each in observer.widgets()
            ):
                self._display.press("Escape")
                observer.note_input()
                await observer.look()

    async def point_on(self, widget: Widget, name: str) -> tuple[int, int]:
        """Raises `ScreenChanged` if it has gone, and `Stop` if it cannot be reached."""
        if self._observer.is_misplaced(widget):
            found = "that the program does not know where its window lies"
            raise Stop("target_covered", f'to use "{name}"', found, "Run it on a display of its own.")
        box = await self._into_sight(widget)
        if box.is_empty:
            raise Stop("target_covered", f'to reach "{name}"', "that it cannot be scrolled into sight")
        # The far end of a wide check box does nothing, and that of a field may be a button.
        inset = {"checkbox": 8, "radio": 8, "field": 40, "password": 40}.get(widget.role, box.width)
        point = box.x + min(inset, box.width // (3 if inset == 40 else 2)), box.middle[1]
        if widget.role in ("cell", "item", "label"):
            last, then = self._last_row
            if abs(last[0] - point[0]) + abs(last[1] - point[1]) < 10:
                await asyncio.sleep(then + _DOUBLE_CLICK_SECONDS - time.monotonic())
            self._last_row = point, time.monotonic()
        await self._check_unchanged(widget)
        windows = [each for each in self._display.windows() if not each.tip]
        front = next((each for each in windows[::-1] if each.outer.holds(point)), None)
        own = self._observer.window_of(widget, windows)
        if front is None or not (front is own or self.floats(widget)):
            raise Stop("target_covered", f'to use "{name}"', "another window over it")
        return point

    async def _check_unchanged(self, widget: Widget) -> None:
        """A table may give a cell's place to another row as it scrolls or sorts."""
        if widget.role == "cell" and not widget.children:
            now = await self._bus.get(widget.ref, "Accessible.Name")
            if now is None or squeeze(now) != widget.name:
                self._observer.distrust()
                raise ScreenChanged(widget.name)

    async def place(self, widget: Widget) -> Box:
        answer = await self._bus.call(widget.ref, "Component.GetExtents", "u", 0)
        if answer is None:
            self._observer.distrust()
            raise ScreenChanged(widget.name)
        return self._in_its_menu(widget, box_in(answer)) if widget.in_a_menu else box_in(answer)

    def _in_its_menu(self, item: Widget, box: Box) -> Box:
        """One toolkit places a menu's entries as if the menu lay over its own title."""
        for menu in (each for each in self._observer.widgets() if each.role == "popup"):
            if item.ref in [each.ref for each in menu.children] and not menu.box.is_empty:
                entries = reduce(
                    Box.with_, (each.box for each in menu.children if each.role in MENU_ITEMS), box
                )
                fits = entries.width <= menu.box.width and entries.height <= menu.box.height
                if fits and entries.within(menu.box) != entries:
                    (x, y), (from_x, from_y) = menu.box.middle, entries.middle
                    return box._replace(x=box.x + x - from_x, y=box.y + y - from_y)
        return box

    async def _view_of(self, widget: Widget) -> Box:
        """The part of the screen in which it can show."""
        view = self._display.box
        around = [] if widget.in_a_menu else [*widget.outward()][1:]
        # One toolkit gives a dialog the wrong place, though not what is in it.
        if around and not self.floats(widget):
            window = self._observer.window_of(around.pop(), self._display.windows())
            view = view.within(window.box) if window else view
        holders = [each for each in around if each.role not in ("tab", "tabs", "item", "label")]
        for each, box in zip(holders, await asyncio.gather(*map(self.place, holders)), strict=True):
            view = view.within(box) if box.is_placed and not box.is_empty else view
            heads = [h.box for h in each.rows.headers if h.box.is_placed] if each.rows else []
            if heads and widget.role != "header":
                view = view.within(view._replace(y=heads[0].bottom))
        return view

    async def _into_sight(self, widget: Widget, is_last: bool = False) -> Box:
        """The part of it that shows, once as much of it does as scrolling can bring."""
        # Giving a row the focus selects it, which is right only for one that is about to be clicked.
        asks = [] if is_last else [("ScrollTo", "u", [_ANYWHERE]), ("GrabFocus", "", [])]
        last = None
        for _ in range(MOST_SCROLLS):
            box, view = await self.place(widget), await self._view_of(widget)
            seen = box.within(view)
            clear = view.bottom - box.middle[1] > _SCROLL_BAR or widget.role not in ("cell", "item")
            if not seen.is_empty and clear and 2 * seen.height > min(box.height, view.height):
                break
            if asks and not box.is_placed:
                method, types, body = asks.pop(0)
                await self._bus.call(widget.ref, f"Component.{method}", types, *body)
            elif (box == last and box.is_placed) or not await self._scroll_towards(
                widget, box, view, is_last
            ):
                break
            else:
                last = box
            self._observer.note_input()
            await self._observer.idle()
        return seen

    async def _scroll_towards(self, widget: Widget, box: Box, view: Box, is_last: bool) -> bool:
        """A form is scrolled by its bar, since the wheel would change a field that is under the pointer."""
        across = (
            box.is_placed and not view.x < box.middle[0] < view.right and view.y < box.middle[1] < view.bottom
        )
        axis = 0 if across else 1
        gap = box.middle[axis] - view.middle[axis] if box.is_placed else _FAR * is_last or view.height // 2
        if widget.role in ("cell", "item", "header", "label") and box.is_placed and _is_listed(widget):
            ways = ("back", "on") if across else ("up", "down")
            notch = 3 * (40 if across else box.height)
            self._display.click(view.middle, ways[gap > 0], min(max(abs(gap) // notch, 1), 200))
            return True
        for holder in [*widget.outward()][1:]:
            near = [
                bar for each in holder.children for bar in (each, *each.children) if bar.role == "scroll bar"
            ]
            for bar in near:
                if (bar.box.width > bar.box.height) == across and "Value" in bar.interfaces:
                    at, most = [
                        await self._bus.get(bar.ref, f"Value.{n}Value") for n in ("Current", "Maximum")
                    ]
                    await self._bus.set_value(bar.ref, min(max((at or 0) + gap, 0), most or 0))
                    return bool(at != await self._bus.get(bar.ref, "Value.CurrentValue"))
        return False

    async def scroll_to_end(self, table: Widget) -> None:
        """Some tables fetch more rows only once their last has come into sight."""
        if table.rows and table.rows.cells:
            await self.bring_to_front(table)
            last = table.rows.cells[-1][0]
            await self._into_sight(last, is_last=True)
            # A scroll bar that hides itself is not in the tree, and the very edge may lie past the last row.
            middle = (await self._view_of(last)).middle
            for _ in range(0, table.rows.count + _NOTCHES, _NOTCHES):
                arrived = await self.is_in_sight(last)
                self._display.click(middle, "down", 3 if arrived else _NOTCHES)
                self._observer.note_input()
                await self._observer.idle()
                if arrived:
                    break

    async def is_in_sight(self, cell: Widget) -> bool:
        return not (await self.place(cell)).within(await self._view_of(cell)).is_empty


def _is_listed(widget: Widget) -> bool:
    return any(each.rows or each.role == "list" for each in widget.outward())
