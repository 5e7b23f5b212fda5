"""Tells a value that answers a run's question from one that still belongs to the record before."""

from __future__ import annotations

from corebank_agent.screen.templates import Bindings
from corebank_agent.surfaces.desktop.atspi import Ref, State
from corebank_agent.surfaces.desktop.observer import Observer
from corebank_agent.surfaces.desktop.widgets import Widget

UNANSWERED = 10
"""How many times the deployment's `quiet_seconds` a program is given that shows no answer."""


class OldValues:
    """A program fills a pane part by part, and says nothing when it sets a value to what it was."""

    def __init__(self, observer: Observer) -> None:
        self._observer = observer
        self._before_the_run: dict[Ref, str] | None = None
        self._before: dict[Ref, str] = {}
        self._windows: set[Ref] = set()
        self._used: Ref | None = None

    def note_question(self, used: Widget) -> None:
        observer = self._observer
        self._before, self._used = dict(observer.last_texts), used.ref
        self._before_the_run = self._before if self._before_the_run is None else self._before_the_run
        self._windows = {each.root.ref for each in observer.shown}
        observer.set_anew.clear()

    def _others_changed(self) -> bool:
        now = (each for each in self._observer.widgets() if each.ref in self._observer.last_texts)
        return any(each.ref != self._used and self._before.get(each.ref) != each.shows for each in now)

    def patience(self, value: Widget, changed_tabs: bool, bindings: Bindings) -> int:
        """How many times `quiet_seconds` it must stand before it is read. 0 if it came after the question."""
        observer, ref, text = self._observer, value.ref, value.shows
        if self._before_the_run is None or ref in observer.set_anew or ref in observer.left_over:
            return 0
        if ref not in self._before:
            return int(changed_tabs and value.role != "cell" and value.window.ref in self._windows)
        if self._before[ref] != text:
            return 0
        if self._others_changed() and not self._came_with_the_record(value, bindings):
            return UNANSWERED if any(map(str.isdigit, text)) else 1  # records often share a word
        return UNANSWERED if self._before_the_run.get(ref) == text else 1

    def _came_with_the_record(self, value: Widget, bindings: Bindings) -> bool:
        """Whether every input has been on show for as long as the value has."""
        first = self._before_the_run or {}
        then = first if first.get(value.ref) == value.shows else self._before
        fixed = (each for each in self._observer.widgets() if not each.has(State.EDITABLE))
        texts = [each.shows for each in fixed if then.get(each.ref) == each.shows]
        return bool(bindings.inputs) and {*bindings.inputs} <= {*map(bindings.input_of, texts)}
