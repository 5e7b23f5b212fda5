"""The discovery loop: ask a planner for a decision, carry it out, and tell the planner what came of it."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

from corebank_agent.capability.words import step_in_words
from corebank_agent.discovery.explore import goal_check, move_steps
from corebank_agent.discovery.explore.frontier import Frontier
from corebank_agent.discovery.explore.navigator import Navigator, texts_of, unfinished
from corebank_agent.discovery.explore.options import WRITE_WARNING, Option, Ranker, resolve_ambiguities
from corebank_agent.discovery.explore.setbacks import Attempt, Setbacks
from corebank_agent.discovery.explore.site_map import SiteMap
from corebank_agent.discovery.moves import WITHOUT_A_NODE, IllegalMove, Move
from corebank_agent.discovery.task import Task
from corebank_agent.discovery.trail import Trail, has_written, is_same_screen, outputs_read, placed
from corebank_agent.errors import CorebankError, Stop, code_info
from corebank_agent.evidence.ledger import Ledger
from corebank_agent.screen.view import View
from corebank_agent.screen.wording import describe_frames
from corebank_agent.settings import Settings

# There is no capability to repair yet, so this advice is kept from planners.
REPAIR_ADVICE = code_info("target_not_found").advice


@dataclass(frozen=True)
class Decision:
    """Either `moves` on the view that has this `version`, or one of the loop's options."""

    reason: str
    moves: Sequence[Move] = ()
    version: int | None = None
    option: Option | None = None
    sure: bool = True
    prompt: str | None = None
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Traits:
    """How the loop treats a planner. The defaults suit an outside agent."""

    timed: bool = False
    """The discovery's time limit applies to it."""
    is_person: bool = False
    """It is trusted to know that a move which it has not marked as the write changes no data."""
    write_mark: str = "risk=irreversible"
    read_mark: str = "only_reads=true"


class Planner(Protocol):
    name: str
    model: str | None
    traits: Traits

    async def decide(self, loop: Loop) -> Decision: ...


@runtime_checkable
class Proposer(Protocol):
    """A planner that can name the inputs and outputs of a task that has only a goal."""

    async def propose(self, task: Task, ledger: Ledger, shown: Callable[[str], str]) -> Task: ...


class Stuck(CorebankError):
    """The planner cannot finish. The message says how far it got, and what would help."""

    def __init__(self, why: str, trail: Trail, task: Task, tried: Sequence[str] = ()) -> None:
        unused, unread = set(task.examples()) - placed(trail), set(task.outputs) - outputs_read(trail)
        steps = " ".join(step_in_words(taken.step) for taken in trail[-6:])
        lines = [why, f"It got this far: {steps or 'the entry page.'}"]
        lines += [f"That led to {describe_frames(trail[-1].after.frames)}."] if trail else []
        lines += tried
        lines += [f"It found no field or row for: {', '.join(sorted(unused))}."] if unused else []
        lines += [f"It found no value to read for: {', '.join(sorted(unread))}."] if unread else []
        if any(task.outputs[name].type == "table" for name in unread):
            lines.append("An empty table is not read. If it was empty, give inputs for which it has rows.")
        lines += [WRITE_WARNING] if has_written(trail) else []
        helps = ['a hint with the menu path ("A > B")', "names that match the screen's labels"]
        if without_example := sorted(unread - task.expected(0).keys()):
            helps.append(f"an `example` of {', '.join(without_example)}")
        lines.append(f"What would help: {', '.join(helps)}, or --planner agent.")
        super().__init__("discovery_failed", "\n".join(lines))


