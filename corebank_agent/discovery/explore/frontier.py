"""The options that the loop suggests: what each screen offered, and what of it has not been tried."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from corebank_agent.discovery.explore.options import Option, Suggestion
from corebank_agent.discovery.trail import (
    Trail,
    achieved,
    frame_signature,
    has_written,
    sign_on_length,
    signature,
)
from corebank_agent.screen.view import View

# What each step away from the start costs an option, so that the search does not run down one wrong path.
COST_OF_A_STEP = 0.03
# What an option on an earlier screen loses: the walk back to it, and a hint that was followed another way.
COST_OF_GOING_BACK, HINT_SPENT = 0.12, 0.9
# While the screen offers something this promising, other ways to do what is already done can wait.
PROMISING, ALREADY_DONE = 0.6, 0.6


@dataclass
class Frontier:
    held_back: set[str] = field(default_factory=set)
    """The words of options whose request was dropped. They are not offered again on any screen."""
    _options: list[Option] = field(default_factory=list)
    _expanded: set[object] = field(default_factory=set)
    _tried: set[object] = field(default_factory=set)

    def ranked(self, view: View, trail: Trail, suggest: Callable[[], Iterable[Suggestion]]) -> list[Option]:
        """All that has not been tried, here and on the screens passed before, the most promising first."""
        here = signature(view.snapshot)
        if (state := (here, achieved(trail))) not in self._expanded:
            self._expanded.add(state)
            moved = sum(taken.step.action.type in ("click", "hover", "press") for taken in trail)
            self._options += [
                Option(each, each.score - COST_OF_A_STEP * moved, view, trail) for each in suggest()
            ]
        # What was on offer before sign-on is on offer after it too.
        signed_on = sign_on_length(trail)
        self._options = [each for each in self._options if len(each.trail) >= signed_on]
        wrote = has_written(trail)
        untried = [
            each
            for each in self._options
            if _key(each) not in self._tried
            and each.suggestion.words not in self.held_back
            and (not wrote or each.trail is trail)
        ]
        onward = any(each.score >= PROMISING and signature(each.view.snapshot) == here for each in untried)

        def from_here(option: Option) -> Option:
            if signature(option.view.snapshot) == here:
                return option
            behind = onward and achieved(option.trail) < achieved(trail)
            cost = COST_OF_GOING_BACK + HINT_SPENT * option.suggestion.hinted + ALREADY_DONE * behind
            return replace(option, score=option.score - cost)

        return sorted(map(from_here, untried), key=lambda each: -each.score)

    def mark_tried(self, option: Option) -> None:
        self._tried.add(_key(option))

    def drop_hover(self, option: Option) -> None:
        """A menu that a click has opened need not be pointed at as well."""
        click = option.suggestion.moves[0]
        node = option.view.node(click.node or "")
        if click.do == "click" and node and node.role == "button":
            hover = (click.model_copy(update={"do": "hover"}),)
            self._options = [
                each
                for each in self._options
                if each.suggestion.moves != hover or each.view is not option.view
            ]


def _key(option: Option) -> object:
    """The same link, or the same form filled the same way, is tried once wherever it is offered."""
    nodes = [option.view.node(move.node or "") for move in option.suggestion.moves]
    link = len(nodes) == 1 and nodes[0] and nodes[0].extra.get("href", "")
    if link and link.startswith("http") and "#" not in link:
        return link, option.suggestion.words, achieved(option.trail)
    frames = tuple(dict.fromkeys(node.frame for node in nodes if node))
    where = tuple(map(frame_signature, frames)) if frames else id(option.trail)
    offsets = tuple(node.index for node in nodes if node)
    return where, offsets, option.suggestion.words, achieved(option.trail)
