"""A capability as its callers see it: a name, typed arguments and a typed result."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, Protocol

from corebank_agent.capability.schema import ColumnSpec, InputSpec, Outcome, OutputSpec
from corebank_agent.capability.values import MAX_LENGTH

Json = dict[str, Any]

_DECIMAL = r"^-?[0-9]+(\.[0-9]+)?$"
# JSON Schema's own formats for times require a time zone, which screens seldom show.
_TIME = r"[0-9]{2}:[0-9]{2}(:[0-9]{2}(\.[0-9]+)?)?([-+][0-9]{2}:[0-9]{2})?"
_SCALARS: dict[str, Json] = {
    "string": {"type": "string"},
    "integer": {"type": "integer"},
    "decimal": {"type": "string", "pattern": _DECIMAL},
    "money": {"type": "string", "pattern": _DECIMAL},
    "date": {"type": "string", "format": "date"},
    "percent": {"type": "string", "pattern": _DECIMAL},
    "time": {"type": "string", "pattern": f"^{_TIME}$"},
    "datetime": {"type": "string", "pattern": f"^[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}T{_TIME}$"},
    "boolean": {"type": "boolean"},
    "enum": {"type": "string"},
    "file": {"type": "string"},
}
_FORMS = {
    "decimal": "A decimal string, such as 4.125.",
    "money": "An amount as a decimal string, such as 1250.75.",
    "date": "A date as YYYY-MM-DD.",
    "percent": "A percentage as a decimal string: 4.5 means 4.5%.",
    "time": "A time of day as HH:MM:SS, by the application's clock.",
    "datetime": "A date and time as YYYY-MM-DDTHH:MM:SS, by the application's clock.",
    "file": "The path of a file on the machine that runs the capability.",
}


class Contract(Protocol):
    """What can be called by name: a capability or a workflow."""

    @property
    def id(self) -> str: ...
    @property
    def version(self) -> str: ...
    @property
    def ref(self) -> str: ...
    @property
    def description(self) -> str: ...
    @property
    def inputs(self) -> Mapping[str, InputSpec]: ...
    @property
    def outputs(self) -> Mapping[str, OutputSpec]: ...
    @property
    def outcomes(self) -> Mapping[str, Outcome]: ...
    @property
    def writes(self) -> bool: ...
    @property
    def content_hash(self) -> str | None: ...


def tool_name(capability: Contract) -> str:
    return capability.id.replace(".", "_")


def tool_description(capability: Contract) -> str:
    """What a model needs in order to choose the tool and to read its answer."""
    sentences = [capability.description.strip().rstrip(".") + "."]
    if capability.writes:
        sentences.append("This changes the application's records and cannot be undone.")
    if capability.outcomes:
        outcomes = (
            f"{code} ({outcome.description.rstrip('.')})" if outcome.description else code
            for code, outcome in capability.outcomes.items()
        )
        sentences.append(f"The status business_outcome is an answer, not an error: {', '.join(outcomes)}.")
    return " ".join(sentences)


def input_schema(capability: Contract) -> Json:
    return _arguments(capability.inputs)


def _arguments(specs: Mapping[str, InputSpec]) -> Json:
    return {
        "type": "object",
        "properties": {name: _input(spec) for name, spec in specs.items()},
        "required": [name for name, spec in specs.items() if not spec.optional],
        "additionalProperties": False,
    }


def output_schema(capability: Contract) -> Json:
    """The whole result object, for every status. It stays open, so that a field can be added."""
    text, count = {"type": "string"}, {"type": "integer"}
    maybe_text = _or_null(text)
    codes = {"type": "string", "enum": list(capability.outcomes)}
    outcome = _object({"code": codes, "data": {"type": "object"}})
    error = {"code": text, "message": text, "step": maybe_text, "wanted": maybe_text, "found": maybe_text}
    effect = {"type": "string", "enum": ["none", "verified", "refused", "unknown"]}
    write = {"step": text, "by": text, "request": maybe_text, "effect": effect, "verified_by": maybe_text}
    outputs = _record(capability.outputs)
    if capability.writes:
        # A dry run ends before the steps that read them, and a read-back may not show them all.
        outputs["required"] = []
    return _object(
        {
            "status": {"type": "string", "enum": ["success", "business_outcome", "failed", "needs_human"]},
            "capability": text,
            "run_id": text,
            "inputs": _or_null({"type": "object", "additionalProperties": text}),
            "outputs": _or_null(outputs),
            "outcome": _or_null(outcome) if capability.outcomes else {"type": "null"},
            "error": _or_null(_object(error) | {"required": ["code", "message"]}),
            "effect": effect,
            "verified_by": maybe_text,
            "writes": {"type": "array", "items": _object(write)},
            "drift": _object(
                {"score": {"type": "number"}, "strategies": {"type": "object", "additionalProperties": count}}
            ),
            "duration_ms": count,
            "evidence": maybe_text,
            "warnings": {"type": "array", "items": text},
            "would_send": _or_null({"type": "object"}),
        }
    )


def signature(capability: Contract) -> str:
    """Such as `bank.balance(account: string) -> {balance: money} | not_found`."""
    answers = " | ".join([f"{{{_fields(capability.outputs)}}}", *capability.outcomes])
    return f"{capability.id}({_fields(capability.inputs)}) -> {answers}"


def openai_tool(capability: Contract) -> Json:
    """A function definition for the Chat Completions API."""
    function = {"name": tool_name(capability), "description": tool_description(capability)}
    return {"type": "function", "function": function | {"parameters": input_schema(capability)}}


def _scalar(spec: InputSpec | ColumnSpec) -> Json:
    shape = dict(_SCALARS[spec.type])
    if spec.type == "enum":
        shape["enum"] = list(spec.values)
    if description := " ".join(filter(None, (spec.description, _FORMS.get(spec.type)))):
        shape["description"] = description
    return shape


def _input(spec: InputSpec) -> Json:
    if spec.type == "table":
        rows = {"type": "array", "items": _arguments(spec.columns)}
        sized: Json = rows | {"minItems": 0 if spec.optional else 1, "maxItems": spec.max_rows}
        return sized | ({"description": spec.description} if spec.description else {})
    shape = _scalar(spec)
    if spec.type == "string":
        shape |= {"minLength": 0 if spec.optional else 1, "maxLength": MAX_LENGTH}
    # A JSON Schema pattern is not anchored, and lacks Python's flags and named groups.
    if spec.pattern and spec.type == "string" and not re.search(r"\(\?[^:=!<]|\\[AZ]", spec.pattern):
        anchored = re.fullmatch(r"\^[^|]*[^\\|]\$", spec.pattern)
        shape["pattern"] = spec.pattern if anchored else f"^(?:{spec.pattern})$"
    return shape


def _output(spec: ColumnSpec) -> Json:
    text, count = {"type": "string"}, {"type": "integer"}
    if isinstance(spec, OutputSpec) and spec.type in ("table", "file"):
        rows = {"type": "array", "items": _record(spec.columns)}
        table: Json = {"rows": rows, "truncated": {"type": "boolean"}, "pages": count}
        file: Json = {"name": text, "size": count, "sha256": text, "path": text}
        shape = _object(table if spec.type == "table" else file)
        shape |= {"description": spec.description} if spec.description else {}
    else:
        shape = _scalar(spec)
    return _or_null(shape) if spec.optional else shape


def _record(specs: Mapping[str, ColumnSpec]) -> Json:
    return _object({name: _output(spec) for name, spec in specs.items()})


def _object(properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _or_null(shape: Json) -> Json:
    return {"anyOf": [shape, {"type": "null"}]}


def _fields(specs: Mapping[str, InputSpec | ColumnSpec]) -> str:
    return ", ".join(f"{name}{'?' * spec.optional}: {_type(spec)}" for name, spec in specs.items())


def _type(spec: InputSpec | ColumnSpec) -> str:
    if isinstance(spec, InputSpec | OutputSpec) and spec.type == "table":
        return f"table[{_fields(spec.columns)}]"
    return f"enum[{', '.join(spec.values)}]" if spec.type == "enum" else spec.type
