"""What an application says because of a write, as a capability seals it."""

from __future__ import annotations

from pydantic import Field

from corebank_agent.capability.model import Model


class Confirmation(Model):
    frame: str = "top"
    says: list[str] = Field(default=[], description="Each message, whole, with only its data as blanks.")
    after: str | None = Field(default=None, description="The later step after which it shows.")
