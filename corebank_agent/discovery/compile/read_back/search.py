"""Searches the application for a screen that shows everything that the write set."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace

from corebank_agent.capability.catalog import Catalog
from corebank_agent.capability.schema import ReadBack
from corebank_agent.discovery.compile.compiler import Compiler
from corebank_agent.discovery.compile.read_back import changes, routes
from corebank_agent.discovery.compile.read_back.builder import ReadBackBuilder, Visit, unreliable
from corebank_agent.discovery.compile.read_back.changes import Constant, Item, WrittenValues
from corebank_agent.discovery.compile.read_back.routes import Route
from corebank_agent.discovery.explore.loop import Loop, Planner, Stuck
from corebank_agent.discovery.sample import ScreenSample
from corebank_agent.discovery.trail import Trail, placed, sign_on_length, without_detours
from corebank_agent.errors import Stop, code_info
from corebank_agent.replay.read_back import address
from corebank_agent.screen import read_back
from corebank_agent.screen.conditions import inputs_of
from corebank_agent.screen.entered_rows import with_totals
from corebank_agent.screen.grids import Grid
from corebank_agent.screen.places import grids
from corebank_agent.screen.snapshot import Snapshot
from corebank_agent.screen.templates import Bindings, inputs_in
from corebank_agent.surface.gestures import Gesture

MOST_MOVES, MOST_SECONDS = 60, 60.0
DEEPEST = 2  # links or searches beyond a screen that the walk passed
MOST_BORROWED = 4
MOST_PAGES = 20

Draft = tuple[ReadBack, Grid | None]


@dataclass(frozen=True)
class SearchResult:
    """`verifies` is True if the discovery's own write was seen to change that screen."""

    read_back: ReadBack | None = None
    verifies: bool = False
    lacks: str = ""

    def lacking(self) -> str:
        nearest = f": the best screen that was tried does not show {self.lacks}" if self.lacks else ""
        return f"No read-back was found{nearest}. Say where the write shows with `read_back` in the task."

    def warning(self, confirmed: bool, run_id: str) -> str | None:
        if self.read_back is None:
            then = (
                "A write whose confirmation is lost will wait for a person."
                if confirmed
                else "The application gives no confirmation either, so this write can never be verified: "
                "each run will end with an unknown effect."
            )
            return f"{self.lacking()} {then}"
        if confirmed or self.verifies:
            return None
        return (
            "The read-back's screen was not seen to change, so the effect of this discovery "
            f"is unknown. Settle it with `corebank reconcile {run_id} --effect`."
        )


