"""The audit log, to read and to export."""

from __future__ import annotations

from typing import Annotated

from fastapi import APIRouter, Depends, Query
from fastapi.responses import StreamingResponse
from pydantic import BaseModel

from corebank_agent.control.audit_log import AuditLog, Entry, Kind, entries, matching
from corebank_agent.service.api.access import CurrentNode, require_viewer
from corebank_agent.service.api.parameters import Limit, Moment
from corebank_agent.service.audit_export import Format, exported

router = APIRouter(prefix="/audit-log", tags=["audit log"], dependencies=[Depends(require_viewer)])

Actor = Annotated[str | None, Query(max_length=200, description="Any part of a name.")]
_TYPES = {"jsonl": "application/jsonl", "csv": "text/csv"}


class AuditPage(BaseModel):
    entries: list[Entry]
    next: int | None


@router.get("")
def list_audit_log(
    node: CurrentNode,
    kind: Kind | None = None,
    actor: Actor = None,
    since: Moment | None = None,
    until: Moment | None = None,
    before: Annotated[int | None, Query(ge=1, le=2**31 - 1)] = None,
    limit: Limit = 50,
) -> AuditPage:
    """Newest first. For the next page, pass `next` as `before`."""
    conditions = matching(kind, actor, since, until) + ([entries.c.id < before] if before else [])
    found = AuditLog(node.settings).newest(*conditions, limit=limit + 1)
    return AuditPage(entries=found[:limit], next=found[limit - 1].id if len(found) > limit else None)


@router.get(
    "/export",
    response_class=StreamingResponse,
    responses={200: {"content": {each: {} for each in _TYPES.values()}}},
)
def export_audit_log(
    node: CurrentNode,
    format: Format = "jsonl",
    kind: Kind | None = None,
    actor: Actor = None,
    since: Moment | None = None,
    until: Moment | None = None,
) -> StreamingResponse:
    """Every entry that matches, oldest first."""
    text = exported(AuditLog(node.settings).pages(*matching(kind, actor, since, until)), format)
    headers = {
        "Content-Disposition": f'attachment; filename="audit-log.{format}"',
        "Cache-Control": "no-store",
    }
    return StreamingResponse(text, 200, headers | {"X-Content-Type-Options": "nosniff"}, _TYPES[format])
