"""Turns a discovery's trail into steps, screens, outputs and recovery rules."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import takewhile
from typing import TypeVar

from corebank_agent.capability.confirmation import Confirmation, Wording
from corebank_agent.capability.schema import (
    Check,
    Click,
    ColumnSpec,
    Fill,
    InputRef,
    LabelAnchor,
    OutputSpec,
    Read,
    ReadTable,
    Recovery,
    Scope,
    Screen,
    Step,
    Target,
    TargetName,
    TextCheck,
)
from corebank_agent.capability.values import date_format, parse
from corebank_agent.discovery.compile import screens, tables
from corebank_agent.discovery.compile.confirmation import ConfirmationLearner
from corebank_agent.discovery.compile.contradictions import contradiction
from corebank_agent.discovery.compile.generalize import generalized_dialog
from corebank_agent.discovery.compile.record_data import RecordData
from corebank_agent.discovery.compile.rehearsal import Rehearsal
from corebank_agent.discovery.compile.ticks import usual_ticks
from corebank_agent.discovery.explore.move_steps import slug
from corebank_agent.discovery.sample import Samples, ScreenSample
from corebank_agent.discovery.task import Task
from corebank_agent.discovery.trail import Planned, Trail, is_furniture, sign_on_length
from corebank_agent.errors import CorebankError
from corebank_agent.screen import empty, layout, reading
from corebank_agent.screen.conditions import inputs_of
from corebank_agent.screen.confirmation import unconfirmed
from corebank_agent.screen.joined_lines import once_joined, with_lines_joined
from corebank_agent.screen.sentences import RunHistory
from corebank_agent.screen.snapshot import Snapshot
from corebank_agent.screen.templates import Bindings, escape
from corebank_agent.surface.protocol import Guarantees

Spec = TypeVar("Spec", bound=ColumnSpec)

_WORDS = re.compile(r"[^\W\d_]+")
TRANSIENT_LOAD = Recovery(id="transient_load", when="transient_load", max_attempts=3, backoff_ms=250)
SESSION_EXPIRED = Recovery(id="session_expired", when="session_expired", max_attempts=2, backoff_ms=0)
START_AFRESH = Recovery(id="start_afresh", when="left_over", max_attempts=1, backoff_ms=0)


class Unproven(CorebankError):
    """The discovered steps could not be shown to work, so nothing is sealed."""

    def __init__(self, message: str) -> None:
        super().__init__("proof_failed", message)


def keeps_the_screen(planned: Planned) -> bool:
    return planned.reads or (planned.step.fills and not planned.step.loads)


def _only_shows_the_record(wording: Wording, earlier: Sequence[Snapshot]) -> bool:
    """Where no request is seen to be answered, a new record may show before it is stored, so only new words
    confirm it."""
    frames = [frame for snapshot in earlier for frame in snapshot.frames]
    seen = set(_WORDS.findall(" ".join(node.name for frame in frames for node in frame.nodes).casefold()))
    said = (re.sub(r"\{.*?\}", " ", each.text).casefold() for each in wording.says)
    return not any(each.label for each in wording.says) and seen.issuperset(_WORDS.findall(" ".join(said)))


def _with_column_id(step: Step) -> Step:
    """Name a click after its column if its target has no name, since its text was one record's."""
    action = step.action
    if not isinstance(action, Click) or action.target.name or action.target.icon:
        return step
    column = getattr(action.target.anchor, "column", None)
    return step.replace(id=f"{action.type}_{slug(column or '', action.target.role)}")


