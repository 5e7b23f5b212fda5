"""The model for a request field that must hold an input."""

from __future__ import annotations

from typing import Literal

from pydantic import Field

from corebank_agent.capability.model import Model, Name

Spelling = Literal[
    "text",
    "characters",
    "markup",
    "number",
    "local_number",
    "cents",
    "fraction",
    "date",
    "time",
    "option",
    "file",
]


class Carried(Model):
    """The request is sent only if this field holds this run's input."""

    field: str = Field(description="A form's or query's field, a path into JSON or XML, or `/2` in the path.")
    input: Name
    column: str | None = Field(
        default=None,
        description="For a table, its column or `(tick)`. In `field`, `{n}` or `{id}` then names the line.",
    )
    separator: str = Field(default="", description="What parts the lines, if one field holds them all.")
    spelling: Spelling = Field(default="text", description="How the page writes the value.")
    format: str | None = Field(default=None, description="For a date or a part of one, as for strftime.")
    before: str = Field(default="", description="What stands before the value, if the field holds more.")
    after: str = Field(default="", description="What stands after it.")
    request: int = Field(default=1, ge=1, description="Which of the step's requests has the field.")
