"""Completes a draft read-back with steps and screens that hold for the other examples too."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from corebank_agent.capability.schema import Check, ListChange, ReadBack, Screen, Step, TextCheck
from corebank_agent.discovery.compile import screens
from corebank_agent.discovery.compile.compiler import Compiler
from corebank_agent.discovery.compile.generalize import generalized_step
from corebank_agent.discovery.compile.read_back import routes
from corebank_agent.discovery.compile.read_back.changes import WrittenValues
from corebank_agent.discovery.compile.read_back.routes import Route
from corebank_agent.discovery.compile.record_checks import record_checks
from corebank_agent.discovery.sample import ScreenSample, passes_all
from corebank_agent.discovery.trail import Planned, Trail
from corebank_agent.errors import Stop
from corebank_agent.screen import describe, read_back
from corebank_agent.screen.conditions import holds, inputs_of, is_prose, template_in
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
        return [
            check
            for check in record_checks(samples, self.compiler.hides, self.compiler.data)
            if inputs_of(check) <= route.inputs
            and getattr(getattr(check, "at", None), "relation", "") != "grid"
        ]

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
        identity_checks = self.identity_checks(route, full)
        absent = self._absent(
            frame, shows, identity_checks, full, [each for each in seen if each not in full], draft
        )
        rows = draft.rows and self._paged(draft.rows, grid)
        parts = {
            "start": route.start,
            "steps": list(self._steps(route, [visit, *others])),
            "screen": compiler.name(Screen(shows=shows, record=identity_checks), "read_back"),
            "absent": absent and compiler.name(absent, "nothing_to_read_back"),
            "rows": rows,
            "taken_from": route.source,
        }
        return draft.model_copy(update=parts)

    def _reject_remembered_form(self, draft: ReadBack, route: Route, others: list[Visit]) -> None:
        """A form that repeats what was last typed, for any record, does not show what was stored."""
        typed = [check for check in draft.values if inputs_of(check) & self.written.inputs]
        if not typed or draft.rows or draft.texts:
            return
        if not route.inputs and not self.written.edits:
            raise unreliable()
        for other in others:
            theirs = other.sample.bindings
            elsewhere = any(theirs.inputs.get(name) != self.bindings.inputs[name] for name in route.inputs)
            mixed = replace(
                theirs, inputs={**self.bindings.inputs, **{n: theirs.inputs.get(n, "") for n in route.inputs}}
            )
            if (
                elsewhere
                and not self.written.edits
                and all(holds(each, other.snapshot, mixed) for each in typed)
            ):
                raise unreliable()

    def _absent(
        self,
        frame: str,
        shows: list[Check],
        identity_checks: list[Check],
        full: list[ScreenSample],
        empty: list[ScreenSample],
        draft: ReadBack,
    ) -> Screen | None:
        """What the application shows where there is no record, or no list yet."""
        if not empty:
            return None
        prose = (
            node for node in empty[0].frame(frame).nodes if node.name and not node.children and is_prose(node)
        )
        texts = (describe.without_numbers(empty[0].bindings.template_of(node.name)) for node in prose)
        checks = (TextCheck(text=text, frame=frame) for text in texts)
        said = [check for check in checks if screens.distinguishes(check, empty, full, self.compiler.hides)]
        shared = [check for check in shows if passes_all(check, empty)]
        record = [check for check in identity_checks if passes_all(check, empty)]
        still_there = bool(shared) and record == identity_checks
        if (not said and not (draft.rows and still_there)) or (draft.gone and still_there):
            raise unreliable()
        longest = sorted(said, key=lambda check: -len(template_in(check)))[:1]
        return Screen(shows=[*longest, *shared], record=record)

    def _paged(self, change: ListChange, grid: Grid | None) -> ListChange:
        for node in routes.pagers(grid) if grid else ():
            if turn := routes.click(node, Snapshot(0, (node.frame,)), self.bindings):
                return change.model_copy(update={"next": turn.targets[0]})
        return change

    def _steps(self, route: Route, visits: list[Visit]) -> Iterator[Step]:
        for planned in route.plan:
            taken = [
                (each, ScreenSample(each.before, visit.sample.bindings, visit.steps[:n]))
                for visit in visits
                for n, each in enumerate(visit.steps)
                if each.step.id == planned.step.id and set(each.planned.targets) <= set(planned.targets)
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
            parts = {
                "id": f"again_{step.id}"[:76],
                "screen": self.compiler.name(Screen(shows=shows)),
                "expect": None,
            }
            yield self.compiler.unique(step.model_copy(update=parts))


def _frame_of(draft: ReadBack, visit: Visit) -> str:
    if draft.rows:
        return draft.rows.scope.frame
    frames = sorted(draft.frames)
    loaded = [name for taken in reversed(visit.steps) for name in taken.step.loads]
    return next(iter([*frames, *loaded]), "top")


def unreliable() -> Stop:
    return Stop("no_read_back", "a screen that differs because of the write", "one that may not")
