"""The frontier of the search: the options of every screen seen so far that have not been tried."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from corebank_agent.capability.schema import Click, Hover, Press
from corebank_agent.discovery.explore.options import Option, Suggestion
from corebank_agent.discovery.trail import (
    Trail,
    achieved,
    frame_signature,
    has_written,
    is_same_screen,
    opens_a_menu,
    sign_on_length,
    signature,
)
from corebank_agent.screen.view import View

# Each step from the start lowers a score, so that the search does not follow one wrong path for long.
STEP_COST = 0.03
# An option on an earlier screen costs the way back to it, and more if its hint was followed another way.
BACKTRACK_COST, USED_HINT_COST = 0.12, 0.9
# While this screen has a promising option, going back to redo finished work costs extra.
PROMISING, REDO_COST = 0.6, 0.6


@dataclass
class Frontier:
    blocked: set[str] = field(default_factory=set)
    """The words of options whose request was blocked. They are not offered again on any screen."""
    _options: list[Option] = field(default_factory=list)
    _expanded: set[object] = field(default_factory=set)
    _tried: set[object] = field(default_factory=set)
    _lost: list[Trail] = field(default_factory=list)

    def ranked(self, view: View, trail: Trail, suggest: Callable[[], Iterable[Suggestion]]) -> list[Option]:
        """`suggest` is called only for a screen that has not been seen at this stage of the task."""
        # A step that loads nothing may fill a pane in place, which changes only the texts.
        in_place = trail and not trail[-1].step.loads
        texts = hash(tuple(node.name for node in view.snapshot.nodes())) if in_place else None
        if (state := (signature(view.snapshot), _stage(trail), texts)) not in self._expanded:
            self._expanded.add(state)
            moved = sum(isinstance(taken.step.action, Click | Hover | Press) for taken in trail)
            self._options += [Option(each, each.score - STEP_COST * moved, view, trail) for each in suggest()]
        # Options from before sign-on are dropped, because any useful one is offered after it too.
        signed_on = sign_on_length(trail)
        self._options = [each for each in self._options if len(each.trail) >= signed_on]
        wrote = has_written(trail)
        untried = [
            each
            for each in self._options
            if _key(each) not in self._tried
            and each.suggestion.words not in self.blocked
            and (not wrote or each.trail is trail)
        ]
        shown = {each.view.snapshot for each in untried}
        same = [each for each in shown if is_same_screen(each, view.snapshot)]
        onward = any(each.score >= PROMISING and each.view.snapshot in same for each in untried)

        def from_here(option: Option) -> Option:
            if option.view.snapshot in same:
                return option
            behind = onward and _stage(option.trail) < _stage(trail)
            cost = BACKTRACK_COST + USED_HINT_COST * option.suggestion.hinted + REDO_COST * behind
            return replace(option, score=option.score - cost)

        return sorted(map(from_here, untried), key=lambda each: -each.score)

    def mark_tried(self, option: Option) -> None:
        self._tried.add(_key(option))

    def mark_unreachable(self, option: Option) -> None:
        """After the way back to a screen has failed twice, its other options are dropped too."""
        if any(trail is option.trail for trail in self._lost):
            self._options = [each for each in self._options if each.trail is not option.trail]
        self._lost.append(option.trail)

    def drop_hover(self, option: Option) -> None:
        """A menu that a click has opened does not need to be hovered over as well."""
        click = option.suggestion.moves[0]
        node = option.view.node(click.node or "")
        if click.do == "click" and node and node.role == "button":
            hover = option.view, (click.model_copy(update={"do": "hover"}),)
            self._options = [each for each in self._options if (each.view, each.suggestion.moves) != hover]


def _stage(trail: Trail) -> frozenset[str]:
    """What has been achieved. In a window, picking the record's row counts, as the menus then act on it."""
    picks = (each for each in trail if each.before.is_desktop and isinstance(each.step.action, Click))
    return achieved(trail) | {f"row {name}" for each in picks for name in each.planned.inputs}


def _key(option: Option) -> object:
    """The same link or menu, or the same form filled the same way, is tried once wherever it is offered."""
    nodes = [option.view.node(move.node or "") for move in option.suggestion.moves]
    link = len(nodes) == 1 and nodes[0] and nodes[0].extra.get("href", "")
    if link and link.startswith("http") and "#" not in link:
        return link, option.suggestion.words, _stage(option.trail)
    if len(nodes) == 1 and nodes[0] and opens_a_menu(nodes[0]):
        return nodes[0].frame.title, option.suggestion.words, _stage(option.trail)
    frames = tuple(dict.fromkeys(node.frame for node in nodes if node))
    where = tuple(map(frame_signature, frames)) if frames else id(option.trail)
    offsets = tuple(node.index for node in nodes if node)
    return where, offsets, option.suggestion.words, _stage(option.trail)
