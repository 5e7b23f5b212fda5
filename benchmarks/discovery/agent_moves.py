"""Plays the moves that a model once chose through the `agent` planner again.

A move names its node as the view printed it: `click <link "Search">`, or `<link "Search"#2>` for the second.
"""

import re
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from corebank_agent.discovery.planners.agent_messages import Ask, Reply
from corebank_agent.service import agent_client
from corebank_agent.settings import load_settings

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


def play(task_id: str, first: dict[str, Any], home: Path, folder: Path = MOVES) -> dict[str, Any]:
    """`first` is the answer to `discover`. The moves go over the commands' socket. Gives the result."""
    if "state" not in first:
        return first
    send = partial(agent_client.send, load_settings(home=home), first["run_id"])
    reply, fault = Reply(**first), "The recorded moves ran out."
    try:
        for decision in YAML(typ="base").load(folder / f"{task_id}.yaml"):
            moves = [with_ids(move, reply.text) for move in decision["moves"]]
            sure = "guess" not in decision
            reply = send(Ask("move", reply.view, moves, decision["why"], sure, person="benchmark"))
            if reply.result:
                return reply.result
            if reply.refused:
                fault = reply.text.partition("\nView ")[0]
                break
    except (KeyError, FileNotFoundError) as missing:
        fault = f"The recorded moves do not fit: {missing}"
    return (send(Ask("stop")).result or {}) | {"error": {"message": fault}}
