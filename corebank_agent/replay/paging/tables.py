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
from corebank_agent.replay.paging.pages import Pages, Strayed
from corebank_agent.replay.paging.turner import Listing
from corebank_agent.replay.paging.ways import Exploring
from corebank_agent.replay.paging.windows import Window, incomplete
from corebank_agent.screen import empty, reading
from corebank_agent.screen.snapshot import Snapshot

See = Callable[[Callable[[Snapshot], Any]], Awaitable[tuple[Any, Snapshot]]]
"""Judges the settled screen, and gives the judgement and the snapshot."""


@dataclass(frozen=True)
class Table:
    texts: list[dict[str, str]]
    truncated: bool
    count: int
    pages: Pages | None


async def read_table(
    guarded: GuardedSession,
    step: Step,
    spec: OutputSpec,
    see: See,
    check: Callable[[Snapshot], Stop | None],
    exploring: Exploring | None = None,
) -> Table:
    """`check` says why a page is not of this record."""
    action, bindings = step.action, guarded.context.bindings
    assert isinstance(action, ReadTable)

    def judge(snapshot: Snapshot) -> Window:
        if stop := check(snapshot):
            raise stop
        if empty.is_left_out(action, snapshot, bindings):
            return Window(snapshot, [], [])
        grids = [grid for grid, _ in reading.find_grid(action, snapshot, bindings)]
        window = Window(snapshot, grids, reading.table_texts(action, snapshot, bindings))
        for text, name in sensitive.cells(spec, window.rows):
            guarded.ledger.redactor.add(text, name)
        return window

    async def look() -> Window:
        window: Window = (await see(judge))[0]
        if not window.grids:
            raise incomplete("the next page of the list", "no list at all")
        return window

    def note(window: Window, page: int, rows: int) -> None:
        reference = guarded.store(window.snapshot)
        guarded.row("step", step=step.id, words=step_in_words(step), snapshot=reference)
        guarded.row(
            "read", step=step.id, output=action.output, snapshot=reference, page=page, value=f"{rows} rows"
        )

    first, _ = await see(judge)
    if not first.grids:
        note(first, 1, 0)
        return Table([], False, 1, None)
    pages = Pages(guarded, Listing(step.id, look, action.next, step.paging, step.sends, exploring), first)
    await pages.start()
    table = Table([], False, 0, pages)
    while True:
        note(pages.window, pages.count, len(pages.rows) - len(table.texts))
        table = Table(list(pages.rows), False, pages.count, pages)
        try:
            turned = await pages.turn()
        except Stop as stop:
            if stop.code != "table_incomplete" or isinstance(stop, Strayed) or table.count < spec.max_pages:
                raise
            return replace(table, truncated=True)
        if not turned or pages.count > spec.max_pages:
            return replace(table, truncated=turned and len(pages.rows) > len(table.texts))
