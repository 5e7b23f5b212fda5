"""The one way to write, for discovery, replay and a person: hold, check, approve, journal, send once, settle.

Every request that the surface holds is ruled on here.
"""

from __future__ import annotations

import asyncio
import re
from collections.abc import Awaitable, Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from corebank_agent.capability.shortcuts import only_moves
from corebank_agent.control.consent import HeldWrite
from corebank_agent.control.identity import identity
from corebank_agent.control.lease import Ticket
from corebank_agent.control.requests import ByPerson, Requests, payload_of
from corebank_agent.control.run_context import RunContext
from corebank_agent.errors import CorebankError, Stop
from corebank_agent.evidence.ledger import Ledger
from corebank_agent.screen.carried import RequestInputs
from corebank_agent.screen.places import is_notice
from corebank_agent.screen.snapshot import GUESSED_ROLE
from corebank_agent.surface.gestures import Gesture
from corebank_agent.surface.protocol import Surface
from corebank_agent.surface.requests import Held, Ruling

Effect = Literal["none", "verified", "refused", "unknown"]
Approve = Callable[[HeldWrite | None], Awaitable[None]]
# A GET waits this long for the write's own request, which is the one that the approver should see.
WAIT_FOR_THE_WRITE_SECONDS = 0.3
_EDITS = re.compile(r"(Control\+|Shift\+)*(Backspace|Delete|Home|End|Arrow\w+)|Control\+[avxz]")


@dataclass
class Write:
    """`of_task` is False for a request that a person sent by hand and that is not the capability's write."""

    step: str
    by: str
    request: str | None = None
    effect: Effect = "unknown"
    verified_by: str | None = None
    of_task: bool = True

    def reported(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "of_task"}


@dataclass
class _OpenWrite:
    """A write, from its click until the screen has settled. `approve` is set if it still needs approval."""

    gesture: Gesture
    ticket: Ticket
    approve: Approve | None = None
    automated: bool = True
    write: Write | None = None
    failure: Exception | None = None
    asked: bool = False
    url: str = field(default="", repr=False)
    released: asyncio.Event = field(default_factory=asyncio.Event)


