"""The readiness route. Like the health check, it needs no token."""

from __future__ import annotations

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel

from corebank_agent.service.api.access import CurrentNode
from corebank_agent.service.api.guard import READY
from corebank_agent.service.readiness import MESSAGES, Reason

router = APIRouter(tags=["service"])


class WhyNot(BaseModel):
    code: Reason
    message: str


class Ready(BaseModel):
    status: Literal["ready", "not_ready"]
    reasons: list[WhyNot]


@router.get(READY, responses={503: {"model": Ready}})
async def ready(
    node: CurrentNode, response: Response, exclude: Annotated[list[Reason] | None, Query()] = None
) -> Ready:
    """Whether a call made now could run, and if not, why. `exclude` names reasons to ignore."""
    found = [each for each in node.readiness.reasons(draining=node.draining) if each not in (exclude or ())]
    response.status_code = 503 if found else 200
    reasons = [WhyNot(code=each, message=MESSAGES[each]) for each in found]
    return Ready(status="not_ready" if found else "ready", reasons=reasons)
