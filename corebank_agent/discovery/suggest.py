"""Lists what could be done on a screen, with a score for each. It knows forms and lists, and no application."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from corebank_agent.discovery import risk
from corebank_agent.discovery.likeness import Likeness, words
from corebank_agent.discovery.moves import Move
from corebank_agent.discovery.task import Task
from corebank_agent.discovery.trail import Trail, has_written, outputs_read, placed
from corebank_agent.screen import describe, layout
from corebank_agent.screen.snapshot import DISABLED, OPENS_ON_HOVER, Frame, Node
from corebank_agent.screen.templates import Bindings, inputs_in, normalize
from corebank_agent.screen.view import View

# Words that lead towards a record in any back office.
_WAY_IN = frozenset(
    [
        "search",
        "find",
        "lookup",
        "look",
        "inquiry",
        "inquire",
        "enquiry",
        "query",
        "view",
        "detail",
        "show",
        "list",
        "report",
        "select",
        "open",
        "browse",
    ]
)
_ONWARD = re.compile(r"\b(continue|next|ok|proceed|confirm|yes|submit|go|acknowledge)\b", re.IGNORECASE)
BACKWARD = re.compile(r"\b(cancel|back|reset|clear|previous|help|print|home|no)\b", re.IGNORECASE)
MOST_CLICKS = 25


@dataclass(frozen=True)
class Suggestion:
    moves: tuple[Move, ...]
    score: float
    words: str


@dataclass(frozen=True)
class Scene:
    """A screen, and how far the task has come."""

    task: Task
    goal: str
    view: View
    trail: Trail
    bindings: Bindings
    likeness: Likeness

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
    def next_hints(self) -> set[str]:
        """The names that the hints give and that have not been clicked yet, of a menu path only the first."""
        clicked = [normalize(layout.name_of(taken.node)) for taken in self.trail if taken.node]
        names = set()
        for hint in self.task.hints:
            path = [
                normalize(part.strip("\"'. "))
                for part in re.split(r"\s*(?:->|>|→|»|, then|,| then )\s*", hint)
            ]
            rest = iter(clicked)
            names.update([part for part in path if not any(_names(part, name) for name in rest)][:1])
            names.update(
                normalize(name) for name in re.findall(r'"([^"]+)"', hint) if normalize(name) not in clicked
            )
        return names

    def hinted(self, name: str) -> bool:
        return any(_names(part, normalize(name)) for part in self.next_hints)

    def is_fresh(self, frame: Frame) -> bool:
        return not self.trail or frame not in self.trail[-1].before.frames

    def move(self, do: str, node: Node, value: str | None = None, **more: object) -> Move:
        return Move.model_validate({"do": do, "node": self.view.id_of(node), "value": value, **more})


def _names(part: str, name: str) -> bool:
    """Whether a part of a hint, such as "open reports", names a control."""
    return bool(name) and (part == name or part.endswith(f" {name}") or part.startswith(f"{name} "))


def clicks(scene: Scene) -> Iterator[Suggestion]:
    nodes = [
        node
        for node in scene.view.snapshot.nodes()
        if node.role in ("link", "button") and node.name and not node.has(DISABLED)
    ]
    nodes = [node for node in nodes if not risk.signs_off(node)]
    scene.likeness.learn(node.name for node in nodes[:400])
    before = {
        (node.frame.name, node.name, node.extra.get("href"))
        for taken in scene.trail[-1:]
        for node in taken.before.nodes()
    }
    found = []
    for node in nodes[:2000]:
        score = _click_score(
            scene, node, is_new=(node.frame.name, node.name, node.extra.get("href")) not in before
        )
        if score is None:
            continue
        if node.has(OPENS_ON_HOVER):
            found.append(Suggestion((scene.move("hover", node),), score - 0.02, f'Hover over "{node.name}"'))
        found.append(Suggestion((scene.move("click", node),), score, f'Click the {node.role} "{node.name}"'))
    yield from sorted(found, key=lambda each: -each.score)[:MOST_CLICKS]


def _click_score(scene: Scene, node: Node, is_new: bool) -> float | None:
    task, name = scene.task, node.name
    writing = task.writes and not scene.unplaced
    if risk.looks_like_write(node, task) and not writing:
        return None
    if has_written(scene.trail):
        return _score_after_submit(scene, node)
    score = scene.likeness.about(name, scene.subject) + (0.1 if is_new else -0.15)
    if words(name) & _WAY_IN:
        score += 0.15
    if (not task.writes and risk.suggests_write(name)) or BACKWARD.search(name):
        score -= 0.3
    if scene.hinted(name):
        score += 1.0
    keys = [anchor.key for anchor in describe.grid_anchors(node, scene.bindings, by_input=True)]
    named = inputs_in(scene.bindings.template_of(name))
    if (keys or named) and is_new:
        score = max(score, 0.4) + (0.6 if placed(scene.trail) else 0.1) + (0.05 if named else 0)
    elif risk.is_button(node) and "form" in node.extra:
        fields = any(
            each.extra.get("form") == node.extra["form"] and each.role == "textbox"
            for each in node.frame.nodes
        )
        score += -0.3 if fields and not placed(scene.trail) else 0.2 if _ONWARD.search(name) else 0
    if writing and risk.is_button(node) and not (is_new or scene.is_fresh(node.frame)):
        return None
    return score


def _score_after_submit(scene: Scene, node: Node) -> float | None:
    """After what may have been the write, the only way on is the next button of a review screen."""
    last = next(taken for taken in reversed(scene.trail) if taken.step.risk == "irreversible")
    same_form = (
        last.node is not None and node.name == last.node.name and risk.looks_like_write(node, scene.task)
    )
    if not scene.is_fresh(node.frame) or BACKWARD.search(node.name) or same_form:
        return None
    if last.node is not None and risk.looks_like_write(last.node, scene.task):
        fields = any(each.role == "textbox" for each in node.frame.nodes)
        return (
            1.5
            if risk.is_button(node) and _ONWARD.search(node.name) and not fields and last is scene.trail[-1]
            else None
        )
    if not risk.is_button(node):
        return 0.9 if any(describe.grid_anchors(node, scene.bindings, by_input=True)) else None
    relevance = scene.likeness.about(node.name, scene.goal)
    goes_on = _ONWARD.search(node.name) or (risk.looks_like_write(node, scene.task) and relevance > 0.3)
    return 1.2 + relevance if goes_on else None
