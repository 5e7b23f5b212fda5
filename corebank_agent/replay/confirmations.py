"""Keeps what a run saw before each write, and judges the application's answer against it."""

from __future__ import annotations

from contextlib import suppress

from corebank_agent.capability.schema import Capability, Step
from corebank_agent.control.guarded_session import GuardedSession
from corebank_agent.errors import Stop
from corebank_agent.screen.confirmation import unconfirmed
from corebank_agent.screen.snapshot import Snapshot


class Confirmations:
    def __init__(self, capability: Capability, guarded: GuardedSession) -> None:
        self.alerts: list[str] = []
        """What alerts have said since the latest write's click."""
        self._guarded = guarded
        self._writes = {step.id: step for step in capability.steps if step.risk == "irreversible"}
        self._seen: list[Snapshot] = []
        self._earlier: list[Snapshot] = []

    def before(self, step: Step, snapshot: Snapshot) -> None:
        """The screen that a step is about to act on."""
        if self._writes and snapshot not in self._seen[-1:]:
            self._seen.append(snapshot)
        if step.id in self._writes:
            self._earlier, self.alerts = list(self._seen), []

    def due(self, step: Step) -> Step | None:
        """The write whose answer shows once this step is done."""
        write = self._unsettled()
        shows_after = write and ((write.confirmation and write.confirmation.after) or write.id)
        return write if shows_after == step.id else None

    def judge(self, step: Step, snapshot: Snapshot) -> None:
        """Raises `Stop` if a confirmation is due, and this screen is not it."""
        write = self.due(step)
        if write and write.confirmation:
            told, bindings = snapshot.with_alerts(self.alerts), self._guarded.context.bindings
            if stop := unconfirmed(write.confirmation, self._earlier, told, bindings):
                raise stop

    def record(self, step: Step) -> None:
        """Put the answer into the evidence, whatever it was. A repair learns new wording from it."""
        guarded = self._guarded
        if write := self.due(step):
            before = [guarded.store(each) for each in self._earlier]
            after = guarded.store(guarded.session.current().with_alerts(self.alerts))
            guarded.row("confirmation", step=write.id, snapshot=after, before=before)

    def settle(self, step: Step) -> None:
        """After `judge` has passed."""
        if (write := self.due(step)) and write.confirmation:
            self._guarded.writes.settle("verified", "confirmation")

    def handed_back(self, sent_on: Snapshot | None) -> None:
        """A person may have sent the write, on the screen `sent_on`, or have reached its answer."""
        if (write := self._unsettled()) is None:
            return
        self._earlier = [*self._seen, sent_on] if sent_on else self._earlier
        step = write.model_copy(update={"id": (write.confirmation and write.confirmation.after) or write.id})
        self.record(step)
        with suppress(Stop):
            self.judge(step, self._guarded.session.current())
            self.settle(step)

    def reopen_opaque(self) -> None:
        """A confirmation says only that something was written. If the request could not be read, it takes
        a read-back to say what."""
        for write in self._guarded.writes.own:
            step = self._writes.get(write.step)
            if step and step.opaque and write.verified_by == "confirmation":
                write.effect, write.verified_by = "unknown", None
                self._guarded.row("effect", step=write.step, effect="unknown")

    def _unsettled(self) -> Step | None:
        latest = self._guarded.writes.own[-1:]
        return self._writes.get(latest[0].step) if latest and latest[0].effect == "unknown" else None
