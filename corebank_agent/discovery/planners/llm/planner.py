"""Asks a language model for moves on the screen or, if it cannot manage that, for a line of a menu."""

from __future__ import annotations

from collections.abc import Callable

from corebank_agent.discovery.explore.loop import Decision, Loop, Traits
from corebank_agent.discovery.explore.options import Option
from corebank_agent.discovery.planners.assisted import ask_for_hint
from corebank_agent.discovery.planners.llm.endpoint import Endpoint, Malformed, TooLong
from corebank_agent.discovery.planners.llm.prompt import Choice, menu_question, moves_question
from corebank_agent.discovery.planners.llm.propose import propose
from corebank_agent.discovery.planners.notes import notes_for, on_request
from corebank_agent.discovery.task import Task
from corebank_agent.discovery.trail import achieved, has_written, signature
from corebank_agent.evidence.ledger import Ledger
from corebank_agent.settings import Settings

MAX_STALLED = 3
# Going back, waiting and looking are not meant to reach anything new, so they count for less.
PAUSE_WEIGHT = 0.25
SMALLEST_PAGE = 200
FALLBACK_MENU = 4
# How far below the best score a menu reaches. A poor choice within it costs only a detour.
NEAR_THE_BEST = 1.0
MAX_CALLS_PER_DECISION = 12
MAX_HISTORY = 8


class LlmPlanner:
    name = "llm"
    traits = Traits(timed=True, write_mark='"mark":"irreversible"', read_mark='"mark":"only_reads"')

    def __init__(self, settings: Settings) -> None:
        self.model: str | None = None
        self._endpoint = Endpoint(settings)
        self._menu = settings.llm_menu
        self._asked: set[str] = set()
        self._seen: set[object] = set()
        self._stalled = 0.0
        self._last: set[str] = set()
        self._view_tokens = settings.view_tokens
        self._history: list[str] = []

    async def propose(self, task: Task, ledger: Ledger, shown: Callable[[str], str]) -> Task:
        return await propose(task, self._endpoint, ledger, shown)

    async def decide(self, loop: Loop) -> Decision:
        decision = None if self._menu else await self._from_screen(loop)
        if not (decision or self._menu):
            self._menu = FALLBACK_MENU
            loop.say("    the model is making no progress, so from here it picks from a menu")
            loop.trail = tuple(taken for taken in loop.trail if not taken.planned.reads)
        decision = decision or await self._from_menu(loop)
        self.model = self._endpoint.model
        return decision

    async def _from_screen(self, loop: Loop) -> Decision | None:
        """Returns None when the model has shown that it needs the menu."""
        state = (loop.task.goal, loop.rounds, signature(loop.view.snapshot), achieved(loop.trail))
        paused = bool(self._last) and self._last <= {"back", "wait", "look"}
        self._stalled = self._stalled + (PAUSE_WEIGHT if paused else 1) if state in self._seen else 0
        self._seen.add(state)
        # After a failed proof the menu is unlikely to hold the move that is needed, so it is not used.
        if loop.rounds > 1 and self._stalled >= 2 * MAX_STALLED:
            raise loop.stuck("The model has found no other way.")
        if loop.rounds == 1 and self._stalled >= MAX_STALLED:
            return None
        if loop.feedback:
            self._history.append(f"  Result: {loop.feedback}")
        page, ledger = 1, loop.recorder.guarded.ledger
        for _ in range(MAX_CALLS_PER_DECISION):
            notes = notes_for(loop.task.notes, loop.view, loop.trail, self._asked)
            remembered = max(2, MAX_HISTORY * self._view_tokens // loop.settings.view_tokens)
            history, whole = self._history[-remembered:], "look" in self._last
            question = moves_question(loop, notes, history, self._view_tokens, page, whole)
            try:
                reply, prompt = await self._endpoint.ask(question, ledger, loop.shown)
            except Malformed:
                return None
            except TooLong:
                if self._view_tokens <= SMALLEST_PAGE:
                    return None
                page, self._view_tokens = 1, max(SMALLEST_PAGE, self._view_tokens // 2)
                continue
            made = ", ".join(f"{said.do} {said.node or ''}".strip() for said in reply.moves)
            self._history.append(f"You said: {' '.join(reply.reason.split())[:200]} ({made})")
            looks = [said for said in reply.moves if said.do in ("more", "note", "ask")]
            if moves := [said.move() for said in reply.moves if said not in looks]:
                self._last = {move.do for move in moves}
                version, names = loop.view.snapshot.version, [note.name for note in notes]
                return Decision(reply.reason, moves, version, sure=reply.sure, prompt=prompt, notes=names)
            for said in looks:
                if said.do == "more":
                    page = int(str(said.value)) if str(said.value).isdecimal() else page + 1
                elif said.do == "ask":
                    answered = await ask_for_hint(loop, f"The model asks: {said.value!s:.500}")
                    self._history.append("  See the hints." if answered else "  Nobody answers. Do not ask.")
                elif said.value in on_request(loop.task.notes):
                    self._asked.add(str(said.value))
        return None

    async def _from_menu(self, loop: Loop) -> Decision:
        options = shortlist(loop.options(), self._menu, loop.task)
        if len(options) == 1:
            reason = f"{options[0].suggestion.words}: the only likely move, so no model was asked"
            return Decision(reason, option=options[0])

        def off_the_menu(reply: Choice) -> str | None:
            return None if 1 <= reply.choice <= len(options) else f"choice: give 1 to {len(options)}."

        notes = notes_for(loop.task.notes, loop.view, loop.trail, self._asked)
        reply, prompt = await self._endpoint.ask(
            menu_question(loop, notes, options), loop.recorder.guarded.ledger, loop.shown, off_the_menu
        )
        option = options[reply.choice - 1]
        reason = f"{option.suggestion.words}: the model chose line {reply.choice} of {len(options)}"
        names = [note.name for note in notes]
        return Decision(reason, option=option, sure=reply.choice == 1, prompt=prompt, notes=names)


def shortlist(options: list[Option], most: int, task: Task) -> list[Option]:
    """The lines of a menu. A read, `done` or part of a write is offered only if it is the best option."""

    def is_final(option: Option) -> bool:
        return has_written(option.trail) or any(
            move.output or move.do == "done" or (task.writes and move.do not in ("click", "hover"))
            for move in option.suggestion.moves
        )

    menu: dict[str, Option] = {}
    best = options[0]
    for option in options:
        if option is best or (option.score >= best.score - NEAR_THE_BEST and not is_final(option)):
            menu.setdefault(option.suggestion.words, option)
    return list(menu.values())[:most]
