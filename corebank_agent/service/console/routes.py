"""The console's pages, and what the pages ask for."""

from __future__ import annotations

import asyncio
import json
import time
from contextlib import suppress
from typing import Annotated

import sqlalchemy as sa
from fastapi import APIRouter, Depends, Query, Response, WebSocket, WebSocketDisconnect
from fastapi.responses import FileResponse

from corebank_agent.errors import CorebankError
from corebank_agent.evidence.reader import Run as Evidence
from corebank_agent.evidence.reader import load_run
from corebank_agent.handoff.messages import MOST_FILE_BYTES, Link
from corebank_agent.service import node_link
from corebank_agent.service.api.access import (
    PEOPLE_ONLY,
    READ_ONLY,
    CurrentNode,
    Viewer,
    may_approve,
    require_viewer,
    still_valid,
)
from corebank_agent.service.api.parameters import Id
from corebank_agent.service.console import summaries
from corebank_agent.service.console.brief import brief_card, brief_run
from corebank_agent.service.console.queued import with_waits
from corebank_agent.service.console.report import ASSETS, report
from corebank_agent.service.console.story import story
from corebank_agent.service.limits import may_call, visible
from corebank_agent.service.models import Json
from corebank_agent.service.node import Node
from corebank_agent.service.sensitive_outputs import run_for
from corebank_agent.service.tables import UNFINISHED, interventions, runs

MOST_SHOWN = 100
_TOKEN_CHECK_SECONDS = 5
_LONGEST_MESSAGE = 2 * MOST_FILE_BYTES  # A file comes as base64, and a clearer limit is checked later.
_ANNOUNCED_SECONDS = 24 * 3600
_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml", ".html": "text/html"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self' data:; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


async def not_stored(response: Response) -> None:
    response.headers["Cache-Control"] = "no-store"


public = APIRouter(include_in_schema=False)
"""The static files, which hold no data."""
PRIVATE = [Depends(require_viewer), Depends(not_stored)]
private = APIRouter(prefix="/console", include_in_schema=False, dependencies=PRIVATE)


@public.get("/")
@public.get("/signin")
def page() -> FileResponse:
    return asset("index.html")


@public.get("/assets/{name}")
def asset(name: str) -> FileResponse:
    for path in ASSETS.iterdir():
        if path.name == name and path.suffix in _TYPES:
            return FileResponse(path, media_type=_TYPES[path.suffix], headers=_HEADERS)
    raise CorebankError("file_not_found", "The console has no such file.")


@private.get("/pulse")
def pulse(node: CurrentNode, who: Viewer) -> Json:
    """Everything that is under way. Every page polls this, to show who has each run."""
    store, mine = node.store, visible(who)
    owners = (
        sa.select(runs.c.owner, sa.func.count().label("runs")).where(UNFINISHED, *mine).group_by(runs.c.owner)
    )
    needs_a_person_first = sa.case((runs.c.state == "waiting", 0), (runs.c.state == "running", 1), else_=2)
    under_way = sa.select(runs).where(UNFINISHED, *mine).order_by(needs_a_person_first, runs.c.created_at)
    recent = runs.c.created_at > time.time() - 7 * _ANNOUNCED_SECONDS
    announced = runs.c.finished_at > time.time() - _ANNOUNCED_SECONDS
    behind = sa.select(runs).where(runs.c.background, UNFINISHED | (recent & announced), *mine)
    unsettled = interventions.c.kind == "unknown_effect", interventions.c.state == "open"
    unknown = sa.select(sa.func.count().label("n")).join_from(
        interventions, runs, runs.c.run_id == interventions.c.run_id
    )
    return {
        "me": {
            "name": who.name,
            "role": who.role,
            "limited": who.is_limited,
            "approves": may_approve(node, who),
        },
        "owners": {row["owner"]: row["runs"] for row in store.rows(owners)},
        "unknown": store.rows(unknown.where(*unsettled, *mine))[0]["n"],
        "runs": with_waits(node, [*map(store.view, store.rows(under_way.limit(MOST_SHOWN)))]),
        "background": [
            run_for(who, node.runs, brief_run(store.view(row)))
            for row in store.rows(behind.order_by(runs.c.created_at).limit(20))
        ],
        "cards": [*map(brief_card, store.interventions(*mine, state="open", limit=MOST_SHOWN))],
    }


