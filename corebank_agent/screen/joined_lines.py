"""Makes one text of the lines in which a screen repeats an input that has line breaks.

Taken one by one, they would pass for messages of the application's own.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from corebank_agent.screen.snapshot import FIELDS, PART, Frame, Node, Snapshot
from corebank_agent.screen.templates import Bindings, tidy

Joined = tuple[Frame, dict[int, int]]
"""A frame, and the index there of each node that was kept."""


def with_lines_joined(snapshot: Snapshot, bindings: Bindings) -> Snapshot:
    frames = tuple(_joined(frame, bindings)[0] for frame in snapshot.frames)
    return snapshot if frames == snapshot.frames else Snapshot(snapshot.version, frames)


def once_joined(node: Node, bindings: Bindings) -> Node:
    """The same node in what `with_lines_joined` returns."""
    frame, places = _joined(node.frame, bindings)
    return frame.nodes[places[node.index]] if node.index in places else node


def _joined(frame: Frame, bindings: Bindings) -> Joined:
    values = tuple(tidy(value) for value in bindings.inputs.values() if "\n" in value)
    return frame.cached(("joined", values), partial(_join, frame, values)) if values else (frame, {})


def _join(frame: Frame, values: Sequence[str]) -> Joined:
    runs = [(value, run) for value in values for box in frame.boxes for run in _runs(box.children, value)]
    if not runs:
        return frame, {}
    data, dropped = [list(each) for each in frame.data], set[int]()
    for value, (first, *rest) in runs:
        more = "".join(f" {each.name}" for each in rest)
        data[first.index][1] += more
        dropped.update(inner.index for each in rest for inner in each.within())
        # A label before the first line stays one. A colon within the input makes none.
        if first.children and value in tidy(first.children[-1].name + more):
            data[first.children[-1].index][1] += more
        else:
            dropped.update(part.index for part in first.children)
    places = {old: new for new, old in enumerate(n for n in range(len(data)) if n not in dropped)}
    kept = [[*data[n][:4], places.get(data[n][4], -1), *data[n][5:]] for n in places]
    return replace(frame, data=kept, memo={}), places


def _runs(nodes: Sequence[Node], value: str) -> Iterator[Sequence[Node]]:
    """The neighbouring texts that hold the value only between them."""
    # A blank line holds nothing, and nor do the icons that float beside a text.
    nodes = [node for node in nodes if any(each.name or each.role in FIELDS for each in node.within())]
    texts = [tidy(node.name) if _is_a_line(node) else "\n" for node in nodes]
    whole, starts = " ".join(texts), [0]
    for text in texts:
        starts.append(starts[-1] + len(text) + 1)
    end = 0
    while (start := whole.find(value, end)) >= 0:
        end = start + len(value)
        run = [node for n, node in enumerate(nodes) if starts[n] < end and starts[n + 1] > start]
        if len(run) > 1:
            yield run
            end = starts[nodes.index(run[-1]) + 1]


def _is_a_line(node: Node) -> bool:
    return node.role == "text" and not node.has(PART) and all(each.has(PART) for each in node.children)
