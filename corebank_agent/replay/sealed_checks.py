"""The checks that a sealed capability adds to each of its steps: its screens, and its outputs' types."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from corebank_agent.capability.schema import Capability, Recovery, Step
from corebank_agent.control.guarded_session import GuardedSession
from corebank_agent.errors import Stop
from corebank_agent.replay import load_errors
from corebank_agent.replay.confirmations import Confirmations
from corebank_agent.replay.page_remarks import PageRemarks
from corebank_agent.replay.paging.usual_remarks import UsualRemarks
from corebank_agent.replay.request_patterns import matcher, unawaited
from corebank_agent.replay.step_runner import StepHooks
from corebank_agent.screen import empty, reading
from corebank_agent.screen.conditions import labels_of
from corebank_agent.screen.snapshot import Snapshot
from corebank_agent.screen.ticks import check_ticks
from corebank_agent.surface.gestures import Gesture


class Interrupted(Exception):
    """A screen that a recovery rule knows how to dismiss is in the way."""

    def __init__(self, rule: Recovery) -> None:
        self.rule = rule


class SealedChecks(StepHooks):
    patience = 5.0

    def __init__(self, capability: Capability, guarded: GuardedSession, confirmations: Confirmations) -> None:
        self._capability, self._guarded, self._confirmations = capability, guarded, confirmations
        self._bindings = guarded.context.bindings
        self.remarks = UsualRemarks(capability.usual_remarks)
        self.page_remarks = PageRemarks(capability, guarded)
        self._may_fail = matcher(
            [*unawaited(capability.background, capability.unawaited), *capability.may_fail]
        )
        self._matched: tuple[str, Snapshot] | None = None

    def mismatch(self, screen: str | None, snapshot: Snapshot) -> Stop | None:
        """A snapshot never changes, so the last match is not checked again."""
        if screen is None or self._matched == (screen, snapshot):
            return None
        stop = empty.mismatch(self._capability, screen, snapshot, self._bindings)
        self._matched = None if stop else (screen, snapshot)
        return stop

    def labels(self, screen: str | None) -> Collection[str]:
        return labels_of(self._capability.screens.get(screen or ""), self._bindings)

    def after_settling(self) -> None:
        self.check_requests(self._guarded.session.take_events().failures)
        self._guarded.check_events()

    def check_requests(self, failures: Sequence[tuple[str, int]]) -> None:
        awaited = [each for each in failures if not self._may_fail(each[0])]
        if stop := load_errors.failed_request(awaited):
            raise stop

    def after_wrong_screen(self, snapshot: Snapshot) -> None:
        for rule in self._capability.recovery:
            if rule.when == "screen" and not self.mismatch(rule.screen, snapshot):
                raise Interrupted(rule) from None
        if failed := load_errors.failed_load(snapshot):
            raise failed from None

    def check_value(self, output: str, text: str, where: str) -> None:
        reading.typed(text, self._capability.outputs[output], self._bindings.locale, where)

    def before_action(self, step: Step, gesture: Gesture, snapshot: Snapshot) -> Gesture:
        if gesture.node:
            check_ticks(step.ticks, gesture.node.frame)
        self.page_remarks.before(step, snapshot, gesture.node, not self._guarded.lease.ticket.is_first)
        self._confirmations.before(step, snapshot, gesture.node)
        return gesture
