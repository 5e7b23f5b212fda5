"""Help for a planner that is stuck: a hint from a person, or a few of their moves."""

from __future__ import annotations

import time

from corebank_agent.control.approver import Question
from corebank_agent.discovery.explore.loop import Decision, Loop, Planner, Stuck
from corebank_agent.discovery.planners.human import HandedBack
from corebank_agent.discovery.trail import Trail, has_written, outputs_read, placed, sign_on_length
from corebank_agent.errors import CorebankError

STUCK = "stuck"
"""The step of a question that may also be answered with `HAND_OVER`."""
HAND_OVER = "[handed over]"
# A search usually uses up its budget of moves before it gives up, so help is asked for while some are left.
NEARLY_SPENT = 0.75


async def ask_for_hint(loop: Loop, text: str, step: str = "planner") -> str | None:
    """The answer is added to the task's hints. The wait does not count against the planner's time."""
    guarded, began = loop.recorder.guarded, time.monotonic()
    question = Question(step, guarded.ledger.redactor.text(text))
    answer = await guarded.context.supervisor.ask(question)
    loop.allow(time.monotonic() - began)
    if answer:
        hint = None if answer == HAND_OVER else answer
        guarded.row("help", question=question.text, hint=hint)
        if hint:
            loop.add_hint(hint)
    return answer


class Assisted:
    """`stand_in` makes the moves after a hand-over. With no answer, `planner` ends as it would alone."""

    def __init__(self, planner: Planner, stand_in: Planner | None = None) -> None:
        self.name, self.model, self.traits = planner.name, planner.model, planner.traits
        self._planner, self._stand_in = planner, stand_in
        self._handed_over: float | None = None
        self._warned = planner is stand_in

    async def decide(self, loop: Loop) -> Decision:
        while True:
            if loop.recorder.guarded.cancelled:
                raise CorebankError("cancelled", "The discovery was stopped.")
            if self._stand_in and self._handed_over is not None:
                try:
                    self.name, self.traits = self._stand_in.name, self._stand_in.traits
                    return await self._stand_in.decide(loop)
                except HandedBack:
                    loop.allow(time.monotonic() - self._handed_over)
                    self.name, self.traits, self._handed_over = self._planner.name, self._planner.traits, None
            if decision := await self._alone(loop):
                return decision

    async def _alone(self, loop: Loop) -> Decision | None:
        """The planner's own decision, or None if it was stuck and a person has helped."""
        if not self._warned and loop.moves >= NEARLY_SPENT * loop.settings.discovery_max_moves:
            self._warned = True
            if await self._helped(loop, f"It has made {loop.moves} moves, and has few left.", restart=True):
                return None
        try:
            decision = await self._planner.decide(loop)
        except Stuck as stuck:
            if await self._helped(loop, stuck.message.splitlines()[0], restart=True):
                return None
            raise
        gives_up = any(move.do == "give_up" for move in decision.moves)
        return None if gives_up and await self._helped(loop, decision.reason, restart=False) else decision

    async def _helped(self, loop: Loop, why: str, *, restart: bool) -> bool:
        task, trail = loop.task, loop.furthest
        left = sorted({*task.examples(), *task.outputs} - placed(trail) - outputs_read(trail))
        lacks = f" It has found no place for: {', '.join(left)}." if left else ""
        text = f'The planner is stuck. {why}{lacks} Where should it look? A menu path ("A > B") helps most.'
        answer = await ask_for_hint(loop, text, STUCK)
        if not answer:
            return False
        way: Trail = trail[: sign_on_length(trail)]
        if answer == HAND_OVER:
            self._handed_over, way = time.monotonic(), trail
        # A stuck search is left on the last dead end that it tried, so go back before continuing.
        if restart and not has_written(loop.trail):
            await loop.begin(way)
        return True
