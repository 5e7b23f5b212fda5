"""Sharing a batch's rows among workers, and writing their results in the order of the rows."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, field

from corebank_agent.batch.limits import HaltReason, RowLimits
from corebank_agent.batch.progress import SavedProgress
from corebank_agent.batch.results import WriteResult
from corebank_agent.batch.rows import Row
from corebank_agent.errors import CorebankError
from corebank_agent.evidence.ledger import new_run_id
from corebank_agent.replay.result import Error, Result, Status

# A row, its result, and whether it was run in this call.
OnResult = Callable[[Row, Result, bool], None]


@dataclass
class Summary:
    statuses: Counter[Status] = field(default_factory=Counter)
    not_run: int = 0
    earlier: int = 0
    unknown: int = 0
    halt: HaltReason | None = None

    @property
    def exit_code(self) -> int:
        seen = {*self.statuses, self.halt.status if self.halt else None}
        return 1 if "failed" in seen else 2 if "needs_human" in seen else 0


@dataclass
class RowScheduler:
    """`recall` finds the result of a row's earlier write. `read_back` tries to settle an unknown effect."""

    rows: Sequence[Row]
    capability: str
    run_row: Callable[[Row], Awaitable[Result]]
    progress: SavedProgress
    write: WriteResult
    limits: RowLimits
    report: OnResult
    recall: Callable[[Row], Result | None]
    read_back: Callable[[Result], Awaitable[Result]] | None = None
    summary: Summary = field(default_factory=Summary)
    _waiting: dict[int, Result] = field(default_factory=dict)
    _written: int = 0
    _fault: CorebankError | None = None

    async def run_all(self, workers: int) -> Summary:
        pending = self._pending()
        await asyncio.gather(*(self._work(pending) for _ in range(workers)))
        if self._fault:
            raise self._fault
        return self.summary

    async def _work(self, pending: Iterator[tuple[int, str]]) -> None:
        try:
            for place, name in pending:
                await self._run_row(place, name)
        except CorebankError as fault:
            self._fault = self._fault or fault
            self.limits.halt_for(HaltReason(fault.message, "failed"))

    async def _run_row(self, place: int, name: str) -> None:
        row = self.rows[place]
        earlier = self.recall(row)
        if earlier and earlier.effect == "unknown" and self.read_back:
            earlier = await self.read_back(earlier)
        if earlier or not await self.limits.wait_to_start():
            self._skip(place, earlier)
            return
        result = await self.run_row(row)
        if result.error is None:
            self.progress.put(name, result)
        self._count(place, result, ran=True)
        self.limits.record(result)

    def _pending(self) -> Iterator[tuple[int, str]]:
        """The rows still to run. Each is named by its inputs, so a list may be reordered between calls."""
        repeats: Counter[str] = Counter()
        for place, row in enumerate(self.rows):
            if self._fault:
                return
            if row.fault:
                self._count(place, self._result_without_run("failed", row.fault.code, row.fault.message))
                continue
            asked = self.progress.vault.digest([row.inputs, row.key])[:32]
            repeats[asked] += 1
            name = f"{asked}.{repeats[asked]}"
            if earlier := self.progress.get(name):
                self._skip(place, earlier)
            else:
                yield place, name

    def _result_without_run(self, status: Status, code: str, message: str) -> Result:
        error = Error(code=code, message=message)
        return Result(status=status, capability=self.capability, run_id=new_run_id("rep"), error=error)

    def _skip(self, place: int, earlier: Result | None) -> None:
        if earlier:
            self.summary.earlier += 1
            self._count(place, earlier)
            return
        halt = self.summary.halt = self.limits.halt
        assert halt is not None
        self.summary.not_run += 1
        message = f"The batch halted before this row: {halt.reason}."
        self._write_in_order(place, self._result_without_run(halt.status, "not_run", message))

    def _count(self, place: int, result: Result, *, ran: bool = False) -> None:
        self.summary.statuses[result.status] += 1
        self.summary.unknown += result.effect == "unknown"
        self._write_in_order(place, result)
        self.report(self.rows[place], result, ran)

    def _write_in_order(self, place: int, result: Result) -> None:
        self._waiting[place] = result
        while self._written in self._waiting:
            self.write(self.rows[self._written], self._waiting.pop(self._written))
            self._written += 1
