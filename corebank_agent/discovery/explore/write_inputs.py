"""Checks, before discovery's write, that every value that was entered reaches the application."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from corebank_agent.capability.carried import Carried
from corebank_agent.capability.schema import Click, EnterRows, Fill, Press
from corebank_agent.discovery import risk
from corebank_agent.discovery.explore.read_requests import NextStep
from corebank_agent.discovery.trail import Taken
from corebank_agent.errors import Stop
from corebank_agent.replay.grid_cells import edits_a_cell
from corebank_agent.replay.step_inputs import entered_in
from corebank_agent.screen import layout
from corebank_agent.screen.carried import Entered
from corebank_agent.screen.entered_rows import ListEntry
from corebank_agent.screen.entry_lists import is_editable
from corebank_agent.screen.resolver import candidates
from corebank_agent.screen.snapshot import CONTROLS, READONLY, Node, Snapshot
from corebank_agent.screen.templates import Bindings, inputs_in


def check(write: NextStep, carries: Sequence[Carried], bindings: Bindings) -> None:
    """Raises `Stop` for an entered value that neither this request nor an earlier one has delivered."""
    screen, trail = write.before, write.trail
    for name in bindings.inputs:
        at = _last_use(name, trail)
        if at is None or name in write.planned.inputs or bindings.specs[name].type == "boolean":
            continue
        entry = trail[at]
        if isinstance(entry.step.action, EnterRows):
            _check_table(ListEntry(entry.step.action, bindings, screen), carries, trail[at + 1 :])
            continue
        action = entry.step.action
        if not isinstance(action, Fill) or entry.node is None or _ticks_its_row(action, name):
            _check_picked(name, trail, carries)
            continue
        label = layout.name_of(entry.node)
        if suggestion := unpicked(entry, screen, name, bindings):
            advice = (
                "The page may send its last choice instead. Click the suggestion first. Nothing was sent."
            )
            found = f'that the suggestion "{suggestion.name}" has not been picked'
            raise Stop("input_not_sent", f'{name} to be chosen in "{label}"', found, advice)
        carried = any(each.input == name for each in carries)
        if not (carried or _sent_earlier(name, write.node, screen, trail[at:], bindings)):
            found = "it neither in the request nor on a screen that the application drew from it"
            raise Stop("input_not_sent", f'the write to carry {name}, which was entered in "{label}"', found)


def check_searches(write: Node, screen: Snapshot, trail: Sequence[Taken], bindings: Bindings) -> None:
    """With no request to look into, an input that went into a search box must have brought up its record."""
    for name in bindings.inputs:
        at = _last_use(name, trail)
        if at is None or (box := trail[at].node) is None or not isinstance(trail[at].step.action, Fill):
            continue
        box = next(iter(candidates(trail[at].planned.targets[0], screen, bindings, ())[0]), box)
        form, later = risk.form_of(box), trail[at + 1 :]
        apart = box.frame.document != write.frame.document or write.extra.get("form") != box.extra.get("form")
        buttons = {each.name for each in form if each.role == "button"}
        sent = any(isinstance(t.step.action, Press) or (t.node and t.node.name in buttons) for t in later)
        if apart and risk.is_search(box) and not (sent or _is_shown(name, screen, bindings)):
            wanted = f'the record that {name} names, which was entered in "{layout.name_of(box)}"'
            raise Stop("input_not_sent", wanted, "that the search has not been made", "Nothing was sent.")


def _ticks_its_row(action: Fill, name: str) -> bool:
    """The box may send an id of the application's own."""
    return action.type == "check" and name in inputs_in(getattr(action.target.anchor, "key", ""))


def _check_picked(name: str, trail: Sequence[Taken], carries: Sequence[Carried]) -> None:
    """A click on what is named for an input has picked it only if something came of that click."""
    uses = (each for each in trail if name in each.planned.inputs)
    had_effect = any(each.step.fills or each.step.sends or each.after.since(each.before) for each in uses)
    if not (had_effect or any(each.input == name for each in carries)):
        found = "that the step which used it changed nothing, and the request does not hold it"
        raise Stop("input_not_sent", f"the write to be for {name}", found)


