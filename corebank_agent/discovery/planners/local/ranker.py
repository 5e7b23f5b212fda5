"""Ranks the options on a screen by how well their labels match the task."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from statistics import fmean

from corebank_agent.discovery.explore.options import Suggestion
from corebank_agent.discovery.explore.site_map import Route, SiteMap
from corebank_agent.discovery.planners.local.candidates import output_fit
from corebank_agent.discovery.planners.local.clicks import clicks
from corebank_agent.discovery.planners.local.edits import edits
from corebank_agent.discovery.planners.local.forms import forms, input_fit
from corebank_agent.discovery.planners.local.gestures import gestures
from corebank_agent.discovery.planners.local.lists import lists
from corebank_agent.discovery.planners.local.reads import reads
from corebank_agent.discovery.planners.local.similarity import Similarity, embedder
from corebank_agent.discovery.planners.local.state import SearchState
from corebank_agent.discovery.planners.local.windows import in_a_window
from corebank_agent.discovery.task import Task
from corebank_agent.discovery.trail import Trail, placed
from corebank_agent.screen.snapshot import Node
from corebank_agent.screen.templates import Bindings
from corebank_agent.screen.view import View

GOOD_FIT, KNOWN_ROUTE = 0.7, 0.6


@dataclass
class LocalRanker:
    """The embedding model is loaded on first use, because some planners never ask for options."""

    embedding_model: str
    say: Callable[[str], None]

    @cached_property
    def _similarity(self) -> Similarity:
        try:
            return Similarity(self.embedding_model, embedder(self.embedding_model))
        except Exception as error:  # noqa: BLE001 - the download and the runtime raise many kinds of error
            why = f"The embedding model {self.embedding_model} could not be loaded ({type(error).__name__})"
            self.say(f"{why}, so moves are ranked by words.")
            return Similarity()

    @property
    def model(self) -> str | None:
        return self._similarity.model

    def similarity(self, one: str, other: str) -> float:
        return self._similarity.same(one, other)

    def suggest(
        self, task: Task, view: View, trail: Trail, bindings: Bindings, site_map: SiteMap
    ) -> Iterable[Suggestion]:
        state = SearchState(task, view, trail, bindings, self._similarity, partial(route_bonus, site_map))
        found = (each for kind in (reads, forms, lists, clicks, gestures, edits) for each in kind(state))
        return list(in_a_window(state, found) if state.is_desktop else found)


def route_bonus(site_map: SiteMap, state: SearchState, control: Node) -> float:
    """What a click gains by being the next one on a known route to the task's fields or values."""
    if placed(state.trail):
        return 0.0
    menu = [*(taken.node.name for taken in state.route if taken.node), control.name]
    fit = max(
        (_fit(state, route) for route in site_map.routes if route.menu[: len(menu)] == menu), default=0.0
    )
    return KNOWN_ROUTE * fit if fit >= GOOD_FIT else 0.0


def _fit(state: SearchState, route: Route) -> float:
    asked = [input_fit(state, name, label) for name in state.unplaced[:1] for label in route.asks]
    shown = [
        max((output_fit(state, name, each) for each in route.shows), default=0.0) for name in state.unread
    ]
    return max([*asked, fmean(shown or [0.0])])
