"""A list as a workflow: one for_each, which runs a capability, or a workflow's steps, for each row."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from corebank_agent.batch.rows import Row
from corebank_agent.capability.contract import Contract
from corebank_agent.capability.input_tables import table_text
from corebank_agent.capability.schema import Capability, InputSpec, OutputSpec
from corebank_agent.capability.seal import content
from corebank_agent.errors import CorebankError
from corebank_agent.workflow.program import Program
from corebank_agent.workflow.schema import ForEach, Workflow

MAX_STOPS = 50
_READS_AT_ONCE = 4
_TABLE = "rows"
_STEP = "call"


@dataclass(frozen=True)
class ListProgram:
    """`program` has the name of `tool`, so that its run is listed, approved and capped under that name."""

    tool: Contract

    def __post_init__(self) -> None:
        tool = self.tool
        if any(spec.type == "file" for spec in tool.inputs.values()):
            cause = "takes a file, which a row of an uploaded list cannot hold"
        elif isinstance(tool, Program) and any(isinstance(step, ForEach) for step in tool.source.steps):
            cause = "has rows of its own, so it cannot be run here for each row of a list"
        else:
            return
        raise CorebankError("input_validation_failed", f"{tool.id} {cause}. Use `corebank batch`.")

    @cached_property
    def program(self) -> Program:
        once = self._once
        said = _from_the_row(content(once.pinned))
        loop = {
            "id": _unused("each", once.capabilities),
            "for_each": {"$input": _TABLE},
            "key": {"$row": self._key_column},
            "at_once": 1 if once.writes else _READS_AT_ONCE,
            "max_stops": MAX_STOPS,
            "steps": said["steps"],
            "outputs": said.get("outputs", {}),
        }
        source = Workflow.model_validate({"id": once.id, "version": once.version, "steps": [loop]})
        table = InputSpec(type="table").model_copy(
            update={"columns": once.inputs | {self._key_column: InputSpec()}}
        )
        return replace(once, source=source, inputs={_TABLE: table}, outputs={})

    def inputs(self, rows: Sequence[Row]) -> dict[str, str]:
        return {_TABLE: table_text([row.inputs | {self._key_column: row_key(row)} for row in rows])}

    def write_key(self, step: str, key: str) -> str:
        """The idempotency key that `corebank batch` gives to this write of the row."""
        return json.dumps([self.tool.id, key, step]) if isinstance(self.tool, Program) else key

    @property
    def write_steps(self) -> list[str]:
        return [step for step, capability in self._once.capabilities.items() if capability.writes]

    @property
    def _key_column(self) -> str:
        return _unused("key", self.tool.inputs)

    @cached_property
    def _once(self) -> Program:
        """What one row does."""
        tool = self.tool
        if isinstance(tool, Program):
            return tool
        assert isinstance(tool, Capability)
        call = {"id": _STEP, "call": tool.ref, "inputs": {name: {"$input": name} for name in tool.inputs}}
        outputs = {name: {"$output": f"{_STEP}.{name}"} for name in tool.outputs}
        source = Workflow.model_validate(
            {"id": tool.id, "version": tool.version, "steps": [call], "outputs": outputs}
        )
        given = {name: OutputSpec.model_construct(type=spec.type) for name, spec in tool.inputs.items()}
        return Program(source, {_STEP: tool}, dict(tool.inputs), dict(tool.outputs), {_STEP: given}, {}, {})


def row_key(row: Row) -> str:
    """A row that only reads has no key, and goes by its number in the file."""
    return row.key or str(row.number)


def _from_the_row(said: Any) -> Any:
    if isinstance(said, dict):
        return {"$row" if key == "$input" else key: _from_the_row(each) for key, each in said.items()}
    return [*map(_from_the_row, said)] if isinstance(said, list) else said


def _unused(name: str, taken: Iterable[str]) -> str:
    return _unused(f"{name}_row", taken) if name in taken else name
