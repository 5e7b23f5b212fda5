"""Takes one run from the entry point to its end: sign-on, steps, recovery, and hand-back from a person."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from typing import Any

from corebank_agent.capability.schema import Fill, Recovery, Step
from corebank_agent.errors import Stop
from corebank_agent.replay import actions, load_errors, read_back
from corebank_agent.replay.place import find_place
from corebank_agent.replay.pool import Warm
from corebank_agent.replay.read_back import Comparison
from corebank_agent.replay.step_runner import Interrupted, StepRunner
from corebank_agent.screen.read_back import Finding, Seen
from corebank_agent.screen.snapshot import PASSWORD, Snapshot
from corebank_agent.surface.gestures import Gesture
from corebank_agent.surface.protocol import Focus

# Nothing that a person could do in the browser gets past these.
NOT_FOR_HANDING_OVER = ("approval_required", "approval_declined", "policy_denied", "browser_crashed")

# A password can be refused by a page, by an alert, or by the status of a script's request.
SIGNS_OF_REFUSAL = (
    "unexpected_screen", "target_not_found", "unexpected_dialog", "session_expired", "request_failed",
)  # fmt: skip


class CapabilityRunner:
    def __init__(
        self,
        runner: StepRunner,
        warm: Warm,
        screenshots: bool = False,
        comparison: Comparison | None = None,
    ) -> None:
        self.runner = runner
        self.capability = capability = runner.capability
        self.guarded = guarded = runner.guarded
        self.warm = warm
        self._screenshots = screenshots
        self._attempts: Counter[str] = Counter()
        self._stops = 0
        self._comparison = comparison if capability.read_back else None
        self._unseen: Stop | None = None  # why the look before the write failed
        self._sent_on: Snapshot | None = None
        self._answer: Snapshot | None = None
        self._signing_on = False
        self._made = 0  # the index after the last write that has been sent

        ignored = actions.in_page_patterns(actions.unawaited(capability.background))
        guarded.session.set_focus(Focus(actions.essential_frames(capability), ignored))

    async def run(self) -> None:
        """Raises `Negative` for a declared outcome, and `Stop` if someone must look."""
        place: int | None = None
        while True:
            try:
                await self._run_from(place)
                self.guarded.lease.check(self.runner.ticket)
                await self._confirm_write()
                return
            except Stop as stop:
                self._keep_the_answer()
                await self.record_stop(stop)
                place = await self._hand_over(stop)

    async def read_back(self, known: Mapping[str, Any]) -> Finding:
        """Look again for what the write should have left. `known` are the outputs that the run did read."""
        comparison, guarded = self._comparison, self.guarded
        assert comparison is not None
        warm = True
        while True:
            try:
                await self._reach_read_back(warm)
                after = await self._look(comparison.before or Seen(there=False))
                break
            except Stop as stop:
                await self._recover(self._diagnose(stop))
                warm = False
        finding = await comparison.judge(after, known)
        kind = "read_back" if finding.verified else "not_read_back"
        guarded.row(kind, found=finding.found, snapshot=guarded.store(guarded.session.current()))
        return finding

    def warnings(self) -> list[str]:
        told = []
        if self._unseen and self.guarded.wrote:
            told.append(f"The read-back could not be used. {self._unseen.message}")
        self._keep_the_answer()
        if self._sent_on and self._answer and self.guarded.writes.effect == "unknown":
            told += filter(None, [read_back.quote_of(self._sent_on, self._answer)])
        return told

    def _keep_the_answer(self) -> None:
        if self.guarded.wrote and self._answer is None:
            self._answer = self.guarded.session.current()

    async def _reach_read_back(self, warm: bool) -> None:
        sealed = self.capability.read_back
        assert sealed is not None
        # A frame that the steps do not load may be as old as the session.
        loaded = {name for step in sealed.steps for name in step.loads}
        renewed = sealed.frames <= loaded and not (sealed.start or sealed.by_screen)
        await self._enter(read_back.first_step(sealed) if warm and renewed and loaded else None)

    async def _look(self, before: Seen | None) -> Seen:
        sealed, runner = self.capability.read_back, self.runner
        assert sealed is not None
        try:
            if sealed.start:
                url = read_back.address(
                    sealed.start, self.guarded.session.deployment.base_url, runner.bindings
                )
                await self.guarded.act(Gesture("go", "read_back", text=url), runner.ticket)
            await self._walk(sealed.steps)
            return await read_back.read_screen(runner, before)
        finally:
            runner.filled.clear()

    async def _look_first(self, warm: bool) -> bool:
        """See what is there before the write. A record that is not found is left to the steps to report."""
        comparison = self._comparison
        if comparison is None or comparison.before or self.guarded.wrote:
            return False
        await comparison.begin()
        await self._reach_read_back(warm)
        try:
            comparison.before, self._unseen = await self._look(None), None
            self.guarded.writes.note |= comparison.note()
        except Stop as stop:
            self._unseen = stop = self._diagnose(stop)
            passing = any(rule.when == stop.code for rule in self.capability.recovery)
            needed = any(map(_needs_a_read_back, self.capability.steps))
            if stop.code == "browser_crashed" or (passing and needed):
                raise stop from None
            if self.capability.read_back and self.capability.read_back.by_screen:
                self._unseen = None
        return True

    def _check_provable(self, step: Step) -> None:
        if self._unseen and _needs_a_read_back(step):
            wanted = "to see the read-back's screen first, as nothing else can verify this write"
            raise Stop("read_back_unavailable", wanted, self._unseen.found, "Nothing was sent.")

    async def record_stop(self, stop: Stop) -> None:
        guarded = self.guarded
        snapshot = guarded.store(guarded.session.current())
        picture = None if guarded.session.crashed else await guarded.picture()
        self._stops += 1
        name = guarded.ledger.file(f"stop-{self._stops}.png", picture) if picture else None
        about = {"code": stop.code, "wanted": stop.wanted, "found": stop.found}
        guarded.row("stop", step=self.runner.step, **about, snapshot=snapshot, screenshot=name)

    async def _hand_over(self, stop: Stop) -> int | None:
        guarded, runner = self.guarded, self.runner
        if stop.code in NOT_FOR_HANDING_OVER:
            raise stop
        while True:
            guarded.lease.pause()
            if not await guarded.context.supervisor.stopped(guarded, stop, runner.step):
                raise stop
            runner.ticket = guarded.lease.resume()
            runner.filled.clear()
            self._signing_on = False
            self.warm.home = None  # a person has been in it, so it is no longer a known session
            guarded.session.take_events()
            if guarded.wrote and not self._made:
                self._made = 1 + max(
                    n for n, step in enumerate(self.capability.steps) if step.risk == "irreversible"
                )
            try:
                await guarded.look()
                runner.confirmations.handed_back(runner.requests.before_write)
                read_back.reopen_opaque(self.capability, guarded)
                return await find_place(runner, self._made)
            except Stop as again:
                stop = again
                await self.record_stop(stop)

    async def _run_from(self, place: int | None) -> None:
        shortcut: Step | None = self.capability.steps[0]
        while True:
            try:
                if place is None:
                    looked = await self._look_first(shortcut is not None)
                    await self._enter(self.capability.steps[0] if looked else shortcut)
                await self._walk(self.capability.steps, place or 0)
                return
            except Stop as stop:
                await self._recover(self._diagnose(stop))
                place, shortcut = None, None

    def _diagnose(self, stop: Stop) -> Stop:
        wrong_screen = stop.code in (
            "unexpected_screen",
            "target_not_found",
            "wrong_record",
            "tool_not_offered",
        )
        snapshot = self.guarded.session.current()
        if wrong_screen and self._written_early(snapshot):
            self.guarded.writes.assume_made(self.runner.step or "", self.runner.ticket)
            found = "the screen that follows the write"
            return Stop("effect_unconfirmed", stop.wanted, found, "An earlier step may have made it.")
        if (
            wrong_screen
            and not self._signing_on
            and self.capability.sign_on
            and load_errors.asks_for_password(snapshot)
        ):
            return Stop("session_expired", stop.wanted, "a request to sign on again")
        return stop

    def _written_early(self, snapshot: Snapshot) -> bool:
        """Whether a step that used to lead to a review has led to the write's confirmation instead."""
        steps, mismatch = self.capability.steps, self.runner.mismatch
        reviewing = any(step.id == self.runner.step and step.risk == "elevated" for step in steps)
        return (reviewing and not self.guarded.wrote) and any(
            step.risk == "irreversible" and step.expect and not mismatch(step.expect, snapshot)
            for step in steps
        )

    async def _recover(self, stop: Stop) -> None:
        """Wait, and let the caller start over, if a rule covers this stop and has attempts left."""
        rule = next((each for each in self.capability.recovery if each.when == stop.code), None)
        if rule is None or self.guarded.wrote:
            raise stop
        await self._spend(rule, stop.found)
        self.runner.filled.clear()
        self.runner.outputs.clear()
        if rule.when == "session_expired":
            self.warm.home = None
            await self.guarded.session.sign_off()

    async def _spend(self, rule: Recovery, found: str) -> None:
        spent = self._attempts[rule.id]
        if spent >= rule.max_attempts:
            wanted = f"the recovery rule {rule.id} to get past it within {rule.max_attempts} attempts"
            raise Stop(
                "recovery_exhausted",
                wanted,
                f"{found} after {spent} of {rule.max_attempts}",
                "Try again later.",
            )
        self._attempts[rule.id] += 1
        self.guarded.row("recovery", step=self.runner.step, rule=rule.id, attempt=spent + 1, found=found)
        await asyncio.sleep(rule.backoff_ms / 1000 * 2**spent)

    async def _enter(self, first: Step | None) -> None:
        """Reach the screen that the first step starts from, signed on."""
        warm, session = self.warm, self.guarded.session
        if warm.home and first and await self._return_home(warm.home, first):
            return
        account = warm.account
        # Until the password has been accepted once, sessions try it one at a time.
        async with nullcontext() if account.accepted else account.trying:
            account.check()
            self._signing_on = True
            await self._sign_on()
            self._signing_on = False
            account.accepted = True
        warm.home = session.current()

    async def _return_home(self, home: Snapshot, first: Step) -> bool:
        """Load again only the frames that the last run used, less those that the first step loads anyway."""
        session = self.guarded.session
        addresses = {frame.handle: frame.url.partition("#")[0] for frame in home.frames}
        for frame in session.hide_used(home):
            if frame.name in first.loads and frame.handle != home.frames[0].handle:
                continue
            if not addresses.get(frame.handle, "").startswith("http"):
                return False
            await self.guarded.act(
                Gesture("go", "enter", text=addresses[frame.handle], into=frame.handle), self.runner.ticket
            )
        snapshot = await self.guarded.look()
        kept = {frame.handle: frame for frame in home.frames if frame.name in first.loads}
        if not self._can_start(first, snapshot):
            return False
        self.warm.home = Snapshot(
            0, tuple(frame if frame.data else kept.get(frame.handle, frame) for frame in snapshot.frames)
        )
        return True

    async def _sign_on(self) -> None:
        capability, session, runner = self.capability, self.guarded.session, self.runner
        url = capability.entrypoint.url_pattern.replace("{base_url}", session.deployment.base_url)
        runner.step = "enter"
        done = await self.guarded.act(Gesture("go", "enter", text=url), runner.ticket)
        if session.network.password_refused:
            raise self.warm.account.refused()
        if any(
            frame.name == "top" and frame.status in load_errors.TRANSIENT for frame in done.snapshot.frames
        ):
            _raise(load_errors.failed_load(done.snapshot))
        steps = capability.sign_on
        may_be_signed_on = self.warm.home is not None or bool(self._attempts) or self.runner.ticket.epoch > 1
        if not steps or (may_be_signed_on and not self._can_start(steps[0], done.snapshot)):
            return
        try:
            await self._walk(steps)
        except Stop as stop:
            sent = any(
                each.node.has(PASSWORD) and (each.checked or session.network.sent) for each in runner.filled
            )
            if sent and stop.code in SIGNS_OF_REFUSAL and load_errors.refuses_sign_on(session.current()):
                await self.record_stop(stop)
                raise self.warm.account.refused() from None
            raise
        snapshot = session.current()
        if load_errors.asks_for_password(snapshot) and self._can_start(steps[0], snapshot):
            raise self.warm.account.refused()
        runner.filled.clear()

    def _can_start(self, step: Step, snapshot: Snapshot) -> bool:
        target = getattr(step.action, "target", None)
        with suppress(Stop):
            return target is not None and self.runner.find(target, step.screen, snapshot) is not None
        return False

    async def _walk(self, steps: Sequence[Step], start: int = 0) -> None:
        runner = self.runner
        for index in range(start, len(steps)):
            step, following = steps[index], steps[index + 1] if index + 1 < len(steps) else None
            if not await runner.applies(step):
                continue
            performed = False
            while True:
                try:
                    if not performed:
                        await self._perform(step, index)
                    performed = True
                    await runner.arrive(step, following)
                    read_back.reopen_opaque(self.capability, self.guarded)
                    break
                except Interrupted as interrupted:
                    await self._dismiss(interrupted.rule, step)
            if (
                self._screenshots
                and not isinstance(step.action, Fill)
                and (picture := await self.guarded.picture())
            ):
                self.guarded.row(
                    "picture", step=step.id, screenshot=self.guarded.ledger.file(f"{step.id}.png", picture)
                )

    async def _perform(self, step: Step, index: int) -> None:
        if step.risk == "irreversible":
            self._check_provable(step)
            self._sent_on, self._answer = self.guarded.session.current(), None
        try:
            await self.runner.perform(step)
        finally:
            if step.risk == "irreversible" and self.guarded.wrote:
                self._made = index + 1

    async def _dismiss(self, rule: Recovery, step: Step) -> None:
        if self.guarded.wrote:
            raise Stop(
                "unexpected_screen",
                "the result of the write",
                f"the screen {rule.screen}",
                "No rule acts after a write.",
            )
        await self._spend(rule, f"the screen {rule.screen}")
        filled, self.runner.filled = self.runner.filled, []
        await self._walk(rule.steps)
        self.runner.filled, self.runner.step = filled, step.id

    async def _confirm_write(self) -> None:
        """A write that its confirmation has verified is not read back as well."""
        writes, steps = self.guarded.writes, self.capability.steps
        if not any(each.effect == "unknown" for each in writes.own):
            return
        self._keep_the_answer()
        last = next(step for step in reversed(steps) if step.risk == "irreversible")
        judged_by_screen = not (last.confirmation or _needs_a_read_back(last)) and bool(
            last.expect or last is not steps[-1] or last.action.type == "tool"
        )
        if self._comparison and self._comparison.can_prove(writes.own[-1].step):
            finding = await self.read_back(self.runner.outputs)
            if finding.verified:
                writes.settle("verified", read_back.VERIFIED_BY)
            elif not (judged_by_screen and finding.already_so):
                raise read_back.stop_for(finding)
        if judged_by_screen:
            writes.settle("verified", "screen")
        if writes.effect != "verified":
            advice = "Give the task a `read_back`, or settle this run with `corebank reconcile`."
            raise Stop("effect_unconfirmed", "a sign that the write was made", "none", advice)


def _needs_a_read_back(step: Step) -> bool:
    return step.risk == "irreversible" and (step.silent or step.opaque)


def _raise(stop: Stop | None) -> None:
    if stop:
        raise stop
