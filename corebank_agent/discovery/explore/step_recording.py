"""What discovery learns from a step as the step runner takes it: its dialogs, requests, loads and values."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from corebank_agent.capability.schema import Click, Dialog, Fill, Read, ReadTable, Step, Target
from corebank_agent.control.guarded_session import GuardedSession
from corebank_agent.control.run_context import RunContext
from corebank_agent.discovery import risk
from corebank_agent.discovery.explore import lists, row_moves
from corebank_agent.discovery.explore.background import Background
from corebank_agent.discovery.explore.move_checks import read_value
from corebank_agent.discovery.explore.read_requests import NextStep
from corebank_agent.discovery.explore.requests import ExploredRequests
from corebank_agent.discovery.task import Task
from corebank_agent.discovery.trail import Planned, Taken
from corebank_agent.evidence.ledger import Ledger
from corebank_agent.replay import downloads, gestures
from corebank_agent.replay.late_values import placeholder_of
from corebank_agent.replay.paging.usual_remarks import UsualRemarks
from corebank_agent.replay.step_runner import Performed, StepHooks, StepRunner
from corebank_agent.screen import describe, layout
from corebank_agent.screen.places import places
from corebank_agent.screen.resolver import candidates
from corebank_agent.screen.snapshot import Snapshot
from corebank_agent.screen.templates import escape, normalize
from corebank_agent.surface.calls import CALLS, DISPATCHING_FIELDS, split_calls
from corebank_agent.surface.gestures import Gesture
from corebank_agent.surface.protocol import Surface

# In `rows$ctl03$open` and `list:12:open` the number is a row's. In `Button2` it is part of the name.
_ROW_NUMBER = re.compile(r"(?<=ctl)\d+|(?<![A-Za-z\d])\d+|\d{4,}")


class StepRecording(StepHooks):
    def __init__(self, session: Surface, ledger: Ledger, context: RunContext, task: Task) -> None:
        self._task, self._context = task, context
        self.background = Background(session, self.request_template)
        self.requests = ExploredRequests(session, context, self.background)
        self.guarded = GuardedSession(
            session, ledger, context, self.requests, self._find_sensitive, "planner"
        )
        self.remarks = UsualRemarks(learns=True)
        self.runner = StepRunner(self.guarded, self, task.outputs, task.writes)
        self.exploring = lists.exploring(task, lambda: self.guarded.wrote)
        self._sensitive: dict[str, Target] = {}

    async def perform(self, planned: Planned, trail: Sequence[Taken]) -> Performed:
        prompts = [each.value for each in planned.step.dialogs if each.kind == "prompt"]
        self._planned, self._trail, self._prompt = planned, tuple(trail), next(iter(prompts), None)
        self._reply = await gestures.text_for(self._prompt or "", self.guarded, planned.step.id)
        self.runner.filled.lists.clear()  # each try starts from a screen of its own
        self.tries_suggestions = planned.untried
        return await self.runner.perform(planned.step)

    def before_action(self, step: Step, gesture: Gesture, snapshot: Snapshot) -> Gesture:
        """Accept any dialog and note it, unless it asks to confirm a write that nobody has approved."""
        self.requests.expect(NextStep(self._task, self._planned, gesture.node, snapshot, self._trail))
        self._risk = gesture.risk
        self._dialogs: list[Dialog] = []

        def answer(kind: str, text: str) -> tuple[bool, str | None]:
            if kind == "confirm" and risk.confirms_a_write(text, gesture.risk):
                return False, None
            template = describe.without_numbers(self._context.bindings.template_of(text))
            value = self._prompt if kind == "prompt" else None
            self._dialogs.append(Dialog.model_validate({"kind": kind, "text": template, "value": value}))
            return True, self._reply

        return replace(gesture, dialogs=answer)

    def of_action(self, planned: Planned, performed: Performed) -> Taken:
        step, done, requests = planned.step, performed.done, self.requests
        assert done is not None
        if isinstance(step.action, Click) and step.action.download:
            downloads.the_one(done.events.downloads)
        requests.check_delivered()
        # A write stays the step's own, whatever else goes to its address.
        others = (self.guarded.session.network.polls | requests.beside) - requests.of_write
        sends = {*step.sends, *(self.request_template(each) for each in done.sent if each not in others)}
        if any(each.field in DISPATCHING_FIELDS for each in requests.carries):
            sends = {split_calls(each)[0] for each in sends}  # what seemed to be a call is an input
        planned = planned.updated(
            risk=self._risk, dialogs=self._dialogs, loads=list(dict.fromkeys(done.loaded))
        )
        planned = planned.updated(sends=sorted(sends), carries=requests.carries, opaque=requests.opaque)
        if isinstance(step.action, Fill):
            planned = replace(
                planned.updated(action=step.action.replace(picks=performed.picks)), untried=False
            )
        value = done.text if isinstance(step.action, Fill) else None
        taken = Taken(
            planned, performed.snapshot, done.snapshot, performed.node, value, picked=performed.picked
        )
        taken = row_moves.as_entered(taken, performed.rows) if performed.rows else taken
        return replace(taken, alerts=done.alerts, reached=frozenset(requests.reached))

    async def of_read(self, planned: Planned, performed: Performed, before: Snapshot) -> Taken:
        action, table, node = planned.step.action, performed.table, performed.node
        assert isinstance(action, Read | ReadTable)
        spec, locale = self._task.outputs[action.output], self._context.bindings.locale
        if table:
            rows = lists.rows_of(table.texts, spec, locale)
            rows.truncated = table.truncated
            if table.pages:
                planned = lists.with_pages(planned, table.pages, not table.truncated, self.request_template)
            return Taken(planned, before, performed.snapshot, None, rows)
        assert isinstance(action, Read) and node
        if spec.sensitive:
            self._sensitive[action.output] = action.target
        value = read_value(action, node, self._task, self._context.bindings)
        if placeholder := action.placeholder or await placeholder_of(self.guarded, node, performed.text):
            planned = planned.updated(action=action.model_copy(update={"placeholder": placeholder}))
        self.runner.record_read(planned.step, action.output, performed, value)
        shown = f"[{action.output}]" if spec.sensitive else value
        return Taken(planned, performed.snapshot, performed.snapshot, node, shown)

    def request_template(self, request: str) -> str:
        """Put `*` for each segment of the path that holds a number or an input, since it names a record."""
        address, calls = split_calls(request)
        method, _, path = address.partition(" ")
        values = {normalize(value) for value in self._context.bindings.inputs.values()}
        segments = []
        for n, each in enumerate(path.split("/")):
            is_origin = n <= 2 and path.startswith("http")
            text = escape(each) if is_origin else describe.without_numbers(escape(each))
            segments.append("*" if normalize(each) in values else text)
        parts = ["*" if normalize(each) in values else _ROW_NUMBER.sub("*", each) for each in calls]
        return f"{method} {'/'.join(segments)}" + CALLS * bool(parts) + ",".join(parts)

    def _find_sensitive(self, snapshot: Snapshot) -> Iterator[tuple[str, str]]:
        """Find sensitive outputs by label too, since a planner must not see one before it is located."""
        for name, spec in self._task.outputs.items():
            if not spec.sensitive:
                continue
            words = set(name.split("_"))
            for place in (place for frame in snapshot.frames for place in places(frame)):
                label = set(normalize(place.label_text).replace("-", " ").split())
                if words <= label:
                    yield layout.slot_text(place.slot), name
            if target := self._sensitive.get(name):
                for node in candidates(target, snapshot, self._context.bindings, ())[0]:
                    yield layout.slot_text(node), name
