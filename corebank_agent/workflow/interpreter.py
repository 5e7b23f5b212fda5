"""Walks a workflow's steps. It keeps nothing: started again, it walks the calls that were recorded."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from corebank_agent.capability.input_tables import rows_of
from corebank_agent.capability.schema import InputSpec
from corebank_agent.capability.values import validate_inputs
from corebank_agent.errors import CorebankError, Stop
from corebank_agent.replay.result import (
    BusinessOutcome,
    Drift,
    Effect,
    Error,
    Result,
    RowEnding,
    Status,
    Write,
)
from corebank_agent.workflow.calls import Calls, Invocation, RowName
from corebank_agent.workflow.lanes import Lanes
from corebank_agent.workflow.program import Program
from corebank_agent.workflow.schema import Call, ForEach, Step, Value
from corebank_agent.workflow.scope import Later, Scope, StepValues, text_of

OnWrite = Callable[[Invocation, bool], None]
"""Is told of each write that a dry run holds back, and whether it would certainly be reached."""

_MOST_WARNINGS = 20
_ROW_FIELDS = set(RowEnding.model_fields)  # Rows share it, since one each would be a third of their memory.
_BY_WEIGHT: tuple[Effect, ...] = ("unknown", "verified", "refused")


def combined(effects: Iterable[str | None]) -> Effect:
    """The effect of several runs together. One unknown write makes the whole unknown."""
    seen = set(effects)
    return next((effect for effect in _BY_WEIGHT if effect in seen), "none")


@dataclass
class Walk:
    """One pass through a list of steps: the workflow's own, or those of one row."""

    scope: Scope
    row: RowName | None = None
    certain: bool = True
    results: dict[str, Result] = field(default_factory=dict)
    status: Status = "success"
    outcome: BusinessOutcome | None = None
    error: Error | None = None
    begun: bool = False
    """It has made a call since the run was last started, so a limit on stops lets it finish."""
    earlier: bool = False
    """What ended it was recorded before this run was last started."""

    def stop(self, step: str | None, cause: Stop | CorebankError) -> None:
        details = {"wanted": cause.wanted, "found": cause.found} if isinstance(cause, Stop) else {}
        self.status = "needs_human" if details else "failed"
        self.error = Error(code=cause.code, message=cause.message, step=step, **details)


