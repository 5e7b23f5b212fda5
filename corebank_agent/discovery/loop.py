"""The discovery loop: show the screen, take a planner's decision, notice dead ends, and go back."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Protocol, runtime_checkable

from corebank_agent.capability.schema import CallTool, Press
from corebank_agent.capability.words import step_in_words
from corebank_agent.discovery import (
    plans,
    read_only,
    restart,
    risk,
    suggest,
    suggest_clicks,
    suggest_forms,
    suggest_reads,
)
from corebank_agent.discovery.likeness import Likeness
from corebank_agent.discovery.moves import IllegalMove, Move
from corebank_agent.discovery.site_map import SiteMap
from corebank_agent.discovery.task import Task
from corebank_agent.discovery.trail import (
    Planned,
    Taken,
    Trail,
    achieved,
    frame_signature,
    has_written,
    outputs_read,
    placed,
    sign_on_length,
    signature,
)
from corebank_agent.discovery.walker import Walker
from corebank_agent.errors import CorebankError, Stop
from corebank_agent.evidence.ledger import Ledger
from corebank_agent.screen.snapshot import PASSWORD, Node
from corebank_agent.screen.view import View
from corebank_agent.settings import Settings

# What each step away from the start costs an option, so that the search does not run down one wrong path.
COST_OF_A_STEP = 0.03
# What an option on an earlier screen loses: the walk back to it, and a hint that was followed another way.
COST_OF_GOING_BACK, HINT_SPENT = 0.12, 0.9
# While the screen offers something this promising, other ways to do what is already done can wait.
PROMISING, ALREADY_DONE = 0.6, 0.6
# A person's no, or a browser that is gone, is not a dead end to search around.
FINAL = ("approval_required", "approval_declined", "browser_crashed", "code_required")
HELD_BACK = ("origin_not_allowed", "unexpected_request", "wrong_request", "input_not_sent")


@dataclass(frozen=True)
class Option:
    """Moves that the loop suggests, on the screen that `trail` leads to."""

    suggestion: suggest.Suggestion
    score: float
    view: View
    trail: Trail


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
        lines = [
            why,
            "It got this far: "
            + ("; ".join(step_in_words(taken.step) for taken in trail[-6:]) or "the entry page")
            + ".",
        ]
        lines += [f"No field or row took: {', '.join(sorted(unplaced))}."] if unplaced else []
        lines += [f"No label was found for: {', '.join(sorted(unread))}."] if unread else []
        lines += (
            ["A write may have been sent. Look in the application before you try again."]
            if has_written(trail)
            else []
        )
        lines.append(
            'What would help: a hint with the menu path ("A > B"), '
            "names that match the screen's labels, or --planner agent."
        )
        super().__init__("discovery_failed", "\n".join(lines))


@dataclass
class Loop:
    """A planner reads `view`, `shown`, `feedback`, `trail` and `options`, and changes nothing here."""

    walker: Walker
    task: Task
    settings: Settings
    likeness: Callable[[], Likeness]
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
    _frontier: list[Option] = field(default_factory=list)
    _expanded: set[object] = field(default_factory=set)
    _tried: set[object] = field(default_factory=set)
    _held_back: set[str] = field(default_factory=set)
    _started: float = field(default_factory=time.monotonic)

    async def begin(self, trail: Trail = ()) -> None:
        self.trail = await restart.again(self.walker, trail)
        await self._look()

    async def follow(self, site_map: SiteMap) -> None:
        """Signs on as an earlier discovery did, with no planner. On a changed screen it starts over."""
        self.site_map = site_map
        if sign_on := site_map.sign_on_for(self.task):
            self.say("Signing on as an earlier discovery did")
            try:
                for planned in sign_on:
                    await self._take(planned, self.walker.locate(planned, await self.walker.look())[1])
            except (Stop, IllegalMove) as cause:
                if isinstance(cause, Stop) and cause.code in FINAL:
                    raise
                self.trail = await self.walker.again(())
            await self._look()
        if known := site_map.in_words():
            self.feedback = f"Known from earlier tasks: {known}"

    def shown(self, text: str) -> str:
        """Text on its way to a planner: without secrets and personal data, and as the policy allows."""
        operator = self.walker.operator
        event = operator.mandate.event("window", "planner", operator.ledger.redactor.text(text))
        return str(operator.mandate.policy.decide(event, operator.ledger, operator.lease.ticket.epoch).value)

    def forget_reads(self) -> None:
        """For a planner whose earlier reads are not to be trusted."""
        self.trail = tuple(taken for taken in self.trail if not taken.planned.reads)

    def add_hint(self, text: str) -> None:
        """Every screen is weighed afresh."""
        self.task = self.task.model_copy(update={"hints": [*self.task.hints, text]})
        self._frontier, self._expanded, self._tried = [], set(), set()

    def allow(self, seconds: float) -> None:
        """Time that a person took does not count against the planner."""
        self._started += seconds

    async def look_again(self) -> None:
        """For a planner that takes long enough for the screen to change by itself."""
        await self._look()

    def options(self) -> list[Option]:
        """All that has not been tried, here and on the screens passed before, the most promising first."""
        state = (
            signature(self.view.snapshot),
            achieved(self.trail),
        )
        if state not in self._expanded:
            self._expanded.add(state)
            scene = suggest.Scene(
                self.task,
                self.task.goal,
                self.view,
                self.trail,
                self.walker.bindings,
                self.likeness(),
                self.site_map.promise,
            )
            cost = COST_OF_A_STEP * sum(
                taken.step.action.type in ("click", "hover", "press") for taken in self.trail
            )
            found = chain(
                suggest_reads.reads(scene), suggest_forms.forms(scene), suggest_clicks.clicks(scene)
            )
            self._frontier += [Option(each, each.score - cost, self.view, self.trail) for each in found]
        # What was on offer before sign-on is on offer after it too.
        signed_on = sign_on_length(self.trail)
        self._frontier = [each for each in self._frontier if len(each.trail) >= signed_on]
        wrote = has_written(self.trail)
        open_to_us = [
            each
            for each in self._frontier
            if self._key(each) not in self._tried
            and each.suggestion.words not in self._held_back
            and (not wrote or each.trail is self.trail)
        ]
        here = signature(self.view.snapshot)
        onward = any(each.score >= PROMISING and signature(each.view.snapshot) == here for each in open_to_us)
        return sorted((self._from_here(each, onward) for each in open_to_us), key=lambda each: -each.score)

    def _from_here(self, option: Option, onward: bool) -> Option:
        if signature(option.view.snapshot) == signature(self.view.snapshot):
            return option
        behind = onward and achieved(option.trail) < achieved(self.trail)
        cost = COST_OF_GOING_BACK + HINT_SPENT * option.suggestion.hinted + ALREADY_DONE * behind
        return replace(option, score=option.score - cost)

    def _drop_hover(self, option: Option) -> None:
        """A menu that a click has opened need not be pointed at as well."""
        click = option.suggestion.moves[0]
        node = option.view.node(click.node or "")
        if click.do == "click" and node and node.role == "button":
            hover = (click.model_copy(update={"do": "hover"}),)
            self._frontier = [
                each
                for each in self._frontier
                if each.suggestion.moves != hover or each.view is not option.view
            ]

    @staticmethod
    def _key(option: Option) -> object:
        """The same link, or the same form filled the same way, is tried once wherever it is offered."""
        nodes = [option.view.node(move.node or "") for move in option.suggestion.moves]
        link = len(nodes) == 1 and nodes[0] and nodes[0].extra.get("href", "")
        if link and link.startswith("http") and "#" not in link:
            return link, option.suggestion.words, achieved(option.trail)
        frames = tuple(dict.fromkeys(node.frame for node in nodes if node))
        where = tuple(map(frame_signature, frames)) if frames else id(option.trail)
        offsets = tuple(node.index for node in nodes if node)
        return (
            where,
            offsets,
            option.suggestion.words,
            achieved(option.trail),
        )

    async def run(self, planner: Planner) -> Trail:
        """Until the planner is done, and the task with it. Call it again to go on after a failed proof."""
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
        option, operator = decision.option, self.walker.operator
        moves = option.suggestion.moves if option else decision.moves
        said = [move.model_dump(exclude_defaults=True) for move in moves]
        about = {
            "n": self.decisions,
            "planner": planner.name,
            "reason": decision.reason,
            "sure": decision.sure,
        }
        operator.row(
            "decision",
            **about,
            moves=said,
            prompt=decision.prompt,
            notes=list(decision.notes),
            snapshot=operator.store((option or self).view.snapshot),
        )
        before, done, self.feedback = signature((option or self).view.snapshot), False, ""
        self.moves += not moves
        try:
            if option:
                self._tried.add(self._key(option))
            elif decision.version != self.view.snapshot.version:
                now = self.view.snapshot.version
                raise IllegalMove(f"That was view {decision.version}, and the screen is now view {now}.")
            done = await self._make(moves, option, planner.name == "human")
        except IllegalMove as illegal:
            self.feedback = f"Refused: {illegal}"
        except Stop as stop:
            if stop.code in FINAL:
                raise
            self.feedback = f"Stopped ({stop.code}): {stop.message}"
            if stop.code == "unexpected_request":
                self.feedback += self._how_to_class(planner)
            if stop.code in HELD_BACK and not operator.wrote:
                # The page may be left half changed, and `back` would undo a good step.
                await self._recover()
            if option and stop.code == "unexpected_request":
                self._held_back.add(option.suggestion.words)
        await self._look()
        led = (
            "done"
            if done
            else "refused"
            if self.feedback
            else "nowhere"
            if before == signature(self.view.snapshot) and not any(move.do == "read" for move in moves)
            else "onward"
        )
        if led == "onward" and option:
            self._drop_hover(option)
        if led == "nowhere":
            self.feedback = "The screen did not change."
        operator.row("result", n=self.decisions, led=led, feedback=self.feedback)
        if self.feedback:
            self.say(f"    {operator.ledger.redactor.text(self.feedback)}")
        return done

    async def _recover(self) -> None:
        """Take the same steps again or, if the application has moved on meanwhile, start from sign-on."""
        try:
            self.trail = await restart.again(self.walker, self.trail)
        except Stop as stop:
            if stop.code in FINAL:
                raise
            self.trail = await restart.again(self.walker, self.trail[: sign_on_length(self.trail)])

    def _how_to_class(self, planner: Planner) -> str:
        write = " If it is the write, make the move again with the risk irreversible." * self.task.writes
        if planner.name == "local":
            return " If it changes no data, list its control under `only_reads` in the task."
        return f"{write} If you are sure that it changes no data, make the move again with only_reads=true."

    async def _make(self, moves: Sequence[Move], option: Option | None, by_person: bool) -> bool:
        view = option.view if option else self.view
        # Every id is of the view that was shown, so all are turned into targets before the first is acted on.
        steps = [
            None
            if move.do in ("back", "done", "give_up")
            else plans.plan(move, view, self.task, self.walker.bindings)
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
            elif move.do == "give_up":
                raise Stuck("The planner gave up.", self.furthest, self.task)
            elif missing := (self.is_done or self._missing)(self.trail):
                raise IllegalMove(f"The task is not done: {missing}")
            else:
                return True
        return False

    def _missing(self, trail: Trail) -> str | None:
        if unread := set(self.task.outputs) - outputs_read(trail):
            return f"{', '.join(sorted(unread))} has not been read."
        if unplaced := set(self.walker.bindings.inputs) - placed(trail):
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
            self.trail = await restart.again(self.walker, option.trail)

    async def _back(self) -> None:
        if has_written(self.trail):
            raise IllegalMove("There is no going back after a write.")
        moved = [
            n for n, taken in enumerate(self.trail) if taken.step.action.type in ("click", "press", "tool")
        ]
        self.trail = await restart.again(self.walker, self.trail[: moved[-1] if moved else 0])

    async def _take(self, planned: Planned, node: Node | None) -> None:
        looks_up = node is not None and risk.in_standing_search(node, self.trail)
        if looks_up and self.task.writes and placed(self.trail) and planned.inputs - placed(self.trail):
            raise IllegalMove("That is the search box which every screen has. It writes nothing.")
        if looks_up and planned.step.risk == "irreversible":
            raise IllegalMove("That is the search which every screen has, and not the write.")
        if planned.step.risk == "irreversible":
            self.raised.add(self.decisions)
        if (risk.suspected(planned, node, self.task, self.trail) and not looks_up) or self._tool_may_write(
            planned
        ):
            planned = replace(planned, step=planned.step.model_copy(update={"risk": "irreversible"}))
        if not self.task.writes and (planned.step.risk == "irreversible" or self._may_save(planned, node)):
            raise IllegalMove("That looks like a write, and this task does not say `writes: true`.")
        if (
            planned.secret
            and placed(self.trail)
            and not ((node and node.has(PASSWORD)) or plans.is_code(planned.secret))
        ):
            raise IllegalMove("After sign-on, a secret goes only into a password field.")
        words = self.walker.operator.ledger.redactor.text(step_in_words(planned.step))
        words = words.replace("(irreversible).", "(may be the write).")  # the compiler settles which one is
        self.say(f"{len(self.trail) + 1:3} {words}")
        taken = replace(await self.walker.take(planned, self.trail), decision=self.decisions)
        kept = tuple(
            each
            for each in self.trail
            if not (planned.output and each.planned.output == planned.output and each.planned.reads)
        )
        self.trail = (*kept, taken)
        if _progress(self.trail) >= _progress(self.furthest):
            self.furthest = self.trail
        self._check_sign_on(taken)

    def _may_save(self, planned: Planned, node: Node | None) -> bool:
        action = planned.step.action
        entered = isinstance(action, Press) and action.key == "Enter"
        button = node and (risk.default_button(node) if entered else node if action.type == "click" else None)
        filled = [taken.node for taken in self.trail if taken.node and not taken.planned.reads]
        return button is not None and read_only.may_save(button, filled)

    def _tool_may_write(self, planned: Planned) -> bool:
        action = planned.step.action
        if not isinstance(action, CallTool):
            return False
        offer = next(
            tool for frame in self.view.snapshot.frames for tool in frame.tools if tool["name"] == action.name
        )
        consequence = offer.get("consequence")
        if self.walker.operator.session.deployment.trust_page_hints and consequence:
            return bool(consequence == "irreversible")
        return (
            consequence == "irreversible"
            or risk.suggests_write(action.name)
            or action.name in self.task.irreversible
        )

    def _check_sign_on(self, taken: Taken) -> None:
        """A refused password ends discovery, since a search would try it again and again."""
        if taken.node is None or not taken.step.sends:
            return
        form = taken.node.frame
        sent_password = any(
            each.node and each.node.has(PASSWORD) and each.node.frame.document == form.document
            for each in self.trail
        )
        still_asks = any(node.has(PASSWORD) and node.frame.name == form.name for node in taken.after.nodes())
        wants_code = any(
            plans.is_code(name) and all(each.planned.secret != name for each in self.trail)
            for name in self.task.secrets
        )
        if sent_password and still_asks and not wants_code:
            raise CorebankError(
                "sign_on_refused", "The application refused the credentials. They were tried once."
            )

    async def _look(self) -> None:
        snapshot = await self.walker.look()
        self.walker.operator.store(snapshot)
        self.view = View(snapshot, self.walker.operator.ledger.redactor.text)


def _progress(trail: Trail) -> tuple[int, int]:
    return len(placed(trail)) + len(outputs_read(trail)), len(trail) > 0
