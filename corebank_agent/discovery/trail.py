"""The steps that have been taken, each with what the screen showed before and after it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile

from corebank_agent.capability.paging import Paging
from corebank_agent.capability.schema import (
    CallTool,
    Click,
    Drag,
    EnterRows,
    Fill,
    Press,
    Read,
    ReadTable,
    Step,
    Target,
)
from corebank_agent.replay.paging.search import WantedRow
from corebank_agent.replay.step_inputs import inputs_of
from corebank_agent.screen import layout
from corebank_agent.screen.carried import Entered
from corebank_agent.screen.pagers import name_mark
from corebank_agent.screen.places import Place, places
from corebank_agent.screen.sections import sections_around
from corebank_agent.screen.snapshot import CONTROLS, Frame, Node, Snapshot
from corebank_agent.screen.templates import inputs_in


@dataclass(frozen=True)
class Planned:
    """A step whose target is not settled yet: `targets` are the ways to name its node, the best first."""

    step: Step
    targets: tuple[Target, ...] = ()
    only_reads: bool = False
    """A planner or a person has said that the step's request changes no data."""
    awaited: bool = False
    """The planner had to wait for the screen that this step is taken on."""
    untried: bool = False
    """It has never been taken, so it is not known yet whether typing brings up suggestions."""

    def updated(self, **changes: object) -> Planned:
        return replace(self, step=self.step.model_copy(update=changes))

    def aimed(self, target: Target) -> Step:
        return self.step.model_copy(update={"action": self.step.action.model_copy(update={"target": target})})

    @property
    def inputs(self) -> set[str]:
        """The inputs that this step uses: in a value, or in the name, row or label of its target."""
        action = self.step.action
        if isinstance(action, EnterRows):
            return {action.input}
        values = [action.value] if isinstance(action, Fill) else []
        values += action.arguments.values() if isinstance(action, CallTool) else ()
        values += [dialog.value for dialog in self.step.dialogs if dialog.value]
        templates = [value for value in values if isinstance(value, str) and action.type == "select"]
        for target in (*self.targets[:1], *([action.onto] if isinstance(action, Drag) else [])):
            templates.append(getattr(target.anchor, "key", ""))
            templates.append(getattr(target.anchor, "text", "") if self.reads else "")
            templates.append(target.name.value if target.name and target.name.match == "template" else "")
        named = {name for value in values for name in inputs_of(value)}
        return named | {name for template in templates for name in inputs_in(template)} - {"value"}

    @property
    def secret(self) -> str | None:
        value = getattr(self.step.action, "value", None)
        return getattr(value, "secret", None) or getattr(value, "totp", None)

    @property
    def output(self) -> str | None:
        return getattr(self.step.action, "output", None) or getattr(self.step.action, "download", None)

    @property
    def reads(self) -> bool:
        return isinstance(self.step.action, Read | ReadTable)

    @property
    def frame(self) -> str:
        action = self.step.action
        if isinstance(action, ReadTable | EnterRows | CallTool):
            return action.scope.frame
        return self.targets[0].scope.frame


@dataclass(frozen=True)
class Taken:
    planned: Planned
    before: Snapshot
    after: Snapshot
    node: Node | None = None
    value: object = field(default=None, repr=False)
    decision: int = 0
    alerts: Sequence[str] = field(default=(), repr=False)
    reached: frozenset[str] = frozenset()
    """The inputs that its requests carried."""
    turned: bool = False
    """It only turned a page of a list."""
    picked: Entered | None = field(default=None, repr=False)

    @property
    def step(self) -> Step:
        return self.planned.step


Trail = tuple[Taken, ...]


def placed(trail: Sequence[Taken]) -> set[str]:
    return {name for taken in trail for name in taken.planned.inputs}


def outputs_read(trail: Sequence[Taken]) -> set[str]:
    return {taken.planned.output for taken in trail if taken.planned.output}


def achieved(trail: Sequence[Taken]) -> frozenset[str]:
    """The secrets sent, the inputs placed and the outputs read."""
    secrets = {f"secret {taken.planned.secret}" for taken in trail if taken.planned.secret}
    return frozenset(secrets | placed(trail) | {f"output {name}" for name in outputs_read(trail)})


def before_any_input(trail: Sequence[Taken]) -> Snapshot | None:
    return next((taken.before for taken in trail if taken.planned.inputs), None)


def is_furniture(node: Node, trail: Sequence[Taken]) -> bool:
    """Whether this labelled value, such as a sidebar's, was on the screen before any input was given."""

    def said(place: Place) -> object:
        return place.label_text, layout.slot_text(place.slot), sections_around(place.slot)[:1]

    since = before_any_input(trail)
    mine = [said(place) for place in places(node.frame) if node in place.slot.within()]
    frames = [frame for frame in since.frames if frame.name == node.frame.name] if since and mine else []
    return any(
        said(place) in mine for frame in frames for place in places(frame) if place.relation == "row_of"
    )


