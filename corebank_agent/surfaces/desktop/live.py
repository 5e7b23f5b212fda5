"""The live view of a desktop session: pictures of its windows, and a person's mouse and keys."""

from __future__ import annotations

import asyncio
import base64
import io
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Protocol

from corebank_agent.capability.shortcuts import CLOSE_WINDOW
from corebank_agent.errors import CorebankError, Stop
from corebank_agent.screen.snapshot import PART, Node
from corebank_agent.surface.live import FileChooser, Picture, Piece, Point, Secrets, Spot
from corebank_agent.surface.protocol import ScreenChanged
from corebank_agent.surfaces.desktop.actions import Actions
from corebank_agent.surfaces.desktop.atspi import State
from corebank_agent.surfaces.desktop.display import LOST
from corebank_agent.surfaces.desktop.observer import Observer, Shown
from corebank_agent.surfaces.desktop.pictures import raw_picture, safe_picture
from corebank_agent.surfaces.desktop.widgets import Rows, Widget

FRAME_SECONDS = 0.15
ANSWER_SECONDS = 10.0
_NOTCH = 60  # pixels
_LISTS, _CLIPS = ("list", "menu", "popup"), ("scroll pane", "viewport", "list")


class Watched(Protocol):
    """A session. Both are None while its program is not running."""

    observer: Observer | None
    actions: Actions | None


class DesktopLiveView:
    def __init__(self, session: Watched) -> None:
        self._session = session

    def front(self) -> DesktopWindow:
        return DesktopWindow(self._session)

    async def on_file_chooser(self, asked: Callable[[FileChooser], None] | None) -> None:
        """A program's file dialog is a window like any other."""

    async def stream(
        self, show: Callable[[Picture], None], wanted: Callable[[], bool], secrets: Secrets
    ) -> None:
        last: object = None
        while wanted():
            observer = self._session.observer
            with suppress(Stop, CorebankError, TimeoutError, *LOST):
                if observer and observer.shown:
                    now = (hash(raw_picture(observer).tobytes()), secrets.revision)
                    if now != last and await self._show(observer, show, secrets):
                        last = now
            await asyncio.sleep(FRAME_SECONDS)

    async def _show(self, observer: Observer, show: Callable[[Picture], None], secrets: Secrets) -> bool:
        revision = secrets.revision
        async with asyncio.timeout(ANSWER_SECONDS):
            picture = await safe_picture(observer, lambda text: bool(secrets.places_in(text)))
        if picture is None or revision != secrets.revision:
            return False
        picture.save(jpeg := io.BytesIO(), "JPEG", quality=80)
        show(Picture(base64.b64encode(jpeg.getvalue()).decode(), *picture.size, len(observer.shown) > 1))
        return True


