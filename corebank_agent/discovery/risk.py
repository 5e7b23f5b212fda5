"""Judges from its name and its form whether a control may write. In doubt, it counts as a write."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence

from corebank_agent.capability import shortcuts
from corebank_agent.capability.input_tables import amounts_in
from corebank_agent.capability.schema import Action, Click, Press, Risk
from corebank_agent.discovery.stemming import words
from corebank_agent.discovery.task import Task
from corebank_agent.discovery.trail import Planned, Taken, has_written, placed, sign_on_length
from corebank_agent.replay.grid_cells import edits_a_cell
from corebank_agent.screen import describe, layout
from corebank_agent.screen.buttons import LOOKS_UP, closes_a_notice
from corebank_agent.screen.entered_rows import row_bindings
from corebank_agent.screen.grids import grid_around
from corebank_agent.screen.icons import icon_words
from corebank_agent.screen.sections import sections_around
from corebank_agent.screen.snapshot import (
    DISABLED,
    FIELDS,
    GUESSED_ROLE,
    PART,
    PASSWORD,
    READONLY,
    SUBMIT,
    Node,
    Snapshot,
)
from corebank_agent.screen.templates import Bindings, inputs_in, normalize

_WRITE = re.compile(
    r"\b(post|pay|save|delete|remove|drop|truncate|erase|purge|transfer|send|confirm|approve|authori[sz]e|"
    r"decline|reject|commit|create|add|insert|update|apply|change|changes|void|reverse|refund|close account|"
    r"cancel \w+|withdraw|deposit|issue|release|execute|import|upload|retire|restore|block|freeze|disable|"
    r"enable|reset password|place|finish|yes)\b",
    re.IGNORECASE,
)
# A link with a word from _WRITE usually just opens a form. One that starts with these may write at once.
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
_PARTICIPLE = (
    "(posted|saved|processed|recorded|submitted|placed|created|updated|completed|sent|added|applied)"
)
_SAYS_DONE = re.compile(
    rf"\b((ha(s|ve) been|was|were|successfully) {_PARTICIPLE}|{_PARTICIPLE} successfully)\b|"
    r"^(confirmation|receipt) ?(no\b|number|#|id\b)",
    re.IGNORECASE,
)
_NOT_YET = re.compile(r"\b(nothing|not|yet|until|once|after|if|when)\b|^no\b", re.IGNORECASE)
_WARNS = re.compile(r"\b(sure|really|undone|permanent\w*)\b", re.IGNORECASE)
_HARMLESS = re.compile(r"\b(leave|search|view|open|display|show)\b", re.IGNORECASE)
_OPENING = words("new make add create funds line row")
_EDITS = re.compile(r"\b(edit\w*|modify|amend|new|add|create|register|rename|store|set)\b", re.IGNORECASE)
_DATE = re.compile(r"\w{1,4}([-./])\w{1,3}\1\w{2,4}")
SIGN_OFF = re.compile(r"\b(sign|log)[ -]?(off|out)\b|^\W*(exit|quit)\b", re.IGNORECASE)


def suggests_write(text: str) -> bool:
    said = text.replace("_", " ")
    return bool(_WRITE.search(said)) and not _ONLY_LOOKS.match(said)


def confirms_a_write(question: str, risk: Risk) -> bool:
    """Whether the text of a confirm() suggests a write, on a step that was not approved as one."""
    warns = risk == "safe" and _WARNS.search(question) and not _HARMLESS.search(question)
    return risk != "irreversible" and bool(warns or suggests_write(question))


def signs_off(node: Node) -> bool:
    return SIGN_OFF.search(layout.name_of(node) or icon_words(node)) is not None


def is_button(node: Node) -> bool:
    return node.role == "button" and not node.has(GUESSED_ROLE)


def goes_on(node: Node) -> bool:
    return _ONWARD.search(node.name) is not None


def runs_a_script(node: Node) -> bool:
    """Whether a control outside any form has no address, so that only a script can handle its click."""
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


def lacks_an_amount(task: Task, trail: Sequence[Taken]) -> bool:
    """Whether some input has been entered, while an input of type money has not."""
    given = placed(trail)
    return bool(given) and any(
        name.partition(".")[0] not in given for name in amounts_in(task.examples(), task.inputs)
    )


def opens_the_form(node: Node, task: Task, trail: Sequence[Taken]) -> bool:
    """Whether a button named like the task's write only opens its form, since an input is still unused."""
    if not (task.writes and is_button(node) and suggests_write(node.name)) or _WRITING_LINK.search(node.name):
        return False
    editable = (each.role in FIELDS and not each.has(READONLY) for each in form_of(node))
    sends_fields = node.has(SUBMIT) and any(editable)
    box = describe.row_box(node)
    in_a_list = box is not None and grid_around(box) is not None  # there it acts on some other record
    return (
        not (sends_fields or in_a_list)
        and words(node.name) <= words(task.goal) | _OPENING
        and normalize(node.name) not in map(normalize, task.irreversible)
        and bool(set(task.examples()) - placed(trail))
    )


def listed_as_reading(name: str, task: Task) -> bool:
    """Whether the task says that this control changes no data. Where it says both, it is a write."""
    return normalize(name) in {*map(normalize, task.only_reads)} - {*map(normalize, task.irreversible)}


def may_be_called_a_read(control: Node, task: Task) -> bool:
    """Whether a planner may overrule a name such as "Apply", on a control that posts no form."""
    name = layout.name_of(control) or icon_words(control)
    posts = control.has(SUBMIT) and control.extra.get("method") == "post"
    certain = _WRITING_LINK.search(name) or normalize(name) in map(normalize, task.irreversible)
    return not (posts or certain or control.frame.is_desktop)


