"""Turns errors into HTTP responses, whose body has the same shape as a failed result."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any, Literal

from fastapi import FastAPI, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection

from corebank_agent.capability.values import InvalidInputs
from corebank_agent.errors import CorebankError, code_info

_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "5"}, 503: {"Retry-After": "5"}}
_MISSPELT = "It has a character that is not allowed there, such as a space or a capital letter."


class Cause(BaseModel):
    code: str
    message: str
    fields: dict[str, str] = Field({}, description="For bad inputs: what is wrong with each, in words.")


class Refusal(BaseModel):
    status: Literal["failed"]
    error: Cause


def refusal(
    error: CorebankError, status: int | None = None, headers: Mapping[str, str] | None = None
) -> Response:
    status = status or code_info(error.code).http
    fields = {"fields": error.fields} if isinstance(error, InvalidInputs) else {}
    body = json.dumps({"status": "failed", "error": {"code": error.code, "message": error.message, **fields}})
    return Response(body, status, headers or _HEADERS.get(status), "application/json")


def bad_fields(fields: dict[str, str]) -> InvalidInputs:
    """A refusal that a form shows under each of the fields that it names."""
    return InvalidInputs(" ".join(f"{name}: {fault}" for name, fault in fields.items()), fields)


def install(app: FastAPI) -> None:
    @app.exception_handler(CorebankError)
    async def refused(_: HTTPConnection, error: CorebankError) -> Response:
        return refusal(error)

    @app.exception_handler(RequestValidationError)
    async def malformed(connection: HTTPConnection, error: RequestValidationError) -> Response:
        invokes = connection.url.path.endswith("/invoke")
        faults = [_explained(fault, invokes) for fault in error.errors()[:10]]
        if isinstance(error.body, bytes):
            faults = ["The body must be JSON, sent with `Content-Type: application/json`."]
        misspelt = [each["loc"] for each in error.errors()[:10] if each["type"] == "string_pattern_mismatch"]
        fields = {
            str(place[-1])[:100]: _MISSPELT
            for place in misspelt
            if place[0] == "body" and place[-1] != "[key]"
        }
        message = " ".join(faults)
        return refusal(
            InvalidInputs(message, fields) if fields else CorebankError("input_validation_failed", message)
        )

    @app.exception_handler(HTTPException)
    async def unrouted(connection: HTTPConnection, error: HTTPException) -> Response:
        code = "not_found" if error.status_code == 404 else "bad_request"
        message = f"{error.detail}."
        if allowed := (error.headers or {}).get("Allow"):
            message = f"This route takes {allowed}, not {connection.scope['method']}."
        return refusal(CorebankError(code, message), error.status_code, error.headers)


def _explained(fault: Mapping[str, Any], invokes: bool) -> str:
    """FastAPI's own answer would echo the values, which may be sensitive."""
    if fault["type"] == "json_invalid":
        return f"The body is not valid JSON, at character {fault['loc'][-1]}."
    where = ".".join(map(str, fault["loc"]))[:100]
    if fault["type"] != "extra_forbidden":
        return f"{where}: {fault['msg']}."
    if fault["loc"][-1] == "idempotency_key":
        return f"{where}: send it as the header Idempotency-Key."
    return f"{where}: unknown key." + (" A capability's inputs go under `inputs`." if invokes else "")