def _last_use(name: str, trail: Sequence[Taken]) -> int | None:
    return max((n for n, taken in enumerate(trail) if name in taken.planned.inputs), default=None)


def _check_table(entry: ListEntry, carries: Sequence[Carried], since: Sequence[Taken]) -> None:
    """The rows go with the write, or with an earlier request, such as the one that led to a review."""
    name, earlier = entry.action.input, [each for t in since if t.step.sends for each in t.step.carries]
    with suppress(Stop):
        if any(is_editable(box) for line in entry.lines(entry.before) for _, box in line.boxes):
            earlier = []  # the list is still open, so what counts is what it sends now
    if not any(each.input == name for each in (*carries, *earlier)):
        found = "no fields that hold each row once, beside nothing but blank and saved lines"
        raise Stop("input_not_sent", f"the write to carry the rows of {name}", found)


def entered_tables(trail: Sequence[Taken], bindings: Bindings) -> dict[str, Entered]:
    entered: dict[str, Entered] = {}
    for taken in trail:
        if isinstance(action := taken.step.action, EnterRows):
            entry = ListEntry(action, bindings, taken.before)
            entry.check(taken.after)
            entered |= entered_in(entry)
    return entered


def unpicked(entry: Taken, screen: Snapshot, name: str, bindings: Bindings) -> Node | None:
    """The suggestion that typing brought up, if it equals the input and is still on offer."""
    if entry.node is None or entry.step.action.type != "type" or entry.picked:
        return None
    if edits_a_cell(entry.step.action):
        return None  # the cell that now shows the value is no suggestion

    def offers(snapshot: Snapshot) -> list[Node]:
        return [
            node
            for frame in snapshot.frames
            if entry.node and frame.document == entry.node.frame.document
            for node in frame.nodes
            if node.role in ("link", "button") and bindings.is_input(name, node.name)
        ]

    return next(iter(offers(screen)), None) if offers(entry.after) and not offers(entry.before) else None


def _sent_earlier(
    name: str, control: Node | None, screen: Snapshot, since: Sequence[Taken], bindings: Bindings
) -> bool:
    """Whether an earlier step sent the input, and the application shows it or the steps since led straight
    here."""
    entry = since[0]
    sent = any(
        name in taken.reached and (taken.step.action.type != "type" or taken.step.loads) for taken in since
    )
    if not sent:
        return False
    if _is_shown(name, screen, bindings):
        return True
    still_there = candidates(entry.planned.targets[0], screen, bindings, ())[0]
    on_the_form = control is not None and any(
        each.frame is control.frame
        and each.extra.get("form") == control.extra.get("form")
        and each.extra.get("css") == (entry.node and entry.node.extra.get("css"))
        for each in still_there
    )
    return not on_the_form and not any(_starts_afresh(taken, entry) for taken in since[1:])


def _is_shown(name: str, screen: Snapshot, bindings: Bindings) -> bool:
    texts = [frame.title for frame in screen.frames]
    texts += [
        node.value if node.has(READONLY) else node.name
        for node in screen.nodes()
        if node.role not in CONTROLS or node.has(READONLY)
    ]
    return any(name in inputs_in(bindings.template_of(text)) for text in texts if text)


def _starts_afresh(taken: Taken, entry: Taken) -> bool:
    """Whether a step uses a link that was there before the value was entered, or that same box again."""
    node, box = taken.node, entry.node
    if node is None or box is None:
        return False
    if isinstance(taken.step.action, Click | Press):
        address = node.extra.get("href", "#")
        return "#" not in address and any(each.extra.get("href") == address for each in entry.before.nodes())
    return node.extra.get("css") == box.extra.get("css") and layout.name_of(node) == layout.name_of(box)
