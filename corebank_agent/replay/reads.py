"""Takes a run's outputs from the screen: single values, and whole tables."""

from __future__ import annotations

from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from corebank_agent.capability.schema import Read, ReadTable, Step
from corebank_agent.errors import Stop
from corebank_agent.replay.late_values import final_value
from corebank_agent.replay.paging.tables import read_table
from corebank_agent.screen import reading
from corebank_agent.screen.resolver import Resolved, candidates
from corebank_agent.screen.snapshot import Node, Snapshot
from corebank_agent.screen.wording import describe_target

if TYPE_CHECKING:
    from corebank_agent.replay.step_runner import StepRunner


class Reads:
    def __init__(self, runner: StepRunner) -> None:
        self.runner, self.guarded = runner, runner.guarded
        self.capability, self.bindings = runner.capability, runner.bindings
        specs = self.capability.outputs.values()
        if any(each.sensitive for spec in specs for each in (spec, *spec.columns.values())):
            self.guarded.on_snapshot = self._learn_sensitive

    async def value(self, step: Step, action: Read) -> None:
        runner, spec, locale = self.runner, self.capability.outputs[action.output], self.bindings.locale
        where = f"in the {describe_target(action.target, self.bindings)}"

        def judge(snapshot: Snapshot) -> tuple[Resolved, str]:
            found = runner.find(action.target, step.screen, snapshot)
            text = reading.text_at(action.target, found.node, self.bindings)
            if text != action.placeholder:
                reading.typed(text, spec, locale, where)  # what does not parse may yet come right
            return found, text

        async def read() -> tuple[tuple[Resolved, str, Snapshot], Node, str]:
            (found, text), snapshot = await runner.see(judge)
            return (found, text, snapshot), found.node, text

        found, text, snapshot = await final_value(self.guarded, action.placeholder, where, read)
        value = runner.outputs[action.output] = reading.typed(text, spec, locale, where)
        about = runner.note(step, action.target, found, snapshot)
        shown = (
            {"text": f"[{action.output}]", "value": f"[{action.output}]"}
            if spec.sensitive
            else {"text": text, "value": value}
        )
        self.guarded.row("read", **about, output=action.output, **shown)

    async def table(self, step: Step, action: ReadTable) -> None:
        runner, guarded, spec = self.runner, self.guarded, self.capability.outputs[action.output]
        table = await read_table(guarded, step, spec, runner.see, partial(runner.mismatch, step.screen))
        rows = [
            reading.typed_row(each, spec.columns, self.bindings.locale, number)
            for number, each in enumerate(table.texts, 1)
        ]
        runner.outputs[action.output] = {"rows": rows, "truncated": table.truncated, "pages": table.count}

    def _learn_sensitive(self, snapshot: Snapshot) -> None:
        """A sensitive output stays out of the evidence, even if the run stops before reading it."""
        redactor = self.guarded.ledger.redactor
        for step in self.capability.steps:
            action = step.action
            with suppress(Stop):
                if isinstance(action, Read) and self.capability.outputs[action.output].sensitive:
                    for node in candidates(action.target, snapshot, self.bindings, ())[0]:
                        redactor.add(reading.text_at(action.target, node, self.bindings), action.output)
                elif isinstance(action, ReadTable):
                    spec = self.capability.outputs[action.output]
                    for row in reading.table_texts(action, snapshot, self.bindings):
                        for name, text in row.items():
                            if spec.sensitive or (name in spec.columns and spec.columns[name].sensitive):
                                redactor.add(text, name)
