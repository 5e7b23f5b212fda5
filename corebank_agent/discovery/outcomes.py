"""Learns how the application says no, from the screen that an outcome's example leads to."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence

from corebank_agent.capability.schema import (
    Check,
    GridAnchor,
    LabelAnchor,
    NoRowCheck,
    ReadTable,
    Screen,
    StatusCheck,
    Step,
    TextCheck,
    ValueCheck,
)
from corebank_agent.discovery.screens import Sighting, messages, says_something, wording
from corebank_agent.screen import layout
from corebank_agent.screen.conditions import is_prose, template_in
from corebank_agent.screen.describe import without_numbers
from corebank_agent.screen.places import places
from corebank_agent.screen.templates import escape, inputs_in

_NEGATIVE = re.compile(
    r"\b(no|not|none|nothing|cannot|can't|unable|unknown|invalid|denied|error|failed|missing|required|must|insufficient|"
    r"declined|refused|rejected|restricted|forbidden|exceeds?|over|already|closed|expired|locked|frozen|sorry|n/a)\b",
    re.IGNORECASE,
)
_REFUSES = re.compile(r"^(no|invalid|unknown) |\b(not|cannot|unable)\b", re.IGNORECASE)
_COUNT_OF_NONE = re.compile(r"(?<!\S)0 [^\W\d]{3}|[^\W\d]{3}: 0$")


def _signs(seen: Sighting, blocked: Step | None) -> Iterator[Check]:
    """What might stand for the outcome, the most telling first."""
    frames = [
        frame
        for frame in seen.snapshot.frames
        if not seen.earlier or frame not in seen.earlier[-1].before.frames
    ]
    said = [(frame, node) for frame in frames for node in messages(frame)]
    said.sort(key=lambda each: each[1].role == "heading")
    texts = [
        TextCheck(text=wording(node.name, frame, seen.bindings), frame=frame.name) for frame, node in said
    ]
    yield from (check for check in texts if _NEGATIVE.search(check.text))

    target = getattr(blocked.action, "target", None) if blocked else None
    if target and isinstance(target.anchor, GridAnchor) and target.anchor.key_column:
        yield NoRowCheck(no_row=target.anchor.key_column, frame=target.scope.frame)
        yield NoRowCheck(no_row=target.anchor.key_column, key=target.anchor.key, frame=target.scope.frame)
    if blocked and isinstance(blocked.action, ReadTable):
        yield NoRowCheck(no_row=next(iter(blocked.action.columns.values())), frame=blocked.action.scope.frame)
    if (target and isinstance(target.anchor, GridAnchor)) or (
        blocked and isinstance(blocked.action, ReadTable)
    ):
        # An empty list may be left out altogether, with only its count to say so.
        yield from (
            TextCheck(text=wording(node.name, frame, seen.bindings, number="0"), frame=frame.name)
            for frame, node in said
            if _COUNT_OF_NONE.search(node.name)
        )
    for frame in frames:
        for place in places(frame):
            text = layout.slot_text(place.slot)
            if _NEGATIVE.search(text):
                anchor = LabelAnchor(relation=place.relation, text=escape(place.label_text))
                yield ValueCheck(at=anchor, shows=wording(text, frame, seen.bindings), frame=frame.name)
    # A message under a title, or over a form, can look like a value or a label.
    yield from (
        TextCheck(text=without_numbers(seen.bindings.template_of(node.name)), frame=frame.name)
        for frame in frames
        for node in frame.nodes
        if not node.children and is_prose(node) and " " in node.name and _REFUSES.search(node.name)
    )
    yield from (
        StatusCheck(status=frame.status, frame=frame.name) for frame in frames if 400 <= frame.status < 500
    )
    yield from (check for check in texts if check.text.endswith((".", "!")) and says_something(check.text))


def outcome_screen(
    seen: Sighting,
    blocked: Step | None,
    others: Sequence[Sighting],
    record: Sequence[Check],
    hides: Callable[[str], bool],
) -> Screen | None:
    """It must not be mistaken for the `others`. `record` ties the usual screen to its inputs."""

    def telling(check: Check) -> bool:
        return (
            seen.passes(check)
            and not hides(template_in(check))
            and not any(each.passes(check) for each in others)
        )

    sign = next(filter(telling, _signs(seen, blocked)), None)
    if sign is None:
        return None
    tied = [check for check in record if seen.passes(check)]
    names_the_record = isinstance(sign, TextCheck) and inputs_in(sign.text)
    return Screen(
        shows=[] if names_the_record else [sign], record=[sign, *tied] if names_the_record else tied
    )
