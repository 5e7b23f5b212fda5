"""The approval queue: the one single-page section, which declares its actions."""

import asyncio
import re
from collections.abc import Callable
from pathlib import Path

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse

from mockapp.bank import BRANCHES, Refusal
from mockapp.screen import Html, show
from mockapp.visit import Operator, SignedOn, Visit

router = APIRouter(prefix="/approvals")
TEMPLATE = Path(__file__).with_suffix(".html")


async def _late(visit: Visit, answer: Callable[[], object]) -> Response:
    try:
        body = {"data": answer()}
    except Refusal as refusal:
        body = {"refusal": str(refusal)}
    await asyncio.sleep(visit.desk.chance.uniform(*visit.desk.switches.late_ms) / 1000)
    return JSONResponse(body, headers={"Cache-Control": "no-store"})


@router.get("")
async def queue(visit: Operator) -> Response:
    template = TEMPLATE.read_text(encoding="utf-8")
    body = re.sub(r"\{\{(.+?)\}\}", lambda found: show(visit.screen.label(found[1])), template)
    return visit.screen.page("Approval Queue", Html(body))


@router.get("/branches")
async def branches(visit: SignedOn) -> Response:
    return await _late(visit, lambda: BRANCHES)


@router.get("/list")
async def requests(visit: SignedOn) -> Response:
    everything = visit.desk.bank.requests.values()
    return await _late(visit, lambda: [each for each in everything if each["branch"] == visit["branch"]])


@router.get("/request")
async def request(visit: SignedOn) -> Response:
    return await _late(visit, lambda: visit.desk.bank.request(visit["number"]))


@router.post("/approve")
async def approve(visit: SignedOn) -> Response:
    return await _late(visit, lambda: visit.desk.bank.decide(visit["number"], "Approved"))


@router.post("/decline")
async def decline(visit: SignedOn) -> Response:
    return await _late(visit, lambda: visit.desk.bank.decide(visit["number"], "Declined"))
