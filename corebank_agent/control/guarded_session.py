"""The one way to act. A planner, a replay and a person all call `act`, which checks whose turn it is, asks
the policy, gets any approval, hands the gesture to the surface and records it in the ledger.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from corebank_agent.control.consent import HeldWrite, approval_for, get_consent
from corebank_agent.control.gates import Ask
from corebank_agent.control.lease import Lease, Ticket
from corebank_agent.control.requests import Requests
from corebank_agent.control.run_context import RunContext
from corebank_agent.control.write_path import Approve, WritePath
from corebank_agent.errors import CorebankError, Stop
from corebank_agent.evidence.ledger import Ledger
from corebank_agent.screen.snapshot import DISABLED, READONLY, Snapshot
from corebank_agent.surface.calls import each_call
from corebank_agent.surface.gestures import Gesture
from corebank_agent.surface.protocol import Aimed, Events, ScreenChanged, Surface
from corebank_agent.surface.requests import Blocked, origin_of

# A page can cause any number of requests and reports. This many of each are recorded for one action.
MOST_RECORDED = 100

FindSensitive = Callable[[Snapshot], Iterable[tuple[str, str]]]
"""Lists the texts on a screen that must stay out of the evidence, each with the name that replaces it."""


class JustApproved(ScreenChanged):
    """Getting the gesture's approval or code took time, so the caller must look at the screen again."""


@dataclass
class Done:
    """The result of a gesture. `loaded` names the frames that show a new document."""

    snapshot: Snapshot
    events: Events
    text: str | None = field(repr=False)
    sent: list[str]
    loaded: list[str]
    dialogs: list[tuple[str, str]]

    @property
    def alerts(self) -> list[str]:
        return [text for kind, text in self.dialogs if kind == "alert"]


