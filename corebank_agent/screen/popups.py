"""What a gesture on a field has brought up, such as a list of suggestions, and which entry is meant."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from corebank_agent.screen.snapshot import DISABLED, PART, SUBMIT, Frame, Node, Snapshot
from corebank_agent.screen.templates import Bindings, normalize

# What may follow a value in a suggestion: a remark that is set off from it. A further word is another name.
REMARKS = (" (*)", " [*]", " <*>", " - *", " \u2013 *", " \u2014 *", " | *", ": *")


def appeared(before: Snapshot, after: Snapshot) -> list[Node]:
    """The innermost nodes that `after` has and `before` had not."""
    old = {frame.document: frame for frame in before.frames}
    return [node for frame in after.since(before) for node in _added(old.get(frame.document), frame)]


def _added(old: Frame | None, frame: Frame) -> Iterator[Node]:
    nodes = _leaves(frame)
    then, now = ([(each.role, each.name) for each in some] for some in (_leaves(old) if old else [], nodes))
    # The matcher is slow on a long page, most of which has not changed.
    shortest = min(len(then), len(now))
    head = next((n for n in range(shortest) if then[n] != now[n]), shortest)
    tail = next((n for n in range(shortest - head) if then[-1 - n] != now[-1 - n]), shortest - head)
    matcher = SequenceMatcher(None, then[head : len(then) - tail], now[head : len(now) - tail], False)
    for change, _, _, start, stop in matcher.get_opcodes():
        if change != "equal":
            yield from nodes[head + start : head + stop]


def _leaves(frame: Frame) -> list[Node]:
    return [
        node
        for node in frame.nodes
        if not node.has(PART) and node.role != "table" and all(each.has(PART) for each in node.children)
    ]


def entries(shown: Sequence[Node]) -> list[Node]:
    """Those of some new nodes that could be picked. A link to a page or a submit button is none."""
    usable = [node for node in shown if node.name and not node.has(DISABLED | SUBMIT) and not node.page]
    # Where the whole document handles the clicks, nothing marks an entry as a control.
    return [node for node in usable if node.role in ("link", "button", "text")]


def named_like(template: str, offered: Sequence[Node], bindings: Bindings) -> list[Node]:
    """A plain text counts only if no control has that name, since a page may repeat what was typed."""
    found = [node for node in offered if bindings.matches(template, node.name)]
    return [node for node in found if node.role != "text"] or found


def how_suggested(template: str, offered: Sequence[Node], bindings: Bindings) -> str | None:
    """The template of the suggestions for a value: the value's own, or that with a remark after it."""
    forms = (template + remark for remark in ("", *REMARKS))
    return next((form for form in forms if named_like(form, offered, bindings)), None)


def same_node(node: Node, snapshot: Snapshot) -> Node | None:
    """The node in a later snapshot of its document, if the page has as many like it as it had."""

    def alike(frame: Frame) -> list[Node]:
        return [each for each in frame.nodes if _mark(each) == _mark(node)]

    frame = next((each for each in snapshot.frames if each.document == node.frame.document), None)
    if frame is node.frame:
        return node
    then, now = alike(node.frame), alike(frame) if frame else []
    return now[then.index(node)] if len(then) == len(now) else None


def _mark(node: Node) -> tuple[object, ...]:
    return node.role, node.name, node.extra.get("css"), node.extra.get("form")


def several(text: str, options: Sequence[str]) -> list[str]:
    """The choices in a value for a multiple select, each spelt as its option is, if it has one.

    They stand one to a line or, on one line, between commas or semicolons.
    """

    def option(part: str) -> str:
        alike = [each for each in options if normalize(each) == normalize(part)]
        return alike[0] if len(alike) == 1 else part

    whole = "\n" in text or option(text) in options
    parts = text.split("\n") if whole else re.split("[;,]", text)
    return list(dict.fromkeys(option(part.strip()) for part in parts if part.strip()))
