"""Turns the move `rows` into a step: which list takes the table, under which labels, and what adds a line."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from corebank_agent.capability.schema import EnterRows, GridAnchor, Hints, Scope, Step, Target
from corebank_agent.discovery.moves import IllegalMove, Move
from corebank_agent.discovery.trail import Planned, Taken
from corebank_agent.errors import Stop
from corebank_agent.replay.row_steps import RowSteps
from corebank_agent.screen import describe, entry_lists, layout
from corebank_agent.screen.entered_rows import row_bindings
from corebank_agent.screen.entry_lists import Line, holds_data, is_editable, own_label
from corebank_agent.screen.snapshot import FIELDS, Node
from corebank_agent.screen.templates import Bindings, inputs_in, normalize
from corebank_agent.screen.view import View
from corebank_agent.screen.wording import listed

FORM = "rows NODE {table} [COLUMN=LABEL]... [next=NODE]"
EXPLAINED = (
    "enters all rows of a table input. NODE is a field of the list (to tick rows, a row's checkbox), LABEL "
    "is a column's header or label, and `next` is the control that adds a line, if there is one"
)


@dataclass(frozen=True)
class Labels:
    """What a list's columns are called, in the order of the screen, and the cells or fields of each."""

    found_by: str
    slots: Mapping[str, Sequence[Node]]

    def fields(self, label: str) -> list[Node]:
        return [box for slot in self.slots[label] for box in slot.find(*FIELDS) if is_editable(box)]

    def in_order(self, wanted: set[str]) -> Sequence[str]:
        """These labels as a line has them. A field outside the list may have one of them too."""
        labelled = {slot: label for label in wanted for slot in self.slots[label]}
        placed, lines = sorted(labelled, key=lambda slot: slot.index), Counter[tuple[str, ...]]()
        for run in (placed[at : at + len(wanted)] for at in range(len(placed))):
            # The fields of one line have one number, in their labels or their names.
            numbers = {tuple(re.findall(r"\d+", each.name + each.extra.get("css", ""))) for each in run}
            if {labelled[each] for each in run} == wanted:
                lines[tuple(labelled[each] for each in run)] += 2 if len(numbers) == 1 else 1
        return lines.most_common(1)[0][0] if lines and self.found_by == "label" else list(self.slots)

    def texts(self, label: str) -> list[str]:
        """The options of a column that has them, or else what its cells show."""
        options = next(
            (each.extra["options"] for each in self.fields(label) if "options" in each.extra), None
        )
        shown = layout.name_of if self.found_by == "label" else layout.slot_text
        return list(options or map(shown, self.slots[label]))


def labels_around(node: Node) -> Iterator[Labels]:
    """The ways to name the columns of the list that a node is in."""
    for heads in entry_lists.header_rows_over(node):
        under = {layout.label_text(head): entry_lists.lines_under({"": head}) for head in heads}
        yield Labels("header", {label: [line.slots[""] for line in lines] for label, lines in under.items()})
    fields = [each for each in node.frame.nodes if each.role in FIELDS]
    fields = [each for each in fields if each.extra.get("form") == node.extra.get("form")]
    if node.role == "checkbox":
        yield Labels("label", {"": [each for each in fields if each.role == "checkbox"]})
    if node.role in FIELDS:
        named: dict[str, list[Node]] = {}
        for each in fields:
            named.setdefault(own_label(each), []).append(each)
        yield Labels("label", {label: each for label, each in named.items() if label})


