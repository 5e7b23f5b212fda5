"""Compares two versions of a capability by content, ignoring layout and provenance."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from corebank_agent.capability.contract import Contract
from corebank_agent.capability.schema import Capability, ColumnSpec, InputSpec, OutputSpec
from corebank_agent.capability.seal import content
from corebank_agent.capability.words import carried_in_words, confirmation_in_words

_NOT_MEANING = ("version", "provenance", "content_hash")
_KEPT = ("risk", "match", "recorded_strategy", "type", "optional", "sensitive", "frame", "scope", "locale")
_SECTIONS = ("inputs", "outputs", "columns", "outcomes", "screens", "sign_on", "steps", "recovery")


@dataclass(frozen=True)
class Change:
    kind: Literal["added", "removed", "changed", "reordered"]
    path: str
    old: Any = None
    new: Any = None

    def __str__(self) -> str:
        in_words = self.path.endswith((".carries", ".confirmation"))
        old, new = (
            side if in_words else json.dumps(side, ensure_ascii=False) for side in (self.old, self.new)
        )
        detail = {"added": new, "removed": old}.get(self.kind, f"{old} -> {new}")
        return f"{self.kind} {self.path}: {detail}"


@dataclass(frozen=True)
class Diff:
    old: str
    new: str
    changes: list[Change]
    breaks: list[str]

    @property
    def contract_broken(self) -> bool:
        """Whether a caller that was written for the old version could fail with the new."""
        return bool(self.breaks)

    def __str__(self) -> str:
        lines = [f"{self.old} -> {self.new}", *(f"  {change}" for change in self.changes)]
        if not self.changes:
            lines.append("  No change of meaning.")
        lines.append("The tool contract is broken:" if self.breaks else "The tool contract holds.")
        return "\n".join([*lines, *(f"  {reason}" for reason in self.breaks)])


def diff(old: Capability, new: Capability) -> Diff:
    before, after = (
        {key: value for key, value in content(side, _KEPT + _SECTIONS).items() if key not in _NOT_MEANING}
        for side in (old, new)
    )
    for side, capability in ((before, old), (after, new)):
        for said, step in zip(side["steps"], capability.steps, strict=True):
            if step.carries:
                said["carries"] = "; ".join(map(carried_in_words, step.carries))
            if step.confirmation:
                said["confirmation"] = " ".join(confirmation_in_words(step.confirmation))
    return Diff(old.ref, new.ref, list(changes("", before, after)), list(contract_breaks(old, new)))


def changes(path: str, old: Any, new: Any) -> Iterator[Change]:
    if old == new:
        return
    if _has_ids(old) and _has_ids(new):
        old, new = ({item["id"]: item for item in side} for side in (old, new))
        was, now = [key for key in old if key in new], [key for key in new if key in old]
        if was != now:
            yield Change("reordered", path, was, now)
    if not (isinstance(old, dict) and isinstance(new, dict)):
        yield Change("changed", path, old, new)
        return
    for key in old | new:
        below = f"{path}.{key}" if path else key
        if key not in new:
            yield Change("removed", below, old=old[key])
        elif key not in old:
            yield Change("added", below, new=new[key])
        else:
            yield from changes(below, old[key], new[key])


def _has_ids(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) and "id" in item for item in value)


def contract_breaks(old: Contract, new: Contract) -> Iterator[str]:
    if old.id != new.id:
        yield "the tool has another name"
    if old.writes != new.writes:
        yield "it now writes" if new.writes else "it no longer writes"
    yield from _input_breaks("input ", old.inputs, new.inputs)
    yield from _output_breaks("output ", old.outputs, new.outputs)
    # A new outcome breaks nothing: the same case stopped the run before.
    yield from (f"outcome {code} is gone" for code in old.outcomes if code not in new.outcomes)


def _input_breaks(prefix: str, old: Mapping[str, InputSpec], new: Mapping[str, InputSpec]) -> Iterator[str]:
    for name in {**old, **new}:
        was, now = old.get(name), new.get(name)
        if now is None:
            yield f"{prefix}{name} is gone"
        elif not now.optional and (was is None or was.optional):
            yield f"{prefix}{name} is now required"
        elif was and was.type != now.type:
            yield f"{prefix}{name} was {was.type} and is now {now.type}"
        elif was and (now.pattern not in (None, was.pattern) or set(was.values) - set(now.values)):
            yield f"{prefix}{name} may refuse values that it took"
        elif was and now.max_rows < was.max_rows:
            yield f"{prefix}{name} takes fewer rows"
        elif was:
            yield from _input_breaks(f"{prefix}{name}.", was.columns, now.columns)


def _output_breaks(
    prefix: str, old: Mapping[str, ColumnSpec], new: Mapping[str, ColumnSpec]
) -> Iterator[str]:
    for name, was in old.items():
        now = new.get(name)
        if now is None:
            yield f"{prefix}{name} is gone"
        elif was.type != now.type:
            yield f"{prefix}{name} was {was.type} and is now {now.type}"
        elif now.optional and not was.optional:
            yield f"{prefix}{name} can now be null"
        elif set(now.values) - set(was.values):
            yield f"{prefix}{name} has new values"
        elif isinstance(was, OutputSpec) and isinstance(now, OutputSpec):
            yield from _output_breaks(f"{prefix}{name}.", was.columns, now.columns)
