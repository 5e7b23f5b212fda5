"""Reading a YAML file so that every scalar stays text (007 is not 7) and every error names its line."""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from corebank_agent.encoding import decode
from corebank_agent.errors import CorebankError, did_you_mean, failing_as

MAX_BYTES = 1_000_000
MAX_DEPTH = 32
MAX_FAULTS = 10

M = TypeVar("M", bound=BaseModel)
KeyPath = tuple[str | int, ...]

_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]")
_UP_TO_THE_VALUE = re.compile(r"^[ \xa0-]*([\w$]+:[ \xa0]+)?", re.MULTILINE)
_FIXES = {
    "string_type": "expected text. Put it in quotes if it holds ': ' or starts with { or [",
    "list_type": "expected a list, such as [a, b], or one '- item' a line",
    "dict_type": "expected a mapping, one 'key: value' a line",
    "model_type": "expected a mapping, one 'key: value' a line",
    "model_attributes_type": "expected a mapping, one 'key: value' a line",
    "bool_parsing": "expected true or false",
    "int_parsing": "expected a whole number",
    "float_parsing": "expected a number",
}


class Unquoted(str):
    """A scalar without quotes, which free-form data may take for a number, a boolean or null."""

    __slots__ = ()


class Fault(ValueError):
    """Raised by a model's validator to point below the model itself."""

    def __init__(self, place: KeyPath, message: str) -> None:
        super().__init__(message)
        self.place = place


def misnamed(path: Path) -> Path | None:
    """If `path` is absent, find the same file saved as .yml or .yaml.txt."""
    strays = (path.with_suffix(ending) for ending in (".yml", ".yaml.txt"))
    return None if path.exists() else next(filter(Path.exists, strays), None)


@dataclass(frozen=True)
class Source:
    path: Path
    code: str
    data: dict[str, Any] = field(default_factory=dict)
    lines: dict[KeyPath, int] = field(default_factory=dict)

    def refusal(self, faults: Sequence[tuple[KeyPath, str]]) -> CorebankError:
        rows = sorted({(self._line(place), _dotted(place), text) for place, text in faults})
        said = [f"{self.path}, line {n}: {where + ': ' if where else ''}{text}" for n, where, text in rows]
        if len(said) > MAX_FAULTS:
            said[MAX_FAULTS:] = [f"... and {len(said) - MAX_FAULTS} more."]
        return CorebankError(self.code, "\n".join(said))

    def validate(self, model: type[M]) -> M:
        # A top-level key that is left blank takes its default.
        given = map_scalars(_null_to_none, self.data)
        data = {key: value for key, value in given.items() if value is not None}
        try:
            return model.model_validate(data, context={"folder": self.path.parent})
        except ValidationError as error:
            details = error.errors(include_url=False)[:200]
        schema = model.model_json_schema()
        shapes = [shape.get("properties", {}) for shape in (schema, *schema.get("$defs", {}).values())]
        faults: dict[KeyPath, list[str]] = {}
        for place, text in (self._explain(detail, shapes) for detail in details):
            said = faults.setdefault(place, [])
            # Each member of a union reports its own choices.
            if said and said[-1].startswith("expected '") and text.startswith("expected '"):
                text = f"{said.pop()[:-1].replace(' or ', ', ')}, {text.removeprefix('expected ')}"
            said.append(text)
        raise self.refusal([(place, text) for place, said in faults.items() for text in said])

    def _line(self, place: KeyPath) -> int:
        while place and place not in self.lines:
            place = place[:-1]
        return self.lines.get(place, 1)

    def _explain(self, detail: ErrorDetails, shapes: list[dict[str, Any]]) -> tuple[KeyPath, str]:
        kind, location, context = detail["type"], detail["loc"], detail.get("ctx", {})
        if isinstance(cause := context.get("error"), Fault):
            return (*location, *cause.place), str(cause)
        if kind == "missing":
            place, mapping = self._find(location[:-1])
            if isinstance(mapping, dict) and location[-1] in mapping:
                return (*place, location[-1]), "has no value. Give one."
            return place, f"'{location[-1]}' is missing. Add it."
        if kind == "extra_forbidden":
            place, mapping = self._find(location[:-1])
            keys = shapes[0]
            if place:
                nested = [key for shape in shapes[1:] for key in shape]
                given = {*mapping, *difflib.get_close_matches(str(location[-1])[:100], nested, n=1)}
                keys = max(shapes[1:] or shapes, key=lambda shape: (len(given & set(shape)), -len(shape)))
            others = [key for key in keys if key != location[-1]]
            return (*place, location[-1]), f"unknown key. {did_you_mean(str(location[-1]), others)}"
        place, _ = self._find(location)
        if detail["input"] is None:
            return place, "has no value. Give one, or remove it."
        if kind == "literal_error":
            return place, f"expected {context['expected']}."
        if kind == "string_pattern_mismatch" and context["pattern"].startswith("^[a-z][a-z0-9_]*"):
            parts = " Dots may join several names." if r"\." in context["pattern"] else ""
            return place, f"a name takes lower-case letters, digits and _, and starts with a letter.{parts}"
        text = _FIXES.get(kind) or detail["msg"].removeprefix("Value error, ")
        return place, text[0].lower() + text[1:] + ("" if text[-1] in ".?" else ".")

    def _find(self, location: KeyPath) -> tuple[KeyPath, Any]:
        """Follow a validator's location through the file, skipping the names of union members."""
        place: KeyPath = ()
        node: Any = self.data
        tag = None
        for part in location:
            if part == tag:
                tag = None
            elif (*place, part) in self.lines:
                place, node = (*place, part), node[part]
                is_action = part == "action" and isinstance(node, dict)
                tag = node.get("type") if is_action else None
        return place, node


