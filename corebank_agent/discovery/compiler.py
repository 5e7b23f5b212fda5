"""Compiles a trail into a capability: it tries the steps with the other examples, then keeps what held."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import TypeVar

from corebank_agent.capability.confirmation import Confirmation
from corebank_agent.capability.schema import (
    Click,
    ColumnSpec,
    Fill,
    InputRef,
    Outcome,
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
from corebank_agent.discovery import screens
from corebank_agent.discovery.confirmation import Aftermath
from corebank_agent.discovery.contradictions import contradiction
from corebank_agent.discovery.outcomes import outcome_screen
from corebank_agent.discovery.plans import slug
from corebank_agent.discovery.rehearsal import Rehearsal
from corebank_agent.discovery.screens import Sighting
from corebank_agent.discovery.task import Task
from corebank_agent.discovery.trail import Planned, Trail, is_furniture, sign_on_length
from corebank_agent.errors import CorebankError
from corebank_agent.screen import layout, reading
from corebank_agent.screen.conditions import template_in
from corebank_agent.screen.confirmation import unconfirmed
from corebank_agent.screen.sentences import Known
from corebank_agent.screen.snapshot import Snapshot
from corebank_agent.screen.templates import Bindings, escape, inputs_in

Spec = TypeVar("Spec", bound=ColumnSpec)
DEFAULT_RECOVERY = [
    Recovery(id="transient_load", when="transient_load", max_attempts=3, backoff_ms=250),
    Recovery(id="session_expired", when="session_expired", max_attempts=2, backoff_ms=0),
]


class Unproven(CorebankError):
    def __init__(self, message: str) -> None:
        super().__init__("proof_failed", message)


def _renamed(step: Step) -> Step:
    """A control that turned out to be found by its column must not keep one record's text as its id."""
    action = step.action
    if not isinstance(action, Click) or action.target.name:
        return step
    column = getattr(action.target.anchor, "column", None)
    return step.model_copy(update={"id": f"click_{slug(column or '', action.target.role)}"})


