"""Chooses the check by which replay recognises an outcome, such as "member not found"."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence

from corebank_agent.capability.schema import (
    Check,
    GridAnchor,
    NoRowCheck,
    ReadTable,
    Screen,
    StatusCheck,
    Step,
    TextCheck,
    ValueCheck,
)
from corebank_agent.discovery.compile import screens
from corebank_agent.discovery.compile.record_data import RecordTexts
from corebank_agent.discovery.sample import Samples, ScreenSample, passes_any
from corebank_agent.discovery.trail import before_any_input
from corebank_agent.screen import layout
from corebank_agent.screen.conditions import holds
from corebank_agent.screen.describe import loose_template
from corebank_agent.screen.places import places
from corebank_agent.screen.snapshot import ALERTS, Node
from corebank_agent.screen.statements import ENDS_A_SENTENCE
from corebank_agent.screen.templates import inputs_in, says_something

_NEGATIVE = re.compile(
    r"\b(no|not|none|nothing|cannot|can't|unable|unknown|invalid|denied|error|failed|missing|required|must|insufficient|"
    r"declined|refused|rejected|restricted|forbidden|exceeds?|over|already|closed|expired|locked|frozen|sorry|n/a)\b",
    re.IGNORECASE,
)
_REFUSES = re.compile(r"^(no|invalid|unknown) |\b(not|cannot|unable)\b", re.IGNORECASE)
_ANNOUNCED, _SENTENCE, _LINE, _TITLE = range(4)


def _candidates(
    seen: ScreenSample, blocked: Step | None, others: Samples, data: RecordTexts, ended: bool
) -> Iterator[Check]:
    """Yield checks that might identify the outcome, the best first. Word lists only set the order."""
    before = seen.earlier[-1].before if seen.earlier else None
    frames = seen.snapshot.since(before)

    def check_of(node: Node, number: str | None = None) -> TextCheck:
        text = data.blank(screens.wording(node.name, node.frame, seen.bindings, number))
        return TextCheck(text=text, frame=node.frame.name)

    said = [node for frame in frames for node in screens.messages(frame)]
    said.sort(key=lambda node: node.role == "heading")
    yield from (check for check in map(check_of, said) if _NEGATIVE.search(check.text))

    action = blocked.action if blocked else None
    target, table = getattr(action, "target", None), action if isinstance(action, ReadTable) else None
    anchor = target.anchor if target and isinstance(target.anchor, GridAnchor) else None
    if target and anchor and anchor.key_column:
        yield NoRowCheck(no_row=anchor.key_column, frame=target.scope.frame)
        yield NoRowCheck(no_row=anchor.key_column, key=anchor.key, frame=target.scope.frame)
    if table:
        yield NoRowCheck(no_row=next(iter(table.columns.values())), frame=table.scope.frame)
    if anchor or table:
        # An empty list may be left out altogether, with only its count to say so.
        yield from (check_of(node, number="0") for node in said if screens.counts_none(node.name))
    values = [
        ValueCheck(at=place.anchor, shows=screens.wording(place.text, frame, seen.bindings), frame=frame.name)
        for frame in frames
        for place in places(frame)
    ]
    yield from (check for check in values if _NEGATIVE.search(check.shows))
    # A message under a title, or over a form, can look like a value or a label.
    for node in (node for frame in frames for node in screens.phrases(frame) if _REFUSES.search(node.name)):
        yield TextCheck(text=data.blank(loose_template(node.name, seen.bindings)), frame=node.frame.name)
    yield from (
        StatusCheck(status=each.status, frame=each.name) for each in frames if 400 <= each.status < 500
    )
    ranked = sorted((node for frame in frames for node in screens.lines(frame, others)), key=_prominence)
    yield from (check_of(node) for node in ranked if _prominence(node) <= _SENTENCE)
    yield from _odd_one_out(values, others)
    # Any other text may be the record's own, unless the steps could not go on from this screen.
    if ended:
        for node in ranked:
            if not (before and holds(check_of(node), before, seen.bindings)):
                yield check_of(node, number="0" if screens.counts_none(node.name) else None)


def _prominence(node: Node) -> int:
    if node.frame.name == ALERTS or any("live" in each.extra for each in node.outward()):
        return _ANNOUNCED
    if ENDS_A_SENTENCE.search(node.name):
        return _SENTENCE
    return _TITLE if layout.is_title(node) else _LINE


def _odd_one_out(values: Sequence[ValueCheck], others: Samples) -> list[ValueCheck]:
    """Find the one labelled value, such as a status, that differs only for this example."""

    def is_odd(check: ValueCheck) -> bool:
        usual = [tuple(shown) for each in others if (shown := screens.shown_in(each, check))]
        agree = len(usual) > 1 and len(set(usual)) == 1
        return agree and says_something(check.shows) and not passes_any(check, others)

    odd = list(filter(is_odd, values))
    return odd if len(odd) == 1 else []


def outcome_screen(
    seen: ScreenSample,
    blocked: Step | None,
    others: Samples,
    record: Sequence[Check],
    hides: Callable[[str], bool],
    data: RecordTexts | None = None,
    ended: bool = True,
) -> Screen | None:
    """Return a screen that matches `seen` and none of `others`, or None if there is none.

    `record` holds the usual screen's record checks, `blocked` is the next step, and `data` is the example
    record's data. `ended` is False if the usual steps could continue from this screen.
    """
    checks = _candidates(seen, blocked, others, data or RecordTexts(), ended)
    # A program or a live search that has not answered yet still shows what it showed before it was asked.
    only_typed = any(each.step.fills and not each.step.loads for each in seen.earlier[-1:])
    if (seen.snapshot.is_desktop or only_typed) and (unasked := before_any_input(seen.earlier)):
        checks = (c for c in checks if isinstance(c, NoRowCheck) or not holds(c, unasked, seen.bindings))
    sign = next((check for check in checks if screens.distinguishes(check, [seen], others, hides)), None)
    if sign is None:
        return None
    tied = [check for check in record if seen.passes(check)]
    if isinstance(sign, TextCheck) and inputs_in(sign.text):
        return Screen(record=[sign, *tied])
    return Screen(shows=[sign], record=tied)
