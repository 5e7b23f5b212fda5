"""What callers, operators and the console see of the service's state."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from corebank_agent.replay.result import Effect, Result, RowEnding, Status

Json = dict[str, Any]
RunKind = Literal["replay", "discovery", "workflow"]
Role = Literal["agent", "viewer", "operator", "admin"]
State = Literal["queued", "running", "waiting", "done"]
Owner = Literal["automation", "person", "nobody"]
Kind = Literal["approval", "question", "stop", "unknown_effect"]
InterventionState = Literal["open", "answered", "withdrawn"]

RUN_KINDS: dict[str, RunKind] = {"rep": "replay", "dis": "discovery", "wor": "workflow"}
"""A run's id starts with its kind."""


def kind_of(run_id: str) -> RunKind:
    return RUN_KINDS[run_id[:3]]


@dataclass(frozen=True)
class Principal:
    """Whoever holds a token or has signed in.

    `capabilities` are ids or patterns such as `loans.*`, and `deployments` are names. None means all.
    """

    name: str
    role: Role
    capabilities: tuple[str, ...] = ()
    deployments: tuple[str, ...] = ()

    @property
    def is_limited(self) -> bool:
        return bool(self.capabilities or self.deployments)

    @property
    def is_operator(self) -> bool:
        return self.role in ("operator", "admin")

    @property
    def sees_every_run(self) -> bool:
        return self.role != "agent"


class _View(BaseModel):
    model_config = ConfigDict(frozen=True)


class Run(_View):
    run_id: str
    kind: RunKind
    capability: str = Field(description="ID@VERSION. For a discovery, the id of its task.")
    deployment: str
    caller: str
    reason: str = Field(description="Why the caller asked, in its own words.")
    inputs: dict[str, str] = Field(description="With sensitive values masked.")
    state: State
    owner: Owner = Field(description="Who has the session. A run that waits or is done belongs to nobody.")
    person: str | None = Field(description="Who has the session, while a person does.")
    epoch: int
    attempt: int
    worker: str | None
    waiting_for: Kind | None
    background: bool
    cancelled_by: str | None
    created_at: datetime
    finished_at: datetime | None
    result: Result | None = Field(description="Set once the run is done.")
    parent: str | None = Field(default=None, description="The workflow's run that has made this call.")


class WorkflowRow(RowEnding):
    """A row of a workflow's run. It is `pending`, with no effect yet, until it has ended."""

    status: Status | Literal["pending"]  # type: ignore[assignment]
    effect: Effect | None = None  # type: ignore[assignment]


class Event(_View):
    run_id: str
    seq: int = Field(description="Counts from 1 within the run.")
    at: datetime
    type: str = Field(description="`ledger` carries a row of the trace. The others are changes of state.")
    data: dict[str, Any]


class Answer(_View):
    by: str
    answer: str
    note: str = ""
    at: datetime


class Intervention(_View):
    id: str
    run_id: str
    capability: str
    caller: str
    kind: Kind
    state: InterventionState
    step: str | None
    detail: dict[str, Any]
    needed: int = Field(description="How many different people must answer.")
    answers: list[Answer]
    has_picture: bool
    created_at: datetime
    closed_at: datetime | None

    @property
    def approvers(self) -> tuple[str, ...]:
        return tuple(each.by for each in self.answers if each.answer == "approved")

    @property
    def notes(self) -> str:
        return " ".join(each.note for each in self.answers).strip()


class NodeInfo(_View):
    id: str
    address: str | None
    seen_at: datetime


class Progress(Result):
    """Stands in for the result of a run that has not ended. Collect the result later, by `run_id`."""

    status: Literal["running", "needs_human"]  # type: ignore[assignment]
    effect: Literal["none"] | None = Field(  # type: ignore[assignment]
        default=None, description="`none` while a write waits for approval. Otherwise it is too early to say."
    )
    state: State
    waiting_for: Kind | None = None
