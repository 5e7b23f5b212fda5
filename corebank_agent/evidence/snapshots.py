"""Snapshots as stored: a line for each distinct frame, and a line for each snapshot that lists them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from corebank_agent.evidence.layout import encode, json_object
from corebank_agent.evidence.redaction import Redactor

NAME, VALUE, EXTRA = 1, 2, 10


class SnapshotQueue:
    """Holds snapshots unredacted until they are written, since a later read may show what is sensitive."""

    def __init__(self, last: int = 0) -> None:
        self._last = last
        self._waiting: list[dict[str, Any]] = []
        # The frame is kept beside its name so that its id() cannot pass to another object.
        self._frames: dict[int, tuple[str, dict[str, Any]]] = {}

    def add(self, data: dict[str, Any]) -> str:
        self._last += 1
        ref = f"s{self._last}"
        names = []
        for index, frame in enumerate(data.get("frames", ())):
            if id(frame) not in self._frames:
                self._frames[id(frame)] = f"{ref}.{index}", frame
                self._waiting.append({"frame": f"{ref}.{index}", **frame})
            names.append(self._frames[id(frame)][0])
        self._waiting.append({"snapshot": ref, **data, "frames": names})
        return ref

    def drain(self, redactor: Redactor) -> bytes:
        waiting, self._waiting = self._waiting, []
        return redacted_lines(waiting, redactor)


def redacted_lines(entries: Iterable[dict[str, Any]], redactor: Redactor) -> bytes:
    return b"".join(encode(_redacted(entry, redactor)) + b"\n" for entry in entries)


def entries_in(stored: bytes) -> Iterator[dict[str, Any]]:
    """A line that a crash cut short, or that is damaged, is skipped. Verification reports it."""
    return filter(None, map(json_object, stored.splitlines()))


def assemble(stored: bytes) -> dict[str, dict[str, Any]]:
    """Each snapshot by its reference, in the form in which it was handed in."""
    frames: dict[str, dict[str, Any]] = {}
    snapshots = {}
    for entry in entries_in(stored):
        if "frame" in entry:
            frames[entry.pop("frame")] = entry
        elif "snapshot" in entry:
            ref = entry.pop("snapshot")
            snapshots[ref] = {**entry, "frames": [frames.get(name, {}) for name in entry.get("frames", ())]}
    return snapshots


def _redacted(entry: dict[str, Any], redactor: Redactor) -> dict[str, Any]:
    kept = ("frame", "status", "nodes") if "frame" in entry else ("snapshot", "version", "frames")
    clean = entry | redactor.data({key: value for key, value in entry.items() if key not in kept})
    if "nodes" in entry:
        clean["nodes"] = _redacted_nodes(entry["nodes"], redactor)
    return dict(clean)


def _redacted_nodes(nodes: list[Any], redactor: Redactor) -> list[Any]:
    texts = {node[NAME] for node in nodes} | {node[VALUE] for node in nodes}
    changes = redactor.changes(text for text in texts if isinstance(text, str))
    clean = list(nodes)
    for index, node in enumerate(nodes) if changes else ():
        name, value = node[NAME], node[VALUE]
        if name in changes or value in changes:
            clean[index] = [node[0], changes.get(name, name), changes.get(value, value), *node[VALUE + 1 :]]
    extras = {index: node[EXTRA] for index, node in enumerate(nodes) if node[EXTRA]}
    for (index, old), new in zip(extras.items(), redactor.data(list(extras.values())), strict=True):
        if new != old:
            clean[index] = [*clean[index][:EXTRA], new, *clean[index][EXTRA + 1 :]]
    return clean
