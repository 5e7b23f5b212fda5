"""A batch: one capability run for each row of a list, from the list's file to the results file."""

from __future__ import annotations

import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from corebank_agent.batch.limits import RowLimits
from corebank_agent.batch.progress import SavedProgress
from corebank_agent.batch.results import check_destination, open_results
from corebank_agent.batch.rows import ListSpec, ParsedList, Row, read_rows
from corebank_agent.batch.scheduler import OnResult, RowScheduler, Summary
from corebank_agent.capability.catalog import Catalog, is_path
from corebank_agent.capability.contract import Contract
from corebank_agent.capability.deployment import load_deployment
from corebank_agent.control.supervisor import Supervisor
from corebank_agent.errors import failing_as
from corebank_agent.replay.replayer import Replayer
from corebank_agent.replay.request import Request
from corebank_agent.replay.result import Error, Result
from corebank_agent.settings import Settings
from corebank_agent.surface.protocol import Launcher
from corebank_agent.vault import Vault


@dataclass(frozen=True, kw_only=True)
class BatchOptions:
    """`source` is None for standard input."""

    source: Path | None
    out: Path
    workers: int
    rate: float | None
    halt_after: int
    restart: bool
    headers: dict[str, str]
    sheet: str | None
    encoding: str | None


@dataclass(frozen=True)
class Runner:
    run: Callable[[Request], Awaitable[Result]]
    read_back: Callable[[Result], Awaitable[Result]] | None = None


class BatchJob:
    """The constructor reads and checks the whole list. Nothing runs or is written until `run`."""

    def __init__(self, settings: Settings, request: Request, options: BatchOptions) -> None:
        self._settings = settings
        self._options = options
        check_destination(options.out, options.source)
        self.capability = self._find(request.capability)
        self._deployment = load_deployment(settings, request.deployment, request.base_url)
        # A version that is sealed or approved while the list runs must not take over halfway.
        pinned = request.capability if is_path(request.capability) else self.capability.ref
        self._request = replace(request, capability=pinned)
        self.list = self._read()
        rates = [rate for rate in (options.rate, self._deployment.rate_per_minute) if rate]
        self.limits = RowLimits(min(rates, default=None), options.halt_after)
        most = self._deployment.concurrency if request.deployment else options.workers
        self._workers = min(options.workers, most)

    def _find(self, ref: str) -> Contract:
        return Catalog(self._settings).get(ref)

    @asynccontextmanager
    async def _runner(self, launcher: Launcher, supervisor: Supervisor) -> AsyncIterator[Runner]:
        async with Replayer(self._settings, launcher, self._workers) as replayer:
            yield Runner(lambda request: replayer.run(request, supervisor), replayer.read_back)

    def _read(self) -> ParsedList:
        options, inputs = self._options, self.capability.inputs
        wanted = ListSpec(inputs, self.capability.writes, options.headers, options.sheet, options.encoding)
        if options.source is None:
            return read_rows(sys.stdin.buffer, wanted)
        with (
            failing_as("list_unreadable", f"Cannot read {options.source}"),
            options.source.open("rb") as file,
        ):
            return read_rows(file, wanted)

    async def run(self, launcher: Launcher, supervisor: Supervisor, report: OnResult) -> Summary:
        options, finished = self._options, False
        where = self._deployment.scope, self._deployment.base_url
        identity = [self.capability.content_hash, *where, str(options.out.resolve()), self._request.dry_run]
        progress = SavedProgress(self._settings.state_dir / "lists", Vault(self._settings), identity)
        try:
            if options.restart:
                progress.clear()
            recall = self._recall()
            async with self._runner(launcher, supervisor) as runner:
                with open_results(options.out, self.list.header, list(self.capability.outputs)) as write:
                    summary = await RowScheduler(
                        rows=self.list.rows,
                        capability=self.capability.ref,
                        run_row=lambda row: runner.run(self._request_for(row)),
                        recall=recall,
                        read_back=runner.read_back,
                        progress=progress,
                        limits=self.limits,
                        write=write,
                        report=report,
                    ).run_all(self._workers)
                finished = not summary.not_run
            return summary
        finally:
            progress.close(finished=finished)

    def _request_for(self, row: Row) -> Request:
        return replace(self._request, inputs=row.inputs, idempotency_key=row.key)

    def _recall(self) -> Callable[[Row], Result | None]:
        """Look up a row's earlier write, so that the row is neither rate-limited nor reported as not run."""
        if not self.capability.writes or self._request.dry_run:
            return lambda _: None

        from corebank_agent.control.journal import Journal  # SQLAlchemy is slow to import

        journal = Journal(self._settings)

        def recall(row: Row) -> Result | None:
            entry = journal.recall(self._deployment.scope, self.capability.id, row.key or "", row.inputs)
            if entry is None or entry.result:
                return Result.model_validate(entry.result) if entry else None
            message = (
                "A run with this key did not see the result of its write. It will not be sent again. "
                f"Settle it with: corebank reconcile {entry.run_id}"
            )
            return Result(
                status="needs_human",
                capability=self.capability.ref,
                run_id=entry.run_id,
                error=Error(code="effect_unknown", message=message, step=entry.step),
                effect="unknown",
            )

        return recall
