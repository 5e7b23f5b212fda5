"""What a reviewer reads: a workflow in plain words, and how two of its versions differ."""

from __future__ import annotations

from collections.abc import Iterator

from corebank_agent.capability.contract import signature
from corebank_agent.capability.diff import Diff, changes, contract_breaks
from corebank_agent.capability.schema import InputRef
from corebank_agent.capability.seal import content
from corebank_agent.workflow.program import Program
from corebank_agent.workflow.schema import Call, Condition, Join, RowRef, Step, Value

_TESTS = {"equals": "is", "not_equals": "is not", "above": "is above", "below": "is below"}
_KEPT = ("inputs", "outputs", "outcomes", "when", "type", "at_once", "max_stops")


def describe(program: Program, state: str) -> Iterator[str]:
    yield f"{program.ref}  {state}  workflow, {'writes' if program.writes else 'read-only'}"
    yield program.description
    yield f"\n{signature(program)}\n\nSteps"
    yield from _steps(program, program.source.steps, "  ")
    if program.source.outputs:
        yield f"\nGives {_values(program.source.outputs)}."
    yield "\nCalls"
    yield from (f"  {ref}  {digest}" for ref, digest in program.pinned.pins.items())
    yield f"\n{program.source.content_hash or 'Not sealed, so these versions are not pinned yet.'}"


def diff(old: Program, new: Program) -> Diff:
    before, after = (
        content(side.pinned.replace(version="", content_hash=None), _KEPT) for side in (old, new)
    )
    return Diff(old.ref, new.ref, list(changes("", before, after)), list(contract_breaks(old, new)))


def _steps(program: Program, steps: list[Step], indent: str) -> Iterator[str]:
    for step in steps:
        start = f"if {' and '.join(map(condition_in_words, step.when))}, " if step.when else ""
        if isinstance(step, Call):
            capability = program.capabilities[step.id]
            place = f" on {step.deployment}" if step.deployment else ""
            given = f" with {_values(step.inputs)}" if step.inputs else ""
            mark = "  [writes]" if capability.writes else ""
            yield f"{indent}{step.id}: {start}call {capability.ref}{place}{given}.{mark}"
            if step.outcomes:
                yield f"{indent}    Go on after {', '.join(step.outcomes)}."
            if ending := [code for code in capability.outcomes if code not in step.outcomes]:
                yield f"{indent}    End after {', '.join(ending)}."
            continue
        key = " and ".join(each.row for each in step.key)
        limits = f"{step.at_once} at a time, until {step.max_stops} have stopped"
        table = value_in_words(step.for_each)
        yield f"{indent}{step.id}: {start}for each row of {table}, named by {key}, {limits}:"
        yield from _steps(program, step.steps, indent + "    ")
        if step.outputs:
            yield f"{indent}    Each row gives {_values(step.outputs)}."


def condition_in_words(condition: Condition) -> str:
    if condition.value is not None and condition.empty is not None:
        return f"{value_in_words(condition.value)} is {'' if condition.empty else 'not '}empty"
    if condition.value is not None:
        ((test, other),) = condition.comparisons.items()
        return f"{value_in_words(condition.value)} {_TESTS[test]} {value_in_words(other)}"
    if condition.outcome:
        return condition.outcome.replace(".", " ended with ", 1)
    return f"{condition.succeeded} succeeded"


def _values(values: dict[str, Value]) -> str:
    return ", ".join(f"{name} = {value_in_words(value)}" for name, value in values.items())


def value_in_words(value: Value) -> str:
    if isinstance(value, str):
        return f'"{value}"'
    if isinstance(value, Join):
        return " + ".join(map(value_in_words, value.parts))
    if isinstance(value, InputRef):
        return f"the input {value.input}"
    return f"the row's {value.row}" if isinstance(value, RowRef) else value.output
