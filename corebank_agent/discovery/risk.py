"""How risky a step is, from the control, the request that it sends and the task. Doubt counts as a write."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from corebank_agent.capability.schema import RISKS, CallTool, Click, Fill, Press, Risk
from corebank_agent.discovery.task import Task
from corebank_agent.discovery.trail import Planned, Taken, Trail, has_written, placed, sign_on_length
from corebank_agent.discovery.vocabulary import words
from corebank_agent.screen import describe, layout
from corebank_agent.screen.grids import grid_around
from corebank_agent.screen.snapshot import FIELDS, GUESSED_ROLE, PART, READONLY, SUBMIT, Node, Snapshot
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
_ONWARD = re.compile(
    r"\b(continue|next|ok|proceed|confirm|yes|submit|go|acknowledge)\b|"
    r"^\W*(enter|finish|complete|process|accept)\W*$",
    re.IGNORECASE,
)
_DEED = "(posted|saved|processed|recorded|submitted|placed|created|updated|completed|sent|added|applied)"
_SAYS_DONE = re.compile(
    rf"\b((ha(s|ve) been|was|were|successfully) {_DEED}|{_DEED} successfully)\b|"
    r"^(confirmation|receipt) ?(no\b|number|#|id\b)",
    re.IGNORECASE,
)
_NOT_YET = re.compile(r"\b(nothing|not|yet|until|once|after|if|when)\b|^no\b", re.IGNORECASE)
# A receipt may have such a button as well as a review screen, but only the review asks something.
_DISMISSES = re.compile(r"\W*(ok|continue|next|enter|go|acknowledge|finish)\W*", re.IGNORECASE)
_ASKS = re.compile(r"\b(confirm|p?review|verify|sure|about to|will be|cancel)\b|\w\?$", re.IGNORECASE)
_GRAVE = re.compile(r"\b(sure|really|undone|permanent\w*)\b", re.IGNORECASE)
_HARMLESS = re.compile(r"\b(leave|search|view|open|display|show)\b", re.IGNORECASE)
_OPENING = words("new make add create funds")
SIGN_OFF = re.compile(r"\b(sign|log)[ -]?(off|out)\b|^\W*(exit|quit)\b", re.IGNORECASE)


def suggests_write(text: str) -> bool:
    said = text.replace("_", " ")
    return bool(_WRITE.search(said)) and not _ONLY_LOOKS.match(said)


def confirms_a_write(question: str, risk: Risk) -> bool:
    """Whether a confirm() shows that a step which was not approved as the write may be one."""
    grave = risk == "safe" and _GRAVE.search(question) and not _HARMLESS.search(question)
    return risk != "irreversible" and bool(grave or suggests_write(question))


def signs_off(node: Node) -> bool:
    return SIGN_OFF.search(layout.name_of(node)) is not None


def is_button(node: Node) -> bool:
    return node.role == "button" and not node.has(GUESSED_ROLE)


def goes_on(node: Node) -> bool:
    return _ONWARD.search(node.name) is not None


def runs_a_script(node: Node) -> bool:
    """A link that leads to no address, or something that is clicked like one."""
    address = node.extra.get("href", "#")
    return "form" not in node.extra and ("#" in address or not address.startswith("http"))


def says_done(taken: Taken) -> bool:
    """Whether the application answered a step by saying that it has written."""
    old = {node.name for node in taken.before.nodes()}
    return any(
        _SAYS_DONE.search(node.name) and not _NOT_YET.search(node.name) and node.name not in old
        for node in taken.after.nodes()
        if all(child.has(PART) for child in node.children)
    )


def dismisses(node: Node) -> bool:
    return _DISMISSES.fullmatch(node.name) is not None


def _led_to_a_receipt(taken: Taken, later: Sequence[Taken]) -> bool:
    """Whether this submit may have been the write, and the `later` ones only left its receipt."""

    def posts(each: Taken) -> bool:
        return any(not request.startswith("GET ") for request in each.step.sends)

    if not all(each.node and dismisses(each.node) for each in later):
        return False
    frames = [frame for frame in taken.after.frames if frame not in taken.before.frames]
    asks = any(_ASKS.search(node.name) or node.role == "textbox" for each in frames for node in each.nodes)
    return says_done(taken) or not asks or (posts(taken) and not any(map(posts, later)))


def lacks_an_amount(task: Task, trail: Sequence[Taken]) -> bool:
    """Whether the record has been asked for, and the amount to write is still to be given."""
    given = placed(trail)
    return bool(given) and any(task.inputs[name].type == "money" for name in set(task.examples()) - given)


def opens_the_form(node: Node, task: Task, trail: Sequence[Taken]) -> bool:
    """A button named for the task's own write, while that still lacks an input."""
    if not (task.writes and is_button(node) and suggests_write(node.name)) or _WRITING_LINK.search(node.name):
        return False
    form = node.extra.get("form")
    sends_fields = node.has(SUBMIT) and any(
        each.role in FIELDS and not each.has(READONLY) and each.extra.get("form") == form
        for each in node.frame.nodes
    )
    box = describe.row_box(node)
    in_a_list = box is not None and grid_around(box) is not None  # there it acts on some other record
    return (
        not (sends_fields or in_a_list)
        and words(node.name) <= words(task.goal) | _OPENING
        and normalize(node.name) not in map(normalize, task.irreversible)
        and bool(set(task.examples()) - placed(trail))
    )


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
            if form is not None and node.has(SUBMIT) and node.extra["form"] == form
        ),
        None,
    )


