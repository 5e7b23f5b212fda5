"""Runs one step: finds its target, checks the fields filled so far, then acts or reads.

Replay and discovery both use this runner, so the steps that are proved are the steps that replay.
"""

from __future__ import annotations

import time
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from corebank_agent.capability.schema import (
    CallTool,
    Click,
    Drag,
    EnterRows,
    Fill,
    GridAnchor,
    Hover,
    OutputSpec,
    Press,
    Read,
    ReadTable,
    Rung,
    Step,
    Target,
)
from corebank_agent.capability.words import step_in_words
from corebank_agent.control.approver import Question
from corebank_agent.control.guarded_session import Done, GuardedSession, JustApproved
from corebank_agent.errors import Stop
from corebank_agent.replay import gestures, grid_cells
from corebank_agent.replay.fields.field_gestures import FieldGestures
from corebank_agent.replay.fields.setter import FieldSet, set_field
from corebank_agent.replay.filled_fields import FilledFields
from corebank_agent.replay.gesture_effects import check_effect
from corebank_agent.replay.late_values import final_value
from corebank_agent.replay.paging.controls import PagerHints
from corebank_agent.replay.paging.search import SearchResult, WantedRow, search
from corebank_agent.replay.paging.tables import Table, read_table
from corebank_agent.replay.paging.usual_remarks import UsualRemarks
from corebank_agent.replay.row_steps import Choose, RowSteps
from corebank_agent.replay.step_inputs import check_kept
from corebank_agent.screen import entries, layout, reading
from corebank_agent.screen.carried import Entered
from corebank_agent.screen.entered_rows import ListEntry
from corebank_agent.screen.resolver import Resolved, candidates, resolve
from corebank_agent.screen.snapshot import DISABLED, Node, Snapshot
from corebank_agent.screen.templates import Bindings
from corebank_agent.screen.wording import describe_target
from corebank_agent.surface.gestures import Gesture, Kind
from corebank_agent.surface.protocol import ScreenChanged

T = TypeVar("T")
Check = Callable[[Snapshot], Stop | None]


class StepHooks:
    """What replay or discovery adds to a step. Replay checks the seal, and discovery records."""

    remarks: UsualRemarks
    patience = 0.0
    """How many seconds a wrong screen that may still change is given to become the right one."""
    exploring: PagerHints | None = None
    """If set, controls near a list may be tried as its pager."""
    tries_suggestions = False
    """Whether a step that types should look for a suggestion to pick, although it names none."""

    def mismatch(self, screen: str | None, snapshot: Snapshot) -> Stop | None:
        """Why the snapshot is not that screen of the capability."""
        return None

    def labels(self, screen: str | None) -> Collection[str]:
        """The screen's labels, none of which may be taken for a value."""
        return ()

    def after_settling(self) -> None:
        """Raises `Stop` if something went wrong off the screen."""

    def after_wrong_screen(self, snapshot: Snapshot) -> None:
        """May raise a more exact cause."""

    def check_value(self, output: str, text: str, where: str) -> None:
        """Raises `Stop` if the text cannot be that output."""

    def before_action(self, step: Step, gesture: Gesture, snapshot: Snapshot) -> Gesture:
        return gesture


@dataclass(frozen=True)
class Performed:
    """A step that was taken on `snapshot`. An action has `done`, and a read has `text` or `table`."""

    snapshot: Snapshot
    node: Node | None = None
    done: Done | None = None
    text: str = ""
    table: Table | None = None
    picked: Entered | None = None
    picks: str | None = None
    rows: RowSteps | None = None


