"""An outside agent as the planner: the discovery waits for it, and each command gets the next view."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from typing import Literal

from corebank_agent.capability.deployment import Deployment
from corebank_agent.control.guarded_session import GuardedSession
from corebank_agent.control.supervisor import Approval, Consent, Question, Supervisor
from corebank_agent.discovery.discover import Discovery
from corebank_agent.discovery.explore.loop import Decision, Loop, Stuck
from corebank_agent.discovery.moves import IllegalMove
from corebank_agent.discovery.planners import agent_text, notes
from corebank_agent.discovery.planners.agent_link import Ask, Reply
from corebank_agent.discovery.task import Task
from corebank_agent.errors import CorebankError, Stop
from corebank_agent.evidence.ledger import Ledger
from corebank_agent.replay.result import Error, Result
from corebank_agent.screen.view import quoted
from corebank_agent.settings import Settings
from corebank_agent.surface.protocol import Launcher
from corebank_agent.surfaces.launch import new_launcher

Waiting = Literal["choosing", "approval", "question"]
_ANSWERS = {"move": "choosing", "approve": "approval", "decline": "approval", "answer": "question"}
_WAITS_FOR = {
    "choosing": "The discovery waits for a move.",
    "approval": "The discovery waits for a person's approval.",
    "question": "The discovery waits for a person's answer.",
    "working": "The discovery is still working. Look again.",
}


class _Discovery(Discovery):
    """Its last words pass the window too, which they can only while the ledger is open."""

    loop: Loop | None = None
    unsaid: list[str]

    @asynccontextmanager
    async def looping(self, ledger: Ledger) -> AsyncIterator[tuple[Loop, Launcher]]:
        async with super().looping(ledger) as (loop, launcher):
            self.loop = loop
            try:
                yield loop, launcher
            except (Stop, CorebankError) as cause:
                if cause.code != "policy_denied":
                    cause.message = loop.shown(cause.message)
                raise
            finally:
                said, self.unsaid[:] = "\n".join(self.unsaid), []
                with suppress(Stop):
                    self.unsaid.append(loop.shown(said))


class AgentPlanner(Supervisor):
    """`approver` has said in advance that moves made at the shell may write."""

    name = "agent"
    model: str | None = None

    def __init__(
        self, settings: Settings, task: Task, deployment: Deployment, approver: str | None = None
    ) -> None:
        self._settings, self._approver = settings, approver
        self._unsaid: list[str] = []
        self.discovery = _Discovery(
            settings, new_launcher(settings), task, deployment, self, self, self._unsaid.append
        )
        self.discovery.unsaid = self._unsaid
        self.run_id = self.discovery.run_id
        self._state: Waiting | Literal["working"] = "working"
        self._at_rest = asyncio.Event()
        self._asks: asyncio.Queue[Ask] = asyncio.Queue()
        self._last = Ask("look")
        self._loop: Loop | None = None
        self._briefed: Loop | None = None
        self._guarded: GuardedSession | None = None
        self._pending: list[str] = []
        self._asked: set[str] = set()
        self._told: list[str] = []
        self._whole = True
        self._ending: Reply | None = None

    async def run(self) -> Reply:
        try:
            result = await self.discovery.run()
        except Exception as cause:  # noqa: BLE001 - the edge of a process that has no terminal to print to
            known = isinstance(cause, CorebankError)
            error = Error(
                code=getattr(cause, "code", "") if known else "internal_error",
                message=str(cause) if known else f"A bug in corebank-agent ({type(cause).__name__}).",
            )
            wrote = self._guarded is not None and self._guarded.wrote
            result = Result(
                status="failed",
                capability=self.discovery.task.id,
                run_id=self.run_id,
                error=error,
                effect="unknown" if wrote else "none",
            )
        # The values were shown as they were read, through the window.
        told = result.model_dump(mode="json") | {"outputs": None}
        self._ending = Reply(self.run_id, "ended", "\n".join(self._unsaid), result=told)
        self._at_rest.set()
        return self._ending

    def stop(self) -> None:
        self._asks.put_nowait(Ask("stop"))
        if self._guarded:
            self._guarded.cancel()

    async def handle(self, ask: Ask) -> Reply:
        """Do what is asked, and answer once the discovery waits again or has ended."""
        try:
            if self._ending is None:
                self._accept(ask)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._at_rest.wait(), ask.wait)
            return self._ending or self._reply(ask)
        except IllegalMove as illegal:
            text = self._loop.shown(f"Refused: {illegal}") if self._loop else _WAITS_FOR["working"]
            return Reply(self.run_id, self._state, text, refused=True)
        except Stop as stop:
            return Reply(self.run_id, self._state, stop.message, refused=True)

    def _accept(self, ask: Ask) -> None:
        if ask.do == "note":
            names = notes.on_request(self.discovery.task.notes)
            if ask.text not in names:
                raise IllegalMove(f"There is no such note. There are: {', '.join(names) or 'none'}.")
            self._asked.add(ask.text)
        if ask.do in ("look", "note"):
            return
        if ask.do == "stop":
            self.stop()
        elif _ANSWERS[ask.do] != self._state:
            raise IllegalMove(_WAITS_FOR[self._state])
        elif ask.do != "move" and not (ask.person and (ask.yes or ask.do != "approve")):
            raise IllegalMove("\n".join(["Only a person at the shell can, with --yes.", *self._pending]))
        else:
            for line in ask.moves:
                agent_text.parse_move(line)
            self._asks.put_nowait(ask)
        self._state = "working"
        self._at_rest.clear()

    async def _wait(self, state: Waiting) -> Ask:
        if self._asks.empty():
            self._state = state
            self._at_rest.set()
        try:
            return await asyncio.wait_for(self._asks.get(), self._settings.agent_idle_seconds)
        except TimeoutError:
            self._state = "working"
            self._at_rest.clear()
            idle = f"Nothing was asked for {self._settings.agent_idle_seconds:g} seconds"
            raise CorebankError("discovery_idle", f"{idle} (COREBANK_AGENT_IDLE_SECONDS).") from None

    async def decide(self, loop: Loop) -> Decision:
        self._loop = loop
        self._unsaid += [
            f"    {taken.planned.output} = {quoted(str(taken.value))}"
            for taken in loop.trail
            if taken.planned.reads and taken.decision == loop.decisions
        ]
        ask = self._last = await self._wait("choosing")
        if ask.do == "stop":
            raise Stuck("The discovery was stopped.", loop.furthest, loop.task)
        moves = [agent_text.parse_move(line) for line in ask.moves]
        return Decision(ask.reason, moves, ask.view, sure=ask.sure, notes=self._told)

    async def started(self, guarded: GuardedSession) -> None:
        self._guarded = self._guarded or guarded

    async def approve(self, approval: Approval) -> Consent:
        person = self._last.person
        if person and (self._last.yes or self._approver):
            return Consent("approved", (person if self._last.yes else self._approver or person,), "--yes")
        self._pending = [
            *agent_text.approval_text(approval),
            f"It waits, unsent. At a shell: corebank agent approve --run {self.run_id} --yes (or decline)",
        ]
        ask = await self._wait("approval")
        by = (ask.person,) if ask.person else ()
        return Consent("approved", by, "--yes") if ask.do == "approve" else Consent("declined", by)

    async def ask(self, question: Question) -> str | None:
        self._pending = [
            f"A person must answer this: {question.text}",
            *(f" {quoted(choice)}" for choice in question.choices),
            f"At a shell: corebank agent answer --run {self.run_id}",
        ]
        answer = (await self._wait("question")).text
        return answer if answer and (not question.choices or answer in question.choices) else None

    def _reply(self, ask: Ask) -> Reply:
        loop = self._loop or self.discovery.loop
        if loop is None or self._state == "working":
            return Reply(self.run_id, "working", _WAITS_FOR["working"])
        said = list(self._unsaid)
        reply = Reply(self.run_id, self._state, "")
        if self._state == "choosing":
            said += self._view(loop, ask, said)
            refused = ask.do == "move" and loop.feedback.startswith(("Refused", "Stopped", "That could not"))
            reply = replace(reply, view=loop.view.snapshot.version, refused=refused)
        else:
            said += self._pending
        self._unsaid.clear()
        return replace(reply, text=loop.shown("\n".join(said)))

    def _view(self, loop: Loop, ask: Ask, said: list[str]) -> list[str]:
        if ask.page == 1:  # the later pages are of the same text
            self._whole = ask.do == "look" or "look" in ask.moves or loop is not self._briefed
        left_out = () if self._whole else notes.unchanged_menu(loop.view, loop.trail, loop.task)
        text, page, pages = notes.page_of(loop.view, self._settings.view_tokens, ask.page, left_out)
        brief = loop is not self._briefed or (ask.do == "look" and page == 1)
        self._briefed = loop
        lines = agent_text.briefing(loop) if brief else []
        held = notes.notes_for(loop.task.notes, loop.view, loop.trail, self._asked)
        lines += notes.in_words([note for note in held if brief or note.name not in self._told])
        self._told = [note.name for note in held]
        lines += [loop.feedback] if loop.feedback and not any(loop.feedback in each for each in said) else []
        part = f", page {page} of {pages}" if pages > 1 else ""
        lines += [f"View {loop.view.snapshot.version}{part}", text]
        lines += [f"There is more: look --page {page + 1}"] if page < pages else []
        return [*lines, agent_text.left_to_do(loop), agent_text.legal_moves(loop)]