@dataclass
class Interpreter:
    """With `on_write` this is a dry run. It takes each write up to its last step if `rehearse` is set, and
    otherwise only those on whose ending a step depends."""

    program: Program
    calls: Calls
    on_write: OnWrite | None = None
    rehearse: bool = False
    at_once: int | None = None
    rows: list[RowEnding] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    writes: list[Write] = field(default_factory=list)
    drift: Drift = field(default_factory=Drift)
    _alike: dict[Write, Write] = field(default_factory=dict)
    """Thousands of rows make equal records of their writes, and one of each is enough to keep."""

    async def run(self, inputs: Mapping[str, str]) -> Walk:
        specs = self.program.inputs
        walk = Walk(Scope({name: _typed(inputs.get(name), spec) for name, spec in specs.items()}))
        await self._steps(self.program.source.steps, walk, None)
        return walk

    def outputs(self, values: Mapping[str, Value], walk: Walk) -> dict[str, Any]:
        found = {name: walk.scope.peek(value) for name, value in values.items()}
        return {name: None if value is Later.VALUE else value for name, value in found.items()}

    async def _steps(self, steps: list[Step], walk: Walk, lanes: Lanes | None) -> None:
        for step in steps:
            try:
                walk.scope.steps[step.id] = await self._step(step, walk, lanes)
            except (Stop, CorebankError) as cause:
                if isinstance(cause, CorebankError) and cause.code != "input_validation_failed":
                    raise  # It says nothing of how the step ended: its call may still be under way.
                walk.stop(step.id, cause)
            if walk.status != "success":
                return

    async def _step(self, step: Step, walk: Walk, lanes: Lanes | None) -> StepValues:
        certain = walk.certain
        for number, condition in enumerate(step.when):
            holds = walk.scope.holds(condition, self.program.compared.get((step.id, number)))
            if holds is False:
                return StepValues()
            certain = certain and holds is True
        if isinstance(step, Call):
            return await self._call(step, walk, lanes, certain)
        return await self._for_each(step, walk, certain)

    async def _call(self, step: Call, walk: Walk, lanes: Lanes | None, certain: bool) -> StepValues:
        invocation = self._invocation(step, walk)
        capability = invocation.capability
        held_back = self.on_write if capability.writes else None
        unknown = StepValues(may_end_with=frozenset(step.outcomes), certain=certain)

        def waiting(now: bool) -> None:
            if lanes and walk.row:
                lanes.wait(walk.row.number, now)

        ending = None if invocation.later else await self.calls.recorded(invocation, waiting)
        if ending is None:
            if reason := self.calls.halted() or (lanes and not walk.begun and lanes.halted()):
                raise Stop("not_run", "to take this step", f"that {reason}", "Start the run again.")
            only_listed = held_back and not (self.rehearse or self.program.branches_on(step))
            if invocation.later or not certain or only_listed:
                if held_back:
                    held_back(invocation, certain)
                return unknown

            ending = await self.calls.make(invocation, dry=bool(held_back), waiting=waiting)
        result = walk.results[step.id] = ending.result
        self._note(step, result, walk.row)
        if lanes and not ending.earlier:
            walk.begun = True
            lanes.limits.record(result)
        if result.error or result.effect == "unknown":
            error = result.error or Error(code="effect_unknown", message="The write's effect is not known.")
            walk.status = result.status if result.error else "needs_human"
            walk.error, walk.earlier = error.model_copy(update={"step": step.id}), ending.earlier
        elif held_back and result.would_send:
            held_back(invocation, certain)
            refusals = (code for code in step.outcomes if capability.outcomes[code].after_write)
            return StepValues(may_end_with=frozenset(refusals), certain=certain)
        elif result.outcome and result.outcome.code not in step.outcomes:
            walk.status, walk.outcome = "business_outcome", result.outcome
        return StepValues(outcome=result.outcome.code) if result.outcome else StepValues(result.outputs)

    def _note(self, step: Call, result: Result, row: RowName | None) -> None:
        named = (write.model_copy(update={"step": step.id}) for write in result.writes)
        self.writes += [self._alike.setdefault(write, write) for write in named]
        rungs = Counter(self.drift.strategies) + Counter(result.drift.strategies)
        self.drift = Drift(score=max(self.drift.score, result.drift.score), strategies=rungs)
        # A warning that comes with a stop is about that row. Any other is given once for all rows.
        where = f"{step.id}, row {row.number}" if row and result.error else step.id
        for warning in (f"{where}: {each}" for each in result.warnings):
            if warning not in self.warnings and len(self.warnings) < _MOST_WARNINGS:
                self.warnings.append(warning)

    def _invocation(self, step: Call, walk: Walk) -> Invocation:
        capability, given = self.program.capabilities[step.id], self.program.given[step.id]
        values = {name: walk.scope.use(value) for name, value in step.inputs.items()}
        later = tuple(name for name, value in values.items() if value is Later.VALUE)
        specs = {name: spec for name, spec in capability.inputs.items() if name not in later}
        for name, spec in specs.items():
            if name in values and values[name] is None and not spec.optional:
                advice = "Add a `when`, so that the step is skipped if there is none."
                raise Stop("value_empty", f"a value for the input {name}", "null", advice)
            if spec.type == "table" and isinstance(rows := values.get(name), list):
                values[name] = [{column: row.get(column) for column in spec.columns} for row in rows]
            if name in given and any(each.sensitive for each in (given[name], *given[name].columns.values())):
                specs[name] = spec.replace(sensitive=True)
        inputs = validate_inputs(specs, {name: value for name, value in values.items() if name not in later})
        return Invocation(step, capability, inputs, given, walk.row, later)

    async def _for_each(self, step: ForEach, walk: Walk, certain: bool) -> StepValues:
        table = walk.scope.use(step.for_each)
        if table is Later.VALUE:
            self.warnings.append(f"The rows of {step.id} depend on a write, so their writes are not listed.")
            return StepValues(may_end_with=frozenset())
        if table is None:
            advice = "Add a `when`, so that the step is skipped if there is none."
            raise Stop("value_empty", "a table of rows", "null", advice)
        names = _row_names(step, table)
        await self.calls.rows_listed(step.id, names)
        lanes = Lanes(self.at_once or step.at_once, step.max_stops)
        endings: dict[int, RowEnding] = {}
        pending = False

        async def work(name: RowName, cells: Mapping[str, Any]) -> None:
            nonlocal pending
            row = Walk(Scope(walk.scope.inputs, dict(walk.scope.steps), cells), name, certain)
            await self._steps(step.steps, row, lanes)
            pending = pending or any(row.scope.peek(value) is Later.VALUE for value in step.outputs.values())
            ending = endings[name.number] = _row_ending(name, row, self.outputs(step.outputs, row))
            lanes.stops += bool(row.error and not row.earlier and row.error.code != "not_run")
            self.calls.row_ended(ending)
            lanes.leave(name.number)

        try:
            async with asyncio.TaskGroup() as tasks:
                for name, cells in zip(names, table, strict=True):
                    await lanes.take(name.number)
                    tasks.create_task(work(name, cells))
        except ExceptionGroup as group:
            raise group.exceptions[0] from None
        rows = [endings[name.number] for name in names]
        self.rows += rows
        if stopped := [row for row in rows if row.error]:
            raise _unfinished(stopped, len(rows), self.calls.halted() or lanes.halted())
        if ended := [row.outcome for row in rows if row.outcome]:
            codes = ", ".join(dict.fromkeys(each.code for each in ended))
            self.warnings.append(f"{len(ended):,} of the {len(rows):,} rows of {step.id} ended with {codes}.")
        if pending:
            return StepValues(may_end_with=frozenset())
        return StepValues({"": {"rows": [row.outputs for row in rows], "truncated": False, "pages": 1}})


