"""Checks the application's confirmation of a write against the screens that were seen before it."""

from __future__ import annotations

from contextlib import suppress

from corebank_agent.capability.schema import Capability, Step
from corebank_agent.control.guarded_session import GuardedSession
from corebank_agent.control.write_path import Write
from corebank_agent.errors import Stop
from corebank_agent.screen.buttons import closes_a_notice
from corebank_agent.screen.confirmation import unconfirmed
from corebank_agent.screen.snapshot import Node, Snapshot


class Confirmations:
    def __init__(self, capability: Capability, guarded: GuardedSession) -> None:
        self.alerts: list[str] = []
        """What alerts have said since the latest write's click."""
        self._guarded = guarded
        self._writes = {step.id: step for step in capability.steps if step.risk == "irreversible"}
        self._closes_a_notice: str | None = None
        self._seen: list[Snapshot] = []
        self._earlier: list[Snapshot] = []

    def before(self, step: Step, snapshot: Snapshot, node: Node | None) -> None:
        """Remember the screen that a step is about to act on."""
        self._closes_a_notice = step.id if node and closes_a_notice(node) else None
        if self._writes and snapshot not in self._seen[-1:]:
            self._seen.append(snapshot)
        if step.id in self._writes:
            self._earlier, self.alerts = list(self._seen), []

    def due(self, step: str) -> Step | None:
        """The unsettled write whose confirmation should show once this step is done."""
        write = self._unsettled()
        return write if write and _confirmed_after(write) == step else None

    def judge(self, step: str, snapshot: Snapshot) -> None:
        """Raises `Stop` if a confirmation is due, and this screen is not it."""
        write = self.due(step)
        if write and write.confirmation:
            with_alerts, bindings = snapshot.with_alerts(self.alerts), self._guarded.context.bindings
            if stop := unconfirmed(write.confirmation, self._earlier, with_alerts, bindings):
                raise stop

    def record(self, step: str) -> None:
        """Put the answer into the evidence, whatever it was. A repair learns new wording from it."""
        guarded = self._guarded
        if write := self.due(step):
            before = [guarded.store(each) for each in self._earlier]
            after = guarded.store(guarded.session.current().with_alerts(self.alerts))
            guarded.row("confirmation", step=write.id, snapshot=after, before=before)

    def settle(self, step: str) -> None:
        """Mark the write as verified. Call this only after `judge` has passed."""
        if (write := self.due(step)) and self._verifies_itself(write.id):
            self._guarded.writes.settle("verified", "confirmation")

    def handed_back(self, sent_on: Snapshot | None) -> None:
        """A person may have sent the write, on the screen `sent_on`, or have reached its answer."""
        if (write := self._unsettled()) is None:
            return
        self._earlier = [*self._seen, sent_on] if sent_on else self._earlier
        step = _confirmed_after(write)
        self.record(step)
        with suppress(Stop):
            self.judge(step, self._guarded.session.current())
            self.settle(step)

    def reopen_opaque(self) -> None:
        """Set a write back to unknown if its request was unreadable. Only a read-back shows what it wrote."""
        for write in self._guarded.writes.of_task:
            step = self._writes.get(write.step)
            if step and step.opaque:
                self._reopen(write)

    def note_stop(self, step: str) -> None:
        """A program that ends or shows something unknown as its notice closes may have lost the write."""
        if step == self._closes_a_notice:
            self.reopen_latest()

    def reopen_latest(self) -> None:
        """Set the latest write back to unknown, with those that were verified only through it."""
        writes = self._guarded.writes.of_task
        for write in writes:
            if write is writes[-1] or not self._verifies_itself(write.step):
                self._reopen(write)

    def _verifies_itself(self, step: str) -> bool:
        """A question is no confirmation, if a later write is there to answer it."""
        if (write := self._writes.get(step)) is None or write.confirmation is None:
            return False
        asks = any(said.text.endswith("?") for each in write.confirmation.wordings for said in each.says)
        return not asks or step == [*self._writes][-1]

    def _reopen(self, write: Write) -> None:
        if write.verified_by == "confirmation":
            write.effect, write.verified_by = "unknown", None
            self._guarded.row("effect", step=write.step, effect="unknown")

    def _unsettled(self) -> Step | None:
        latest = self._guarded.writes.of_task[-1:]
        return self._writes.get(latest[0].step) if latest and latest[0].effect == "unknown" else None


def _confirmed_after(write: Step) -> str:
    return (write.confirmation and write.confirmation.after) or write.id