def _control(planned: Planned, node: Node) -> Node:
    """What a step really presses."""
    action = planned.step.action
    return (default_button(node) or node) if isinstance(action, Press) and action.key == "Enter" else node


def in_standing_search(node: Node, trail: Sequence[Taken]) -> bool:
    """Whether a control belongs to a form that only asks, and that has been on every screen since sign-on."""
    form = node.extra.get("form")
    members = [each for each in node.frame.nodes if form is not None and each.extra.get("form") == form]
    boxes = {each.extra.get("css") for each in members if each.role == "textbox"}
    if len(boxes) != 1 or any(each.extra.get("posts") for each in members):
        return False
    way = trail[sign_on_length(trail) :]
    return any(each.step.loads for each in way) and all(
        any(other.extra.get("css") in boxes for other in each.before.nodes() if other.role == "textbox")
        for each in way
    )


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
        return all_placed(task, trail, planned) or not opens_the_form(node, task, trail)
    signing_on = any(
        taken.planned.secret and taken.node and taken.node.frame.document == node.frame.document
        for taken in trail
    )
    signing_on &= not placed(trail)
    submits = is_button(node) or (
        isinstance(action, Press) and action.key not in ("Tab", "Escape", "PageUp", "PageDown")
    )
    if runs_a_script(node) and (goes_on(node) or suggests_write(node.name)):
        filled = any(isinstance(taken.step.action, Fill) for taken in trail[-1:])
        submits |= filled or has_written(trail)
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
        later = [trail[each] for each in writes if each > n]
        if echoes_inputs(taken.after, bindings, shown) and not _led_to_a_receipt(taken, later):
            step = taken.step.model_copy(update={"risk": "elevated"})
            settled[n] = replace(taken, planned=replace(taken.planned, step=step))
    return _with_needed_checks(settled, bindings)


def _with_needed_checks(trail: Sequence[Taken], bindings: Bindings) -> Trail:
    """An earlier request is checked at replay only for an input that the write neither carries nor shows."""
    writes = [taken for taken in trail if taken.step.risk == "irreversible"]
    covered = {each.input for taken in writes for each in taken.step.carries}
    covered |= {
        name for name in bindings.inputs if not writes or echoes_inputs(writes[0].before, bindings, {name})
    }

    def trimmed(taken: Taken) -> Taken:
        kept = [each for each in taken.step.carries if each.input not in covered and taken.step.sends]
        step = taken.step.model_copy(update={"carries": kept, "opaque": False})
        return replace(taken, planned=replace(taken.planned, step=step))

    return tuple(taken if taken.step.risk == "irreversible" else trimmed(taken) for taken in trail)
