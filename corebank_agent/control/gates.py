"""The types for writing a policy rule: the event that it receives, and the verdicts that it may return."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, Literal

from corebank_agent.capability.input_tables import rows_of, total

Moment = Literal["input", "before_action", "after_action", "window", "output"]

_MASK = re.compile(r"[*•]+")


@dataclass(frozen=True)
class GateEvent:
    """`value` depends on the moment. docs/policy.md lists what it holds at each."""

    moment: Moment
    capability: str
    actor: str
    inputs: Mapping[str, str] = field(repr=False)
    value: Any = field(default=None, repr=False)
    step: str | None = None
    action: str | None = None
    control: str | None = None
    risk: str = "safe"
    url: str | None = None
    amounts: Mapping[str, Decimal] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class Allow:
    pass


@dataclass(frozen=True)
class Change:
    value: Any
    reason: str


@dataclass(frozen=True)
class Deny:
    reason: str


@dataclass(frozen=True)
class Ask:
    reason: str
    approvers: int = 1


Verdict = Allow | Change | Deny | Ask
Rule = Callable[[GateEvent], Verdict | None]


@dataclass(frozen=True)
class Decision:
    value: Any
    ask: Ask | None = None


def amount_in(text: str) -> Decimal:
    """NaN unless the text is a plain decimal number, since `1,250` is another amount in another locale."""
    return Decimal(text) if re.fullmatch(r"\s*[-+]?\d+(\.\d+)?\s*", text) else Decimal("NaN")


def amount_named(name: str, inputs: Mapping[str, str]) -> Decimal:
    """An input as an amount or, for `TABLE.COLUMN`, the total of that column."""
    table, _, column = name.partition(".")
    if not column:
        return amount_in(inputs[name])
    try:
        return total([amount_in(row.get(column, "0")) for row in rows_of(inputs[table])])
    except (ValueError, TypeError, AttributeError):
        return Decimal("NaN")


def checked(answer: object, event: GateEvent) -> Verdict:
    """The rule's answer if it may give it at this moment, and otherwise a denial."""
    match answer:
        case None:
            return Allow()
        case Ask() if event.moment != "before_action":
            return Deny(f"The rule asked for approval at `{event.moment}`; it can ask only before an action.")
        case Ask(approvers=count) if not isinstance(count, int) or count < 1:
            return Deny("The rule must ask for one approver or more.")
        case Change(value=value) if fault := _fault_in_change(event, value):
            return Deny(fault)
        case Allow() | Change() | Deny() | Ask():
            return answer
    return Deny(f"The rule answered with a {type(answer).__name__}, not Allow, Change, Deny or Ask.")


def _fault_in_change(event: GateEvent, new: Any) -> str | None:
    if event.moment == "output":
        if _is_masked(event.value, new):
            return None
        return "The rule tried to supply a result; it may only mask a value with * or make it null."
    if event.moment == "input":
        same_names = isinstance(new, Mapping) and new.keys() == (event.value or event.inputs).keys()
        if same_names and all(isinstance(value, str) for value in new.values()):
            return None
        return "The rule must give back the same inputs, each as text."
    if event.value is None:
        return f"The rule changed a value at `{event.moment}`, where there is none."
    return None if isinstance(new, str) else "The rule must give back text."


def _is_masked(old: Any, new: Any) -> bool:
    """Whether `new` only hides parts of `old`. A table must keep its rows."""
    if isinstance(old, Mapping):
        same_keys = isinstance(new, Mapping) and new.keys() == old.keys()
        return same_keys and all(new[key] is None or _is_masked(old[key], new[key]) for key in old)
    if isinstance(old, list):
        return isinstance(new, list) and len(new) == len(old) and all(map(_is_masked, old, new))
    if type(new) is type(old) and new == old:
        return True
    if old is None or not isinstance(new, str) or not _MASK.search(new):
        return False
    first, *middle, last = _MASK.split(new)
    rest = str(old)
    if not rest.startswith(first):
        return False
    rest = rest.removeprefix(first)
    for part in middle:
        _, found, rest = rest.partition(part)
        if not found:
            return False
    return rest.endswith(last)