class WritePath:
    def __init__(self, surface: Surface, ledger: Ledger, context: RunContext, requests: Requests) -> None:
        self.requests = requests
        self.made: list[Write] = []
        self.note: dict[str, Any] = {}
        """Stored with each intent, for whoever must settle the write after a crash."""
        self.may_not_write: set[str] = set()
        self._network, self._ledger, self._context = surface.network, ledger, context
        self._holds_requests = surface.guarantees.holds_requests
        self._acting: tuple[Gesture, Ticket] | None = None
        self._attempt: _OpenWrite | None = None
        self._refusal: Stop | CorebankError | None = None
        self._blocking_all = False
        self._deciding = asyncio.Lock()
        surface.network.start_run(self._rule)

    @property
    def of_task(self) -> list[Write]:
        return [each for each in self.made if each.of_task]

    @property
    def under_way(self) -> bool:
        return self._attempt is not None

    @property
    def effect(self) -> Effect:
        """The effect of the whole run. A later refusal never hides a write that was made."""
        effects = {each.effect for each in self.of_task or self.made}
        order: tuple[Effect, ...] = ("unknown", "verified", "refused")
        return next((each for each in order if each in effects), "none")

    def can_hold(self, gesture: Gesture) -> bool:
        """Whether this write can be approved once its request is held, rather than before its click."""
        return self._holds_requests and self.requests.can_hold(gesture)

    @contextmanager
    def judging_by(self, requests: Requests) -> Iterator[None]:
        usual, self.requests = self.requests, requests
        try:
            yield
        finally:
            self.requests = usual

    def settle(self, effect: Effect, verified_by: str | None = None) -> None:
        """Set the latest write's effect. Verifying it also verifies the unknown writes that led up to it."""
        for each in reversed(self.of_task):
            if each.effect != "unknown":
                break
            each.effect, each.verified_by = effect, verified_by
            self._ledger.row("effect", actor=each.by, step=each.step, effect=effect, verified_by=verified_by)
            if effect != "verified":
                break

    def forget(self, steps: Collection[str]) -> None:
        """Drop the writes of these steps, which have turned out not to change anything."""
        for each in [each for each in self.made if each.step in steps]:
            self._remove(each)

    def assume_made(self, step: str, ticket: Ticket) -> None:
        """Record a write that the application seems to have made early, so that its key cannot run again."""
        if self._context.writes and not self._context.dry_run:
            self._intend(step)
            self._record(Write(step, ticket.actor), ticket)

    def begin(self, gesture: Gesture, ticket: Ticket) -> None:
        """Attribute the requests that follow to this gesture."""
        if self._blocking_all:
            self._network.blocked.clear()
        self._acting, self._blocking_all = (gesture, ticket), False
        if not ticket.is_person:
            self._attempt = None
        if not gesture.continues:
            self.requests.begin(gesture)
        if ticket.is_person and gesture.raw and not self._holds_requests and _may_commit(gesture):
            self._by_hand(gesture, ticket)

    async def prepare(self, approve: Approve | None) -> None:
        """Before a click that is not approved yet, hold every request, including images and scripts."""
        if approve:
            await self._network.hold_everything(True)

    def open(self, gesture: Gesture, ticket: Ticket, approve: Approve | None) -> None:
        """Call just before the write's click. From here on, nothing may send this write again."""
        context = self._context
        if not context.writes:
            found = f"that {gesture.step} is irreversible"
            raise Stop("unexpected_write", "no write in this run", found)
        attempt = _OpenWrite(gesture, ticket, approve)
        if not context.dry_run:
            self._intend(gesture.step)
        self._network.begin_write()
        self._attempt = attempt
        if not self.can_hold(gesture):
            self._release(attempt)

    async def waited(self) -> bool:
        """Whether a person was asked since the last call. If they have not answered yet, wait for them."""
        async with self._deciding:
            attempt = self._attempt
            if attempt and attempt.asked:
                attempt.asked = False
                return True
        return False

    async def close(self) -> Exception | None:
        """Call once the screen has settled or timed out. Returns the reason if the write was not sent."""
        attempt, self._attempt = self._attempt, None
        refusal, self._refusal = self._refusal, None
        if attempt is None:
            return refusal
        write, holdable = attempt.write, self.can_hold(attempt.gesture)
        # If the write's request was held back, a GET that came before it does not count as the write.
        held_back = attempt.failure and write and (write.request or "GET ").startswith("GET ")
        lost = (
            write and write.request and not self._network.write_left and (holdable or not attempt.automated)
        )
        if write and (held_back or lost):
            self._remove(write)
        if write not in self.made and not attempt.failure:
            why = (attempt.url and self._network.connection_error(attempt.url)) or "it did not answer"
            found = (
                f"that the application was not reached: {why}" if write else "that the page sent no request"
            )
            attempt.failure = Stop("write_not_sent", "to send the write", found, outage=why if write else "")
        if write not in self.made:
            self._blocking_all = True  # a page that tries again later is not approved either
            if not self.made and (intents := self._context.intents) and not self._context.dry_run:
                intents.withdraw()
        attempt.released.set()
        if attempt.approve and not self._blocking_all:
            await self._network.hold_everything(False)
        return attempt.failure or refusal

    async def _rule(self, request: Held) -> Ruling:
        if self._attempt and self._attempt.automated and not self.requests.is_beside_the_write(request):
            return await self._rule_during_write(self._attempt, request)
        gesture, ticket = self._acting or (None, None)
        try:
            if self._blocking_all:
                return "block"
            if gesture and ticket and ticket.is_person:
                return self._by_person(request, gesture, ticket)
            return "pass" if self.requests.is_harmless(request, gesture) else "block"
        except (Stop, CorebankError) as refusal:
            self._refusal = refusal
            return "block"

    async def _rule_during_write(self, attempt: _OpenWrite, request: Held) -> Ruling:
        if request.is_read and attempt.write is None:
            with suppress(TimeoutError):
                await asyncio.wait_for(attempt.released.wait(), WAIT_FOR_THE_WRITE_SECONDS)
        async with self._deciding:
            if attempt.failure or (attempt is not self._attempt and attempt.write not in self.made):
                return "block"
            try:
                if not request.redirected and request.kind != "resource":
                    self.requests.check(request, attempt.gesture)
                if attempt.write is None:
                    await self._approve(attempt, request)
                    if attempt is not self._attempt:
                        return "block"
                    self._release(attempt)
            except Exception as failure:  # noqa: BLE001 - raised again by the action that waits for this
                attempt.failure = failure
                attempt.released.set()
                return "block"
        assert attempt.write is not None
        if request.kind == "resource":
            return "pass"
        named = attempt.write.request
        if named is None or (named.startswith("GET ") and not request.is_read):
            attempt.write.request, attempt.url = request.named, request.url
        return "write"

    async def _approve(self, attempt: _OpenWrite, request: Held) -> None:
        if attempt.approve:
            sent = HeldWrite(request.named, self._shown(request, attempt.gesture))
            attempt.asked = True
            await attempt.approve(None if request.is_read and request.kind != "page" else sent)

    def _by_person(self, request: Held, gesture: Gesture, ticket: Ticket) -> Ruling:
        """A person may send anything that the policy allows. Sending it by hand counts as one approval."""
        found = self.requests.by_person(request, gesture)
        sending = self._attempt.write if self._attempt else None
        if found is None or (sending and found.step == sending.step):
            return "write" if sending and request.kind != "resource" else "pass"
        self._admit(found, gesture, ticket, request.named, request.url, self._shown(request, gesture))
        return "write"

    def _by_hand(self, gesture: Gesture, ticket: Ticket) -> None:
        """With no request to hold, a person's write is known only by the screen that it is made on."""
        said = (
            f"the key {gesture.text}"
            if gesture.kind == "press"
            else f'the click on "{gesture.control or ""}"'
        )
        if step := self.requests.by_hand(gesture, [each.step for each in self.made]):
            self._admit(ByPerson(step), gesture, ticket, said, "", {})
        elif self._context.policy.limits_amounts and not (gesture.frame and is_notice(gesture.frame)):
            found = f"that {said} may send an amount, which cannot be seen on this kind of application"
            raise Stop(
                "policy_denied", "to enforce the policy's limits on amounts", found, "It was not sent."
            )

    def _admit(
        self, found: ByPerson, gesture: Gesture, ticket: Ticket, named: str, url: str, sent: dict[str, str]
    ) -> None:
        """Journal a person's write, or raise `Stop` if it may not be made."""
        context, wanted = self._context, f"to let {named} go"
        if context.dry_run or context.intents is None:
            why = "that this is a dry run" if context.dry_run else "that this run may not write"
            raise Stop("unexpected_write", wanted, why)
        if found.step and any(each.step == found.step for each in self.made):
            raise Stop("repeated_write", wanted, "that this run has sent it already")
        advice = "It was stopped before it left."
        if found.step and identity(ticket.actor) in map(identity, self.may_not_write):
            why = "that you asked for this run, so someone else must approve its write"
            raise Stop("approval_required", wanted, why, advice)
        gesture = replace(gesture, risk="irreversible", step=found.step or gesture.step)
        event = context.event("before_action", ticket.actor, None, gesture)
        if not found.step:
            event = replace(event, capability=found.capability or event.capability, amounts=found.amounts)
        ask = context.policy.decide(event, self._ledger, ticket.epoch).ask
        if ask and ask.approvers > 1:
            why = f"that the policy wants {ask.approvers} approvers, and you are one"
            raise Stop("approval_required", wanted, why, advice)
        self._intend(gesture.step)
        self._network.begin_write()
        self._attempt = attempt = _OpenWrite(gesture, ticket, automated=False, url=url)
        attempt.write = Write(gesture.step, ticket.actor, named, of_task=found.step is not None)
        self._record(attempt.write, ticket, sent=sent)

    def _shown(self, request: Held, gesture: Gesture) -> dict[str, str]:
        return RequestInputs(self._context.bindings).shown(payload_of(request, gesture))

    def _release(self, attempt: _OpenWrite) -> None:
        write = Write(attempt.gesture.step, attempt.ticket.actor)
        self._record(write, attempt.ticket)
        attempt.write = write
        attempt.released.set()

    def _intend(self, step: str) -> None:
        intents = self._context.intents
        assert intents is not None
        self._ledger.sync()
        intents.intent(step, self.note | {"writes": [each.reported() for each in self.made]})

    def _record(self, write: Write, ticket: Ticket, **more: Any) -> None:
        self._ledger.row("intent", actor=ticket.actor, epoch=ticket.epoch, step=write.step, **more)
        self._ledger.sync()
        self.made.append(write)

    def _remove(self, write: Write) -> None:
        self.made.remove(write)
        self._ledger.row("effect", actor=write.by, step=write.step, effect="none")


def _may_commit(gesture: Gesture) -> bool:
    """Whether it uses a button, or is a key that does more than move about or edit a field."""
    node, key = gesture.node, gesture.text or ""
    on_a_button = node is None or (node.role == "button" and not node.has(GUESSED_ROLE))
    if gesture.kind == "type":
        return node is not None and on_a_button  # a space presses it
    if gesture.kind == "press":
        edits = node is not None and node.role == "textbox" and _EDITS.fullmatch(key) is not None
        return not (edits or only_moves(key) or key == "Control+c")
    return gesture.kind == "click" and on_a_button
