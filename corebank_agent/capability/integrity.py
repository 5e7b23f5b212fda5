"""The checks of a capability beyond its schema, such as that every name in it is defined."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping

from pydantic import BaseModel

from corebank_agent.capability import schema
from corebank_agent.capability.carried import Carried
from corebank_agent.capability.confirmation import Confirmation, Echo, Said, parts
from corebank_agent.capability.dates import check_date_format
from corebank_agent.capability.locales import check_locale
from corebank_agent.capability.matching import pattern_fault
from corebank_agent.capability.schema import Capability, ColumnSpec, InputSpec, OutputSpec, Step
from corebank_agent.capability.times import TIMES, check_time_format
from corebank_agent.errors import did_you_mean
from corebank_agent.source import KeyPath

Faults = Iterator[tuple[KeyPath, str]]

_PLACEHOLDER = re.compile(r"\\.|\{([a-z][a-z0-9_]*)\}")
_TEMPLATES: dict[type, str] = {
    schema.LabelAnchor: "text",
    schema.GridAnchor: "key",
    schema.TextCheck: "text",
    schema.TitleCheck: "title",
    schema.ValueCheck: "shows",
    schema.NoRowCheck: "key",
    schema.Cell: "shows",
    schema.Dialog: "text",
    schema.ReadTable: "absent",
}
# For each model, the keys that name something defined elsewhere in the capability, and what they name.
_REFERENCES: dict[type, dict[str, str]] = {
    schema.InputRef: {"$input": "input"},
    schema.SecretRef: {"$secret": "secret"},
    schema.CodeRef: {"$totp": "secret"},
    schema.Click: {"download": "output"},
    schema.Outcome: {"after": "step", "screen": "screen"},
    schema.Recovery: {"screen": "screen"},
    schema.ReadBack: {"absent": "screen", "screen": "screen"},
    Step: {"expect": "screen", "screen": "screen"},
    Confirmation: {"after": "step"},
    **{model: {"output": "output"} for model in (schema.Read, schema.ReadTable, schema.Cell)},
    **{model: {"input": "input"} for model in (Echo, Carried, schema.EnterRows)},
}


def capability_faults(capability: Capability) -> Faults:
    try:
        check_locale(capability.locale)
    except ValueError as error:
        yield ("locale",), f"{error}."
    yield from spec_faults(("inputs",), capability.inputs)
    yield from spec_faults(("outputs",), capability.outputs)
    step_ids: set[str] = set()
    read: set[str] = set()
    for place, part in _parts((), capability):
        for key, kind, name in _references(part):
            known = _defined(kind, part, capability)
            if name is not None and name not in known:
                yield (*place, key), f"there is no {kind} '{name}'. {did_you_mean(name, known)}"
        if isinstance(part, schema.Recovery) and part.when == "screen" and not part.screen:
            yield place, "a rule for a screen needs `screen`."
        if not isinstance(part, Step):
            continue
        if part.id in step_ids:
            yield (*place, "id"), f"another step is already called '{part.id}'. Rename one."
        step_ids.add(part.id)
        if part.writes and place[0] != "steps":
            yield (*place, "risk"), f"{place[0]} may be repeated, so it cannot hold an irreversible step."
        if part.conditional and not part.screen:
            yield place, "a conditional step needs `screen`."
        if isinstance(part.action, schema.EnterRows) and part.action.input in capability.inputs:
            yield from _rows_faults((*place, "action"), part.action, capability.inputs[part.action.input])
        if (output := _output(part)) in capability.outputs:
            read.add(output)
            yield from _reading_faults((*place, "action"), part, capability.outputs[output])
    for name in capability.outputs.keys() - read:
        yield ("outputs", name), "no step reads it. Add one, or remove the output."


def spec_faults(place: KeyPath, specs: Mapping[str, InputSpec | ColumnSpec]) -> Faults:
    for name, spec in specs.items():
        if (spec.type == "enum") != bool(spec.values):
            yield (*place, name), "`type: enum` and a list of `values` go together."
        if isinstance(spec, InputSpec) and spec.pattern and (fault := pattern_fault(spec.pattern)):
            yield (*place, name, "pattern"), f"{fault}."
        for key in ("currency", "negative"):
            if getattr(spec, key, None) is not None and spec.type not in ("money", "decimal"):
                yield (*place, name, key), "this goes with `type: money` or `type: decimal`."
        if isinstance(spec, OutputSpec) and spec.empty and spec.type in ("table", "file"):
            yield (*place, name, "empty"), f"this goes with a single value or a column, not a {spec.type}."
        if spec.format:
            try:
                if spec.type in TIMES:
                    check_time_format(spec.type, spec.format)
                else:
                    check_date_format(spec.format)
            except ValueError as error:
                yield (*place, name, "format"), f"{error}."
        if isinstance(spec, InputSpec):
            if len(place) > 2 and place[-1] == "columns" and spec.type in ("table", "file"):
                yield (*place, name), f"a column cannot be a {spec.type}."
            elif spec.type == "table" and not spec.columns:
                yield (*place, name), "a table needs `columns`, such as {item: string, amount: money}."
        if isinstance(spec, InputSpec | OutputSpec):
            if spec.columns and spec.type != "table":
                yield (*place, name), "only `type: table` has `columns`."
            yield from spec_faults((*place, name, "columns"), spec.columns)


def _parts(place: KeyPath, value: object) -> Iterator[tuple[KeyPath, BaseModel]]:
    children: Iterable[tuple[str | int, object]] = ()
    if isinstance(value, BaseModel):
        yield place, value
        children = value.__dict__.items()
    elif isinstance(value, dict | list):
        children = value.items() if isinstance(value, dict) else enumerate(value)
    for key, child in children:
        if child and not isinstance(child, str):
            yield from _parts((*place, key), child)


def _references(part: BaseModel) -> Iterator[tuple[str, str, str | None]]:
    """Yield the key, kind and name of each reference in `part`."""
    for key, kind in _REFERENCES.get(type(part), {}).items():
        yield key, kind, getattr(part, key.lstrip("$"))
    if isinstance(part, schema.TextWithInputs):
        yield from (("$text", "input", name) for name in _PLACEHOLDER.findall(part.text) if name)
    if isinstance(part, Said):
        blanks = (blank for blank, _ in parts(part.text) if not blank.startswith("@"))
        yield from (("text", "input", blank) for blank in blanks if blank not in ("", "#", "?"))
    is_template = isinstance(part, schema.TargetName) and part.match == "template"
    if key := "value" if is_template else _TEMPLATES.get(type(part), ""):
        names = _PLACEHOLDER.findall(getattr(part, key) or "")
        yield from ((key, "input", name) for name in names if name not in ("", "value"))


def _defined(kind: str, part: BaseModel, whole: Capability) -> Iterable[str]:
    if kind == "step":
        return [step.id for step in (whole.steps if isinstance(part, Confirmation) else whole.every_step())]
    return list(getattr(whole, f"{kind}s"))


def _output(step: Step) -> str:
    return getattr(step.action, "output", None) or getattr(step.action, "download", None) or ""


def _rows_faults(place: KeyPath, action: schema.EnterRows, spec: InputSpec) -> Faults:
    if spec.type != "table":
        yield (*place, "input"), f"`rows` takes a table, and {action.input} is a {spec.type}."
    elif sorted([*action.keys, *action.columns]) != sorted(spec.columns):
        yield place, f"`keys` and `columns` must name each of these once: {', '.join(spec.columns)}."
    if not action.columns and action.tick is None:
        yield place, "it needs `columns` to fill in, or `tick`."
    if action.add if action.keys else action.tick is not None:
        yield place, "`tick` goes with `keys`, and `add` does not."
    if action.add_takes_row and not action.add:
        yield place, "`add_takes_row` needs `add`."


def _reading_faults(place: KeyPath, step: Step, spec: OutputSpec) -> Faults:
    needed = {"table": "read_table", "file": "click"}.get(spec.type, "read")
    if step.action.type != needed:
        yield place, f"an output of type {spec.type} is taken by `{needed}`, not `{step.action.type}`."
    elif isinstance(step.action, schema.ReadTable) and step.action.columns.keys() != spec.columns.keys():
        yield (*place, "columns"), f"expected the output's columns: {', '.join(spec.columns) or 'none'}."
