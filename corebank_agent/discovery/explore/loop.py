"""The discovery loop: show the screen, take a planner's decision, notice dead ends, and go back."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol, runtime_checkable

from corebank_agent.capability.words import step_in_words
from corebank_agent.discovery import answers
from corebank_agent.discovery.explore import goal_check, move_checks, move_steps, restart
from corebank_agent.discovery.explore.frontier import Frontier
from corebank_agent.discovery.explore.options import Option, Ranker, settled
from corebank_agent.discovery.explore.recorder import Recorder
from corebank_agent.discovery.explore.site_map import SiteMap
from corebank_agent.discovery.moves import WITHOUT_A_NODE, IllegalMove, Move
from corebank_agent.discovery.task import Task
from corebank_agent.discovery.trail import (
    Planned,
    Trail,
    achieved,
    has_written,
    outputs_read,
    placed,
    sign_on_length,
    signature,
)
from corebank_agent.errors import CorebankError, Stop
from corebank_agent.evidence.ledger import Ledger
from corebank_agent.screen.resolver import REPAIR_ADVICE
from corebank_agent.screen.snapshot import Node
from corebank_agent.screen.view import View
from corebank_agent.settings import Settings

# A person's no, or a browser that is gone, is not a dead end to search around.
FINAL = ("approval_required", "approval_declined", "browser_crashed", "code_required")
HELD_BACK = ("origin_not_allowed", "unexpected_request", "wrong_request", "input_not_sent")
WAIT_SECONDS, LONGEST_WAIT, LOOKS_EVERY = 10.0, 60.0, 0.25


@dataclass(frozen=True)
class Decision:
    """Either `moves` on the view of that `version`, or one of the loop's options."""

    reason: str
    moves: Sequence[Move] = ()
    version: int | None = None
    option: Option | None = None
    sure: bool = True
    prompt: str | None = None
    notes: Sequence[str] = ()


class Planner(Protocol):
    name: str
    model: str | None

    async def decide(self, loop: Loop) -> Decision: ...


@runtime_checkable
class Proposer(Protocol):
    """A planner that can name the inputs and outputs of a task that has only a goal."""

    async def propose(self, task: Task, ledger: Ledger, shown: Callable[[str], str]) -> Task: ...


class Stuck(CorebankError):
    def __init__(self, why: str, trail: Trail, task: Task) -> None:
        unplaced, unread = set(task.examples()) - placed(trail), set(task.outputs) - outputs_read(trail)
        steps = " ".join(step_in_words(taken.step) for taken in trail[-6:])
        lines = [why, f"It got this far: {steps or 'the entry page.'}"]
        lines += [f"No field or row took: {', '.join(sorted(unplaced))}."] if unplaced else []
        lines += [f"No label was found for: {', '.join(sorted(unread))}."] if unread else []
        if any(task.outputs[name].type == "table" for name in unread):
            lines.append("An empty table proves nothing. If it was empty, give inputs for which it has rows.")
        lines += (
            ["A write may have been sent. Look in the application before you try again."]
            if has_written(trail)
            else []
        )
        helps = ['a hint with the menu path ("A > B")', "names that match the screen's labels"]
        if unsaid := sorted(unread - task.expected(0).keys()):
            helps.append(f"an `example` of {', '.join(unsaid)}")
        lines.append(f"What would help: {', '.join(helps)}, or --planner agent.")
        super().__init__("discovery_failed", "\n".join(lines))


