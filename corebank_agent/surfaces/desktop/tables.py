"""Reads a table by its rows and columns, whether or not they are scrolled into sight."""

from __future__ import annotations

import asyncio
from typing import NamedTuple

from corebank_agent.surfaces.desktop.atspi import Bus, Ref, refs
from corebank_agent.surfaces.desktop.widgets import Rows, Widget, box_in, squeeze, states_in

MOST_ROWS = 500  # at a time. A longer table is read in parts, as a list that scrolls is
MOST_COLUMNS = 100
_ROWS_AT_ONCE = 50
_LEADING = 3  # the columns in which a row may have its arrow to unfold it


class _Column(NamedTuple):
    number: int
    in_parts: bool
    """Its cells are drawn in parts, such as an icon and a text."""
    may_tick: bool


async def read_rows(bus: Bus, table: Widget, first: int) -> Rows:
    count, width = await asyncio.gather(*(bus.get(table.ref, f"Table.{n}") for n in ("NRows", "NColumns")))
    count, columns = max(count or 0, 0), range(min(width or 0, MOST_COLUMNS))
    first = max(min(first, count - MOST_ROWS), 0)
    end = min(first + MOST_ROWS, count)
    # One at a time, since a toolkit may use one object for every header, and give it the latest one's name.
    headers = [await _header(bus, table, column) for column in columns]
    # A column that is hidden keeps its place, with no width.
    drawn = [column for column in columns if headers[column].box.width > 0]
    shown = drawn or list(columns)
    kinds = await asyncio.gather(*(_column(bus, table, first, column) for column in shown if count))
    cells: list[list[Widget]] = []
    for start in range(first, end, _ROWS_AT_ONCE) if shown else ():
        rows = range(start, min(start + _ROWS_AT_ONCE, end))
        cells += filter(None, await asyncio.gather(*(_row(bus, table, row, kinds) for row in rows)))
    heads = [headers[column] for column in shown]
    named = any(each.name for each in heads) and (drawn or len(heads) > 1)
    return Rows(heads if named else [], cells, first, end, count)


async def _header(bus: Bus, table: Widget, column: int) -> Widget:
    found = refs([await bus.call(table.ref, "Table.GetColumnHeader", "i", column)])
    header = Widget(found[0] if found else table.ref, "header", table)
    if found:
        extents = bus.call(header.ref, "Component.GetExtents", "u", 0)
        header.name, header.box = squeeze(await bus.get(header.ref, "Accessible.Name")), box_in(await extents)
    else:  # as when the table has no rows
        header.name = squeeze(await bus.call(table.ref, "Table.GetColumnDescription", "i", column))
    return header


async def _column(bus: Bus, table: Widget, row: int, column: int) -> _Column:
    """What one of its cells shows of them all, which spares a long table many calls."""
    for cell in refs([await bus.call(table.ref, "Table.GetAccessibleAt", "ii", row, column)]):
        offered, parts = await asyncio.gather(bus.call(cell, "Accessible.GetInterfaces"), bus.children(cell))
        return _Column(column, bool(parts), not parts and "org.a11y.atspi.Text" not in (offered or ()))
    return _Column(column, False, True)


async def _row(bus: Bus, table: Widget, row: int, columns: list[_Column]) -> list[Widget]:
    """No cells for a row that a filter has hidden, which keeps its place with no height."""
    cells = await asyncio.gather(*(_cell(bus, table, row, each) for each in columns))
    extents = await bus.call(cells[0].ref, "Component.GetExtents", "u", 0)
    cells[0].box = box_in(extents)
    return [] if extents and cells[0].box.height == 0 else cells


async def _cell(bus: Bus, table: Widget, row: int, column: _Column) -> Widget:
    found = refs([await bus.call(table.ref, "Table.GetAccessibleAt", "ii", row, column.number)])
    if not found:
        return Widget((table.ref[0], "/"), "cell", table)
    cell = Widget(found[0], "cell", table)
    cell.name = await name_of(bus, cell.ref)
    if column.number < _LEADING if cell.name else column.may_tick:
        cell.states = states_in(await bus.call(cell.ref, "Accessible.GetState"))
    if column.in_parts and not cell.name:
        parts = await bus.children(cell.ref)
        cell.children = [Widget(each, "cell", cell) for each in parts]
        cell.name = squeeze(" ".join(await asyncio.gather(*(name_of(bus, each) for each in parts))))
    return cell


async def name_of(bus: Bus, ref: Ref) -> str:
    return squeeze(await bus.get(ref, "Accessible.Name"))
