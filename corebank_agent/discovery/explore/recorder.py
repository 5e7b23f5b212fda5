"""Takes a planner's steps with replay's step runner, and keeps them as a trail that can be taken again."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from corebank_agent.capability.schema import Target
from corebank_agent.control.consent import WouldSend
from corebank_agent.control.guarded_session import Done
from corebank_agent.control.run_context import RunContext
from corebank_agent.discovery.explore import lists
from corebank_agent.discovery.explore.step_recording import StepRecording
from corebank_agent.discovery.task import Interstitial, Task
from corebank_agent.discovery.trail import Planned, Taken, Trail, placed, sign_on_length
from corebank_agent.errors import Stop
from corebank_agent.evidence.ledger import Ledger
from corebank_agent.replay import load_errors
from corebank_agent.replay.late_values import LOOK_AGAIN_SECONDS
from corebank_agent.replay.one_session import sign_off
from corebank_agent.replay.paging.list_reader import LeftTheList
from corebank_agent.replay.paging.search import WantedRow
from corebank_agent.replay.paging.visible_rows import incomplete
from corebank_agent.screen import describe, layout
from corebank_agent.screen.resolver import candidates, resolve
from corebank_agent.screen.snapshot import CONTROLS, HEADER, Node, Snapshot
from corebank_agent.screen.templates import Bindings, normalize
from corebank_agent.surface.gestures import Gesture
from corebank_agent.surface.protocol import Surface

# Screens that share this much of their controls are the same, since a greeting may add one or two.
SAME_SCREEN = 0.9
_NOT_WAITED_OUT = (
    "table_incomplete",
    "target_ambiguous",
    "browser_crashed",
    "program_crashed",
    "policy_denied",
)


class Recorder:
    def __init__(self, session: Surface, ledger: Ledger, context: RunContext, task: Task) -> None:
        self.task = task
        self.dismissed: dict[str, Target] = {}
        self.dismissal_sends: dict[str, list[str]] = {}
        self._recording = StepRecording(session, ledger, context, task)
        self.background, self.remarks = self._recording.background, self._recording.remarks
        self.guarded, self.request_template = self._recording.guarded, self._recording.request_template
        self._sign_on: Trail = ()
        self._stays_signed_on = True

    @property
    def bindings(self) -> Bindings:
        return self.guarded.context.bindings

    def bind(self, bindings: Bindings) -> None:
        self.guarded.context.bindings = bindings

    async def start(self) -> Snapshot:
        """Sign off, and load the entry page."""
        await sign_off(self.guarded.session)
        self._sign_on = ()
        return await self._enter()

    async def restart(self, plan: Sequence[Planned]) -> tuple[Trail, Snapshot]:
        """Load the entry page, and return it with the steps of `plan` that need not be taken again. Those
        are the sign-on steps if the session is still signed on, since applications limit sign-ons."""
        done, count = self._sign_on, len(self._sign_on)
        same = [each.step.action for each in done] == [each.step.action for each in plan[:count]]
        if done and same and self._stays_signed_on:
            # A single-page client finds its session by the address that sign-on led to.
            home = done[-1].after.frames[0].url
            snapshot = await self._enter(home if "#" in home else None)
            goes_on = all(self.finds(each, snapshot) for each in plan[count:][:1])
            if goes_on and not load_errors.asks_for_password(snapshot) and not self.finds(plan[0], snapshot):
                return (*done[:-1], replace(done[-1], after=snapshot)), snapshot
            self._stays_signed_on = False
        return (), await self.start()

    def finds(self, planned: Planned, snapshot: Snapshot) -> bool:
        with suppress(Stop):
            node = self.locate(planned, snapshot)[1]
            # The header row of an empty list can look like a label and its value.
            return node is not None and not (
                planned.reads and (node.has(HEADER) or not layout.slot_text(node))
            )
        return False

    async def _enter(self, url: str | None = None) -> Snapshot:
        session = self.guarded.session
        session.network.forget_writes()
        done = await self._act(
            Gesture("go", "enter", text=url or session.deployment.base_url + self.task.start)
        )
        self.background.add(done.sent)
        if stop := load_errors.failed_load(done.snapshot):
            raise stop
        return await self.look()

    async def look(self) -> Snapshot:
        """The settled screen, with any declared interstitial out of the way."""
        await self.guarded.session.outwait(briefly=True)
        snapshot = await self.guarded.look()
        for _ in range(3):
            showing = [
                (each.text, node)
                for each in self.task.interstitials
                if (node := self._dismissal(each, snapshot))
            ]
            if not showing or self.guarded.wrote:
                break
            text, node = showing[0]
            done = await self._act(Gesture("click", "dismiss", node))
            snapshot, self.dismissal_sends[text] = done.snapshot, list(map(self.request_template, done.sent))
        return snapshot

    def _dismissal(self, interstitial: Interstitial, snapshot: Snapshot) -> Node | None:
        for frame in snapshot.frames:
            if any(normalize(interstitial.text) in normalize(node.name) for node in frame.nodes):
                for node in frame.named(interstitial.press):
                    if node.role in ("link", "button") and (
                        ways := describe.control_targets(node, snapshot, self.bindings)
                    ):
                        self.dismissed[interstitial.text] = ways[0]
                        return node
        return None

    async def again(self, trail: Sequence[Taken]) -> Trail:
        """Start over and take the same steps."""
        behind, _ = await self.restart([taken.planned for taken in trail])
        walked = [replace(each, decision=was.decision) for each, was in zip(behind, trail, strict=False)]
        return await self._take_the_rest(trail, walked)

    async def again_from_home(self, trail: Trail) -> Trail:
        """Like `again`, but start at the address that sign-on led to, if that still shows the same screen."""
        signed_on = trail[: sign_on_length(trail)]
        if not signed_on or self.guarded.wrote or not (home := await self._load_home(signed_on[-1].after)):
            return await self.again(trail)
        try:
            return await self._take_the_rest(trail, [*signed_on[:-1], replace(signed_on[-1], after=home)])
        except Stop as stop:
            if stop.code != "target_not_found" or self.guarded.wrote:
                raise
        await self.start()  # the session remembers a choice, such as the open tab
        return await self.again(trail)

    async def _load_home(self, known: Snapshot) -> Snapshot | None:
        try:
            await self._act(Gesture("go", "enter", text=known.frames[0].url))
            home = await self.look()
        except Stop:
            return None
        then, now = _controls(known), _controls(home)
        same = now and len(then & now) >= SAME_SCREEN * len(then | now)
        return home if same and not load_errors.asks_for_password(home) else None

    async def _take_the_rest(self, trail: Sequence[Taken], walked: list[Taken]) -> Trail:
        for taken in trail[len(walked) :]:
            walked.append(replace(await self.take(taken.planned, walked), decision=taken.decision))
        return tuple(walked)

    def locate(self, planned: Planned, snapshot: Snapshot) -> tuple[Planned, Node | None]:
        """Find the step's node with its best usable target, and drop the targets that find anything else."""
        if not planned.targets:
            return planned, None
        found = [(target, candidates(target, snapshot, self.bindings, ())[0]) for target in planned.targets]
        usable = [(target, nodes[0]) for target, nodes in found if len(nodes) == 1]
        if not usable:
            resolve(planned.targets[0], snapshot, self.bindings)
        node = usable[0][1]
        targets = tuple(target for target, each in usable if each is node)
        return replace(planned, step=planned.aimed(targets[0]), targets=targets), node

    async def take(self, planned: Planned, trail: Sequence[Taken]) -> Taken:
        """Raises `Stop` if the step cannot be taken here."""
        recording, deadline = self._recording, time.monotonic() + self.guarded.context.timeout
        while True:
            try:
                planned, before = await self.find_row(planned, trail)
                planned, _ = self.locate(planned, before)
                if planned.reads:
                    return await recording.of_read(planned, await recording.perform(planned, trail), before)
                break
            except LeftTheList:
                await self._start_over(trail)
            except Stop as stop:
                if stop.code not in _NOT_WAITED_OUT and await self.guarded.session.outwait():
                    continue
                if not planned.awaited or stop.code in _NOT_WAITED_OUT or time.monotonic() > deadline:
                    raise
                await self.guarded.session.changes(LOOK_AGAIN_SECONDS)
        action = recording.perform(planned, trail)
        performed = await (action if planned.step.writes else self.background.without_long_polls(action))
        assert performed.done is not None
        self._learn_background(performed.done, bool(placed(trail) or planned.inputs or planned.step.writes))
        taken = replace(recording.of_action(planned, performed), after=await self.look())
        walked = (*trail, replace(taken, turned=lists.turned(taken)))
        if sign_on_length(walked) == len(walked):
            self._sign_on = walked
        return walked[-1]

    async def preview(self, planned: Planned, trail: Sequence[Taken]) -> Planned:
        """Hold a write's request and drop it, to see which of its fields carry these inputs too."""
        self.guarded.context.dry_run = True
        try:
            with suppress(WouldSend):
                await self.take(planned, trail)
        finally:
            self.guarded.context.dry_run = False
        # A script that fetches something first never gets as far as its write.
        return planned.updated(carries=self._recording.requests.carries or planned.step.carries)

    async def find_row(self, planned: Planned, trail: Sequence[Taken]) -> tuple[Planned, Snapshot]:
        """The screen to take a step on. For a step on a list's row, that is the page with the row."""
        runner, wanted = self._recording.runner, WantedRow.by(next(iter(planned.targets), None))
        runner.ticket, runner.filled.fields = self.guarded.lease.ticket, []
        for taken in trail[sign_on_length(trail) :]:
            if taken.node:
                runner.filled.note(taken.step, taken.node, str(taken.value))
        while True:
            snapshot = await self.look()
            if wanted is None:
                return planned, snapshot
            # All of the step's targets are in the row with the key, so the first will do for the search.
            here = candidates(planned.targets[0], snapshot, self.bindings, ())[0]
            row = wanted if here else replace(wanted, target=None)
            try:
                found = runner.searched(row, snapshot) or await runner.find_row(
                    planned.step, row, snapshot, lambda _: None
                )
            except LeftTheList:
                await self._start_over(trail)
                continue
            if found is None:
                return planned, snapshot
            return lists.with_pages(planned, found.pages, False, self.request_template), found.snapshot

    async def _start_over(self, trail: Sequence[Taken]) -> None:
        if self.guarded.wrote:
            raise incomplete("to stay with the list", "that a control beside it leads away from it")
        await self.again(trail)

    async def _act(self, gesture: Gesture) -> Done:
        done = await self.background.without_long_polls(self.guarded.act(gesture, self.guarded.lease.ticket))
        self._learn_background(done, has_inputs=gesture.kind != "go")
        return done

    def _learn_background(self, done: Done, has_inputs: bool) -> None:
        # With an outcome's example, a request that fails may be the very one that brings the answer.
        inputs = self.bindings.inputs
        negative = any(
            each.inputs and all(inputs.get(name, "") == value for name, value in each.inputs.items())
            for each in self.task.outcomes.values()
        )
        sent, failures = ((), ()) if negative else (done.sent, done.events.failures)
        self.background.learn(sent, failures, has_inputs)


def _controls(snapshot: Snapshot) -> set[tuple[str, str, str]]:
    return {(node.frame.name, node.role, node.name) for node in snapshot.nodes() if node.role in CONTROLS}
