"""Answering a question, and sending a run to the background."""

from __future__ import annotations

import asyncio
import time

from fastapi import APIRouter
from pydantic import Field, StrictBool

from corebank_agent.errors import CorebankError
from corebank_agent.service.api.access import CurrentNode, Operator
from corebank_agent.service.api.parameters import Body, Id
from corebank_agent.service.models import Intervention, Principal, Run, kind_of
from corebank_agent.service.node import Node

router = APIRouter()

_CLOSING_SECONDS = 5


class Reply(Body):
    answer: str = Field(min_length=1, max_length=2000, repr=False)


class Placement(Body):
    background: StrictBool = True


@router.post("/interventions/{intervention_id}/answer", tags=["interventions"])
async def answer(node: CurrentNode, who: Operator, intervention_id: Id, body: Reply) -> Intervention:
    """Answer a run's question. It goes straight to the session, and a secret answer is stored nowhere."""
    return await answer_question(node, who, intervention_id, body.answer)


async def answer_question(node: Node, who: Principal, intervention_id: str, text: str | None) -> Intervention:
    card = await asyncio.to_thread(node.decisions.require_open, intervention_id, "question")
    if kind_of(card.run_id) == "discovery" and who.role != "admin":
        raise CorebankError("forbidden", "Only an admin can answer a discovery's question.")
    await node.host.command(card.run_id, who.name, {"card": card.id, "answer": text})
    deadline = time.monotonic() + _CLOSING_SECONDS
    while card.state == "open" and time.monotonic() < deadline:
        await node.store.changed(card.run_id)
        card = await asyncio.to_thread(node.store.intervention, card.id)
    return card


@router.post("/runs/{run_id}/background", tags=["runs"])
def background(node: CurrentNode, who: Operator, run_id: Id, body: Placement | None = None) -> Run:
    """A caller that is waiting gets the run's id at once. The run goes on, and can still be cancelled."""
    wanted = body.background if body else True
    with node.store.update(run_id) as update:
        if wanted and update.row["state"] == "done":
            raise CorebankError("run_ended", f"{run_id} has already ended.")
        update.set(background=wanted)
        update.event("background", by=who.name, background=wanted)
    return node.store.run(run_id)
