"""Stands behind a run that people can watch, answer and take over."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from corebank_agent.control.guarded_session import GuardedSession
from corebank_agent.control.supervisor import Question
from corebank_agent.errors import CorebankError, Stop
from corebank_agent.handoff.live_session import LiveSession
from corebank_agent.service.models import Kind, Owner, Run
from corebank_agent.service.store import Store
from corebank_agent.service.supervisor import RunSupervisor
from corebank_agent.settings import Settings

_log = logging.getLogger(__name__)

SECRET_ANSWER = "[not kept]"
Turn = tuple[Owner, int, str | None]


class HandoffSupervisor(RunSupervisor):
    def __init__(self, settings: Settings, store: Store, run: Run) -> None:
        super().__init__(settings, store, run)
        self.stage: LiveSession | None = None
        self._stirred = asyncio.Event()
        self._asking: tuple[str, Question] | None = None
        self._answer: tuple[str, str] | None = None
        self._mirrored: Turn = ("automation", 1, None)
        self._mirroring = asyncio.Lock()
        self._tasks: set[asyncio.Task[None]] = set()
        self._over = False

    async def started(self, guarded: GuardedSession) -> None:
        await super().started(guarded)
        guarded.writes.may_not_write.add(f"person:{self.run.caller}")  # Nobody approves their own request.
        self.stage = LiveSession(guarded, self._stir)

    async def finished(self) -> None:
        self._over = True
        if self.stage:
            await self.stage.close()
        if self._tasks:
            await asyncio.wait(self._tasks)

    def end(self) -> None:
        super().end()
        self._stirred.set()

    async def publish(self) -> None:
        await super().publish()
        if self.stage and self.stage.was_taken:
            await self._mirror()  # Again, if the store was away.

    async def ask(self, question: Question) -> str | None:
        guarded = self.guarded
        if guarded is None or not self.settings.hold_seconds:
            return None
        ticket, text = guarded.lease.ticket, guarded.ledger.redactor.text
        detail = {"text": text(question.text), "choices": [*map(text, question.choices)]}
        guarded.row("question", step=question.step, **detail)
        card = await self._open("question", question.step, detail | {"secret": question.secret})
        self._asking, self._answer = (card, question), None
        try:
            await self._mirror()
            await self._wait(lambda: self._answer is not None or guarded.lease.ticket != ticket)
        finally:
            self._asking = None
        given, self._answer = self._answer, None
        if given is None:
            await self._close(card, "automation", "unanswered")
            await self._mirror()
            guarded.lease.check(ticket)
            return None
        by, answer = given
        if question.secret:
            guarded.ledger.redactor.add(answer, "answer")
        kept = SECRET_ANSWER if question.secret else text(answer)
        guarded.ledger.row(
            "answered", actor=f"person:{by}", epoch=ticket.epoch, step=question.step, answer=kept
        )
        await self._close(card, by, kept)
        await self._mirror()
        return answer

    def answer(self, card: str, by: str, answer: str) -> None:
        """A choice may be given as the card shows it, which is redacted."""
        if self._asking is None or self._asking[0] != card or self._answer or self.guarded is None:
            raise CorebankError("intervention_closed", f"{card} no longer waits for an answer.")
        choices, text = self._asking[1].choices, self.guarded.ledger.redactor.text
        meant = [each for each in choices if answer in (each, text(each))] if choices else [answer.strip()]
        if len(meant) != 1 or not meant[0]:
            fix = "Give one of the question's choices." if choices else "The answer is empty."
            raise CorebankError("input_validation_failed", fix)
        self._answer = (by, meant[0])
        self._stirred.set()

    async def stopped(self, guarded: GuardedSession, stop: Stop, step: str | None) -> bool:
        stage = self.stage
        assert stage is not None
        # A caller must hear at once that a write's effect is unknown, so that stop is not held for later.
        if not stage.was_taken and (guarded.wrote or not self.settings.hold_seconds):
            return False
        at_will = stop.code == "stale_epoch"
        if at_will:
            stop = Stop("taken_over", "the session to be handed back", "that it was taken over and left")
        if not stage.handed_back:
            text = guarded.ledger.redactor.text
            told = {"wanted": text(stop.wanted), "found": text(stop.found), "advice": text(stop.advice)}
            guarded.ledger.flush()
            card = await self._open("stop", step, {"code": stop.code, **told})
            await self._mirror()
            await self._wait(lambda: stage.handed_back is not None)
            if stage.handed_back:
                await self._close(card, stage.handed_back, "handed_back")
        if self.ended.is_set() and at_will:
            raise CorebankError("cancelled", "The run was cancelled.")
        if self.ended.is_set() or (stage.handed_back is None and stage.person is None):
            raise stop
        if stage.person:  # Taken again while the card was being closed.
            return await self.stopped(guarded, stop, step)
        stage.handed_back = None
        return True

    async def _wait(self, until: Callable[[], bool]) -> None:
        """For the hold's time, which starts again whenever a person leaves the session."""
        assert self.stage is not None
        while not until() and not self.ended.is_set():
            self._stirred.clear()
            try:
                async with asyncio.timeout(None if self.stage.person else self.settings.hold_seconds):
                    await self._stirred.wait()
            except TimeoutError:
                return

    async def _open(self, kind: Kind, step: str | None, detail: dict[str, Any]) -> str:
        assert self.guarded is not None
        picture = await self.guarded.picture()
        detail = detail | {"hold_seconds": self.settings.hold_seconds}
        await super().publish()
        return await asyncio.to_thread(
            self.store.open_intervention,
            self.run.run_id,
            kind,
            detail,
            attempt=self.run.attempt,
            step=step,
            picture=picture,
        )

    async def _close(self, card: str, by: str, answer: str) -> None:
        with suppress(CorebankError):  # It is withdrawn if this worker has lost the run.
            await asyncio.to_thread(self.store.answer, card, by, answer)

    def _stir(self) -> None:
        self._stirred.set()
        # A pause is told once its card is there, so that a waiting run always says what it waits for.
        if self.stage and (self.stage.was_taken or self.stage.guarded.lease.owner != "nobody"):
            task = asyncio.create_task(self._mirror())
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

    async def _mirror(self) -> None:
        """Tell the store whose turn it is. A run that waits for an answer is nobody's."""
        async with self._mirroring:
            if self.stage is None or self._over:
                return
            lease = self.stage.guarded.lease
            owner = "nobody" if self._asking and lease.owner == "automation" else lease.owner
            turn: Turn = (owner, lease.ticket.epoch, self.stage.person)
            if turn != self._mirrored:
                try:
                    await asyncio.to_thread(
                        self.store.set_owner,
                        self.run.run_id,
                        owner,
                        attempt=self.run.attempt,
                        epoch=self.run.epoch - 1 + turn[1],
                        person=turn[2],
                    )
                except CorebankError as error:
                    _log.info("%s: %s", self.run.run_id, error.message)
                else:
                    self._mirrored = turn
