"""Compares a list on the screen with the table that is entered in it, and with what it held before."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property

from corebank_agent.capability.input_tables import columns, rows_of
from corebank_agent.capability.schema import EnterRows
from corebank_agent.errors import Stop
from corebank_agent.screen import layout
from corebank_agent.screen.entry_lists import Line, find_lines, is_nothing
from corebank_agent.screen.snapshot import CHECKED, Node, Snapshot
from corebank_agent.screen.templates import Bindings, normalize
from corebank_agent.screen.wording import listed

NOT_SENT = "The form was not sent."


def row_bindings(name: str, bindings: Bindings) -> list[Bindings]:
    """Each row of a table, as if its cells were a run's inputs."""
    specs = columns(bindings.specs[name])
    return [replace(bindings, inputs=row, specs=specs) for row in rows_of(bindings.inputs.get(name, ""))]


def with_totals(bindings: Bindings) -> Bindings:
    """For a read-back, a table with one column of money stands for its total, which lists of bills show."""
    inputs, specs = dict(bindings.inputs), dict(bindings.specs)
    for name, value in bindings.inputs.items():
        money = [(each, spec) for each, spec in columns(specs[name]).items() if spec.type == "money"]
        if len(money) == 1 and (total := sum(Decimal(row.get(money[0][0], 0)) for row in rows_of(value))):
            inputs[name], specs[name] = f"{total:f}", money[0][1]
    return replace(bindings, inputs=inputs, specs=specs)


@dataclass
class Progress:
    """`placed` has the line of each row that the list holds, by the row's place in the table."""

    lines: list[Line]
    placed: dict[int, Line] = field(default_factory=dict)
    blank: list[Line] = field(default_factory=list)
    strays: list[Line] = field(default_factory=list)
    """Lines that are neither blank, nor saved, nor one of the rows."""


