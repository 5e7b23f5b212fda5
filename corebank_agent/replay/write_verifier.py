"""Verifies a write that no confirmation has verified, by reading a screen before and after it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from corebank_agent.capability.schema import Step
from corebank_agent.errors import Stop
from corebank_agent.replay import read_back
from corebank_agent.replay.read_back import Comparison
from corebank_agent.replay.recovery import Recoverer
from corebank_agent.replay.sealed_steps import SealedSteps
from corebank_agent.replay.sign_on import SignOn
from corebank_agent.screen.read_back import Finding, Seen
from corebank_agent.screen.snapshot import Snapshot


class WriteVerifier:
    def __init__(
        self, steps: SealedSteps, sign_on: SignOn, recoverer: Recoverer, comparison: Comparison
    ) -> None:
        self._steps, self._sign_on, self._recoverer = steps, sign_on, recoverer
        self._capability, self._guarded = steps.capability, steps.guarded
        self._comparison = comparison if steps.capability.read_back else None
        self._unseen: Stop | None = None  # why a look at the read-back's screen failed
        self._saw_it_all = False
        self._sent_on: Snapshot | None = None
        self._answer: Snapshot | None = None

    async def read_back(self, known: Mapping[str, Any]) -> Finding:
        """Look again for what the write should have left. `known` are the outputs that the run did read."""
        comparison, guarded = self._comparison, self._guarded
        assert comparison is not None
        warm = True
        while True:
            try:
                await self._reach_read_back(warm)
                after = await self._look(comparison.before or Seen(there=False))
                break
            except Stop as stop:
                await self._recoverer.recover(stop)
                warm = False
        finding, self._saw_it_all = await comparison.judge(after, known), after.whole
        kind = "read_back" if finding.verified else "not_read_back"
        guarded.row(kind, found=finding.found, snapshot=guarded.store(guarded.session.current()))
        return finding

    def warnings(self) -> list[str]:
        warnings = []
        if self._unseen and self._guarded.wrote:
            warnings.append(f"The read-back could not be used. {self._unseen.message}")
        self.keep_the_answer()
        if self._sent_on and self._answer and self._guarded.writes.effect == "unknown":
            warnings += filter(None, [read_back.quote_of(self._sent_on, self._answer)])
        return warnings

    def keep_the_answer(self) -> None:
        if self._guarded.wrote and self._answer is None:
            self._answer = self._guarded.session.current()

    async def _reach_read_back(self, warm: bool) -> None:
        sealed = self._capability.read_back
        assert sealed is not None
        # A frame that the steps do not load may be as old as the session.
        loaded = {name for step in sealed.steps for name in step.loads}
        renewed = sealed.frames <= loaded and not (sealed.start or sealed.by_screen)
        await self._sign_on.enter(read_back.first_step(sealed) if warm and renewed and loaded else None)

    async def _look(self, before: Seen | None) -> Seen:
        sealed, runner = self._capability.read_back, self._steps.runner
        assert sealed is not None
        try:
            if sealed.start:
                base_url = self._guarded.session.deployment.base_url
                url = read_back.address(sealed.start, base_url, runner.bindings)
                await self._guarded.go("read_back", url, ticket=runner.ticket)
            await self._steps.take(sealed.steps)
            await self._guarded.session.outwait()
            return await read_back.read_screen(self._capability, runner, before)
        finally:
            runner.filled.fields.clear()

    async def look_before(self, warm: bool) -> bool:
        """Read the screen before the write. If the record is not found, the main steps will report that."""
        comparison = self._comparison
        if comparison is None or comparison.before or self._guarded.wrote:
            return False
        await comparison.begin()
        await self._reach_read_back(warm)
        try:
            comparison.before, self._unseen = await self._look(None), None
            self._guarded.writes.note |= comparison.note()
        except Stop as stop:
            self._unseen = stop = self._recoverer.diagnose(stop)
            passing = any(rule.when == stop.code for rule in self._capability.recovery)
            needed = any(map(_needs_a_read_back, self._capability.steps))
            if stop.code in ("browser_crashed", "program_crashed") or (passing and needed):
                raise stop from None
            if self._capability.read_back and self._capability.read_back.by_screen:
                self._unseen = None
        return True

    def before_write(self, step: Step) -> None:
        if self._unseen and _needs_a_read_back(step):
            wanted = "to see the read-back's screen first, as nothing else can verify this write"
            raise Stop("read_back_unavailable", wanted, self._unseen.found)
        self._sent_on, self._answer = self._guarded.session.current(), None

    async def verify(self) -> None:
        """A write that its confirmation has verified is read back as well only where no reply is seen."""
        writes, steps = self._guarded.writes, self._capability.steps
        if not any(each.effect == "unknown" for each in writes.of_task):
            if writes.of_task and not self._guarded.session.guarantees.holds_requests:
                await self._check_that_it_was_stored()
            return
        self.keep_the_answer()
        last = next(step for step in reversed(steps) if step.risk == "irreversible")
        judged_by_screen = not (last.confirmation or _needs_a_read_back(last)) and bool(
            last.expect or last is not steps[-1] or last.action.type == "tool"
        )
        if self._comparison and self._comparison.can_prove(writes.of_task[-1].step):
            finding = await self.read_back(self._steps.outputs)
            if finding.verified:
                writes.settle("verified", "read_back")
            elif not (judged_by_screen and finding.already_so):
                raise read_back.stop_for(finding)
        # Where no request was seen to leave, the screen that follows is no sign that anything was sent.
        if judged_by_screen and self._guarded.session.guarantees.holds_requests:
            writes.settle("verified", "screen")
        if writes.effect != "verified":
            advice = "Give the task a `read_back`, or settle this run with `corebank reconcile`."
            raise Stop("effect_unconfirmed", "a sign that the write was made", "none", advice)

    async def _check_that_it_was_stored(self) -> None:
        """The confirmation stands unless the whole of the read-back's screen is seen, and lacks the write."""
        latest = self._guarded.writes.of_task[-1]
        if not (
            latest.verified_by == "confirmation"
            and self._comparison
            and self._comparison.can_prove(latest.step)
        ):
            return
        self.keep_the_answer()
        try:
            finding = await self.read_back(self._steps.outputs)
        except Stop as stop:
            self._unseen = stop
            return
        if self._saw_it_all and not (finding.verified or finding.already_so):
            self._steps.confirmations.reopen_latest()
            raise read_back.stop_for(finding)


def _needs_a_read_back(step: Step) -> bool:
    return step.risk == "irreversible" and (step.silent or step.opaque)
