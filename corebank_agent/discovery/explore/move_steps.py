"""Turns a planner's move into a step: node ids become targets, and example values become inputs."""

from __future__ import annotations

import re
import unicodedata
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from corebank_agent.capability.schema import (
    CodeRef,
    InputRef,
    Scope,
    SecretRef,
    Step,
    Target,
    TextWithInputs,
    Value,
)
from corebank_agent.discovery import risk
from corebank_agent.discovery.explore.messages import message_targets
from corebank_agent.discovery.moves import IllegalMove, Move
from corebank_agent.discovery.task import Task
from corebank_agent.discovery.trail import Planned
from corebank_agent.screen import describe, layout
from corebank_agent.screen.grids import Grid
from corebank_agent.screen.places import grids
from corebank_agent.screen.snapshot import CONTROLS, PASSWORD, Node
from corebank_agent.screen.templates import Bindings, escape, inputs_in, normalize
from corebank_agent.screen.view import View

ROLES = {
    "click": ("link", "button"),
    "hover": ("link", "button"),
    "press": tuple(CONTROLS),
    "type": ("textbox",),
    "select": ("combobox",),
    "check": ("checkbox", "radio"),
    "upload": ("file",),
}


def slug(text: str, fallback: str) -> str:
    words = re.findall(
        r"[a-z][a-z0-9]*", unicodedata.normalize("NFKD", text.casefold()).encode("ascii", "ignore").decode()
    )[:5]
    return "_".join(words)[:50].strip("_") or fallback


def is_code(secret: str) -> bool:
    return re.search(r"otp|one_time|mfa|2fa", secret) is not None


def value_of(said: str, task: Task, bindings: Bindings) -> Value:
    name = said.strip().removeprefix("{").removesuffix("}").removeprefix("secret:")
    if name in task.inputs:
        if name not in bindings.inputs:
            raise IllegalMove(f"The input {name} has no example, so it cannot be tried.")
        return InputRef.model_validate({"$input": name})
    if name in task.secrets and (said.startswith("{") or name == said):
        return (
            CodeRef.model_validate({"$totp": name})
            if is_code(name)
            else SecretRef.model_validate({"$secret": name})
        )
    if re.fullmatch(r"\{[\w:]+\}", said):
        raise IllegalMove(
            f"There is no input or secret {said}. There are: {', '.join([*task.inputs, *task.secrets])}."
        )
    # An example that is typed out must not be frozen into the recording.
    same = [
        name
        for name in bindings.inputs
        if bindings.specs[name].type != "boolean" and bindings.is_input(name, said)
    ]
    return InputRef.model_validate({"$input": same[0]}) if len(same) == 1 else said


def typed_value(said: str, task: Task, bindings: Bindings) -> Value:
    """Like `value_of`, for free text, in which inputs may stand among other words."""
    if not isinstance(value := value_of(said, task, bindings), str):
        return value
    # A word may be an example by chance, but a number that is written out in full is the example.
    for start, stop, name in sorted(bindings.occurrences(said), reverse=True):
        if re.fullmatch(r"(?=.*\d).{3,}", said[start:stop]) and value[:stop] == said[:stop]:
            value = f"{value[:start]}{{{name}}}{value[stop:]}"
    parts = re.split(r"\{([a-z][a-z0-9_]*)\}", value)
    names = parts[1::2]
    for name in names:
        if not isinstance(value_of(f"{{{name}}}", task, bindings), InputRef):
            raise IllegalMove("A secret is typed alone, never inside other text.")
        if task.inputs[name].optional and len(set(names)) > 1:
            raise IllegalMove(f"The input {name} is optional, so it cannot share a text with another input.")
    template = "".join(f"{{{part}}}" if n % 2 else escape(part) for n, part in enumerate(parts))
    return TextWithInputs.model_validate({"$text": template}) if names else said


