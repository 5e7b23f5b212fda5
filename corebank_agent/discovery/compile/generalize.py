"""Removes the example record's data from targets and checks, and warns about any that remains."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from corebank_agent.capability.schema import (
    Capability,
    Check,
    Dialog,
    GridAnchor,
    Target,
    TargetName,
    TextCheck,
    TitleCheck,
    ValueCheck,
)
from corebank_agent.discovery.compile.record_data import RecordData, RecordTexts
from corebank_agent.discovery.explore.move_steps import slug
from corebank_agent.discovery.trail import Planned, Taken
from corebank_agent.screen import describe
from corebank_agent.screen.templates import Bindings, escape, inputs_in, says_something

_TEMPLATES = ("value", "$text", "text", "key", "container", "title", "shows", "absent", "icon")


def _generalized(template: str, data: RecordTexts) -> str:
    """Replace the data with `*`, unless the template would then match any text."""
    blanked = data.blank(template)
    return blanked if says_something(blanked) or inputs_in(blanked) else template


def _container(container: str | None, data: RecordTexts) -> str | None:
    """Drop a section that is titled only with the record's name, since it narrows nothing."""
    general = container and _generalized(container, data)
    return None if general and data.found_in(general) else general


def generalized_check(check: Check, data: RecordTexts) -> Check:
    match check:
        case TextCheck():
            return check.replace(text=data.blank(check.text))
        case TitleCheck():
            return check.replace(title=data.blank(check.title))
        case ValueCheck():
            at = check.at
            if isinstance(at, GridAnchor):
                at = at.replace(key=_generalized(at.key, data))
            container = _container(check.container, data)
            return check.replace(at=at, shows=_generalized(check.shows, data), container=container)
    return check


def generalized_dialog(dialog: Dialog, data: RecordTexts) -> Dialog:
    return dialog.replace(text=_generalized(dialog.text, data))


def _generalized_target(target: Target, data: RecordTexts) -> Target:
    name, anchor = target.name, target.anchor
    if name:
        template = name.value if name.match == "template" else escape(name.value)
        if (general := _generalized(template, data)) != template:
            name = TargetName(value=general, match="template")
    if isinstance(anchor, GridAnchor):
        # A constant key says which row is meant, so no part of it may go.
        anchor = anchor.replace(key=data.blank(anchor.key)) if inputs_in(anchor.key) else anchor
    elif anchor:
        anchor = anchor.replace(text=_generalized(anchor.text, data.names()))
    scope = target.scope.replace(container=_container(target.scope.container, data.names()))
    return target.replace(name=name, anchor=anchor, scope=scope)


def generalized_step(taken: Taken, data: RecordTexts, bindings: Bindings, rehearsed: bool) -> Planned:
    """Add targets for the step's node that do not contain the record's data.

    They are preferred, unless the step is to be `rehearsed` with other examples, which test the original
    ones.
    """
    planned, node = taken.planned, taken.node
    if node is None or not planned.targets:
        return planned
    first, last = list[Target](), list[Target]()
    for target in planned.targets:
        keyed = target.name is not None and bool(inputs_in(target.name.value))
        # One word of a button's name may be the record's status by chance.
        new = _generalized_target(target, data if keyed or target.name is None else data.names())
        ways = [(new.name, new.anchor, new.scope.container)] if new != target else []
        for each in describe.verified(new.role, ways, node, taken.before, bindings):
            found = new.replace(fingerprint=each.fingerprint, recorded_strategy=each.recorded_strategy)
            (last if rehearsed and not keyed else first).append(found)
        first.append(target)
    targets = tuple({each.model_dump_json(): each for each in (*first, *last)}.values())
    step = planned.aimed(targets[0]).replace(id=_generalized_id(planned.step.id, data))
    return replace(planned, step=step, targets=targets)


def _generalized_id(step_id: str, data: RecordTexts) -> str:
    """A step's id is made from its target's words, so it can contain the data too."""
    verb, _, subject = step_id.partition("_")
    words = subject.replace("_", " ")
    if verb == "read" or not data.names().found_in(words):
        return step_id
    return f"{verb}_{slug(data.names().blank(words), 'record')}"


def _texts(value: Any, key: str = "") -> Iterator[str]:
    if isinstance(value, str) and key in _TEMPLATES:
        # A confirmation's blank, such as {@Holder|Ann}, stands for whatever the record has.
        yield re.sub(r"(?<!\\)\{@[^}]*\}", "*", value)
    elif isinstance(value, dict):
        yield from (text for name, each in value.items() for text in _texts(each, name))
    elif isinstance(value, list):
        yield from (text for each in value for text in _texts(each, key))


def leftover_data_warnings(draft: Capability, records: RecordData, hides: Callable[[str], bool]) -> list[str]:
    """What was seen only once may hold the discovery's own data, and the rest what all examples share."""
    shared, own = records.common_to(records.ends), records.common_to(records.ends[:1])
    parts: list[tuple[str, Any, RecordTexts]] = []
    written = False
    for step in draft.steps:
        parts += [(f"The step {step.id}", step.action, own if written else shared)]
        parts += [(f"A dialog of the step {step.id}", each, own) for each in step.dialogs]
        parts += [(f"The confirmation of the step {step.id}", step.confirmation, own.names())]
        written |= step.writes
    parts += [
        (f"The screen {name}", screen, own if screen.seen_once else shared.names())
        for name, screen in draft.screens.items()
    ]
    parts += [("The read-back", draft.read_back, own.names())]
    warnings = []
    for where, part, data in parts:
        texts = _texts(part.model_dump(mode="json", by_alias=True)) if part else ()
        if found := next((each for text in texts for each in data.found_in(text)), None):
            what = "a text" if hides(found) else f'"{found}"'
            warnings.append(
                f"{where} depends on {what}, which the example's record showed as its data. "
                "It may stop for other records. Give a `check_with` example that differs in it."
            )
    return warnings
