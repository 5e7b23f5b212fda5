"""Plays the moves that a model once chose through the `agent` planner's commands again.

A move names its node as the view printed it: `click <link "Search">`, or `<link "Search"#2>` for the second.
"""

import json
import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

MOVES = Path(__file__).parent / "moves"
_TEXT = r'"(?:[^"\\]|\\.)*"'
_NODE = re.compile(rf"{_TEXT}|\b(n\d+) (table:|(?:[a-z]+ )?{_TEXT}:?)")
_NAMED = re.compile(rf"<((?:table:|(?:[a-z]+ )?{_TEXT}:?)(?:#\d+)?)>")


def printed_names(view: str) -> dict[str, str]:
    """Each node's id, by what stands after it in the view."""
    seen: Counter[str] = Counter()
    names = {}
    for node, name in _NODE.findall(view):
        if node:
            seen[name] += 1
            names[name if seen[name] == 1 else f"{name}#{seen[name]}"] = node
    return names


def with_ids(move: str, view: str) -> str:
    names = printed_names(view)
    return _NAMED.sub(lambda found: names[found[1]], move)


def play(task_id: str, first: dict[str, Any], command: Callable[..., str]) -> dict[str, Any]:
    """`first` is the answer to `discover`, and `command` runs `corebank`. Gives the discovery's result."""
    reply, fault = first, "The moves ran out."
    try:
        for decision in YAML(typ="base").load(MOVES / f"{task_id}.yaml"):
            if reply.get("state") != "choosing":
                break
            moves = [with_ids(move, reply["text"]) for move in decision["moves"]]
            options = ["--why", decision["why"], *["--guess"] * ("guess" in decision), "--json"]
            reply = json.loads(command("agent", "move", str(reply["view"]), *moves, *options))
    except (KeyError, FileNotFoundError) as missing:
        fault = f"The recorded moves do not fit: {missing}"
    if "state" not in reply:
        return reply
    return json.loads(command("agent", "stop", "--json")) | {"error": {"message": fault}}
