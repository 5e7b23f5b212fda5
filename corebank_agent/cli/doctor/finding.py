"""What one check found."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from corebank_agent.errors import CorebankError, Stop, code_info


@dataclass(frozen=True)
class Finding:
    check: str
    status: Literal["ok", "warning", "failed"]
    message: str
    fix: str | None = None
    deployment: str | None = None


def failed(check: str, error: CorebankError | Stop, fix: str | None = None) -> Finding:
    """Most errors end with their own advice, so the code's is given only for one of a single sentence."""
    if isinstance(error, Stop):
        return Finding(check, "failed", f"Wanted {error.wanted}; found {error.found}.", fix or error.advice)
    cause, _, advice = error.message.rpartition(". ")
    if cause and not fix and "\n" not in advice:
        return Finding(check, "failed", f"{cause}.", advice)
    return Finding(check, "failed", error.message, fix or code_info(error.code).advice)