def _dotted(place: KeyPath) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part[:80]}" for part in place).lstrip(".")


def read_yaml(path: Path | str, model: type[M], kind: str) -> M:
    """Read a task, a deployment or a policy. A fault's code is `task_invalid` for a task, and so on."""
    source = read_source(Path(path), f"{kind}_invalid")
    if "content_hash" in source.data:
        raise CorebankError(source.code, f"{path} is a sealed capability, not a {kind} file.")
    return source.validate(model)


def read_source(path: Path, code: str, pure: bool = False) -> Source:
    """Parse `path`, whose top level must be a mapping. Every refusal carries `code`.

    The fast parser refuses a colon between brackets, as in `[http://host]`. The `pure` one takes it.
    """
    from ruamel.yaml import YAML  # A home with no YAML file to read need not wait for these.
    from ruamel.yaml.error import MarkedYAMLError

    source = Source(path, code)
    text = _decode(source)
    try:
        _Builder(source, YAML(typ="safe", pure=pure).parse(text)).run()
    except MarkedYAMLError as error:
        unclosed = error.context_mark and re.search("flow|quoted|simple key", error.context or "")
        line = (error.context_mark if unclosed else error.problem_mark).line + 1
        row = "".join(text.split("\n")[line - 1 : line])
        fix = (
            "Check the indentation, brackets and quotes; quote text that holds ': ' or starts with a symbol."
        )
        if error.problem == "found unexpected ':'" and "{" not in row and not pure:
            return read_source(path, code, pure=True)
        if row.lstrip(" ").startswith("\t"):
            fix = "Indent with spaces, not tabs."
        elif re.search(r"[{,]\s*\$?\w+:\w", row):
            fix = "Put a space after each key's colon."
        raise _at(source, line, f"not valid YAML ({error.problem}). {fix}") from None
    return source


def _at(source: Source, line: int, text: str) -> CorebankError:
    return CorebankError(source.code, f"{source.path}, line {line}: {text}")


