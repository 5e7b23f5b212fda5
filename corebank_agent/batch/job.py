"""One list, from its file to its results file."""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from corebank_agent.batch.limits import SAME_STOP_AFTER, Brake
from corebank_agent.batch.progress import Progress
from corebank_agent.batch.results import check_destination, open_results
from corebank_agent.batch.rows import Row, Rows, Wanted, read_rows
from corebank_agent.batch.runner import Report, Runner, Tally
from corebank_agent.capability.catalog import Catalog, is_path
from corebank_agent.capability.deployment import load_deployment
from corebank_agent.control.supervisor import Supervisor
from corebank_agent.errors import CorebankError
from corebank_agent.evidence.vault import Vault
from corebank_agent.replay.request import Request
from corebank_agent.replay.result import Error, Result
from corebank_agent.settings import Settings
from corebank_agent.surfaces.launch import new_launcher


@dataclass(frozen=True, kw_only=True)
class Options:
    """`source` is None for standard input."""

    source: Path | None
    out: Path
    workers: int = 1
    rate: float | None = None
    halt_after: int = SAME_STOP_AFTER
    restart: bool = False
    headers: dict[str, str] = field(default_factory=dict)
    sheet: str | None = None
    encoding: str | None = None


class Job:
    """Making one reads and checks the whole list. Nothing runs, and nothing is written, until `run`."""

    def __init__(self, settings: Settings, request: Request, options: Options) -> None:
        self._settings = settings
        self._options = options
        check_destination(options.out, options.source)
        self.capability = Catalog(settings).get(request.capability)
        self._deployment = load_deployment(settings, request.deployment, request.base_url)
        # A version that is sealed or approved while the list runs must not take over halfway.
        pinned = request.capability if is_path(request.capability) else self.capability.ref
        self._request = replace(request, capability=pinned)
        self.list = self._read()
        rates = [rate for rate in (options.rate, self._deployment.rate_per_minute) if rate]
        self.brake = Brake(min(rates, default=None), options.halt_after)
        self.workers = min(
            options.workers, self._deployment.concurrency if request.deployment else sys.maxsize
        )

    def _read(self) -> Rows:
        options, capability = self._options, self.capability
        wanted = Wanted(
            capability.inputs, capability.writes, options.headers, options.sheet, options.encoding
        )
        if options.source is None:
            return read_rows(sys.stdin.buffer, wanted)
        try:
            with options.source.open("rb") as file:
                return read_rows(file, wanted)
        except OSError as error:
            raise CorebankError(
                "list_unreadable", f"Cannot read {options.source}: {error.strerror}."
            ) from None

    async def run(self, supervisor: Supervisor, report: Report) -> Tally:
        from corebank_agent.replay.replayer import Replayer  # a list that is refused need not wait for this

        options, finished = self._options, False
        where = self._deployment.scope, self._deployment.base_url
        identity = [self.capability.content_hash, *where, str(options.out.resolve()), self._request.dry_run]
        progress = Progress(self._settings.state_dir / "lists", Vault(self._settings), identity)
        try:
            if options.restart:
                progress.clear()
            recall = self._recall()
            async with Replayer(self._settings, new_launcher(self._settings), self.workers) as replayer:
                with open_results(options.out, self.list.header, list(self.capability.outputs)) as write:
                    tally = await Runner(
                        rows=self.list.rows,
                        capability=self.capability.ref,
                        run=lambda row: replayer.run(self._request_for(row), supervisor),
                        recall=recall,
                        read_back=replayer.read_back,
                        progress=progress,
                        brake=self.brake,
                        write=write,
                        report=report,
                    ).go(self.workers)
                finished = not tally.not_run
            return tally
        finally:
            progress.close(finished=finished)

    def _request_for(self, row: Row) -> Request:
        return replace(self._request, inputs=row.inputs, idempotency_key=row.key)

    def _recall(self) -> Callable[[Row], Result | None]:
        """A row that was written earlier takes no turn, and is never reported as not run."""
        if not self.capability.writes or self._request.dry_run:
            return lambda _: None

        from corebank_agent.control.journal import Journal  # SQLAlchemy is slow to import

        journal = Journal(self._settings)

        def recall(row: Row) -> Result | None:
            entry = journal.recall(self._deployment.scope, self.capability.id, row.key or "", row.inputs)
            if entry is None or entry.result:
                return Result.model_validate(entry.result) if entry else None
            message = (
                "An earlier run of this key has not reported on its write, which will not be sent again. "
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
