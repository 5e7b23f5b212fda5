"""Works out what a stop really means, and applies the capability's rule for it, if there is one."""

from __future__ import annotations

from corebank_agent.errors import Stop, code_info
from corebank_agent.replay import load_errors
from corebank_agent.replay.request_patterns import matcher
from corebank_agent.replay.sealed_steps import SealedSteps
from corebank_agent.replay.sign_on import SignOn
from corebank_agent.screen.snapshot import Snapshot


class Recoverer:
    def __init__(self, steps: SealedSteps, sign_on: SignOn) -> None:
        self._steps, self._sign_on = steps, sign_on
        self._capability, self._guarded = steps.capability, steps.guarded

    def diagnose(self, stop: Stop) -> Stop:
        """A wrong screen may be an expired session, or a write that an earlier step made."""
        if stop.code == "unexpected_request" and self._is_signed_on_again(stop.found):
            return Stop("session_expired", stop.wanted, "a new sign-on by the identity provider")
        if not (code_info(stop.code).wrong_screen or stop.code == "request_failed"):
            return stop
        snapshot = self._guarded.session.current()
        if self._written_early(snapshot):
            self._guarded.writes.assume_made(self._steps.current or "", self._steps.runner.ticket)
            found = "the screen that follows the write"
            return Stop("effect_unconfirmed", stop.wanted, found, "An earlier step may have made it.")
        signed_on = self._capability.sign_on and not self._sign_on.under_way
        if signed_on and load_errors.asks_for_password(snapshot):
            return Stop("session_expired", stop.wanted, "a request to sign on again")
        return stop

    async def recover(self, stop: Stop) -> None:
        """Returns if the caller may start over, because a rule covers this stop and has attempts left."""
        stop = self.diagnose(stop)
        rule = next((each for each in self._capability.recovery if each.when == stop.code), None)
        if rule is None or self._guarded.wrote:
            raise stop
        await self._steps.count_recovery(rule, stop.found)
        self._steps.runner.filled.fields.clear()
        self._steps.outputs.clear()
        if rule.when == "session_expired":
            self._sign_on.forget_home()
            await self._guarded.session.sign_off()

    def _is_signed_on_again(self, request: str) -> bool:
        """A provider that still knows the user shows no form, and posts its answer straight back."""
        at_sign_on = matcher(each for step in self._capability.sign_on for each in step.sends)
        elsewhere = self._guarded.session.deployment.identity_provider
        return bool(elsewhere) and not self._sign_on.under_way and at_sign_on(request)

    def _written_early(self, snapshot: Snapshot) -> bool:
        """Whether a step that used to lead to a review has led to the write's confirmation instead."""
        steps, mismatch = self._capability.steps, self._steps.checks.mismatch
        reviewing = any(step.id == self._steps.current and step.risk == "elevated" for step in steps)
        return (reviewing and not self._guarded.wrote) and any(
            step.risk == "irreversible" and step.expect and not mismatch(step.expect, snapshot)
            for step in steps
        )
