"""The page script's source, and its answers."""

from __future__ import annotations

import gc
import json
from functools import cache
from pathlib import Path
from typing import Any

SCRIPT_PARTS = (
    "work",
    "replies",
    "requests",
    "sending",
    "shadows",
    "controls",
    "icons",
    "gestures",
    "motion",
    "drawn_grids",
    "lines",
    "widgets",
    "observe",
    "lists",
    "late",
    "tools",
    "person",
    "masks",
    "act",
)


@cache
def page_script() -> str:
    folder = Path(__file__).with_name("page")
    source = "\n".join((folder / f"{part}.js").read_text(encoding="utf-8") for part in SCRIPT_PARTS)
    return f"(() => {{ if (window.__corebank) return;\n{source}\n}})();"


def parsed(answer: str) -> dict[str, Any]:
    """Parse with the garbage collector off. On a long page it would take longer than the parser."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        state: dict[str, Any] = json.loads(answer)
        if "nodes" in state:
            state["nodes"] = list(map(tuple, state["nodes"]))  # the collector stops tracking tuples
        return state
    finally:
        if collecting:
            gc.enable()