@private.get("/history")
def history(node: CurrentNode, who: Viewer, east: Annotated[int, Query(ge=-900, le=900)] = 0) -> list[Json]:
    return summaries.history(node.store, east, *visible(who))


@private.get("/catalog")
def catalog(node: CurrentNode, who: Viewer) -> Json:
    entries = (entry for entry in node.runs.catalog.entries() if may_call(who, entry.id))
    return {"entries": [*map(summaries.catalog_entry, entries)]}


def _evidence(node: Node, run_id: str) -> Evidence:
    return load_run(node.settings, node.store.run(run_id).run_id)


@private.get("/runs/{run_id}")
def run_page(node: CurrentNode, who: Viewer, run_id: Id) -> Json:
    run, shown = node.store.run(run_id), None
    with suppress(CorebankError):  # It is still queued, or its evidence has been pruned.
        shown = story(node.settings, load_run(node.settings, run_id))
    if run.result:  # The page shows the evidence's copy of the outputs, which has the sensitive ones hidden.
        run = run.model_copy(update={"result": run.result.model_copy(update={"outputs": None})})
    (about,) = with_waits(node, [run_for(who, node.runs, run)])
    return {"run": about, "story": shown, "cards": node.store.interventions(run_id=run_id)}


@private.get("/interventions/{intervention_id}/write")
def unknown_write(node: CurrentNode, intervention_id: Id) -> Json:
    return node.unknown_writes.describe(node.store.intervention(intervention_id))


@private.get("/runs/{run_id}/snapshots/{ref}")
def snapshot(node: CurrentNode, run_id: Id, ref: Id) -> Json | None:
    return _evidence(node, run_id).snapshots.get(ref)


@private.get("/runs/{run_id}/pictures/{name}")
def picture(node: CurrentNode, run_id: Id, name: str) -> FileResponse:
    path = _evidence(node, run_id).files.get(name)
    if path is None or path.suffix != ".png":
        raise CorebankError("file_not_found", f"The evidence of {run_id} has no such picture.")
    return FileResponse(path, media_type="image/png", headers=_HEADERS | {"Cache-Control": "no-store"})


@private.get("/runs/{run_id}/report")
def download_report(node: CurrentNode, run_id: Id) -> Response:
    evidence = _evidence(node, run_id)
    saved = {"Content-Disposition": f'attachment; filename="{evidence.run_id}.html"'}
    return Response(report(node.settings, evidence), media_type="text/html", headers=_HEADERS | saved)


@private.websocket("/runs/{run_id}/live")
@private.websocket("/discoveries/{run_id}/live")
async def live(socket: WebSocket, node: CurrentNode, who: Viewer, run_id: str) -> None:
    """Passes messages between a viewer and the run's live session."""
    await socket.accept()
    barred = None if may_approve(node, who) else PEOPLE_ONLY if who.is_operator else READ_ONLY
    with suppress(WebSocketDisconnect):
        try:
            async with node_link.reach(node.store, run_id, who.name, {}) as (link, _):
                await _pass_between(socket, link, barred)
        except CorebankError as error:
            await socket.send_json({"type": "unavailable", "code": error.code, "text": error.message})
        with suppress(RuntimeError):  # The viewer has closed it first.
            await socket.close()


async def _pass_between(socket: WebSocket, link: Link, barred: str | None) -> None:
    """`barred` says why the viewer may only watch."""

    async def outward() -> None:
        while (message := await link.receive()) is not None and message["type"] != "ended":
            await socket.send_json(message)

    async def inward() -> None:
        while (text := (await socket.receive()).get("text")) is not None:
            with suppress(ValueError):
                message = json.loads(text)
                if not barred or message == {"type": "seen"}:
                    await link.send(
                        message
                        if isinstance(message, dict) and len(json.dumps(message)) < _LONGEST_MESSAGE
                        else {}
                    )
                else:
                    await socket.send_json({"type": "notice", "text": barred})

    async def signed_in() -> None:
        while await still_valid(socket):  # noqa: ASYNC110 - a token is revoked in the database, by any node
            await asyncio.sleep(_TOKEN_CHECK_SECONDS)

    tasks = [asyncio.create_task(each()) for each in (outward, inward, signed_in)]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
