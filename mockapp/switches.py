"""What tests and demos can change while MemberDesk runs."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt

Tenant = Literal["riverbend", "summit"]
FRAMES = ("/", "/nav")


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Rule(Strict):
    """Applies to `path`, or with none to every page of the content frame. `times=None` holds it on."""

    path: str | None = Field(default=None, pattern="^/")
    times: NonNegativeInt | None = 1

    def take(self, path: str) -> bool:
        """Whether the rule applies to this request, which uses up one of its times."""
        matches = path == self.path if self.path else path not in FRAMES
        if not matches or self.times == 0:
            return False
        if self.times is not None:
            self.times -= 1
        return True


class Fault(Rule):
    when: Literal["before", "after"] = "before"


class Delay(Rule):
    ms: NonNegativeInt
    times: NonNegativeInt | None = None


class Switches(Strict):
    tenant: Tenant = "riverbend"
    rename: dict[str, str] = Field(default_factory=dict)
    totp: bool = False
    totp_seconds: int = Field(default=30, gt=0)
    session_seconds: float = Field(default=900, gt=0)
    late_ms: tuple[NonNegativeInt, NonNegativeInt] = (20, 120)
    fail: Fault | None = None
    drop: Fault | None = None
    delay: Delay | None = None
    notice: Rule | None = None
    expire: Rule | None = None
    expire_sessions: bool = Field(default=False, exclude=True)
