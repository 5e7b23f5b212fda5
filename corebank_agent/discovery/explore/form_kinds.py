"""Tells a search form from one that edits a record, so that a task that only reads never saves one."""

from __future__ import annotations

import re
from collections.abc import Collection

from corebank_agent.discovery import risk
from corebank_agent.screen.sections import sections_around
from corebank_agent.screen.snapshot import DISABLED, FIELDS, PASSWORD, READONLY, SUBMIT, Node

LOOKS_UP = re.compile(
    r"\b(search|find|look ?up|show|view|display|list|[ie]nquir[ey]|query|retrieve|fetch|get|filter|locate)\b",
    re.IGNORECASE,
)
_EDITS = re.compile(r"\b(edit\w*|modify|amend|new|add|create|register|rename|store|set)\b", re.IGNORECASE)
_DATE = re.compile(r"\w{1,4}([-./])\w{1,3}\1\w{2,4}")


def form_of(node: Node) -> list[Node]:
    form = node.extra.get("form")
    return [each for each in node.frame.nodes if form is not None and each.extra.get("form") == form]


def _changes_something(name: str) -> bool:
    return not LOOKS_UP.match(name) and bool(risk.suggests_write(name) or _EDITS.search(name))


def is_editor(member: Node) -> bool:
    """Whether the form that a field or button belongs to saves what it holds."""
    return any(each.role == "button" and _changes_something(each.name) for each in form_of(member))


def is_search(member: Node) -> bool:
    buttons = [each for each in form_of(member) if each.role == "button"]
    return any(LOOKS_UP.search(each.name) for each in buttons) and not is_editor(member)


def may_save(button: Node, filled: Collection[Node]) -> bool:
    """Whether this button might save its form. `filled` are the fields typed into, as they were before."""
    if button.extra.get("method") != "post" or LOOKS_UP.search(button.name):
        return False
    members = form_of(button)
    if any(each.has(PASSWORD) for each in members) and not _changes_something(button.name):
        return False
    mine = [
        field
        for field in filled
        if field.role in FIELDS
        and field.frame.document == button.frame.document
        and field.extra.get("form") == button.extra["form"]
    ]
    if _changes_something(button.name) and (mine or button.has(SUBMIT)):
        return True
    titled = " ".join(sections_around((mine or [button])[0])[:1])
    if LOOKS_UP.search(titled):
        return False
    if mine and _EDITS.search(titled):
        return True
    buttons = [each for each in members if each.role == "button"]
    sends_it = bool(mine) or len(buttons) == 1 or risk.goes_on(button)
    typed = {field.index for field in mine}
    as_found = [*mine, *(each for each in members if each.index not in typed)]
    return sends_it and sum(map(_holds_data, as_found)) > 1


def holds_a_record(member: Node) -> bool:
    """Whether a field's form came filled in, as a record's editor does."""
    return sum(map(_holds_data, form_of(member))) > 1


def _holds_data(field: Node) -> bool:
    """An editor comes with its record filled in, in any language. A look-up may come with dates."""
    editable = field.role == "textbox" and not field.has(READONLY | DISABLED)
    return editable and any(map(str.isalnum, field.value)) and not _DATE.fullmatch(field.value)
