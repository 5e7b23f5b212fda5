"""The routes behind the page of lists: what can be given one, checking a file, and starting its run."""

from __future__ import annotations

from contextlib import suppress

from fastapi import APIRouter
from pydantic import Base64Bytes, Field, StrictBool

from corebank_agent.capability.schema import MAX_ROWS
from corebank_agent.errors import CorebankError
from corebank_agent.service.api.access import CurrentNode, Operator, Viewer
from corebank_agent.service.api.parameters import WORD, Body, Note
from corebank_agent.service.calls import MAX_KEY_LENGTH
from corebank_agent.service.console.routes import PRIVATE
from corebank_agent.service.models import Json
from corebank_agent.service.uploads import MAX_FILE_BYTES, Upload, list_spec, table_of

router = APIRouter(prefix="/console", include_in_schema=False, dependencies=PRIVATE)


class Checking(Body):
    capability: str = Field(pattern=WORD)
    deployment: str | None = Field(default=None, pattern=WORD)
    content: Base64Bytes = Field(repr=False)


class Starting(Checking):
    name: str = Field(min_length=1, max_length=255)
    key: str = Field(min_length=1, max_length=MAX_KEY_LENGTH)
    inputs: Json = {}
    reason: Note = ""
    dry_run: StrictBool = False


@router.get("/lists")
def takers(node: CurrentNode, who: Viewer) -> Json:
    """Each approved capability or workflow that can be given a list, with the columns that it needs."""
    found = []
    for tool in node.runs.offered(who):
        with suppress(CorebankError):
            wanted, table = list_spec(tool), table_of(tool)
            others = {name: spec for name, spec in tool.inputs.items() if table and name != table}
            about = {name: getattr(tool, name) for name in ("id", "ref", "description", "writes")}
            found.append(
                about
                | {"columns": wanted.inputs, "keyed": wanted.keyed, "max_rows": wanted.max_rows or MAX_ROWS}
                | {"table": table, "inputs": others}
            )
    return {"takers": found, "max_bytes": MAX_FILE_BYTES}


@router.post("/lists/check")
def check(node: CurrentNode, who: Operator, body: Checking) -> Json:
    return Upload(node.runs, node.parts.journal, who, body.capability, body.content, body.deployment).report()


@router.post("/lists")
def start(node: CurrentNode, who: Operator, body: Starting) -> Json:
    upload = Upload(node.runs, node.parts.journal, who, body.capability, body.content, body.deployment)
    run = upload.start(body.name, body.key, inputs=body.inputs, reason=body.reason, dry_run=body.dry_run)
    return {"run_id": run.run_id}
