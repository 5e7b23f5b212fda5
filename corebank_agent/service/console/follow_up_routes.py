"""What can follow a run that stopped or failed: another try, or a draft that knows the screen."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from functools import partial

from fastapi import APIRouter
from pydantic import Field

from corebank_agent.capability.deployment import Deployment
from corebank_agent.capability.schema import Capability, Name
from corebank_agent.discovery.repair import new_rules
from corebank_agent.errors import CorebankError
from corebank_agent.evidence.reader import load_run
from corebank_agent.service.api.access import CurrentNode, Operator
from corebank_agent.service.api.errors import bad_fields
from corebank_agent.service.api.parameters import Body, Id, Note
from corebank_agent.service.console.discovery_start import start_here
from corebank_agent.service.console.routes import PRIVATE
from corebank_agent.service.models import Json, Run
from corebank_agent.service.node import Node
from corebank_agent.service.repair_attempt import RepairAttempt, RepairRequest

router = APIRouter(prefix="/console/runs/{run_id}", include_in_schema=False, dependencies=PRIVATE)


class Again(Body):
    capability: str = Field(max_length=120, description="The version whose inputs the form showed.")
    inputs: Json = Field(default={}, repr=False, description="Those that were changed.")
    reason: Note = ""


class Lesson(Body):
    """With no `outcome`, the screen is a notice."""

    outcome: Name | None = None
    meaning: Note = ""


def _may_run_again(run: Run) -> bool:
    """Only if it is known that nothing was written."""
    ended_badly = run.result is not None and run.result.error is not None and run.result.effect == "none"
    return ended_badly and run.kind == "replay" and run.parent is None


def _deployment(node: Node, call: Json) -> Deployment:
    where = node.runs.deployment(call.get("deployment"))
    if where.name != call.get("deployment") or (where.name is None and where.base_url != call["base_url"]):
        raise CorebankError("deployment_not_found", "This run was made at another address than the default.")
    return where


@router.get("/follow-ups")
def follow_ups(node: CurrentNode, run_id: Id) -> Json:
    """`again` is the version that another try would run, and `dismissed_by` what a person clicked."""
    run = node.store.run(run_id)
    found: Json = {"again": None, "may_be_an_answer": False, "dismissed_by": None}
    if node.one_run or run.kind != "replay":
        return found
    if _may_run_again(run):
        name = run.capability.partition("@")[0]
        found["again"] = next((each.ref for each in node.runs.catalog.offered() if each.id == name), None)
    with suppress(CorebankError):  # It is still queued, or its evidence has been pruned.
        evidence = load_run(node.settings, run_id)
        if stops := new_rules.unknown_screens(evidence):
            stands = run.waiting_for == "stop" or (run.result is not None and run.result.error is not None)
            found["may_be_an_answer"] = stands and len(stops) == 1
            found["dismissed_by"] = new_rules.dismissed_by(evidence)
    return found


@router.post("/again")
def run_again(node: CurrentNode, who: Operator, run_id: Id, body: Again) -> Json:
    """A write keeps its idempotency key, so this and its first caller's retry cannot both be sent."""
    run, call = node.store.run(run_id), node.store.call(run_id)
    if not _may_run_again(run) or body.capability.partition("@")[0] != run.capability.partition("@")[0]:
        raise CorebankError("bad_request", "Only a run that failed and wrote nothing can be tried again.")
    specs = node.runs.capability(who, body.capability).inputs
    inputs = {name: value for name, value in call["inputs"].items() if name in specs} | body.inputs
    key, dry_run = call.get("idempotency_key") or f"again-{run_id}", call.get("dry_run", False)
    where = _deployment(node, call).name
    return {"run_id": node.runs.start(who, body.capability, inputs, where, key, dry_run, body.reason).run_id}


@router.post("/teach")
async def teach(node: CurrentNode, who: Operator, run_id: Id, body: Lesson) -> Json:
    def prepare() -> tuple[Run, Capability, Deployment, Json]:
        run, call, offered = node.store.run(run_id), node.store.call(run_id), follow_ups(node, run_id)
        if not offered["may_be_an_answer" if body.outcome else "dismissed_by"]:
            raise CorebankError("not_repairable", "This run did not stop on such a screen.")
        old, where = _base(node, run), _deployment(node, call)
        if body.outcome in (*old.outcomes, *old.screens):
            raise bad_fields({"outcome": "This capability already uses that name. Choose another."})
        if (old.inputs and not old.examples and body.outcome) or any(map(_is_file, call["inputs"].values())):
            message = (
                f"{old.ref} keeps no example to prove a draft with. Discover it again, with this screen."
            )
            raise CorebankError("not_repairable", message)
        if run.state != "done":
            if not body.outcome or run.person not in (None, who.name):
                raise CorebankError("run_in_progress", "The run is still under way. Let it end first.")
            run = node.runs.cancel(who, run_id)
        return run, old, where, call["inputs"] if body.outcome or not old.examples else {}

    run, old, where, inputs = await asyncio.to_thread(prepare)
    run = await node.runs.wait(run, for_people=True)
    if run.state != "done":
        raise CorebankError("run_in_progress", "The run has not ended yet. Try again in a moment.")
    evidence = await asyncio.to_thread(load_run, node.settings, run_id)
    request = RepairRequest(run, evidence, old.ref, where, inputs, who.name, body.outcome, body.meaning)
    return {"run_id": (await start_here(node, partial(RepairAttempt.start, node.host, request))).run_id}


def _base(node: Node, run: Run) -> Capability:
    """The approved version if it has the same steps, so that a draft keeps what was taught meanwhile."""
    ran = node.runs.catalog.get(run.capability)
    same = (each for each in node.runs.catalog.offered() if (each.id, each.steps) == (ran.id, ran.steps))
    return next(same, ran)


def _is_file(value: object) -> bool:
    return isinstance(value, dict)
