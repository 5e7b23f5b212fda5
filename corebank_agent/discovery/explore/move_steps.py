"""Turns a planner's move into a step: node ids become targets, and example values become inputs."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

from pydantic import ValidationError

from corebank_agent.capability import shortcuts
from corebank_agent.capability.schema import (
    CodeRef,
    InputRef,
    Scope,
    SecretRef,
    Step,
    Target,
    TargetName,
    TextWithInputs,
    Value,
)
from corebank_agent.discovery import risk
from corebank_agent.discovery.explore import row_moves
from corebank_agent.discovery.moves import IllegalMove, Move
from corebank_agent.discovery.task import Task
from corebank_agent.discovery.trail import Planned
from corebank_agent.screen import describe, layout
from corebank_agent.screen.grids import Grid
from corebank_agent.screen.icons import icon_words
from corebank_agent.screen.places import grids
from corebank_agent.screen.resolver import candidates
from corebank_agent.screen.snapshot import CONTROLS, GUESSED_ROLE, PASSWORD, SUBMIT, Node
from corebank_agent.screen.spots import cell_targets, drag_targets, spot_targets
from corebank_agent.screen.templates import Bindings, escape, inputs_in, normalize, pieces
from corebank_agent.screen.view import View

_POINTED_AT = ("link", "button", "cell", "text", "heading")
_CLICKS = ("click", "double_click", "right_click")
ROLES = {
    **dict.fromkeys((*_CLICKS, "hover", "drag"), _POINTED_AT),
    "expand": ("link", "button"),
    "press": (*CONTROLS, *_POINTED_AT),
    "type": ("textbox",),
    "select": ("combobox",),
    "check": ("checkbox", "radio"),
    "upload": ("file", "link", "button"),
}
# Quoted text, or text capitalised in mid-sentence, is usually record data, so it becomes a wildcard.
_NAMES = re.compile(r"(?<=[\"“«])[^\"“”«»{}]+(?=[\"”»])|(?<=[a-z] )[A-Z][\w'’-]*(?: [A-Z][\w'’-]*)*")


def slug(text: str, fallback: str) -> str:
    plain = unicodedata.normalize("NFKD", text.casefold()).encode("ascii", "ignore").decode()
    return "_".join(re.findall(r"[a-z][a-z0-9]*", plain)[:5])[:50].strip("_") or fallback


def is_code(secret: str) -> bool:
    """Whether the name of a secret says that it is a one-time code."""
    return re.search(r"otp|one_time|mfa|2fa", secret) is not None


def as_planned(step: Step) -> Planned:
    """A sealed step, in the form that the recorder takes."""
    target = getattr(step.action, "target", None)
    return Planned(step, (target,) if target else ())


def value_of(said: str, task: Task, bindings: Bindings) -> Value:
    """Interpret a planner's value as an input, a secret or a constant."""
    name = said.strip().removeprefix("{").removesuffix("}").removeprefix("secret:")
    if name in task.inputs:
        if name not in bindings.inputs:
            raise IllegalMove(f"The input {name} has no example, so it cannot be tried. Leave it out.")
        if bindings.type_of(name) == "table":
            raise IllegalMove(f"{name} is a table. Enter it with the move: {row_moves.FORM}")
        return InputRef.model_validate({"$input": name})
    if name in task.secrets and (said.startswith("{") or name == said):
        if is_code(name):
            return CodeRef.model_validate({"$totp": name})
        return SecretRef.model_validate({"$secret": name})
    if re.fullmatch(r"\{[\w:]+\}", said):
        raise _unknown(f"input or secret {said}", [*task.inputs, *task.secrets])
    # If the planner spelt out an example, record the input instead of that text.
    spelt = (name for name in bindings.inputs if bindings.specs[name].type != "boolean")
    same = [name for name in spelt if bindings.is_input(name, said)]
    return InputRef.model_validate({"$input": same[0]}) if len(same) == 1 else said


def typed_value(said: str, task: Task, bindings: Bindings) -> Value:
    """Like `value_of`, for free text, which may have inputs among other words."""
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
            raise IllegalMove("A secret cannot be part of a longer text. Type it alone.")
        if task.inputs[name].optional and len(set(names)) > 1:
            raise IllegalMove(f"The input {name} is optional, so it cannot share a text with another input.")
    template = "".join(f"{{{part}}}" if n % 2 else escape(part) for n, part in enumerate(parts))
    return TextWithInputs.model_validate({"$text": template}) if names else said


