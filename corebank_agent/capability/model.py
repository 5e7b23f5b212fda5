"""The base of every document model, which is immutable and rejects unknown keys."""

from __future__ import annotations

from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field

Name = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]*$", max_length=80)]


class Model(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, populate_by_name=True, defer_build=True)

    def replace(self, **fields: Any) -> Self:
        """Return a copy with these fields changed. They are not validated."""
        return self.model_copy(update=fields)
