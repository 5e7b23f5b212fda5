"""Enters a table in a list: for each row, takes its line or gets a blank one, fills it and checks it."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from corebank_agent.capability.schema import Click, EnterRows, Fill, InputRef, Step, Target
from corebank_agent.control.guarded_session import Done
from corebank_agent.errors import Stop
from corebank_agent.replay.fields.setter import FieldSet
from corebank_agent.replay.gestures import input_text
from corebank_agent.screen.entered_rows import NOT_SENT, ListEntry, Progress
from corebank_agent.screen.entry_lists import Line, lead_field
from corebank_agent.screen.resolver import resolve
from corebank_agent.screen.snapshot import CHECKED, DISABLED, Node, Snapshot
from corebank_agent.screen.templates import Bindings, escape
from corebank_agent.screen.wording import listed
from corebank_agent.surface.protocol import Events


@dataclass(frozen=True)
class Chosen:
    """A plain step and its node. For a field, `cell` says the same in terms of the bindings of its `row`."""

    step: Step
    node: Node
    cell: Fill | None = None
    row: Bindings | None = None


Choose = Callable[[Snapshot], Chosen | None]
"""Says what to do on this screen, if anything."""
See = Callable[[Callable[[Snapshot], Any]], Awaitable[tuple[Any, Snapshot]]]
Use = Callable[[Choose], Awaitable[FieldSet | None]]

_VERBS: dict[str, Literal["type", "select", "check"]] = {
    "textbox": "type",
    "combobox": "select",
    "checkbox": "check",
}


class RowMoved(Stop):
    """The control that adds a line took the row out of the fields that it was typed into."""


@dataclass
class RowSteps:
    """Each pass of the loop enters one row or stops, so it ends within the table's `max_rows`."""

    step: Step
    entry: ListEntry
    see: See
    use: Use
    node: Node | None = None
    """A field of the last row."""
    done: list[Done] = field(default_factory=list)
    added: int = 0
    came_filled: set[str] = field(default_factory=set)
    """The labels of the fields that held something on a line that had just been added."""

    @property
    def _action(self) -> EnterRows:
        return self.entry.action

    async def run(self) -> Snapshot:
        """Rows that the list already holds from an earlier try of this step are not entered again."""
        found = await self._progress()
        self.entry.check_strays(found)
        for n in [n for n in range(len(self.entry.rows)) if n not in found.placed]:
            if self._action.keys:
                await self._fill_keyed(n)
            else:
                await self._fill_next(n)
        _, snapshot = await self.see(self.entry.check)
        self.node = lead_field(self.entry.placed[len(self.entry.rows) - 1], self._action)
        return snapshot

    def summary(self, snapshot: Snapshot) -> Done:
        """What all of the gestures did, as if they had been one."""
        if not self.done:
            return Done(snapshot, Events(), None, [], [], [])
        failures = [failure for each in self.done for failure in each.events.failures]
        return replace(
            self.done[-1],
            snapshot=snapshot,
            text=None,
            events=replace(self.done[-1].events, failures=failures),
            sent=list(dict.fromkeys(request for each in self.done for request in each.sent)),
            loaded=list(dict.fromkeys(frame for each in self.done for frame in each.loaded)),
        )

    async def _progress(self) -> Progress:
        found: Progress = (await self.see(self.entry.progress))[0]
        return found

    async def _fill_keyed(self, n: int) -> None:
        entry, label = self.entry, self._action.tick

        def line(snapshot: Snapshot) -> Line:
            return entry.line_of(n, entry.lines(snapshot))

        def tick(snapshot: Snapshot) -> Chosen | None:
            box = None if label is None else line(snapshot).tick_box(label)
            return (
                Chosen(self.step.replace(action=self._fill(box, "true")), box)
                if box and not box.has(CHECKED)
                else None
            )

        await self._use(tick)
        await self._fill_cells(n, line)

    async def _fill_next(self, n: int) -> None:
        entry, found = self.entry, await self._progress()
        entry.check_strays(found)
        if not found.blank:
            found = await self._add_line(n, found)
        at, count = found.lines.index((found.blank or found.strays)[0]), len(found.lines)
        filled: list[str] = []

        def line(snapshot: Snapshot) -> Line:
            """Typing may bring up another blank line, above this one or below it."""
            lines = entry.lines(snapshot)
            places = dict.fromkeys([at, at + len(lines) - count] if filled else [at] * (len(lines) == count))
            for each in (lines[place] for place in places if 0 <= place < len(lines)):
                if all(entry.holds(each, entry.rows[n], column) for column in filled):
                    return each
            shown = listed(lines[at].text(column) for column in filled) if at < len(lines) else ""
            raise Stop("value_not_kept", entry.in_words(n), shown or "its line gone", NOT_SENT)

        await self._fill_cells(n, line, filled.append)
        if self._action.add_takes_row:
            await self._press_add(n)

    async def _fill_cells(
        self, n: int, line: Callable[[Snapshot], Line], note: Callable[[str], None] = lambda _: None
    ) -> None:
        row = self.entry.rows[n]
        for column in filter(row.inputs.__contains__, self._action.columns):

            def choose(snapshot: Snapshot, column: str = column) -> Chosen | None:
                node = (own := line(snapshot)).field(column)
                assert node is not None
                # A field that the application has filled in rightly may well be locked.
                if node.role != "combobox" and self.entry.holds(own, row, column) and node.value:
                    return None
                plain = self._fill(node, self._text(node, row, column))
                value = InputRef.model_validate({"$input": column})
                cell = plain.replace(value=value, picks=self._action.picks.get(column))
                return Chosen(self.step.replace(action=plain), node, cell, row)

            if (used := await self._use(choose)) and used.picks:
                self.entry.action = self._action.replace(picks={**self._action.picks, column: used.picks})
            note(column)
        await self.see(line)

    def _text(self, node: Node, row: Bindings, column: str) -> str:
        value, label = row.inputs[column], self._action.columns[column]
        if node.role not in _VERBS or (node.role == "checkbox" and row.specs[column].type != "boolean"):
            raise Stop("target_not_found", f'a field under "{label}" that takes {column}', f"a {node.role}")
        if node.role != "combobox":
            return input_text(column, row, bool(node.extra.get("iso")) or node.role == "checkbox")
        options = [each for each in node.extra["options"] if each]
        found = [each for each in options if row.is_input(column, each)]
        found = found or [each for each in options if self.entry.shows(row, column, each)]
        if node.extra.get("drawn"):  # it may fetch its options only once it is open
            return found[0] if len(found) == 1 else value
        if len(found) != 1:
            code = "target_ambiguous" if found else "option_not_found"
            raise Stop(code, f'one option "{value}" under "{label}"', listed(found or options) or "none")
        return escape(found[0])

    def _fill(self, node: Node, text: str) -> Fill:
        target = Target.model_validate({"role": node.role, "scope": self._action.scope})
        return Fill(type=_VERBS[node.role], target=target, value=text)

    async def _add_line(self, n: int, was: Progress) -> Progress:
        await self._press_add(n)

        def judge(snapshot: Snapshot) -> Progress:
            found = self.entry.progress(snapshot)
            if any(_has_moved(line, found.placed.get(each)) for each, line in was.placed.items()):
                raise RowMoved("value_not_kept", "the rows so far in their lines", "one gone", NOT_SENT)
            # A line that has just been added is free, whatever it has been given to start with.
            is_new = not found.blank and len(found.strays) == 1 == len(found.lines) - len(was.lines)
            if not is_new:
                self.entry.check_strays(found)
            if not (found.blank or is_new):
                raise self._no_room(n, "that no blank line was added")
            return found

        found: Progress = (await self.see(judge))[0]
        self.came_filled.update((found.blank or found.strays)[0].filled())
        return found

    async def _press_add(self, n: int) -> None:
        add, bindings = self._action.add, self.entry.bindings

        def choose(snapshot: Snapshot) -> Chosen:
            if add is None:
                raise self._no_room(n, "no blank line left")
            try:
                node = resolve(add, snapshot, bindings).node
            except Stop as stop:
                if stop.code != "target_not_found":
                    raise
                raise self._no_room(n, "no blank line left, and no control that adds one") from None
            if node.has(DISABLED):
                raise self._no_room(n, f'no blank line left, and "{node.name}" disabled')
            return Chosen(self.step.replace(action=Click(type="click", target=add)), node)

        await self._use(choose)
        self.added += 1

    def _no_room(self, n: int, found: str) -> Stop:
        wanted = f"room for {len(self.entry.rows)} rows of {self._action.input}"
        return Stop("rows_do_not_fit", wanted, f"room for {n}, and then {found}")

    async def _use(self, choose: Choose) -> FieldSet | None:
        if used := await self.use(choose):
            self.done.append(used.done)
        return used


def _has_moved(was: Line, now: Line | None) -> bool:
    """Lines may be numbered afresh, but a row does not go into fields of another name or into plain text."""

    def names(line: Line) -> list[str]:
        return ["".join(filter(str.isalpha, box.extra.get("css", ""))) for _, box in line.boxes[:1]]

    return now is None or names(was) != names(now)
