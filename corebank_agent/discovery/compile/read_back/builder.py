"""Completes a draft read-back with steps and screens that hold for the other examples too."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from corebank_agent.capability.schema import Check, GridAnchor, ListChange, ReadBack, Screen, Step, TextCheck
from corebank_agent.discovery.compile import screens
from corebank_agent.discovery.compile.compiler import Compiler
from corebank_agent.discovery.compile.generalize import generalized_step
from corebank_agent.discovery.compile.read_back import routes
from corebank_agent.discovery.compile.read_back.changes import WrittenValues
from corebank_agent.discovery.compile.read_back.routes import Route
from corebank_agent.discovery.compile.record_checks import record_checks
from corebank_agent.discovery.sample import Samples, ScreenSample, passes_all
from corebank_agent.discovery.trail import Planned, Trail
from corebank_agent.errors import Stop
from corebank_agent.screen import read_back
from corebank_agent.screen.conditions import holds, inputs_of, prose_in
from corebank_agent.screen.describe import loose_template
from corebank_agent.screen.grids import Grid
from corebank_agent.screen.snapshot import Snapshot
from corebank_agent.screen.templates import Bindings


@dataclass(frozen=True)
class Visit:
    """The result of following a route with one example. `steps` leaves out the sign-on."""

    sample: ScreenSample
    steps: Trail

    @property
    def snapshot(self) -> Snapshot:
        return self.sample.snapshot


@dataclass
class ReadBackBuilder:
    compiler: Compiler
    written: WrittenValues
    bindings: Bindings

    def identity_checks(self, route: Route, samples: list[ScreenSample]) -> list[Check]:
        """The record checks of the screen that are outside any list."""
        checks = record_checks(samples, self.compiler.hides, self.compiler.data)
        outside = (check for check in checks if not isinstance(getattr(check, "at", None), GridAnchor))
        return [check for check in outside if inputs_of(check) <= route.inputs]

    def seen(
        self, draft: ReadBack, snapshot: Snapshot | None, by: Bindings | None = None
    ) -> read_back.Seen | None:
        with suppress(Stop):
            return read_back.what_is_there(draft, snapshot, by or self.bindings) if snapshot else None
        return None

    def build(
        self, draft: ReadBack, grid: Grid | None, route: Route, visit: Visit, others: list[Visit]
    ) -> ReadBack:
        """Raises `Stop` if the draft does not hold for the other examples, which were not written."""
        compiler = self.compiler
        seen = [visit.sample, *(each.sample for each in others)]
        seen += [ScreenSample(route.before, self.bindings, visit.sample.earlier)] if route.before else []
        full = [
            each
            for each in seen
            if (each is not visit.sample if draft.gone else self.seen(draft, each.snapshot, each.bindings))
        ]
        self._reject_remembered_form(draft, route, others)
        frame = _frame_of(draft, visit)
        if not full or not (shows := compiler.markers(frame, full)):
            raise unreliable()
        screen = Screen(shows=shows, record=self.identity_checks(route, full))
        empty = [each for each in seen if each not in full]
        absent = self._absent(draft, frame, screen, full, empty) if empty else None
        return draft.replace(
            start=route.start,
            rows=draft.rows and self._paged(draft.rows, grid),
            steps=list(self._steps(route, [visit, *others])),
            screen=compiler.name(screen, "read_back"),
            absent=absent and compiler.name(absent, "nothing_to_read_back"),
            taken_from=route.source,
        )

    def _reject_remembered_form(self, draft: ReadBack, route: Route, others: list[Visit]) -> None:
        """A form that repeats what was last typed, for any record, does not show what was stored."""
        typed = [check for check in draft.values if inputs_of(check) & self.written.inputs]
        if not typed or draft.rows or draft.texts or self.written.edits:
            return
        if not route.inputs:
            raise unreliable()
        for other in others:
            theirs = other.sample.bindings
            elsewhere = any(theirs.inputs.get(name) != self.bindings.inputs[name] for name in route.inputs)
            keys = {name: theirs.inputs.get(name, "") for name in route.inputs}
            mixed = replace(theirs, inputs={**self.bindings.inputs, **keys})
            if elsewhere and all(holds(each, other.snapshot, mixed) for each in typed):
                raise unreliable()

    def _absent(self, draft: ReadBack, frame: str, screen: Screen, full: Samples, empty: Samples) -> Screen:
        """What the application shows where there is no record, or no list yet."""
        prose = (node.name for node in prose_in(empty[0].frame(frame)) if not node.children)
        checks = (TextCheck(text=loose_template(text, empty[0].bindings), frame=frame) for text in prose)
        said = [check for check in checks if screens.distinguishes(check, empty, full, self.compiler.hides)]
        shared = [check for check in screen.shows if passes_all(check, empty)]
        record = [check for check in screen.record if passes_all(check, empty)]
        still_there = bool(shared) and record == screen.record
        if (not said and not (draft.rows and still_there)) or (draft.gone and still_there):
            raise unreliable()
        longest = sorted(said, key=lambda check: -len(check.text))[:1]
        return Screen(shows=[*longest, *shared], record=record)

    def _paged(self, change: ListChange, grid: Grid | None) -> ListChange:
        for node in routes.pagers(grid) if grid else ():
            if turn := routes.click(node, Snapshot(0, (node.frame,)), self.bindings):
                return change.replace(next=turn.targets[0])
        return change

    def _steps(self, route: Route, visits: list[Visit]) -> Iterator[Step]:
        for planned in route.plan:
            taken = [
                (each, ScreenSample(each.before, visit.sample.bindings, visit.steps[:n]))
                for visit in visits
                for n, each in enumerate(visit.steps)
                if each.step.id == planned.step.id and all(t in planned.targets for t in each.planned.targets)
            ]
            held = [t for t in planned.targets if all(t in each.planned.targets for each, _ in taken)]
            if not taken or (planned.targets and not held):
                raise unreliable()
            first, seen = taken[0]
            aimed = Planned(first.planned.aimed(held[0]), tuple(held)) if held else first.planned
            data = self.compiler.data.common_to([seen])
            step = generalized_step(replace(first, planned=aimed), data, seen.bindings, len(visits) > 1).step
            shows = self.compiler.markers(planned.frame, [seen for _, seen in taken])
            if step.conditional and not shows:
                raise unreliable()
            screen = self.compiler.name(Screen(shows=shows))
            yield self.compiler.unique(step.replace(id=f"again_{step.id}"[:76], screen=screen, expect=None))


def _frame_of(draft: ReadBack, visit: Visit) -> str:
    if draft.rows:
        return draft.rows.scope.frame
    frames = sorted(draft.frames)
    loaded = [name for taken in reversed(visit.steps) for name in taken.step.loads]
    return next(iter([*frames, *loaded]), "top")


def unreliable() -> Stop:
    return Stop("no_read_back", "a screen that differs because of the write", "one that may not")
