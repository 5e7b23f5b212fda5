"""An X display: its windows, its pixels, and a mouse and keyboard that programs take for real ones."""

from __future__ import annotations

import os
import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from PIL import Image
from Xlib import XK, X, display, error
from Xlib.ext import xtest
from Xlib.protocol.event import ClientMessage, ConfigureNotify

from corebank_agent.errors import CorebankError
from corebank_agent.surfaces.desktop.geometry import Box

LOST = (error.ConnectionClosedError, ConnectionError)
"""What any method raises once the display has gone."""
BUTTONS = {"left": 1, "middle": 2, "right": 3, "up": 4, "down": 5, "back": 6, "on": 7}
_KEYS = {
    "Enter": "Return", "Backspace": "BackSpace", "Space": "space", "PageUp": "Prior", "PageDown": "Next",
    "Control": "Control_L", "Shift": "Shift_L", "Alt": "Alt_L", "Meta": "Super_L", "ContextMenu": "Menu",
    "\n": "Return", "\t": "Tab",
}  # fmt: skip
_OTHER_LAYOUT = 0x6000  # the bits of the keyboard's state that number its layout
_connecting = threading.Lock()


@dataclass(frozen=True)
class Window:
    """`outer` is where it lies with any frame. A `popup`, such as a menu, has no title bar and no focus."""

    id: int
    title: str
    box: Box
    outer: Box
    pid: int | None
    popup: bool
    tip: bool
    modal: bool


