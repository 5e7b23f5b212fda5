"""The values that a step can see, and the conditions on them."""

from __future__ import annotations

import operator
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from enum import Enum
from typing import Any

from corebank_agent.capability.schema import InputRef, InputSpec, OutputSpec
from corebank_agent.capability.values import canonical_input, same_value
from corebank_agent.errors import Stop
from corebank_agent.workflow.checks import NUMBERS
from corebank_agent.workflow.schema import Condition, Join, OutputRef, RowRef, Value

_TESTS = {"equals": operator.eq, "not_equals": operator.ne, "above": operator.gt, "below": operator.lt}


class Later(Enum):
    """In a dry run, a value that only a write can give."""

    VALUE = "later"


@dataclass(frozen=True)
class StepValues:
    """How a step ended. One that did not run has neither `outputs` nor an `outcome`."""

    outputs: Mapping[str, Any] | None = None
    outcome: str | None = None
    may_end_with: frozenset[str] | None = None
    """Set if a dry run held the step back: its outputs are not known, nor are these outcomes ruled out."""
    certain: bool = True
    """False if a dry run cannot tell whether the step would run at all."""


@dataclass
class Scope:
    inputs: Mapping[str, Any]
    steps: dict[str, StepValues] = field(default_factory=dict)
    row: Mapping[str, Any] = field(default_factory=dict)

    def peek(self, value: Value) -> Any:
        """A value to report. It is None if there is none."""
        if isinstance(value, str):
            return value
        if isinstance(value, InputRef):
            return self.inputs.get(value.input)
        if isinstance(value, RowRef):
            return self.row.get(value.row)
        if isinstance(value, Join):
            return _joined([self.peek(part) for part in value.parts])
        step = self.steps.get(value.step, StepValues())
        return Later.VALUE if step.may_end_with is not None else (step.outputs or {}).get(value.name)

    def use(self, value: Value) -> Any:
        """A value to act on, with a table as its rows. Raises `Stop` unless the value is whole."""
        if isinstance(value, Join):
            return _joined([self.use(part) for part in value.parts])
        found = self.peek(value)
        if isinstance(value, OutputRef) and found is not Later.VALUE:
            outputs = self.steps[value.step].outputs
            if outputs is not None and value.name not in outputs:
                advice = "Look it up in the application, and do the rest of this by hand."
                raise Stop("value_empty", value.output, "that its write was verified without it", advice)
            if isinstance(found, dict) and found.get("truncated"):
                advice = "No step runs on part of a table. Narrow the search, or raise its `max_pages`."
                raise Stop("table_incomplete", f"all of {value.output}", "that it has more pages", advice)
        return found["rows"] if isinstance(found, dict) else found

    def holds(self, condition: Condition, shape: OutputSpec | None) -> bool | Later:
        if condition.value is not None and condition.empty is not None:
            found = self.use(condition.value)
            return Later.VALUE if found is Later.VALUE else (found in (None, "", [])) == condition.empty
        if condition.value is not None and shape is not None:
            ((test, other),) = condition.comparisons.items()
            left, right = self.use(condition.value), self.use(other)
            if left is None or right is None:
                return False
            if isinstance(other, str):
                right = canonical_input(other, InputSpec(type=shape.type, values=shape.values))
            return Later.VALUE if Later.VALUE in (left, right) else _compare(test, left, right, shape)
        name, _, code = (condition.outcome or condition.succeeded or "").partition(".")
        step = self.steps[name]
        if step.may_end_with is None:
            return step.outcome == code if code else step.outputs is not None
        if code:
            return Later.VALUE if code in step.may_end_with else False
        return Later.VALUE if step.may_end_with or not step.certain else True


def text_of(value: Any) -> str:
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _joined(parts: list[Any]) -> str | Later | None:
    if None in parts:
        return None
    return Later.VALUE if Later.VALUE in parts else "".join(map(text_of, parts))


def _compare(test: str, left: Any, right: Any, shape: OutputSpec) -> bool:
    left, right = text_of(left), text_of(right)
    if shape.type in ("string", "enum"):
        return same_value(left, right, InputSpec(), "en_US") == (test == "equals")
    if shape.type in NUMBERS:
        try:
            left, right = Decimal(left), Decimal(right)
        except ArithmeticError:
            raise Stop("value_unreadable", "two numbers to compare", "one that a policy has masked") from None
    return bool(_TESTS[test](left, right))
