"""A workflow run's rows, and trying the stopped ones again."""

from __future__ import annotations

from typing import Annotated, Literal

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from corebank_agent.replay.result import Effect, Status
from corebank_agent.service.api.access import Caller, CurrentNode, Operator
from corebank_agent.service.api.parameters import Body, Filter, Id, Limit
from corebank_agent.service.models import Run, WorkflowRow
from corebank_agent.service.sensitive_outputs import rows_for
from corebank_agent.service.workflow_records import WorkflowRecords

router = APIRouter(tags=["runs"])


class Rows(BaseModel):
    counts: dict[str, int] = Field(description="All of the run's rows, by status.")
    rows: list[WorkflowRow]


class RowChoice(Body):
    step: str = Field(max_length=80, description="The id of the for_each.")
    row: int = Field(ge=1)


class Retry(Body):
    rows: list[RowChoice] | None = Field(default=None, description="Without it, every stopped row.")


@router.get("/runs/{run_id}/rows")
def list_rows(
    node: CurrentNode,
    caller: Caller,
    run_id: Id,
    step: Filter = None,
    status: Status | Literal["pending"] | None = None,
    effect: Effect | None = None,
    limit: Limit = 50,
    offset: Annotated[int, Query(ge=0, le=1_000_000)] = 0,
) -> Rows:
    """The rows of a workflow's run, in their order, as far as it has come."""
    run = node.runs.get(caller, run_id)
    records = WorkflowRecords(node.store, run.run_id)
    rows = records.rows(step=step, status=status, effect=effect, limit=limit, offset=offset)
    return Rows(counts=records.counts(), rows=rows_for(caller, node.runs, run, rows))


@router.post("/runs/{run_id}/retry")
def retry_run(node: CurrentNode, who: Operator, run_id: Id, body: Retry | None = None) -> Run:
    """Carry on a workflow's run that has stopped. A write that may have been sent is never tried again."""
    rows = None if body is None or body.rows is None else [each.model_dump() for each in body.rows]
    return node.runs.retry(who, run_id, rows)
