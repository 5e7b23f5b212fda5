"""Where a request carries an input, as a capability seals it."""

from __future__ import annotations

from typing import Literal

from pydantic import Field

from corebank_agent.capability.model import Model, Name

Spelling = Literal[
    "text", "characters", "markup", "number", "local_number", "cents", "date", "option", "file"
]


class Carried(Model):
    """The request is let go only if this field holds this run's input."""

    field: str = Field(
        description="A form's field, a path into JSON, `?name` in the query, `/2` in the path."
    )
    input: Name
    spelling: Spelling = Field(default="text", description="How the page writes the value.")
    format: str | None = Field(default=None, description="For a date, its form, as for strftime.")
    around: tuple[str, str] | None = Field(
        default=None, description="The fixed text before and after the value, if the field holds more."
    )