def plan_rows(move: Move, node: Node, view: View, bindings: Bindings) -> Planned:
    name = _table_named(move.value, bindings)
    rows, faults = row_bindings(name, bindings), []
    if unknown := move.arguments.keys() - rows[0].specs.keys():
        raise IllegalMove(f"{name} has no column {min(unknown)}. It has: {', '.join(rows[0].specs)}.")
    add = _add_control(move.next, view, bindings) if move.next else None
    for labels in labels_around(node):
        try:
            chosen = {column: _label(column, move, labels, rows) for column in rows[0].specs}
            action = _action(name, node, labels, chosen, add, rows)
            action = _fitted(action, node, entry_lists.find_lines(action, view.snapshot, bindings), rows)
        except IllegalMove as fault:
            faults.append(str(fault))
        except Stop as stop:
            faults.append(f"Replay could not find that list again. {stop.message}")
        else:
            verb = "enter" if action.tick is None else "tick"
            return Planned(Step(id=f"{verb}_{name}"[:80], action=action), (), move.only_reads, untried=True)
    raise IllegalMove(next(iter(faults), f"{move.node} is in no list. Name one of the list's fields."))


def _table_named(said: str | None, bindings: Bindings) -> str:
    tables = [name for name in bindings.inputs if bindings.type_of(name) == "table"]
    name = (said or "").strip("{} ") or " ".join(tables)
    if name not in tables:
        raise IllegalMove(f"`rows` takes an input that is a table: {', '.join(tables) or 'there is none'}.")
    return name


def _add_control(node_id: str, view: View, bindings: Bindings) -> Target:
    node = view.node(node_id)
    if node is None or node.role not in ("link", "button"):
        raise IllegalMove(f"`next` takes the link or button that adds a line, and {node_id} is neither.")
    for target in describe.control_targets(node, view.snapshot, bindings):
        if not isinstance(target.anchor, GridAnchor):
            return target
    raise IllegalMove(f"Replay could not find {node_id} again, because only its row sets it apart.")


def _label(column: str, move: Move, labels: Labels, rows: Sequence[Bindings]) -> str:
    """The label that the planner gave, the column's own name, or the one over the example's values."""
    wanted = normalize(move.arguments.get(column, column.replace("_", " "))).strip(" :*")
    found = [label for label in labels.slots if normalize(label) == wanted]
    if not found and (column not in move.arguments or list(labels.slots) == [""]):
        found = [label for label in labels.slots if template_for(column, labels.texts(label), rows)]
    if len(found) != 1:
        known = listed(labels.slots) or "its checkboxes, which do not show the example's values"
        raise IllegalMove(f"Give the label of the column {column}, as {column}=LABEL. The list has: {known}.")
    return found[0]


def template_for(column: str, texts: Sequence[str], rows: Sequence[Bindings]) -> str | None:
    """How these options or cells show the column's values, such as `{account} - *`, if they show all."""
    own = f"{{{column}}}"
    having = [
        Bindings({column: row.inputs[column]}, row.specs, row.locale) for row in rows if column in row.inputs
    ]
    forms = [own]
    for template in (having[0].template_of(text) for text in texts if text):
        if column in inputs_in(template):
            trimmed = re.sub(r"(?s)^([^}]*\}\W*)\w.*?(\W?)$", r"\1*\2", describe.without_numbers(template))
            # Any text may stand around a code. Around a word, that would take "Ann Lee" for "Ann".
            is_code = all(any(map(str.isdigit, row.inputs[column])) for row in having)
            forms += [trimmed, *[describe.around_inputs(template)] * is_code]
    fitting = (form for form in forms if all(any(row.matches(form, t) for t in texts) for row in having))
    return next(fitting, None)


def _action(
    name: str,
    node: Node,
    labels: Labels,
    chosen: dict[str, str],
    add: Target | None,
    rows: Sequence[Bindings],
) -> EnterRows:
    """A column that the list has a field for is filled in. Any other is a key, by which a line is found."""
    if len(set(chosen.values())) < len(chosen) and list(labels.slots) != [""]:
        raise IllegalMove("Two columns have one label. Give each its own.")
    order = labels.in_order(set(chosen.values()))
    ordered = sorted(chosen.items(), key=lambda each: order.index(each[1]))
    typed = {column: label for column, label in ordered if add or (label and labels.fields(label))}
    shown = {column: template_for(column, labels.texts(label), rows) for column, label in ordered}
    return EnterRows.model_validate(
        {
            "type": "rows",
            "input": name,
            "scope": Scope(frame=node.frame.name),
            "found_by": labels.found_by,
            "keys": {column: label for column, label in ordered if column not in typed},
            "columns": typed,
            "tick": None if typed else "",
            "shows": {column: form for column, form in shown.items() if form not in (None, f"{{{column}}}")},
            "add": add,
        }
    )


