"""The options that a ranker offers a planner, and the question asked when an output is ambiguous."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

from corebank_agent.control.approver import Question
from corebank_agent.control.guarded_session import GuardedSession
from corebank_agent.discovery.explore.setbacks import Attempt
from corebank_agent.discovery.explore.site_map import SiteMap
from corebank_agent.discovery.moves import Move
from corebank_agent.discovery.task import Task
from corebank_agent.discovery.trail import Trail
from corebank_agent.errors import CorebankError
from corebank_agent.screen.templates import Bindings
from corebank_agent.screen.view import View

WRITE_WARNING = "A write may have been sent. Look in the application before you try again."


@dataclass(frozen=True)
class Suggestion:
    """Moves that belong together, such as a whole form. `hinted` says that they follow a hint."""

    moves: tuple[Move, ...]
    score: float
    words: str
    hinted: bool = False
    ambiguities: Mapping[str, Mapping[str, Move]] = field(default_factory=dict)
    """For each output that several places could hold, those places and the move that reads each."""


@dataclass(frozen=True)
class Option:
    """A suggestion on the screen that `trail` leads to. Its score includes the cost of getting there."""

    suggestion: Suggestion
    score: float
    view: View
    trail: Trail

    @cached_property
    def attempt(self) -> Attempt:
        return Attempt.of(self.suggestion.moves, self.view, self.trail)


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


async def resolve_ambiguities(suggestion: Suggestion, guarded: GuardedSession) -> tuple[Move, ...]:
    """Ask a person which place is meant. Without an answer discovery fails, rather than guess."""
    moves = suggestion.moves
    for output, rivals in suggestion.ambiguities.items():
        places = {guarded.ledger.redactor.text(place): move for place, move in rivals.items()}
        question = Question("planner", f"Which of these is {output}?", tuple(places))
        answer = await guarded.context.supervisor.ask(question)
        if answer not in places:
            why = (
                f"{output} could be {' or '.join(places)}, and the task does not say which. "
                "Give it an `example` that only one of them shows, or its label as its `description`."
            )
            raise CorebankError("discovery_failed", f"{why} {WRITE_WARNING}" if guarded.wrote else why)
        guarded.row("help", question=question.text, hint=answer)
        moves = tuple(places[answer] if move.output == output else move for move in moves)
    return moves