def option_value(value: Value, node: Node, bindings: Bindings) -> Value:
    """An option that has more to it than the input becomes a template, such as `{account} (*)`."""
    options = [each for each in node.extra.get("options", ()) if each]
    if isinstance(value, InputRef):
        if any(bindings.is_input(value.input, each) for each in options):
            return value
        found = [each for each in options if value.input in inputs_in(bindings.template_of(each))]
    elif isinstance(value, str):
        found = [each for each in options if normalize(each) == normalize(value)]
    else:
        return value
    if len(found) != 1:
        raise IllegalMove(f"{len(found)} options fit that value. The options are: {', '.join(options[:30])}.")
    template = bindings.template_of(found[0])
    return (
        re.sub(r"(\}\W*).*?(\W?)$", r"\1*\2", describe.without_numbers(template), count=1)
        if re.search(r"\}.*\w", template)
        else template
    )


def plan(move: Move, view: View, task: Task, bindings: Bindings) -> tuple[Planned, Node | None]:
    """Raises `IllegalMove`."""
    try:
        if move.do == "call":
            return _call(move, view, task, bindings), None
        node = view.node(move.node or "")
        if node is None:
            raise IllegalMove(f"There is no node {move.node} in this view.")
        if move.output is not None and move.output not in task.outputs:
            raise IllegalMove(
                f"There is no output {move.output}. There are: {', '.join(task.outputs) or 'none'}."
            )
        return (_read if move.do == "read" else _use)(move, node, view, task, bindings), node
    except ValidationError as error:
        raise IllegalMove(f"That move is not well formed: {error.errors()[0]['msg']}.") from None


def _planned(name: str, action: dict[str, Any], move: Move, targets: list[Target]) -> Planned:
    action |= {"target": targets[0]} if targets else {}
    step = {"id": name, "action": action, "risk": move.risk, "conditional": move.conditional}
    return Planned(Step.model_validate(step), tuple(targets), move.only_reads)


def _use(move: Move, node: Node, view: View, task: Task, bindings: Bindings) -> Planned:
    verb = "check" if move.do == "click" and node.role in ROLES["check"] else move.do
    if node.role not in ROLES[verb]:
        raise IllegalMove(f"{move.node} is a {node.role}. `{verb}` needs a {' or '.join(ROLES[verb])}.")
    if risk.signs_off(node):
        raise IllegalMove("Discovery never signs off.")
    targets = describe.control_targets(node, view.snapshot, bindings)
    if not targets:
        raise IllegalMove(
            f"Replay could not find {move.node} again, because only its position differs from others like it."
        )
    action: dict[str, Any] = {"type": verb}
    subject = slug(re.sub(r"[{}]", "", targets[0].name.value) if targets[0].name else "", node.role)
    if verb == "press":
        action["key"] = move.value or "Enter"
    elif verb == "click":
        action["download"] = move.output
        if move.output and task.outputs[move.output].type != "file":
            raise IllegalMove(f"The output {move.output} is not a file. Use `read` for it.")
    elif verb != "hover":
        said = move.value or ("true" if verb == "check" else "")
        value = (typed_value if verb == "type" else value_of)(said, task, bindings)
        if node.has(PASSWORD) and not isinstance(value, SecretRef | CodeRef):
            raise IllegalMove("A password field takes only a secret, such as {password}.")
        if verb == "upload" and not (
            isinstance(value, InputRef) and bindings.specs[value.input].type == "file"
        ):
            raise IllegalMove("`upload` takes only an input of type file.")
        if verb == "check" and isinstance(value, InputRef) and bindings.specs[value.input].type != "boolean":
            value = "true"  # the input is in the target's name
        action["value"] = option_value(value, node, bindings) if verb == "select" else value
        subject = value.input if isinstance(value, InputRef) else subject
    planned = _planned(f"{'enter' if verb == 'type' else verb}_{subject}", action, move, targets)
    if verb == "click" and move.value:
        prompt = {"kind": "prompt", "text": "*", "value": typed_value(move.value, task, bindings)}
        return replace(planned, step=Step.model_validate(dict(planned.step) | {"dialogs": [prompt]}))
    return planned