class Display:
    def __init__(self, name: str, authority: str | None) -> None:
        try:
            with _authority(authority):
                self._x: Any = display.Display(name)
        except (error.DisplayError, error.XauthError, *LOST) as cause:
            raise CorebankError("desktop_missing", f"The display {name} cannot be used: {cause}") from None
        self._x.set_error_handler(lambda *_: None)  # a window may close at any moment
        screen = self._x.screen()
        self._root, self.box = screen.root, Box(0, 0, screen.width_in_pixels, screen.height_in_pixels)
        first, last = self._x.display.info.min_keycode, self._x.display.info.max_keycode
        keys = list(enumerate(self._x.get_keyboard_mapping(first, last - first + 1), first))
        self._codes = {each[shift]: (code, shift) for shift in (1, 0) for code, each in keys[::-1]}
        self._spare = [code for code, symbols in keys if not any(symbols)]
        self._lent: dict[int, int] = {}

    def close(self) -> None:
        with suppress(*LOST):
            for code in self._lent.values():
                self._x.change_keyboard_mapping(code, [(X.NoSymbol, X.NoSymbol)])
            self._x.close()

    # Windows

    def windows(self) -> list[Window]:
        """Those that are shown, from the back to the front."""
        found = []
        for outer in self._root.query_tree().children:
            with suppress(error.XError):
                attributes = outer.get_attributes()
                if attributes.map_state == X.IsViewable and attributes.win_class == X.InputOutput:
                    found.append(self._describe(outer, bool(attributes.override_redirect)))
        return [each for each in found if each.box.width > 1]

    def out_of_sight(self, pids: Collection[int]) -> list[Window]:
        """The windows of these processes that a window manager has minimised, or has on another workspace."""
        found = []
        for number in self._property(self._root, "_NET_CLIENT_LIST") or ():
            with suppress(error.XError):
                window = self._x.create_resource_object("window", number)
                if window.get_attributes().map_state != X.IsViewable:
                    found.append(self._describe(window, False))
        return [each for each in found if each.pid in pids]

    def _describe(self, outer: Any, popup: bool) -> Window:
        window = self._client_in(outer) or outer if self._is_managed and not popup else outer
        title = self._property(window, "_NET_WM_NAME") or self._property(window, "WM_NAME") or b""
        pid, kinds = (self._property(window, name) or () for name in ("_NET_WM_PID", "_NET_WM_WINDOW_TYPE"))
        text = title.decode(errors="replace") if isinstance(title, bytes) else ""
        tip = self._x.get_atom("_NET_WM_WINDOW_TYPE_TOOLTIP") in kinds
        modal = self._x.get_atom("_NET_WM_STATE_MODAL") in (self._property(window, "_NET_WM_STATE") or ())
        boxes = self._box(window), self._box(outer)
        return Window(window.id, text, *boxes, next(iter(pid), None), popup, tip, modal)

    def _client_in(self, frame: Any) -> Any:
        if self._property(frame, "WM_STATE"):
            return frame
        return next(filter(None, map(self._client_in, frame.query_tree().children)), None)

    def _box(self, window: Any) -> Box:
        size, at = window.get_geometry(), self._root.translate_coords(window, 0, 0)
        return Box(at.x, at.y, size.width, size.height)

    def _property(self, window: Any, name: str) -> Any:
        found = window.get_property(self._x.get_atom(name), X.AnyPropertyType, 0, 1024)
        return found and found.value

    @property
    def _is_managed(self) -> bool:
        return bool(self._property(self._root, "_NET_SUPPORTING_WM_CHECK"))

    def activate(self, window: Window) -> None:
        """Bring a window to the front and give it the keyboard, as a window manager would."""
        handle = self._x.create_resource_object("window", window.id)
        if self._is_managed:
            mask = X.SubstructureRedirectMask | X.SubstructureNotifyMask
            self._root.send_event(self._message(handle, "_NET_ACTIVE_WINDOW", 2), event_mask=mask)
        else:
            handle.configure(stack_mode=X.Above)
            handle.set_input_focus(X.RevertToPointerRoot, X.CurrentTime)
            if self._x.get_atom("WM_TAKE_FOCUS") in (self._property(handle, "WM_PROTOCOLS") or ()):
                handle.send_event(self._message(handle, "WM_PROTOCOLS", self._x.get_atom("WM_TAKE_FOCUS")))
        self._flush()

    def tell_place(self, window: Window) -> None:
        """Tell a window where it lies, as a window manager would. A toolkit may heed only a move."""
        handle = self._x.create_resource_object("window", window.id)
        rest = {"window": handle, "event": handle, "above_sibling": X.NONE, "border_width": 0, "override": 0}
        for box in (window.box._replace(x=window.box.x + 1), window.box):
            handle.send_event(ConfigureNotify(**box._asdict(), **rest), event_mask=X.StructureNotifyMask)
        self._flush()

    def has_keyboard(self, window: Window) -> bool:
        focus = self._x.get_input_focus().focus
        with suppress(error.XError):
            while not isinstance(focus, int) and focus.id != self._root.id:
                if focus.id == window.id:
                    return True
                focus = focus.query_tree().parent
        return False

    def ask_to_close(self, window: Window) -> None:
        handle = self._x.create_resource_object("window", window.id)
        handle.send_event(self._message(handle, "WM_PROTOCOLS", self._x.get_atom("WM_DELETE_WINDOW")))
        self._flush()

    def _message(self, window: Any, kind: str, first: int) -> Any:
        return ClientMessage(
            window=window, client_type=self._x.get_atom(kind), data=(32, [first, 0, 0, 0, 0])
        )

    def pixels(self, box: Box) -> Image.Image:
        data = self._root.get_image(*box, X.ZPixmap, 0xFFFFFFFF).data
        return Image.frombytes("RGB", (box.width, box.height), data, "raw", "BGRX")

    # Mouse and keyboard

    def move(self, to: tuple[float, float]) -> None:
        xtest.fake_input(self._x, X.MotionNotify, x=round(to[0]), y=round(to[1]))
        self._flush()

    def button(self, name: str, down: bool) -> None:
        xtest.fake_input(self._x, X.ButtonPress if down else X.ButtonRelease, BUTTONS[name])
        self._flush()

    def click(self, at: tuple[float, float], button: str = "left", count: int = 1) -> None:
        """It goes as one piece, so that a busy machine cannot part the halves of a double click."""
        xtest.fake_input(self._x, X.MotionNotify, x=round(at[0]), y=round(at[1]))
        for kind in (X.ButtonPress, X.ButtonRelease) * count:
            xtest.fake_input(self._x, kind, BUTTONS[button])
        self._flush()

    def press(self, key: str) -> None:
        """`key` is spelt as in a capability, such as `Control+s`."""
        held, _, last = key[:-1].rpartition("+")
        with self._caps_lock_off(), self.holding(held.split("+") if held else ()):
            self._tap(_symbol(last + key[-1]), self._codes)

    @contextmanager
    def _caps_lock_off(self) -> Iterator[None]:
        """A user's keyboard may have it on, which would change a password unseen."""
        is_on = self._root.query_pointer().mask & X.LockMask
        codes = [*filter(None, self._x.get_modifier_mapping()[X.LockMapIndex])][:1] if is_on else []
        self._strike(codes)
        try:
            yield
        finally:
            self._strike(codes)
            self._flush()

    @contextmanager
    def holding(self, modifiers: Collection[str]) -> Iterator[None]:
        codes = [self._codes[_symbol(each)][0] for each in modifiers]
        for code in codes:
            xtest.fake_input(self._x, X.KeyPress, code)
        try:
            yield
        finally:
            for code in codes[::-1]:
                xtest.fake_input(self._x, X.KeyRelease, code)
            self._flush()

    def write(self, text: str) -> str:
        """Type text, and return the rest if it needs more keys than the keyboard has to spare. The program
        must have read these before the rest is typed, as the same keys then stand for other characters."""
        # The keys are known only as the first of a user's layouts has them.
        keys = {} if self._root.query_pointer().mask & _OTHER_LAYOUT else self._codes
        lacking = list(dict.fromkeys(each for each in text if _symbol(each) not in keys))
        lent = lacking[: len(self._spare)]
        end = text.index(lacking[len(lent)]) if 0 < len(lent) < len(lacking) else len(text)
        self._lend([*map(_symbol, lent)])
        with self._caps_lock_off():
            for character in text[:end]:
                self._tap(_symbol(character), keys)
        return text[end:]

    def _lend(self, symbols: Sequence[int]) -> None:
        """Put characters that the keyboard lacks on keys that it does not use."""
        if any(each not in self._lent for each in symbols):
            self._lent = dict(zip(symbols, self._spare, strict=False))
            for symbol, code in self._lent.items():
                self._x.change_keyboard_mapping(code, [(symbol, symbol)])

    def _tap(self, symbol: int, keys: Mapping[int, tuple[int, int]]) -> None:
        code, shifted = keys.get(symbol) or (self._lent.get(symbol, 0), 0)
        if symbol and code:
            self._strike([self._codes[_symbol("Shift")][0], code] if shifted else [code])

    def _strike(self, codes: Sequence[int]) -> None:
        for kind, order in ((X.KeyPress, codes), (X.KeyRelease, codes[::-1])):
            for each in order:
                xtest.fake_input(self._x, kind, each)

    def _flush(self) -> None:
        """The server has passed everything on once it answers. What it says of its own accord is dropped."""
        self._x.sync()
        while self._x.pending_events():
            self._x.next_event()


def _symbol(key: str) -> int:
    name = _KEYS.get(key, key.removeprefix("Arrow"))
    if len(name) != 1:
        return int(XK.string_to_keysym(name))
    return ord(name) if ord(name) < 0x100 else 0x1000000 + ord(name)


@contextmanager
def _authority(path: str | None) -> Iterator[None]:
    """The library takes a display's key only from the file that this variable names."""
    with _connecting:
        usual = os.environ.get("XAUTHORITY")
        os.environ.update({"XAUTHORITY": path} if path else {})
        try:
            yield
        finally:
            os.environ.pop("XAUTHORITY", None)
            os.environ.update({"XAUTHORITY": usual} if usual else {})
