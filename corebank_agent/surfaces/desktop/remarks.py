"""What a program shows of its own work: its messages, progress bars and spinners, and its open calls."""

from __future__ import annotations

import asyncio
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress

from Xlib.error import XError

from corebank_agent.screen.snapshot import FIELDS, PART, Node
from corebank_agent.screen.templates import Bindings, with_wildcards
from corebank_agent.surface.protocol import Remark
from corebank_agent.surfaces.desktop.atspi import Ref, State
from corebank_agent.surfaces.desktop.calls import unanswered_calls
from corebank_agent.surfaces.desktop.observer import Observer, Shown
from corebank_agent.surfaces.desktop.question import Question
from corebank_agent.surfaces.desktop.widgets import Widget, squeeze

_TRAILS_OFF = re.compile(r"[^\W\d].{0,80}(?:\.\.\.|…)")
_CALL = Remark("an unanswered call to a server", is_work=True)


class Remarks:
    def __init__(self, observer: Observer, usual: Iterable[str]) -> None:
        self._observer = observer
        self._usual = [*map(with_wildcards, usual)]
        self._standing: set[tuple[Ref, str]] = set()
        self._at_start: set[str] = set()

    def note_start(self) -> None:
        """What the first screen says is no remark on anything that a run has asked."""
        self._at_start = {text for shown in self._observer.shown for text in _messages(shown)}
        self.accept()

    def at_work(self) -> str | None:
        """A text such as "Searching...", in a window that is not behind a dialog."""
        showing = set(self._trailing_off())
        self._standing &= showing
        return min((text for _, text in showing - self._standing), default=None)

    def accept(self) -> None:
        """What shows now is no sign of work, for as long as it stays."""
        self._standing = set(self._trailing_off())

    async def all(self, question: Question, with_names: bool = True) -> list[Remark]:
        observer = self._observer
        in_front = [each for each in observer.shown if not each.frame.blocked]
        texts = [text for shown in in_front for text in _messages(shown) if text not in self._at_start]
        found = [Remark(text, is_message=True) for text in texts if with_names or not _is_a_name(text)]
        for widget in (each for shown in in_front for each in shown.root.within()):
            found += filter(None, [await self._sign_of_work(widget, question.pressed)])
        if question.asked_at is not None:
            pids, seconds = observer.program.pids(), time.monotonic() - question.began_at
            with suppress(OSError):  # some sandboxes do not give the counts
                found += [_CALL] * await asyncio.to_thread(unanswered_calls, pids, seconds)
        return [each for each in found if not self._is_usual(each.text)]

    def _is_usual(self, text: str) -> bool:
        return any(Bindings().matches(each, text) for each in self._usual)

    async def _sign_of_work(self, widget: Widget, pressed: Ref | None) -> Remark | None:
        desk = self._observer.desk
        if widget.role == "progress bar":
            names = ("MinimumValue", "CurrentValue", "MaximumValue")
            low, at, high = [await desk.bus.get(widget.ref, f"Value.{each}") or 0 for each in names]
            if low < high and not low < at < high and not widget.has(State.BUSY):
                return Remark("a full progress bar" if at >= high else "an empty progress bar")
            return Remark("a progress bar under way", is_work=True)
        if widget.role == "spinner" and widget.box.width > 0:
            with suppress(XError):  # it lies off the screen
                if desk.display.pixels(widget.box).getcolors(1):
                    return None  # one that has stopped keeps its place, and draws nothing
        if widget.role == "spinner" or widget.has(State.BUSY):
            return Remark("a busy indicator", is_work=True)
        if widget.ref == pressed and not widget.has(State.ENABLED, State.SENSITIVE):
            return Remark("the button that was pressed is disabled", is_work=True)
        return None

    def _trailing_off(self) -> Iterator[tuple[Ref, str]]:
        for shown in self._observer.shown:
            for ref, text in () if shown.frame.blocked else _labels(shown):
                if _TRAILS_OFF.fullmatch(text) and not self._is_usual(text):
                    yield ref, text


def _is_a_name(text: str) -> bool:
    """Such as "Ann Ek" or "Loan 1001"."""
    return " " in text and text.istitle()


def _messages(shown: Shown) -> Iterator[str]:
    """The texts that are neither a label nor the value beside one."""
    lines: dict[int, list[Node]] = {}
    for node in shown.frame.root.children:
        if not node.has(PART) and (node.name or node.role != "text"):
            lines.setdefault(node.row, []).append(node)
    for line in lines.values():
        is_a_pair = [each.role for each in line] == ["text", "text"]
        for before, node, after in zip([None, *line], line, [*line[1:], None], strict=False):
            is_a_label = node.name.endswith(":") or (after and after.role in FIELDS)
            is_a_value = before and before.role == "text" and before.name.endswith(":")
            paired = is_a_label or is_a_value or (is_a_pair and not node.extra.get("live"))
            if node.role == "text" and not paired and any(map(str.isalpha, node.name)):
                yield node.name


def _labels(shown: Shown) -> Iterator[tuple[Ref, str]]:
    """A log of several lines is left out, since it keeps its "Connecting..." for ever."""
    for node, widget in zip(shown.frame.nodes, shown.widgets, strict=True):
        if node.role == "text" and not node.has(PART) and widget.role in ("label", "status bar"):
            yield widget.ref, squeeze(widget.text or widget.name)