def looks_like_write(node: Node, task: Task) -> bool:
    name = layout.name_of(node)
    if normalize(name) in map(normalize, task.irreversible):
        return True
    if listed_as_reading(name, task):
        return False
    if not name:
        return any(map(suggests_write if is_button(node) else _WRITING_LINK.search, icon_words(node).split()))
    if is_button(node):
        return suggests_write(name)
    return node.role in ("link", "button") and bool(_WRITING_LINK.search(name))


def default_button(field: Node) -> Node | None:
    """The button that Enter in this field presses."""
    return next((node for node in form_of(field) if node.has(SUBMIT)), None)


def pressed_control(planned: Planned, node: Node) -> Node:
    """The control that a step activates. For Enter in a field, that is the default button."""
    action = planned.step.action
    return (default_button(node) or node) if isinstance(action, Press) and action.key == "Enter" else node


def in_site_search(node: Node, trail: Sequence[Taken]) -> bool:
    """Whether a control belongs to a one-box GET form that has been on every screen since sign-on."""
    members = form_of(node)
    boxes = {each.extra.get("css") for each in members if each.role == "textbox"}
    if len(boxes) != 1 or any(each.extra.get("posts") for each in members):
        return False
    way = trail[sign_on_length(trail) :]
    return any(each.step.loads for each in way) and all(
        any(other.extra.get("css") in boxes for other in each.before.nodes() if other.role == "textbox")
        for each in way
    )


def all_placed(task: Task, trail: Sequence[Taken], planned: Planned) -> bool:
    return set(task.examples()) <= placed(trail) | planned.inputs


def may_save_at_once(action: Action) -> bool:
    """A drop and a cell's edit have no button, and many applications save them as they happen."""
    return action.type == "drag" or edits_a_cell(action)


def may_be_the_write(planned: Planned, node: Node | None, task: Task, trail: Sequence[Taken]) -> bool:
    """Whether a step must be treated as the write before it is taken."""
    action = planned.step.action
    if may_save_at_once(action):
        return task.writes and all_placed(task, trail, planned)
    if node is None or not isinstance(action, Click | Press) or action.type in ("right_click", "expand"):
        return False
    if isinstance(action, Press) and action.key == shortcuts.CLOSE_WINDOW and node.frame.is_desktop:
        return False  # the node only says which window
    if has_written(trail) and closes_a_notice(node) and not looks_like_write(node, task):
        return False
    if looks_like_write(control := pressed_control(planned, node), task):
        if task.writes and all_placed(task, trail, planned):
            return True
        if planned.only_reads and may_be_called_a_read(control, task):
            return False
        return not opens_the_form(node, task, trail)
    secrets = (taken.node for taken in trail if taken.node and taken.planned.secret)
    signing_on = not placed(trail) and any(each.frame.document == node.frame.document for each in secrets)
    submits = not shortcuts.only_moves(action.key) if isinstance(action, Press) else is_button(node)
    if runs_a_script(node) and (goes_on(node) or suggests_write(node.name)):
        led_up = any(taken.step.fills or taken.step.action.type == "right_click" for taken in trail[-1:])
        submits |= led_up or has_written(trail)
    return task.writes and submits and not signing_on and all_placed(task, trail, planned)


def echoes_inputs(snapshot: Snapshot, bindings: Bindings, names: set[str]) -> bool:
    texts = {text for node in snapshot.nodes() for text in (node.name, node.value) if 0 < len(text) < 300}

    def shows(given: Bindings, wanted: set[str]) -> bool:
        return wanted <= {name for text in texts for name in inputs_in(given.template_of(text))}

    tables = {name for name in names if bindings.type_of(name) == "table"}
    rows = (row for name in tables for row in row_bindings(name, bindings))
    return shows(bindings, names - tables) and all(
        shows(row, {column for column in row.inputs if row.type_of(column) != "boolean"}) for row in rows
    )


def form_of(node: Node) -> list[Node]:
    form = node.extra.get("form")
    return [each for each in node.frame.nodes if form is not None and each.extra.get("form") == form]


def _changes_something(name: str) -> bool:
    return not LOOKS_UP.match(name) and bool(suggests_write(name) or _EDITS.search(name))


def is_editor(member: Node) -> bool:
    """Whether the form that a field or button belongs to saves what it holds."""
    return any(each.role == "button" and _changes_something(each.name) for each in form_of(member))


def is_search(member: Node) -> bool:
    buttons = [each for each in form_of(member) if each.role == "button"]
    return any(LOOKS_UP.search(each.name) for each in buttons) and not is_editor(member)


def may_save(button: Node, filled: Collection[Node], task: Task) -> bool:
    """Whether this button might save its form. `filled` are the fields typed into, as they were before."""
    if button.extra.get("method") != "post" or LOOKS_UP.search(button.name):
        return False
    if listed_as_reading(layout.name_of(button), task):
        return False
    members = form_of(button)
    if any(each.has(PASSWORD) for each in members) and not _changes_something(button.name):
        return False
    here = (each for each in filled if each.frame.document == button.frame.document)
    mine = [each for each in here if each.role in FIELDS and each.extra.get("form") == button.extra["form"]]
    if _changes_something(button.name) and (mine or button.has(SUBMIT)):
        return True
    titled = " ".join(sections_around((mine or [button])[0])[:1])
    if LOOKS_UP.search(titled):
        return False
    if mine and _EDITS.search(titled):
        return True
    buttons = [each for each in members if each.role == "button"]
    sends_it = bool(mine) or len(buttons) == 1 or goes_on(button)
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
