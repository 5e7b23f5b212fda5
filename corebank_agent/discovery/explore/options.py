"""A person says which of several near-equal places is meant. With no answer, nothing is guessed."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Protocol

from corebank_agent.control.guarded_session import GuardedSession
from corebank_agent.control.supervisor import Question
from corebank_agent.discovery.explore.site_map import SiteMap
from corebank_agent.discovery.moves import Move
from corebank_agent.discovery.task import Task
from corebank_agent.discovery.trail import Trail
from corebank_agent.errors import CorebankError
from corebank_agent.screen.templates import Bindings
from corebank_agent.screen.view import View


@dataclass(frozen=True)
class Doubt:
    """The places that could each be meant by an output, and the move that reads each."""

    output: str
    places: Mapping[str, Move]


@dataclass(frozen=True)
class Suggestion:
    moves: tuple[Move, ...]
    score: float
    words: str
    hinted: bool = False
    doubts: tuple[Doubt, ...] = ()


@dataclass(frozen=True)
class Option:
    """Moves that the loop suggests, on the screen that `trail` leads to."""

    suggestion: Suggestion
    score: float
    view: View
    trail: Trail


class Ranker(Protocol):
    """Scores what could be done on one screen. A score orders options and never decides a result."""

    @property
    def model(self) -> str | None:
        """The name of the embedding model in use, if there is one."""

    def suggest(
        self, task: Task, view: View, trail: Trail, bindings: Bindings, site_map: SiteMap
    ) -> Iterable[Suggestion]: ...

    def similarity(self, one: str, other: str) -> float:
        """From 0 to 1, how likely it is that two labels name the same thing."""


async def settled(suggestion: Suggestion, guarded: GuardedSession) -> tuple[Move, ...]:
    moves = suggestion.moves
    for doubt in suggestion.doubts:
        places = {guarded.ledger.redactor.text(place): move for place, move in doubt.places.items()}
        question = Question("planner", f"Which of these is {doubt.output}?", tuple(places))
        answer = await guarded.context.supervisor.ask(question)
        if answer not in places:
            wrote = " A write may have been sent. Look in the application before you try again."
            raise CorebankError(
                "discovery_failed",
                f"The output {doubt.output} could be {' or '.join(places)}, and nothing says which. "
                "Give it an `example` that only one of them shows, or its label as its `description`."
                + wrote
                * guarded.wrote,
            )
        guarded.row("help", question=question.text, hint=answer)
        moves = tuple(places[answer] if move.output == doubt.output else move for move in moves)
    return moves