@dataclass
class Loop:
    """A planner reads `view`, `shown`, `feedback`, `trail` and `options`, and changes nothing here."""

    recorder: Recorder
    task: Task
    settings: Settings
    ranker: Ranker
    say: Callable[[str], None]
    view: View = field(init=False)
    trail: Trail = ()
    furthest: Trail = ()
    feedback: str = ""
    decisions: int = 0
    moves: int = 0
    raised: set[int] = field(default_factory=set)
    guesses: set[int] = field(default_factory=set)
    is_done: Callable[[Trail], str | None] | None = None
    site_map: SiteMap = field(default_factory=SiteMap)
    rounds: int = 0
    """How often the planner has been set going: once more after each failed proof."""
    _frontier: Frontier = field(default_factory=Frontier)
    _waited: bool = False
    _started: float = field(default_factory=time.monotonic)

    def __post_init__(self) -> None:
        for n in range(len(self.task.check_with) + 1):
            for name, answer in self.task.expected(n).items():
                for text in (
                    answers.sensitive_values(answer, self.task.outputs[name])
                    if name in self.task.outputs
                    else ()
                ):
                    self.recorder.guarded.ledger.redactor.add(text, name)

    async def begin(self, trail: Trail = ()) -> None:
        if self.is_done is None:
            goal_check.check_one_path(self.task)
        self.trail = await restart.again(self.recorder, trail)
        await self._look()

    async def use_site_map(self, site_map: SiteMap) -> None:
        """Signs on as an earlier discovery did, with no planner. On a changed screen it starts over."""
        self.site_map = site_map
        if sign_on := site_map.sign_on_for(self.task):
            self.say("Signing on as an earlier discovery did")
            try:
                for planned in sign_on:
                    await self._take(planned, self.recorder.locate(planned, await self.recorder.look())[1])
            except (Stop, IllegalMove) as cause:
                if isinstance(cause, Stop) and cause.code in FINAL:
                    raise
                self.trail = await self.recorder.again(())
            await self._look()
        if known := site_map.in_words():
            self.feedback = f"Known from earlier tasks: {known}"

    def shown(self, text: str) -> str:
        """Text on its way to a planner: without secrets and personal data, and as the policy allows."""
        guarded = self.recorder.guarded
        text = text.replace(REPAIR_ADVICE, "")  # there is no capability yet, and a planner runs no commands
        inputs, specs = self.task.examples(), self.task.inputs
        plain = {value: name for name, value in inputs.items() if not specs[name].sensitive}
        text = guarded.ledger.redactor.with_placeholders(text, plain, [*self.task.secrets, *specs])
        event = guarded.context.event("window", "planner", text)
        return str(guarded.context.policy.decide(event, guarded.ledger, guarded.lease.ticket.epoch).value)

    def report_unproven(self, why: str) -> None:
        dropped = " What was read has been dropped, so read every output again." * bool(self.task.outputs)
        self.feedback = f"That could not be proven. {why}{dropped} Find another way, or give up."

    def forget_reads(self) -> None:
        """For a planner whose earlier reads are not to be trusted."""
        self.trail = tuple(taken for taken in self.trail if not taken.planned.reads)

    def add_hint(self, text: str) -> None:
        """Every screen is weighed afresh."""
        self.task = self.task.model_copy(update={"hints": [*self.task.hints, text]})
        self._frontier = Frontier(self._frontier.held_back)

    def allow(self, seconds: float) -> None:
        """Time that a person took does not count against the planner."""
        self._started += seconds

    async def look_again(self) -> None:
        """For a planner that takes long enough for the screen to change by itself."""
        await self._look()

    def options(self) -> list[Option]:
        """All that has not been tried, here and on the screens passed before, the most promising first."""
        here = (self.task, self.view, self.trail, self.recorder.bindings, self.site_map)
        return self._frontier.ranked(self.view, self.trail, lambda: self.ranker.suggest(*here))

    async def run(self, planner: Planner) -> Trail:
        """Until the planner is done, and the task with it. Call it again to go on after a failed proof."""
        self.rounds += 1
        while True:
            if self.moves >= self.settings.discovery_max_moves:
                raise Stuck(
                    f"Discovery used up its {self.moves} moves (COREBANK_DISCOVERY_MAX_MOVES).",
                    self.furthest,
                    self.task,
                )
            if time.monotonic() - self._started > self.settings.discovery_max_seconds and planner.name in (
                "llm",
                "local",
            ):
                raise Stuck(
                    "Discovery ran out of time (COREBANK_DISCOVERY_MAX_SECONDS).", self.furthest, self.task
                )
            if await self._follow(await planner.decide(self), planner):
                return self.trail

    async def _follow(self, decision: Decision, planner: Planner) -> bool:
        self.decisions += 1
        self.guesses.update([] if decision.sure else [self.decisions])
        option, guarded = decision.option, self.recorder.guarded
        began = time.monotonic()
        moves = await settled(option.suggestion, guarded) if option else decision.moves
        self.allow(time.monotonic() - began)
        said = [move.model_dump(exclude_defaults=True) for move in moves]
        about = {
            "n": self.decisions,
            "planner": planner.name,
            "reason": decision.reason,
            "sure": decision.sure,
        }
        guarded.row(
            "decision",
            **about,
            moves=said,
            prompt=decision.prompt,
            notes=list(decision.notes),
            snapshot=guarded.store((option or self).view.snapshot),
        )
        before, done, self.feedback = _signature((option or self).view, moves), False, ""
        self.moves += not moves
        try:
            if option:
                self._frontier.mark_tried(option)
            elif decision.version != self.view.snapshot.version:
                now = self.view.snapshot.version
                raise IllegalMove(f"That was view {decision.version}, and the screen is now view {now}.")
            done = await self._make(moves, option, planner.name == "human")
        except IllegalMove as illegal:
            self.feedback = f"Refused: {illegal}"
        except Stop as stop:
            if stop.code in FINAL:
                raise
            self.feedback = f"Stopped ({stop.code}): {stop.message.replace(REPAIR_ADVICE, '')}".rstrip()
            if stop.code == "unexpected_request":
                self.feedback += self._how_to_class(planner, option)
            if stop.code in HELD_BACK and not guarded.wrote:
                # The page may be left half changed, and `back` would undo a good step.
                await self._recover()
            if option and stop.code == "unexpected_request":
                self._frontier.held_back.add(option.suggestion.words)
        await self._look()
        led = (
            "done"
            if done
            else "refused"
            if self.feedback.startswith(("Refused", "Stopped"))
            else "nowhere"
            if before == _signature(self.view, moves)
            and not any(move.do in ("read", "look") for move in moves)
            else "onward"
        )
        if led == "onward" and option:
            self._frontier.drop_hover(option)
        if led == "nowhere":
            self.feedback = "The screen did not change."
        guarded.row("result", n=self.decisions, led=led, feedback=self.feedback)
        if self.feedback:
            self.say(f"    {guarded.ledger.redactor.text(self.feedback)}")
        return done

    async def _recover(self) -> None:
        """Take the same steps again or, if the application has moved on meanwhile, start from sign-on."""
        try:
            self.trail = await restart.again(self.recorder, self.trail)
        except Stop as stop:
            if stop.code in FINAL:
                raise
            self.trail = await restart.again(self.recorder, self.trail[: sign_on_length(self.trail)])

    def _how_to_class(self, planner: Planner, option: Option | None) -> str:
        if option:
            return " If it changes no data, list its control under `only_reads` in the task."
        write, read = "risk=irreversible", "only_reads=true"
        if planner.name == "llm":
            write, read = '"mark":"irreversible"', '"mark":"only_reads"'
        as_write = f" If it is the write, make the move again with {write}." * self.task.writes
        return f"{as_write} If you are sure that it changes no data, make the move again with {read}."

    async def _make(self, moves: Sequence[Move], option: Option | None, by_person: bool) -> bool:
        view = option.view if option else self.view
        # Every id is of the view that was shown, so all are turned into targets before the first is acted on.
        steps = [
            None
            if move.do in WITHOUT_A_NODE
            else move_steps.plan(move, view, self.task, self.recorder.bindings)
            for move in moves
        ]
        if by_person:
            steps = [each and (replace(each[0], only_reads=True), each[1]) for each in steps]
        if option and option.trail is not self.trail:
            await self._return_to(option, [each[1] for each in steps if each])
        for move, step in zip(moves, steps, strict=True):
            self.moves += 1
            if step:
                await self._take(*step)
            elif move.do == "back":
                await self._back()
            elif move.do == "wait":
                await self._wait(move.value)
            elif move.do == "look":
                await self._look()
            elif move.do == "give_up":
                raise Stuck("The planner gave up.", self.furthest, self.task)
            elif missing := (self.is_done or self._missing)(self.trail):
                raise IllegalMove(f"The task is not done: {missing}")
            else:
                return True
        return False

    async def _wait(self, said: str | None) -> None:
        """Until the screen says something else. No event tells of a page that means to refresh itself."""
        if said and not said.replace(".", "", 1).isdecimal():
            raise IllegalMove("`wait` takes a number of seconds, or nothing.")
        was, deadline = _texts(self.view), time.monotonic() + min(float(said or WAIT_SECONDS), LONGEST_WAIT)
        while (
            _texts(self.view) == was and time.monotonic() < deadline and not self.recorder.guarded.cancelled
        ):
            await asyncio.sleep(LOOKS_EVERY)
            self.view = View(await self.recorder.look(), self.recorder.guarded.ledger.redactor.text)
        self._waited = True

    def _missing(self, trail: Trail) -> str | None:
        if unread := set(self.task.outputs) - outputs_read(trail):
            return f"{', '.join(sorted(unread))} has not been read."
        if unplaced := set(self.recorder.bindings.inputs) - placed(trail):
            return f"{', '.join(sorted(unplaced))} has not been used."
        return "nothing has been written." if self.task.writes and not has_written(trail) else None

    async def _return_to(self, option: Option, nodes: Sequence[Node | None]) -> None:
        if has_written(self.trail):
            raise IllegalMove("There is no going back after a write.")
        showing = self.view.snapshot.frames
        # A menu that is still there as it was can be used from here, without walking the way to it again.
        if (
            nodes
            and all(node and node.frame in showing for node in nodes)
            and achieved(option.trail) == achieved(self.trail)
        ):
            self.trail = option.trail
        else:
            self.say("    going back")
            self.trail = ()
            self.trail = await restart.again(self.recorder, option.trail)

    async def _back(self) -> None:
        if has_written(self.trail):
            raise IllegalMove("There is no going back after a write.")
        moved = [
            n for n, taken in enumerate(self.trail) if taken.step.action.type in ("click", "press", "tool")
        ]
        read = outputs_read(self.trail)
        self.trail = await restart.again(self.recorder, self.trail[: moved[-1] if moved else 0])
        if lost := sorted(read - outputs_read(self.trail)):
            self.feedback = f"Going back has dropped what was read there: {', '.join(lost)}."

    async def _take(self, planned: Planned, node: Node | None) -> None:
        trusts_page = self.recorder.guarded.session.deployment.trust_page_hints
        tool_writes = move_checks.tool_may_write(planned, self.view.snapshot, self.task, trusts_page)
        marked = planned.step.risk == "irreversible"
        planned = move_checks.allowed(planned, node, self.task, self.trail, tool_writes)
        planned = replace(planned, awaited=planned.awaited or self._waited)
        self.raised.update([self.decisions] * marked)
        words = self.recorder.guarded.ledger.redactor.text(step_in_words(planned.step))
        words = words.replace("(irreversible).", "(may be the write).")  # the compiler settles which one is
        self.say(f"{len(self.trail) + 1:3} {words}")
        taken = replace(await self.recorder.take(planned, self.trail), decision=self.decisions)
        move_checks.check_answer(taken, self.task, self.recorder.bindings)
        self._waited = False
        kept = tuple(
            each
            for each in self.trail
            if not (planned.output and each.planned.output == planned.output and each.planned.reads)
        )
        self.trail = (*kept, taken)
        if _progress(self.trail) >= _progress(self.furthest):
            self.furthest = self.trail
        move_checks.check_sign_on(self.trail, self.task)

    async def _look(self) -> None:
        snapshot = await self.recorder.look()
        self.recorder.guarded.store(snapshot)
        self.view = View(snapshot, self.recorder.guarded.ledger.redactor.text)


def _signature(view: View, moves: Sequence[Move]) -> object:
    """What a planner waits for may be only a text."""
    return _texts(view) if any(move.do == "wait" for move in moves) else signature(view.snapshot)


def _texts(view: View) -> list[tuple[str, str]]:
    return [(node.name, node.value) for node in view.snapshot.nodes()]


def _progress(trail: Trail) -> tuple[int, int]:
    return len(placed(trail)) + len(outputs_read(trail)), len(trail) > 0
