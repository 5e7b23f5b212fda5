"""The state that options are scored in: a screen, and how much of the task has been done."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from corebank_agent.capability.schema import Click, Fill, Press
from corebank_agent.discovery import risk
from corebank_agent.discovery.moves import Move
from corebank_agent.discovery.planners.local.similarity import TYPE_WORDS, Similarity
from corebank_agent.discovery.stemming import words
from corebank_agent.discovery.task import Task
from corebank_agent.discovery.trail import Trail, outputs_read, placed, sign_on_length
from corebank_agent.screen import layout
from corebank_agent.screen.buttons import LOOKS_UP
from corebank_agent.screen.snapshot import FIELDS, Frame, Node, Snapshot
from corebank_agent.screen.templates import Bindings, inputs_in, normalize
from corebank_agent.screen.view import View

# Words that lead towards a record in any back office.
LOOKUP_WORDS = words(
    "search find lookup look inquiry inquire enquiry query view detail show list report select open browse"
)
BACKWARD = re.compile(r"\b(cancel|back|reset|clear|previous|help|print|home|no)\b", re.IGNORECASE)
_PATH_SEPARATOR = re.compile(r"(?:(?<!\s)\s+)?(?:->|>|→|»| / |, then|,| then )\s*")
_REMOVES = re.compile(r"\b(delet|remov|eras|purg|drop|void|revers)\w*", re.IGNORECASE)
_GOAL_REMOVES = re.compile(rf"(^|,|\band|\bthen)\s*{_REMOVES.pattern}", re.IGNORECASE)
_POSSESSIVE = re.compile(r"\b(\w+)['’]s\b")
LONGEST_TEXT = 300


@dataclass(frozen=True)
class SearchState:
    task: Task
    view: View
    trail: Trail
    bindings: Bindings
    similarity: Similarity
    route_bonus: Callable[[SearchState, Node], float] = lambda _state, _node: 0.0
    """What the site map adds to the score of a control."""

    @property
    def is_desktop(self) -> bool:
        return self.view.snapshot.is_desktop

    @cached_property
    def unplaced(self) -> list[str]:
        return [name for name in self.bindings.inputs if name not in placed(self.trail)]

    @cached_property
    def unread(self) -> list[str]:
        return [name for name in self.task.outputs if name not in outputs_read(self.trail)]

    @cached_property
    def topic(self) -> str:
        return " ".join([self.task.goal, *self.task.inputs, *self.task.outputs]).replace("_", " ")

    @cached_property
    def expected_words(self) -> frozenset[str]:
        """The words that a control on the way to this task may have."""
        return words(self.topic) | LOOKUP_WORDS

    def relevance(self, name: str) -> float:
        return self.similarity.relevance(name, self.topic)

    @cached_property
    def record_words(self) -> frozenset[str]:
        """What kind of record the task is about, from its first input and from "a member's" in the goal."""
        named = [*list(self.task.inputs)[:1], *_POSSESSIVE.findall(self.task.goal)[:1]]
        return words(" ".join(named)) - TYPE_WORDS

    @cached_property
    def route(self) -> Trail:
        """The steps since sign-on."""
        return self.trail[sign_on_length(self.trail) :]

    @cached_property
    def next_hints(self) -> set[str]:
        """The names in the hints that have not been used yet. Of a menu path, only the next one counts."""
        clicked = [normalize(layout.name_of(taken.node)) for taken in self.trail if taken.node]
        used = {*clicked, *(normalize(str(taken.value)) for taken in self.trail if taken.value)}
        names = set()
        for hint in self.task.hints:
            path = [normalize(part.strip("\"'. ")) for part in _PATH_SEPARATOR.split(hint)]
            rest = iter(clicked)
            names.update([part for part in path if not any(_names(part, name) for name in rest)][:1])
            names.update({normalize(name) for name in re.findall(r'"([^"]+)"', hint)} - used)
        return names

    @cached_property
    def ends_a_hinted_path(self) -> bool:
        """Whether the last step chose the last entry of a hint's menu path."""
        node = self.trail[-1].node if self.trail else None
        paths = [path for path in map(_PATH_SEPARATOR.split, self.task.hints) if len(path) > 1]
        last = (normalize(path[-1].strip("\"'. ")) for path in paths)
        return node is not None and any(_names(part, normalize(layout.name_of(node))) for part in last)

    def hinted(self, name: str) -> bool:
        entered = (taken.value for taken in self.trail if isinstance(taken.step.action, Fill))
        return any(_names(part, normalize(name)) for part in self.next_hints) and name not in entered

    def is_fresh(self, frame: Frame) -> bool:
        """Whether the last step changed this frame."""
        return not self.trail or frame not in self.trail[-1].before.frames

    def is_new(self, control: Node) -> bool:
        """Whether the last step brought this control up."""
        return not self.trail or _is_new(control, self.trail[-1].before)

    def shows_an_input(self, frame: Frame) -> bool:
        """Whether the frame shows an input's value, other than in the search box that it was typed in."""
        texts = {frame.title} | {node.name for node in frame.nodes if len(node.name) < LONGEST_TEXT}
        fields = (node for node in frame.nodes if node.role in FIELDS and self.holds_input(node.value))
        return any(map(self.holds_input, texts)) or not all(map(risk.is_search, fields))

    @cached_property
    def lists_an_input(self) -> bool:
        """Whether a cell already shows an input, which suggests that this is the right list."""
        return any(self.holds_input(node.name) for node in self.view.snapshot.nodes() if node.role == "cell")

    def was_typed_into(self, field: Node) -> bool:
        """Whether the field still holds an input that an earlier step put there."""
        fills = (taken for taken in self.trail if taken.step.fills and taken.planned.inputs)
        typed = {(layout.name_of(taken.node), taken.value) for taken in fills if taken.node}
        return (layout.name_of(field), field.value) in typed

    def holds_input(self, text: str) -> bool:
        return bool(text and inputs_in(self.bindings.template_of(text)))

    @cached_property
    def left_the_record(self) -> bool:
        """Whether a link of the permanent menu has been followed since an input was sent."""
        first = next((n for n, taken in enumerate(self.trail) if taken.planned.inputs), len(self.trail))
        clicks = [taken for taken in self.trail[first:] if isinstance(taken.step.action, Click | Press)]
        links = (taken.node for taken in clicks[1:] if taken.node and taken.node.role == "link")
        return not all(_is_new(link, self.trail[first].before) for link in links)

    def lacks_removal(self, *to_press: Node) -> bool:
        """Whether the goal deletes or reverses something, but no control, choice or title so far says so."""
        if not _GOAL_REMOVES.search(self.task.goal):
            return False
        used = [*to_press, *(taken.node for taken in self.route if taken.node)]
        said = [*map(layout.name_of, used), *(str(taken.value) for taken in self.route)]
        said += [title.name for node in used for title in layout.titles(node.frame)]
        return not any(map(_REMOVES.search, said))

    def removes_unasked(self, control: Node) -> bool:
        return bool(_REMOVES.search(layout.name_of(control))) and not _REMOVES.search(self.task.goal)

    def move(self, do: str, node: Node, value: str | None = None, **more: object) -> Move:
        return Move.model_validate({"do": do, "node": self.view.id_of(node), "value": value, **more})


def is_search_box(field: Node) -> bool:
    """Whether a field is alone in its form, and has a label such as "Search"."""
    return risk.form_of(field) == [field] and bool(LOOKS_UP.search(layout.name_of(field)))


def _is_new(control: Node, before: Snapshot) -> bool:
    """Controls of one name are told apart by the node before them, as in a menu that has unfolded."""

    def twins(frame: Frame) -> list[Node]:
        return [each for each in frame.named(control.name) if each.role == control.role]

    earlier = (old for frame in before.frames if frame.name == control.frame.name for old in twins(frame))
    olds = [old for old in earlier if old.extra.get("href") == control.extra.get("href")]
    if olds and "href" not in control.extra and len(twins(control.frame)) > len(olds):
        return _name_before(control) not in map(_name_before, olds)
    return not olds


def _name_before(node: Node) -> str:
    return node.frame.nodes[node.index - 1].name if node.index else ""


def _names(part: str, name: str) -> bool:
    """Whether a part of a hint, such as "open reports", names a control."""
    return bool(name) and (part == name or part.endswith(f" {name}") or part.startswith(f"{name} "))
