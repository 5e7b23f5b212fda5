"""What the form for a new schedule asks for. The rest of its pages use the API's own routes."""

from __future__ import annotations

from fastapi import APIRouter

from corebank_agent.service.api.access import CurrentNode, Viewer
from corebank_agent.service.api.parameters import Id
from corebank_agent.service.console.routes import PRIVATE
from corebank_agent.service.models import Json

router = APIRouter(prefix="/console", include_in_schema=False, dependencies=PRIVATE)


@router.get("/schedule-inputs/{name}")
def schedule_inputs(node: CurrentNode, who: Viewer, name: Id) -> Json:
    return {key: spec.model_dump() for key, spec in node.runs.capability(who, name).inputs.items()}
