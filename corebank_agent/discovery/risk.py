"""How risky a step is, from the control, the request that it sends and the task. Doubt counts as a write."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from corebank_agent.capability.schema import RISKS, CallTool, Click, Press, Risk
from corebank_agent.discovery.task import Task
from corebank_agent.discovery.trail import Planned, Taken, Trail, placed
from corebank_agent.screen import layout
from corebank_agent.screen.snapshot import GUESSED_ROLE, Node, Snapshot
from corebank_agent.screen.templates import Bindings, inputs_in, normalize

_WRITE = re.compile(
    r"\b(post|pay|save|delete|remove|drop|truncate|erase|purge|transfer|send|confirm|approve|authori[sz]e|"
    r"decline|reject|commit|create|add|insert|update|apply|change|changes|void|reverse|refund|close account|"
    r"cancel \w+|withdraw|deposit|issue|release|execute|import|upload|retire|restore|block|freeze|disable|"
    r"enable|reset password|place|finish|yes)\b",
    re.IGNORECASE,
)
# A link of such a name usually opens the form. One of these may do the deed itself.
_WRITING_LINK = re.compile(
    r"^\W*(delete|remove|drop|truncate|erase|purge|confirm|approve|authori[sz]e|decline|reject|"
    r"void|reverse|retire|save|commit|yes)\b",
    re.IGNORECASE,
)
# In "Show transfer" and "Find issue", what follows the verb is a noun.
_ONLY_LOOKS = re.compile(
    r"\W*(show|view|find|search|list|display|look ?up|go to)\b(?!.*(\b(and|then|or)\b|[&+/,;.?]))",
    re.IGNORECASE | re.DOTALL,
)
_SIGN_OFF = re.compile(r"\b(sign|log)[ -]?(off|out)\b|^\W*(exit|quit)\b", re.IGNORECASE)


def suggests_write(text: str) -> bool:
    words = text.replace("_", " ")
    return bool(_WRITE.search(words)) and not _ONLY_LOOKS.match(words)


def signs_off(node: Node) -> bool:
    return _SIGN_OFF.search(layout.name_of(node)) is not None


def is_button(node: Node) -> bool:
    return node.role == "button" and not node.has(GUESSED_ROLE)


def looks_like_write(node: Node, task: Task) -> bool:
    name = layout.name_of(node)
    if normalize(name) in map(normalize, task.irreversible):
        return True
    return (
        suggests_write(name)
        if is_button(node)
        else node.role in ("link", "button") and bool(_WRITING_LINK.search(name))
    )


def default_button(field: Node) -> Node | None:
    """The button that Enter in this field presses."""
    form = field.extra.get("form")
    return next(
        (
            node
            for node in field.frame.nodes
            if form is not None and "method" in node.extra and node.extra["form"] == form
        ),
        None,
    )


def _control(planned: Planned, node: Node) -> Node:
    """What a step really presses."""
    action = planned.step.action
    return (default_button(node) or node) if isinstance(action, Press) and action.key == "Enter" else node


def higher(one: Risk, other: Risk) -> Risk:
    return max(one, other, key=RISKS.index)


def all_placed(task: Task, trail: Sequence[Taken], planned: Planned) -> bool:
    return set(task.examples()) <= placed(trail) | planned.inputs


def suspected(planned: Planned, node: Node | None, task: Task, trail: Sequence[Taken]) -> bool:
    """Whether a step must be treated as the write before it is taken."""
    action = planned.step.action
    if node is None or not isinstance(action, Click | Press):
        return False
    if looks_like_write(_control(planned, node), task):
        return True
    signing_on = any(
        taken.planned.secret and taken.node and taken.node.frame.document == node.frame.document
        for taken in trail
    )
    signing_on &= not placed(trail)
    submits = is_button(node) or (
        isinstance(action, Press) and action.key not in ("Tab", "Escape", "PageUp", "PageDown")
    )
    return task.writes and submits and not signing_on and all_placed(task, trail, planned)


def echoes_inputs(snapshot: Snapshot, bindings: Bindings, names: set[str]) -> bool:
    texts = {
        text for node in snapshot.nodes() for text in (node.name, node.value) if text and len(text) < 300
    }
    return names <= {name for text in texts for name in inputs_in(bindings.template_of(text))}


def settle_risks(trail: Trail, task: Task, bindings: Bindings, raised: set[int]) -> Trail:
    """The last submit is irreversible. An earlier one is elevated if it only led to a review screen.

    `raised` holds the decisions in which a planner itself called a step irreversible.
    """
    writes = [n for n, taken in enumerate(trail) if taken.step.risk == "irreversible"]
    shown = {name for name in bindings.inputs if bindings.specs[name].type not in ("boolean", "file")}
    settled = list(trail)
    for n in writes[:-1]:
        taken = trail[n]
        named_so = taken.node is None or looks_like_write(_control(taken.planned, taken.node), task)
        if isinstance(taken.step.action, CallTool) or named_so or taken.decision in raised:
            continue
        if echoes_inputs(taken.after, bindings, shown):
            step = taken.step.model_copy(update={"risk": "elevated"})
            settled[n] = replace(taken, planned=replace(taken.planned, step=step))
    return tuple(settled)
