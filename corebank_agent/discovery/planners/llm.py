"""A language model chooses: freely on the screen, or from a menu when it is too weak for that."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from corebank_agent.discovery.explore.loop import Decision, Loop, Stuck
from corebank_agent.discovery.explore.options import Option
from corebank_agent.discovery.planners.assisted import ask_for_hint
from corebank_agent.discovery.planners.endpoint import Endpoint, Malformed, TooLong
from corebank_agent.discovery.planners.notes import notes_for, on_request
from corebank_agent.discovery.planners.prompt import Choice, Window, menu_question, moves_question
from corebank_agent.discovery.planners.propose import propose
from corebank_agent.discovery.task import Task
from corebank_agent.discovery.trail import achieved, has_written, signature
from corebank_agent.evidence.ledger import Ledger
from corebank_agent.settings import Settings

MOST_FRUITLESS = 3
# Going back, waiting and looking are meant to reach nothing new.
A_PAUSE = 0.25
SMALLEST_PAGE = 200
FALLBACK_MENU = 4
# How far below the best score a menu reaches. A poor pick within it costs a detour, and no more.
NEAR_THE_BEST = 1.0
MOST_LOOKS = 12
MOST_REMEMBERED = 8


class LlmPlanner:
    name = "llm"

    def __init__(self, settings: Settings) -> None:
        self.model: str | None = None
        self._endpoint = Endpoint(settings)
        self._menu = settings.llm_menu
        self._asked: set[str] = set()
        self._seen: set[object] = set()
        self._fruitless = 0.0
        self._last: set[str] = set()
        self._view_tokens = settings.view_tokens
        self._earlier: list[str] = []

    async def propose(self, task: Task, ledger: Ledger, shown: Callable[[str], str]) -> Task:
        return await propose(task, self._endpoint, ledger, shown)

    async def decide(self, loop: Loop) -> Decision:
        decision = None if self._menu else await self._freely(loop)
        if decision is None:
            if not self._menu:
                self._menu = FALLBACK_MENU
                loop.say("    the model is making no progress, so from here it picks from a menu")
                loop.navigator.trail = tuple(taken for taken in loop.trail if not taken.planned.reads)
            decision = await self._from_menu(loop)
        self.model = self._endpoint.model
        return decision

    async def _freely(self, loop: Loop) -> Decision | None:
        """None when the model has shown that it cannot work this way."""
        state = (loop.task.goal, loop.rounds, signature(loop.view.snapshot), achieved(loop.trail))
        paused = bool(self._last) and self._last <= {"back", "wait", "look"}
        self._fruitless = self._fruitless + (A_PAUSE if paused else 1) if state in self._seen else 0
        self._seen.add(state)
        # A model that has finished a walk needs another move, which the menu is unlikely to hold.
        if loop.rounds > 1 and self._fruitless >= 2 * MOST_FRUITLESS:
            raise Stuck("The model has found no other way.", loop.furthest, loop.task)
        if loop.rounds == 1 and self._fruitless >= MOST_FRUITLESS:
            return None
        if loop.feedback:
            self._earlier.append(f"  Result: {loop.feedback}")
        page, ledger = 1, loop.recorder.guarded.ledger
        for _ in range(MOST_LOOKS):
            notes = notes_for(loop.task.notes, loop.view, loop.trail, self._asked)
            window = Window(self._view_tokens, page, whole="look" in self._last)
            remembered = max(2, MOST_REMEMBERED * self._view_tokens // loop.settings.view_tokens)
            question = moves_question(loop, notes, window, self._earlier[-remembered:])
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
            self._earlier.append(f"You said: {' '.join(reply.reason.split())[:200]} ({made})")
            looks = [said for said in reply.moves if said.do in ("more", "note", "ask")]
            if moves := [said.move() for said in reply.moves if said not in looks]:
                self._last = {move.do for move in moves}
                decision = Decision(reply.reason, moves, loop.view.snapshot.version, sure=reply.sure)
                return replace(decision, prompt=prompt, notes=[note.name for note in notes])
            for said in looks:
                if said.do == "more":
                    page = int(str(said.value)) if str(said.value).isdecimal() else page + 1
                elif said.do == "ask":
                    answered = await ask_for_hint(loop, f"The model asks: {said.value!s:.500}")
                    self._earlier.append("  See the hints." if answered else "  Nobody answers. Do not ask.")
                elif said.value in on_request(loop.task.notes):
                    self._asked.add(str(said.value))
        return None

    async def _from_menu(self, loop: Loop) -> Decision:
        options = shortlist(loop.options(), self._menu, loop.task)
        if len(options) == 1:
            only = options[0]
            return Decision(
                f"{only.suggestion.words}: the only likely move, so no model was asked", option=only
            )

        def off_the_menu(reply: Choice) -> str | None:
            return None if 1 <= reply.choice <= len(options) else f"choice: give 1 to {len(options)}."

        notes = notes_for(loop.task.notes, loop.view, loop.trail, self._asked)
        reply, prompt = await self._endpoint.ask(
            menu_question(loop, notes, options), loop.recorder.guarded.ledger, loop.shown, off_the_menu
        )
        option = options[reply.choice - 1]
        return Decision(
            f"{option.suggestion.words}: the model chose line {reply.choice} of {len(options)}",
            option=option,
            sure=reply.choice == 1,
            prompt=prompt,
            notes=[note.name for note in notes],
        )


def shortlist(options: list[Option], most: int, task: Task) -> list[Option]:
    """What a search can undo may be a runner-up. A read, an ending or part of a write must be the best."""

    def lasts(option: Option) -> bool:
        return has_written(option.trail) or any(
            move.output or move.do == "done" or (task.writes and move.do not in ("click", "hover"))
            for move in option.suggestion.moves
        )

    menu: dict[str, Option] = {}
    for option in options:
        if option is options[0] or (option.score >= options[0].score - NEAR_THE_BEST and not lasts(option)):
            menu.setdefault(option.suggestion.words, option)
    return list(menu.values())[:most]