def option_value(value: Value, node: Node, bindings: Bindings) -> Value:
    """An option that has more text than the input becomes a template, such as `{account} (*)`."""
    options = [each for each in node.extra.get("options", ()) if each]
    if "chosen" in node.extra or (node.extra.get("drawn") and not options):
        return value
    if isinstance(value, InputRef):
        if any(bindings.is_input(value.input, each) for each in options):
            return value
        found = [each for each in options if value.input in inputs_in(bindings.template_of(each))]
    elif isinstance(value, str):
        found = [each for each in options if normalize(each) == normalize(value)]
    else:
        return value
    if not found and node.extra.get("drawn"):
        return value  # it may fetch more options once it is open
    if len(found) != 1:
        raise IllegalMove(f"That value fits {len(found)} options. Give one of: {', '.join(options[:30])}.")
    template = bindings.template_of(found[0])
    if not re.search(r"\w", template.partition("}")[2]):
        return template
    return re.sub(r"(?s)(\}\W*).*?(\W?)$", r"\1*\2", describe.without_numbers(template), count=1)


def plan(move: Move, view: View, task: Task, bindings: Bindings) -> tuple[Planned, Node | None]:
    """Return the step for a move and the node that it uses, or raise `IllegalMove`."""
    try:
        if move.do == "call":
            return _call(move, view, task, bindings), None
        node = view.node(move.node or "")
        if node is None:
            raise IllegalMove(f"There is no node {move.node} in this view. Use an id that it shows.")
        if move.output is not None and move.output not in task.outputs:
            raise _unknown(f"output {move.output}", task.outputs)
        if move.do == "rows":
            return row_moves.plan_rows(move, node, view, bindings), node
        return (_read if move.do == "read" else _use)(move, node, view, task, bindings), node
    except ValidationError as error:
        raise IllegalMove(f"That move is not well formed: {error.errors()[0]['msg']}.") from None


def _unknown(what: str, known: Iterable[str]) -> IllegalMove:
    return IllegalMove(f"There is no {what}. The task has: {', '.join(known) or 'none'}.")


def _planned(name: str, action: dict[str, Any], move: Move, targets: list[Target], **more: object) -> Planned:
    action |= {"target": targets[0]} if targets else {}
    step = {"id": name, "action": action, "risk": move.risk, "conditional": move.conditional, **more}
    return Planned(Step.model_validate(step), tuple(targets), move.only_reads, untried=True)


def _found_again(targets: list[Target], node_id: str | None) -> list[Target]:
    if not targets:
        raise IllegalMove(
            f"Replay could not find {node_id} again, because only its position sets it apart from others. "
            "Choose a control with a name of its own, or one in a row that shows an input."
        )
    return targets


def _key(said: str, node: Node) -> str:
    try:
        key = shortcuts.spelt(said)
    except ValueError as error:
        raise IllegalMove(str(error)) from None
    if node.role == "textbox" and shortcuts.is_typing(key):
        raise IllegalMove("That key would add to the field's text. Use `type` for text.")
    return key


def _drop_target(move: Move, dragged: Node, view: View, bindings: Bindings) -> Target:
    onto = view.node(move.value or "")
    if onto is None or onto is dragged or onto.frame is not dragged.frame:
        raise IllegalMove(
            "`drag` takes as its value the id of another node in the same frame, to drop it on."
        )
    return _found_again(drag_targets(onto, view.snapshot, bindings), move.value)[0]


def _use(move: Move, node: Node, view: View, task: Task, bindings: Bindings) -> Planned:
    verb = "check" if move.do == "click" and node.role in ROLES["check"] else move.do
    edits_a_cell = verb == "type" and (node.role in ("cell", "text") or node.has(GUESSED_ROLE))
    if node.role not in ROLES[verb] and not edits_a_cell:
        raise IllegalMove(f"{move.node} is a {node.role}. `{verb}` needs a {' or '.join(ROLES[verb])}.")
    if risk.signs_off(node):
        raise IllegalMove("That would sign off, which discovery never does. Choose another control.")
    ways = cell_targets if edits_a_cell else drag_targets if verb == "drag" else spot_targets
    targets = _found_again(ways(node, view.snapshot, bindings), move.node)
    action: dict[str, Any] = {"type": verb}
    subject = slug(
        re.sub(r"[{}]", "", targets[0].name.value) if targets[0].name else icon_words(node), node.role
    )
    if verb == "press":
        action["key"] = _key(move.value or "Enter", node)
    elif verb == "drag":
        action["onto"] = _drop_target(move, node, view, bindings)
    elif verb == "expand":
        if "expanded" not in node.extra:
            raise IllegalMove(
                f"{move.node} does not say whether it is open. Click it, or the icon before it."
            )
    elif verb in _CLICKS:
        action["download"] = move.output
        if move.output and task.outputs[move.output].type != "file":
            raise IllegalMove(f"The output {move.output} is not a file. Use `read` for it.")
    elif verb != "hover":
        said = move.value or ("true" if verb == "check" else "")
        value = (typed_value if verb == "type" else value_of)(said, task, bindings)
        if node.has(PASSWORD) and not isinstance(value, SecretRef | CodeRef):
            raise IllegalMove("A password field takes only a secret, such as {password}.")
        kind = bindings.specs[value.input].type if isinstance(value, InputRef) else None
        if verb == "upload" and kind != "file":
            raise IllegalMove("`upload` takes only an input of type file.")
        if verb == "upload" and (node.has(SUBMIT) or node.page):
            raise IllegalMove(
                "`upload` takes a file field, or a button that asks for a file. That does neither."
            )
        if verb == "check" and kind not in (None, "boolean"):
            value = "true"  # the input is in the target's name
        action["value"] = option_value(value, node, bindings) if verb == "select" else value
        subject = value.input if isinstance(value, InputRef) else subject
    name = f"{'enter' if verb == 'type' else verb}_{subject}"
    if verb in _CLICKS and move.value:
        prompt = {"kind": "prompt", "text": "*", "value": typed_value(move.value, task, bindings)}
        return _planned(name, action, move, targets, dialogs=[prompt])
    return _planned(name, action, move, targets)


