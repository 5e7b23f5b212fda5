"""Runs requests: checks them, holds their idempotency key, lends them a session and writes their result."""

from __future__ import annotations

import asyncio
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, cast

from corebank_agent.capability.catalog import Catalog
from corebank_agent.capability.deployment import Deployment, load_deployment
from corebank_agent.capability.schema import Capability, Rung, SecretRef
from corebank_agent.capability.values import to_screen, validate_inputs
from corebank_agent.control.gates import GateEvent
from corebank_agent.control.policy import Policy, load_policy
from corebank_agent.control.supervisor import Supervisor
from corebank_agent.errors import CorebankError, Stop
from corebank_agent.evidence.ledger import Ledger, new_run_id
from corebank_agent.evidence.redaction import Redactor
from corebank_agent.replay.request import Request
from corebank_agent.replay.result import BusinessOutcome, Drift, Effect, Error, Result, Write
from corebank_agent.screen.drift import drift_score
from corebank_agent.screen.templates import Bindings
from corebank_agent.settings import Settings

if TYPE_CHECKING:
    from corebank_agent.browser.chromium import Chromium
    from corebank_agent.control.journal import Claim, Journal
    from corebank_agent.control.write_path import WritePath
    from corebank_agent.replay.pool import Pool

KEY_POLL_SECONDS = 0.1
LONGEST_KEY_WAIT_SECONDS = 600


@dataclass
class Run:
    """What is known of a run so far. Its result is made from this, however it ends."""

    id: str
    request: Request
    ref: str
    redactor: Redactor = field(default_factory=Redactor)
    started: float = field(default_factory=time.monotonic)
    ledger: Ledger | None = None
    record: dict[str, Any] = field(default_factory=dict)
    claim: Claim | None = None
    writes: WritePath | None = None
    step: str | None = None
    rungs: dict[str, tuple[Rung, Rung]] = field(default_factory=dict)

    def result(self, status: Any, effect: Effect | None = None, **parts: Any) -> Result:
        used = list(self.rungs.values())
        made = self.writes.made if self.writes else []
        effect = effect or (self.writes.effect if self.writes else "none")
        if effect == "none" and self.claim and self.claim.has_intent:
            effect = "unknown"  # the journal could not take the intent back
        return Result(
            status=status,
            capability=self.ref,
            run_id=self.id,
            effect=effect,
            verified_by=next(
                (each.verified_by for each in reversed(made) if effect == "verified" and each.own), None
            ),
            writes=[Write(**each.told()) for each in made],
            drift=Drift(score=drift_score(used), strategies=dict(Counter(rung for rung, _ in used))),
            duration_ms=round((time.monotonic() - self.started) * 1000),
            evidence=self.ledger.relative if self.ledger else None,
            **parts,
        )

    def stopped(self, cause: Stop | CorebankError) -> Result:
        text = self.redactor.text
        told = {"wanted": text(cause.wanted), "found": text(cause.found)} if isinstance(cause, Stop) else {}
        error = Error(code=cause.code, message=text(cause.message), step=self.step, **told)
        sent = bool(self.claim and self.claim.has_intent)
        known = self.writes is not None and self.writes.effect in ("verified", "refused")
        doubt = f"The write may have been made. Settle it with `corebank reconcile {self.id}`."
        advice = [doubt] if sent and not known else []
        return self.result("needs_human" if told or sent else "failed", error=error, warnings=advice)


@dataclass
class ClaimOnDemand:
    """A run with no key claims a row in the journal only once somebody writes in it."""

    claim: Callable[[], object]
    held: Claim | None = None

    def intent(self, step: str, note: dict[str, Any] | None = None) -> None:
        self.held = self.held or cast("Claim", self.claim())
        self.held.intent(step, note)

    def withdraw(self) -> None:
        if self.held:
            self.held.withdraw()