@dataclass
class Compiler:
    """`trail` is the discovery itself, and `rehearsals` the same steps with each `check_with` example."""

    task: Task
    bindings: Bindings
    trail: Trail
    plan: Sequence[Planned]
    rehearsals: Sequence[Rehearsal]
    hides: Callable[[str], bool]
    guarantees: Guarantees
    screens: dict[str, Screen] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    unwritten: Sequence[Snapshot] = ()
    """The page that the write led to, reloaded."""
    _ids: Counter[str] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        ends = [each.samples[max(each.samples)] for each in self.rehearsals if each.samples]
        own = [ScreenSample(self.trail[-1].after, self.bindings, self.trail)] if self.trail else []
        self.data = RecordData(self.task, [*own, *ends])

    def samples(self, index: int) -> list[ScreenSample]:
        """Return the screen just before step `index`, for each example that reached it."""
        snapshot = self.trail[index].before if index < len(self.trail) else self.trail[-1].after
        found = [ScreenSample(snapshot, self.bindings, self.trail[:index])]
        return found + [each.samples[index] for each in self.rehearsals if index in each.samples]

    def markers(self, frame: str, seen: Samples) -> list[Check]:
        return screens.markers(frame, seen, self.hides, self.data)

    def name(self, screen: Screen, stem: str = "") -> str | None:
        return screens.add_screen(self.screens, screen, stem)

    def unique(self, step: Step) -> Step:
        self._ids[step.id] += 1
        count = self._ids[step.id]
        return step if count == 1 else step.replace(id=f"{step.id}_{count}")

    def _screen(self, index: int, frame: str, guarded: bool) -> Screen:
        seen, written = self.samples(index), any(each.step.writes for each in self.plan[:index])
        just_written = index > 0 and self.plan[index - 1].step.writes
        shows = self.markers(frame, seen[:1] if just_written else seen)
        if just_written:
            shows = [check for check in shows if screens.is_new_and_fixed(check, seen[0])]
        action = self.plan[index].step.action if index < len(self.plan) else None
        if isinstance(action, Fill) and isinstance(action.value, str):
            shows = [*shows, *screens.menu_entry(frame, action.value, seen)]
        reads = [each.step for each in takewhile(lambda each: each.reads, self.plan[index:])]
        if not just_written and empty.tables_read(reads):
            shows = [tables.for_any_count(check, seen[0]) for check in shows]
        record = tables.record_checks_for_reads(reads, seen, self.hides, self.data) if guarded else []
        if written:
            # With one sample, an input may match a sentence or a row by chance. Beside a label it does not.
            record = [each for each in record if shows and isinstance(getattr(each, "at", None), LabelAnchor)]
        labels = screens.labels(frame, seen, self.hides) if guarded else []
        names = self.data.common_to(seen).names()
        labels = [label for label in labels if not names.found_in(escape(label))]
        return Screen(shows=shows, record=record, labels=labels, seen_once=written)

    def compile_steps(self) -> None:
        """Fill `steps` and `screens`. Consecutive steps on one screen share its checks."""
        self.plan = [self._with_its_table(n, each) for n, each in enumerate(self.plan)]
        before: list[str | None] = []
        for index, planned in enumerate(self.plan):
            previous = self.plan[index - 1] if index else None
            same = previous and previous.frame == planned.frame and keeps_the_screen(previous)
            guarded = planned.output is not None or planned.step.risk != "safe"
            if previous and same and (previous.reads or not guarded):
                before.append(before[-1])
            else:
                before.append(self.name(self._screen(index, planned.frame, guarded)))
        for index, planned in enumerate(self.plan):
            loads = planned.step.loads if index == sign_on_length(self.trail) else []
            expect = self._expected(index, before)
            if planned.step.conditional and not before[index]:
                raise Unproven(
                    f"The step {planned.step.id} is not always needed, "
                    "but its screen has no heading or title by which replay could recognise it."
                )
            step = self._generalized(_with_column_id(planned.step))
            self.steps.append(self.unique(step.replace(screen=before[index], expect=expect, loads=loads)))
        for index, step in enumerate(self.steps):
            if step.writes:
                confirmation = self._confirmation(index)
                silent = confirmation is None and step.action.type != "tool"
                self.steps[index] = step.replace(confirmation=confirmation, silent=silent)
            if ticks := usual_ticks(self.trail, index, self.samples(index), self.hides):
                self.steps[index] = self.steps[index].replace(ticks=ticks)
        self._warn_of_loose_inputs()
        self.warnings += [
            f"{taken.planned.output} was on the screen before any input was entered, "
            "so it may not belong to the requested record."
            for n, taken in enumerate(self.trail)
            if taken.planned.reads and taken.node and is_furniture(taken.node, self.trail[:n])
        ]

    def _generalized(self, step: Step) -> Step:
        """Take each example's data out of the step's dialogs."""
        dialogs = step.dialogs
        for end in self.data.ends if dialogs else ():
            dialogs = [generalized_dialog(each, self.data.common_to([end])) for each in dialogs]
        return step.replace(dialogs=list(dict.fromkeys(dialogs)))

    def _with_its_table(self, index: int, planned: Planned) -> Planned:
        """Check that a table has rows for some example, and learn what shows when it is absent."""
        action = planned.step.action
        if not isinstance(action, ReadTable):
            return planned
        seen = self.samples(index)
        if not any(tables.texts(action, each) for each in seen):
            raise Unproven(
                f"The table {action.output} has no rows with any example, and an empty table does not show "
                "that it is the right one. Give an example, or a `check_with`, for which it has rows."
            )
        missing = [each for each in seen if empty.is_missing(action, each.snapshot, each.bindings)]
        if not missing:
            return planned
        shown = [each for each in seen if each not in missing]
        absent = tables.said_in_its_place(action, missing, shown, self.hides)
        usual = self.markers(action.scope.frame, shown)
        for each in missing:
            if self._is_said_to_be_empty(action.output, each) and absent:
                continue
            if not (absent and usual and all(map(each.passes, usual))):
                advice = f" If its list is empty, say so with `expect: {{{action.output}: []}}`."
                raise Unproven(
                    f"With {dict(each.bindings.inputs)}, there is no table {action.output}, "
                    f"and nothing shows that this is only an empty list.{advice if absent else ''}"
                )
            self.warnings.append(f'"{absent}" is taken to mean that {action.output} has no rows.')
        return replace(planned, step=planned.step.replace(action=action.replace(absent=absent)))

    def _is_said_to_be_empty(self, output: str, seen: ScreenSample) -> bool:
        n = next(n for n, each in enumerate(self.rehearsals, 1) if seen in each.samples.values())
        return getattr(self.task.expected(n).get(output), "count", None) == 0

    def _confirmation(self, write: int) -> Confirmation | None:
        """Learn it from the first screen after the write that has something new to say."""
        joined = partial(with_lines_joined, bindings=self.bindings)
        known = RunHistory(self.bindings, [joined(taken.before) for taken in self.trail[: write + 1]])
        unwritten = list(map(joined, self.unwritten))
        others = [
            RunHistory(seen[0].bindings, [with_lines_joined(each.snapshot, each.bindings) for each in seen])
            for rehearsal in self.rehearsals
            if (seen := [each for n, each in rehearsal.samples.items() if n <= write])
        ]
        entered = [
            (layout.name_of(taken.node), value.input)
            for taken in self.trail[:write]
            if taken.node and isinstance(value := getattr(taken.step.action, "value", None), InputRef)
        ]
        for index, taken in enumerate(self.trail[write:], write):
            if (later := index > write) and self.steps[index].writes:
                break
            if taken.planned.reads:
                continue
            reads = list(takewhile(lambda each: each.planned.reads, self.trail[index + 1 :]))
            after = joined(reads[-1].before if reads else taken.after).with_alerts(taken.alerts)
            read = [once_joined(each.node, self.bindings) for each in reads if each.node]
            learner = ConfirmationLearner(known, after, self.hides, others, unwritten, read, later=later)
            if not later and (wrong := contradiction(known, after, entered, unwritten)):
                raise Unproven(
                    f"The screen after the write contradicts an input: {wrong}. "
                    "Check in the application what was written."
                )
            wording, sees_the_reply = learner.wording(), self.guarantees.holds_requests
            if wording and (sees_the_reply or not _only_shows_the_record(wording, known.screens)):
                sealed = Confirmation(**dict(wording), after=self.steps[index].id if later else None)
                if unconfirmed(sealed, known.screens, after, self.bindings):
                    self.warnings.append(
                        "Part of the confirmation could not be saved, so runs may stop on it."
                    )
                return sealed
        return None

    def _expected(self, index: int, before: list[str | None]) -> str | None:
        planned, taken = self.plan[index], self.trail[index]
        if planned.reads or (planned.step.fills and not taken.step.loads):
            return None
        changed = [frame for frame in taken.after.since(taken.before) if frame.data]
        later = next((n for n in range(index + 1, len(self.plan)) if not self.plan[n].step.conditional), None)
        if later is not None and (
            later > index + 1 or not changed or self.plan[later].frame in {frame.name for frame in changed}
        ):
            return before[later]
        if not changed:
            return None
        main = max(changed, key=lambda frame: (frame.name in taken.step.loads, len(frame.data)))
        return self.name(self._screen(index + 1, main.name, planned.step.writes))

    def _warn_of_loose_inputs(self) -> None:
        pairs = zip(self.plan, self.steps, strict=True)
        guarded = [(planned, step) for planned, step in pairs if planned.output or step.writes]
        checks = [check for _, step in guarded if step.screen for check in self.screens[step.screen].record]
        tied = inputs_of(*checks) | {name for planned, _ in guarded for name in planned.inputs}
        write = next((n for n, step in enumerate(self.steps) if step.writes), 0)
        for planned in takewhile(lambda each: each.step.fills, reversed(self.plan[:write])):
            tied |= planned.inputs  # checked in the form before it is sent
        self.warnings += [
            f"The application never shows {name} again, so replay cannot check it against the screen."
            for name in self.bindings.inputs
            if name not in tied
        ]

    def outputs(self) -> dict[str, OutputSpec]:
        """The task's outputs, with the date formats and the columns that the screens had."""
        specs = self.task.output_specs()
        for index, step in enumerate(self.steps):
            action = step.action
            if isinstance(action, Read) and (node := self.trail[index].node):
                text = reading.text_at(action.target, node, self.bindings)
                specs[action.output] = self._dated(specs[action.output], text)
            elif isinstance(action, ReadTable):
                rows = [row for each in self.samples(index) for row in tables.texts(action, each)]
                table = specs[action.output]
                columns = table.columns or dict.fromkeys(action.columns, ColumnSpec(optional=True))
                columns = {
                    name: self._dated(spec, next((row[name] for row in rows if row[name]), ""))
                    for name, spec in columns.items()
                }
                specs[action.output] = table.replace(columns=columns)
        return specs

    def _dated(self, spec: Spec, text: str) -> Spec:
        if spec.type != "date" or spec.format or not text:
            return spec
        try:
            parse(text, spec, self.bindings.locale)
        except ValueError:
            return spec.replace(format=date_format(text, self.bindings.locale))
        return spec

    def recovery(self, dismissed: dict[str, Target], sent: dict[str, list[str]]) -> list[Recovery]:
        rules = [TRANSIENT_LOAD, SESSION_EXPIRED] if sign_on_length(self.trail) else [TRANSIENT_LOAD]
        if not self.guarantees.loads_again and all(step.risk == "safe" for step in self.steps):
            rules.append(START_AFRESH)
        frame = self.plan[-1].frame
        for each in self.task.interstitials:
            target = dismissed.get(each.text) or Target(
                role="button", name=TargetName(value=each.press), scope=Scope(frame=frame)
            )
            shows = TextCheck(text=f"*{escape(each.text)}*", frame=target.scope.frame)
            name = self.name(Screen(shows=[shows]))
            click, sends = Click(type="click", target=target), sent.get(each.text, [])
            steps = [self.unique(Step(id=f"dismiss_{name}"[:80], screen=name, action=click, sends=sends))]
            rules.append(
                Recovery(id=name or "", when="screen", screen=name, steps=steps, max_attempts=3, backoff_ms=0)
            )
            if each.text not in dismissed:
                self.warnings.append(f'The screen "{each.text}" never appeared, so its rule is untested.')
        return rules