class GuardedSession:
    def __init__(
        self,
        session: Surface,
        ledger: Ledger,
        context: RunContext,
        requests: Requests | None = None,
        find_sensitive: FindSensitive = lambda _: (),
        actor: str = "automation",
    ) -> None:
        if context.policy.allowed_origins and not session.guarantees.holds_requests:
            found = "a kind of application whose requests cannot be seen"
            raise Stop("policy_denied", "to enforce `allowed_origins`", found)
        self.session = session
        self.ledger = ledger
        self.context = context
        self.lease = Lease(ledger, actor, lambda owner: session.set_quiet(owner == "nobody"))
        self.writes = WritePath(session, ledger, context, requests or Requests())
        self.cancelled = False
        self.untyped_code: str | None = None
        """A one-time code that was taken for the next gesture, and outlives a change of the screen."""
        self._find_sensitive = find_sensitive
        self._approved: set[str] = set()
        self._stored: tuple[Snapshot | None, str] = (None, "")
        self._unexpected: list[tuple[str, str]] = []
        self._stops = 0
        self._turn = asyncio.Lock()
        session.start_run()
        session.take_events()

    @property
    def wrote(self) -> bool:
        """Whether one of the run's own writes may have reached the application."""
        return bool(self.writes.of_task)

    def cancel(self) -> None:
        """End the run before its next action."""
        self.cancelled = True

    def redact_sensitive(self, snapshot: Snapshot) -> None:
        for text, name in self._find_sensitive(snapshot):
            self.ledger.redactor.add(text, name)

    def store(self, snapshot: Snapshot) -> str:
        """Put a snapshot into the evidence, once, and give its reference."""
        if snapshot is not self._stored[0]:
            self.redact_sensitive(snapshot)
            self._stored = (snapshot, self.ledger.snapshot(snapshot.stored()))
        return self._stored[1]

    def row(self, kind: str, **fields: Any) -> None:
        ticket = self.lease.ticket
        self.ledger.row(kind, actor=ticket.actor, epoch=ticket.epoch, **fields)

    async def look(self) -> Snapshot:
        return await self.session.settle(self.context.timeout)

    async def picture(self) -> bytes | None:
        """The screen as a PNG, with secrets and personal data painted over."""
        if self.session.crashed or not self.session.guarantees.masks_pictures:
            return None
        self.redact_sensitive(self.session.current())
        taking = asyncio.ensure_future(self.session.picture(self.ledger.redactor.hides))
        await asyncio.wait([taking], timeout=3)  # a page that is loading may not answer
        return taking.result() if taking.done() else None

    async def record_stop(self, stop: Stop, step: str | None) -> None:
        snapshot, picture = self.store(self.session.current()), await self.picture()
        self._stops += 1
        name = self.ledger.file(f"stop-{self._stops}.png", picture) if picture else None
        about = {"code": stop.code, "wanted": stop.wanted, "found": stop.found}
        self.row("stop", step=step, **about, snapshot=snapshot, screenshot=name)

    async def act(self, gesture: Gesture, ticket: Ticket) -> Done:
        """Raises `ScreenChanged`, with nothing sent, if the gesture was chosen on an earlier screen."""
        self._check_turn(ticket)
        self._check_usable(gesture)
        if not self.wrote:  # a write is seen to its end
            self.ledger.check_size()
        typed = gesture.text if gesture.kind == "type" and not (gesture.secret or gesture.continues) else None
        policy = self.context.policy
        decision = policy.decide(
            self.context.event("before_action", ticket.actor, typed, gesture), self.ledger, ticket.epoch
        )
        if typed is not None:
            gesture = replace(gesture, text=decision.value)
        writes = gesture.risk == "irreversible"
        approve = await self._consent(gesture, decision.ask, ticket) if decision.ask else None
        async with self._turn:
            aim = await self.session.aim(gesture)
            if writes:
                await self.writes.prepare(approve)
                await self.context.supervisor.before_write()
            self._check_turn(ticket)
            self.writes.begin(gesture, ticket)
            if writes:
                self.writes.open(gesture, ticket, approve)
            dispatched = self._dispatch(gesture, aim, ticket)
        done = await dispatched
        event = self.context.event("after_action", ticket.actor, None, gesture)
        policy.decide(event, self.ledger, ticket.epoch)
        return done

    async def go(self, step: str, url: str, frame: str | None = None, ticket: Ticket | None = None) -> Done:
        """Load an address in the main window, or in the frame with this handle."""
        return await self.act(Gesture("go", step, text=url, into=frame), ticket or self.lease.ticket)

    def _check_turn(self, ticket: Ticket) -> None:
        if self.cancelled and not self.wrote:
            raise CorebankError("cancelled", "The run was cancelled.")
        self.lease.check(ticket)

    def _check_usable(self, gesture: Gesture) -> None:
        node = gesture.node
        if node is None or gesture.raw:
            return
        types = gesture.kind == "type" and gesture.manner != "open"
        if node.has(DISABLED) or (types and node.has(READONLY)):
            raise Stop("target_disabled", f'to use the {node.role} "{gesture.control}"', "it disabled")
        if gesture.secret and origin_of(node.frame.url) not in self.session.network.own_origins:
            found = f"a field of {origin_of(node.frame.url)}"
            advice = "If users sign on there, name it as the deployment's `identity_provider`."
            raise Stop("policy_denied", "to type a secret into the application", found, advice)

    async def _consent(self, gesture: Gesture, ask: Ask, ticket: Ticket) -> Approve | None:
        """Ask for approval now or, if the write's request can be held, return a function that asks then."""
        context, writes = self.context, gesture.risk == "irreversible"
        approval = approval_for(gesture, ask, context)
        halt = context.dry_run and writes
        if approval.digest in self._approved and not halt:
            return None
        if context.supervisor.wants_pictures and not halt:
            approval = replace(approval, picture=await self.picture())

        async def approve(sent: HeldWrite | None) -> None:
            try:
                await get_consent(approval, sent, halt, context, self.ledger, ticket)
            except Stop as stop:
                if not any(each.step != gesture.step for each in self.writes.of_task):
                    raise
                note = stop.advice if stop.code == "approval_declined" else ""
                advice = f"{note} That was not sent, but an earlier write of this run was.".strip()
                raise Stop(stop.code, stop.wanted, stop.found, advice) from None
            self._check_turn(ticket)

        if writes and self.writes.can_hold(gesture):
            return approve
        await approve(None)
        # The caller looks again, and a screen that has changed meanwhile is asked about again.
        self._approved.add(approval.digest)
        if gesture.raw is None:
            raise JustApproved(gesture.step)
        return None

    async def _settled(self) -> Snapshot:
        """The time that a person takes to approve a held request does not count against the deadline."""
        while True:
            try:
                snapshot = await self.look()
            except Stop as stop:
                if stop.code != "timeout" or not await self.writes.waited():
                    raise
            else:
                if not await self.writes.waited():
                    return snapshot

    def _dispatch(self, gesture: Gesture, aim: Aimed, ticket: Ticket) -> asyncio.Future[Done]:
        """Sends without yielding first, so no other owner comes between the lease check and the input."""
        session, network = self.session, self.session.network
        about: dict[str, Any] = {**vars(ticket), "step": gesture.step, "action": gesture.kind}
        point = aim.point
        where: dict[str, Any] = {"x": round(point[0]), "y": round(point[1])} if point else {}
        key: dict[str, Any] = {"key": gesture.text} if gesture.kind == "press" else {}
        self.ledger.row("started", **about, control=gesture.control, risk=gesture.risk, **where, **key)
        network.sent, self.untyped_code = [], None
        dialogs: list[tuple[str, str]] = []

        async def answer(kind: str, text: str) -> str | None:
            expected, reply = gesture.dialogs(kind, text)
            (dialogs if expected else self._unexpected).append((kind, text))
            self.ledger.row("dialog", **about, dialog=kind, text=text, accepted=reply is not None)
            return reply

        async def finish(before: Snapshot) -> Done:
            try:
                snapshot = await self._settled()
            finally:
                if unsent := await self.writes.close():
                    # What the page made of a request that was held back is of no interest.
                    self._discard_events(unsent)
                    raise unsent
            old = {frame.document for frame in before.frames}
            loaded = [frame.name for frame in snapshot.frames if frame.document not in old]
            events = session.take_events()
            if snapshot is not before:
                self.ledger.row("changed", **about, loaded=loaded, sent=network.sent)
            for entry in events.activity[:MOST_RECORDED]:
                self.ledger.row("activity", **about, entry=entry)
            self.ledger.row("done", **about)
            self.check_events(events)
            return Done(snapshot, events, gesture.text, network.sent, loaded, dialogs)

        if not ticket.is_person:
            session.on_dialog = answer
        aim.send()
        return asyncio.ensure_future(finish(session.current()))

    def _discard_events(self, unsent: Exception) -> None:
        if isinstance(unsent, Stop) and unsent.code == "write_not_sent":
            self.check_events(self.session.take_events())  # a dialog or a missed click says more of the cause
        self.session.take_events()
        self.session.network.blocked.clear()
        self._unexpected.clear()

    def check_events(self, events: Events | None = None) -> None:
        """Stop for what happened off the screen: a request held back, a dialog, a click that missed."""
        network = self.session.network
        blocked, network.blocked = network.blocked, []
        unexpected, self._unexpected = self._unexpected, []
        for each in blocked[:MOST_RECORDED]:
            self.row("gate", moment="before_action", rule=each.why, verdict="deny", reason=each.request)
        for each in blocked:
            # A poll that is new is held back too, but no step sent it, so no step has failed.
            if each.why != "unexpected_request" or not network.polls.issuperset(each_call(each.request)):
                raise _stop_for(each)
        if unexpected:
            kind, text = unexpected[0]
            raise Stop("unexpected_dialog", "no dialog but those declared", f'{kind} "{text}"')
        if events and events.missed_click:
            raise Stop("target_moved", "the click to land on its target", "that the page moved")


def _stop_for(blocked: Blocked) -> Stop:
    if blocked.why == "origin":
        return Stop("origin_not_allowed", "to stay within the application", blocked.request)
    if blocked.why == "repeated_write":
        return Stop(blocked.why, "the write to be sent once", blocked.request)
    return Stop(blocked.why, "only the requests seen at discovery", blocked.request)
