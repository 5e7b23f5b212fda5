"""Reading and writing the files that people keep: tasks, capabilities, deployments and policies."""

from __future__ import annotations

import io
import re
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel

from corebank_agent.errors import CorebankError
from corebank_agent.files import write_atomically
from corebank_agent.source import read_source

M = TypeVar("M", bound=BaseModel)

_FLOW_WIDTH = 90
_BARE = re.compile(r"[A-Za-z$/_][\w$/.()@+-]*( [\w$/.()@+-]+)*|\d+\.\d+\.\d+|sha256:[0-9a-f]{64}")
_KEYWORDS = {"true", "false", "null", "yes", "no", "on", "off", "y", "n"}


def read_yaml(path: Path | str, model: type[M]) -> M:
    """Read `path` as a `model`. A fault is `task_invalid` for a `Task` or a `TaskFile`, and so on."""
    kind = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", model.__name__.strip("_").removesuffix("File")).lower()
    source = read_source(Path(path), f"{kind}_invalid")
    if "content_hash" in source.data and "content_hash" not in model.model_fields:
        raise CorebankError(source.code, f"{path} is a sealed capability, not a {kind} file.")
    return source.validate(model)


def dump_yaml(data: dict[str, Any]) -> str:
    """YAML that any reader takes the same way, with what is small on one line."""
    from ruamel.yaml import YAML
    from ruamel.yaml.comments import CommentedMap, CommentedSeq
    from ruamel.yaml.scalarstring import DoubleQuotedScalarString, SingleQuotedScalarString

    def styled(value: Any) -> Any:
        if isinstance(value, str):
            if _BARE.fullmatch(value) and value.lower() not in _KEYWORDS and value[0] != "_":
                return value
            return (SingleQuotedScalarString if value.isprintable() else DoubleQuotedScalarString)(value)
        node: CommentedMap | CommentedSeq
        if isinstance(value, dict):
            node = CommentedMap((styled(key), styled(item)) for key, item in value.items())
            items = list(value.values())
        elif isinstance(value, list):
            node, items = CommentedSeq(map(styled, value)), value
        else:
            return value
        if len(str(value)) <= _FLOW_WIDTH and not any(map(_holds_mapping, items)):
            node.fa.set_flow_style()
        return node

    root = styled(data)
    root.fa.set_block_style()
    yaml, text = YAML(), io.StringIO()
    yaml.width = 1_000_000
    yaml.dump(root, text)
    return text.getvalue()


def _holds_mapping(value: Any) -> bool:
    return (
        any(map(_holds_mapping, value))
        if isinstance(value, list)
        else isinstance(value, dict) and bool(value)
    )


def write_whole(path: Path, text: str, *, replace: bool = False, mode: int = 0o666) -> bool:
    """Write a file of the home atomically. Return False if it exists and is not to be replaced."""
    try:
        return write_atomically(path, text.encode(), replace=replace, mode=mode)
    except OSError as error:
        raise CorebankError("home_unwritable", f"{path} cannot be written: {error.strerror}.") from None