@dataclass
class ListEntry:
    """A table, and the list that it goes into. `before` is the screen before any row was entered."""

    action: EnterRows
    bindings: Bindings
    before: Snapshot
    placed: Mapping[int, Line] = field(default_factory=dict)
    """Where the rows were when the list was last checked."""

    @cached_property
    def rows(self) -> list[Bindings]:
        return row_bindings(self.action.input, self.bindings)

    @cached_property
    def saved(self) -> list[Line]:
        """What the list held before, in fields or as text."""
        action = self.action
        lines = find_lines(action, self.before, self.bindings)
        return [line for line in lines if action.keys or not (line.takes(action) and line.is_blank(action))]

    def lines(self, snapshot: Snapshot) -> list[Line]:
        return [line for line in find_lines(self.action, snapshot, self.bindings) if line.takes(self.action)]

    def shows(self, row: Bindings, column: str, text: str) -> bool:
        template = self.action.shows.get(column) or self.action.picks.get(column) or f"{{{column}}}"
        return row.matches(template, text)

    def holds(self, line: Line, row: Bindings, column: str) -> bool:
        """Whether the line has the row's cell. What the row leaves blank is the application's to fill."""
        if column not in row.inputs:
            return True
        if row.specs[column].type == "boolean" and (box := line.field(column)) and box.role == "checkbox":
            return box.has(CHECKED) == (row.inputs[column] == "true")
        return self.shows(row, column, _shown(line, column)) or row.is_input(column, _shown(line, column))

    def progress(self, snapshot: Snapshot) -> Progress:
        """Raises `Stop` if a saved line has changed, or if a row's key is not in the list once."""
        found = Progress(self.lines(snapshot))
        if self.action.keys:
            return self._by_key(found)
        found.blank = [line for line in found.lines if line.is_blank(self.action)]
        if self.action.add_takes_row:
            found.placed = dict.fromkeys(self.newly_listed(snapshot), found.lines[0]) if found.lines else {}
            return found
        saved = Counter(self._cells(line) for line in self.saved if line.takes(self.action))
        # A row that leaves cells blank also fits a fuller row's line, so the fuller rows choose first.
        waiting = sorted(range(len(self.rows)), key=lambda n: -len(self.rows[n].inputs))
        for line in (line for line in found.lines if line not in found.blank):
            if saved[cells := self._cells(line)]:
                saved[cells] -= 1
            elif (n := next((n for n in waiting if self._is_filled(line, n)), None)) is not None:
                waiting.remove(n)
                found.placed[n] = line
            else:
                found.strays.append(line)
        if lost := +saved:
            wanted = f"the saved row {listed(next(iter(lost)))} as it was"
            raise Stop("value_not_kept", wanted, "it changed or gone", NOT_SENT)
        return found

    def check(self, snapshot: Snapshot) -> None:
        """Raises `Stop` unless the list holds every row, what it held before, and nothing else."""
        found = self.progress(snapshot)
        self.check_strays(found)
        if missing := [n for n in range(len(self.rows)) if n not in found.placed]:
            raise Stop("value_not_kept", f"{self.in_words(missing[0])} in the list", "it gone", NOT_SENT)
        self.placed = found.placed

    def check_if_shown(self, snapshot: Snapshot) -> None:
        """As `check`, unless the list has been left behind, as on a review screen."""
        try:
            shown = self.lines(snapshot)
        except Stop:
            return
        if shown:
            self.check(snapshot)

    def check_strays(self, found: Progress) -> None:
        for line in found.strays:
            shown = listed(self._cells(line))
            if self.action.tick is not None:
                wanted = f"only the rows of {self.action.input} ticked"
                raise Stop("row_in_use", wanted, f"also {shown}", f"It was not asked for. {NOT_SENT}")
            missing = (self.in_words(n) for n in range(len(self.rows)) if n not in found.placed)
            wanted = next(missing, f"no more lines than {self.action.input} has")
            raise Stop("value_not_kept", wanted, f"a line that holds {shown}", NOT_SENT)

    def in_words(self, n: int) -> str:
        row = self.rows[n]
        cells = (f"[{name}]" if row.specs[name].sensitive else text for name, text in row.inputs.items())
        return f"row {n + 1} of {self.action.input} ({listed(cells)})"

    def line_of(self, n: int, lines: Sequence[Line]) -> Line:
        """The one line that shows a row's keys."""
        keys, row = self.action.keys, self.rows[n]
        found = [line for line in lines if all(self.holds(line, row, key) for key in keys)]
        if not found or not keys.keys() & row.inputs.keys():
            raise Stop(
                "row_not_listed", f"{self.in_words(n)} in the list", f"it in none of {len(lines)} rows"
            )
        if len(found) > 1:
            advice = "Give the table another column, which tells them apart."
            raise Stop("target_ambiguous", f"{self.in_words(n)} once", f"it {len(found)} times", advice)
        return found[0]

    def _by_key(self, found: Progress) -> Progress:
        asked: dict[Line, int] = {}
        for n in range(len(self.rows)):
            if (first := asked.setdefault(line := self.line_of(n, found.lines), n)) != n:
                wanted = f"a line of its own for {self.in_words(n)}"
                raise Stop("row_in_use", wanted, f"that it is also row {first + 1}", "Give each key once.")
            if self._is_filled(line, n) and self._is_ticked(line) is not False:
                found.placed[n] = line
        saved = set(map(self._cells, self.saved))
        for line in (line for line in found.lines if line not in asked):
            ticked = self._is_ticked(line)
            found.strays += [line] if ticked or (ticked is None and self._cells(line) not in saved) else []
        return found

    def _is_ticked(self, line: Line) -> bool | None:
        box = None if self.action.tick is None else line.tick_box(self.action.tick)
        return box.has(CHECKED) if box else None

    def _is_filled(self, line: Line, n: int) -> bool:
        return all(self.holds(line, self.rows[n], column) for column in self.action.columns)

    def _cells(self, line: Line) -> tuple[str, ...]:
        texts = (_shown(line, column) for column in (*self.action.keys, *self.action.columns))
        return tuple("" if is_nothing(text) else text for text in texts)

    def newly_listed(self, snapshot: Snapshot) -> Iterator[int]:
        """The rows that the screen lists more often than it did, apart from where they are typed."""
        then, now = self.listed_rows(self.before), self.listed_rows(snapshot)
        seen: Counter[object] = Counter()
        for n, row in enumerate(self.rows):
            seen[key := tuple(row.inputs.items())] += 1
            if _count(row, now) - _count(row, then) >= seen[key]:
                yield n

    def listed_rows(self, snapshot: Snapshot) -> list[list[str]]:
        """The texts of each row on the screen that is no layout for other rows."""
        typed = {box for line in self.lines(snapshot) if line.is_blank(self.action) for _, box in line.boxes}
        return [
            [layout.slot_text(cell) or cell.name for cell in cells]
            for frame in snapshot.scope(self.action.scope.frame)[0]
            for box in frame.boxes
            if box.role != "cell" or any(each.row for each in box.children)
            for cells in layout.rows_of(box).rows
            if not any(_is_layout(cell) or typed.intersection(cell.within()) for cell in cells)
        ]


def _is_layout(cell: Node) -> bool:
    return cell.role == "table" or any(each.row or each.role == "table" for each in cell.children)


def _count(row: Bindings, listed_rows: Sequence[Sequence[str]]) -> int:
    wanted = {name for name in row.inputs if row.specs[name].type != "boolean"}
    words = [normalize(row.inputs[name]) for name in wanted if row.specs[name].type == "string"]
    likely = (texts for texts in listed_rows if all(each in normalize(" ".join(texts)) for each in words))
    return sum(wanted <= {name for text in texts for *_, name in row.occurrences(text)} for texts in likely)


def _shown(line: Line, column: str) -> str:
    """A checkbox that stands for a whole line shows its key as its label."""
    slot = line.slots[column]
    return layout.name_of(slot) if line.boxes and line.boxes[0] == ("", slot) else line.text(column)