def _typed(canonical: str | None, spec: InputSpec) -> Any:
    """An input as JSON, in the form that an output of its type has."""
    if spec.type == "table":
        rows = [
            {name: _typed(row.get(name), column) for name, column in spec.columns.items()}
            for row in rows_of(canonical or "")
        ]
        return {"rows": rows, "truncated": False, "pages": 1}
    if canonical is None or spec.type not in ("integer", "boolean"):
        return canonical
    return int(canonical) if spec.type == "integer" else canonical == "true"


def _row_names(step: ForEach, table: list[Mapping[str, Any]]) -> list[RowName]:
    first_use: dict[tuple[str, ...], int] = {}
    wanted = f"a different {' and '.join(each.row for each in step.key)} in each row"
    for number, cells in enumerate(table, 1):
        key = tuple(text_of(cells.get(each.row)) for each in step.key)
        if not any(key):
            raise Stop("row_key_repeated", wanted, f"none in row {number}")
        if (first := first_use.setdefault(key, number)) != number:
            raise Stop("row_key_repeated", wanted, f"the same in rows {first} and {number}")
    return [RowName(step.id, number, key) for key, number in first_use.items()]


def _row_ending(name: RowName, walk: Walk, outputs: dict[str, Any]) -> RowEnding:
    return RowEnding.model_construct(
        _ROW_FIELDS,
        step=name.step,
        row=name.number,
        key=name.label,
        status=walk.status,
        outputs=None if walk.error else outputs,
        outcome=walk.outcome,
        error=walk.error,
        effect=combined(result.effect for result in walk.results.values()),
        runs={step: result.run_id for step, result in walk.results.items()},
        outcomes={step: result.outcome.code for step, result in walk.results.items() if result.outcome},
    )


def _unfinished(rows: list[RowEnding], count: int, halt: str | None) -> Stop:
    not_run = sum(row.error is not None and row.error.code == "not_run" for row in rows)
    found = [f"{len(rows) - not_run:,} stopped"] if len(rows) > not_run else []
    found += [f"{not_run:,} not run, because {halt}"] if not_run else []
    return Stop("rows_stopped", f"all {count:,} rows to end", " and ".join(found))
