"""Checks every reference and type in a workflow, and joins it to the capabilities that it calls."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from corebank_agent.capability.catalog import Catalog, is_path
from corebank_agent.capability.integrity import spec_faults
from corebank_agent.capability.schema import Capability, ColumnSpec, InputRef, InputSpec, OutputSpec
from corebank_agent.capability.values import canonical_input
from corebank_agent.errors import CorebankError, did_you_mean
from corebank_agent.source import KeyPath, Source
from corebank_agent.workflow.lookalikes import misspelt_reference
from corebank_agent.workflow.program import Program
from corebank_agent.workflow.schema import (
    Call,
    Condition,
    ForEach,
    Join,
    OutputRef,
    RowRef,
    Step,
    Value,
    Workflow,
)

NUMBERS = ("integer", "decimal", "money", "percent")
_MOMENTS = ("date", "time", "datetime")
# Text is never taken for an amount or a date, since its locale is not known.
_TAKES = {
    "string": {"string", "enum", *_MOMENTS, *NUMBERS},
    "enum": {"string", "enum", "integer"},
    "integer": {"integer", "string"},
    "decimal": set(NUMBERS),
    "money": {"integer", "decimal", "money"},
    "percent": {"integer", "decimal", "percent"},
}


def link(
    workflow: Workflow,
    source: Source,
    catalog: Catalog,
    deployments: Collection[str],
    workflows: Collection[str],
) -> Program:
    """Raises a refusal from `source` that lists every fault."""
    checker = _Checker(workflow, catalog, deployments, workflows)
    scope = _Scope()
    checker.steps(("steps",), workflow.steps, scope)
    outputs = checker.outputs(("outputs",), workflow.outputs, scope)
    if checker.faults:
        raise source.refusal(checker.faults)
    types = checker.given, checker.compared, checker.tables
    return Program(workflow, checker.capabilities, checker.inputs, outputs, *types)


@dataclass
class _Scope:
    """What a step may refer to. `row` is None outside a for_each, and empty if its table is faulty."""

    steps: dict[str, Step] = field(default_factory=dict)
    row: OutputSpec | None = None
    table: Value | None = None


class _Checker:
    """A value's type is an `OutputSpec`, or None once a fault has been reported for it."""

    def __init__(
        self, workflow: Workflow, catalog: Catalog, deployments: Collection[str], workflows: Collection[str]
    ) -> None:
        self.faults: list[tuple[KeyPath, str]] = list(spec_faults(("inputs",), workflow.inputs))
        self.capabilities: dict[str, Capability] = {}
        self.inputs = dict(workflow.inputs)
        self.given: dict[str, dict[str, OutputSpec]] = {}
        self.compared: dict[tuple[str, int], OutputSpec] = {}
        self._workflow, self._catalog, self._deployments = workflow, catalog, deployments
        self._workflows = workflows
        self._ids: set[str] = set()
        self.tables: dict[str, OutputSpec] = {}
        for name in (name for name, spec in workflow.inputs.items() if spec.type == "file"):
            self._fault(("inputs", name), "a workflow cannot take a file. Call the capability by itself.")

    def _fault(self, place: KeyPath, text: str) -> None:
        self.faults.append((place, text))

    def _unknown(self, place: KeyPath, what: str, name: str, known: Collection[str]) -> None:
        self._fault(place, f"{what} '{name[:80]}'. {did_you_mean(name, known)}")

    def steps(self, place: KeyPath, steps: list[Step], scope: _Scope) -> None:
        for index, step in enumerate(steps):
            here = (*place, index)
            if step.id in self._ids:
                self._fault((*here, "id"), f"another step is already called '{step.id}'. Rename one.")
            self._ids.add(step.id)
            for number, condition in enumerate(step.when):
                at = (*here, "when", number) if len(step.when) > 1 else (*here, "when")
                if shape := self._condition(at, condition, scope):
                    self.compared[step.id, number] = shape
            if isinstance(step, Call):
                self._call(here, step, scope)
            elif scope.row is not None:
                self._fault(here, "a for_each cannot hold another. Make one table of the rows to work on.")
            else:
                self._for_each(here, step, scope)
            scope.steps[step.id] = step

    def outputs(self, place: KeyPath, values: dict[str, Value], scope: _Scope) -> dict[str, OutputSpec]:
        shapes = {name: self._shape((*place, name), value, scope) for name, value in values.items()}
        return {name: shape for name, shape in shapes.items() if shape}

    def _for_each(self, place: KeyPath, step: ForEach, scope: _Scope) -> None:
        table = self._shape((*place, "for_each"), step.for_each, scope)
        if table and table.type != "table":
            self._fault(
                (*place, "for_each"), f"this is {_a(table.type)}. Give an input or output that is a table."
            )
        inner = _Scope(dict(scope.steps), table or OutputSpec(), step.for_each)
        for key in step.key:
            self._shape((*place, "key"), key, inner)
        self.steps((*place, "steps"), step.steps, inner)
        columns: dict[str, ColumnSpec] = {}
        for name, shape in self.outputs((*place, "outputs"), step.outputs, inner).items():
            if shape.type in ("table", "file"):
                self._fault((*place, "outputs", name), f"a column cannot hold {_a(shape.type)}. Remove it.")
            else:
                columns[name] = ColumnSpec(**_common(shape, optional=True))
        self.tables[step.id] = OutputSpec(type="table", columns=columns, optional=bool(step.when))

    def _call(self, place: KeyPath, step: Call, scope: _Scope) -> None:
        if step.deployment is not None and step.deployment not in self._deployments:
            known = did_you_mean(step.deployment, self._deployments) if self._deployments else ""
            fix = f"A deployment is a file deployments/NAME.yaml that holds `base_url`. {known}".strip()
            self._fault((*place, "deployment"), f"there is no deployment '{step.deployment[:80]}'. {fix}")
        if not (capability := self._capability((*place, "call"), step.call)):
            return
        self.capabilities[step.id], self.given[step.id] = capability, {}
        for code in (code for code in step.outcomes if code not in capability.outcomes):
            self._unknown((*place, "outcomes"), f"{capability.id} has no outcome", code, capability.outcomes)
        for name, spec in capability.inputs.items():
            if name not in step.inputs and not spec.optional:
                self._fault((*place, "inputs"), f"{capability.id} needs the input '{name}'. Add it.")
        for name, value in step.inputs.items():
            here = (*place, "inputs", name)
            if name not in capability.inputs:
                self._unknown(here, f"{capability.id} has no input", name, capability.inputs)
            elif shape := self._shape(here, value, scope):
                self._fits(here, value, shape, capability.inputs[name])
                self.given[step.id][name] = shape
                if capability.inputs[name].holds_sensitive:
                    for part in value.parts if isinstance(value, Join) else [value]:
                        self._hide(scope.table if isinstance(part, RowRef) else part)

    def _capability(self, place: KeyPath, ref: str) -> Capability | None:
        try:
            if is_path(ref):
                raise CorebankError("capability_not_found", "Name a capability by its id, not by a path.")
            capability = self._catalog.get(ref)
        except CorebankError as error:
            nested = ref.partition("@")[0] in self._workflows and error.code == "capability_not_found"
            fix = "A workflow cannot call another, so copy its steps here."
            self._fault(place, f"{ref} is a workflow. {fix}" if nested else error.message)
            return None
        if self._workflow.pins.get(capability.ref, capability.content_hash) != capability.content_hash:
            self._fault(place, f"{capability.ref} is not the one that was pinned. Restore it, or seal again.")
        return capability

    def _hide(self, value: Value | None) -> None:
        if isinstance(value, InputRef) and value.input in self.inputs:
            self.inputs[value.input] = self.inputs[value.input].replace(sensitive=True)

    def _fits(self, place: KeyPath, value: Value, shape: OutputSpec, wanted: InputSpec) -> None:
        if wanted.type == "file":
            self._fault(place, "a workflow cannot hand over a file. Call the capability by itself.")
        elif isinstance(value, str):
            self._literal(place, value, wanted)
        elif not _takes(wanted.type, shape.type):
            fix = f"Give it {_a(wanted.type)}, or change the type where the value is declared."
            self._fault(place, f"this is {_a(shape.type)}, and the input takes {_a(wanted.type)}. {fix}")
        elif shape.values and wanted.values and not {*shape.values} & {*wanted.values}:
            self._fault(place, f"none of its values is allowed. The input takes: {', '.join(wanted.values)}.")
        for name, column in wanted.columns.items() if shape.type == "table" else ():
            if name not in shape.columns and not column.optional:
                self._unknown(place, "the input needs a column that this table lacks:", name, shape.columns)
            elif name in shape.columns and not _takes(column.type, shape.columns[name].type):
                self._fault(place, f"the column '{name}' must be {_a(column.type)}. Change its type.")

    def _literal(self, place: KeyPath, text: str, spec: InputSpec) -> None:
        try:
            canonical_input(text, spec)
        except ValueError as error:
            self._fault(place, f"{error}.")

    def _condition(self, place: KeyPath, condition: Condition, scope: _Scope) -> OutputSpec | None:
        """Returns the type as which a comparison is made."""
        tests = [
            each for each in (condition.value, condition.outcome, condition.succeeded) if each is not None
        ]
        comparisons = len(condition.comparisons) + (condition.empty is not None)
        if len(tests) != 1 or comparisons != (condition.value is not None):
            fix = "{value: ..., equals: ...}, {outcome: STEP.OUTCOME} or {succeeded: STEP}"
            others = "`not_equals`, `above`, `below` or, for null, `empty: true` may replace `equals`."
            self._fault(place, f"write one of {fix}. {others}")
            return None
        if condition.value is None:
            self._ending(place, condition, scope)
            return None
        # `empty` has no other side, and so is checked against its own value.
        ((test, other),) = condition.comparisons.items() or [("empty", condition.value)]
        shape, against = (self._shape(place, side, scope) for side in (condition.value, other))
        if not (shape and against):
            return None
        if isinstance(condition.value, str) or (shape.type in ("table", "file") and test != "empty"):
            self._fault(place, "`value` must refer to a single value, such as {$output: STEP.OUTPUT}.")
        elif test in ("above", "below") and shape.type not in (*NUMBERS, *_MOMENTS):
            self._fault(place, f"`{test}` compares numbers or dates, and this is {_a(shape.type)}.")
        elif isinstance(other, str):
            self._literal(place, other, InputSpec(type=shape.type, values=shape.values))
        elif _family(shape.type) != _family(against.type):
            self._fault(place, f"{_a(shape.type)} cannot be compared with {_a(against.type)}. Change a type.")
        return shape

    def _ending(self, place: KeyPath, condition: Condition, scope: _Scope) -> None:
        name, _, code = (condition.outcome or condition.succeeded or "").partition(".")
        step = self._earlier(place, name, scope)
        if isinstance(step, ForEach):
            self._fault(place, f"'{name}' is a for_each. Name a step that calls a capability.")
        elif step and condition.outcome is not None and (capability := self.capabilities.get(name)):
            if code not in capability.outcomes:
                self._unknown(place, f"{capability.id} has no outcome", code, capability.outcomes)
            elif code not in step.outcomes:
                self._fault(
                    place, f"nothing runs after {name} ends so. Add {code} to that step's `outcomes`."
                )

    def _earlier(self, place: KeyPath, name: str, scope: _Scope) -> Step | None:
        if name in scope.steps:
            return scope.steps[name]
        owners = [step for step, each in self._called(scope).items() if name in each.outputs | each.outcomes]
        if owners:
            self._fault(place, f"'{name}' is not a step. Put its step first: {owners[-1]}.{name}")
        elif name in self._ids:
            fix = "A step cannot use itself, and a for_each gives what it lists under `outputs`."
            self._fault(place, f"the step '{name}' cannot be used here. {fix}")
        else:
            self._unknown(place, "no earlier step is called", name, scope.steps)
        return None

    def _shape(self, place: KeyPath, value: Value, scope: _Scope) -> OutputSpec | None:
        if isinstance(value, str):
            if fault := misspelt_reference(value, self._references(scope)):
                self._fault(place, fault)
                return None
            return OutputSpec()
        if isinstance(value, Join):
            return self._joined(place, value, scope)
        if isinstance(value, OutputRef):
            return self._output(place, value, scope)
        if isinstance(value, InputRef):
            if spec := self.inputs.get(value.input):
                columns = {name: _common(each) for name, each in spec.columns.items()}
                return OutputSpec.model_construct(
                    **_common(spec), columns={n: ColumnSpec.model_construct(**c) for n, c in columns.items()}
                )
            self._unknown(place, "there is no input", value.input, self.inputs)
        elif scope.row is None:
            self._fault(place, "there is no row here. Use $row inside a for_each.")
        elif column := scope.row.columns.get(value.row):
            hidden = column.sensitive or scope.row.sensitive
            return OutputSpec.model_construct(**_common(column, sensitive=hidden))
        elif scope.row.columns:
            self._unknown(place, "the table has no column", value.row, scope.row.columns)
        return None

    def _joined(self, place: KeyPath, value: Join, scope: _Scope) -> OutputSpec:
        shapes = [shape for part in value.parts if (shape := self._shape(place, part, scope))]
        for shape in (shape for shape in shapes if not _takes("string", shape.type)):
            self._fault(place, f"{_a(shape.type)} cannot be put into text. Remove it.")
        optional, sensitive = any(each.optional for each in shapes), any(each.sensitive for each in shapes)
        return OutputSpec(optional=optional, sensitive=sensitive)

    def _references(self, scope: _Scope) -> dict[tuple[str, str], str]:
        found = {("row", name): f"{{$row: {name}}}" for name in (scope.row.columns if scope.row else ())}
        found |= {("input", name): f"{{$input: {name}}}" for name in self.inputs}
        for step, capability in self._called(scope).items():
            found |= {(step, name): f"{{$output: {step}.{name}}}" for name in capability.outputs}
        return found

    def _called(self, scope: _Scope) -> dict[str, Capability]:
        return {step: self.capabilities[step] for step in scope.steps if step in self.capabilities}

    def _output(self, place: KeyPath, value: OutputRef, scope: _Scope) -> OutputSpec | None:
        step = self._earlier(place, value.step, scope)
        if isinstance(step, ForEach):
            if value.name or not step.outputs:
                fix = f"List its columns under `outputs`, and write {{$output: {step.id}}}."
                self._fault(place, f"a for_each gives one table. {fix}")
                return None
            return self.tables.get(step.id)
        if not (step and (capability := self.capabilities.get(step.id))):
            return None
        if spec := capability.outputs.get(value.name):
            may_be_null = spec.optional or bool(step.when or step.outcomes) or capability.writes
            return spec.replace(optional=may_be_null)
        self._unknown(place, f"{capability.id} has no output", value.name, capability.outputs)
        return None


def _common(spec: InputSpec | ColumnSpec, **changes: bool) -> dict[str, Any]:
    names = ("type", "description", "values", "optional", "sensitive")
    return {name: getattr(spec, name) for name in names} | changes


def _takes(wanted: str, given: str) -> bool:
    return given in _TAKES.get(wanted, {wanted})


def _family(kind: str) -> str:
    return "number" if kind in NUMBERS else "string" if kind == "enum" else kind


def _a(kind: str) -> str:
    return {"money": "money", "integer": "an integer", "enum": "an enum"}.get(kind, f"a {kind}")
