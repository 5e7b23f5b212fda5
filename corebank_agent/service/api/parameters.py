"""Parameters that several routes share."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import Annotated

from fastapi import Path, Query
from fastapi.dependencies.models import Dependant
from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from starlette.requests import HTTPConnection

from corebank_agent.errors import CorebankError, did_you_mean

MAX_WAIT_SECONDS = 300
WORD = r"^[A-Za-z0-9_.@: -]{1,120}$"

Id = Annotated[str, Path(pattern=WORD)]
Filter = Annotated[str | None, Query(pattern=WORD)]
Limit = Annotated[int, Query(ge=1, le=200)]
Wait = Annotated[
    float | None, Query(ge=0, le=MAX_WAIT_SECONDS, description="How many seconds to wait for the run to end.")
]
Note = Annotated[str, Field(max_length=500)]


def _in_utc(moment: datetime) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


Moment = Annotated[datetime, AfterValidator(_in_utc)]


def _query_names(dependant: Dependant) -> list[str]:
    nested = (name for each in dependant.dependencies for name in _query_names(each))
    return [*(parameter.alias for parameter in dependant.query_params), *nested]


async def no_stray_parameters(connection: HTTPConnection) -> None:
    """If ignored, a misspelt filter would list every run, and `?dry_run=true` would start a real write."""
    known = _query_names(connection.scope["route"].dependant)
    for name in connection.query_params:
        if name not in known:
            hint = did_you_mean(name, known)
            raise CorebankError(
                "input_validation_failed", f"{name[:100]!r} is not a query parameter here. {hint}"
            )


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")
