"""Which inputs a step uses, and whether a field still holds the one that it was given."""

from __future__ import annotations

import re
from decimal import Decimal

from corebank_agent.capability.schema import (
    Click,
    CodeRef,
    EnterRows,
    Fill,
    InputRef,
    SecretRef,
    Step,
    TextWithInputs,
    Value,
)
from corebank_agent.errors import Stop
from corebank_agent.screen import layout
from corebank_agent.screen.carried import Entered
from corebank_agent.screen.carried_rows import ListedTable
from corebank_agent.screen.entered_rows import ListEntry
from corebank_agent.screen.held_text import is_masked, lines_of
from corebank_agent.screen.snapshot import CHECKED, PASSWORD, Node
from corebank_agent.screen.templates import Bindings, inputs_in, normalize


def inputs_of(value: Value) -> list[str]:
    if isinstance(value, TextWithInputs):
        return inputs_in(value.text)
    return [value.input] if isinstance(value, InputRef) else []


def _inputs_needed(step: Step) -> list[str]:
    action = step.action
    if not isinstance(action, Fill):
        return [action.input] if isinstance(action, EnterRows) else []
    name = action.target.name
    named = inputs_in(name.value) if name and name.match == "template" else []
    option = action.value if action.type == "select" and isinstance(action.value, str) else ""
    return [*inputs_of(action.value), *named, *inputs_in(option)]


def lacks_an_input(step: Step, bindings: Bindings) -> bool:
    """Whether the step needs an optional input that was left out, and so is skipped."""
    return any(name not in bindings.inputs for name in _inputs_needed(step))


def entered_by(step: Step, node: Node, text: str, picked: Entered | None = None) -> dict[str, Entered]:
    """Where a step gave the page its input: in this field, or by picking this suggestion."""
    action = step.action
    if isinstance(action, EnterRows):
        return {}
    if isinstance(action, Click) and action.target.name and "sends" in node.extra:
        return dict.fromkeys(inputs_in(action.target.name.value)[:1], Entered.at(node, ""))
    given = inputs_of(action.value) if isinstance(action, Fill) else []
    return dict.fromkeys(given or _inputs_needed(step)[:1], picked or Entered.at(node, text))


def is_kept(action: Fill, sent: str, node: Node, bindings: Bindings) -> bool:
    shown = layout.text_of(node)
    if action.type == "check":
        return node.has(CHECKED) == (sent == "true")
    if action.type == "upload" and (node.role != "file" or node.extra.get("drawn")):
        return True  # a page takes the file from a hidden input and empties it, so only a request tells
    if action.type == "upload" or node.has(PASSWORD):
        return bool(shown) == bool(sent)
    if "chosen" in node.extra:
        return sorted(node.extra["chosen"]) == sorted(sent.split("\n"))
    if "\n" in sent:
        return [*map(normalize, lines_of(node.value))] == [*map(normalize, lines_of(sent))]
    if "number" in node.extra and re.fullmatch(r"-?\d+(\.\d+)?", sent):
        return Decimal(node.extra["number"]) == Decimal(sent)
    name = action.value.input if isinstance(action.value, InputRef) else ""
    masked = node.role == "textbox" and bindings.type_of(name) == "string" and is_masked(shown, sent)
    return masked or bindings.is_input(name, shown) or normalize(shown) == normalize(sent)


def entered_in(entry: ListEntry) -> dict[str, Entered]:
    return {entry.action.input: Entered(table=ListedTable(entry))}


def check_kept(action: Fill, sent: str, node: Node, bindings: Bindings) -> None:
    """A field must still hold what it was given when its form is sent."""
    shown = layout.text_of(node)
    if not is_kept(action, sent, node, bindings):
        hidden = isinstance(action.value, SecretRef | CodeRef)
        wanted = f'"{layout.name_of(node)}" to hold ' + ("what was typed" if hidden else f'"{sent}"')
        found = "something else" if hidden else f'"{shown}"'
        raise Stop(
            "value_not_kept", wanted, found, "The page changed or cut the value, so the form was not sent."
        )
