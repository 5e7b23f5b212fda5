"""What waits for an operator, and the operator's answers."""

from __future__ import annotations

import asyncio
import time
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Response
from pydantic import BaseModel, Field

from corebank_agent.control.journal import Settled
from corebank_agent.errors import CorebankError
from corebank_agent.service.api.access import Approver, CurrentNode, Operator, Viewer, require_viewer
from corebank_agent.service.api.parameters import Body, Filter, Id, Limit, Note
from corebank_agent.service.limits import visible
from corebank_agent.service.models import Intervention, InterventionState, Kind, Principal, kind_of
from corebank_agent.service.node import Node

_CLOSING_SECONDS = 5

router = APIRouter(prefix="/interventions", tags=["interventions"], dependencies=[Depends(require_viewer)])


class Interventions(BaseModel):
    interventions: list[Intervention]


class Decision(Body):
    note: Note = ""


class Edit(Decision):
    inputs: dict[str, Any] = Field(description="The inputs that change. The others stay.")


class Settlement(Body):
    effect: Settled = Field(description="What the application's own records show.")
    reason: Note


class Reply(Body):
    answer: str = Field(min_length=1, max_length=2000, repr=False)


@router.get("")
def list_interventions(
    node: CurrentNode,
    who: Viewer,
    state: InterventionState = "open",
    kind: Kind | None = None,
    run_id: Filter = None,
    limit: Limit = 50,
    offset: Annotated[int, Query(ge=0, le=1_000_000)] = 0,
) -> Interventions:
    found = node.store.interventions(
        *visible(who), state=state, kind=kind, run_id=run_id, limit=limit, offset=offset
    )
    return Interventions(interventions=found)


@router.get("/{intervention_id}")
def get_intervention(node: CurrentNode, intervention_id: Id) -> Intervention:
    return node.store.intervention(intervention_id)


@router.get(
    "/{intervention_id}/picture",
    response_class=Response,
    responses={200: {"content": {"image/png": {}, "image/jpeg": {}}}},
)
def get_picture(node: CurrentNode, intervention_id: Id) -> Response:
    """The screen as it was, masked."""
    picture = node.store.picture(intervention_id)
    if picture is None:
        raise CorebankError("file_not_found", f"There is no picture for {intervention_id}.")
    media_type = "image/png" if picture.startswith(b"\x89PNG") else "image/jpeg"
    return Response(picture, media_type=media_type, headers={"Cache-Control": "private, no-store"})


@router.post("/{intervention_id}/approve")
def approve(
    node: CurrentNode, who: Approver, intervention_id: Id, body: Decision | None = None
) -> Intervention:
    """It stays open until enough different people have approved. The run's caller never can."""
    return node.decisions.approve(who, intervention_id, body.note if body else "")


@router.post("/{intervention_id}/edit")
def edit(node: CurrentNode, who: Operator, intervention_id: Id, body: Edit) -> Intervention:
    """The run starts over with these inputs, and asks for approval again."""
    return node.decisions.edit(who, intervention_id, body.inputs, body.note)


@router.post("/{intervention_id}/decline")
def decline(
    node: CurrentNode, who: Operator, intervention_id: Id, body: Decision | None = None
) -> Intervention:
    return node.decisions.decline(who, intervention_id, body.note if body else "")


@router.post("/{intervention_id}/answer")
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


@router.post("/{intervention_id}/read-back")
async def read_back(node: CurrentNode, who: Operator, intervention_id: Id) -> Intervention:
    """Have the capability's read-back look for a write of unknown effect. If it is there, that settles it."""
    return await node.unknown_writes.read_back(who, intervention_id)


@router.post("/{intervention_id}/settle")
def settle(node: CurrentNode, who: Operator, intervention_id: Id, body: Settlement) -> Intervention:
    """Say what became of a write of unknown effect. After `none`, its key may run again."""
    return node.decisions.settle(who, intervention_id, body.effect, body.reason)
