"""Renders a screen for a planner as roles, names, states and ids, with no markup or coordinates."""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Iterator, Mapping
from itertools import groupby
from typing import Any

from corebank_agent.screen import layout
from corebank_agent.screen.grids import Grid, grids_in
from corebank_agent.screen.icons import icon_words
from corebank_agent.screen.places import places
from corebank_agent.screen.snapshot import (
    CHECKED,
    CONTROLS,
    DISABLED,
    FIELDS,
    HEADER,
    OPENS_ON_HOVER,
    PART,
    PASSWORD,
    READONLY,
    REQUIRED,
    STRONG,
    Frame,
    Node,
    Snapshot,
)

LONGEST_TEXT = 160
MOST_OPTIONS = 12
CHARACTERS_PER_TOKEN = 3
_LEFT_OUT = "\0"
STATES = {
    DISABLED: "disabled",
    CHECKED: "checked",
    READONLY: "readonly",
    REQUIRED: "required",
    PASSWORD: "password",
    OPENS_ON_HOVER: "has a menu",
}


def quoted(text: str) -> str:
    """Page text is always in quotes, so that it cannot pass for a line of the view."""
    return json.dumps(
        text if len(text) <= LONGEST_TEXT else text[: LONGEST_TEXT - 1] + "…", ensure_ascii=False
    )


