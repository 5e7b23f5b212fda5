"""Share the rows among workers, and write each result in its row's place."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, field

from corebank_agent.batch.limits import Brake, Halt
from corebank_agent.batch.progress import Progress
from corebank_agent.batch.results import Write
from corebank_agent.batch.rows import Row
from corebank_agent.errors import CorebankError
from corebank_agent.evidence.ledger import new_run_id
from corebank_agent.replay.result import Error, Result, Status

# A row, its result, and whether that took a run.
Report = Callable[[Row, Result, bool], None]


@dataclass
class Tally:
    statuses: Counter[Status] = field(default_factory=Counter)
    not_run: int = 0
    earlier: int = 0
    unknown: int = 0
    halt: Halt | None = None

    @property
    def exit_code(self) -> int:
        seen = {*self.statuses, self.halt.status if self.halt else None}
        return 1 if "failed" in seen else 2 if "needs_human" in seen else 0


@dataclass
class Runner:
    """`recall` gives the result of a row whose write was made before this call. `read_back` may settle it."""

    rows: Sequence[Row]
    capability: str
    run: Callable[[Row], Awaitable[Result]]
    progress: Progress
    write: Write
    brake: Brake
    report: Report
    recall: Callable[[Row], Result | None]
    read_back: Callable[[Result], Awaitable[Result]] | None = None
    tally: Tally = field(default_factory=Tally)
    _waiting: dict[int, Result] = field(default_factory=dict)
    _written: int = 0
    _fault: CorebankError | None = None

    async def go(self, workers: int) -> Tally:
        pending = self._pending()
        await asyncio.gather(*(self._work(pending) for _ in range(workers)))
        if self._fault:
            raise self._fault
        return self.tally

    async def _work(self, pending: Iterator[tuple[int, str]]) -> None:
        try:
            for place, name in pending:
                await self._attempt(place, name)
        except CorebankError as fault:
            self._fault = self._fault or fault
            self.brake.pull(Halt(fault.message, "failed"))

    async def _attempt(self, place: int, name: str) -> None:
        row = self.rows[place]
        earlier = self.recall(row)
        if earlier and earlier.effect == "unknown" and self.read_back:
            earlier = await self.read_back(earlier)
        if earlier or not await self.brake.turn():
            self._skip(place, earlier)
            return
        result = await self.run(row)
        if result.error is None:
            self.progress.put(name, result)
        self._settle(place, result, ran=True)
        self.brake.saw(result)

    def _pending(self) -> Iterator[tuple[int, str]]:
        """A row is known by what it asks, not by its place, so a list may be reordered between attempts."""
        repeats: Counter[str] = Counter()
        for place, row in enumerate(self.rows):
            if self._fault:
                return
            if row.fault:
                self._settle(place, self._unrun("failed", row.fault.code, row.fault.message))
                continue
            asked = self.progress.vault.digest([row.inputs, row.key])[:32]
            repeats[asked] += 1
            name = f"{asked}.{repeats[asked]}"
            if earlier := self.progress.get(name):
                self._skip(place, earlier)
            else:
                yield place, name

    def _unrun(self, status: Status, code: str, message: str) -> Result:
        error = Error(code=code, message=message)
        return Result(status=status, capability=self.capability, run_id=new_run_id("rep"), error=error)

    def _skip(self, place: int, earlier: Result | None) -> None:
        if earlier:
            self.tally.earlier += 1
            self._settle(place, earlier)
            return
        halt = self.tally.halt = self.brake.halt
        assert halt is not None
        self.tally.not_run += 1
        self._place(place, self._unrun(halt.status, "not_run", f"The list halted first: {halt.reason}."))

    def _settle(self, place: int, result: Result, *, ran: bool = False) -> None:
        self.tally.statuses[result.status] += 1
        self.tally.unknown += result.effect == "unknown"
        self._place(place, result)
        self.report(self.rows[place], result, ran)

    def _place(self, place: int, result: Result) -> None:
        self._waiting[place] = result
        while self._written in self._waiting:
            self.write(self.rows[self._written], self._waiting.pop(self._written))
            self._written += 1
