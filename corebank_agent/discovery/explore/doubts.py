"""A person says which of several near-equal places is meant. With no answer, nothing is guessed."""

from __future__ import annotations

from corebank_agent.control.guarded_session import GuardedSession
from corebank_agent.control.supervisor import Question
from corebank_agent.discovery.moves import Move
from corebank_agent.discovery.planners.local.suggestion import Suggestion
from corebank_agent.errors import CorebankError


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