@dataclass
class ReadBackSearch:
    """`examples` are the `check_with` inputs, with which nothing was written."""

    loop: Loop
    compiler: Compiler
    examples: list[Bindings]
    _moves: int = 0
    _lacking: list[set[Item]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.recorder, self.task, self.trail = self.loop.recorder, self.loop.task, self.compiler.trail
        self.bindings = self.recorder.bindings
        self.written = WrittenValues(self.trail, with_totals(self.bindings), self.compiler.hides)
        self.builder = ReadBackBuilder(self.compiler, self.written, self.bindings)
        self.signed_on = sign_on_length(self.trail)

    async def run(self, planner: Planner) -> SearchResult:
        """Try the task's named capability, the visited screens, nearby links, and last the planner."""
        passed = [(route, await self._visit(route)) for route in self._visited_routes()]
        for route, visit in passed:
            if route.before and visit:
                self.written.note_presets(route.before, visit.snapshot)
        named = routes.named(self.task, Catalog(self.loop.settings), self.bindings)
        if named and (found := await self._try(named, await self._visit(named))):
            return found
        for route, visit in passed:
            if found := await self._try(route, visit):
                return found
        if found := await self._explore(passed) or await self._follow_task_hint(planner):
            return found
        least = min(self._lacking, key=len, default=set())
        names = sorted(f'"{each.text}"' if isinstance(each, Constant) else each for each in least)
        return SearchResult(lacks=", ".join(names))

    def _visited_routes(self) -> Iterator[Route]:
        """Routes to the write's form and to each screen before it. None half fills a form."""
        plan = self.compiler.plan
        for end in range(self.written.form, self.signed_on - 1, -1):
            at_an_end = end in (self.written.form, self.signed_on)
            if at_an_end or plan[end - 1].step.action.type in ("click", "double_click", "press"):
                steps = tuple(each for each in plan[self.signed_on : end] if not each.output)
                yield Route(steps, before=self.trail[end].before)

    def _borrowed_routes(self) -> list[Route]:
        """The routes of this home's look-ups that have the same id prefix and secrets."""
        latest = {
            entry.id: entry.capability
            for entry in Catalog(self.loop.settings).entries()
            if entry.capability and entry.id.partition(".")[0] == self.task.id.partition(".")[0]
        }
        readers = [each for each in latest.values() if each.inputs and each.secrets == self.task.secrets]
        readers.sort(key=lambda each: not any(spec.type == "table" for spec in each.outputs.values()))
        borrowed = (routes.borrowed(each, {}, self.task, self.bindings) for each in readers)
        return [route for route in borrowed if route][:MOST_BORROWED]

    async def _explore(self, passed: list[tuple[Route, Visit | None]]) -> SearchResult | None:
        self._moves, deadline, tried = 0, time.monotonic() + MOST_SECONDS, set[object]()
        queue = deque(
            each for route, visit in passed if visit for each in self._next_routes(route, visit, tried)
        )
        base_url = self.recorder.guarded.session.deployment.base_url
        for link in routes.list_links(self.trail[-1].after, self.task, self.trail, self.bindings):
            href = link.extra["href"]
            if href not in tried and (start := routes.address_of(link, base_url, self.bindings)):
                tried.add(href)
                queue.append(Route(start=start, depth=1))
        readers = self._borrowed_routes()
        while (queue or readers) and self._moves < MOST_MOVES and time.monotonic() < deadline:
            route = queue.popleft() if queue else readers.pop(0)
            visit = await self._visit(route)
            if found := await self._try(route, visit):
                return found
            if visit and route.depth < DEEPEST:
                queue += self._next_routes(route, visit, tried)
        return None

    def _next_routes(self, route: Route, visit: Visit, tried: set[object]) -> Iterator[Route]:
        for link in routes.list_links(visit.snapshot, self.task, self.trail, self.bindings):
            href = link.extra["href"]
            if href not in tried and (click := routes.click(link, visit.snapshot, self.bindings)):
                tried.add(href)
                yield route.then(click)
        for typing, send in routes.look_ups(visit.snapshot, self.trail, self.bindings):
            # A search box that every screen has is used from the first.
            at_home = self.recorder.finds(typing, self.trail[self.signed_on].before)
            if (key := typing.targets[0].model_dump_json()) not in tried:
                tried.add(key)
                yield (Route() if at_home else route).then(typing, send)

    async def _follow_task_hint(self, planner: Planner) -> SearchResult | None:
        loop, recorder, task, written = self.loop, self.recorder, self.task, self.written
        if not isinstance(task.read_back, str):
            return None

        def is_done(trail: Trail) -> str | None:
            route = Route(tuple(each.planned for each in trail[self.signed_on :]))
            if trail and any(self._drafts(route, trail[-1].after)):
                return None
            return f"no one record or row on this screen shows all of {', '.join(sorted(written.inputs))}."

        recorder.task = hint = task.replace(goal=task.read_back, writes=False, outputs={}, read_back=None)
        again = Loop(
            recorder,
            hint,
            settings=loop.settings,
            ranker=loop.ranker,
            say=loop.say,
            decisions=loop.decisions,
            is_done=is_done,
        )
        try:
            await again.begin(self.trail[: self.signed_on])
            trail = without_detours(await again.run(planner))
        except Stuck:
            return None
        finally:
            recorder.task = task
        route = Route(tuple(each.planned for each in trail[self.signed_on :]))
        return await self._try(route, await self._visit(route))

    async def _visit(self, route: Route, bindings: Bindings | None = None) -> Visit | None:
        """Follow a route. Return None if it fails with these inputs."""
        recorder, guarded = self.recorder, self.recorder.guarded
        sign_on = self.compiler.plan[: self.signed_on]
        recorder.bind(bindings or self.bindings)
        self._moves += 1 + len(route.plan)
        try:
            behind, _ = await recorder.restart(sign_on)
            trail = list(behind)
            for planned in sign_on[len(behind) :]:
                trail.append(await recorder.take(planned, trail))
            if route.start:
                url = address(route.start, guarded.session.deployment.base_url, recorder.bindings)
                await guarded.act(Gesture("go", "read_back", text=url), guarded.lease.ticket)
            for planned in route.plan:
                lacking = not planned.inputs <= set(recorder.bindings.inputs)
                if not lacking and (
                    not planned.step.conditional or recorder.finds(planned, await recorder.look())
                ):
                    trail.append(await recorder.take(planned, trail))
            sample = ScreenSample(await recorder.look(), recorder.bindings, trail)
            return Visit(sample, tuple(trail[self.signed_on :]))
        except Stop as stop:
            if code_info(stop.code).ends_discovery:
                raise
            return None
        finally:
            recorder.bind(self.bindings)

    def _drafts(self, route: Route, snapshot: Snapshot) -> Iterator[Draft]:
        """Yield each read-back by which this screen shows all the write's inputs and constants."""
        written, blank = self.written, ReadBack(steps=[], screen="written")
        changed = written.changed(route.before, snapshot) if route.before else set()
        tied = inputs_of(*self.builder.identity_checks(route, [ScreenSample(snapshot, self.bindings, ())]))
        # An input that only leads the way to the record is not something written.
        keys = route.inputs - (written.inputs - tied)
        wanted: set[Item] = {*(placed(self.trail) - keys), *written.constants, *changed}
        values = changes.values(snapshot, written, wanted - route.inputs)
        texts = changes.texts(snapshot, written, wanted - values.keys() - route.inputs)
        checks = list(dict.fromkeys(check for each in values.values() for check in each))
        unlabelled = wanted - values.keys() - texts.keys()
        self._lacking.append(
            unlabelled - changes.most_in_one_row(snapshot, written, unlabelled) or unlabelled
        )
        if wanted and wanted == values.keys():
            yield blank.replace(values=checks), None
        everything = wanted | written.inputs
        for needed in (wanted - changed, wanted - values.keys()):
            rest = [check for item in wanted - needed for check in values.get(item, ())]
            if wanted - needed <= values.keys() and (needed or written.inputs):
                for change, grid in changes.gains(snapshot, written, everything, needed or {*written.inputs}):
                    yield blank.replace(rows=change, values=list(dict.fromkeys(rest))), grid
        if texts and wanted == values.keys() | texts.keys():
            yield blank.replace(values=checks, texts=[*dict.fromkeys(texts.values())]), None
        if route.before and not (written.inputs - route.inputs or written.constants):
            for change, grid in changes.losses(route.before, self.bindings):
                named = {name for cell in change.loses for name in inputs_in(cell.shows)}
                if placed(self.trail) <= route.inputs | named:
                    yield blank.replace(rows=change), grid
            if route.inputs and placed(self.trail) <= route.inputs:
                yield blank.replace(gone=True), None

    async def _try(self, route: Route, visit: Visit | None) -> SearchResult | None:
        if visit is None:
            return None
        drafts = list(self._drafts(route, visit.snapshot))
        others: list[Visit] | None = None
        for draft, grid in drafts or await self._last_page(route, visit):
            with suppress(Stop):
                verifies = self._differs(draft, route, visit, grid)
                if others is None:
                    visits = [await self._visit(route, each) for each in self.examples]
                    if None in visits:
                        return None
                    others = [each for each in visits if each]
                return SearchResult(self.builder.build(draft, grid, route, visit, others), verifies)
        return None

    async def _last_page(self, route: Route, visit: Visit) -> list[Draft]:
        """A list that is oldest first has the new row on its last page."""
        snapshot, drafts = visit.snapshot, list[Draft]()
        lists = (grid for frame in snapshot.frames for grid in grids(frame))
        first = next(filter(routes.pagers, lists), None)
        if first is None or not route.inputs:
            return []
        turn = routes.click(routes.pagers(first)[0], snapshot, self.bindings)
        if turn is None or snapshot is not self.recorder.guarded.session.current():
            return []
        with suppress(Stop):
            for _ in range(MOST_PAGES - 1):
                if drafts or not self.recorder.finds(turn, snapshot):
                    break
                self._moves += 1
                snapshot = (await self.recorder.take(turn, visit.sample.earlier)).after
                drafts = [
                    (draft.replace(rows=rows.replace(newest_first=False)), first)
                    for draft, _ in self._drafts(replace(route, before=None), snapshot)
                    if (rows := draft.rows)
                ]
        return drafts

    def _differs(self, draft: ReadBack, route: Route, visit: Visit, grid: Grid | None) -> bool:
        """Whether the screen was seen to change with the write. Raises `Stop` if it stayed the same."""
        if draft.gone:
            return True  # what the screen now says instead is looked for when it is sealed
        before, after = self.builder.seen(draft, route.before), self.builder.seen(draft, visit.snapshot)
        if draft.rows and draft.rows.loses and after is None:
            return True
        if after is None:
            raise unreliable()
        paged = draft.rows and not draft.rows.newest_first and grid and routes.pagers(grid)
        if before is None or (paged and draft.rows and draft.rows.gains):
            return False
        found = read_back.compare(draft, self.task.outputs, before, after, self.bindings)
        # An example that is discovered a second time finds its own values there already.
        if not found.verified and (draft.rows or draft.texts or not self.written.edits):
            raise unreliable()
        return found.verified and not paged
