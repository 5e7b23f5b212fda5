"""The task file: what a person wants discovered."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, field_validator, model_validator
from pydantic.json_schema import SkipJsonSchema

from corebank_agent.capability.input_tables import Row, rows_of
from corebank_agent.capability.integrity import spec_faults
from corebank_agent.capability.locales import check_locale
from corebank_agent.capability.schema import ID_PATTERN, ColumnSpec, InputSpec, Model, Name, OutputSpec
from corebank_agent.capability.values import canonical_input, validate_inputs
from corebank_agent.discovery import answers
from corebank_agent.discovery.answers import Answer
from corebank_agent.errors import did_you_mean
from corebank_agent.source import Fault, KeyPath, read_yaml

USUAL_MAX_ROWS = 200


def _rows_as_text(value: Any) -> Any:
    """A table's rows are kept as JSON text, like any other input's value."""
    return json.dumps(value, default=str) if isinstance(value, list) else value


_Row = dict[str, str | float | bool | None]


class TaskInput(InputSpec):
    example: Annotated[
        str | None, BeforeValidator(_rows_as_text, json_schema_input_type=str | list[_Row] | None)
    ] = None


class TaskOutput(OutputSpec):
    example: Any = Field(None, description="The right answer for the inputs' examples.")


class TaskOutcome(Model):
    inputs: dict[str, str] = Field({}, description="The inputs that differ from the examples.")
    after_write: bool = Field(False, description="The application says this only once the write is sent.")
    description: str = ""


class TaskReader(Model):
    capability: str = Field(description="A capability that only reads, as ID or ID@VERSION.")
    inputs: dict[Name, Name] = Field(
        {}, description="This task's input for each of its own, if named otherwise."
    )


class Note(Model):
    name: Name
    text: str
    slot: Literal["system", "messages", "tools"] = "system"
    trigger: Literal["always", "screen", "action", "asked"] = "always"
    when: str = Field(
        "", description="Text of the screen, or the name of the control, that brings the note up."
    )

    @model_validator(mode="after")
    def _says_when(self) -> Self:
        if self.trigger in ("screen", "action") and not self.when:
            raise ValueError(f"`trigger: {self.trigger}` needs `when`, the text that brings the note up")
        return self


class Interstitial(Model):
    text: str = Field(min_length=1, description="Text that only this screen shows.")
    press: str = Field(min_length=1, description="The control that dismisses it.")


def _bare(key: str) -> Any:
    """Expand a shorthand: a text becomes `{key: text}`, and a blank becomes an empty mapping."""
    return lambda value: {} if value is None else {key: value} if isinstance(value, str) else value


def _output(value: Any) -> Any:
    value = _bare("type")(value)
    if isinstance(value, dict) and isinstance(columns := value.get("columns"), dict):
        return {"type": "table"} | value | {"columns": {n: _bare("type")(c) for n, c in columns.items()}}
    return value


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | dict) else value


def _blanks(row: Any) -> Any:
    if not isinstance(row, dict):
        return row
    return {key: "" if text is None else _rows_as_text(text) for key, text in row.items()}


def _check_rows(place: KeyPath, rows: list[Row], spec: InputSpec) -> None:
    """Discovery must see where each column goes, and how one line differs from the next."""
    if len({tuple(row.items()) for row in rows}) < 2:
        raise Fault(place, "give two rows that differ, so that discovery sees how one line follows another.")
    for column in spec.columns:
        if all(row.get(column, "false") == "false" for row in rows):
            raise Fault(place, f"give {column} a value in some row (for a boolean, true).")


def _path(start: str) -> str:
    if re.match(r"[A-Za-z][A-Za-z0-9+.-]*:|[/\\]{2}", start):
        raise ValueError("give a path, such as /login. The host comes from --base-url or the deployment")
    return start if start.startswith("/") else f"/{start}"


class _BareOutput(TaskOutput):
    columns: dict[Name, ColumnSpec | str] = Field({})  # type: ignore[assignment]


_Input = Annotated[
    TaskInput, BeforeValidator(_bare("example"), json_schema_input_type=TaskInput | str | float | bool)
]
_Output = Annotated[TaskOutput, BeforeValidator(_output, json_schema_input_type=_BareOutput | str)]
_Sentences = Annotated[list[str], BeforeValidator(_listed, json_schema_input_type=list[str] | str)]
_Inputs = Annotated[dict[str, str], BeforeValidator(_blanks)]
_Differing = dict[str, str | float | bool | list[_Row] | None]
_Example = dict[str, str | float | bool | list[_Row] | dict[Name, Any] | None]
_Rows = Annotated[list[_Inputs], BeforeValidator(_listed, json_schema_input_type=list[_Example] | _Example)]


class Task(Model):
    id: str = Field(pattern=ID_PATTERN, max_length=64)
    goal: str = Field(min_length=1)
    start: Annotated[str, AfterValidator(_path)] = "/"
    secrets: list[Name] = Field([])
    inputs: dict[Name, _Input] = Field({})
    outputs: dict[Name, _Output] = Field({})
    check_with: _Rows = Field([], description="More examples. Each is filled out from the first.")
    # The `expect` of each row of `check_with`, kept apart so that a row holds only inputs.
    expects: SkipJsonSchema[list[dict[str, Any]]] = Field([])
    outcomes: dict[Name, TaskOutcome] = Field({})
    writes: bool = False
    one_path: bool = Field(False, description="One path does all of the goal, though it says `if` or `each`.")
    irreversible: _Sentences = Field([], description="The names of controls that must be taken for writes.")
    only_reads: _Sentences = Field([], description="The names of controls whose requests change no data.")
    locale: Annotated[str, AfterValidator(check_locale)] = "en_US"
    hints: _Sentences = Field([])
    notes: list[Note] = Field([])
    read_back: str | TaskReader | None = Field(
        None, description="Where the write can be seen again: a sentence, or a capability that reads it."
    )
    interstitials: list[Interstitial] = Field([])

    def input_specs(self) -> dict[str, InputSpec]:
        return {name: InputSpec(**spec.model_dump(exclude={"example"})) for name, spec in self.inputs.items()}

    def examples(self) -> dict[str, str]:
        return validate_inputs(self.inputs, {name: spec.example for name, spec in self.inputs.items()})

    def output_specs(self) -> dict[str, OutputSpec]:
        """The outputs as a capability has them, without their examples."""
        return {
            name: OutputSpec(**spec.model_dump(exclude={"example"}, exclude_unset=True))
            for name, spec in self.outputs.items()
        }

    def expected(self, n: int) -> dict[str, Answer]:
        """The right answers for example `n`: 0 is the inputs' own, 1 the first `check_with`."""
        if n:
            return dict(self.expects[n - 1]) if n <= len(self.expects) else {}
        return {name: spec.example for name, spec in self.outputs.items() if spec.example is not None}

    @model_validator(mode="before")
    @classmethod
    def _only_tables_have_rows(cls, said: Any) -> Any:
        inputs = said.get("inputs") if isinstance(said, dict) else None
        if not isinstance(inputs, dict):
            return said
        specs = {name: spec if isinstance(spec, dict) else {} for name, spec in inputs.items()}
        given: dict[KeyPath, Any] = {("inputs",): {name: spec.get("example") for name, spec in specs.items()}}
        for key, rows in (
            ("check_with", _listed(said.get("check_with"))),
            ("outcomes", said.get("outcomes")),
        ):
            each = (
                enumerate(rows) if isinstance(rows, list) else rows.items() if isinstance(rows, dict) else ()
            )
            given |= {(key, at): row for at, row in each if isinstance(row, dict)}
        for place, row in given.items():
            for name in row.keys() & specs.keys():
                if isinstance(row[name], list) and specs[name].get("type") != "table":
                    raise Fault((*place, name), "expected text. A list needs `type: table` and `columns`.")
        return said

    @model_validator(mode="before")
    @classmethod
    def _set_expect_apart(cls, said: Any) -> Any:
        rows = _listed(said.get("check_with")) if isinstance(said, dict) else None
        if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
            return said
        inputs = said.get("inputs")
        if (isinstance(inputs, dict) and "expect" in inputs) or not any("expect" in row for row in rows):
            return said
        for index, row in enumerate(rows):
            if not isinstance(row.get("expect") or {}, dict):
                raise Fault(("check_with", index, "expect"), "give a mapping from outputs to their values.")
        return said | {
            "check_with": [{key: value for key, value in row.items() if key != "expect"} for row in rows],
            "expects": [row.get("expect") or {} for row in rows],
        }

    @field_validator("outcomes", mode="before", json_schema_input_type=dict[Name, TaskOutcome | _Differing])
    @classmethod
    def _gather_inputs(cls, outcomes: Any, info: ValidationInfo) -> Any:
        if not isinstance(outcomes, dict):
            return outcomes
        own = {"after_write", "description"} - set(info.data.get("inputs", ()))

        def gathered(said: Any) -> Any:
            if not isinstance(said, dict) or isinstance(said.get("inputs"), dict):
                return said
            inputs = _blanks({key: value for key, value in said.items() if key not in own})
            return {key: said[key] for key in own & said.keys()} | {"inputs": inputs}

        return {code: gathered(said) for code, said in outcomes.items()}

    @model_validator(mode="after")
    def _check(self, info: ValidationInfo) -> Self:
        folder = (info.context or {}).get("folder", Path())
        for place, text in (*spec_faults(("inputs",), self.inputs), *spec_faults(("outputs",), self.outputs)):
            raise Fault(place, text)
        for name, spec in self.inputs.items():
            if not spec.example and not spec.optional:
                raise Fault(("inputs", name), "it needs an `example`: a real value that discovery can try.")
            if spec.type == "table" and "max_rows" not in spec.model_fields_set:
                spec = self.inputs[name] = spec.model_copy(update={"max_rows": USUAL_MAX_ROWS})
            example = self._canonical(("inputs",), {name: spec.example or ""}, folder)[name]
            if spec.type == "table" and example:
                _check_rows(("inputs", name, "example"), rows_of(example), spec)
            self.inputs[name] = spec.model_copy(update={"example": example or None})
        examples = self.examples()
        for index, row in enumerate(self.check_with):
            self.check_with[index] = examples | self._canonical(("check_with", index), row, folder)
        self._check_answers()
        for code, outcome in self.outcomes.items():
            inputs = self._canonical(("outcomes", code), outcome.inputs, folder)
            differs = any(examples.get(name, "") != value for name, value in inputs.items())
            # The same write sent again can be refused as a duplicate.
            if not differs and not outcome.after_write:
                raise Fault(("outcomes", code), "give an input that differs from its example and leads here.")
            if outcome.after_write and not self.writes:
                raise Fault(("outcomes", code, "after_write"), "this needs `writes: true` in the task.")
            self.outcomes[code] = outcome.model_copy(update={"inputs": inputs})
        if self.read_back and not self.writes:
            raise Fault(("read_back",), "this needs `writes: true` in the task.")
        for theirs, ours in self.read_back.inputs.items() if isinstance(self.read_back, TaskReader) else ():
            if ours not in self.inputs:
                advice = did_you_mean(ours, self.inputs)
                raise Fault(("read_back", "inputs", theirs), f"there is no input '{ours}'. {advice}")
        return self

    def _check_answers(self) -> None:
        for name, said in self.expected(0).items():
            example = answers.checked(("outputs", name, "example"), said, self.outputs[name])
            self.outputs[name] = self.outputs[name].model_copy(update={"example": example})
        for index, row in enumerate(self.expects):
            place = ("check_with", index, "expect")
            for name in row.keys() - self.outputs.keys():
                raise Fault((*place, name), f"there is no such output. {did_you_mean(name, self.outputs)}")
            self.expects[index] = {
                name: answers.checked((*place, name), said, self.outputs[name]) for name, said in row.items()
            }

    def _canonical(self, place: KeyPath, row: Mapping[str, str], folder: Path) -> dict[str, str]:
        canonical = {}
        for name, value in row.items():
            if (spec := self.inputs.get(name)) is None:
                raise Fault((*place, name), f"there is no such input. {did_you_mean(name, self.inputs)}")
            beside_the_task = spec.type == "file" and value and not value.startswith("~")
            try:
                canonical[name] = canonical_input(folder / value if beside_the_task else value, spec)
            except ValueError as error:
                raise Fault((*place, name), f"{error}.") from None
        return canonical


def load_task(path: Path | str) -> Task:
    return read_yaml(path, Task, "task")
