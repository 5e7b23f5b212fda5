"""Takes planned steps in a live session, for the first time or again with other inputs."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from corebank_agent.capability.schema import (
    CallTool,
    Click,
    Dialog,
    Fill,
    Press,
    Step,
    Target,
)
from corebank_agent.control.consent import WouldSend
from corebank_agent.control.guarded_session import Done, GuardedSession
from corebank_agent.discovery import risk
from corebank_agent.discovery.explore import lists
from corebank_agent.discovery.explore.classing import Moving
from corebank_agent.discovery.explore.reads import Reads
from corebank_agent.discovery.explore.requests import ExploredRequests
from corebank_agent.discovery.task import Interstitial, Task
from corebank_agent.discovery.trail import Planned, Taken, Trail, sign_on_length
from corebank_agent.errors import Stop
from corebank_agent.replay import actions, load_errors
from corebank_agent.replay.late_values import LOOK_AGAIN_SECONDS
from corebank_agent.replay.paging.pages import Strayed
from corebank_agent.replay.paging.windows import incomplete
from corebank_agent.screen import describe, layout
from corebank_agent.screen.entries import check_row_is_free
from corebank_agent.screen.resolver import candidates, resolve
from corebank_agent.screen.snapshot import HEADER, Node, Snapshot
from corebank_agent.screen.templates import Bindings, escape, normalize
from corebank_agent.surface.gestures import Gesture
from corebank_agent.surface.protocol import Focus, ScreenChanged

# A request that is still open after this long, while nothing else is, is taken for a long poll.
LONG_POLL_SECONDS = 8.0
_NOT_WAITED_OUT = ("table_incomplete", "target_ambiguous", "browser_crashed", "policy_denied")


class Recorder:
    def __init__(self, guarded: GuardedSession, task: Task) -> None:
        self.guarded = guarded
        self.task = task
        self.background: set[str] = set()
        self.requests = guarded.writes.requests = ExploredRequests(guarded, self.background)
        self.dismissed: dict[str, Target] = {}
        self.dismissal_sends: dict[str, list[str]] = {}
        self.reads = Reads(guarded, task, self.request_template)
        self._sign_on: Trail = ()
        self._stays_signed_on = True

    @property
    def bindings(self) -> Bindings:
        return self.guarded.context.bindings

    def bind(self, bindings: Bindings) -> None:
        self.guarded.context = replace(self.guarded.context, bindings=bindings)

    async def start(self) -> Snapshot:
        """The entry page, signed off."""
        await self.guarded.session.sign_off()
        self._sign_on = ()
        return await self._enter()

    async def restart(self, plan: Sequence[Planned]) -> tuple[Trail, Snapshot]:
        """The entry page, and the steps of `plan` that are behind us there. Applications ration sign-ons."""
        done, count = self._sign_on, len(self._sign_on)
        same = [each.step.action for each in done] == [each.step.action for each in plan[:count]]
        if done and same and self._stays_signed_on:
            snapshot = await self._enter()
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

    async def _enter(self) -> Snapshot:
        session = self.guarded.session
        session.network.forget_writes()
        done = await self._act(Gesture("go", "enter", text=session.deployment.base_url + self.task.start))
        self.background.update(map(self.request_template, done.sent))
        if stop := load_errors.failed_load(done.snapshot):
            raise stop
        return await self.look()

    async def look(self) -> Snapshot:
        """The settled screen, with any declared interstitial out of the way."""
        snapshot = await self.guarded.look()
        for _ in range(3):
            showing = [
                (each.text, node)
                for each in self.task.interstitials
                if (node := self._dismissal(each, snapshot))
            ]
            if not showing or self.guarded.wrote:
                break
            done = await self._act(Gesture("click", "dismiss", showing[0][1]))
            snapshot, self.dismissal_sends[showing[0][0]] = (
                done.snapshot,
                list(map(self.request_template, done.sent)),
            )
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
        for taken in trail[len(behind) :]:
            walked.append(replace(await self.take(taken.planned, walked), decision=taken.decision))
        return tuple(walked)

    def locate(self, planned: Planned, snapshot: Snapshot) -> tuple[Planned, Node | None]:
        """Keeps the targets that find the same one node here as the best that finds any."""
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
        deadline = time.monotonic() + self.guarded.context.timeout
        while True:
            try:
                planned, before = await self.find_row(planned, trail)
                planned, node = self.locate(planned, before)
                if planned.reads:
                    return await self.reads.take(planned, before)
            except Strayed:
                await self._start_over(trail)
                continue
            except Stop as stop:
                if not planned.awaited or stop.code in _NOT_WAITED_OUT or time.monotonic() > deadline:
                    raise
                await self.guarded.session.changes(LOOK_AGAIN_SECONDS)
                continue
            try:
                taken = await self._use(planned, node, before, trail)
            except ScreenChanged:
                if time.monotonic() > deadline and not self.guarded.just_approved:
                    raise Stop("timeout", "a screen that holds still", "one that keeps changing") from None
            else:
                walked = (*trail, replace(taken, turned=lists.turned(taken)))
                if sign_on_length(walked) == len(walked):
                    self._sign_on = walked
                return walked[-1]

    async def preview(self, planned: Planned, trail: Sequence[Taken]) -> Planned:
        """Hold a write's request and drop it, to see which of its fields carry these inputs too."""
        context = self.guarded.context
        self.guarded.context = replace(context, dry_run=True)
        try:
            with suppress(WouldSend):
                await self.take(planned, trail)
        finally:
            self.guarded.context = context
        # A script that fetches something first never gets as far as its write.
        carries = self.requests.carries or planned.step.carries
        return replace(planned, step=planned.step.model_copy(update={"carries": carries}))

    async def find_row(self, planned: Planned, trail: Sequence[Taken]) -> tuple[Planned, Snapshot]:
        """The screen to take a step on: for a step on a list's row, the page that has the row."""
        while True:
            try:
                return await self.reads.find_row(planned, await self.look(), trail)
            except Strayed:
                await self._start_over(trail)

    async def _start_over(self, trail: Sequence[Taken]) -> None:
        if self.guarded.wrote:
            raise incomplete("to stay with the list", "that a control beside it leads away from it")
        await self.again(trail)

    async def _use(
        self, planned: Planned, node: Node | None, before: Snapshot, trail: Sequence[Taken]
    ) -> Taken:
        step, guarded = planned.step, self.guarded
        guarded.row("step", step=step.id, snapshot=guarded.store(before))
        if isinstance(step.action, CallTool):
            gesture = await actions.tool_gesture(step, actions.find_offer(step.action, before), guarded)
        else:
            assert node is not None
            if isinstance(step.action, Click | Press):
                self._read_back(trail, before)
            if isinstance(step.action, Fill) and self.task.writes:
                filled = [each.node for each in trail if each.node]
                check_row_is_free(node, step.action.target, filled, self.bindings)
            gesture = await actions.gesture_for(step, node, guarded, self.task.writes)
        self.requests.expect(Moving(self.task, planned, node, before, tuple(trail)))
        seen: list[Dialog] = []
        prompt = next((each.value for each in step.dialogs if each.kind == "prompt"), None)
        reply = await actions.text_for(prompt or "", guarded, step.id)

        def answer(kind: str, text: str) -> tuple[bool, str | None]:
            if kind == "confirm" and risk.confirms_a_write(text, gesture.risk):
                return False, None
            template = describe.without_numbers(self.bindings.template_of(text))
            seen.append(
                Dialog.model_validate(
                    {"kind": kind, "text": template, "value": prompt if kind == "prompt" else None}
                )
            )
            return True, reply

        done = await self._act(replace(gesture, dialogs=answer))
        self._check_result(step, done)
        polls = guarded.session.network.polls
        sends = [self.request_template(each) for each in done.sent if each not in polls]
        learnt = {"risk": gesture.risk, "dialogs": seen, "loads": list(dict.fromkeys(done.loaded))}
        learnt |= {"carries": self.requests.carries, "opaque": self.requests.opaque}  # type: ignore[dict-item]
        reached = frozenset(self.requests.reached)
        step = step.model_copy(update=learnt | {"sends": sorted({*step.sends, *sends})})
        return Taken(
            replace(planned, step=step),
            before,
            await self.look(),
            node,
            done.text if isinstance(step.action, Fill) else None,
            alerts=done.alerts,
            reached=reached,
        )

    def _check_result(self, step: Step, done: Done) -> None:
        if isinstance(step.action, Click) and step.action.download and not done.events.downloads:
            raise Stop("download_missing", "a file to be downloaded", "none")
        reply = done.events.reply
        if isinstance(step.action, CallTool) and not (
            reply and reply["invocation"] == "performed" and reply.get("effect") in (None, "verified")
        ):
            raise Stop(
                "tool_refused", f'"{step.action.name}" to be carried out', str((reply or {}).get("reason"))
            )

    def request_template(self, request: str) -> str:
        """A segment of the path that holds a number or an input names a record, not a kind of request."""
        method, _, path = request.partition(" ")
        values = {normalize(value) for value in self.bindings.inputs.values()}
        segments = [
            "*"
            if normalize(each) in values
            else describe.without_numbers(escape(each))
            if n > 2 or not path.startswith("http")
            else escape(each)
            for n, each in enumerate(path.split("/"))
        ]
        return f"{method} {'/'.join(segments)}"

    def _read_back(self, trail: Sequence[Taken], snapshot: Snapshot) -> None:
        latest: dict[str, Taken] = {}
        for taken in reversed(trail):
            if isinstance(taken.step.action, Click | Press):
                break
            if isinstance(taken.step.action, Fill):
                latest.setdefault(taken.planned.targets[0].model_dump_json(), taken)
        for taken in latest.values():
            action = taken.step.action
            assert isinstance(action, Fill)
            for node in candidates(action.target, snapshot, self.bindings, ())[0][:1]:
                actions.check_kept(action, str(taken.value), node, self.bindings)

    async def _act(self, gesture: Gesture) -> Done:
        session = self.guarded.session

        async def give_up_on_long_polls() -> None:
            await asyncio.sleep(LONG_POLL_SECONDS)
            stuck = [each for each in await session.pending() if each.startswith("GET ")]
            if stuck and gesture.risk != "irreversible":
                self._ignore(stuck)

        timer = asyncio.create_task(give_up_on_long_polls())
        try:
            done = await self.guarded.act(gesture, self.guarded.lease.ticket)
        finally:
            timer.cancel()
        # A request that fails on a screen that works is none of the task's business. With an outcome's
        # example, it may be the very request that brings the answer.
        inputs = self.bindings.inputs
        negative = any(
            each.inputs and all(inputs.get(name, "") == value for name, value in each.inputs.items())
            for each in self.task.outcomes.values()
        )
        broken = [
            request
            for request, status in done.events.failures
            if " http" in request or (status not in load_errors.TRANSIENT and request.startswith("GET "))
        ]
        posting_polls = [each for each in session.network.polls if each in self.requests.passed]
        self._ignore(posting_polls if negative else [*broken, *posting_polls])
        return done

    def _ignore(self, requests: list[str]) -> None:
        if requests:
            self.background.update(map(self.request_template, requests))
            ignored = actions.in_page_patterns(actions.unawaited(self.background))
            self.guarded.session.set_focus(Focus(ignored=ignored))
