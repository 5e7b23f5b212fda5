"""What the suggesters share: a screen, how far the task has come, and the form that a suggestion takes."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from corebank_agent.capability.schema import Fill
from corebank_agent.discovery.explore import form_kinds
from corebank_agent.discovery.moves import Move
from corebank_agent.discovery.planners.local.similarity import Similarity
from corebank_agent.discovery.task import Task
from corebank_agent.discovery.trail import Taken, Trail, outputs_read, placed, sign_on_length
from corebank_agent.discovery.vocabulary import KINDS, words
from corebank_agent.screen import layout
from corebank_agent.screen.snapshot import FIELDS, Frame, Node, Snapshot
from corebank_agent.screen.templates import Bindings, inputs_in, normalize
from corebank_agent.screen.view import View

BACKWARD = re.compile(r"\b(cancel|back|reset|clear|previous|help|print|home|no)\b", re.IGNORECASE)
_PATH_SEPARATOR = re.compile(r"\s*(?:->|>|→|»| / |, then|,| then )\s*")
_TAKES_AWAY = re.compile(r"\b(delet|remov|eras|purg|drop|void|revers)\w*", re.IGNORECASE)
_GOAL_TAKES_AWAY = re.compile(rf"(^|,|\band|\bthen)\s*{_TAKES_AWAY.pattern}", re.IGNORECASE)
_WHOSE = re.compile(r"(\w+)['’]s\b")
LONGEST_TEXT = 300


@dataclass(frozen=True)
class Scene:
    """A screen, and how far the task has come. `promise` is what the site map says of a control."""

    task: Task
    goal: str
    view: View
    trail: Trail
    bindings: Bindings
    similarity: Similarity
    promise: Callable[[Scene, Node], float] = lambda _scene, _node: 0.0

    @cached_property
    def unplaced(self) -> list[str]:
        return [name for name in self.bindings.inputs if name not in placed(self.trail)]

    @cached_property
    def unread(self) -> list[str]:
        return [name for name in self.task.outputs if name not in outputs_read(self.trail)]

    @cached_property
    def told(self) -> str:
        return " ".join([self.goal, *self.task.hints])

    @cached_property
    def subject(self) -> str:
        return " ".join([self.goal, *self.task.inputs, *self.task.outputs]).replace("_", " ")

    @cached_property
    def record_words(self) -> frozenset[str]:
        """What kind of record the task is about, from its first input and from "a member's" in the goal."""
        return words(" ".join([*list(self.task.inputs)[:1], *_WHOSE.findall(self.goal)[:1]])) - KINDS

    @cached_property
    def way(self) -> Trail:
        return self.trail[sign_on_length(self.trail) :]

    @cached_property
    def next_hints(self) -> set[str]:
        """The names that the hints give and that have not been used yet, of a menu path only the first."""
        clicked = [normalize(layout.name_of(taken.node)) for taken in self.trail if taken.node]
        used = {*clicked, *(normalize(str(taken.value)) for taken in self.trail if taken.value)}
        names = set()
        for hint in self.task.hints:
            path = [normalize(part.strip("\"'. ")) for part in _PATH_SEPARATOR.split(hint)]
            rest = iter(clicked)
            names.update([part for part in path if not any(_names(part, name) for name in rest)][:1])
            names.update({normalize(name) for name in re.findall(r'"([^"]+)"', hint)} - used)
        return names

    def hinted(self, name: str) -> bool:
        entered = (taken.value for taken in self.trail if isinstance(taken.step.action, Fill))
        return any(_names(part, normalize(name)) for part in self.next_hints) and name not in entered

    def is_fresh(self, frame: Frame) -> bool:
        return not self.trail or frame not in self.trail[-1].before.frames

    def is_new(self, control: Node) -> bool:
        """Whether the last step brought this control up."""
        return not self.trail or _is_new(control, self.trail[-1].before)

    def shows_an_input(self, frame: Frame) -> bool:
        """A search form that still holds what was typed does not count."""
        texts = {frame.title} | {node.name for node in frame.nodes if len(node.name) < LONGEST_TEXT}
        fields = (node for node in frame.nodes if node.role in FIELDS and self.holds_input(node.value))
        return any(map(self.holds_input, texts)) or not all(map(form_kinds.is_search, fields))

    @cached_property
    def lists_an_input(self) -> bool:
        """Whether the example is here already, which says that this is the right kind of list."""
        return any(self.holds_input(node.name) for node in self.view.snapshot.nodes() if node.role == "cell")

    def holds_input(self, text: str) -> bool:
        return bool(text and inputs_in(self.bindings.template_of(text)))

    @cached_property
    def has_strayed(self) -> bool:
        """Whether, since an input was sent, the way has led through a menu that was there all along."""
        first = next((n for n, taken in enumerate(self.trail) if taken.planned.inputs), len(self.trail))
        clicks = [taken for taken in self.trail[first:] if taken.step.action.type in ("click", "press")]
        return any(_was_there(taken, self.trail[first].before) for taken in clicks[1:])

    def misses_the_deed(self, *to_press: Node) -> bool:
        """Whether the goal takes something away, and no control, choice or title on the way says so."""
        if not _GOAL_TAKES_AWAY.search(self.goal):
            return False
        used = [*to_press, *(taken.node for taken in self.way if taken.node)]
        said = [*map(layout.name_of, used), *(str(taken.value) for taken in self.way)]
        said += [title.name for node in used for title in layout.titles(node.frame)]
        return not any(map(_TAKES_AWAY.search, said))

    def move(self, do: str, node: Node, value: str | None = None, **more: object) -> Move:
        return Move.model_validate({"do": do, "node": self.view.id_of(node), "value": value, **more})


def is_search_box(field: Node) -> bool:
    """A form that is only a box and is sent by Enter says in the box's label what it does."""
    return form_kinds.form_of(field) == [field] and bool(form_kinds.LOOKS_UP.search(layout.name_of(field)))


def _was_there(taken: Taken, snapshot: Snapshot) -> bool:
    return taken.node is not None and taken.node.role == "link" and not _is_new(taken.node, snapshot)


def _is_new(control: Node, before: Snapshot) -> bool:
    """Twins are told apart by the control before them, so a second "Reports" that a menu unfolds is new."""
    olds = [
        old
        for frame in before.frames
        if frame.name == control.frame.name
        for old in frame.named(control.name)
        if old.role == control.role and old.extra.get("href") == control.extra.get("href")
    ]
    twins = [each for each in control.frame.named(control.name) if each.role == control.role]
    if olds and "href" not in control.extra and len(twins) > len(olds):
        return _name_before(control) not in map(_name_before, olds)
    return not olds


def _name_before(node: Node) -> str:
    return node.frame.nodes[node.index - 1].name if node.index else ""


def _names(part: str, name: str) -> bool:
    """Whether a part of a hint, such as "open reports", names a control."""
    return bool(name) and (part == name or part.endswith(f" {name}") or part.startswith(f"{name} "))
