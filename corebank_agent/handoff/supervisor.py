"""The one way in which a hosted run waits for a person: for an approval, an answer or a take-over."""

from __future__ import annotations

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal

from corebank_agent.control.approver import Approval, Consent, Question
from corebank_agent.control.guarded_session import GuardedSession
from corebank_agent.control.lease import Owner
from corebank_agent.control.supervisor import Supervisor
from corebank_agent.errors import CorebankError, Stop, code_info
from corebank_agent.handoff.live_session import LiveSession

SECRET_ANSWER = "[not kept]"
Wait = Literal["approval", "question", "stop"]


class HandoffSupervisor(Supervisor, ABC):
    """Keeps the run's session for up to `hold_seconds` while it waits. A subclass stores the interventions.

    A run may open further sessions, as a discovery's proof does. People see only the first.
    """

    wants_pictures = True
    watch_only = False
    viewable = True
    """False if nobody can open the run's session, so that it needs no live view."""

    def __init__(self, hold_seconds: float) -> None:
        self.hold_seconds = hold_seconds
        self.live: LiveSession | None = None
        self.sessions: list[GuardedSession] = []
        self.ending = False
        """True once the run has been cancelled or taken from this process."""
        self.open_sessions = 0
        self.holding = False
        self.gave_way = False
        """True if the latest hold was ended early, for the sake of other runs."""
        self._changed = asyncio.Event()
        self._asked: tuple[str, Approval | Question] | None = None
        self._reply: Consent | tuple[str, str | None] | None = None
        self._reported: tuple[Owner, int, str | None] = ("automation", 1, None)
        self._reporting = asyncio.Lock()
        self._tasks: set[asyncio.Task[None]] = set()

    @abstractmethod
    async def open_intervention(
        self, kind: Wait, step: str | None, detail: dict[str, Any], picture: bytes | None, needed: int = 1
    ) -> str:
        """Ask for `needed` people, and return the intervention's id."""

    @abstractmethod
    async def close_intervention(self, intervention: str, by: str, answer: str) -> None: ...

    @abstractmethod
    async def set_owner(self, owner: Owner, epoch: int, person: str | None) -> None: ...

    def unanswered(self) -> None:
        """Called when a wait for an approval or an answer ends without one. It may raise."""

    @property
    def waiting(self) -> tuple[str, Approval | Question] | None:
        """The open intervention's id, and what it asks."""
        return self._asked if self._reply is None else None

    async def started(self, guarded: GuardedSession) -> None:
        if self.viewable and not self.live:
            self.live = LiveSession(guarded, self._owner_changed, watch_only=self.watch_only)
            guarded.session.on_over_limit = self.wake
        self.sessions.append(guarded)
        self.open_sessions += 1
        if self.ending:
            guarded.cancel()

    async def finished(self) -> None:
        self.open_sessions -= 1
        if self.live and not self.open_sessions:
            await self.live.close()
            await asyncio.gather(*self._tasks)

    def end(self) -> None:
        """Stop before the next action, and end any wait."""
        self.ending = True
        for guarded in self.sessions:
            guarded.cancel()
        self.wake()

    def give_way(self) -> None:
        """End the hold as if its time were up, unless a person has the session."""
        if self.holding and not (self.live and self.live.person):
            self.gave_way = True
            self.wake()

    def wake(self) -> None:
        self._changed.set()

    async def until(self, condition: Callable[[], object], seconds: float | None) -> None:
        """Wait for a condition, which is tested on each `wake`, or until the time is up."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not condition():
                    self._changed.clear()
                    await self._changed.wait()

    async def approve(self, approval: Approval) -> Consent:
        if (by := self.approver()) and approval.approvers == 1:
            return Consent("approved", (by,), "--yes")
        return await self.wait_for_approval(approval)

    async def wait_for_approval(self, approval: Approval) -> Consent:
        detail = self.approval_detail(approval) | {"hold_seconds": self.hold_seconds}
        opened = await self.open_intervention(
            "approval", approval.step, detail, approval.picture, approval.approvers
        )
        consent = await self._wait_for(opened, approval)
        await self.report_owner()
        return consent if isinstance(consent, Consent) else Consent("pending")

    def approval_detail(self, approval: Approval) -> dict[str, Any]:
        """What an approver is shown."""
        names = ("digest", "action", "inputs", "shown", "request", "sent", "reason")
        return {name: getattr(approval, name) for name in names}

    def decide(self, intervention: str, consent: Consent) -> None:
        if self.waiting and self.waiting[0] == intervention:
            self._reply = consent
            self.wake()

    async def ask(self, question: Question) -> str | None:
        if self.live is None or not self.hold_seconds:
            return None
        guarded = self.live.guarded
        ticket, redactor = guarded.lease.ticket, guarded.ledger.redactor
        detail = {"text": redactor.text(question.text), "choices": [*map(redactor.text, question.choices)]}
        guarded.row("question", step=question.step, **detail)
        opened = await self._open("question", question.step, detail | {"secret": question.secret})
        reply, answer = await self._wait_for(opened, question), None
        if isinstance(reply, tuple):
            by, answer = reply
            if answer and question.secret:
                redactor.add(answer, "answer")
            kept = "unanswered" if not answer else SECRET_ANSWER if question.secret else redactor.text(answer)
            actor = f"person:{by}"
            guarded.ledger.row("answered", actor=actor, epoch=ticket.epoch, step=question.step, answer=kept)
            await self.close_intervention(opened, by, kept)
        await self.report_owner()
        if answer is None:
            guarded.lease.check(ticket)
        return answer

    def answer(self, intervention: str, by: str, answer: str | None) -> None:
        """None declines to answer. A choice may be given in its redacted form, as the person saw it."""
        opened, question = self.waiting or (None, None)
        if opened != intervention or not isinstance(question, Question):
            raise CorebankError("intervention_closed", f"{intervention} no longer waits for an answer.")
        if answer is not None:
            choices, redact = question.choices, self.sessions[0].ledger.redactor.text
            meant = [c for c in choices if answer in (c, redact(c))] if choices else [answer.strip()]
            if len(meant) != 1 or not meant[0]:
                fix = "Give one of the question's choices." if choices else "The answer is empty."
                raise CorebankError("input_validation_failed", fix)
            answer = meant[0]
        self._reply = (by, answer)
        self.wake()

    async def stopped(self, guarded: GuardedSession, stop: Stop, step: str | None) -> bool:
        live = self.live
        if live is None or self.watch_only:
            return False
        # A stop after a write is not held, because the caller must hear at once that its effect is unknown.
        if not live.was_taken and (guarded.wrote or not self.hold_seconds):
            return False
        taken_over = stop.code == "stale_epoch"
        if taken_over:
            stop = Stop("taken_over", "the session to be handed back", "that it was taken over and left")
        if not live.handed_back:
            redact = guarded.ledger.redactor.text
            cause = {name: redact(getattr(stop, name)) for name in ("wanted", "found", "advice")}
            guarded.ledger.flush()
            detail = {"code": stop.code, "unknown_screen": code_info(stop.code).wrong_screen, **cause}
            opened = await self._open("stop", step, detail)
            await self._hold(lambda: live.handed_back)
            if live.handed_back:
                await self.close_intervention(opened, live.handed_back, "handed_back")
        if self.ending and taken_over:
            raise CorebankError("cancelled", "The run was cancelled.")
        if limit := guarded.session.over_limit:
            ended = f"The hold ended early, since a page may cause {limit.wanted}."
            raise Stop(stop.code, stop.wanted, stop.found, f"{stop.advice} {ended}".strip())
        if self.ending or (live.handed_back is None and live.person is None):
            raise stop
        if live.person:  # It was taken over again while the intervention was being closed.
            return await self.stopped(guarded, stop, step)
        live.handed_back = None
        return True

    async def _open(self, kind: Wait, step: str | None, detail: dict[str, Any]) -> str:
        picture = await self.sessions[0].picture()
        return await self.open_intervention(kind, step, detail | {"hold_seconds": self.hold_seconds}, picture)

    async def _wait_for(self, intervention: str, asked: Approval | Question) -> object:
        """The reply, or None if the time runs out, the run is ended or a person takes over."""
        lease = self.sessions[0].lease
        ticket, self._asked = lease.ticket, (intervention, asked)
        self.wake()
        try:
            await self._hold(lambda: self._reply or lease.ticket != ticket)
        finally:
            reply, self._asked, self._reply = self._reply, None, None
        if reply is None:
            await self.close_intervention(intervention, "automation", "unanswered")
            self.unanswered()
        return reply

    async def _hold(self, condition: Callable[[], object]) -> None:
        """The time does not run while a person has the session, and starts again when they leave it."""
        live = self.live
        assert live is not None
        await self.report_owner()

        def is_over() -> object:
            return condition() or self.ending or live.guarded.session.over_limit

        self.holding = True
        try:
            while True:
                self.gave_way = False
                await self.until(lambda: is_over() or live.person or self.gave_way, self.hold_seconds)
                if is_over() or not live.person:
                    return
                await self.until(lambda: is_over() or not live.person, None)
        finally:
            self.holding = False

    def _owner_changed(self) -> None:
        self.wake()
        # A pause is reported only once its intervention is open, so a waiting run always says why it waits.
        if self.live and (self.live.was_taken or self.live.guarded.lease.owner != "nobody"):
            task = asyncio.create_task(self.report_owner())
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

    async def report_owner(self) -> None:
        """Record who has the session, if that has changed. Nobody has it while the run awaits a reply."""
        async with self._reporting:
            if self.live is None or not self.open_sessions:
                return
            lease = self.live.guarded.lease
            owner = "nobody" if self._asked and lease.owner == "automation" else lease.owner
            if (now := (owner, lease.ticket.epoch, self.live.person)) != self._reported:
                with suppress(CorebankError):  # The next call tries again.
                    await self.set_owner(*now)
                    self._reported = now
