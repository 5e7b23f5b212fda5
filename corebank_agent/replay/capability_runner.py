"""Runs a capability on one session: sign-on, steps, recovery, hand-over to a person, and verification."""

from __future__ import annotations

import json

from corebank_agent.capability.schema import CallTool, Capability, Click, EnterRows, Hover, ReadTable
from corebank_agent.control.supervisor import Supervisor
from corebank_agent.errors import Stop, code_info
from corebank_agent.replay.pool import PooledSession
from corebank_agent.replay.read_back import Comparison
from corebank_agent.replay.recovery import Recoverer
from corebank_agent.replay.request_patterns import ignored_patterns, matcher, unawaited
from corebank_agent.replay.resume_point import find_resume_point
from corebank_agent.replay.sealed_steps import OutcomeReached, SealedSteps
from corebank_agent.replay.sign_on import SignOn
from corebank_agent.replay.write_verifier import WriteVerifier
from corebank_agent.screen.snapshot import LEFT_OVER
from corebank_agent.surface.protocol import Focus


class CapabilityRunner:
    def __init__(self, steps: SealedSteps, pooled: PooledSession, comparison: Comparison) -> None:
        self.steps, self.pooled, self._guarded = steps, pooled, steps.guarded
        self._sign_on = SignOn(steps, pooled)
        self._recoverer = Recoverer(steps, self._sign_on)
        self.verifier = WriteVerifier(steps, self._sign_on, self._recoverer, comparison)
        ignored = ignored_patterns(unawaited(steps.capability.background, steps.capability.unawaited))
        # A capability that was sealed without the key does not say which errors are harmless.
        usual = steps.capability.usual_errors
        is_usual_error = (lambda _: True) if usual is None else matcher(usual)
        only_reads = all(step.risk == "safe" for step in steps.capability.steps)
        self._afresh = next((each for each in steps.capability.recovery if each.when == "left_over"), None)
        may_start_afresh = only_reads and self._afresh is not None
        pooled.session.set_focus(
            Focus(_essential_frames(steps.capability), ignored, is_usual_error, may_start_afresh)
        )

    async def run(self, supervisor: Supervisor) -> None:
        """Raises `OutcomeReached` for a declared outcome, and `Stop` if someone must look."""
        start: int | None = None
        while True:
            try:
                await self._run_from(start)
                self._guarded.lease.check(self.steps.runner.ticket)
                await self.verifier.verify()
                return
            except Stop as stop:
                self.verifier.keep_the_answer()
                await self._guarded.record_stop(stop, self.steps.current)
                start = await self._hand_over(stop, supervisor)

    async def _run_from(self, start: int | None) -> None:
        """With no step to start from, this begins at the entry point."""
        steps, warm = self.steps.capability.steps, True
        while True:
            try:
                if start is None:
                    looked = await self.verifier.look_before(warm)
                    await self._sign_on.enter(steps[0] if warm or looked else None)
                    await self.steps.check_start()
                await self.steps.take(steps, start or 0, self.verifier.before_write)
                if not await self._starts_afresh(answered=True):
                    return
            except OutcomeReached:
                if not await self._starts_afresh(answered=False):
                    raise
            except Stop as stop:
                if not await self._starts_afresh(answered=False):
                    await self._recoverer.recover(stop)
            start, warm = None, False

    async def _starts_afresh(self, answered: bool) -> bool:
        """Whether a look-up's ending may rest on what the last run left, so that a new start must give it."""
        steps, left = self.steps, self._guarded.session.left_over
        if self._afresh is None:
            return False
        was_read = LEFT_OVER in json.dumps(steps.outputs, ensure_ascii=False, default=str)
        if not (was_read or left == "state" or (left and not answered)):
            return False
        await steps.count_recovery(self._afresh, "the last run's text still on the screen")
        steps.runner.filled.fields.clear()
        steps.outputs.clear()
        self._sign_on.forget_home()
        return True

    async def _hand_over(self, stop: Stop, supervisor: Supervisor) -> int | None:
        """Hold the session for a person. Returns where to go on once they have handed it back."""
        guarded, steps = self._guarded, self.steps
        if not code_info(stop.code).may_hold:
            raise stop
        while True:
            guarded.lease.pause()
            if not await supervisor.stopped(guarded, stop, steps.current):
                raise stop
            steps.runner.ticket = guarded.lease.resume()
            steps.runner.filled.fields.clear()
            self._sign_on.under_way = False
            self._sign_on.forget_home()
            guarded.session.take_events()
            if guarded.wrote and not steps.after_write:
                writes = (n for n, step in enumerate(steps.capability.steps) if step.risk == "irreversible")
                steps.after_write = 1 + max(writes)
            try:
                await guarded.look()
                steps.confirmations.handed_back(steps.requests.before_write)
                steps.confirmations.reopen_opaque()
                return await find_resume_point(steps)
            except Stop as again:
                stop = again
                await guarded.record_stop(stop, steps.current)


def _essential_frames(capability: Capability) -> frozenset[str]:
    """The frames in which something is filled, read, written or concluded."""
    frames = set()
    for step in capability.every_step():
        action = step.action
        if isinstance(action, ReadTable | EnterRows | CallTool):
            frames.add(action.scope.frame)
        elif step.risk != "safe" or not isinstance(action, Click | Hover):
            frames.add(action.target.scope.frame)
    endings = {each.screen for each in capability.outcomes.values()} | {capability.steps[-1].expect}
    for name, screen in capability.screens.items():
        frames.update(check.frame for check in (*screen.record, *(screen.shows if name in endings else ())))
    return frozenset(frames)
