"""Decides whether a request other than a GET, caused by a step of discovery, is known to change no data."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass

from corebank_agent.capability.schema import CallTool, Click, EnterRows, Fill, Press
from corebank_agent.discovery import risk
from corebank_agent.discovery.task import Task
from corebank_agent.discovery.trail import Planned, Taken, Trail, placed, sign_on_length
from corebank_agent.screen import layout
from corebank_agent.screen.buttons import LOOKS_UP
from corebank_agent.screen.payload import Payload
from corebank_agent.screen.places import is_notice
from corebank_agent.screen.snapshot import FIELDS, PASSWORD, SUBMIT, Node, Snapshot
from corebank_agent.screen.templates import Bindings, normalize
from corebank_agent.surface.calls import split_calls

_WRITING_CALLS = {"mutation", "write", "save", "create", "insert", "delete", "remove", "unlink", "destroy"}
# An input alone, or followed by the record's name after a dash or in brackets. Not "{loan} löschen".
_A_RECORDS_NAME = re.compile(r"\{\w+\}( \(.*\)| [-\u2013] .*)?")
_OPENS_AN_EDITOR = re.compile(r"\W*(edit|modify|amend)\W*", re.IGNORECASE)


@dataclass(frozen=True)
class NextStep:
    """A step that is about to be taken on the screen `before`, and the steps that led there."""

    task: Task
    planned: Planned
    node: Node | None
    before: Snapshot
    trail: Trail

    def just_filled(self) -> list[Taken]:
        """The fields of this step's form that have been filled since anything was sent."""
        filled: list[Taken] = []
        for taken in reversed(self.trail):
            if isinstance(taken.step.action, Click | Press) and (taken.step.loads or taken.step.sends):
                break
            if taken.step.fills and taken.node and self.node:
                same_form = self.node.extra.get("form") in (None, taken.node.extra.get("form"))
                filled += [taken] if same_form and taken.node.frame.name == self.node.frame.name else []
        return filled


class ReadClassifier:
    def __init__(self, trust_page_hints: bool) -> None:
        self._trust_page_hints = trust_page_hints
        self._search_buttons: dict[tuple[str | None, ...], str] = {}

    def is_a_read(
        self, move: NextStep, payload: Payload, carried: Collection[str], bindings: Bindings
    ) -> bool:
        """`carried` are the inputs that the request holds."""
        task, planned, node, trail = move.task, move.planned, move.node, move.trail
        action = planned.step.action
        name = action.name if isinstance(action, CallTool) else layout.name_of(node) if node else ""
        if planned.only_reads or risk.listed_as_reading(name, task):
            return True
        may_be_the_write = task.writes and bool(placed(trail)) and risk.all_placed(task, trail, planned)
        if node is None:
            return not may_be_the_write and self._is_a_reading_tool(move, name)
        if risk.may_save_at_once(action):
            return False
        if action.type == "upload" and node.role != "file":
            return task.writes and bool(planned.inputs & set(carried))  # the button may do something else
        if isinstance(action, EnterRows):
            return node.role in FIELDS  # what adds a line may as well save it
        if isinstance(action, Fill):
            # A list or a box that posts back. In a record's editor, that may be what saves it.
            return task.writes or not ((node.role == "textbox" and node.value) or risk.holds_a_record(node))
        filled = move.just_filled()
        secret_boxes = [each.node for each in filled if each.planned.secret and each.node]
        if any(box.has(PASSWORD) or not placed(trail) for box in secret_boxes):
            return True
        if may_be_the_write:
            return False
        if filled:
            return _sends(filled, payload, carried) and self._is_search_button(move, node, filled)
        if task.writes and risk.opens_the_form(node, task, trail):
            return risk.lacks_an_amount(task, trail)
        if task.writes and _OPENS_AN_EDITOR.fullmatch(name) and not risk.all_placed(task, trail, planned):
            return True
        names_the_record = _A_RECORDS_NAME.fullmatch(bindings.template_of(name)) is not None
        greets = len(trail) == sign_on_length(trail) and is_notice(node.frame)
        return names_the_record or greets or any(normalize(name) in _names_in(hint) for hint in task.hints)

    def _is_a_reading_tool(self, move: NextStep, name: str) -> bool:
        """A tool that is handed an input is like a search. The page's own word counts only if trusted."""
        offers = [tool for frame in move.before.frames for tool in frame.tools if tool["name"] == name]
        said = self._trust_page_hints and any(tool.get("consequence") == "read" for tool in offers)
        return said or bool(move.planned.inputs)

    def _is_search_button(self, move: NextStep, control: Node, filled: list[Taken]) -> bool:
        """Whether this control is the form's search button. Only the first one that is tried can be.

        In a look-up, an unfamiliar name is refused if the form has other buttons, or another form has
        searched.
        """
        default = risk.default_button(control)
        if isinstance(move.planned.step.action, Press):
            control = default or control
        name = layout.name_of(control)
        members = risk.form_of(control) or [each.node for each in filled if each.node]
        form = tuple(each.extra.get("css") or layout.name_of(each) for each in members)
        rivals = {each.name for each in members if each.has(SUBMIT)} - {name}
        asked = set(self._search_buttons.values())
        if LOOKS_UP.search(name) or risk.goes_on(control):
            doubtful = False
        elif move.task.writes:
            doubtful = default is not None and default.name != name
        else:
            doubtful = bool(rivals or (asked and name not in asked))
        return not doubtful and self._search_buttons.setdefault(form, name) == name


def is_a_query(request: str) -> bool:
    """A GraphQL query is defined to change nothing, as a GET is."""
    calls = split_calls(request)[1]
    return bool(calls) and all(each.startswith("query:") for each in calls)


def may_make_its_calls(move: NextStep, request: str) -> bool:
    """A step that only seems to read may not make a call that is named as a write, except to sign on."""
    said = move.planned.only_reads or (
        move.node is not None and risk.listed_as_reading(layout.name_of(move.node), move.task)
    )
    signs_on = not placed(move.trail) and any(each.planned.secret for each in move.just_filled())
    words = re.findall(r"[A-Z]?[a-z]+", " ".join(split_calls(request)[1]))
    return said or signs_on or _WRITING_CALLS.isdisjoint(map(str.lower, words))


def _sends(filled: list[Taken], payload: Payload, carried: Collection[str]) -> bool:
    """Whether the request holds something that was just entered, as a look-up does."""
    typed = {normalize(str(each.value)) for each in filled}
    sent = {normalize(text) for texts in payload.fields.values() for text in texts}
    chose = any(each.step.action.type in ("select", "check") for each in filled)
    # A client may send a search word by word, each between wildcards.
    words = set(re.findall(r"\w+", " ".join(sent)))
    in_words = any(words.issuperset(re.findall(r"\w+", each) or [""]) for each in typed)
    return bool(typed & sent or in_words or placed(filled) & set(carried) or chose or payload.unreadable)


def _names_in(hint: str) -> set[str]:
    """The names in a hint that is a menu path, and those that it quotes."""
    parts = (part for path in hint.split('"') for part in path.replace("->", ">").split(">"))
    return {normalize(part.strip("'. ")) for part in parts}
