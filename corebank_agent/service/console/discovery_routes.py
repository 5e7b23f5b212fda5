"""The routes behind the console's discovery pages."""

from __future__ import annotations

import asyncio
import time
from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field, StrictBool, ValidationError

from corebank_agent.control.audit_log import AuditLog
from corebank_agent.discovery.moves import Move
from corebank_agent.discovery.planners import default_planner
from corebank_agent.discovery.planners.assisted import HAND_OVER, STUCK
from corebank_agent.errors import CorebankError
from corebank_agent.handoff.messages import Wheel
from corebank_agent.replay.result import Result
from corebank_agent.service.api.access import Admin, CurrentNode, Viewer
from corebank_agent.service.api.interventions import answer_question
from corebank_agent.service.api.parameters import Body, Id
from corebank_agent.service.console.routes import PRIVATE
from corebank_agent.service.limits import visible
from corebank_agent.service.models import Intervention, Json, Run
from corebank_agent.service.node import Node
from corebank_agent.service.sensitive_outputs import run_for

MOST_LISTED = 50
_Coordinate = Annotated[float, Field(ge=0, le=100_000)]

router = APIRouter(prefix="/console/discoveries", include_in_schema=False, dependencies=PRIVATE)


def _discovery(node: CurrentNode, who: Viewer, run_id: Id) -> Run:
    for run in node.store.runs(kind="discovery", run_id=run_id):
        return run_for(who, node.runs, run)
    message = f"The store has no discovery {run_id}. For its evidence, try `corebank show {run_id}`."
    raise CorebankError("run_not_found", message)


Discovery = Annotated[Run, Depends(_discovery)]


class Pointing(Body):
    at: tuple[_Coordinate, _Coordinate]


class Picking(Body):
    view: int
    node: str = Field(max_length=12)


class Showing(Body):
    view: int
    moves: list[Move] = Field(min_length=1, max_length=2, repr=False)


_BODIES: dict[str, type[BaseModel]] = {"point": Pointing, "pick": Picking, "move": Showing, "scroll": Wheel}
_BODIES |= {"close_popup": Body, "hand_back": Body}


class Answer(Body):
    card: int
    text: str | None = Field(default=None, max_length=2000, repr=False)
    hand_over: StrictBool = False


async def _describe(node: Node, run: Run) -> Json:
    """What the store has of a discovery, brought up to date by its host while it is under way."""
    call = await asyncio.to_thread(node.store.call, run.run_id)
    progress = {"driver": call["driver"], "log": call["log"], "turn": None}
    if run.result is None:
        with suppress(CorebankError):  # It has just ended, or its host has died.
            progress = await node.host.command(run.run_id, run.caller, {"do": "describe"})
    return progress | {
        "run_id": run.run_id,
        "id": run.capability,
        "goal": run.reason,
        "planner": call["planner"],
        "by": call["by"],
        "repairs": call.get("repairs"),
        "has_task": "task" in call,
        "started_at": run.created_at,
        "state": "ended" if run.result else run.waiting_for or ("showing" if progress["turn"] else "working"),
        "result": run.result,
        "stopped_by": run.cancelled_by,
    }


async def _summary(node: Node, run: Run) -> Json:
    return {key: value for key, value in (await _describe(node, run)).items() if key not in ("log", "turn")}


@router.get("")
async def list_discoveries(node: CurrentNode, who: Viewer) -> Json:
    found = await asyncio.to_thread(node.store.runs, *visible(who), kind="discovery", limit=MOST_LISTED)
    found = await asyncio.to_thread(lambda: [run_for(who, node.runs, run) for run in found])
    summaries = await asyncio.gather(*(_summary(node, run) for run in found))
    return {"discoveries": summaries, "takes_more": not node.one_run, "planner": default_planner()}


@router.get("/{run_id}")
async def page(request: Request, node: CurrentNode, run: Discovery) -> Json:
    request.app.state.discovery_page_seen = time.monotonic()
    now = await _describe(node, run)
    card = await asyncio.to_thread(_card, node, run)
    if card:  # It may have been opened since the run was read.
        now["state"] = card.pop("kind")
    return now | {"card": card, "review": await asyncio.to_thread(_review, node, run.result)}


def _interventions(node: Node, run: Run) -> list[Intervention]:
    """Oldest first. The page refers to one by its place in this list, counted from 1."""
    return node.store.interventions(run_id=run.run_id, limit=100_000)[::-1]


def _card(node: Node, run: Run) -> Json | None:
    asked = [] if run.result else _interventions(node, run)
    if not asked or (latest := asked[-1]).state != "open":
        return None
    about = {"stuck": latest.step == STUCK}
    return latest.detail | about | {"n": len(asked), "kind": latest.kind}


def _numbered(node: Node, run: Run, number: int) -> str:
    asked = _interventions(node, run)
    if not 1 <= number <= len(asked):
        raise CorebankError("intervention_closed", "The discovery does not wait for that.")
    return asked[number - 1].id


def _review(node: Node, result: Result | None) -> Json | None:
    if result is None or result.status != "success":
        return None
    entry = next((each for each in node.runs.catalog.entries() if each.ref == result.capability), None)
    try:
        report = (node.settings.home / str(result.evidence) / "report.md").read_text(encoding="utf-8")
    except OSError:
        report = "The report is no longer in the evidence."
    return {"report": report, "state": entry and entry.state, "approved_by": entry and entry.approved_by}


@router.post("/{run_id}/answer")
async def answer(node: CurrentNode, run: Discovery, who: Admin, body: Answer) -> None:
    asked = await asyncio.to_thread(_numbered, node, run, body.card)
    await answer_question(node, who, asked, HAND_OVER if body.hand_over else body.text or None)


@router.post("/{run_id}/approve")
def approve(node: CurrentNode, run: Discovery, who: Admin) -> None:
    if run.result is None or run.result.status != "success":
        raise CorebankError("bad_request", "This discovery has sealed no capability.")
    entry = node.runs.catalog.approve(run.result.capability, who.name)
    AuditLog(node.settings).record("approval", "capability_approved", who.name, entry.ref)


@router.post("/{run_id}/{verb}")  # This comes last, since its path also matches those above.
async def pass_on(node: CurrentNode, run: Discovery, who: Admin, verb: str, body: Json | None = None) -> Any:
    """Pass what the person does on to the discovery's `human` planner."""
    if verb not in _BODIES:
        raise HTTPException(404)
    try:
        given = _BODIES[verb].model_validate(body or {}).model_dump(mode="json", exclude_unset=True)
    except ValidationError as error:
        raise RequestValidationError(error.errors()) from None
    if run.result:
        raise CorebankError("not_your_turn", "The discovery has ended.")
    return await node.host.command(run.run_id, who.name, given | {"do": verb}, patient=True)
