"""The one way to act: lease, gates, dispatch, ledger. Planner, replayer and person all come through `act`."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any

from corebank_agent.browser import hands
from corebank_agent.browser.held import Held, Ruling
from corebank_agent.browser.session import Happenings, Session
from corebank_agent.browser.traffic import Blocked, origin_of
from corebank_agent.browser.windows import Gone
from corebank_agent.control.consent import WouldSend, approval_for
from corebank_agent.control.gates import Ask, GateEvent, Moment
from corebank_agent.control.gestures import Gesture, send, take_aim
from corebank_agent.control.lease import Lease, Ticket
from corebank_agent.control.policy import Policy
from corebank_agent.control.supervisor import Supervisor
from corebank_agent.errors import CorebankError, Stop
from corebank_agent.evidence.ledger import Ledger
from corebank_agent.screen.snapshot import DISABLED, READONLY, Snapshot
from corebank_agent.screen.templates import Bindings

DOWNLOAD_EVENT_SECONDS = 1.0


@dataclass(frozen=True)
class Mandate:
    """What a run acts for, and under which rules."""

    capability: str
    content_hash: str
    bindings: Bindings
    policy: Policy
    supervisor: Supervisor
    timeout: float
    record_intent: Callable[[str], None] | None = None
    dry_run: bool = False


@dataclass
class Done:
    """What came of a gesture."""

    snapshot: Snapshot
    happenings: Happenings
    text: str | None = field(repr=False)
    sent: list[str]
    loaded: list[str]
    dialogs: list[tuple[str, str]]
    reply: Any = None

    @property
    def alerts(self) -> list[str]:
        return [text for kind, text in self.dialogs if kind == "alert"]


class Operator:
    def __init__(self, session: Session, ledger: Ledger, mandate: Mandate, actor: str = "automation") -> None:
        self.session = session
        self.ledger = ledger
        self.mandate = mandate
        self.lease = Lease(ledger, actor)
        self.wrote = False
        self.cancelled = False
        self.just_approved = False
        self.may_send: Callable[[str], bool] = lambda _: False
        self.is_the_write: Callable[[str, str | None], bool] = lambda request, control: False
        self.may_not_write: set[str] = set()
        self.on_snapshot: Callable[[Snapshot], None] = lambda _: None
        self._approved: set[str] = set()
        self._stored: tuple[Snapshot | None, str] = (None, "")
        self._unexpected: list[tuple[str, str]] = []
        self._turn = asyncio.Lock()
        self.writing = False
        self._may_send = self.may_send
        session.traffic.guard = self._rule
        session.traffic.forget_writes()
        session.traffic.blocked.clear()
        session.happenings()

    async def _rule(self, request: Held) -> Ruling:
        if not (self.writing or request.only_asks or self._may_send(request.named)):
            return "block"
        return "write" if self.writing else "pass"

    def cancel(self) -> None:
        """End the run before its next action."""
        self.cancelled = True

    def store(self, snapshot: Snapshot) -> str:
        """Put a snapshot into the evidence, once, and give its reference."""
        if snapshot is not self._stored[0]:
            self.on_snapshot(snapshot)
            self._stored = (snapshot, self.ledger.snapshot(snapshot.stored()))
        return self._stored[1]

    def row(self, kind: str, **fields: Any) -> None:
        ticket = self.lease.ticket
        self.ledger.row(kind, actor=ticket.actor, epoch=ticket.epoch, **fields)

    async def look(self) -> Snapshot:
        return await self.session.settle(self.mandate.timeout)

    async def picture(self) -> bytes | None:
        """The screen as a PNG, with secrets and personal data painted over."""
        self.on_snapshot(self.session.current())
        taking = asyncio.ensure_future(hands.picture(self.session, self.ledger.redactor.hides))
        await asyncio.wait([taking], timeout=3)  # a page that is still loading may not answer
        return taking.result() if taking.done() else None

    def event(
        self, moment: Moment, actor: str, value: Any = None, gesture: Gesture | None = None
    ) -> GateEvent:
        bindings = self.mandate.bindings
        money = [name for name in bindings.inputs if bindings.specs[name].type == "money"]
        amounts = {name: Decimal(bindings.inputs[name]) for name in money}
        event = GateEvent(
            moment, self.mandate.capability.partition("@")[0], actor, bindings.inputs, value, amounts=amounts
        )
        if gesture is None:
            return event
        url = gesture.frame.url if gesture.frame else gesture.text if gesture.kind == "go" else None
        return replace(
            event, step=gesture.step, action=gesture.kind, control=gesture.control, risk=gesture.risk, url=url
        )

    async def act(self, gesture: Gesture, ticket: Ticket) -> Done:
        """Raises `Gone`, with nothing sent, if the screen has changed since the gesture was chosen."""
        self.just_approved = False
        self._check_turn(ticket)
        self._check_usable(gesture)
        typed = gesture.text if gesture.kind == "type" and not gesture.secret else None
        policy = self.mandate.policy
        decision = policy.decide(
            self.event("before_action", ticket.actor, typed, gesture), self.ledger, ticket.epoch
        )
        if typed is not None:
            gesture = replace(gesture, text=decision.value)
        if decision.ask:
            await self._get_consent(gesture, decision.ask)
        async with self._turn:
            aim = await take_aim(self.session, gesture)
            if gesture.risk == "irreversible":
                await self.mandate.supervisor.before_write()
            self._check_turn(ticket)
            if gesture.risk == "irreversible":
                self._intend(gesture.step)
            dispatched = self._dispatch(gesture, aim, ticket)
        done = await dispatched
        policy.decide(self.event("after_action", ticket.actor, None, gesture), self.ledger, ticket.epoch)
        return done

    def _check_turn(self, ticket: Ticket) -> None:
        if self.cancelled and not self.wrote:
            raise CorebankError("cancelled", "The run was cancelled.")
        self.lease.check(ticket)

    def _check_usable(self, gesture: Gesture) -> None:
        node = gesture.node
        if node is None or gesture.raw:
            return
        if node.has(DISABLED) or (gesture.kind == "type" and node.has(READONLY)):
            raise Stop("target_disabled", f'to use the {node.role} "{gesture.control}"', "it disabled")
        if gesture.secret and origin_of(node.frame.url) not in self.session.traffic.own_origins:
            found = f"a field of {origin_of(node.frame.url)}"
            raise Stop(
                "policy_denied",
                "to type a secret into the application",
                found,
                "List it in `allowed_origins`.",
            )

    async def _get_consent(self, gesture: Gesture, ask: Ask) -> None:
        mandate = self.mandate
        approval = approval_for(
            gesture, ask, mandate.capability, mandate.content_hash, mandate.bindings.inputs
        )
        if approval.digest in self._approved:
            return
        if mandate.dry_run and gesture.risk == "irreversible":
            raise WouldSend(approval)
        if mandate.supervisor.wants_pictures:
            approval = replace(approval, picture=await self.picture())
        consent = await mandate.supervisor.approve(approval)
        enough = len(set(consent.by)) >= ask.approvers
        answer = consent.answer if enough or consent.answer != "approved" else "pending"
        said = {"answer": answer, "by": list(consent.by), "note": consent.note, "digest": approval.digest}
        self.row("approval", step=gesture.step, action=approval.action, shown=approval.shown, **said)
        if answer == "declined":
            raise Stop("approval_declined", f"consent to {approval.action}", "it declined", consent.note)
        if answer == "pending":
            people = "an approval" if ask.approvers == 1 else f"{ask.approvers} different approvers"
            advice = "Nothing was sent. Run it again at a terminal, or with --yes, to approve it."
            raise Stop(
                "approval_required",
                f"{people} to {approval.action}",
                "none yet" if enough or not consent.by else "one",
                advice,
            )
        # The caller looks again, and a screen that has changed meanwhile is asked about again.
        self._approved.add(approval.digest)
        self.just_approved = True
        if gesture.raw is None:
            raise Gone(gesture.step)

    def _intend(self, step: str) -> None:
        """From here on, nothing may send this write again."""
        if self.mandate.record_intent is None:
            raise Stop(
                "unexpected_write",
                "no write in this run",
                f"that {step} is irreversible",
                "Nothing was sent.",
            )
        self.ledger.sync()
        self.mandate.record_intent(step)
        self.wrote = self.writing = True
        self.row("intent", step=step)
        self.ledger.sync()

    def count_as_written(self, step: str) -> None:
        """The application seems to have made the write by itself. Its key must not run again."""
        if self.mandate.record_intent:
            self._intend(step)
            self.writing = False

    def _let_person_send(self, gesture: Gesture, ticket: Ticket) -> Callable[[str], bool]:
        """A person may send anything. The capability's write is journaled and sent once like ours."""

        def may_send(request: str) -> bool:
            if not self.is_the_write(request, gesture.control):
                return True
            if self.wrote or self.mandate.dry_run or ticket.actor in self.may_not_write:
                return False
            try:
                # The person's own hand is one approval. It does not stand in for a second.
                event = self.event("before_action", ticket.actor, None, replace(gesture, risk="irreversible"))
                ask = self.mandate.policy.decide(event, self.ledger, ticket.epoch).ask
                if ask and ask.approvers > 1:
                    return False
                self._intend(gesture.step)
            except (Stop, CorebankError):
                return False
            return True

        return may_send

    def _dispatch(self, gesture: Gesture, aim: hands.Aim | None, ticket: Ticket) -> asyncio.Future[Done]:
        """Sends without yielding first, so no other owner comes between the lease check and the input."""
        session, traffic = self.session, self.session.traffic
        about: dict[str, Any] = {
            "actor": ticket.actor,
            "epoch": ticket.epoch,
            "step": gesture.step,
            "action": gesture.kind,
        }
        point = (aim.x, aim.y) if aim else gesture.at
        where: dict[str, Any] = {"x": round(point[0]), "y": round(point[1])} if point else {}
        key: dict[str, Any] = {"key": gesture.text} if gesture.kind == "press" else {}
        self.ledger.row("started", **about, control=gesture.control, risk=gesture.risk, **where, **key)
        by_person = ticket.actor.startswith("person:")
        self._may_send = self._let_person_send(gesture, ticket) if by_person else self.may_send
        traffic.sent = []
        dialogs: list[tuple[str, str]] = []
        replies: list[Any] = []

        async def answer(kind: str, text: str) -> str | None:
            expected, reply = gesture.dialogs(kind, text)
            (dialogs if expected else self._unexpected).append((kind, text))
            self.ledger.row("dialog", **about, dialog=kind, text=text, accepted=reply is not None)
            return reply

        async def sending() -> None:
            replies.append(await send(session, gesture, aim))

        async def finish(before: Snapshot, abandoned: int) -> Done:
            try:
                snapshot = await self.look()
                if not by_person and sum(window.abandoned_loads for window in session.windows) > abandoned:
                    session.expect_download(DOWNLOAD_EVENT_SECONDS)
                    snapshot = await self.look()
            finally:
                self.writing = False
            old = {frame.document for frame in before.frames}
            loaded = [frame.name for frame in snapshot.frames if frame.document not in old]
            happenings = session.happenings()
            if snapshot is not before:
                self.ledger.row("changed", **about, loaded=loaded, sent=traffic.sent)
            for entry in happenings.activity:
                self.ledger.row("activity", **about, entry=entry)
            self.ledger.row("done", **about)
            self.check_quiet(happenings)
            return Done(
                snapshot,
                happenings,
                gesture.text,
                traffic.sent,
                loaded,
                dialogs,
                replies[0] if replies else None,
            )

        if not by_person:
            session.on_dialog = answer
        session.spawn(sending(), "the action to be taken")
        return asyncio.ensure_future(
            finish(session.current(), sum(window.abandoned_loads for window in session.windows))
        )

    def check_quiet(self, happenings: Happenings | None = None) -> None:
        """Stop for what happened off the screen: a request held back, a dialog, a click that missed."""
        traffic = self.session.traffic
        blocked, traffic.blocked = traffic.blocked, []
        unexpected, self._unexpected = self._unexpected, []
        for each in blocked:
            self.row("gate", moment="before_action", rule=each.why, verdict="deny", reason=each.request)
        for each in blocked:
            # A poll that is new is held back too, but no step sent it, so no step has failed.
            if each.why != "unexpected_request" or each.request not in self.session.polls():
                raise _held_back(each)
        if unexpected:
            kind, text = unexpected[0]
            raise Stop(
                "unexpected_dialog", "no dialog but those declared", f'{kind} "{text}"', "It was dismissed."
            )
        if happenings and happenings.missed_click:
            raise Stop(
                "target_moved",
                "the click to land on its target",
                "that the page moved",
                "The click was voided.",
            )


def _held_back(blocked: Blocked) -> Stop:
    if blocked.why == "origin":
        advice = "If it belongs to the application, list its origin under `allowed_origins` in the policy."
        return Stop("origin_not_allowed", "to stay within the application", blocked.request, advice)
    wanted = (
        "only the requests seen at discovery"
        if blocked.why == "unexpected_request"
        else "the write to be sent once"
    )
    return Stop(blocked.why, wanted, blocked.request, "It was stopped before it left.")