class View:
    def __init__(self, snapshot: Snapshot, redact: Callable[[str], str] = str) -> None:
        self.snapshot = snapshot
        self._redact = redact
        self._first: dict[Frame, int] = {}
        count = 1
        for frame in snapshot.frames:
            self._first[frame] = count
            count += len(frame.data)

    def _quoted(self, text: str) -> str:
        """Redacted before it is cut short, since half of a secret is not recognised afterwards."""
        return quoted(self._redact(text) if len(text) > LONGEST_TEXT else text)

    def id_of(self, node: Node) -> str:
        return f"n{self._first[node.frame] + node.index}"

    def node(self, node_id: str) -> Node | None:
        number = int(node_id[1:]) if node_id[:1] == "n" and node_id[1:].isdecimal() else 0
        for frame, first in self._first.items():
            if 0 <= number - first < len(frame.data):
                return frame.nodes[number - first]
        return None

    def lines(self, left_out: Collection[Node] = (), last_first: bool = False) -> list[str]:
        """`left_out` are links of a menu, which are only counted."""
        lines = []
        for frame in self.snapshot.frames[:: -1 if last_first else 1]:
            # A window's title is often all that says what it is for, or whose record it shows.
            named = f"frame {self._quoted(frame.name)}"
            named += f" titled {self._quoted(frame.title)}" if frame.is_desktop and frame.title else ""
            if frame.blocked:
                lines.append(f"{named} (behind a dialog)")
            elif frame.data or frame.tools or frame.status != 200:
                status = f" HTTP {frame.status or 'no answer'}" if frame.status != 200 else ""
                lines.append(named + status)
                lines += [self._tool(tool) for tool in frame.tools]
                for row in frame.activity:
                    said = (row.get(key) for key in ("actor", "action", "invocation", "effect", "reason"))
                    lines.append(f" activity {self._quoted(' '.join(str(each) for each in said if each))}")
                for skipped, group in groupby(self._frame(frame, left_out), _LEFT_OUT.__eq__):
                    run = list(group)
                    lines += [f" (unchanged menu: {len(run)} more, which `look` shows)"] if skipped else run
        return lines

    def pages(self, tokens: int, left_out: Collection[Node] = ()) -> list[str]:
        """The view in parts of about that many tokens. A window that has just come up is on the first."""
        pages: list[list[str]] = [[]]
        room = tokens * CHARACTERS_PER_TOKEN
        for line in self.lines(left_out, last_first=self.snapshot.is_desktop):
            if len(line) > room and pages[-1]:
                pages.append([])
                room = tokens * CHARACTERS_PER_TOKEN
            pages[-1].append(line)
            room -= len(line) + 1
        return ["\n".join(page) for page in pages]

    def _tool(self, tool: Mapping[str, Any]) -> str:
        properties = tool["inputSchema"].get("properties", {})
        arguments = ", ".join(
            f"{self._quoted(name)}: {self._quoted(str(schema.get('type', 'any')))}"
            for name, schema in properties.items()
        )
        return (
            f" tool {self._quoted(tool['name'])}({arguments}) {self._quoted(tool.get('description') or '')}"
        )

    def _frame(self, frame: Frame, left_out: Collection[Node]) -> Iterator[str]:
        labelled = {place.slot: place for place in places(frame)}
        said = {place.label for place in labelled.values()}
        said |= {label[1] for node in frame.nodes if node.role in FIELDS and (label := layout.label_of(node))}
        regions: list[str] = []

        def walk(parent: Node) -> Iterator[str]:
            in_grids = {row: grid for grid in grids_in(parent) for row in (grid.top, *grid.rows())}
            shown: set[int] = set()
            for row, cells in enumerate(layout.rows_of(parent).rows):
                cells = [cell for cell in cells if cell.row == row]
                if row in shown:
                    continue
                if grid := in_grids.get(row):
                    rows = range(row, row + (1 + grid.more if row == grid.top else grid.lines))
                    whole = (
                        cells if len(rows) == 1 else [each for each in grid.cells(row) if each.row in rows]
                    )
                    if not any(each.role == "table" for cell in whole for each in cell.within()):
                        shown.update(rows)
                        yield from filter(None, [self._grid_row(grid, row, whole)])
                        continue
                if is_record(parent, cells):
                    yield from filter(None, [self._row(cells)])
                    continue
                for cell in cells:
                    yield from one(cell)

        def is_record(parent: Node, cells: list[Node]) -> bool:
            """A row of plain cells in a table whose header, if it has one, was not recognised."""
            within = [each for cell in cells for each in cell.within()]
            return (
                parent.role == "table"
                and sum(bool(cell.name) for cell in cells) > 2
                and not any(each.role in (*FIELDS, "table", "heading") or each in left_out for each in within)
                and not any(cell in said and cell.name.endswith(":") for cell in cells)
                and not any(cell in said and cell.has(STRONG | HEADER) for cell in cells)
                and all(child.row == 0 for cell in cells for child in cell.children)
            )

        def one(node: Node) -> Iterator[str]:
            for name in node.extra.get("regions", ())[:1]:
                if [name] != regions[-1:]:
                    regions.append(name)
                    yield f" section {self._quoted(name)}"
            plain = not any(node.find(*CONTROLS, "table"))
            if node.role in CONTROLS:
                yield _LEFT_OUT if node in left_out else " " + self.control(node)
            elif node in labelled and not layout.holds_field(node) and (plain or node.name):
                label, text = labelled[node].label_text, layout.slot_text(node)
                yield f" {self.id_of(node)} {self._quoted(label)}: {self._quoted(text)}"
                yield from (" " + self.control(each) for each in node.find(*CONTROLS))
            elif node.children and not (plain and node.role == "heading"):
                if all(child.has(PART) for child in node.children) and not said.intersection(node.children):
                    yield f" {self.id_of(node)} text {self._quoted(node.name)}"
                elif not (plain and node in said):
                    if node.role == "heading" and len(node.children) > 1:
                        yield f" {self.id_of(node)} heading {self._quoted(node.name)}"
                    yield from walk(node)
            elif node.name and node not in said and any(map(str.isalnum, node.name)):
                kind = "heading" if layout.is_title(node) else "text"
                yield f" {self.id_of(node)} {kind} {self._quoted(node.name)}{_takes([node])}"

        if frame.nodes:
            yield from walk(frame.root)

    def _grid_row(self, grid: Grid, row: int, cells: list[Node]) -> str:
        if row == grid.top:
            names = " | ".join(self._quoted(grid.header_text(cell)) for cell in grid.headers())
            return f" {self.id_of(grid.headers()[0])} table: {names}"
        # A spacer has no header, and would put the cells after it under the wrong ones.
        return self._row(
            [
                cell
                for cell in cells
                if grid.header_over(cell) or not layout.is_blank(cell) or any(cell.find("button"))
            ]
        )

    def _row(self, cells: list[Node]) -> str:
        parts = []
        for cell in cells:
            controls = list(cell.find(*CONTROLS))
            if controls or cell.name:
                whole = cell.name and all(each.name != cell.name for each in controls)
                own = [f"{self.id_of(cell)} {self._quoted(cell.name)}"] if whole else []
                parts.append(" ".join([*own, *map(self.control, controls)]))
            else:
                parts.append("-")
        return "  row: " + " | ".join(parts) + _takes(cells) if set(parts) - {"-"} else ""

    def control(self, node: Node) -> str:
        line = f"{self.id_of(node)} {node.role} {self._quoted(layout.name_of(node))}"
        if "marks" in node.extra:
            line += f" icon {self._quoted(icon_words(node))}"
        if node.value:
            line += f" = {self._quoted(node.value)}"
        if options := [each for each in node.extra.get("options", ()) if each]:
            more = f", +{len(options) - MOST_OPTIONS}" if len(options) > MOST_OPTIONS else ""
            line += f" of [{', '.join(map(self._quoted, options[:MOST_OPTIONS]))}{more}]"
        if "tool" in node.extra:
            line += f" runs {self._quoted(node.extra['tool'])}"
        states = [word for flag, word in STATES.items() if node.has(flag)]
        if "expanded" in node.extra:
            states.append("expanded" if node.extra["expanded"] else "collapsed")
        states += ["selected"] * ("selected" in node.extra)
        return (f"{line} ({', '.join(states)})" if states else line) + _takes([node])


def _takes(nodes: list[Node]) -> str:
    """The gestures, other than a click, that these nodes are known to take."""
    gestures = dict.fromkeys(each for node in nodes for each in node.extra.get("takes", ()))
    return f" (takes {', '.join(gestures)})" if gestures else ""
