"""What is asked for when a schedule is saved or signed, and what is shown of one."""

from __future__ import annotations

from datetime import date, datetime
from decimal import Decimal
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from corebank_agent.replay.result import Effect, Status
from corebank_agent.service.models import State

Amount = Annotated[Decimal, Field(gt=0, max_digits=20)]


class Definition(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: str = Field(max_length=200)
    capability: str = Field(max_length=200, description="An approved capability or workflow: ID[@VERSION].")
    cron: str = Field(max_length=200, description="Minute, hour, day, month and weekday.")
    time_zone: str = Field(max_length=200, description="Such as America/New_York.")
    inputs: dict[str, Any] = Field(default={}, description="Text may hold a date, such as {yesterday}.")
    deployment: str | None = Field(default=None, max_length=200)
    late_minutes: int = Field(default=60, ge=1, le=7 * 24 * 60, description="How late a run may start.")


class Limits(BaseModel):
    model_config = ConfigDict(extra="forbid")

    max_writes: int = Field(ge=1, le=1_000_000, description="In one run.")
    max_amount: Amount | None = Field(default=None, description="Of one write.")
    max_total: Amount | None = Field(default=None, description="Of one run's writes.")
    until: date = Field(description="Its last day, in the schedule's time zone.")


class StandingApproval(Limits):
    state: Literal["valid", "expired", "void"]
    capability: str = Field(description="The version that it was signed for.")
    by: str
    signed_at: datetime


class DueTime(BaseModel):
    due: datetime
    extra: bool = Field(description="Somebody asked for it, and the cron expression did not.")
    state: Literal["due", "started", "missed", "failed"]
    message: str = Field(description="Why it has not started.")
    run_id: str | None
    run_state: State | None
    status: Status | None
    effect: Effect | None


class Schedule(BaseModel):
    name: str
    capability: str
    cron: str
    time_zone: str
    late_minutes: int
    inputs: dict[str, str] = Field(description="With sensitive values masked.")
    deployment: str | None = Field(description="Its name, or else its address.")
    saved_by: str
    paused_by: str | None
    next: list[datetime] = Field(description="The next three due times. None while it is paused.")
    times: list[DueTime] = Field(description="The latest due times, newest first.")
    runs: str | None = Field(default=None, description="The version that would run now.")
    writes: bool = False
    moves_money: bool = False
    fingerprint: str | None = Field(default=None, description="Of the schedule, version and deployments.")
    fault: str | None = Field(default=None, description="Why it could not run now.")
    standing_approval: StandingApproval | None