def _read(move: Move, node: Node, view: View, task: Task, bindings: Bindings) -> Planned:
    if move.output is None:
        raise IllegalMove(f"Name the output that this read fills: {', '.join(task.outputs)}.")
    kind = task.outputs[move.output].type
    if kind == "file":
        raise IllegalMove(f"{move.output} is a file: `click` what downloads it, and name the output there.")
    if kind == "table":
        return _read_table(move, move.output, node, view, task, bindings)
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
            else f'{move.node} does not show "{move.value}" in a sentence. Copy the part exactly as shown.'
        )
    return _planned(f"read_{move.output}", {"type": "read", "output": move.output}, move, targets)


def _unlabelled(node: Node, view: View, bindings: Bindings) -> list[Target]:
    """Without a label, a field is found by its own name, and a message by its words."""
    if node.role in ("textbox", "combobox") and layout.name_of(node) and not node.has(PASSWORD):
        return describe.control_targets(node, view.snapshot, bindings)
    template = describe.without_numbers(bindings.template_of(node.name))
    targets = []
    for form in filter(_is_a_sentence, dict.fromkeys([_NAMES.sub("*", template), template])):
        name = TargetName(value=form, match="template")
        target = Target(role="text", name=name, scope=Scope(frame=node.frame.name))
        found, rung = candidates(target, view.snapshot, bindings, ())
        if found == [node]:
            targets.append(target.model_copy(update={"recorded_strategy": rung}))
    return targets


def _is_a_sentence(template: str) -> bool:
    """A lone word is a value. A target made of it would find only the example's own value."""
    fixed = " ".join(text for kind, text in pieces(template) if kind == "text")
    count = len(re.findall(r"[^\W\d]{2,}", fixed))
    return count > 2 or (count > 0 and template.endswith((".", "!", "。"))) or (count > 1 and "{" in template)


def table_at(node: Node) -> Grid | None:
    """The innermost table with a header row that holds this node."""
    around = [
        (grid, box)
        for box in node.outward()
        for grid in grids(node.frame)
        if grid.table is box.parent and grid.top <= box.row
    ]
    return max((grid for grid, box in around if box is around[0][1]), key=lambda grid: grid.top, default=None)


def _read_table(move: Move, output: str, node: Node, view: View, task: Task, bindings: Bindings) -> Planned:
    grid = table_at(node)
    if grid is None:
        raise IllegalMove(f"{move.node} is not in a table with a header row. Choose a cell that is.")
    headers: dict[str, str] = {}
    for number, text in enumerate(map(grid.header_text, grid.headers()), 1):
        name = slug(text, f"column_{number}")
        headers[f"{name}_{number}" if name in headers else name] = text
    declared = task.outputs[output].columns
    asked = {name if name in declared else slug(name, name): text for name, text in move.arguments.items()}
    if declared and (unknown := asked.keys() - declared.keys()):
        raise _unknown(f"column {min(unknown)} in {output}", declared)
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
        "output": output,
        "columns": {name: escape(text) for name, text in columns.items()},
        "scope": Scope(frame=node.frame.name),
        "next": ways[0] if ways else None,
    }
    return _planned(f"read_{output}", action, move, [])


def _call(move: Move, view: View, task: Task, bindings: Bindings) -> Planned:
    offers = [(at, tool) for at in view.snapshot.frames for tool in at.tools if tool["name"] == move.node]
    if len(offers) != 1:
        raise IllegalMove(f"The page has {len(offers)} tools named {move.node}. Use its controls instead.")
    frame, tool = offers[0]
    schema = tool["inputSchema"]
    takes = schema.get("properties", {})
    if not set(schema.get("required", ())) <= set(move.arguments) <= set(takes):
        raise IllegalMove(f"Wrong arguments. The tool takes: {', '.join(takes) or 'none'}.")
    arguments = {name: typed_value(said, task, bindings) for name, said in move.arguments.items()}
    if any(isinstance(value, SecretRef | CodeRef) for value in arguments.values()):
        raise IllegalMove("A secret cannot be passed to a tool. Type it into its field instead.")
    action = {
        "type": "tool",
        "name": tool["name"],
        "scope": Scope(frame=frame.name),
        "input_schema": schema,
        "arguments": arguments,
    }
    return _planned(f"call_{slug(tool['name'], 'tool')}", action, move, [])
