"""What a run last asked of a program, and whether the program has shown any answer to it."""

from __future__ import annotations

import re
import time

from corebank_agent.screen.counters import COUNTS_NONE, is_zero
from corebank_agent.screen.templates import Bindings
from corebank_agent.surfaces.desktop.atspi import Ref
from corebank_agent.surfaces.desktop.observer import Observer
from corebank_agent.surfaces.desktop.old_values import OldValues
from corebank_agent.surfaces.desktop.tables import name_of
from corebank_agent.surfaces.desktop.widgets import Widget, squeeze

_TIME_OF_DAY = re.compile(r"\d+:\d\d(:\d\d)?")
_ROWS = ("cell", "item")


class Question:
    """Each value that is entered and each row that is picked asks anew. So does a button, unless what was
    entered has changed a table by itself. A tab or a menu only leads to where the answer is."""

    def __init__(self, observer: Observer) -> None:
        self._observer = observer
        self.asked_at: float | None = None
        self.began_at = 0.0
        self.pressed: Ref | None = None
        self._texts: dict[Ref, str] = {}
        self._tables: dict[Ref, object] = {}
        self._changed_tabs = self.list_was_read = self.wrote = False
        self._old_values = OldValues(observer)

    def note(self, kind: str, widget: Widget, writes: bool) -> None:
        """Call just before a gesture on this widget."""
        self._changed_tabs |= widget.role == "tab"
        self.wrote |= writes
        if kind in ("hover", "leave", "expand") or widget.role in ("tab", "menu"):
            return
        self.pressed = widget.ref if widget.role == "button" else None
        enters = kind in ("type", "select", "check") or widget.role in _ROWS
        tables = self._tables_now()
        filtered = any(self._tables.get(ref, rows) != rows for ref, rows in tables.items())
        if enters or self.asked_at is None or self.list_was_read or not filtered:
            self._texts, self._tables = self._texts_now(), tables
            self._changed_tabs = self.list_was_read = False
            self._old_values.note_question(widget)
        self.began_at = time.monotonic() if self.asked_at is None else self.began_at
        self.asked_at = time.monotonic()

    def patience(self, value: Widget, bindings: Bindings) -> int:
        """How many times `quiet_seconds` a value must stand. A write leaves most values as they were."""
        if self.wrote or self.asked_at is None:
            return 0
        may_stand_in = is_zero(value.shows) and value.role != "cell"
        return max(self._old_values.patience(value, self._changed_tabs, bindings), may_stand_in)

    async def is_answered(self, table: Ref | None) -> bool:
        """Whether the table has other rows than before, or a new text counts none. An empty table is no
        answer, since a program may clear it, or show the rest of the record, long before the rows come.
        Where the list is no table, any new text is the answer."""
        if self.asked_at is None:
            return True
        now = next((each for each in self._observer.widgets() if each.ref == table), None)
        if now and now.rows and now.rows.count and self._tables.get(now.ref) != _content(now):
            return True
        texts = self._texts_now()
        for ref in self._texts.keys() - texts.keys() if self._changed_tabs else ():
            hidden = _TIME_OF_DAY.sub("", await name_of(self._observer.desk.bus, ref))
            texts[ref] = "" if hidden in self._texts.values() else hidden  # a blank may take its label's name
        news = [text for ref, text in texts.items() if text and self._texts.get(ref) != text]
        return bool(news) if table is None else any(map(COUNTS_NONE.search, news))

    def _texts_now(self) -> dict[Ref, str]:
        labels = (each for each in self._observer.widgets() if each.role in ("label", "status bar"))
        return {each.ref: _TIME_OF_DAY.sub("", squeeze(each.name or each.text)) for each in labels}

    def _tables_now(self) -> dict[Ref, object]:
        return {each.ref: _content(each) for each in self._observer.widgets() if each.rows}


def _content(table: Widget) -> object:
    assert table.rows is not None
    return table.rows.count, [[cell.name for cell in cells] for cells in table.rows.cells]