def has_written(trail: Sequence[Taken]) -> bool:
    return any(taken.step.risk == "irreversible" for taken in trail)


def sign_on_length(trail: Sequence[Taken]) -> int:
    """Sign-on ends with the click that sends the last secret typed before any input is used."""
    early = list(takewhile(lambda taken: not (taken.planned.inputs or taken.planned.output), trail))
    last = max((n for n, taken in enumerate(early) if taken.planned.secret), default=len(early))
    sends = (n for n in range(last + 1, len(early)) if isinstance(early[n].step.action, Click | Press))
    return next(sends, -1) + 1


def signature(snapshot: Snapshot) -> int:
    """Equal for screens that offer the same things with the same contents in their fields."""
    return hash(tuple(map(frame_signature, snapshot.frames)))


def is_same_screen(one: Snapshot, other: Snapshot) -> bool:
    """A window shows its answer in place, where a site loads a page, so there the texts count too."""
    if one.is_desktop and [each.name for each in one.nodes()] != [each.name for each in other.nodes()]:
        return False
    return signature(one) == signature(other)


def frame_signature(frame: Frame) -> int:
    if "signature" not in frame.memo:
        titles = tuple(title.name for title in layout.titles(frame))
        controls = tuple(
            (node.role, node.name, node.value, node.flags) for node in frame.nodes if node.role in CONTROLS
        )
        frame.memo["signature"] = hash((frame.name, titles, controls, len(frame.nodes)))
    return hash((frame.memo["signature"], frame.status, *(tool["name"] for tool in frame.tools)))


def without_detours(trail: Sequence[Taken]) -> Trail:
    """Drop steps that return to the same screen, a menu choice that the next undoes, and a repeated fill."""
    kept: list[Taken] = []
    for taken in _without_page_turns(trail):
        fixed = [n + 1 for n, each in enumerate(kept) if each.planned.output or each.step.risk != "safe"]
        floor = max([*fixed, sign_on_length(kept)])
        for start in range(floor, len(kept)):
            if _undone(kept[start:], taken):
                del kept[start:]
                break
        if isinstance(taken.step.action, Fill):
            run = max(
                (n + 1 for n, each in enumerate(kept) if not isinstance(each.step.action, Fill)), default=0
            )
            target = taken.planned.targets[:1]
            kept[run:] = [
                each for each in kept[run:] if each.planned.targets[:1] != target or each.step.loads
            ]
        kept.append(taken)
    return tuple(kept)


def _without_page_turns(trail: Sequence[Taken]) -> list[Taken]:
    """Replay searches a list's pages for a keyed row, so the clicks that paged to one are no steps."""
    kept: list[Taken] = []
    for taken in trail:
        keyed = WantedRow.by(next(iter(taken.planned.targets), None))
        while keyed and kept and kept[-1].turned:
            turn = kept.pop()
            worded = name_mark(turn.node) if turn.node and any(map(str.isalpha, turn.node.name)) else None
            paging = (taken.step.paging or Paging()).model_copy(update={"next": worded})
            sends = sorted({*taken.step.sends, *turn.step.sends})
            taken = replace(taken, planned=taken.planned.updated(paging=paging, sends=sends))
        kept.append(taken)
    return kept


def opens_a_menu(node: Node) -> bool:
    return node.frame.is_desktop and "expanded" in node.extra and "tree" not in node.extra


def _only_looked_in(first: Taken, taken: Taken) -> bool:
    """Whether a click opened a window's menu or tab, which the next step closed without using it."""
    opened, used = first.node, taken.node
    if not (opened and used and opened.frame.is_desktop) or first.step.action.type != "click":
        return False
    was_there = any(each.named(used.name) for each in first.before.frames if each.name == used.frame.name)
    if first.planned.inputs or first.step.loads or "regions" in used.extra or not was_there:
        return False

    def is_selected(snapshot: Snapshot) -> bool:
        return any(each.extra.get("selected") for each in snapshot.nodes() if each.name == opened.name)

    is_next_door = used.row == opened.row and is_selected(first.after) and not is_selected(taken.after)
    return opens_a_menu(opened) or is_next_door


def _undone(earlier: Sequence[Taken], taken: Taken) -> bool:
    if any(each.planned.secret for each in earlier):
        return False
    if len(earlier) == 1 and _only_looked_in(earlier[0], taken):
        return True
    start = earlier[0].before
    if any(each.step.loads for each in earlier) and is_same_screen(start, taken.before):
        return not placed(earlier) or taken.planned.inputs >= placed(earlier)
    reloaded = {name for each in earlier for name in each.step.loads}
    same_menu = (
        taken.node is not None and taken.node.frame in start.frames and isinstance(taken.step.action, Click)
    )
    return same_menu and not placed(earlier) and bool(reloaded) and reloaded <= set(taken.step.loads)
