"""Describes targets and screens for error messages."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from corebank_agent.capability.schema import GridAnchor, Target
from corebank_agent.capability.words import anchor_in_words
from corebank_agent.screen import layout
from corebank_agent.screen.grids import grids_with, keyed_rows
from corebank_agent.screen.sections import sections_around
from corebank_agent.screen.snapshot import Frame, Node, Snapshot
from corebank_agent.screen.templates import Bindings

MOST_LISTED = 8


def listed(texts: Iterable[str]) -> str:
    unique = [f'"{text[:80]}"' for text in dict.fromkeys(texts) if text]
    more = f" and {len(unique) - MOST_LISTED} more" if len(unique) > MOST_LISTED else ""
    return ", ".join(unique[:MOST_LISTED]) + more


def describe_target(target: Target, bindings: Bindings) -> str:
    words: list[str] = [target.role]
    if target.name:
        words.append(
            f'"{bindings.fill(target.name.value) if target.name.match == "template" else target.name.value}"'
        )
    if target.icon:
        words.append(f"with the icon [{', '.join(target.icon)}]")
    if target.anchor and (target.name is None or isinstance(target.anchor, GridAnchor)):
        words.append(anchor_in_words(target.anchor, bindings.fill))
    if target.scope.container:
        words.append(f'under "{bindings.fill(target.scope.container)}"')
    return " ".join([*words, f'in frame "{target.scope.frame}"'])


def describe_twins(nodes: Sequence[Node]) -> str:
    sections = map(sections_around, nodes[:MOST_LISTED])
    places = [f'under "{around[0]}"' if around else "under no title" for around in sections]
    if len({node.frame for node in nodes}) > 1:
        places = [f'in frame "{node.frame.name}"' for node in nodes[:MOST_LISTED]]
    if set(places) == {"under no title"}:
        return f"{len(nodes)}, with no title to tell them apart"
    return f"{len(nodes)}: " + (f"all {places[0]}" if len(set(places)) == 1 else ", and ".join(places))


def describe_frames(frames: Sequence[Frame]) -> str:
    """Summarise frames by their titles, or else by their first texts."""
    titles = listed(title.name for frame in frames for title in layout.titles(frame))
    shown = titles or listed(node.name for frame in frames for node in frame.nodes[:40])
    statuses = "".join(f" (HTTP {frame.status})" for frame in frames if frame.status >= 400)
    return (f"a screen showing {shown}" if shown else "an empty screen") + statuses


def describe_found(target: Target, snapshot: Snapshot, bindings: Bindings) -> str:
    frames, _ = snapshot.scope(target.scope.frame)
    if isinstance(anchor := target.anchor, GridAnchor) and anchor.key_column:
        column = bindings.fill(anchor.key_column)
        grids = [each for frame in frames for each in grids_with(frame, [column])]
        if not any(keyed_rows(grid, header, anchor.key, bindings) for grid, header in grids):
            lack = f'no row has that "{column}"' if grids else f'no column is headed "{column}"'
            return f"none, on {describe_frames(frames)}, where {lack}"
    peers = [layout.name_of(node) for frame in frames for node in frame.nodes if node.role == target.role]
    if target.role in ("cell", "text") or not any(peers):
        return f"none, on {describe_frames(frames)}"
    return f"none, on {describe_frames(frames)}, where each {target.role} is one of {listed(peers)}"