def _read(move: Move, node: Node, view: View, task: Task, bindings: Bindings) -> Planned:
    if move.output is None:
        raise IllegalMove(f"Say which output this is: {', '.join(task.outputs)}.")
    kind = task.outputs[move.output].type
    if kind == "file":
        raise IllegalMove(f"{move.output} is a file: `click` what downloads it, and name the output there.")
    if kind == "table":
        return _read_table(move, node, view, task, bindings)
    whole = move.value is None or normalize(move.value) == normalize(layout.slot_text(node))
    if whole:
        targets = describe.value_targets(node, view.snapshot, bindings) or _unlabelled(node, view, bindings)
    else:
        targets = describe.sentence_targets(node, move.value or "", view.snapshot, bindings)
    if not targets:
        raise IllegalMove(
            f"Replay could not find {move.node} again, because it has no label. "
            "Read a labelled value, a whole message, or the part of a sentence that you want."
            if whole
            else f'{move.node} does not show "{move.value}" as part of a sentence.'
        )
    return _planned(f"read_{move.output}", {"type": "read", "output": move.output}, move, targets)


def _unlabelled(node: Node, view: View, bindings: Bindings) -> list[Target]:
    """A field goes by its own name, and a message by its words."""
    if node.role in ("textbox", "combobox") and layout.name_of(node) and not node.has(PASSWORD):
        return describe.control_targets(node, view.snapshot, bindings)
    return message_targets(node, view.snapshot, bindings)


def table_at(node: Node) -> Grid | None:
    around = [
        (grid, box)
        for box in node.outward()
        for grid in grids(node.frame)
        if grid.table is box.parent and grid.top <= box.row
    ]
    return max((grid for grid, box in around if box is around[0][1]), key=lambda grid: grid.top, default=None)


def _read_table(move: Move, node: Node, view: View, task: Task, bindings: Bindings) -> Planned:
    grid = table_at(node)
    if grid is None or move.output is None:
        raise IllegalMove(f"{move.node} is not in a table with a header row.")
    headers: dict[str, str] = {}
    for number, text in enumerate(map(grid.header_text, grid.headers()), 1):
        name = slug(text, f"column_{number}")
        headers[f"{name}_{number}" if name in headers else name] = text
    declared = task.outputs[move.output].columns
    asked = {name if name in declared else slug(name, name): text for name, text in move.arguments.items()}
    if declared and (unknown := asked.keys() - declared.keys()):
        raise IllegalMove(f"{move.output} has no column {min(unknown)}. It has: {', '.join(declared)}.")
    columns = {name: asked.get(name) or headers.get(name, "") for name in declared or asked or headers}
    for name, text in columns.items():
        if len(grid.find([text])) != 1:
            raise IllegalMove(
                f"Give the header of the column {name} in `arguments`. "
                f"The headers are: {', '.join(headers.values())}."
            )
    onward = view.node(move.next) if move.next else None
    ways = describe.control_targets(onward, view.snapshot, bindings) if onward else []
    action = {
        "type": "read_table",
        "output": move.output,
        "scope": Scope(frame=node.frame.name),
        "next": ways[0] if ways else None,
    }
    action["columns"] = {name: escape(text) for name, text in columns.items()}
    return _planned(f"read_{move.output}", action, move, [])


def _call(move: Move, view: View, task: Task, bindings: Bindings) -> Planned:
    offers = [
        (frame, tool) for frame in view.snapshot.frames for tool in frame.tools if tool["name"] == move.node
    ]
    if len(offers) != 1:
        raise IllegalMove(f"The page does not offer one tool named {move.node} now.")
    frame, tool = offers[0]
    schema = tool["inputSchema"]
    if set(move.arguments) - set(schema.get("properties", {})) or set(schema.get("required", ())) - set(
        move.arguments
    ):
        raise IllegalMove(f"The tool's arguments are: {', '.join(schema.get('properties', {})) or 'none'}.")
    arguments = {name: typed_value(said, task, bindings) for name, said in move.arguments.items()}
    if any(isinstance(value, SecretRef | CodeRef) for value in arguments.values()):
        raise IllegalMove("A secret is never handed to a tool.")
    action = {
        "type": "tool",
        "name": tool["name"],
        "scope": Scope(frame=frame.name),
        "input_schema": schema,
        "arguments": arguments,
    }
    return _planned(f"call_{slug(tool['name'], 'tool')}", action, move, [])
