"""OpenAPI: the fixed routes, and a typed operation for each of the caller's capabilities."""

from __future__ import annotations

from copy import deepcopy
from typing import Any

from fastapi import APIRouter, Request

from corebank_agent.capability import contract
from corebank_agent.capability.contract import Contract
from corebank_agent.service.api.access import Caller, CurrentNode
from corebank_agent.service.api.guard import HEALTH
from corebank_agent.service.calls import KEY_SCHEMA, inputs_schema
from corebank_agent.service.models import Json

router = APIRouter(tags=["service"])

_INVOKE = "/v1/capabilities/{name}/invoke"


@router.get("/openapi.json")
def describe(request: Request, node: CurrentNode, caller: Caller) -> dict[str, Any]:
    document: Json = deepcopy(request.app.openapi())
    document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    document["security"] = [{"token": []}]
    document["paths"][HEALTH]["get"]["security"] = []
    for capability in node.runs.offered(caller):
        document["paths"][_INVOKE.format(name=capability.id)] = {"post": _operation(document, capability)}
    return document


def _operation(document: Json, capability: Contract) -> Json:
    operation: Json = deepcopy(document["paths"][_INVOKE]["post"])
    body = deepcopy(document["components"]["schemas"]["Invocation"])
    body["properties"]["inputs"] = inputs_schema(capability)
    body["required"] = ["inputs"] if body["properties"]["inputs"]["required"] else []
    body["title"] = f"{contract.tool_name(capability)}_call"
    parameters = [parameter for parameter in operation["parameters"] if parameter["in"] == "query"]
    if capability.writes:
        parameters.append({"name": "Idempotency-Key", "in": "header", "required": True, "schema": KEY_SCHEMA})
    answer = operation["responses"]["200"]["content"]["application/json"]
    answer["schema"] = contract.output_schema(capability)
    return operation | {
        "operationId": contract.tool_name(capability),
        "summary": contract.signature(capability),
        "description": contract.tool_description(capability),
        "parameters": parameters,
        "requestBody": {"required": True, "content": {"application/json": {"schema": body}}},
    }