def guard_secrets(redactor: Redactor, bindings: Bindings, deployment: Deployment, secrets: list[str]) -> None:
    for name in {*secrets, "username", "password"}:
        if deployment.has_secret(name):
            redactor.add(deployment.secret(name), name)
    for name, value in bindings.inputs.items():
        if (spec := bindings.specs[name]).sensitive:
            forms = {value, to_screen(value, spec, bindings.locale)}
            for form in forms | (
                {f"{Decimal(value):,}"} if spec.type in ("money", "decimal", "integer") else set()
            ):
                redactor.add(form, name)


def _context(run: Run, deployment: Deployment) -> dict[str, Any]:
    """What the journal keeps of a run, so that its write can be read back."""
    capability = run.request.capability if "/" in run.request.capability else run.ref
    return {"capability": capability, "base_url": deployment.base_url, "deployment": deployment.name}


class Engine:
    """Keeps up to `sessions` browsers warm. No browser starts before a request has passed its checks."""

    def __init__(self, settings: Settings, sessions: int = 1, chromium: Chromium | None = None) -> None:
        self.settings = settings
        self.catalog = Catalog(settings)
        self._sessions = sessions
        self._borrowed = chromium
        self._chromium = chromium

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._borrowed:
            await self._pool.drain()
        elif self._chromium:
            await self._chromium.close()

    @cached_property
    def policy(self) -> Policy:
        return load_policy(self.settings)

    @cached_property
    def journal(self) -> Journal:
        from corebank_agent.control.journal import Journal

        return Journal(self.settings)

    @cached_property
    def _pool(self) -> Pool:
        from corebank_agent.browser.chromium import Chromium
        from corebank_agent.replay.pool import Pool

        self._chromium = self._chromium or Chromium(self.settings)
        return Pool(self.settings, self._chromium, self._sessions)

    async def run(
        self, request: Request, supervisor: Supervisor | None = None, draft: Capability | None = None
    ) -> Result:
        """Never raises for a fault of the run's own. `draft` is a capability not yet in the catalog."""
        return await self._to_its_end(request, supervisor or Supervisor(), draft, reading_back=False)

    async def reconcile(self, run_id: str, by: str = "read-back") -> Result:
        """Settle an unknown effect as verified, if the read-back finds what the write should have left."""
        entry = await asyncio.to_thread(self.journal.entry, run_id)
        if entry is None or entry.effect != "unknown" or entry.running:
            raise CorebankError(
                "nothing_to_reconcile", f"The run {run_id} has no unknown effect that waits to be settled."
            )
        context = entry.context
        if self.catalog.get(context["capability"]).read_back is None:
            advice = "Look in the application, then settle it with --effect and --reason."
            raise CorebankError("no_read_back", f"{context['capability']} has no read-back. {advice}")
        request = Request(context["capability"], entry.inputs, context["base_url"], context["deployment"])
        looked = await self._to_its_end(request, Supervisor(), None, reading_back=True)
        if looked.status != "success":
            return looked.model_copy(update={"effect": "unknown"})
        await asyncio.to_thread(self.journal.settle, run_id, "verified", by, f"read back by {looked.run_id}")
        return looked.model_copy(update={"effect": "verified"})

    async def _to_its_end(
        self, request: Request, supervisor: Supervisor, draft: Capability | None, reading_back: bool
    ) -> Result:
        run = Run(request.run_id or new_run_id("rep"), request, request.capability)
        try:
            result = await self._check_and_run(run, supervisor, draft, reading_back)
        except (Stop, CorebankError) as cause:
            result = run.stopped(cause)
        except Exception as bug:  # noqa: BLE001 - the edge of a run: a write's effect must still be reported
            import traceback

            if run.ledger:
                run.ledger.file("traceback.txt", traceback.format_exc().encode())
            result = run.stopped(
                CorebankError("internal_error", f"A bug in corebank-agent: {type(bug).__name__}: {bug}")
            )
        return await self._finish(run, result)

    async def _finish(self, run: Run, result: Result) -> Result:
        stored = result.model_dump(mode="json")
        try:
            if run.claim:
                await asyncio.to_thread(run.claim.finish, stored)
            if run.ledger:
                rungs = [
                    {"step": step, "rung": rung, "recorded": recorded}
                    for step, (rung, recorded) in run.rungs.items()
                ]
                hidden = dict.fromkeys(run.record.pop("sensitive", ()), "[sensitive]")
                kept = stored | {"outputs": stored["outputs"] and stored["outputs"] | hidden}
                run.ledger.close(
                    {
                        "kind": "replay",
                        "run_id": run.id,
                        "capability": run.ref,
                        **run.record,
                        "result": kept,
                        "rungs": rungs,
                    }
                )
        except CorebankError as error:
            return result.model_copy(update={"warnings": [*result.warnings, error.message]})
        return result

    async def _check_and_run(
        self, run: Run, supervisor: Supervisor, draft: Capability | None, reading_back: bool
    ) -> Result:
        request = run.request
        capability = draft or self.catalog.get(request.capability)
        run.ref = capability.ref
        inputs = validate_inputs(capability.inputs, request.inputs)
        deployment = load_deployment(self.settings, request.deployment, request.base_url)
        for step in capability.every_step():
            if isinstance(value := getattr(step.action, "value", None), SecretRef):
                deployment.secret(value.secret)
        locale = deployment.locale or capability.locale
        guard_secrets(
            run.redactor, Bindings(inputs, capability.inputs, locale), deployment, capability.secrets
        )
        run.redactor.protect(label for screen in capability.screens.values() for label in screen.labels)

        run.ledger = ledger = Ledger(self.settings, run.id, run.redactor)
        sensitive = [
            name
            for name, spec in capability.outputs.items()
            if spec.sensitive or any(each.sensitive for each in spec.columns.values())
        ]
        about: dict[str, Any] = {
            "content_hash": capability.content_hash,
            "deployment": deployment.name,
            "inputs": inputs,
        }
        run.record = (
            about
            | {"base_url": deployment.base_url, "sensitive": sensitive}
            | ({"proof": True} if draft else {})
        )
        ledger.row("run_started", capability=run.ref, caller=request.caller, **about)
        amounts = {
            name: Decimal(value) for name, value in inputs.items() if capability.inputs[name].type == "money"
        }
        decision = self.policy.decide(
            GateEvent("input", capability.id, "automation", inputs, inputs, amounts=amounts), ledger
        )
        if decision.value != inputs:
            inputs = validate_inputs(capability.inputs, decision.value)
        bindings = Bindings(inputs, capability.inputs, locale, deployment.aliases)
        guard_secrets(run.redactor, bindings, deployment, [])

        sends = capability.writes and not request.dry_run and not reading_back
        if sends and (first := await self._claim(run, capability, deployment, inputs)):
            ledger.row("repeat", first=first.run_id)
            return first
        return await self._drive(run, capability, deployment, bindings, supervisor, reading_back)

    async def _claim(
        self, run: Run, capability: Capability, deployment: Deployment, inputs: dict[str, str]
    ) -> Result | None:
        """Take the run's key, or give the result that the key already has."""
        from corebank_agent.control.journal import Busy, Finished, Unsettled

        context = _context(run, deployment)
        arguments = (deployment.scope, capability.id, run.request.idempotency_key, inputs, run.id, context)
        while isinstance(held := await asyncio.to_thread(lambda: self.journal.claim(*arguments)), Busy):
            if time.monotonic() - run.started > LONGEST_KEY_WAIT_SECONDS:
                stop = Stop("key_in_use", "the idempotency key", f"that run {held.run_id} still holds it")
                return run.stopped(stop).model_copy(update={"effect": "unknown"})
            await asyncio.sleep(KEY_POLL_SECONDS)
        if isinstance(held, Finished):
            return Result.model_validate(held.result)
        if isinstance(held, Unsettled):
            advice = f"It is not sent again. Settle it with `corebank reconcile {held.run_id}`."
            stop = Stop(
                "effect_unknown",
                "the result of this key's write",
                f"that run {held.run_id} ended before seeing it",
                advice,
            )
            return run.stopped(stop).model_copy(update={"effect": "unknown", "run_id": held.run_id})
        run.claim = held
        return None

    async def _drive(
        self,
        run: Run,
        capability: Capability,
        deployment: Deployment,
        bindings: Bindings,
        supervisor: Supervisor,
        reading_back: bool,
    ) -> Result:
        from corebank_agent.control.consent import WouldSend
        from corebank_agent.control.mandate import Mandate
        from corebank_agent.control.operator import Operator
        from corebank_agent.replay.executor import Executor
        from corebank_agent.replay.performer import Negative, Performer

        assert run.ledger is not None

        def claim() -> object:
            about = (
                deployment.scope,
                capability.id,
                None,
                bindings.inputs,
                run.id,
                _context(run, deployment),
            )
            run.claim = cast("Claim", self.journal.claim(*about))
            return run.claim

        def others() -> list[Capability]:
            return [entry.capability for entry in self.catalog.entries() if entry.capability]

        mandate = Mandate(
            run.ref,
            capability.content_hash or "",
            bindings,
            self.policy,
            supervisor,
            self.settings.step_timeout,
            ClaimOnDemand(claim, run.claim),
            capability.writes and not reading_back,
            run.request.dry_run,
        )
        async with self._pool.session(capability, deployment, self.policy.allowed_origins) as warm:
            operator = Operator(warm.session, run.ledger, mandate)
            performer = Performer(
                capability, operator, self.settings.state_dir / "downloads" / run.id, others
            )
            executor = Executor(performer, warm, run.request.screenshots)
            run.rungs, run.writes = performer.rungs, operator.writes
            await supervisor.started(operator)
            try:
                await (executor.read_back() if reading_back else executor.run())
            except Negative as negative:
                warm.reusable = warm.home is not None
                if operator.wrote and capability.outcomes[negative.code].after_write:
                    operator.writes.settle("refused")
                if any(each.effect == "unknown" for each in operator.writes.own):
                    raise Stop(
                        "effect_unconfirmed", "the result of the write", f"the outcome {negative.code}"
                    ) from None
                outcome = BusinessOutcome(code=negative.code, data=dict(bindings.inputs))
                return run.result("business_outcome", outcome=outcome)
            except WouldSend as would:
                approval = would.approval
                sends = next(step.sends for step in capability.steps if step.id == approval.step)
                told = {"action": approval.action, "shown": approval.shown, "sent": approval.sent}
                operator.row("dry_run", step=approval.step, **told)
                requests = [approval.request] if approval.request and len(sends) < 2 else sends
                return run.result("success", outputs={}, would_send=told | {"requests": requests})
            finally:
                run.step = performer.step
                await supervisor.finished()
            warm.reusable = warm.home is not None
            decision = self.policy.decide(
                mandate.event("output", "automation", performer.outputs),
                run.ledger,
                operator.lease.ticket.epoch,
            )
            outputs = {name: decision.value[name] for name in capability.outputs if name in decision.value}
            cut = [
                name
                for name, spec in capability.outputs.items()
                if spec.type == "table" and (outputs.get(name) or {}).get("truncated")
            ]
            warnings = [
                f"The table {name} has more than {capability.outputs[name].max_pages} pages. "
                "The rest were not read."
                for name in cut
            ]
            warnings += [
                f"{each.by.removeprefix('person:')} sent {each.request} by hand, which may have been a write."
                for each in operator.writes.made
                if not each.own
            ]
            return run.result("success", outputs=outputs, warnings=warnings)
