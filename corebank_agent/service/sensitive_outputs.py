"""Which of a stored run's outputs are sensitive, and the run as it may be shown to a viewer."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, TypeVar

from corebank_agent.capability.contract import Contract
from corebank_agent.capability.schema import InputRef, InputSpec, OutputSpec
from corebank_agent.errors import CorebankError
from corebank_agent.replay.result import BusinessOutcome, RowEnding
from corebank_agent.replay.sensitive import MASK
from corebank_agent.service.models import Json, Principal, Run
from corebank_agent.service.runs import Runs
from corebank_agent.workflow.lists import ListProgram
from corebank_agent.workflow.program import Program
from corebank_agent.workflow.schema import ForEach, OutputRef

Specs = Mapping[str, OutputSpec]
_Row = TypeVar("_Row", bound=RowEnding)


def tool_of(runs: Runs, run: Run) -> Contract:
    """The capability or workflow that the run was asked to run, whether or not it is still approved."""
    if run.kind == "workflow" and "list" not in (call := runs.store.call(run.run_id)):
        return runs.workflows.restore(call["workflow"])
    ref = run.result.capability if run.kind == "discovery" and run.result else run.capability
    return (runs.workflows if runs.workflows.has(ref) else runs.catalog).get(ref)


def hidden(outputs: Json | None, specs: Specs) -> Json:
    """An output that `specs` does not know is hidden too."""
    return {name: _hidden(value, specs.get(name)) for name, value in (outputs or {}).items()}


def _hidden(value: Any, spec: OutputSpec | None) -> Any:
    if value is None:
        return None
    if spec is None or spec.sensitive:
        return MASK
    if spec.type != "table":
        return value
    masks = {name: MASK for name, column in spec.columns.items() if column.sensitive}
    if isinstance(value, list):  # A discovery gives a table as bare rows.
        return [row | masks for row in value]
    return value | {"rows": [row | masks for row in value["rows"]]}


def run_for(who: Principal, runs: Runs, run: Run) -> Run:
    """A viewer gets no sensitive output. If the capability's file is gone, every output counts as one."""
    if who.role != "viewer" or (result := run.result) is None:
        return run
    specs: Specs = {}
    with suppress(CorebankError):
        specs = tool_of(runs, run).outputs if result.outputs else {}
    masked = {
        "outputs": result.outputs and hidden(result.outputs, specs),
        "outcome": _outcome(result.outcome, run.inputs),
        "rows": result.rows and rows_for(who, runs, run, result.rows),
    }
    return run.model_copy(update={"result": result.model_copy(update=masked)})


def rows_for(who: Principal, runs: Runs, run: Run, rows: Sequence[_Row]) -> list[_Row]:
    if who.role != "viewer" or not rows:
        return list(rows)
    terms = None
    with suppress(CorebankError):
        terms = RowTerms(runs, run)

    def masked(row: _Row) -> _Row:
        outputs = row.outputs and hidden(row.outputs, terms.outputs[row.step] if terms else {})
        key = terms.key(row) if terms else MASK
        return row.model_copy(update={"key": key, "outputs": outputs, "outcome": _outcome(row.outcome, {})})

    return [*map(masked, rows)]


def _outcome(outcome: BusinessOutcome | None, shown: Mapping[str, str]) -> BusinessOutcome | None:
    """An outcome's data repeats inputs, which may be sensitive."""
    if outcome is None:
        return None
    return BusinessOutcome(code=outcome.code, data={name: shown.get(name, MASK) for name in outcome.data})


class RowTerms:
    """What the rows of a workflow's or a list's run are made of."""

    def __init__(self, runs: Runs, run: Run) -> None:
        self._call, self.tool = runs.store.call(run.run_id), tool_of(runs, run)
        self._list: Json | None = self._call.get("list")
        program = ListProgram(self.tool).program if self._list else self.tool
        assert isinstance(program, Program)
        self._program = program
        self._loops = {step.id: step for step in program.source.steps if isinstance(step, ForEach)}

    @cached_property
    def outputs(self) -> dict[str, dict[str, OutputSpec]]:
        """What a row gives, by the id of its for_each."""
        if self._list:
            return {step: dict(self.tool.outputs) for step in self._loops}
        return {
            step: {name: OutputSpec(**column.model_dump()) for name, column in table.columns.items()}
            for step, table in self._program.tables.items()
        }

    def key(self, row: RowEnding) -> str:
        """The row's key, unless it is made of something sensitive."""
        step, program = self._loops[row.step], self._program
        source = step.for_each
        table: InputSpec | OutputSpec
        if isinstance(source, OutputRef):
            table = program.tables.get(source.step) or program.capabilities[source.step].outputs[source.name]
        else:
            assert isinstance(source, InputRef)
            table = program.inputs[source.input]
        if self._list or not (table.sensitive or any(table.columns[each.row].sensitive for each in step.key)):
            return row.key
        return MASK
