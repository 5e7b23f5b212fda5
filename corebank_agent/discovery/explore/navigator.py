"""Makes moves on the application, goes back when asked, and keeps the steps that led to the screen."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from corebank_agent.capability.schema import CallTool, Click, EnterRows, Press
from corebank_agent.capability.words import step_in_words
from corebank_agent.discovery import risk
from corebank_agent.discovery.explore import move_checks, move_steps, write_inputs
from corebank_agent.discovery.explore.options import Option
from corebank_agent.discovery.explore.recorder import Recorder
from corebank_agent.discovery.explore.row_trials import AddTrial
from corebank_agent.discovery.moves import IllegalMove, Move
from corebank_agent.discovery.task import Task
from corebank_agent.discovery.trail import (
    Planned,
    Taken,
    Trail,
    achieved,
    has_written,
    outputs_read,
    placed,
    sign_on_length,
)
from corebank_agent.errors import Stop, code_info
from corebank_agent.screen.buttons import closes_a_notice
from corebank_agent.screen.snapshot import Node, Snapshot
from corebank_agent.screen.view import View

DEFAULT_WAIT, LONGEST_WAIT, POLL_INTERVAL = 10.0, 60.0, 0.25


@dataclass
class Navigator:
    recorder: Recorder
    task: Task
    say: Callable[[str], None]
    view: View = field(init=False)
    trail: Trail = ()
    furthest: Trail = ()
    """The trail that used the most inputs and read the most outputs."""
    decisions: int = 0
    """The number of the planner's latest decision."""
    raised: set[int] = field(default_factory=set)
    """The decisions in which the planner itself marked a step as irreversible."""
    _waited: bool = False

    async def look_again(self) -> None:
        snapshot, guarded = await self.recorder.look(), self.recorder.guarded
        guarded.store(snapshot)
        self.view = View(snapshot, guarded.ledger.redactor.text)

    async def take(self, planned: Planned, node: Node | None, by_person: bool = False) -> None:
        """Check a step, take it and add it to the trail. Raises `IllegalMove` if it is refused."""
        guarded, marked = self.recorder.guarded, planned.step.risk == "irreversible"
        trusts_page = guarded.session.deployment.trust_page_hints
        tool_writes = move_checks.tool_may_write(planned, self.view.snapshot, self.task, trusts_page)
        planned = move_checks.allowed(planned, node, self.task, self.trail, tool_writes)
        planned = replace(
            planned, awaited=planned.awaited or self._waited, only_reads=planned.only_reads or by_person
        )
        if planned.step.writes and node and node.frame.is_desktop:
            write_inputs.check_searches(node, self.view.snapshot, self.trail, self.recorder.bindings)
        if marked:
            self.raised.add(self.decisions)
        words = guarded.ledger.redactor.text(step_in_words(planned.step))
        # Only the compiler can tell which of the suspected steps is the write.
        self.say(f"{len(self.trail) + 1:3} {words.replace('(irreversible).', '(may be the write).')}")
        if isinstance(planned.step.action, EnterRows):
            taken = await self._enter_rows(planned, planned.step.action)
        else:
            taken = await self._take_or_open_dialog(planned)
        taken = replace(taken, decision=self.decisions)
        move_checks.check_answer(taken, self.task, self.recorder.bindings)
        self._waited = False
        # Reading an output again replaces the earlier read.
        kept = (t for t in self.trail if not (t.planned.reads and t.planned.output == planned.output))
        self.trail = (*kept, taken)
        if _progress(self.trail) >= _progress(self.furthest):
            self.furthest = self.trail
        move_checks.check_sign_on(self.trail, self.task)

    async def _take_or_open_dialog(self, planned: Planned) -> Taken:
        """A form's button that sends nothing, but brings up another button, only asks before the write."""
        recorder = self.recorder
        before = recorder.guarded.session.current()
        try:
            return await recorder.take(planned, self.trail)
        except Stop as stop:
            if stop.code != "write_not_sent" or stop.outage or recorder.guarded.wrote:
                raise
            if not _buttons(await recorder.look()) - _buttons(before):
                raise
        self.say("    It sent nothing, and asks first")
        self.raised.discard(self.decisions)
        await self.retake(self.trail)
        return await recorder.take(planned.updated(risk="safe"), self.trail)

    async def _enter_rows(self, planned: Planned, action: EnterRows) -> Taken:
        if action.input in placed(self.trail) or has_written(self.trail):
            raise IllegalMove(f"The rows of {action.input} go in once, and before the write.")

        async def start_over() -> Trail:
            await self.retake(self.trail)
            return self.trail

        try:
            if action.add:
                planned = await AddTrial(self.recorder, planned, self.trail, start_over).run()
            return await self.recorder.take(planned, self.trail)
        except Stop as stop:
            # Rows that were left in the list would pass for saved ones, and be sent with the next try's.
            if not code_info(stop.code).ends_discovery:
                await start_over()
            raise

    async def close_notice(self) -> None:
        """A program may store a write, or fail to, only once its notice of that write has been closed."""
        if not (self.view.snapshot.is_desktop and has_written(self.trail)):
            return
        await self.look_again()
        frames = self.view.snapshot.frames
        if all(each.blocked for each in frames[:-1]):
            for node in filter(closes_a_notice, frames[-1].nodes):
                move = Move(do="click", node=self.view.id_of(node))
                planned, _ = move_steps.plan(move, self.view, self.task, self.recorder.bindings)
                if not risk.may_be_the_write(planned, node, self.task, self.trail):
                    await self.take(planned, node)

    async def wait(self, seconds: str | None) -> None:
        """Poll until the screen's text changes, because no event says that a page is about to refresh."""
        if seconds and not seconds.replace(".", "", 1).isdecimal():
            raise IllegalMove("`wait` takes a number of seconds, or no value.")
        guarded, before = self.recorder.guarded, texts_of(self.view)
        deadline = time.monotonic() + min(float(seconds or DEFAULT_WAIT), LONGEST_WAIT)
        while texts_of(self.view) == before and time.monotonic() < deadline and not guarded.cancelled:
            await asyncio.sleep(POLL_INTERVAL)
            self.view = View(await self.recorder.look(), guarded.ledger.redactor.text)
        self._waited = True

    async def retake(self, trail: Trail) -> None:
        self.trail = await self.recorder.again_from_home(trail)

    async def recover(self) -> None:
        """Restore a page that a blocked request left half changed, or else start again after sign-on."""
        try:
            await self.retake(self.trail)
        except Stop as stop:
            if code_info(stop.code).ends_discovery:
                raise
            await self.retake(self.trail[: sign_on_length(self.trail)])

    async def back(self) -> set[str]:
        """Undo the last click and everything after it. Returns the outputs that must be read again."""
        self._check_not_written()
        clicks = (n for n, t in enumerate(self.trail) if isinstance(t.step.action, Click | Press | CallTool))
        read = outputs_read(self.trail)
        await self.retake(self.trail[: max(clicks, default=0)])
        return read - outputs_read(self.trail)

    async def return_to(self, option: Option, nodes: Sequence[Node | None]) -> None:
        """Go to the screen on which `option` was offered. `nodes` are the ones that its moves use."""
        self._check_not_written()
        still_shown = nodes and all(node and node.frame in self.view.snapshot.frames for node in nodes)
        if still_shown and achieved(option.trail) == achieved(self.trail):
            self.trail = option.trail  # an unchanged menu frame can be used from here
        else:
            self.say("    going back")
            self.trail = ()
            await self.retake(option.trail)

    def _check_not_written(self) -> None:
        if has_written(self.trail):
            raise IllegalMove("A write may have been sent, so there is no going back. Go on from here.")


def unfinished(task: Task, trail: Trail) -> str | None:
    """What the trail still lacks, or None if it does the whole task."""
    if unread := set(task.outputs) - outputs_read(trail):
        return f"{', '.join(sorted(unread))} has not been read."
    if unused := set(task.examples()) - placed(trail):
        return f"{', '.join(sorted(unused))} has not been used."
    return "nothing has been written." if task.writes and not has_written(trail) else None


def texts_of(view: View) -> list[tuple[str, str]]:
    return [(node.name, node.value) for node in view.snapshot.nodes()]


def _buttons(snapshot: Snapshot) -> set[str]:
    return {
        node.name for node in snapshot.nodes() if node.role == "button" and any(map(str.isalpha, node.name))
    }


def _progress(trail: Trail) -> tuple[int, int]:
    return len(placed(trail)) + len(outputs_read(trail)), len(trail) > 0
