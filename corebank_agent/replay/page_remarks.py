"""Stops a run when a page says something new beside an answer that rests on absence, or before a write."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from corebank_agent.capability.schema import Capability, Fill, ReadTable, Screen, Step, TextCheck
from corebank_agent.control.guarded_session import GuardedSession
from corebank_agent.errors import Stop
from corebank_agent.replay.paging.tables import Table
from corebank_agent.replay.step_inputs import inputs_of
from corebank_agent.screen import counters, remarks
from corebank_agent.screen.remarks import PageRemark
from corebank_agent.screen.sentences import shape
from corebank_agent.screen.snapshot import Frame, Node, Snapshot
from corebank_agent.screen.templates import with_wildcards
from corebank_agent.surface.protocol import USUAL_TEXTS


class PageRemarks:
    """A screen that was sealed without `remarks` is not checked."""

    def __init__(self, capability: Capability, guarded: GuardedSession) -> None:
        self._screens, self._bindings = capability.screens, guarded.context.bindings
        self._allowed = [*map(with_wildcards, guarded.session.deployment.usual_texts)]
        self._unasked: list[Frame] = []
        self._has_asked = False
        self._last_step = ""
        self._last_click: Snapshot | None = None
        self._clicked_on: Snapshot | None = None
        self.warnings: list[str] = []
        """The new sentences that did not stop the run, for the caller to see."""

    def before(self, step: Step, snapshot: Snapshot, node: Node | None, handed_back: bool) -> None:
        """Call before each action. A person who has `handed_back` the run has seen what the screen says."""
        # What shows before the first input is entered, such as a banner, says nothing of the record.
        self._has_asked |= bool(self._screen(step.screen).record)
        if not self._has_asked:
            self._unasked += snapshot.frames
            self._has_asked = isinstance(step.action, Fill) and bool(inputs_of(step.action.value))
        if step.id != self._last_step:  # a step may be begun twice, as after its approval
            self._clicked_on, self._last_step = self._last_click, step.id
        self._last_click = None if step.fills else snapshot
        if node and step.writes and not handed_back:
            found = remarks.before_a_write(node.frame, self._clicked_on)
            if new := self._new(step.screen, found):
                raise self._stop("unexpected_screen", "no new warning before the write", new)

    def check_value(self, step: Step, frame: Frame, text: str, is_a_number: bool) -> None:
        """A record may well have a warning of its own, so only a zero is doubted."""
        is_zero = counters.is_zero(text) and is_a_number
        new = self._new(step.screen, remarks.alarms_in([frame]), is_zero)
        if new and is_zero:
            raise self._stop("value_pending", f'no new warning beside "{text}"', new)
        self._warn(new)

    def check_outcome(self, code: str, name: str, snapshot: Snapshot) -> None:
        screen = self._screens[name]
        own = (each.text for each in (*screen.shows, *screen.record) if isinstance(each, TextCheck))
        if screen.remarks is not None:
            found = remarks.beside_an_outcome(screen, snapshot, self._bindings)
            if new := self._new(name, found, True, own):
                raise self._stop("unexpected_screen", f"only the outcome {code}", new)

    def check_table(self, step: Step, table: Table, snapshot: Snapshot) -> None:
        action, paging, rows = step.action, step.paging, len(table.texts)
        assert isinstance(action, ReadTable)
        if table.truncated or self._screen(step.screen).remarks is None:
            return
        if table.pages is None:
            found = remarks.alarms_in(snapshot.scope(action.scope.frame)[0])
        else:
            visible = table.pages.visible
            place = counters.ListPosition(1, 0, rows)
            if not visible.rows:
                # Until an example has shown how it says so, any plain sentence may say that there are none.
                may_lack_rows = bool(rows) or bool(paging and paging.seen_empty)
            else:
                # A list that is shorter than one which was whole has not been cut at a limit.
                may_lack_rows = table.count == 1 and rows >= (paging.rows if paging else 0)
            last = visible.records[-1][-1] if visible.records and table.count == 1 else None
            found = [
                each
                for each in remarks.beside_a_list(visible.grids)
                if each.alarming or may_lack_rows or (last and _is_a_later_row(each.node, last))
                if not counters.counter(each.text, place, ())
                if rows or not counters.COUNTS_NONE.search(each.text)
            ]
        if new := self._new(step.screen, found, not rows, filter(None, [action.absent])):
            raise self._stop("table_incomplete", f"nothing new beside the list's {rows} rows", new)
        if table.pages and not rows:
            self._warn(self._new(step.screen, remarks.beside_a_list(table.pages.visible.grids)))

    def _warn(self, new: PageRemark | None) -> None:
        warning = new and f'The page also said "{new.text[:300]}", which discovery did not see.'
        self.warnings += [warning] if warning and warning not in self.warnings else []

    def _new(
        self, screen: str | None, found: Sequence[PageRemark], is_empty: bool = False, own: Iterable[str] = ()
    ) -> PageRemark | None:
        """An alarm on every page may still be why an answer `is_empty`."""
        usual = self._screen(screen).remarks
        if usual is None or not found:
            return None
        locale = self._bindings.locale
        standing = {shape(each.text, locale) for frame in self._unasked for each in remarks.remarks_in(frame)}
        told = [e for e in found if (is_empty and e.alarming) or shape(e.text, locale) not in standing]
        return next(iter(remarks.unusual(told, [*usual, *own, *self._allowed], self._bindings)), None)

    def _screen(self, name: str | None) -> Screen:
        return self._screens[name] if name else Screen()

    def _stop(self, code: str, wanted: str, new: PageRemark) -> Stop:
        return Stop(code, wanted, f'"{new.text[:300]}", which discovery did not see', USUAL_TEXTS)


def _is_a_later_row(node: Node, cell: Node) -> bool:
    """As the error is that a server prints in the middle of a table."""
    table = cell.parent
    return table is not None and table.role == "table" and table in node.outward() and node.index > cell.index
