"""One replay, from borrowing a session to its result. An unknown write is read back in a new session."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from corebank_agent.capability.catalog import Catalog
from corebank_agent.capability.deployment import Deployment
from corebank_agent.capability.schema import Capability
from corebank_agent.control.consent import WouldSend
from corebank_agent.control.guarded_session import GuardedSession
from corebank_agent.control.run_context import RunContext
from corebank_agent.control.supervisor import Supervisor
from corebank_agent.errors import CorebankError, Stop
from corebank_agent.replay import read_back, sensitive
from corebank_agent.replay.capability_runner import CapabilityRunner
from corebank_agent.replay.pool import SessionPool
from corebank_agent.replay.read_back import Comparison
from corebank_agent.replay.requests import SealedRequests
from corebank_agent.replay.result import BusinessOutcome, Result
from corebank_agent.replay.run import Run
from corebank_agent.replay.sealed_steps import OutcomeReached, SealedSteps
from corebank_agent.screen.read_back import Finding

if TYPE_CHECKING:  # a look-up starts sooner without the journal
    from corebank_agent.control.journal import Entry


@dataclass
class Replay:
    run: Run
    capability: Capability
    deployment: Deployment
    context: RunContext
    pool: SessionPool
    catalog: Catalog
    comparison: Comparison
    screenshots: bool
    _outputs: dict[str, Any] = field(default_factory=dict)

    async def run_steps(self, supervisor: Supervisor) -> Result:
        """Raises `Stop` or `CorebankError`, unless the read-back shows that the write was made after all."""
        run = self.run
        try:
            return await self._take_the_steps(supervisor)
        except Exception as cause:  # whatever ended the run, its write is still to be settled
            latest = run.writes.of_task[-1] if run.writes and run.writes.of_task else None
            if not (run.writes and latest and latest.effect == "unknown"):
                raise
            if not self.comparison.can_prove(latest.step, unasked=True):
                raise
            try:
                finding = await self._read_back()
            except (Stop, CorebankError) as failure:
                finding = Finding(False, failure.found if isinstance(failure, Stop) else failure.message)
            if not finding.verified:
                run.warnings.append(run.redactor.text(read_back.unproven(finding.found)))
                raise
            code = cause.code if isinstance(cause, Stop | CorebankError) else type(cause).__name__
            run.writes.settle("verified", "read_back")
            note = f"The run stopped after its write ({code}). The read-back then found {finding.found}."
            return self._success({**self._outputs, **finding.outputs}, note, by_read_back=True)

    async def settle(self, entry: Entry) -> Result:
        """Read back an earlier run's write, and do nothing else. Raises `Stop` unless the write is found."""
        self.comparison.recall(entry.note)
        finding = await self._read_back()
        if not finding.verified:
            raise read_back.stop_for(finding)
        return self._success(dict(finding.outputs), by_read_back=True)

    @asynccontextmanager
    async def _session(self, context: RunContext) -> AsyncIterator[CapabilityRunner]:
        run, capability, bindings = self.run, self.capability, context.bindings
        assert run.ledger is not None
        async with self.pool.session(capability, self.deployment, context.policy.allowed_origins) as pooled:
            requests = SealedRequests(capability, bindings, pooled.session.current, self._all_capabilities)
            find_sensitive = partial(sensitive.outputs, capability, bindings)
            guarded = GuardedSession(pooled.session, run.ledger, context, requests, find_sensitive)
            downloads = run.settings.state_dir / "downloads" / run.id
            steps = SealedSteps(capability, guarded, requests, downloads, self.screenshots)
            yield CapabilityRunner(steps, pooled, self.comparison)

    def _all_capabilities(self) -> list[Capability]:
        return [entry.capability for entry in self.catalog.entries() if entry.capability]

    async def _read_back(self) -> Finding:
        """The session that sent the write is closed by now, so its page cannot still act."""
        async with self._session(replace(self.context, supervisor=Supervisor(), writes=False)) as runner:
            finding = await runner.verifier.read_back(self._outputs)
            runner.pooled.reusable = True
            return finding

    async def _take_the_steps(self, supervisor: Supervisor) -> Result:
        run, capability = self.run, self.capability
        async with self._session(self.context) as runner:
            steps, guarded = runner.steps, runner.steps.guarded
            run.rungs, run.writes, self._outputs = steps.runner.rungs, guarded.writes, steps.outputs
            await supervisor.started(guarded)
            try:
                await runner.run(supervisor)
            except OutcomeReached as reached:
                if guarded.wrote and capability.outcomes[reached.code].after_write:
                    guarded.writes.settle("refused")
                if any(each.effect == "unknown" for each in guarded.writes.of_task):
                    found = f"the outcome {reached.code}"
                    raise Stop("effect_unconfirmed", "the result of the write", found, "") from None
                runner.pooled.reusable = True
                outcome = BusinessOutcome(code=reached.code, data=dict(self.context.bindings.inputs))
                return run.result("business_outcome", outcome=outcome)
            except WouldSend as would:
                approval = would.approval
                sends = next(step.sends for step in capability.steps if step.id == approval.step)
                details = {"action": approval.action, "shown": approval.shown, "sent": approval.sent}
                guarded.row("dry_run", step=approval.step, **details)
                requests = [approval.request] if approval.request and len(sends) < 2 else sends
                return run.result("success", outputs={}, would_send=details | {"requests": requests})
            finally:
                run.step = steps.current
                run.warnings += map(
                    run.redactor.text, [*runner.verifier.warnings(), *steps.checks.page_remarks.warnings]
                )
                await supervisor.finished()
            runner.pooled.reusable = True
            return self._success(steps.outputs, epoch=guarded.lease.ticket.epoch)

    def _success(
        self, read: dict[str, Any], *warnings: str, epoch: int = 1, by_read_back: bool = False
    ) -> Result:
        run, specs = self.run, self.capability.outputs
        assert run.ledger is not None
        event = self.context.event("output", "automation", read)
        allowed = self.context.policy.decide(event, run.ledger, epoch).value
        outputs = {name: allowed[name] for name in specs if name in allowed}
        notes = [
            f"The table {name} has more than {spec.max_pages} pages. The rest were not read."
            for name, spec in specs.items()
            if spec.type == "table" and (outputs.get(name) or {}).get("truncated")
        ]
        if by_read_back and (lost := [name for name in specs if name not in read]):
            notes.append(f"The read-back does not show {', '.join(lost)}. Look for that in the application.")
        notes += [
            f"{each.by.removeprefix('person:')} sent {each.request} by hand, which may have been a write."
            for each in (run.writes.made if run.writes else ())
            if not each.of_task
        ]
        return run.result("success", outputs=outputs, warnings=[*warnings, *notes])
