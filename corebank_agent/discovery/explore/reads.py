"""Reads values, tables and keyed rows as replay will, and notes in each step what replay needs to know."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from corebank_agent.capability.schema import Fill, Read, ReadTable, Target
from corebank_agent.capability.values import date_format
from corebank_agent.control.guarded_session import GuardedSession
from corebank_agent.discovery.explore import lists
from corebank_agent.discovery.task import Task
from corebank_agent.discovery.trail import Planned, Taken
from corebank_agent.replay.late_values import final_value, placeholder_of
from corebank_agent.replay.paging.search import Searched, Wanted, search
from corebank_agent.replay.paging.tables import read_table
from corebank_agent.screen import layout, reading
from corebank_agent.screen.places import places
from corebank_agent.screen.resolver import candidates, resolve
from corebank_agent.screen.snapshot import Node, Snapshot
from corebank_agent.screen.templates import Bindings, normalize

T = TypeVar("T")


class Reads:
    """`template` turns a request into the form in which it is sealed."""

    def __init__(self, guarded: GuardedSession, task: Task, template: Callable[[str], str]) -> None:
        self.guarded, self.task, self._template = guarded, task, template
        self._exploring = lists.exploring(task, lambda: guarded.wrote)
        self._sensitive: dict[str, Target] = {}
        self._last: tuple[Wanted, Searched] | None = None
        guarded.on_snapshot = self._learn_sensitive

    @property
    def bindings(self) -> Bindings:
        return self.guarded.context.bindings

    async def _see(self, judge: Callable[[Snapshot], T]) -> tuple[T, Snapshot]:
        snapshot = await self.guarded.look()
        return judge(snapshot), snapshot

    async def find_row(
        self, planned: Planned, snapshot: Snapshot, trail: Sequence[Taken]
    ) -> tuple[Planned, Snapshot]:
        wanted = Wanted.by(planned.targets[0] if planned.targets else None)
        if wanted is None:
            return planned, snapshot
        last = self._last
        if last and last[1].snapshot is snapshot and last[0].same_row(wanted):
            searched: Searched | None = last[1]
        else:
            # Whichever of the step's targets will hold, they are all in the row with the key.
            unsent = any(
                isinstance(step.action, Fill) for step in (planned.step, *(each.step for each in trail[-1:]))
            )
            here = any(candidates(each, snapshot, self.bindings, ())[0] for each in planned.targets[:1])
            wanted = wanted if here else replace(wanted, target=None)
            searched = await search(
                self.guarded,
                planned.step,
                wanted,
                snapshot,
                self._see,
                lambda _: None,
                self._exploring,
                not unsent,
            )
        if searched is None:
            return planned, snapshot
        self._last = wanted, searched
        return lists.with_pages(planned, searched.pages, False, self._template), searched.snapshot

    async def take(self, planned: Planned, before: Snapshot) -> Taken:
        action = planned.step.action
        if isinstance(action, ReadTable):
            return await self._table(planned, action, before)
        assert isinstance(action, Read)
        return await self._value(planned, action)

    async def _table(self, planned: Planned, action: ReadTable, before: Snapshot) -> Taken:
        guarded, spec = self.guarded, self.task.outputs[action.output]
        table = await read_table(guarded, planned.step, spec, self._see, lambda _: None, self._exploring)
        rows = lists.rows_of(table.texts, spec, self.bindings.locale)
        rows.truncated = table.truncated
        if table.pages:
            planned = lists.with_pages(planned, table.pages, not table.truncated, self._template)
        return Taken(planned, before, guarded.session.current(), None, rows)

    async def _value(self, planned: Planned, action: Read) -> Taken:
        guarded, spec, locale = self.guarded, self.task.outputs[action.output], self.bindings.locale

        async def read() -> tuple[tuple[Snapshot, Node, str], Node, str]:
            snapshot = await guarded.look()
            node = resolve(action.target, snapshot, self.bindings).node
            text = reading.text_at(action.target, node, self.bindings)
            return (snapshot, node, text), node, text

        where = f"for {action.output}"
        snapshot, node, text = await final_value(guarded, action.placeholder, where, read)
        if spec.type == "date" and not spec.format:
            spec = spec.model_copy(update={"format": date_format(text, locale)})
        if spec.sensitive:
            self._sensitive[action.output] = action.target
            guarded.ledger.redactor.add(text, action.output)
        typed = reading.typed(text, spec, locale, where)
        value = f"[{action.output}]" if spec.sensitive else typed
        if placeholder := action.placeholder or await placeholder_of(guarded, node, text):
            action = action.model_copy(update={"placeholder": placeholder})
            planned = replace(planned, step=planned.step.model_copy(update={"action": action}))
        about = {"snapshot": guarded.store(snapshot), "node": snapshot.id_of(node), "value": value}
        guarded.row("read", step=planned.step.id, output=action.output, **about)
        return Taken(planned, snapshot, snapshot, node, value)

    def _learn_sensitive(self, snapshot: Snapshot) -> None:
        """A planner must not be shown a sensitive output, though nobody has said yet where it is."""
        redactor = self.guarded.ledger.redactor
        for name, spec in self.task.outputs.items():
            if not spec.sensitive:
                continue
            words = set(name.split("_"))
            for place in (place for frame in snapshot.frames for place in places(frame)):
                label = set(normalize(place.label_text).replace("-", " ").split())
                if words <= label:
                    redactor.add(layout.slot_text(place.slot), name)
            if target := self._sensitive.get(name):
                for node in candidates(target, snapshot, self.bindings, ())[0]:
                    redactor.add(layout.slot_text(node), name)