@dataclass
class Compiler:
    """`trail` is the discovery itself, and `rehearsals` the same steps with each `check_with` example."""

    task: Task
    bindings: Bindings
    trail: Trail
    plan: Sequence[Planned]
    rehearsals: Sequence[Rehearsal]
    hides: Callable[[str], bool]
    screens: dict[str, Screen] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    unwritten: Sequence[Snapshot] = ()
    """The page that the write led to, loaded again."""
    _ids: Counter[str] = field(default_factory=Counter)

    def sightings(self, index: int) -> list[Sighting]:
        """The screen just before step `index`, with each example that got there."""
        snapshot = self.trail[index].before if index < len(self.trail) else self.trail[-1].after
        found = [Sighting(snapshot, self.bindings, self.trail[:index])]
        return found + [each.sightings[index] for each in self.rehearsals if index in each.sightings]

    def name(self, screen: Screen, fallback: str) -> str | None:
        if not screen.shows and not screen.record:
            return None
        known = next((name for name, each in self.screens.items() if each == screen), None)
        stem = slug(
            re.sub(r"\{\w+\}", "", template_in(screen.shows[0]))
            if screen.shows and fallback == "screen"
            else "",
            fallback,
        )
        name = known or next(
            each for each in (stem, *(f"{stem}_{n}" for n in range(2, 999))) if each not in self.screens
        )
        self.screens[name] = screen
        return name

    def unique(self, step: Step) -> Step:
        self._ids[step.id] += 1
        return (
            step
            if self._ids[step.id] == 1
            else step.model_copy(update={"id": f"{step.id}_{self._ids[step.id]}"})
        )

    def _written_before(self, index: int) -> bool:
        return any(each.step.risk == "irreversible" for each in self.plan[:index])

    def _screen(self, index: int, frame: str, guarded: bool) -> Screen:
        seen = self.sightings(index)
        just_written = index > 0 and self.plan[index - 1].step.risk == "irreversible"
        shows = (
            screens.after_write(frame, seen[0], self.hides)
            if just_written
            else screens.markers(frame, seen, self.hides)
        )
        action = self.plan[index].step.action if index < len(self.plan) else None
        if isinstance(action, Fill) and isinstance(action.value, str):
            shows = [*shows, *screens.menu_entry(frame, action.value, seen)]
        record = screens.record_checks(seen, self.hides) if guarded else []
        if self._written_before(index):
            # Seen once, a number in a sentence may be an input by chance. Beside a label it is meant.
            record = (
                [
                    check
                    for check in record
                    if getattr(getattr(check, "at", None), "relation", "grid") != "grid"
                ]
                if shows
                else []
            )
        labels = screens.labels(frame, seen, self.hides) if guarded else []
        return Screen(shows=shows, record=record, labels=labels, seen_once=self._written_before(index))

    def compile_steps(self) -> None:
        """A run of steps on one screen shares its checks. A step that changes the screen expects the next."""
        before: list[str | None] = []
        for index, planned in enumerate(self.plan):
            previous = self.plan[index - 1] if index else None
            same = (
                previous
                and previous.frame == planned.frame
                and (previous.reads or (isinstance(previous.step.action, Fill) and not previous.step.loads))
            )
            guarded = planned.output is not None or planned.step.risk != "safe"
            if previous and same and (previous.reads or not guarded):
                before.append(before[-1])
            else:
                before.append(self.name(self._screen(index, planned.frame, guarded), "screen"))
        for index, planned in enumerate(self.plan):
            loads = planned.step.loads if index == sign_on_length(self.trail) else []
            update = {"screen": before[index], "expect": self._expected(index, before), "loads": loads}
            if planned.step.conditional and not before[index]:
                raise Unproven(
                    f"The step {planned.step.id} is not always needed, "
                    "but nothing tells its screen from others."
                )
            self.steps.append(self.unique(_renamed(planned.step).model_copy(update=update)))
        for index, step in enumerate(self.steps):
            if step.risk == "irreversible":
                confirmation = self._confirmation(index)
                silent = confirmation is None and step.action.type != "tool"
                self.steps[index] = step.model_copy(update={"confirmation": confirmation, "silent": silent})
        self._warn_of_loose_inputs()
        self.warnings += [
            f"{taken.planned.output} was on the screen before any input, so it may not be the record's."
            for n, taken in enumerate(self.trail)
            if taken.planned.reads and taken.node and is_furniture(taken.node, self.trail[:n])
        ]

    def _confirmation(self, write: int) -> Confirmation | None:
        """From the screen that the write led to or, if that says nothing, the first later one that does."""
        known = Known(self.bindings, [taken.before for taken in self.trail[: write + 1]])
        others = [
            Known(seen[0].bindings, [each.snapshot for each in seen])
            for rehearsal in self.rehearsals
            if (seen := [each for n, each in rehearsal.sightings.items() if n <= write])
        ]
        entered = [
            (layout.name_of(taken.node), name)
            for taken in self.trail[:write]
            if taken.node
            and isinstance(taken.step.action, Fill)
            and isinstance(taken.step.action.value, InputRef)
            for name in [taken.step.action.value.input]
        ]
        for index, taken in enumerate(self.trail[write:], write):
            if index > write and self.steps[index].risk == "irreversible":
                break
            if taken.planned.reads:
                continue
            reads = list(takewhile(lambda each: each.planned.reads, self.trail[index + 1 :]))
            after = (reads[-1].before if reads else taken.after).with_alerts(taken.alerts)
            read = [each.node for each in reads if each.node]
            seen_after = Aftermath(
                known, after, self.hides, others, self.unwritten, read, later=index > write
            )
            if index == write and (wrong := contradiction(known, after, entered, self.unwritten)):
                raise Unproven(
                    f"The screen after the write contradicts an input: {wrong}. "
                    "Check in the application what was written."
                )
            if wording := seen_after.wording():
                sealed = Confirmation(**dict(wording), after=self.steps[index].id if index > write else None)
                if unconfirmed(sealed, known.screens, after, self.bindings):
                    self.warnings.append("Part of the confirmation cannot be sealed, so runs may stop on it.")
                return sealed
        return None

    def _expected(self, index: int, before: list[str | None]) -> str | None:
        planned, taken = self.plan[index], self.trail[index]
        if planned.reads or (isinstance(planned.step.action, Fill) and not taken.step.loads):
            return None
        changed = [frame for frame in taken.after.frames if frame not in taken.before.frames and frame.data]
        later = next((n for n in range(index + 1, len(self.plan)) if not self.plan[n].step.conditional), None)
        if later is not None and (
            later > index + 1 or not changed or self.plan[later].frame in {frame.name for frame in changed}
        ):
            return before[later]
        if not changed:
            return None
        main = max(changed, key=lambda frame: (frame.name in taken.step.loads, len(frame.data)))
        return self.name(self._screen(index + 1, main.name, planned.step.risk == "irreversible"), "screen")

    def _warn_of_loose_inputs(self) -> None:
        guarded = [
            (planned, step)
            for planned, step in zip(self.plan, self.steps, strict=True)
            if planned.output or step.risk == "irreversible"
        ]
        checks = [check for _, step in guarded if step.screen for check in self.screens[step.screen].record]
        tied = {name for check in checks for name in inputs_in(template_in(check))} | {
            name for planned, _ in guarded for name in planned.inputs
        }
        write = next((n for n, step in enumerate(self.steps) if step.risk == "irreversible"), 0)
        for planned in reversed(self.plan[:write]):
            if not isinstance(planned.step.action, Fill):
                break
            tied |= planned.inputs  # it is read back from the form that is sent
        for name in self.bindings.inputs:
            if name not in tied:
                self.warnings.append(
                    f"The application never shows {name} again, so the answer cannot be tied to it."
                )

    def outputs(self) -> dict[str, OutputSpec]:
        """The task's outputs, with the date formats and the columns that the screens had."""
        specs = dict(self.task.outputs)
        for index, step in enumerate(self.steps):
            action = step.action
            if isinstance(action, Read) and (node := self.trail[index].node):
                specs[action.output] = self._dated(
                    specs[action.output], reading.text_at(action.target, node, self.bindings)
                )
            elif isinstance(action, ReadTable):
                rows = [
                    row
                    for each in self.sightings(index)
                    for row in reading.table_texts(action, each.snapshot, each.bindings)
                ]
                columns = specs[action.output].columns or dict.fromkeys(
                    action.columns, ColumnSpec(optional=True)
                )
                columns = {
                    name: self._dated(spec, next((row[name] for row in rows if row[name]), ""))
                    for name, spec in columns.items()
                }
                specs[action.output] = specs[action.output].model_copy(update={"columns": columns})
        return specs

    def _dated(self, spec: Spec, text: str) -> Spec:
        if spec.type != "date" or spec.format or not text:
            return spec
        try:
            parse(text, spec, self.bindings.locale)
        except ValueError:
            return spec.model_copy(update={"format": date_format(text, self.bindings.locale)})
        return spec

    def outcomes(self, rehearsals: dict[str, Rehearsal]) -> dict[str, Outcome]:
        ended = {code: self._ending(code, rehearsal) for code, rehearsal in rehearsals.items()}
        learnt = {}
        for code, (index, seen) in ended.items():
            blocked = (
                self.steps[rehearsals[code].stopped_at]
                if rehearsals[code].stopped_at < len(self.steps)
                else None
            )
            seen = self._with_alerts(index - 1, seen)
            others = [
                *self.sightings(index),
                *(other for name, (at, other) in ended.items() if name != code and at == index),
            ]
            usual = self.steps[index - 1].expect
            screen = outcome_screen(
                seen, blocked, others, self.screens[usual].record if usual else [], self.hides
            )
            if screen is None and blocked and blocked.risk == "irreversible" and not rehearsals[code].stop:
                raise Unproven(
                    f"The example of the outcome {code} gets as far as the write without being refused. "
                    "If the application refuses it only then, give the outcome `after_write: true`. "
                    "Otherwise these steps may lead to the wrong form: check what was written."
                )
            if screen is None:
                raise Unproven(
                    f"The example of the outcome {code} leads to a screen "
                    "that nothing tells from the usual one or another outcome's."
                )
            said = self.task.outcomes[code]
            name = self.name(screen, code) or code
            learnt[code] = Outcome(
                after=self.steps[index - 1].id,
                screen=name,
                after_write=said.after_write,
                description=said.description,
            )
        return learnt

    def _with_alerts(self, index: int, seen: Sighting) -> Sighting:
        """An alert that only an outcome's example brings up is declared, and is part of what it shows."""
        taken, usual = seen.earlier[-1], self.plan[index].step.dialogs
        new = [each for each in taken.step.dialogs if each.kind == "alert" and each not in usual]
        step = self.steps[index]
        self.steps[index] = step.model_copy(update={"dialogs": list(dict.fromkeys([*step.dialogs, *new]))})
        said = [text for text in taken.alerts if any(seen.bindings.matches(each.text, text) for each in new)]
        return replace(seen, snapshot=seen.snapshot.with_alerts(said))

    def _ending(self, code: str, rehearsal: Rehearsal) -> tuple[int, Sighting]:
        """The first screen that is not the usual one, or the last that the example reached."""
        differing = set(self.task.outcomes[code].inputs)
        first = next(
            (n for n, planned in enumerate(self.plan) if planned.inputs & differing and not planned.reads), 0
        )
        reached = [
            n
            for n in sorted(rehearsal.sightings)
            if n > 0
            and not self.plan[n - 1].reads
            and not (isinstance(self.plan[n - 1].step.action, Fill) and not self.plan[n - 1].step.loads)
        ]
        for index in reached:
            usual = self.screens.get(self.steps[index - 1].expect or "")
            if index > first and usual and not all(map(rehearsal.sightings[index].passes, usual.shows)):
                return index, rehearsal.sightings[index]
        if not reached:
            raise Unproven(f"The example of the outcome {code} could not be entered. {rehearsal.stop or ''}")
        return reached[-1], rehearsal.sightings[reached[-1]]

    def recovery(self, dismissed: dict[str, Target], sent: dict[str, list[str]]) -> list[Recovery]:
        rules = [
            rule for rule in DEFAULT_RECOVERY if rule.when != "session_expired" or sign_on_length(self.trail)
        ]
        frame = self.plan[-1].frame
        for each in self.task.interstitials:
            target = dismissed.get(each.text) or Target(
                role="button", name=TargetName(value=each.press), scope=Scope(frame=frame)
            )
            name = self.name(
                Screen(shows=[TextCheck(text=f"*{escape(each.text)}*", frame=target.scope.frame)]), "screen"
            )
            sends = sent.get(each.text, [])
            step = self.unique(
                Step(
                    id=f"dismiss_{name}"[:80],
                    screen=name,
                    action=Click(type="click", target=target),
                    sends=sends,
                )
            )
            rules.append(
                Recovery(
                    id=name or "", when="screen", screen=name, steps=[step], max_attempts=3, backoff_ms=0
                )
            )
            if each.text not in dismissed:
                self.warnings.append(f'The screen "{each.text}" was never seen, so its rule is untried.')
        return rules