@dataclass(kw_only=True)
class Loop(Navigator):
    """A planner decides from `view`, `trail`, `feedback` and `options`. It never acts by itself."""

    settings: Settings
    ranker: Ranker
    is_done: Callable[[Trail], str | None] | None = None
    """Replaces the task's own test for the end. It says what a trail still lacks, or gives None."""
    feedback: str = ""
    moves: int = 0
    guesses: set[int] = field(default_factory=set)
    """The decisions that the planner was not sure of."""
    rounds: int = 0
    """How often the planner has been started: once, and once more after each failed proof."""

    def __post_init__(self) -> None:
        self._frontier, self._site_map, self._started = Frontier(), SiteMap(), time.monotonic()
        self._setbacks, self._searching = Setbacks(), False

    async def begin(self, trail: Trail = ()) -> None:
        """Go to the entry page, and take the steps of `trail` again."""
        if self.is_done is None:
            goal_check.check_one_path(self.task)
        await self.retake(trail)
        await self.look_again()

    async def use_site_map(self, site_map: SiteMap) -> None:
        """Sign on as an earlier discovery did, without a planner. If that fails, go back to the start."""
        self._site_map, recorder = site_map, self.recorder
        if sign_on := site_map.sign_on_for(self.task):
            self.say("Signing on as an earlier discovery did")
            try:
                for planned in sign_on:
                    _, node = recorder.locate(planned, await recorder.look())
                    await self.take(planned, node)
            except (Stop, IllegalMove) as cause:
                if isinstance(cause, Stop) and code_info(cause.code).ends_discovery:
                    raise
                self.trail = await recorder.again(())
            await self.look_again()
        if known := site_map.in_words():
            self.feedback = f"Known from earlier tasks: {known}"

    def shown(self, text: str) -> str:
        """Prepare text for a planner: remove secrets and personal data, and apply the policy."""
        guarded, specs = self.recorder.guarded, self.task.inputs
        text = text.replace(REPAIR_ADVICE, "")
        plain = {
            value: name for name, value in self.task.examples().items() if not specs[name].holds_sensitive
        }
        text = guarded.ledger.redactor.with_placeholders(text, plain, [*self.task.secrets, *specs])
        event = guarded.context.event("window", "planner", text)
        return str(guarded.context.policy.decide(event, guarded.ledger, guarded.lease.ticket.epoch).value)

    def report_unproven(self, why: str) -> None:
        dropped = " What was read has been dropped, so read every output again." * bool(self.task.outputs)
        self.feedback = f"That could not be proven. {why}{dropped} Find another way, or give up."

    def add_hint(self, text: str) -> None:
        """A hint changes the scores, so every screen is ranked again."""
        self.task = self.task.model_copy(update={"hints": [*self.task.hints, text]})
        self._frontier = Frontier(self._frontier.blocked)
        self._setbacks.after_help()

    def allow(self, seconds: float) -> None:
        """Extend the time limit, because time that a person took does not count against the planner."""
        self._started += seconds

    def stuck(self, why: str) -> Stuck:
        return Stuck(why, self.furthest, self.task, self._setbacks.account())

    def options(self) -> list[Option]:
        """The untried options of this screen and the earlier ones, best first. Raises `Stuck` if none."""
        here = (self.task, self.view, self.trail, self.recorder.bindings, self._site_map)
        ranked = self._frontier.ranked(self.view, self.trail, lambda: self.ranker.suggest(*here))
        if options := [each for each in ranked if not self._setbacks.is_spent(each.attempt)]:
            return options
        raise self.stuck("Every move that looked useful has been tried.")

    async def run(self, planner: Planner) -> Trail:
        """Run until the planner has finished the task. Call it again to continue after a failed proof."""
        self.rounds += 1
        while True:
            if self.moves >= self.settings.discovery_max_moves:
                raise self.stuck(f"Discovery used up its {self.moves} moves (COREBANK_DISCOVERY_MAX_MOVES).")
            late = time.monotonic() - self._started > self.settings.discovery_max_seconds
            # A write that has been sent is followed to its end, so that it need not be made again.
            if late and planner.traits.timed and not has_written(self.trail):
                raise self.stuck("Discovery ran out of time (COREBANK_DISCOVERY_MAX_SECONDS).")
            if not planner.traits.is_person and (why := self._setbacks.hopeless(self._searching)):
                raise self.stuck(why)
            if await self._follow(await planner.decide(self), planner):
                return self.trail

    async def _follow(self, decision: Decision, planner: Planner) -> bool:
        """Carry out one decision, and record it with its result. Returns whether the task is done."""
        self.decisions += 1
        if not decision.sure:
            self.guesses.add(self.decisions)
        option, guarded, began = decision.option, self.recorder.guarded, time.monotonic()
        moves = await resolve_ambiguities(option.suggestion, guarded) if option else decision.moves
        self.allow(time.monotonic() - began)
        view = (option or self).view
        guarded.row(
            "decision",
            n=self.decisions,
            planner=planner.name,
            reason=decision.reason,
            sure=decision.sure,
            moves=[move.model_dump(exclude_defaults=True) for move in moves],
            prompt=decision.prompt,
            notes=list(decision.notes),
            snapshot=guarded.store(view.snapshot),
        )
        led, self.feedback, timed_out, made = "refused", "", False, self.moves
        attempt, self._searching = Attempt.of(moves, view, (option or self).trail), option is not None
        try:
            if option:
                self._frontier.mark_tried(option)
            elif decision.version != (now := view.snapshot.version):
                raise IllegalMove(f"That was view {decision.version}, and the screen is now view {now}.")
            elif not planner.traits.is_person and (refusal := self._setbacks.refusal(attempt)):
                raise IllegalMove(refusal)
            led = "done" if await self._make(moves, option, planner.traits.is_person) else "onward"
        except IllegalMove as illegal:
            self.feedback = f"Refused: {illegal}"
        except Stop as stop:
            if code_info(stop.code).ends_discovery:
                raise
            timed_out = stop.code == "timeout"
            await self._after_stop(stop, planner, option)
        if not option:
            self.moves = max(self.moves, made + 1)  # a refused decision has cost a call, too
        await self.look_again()
        if led == "onward" and _changed_nothing(moves, view, self.view):
            led, self.feedback = "nowhere", "The screen did not change."
        waited = not option and all(move.do in ("wait", "look") for move in moves)
        failed = led == "refused" or (led == "nowhere" and texts_of(view) == texts_of(self.view))
        if not waited:
            self._setbacks.note(attempt, self.feedback if failed else None, timed_out)
        if led == "onward" and option:
            self._frontier.drop_hover(option)
        guarded.row("result", n=self.decisions, led=led, feedback=self.feedback)
        if self.feedback:
            self.say(f"    {guarded.ledger.redactor.text(self.feedback)}")
        return led == "done"

    async def _make(self, moves: Sequence[Move], option: Option | None, by_person: bool) -> bool:
        view, bindings = (option or self).view, self.recorder.bindings
        # Node ids belong to the view that was shown, so all become targets before the first move is made.
        steps = [
            None if move.do in WITHOUT_A_NODE else move_steps.plan(move, view, self.task, bindings)
            for move in moves
        ]
        if option and option.trail is not self.trail:
            try:
                await self.return_to(option, [node for _, node in filter(None, steps)])
            except Stop:
                self._frontier.mark_unreachable(option)
                raise
        for move, step in zip(moves, steps, strict=True):
            self.moves += 1
            if step:
                await self.take(*step, by_person=by_person)
            elif move.do == "back":
                if lost := ", ".join(sorted(await self.back())):
                    self.feedback = f"Going back has dropped what was read there: {lost}. Read it again."
            elif move.do == "wait":
                await self.wait(move.value)
            elif move.do == "look":
                await self.look_again()
            elif move.do == "give_up":
                raise self.stuck("The planner gave up.")
            elif lacks := self.is_done(self.trail) if self.is_done else unfinished(self.task, self.trail):
                raise IllegalMove(f"The task is not done: {lacks}")
            else:
                if self.is_done is None:
                    await self.close_notice()
                return True
        return False

    async def _after_stop(self, stop: Stop, planner: Planner, option: Option | None) -> None:
        self.feedback = f"Stopped ({stop.code}): {stop.message.replace(REPAIR_ADVICE, '')}".rstrip()
        if stop.code == "unexpected_request" and option:
            self._frontier.blocked.add(option.suggestion.words)
            self.feedback += " If it changes no data, list its control under `only_reads` in the task."
        elif stop.code == "unexpected_request":
            write, read = planner.traits.write_mark, planner.traits.read_mark
            self.feedback += f" If it is the write, make the move again with {write}." * self.task.writes
            self.feedback += f" If you are sure that it changes no data, make the move again with {read}."
        # The click that was to open a cell's editor may have opened something else.
        half_made = option is not None and stop.code == "target_disabled"
        if (code_info(stop.code).request_blocked or half_made) and not self.recorder.guarded.wrote:
            await self.recover()


def _changed_nothing(moves: Sequence[Move], before: View, after: View) -> bool:
    verbs = {move.do for move in moves}
    if verbs & {"read", "look"}:
        return False
    if verbs & {"wait", "drag"}:  # what is waited for, or moved, may be only a text
        return texts_of(before) == texts_of(after)
    return is_same_screen(before.snapshot, after.snapshot)
