"""The catalog, and calls by name."""

from __future__ import annotations

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, Header, Response
from pydantic import BaseModel, Field, StrictBool

from corebank_agent.capability import contract
from corebank_agent.capability.contract import Contract
from corebank_agent.replay.result import Result
from corebank_agent.service.api.access import Caller, CurrentNode
from corebank_agent.service.api.parameters import WORD, Body, Id, Note, Wait
from corebank_agent.service.calls import REASON_HELP, inputs_schema
from corebank_agent.service.models import Progress
from corebank_agent.service.results import answer_for

router = APIRouter(tags=["capabilities"])


class Offer(BaseModel):
    id: str
    version: str
    description: str
    signature: str
    writes: bool
    outcomes: dict[str, str]
    input_schema: dict[str, Any]
    output_schema: dict[str, Any]


class Offers(BaseModel):
    capabilities: list[Offer]
    deployments: list[str]


class Invocation(Body):
    inputs: dict[str, Any] = Field(default={})
    deployment: str | None = Field(
        default=None, pattern=WORD, description="A deployment's name, if not the default."
    )
    reason: Note = Field(default="", description=REASON_HELP)
    dry_run: StrictBool = Field(default=False, description="Stop before the write.")


@router.get("/capabilities")
def list_capabilities(node: CurrentNode, caller: Caller) -> Offers:
    """The approved capabilities that this token may call, and the deployments that it may name."""
    offers = [_offer(capability) for capability in node.runs.offered(caller)]
    return Offers(capabilities=offers, deployments=node.runs.deployments(caller))


@router.get("/capabilities/{name}")
def get_capability(node: CurrentNode, caller: Caller, name: Id) -> Offer:
    return _offer(node.runs.capability(caller, name))


@router.post(
    "/capabilities/{name}/invoke",
    response_model=Result,
    responses={202: {"model": Progress, "description": "The run goes on, or waits for a person."}},
)
async def invoke(
    node: CurrentNode,
    caller: Caller,
    name: Id,
    body: Invocation | None = None,
    idempotency_key: Annotated[str | None, Header(description="Required for a write.")] = None,
    wait: Wait = None,
) -> Response:
    """Run a capability, named by its id, its tool name or `ID@VERSION`, and wait a while for its result."""
    options: dict[str, Any] = dict(body or Invocation(), idempotency_key=idempotency_key)
    run = await node.runs.wait(await asyncio.to_thread(node.runs.start, caller, name, **options), wait)
    status = 200 if run.state == "done" else 202
    headers = {"Location": f"/v1/runs/{run.run_id}"}
    return Response(answer_for(run).model_dump_json(), status, headers, "application/json")


def _offer(capability: Contract) -> Offer:
    return Offer(
        id=capability.id,
        version=capability.version,
        description=capability.description,
        signature=contract.signature(capability),
        writes=capability.writes,
        outcomes={code: outcome.description for code, outcome in capability.outcomes.items()},
        input_schema=inputs_schema(capability),
        output_schema=contract.output_schema(capability),
    )
