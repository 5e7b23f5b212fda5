"""Lays a capability out as YAML that is short enough to review."""

from __future__ import annotations

import io
import re
from typing import Any

_LONGEST_INLINE = 110
_PLAIN = re.compile(r"[A-Za-z$/][\w$/.()@+-]*( [\w$/.()@+-]+)*|\d+\.\d+\.\d+|sha256:[0-9a-f]{64}")
_KEYWORDS = {"true", "false", "null", "yes", "no", "on", "off", "y", "n"}


def dump_yaml(data: dict[str, Any]) -> str:
    """Write `data` with quotes around any string that a YAML reader could take for something else."""
    from ruamel.yaml import YAML
    from ruamel.yaml.comments import CommentedMap, CommentedSeq
    from ruamel.yaml.scalarstring import DoubleQuotedScalarString, SingleQuotedScalarString

    def styled(value: Any) -> Any:
        node: CommentedMap | CommentedSeq
        if isinstance(value, dict):
            node = CommentedMap((styled(key), styled(item)) for key, item in value.items())
        elif isinstance(value, list):
            node = CommentedSeq(map(styled, value))
        elif isinstance(value, str) and (not _PLAIN.fullmatch(value) or value.lower() in _KEYWORDS):
            return (SingleQuotedScalarString if value.isprintable() else DoubleQuotedScalarString)(value)
        else:
            return value
        if _goes_on_one_line(value):
            node.fa.set_flow_style()
        return node

    root = styled(data)
    root.fa.set_block_style()
    yaml, text = YAML(), io.StringIO()
    yaml.width = 1_000_000
    yaml.dump(root, text)
    return text.getvalue()


def _goes_on_one_line(value: dict[str, Any] | list[Any]) -> bool:
    """A target takes one line however long it is, as does an action that is only a type and a target.

    A target starts with its role and name, and ends with the hints that a reviewer can skip.
    """
    if "sha256:" in str(value):  # Unquoted, its colon is not valid between braces.
        return False
    is_target = isinstance(value, dict) and ("recorded_strategy" in value or [*value] == ["type", "target"])
    return is_target or (len(str(value).replace("'", "")) <= _LONGEST_INLINE and not _lists_a_lone_key(value))


def _lists_a_lone_key(value: Any) -> bool:
    """On one line, such a list item loses its braces, and `[text: Paid]` is easily misread."""
    if isinstance(value, list):
        return any((isinstance(item, dict) and len(item) == 1) or _lists_a_lone_key(item) for item in value)
    return isinstance(value, dict) and any(map(_lists_a_lone_key, value.values()))
