"""An outside agent as the planner: the discovery waits for its moves, and shows it each new view."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from dataclasses import replace

from corebank_agent.discovery.explore.loop import Decision, Loop, Traits
from corebank_agent.discovery.moves import IllegalMove
from corebank_agent.discovery.planners import agent_text, notes
from corebank_agent.discovery.planners.agent_messages import Ask, Reply
from corebank_agent.discovery.task import Task
from corebank_agent.errors import CorebankError
from corebank_agent.screen.view import quoted


def idle_error(seconds: float) -> CorebankError:
    return CorebankError(
        "discovery_idle", f"No command came for {seconds:g} seconds (COREBANK_AGENT_IDLE_SECONDS)."
    )


class AgentPlanner:
    """`ready` is called whenever it starts to wait for a move."""

    name = "agent"
    traits = Traits()
    model: str | None = None

    def __init__(self, ready: Callable[[], None]) -> None:
        self.loop: Loop | None = None
        self.choosing = False
        self.last_move = Ask("look")
        self.unsaid: list[str] = []
        """Lines of progress that the agent has not been shown yet."""
        self._ready = ready
        self._moves: asyncio.Queue[Ask] = asyncio.Queue()
        self._briefed: Loop | None = None
        self._asked: set[str] = set()
        self._told: list[str] = []
        self._whole = True

    def choose(self, ask: Ask) -> None:
        for line in ask.moves:
            agent_text.parse_move(line)
        self.choosing = False
        self._moves.put_nowait(ask)

    def stop(self) -> None:
        self.choose(Ask("stop"))

    def ask_for_note(self, task: Task, name: str) -> None:
        names = notes.on_request(task.notes)
        if name not in names:
            raise IllegalMove(f"There is no such note. There are: {', '.join(names) or 'none'}.")
        self._asked.add(name)

    async def decide(self, loop: Loop) -> Decision:
        self.unsaid += [
            f"    {taken.planned.output} = {quoted(str(taken.value))}"
            for taken in loop.trail
            if taken.planned.reads and taken.decision == loop.decisions
        ]
        self.loop, self.choosing = loop, self._moves.empty()
        self._ready()
        try:
            ask = self.last_move = await asyncio.wait_for(self._moves.get(), loop.settings.agent_idle_seconds)
        except TimeoutError:
            raise idle_error(loop.settings.agent_idle_seconds) from None
        finally:
            self.choosing = False
        if ask.do == "stop":
            raise loop.stuck("The discovery was stopped.")
        moves = [agent_text.parse_move(line) for line in ask.moves]
        return Decision(ask.reason, moves, ask.view, sure=ask.sure, notes=self._told)

    def reply(self, reply: Reply, loop: Loop, ask: Ask) -> Reply:
        """Complete a reply with the progress since the last one and, if a move is awaited, the view."""
        said = list(self.unsaid)
        if reply.state == "choosing":
            said += self._view(loop, ask, said)
            refused = ask.do == "move" and loop.feedback.startswith(("Refused", "Stopped", "That could not"))
            reply = replace(reply, view=loop.view.snapshot.version, refused=refused)
        else:
            said.append(reply.text)
        self.unsaid.clear()
        return replace(reply, text=loop.shown("\n".join(said)))

    def _view(self, loop: Loop, ask: Ask, said: list[str]) -> list[str]:
        if ask.page == 1:  # the later pages are of the same text
            self._whole = ask.do == "look" or "look" in ask.moves or loop is not self._briefed
        left_out = () if self._whole else notes.unchanged_menu(loop.view, loop.trail, loop.task)
        text, page, pages = notes.page_of(loop.view, loop.settings.view_tokens, ask.page, left_out)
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
