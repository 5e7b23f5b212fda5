"""Computes a capability's content hash, and loads and dumps its file."""

from __future__ import annotations

import hashlib
from collections.abc import Collection
from pathlib import Path
from typing import Any

import rfc8785
from pydantic import BaseModel

from corebank_agent.capability.integrity import capability_faults
from corebank_agent.capability.schema import FORMAT, Capability
from corebank_agent.capability.writer import dump_yaml
from corebank_agent.errors import CorebankError
from corebank_agent.source import Source, as_json, read_source

# These are part of the published format, so they are written even at their defaults.
_ALWAYS_WRITTEN = ("risk", "match", "recorded_strategy")


def content(value: Any, keep: Collection[str] = ()) -> Any:
    """Convert `value` to JSON without its defaults, so that a new optional field breaks no old seal."""
    if isinstance(value, BaseModel):
        said = {}
        for name, field in type(value).model_fields.items():
            item = content(getattr(value, name), keep)
            if field.is_required() or name in keep or item != content(field.default, keep):
                said[field.alias or name] = item
        return said
    if isinstance(value, dict):
        return {key: content(item, keep) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [content(item, keep) for item in value]
    # JSON from a page is read as doubles, and the canonical form takes no larger integer.
    return float(value) if isinstance(value, int) and abs(value) >= 2**53 else value


def content_hash(capability: Capability) -> str:
    said = content(capability)
    said.pop("content_hash", None)
    try:
        return "sha256:" + hashlib.sha256(rfc8785.dumps(said)).hexdigest()
    except rfc8785.CanonicalizationError as error:
        raise CorebankError("capability_invalid", f"{capability.ref} cannot be hashed: {error}.") from None


def seal(capability: Capability) -> Capability:
    return capability.replace(content_hash=content_hash(capability))


def dump_capability(capability: Capability) -> str:
    return dump_yaml(content(capability, _ALWAYS_WRITTEN))


def load_capability(path: Path | str) -> Capability:
    """Read a capability, and refuse it if its content has changed since it was sealed."""
    source, capability = _read(Path(path))
    if capability.content_hash != content_hash(capability):
        fault = "has changed since it was sealed" if capability.content_hash else "has no content_hash"
        fix = f"Restore it, or make it a new draft version with: corebank seal {path}"
        raise CorebankError("capability_tampered", f"{path} {fault}. {fix}")
    return _checked(source, capability)


def load_unsealed(path: Path | str) -> Capability:
    """Read a capability that was edited by hand, to seal or compare it. It must never be run."""
    return _checked(*_read(Path(path)))


def _checked(source: Source, capability: Capability) -> Capability:
    if faults := list(capability_faults(capability)):
        raise source.refusal(faults)
    return capability


def _read(path: Path) -> tuple[Source, Capability]:
    source = read_source(path, "capability_invalid")
    if "goal" in source.data and "steps" not in source.data:
        message = f"{path} is a task, not a capability. Make one from it with: corebank discover {path}"
        raise CorebankError("capability_invalid", message)
    stated = source.data.get("format")
    if isinstance(stated, str) and stated.isdecimal() and len(stated) < 10:
        source.data["format"] = int(stated)
        if int(stated) > FORMAT:
            message = f"{path} has format {stated}, and this release reads format {FORMAT}."
            raise CorebankError("capability_format_unsupported", f"{message} Upgrade corebank-agent.")
    _type_tool_schemas(source.data)
    return source, source.validate(Capability)


def _type_tool_schemas(node: object) -> None:
    """Convert scalars in tool schemas, where no model says whether 1 is text or a number."""
    if isinstance(node, dict) and node.get("type") == "tool" and "input_schema" in node:
        node["input_schema"] = as_json(node["input_schema"])
    elif isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            _type_tool_schemas(child)
