"""The workflow document, format 1."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Discriminator, Field, Tag

from corebank_agent.capability.schema import ID_PATTERN, InputRef, InputSpec, Model, Name

DRAFT = "draft"
"""The version of a workflow that is not sealed."""


class RowRef(Model):
    row: Name = Field(alias="$row", description="A column of the current row.")


class OutputRef(Model):
    output: str = Field(alias="$output", description="STEP.OUTPUT, or the id of a for_each for its table.")

    @property
    def step(self) -> str:
        return self.output.partition(".")[0]

    @property
    def name(self) -> str:
        return self.output.partition(".")[2]


def _by_key(tags: dict[str, str], message: str, text: str | None = None) -> Discriminator:
    """Tell the members of a union apart by a key that only one has. `text` is the tag of a plain value."""

    def tag(value: Any) -> str | None:
        if isinstance(value, Model):
            return type(value).__name__
        if isinstance(value, dict):
            return next((name for key, name in tags.items() if key in value), None)
        return text if isinstance(value, str) else None

    return Discriminator(tag, custom_error_type="unknown_kind", custom_error_message=message)


def _shaped(example: str, key: str | None = None) -> BeforeValidator:
    """Refuse anything but a mapping, which must hold `key` if one is named, by showing what to write."""

    def check(value: Any) -> Any:
        if isinstance(value, Model) or (isinstance(value, dict) and (key is None or key in value)):
            return value
        raise ValueError(f"Expected a mapping, such as {example}")

    return BeforeValidator(check)


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


_REFERENCES = {"$input": "InputRef", "$row": "RowRef", "$output": "OutputRef"}
_WAYS = "{$input: NAME}, {$row: COLUMN} or {$output: STEP.OUTPUT}"

_Single = (
    Annotated[str, Tag("Text")]
    | Annotated[InputRef, Tag("InputRef")]
    | Annotated[RowRef, Tag("RowRef")]
    | Annotated[OutputRef, Tag("OutputRef")]
)


class Join(Model):
    parts: list[Annotated[_Single, _by_key(_REFERENCES, f"Expected text, {_WAYS}", "Text")]] = Field(
        alias="$join", min_length=1, description="Texts and values, put end to end. Null if any of them is."
    )


Value = Annotated[
    _Single | Annotated[Join, Tag("Join")],
    _by_key(_REFERENCES | {"$join": "Join"}, f"Expected text, {_WAYS}", "Text"),
]


class Condition(Model):
    """Either `value` with one comparison or `empty`, or `outcome`, or `succeeded`."""

    value: Value | None = None
    equals: Value | None = None
    not_equals: Value | None = None
    above: Value | None = None
    below: Value | None = None
    empty: bool | None = Field(default=None, description="Whether `value` is null, blank or has no rows.")
    outcome: str | None = Field(default=None, description="STEP.OUTCOME: the step ended with that outcome.")
    succeeded: Name | None = Field(default=None, description="A step that ran, and ended with no outcome.")

    @property
    def comparisons(self) -> dict[str, Value]:
        named = {name: getattr(self, name) for name in ("equals", "not_equals", "above", "below")}
        return {name: other for name, other in named.items() if other is not None}


Conditions = Annotated[
    list[Annotated[Condition, _shaped("{value: {$output: STEP.OUTPUT}, equals: Active}")]],
    BeforeValidator(_listed, json_schema_input_type=Condition | list[Condition]),
]
Keys = Annotated[
    list[Annotated[RowRef, _shaped("{$row: COLUMN}", "$row")]],
    BeforeValidator(_listed, json_schema_input_type=RowRef | list[RowRef]),
]


class Call(Model):
    id: Name
    when: Conditions = Field(default=[], description="The step runs only if all of these hold.")
    call: str = Field(description="A capability: ID or ID@VERSION.")
    deployment: str | None = Field(default=None, description="Where it runs, if not where the workflow does.")
    inputs: dict[Name, Value] = {}
    outcomes: list[Name] = Field(default=[], description="Go on after these. The outputs are then null.")


class ForEach(Model):
    id: Name
    when: Conditions = Field(default=[], description="The step runs only if all of these hold.")
    for_each: Value = Field(description="A table.")
    key: Keys = Field(min_length=1, description="The columns that name a row in idempotency keys.")
    at_once: int = Field(default=1, ge=1, le=64, description="How many rows run at a time.")
    max_stops: int = Field(default=10, ge=1, le=10_000, description="No row starts once this many stopped.")
    steps: list[Step] = Field(min_length=1)
    outputs: dict[Name, Value] = Field(default={}, description="The columns of this step's table.")


Step = Annotated[
    Annotated[Call, Tag("Call")] | Annotated[ForEach, Tag("ForEach")],
    _by_key({"call": "Call", "for_each": "ForEach"}, "A step needs either `call` or `for_each`"),
]


class Workflow(Model):
    format: Annotated[Literal[1], BeforeValidator(lambda text: 1 if text == "1" else text)] = 1
    id: str = Field(pattern=ID_PATTERN, max_length=64)
    version: str = Field(default=DRAFT, pattern=r"^(\d+\.\d+\.\d+|draft)$", description="Set by sealing.")
    description: str = ""
    inputs: dict[Name, Annotated[InputSpec, _shaped("{type: money}")]] = {}
    steps: list[Step] = Field(min_length=1, max_length=200)
    outputs: dict[Name, Value] = {}
    pins: dict[str, str] = Field(default={}, description="Set by sealing: each capability's content hash.")
    content_hash: str | None = Field(default=None, pattern=r"^sha256:[0-9a-f]{64}$")

    @property
    def ref(self) -> str:
        return f"{self.id}@{self.version}"

    def calls(self) -> Iterator[Call]:
        for step in self.steps:
            for each in step.steps if isinstance(step, ForEach) else [step]:
                if isinstance(each, Call):
                    yield each
