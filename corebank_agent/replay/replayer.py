"""Runs requests: checks them, holds their idempotency key, lends them a session and writes their result."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, cast

from corebank_agent.capability.catalog import Catalog
from corebank_agent.capability.deployment import Deployment, load_deployment
from corebank_agent.capability.schema import Capability, SecretRef
from corebank_agent.capability.values import to_screen, validate_inputs
from corebank_agent.control.gates import GateEvent
from corebank_agent.control.policy import Policy, load_policy
from corebank_agent.control.supervisor import Supervisor
from corebank_agent.errors import CorebankError, Stop
from corebank_agent.evidence.ledger import Ledger, new_run_id
from corebank_agent.evidence.redaction import Redactor
from corebank_agent.replay import read_back
from corebank_agent.replay.pool import Pool
from corebank_agent.replay.request import Request
from corebank_agent.replay.result import Result, Write
from corebank_agent.replay.run import Run
from corebank_agent.screen.confirmation import weak_confirmation
from corebank_agent.screen.templates import Bindings
from corebank_agent.settings import Settings

if TYPE_CHECKING:
    from corebank_agent.control.journal import Claim, Entry, Journal
    from corebank_agent.surface.protocol import Launcher

KEY_POLL_SECONDS = 0.1
LONGEST_KEY_WAIT_SECONDS = 600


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


class Replayer:
    """Keeps up to `sessions` browsers warm. No browser starts before a request has passed its checks."""

    def __init__(self, settings: Settings, launcher: Launcher, sessions: int = 1) -> None:
        self.settings = settings
        self.catalog = Catalog(settings)
        self._launcher = launcher
        self._pool = Pool(settings, launcher, sessions)

    async def __aenter__(self) -> Self:
        await self._launcher.__aenter__()
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._launcher.users > 1:  # otherwise its sessions end with it, which is quicker
            await self._pool.drain()
        await self._launcher.__aexit__()

    @cached_property
    def policy(self) -> Policy:
        return load_policy(self.settings)

    @cached_property
    def journal(self) -> Journal:
        from corebank_agent.control.journal import Journal

        return Journal(self.settings)

    async def run(
        self, request: Request, supervisor: Supervisor | None = None, draft: Capability | None = None
    ) -> Result:
        """Never raises for a fault of the run's own. `draft` is a capability not yet in the catalog."""
        run = Run(request.run_id or new_run_id("rep"), request, request.capability)
        return await self._to_its_end(run, supervisor or Supervisor(), draft)

    async def reconcile(self, run_id: str, by: str = "read-back") -> Result:
        """Settle an unknown effect as verified, if the read-back finds what the write should have left."""
        entry = await asyncio.to_thread(self.journal.entry, run_id)
        if entry is None or entry.effect != "unknown" or entry.running:
            raise CorebankError(
                "nothing_to_reconcile", f"The run {run_id} has no unknown effect that waits to be settled."
            )
        context = entry.context
        if lacking := read_back.why_not(entry, self.catalog):
            advice = "Look in the application, then settle it with --effect and --reason."
            raise CorebankError("no_read_back", f"{lacking} {advice}")
        request = Request(context["capability"], entry.inputs, context["base_url"], context["deployment"])
        run = Run(new_run_id("rep"), request, request.capability, settling=entry)
        looked = await self._to_its_end(run, Supervisor(), None)
        if looked.status != "success":
            return looked.model_copy(update={"effect": "unknown"})
        found = read_back.settlement(entry, looked)
        reason = f"read back by {looked.run_id}"
        await asyncio.to_thread(self.journal.settle, run_id, "verified", by, reason, found)
        told = {"writes": [Write(**each) for each in found["writes"]], "verified_by": read_back.VERIFIED_BY}
        return looked.model_copy(update={"effect": "verified", **told})

    async def read_back(self, unknown: Result) -> Result:
        """The result that an ended run has after its write is read back, where that can be done."""
        try:
            entry = await asyncio.to_thread(self.journal.entry, unknown.run_id)
            if entry is None or read_back.why_not(entry, self.catalog, unasked=True):
                return unknown
            looked = None
            with suppress(CorebankError):  # Someone else may have settled it meanwhile.
                looked = await self.reconcile(unknown.run_id)
            entry = await asyncio.to_thread(self.journal.entry, unknown.run_id)
        except CorebankError as error:
            return unknown.model_copy(update={"warnings": [*unknown.warnings, error.message]})
        if entry and entry.result and entry.effect != "unknown":
            return Result.model_validate(entry.result)
        found = (
            [read_back.unproven(looked.error.found or looked.error.message)]
            if looked and looked.error
            else []
        )
        return unknown.model_copy(update={"warnings": list(dict.fromkeys([*unknown.warnings, *found]))})

    async def _to_its_end(self, run: Run, supervisor: Supervisor, draft: Capability | None) -> Result:
        try:
            result = await self._check_and_run(run, supervisor, draft)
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

    async def _check_and_run(self, run: Run, supervisor: Supervisor, draft: Capability | None) -> Result:
        request = run.request
        capability = draft or self.catalog.get(request.capability)
        run.ref = capability.ref
        run.warnings += filter(None, [weak_confirmation(capability)])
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

        sends = capability.writes and not request.dry_run and not run.settling
        if sends and (first := await self._claim(run, capability, deployment, inputs)):
            ledger.row("repeat", first=first.run_id)
            return await self.read_back(first) if first.effect == "unknown" else first

        def claim() -> object:
            about = (deployment.scope, capability.id, None, inputs, run.id, _context(run, deployment))
            run.claim = cast("Claim", self.journal.claim(*about))
            return run.claim

        def others() -> list[Capability]:
            return [entry.capability for entry in self.catalog.entries() if entry.capability]

        async def overlapping() -> list[Entry]:
            run_id = run.settling.run_id if run.settling else run.id
            return await asyncio.to_thread(self.journal.overlapping, run_id) if sends or run.settling else []

        from corebank_agent.control.run_context import RunContext
        from corebank_agent.replay.drive import Drive

        context = RunContext(
            run.ref,
            capability.content_hash or "",
            bindings,
            self.policy,
            supervisor,
            self.settings.step_timeout,
            ClaimOnDemand(claim, run.claim),
            capability.writes and not run.settling,
            request.dry_run,
        )
        downloads = self.settings.state_dir / "downloads" / run.id
        drive = Drive(run, capability, deployment, context, self._pool, downloads, others, overlapping)
        return await (drive.settle(run.settling) if run.settling else drive.to_its_end())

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
        run.warnings += held.warnings
        return None