def _decode(source: Source) -> str:
    with failing_as(source.code, f"{source.path} cannot be read"), source.path.open("rb") as file:
        raw = file.read(MAX_BYTES + 1)
    if len(raw) > MAX_BYTES:
        raise CorebankError(source.code, f"{source.path} is over the limit of 1 MB.")
    try:
        text, _ = decode(raw)
    except UnicodeDecodeError:
        raise CorebankError(source.code, f"{source.path} is not text. Save it as UTF-8.") from None
    if found := _UNPRINTABLE.search(text):
        line = text.count("\n", 0, found.start()) + 1
        raise _at(source, line, f"control character U+{ord(found[0]):04X}. Remove it, and save as UTF-8.")
    # Text pasted from a web page or a chat comes with no-break spaces, or inside a code fence.
    if text.lstrip().startswith("```"):
        text = re.sub(r"(?m)^```\w*$", "", text)
    if "\xa0" in text:
        text = _UP_TO_THE_VALUE.sub(lambda start: start[0].replace("\xa0", " "), text)
    return text


class _Builder:
    """Builds the data from parser events, so that a file over a limit is refused without parsing the rest."""

    def __init__(self, source: Source, events: Iterator[Any]) -> None:
        self.source = source
        self.events = events

    def run(self) -> None:
        for event in self.events:
            if _kind(event) != "DocumentStart":
                continue
            first = next(self.events)
            if getattr(first, "value", None) == "":
                continue
            if self.source.data:
                raise self._refusal(first, "a second document. Keep one to a file.")
            data = self._node(first, ())
            if not isinstance(data, dict):
                raise self._refusal(first, f"{_FIXES['dict_type']}.")
            self.source.data.update(data)

    def _refusal(self, event: Any, text: str) -> CorebankError:
        return _at(self.source, event.start_mark.line + 1, text)

    def _node(self, event: Any, place: KeyPath) -> Any:
        kind = _kind(event)
        if kind == "Alias" or event.anchor:
            fix = "Write the value out, and quote text that starts with & or *."
            raise self._refusal(event, f"YAML anchors and aliases are not allowed. {fix}")
        if event.tag and event.tag != "tag:yaml.org,2002:str":
            raise self._refusal(event, "YAML tags are not allowed. Quote text that starts with !.")
        if kind == "Scalar":
            return event.value if event.style or event.tag else Unquoted(event.value)
        if len(place) >= MAX_DEPTH:
            raise self._refusal(event, f"nested deeper than the limit of {MAX_DEPTH}.")
        return self._mapping(place) if kind == "MappingStart" else self._sequence(place)

    def _sequence(self, place: KeyPath) -> list[Any]:
        items: list[Any] = []
        while _kind(event := next(self.events)) != "SequenceEnd":
            self.source.lines[*place, len(items)] = event.start_mark.line + 1
            items.append(self._node(event, (*place, len(items))))
        return items

    def _mapping(self, place: KeyPath) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        while _kind(event := next(self.events)) != "MappingEnd":
            key = self._node(event, (*place, ""))
            if not isinstance(key, str):
                raise self._refusal(event, "a key must be text. Quote a value that starts with { or [.")
            here = (*place, str(key))
            if first := self.source.lines.get(here):
                raise self._refusal(event, f"'{key}' is already given on line {first}. Keep one.")
            self.source.lines[here] = event.start_mark.line + 1
            mapping[str(key)] = self._node(next(self.events), here)
        return mapping


def _kind(event: object) -> str:
    return type(event).__name__.removesuffix("Event")


def map_scalars(change: Callable[[Any], Any], value: Any) -> Any:
    """Copy nested dicts and lists, passing every other value through `change`."""
    if isinstance(value, dict):
        return {key: map_scalars(change, item) for key, item in value.items()}
    if isinstance(value, list):
        return [map_scalars(change, item) for item in value]
    return change(value)


def _null_to_none(value: object) -> object:
    return None if isinstance(value, Unquoted) and value in ("", "~", "null") else value


def as_json(data: Any) -> Any:
    """Give free-form data the types that YAML would."""
    return map_scalars(_typed, data)


def _typed(value: object) -> object:
    if not isinstance(value := _null_to_none(value), Unquoted):
        return value
    if value.lower() in ("true", "false"):
        return value.lower() == "true"
    if re.fullmatch(r"-?[0-9]{1,300}", value):
        return int(value)
    return float(value) if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?(e[-+]?[0-9]+)?", value) else str(value)