def _fitted(action: EnterRows, node: Node, lines: list[Line], rows: Sequence[Bindings]) -> EnterRows:
    """Add what only the list's lines show: which box ticks one, and what a blank one holds."""
    own = next((line for line in lines if any(box is node for _, box in line.boxes)), None)
    if action.keys and own and node.role == "checkbox" and node not in map(own.field, action.columns):
        label = next(label for label, box in own.boxes if box is node)
        action = action.replace(tick="" if own.tick_box("") else label)
    usable = [line for line in lines if line.takes(action)]
    if not usable and not action.add:
        raise IllegalMove("That list has no line to fill in or to tick. Name the control that adds one.")
    if not usable:
        return action
    lead = entry_lists.lead_field(own if own in usable and own else usable[0], action)
    prefix = entry_lists.name_prefix(lead)
    usable = [
        each for each in usable if entry_lists.name_prefix(entry_lists.lead_field(each, action)) == prefix
    ]
    action = action.replace(hints=Hints(css=prefix))
    if action.keys:
        return action
    if not any(_can_be_blank(usable[0].field(column)) for column in action.columns):
        raise IllegalMove("Nothing shows whether a line of that list is blank, so a saved one is not safe.")
    return with_defaults(action, _defaults(action, usable, rows[0]), rows[0])


def _can_be_blank(field: Node | None) -> bool:
    options = field.extra.get("values") or field.extra.get("options") or [""] if field else []
    return field is not None and field.role != "checkbox" and options[0] in entry_lists.NO_CHOICE


def _defaults(action: EnterRows, lines: Sequence[Line], row: Bindings) -> set[str]:
    """What the lines that lack a required cell all hold. A lone line's words or amount may be saved data."""
    required = [column for column in action.columns if not row.specs[column].optional] or list(action.columns)

    def is_unused(line: Line) -> bool:
        fields = {column: field for column in action.columns if (field := line.field(column))}
        held = [column for column, field in fields.items() if holds_data(field)]
        telling = [column for column in held if row.specs[column].type in ("string", "money")]
        usual = all(other.text(column) == line.text(column) for column in telling for other in lines)
        lacking = any(column not in held and _can_be_blank(fields[column]) for column in required)
        return lacking and (not telling or (usual and len(lines) > 1))

    filled = [set(line.filled()) for line in lines if is_unused(line)]
    return set.intersection(*filled) if filled else set()


def with_defaults(action: EnterRows, labels: set[str], row: Bindings) -> EnterRows:
    """Note the fields that a blank line comes filled in, as long as another tells it from a saved one."""
    prefilled = sorted({*action.prefilled, *labels})
    known = set(map(normalize, prefilled))
    left = (column for column, label in action.columns.items() if normalize(label) not in known)
    telling = any(not row.specs[column].optional and row.specs[column].type != "boolean" for column in left)
    return action.replace(prefilled=prefilled) if telling else action


def as_entered(taken: Taken, rows: RowSteps) -> Taken:
    """The step with what its new lines came filled in. Its value is the number of lines that it added."""
    action = with_defaults(rows.entry.action, rows.came_filled, rows.entry.rows[0])
    # What is sent to get another line is not the write, so it is not checked as one.
    planned = replace(taken.planned.updated(action=action, carries=[]), untried=False)
    return replace(taken, planned=planned, value=rows.added)


def list_labels(node: Node) -> list[str]:
    """What a person can choose from, for the columns of the list that they have pointed at."""
    return list(dict.fromkeys(label for labels in labels_around(node) for label in labels.slots if label))