class DesktopWindow:
    """All of the program's windows, as they lie on the display."""

    def __init__(self, session: Watched) -> None:
        self._session = session
        self.is_popup = bool(session.observer and len(session.observer.shown) > 1)

    @property
    def _observer(self) -> Observer:
        if self._session.observer is None or not self._session.observer.shown:
            raise ScreenChanged("top")
        return self._session.observer

    async def spot(self, at: Point | None) -> Spot:
        observer = self._observer
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                await observer.look()
                shown = self._window_at(at)
                node, widget = await self._found(shown, at) if shown else (None, None)
        except (Stop, CorebankError, TimeoutError, *LOST):
            raise ScreenChanged("top") from None
        secret = widget is not None and widget.role == "password"
        return Spot(node, secret, _unread, None, _unchosen)

    def _window_at(self, at: Point | None) -> Shown | None:
        """Raises `ScreenChanged` for a point on another program's window, which must get no input."""
        observer, display = self._observer, self._observer.desk.display
        windows = [each for each in display.windows() if not each.tip]
        pairs = [(each, observer.window_of(each.root, windows)) for each in observer.shown]
        if at is None:
            focused = [each for each, own in pairs if own and display.has_keyboard(own)]
            if not focused and not observer.open_popups() and (last := pairs[-1][1]):
                display.activate(last)
            return focused[0] if focused else pairs[-1][0]
        front = next((each for each in windows[::-1] if each.outer.holds(at)), None)
        if front and front in observer.open_popups():
            menus = [each for each in observer.shown if any(widget.in_a_menu for widget in each.widgets)]
            return (menus or observer.shown)[-1]
        if found := next((each for each, own in pairs if own and own is front and own.box.holds(at)), None):
            return found
        raise ScreenChanged("top")

    async def _found(self, shown: Shown, at: Point | None) -> tuple[Node | None, Widget | None]:
        pairs = [each for each in zip(shown.frame.nodes, shown.widgets, strict=True) if not each[0].has(PART)]
        pairs = [each for each in pairs if each[0].role not in ("table", "heading")]
        observer, actions = self._observer, self._session.actions
        popups = observer.open_popups()
        floats = bool(popups) and (at is None or any(each.box.holds(at) for each in popups))
        # An open list stands for its combo box, and never for what lies under it.
        listing = [each for each in shown.root.within() if floats and _has_its_list_open(each)]
        if listing:
            return next((each for each in pairs if listing[0] in each[1].outward()), (None, None))
        if at is None or actions is None:
            return next((each for each in pairs[::-1] if each[1].has(State.FOCUSED)), (None, None))
        pairs = [each for each in pairs if actions.aimer.floats(each[1]) == floats]
        level = _cells_level_with(at, (each.rows for each in observer.widgets() if each.rows))
        for node, widget in pairs[::-1]:
            if _may_show_at(widget, at, level) and (await actions.aimer.place(widget)).holds(at):
                return node, widget
        return None, None

    async def move(self, to: Point) -> None:
        self._observer.desk.display.move(to)

    async def click(self, at: Point, to: Point, button: str, count: int, held: Sequence[str]) -> None:
        """The second click of a double click comes by itself, and the program tells it by its time."""
        observer, display, actions = self._observer, self._observer.desk.display, self._session.actions
        shown = self._window_at(at)
        window = shown and not shown.frame.blocked and observer.window_of(shown.root, display.windows())
        if window and not observer.open_popups() and not display.has_keyboard(window):
            display.activate(window)
        with display.holding(set(held)):
            if to != at and actions:
                await actions.drag(at, to, button)
            else:
                display.click(at, button, 2 if count == 2 else 1)

    async def wheel(self, at: Point, by: Point) -> None:
        self._window_at(at)
        for distance, ways in zip(by, (("back", "on"), ("up", "down")), strict=True):
            if distance:
                notches = min(max(round(abs(distance) / _NOTCH), 1), 30)
                self._observer.desk.display.click(at, ways[distance > 0], notches)

    async def press(self, key: str) -> None:
        if key == CLOSE_WINDOW:
            await self.close()
        else:
            self._observer.desk.display.press(key)

    async def write(self, text: str, pasted: bool) -> None:
        """A line break or a tab in pasted text would act as a key, so it becomes a space."""
        if actions := self._session.actions:
            await actions.write("".join(each if each.isprintable() else " " for each in text))

    async def selection(self) -> list[Piece] | None:
        observer = self._observer
        focused = next((each for each in observer.widgets() if each.has(State.FOCUSED)), None)
        if focused and focused.role == "password":
            return None
        if focused is None or "Text" not in focused.interfaces:
            return []
        start, end = await observer.desk.bus.call(focused.ref, "Text.GetSelection", "i", 0) or (0, 0)
        text = focused.text
        return [Piece(text[:start], text[start:end], text[end:], keeps_spaces=True)]

    async def close(self) -> None:
        observer, display = self._observer, self._observer.desk.display
        if self.is_popup and (window := observer.window_of(observer.shown[-1].root, display.windows())):
            display.ask_to_close(window)


def _has_its_list_open(widget: Widget) -> bool:
    return widget.role == "combobox" and any(each.role in _LISTS for each in widget.children)


def _cells_level_with(at: Point, tables: Iterable[Rows]) -> set[Widget]:
    """A row that is scrolled up under the headers does not count."""
    return {
        cell
        for rows in tables
        if not any(each.box.holds(at) for each in rows.headers)
        for cells in rows.cells
        if 0 <= at[1] - cells[0].box.y < cells[0].box.height
        for cell in cells
    }


def _may_show_at(widget: Widget, at: Point, level: set[Widget]) -> bool:
    """Of a table's cells only the first of each row has a box, and a menu's entry may have a wrong one."""
    around = [*widget.outward()][1:]
    frames = (each.box for each in around if (each.rows or each.role in _CLIPS) and not each.box.is_empty)
    if not (widget.in_a_menu or all(box.holds(at) for box in frames)):
        return False
    if widget.role == "cell" and around[0].rows:
        return widget in level
    return widget.in_a_menu or widget.box.holds(at)


async def _unread() -> list[str]:
    """A password field does not give its text away."""
    return []


async def _unchosen(option: int) -> None:
    """A combo box's list shows in the picture, so a person picks from it there."""
