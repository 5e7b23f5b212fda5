"""Reads the line in which a screen says what its keys do, such as "F2=Search  F10=Save"."""

from __future__ import annotations

import re

from corebank_agent.capability import shortcuts
from corebank_agent.screen.snapshot import Frame

_KEY = r"(?:F(?:1[0-2]|[1-9])|(?:Ctrl|Alt)\+[a-z]|Enter)\b"
_ENTRY = re.compile(rf"\b({_KEY})[\])]? ?[=:-]? ?([^\W\d]+(?: (?!{_KEY})[^\W\d]+)*)", re.IGNORECASE)


def key_legend(frame: Frame) -> dict[str, str]:
    """Each key, with what it is said to do. Only a text that starts with a key counts."""
    texts = (node.name.lstrip("[(") for node in frame.nodes if node.role in ("text", "cell"))
    entries = (entry for text in texts if _ENTRY.match(text) for entry in _ENTRY.findall(text))
    return {shortcuts.spelt(key): name for key, name in entries}
