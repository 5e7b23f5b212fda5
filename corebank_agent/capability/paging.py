"""The model for what discovery learnt about a list's pages."""

from __future__ import annotations

from pydantic import Field

from corebank_agent.capability.model import Model


class Paging(Model):
    next: str | None = Field(default=None, description="The name or icon of the control for the next page.")
    beside: list[str] = Field(default=[], description="The controls near the list that do not turn the page.")
    rows: int = Field(
        default=0, ge=0, description="The most rows seen on a page. A shorter page is not full."
    )
    seen_empty: bool = Field(default=False, description="An example showed how it looks with no rows.")
    total: str | None = Field(default=None, description="The text that gives the number of rows, as `#`.")
