"""What the interpreter asks of whoever runs and stores its calls."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Protocol

from corebank_agent.capability.input_tables import amounts_in
from corebank_agent.capability.schema import Capability, OutputSpec
from corebank_agent.replay.result import Result, RowEnding
from corebank_agent.workflow.schema import Call


@dataclass(frozen=True)
class RowName:
    """`key` is what names the row. `number` is its place in the table, from 1, and is only shown."""

    step: str
    number: int
    key: tuple[str, ...]

    @property
    def label(self) -> str:
        return " / ".join(self.key)


@dataclass(frozen=True)
class Invocation:
    """One step's call for one row. In a dry run, the inputs named in `later` have no value yet."""

    step: Call
    capability: Capability
    inputs: dict[str, str]
    given: dict[str, OutputSpec]
    row: RowName | None = None
    later: tuple[str, ...] = ()

    @property
    def place(self) -> str:
        """It names this call within a run, wherever its row stands in the table."""
        return json.dumps([self.step.id, *(self.row.key if self.row else ())])

    @property
    def sensitive(self) -> list[str]:
        """The inputs that are sensitive to the capability, or where their values came from."""
        return [
            name
            for name, shape in self.given.items()
            if self.capability.inputs[name].holds_sensitive
            or any(each.sensitive for each in (shape, *shape.columns.values()))
        ]

    def is_money(self, name: str) -> bool:
        spec = self.capability.inputs[name]
        return "money" in (self.given[name].type, *(each.type for each in (spec, *spec.columns.values())))

    @property
    def amounts(self) -> dict[str, Decimal]:
        """Its money, without signs, so that a credit hides no debit. A capability may take money as text."""
        found = amounts_in(self.inputs, self.capability.inputs)
        found |= {
            name: Decimal(text) for name, text in self.inputs.items() if self.given[name].type == "money"
        }
        return {name: abs(amount) for name, amount in found.items()}


@dataclass(frozen=True)
class Ending:
    result: Result
    earlier: bool = False
    """It ended before this run was last started."""


class Calls(Protocol):
    async def recorded(self, invocation: Invocation, waiting: Callable[[bool], None]) -> Ending | None:
        """The ending of the call that this run has already begun here, unless it is to be made again."""

    async def make(self, invocation: Invocation, *, dry: bool, waiting: Callable[[bool], None]) -> Ending:
        """Make the call. `waiting` is told whether it waits for a person."""

    def halted(self) -> str | None:
        """Why no further call may start."""

    async def rows_listed(self, step: str, rows: Sequence[RowName]) -> None: ...

    def row_ended(self, ending: RowEnding) -> None: ...
