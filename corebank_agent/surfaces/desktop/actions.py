"""Carries out a gesture with the mouse and the keyboard, so that the program's own checks all run."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Awaitable, Callable

from corebank_agent.capability.shortcuts import CLOSE_WINDOW
from corebank_agent.errors import Stop
from corebank_agent.screen.snapshot import CHECKED
from corebank_agent.surface.gestures import Gesture
from corebank_agent.surface.protocol import ScreenChanged
from corebank_agent.surfaces.desktop.aiming import Aimer
from corebank_agent.surfaces.desktop.atspi import State
from corebank_agent.surfaces.desktop.observer import Observer
from corebank_agent.surfaces.desktop.widgets import FIELDS, Widget, states_in

FOCUS_SECONDS = 5.0
_CLICKS = {"click": ("left", 1), "double_click": ("left", 2), "right_click": ("right", 1)}
Point = tuple[int, int]
Send = Callable[[], Awaitable[None] | None]
"""Sends the first input at once. What it returns, if anything, does the rest."""


class Actions:
    def __init__(self, observer: Observer) -> None:
        self.aimer = Aimer(observer)
        self._observer, self._bus, self._display = observer, observer.desk.bus, observer.desk.display

    async def aim(self, gesture: Gesture) -> tuple[Send, Point | None]:
        node, kind, text, name = gesture.node, gesture.kind, gesture.text or "", gesture.control or ""
        assert node is not None
        widget, display = self._observer.widget_of(node), self._display
        if node.frame.blocked:
            raise Stop("target_covered", f'to use "{name}"', "a dialog in front of its window")
        if kind in ("upload", "tool"):
            advice = "Type the file's path into the program's own dialog."
            raise Stop("target_disabled", f'to give "{name}" a file', "a desktop program", advice)
        if kind == "type" and not _can_be_typed(text, widget):
            found = "a tab or another control character, which would act as a key"
            raise Stop("value_not_kept", f'text that can be typed into "{name}"', found, "Leave it out.")
        wanted = {"check": node.has(CHECKED) == (text == "true"), "select": node.value == text}
        if wanted.get(kind) or (kind == "expand" and node.extra.get("expanded")):
            return (lambda: None), None
        if kind == "leave":
            return (lambda: self._leave(widget)), None
        if kind == "press" and text == "Escape" and self._observer.popups:
            return (lambda: display.press(text)), None
        await self.aimer.bring_to_front(widget)
        if kind == "press" and text == CLOSE_WINDOW:
            return self._closing(widget), None
        if kind == "press" and _is_a_shortcut(text) and widget.role not in (*FIELDS, "cell", "item"):
            return (lambda: display.press(text)), None
        at = await self.aimer.point_on(widget, name)
        if kind == "hover":
            return (lambda: display.move(at)), at
        if kind == "drag":
            assert gesture.onto is not None
            to = await self.aimer.point_on(self._observer.widget_of(gesture.onto), gesture.onto.name)
            if await self.aimer.point_on(widget, name) != at:
                raise Stop("target_covered", f'to drag "{name}"', "that both ends do not fit on the screen")
            return (lambda: self.drag(at, to)), at
        if kind == "type" and gesture.manner != "open":
            return (lambda: self._type(widget, at, gesture)), at
        if kind == "select":
            return (lambda: self._select(widget, at, text)), at
        if kind == "press":
            return (lambda: self._press(widget, at, text, name)), at
        if kind == "expand" and node.extra.get("tree"):
            return (lambda: self._expand(widget, at)), at
        return (lambda: display.click(at, *_CLICKS.get(kind, _CLICKS["click"]))), at

    def _closing(self, widget: Widget) -> Send:
        """The key is a window manager's, and a session's own display has none."""
        observer = self._observer
        if widget.window.ref == observer.shown[0].root.ref:
            found = "that it is the program's first, which would end it"
            raise Stop("target_disabled", "to close the window", found, "Leave it open.")
        if (window := observer.window_of(widget, self._display.windows())) is None:
            raise ScreenChanged(widget.name)
        return lambda: self._display.ask_to_close(window)

    async def _done(self) -> None:
        self._observer.note_input()
        await self._observer.idle(0)

    async def _has(self, widget: Widget, state: State) -> bool:
        return bool(states_in(await self._bus.call(widget.ref, "Accessible.GetState")) >> state & 1)

    async def _focus(self, widget: Widget, at: Point, name: str) -> None:
        """Keys go wherever the focus is, so none is sent until the widget is seen to have it."""
        if await self._has(widget, State.FOCUSED):
            return
        if widget.role in ("field", "password", "cell", "item"):
            self._display.click(at)
        else:
            await self._bus.call(widget.ref, "Component.GrabFocus")
        await self._done()
        # The field of a spin box or a combo box, and the row of a list, may leave the focus to their owner.
        owners = [
            each for each in widget.outward() if each is widget or each.role in (*FIELDS, "table", "list")
        ]
        deadline = time.monotonic() + FOCUS_SECONDS
        while not any([await self._has(each, State.FOCUSED) for each in owners]):
            if time.monotonic() > deadline:
                raise Stop("target_covered", f'"{name}" to take the keyboard', "that it did not", "")
            await asyncio.sleep(0.02)

    async def _type(self, widget: Widget, at: Point, gesture: Gesture) -> None:
        await self._focus(widget, at, gesture.control or "")
        self._observer.left_over.pop(widget.ref, None)
        self._display.press("Control+a")
        if not gesture.text:
            self._display.press("Backspace")
        has_a_comma = gesture.node is not None and "number" in gesture.node.extra and "," in widget.text
        await self.write((gesture.text or "").replace(".", "," if has_a_comma else "."))
        if gesture.then_key:
            self._display.press(gesture.then_key)
        elif gesture.manner != "stay":
            await self._leave(widget)

    async def write(self, text: str) -> None:
        text = text.replace("\r\n", "\n")
        while text:
            text = self._display.write(text)
            await self._done()

    async def _leave(self, widget: Widget) -> None:
        """A field takes its text in, and formats it, when it loses the focus. Tab would pick a suggestion."""
        if self._observer.open_popups():
            self._display.press("Escape")
            await self._done()
        if not widget.has(State.MULTI_LINE):
            self._display.press("Tab")

    async def _press(self, widget: Widget, at: Point, key: str, name: str) -> None:
        await self._focus(widget, at, name)
        self._display.press(key)

    async def _select(self, box: Widget, at: Point, option: str) -> None:
        if "Selection" in box.interfaces:
            await self._bus.call(box.ref, "Selection.SelectChild", "i", box.options.index(option))
            return
        self._display.click(at)
        self._observer.note_input()
        await self._observer.idle()
        self._display.press("Home")
        for _ in filter(None, box.options[: box.options.index(option)]):
            self._display.press("ArrowDown")
        self._display.press("Enter")

    async def _expand(self, widget: Widget, at: Point) -> None:
        self._display.click(at)
        for key in ("ArrowRight", "+"):
            self._observer.note_input()
            await self._observer.idle()
            if not await self._has(widget, State.EXPANDED):
                self._display.press(key)

    async def drag(self, at: tuple[float, float], to: tuple[float, float], button: str = "left") -> None:
        self._display.move(at)
        self._display.button(button, down=True)
        try:
            for part in (0.2, 0.6, 1.0):
                self._display.move((at[0] + part * (to[0] - at[0]), at[1] + part * (to[1] - at[1])))
                await self._done()
        finally:
            self._display.button(button, down=False)


def _can_be_typed(text: str, field: Widget) -> bool:
    breaks = "\r\n" if field.has(State.MULTI_LINE) else ""
    return all((" " <= each < "\x7f" or each > "\x9f") or each in breaks for each in text)


def _is_a_shortcut(key: str) -> bool:
    """Whether it means the same wherever in the window the focus is."""
    return key.startswith(("Control+", "Alt+", "Meta+", "F")) or key == "Escape"
