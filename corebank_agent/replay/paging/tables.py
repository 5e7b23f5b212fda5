"""Reads a table to its end."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Any

from corebank_agent.capability.schema import OutputSpec, ReadTable, Step
from corebank_agent.capability.words import step_in_words
from corebank_agent.control.guarded_session import GuardedSession
from corebank_agent.errors import Stop
from corebank_agent.replay import sensitive
from corebank_agent.replay.paging.controls import PagerHints
from corebank_agent.replay.paging.list_reader import LeftTheList, ListReader
from corebank_agent.replay.paging.pager_actions import PagedList
from corebank_agent.replay.paging.usual_remarks import UsualRemarks
from corebank_agent.replay.paging.visible_rows import VisibleRows, incomplete
from corebank_agent.screen import empty, reading
from corebank_agent.screen.snapshot import Snapshot

See = Callable[[Callable[[Snapshot], Any]], Awaitable[tuple[Any, Snapshot]]]
"""Checks the settled screen and applies a function to it. Returns the result and the snapshot."""


@dataclass(frozen=True)
class Table:
    texts: list[dict[str, str]]
    truncated: bool
    count: int
    pages: ListReader | None


async def read_table(
    guarded: GuardedSession,
    step: Step,
    spec: OutputSpec,
    see: See,
    exploring: PagerHints | None,
    remarks: UsualRemarks,
) -> Table:
    action, bindings = step.action, guarded.context.bindings
    assert isinstance(action, ReadTable)

    def judge(snapshot: Snapshot) -> VisibleRows:
        if empty.is_left_out(action, snapshot, bindings):
            return VisibleRows(snapshot, [], [])
        grids = [grid for grid, _ in reading.find_grid(action, snapshot, bindings)]
        visible = VisibleRows(snapshot, grids, reading.table_texts(action, snapshot, bindings))
        for text, name in sensitive.cells(spec, visible.rows):
            guarded.ledger.redactor.add(text, name)
        return visible

    async def glance() -> VisibleRows:
        visible: VisibleRows = (await see(judge))[0]
        return visible

    async def look() -> VisibleRows:
        visible = await remarks.finished(guarded, step.id, glance)
        if not visible.grids:
            raise incomplete("the next page of the list", "no list at all")
        return visible

    def note(visible: VisibleRows, page: int, rows: int) -> None:
        reference = guarded.store(visible.snapshot)
        guarded.row("step", step=step.id, words=step_in_words(step), snapshot=reference)
        value = f"{rows} rows"
        guarded.row("read", step=step.id, output=action.output, snapshot=reference, page=page, value=value)

    first = await remarks.finished(guarded, step.id, glance)
    if not first.grids:
        note(first, 1, 0)
        return Table([], False, 1, None)
    pages = ListReader(
        guarded, PagedList(step.id, look, action.next, step.paging, step.sends, exploring), first
    )
    await pages.start()
    table = Table([], False, 0, pages)
    while True:
        note(pages.visible, pages.count, len(pages.rows) - len(table.texts))
        table = Table(list(pages.rows), False, pages.count, pages)
        try:
            turned = await pages.turn()
        except Stop as stop:
            if (
                stop.code != "table_incomplete"
                or isinstance(stop, LeftTheList)
                or table.count < spec.max_pages
            ):
                raise
            return replace(table, truncated=True)
        if not turned or pages.count > spec.max_pages:
            return replace(table, truncated=turned and len(pages.rows) > len(table.texts))
