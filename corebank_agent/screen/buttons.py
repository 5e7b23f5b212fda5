"""Knows two kinds of button that write nothing."""

from __future__ import annotations

import re

from corebank_agent.screen.snapshot import CONTROLS, Node

LOOKS_UP = re.compile(
    r"\b(search|find|look ?up|show|view|display|list|[ie]nquir[ey]|query|retrieve|fetch|get|filter|locate)\b",
    re.IGNORECASE,
)


def closes_a_notice(node: Node) -> bool:
    """Whether it is the one control of a desktop program's window that lies over the first."""
    frame = node.frame
    controls = [each for each in frame.nodes if each.role in CONTROLS or each.role == "table"]
    return frame.is_desktop and frame.name != "top" and node.role == "button" and controls == [node]
