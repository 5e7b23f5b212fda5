"""Brings a session to the screen that follows sign-on, signing on only if it must."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import nullcontext

from corebank_agent.capability.deployment import DESKTOP
from corebank_agent.capability.schema import CodeRef, Step
from corebank_agent.errors import Stop
from corebank_agent.replay import load_errors
from corebank_agent.replay.complaints import Complaints
from corebank_agent.replay.one_time_codes import ask_for_another
from corebank_agent.replay.pool import PooledSession
from corebank_agent.replay.sealed_steps import SealedSteps
from corebank_agent.screen.snapshot import PASSWORD, Snapshot

# A password can be refused by a page, by an alert, or by the status of a script's request.
SIGNS_OF_REFUSAL = (
    "unexpected_screen", "target_not_found", "unexpected_dialog", "session_expired", "request_failed",
)  # fmt: skip
MOST_CODES = 3  # An application may lock its user out after a few wrong ones.


class SignOn:
    def __init__(self, steps: SealedSteps, pooled: PooledSession) -> None:
        self._steps, self._guarded, self._pooled = steps, steps.guarded, pooled
        self.under_way = False

    def forget_home(self) -> None:
        """The session is no longer in a known state, so it is not used for another run."""
        self._pooled.home = None

    async def enter(self, first: Step | None) -> None:
        """With `first`, a session that is already signed on is used if that step can start on it."""
        pooled, session = self._pooled, self._guarded.session
        if pooled.home and first and await self._return_home(pooled.home, first):
            return
        account = pooled.account
        # Until the password has been accepted once, sessions try it one at a time.
        accepted = account.accepted
        async with nullcontext() if accepted else account.trying:
            account.check()
            self.under_way = True
            if await self._open_entry():
                if accepted and pooled.signed_on:
                    await account.turns.before_signing_on_again(pooled.signed_on)
                async with account.turns.signing_on:
                    account.check()
                    await self._sign_on()
                    pooled.signed_on = account.turns.last_sign_on = time.monotonic()
            self.under_way = False
            account.accepted = True
        pooled.home = session.current()

    async def _return_home(self, home: Snapshot, first: Step) -> bool:
        """Reload the frames that the last run changed, except those that the first step loads anyway."""
        session = self._guarded.session
        addresses = {frame.handle: frame.url for frame in home.frames}
        for frame in session.hide_used(home):
            if frame.name in first.loads and frame.handle != home.frames[0].handle:
                continue
            if not addresses.get(frame.handle, "").startswith(("http", DESKTOP)):
                return False
            await self._guarded.go("enter", addresses[frame.handle], frame.handle, self._steps.runner.ticket)
        snapshot = await self._guarded.look()
        kept = {frame.handle: frame for frame in home.frames if frame.name in first.loads}
        if not self._steps.can_take(first, snapshot):
            return False
        frames = (frame if frame.data else kept.get(frame.handle, frame) for frame in snapshot.frames)
        self._pooled.home = Snapshot(0, tuple(frames))
        return True

    async def _open_entry(self) -> bool:
        """Returns whether the sign-on steps must be taken."""
        capability, session, runner = self._steps.capability, self._guarded.session, self._steps.runner
        url = capability.entrypoint.url_pattern.replace("{base_url}", session.deployment.base_url)
        self._steps.current = "enter"
        if capability.sign_on and runner.ticket.epoch == 1 and (self._pooled.home or self._steps.recoveries):
            await session.forget_storage()  # with what it remembers, a client skips a part of its sign-on
        done = await self._guarded.go("enter", url, ticket=runner.ticket)
        if session.network.password_refused:
            raise self._pooled.account.refused()
        if stop := load_errors.failed_load(Snapshot(0, done.snapshot.frames[:1])):
            raise stop
        steps = capability.sign_on
        may_be_signed_on = self._pooled.home is not None or self._steps.recoveries or runner.ticket.epoch > 1
        # A program that was running is signed on by its user, or by an earlier run.
        may_be_signed_on = may_be_signed_on or session.deployment.attach is not None
        return bool(steps) and (not may_be_signed_on or self._steps.can_take(steps[0], done.snapshot))

    async def _take_the_steps(self) -> None:
        """A person whose one-time code leads back to the code's own screen is asked for another."""
        steps, session = self._steps.capability.sign_on, self._guarded.session
        asked = [(at, name) for at, name in _codes_in(steps) if not session.deployment.has_secret(name)]
        if not asked:
            return await self._steps.take(steps)
        (at, name), complaints, start, complaint = asked[-1], Complaints(self._guarded), 0, ""
        for _ in range(MOST_CODES - 1):
            try:
                return await self._steps.take(steps, start)
            except Stop as stop:
                given = any(each.id == self._steps.current for each in steps[at:])
                refused = given and stop.code in SIGNS_OF_REFUSAL
                if not (refused and self._steps.can_take(steps[at], session.current())):
                    raise
            start, complaint = at, complaints.latest() or complaint  # The same words again are not new.
            self._steps.runner.filled.fields.clear()
            await ask_for_another(name, self._guarded, steps[at].id, complaint)
        return await self._steps.take(steps, start)

    async def _sign_on(self) -> None:
        steps, session, runner = self._steps.capability.sign_on, self._guarded.session, self._steps.runner
        try:
            await self._take_the_steps()
        except Stop as stop:
            passwords = [each for each in runner.filled.fields if each.node.has(PASSWORD)]
            sent = any(each.checked or session.network.sent for each in passwords)
            refused = (sent and load_errors.refuses_sign_on(session.current())) or self._wants_another_code()
            if refused and stop.code in SIGNS_OF_REFUSAL:
                await self._guarded.record_stop(stop, self._steps.current)
                raise self._pooled.account.refused() from None
            raise
        snapshot = session.current()
        wants_password = load_errors.asks_for_password(snapshot) and self._steps.can_take(steps[0], snapshot)
        if wants_password or self._wants_another_code():
            raise self._pooled.account.refused()
        runner.filled.fields.clear()

    def _wants_another_code(self) -> bool:
        """Whether a code that was made from a secret has been sent, and its screen shows again."""
        steps, session = self._steps.capability.sign_on, self._guarded.session
        sent = [
            each.action for each in self._steps.runner.filled.fields if each.checked or session.network.sent
        ]
        return any(
            steps[at].action in sent and self._steps.can_take(steps[at], session.current())
            for at, name in _codes_in(steps)
            if session.deployment.has_secret(name)
        )


def _codes_in(steps: Sequence[Step]) -> list[tuple[int, str]]:
    """The index of each step that types a one-time code, with the name of its secret."""
    values = (getattr(step.action, "value", None) for step in steps)
    return [(at, value.totp) for at, value in enumerate(values) if isinstance(value, CodeRef)]
