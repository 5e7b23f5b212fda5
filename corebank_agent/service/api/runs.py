"""Runs: their state, events, evidence and files."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import Annotated, Any

import sqlalchemy as sa
from fastapi import APIRouter, Depends, Header, Query, Request
from fastapi.responses import FileResponse, StreamingResponse
from pydantic import BaseModel, StrictBool

from corebank_agent.errors import CorebankError
from corebank_agent.evidence.reader import load_run
from corebank_agent.evidence.verify import verify
from corebank_agent.replay.result import Effect, Status
from corebank_agent.replay.sensitive import MASK
from corebank_agent.service.api.access import Caller, CurrentNode, Operator, still_valid
from corebank_agent.service.api.parameters import Body, Filter, Id, Limit, Moment, Wait
from corebank_agent.service.limits import visible
from corebank_agent.service.models import Owner, Principal, Run, RunKind, State
from corebank_agent.service.node import Node
from corebank_agent.service.sensitive_outputs import run_for

router = APIRouter(tags=["runs"])

_KEEP_ALIVE_SECONDS = 15
_MAX_SEQ = 2**31 - 1
_A_FILE: dict[int | str, dict[str, Any]] = {200: {"content": {"application/octet-stream": {}}}}


class Page(BaseModel):
    runs: list[Run]
    next: str | None


class Placement(Body):
    background: StrictBool = True


class Evidence(BaseModel):
    intact: bool
    trusted: bool
    damage: list[str]
    record: dict[str, Any]
    files: list[str]


def _listing(
    node: CurrentNode,
    who: Caller,
    capability: Filter = None,
    deployment: Filter = None,
    caller: Annotated[str | None, Query(pattern=r"^[^\x00-\x1f]{1,120}$")] = None,
    parent: Filter = None,
    kind: RunKind | None = None,
    state: State | None = None,
    owner: Owner | None = None,
    status: Status | None = None,
    effect: Effect | None = None,
    since: Moment | None = None,
    before: Filter = None,
    limit: Limit = 50,
) -> Callable[..., Page]:
    def page(*conditions: sa.ColumnElement[bool]) -> Page:
        if not who.sees_every_run and caller not in (None, who.name):
            return Page(runs=[], next=None)
        found = node.store.runs(
            *conditions,
            *(visible(who) if who.sees_every_run else ()),
            limit=limit + 1,
            before=before,
            since=since.timestamp() if since else None,
            deployment=deployment,
            caller=caller if who.sees_every_run else who.name,
            parent=parent,
            kind=kind,
            state=state,
            owner=owner,
            status=status,
            effect=effect,
            **{"capability" if "@" in (capability or "") else "capability_id": capability},
        )
        shown = [run_for(who, node.runs, run) for run in found[:limit]]
        return Page(runs=shown, next=shown[-1].run_id if len(found) > limit else None)

    return page


Listing = Annotated[Callable[..., Page], Depends(_listing)]
"""Gives the page of runs that the query asks for, narrowed by any further conditions."""


@router.get("/runs")
def list_runs(listing: Listing) -> Page:
    """Newest first. For the next page, pass `next` as `before`. An agent sees only its own runs."""
    return listing()


@router.get("/runs/{run_id}")
async def get_run(node: CurrentNode, caller: Caller, run_id: Id, wait: Wait = None) -> Run:
    run = await asyncio.to_thread(node.runs.get, caller, run_id)
    run = await node.runs.wait(run, wait or 0, for_people=True)
    return await asyncio.to_thread(run_for, caller, node.runs, run)


@router.post("/runs/{run_id}/cancel")
def cancel_run(node: CurrentNode, caller: Caller, run_id: Id) -> Run:
    """A run that has a session ends before its next action. A write that has been sent stays sent."""
    return node.runs.cancel(caller, run_id)


@router.post("/runs/{run_id}/background")
def background(node: CurrentNode, who: Operator, run_id: Id, body: Placement | None = None) -> Run:
    """A caller that is waiting gets the run's id at once. The run goes on, and can still be cancelled."""
    wanted = body.background if body else True
    with node.store.update(run_id) as update:
        if wanted and update.row["state"] == "done":
            raise CorebankError("run_ended", f"{run_id} has already ended.")
        update.set(background=wanted)
        update.event("background", by=who.name, background=wanted)
    return node.store.run(run_id)


@router.get(
    "/runs/{run_id}/events",
    response_class=StreamingResponse,
    responses={200: {"content": {"text/event-stream": {}}}},
)
async def stream_events(
    request: Request,
    node: CurrentNode,
    caller: Caller,
    run_id: Id,
    after: Annotated[int, Query(ge=0, le=_MAX_SEQ)] = 0,
    last_event_id: Annotated[int, Header(ge=0, le=_MAX_SEQ)] = 0,
) -> StreamingResponse:
    """Server-sent events, from the one after `Last-Event-ID`. The last, `done`, holds the result."""
    await asyncio.to_thread(node.runs.get, caller, run_id)
    events = _events(request, node, caller, run_id, max(after, last_event_id))
    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    return StreamingResponse(events, media_type="text/event-stream", headers=headers)


async def _events(
    request: Request, node: Node, who: Principal, run_id: str, after: int
) -> AsyncIterator[str]:
    checked = time.monotonic()
    while not node.runs.closing:
        run = await asyncio.to_thread(lambda: run_for(who, node.runs, node.store.run(run_id)))
        while events := await asyncio.to_thread(node.store.events, run_id, after):
            after = events[-1].seq
            yield "".join(f"id: {e.seq}\nevent: {e.type}\ndata: {e.model_dump_json()}\n\n" for e in events)
        if run.result is not None:
            yield f"event: done\ndata: {run.result.model_dump_json()}\n\n"
            return
        if time.monotonic() - checked > _KEEP_ALIVE_SECONDS:
            if not await still_valid(request):
                return
            checked = time.monotonic()
            yield ": waiting\n\n"
        await node.store.changed(run_id)


@router.get("/runs/{run_id}/evidence")
def get_evidence(node: CurrentNode, caller: Caller, run_id: Id) -> Evidence:
    """The run's record and files, checked against its seal. A run that has not ended has no seal."""
    evidence = load_run(node.settings, node.runs.get(caller, run_id).run_id)
    found = verify(node.settings, evidence)
    return Evidence(
        intact=not found.damage,
        trusted=found.trusted,
        damage=found.damage,
        record=evidence.record,
        files=list(evidence.files),
    )


@router.get("/runs/{run_id}/evidence/{name:path}", response_class=FileResponse, responses=_A_FILE)
def get_evidence_file(node: CurrentNode, caller: Caller, run_id: Id, name: str) -> FileResponse:
    path = load_run(node.settings, node.runs.get(caller, run_id).run_id).files.get(name)
    if path is None:
        raise CorebankError("file_not_found", f"The evidence of {run_id} has no such file.")
    return _download(path)


@router.get("/runs/{run_id}/outputs/{name}", response_class=FileResponse, responses=_A_FILE)
def get_output_file(node: CurrentNode, caller: Caller, run_id: Id, name: Id) -> FileResponse:
    """The file that the run downloaded as this output."""
    result = run_for(caller, node.runs, node.runs.get(caller, run_id)).result
    if result and (result.outputs or {}).get(name) == MASK:
        raise CorebankError("forbidden", "A viewer's token cannot read a sensitive output.")
    return _download(node.runs.download(caller, run_id, name))


def _download(path: Path) -> FileResponse:
    headers = {"X-Content-Type-Options": "nosniff"}
    return FileResponse(path, headers=headers, media_type="application/octet-stream", filename=path.name)
