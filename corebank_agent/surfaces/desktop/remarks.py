"""What a program says of its own work, which is all that shows of its calls to a server."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from corebank_agent.screen.snapshot import PART, Frame
from corebank_agent.screen.templates import normalize
from corebank_agent.surfaces.desktop.atspi import Ref
from corebank_agent.surfaces.desktop.observer import Observer, Shown
from corebank_agent.surfaces.desktop.widgets import squeeze

ADVICE = "If the program says so when all is well, add the text to the deployment's `usual_texts`."
_TRAILS_OFF = re.compile(r"[^\W\d].{0,80}(?:\.\.\.|…)")
_COUNTS_NONE = re.compile(r"(?<!\S)0 [^\W\d]")


class Remarks:
    def __init__(self, observer: Observer, usual: Iterable[str]) -> None:
        self._observer, self._usual = observer, set(map(normalize, usual))
        self._standing: set[tuple[Ref, str]] = set()

    def at_work(self) -> str | None:
        """A text such as "Searching...", in a window that is not behind a dialog."""
        showing = set(self._trailing_off())
        self._standing &= showing
        return min((text for _, text in showing - self._standing), default=None)

    def accept(self) -> None:
        """What shows now is no sign of work, for as long as it stays."""
        self._standing = set(self._trailing_off())

    def news_in(self, frame: Frame) -> str | None:
        """A message that the window did not have when it came up. A value beside its label is none."""
        shown = next(each for each in self._observer.shown if each.frame is frame)
        in_line = Counter(node.row for node in frame.root.children if node.name or node.role != "text")
        for node in frame.root.children:
            text = node.name
            is_message = node.role == "text" and (in_line[node.row] == 1 or node.extra.get("live"))
            is_new = text not in shown.first_texts and normalize(text) not in self._usual
            if is_message and is_new and any(map(str.isalpha, text)) and not _COUNTS_NONE.search(text):
                return text
        return None

    def _trailing_off(self) -> Iterator[tuple[Ref, str]]:
        for shown in self._observer.shown:
            for ref, text in () if shown.frame.blocked else _labels(shown):
                if _TRAILS_OFF.fullmatch(text) and normalize(text) not in self._usual:
                    yield ref, text


def _labels(shown: Shown) -> Iterator[tuple[Ref, str]]:
    """A log of several lines is left out, since it keeps its "Connecting..." for ever."""
    for node, widget in zip(shown.frame.nodes, shown.widgets, strict=True):
        if node.role == "text" and not node.has(PART) and widget.role in ("label", "status bar"):
            yield widget.ref, squeeze(widget.text or widget.name)
