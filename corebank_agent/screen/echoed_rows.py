"""Compares what was entered with the lines of a list on the confirmation."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from corebank_agent.capability.confirmation import EchoedRows
from corebank_agent.capability.schema import InputSpec
from corebank_agent.errors import Stop
from corebank_agent.screen import echoes, layout
from corebank_agent.screen.carried import SHORTEST_TELLING
from corebank_agent.screen.entered_rows import row_bindings, with_totals
from corebank_agent.screen.grids import Grid
from corebank_agent.screen.places import grids
from corebank_agent.screen.records import kind
from corebank_agent.screen.sentences import RunHistory
from corebank_agent.screen.snapshot import Snapshot
from corebank_agent.screen.templates import Bindings
from corebank_agent.screen.wording import listed

Line = Mapping[str, str]


def summed_up(name: str, of: str, bindings: Bindings) -> Bindings:
    """The bindings, with the number of a table's rows or with their total in the table's place."""
    if of == "total":
        return with_totals(bindings)
    count = str(len(row_bindings(name, bindings)))
    specs = {**bindings.specs, name: InputSpec(type="integer")}
    return replace(bindings, inputs={**bindings.inputs, name: count}, specs=specs)


def echoed_in(after: Snapshot, known: RunHistory) -> Iterator[EchoedRows]:
    """Each new list that has a line for every row of a table, or one line with several of the inputs."""
    bindings, earlier = known.bindings, _texts(known)
    old = {frame for screen in known.screens for frame in screen.frames}
    lists = [grid for frame in after.frames if frame not in old for grid in grids(frame)]
    yield from filter(None, (_own_line(_lines(grid), bindings) for grid in lists))
    for name in (name for name in bindings.inputs if bindings.type_of(name) == "table"):
        rows = row_bindings(name, bindings)
        for grid in lists:
            lines = _lines(grid)
            columns = {
                column: header
                for column in (rows[0].inputs if rows and lines else ())
                for header in lines[0]
                if None not in _paired(rows, lines, {column: header})
            }
            own = [each for each in _paired(rows, lines, columns) if each]
            if columns and len(own) == len(rows):
                # A new word that every line has, such as "Saved", is its result.
                results = {
                    header: text
                    for header, text in own[0].items()
                    if header not in columns.values() and text not in earlier and header not in earlier
                    if len(own) > 1 and all(each[header] == text for each in own)
                    if any(kind(cell) == "words" for cell in grid.table.frame.named(text))
                }
                yield EchoedRows(input=name, columns=columns, results=results)


def _own_line(lines: Sequence[Line], bindings: Bindings) -> EchoedRows | None:
    telling = [name for name, value in bindings.inputs.items() if len(value) >= SHORTEST_TELLING]
    shown = [
        {name: header for name in telling for header, text in line.items() if bindings.is_input(name, text)}
        for line in lines
    ]
    columns = max(shown, key=len, default={})
    key = next((name for name in columns if sum(name in each for each in shown) == 1), None)
    fits = key and len(lines) > 1 and len(set(columns.values())) == len(columns) > 1
    return EchoedRows(columns=columns, key=key) if fits and bindings.type_of(key or "") == "string" else None


def mismatch(echoed: EchoedRows, after: Snapshot, known: RunHistory) -> Stop | None:
    bindings, headers = known.bindings, {*echoed.columns.values(), *echoed.results}
    if (echoed.input or echoed.key) not in bindings.inputs:
        return None
    found = (line for frame in after.frames for grid in grids(frame) for line in _lines(grid))
    lines = [each for each in found if headers <= each.keys()]
    if key := echoed.key:
        # The line may be on another page of the list, so only one that differs counts against the write.
        lines = [each for each in lines if bindings.is_input(key, each[echoed.columns[key]])]
        if lines and _paired([bindings], lines, echoed.columns) == [None]:
            wanted = listed(bindings.inputs[name] for name in echoed.columns if name in bindings.inputs)
            return Stop("effect_unconfirmed", f"a line with {wanted}", listed(lines[0].values()))
        return None
    rows = row_bindings(echoed.input or "", bindings)
    sound = [each for each in lines if echoed.results.items() <= each.items()]
    for row, line in zip(rows, _paired(rows, sound, echoed.columns), strict=True):
        if line is None:
            wanted = listed([*row.inputs.values(), *echoed.results.values()])
            (other,) = _paired([row], [each for each in lines if each not in sound], echoed.columns)
            shown = listed(other.values()) if other else "no such line"
            return Stop("effect_unconfirmed", f"a line with {wanted} on the confirmation", shown)
    return None


def _texts(known: RunHistory) -> set[str]:
    return {text for screen in known.screens for node in screen.nodes() for text in (node.name, node.value)}


def _lines(grid: Grid) -> list[Line]:
    headers = [grid.header_text(each) for each in grid.headers()]
    texts = (
        [layout.slot_text(each) if each else "" for each in row] for row in grid.by_header(grid.records())
    )
    return [dict(zip(headers, row, strict=True)) for row in texts]


def _paired(rows: Sequence[Bindings], lines: Sequence[Line], columns: Mapping[str, str]) -> list[Line | None]:
    """A line of its own for each row. Exact matches choose first, so "Ink" does not take "Red Ink"."""
    left, found = list(lines), list[Line | None]([None] * len(rows))
    for agrees in (echoes.is_just, echoes.holds):
        for n in sorted(range(len(rows)), key=lambda n: -len(rows[n].inputs)):
            given = [(column, header) for column, header in columns.items() if column in rows[n].inputs]
            fitting = (each for each in left if all(agrees(c, each[h], rows[n]) for c, h in given))
            if found[n] is None and (line := next(fitting, None)) is not None:
                found[n] = left.pop(left.index(line))
    return found
