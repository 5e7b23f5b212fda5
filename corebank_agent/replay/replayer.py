"""Serves requests to replay: checks each one, holds its idempotency key, and always gives a result."""

from __future__ import annotations

import asyncio
import time
import traceback
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Self, cast

from corebank_agent.capability.catalog import Catalog
from corebank_agent.capability.currencies import with_aliases
from corebank_agent.capability.deployment import load_deployment
from corebank_agent.capability.schema import Capability, SecretRef
from corebank_agent.capability.values import validate_inputs
from corebank_agent.control.policy import Policy, load_policy
from corebank_agent.control.supervisor import Supervisor
from corebank_agent.errors import CorebankError, Stop
from corebank_agent.evidence.ledger import new_run_id
from corebank_agent.replay import read_back, sensitive
from corebank_agent.replay.pool import SessionPool
from corebank_agent.replay.replay import Replay
from corebank_agent.replay.request import Request
from corebank_agent.replay.result import Result, Write
from corebank_agent.replay.run import Run
from corebank_agent.screen.confirmation import weak_confirmation
from corebank_agent.screen.templates import Bindings
from corebank_agent.settings import Settings
from corebank_agent.sharing import shared
from corebank_agent.surface.protocol import Launcher

if TYPE_CHECKING:  # a look-up starts sooner without the journal
    from corebank_agent.control.journal import Claim, Entry, Journal

KEY_POLL_SECONDS = 0.1
LONGEST_KEY_WAIT_SECONDS = 600


