"""What lies around a table, and how much of it has been read. Offsets are counted in rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from corebank_agent.screen.snapshot import Frame
from corebank_agent.surfaces.desktop.aiming import Aimer
from corebank_agent.surfaces.desktop.atspi import Ref
from corebank_agent.surfaces.desktop.observer import Observer
from corebank_agent.surfaces.desktop.tables import MOST_ROWS
from corebank_agent.surfaces.desktop.widgets import Widget

_FAR = 1_000_000
_PLAIN = {"next": False, "current": False, "inert": False, "icon": "", "script": "", "sends": []}


class Surroundings:
    def __init__(self, observer: Observer, aimer: Aimer) -> None:
        self._observer, self._aimer = observer, aimer
        self._ends_seen: dict[Ref, int] = {}

    async def of(self, frame: Frame, records: Sequence[int], near: Sequence[int]) -> dict[str, Any]:
        """`records` are the nodes of the list's header and of its first and last rows."""
        header, last = (self._observer.widget_of(frame.nodes[records[n]]) for n in (0, -1))
        table = last.parent if last.parent and last.parent.rows else None
        area = table.box if table else header.box.with_(last.box)
        for each in table.outward() if table else ():
            area = area.within(each.box) if each.role in ("viewport", "scroll pane") else area
        gaps = []
        for index in near:
            widget = self._observer.widget_of(frame.nodes[index])
            box = widget.box
            aside = box.right < area.x or box.x > area.right or widget.role in ("menu", "menu item", "tab")
            gaps.append(
                {"gap": _FAR if aside else max(0, box.y - area.bottom, area.y - box.bottom), **_PLAIN}
            )
        facts = {"declared": 0, "drawn": 0, "after": 0, "first": 0, "last": 0, "scroll": False, "near": gaps}
        if table and (rows := table.rows) and rows.cells:
            left = rows.count - rows.end
            # Until its last row has been in sight, a table may have more to fetch.
            ended = self._ends_seen.get(table.ref) == rows.count
            left = left or not (ended or await self._aimer.is_in_sight(rows.cells[-1][0]))
            place = {"at": rows.first, "first": rows.first, "last": rows.end - 1}
            facts["scroll"] = place | {"left": 2 * left, "height": MOST_ROWS, "own": True}
        return facts

    async def scroll(self, table: Widget | None, to: float) -> bool:
        """True if it went to the table's end, where the program may fetch more rows."""
        if table is None or table.rows is None:
            return False
        rows = table.rows
        if to_its_end := to > rows.first and rows.end == rows.count:
            await self._aimer.scroll_to_end(table)
            self._ends_seen[table.ref] = rows.count
        self._observer.first_rows[table.ref] = int(to)
        self._observer.distrust()
        return to_its_end
