"""One discovery with the console behind it: what its page shows, and what it waits for from a person."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from typing import Any

from corebank_agent.capability.deployment import Deployment
from corebank_agent.control.guarded_session import GuardedSession
from corebank_agent.control.supervisor import Approval, Consent, Question, Supervisor
from corebank_agent.discovery.discover import Discovery
from corebank_agent.discovery.explore.loop import Loop
from corebank_agent.discovery.planners import make_planner
from corebank_agent.discovery.planners.assisted import HAND_OVER, STUCK
from corebank_agent.discovery.planners.human import HumanPlanner
from corebank_agent.discovery.task import Task
from corebank_agent.errors import CorebankError
from corebank_agent.evidence.ledger import Ledger
from corebank_agent.handoff.live_session import LiveSession
from corebank_agent.replay.result import Error, Result
from corebank_agent.settings import Settings
from corebank_agent.surface.protocol import Launcher
from corebank_agent.surfaces.launch import new_launcher

Json = dict[str, Any]


class _Staged(Discovery):
    stage: LiveSession | None = None

    @asynccontextmanager
    async def looping(self, ledger: Ledger) -> AsyncIterator[tuple[Loop, Launcher]]:
        async with super().looping(ledger) as (loop, launcher):
            self.stage = stage = LiveSession(loop.recorder.guarded)
            try:
                yield loop, launcher
            finally:
                self.stage = None
                await stage.close()


class Hosted(Supervisor):
    """`by` started it. With `preapproved`, they have said in advance that it may write."""

    def __init__(
        self,
        settings: Settings,
        task: Task,
        deployment: Deployment,
        planner: str,
        by: str,
        *,
        preapproved: bool = False,
    ) -> None:
        self.human = HumanPlanner()
        chooser = self.human if planner == "human" else make_planner(planner, settings)
        self.discovery = _Staged(
            settings, new_launcher(settings), task, deployment, chooser, self, self._say, stand_in=self.human
        )
        self.run_id = self.discovery.run_id
        self.driver = self._by = by
        self.result: Result | None = None
        self.last_seen = time.monotonic()
        self._preapproved = preapproved
        self._started_at = datetime.now(UTC)
        self._log: list[Json] = []
        self._sessions: list[GuardedSession] = []
        self._stopped = False
        self._asked: Approval | Question | None = None
        self._cards = 0
        self._approvers: list[str] = []
        self._reply: asyncio.Future[Any] | None = None

    async def run(self) -> Result:
        try:
            self.result = await self.discovery.run()
        except CorebankError as refusal:
            self.result = self._failed(refusal.code, refusal.message)
        except Exception as cause:
            logging.getLogger(__name__).exception("The discovery %s broke off.", self.run_id)
            self.result = self._failed("internal_error", f"A bug in corebank-agent ({type(cause).__name__}).")
        return self.result

    def _failed(self, code: str, message: str) -> Result:
        return Result(
            status="failed",
            capability=self.discovery.task.id,
            run_id=self.run_id,
            error=Error(code=code, message=message),
            effect="unknown" if any(each.wrote for each in self._sessions) else "none",
        )

    def stop(self) -> None:
        self._stopped = True
        for guarded in self._sessions:
            guarded.cancel()
        self.human.interrupt(_cancelled())
        self._settle(None)

    def summary(self) -> Json:
        task, turn = self.discovery.task, self.human.turn()
        waits = "approval" if isinstance(self._asked, Approval) else "question" if self._asked else None
        return {
            "run_id": self.run_id,
            "id": task.id,
            "goal": self.discovery.redactor.text(task.goal),
            "planner": self.discovery.planner.name,
            "by": self._by,
            "driver": self.driver,
            "started_at": self._started_at,
            "state": "ended" if self.result else waits or ("showing" if turn else "working"),
            "result": self.result,
        }

    def page(self) -> Json:
        self.last_seen = time.monotonic()
        return self.summary() | {"log": self._log, "turn": self.human.turn(), "card": self._card()}

    def _card(self) -> Json | None:
        asked = self._asked
        if isinstance(asked, Approval):
            about: Json = {"action": asked.action, "reason": asked.reason, "shown": asked.shown}
            about |= {"request": asked.request, "sent": asked.sent}
            return about | {"n": self._cards, "needs": asked.approvers, "approvers": self._approvers}
        if asked is None:
            return None
        about = {"text": asked.text, "secret": asked.secret}
        return {**about, "n": self._cards, "choices": asked.choices, "stuck": asked.step == STUCK}

    def decide(self, card: int, person: str, approved: bool, note: str) -> None:
        asked = self._asked
        if not isinstance(asked, Approval) or card != self._cards:
            raise CorebankError("intervention_closed", "That write no longer waits for approval.")
        if not approved:
            self._settle(Consent("declined", (person,), note))
        elif person not in self._approvers:
            self._approvers.append(person)
            if len(self._approvers) >= asked.approvers:
                self._settle(Consent("approved", tuple(self._approvers), note))

    def answer(self, card: int, person: str, text: str | None, *, hand_over: bool) -> None:
        asked = self._asked
        if not isinstance(asked, Question) or card != self._cards:
            raise CorebankError("intervention_closed", "That question no longer waits for an answer.")
        if (hand_over and asked.step != STUCK) or (text and asked.choices and text not in asked.choices):
            raise CorebankError("bad_request", "That is not one of this question's answers.")
        if hand_over:
            self.driver = person
        self._settle(HAND_OVER if hand_over else text)

    async def started(self, guarded: GuardedSession) -> None:
        if not self._sessions:
            guarded.ledger.listeners.append(self._heard)
        self._sessions.append(guarded)
        if self._stopped:
            guarded.cancel()

    async def approve(self, approval: Approval) -> Consent:
        if self._preapproved and approval.approvers == 1:
            return Consent("approved", (self._by,), "--yes")
        self._approvers = []
        consent: Consent | None = await self._wait_for(approval)
        return consent or Consent("pending")

    async def ask(self, question: Question) -> str | None:
        answer: str | None = await self._wait_for(question)
        return answer

    async def _wait_for(self, asked: Approval | Question) -> Any:
        reply = None
        if not self._stopped:
            self._asked, self._reply = asked, asyncio.get_running_loop().create_future()
            self._cards += 1
            with suppress(TimeoutError):
                reply = await asyncio.wait_for(self._reply, self.discovery.settings.agent_idle_seconds)
            self._asked = None
        if self._stopped:
            raise _cancelled()
        return reply

    def _settle(self, reply: Consent | str | None) -> None:
        self._asked = None
        if self._reply and not self._reply.done():
            self._reply.set_result(reply)

    def _say(self, line: str) -> None:
        last = self._log[-1] if self._log else {}
        if "reason" in last and "led" not in last:
            last["steps"].append(line.strip())
        elif line.strip() != last.get("feedback"):
            self._log.append({"text": line.strip()})

    def _heard(self, row: Json) -> None:
        if row["kind"] == "decision":
            steps = [move["do"].capitalize() for move in row["moves"] if move["do"] in ("back", "done")]
            self._log.append({key: row[key] for key in ("planner", "reason", "sure")} | {"steps": steps})
        elif row["kind"] == "result":
            self._log[-1] |= {"led": row["led"], "feedback": row["feedback"]}
        elif row["kind"] == "help":
            self._log.append({"text": f"Hint: {row['hint']}" if row["hint"] else "Handed over to a person"})


def _cancelled() -> CorebankError:
    return CorebankError("cancelled", "The discovery was stopped.")
