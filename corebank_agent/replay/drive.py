"""Takes a run through its sessions: one for its steps, and a fresh one if its write must be read back."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from corebank_agent.capability.deployment import Deployment
from corebank_agent.capability.schema import Capability
from corebank_agent.control.consent import WouldSend
from corebank_agent.control.guarded_session import GuardedSession
from corebank_agent.control.run_context import RunContext
from corebank_agent.control.supervisor import Supervisor
from corebank_agent.errors import CorebankError, Stop
from corebank_agent.replay import read_back
from corebank_agent.replay.capability_runner import CapabilityRunner
from corebank_agent.replay.pool import Pool
from corebank_agent.replay.read_back import Comparison, Overlapping
from corebank_agent.replay.result import BusinessOutcome, Result
from corebank_agent.replay.run import Run
from corebank_agent.replay.step_runner import Negative, StepRunner
from corebank_agent.screen.read_back import Finding

if TYPE_CHECKING:
    from corebank_agent.control.journal import Entry


@dataclass
class Drive:
    run: Run
    capability: Capability
    deployment: Deployment
    context: RunContext
    pool: Pool
    downloads: Path
    others: Callable[[], list[Capability]]
    overlapping: Overlapping

    def __post_init__(self) -> None:
        self._comparison = Comparison(self.capability, self.context.bindings, self.overlapping)
        self._outputs: dict[str, Any] = {}

    async def to_its_end(self) -> Result:
        """Raises `Stop` or `CorebankError`, unless the read-back shows that the write was made after all."""
        run = self.run
        try:
            return await self._take_the_steps()
        except Exception as cause:  # whatever ended the run, its write is still to be settled
            latest = run.writes.own[-1] if run.writes and run.writes.own else None
            if not (run.writes and latest and latest.effect == "unknown"):
                raise
            if not self._comparison.can_prove(latest.step, unasked=True):
                raise
            try:
                finding = await self._read_back()
            except (Stop, CorebankError) as failure:
                finding = Finding(False, failure.found if isinstance(failure, Stop) else failure.message)
            if not finding.verified:
                run.warnings.append(run.redactor.text(read_back.unproven(finding.found)))
                raise
            code = cause.code if isinstance(cause, Stop | CorebankError) else type(cause).__name__
            run.writes.settle("verified", read_back.VERIFIED_BY)
            told = f"The run stopped after its write ({code}). The read-back then found {finding.found}."
            return self._success({**self._outputs, **finding.outputs}, told)

    async def settle(self, entry: Entry) -> Result:
        """Only read back an earlier run's write. Raises `Stop` unless that shows it."""
        self._comparison.recall(entry.note)
        finding = await self._read_back()
        if not finding.verified:
            raise read_back.stop_for(finding)
        return self._success(dict(finding.outputs))

    @asynccontextmanager
    async def _session(self, context: RunContext) -> AsyncIterator[CapabilityRunner]:
        assert self.run.ledger is not None
        async with self.pool.session(
            self.capability, self.deployment, context.policy.allowed_origins
        ) as warm:
            guarded = GuardedSession(warm.session, self.run.ledger, context)
            runner = StepRunner(self.capability, guarded, self.downloads, self.others)
            yield CapabilityRunner(runner, warm, self.run.request.screenshots, self._comparison)

    async def _read_back(self) -> Finding:
        """The session that sent the write is closed by now, so its page cannot still act."""
        async with self._session(replace(self.context, supervisor=Supervisor(), writes=False)) as executor:
            finding = await executor.read_back(self._outputs)
            executor.warm.reusable = executor.warm.home is not None
            return finding

    async def _take_the_steps(self) -> Result:
        run, capability, supervisor = self.run, self.capability, self.context.supervisor
        async with self._session(self.context) as executor:
            runner, guarded, warm = executor.runner, executor.guarded, executor.warm
            run.rungs, run.writes, self._outputs = runner.rungs, guarded.writes, runner.outputs
            await supervisor.started(guarded)
            try:
                await executor.run()
            except Negative as negative:
                if guarded.wrote and capability.outcomes[negative.code].after_write:
                    guarded.writes.settle("refused")
                if any(each.effect == "unknown" for each in guarded.writes.own):
                    raise Stop(
                        "effect_unconfirmed", "the result of the write", f"the outcome {negative.code}"
                    ) from None
                warm.reusable = warm.home is not None
                outcome = BusinessOutcome(code=negative.code, data=dict(runner.bindings.inputs))
                return run.result("business_outcome", outcome=outcome)
            except WouldSend as would:
                approval = would.approval
                sends = next(step.sends for step in capability.steps if step.id == approval.step)
                told = {"action": approval.action, "shown": approval.shown, "sent": approval.sent}
                guarded.row("dry_run", step=approval.step, **told)
                requests = [approval.request] if approval.request and len(sends) < 2 else sends
                return run.result("success", outputs={}, would_send=told | {"requests": requests})
            finally:
                run.step = runner.step
                run.warnings += map(run.redactor.text, executor.warnings())
                await supervisor.finished()
            warm.reusable = warm.home is not None
            return self._success(runner.outputs, epoch=guarded.lease.ticket.epoch)

    def _success(self, read: dict[str, Any], *warnings: str, epoch: int = 1) -> Result:
        run, specs = self.run, self.capability.outputs
        assert run.ledger is not None
        event = self.context.event("output", "automation", read)
        allowed = self.context.policy.decide(event, run.ledger, epoch).value
        outputs = {name: allowed[name] for name in specs if name in allowed}
        told = [
            f"The table {name} has more than {spec.max_pages} pages. The rest were not read."
            for name, spec in specs.items()
            if spec.type == "table" and (outputs.get(name) or {}).get("truncated")
        ]
        if (warnings or run.settling) and (lost := [name for name in specs if name not in read]):
            told.append(f"The read-back does not show {', '.join(lost)}. Look for that in the application.")
        told += [
            f"{each.by.removeprefix('person:')} sent {each.request} by hand, which may have been a write."
            for each in (run.writes.made if run.writes else ())
            if not each.own
        ]
        return run.result("success", outputs=outputs, warnings=[*warnings, *told])
