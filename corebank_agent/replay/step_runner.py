"""Performs steps: precondition, target, action, postcondition."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from corebank_agent.capability.schema import (
    CallTool,
    Capability,
    Click,
    Fill,
    GridAnchor,
    Hover,
    NoRowCheck,
    Press,
    Read,
    ReadTable,
    Recovery,
    Rung,
    Step,
    Target,
    TextCheck,
)
from corebank_agent.capability.words import step_in_words
from corebank_agent.control.guarded_session import Done, GuardedSession
from corebank_agent.control.supervisor import Question
from corebank_agent.errors import Stop
from corebank_agent.replay import actions, load_errors, outputs
from corebank_agent.replay.confirmations import Confirmations
from corebank_agent.replay.keyed_rows import KeyedRows
from corebank_agent.replay.reads import Reads
from corebank_agent.replay.requests import SealedRequests
from corebank_agent.screen import empty, layout
from corebank_agent.screen.conditions import labels_of
from corebank_agent.screen.entries import check_row_is_free
from corebank_agent.screen.resolver import Resolved, candidates, resolve
from corebank_agent.screen.snapshot import DISABLED, SUBMIT, Node, Snapshot
from corebank_agent.screen.wording import describe_target
from corebank_agent.surface.protocol import ScreenChanged

T = TypeVar("T")
# How long a screen that is wrong, but has long timers or polls running, is given to come right.
RESTLESS_SECONDS = 5.0


class Negative(Exception):
    """The screen is one of the declared outcomes."""

    def __init__(self, code: str) -> None:
        self.code = code


class Interrupted(Exception):
    """A declared interstitial is in the way."""

    def __init__(self, rule: Recovery) -> None:
        self.rule = rule


@dataclass
class Filled:
    action: Fill
    text: str
    node: Node
    checked: bool = False


class StepRunner:
    def __init__(
        self,
        capability: Capability,
        guarded: GuardedSession,
        downloads: Path,
        others: Callable[[], Iterable[Capability]] = tuple,
    ) -> None:
        self.capability = capability
        self.guarded = guarded
        self.ticket = guarded.lease.ticket
        self.bindings = guarded.context.bindings
        self.outputs: dict[str, Any] = {}
        self.rungs: dict[str, tuple[Rung, Rung]] = {}
        self.filled: list[Filled] = []
        self.step: str | None = None
        self.requests = SealedRequests(capability, self.bindings, guarded.session.current, others)
        self.confirmations = Confirmations(capability, guarded)
        guarded.writes.requests = self.requests
        self._downloads = downloads
        self._alerts: list[str] = []
        self._confirmed: tuple[str, Snapshot] | None = None
        self._ignored = actions.matcher(actions.unawaited(capability.background))
        self.reads = Reads(self)
        self.rows = KeyedRows(self)

    def mismatch(self, screen: str | None, snapshot: Snapshot) -> Stop | None:
        """A snapshot never changes, so a screen that it has been seen to be is not checked again."""
        if screen is None or self._confirmed == (screen, snapshot):
            return None
        stop = empty.mismatch(self.capability, screen, snapshot, self.bindings)
        self._confirmed = None if stop else (screen, snapshot)
        return stop

    def find(self, target: Target, screen: str | None, snapshot: Snapshot) -> Resolved:
        if stop := self.mismatch(screen, snapshot):
            raise stop
        labels = labels_of(self.capability.screens.get(screen or ""), self.bindings)
        return resolve(target, snapshot, self.bindings, labels)

    async def see(self, judge: Callable[[Snapshot], T]) -> tuple[T, Snapshot]:
        """Judge the settled screen. If it is wrong and nothing on it can still change, that is final."""
        session, deadline = (
            self.guarded.session,
            time.monotonic() + min(RESTLESS_SECONDS, self.guarded.context.timeout),
        )
        while True:
            snapshot = await self.guarded.look()
            self.guarded.lease.check(self.ticket)
            self._check_requests(session.take_events().failures)
            self.guarded.check_quiet()
            try:
                return judge(snapshot), snapshot
            except Stop as stop:
                for rule in self.capability.recovery:
                    if rule.when == "screen" and not self.mismatch(rule.screen, snapshot):
                        raise Interrupted(rule) from None
                if failed := load_errors.failed_load(snapshot):
                    raise failed from None
                may_come_right = session.may_change and stop.code != "target_ambiguous"
                if not (may_come_right and await session.changes(deadline - time.monotonic())):
                    raise

    def _check_requests(self, failures: Sequence[tuple[str, int]]) -> None:
        if stop := load_errors.failed_request([each for each in failures if not self._ignored(each[0])]):
            raise stop

    async def applies(self, step: Step) -> bool:
        if any(name not in self.bindings.inputs for name in actions.inputs_needed(step)):
            return False
        return not (step.conditional and self.mismatch(step.screen, await self.guarded.look()))

    async def perform(self, step: Step) -> None:
        """The step's action. Its postcondition is apart, since an interstitial may come between the two."""
        self.step, self._alerts = step.id, []
        action = step.action
        await self.rows.reach(step)
        if isinstance(action, Read):
            await self.reads.value(step, action)
        elif isinstance(action, ReadTable):
            await self.reads.table(step, action)
        else:
            done = await self._act(step)
            self._alerts = done.alerts
            self.confirmations.alerts += done.alerts
            if isinstance(action, Click) and action.download:
                self._note_download(step, action.download, done)

    async def arrive(self, step: Step, following: Step | None) -> None:
        """Check where a step has led: to a declared outcome, or to the screen that it expects."""
        outcomes = {
            code: each.screen for code, each in self.capability.outcomes.items() if each.after == step.id
        }

        def judge(snapshot: Snapshot) -> None:
            told = snapshot.with_alerts(self._alerts)
            seen = [code for code, screen in outcomes.items() if not self.mismatch(screen, told)]
            if len(seen) > 1:
                raise Stop("outcome_ambiguous", "at most one outcome", " and ".join(seen))
            if seen and not load_errors.failed_load(snapshot, self.guarded.session.focus):
                self.rows.check_searched(outcomes[seen[0]], snapshot)
                self.guarded.row("outcome", step=step.id, code=seen[0], snapshot=self.guarded.store(told))
                raise Negative(seen[0])
            self.confirmations.judge(step, snapshot)
            detour = following and following.conditional and not self.mismatch(following.screen, snapshot)
            if not detour and (stop := self.mismatch(step.expect, snapshot)):
                raise stop

        if outcomes or step.expect or self.confirmations.due(step):
            try:
                await self.rows.judge_on_its_page(step, following, outcomes.values(), judge)
            finally:
                self.confirmations.record(step)
            self.confirmations.settle(step)

    async def _act(self, step: Step) -> Done:
        deadline = time.monotonic() + self.guarded.context.timeout
        while True:
            try:
                done = await (
                    self._call_tool(step) if isinstance(step.action, CallTool) else self._use_control(step)
                )
            except ScreenChanged:
                # Nothing was sent: the screen changed under the aim, or an approval took its time.
                if self.guarded.just_approved:
                    deadline = time.monotonic() + self.guarded.context.timeout
                if time.monotonic() > deadline:
                    raise Stop(
                        "timeout", "a screen that holds still long enough to act", "one that keeps changing"
                    ) from None
            else:
                failures = done.events.failures
                if failures and all(status in load_errors.NEGATIVE for _, status in failures):
                    self._check_message(step, done.snapshot)
                self._check_requests(failures)
                return done

    def _check_message(self, step: Step, snapshot: Snapshot) -> None:
        """After a refused request, only an outcome said in words counts: an empty list proves nothing."""
        seen = [
            code
            for code, each in self.capability.outcomes.items()
            if each.after == step.id
            and any(isinstance(check, TextCheck) for check in self.capability.screens[each.screen].shows)
            and not any(isinstance(check, NoRowCheck) for check in self.capability.screens[each.screen].shows)
            and not self.mismatch(each.screen, snapshot)
        ]
        if len(seen) == 1:
            self.guarded.row("outcome", step=step.id, code=seen[0], snapshot=self.guarded.store(snapshot))
            raise Negative(seen[0])

    async def _use_control(self, step: Step) -> Done:
        action = step.action
        assert isinstance(action, Click | Hover | Press | Fill)

        def judge(snapshot: Snapshot) -> Resolved:
            found = self.find(action.target, step.screen, snapshot)
            if found.node.has(DISABLED):
                raise Stop(
                    "target_disabled",
                    f"to use the {describe_target(action.target, self.bindings)}",
                    "it disabled",
                )
            return found

        try:
            found, snapshot = await self.see(judge)
        except Stop as stop:
            found, snapshot = await self._ask_which_row(step, action.target, stop)
        self.note(step, action.target, found, snapshot)
        if isinstance(action, Click | Press):
            self._read_back(step, found.node, snapshot)
        if isinstance(action, Fill) and self.capability.writes:
            check_row_is_free(found.node, action.target, [each.node for each in self.filled], self.bindings)
        self.confirmations.before(step, snapshot)
        gesture = await actions.gesture_for(step, found.node, self.guarded, self.capability.writes)
        done = await self.guarded.act(gesture, self.ticket)
        self.requests.entered.update(actions.entered_by(step, found.node, done.text or ""))
        if isinstance(action, Fill):
            self.filled = [each for each in self.filled if each.action.target != action.target]
            self.filled.append(Filled(action, done.text or "", found.node))
        elif isinstance(action, Click | Press):
            for each in self.filled:
                each.checked = True
        return done

    async def _ask_which_row(self, step: Step, target: Target, stop: Stop) -> tuple[Resolved, Snapshot]:
        snapshot = self.guarded.session.current()
        if stop.code != "target_ambiguous" or not isinstance(target.anchor, GridAnchor):
            raise stop
        nodes, rung = candidates(target, snapshot, self.bindings, ())
        rows = [f"{number}. {_row_text(node)}" for number, node in enumerate(nodes, 1)]
        question = Question(
            step.id,
            f"There is more than one {describe_target(target, self.bindings)}. Which is meant?",
            tuple(rows),
        )
        answer = await self.guarded.context.supervisor.ask(question)
        if answer not in rows:
            raise stop
        self.guarded.row("answer", step=step.id, choice=answer)
        return Resolved(nodes[rows.index(answer)], rung), snapshot

    def _read_back(self, step: Step, control: Node, snapshot: Snapshot) -> None:
        """What was typed or selected must be there when it is first left, and again when its form is sent."""
        sends = control.has(SUBMIT) or step.risk != "safe"
        for each in self.filled:
            same_form = each.node.frame.document == control.frame.document and each.node.extra.get(
                "form"
            ) == control.extra.get("form")
            if each.checked and not (sends and same_form):
                continue
            nodes, _ = candidates(each.action.target, snapshot, self.bindings, ())
            if len(nodes) != 1:
                # A key can stop matching because of what was typed. The field is then still where it was.
                frames = [frame for frame in snapshot.frames if frame.document == each.node.frame.document]
                nodes = [
                    node
                    for frame in frames
                    for node in frame.nodes[each.node.index :][:1]
                    if node.extra == each.node.extra and node.role == each.node.role
                ]
            if nodes:
                actions.check_kept(each.action, each.text, nodes[0], self.bindings)
            elif not each.checked:
                raise Stop(
                    "value_not_kept",
                    f"the {describe_target(each.action.target, self.bindings)} still filled",
                    "it gone",
                )

    async def _call_tool(self, step: Step) -> Done:
        action = step.action
        assert isinstance(action, CallTool)

        def judge(snapshot: Snapshot) -> Any:
            if stop := self.mismatch(step.screen, snapshot):
                raise stop
            return actions.find_offer(action, snapshot)

        call, snapshot = await self.see(judge)
        self.guarded.row(
            "step", step=step.id, words=step_in_words(step), snapshot=self.guarded.store(snapshot)
        )
        self.confirmations.before(step, snapshot)
        done = await self.guarded.act(await actions.tool_gesture(step, call, self.guarded), self.ticket)
        reply = done.events.reply or {"invocation": "failed", "reason": "the page went away"}
        self.guarded.row(
            "tool", step=step.id, **{key: reply.get(key) for key in ("invocation", "effect", "reason")}
        )
        declared = any(each.after == step.id for each in self.capability.outcomes.values())
        if reply["invocation"] != "performed" or reply.get("effect") not in (None, "verified"):
            if declared:
                with suppress(Stop):
                    await self.arrive(step, None)
            found = f"it {reply.get('effect') or reply['invocation']}: {reply.get('reason')}"
            raise Stop("tool_refused", f'"{action.name}" to be carried out', found)
        if reply.get("effect") == "verified":
            self.guarded.writes.settle("verified", "confirmation")
        return done

    def note(self, step: Step, target: Target, found: Resolved, snapshot: Snapshot) -> dict[str, str]:
        reference = self.guarded.store(snapshot)
        about = {
            "step": step.id,
            "node": snapshot.id_of(found.node),
            "rung": found.rung,
            "snapshot": reference,
        }
        self.rungs[step.id] = (found.rung, target.recorded_strategy)
        self.guarded.row("step", step=step.id, words=step_in_words(step), snapshot=reference)
        self.guarded.row("resolved", **about, recorded=target.recorded_strategy)
        return about

    def _note_download(self, step: Step, output: str, done: Done) -> None:
        self.outputs[output] = outputs.keep_download(done.events.downloads, self._downloads / output)
        self.guarded.row("read", step=step.id, output=output, value={**self.outputs[output], "path": None})


def _row_text(node: Node) -> str:
    box = next((each for each in node.outward() if each.role == "cell"), node)
    return " | ".join(filter(None, map(layout.slot_text, layout.rows_around(box).rows[box.row])))
