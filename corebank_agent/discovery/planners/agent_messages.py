"""What an outside agent sends to a discovery, and what it gets back."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

State = Literal["choosing", "working", "approval", "question", "ended"]


@dataclass(frozen=True)
class Ask:
    """`person` is set only by a command at the shell, and `yes` counts only together with it."""

    do: Literal["look", "move", "note", "approve", "decline", "answer", "stop"]
    view: int | None = None
    moves: list[str] = field(default_factory=list)
    reason: str = ""
    sure: bool = True
    page: int = 1
    text: str = ""
    person: str | None = None
    yes: bool = False
    wait: float | None = None


@dataclass(frozen=True)
class Reply:
    """`refused` means that what was asked was not done, or not all of it."""

    run_id: str
    state: State
    text: str
    view: int | None = None
    refused: bool = False
    result: dict[str, Any] | None = None
