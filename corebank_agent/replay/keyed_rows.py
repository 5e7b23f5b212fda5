"""Brings a step's row onto the screen, and allows "no such row" only after the whole list was searched."""

from __future__ import annotations

from collections.abc import Callable, Collection
from contextlib import suppress

from corebank_agent.capability.schema import Capability, NoRowCheck, Screen, Step
from corebank_agent.errors import Stop
from corebank_agent.replay.paging.search import SearchResult, WantedRow, on_every_page
from corebank_agent.replay.paging.visible_rows import incomplete
from corebank_agent.replay.step_runner import StepRunner
from corebank_agent.screen.conditions import mismatch
from corebank_agent.screen.snapshot import Snapshot

MOST_SEARCHES = 3


class _Unsearched(Exception):
    def __init__(self, check: NoRowCheck, screen: str) -> None:
        self.check, self.screen = check, screen


class KeyedRows:
    def __init__(self, capability: Capability, runner: StepRunner) -> None:
        self._screens, self._runner = capability.screens, runner

    async def reach(self, step: Step, screens: Collection[str] = ()) -> SearchResult | None:
        """Go to the page that has the step's row. `screens` are others that may show the list."""
        wanted = WantedRow.by(getattr(step.action, "target", None))
        return await self._search(step, wanted, [step.screen, *screens]) if wanted else None

    def check_searched(self, screen: str, snapshot: Snapshot) -> None:
        """Call before giving an outcome. A page without the row proves nothing about the other pages."""
        for check in self._no_rows(screen):
            wanted, last = self._runner.last_search or (None, None)
            searched = last and not last.found and last.snapshot is snapshot
            if not (searched and wanted and wanted.column == check.no_row):
                raise _Unsearched(check, screen)

    async def judge_on_its_page(
        self, step: Step, following: Step | None, outcomes: Collection[str], judge: Callable[[Snapshot], None]
    ) -> None:
        """Check where `step` led, on the page that has the next step's row, or else on the last page."""
        lacking = [each for each in outcomes if self._no_rows(each)]
        pages_on = following is not None and not following.conditional and step.risk != "irreversible"
        searched = await self.reach(following, lacking) if following and pages_on else None
        attempts = 0
        while True:
            try:
                if searched and not searched.found:
                    with suppress(Stop):
                        judge(searched.snapshot)
                await self._runner.see(judge)
                return
            except _Unsearched as unsearched:
                wanted = WantedRow.lacking(unsearched.check)
                searched = await self._search(following or step, wanted, [unsearched.screen])
                attempts += 1
                if attempts > MOST_SEARCHES:
                    still = "a list that holds still while it is searched"
                    raise incomplete(still, "one that changes") from None

    def _no_rows(self, screen: str) -> list[NoRowCheck]:
        shows = self._screens[screen].shows
        return [check for check in shows if isinstance(check, NoRowCheck)]

    async def _search(self, step: Step, wanted: WantedRow, names: list[str | None]) -> SearchResult | None:
        runner, bindings = self._runner, self._runner.bindings
        _, snapshot = await runner.see(lambda _: None)
        if earlier := runner.searched(wanted, snapshot):
            return earlier
        screens = [self._screens.get(name or "", Screen()) for name in names]
        # Nothing is pressed on a screen that the capability does not know.
        known = next((each for each in screens if self._shows(each, snapshot)), None)
        if known is None:
            return None
        lasting = on_every_page(known)
        return await runner.find_row(step, wanted, snapshot, lambda page: mismatch(lasting, page, bindings))

    def _shows(self, screen: Screen, snapshot: Snapshot) -> bool:
        is_outcome = any(isinstance(check, NoRowCheck) for check in screen.shows)
        return not mismatch(screen if is_outcome else on_every_page(screen), snapshot, self._runner.bindings)
