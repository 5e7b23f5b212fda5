"""Schedules. A viewer reads them, an operator changes them, and only an admin signs a standing approval."""

from __future__ import annotations

from datetime import datetime

from fastapi import APIRouter, Depends
from pydantic import BaseModel, Field, StrictBool

from corebank_agent.service.api.access import (
    Admin,
    CurrentNode,
    Operator,
    Viewer,
    require_approver,
    require_viewer,
)
from corebank_agent.service.api.parameters import Body, Id, Limit
from corebank_agent.service.schedules.models import Definition, DueTime, Limits, Schedule

router = APIRouter(prefix="/schedules", tags=["schedules"], dependencies=[Depends(require_viewer)])


class ScheduleList(BaseModel):
    schedules: list[Schedule]


class NewSchedule(Definition):
    replace: StrictBool = Field(default=False, exclude=True, description="Replace one that has this name.")


class RunAsked(Body):
    due: datetime | None = Field(default=None, description="A time to make up. Without it, an extra run.")


class Signature(Limits):
    fingerprint: str = Field(max_length=64, description="The schedule's, as you reviewed it.")


@router.get("")
def list_schedules(node: CurrentNode, who: Viewer) -> ScheduleList:
    """Every schedule, with its last and next times."""
    return ScheduleList(schedules=node.schedules.all(who))


@router.post("", status_code=201)
def create_schedule(node: CurrentNode, who: Operator, body: NewSchedule) -> Schedule:
    node.schedules.save(body, who.name, replace=body.replace, within=who)
    return node.schedules.get(body.name)


@router.get("/{name}")
def get_schedule(node: CurrentNode, name: Id, limit: Limit = 20) -> Schedule:
    return node.schedules.get(name, limit)


@router.post("/{name}/pause")
def pause_schedule(node: CurrentNode, who: Operator, name: Id) -> Schedule:
    """A run that has started goes on."""
    node.schedules.pause(name, who.name)
    return node.schedules.get(name)


@router.post("/{name}/resume")
def resume_schedule(node: CurrentNode, who: Operator, name: Id) -> Schedule:
    """The times that passed during the pause do not run."""
    node.schedules.resume(name, who.name)
    return node.schedules.get(name)


@router.post("/{name}/delete", status_code=204)
def delete_schedule(node: CurrentNode, who: Operator, name: Id) -> None:
    node.schedules.delete(name, who.name)


@router.post("/{name}/run", status_code=202)
def run_schedule(node: CurrentNode, who: Operator, name: Id, body: RunAsked | None = None) -> DueTime:
    """Run it now. The writes of an extra run always wait for approval."""
    key = node.schedules.due_times.ask(name, who.name, body.due if body else None)
    node.schedules.due_times.tick()
    return node.schedules.time(name, key)


@router.post("/{name}/sign", dependencies=[Depends(require_approver)])
def sign_schedule(node: CurrentNode, who: Admin, name: Id, body: Signature) -> Schedule:
    """Approve its writes in advance, within limits."""
    limits = Limits(**body.model_dump(exclude={"fingerprint"}))
    node.schedules.standing.sign(name, who.name, limits, body.fingerprint)
    return node.schedules.get(name)


@router.post("/{name}/withdraw")
def withdraw_standing_approval(node: CurrentNode, who: Operator, name: Id) -> Schedule:
    """From now on its writes wait for approval, even in a run that is under way."""
    node.schedules.standing.withdraw(name, who.name)
    return node.schedules.get(name)
