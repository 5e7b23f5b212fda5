"""What every action of a run is judged by: its capability, inputs, policy and supervisor."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, Protocol

from corebank_agent.capability.input_tables import amounts_in
from corebank_agent.control.approver import Approver
from corebank_agent.control.gates import GateEvent, Moment
from corebank_agent.control.policy import Policy
from corebank_agent.screen.templates import Bindings
from corebank_agent.surface.gestures import Gesture


class Intents(Protocol):
    """Where a run puts on disk that it means to write."""

    def intent(self, step: str, note: dict[str, Any] | None = None) -> None: ...

    def withdraw(self) -> None: ...


@dataclass
class RunContext:
    """Automation writes only if `writes` is set. A person's writes are recorded in `intents` either way.

    A discovery changes `bindings` and `dry_run` as it tries its steps with other examples.
    """

    capability: str
    content_hash: str
    bindings: Bindings
    policy: Policy
    supervisor: Approver
    timeout: float
    intents: Intents | None = None
    writes: bool = False
    dry_run: bool = False
    local_folder: str = ""
    """The start of an uploaded file's path, if the next attempt may be on a machine with another home."""

    def amounts(self) -> Mapping[str, Decimal]:
        return amounts_in(self.bindings.inputs, self.bindings.specs)

    def event(
        self, moment: Moment, actor: str, value: Any = None, gesture: Gesture | None = None
    ) -> GateEvent:
        name = self.capability.partition("@")[0]
        event = GateEvent(moment, name, actor, self.bindings.inputs, value, amounts=self.amounts())
        if gesture is None:
            return event
        url = gesture.frame.url if gesture.frame else gesture.text if gesture.kind == "go" else None
        return replace(
            event, step=gesture.step, action=gesture.kind, control=gesture.control, risk=gesture.risk, url=url
        )
