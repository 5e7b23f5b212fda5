"""Parameters that several routes share."""

from __future__ import annotations

from typing import Annotated

from fastapi import Path, Query
from pydantic import BaseModel, ConfigDict, Field

MAX_WAIT_SECONDS = 300
WORD = r"^[A-Za-z0-9_.@: -]{1,120}$"

Id = Annotated[str, Path(pattern=WORD)]
Filter = Annotated[str | None, Query(pattern=WORD)]
Limit = Annotated[int, Query(ge=1, le=200)]
Wait = Annotated[
    float | None, Query(ge=0, le=MAX_WAIT_SECONDS, description="How many seconds to wait for the run to end.")
]
Note = Annotated[str, Field(max_length=500)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")