class StepRunner:
    """`writes` says whether the task as a whole writes, in which case forms are filled with more care."""

    def __init__(
        self, guarded: GuardedSession, hooks: StepHooks, outputs: Mapping[str, OutputSpec], writes: bool
    ) -> None:
        self.guarded = guarded
        self.ticket = guarded.lease.ticket
        self.filled = FilledFields(holds_requests=guarded.session.guarantees.holds_requests)
        self.rungs: dict[str, tuple[Rung, Rung]] = {}
        self.last_search: tuple[WantedRow, SearchResult] | None = None
        self._hooks, self._outputs, self._writes = hooks, outputs, writes

    @property
    def bindings(self) -> Bindings:
        return self.guarded.context.bindings

    def find(self, target: Target, screen: str | None, snapshot: Snapshot) -> Resolved:
        if stop := self._hooks.mismatch(screen, snapshot):
            raise stop
        return resolve(target, snapshot, self.bindings, self._hooks.labels(screen))

    async def see(self, judge: Callable[[Snapshot], T], check: Check = lambda _: None) -> tuple[T, Snapshot]:
        """Apply `check` and `judge` to the settled screen. After a stop, retry while it may still change."""
        guarded, session = self.guarded, self.guarded.session
        deadline = time.monotonic() + min(self._hooks.patience, guarded.context.timeout)
        while True:
            snapshot = await guarded.look()
            guarded.lease.check(self.ticket)
            self._hooks.after_settling()
            try:
                if wrong := check(snapshot):
                    raise wrong
                return judge(snapshot), snapshot
            except Stop as stop:
                self._hooks.after_wrong_screen(snapshot)
                may_come_right = session.may_change and stop.code != "target_ambiguous"
                if not (may_come_right and await session.changes(deadline - time.monotonic())):
                    raise

    def searched(self, wanted: WantedRow, snapshot: Snapshot) -> SearchResult | None:
        """The last search for this row, if it ended on this very screen."""
        last = self.last_search
        return last[1] if last and last[1].snapshot is snapshot and last[0].same_row(wanted) else None

    def _has_just_found(self, wanted: WantedRow, snapshot: Snapshot) -> bool:
        """Whether the last search ended on this row, and no page has been loaded since."""
        if self.last_search is None:
            return False
        row, result = self.last_search
        was, now = ({frame.document for frame in each.frames} for each in (result.snapshot, snapshot))
        return result.found and row.same_row(wanted) and was == now

    async def find_row(
        self, step: Step, wanted: WantedRow, snapshot: Snapshot, check: Check
    ) -> SearchResult | None:
        """Turn to the page of a list that has the row. `check` says why a page is not of this list."""
        unsent = isinstance(step.action, Fill) or any(not each.checked for each in self.filled.fields)
        # Leaving the page again would close what the last step opened in the row, such as its menu.
        stays = self._has_just_found(wanted, snapshot)
        see, hooks = partial(self.see, check=check), self._hooks
        found = await search(
            self.guarded, step, wanted, snapshot, see, hooks.exploring, hooks.remarks, not (unsent or stays)
        )
        self.last_search = (wanted, found) if found else None
        return found

    async def perform(self, step: Step) -> Performed:
        """Raises `Stop` if the step cannot be taken here. Where it leads is the caller's to check."""
        action, guarded = step.action, self.guarded
        if isinstance(action, Read):
            return await self._read(step, action)
        if isinstance(action, ReadTable):
            hooks, spec = self._hooks, self._outputs[action.output]
            see = partial(self.see, check=partial(hooks.mismatch, step.screen))
            table = await read_table(guarded, step, spec, see, hooks.exploring, hooks.remarks)
            return Performed(guarded.session.current(), table=table)
        if isinstance(action, EnterRows):
            return await self._enter_rows(step, action)
        if isinstance(action, CallTool):
            return await self._on_a_still_screen(partial(self._call_tool, step, action))
        return await self._on_a_still_screen(partial(self._use_control, step, action))

    async def _on_a_still_screen(self, attempt: Callable[[], Awaitable[T]]) -> T:
        guarded = self.guarded
        deadline = time.monotonic() + guarded.context.timeout
        while True:
            try:
                return await attempt()
            except JustApproved:
                deadline = time.monotonic() + guarded.context.timeout
            except ScreenChanged:
                if time.monotonic() > deadline:
                    wanted = "a screen that holds still long enough to act"
                    raise Stop("timeout", wanted, "one that keeps changing") from None

    async def _read(self, step: Step, action: Read) -> Performed:
        where = f"in the {describe_target(action.target, self.bindings)}"

        def judge(snapshot: Snapshot) -> tuple[Resolved, str]:
            found = self.find(action.target, step.screen, snapshot)
            text = reading.text_at(action.target, found.node, self.bindings)
            if text != action.placeholder:
                self._hooks.check_value(action.output, text, where)
            return found, text

        async def read() -> tuple[tuple[Resolved, str, Snapshot], Node, str]:
            (found, text), snapshot = await self.see(judge)
            return (found, text, snapshot), found.node, text

        async def read_to_its_end() -> tuple[tuple[Resolved, str, Snapshot], str]:
            value = await final_value(self.guarded, action.placeholder, where, read)
            return value, value[1]

        found, text, snapshot = await self._hooks.remarks.final(self.guarded, step.id, where, read_to_its_end)
        if self._outputs[action.output].sensitive:
            self.guarded.ledger.redactor.add(text, action.output)
        self._record_target(step, action.target, found, snapshot)
        return Performed(snapshot, found.node, text=text)

    def record_read(self, step: Step, output: str, read: Performed, value: object) -> None:
        assert read.node is not None
        node, rung = read.snapshot.id_of(read.node), self.rungs[step.id][0]
        text, value = (f"[{output}]",) * 2 if self._outputs[output].sensitive else (read.text, value)
        about = {"step": step.id, "node": node, "rung": rung, "snapshot": self.guarded.store(read.snapshot)}
        self.guarded.row("read", **about, output=output, text=text, value=value)

    async def _use_control(self, step: Step, action: Click | Hover | Press | Fill) -> Performed:
        def judge(snapshot: Snapshot) -> Resolved:
            found = self.find(action.target, step.screen, snapshot)
            if found.node.has(DISABLED):
                wanted = f"to use the {describe_target(action.target, self.bindings)}"
                raise Stop("target_disabled", wanted, "it disabled")
            return found

        try:
            found, snapshot = await self.see(judge)
        except Stop as stop:
            found, snapshot = await self._ask_which_row(step, action.target, stop)
        if self._writes:
            node = self.filled.on_a_free_line(
                action.target, found.node, snapshot, self.bindings, self.ticket.is_first
            )
            found = replace(found, node=node)
        self._record_target(step, action.target, found, snapshot)
        if isinstance(action, Click | Press):
            self.filled.check(step, found.node, snapshot, self.bindings)
        if isinstance(action, Fill) and grid_cells.edits_a_cell(action):
            return await self._edit_cell(step, action, found.node, snapshot)
        if isinstance(action, Fill) and self._writes:
            entries.check_row_is_free(
                found.node, action.target, [each.node for each in self.filled.fields], self.bindings
            )
        gesture = await gestures.gesture_for(step, found.node, self.guarded, self._writes)
        if isinstance(action, Drag):
            gesture = replace(gesture, onto=self._drop_target(step, action, found.node, snapshot))
        gesture = self._hooks.before_action(step, gesture, snapshot)
        if isinstance(action, Fill):
            return await self._set_field(step, FieldGestures(self.guarded, self.ticket, action, gesture))
        done = await self.guarded.act(gesture, self.ticket)
        check_effect(step, action.target, snapshot, done, self.bindings)
        self.filled.note(step, found.node, done.text or "")
        return Performed(snapshot, found.node, done)

    async def _set_field(self, step: Step, setting: FieldGestures) -> Performed:
        result = await set_field(setting, self._hooks.tries_suggestions, self._writes)
        step = step.replace(action=setting.action.replace(picks=result.picks))
        self.filled.note(step, setting.found, setting.text)
        return Performed(
            setting.before, setting.found, result.done, picked=result.entered, picks=result.picks
        )

    def _drop_target(self, step: Step, action: Drag, dragged: Node, snapshot: Snapshot) -> Node:
        onto = self.find(action.onto, step.screen, snapshot).node
        if onto.frame is not dragged.frame:
            wanted = f"the {describe_target(action.onto, self.bindings)} in the frame of what is dragged"
            raise Stop("target_not_found", wanted, f'it in frame "{onto.frame.name}"')
        return onto

    async def _edit_cell(self, step: Step, action: Fill, cell: Node, snapshot: Snapshot) -> Performed:
        async def act(gesture: Gesture) -> Done:
            return await self.guarded.act(self._hooks.before_action(step, gesture, snapshot), self.ticket)

        async def use(kind: Kind, node: Node) -> Done:
            return await act(Gesture(kind, step.id, node))

        if step.writes:
            self.filled.check(step, cell, snapshot, self.bindings)
        editor = await grid_cells.open_editor(action, cell, self.bindings, use)
        fill = action.replace(type="select") if editor.role == "combobox" else action
        gesture = await gestures.gesture_for(step.replace(action=fill), editor, self.guarded, self._writes)
        done = await act(grid_cells.committing(gesture))
        if not step.writes:
            edited = grid_cells.edited_cell(action, done.snapshot, self.bindings)
            check_kept(action, done.text or "", edited, self.bindings)
        self.filled.note(step, cell, done.text or "")
        return Performed(snapshot, cell, done)

    async def _enter_rows(self, step: Step, action: EnterRows) -> Performed:
        guarded, see = self.guarded, partial(self.see, check=partial(self._hooks.mismatch, step.screen))

        async def use(choose: Choose) -> FieldSet | None:
            chosen, snapshot = await see(choose)
            if chosen is None:
                return None
            gesture = await gestures.gesture_for(chosen.step, chosen.node, guarded, self._writes)
            gesture = self._hooks.before_action(step, gesture, snapshot)
            if chosen.cell is None:
                return FieldSet(await guarded.act(gesture, self.ticket))
            setting = FieldGestures(guarded, self.ticket, chosen.cell, gesture)
            setting.bindings = chosen.row or setting.bindings
            return await set_field(setting, self._hooks.tries_suggestions, self._writes)

        _, before = await see(lambda snapshot: ListEntry(action, self.bindings, snapshot).lines(snapshot))
        guarded.row("step", step=step.id, words=step_in_words(step), snapshot=guarded.store(before))
        # Taken again, the step must not mistake its own earlier rows for saved ones, and enter them twice.
        entry = self.filled.lists.setdefault(step.id, ListEntry(action, self.bindings, before))
        rows = RowSteps(step, entry, see, lambda choose: self._on_a_still_screen(partial(use, choose)))
        after = await rows.run()
        self.filled.unsent.add(step.id)
        return Performed(before, rows.node, rows.summary(after), rows=rows)

    async def _ask_which_row(self, step: Step, target: Target, stop: Stop) -> tuple[Resolved, Snapshot]:
        snapshot = self.guarded.session.current()
        if stop.code != "target_ambiguous" or not isinstance(target.anchor, GridAnchor):
            raise stop
        nodes, rung = candidates(target, snapshot, self.bindings, ())
        rows = [f"{number}. {_row_text(node)}" for number, node in enumerate(nodes, 1)]
        question = f"There is more than one {describe_target(target, self.bindings)}. Which is meant?"
        answer = await self.guarded.context.supervisor.ask(Question(step.id, question, tuple(rows)))
        if answer not in rows:
            raise stop
        self.guarded.row("answer", step=step.id, choice=answer)
        return Resolved(nodes[rows.index(answer)], rung), snapshot

    async def _call_tool(self, step: Step, action: CallTool) -> Performed:
        guarded, check = self.guarded, partial(self._hooks.mismatch, step.screen)
        call, snapshot = await self.see(partial(gestures.find_offer, action), check)
        guarded.row("step", step=step.id, words=step_in_words(step), snapshot=guarded.store(snapshot))
        gesture = await gestures.tool_gesture(step, call, guarded)
        done = await guarded.act(self._hooks.before_action(step, gesture, snapshot), self.ticket)
        reply = done.events.reply or {"invocation": "failed", "reason": "the page went away"}
        said = {key: reply.get(key) for key in ("invocation", "effect", "reason")}
        guarded.row("tool", step=step.id, **said)
        if reply["invocation"] != "performed" or reply.get("effect") not in (None, "verified"):
            found = f"it {reply.get('effect') or reply['invocation']}: {reply.get('reason')}"
            raise Stop("tool_refused", f'"{action.name}" to be carried out', found)
        return Performed(snapshot, done=done)

    def _record_target(self, step: Step, target: Target, found: Resolved, snapshot: Snapshot) -> None:
        about = {"step": step.id, "snapshot": self.guarded.store(snapshot)}
        self.rungs[step.id] = (found.rung, target.recorded_strategy)
        self.guarded.row("step", **about, words=step_in_words(step))
        node = snapshot.id_of(found.node)
        self.guarded.row("resolved", **about, node=node, rung=found.rung, recorded=target.recorded_strategy)


def _row_text(node: Node) -> str:
    box = next((each for each in node.outward() if each.role == "cell"), node)
    return " | ".join(filter(None, map(layout.slot_text, layout.rows_around(box).rows[box.row])))