class Replayer:
    """Keeps up to `sessions` sessions signed on. None starts before a request has passed its checks."""

    def __init__(self, settings: Settings, launcher: Launcher, sessions: int = 1) -> None:
        self.settings = settings
        self.catalog = Catalog(settings)
        self._launcher = launcher
        self._policy: tuple[object, Policy] | None = None
        self._pool = SessionPool(settings, launcher, sessions)

    async def __aenter__(self) -> Self:
        await self._launcher.__aenter__()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.end_sessions()
        await self._launcher.__aexit__()

    async def end_sessions(self) -> None:
        """Call before the launcher is closed. Sessions that can end with it are left to do so."""
        if self._launcher.users > 1 or self._pool.owes_a_sign_off:
            await self._pool.drain()

    @property
    def policy(self) -> Policy:
        """It is read once. With storage it is read again whenever the service's has changed."""
        machines = shared(self.settings)
        version = machines and (machines.definitions.policy_version, self.settings.policy)
        if self._policy is None or self._policy[0] != version:
            self._policy = version, load_policy(self.settings)
        return self._policy[1]

    @cached_property
    def journal(self) -> Journal:
        from corebank_agent.control.journal import Journal  # a look-up starts sooner without it

        return Journal(self.settings)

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
        looked = await self.run(request, settling=entry)
        if looked.status != "success":
            return looked.model_copy(update={"effect": "unknown"})
        found = read_back.settlement(entry, looked)
        reason = f"read back by {looked.run_id}"
        await asyncio.to_thread(self.journal.settle, run_id, "verified", by, reason, found)
        writes = [Write(**each) for each in found["writes"]]
        return looked.model_copy(update={"effect": "verified", "writes": writes, "verified_by": "read_back"})

    async def read_back(self, unknown: Result) -> Result:
        """Read back the write of a run that has ended, if possible, and return the run's updated result."""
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
        why = looked and looked.error
        found = [read_back.unproven(why.found or why.message)] if why else []
        return unknown.model_copy(update={"warnings": list(dict.fromkeys([*unknown.warnings, *found]))})

    async def run(
        self,
        request: Request,
        supervisor: Supervisor | None = None,
        draft: Capability | None = None,
        settling: Entry | None = None,
    ) -> Result:
        """Every failure is returned as a result. `draft` is a capability that is not in the catalog yet.
        With `settling`, the run only reads back that earlier write."""
        run_id = request.run_id or new_run_id("rep")
        run = Run(self.settings, run_id, request.capability, lambda: self.journal)
        supervisor = supervisor or Supervisor()
        run.use_store = supervisor.use_store
        hidden: list[str] = []
        try:
            if machines := shared(self.settings):
                await asyncio.to_thread(machines.definitions.follow, self.settings)
            capability = draft or self.catalog.get(request.capability)
            hidden += [name for name, spec in capability.outputs.items() if sensitive.is_sensitive(spec)]
            run.record |= {"proof": True} if draft else {}
            result = await self._replay(run, request, capability, supervisor, settling)
        except (Stop, CorebankError) as cause:
            result = run.stopped(cause)
        except Exception as bug:  # noqa: BLE001 - the edge of a run: a write's effect must still be reported
            if run.ledger:
                run.ledger.file("traceback.txt", traceback.format_exc().encode())
            message = f"A bug in corebank-agent: {type(bug).__name__}: {bug}"
            result = run.stopped(CorebankError("internal_error", message))
        run.record["rungs"] = [
            {"step": step, "rung": rung, "recorded": recorded} for step, (rung, recorded) in run.rungs.items()
        ]
        try:
            await run.finish("replay", result, hidden)
        except CorebankError as error:
            return result.model_copy(update={"warnings": [*result.warnings, error.message]})
        return result

    async def _replay(
        self,
        run: Run,
        request: Request,
        capability: Capability,
        supervisor: Supervisor,
        settling: Entry | None,
    ) -> Result:
        run.ref = capability.ref
        run.warnings += filter(None, [weak_confirmation(capability)])
        if request.sensitive:
            marked = {name: capability.inputs[name].replace(sensitive=True) for name in request.sensitive}
            capability = capability.replace(inputs=capability.inputs | marked)
        inputs = validate_inputs(capability.inputs, request.inputs)
        deployment = load_deployment(self.settings, request.deployment, request.base_url)
        if aliases := deployment.aliases:
            capability = capability.replace(
                inputs=with_aliases(capability.inputs, aliases),
                outputs=with_aliases(capability.outputs, aliases),
            )
            validate_inputs(capability.inputs, request.inputs)  # a currency may be foreign here
        deployment = await supervisor.read_secrets(deployment)
        for step in capability.every_step():
            if isinstance(value := getattr(step.action, "value", None), SecretRef):
                deployment.secret(value.secret)
        locale = deployment.locale or capability.locale
        bindings = Bindings(inputs, capability.inputs, locale, deployment.aliases)
        run.used = run.redact(bindings, deployment, capability.secrets)
        run.redactor.protect(label for screen in capability.screens.values() for label in screen.labels)
        about = {"content_hash": capability.content_hash, "deployment": deployment.name, "inputs": inputs}
        about |= {"parent": request.parent} if request.parent else {}
        run.record |= about | {"base_url": deployment.base_url}
        ledger = run.start(caller=request.caller, **about)

        source = request.capability if "/" in request.capability else None
        context = run.context(
            deployment, bindings, self.policy, supervisor, capability.content_hash or "", source
        )
        context.writes, context.dry_run = capability.writes and not settling, request.dry_run
        allowed = self.policy.decide(context.event("input", "automation", inputs), ledger).value
        if allowed != inputs:
            run.inputs = validate_inputs(capability.inputs, allowed)
            run.used = context.bindings = run.redact(replace(bindings, inputs=run.inputs), deployment)

        sends = context.writes and not request.dry_run
        if sends and (first := await self._claim(run, request.idempotency_key)):
            ledger.row("repeat", first=first.run_id)
            return await self.read_back(first) if first.effect == "unknown" else first

        async def overlapping() -> list[Entry]:
            run_id = settling.run_id if settling else run.id
            return await asyncio.to_thread(self.journal.overlapping, run_id) if sends or settling else []

        comparison = read_back.Comparison(capability, context.bindings, overlapping)
        replay = Replay(
            run, capability, deployment, context, self._pool, self.catalog, comparison, request.screenshots
        )
        return await (replay.settle(settling) if settling else replay.run_steps(supervisor))

    async def _claim(self, run: Run, key: str | None) -> Result | None:
        """Claim the idempotency key for this run, or return the result that the key already has."""
        from corebank_agent.control.journal import Busy, Finished, Unsettled  # as in `journal`

        while isinstance(held := await run.use_store(run.try_claim, key), Busy):
            if time.monotonic() - run.started > LONGEST_KEY_WAIT_SECONDS:
                stop = Stop("key_in_use", "the idempotency key", f"that run {held.run_id} still holds it")
                return run.stopped(stop).model_copy(update={"effect": "unknown"})
            await asyncio.sleep(KEY_POLL_SECONDS)
        if isinstance(held, Finished):
            return Result.model_validate(held.result)
        if isinstance(held, Unsettled):
            advice = f"It is not sent again. Settle it with `corebank reconcile {held.run_id}`."
            found = f"that run {held.run_id} ended before seeing it"
            stop = Stop("effect_unknown", "the result of this key's write", found, advice)
            return run.stopped(stop).model_copy(update={"effect": "unknown", "run_id": held.run_id})
        run.claim = cast("Claim", held)
        run.warnings += run.claim.warnings
        return None
