"""A discovery whose moves come from an outside agent, as commands from `agent_client`."""

from __future__ import annotations

import asyncio
from dataclasses import asdict, replace
from typing import Any

from corebank_agent.control.approver import Approval, Question
from corebank_agent.discovery.moves import IllegalMove
from corebank_agent.discovery.planners import agent_text
from corebank_agent.discovery.planners.agent import AgentPlanner, idle_error
from corebank_agent.discovery.planners.agent_messages import Ask, Reply, State
from corebank_agent.errors import CorebankError, Stop
from corebank_agent.replay.result import Result
from corebank_agent.service.discovery_attempt import DiscoveryAttempt, DiscoveryRequest
from corebank_agent.service.host import Host
from corebank_agent.service.models import Json

_NEEDS_STATE = {"move": "choosing", "approve": "approval", "decline": "approval", "answer": "question"}
_WAITS_FOR = {
    "choosing": "The discovery waits for a move.",
    "approval": "The discovery waits for a person's approval.",
    "question": "The discovery waits for a person's answer.",
    "working": "The discovery is still working. Look again.",
    "ended": "The discovery has ended.",
}


class AgentAttempt(DiscoveryAttempt):
    """All that the agent is told passes the redactor and the policy's `window` rules."""

    caller_may_approve = False

    def __init__(self, host: Host, row: Json, request: DiscoveryRequest) -> None:
        self._planner = AgentPlanner(self.wake)
        self._over = False
        super().__init__(host, row, replace(request, planner=self._planner))

    @property
    def _state(self) -> State:
        if self._over or self.ending:
            return "ended" if self._over else "working"
        if self.waiting:
            return "approval" if isinstance(self.waiting[1], Approval) else "question"
        return "choosing" if self._planner.choosing else "working"

    async def execute(self) -> Result:
        try:
            # The agent saw each value as it was read, through the policy's rules, and gets no other copy.
            return (await super().execute()).model_copy(update={"outputs": None})
        finally:
            self._over = True
            self.wake()

    async def finished(self) -> None:
        await super().finished()
        if not self.open_sessions:  # The policy's decisions are recorded, so the ledger must still be open.
            self.call["last_words"] = self._screened("\n".join(self._planner.unsaid), "")

    def screen_error(self, message: str) -> str:
        return self._screened(message, "The policy withholds the text of this error.")

    def _screened(self, text: str, withheld: str) -> str:
        try:
            return self.discovery.loop.shown(text) if self.discovery.loop else text
        except (Stop, CorebankError):
            return withheld

    def say(self, line: str) -> None:
        super().say(line)
        self._planner.unsaid.append(line)

    def approver(self) -> str | None:
        """`--yes` counts only for a move that was made at a shell."""
        move = self._planner.last_move
        return move.person if move.yes or not move.person else self.request.approver

    def end(self) -> None:
        super().end()
        self._planner.stop()

    def unanswered(self) -> None:
        super().unanswered()
        raise idle_error(self.hold_seconds)

    async def command(self, person: str, message: Json) -> Any:
        if message.get("do") != "agent":
            return await super().command(person, message)
        return asdict(await self._handle(Ask(**message["ask"])))

    async def _handle(self, ask: Ask) -> Reply:
        """Do what is asked, and reply once the discovery waits again or has ended."""
        run_id = self.run.run_id
        try:
            await self._do(ask)
            await self.until(lambda: self._state != "working", ask.wait)
            loop, state = self._planner.loop or self.discovery.loop, self._state
            if loop is None or state in ("working", "ended"):
                return Reply(run_id, state, _WAITS_FOR[state])
            return self._planner.reply(Reply(run_id, state, "\n".join(self._pending())), loop, ask)
        except IllegalMove as illegal:
            text = self._screened(f"Refused: {illegal}", "Refused.")
        except Stop as stop:
            text = stop.message
        return Reply(run_id, self._state, text, refused=True)

    async def _do(self, ask: Ask) -> None:
        if ask.do == "stop":
            self.end()
        elif ask.do == "note":
            self._planner.ask_for_note(self.discovery.task, ask.text)
        elif ask.do != "look" and _NEEDS_STATE[ask.do] != self._state:
            raise IllegalMove(_WAITS_FOR[self._state])
        elif ask.do == "move":
            self._planner.choose(ask)
        elif ask.do != "look" and self.waiting:
            intervention, asked = self.waiting
            if not ask.person or (ask.do == "approve" and not ask.yes):
                raise IllegalMove(
                    "\n".join(["Only a person at the shell can, with --yes.", *self._pending()])
                )
            if isinstance(asked, Question):
                fits = ask.text and (not asked.choices or ask.text in asked.choices)
                self.answer(intervention, ask.person, ask.text if fits else None)
            elif ask.do == "approve" and asked.approvers > 1:
                raise IllegalMove(f"This write needs {asked.approvers} approvers, in the console.")
            else:
                answer = ("approved", "--yes") if ask.do == "approve" else ("declined", "")
                await asyncio.to_thread(self.store.answer, intervention, ask.person, *answer)
                await self.fetch_decision()

    def _pending(self) -> list[str]:
        return agent_text.waiting_text(self.waiting[1], self.run.run_id) if self.waiting else []
