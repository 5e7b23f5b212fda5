"""What callers do with runs: start one, wait for it, cancel it."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import sqlalchemy as sa

from corebank_agent.capability.approvals import trusted_reviews
from corebank_agent.capability.catalog import Catalog, is_path
from corebank_agent.capability.contract import Contract, tool_name
from corebank_agent.capability.deployment import Deployment, list_deployments, load_deployment
from corebank_agent.errors import CorebankError, did_you_mean
from corebank_agent.evidence.layout import RUN_ID
from corebank_agent.evidence.ledger import new_run_id
from corebank_agent.service import results
from corebank_agent.service.calls import MAX_KEY_LENGTH, checked_inputs, new_row, shown_inputs
from corebank_agent.service.limits import may_call, may_reach, may_use, require_reach, visible
from corebank_agent.service.models import Intervention, Json, Principal, Run, kind_of
from corebank_agent.service.queues import Queues
from corebank_agent.service.store import POLL_SECONDS, Store, no_run
from corebank_agent.service.tables import runs
from corebank_agent.service.workflow_calls import is_complete, needs_default, reopen, workflow_row
from corebank_agent.settings import Settings
from corebank_agent.sharing import shared
from corebank_agent.workflow.catalog import Workflows
from corebank_agent.workflow.program import Program

MAX_REASON_LENGTH = 500
_OWN_RUN_POLL_SECONDS = 1

_QUEUED = sa.select(sa.func.count()).select_from(runs).where(runs.c.state == "queued")

Accepted = Callable[[sa.Connection, str], None]
"""Is given the transaction that queues a run, and the run's id. If it raises, nothing is queued."""


class Runs:
    """All methods but `wait` block."""

    def __init__(
        self, settings: Settings, store: Store, queues: Queues, deployment: str | None, base_url: str | None
    ) -> None:
        self.settings = settings
        self.store = store
        self.queues = queues
        self.catalog = Catalog(settings)
        self.workflows = Workflows(settings)
        self.closing = False
        """Set when the node is about to shut down, which ends every wait and event stream."""
        self.default = (deployment, base_url)

    def offered(self, who: Principal) -> list[Contract]:
        return [each for each in self.workflows.tools() if may_use(who, each)]

    def capability(self, who: Principal, ref: str) -> Contract:
        """An approved capability or workflow, by its id or its tool's name, but never by a path."""
        if not is_path(ref) and may_call(who, ref):
            with suppress(CorebankError):
                capability = self.catalog.get(ref)  # This has checked its content against its hash.
                path = self.settings.capabilities_dir / f"{capability.ref}.yaml"
                if capability.content_hash in trusted_reviews(self.settings, path):
                    return capability
            with suppress(CorebankError):
                if self.workflows.approved_by(program := self.workflows.get(ref)) and may_use(who, program):
                    return program
        offered = self.offered(who)
        if named := next((each for each in offered if tool_name(each) == ref), None):
            return named
        known = [capability.id for capability in offered if capability.id != ref]
        hint = did_you_mean(ref[:100], known) if known else ""
        message = f"No approved, intact capability called {ref[:100]!r} is open to this caller. {hint}"
        raise CorebankError("capability_not_found", message.strip())

    def capability_of(self, who: Principal, call: Json) -> Contract:
        """The capability of a stored call. One that was made at a shell needs no approval."""
        ref = call["capability"]
        return self.catalog.get(ref) if "shell_inputs" in call else self.capability(who, ref)

    def deployment(self, name: str | None) -> Deployment:
        if name in (None, self.default[0]) and any(self.default):
            return load_deployment(self.settings, *self.default)
        known = list_deployments(self.settings)
        if name is None:
            fix = (
                f"Name one of: {', '.join(known)}." if known else "Start it with --base-url or --deployment."
            )
            raise CorebankError("deployment_missing", f"This service has no default deployment. {fix}")
        if name not in known:
            fix = did_you_mean(name, known) if known else "This service has no named ones: leave it out."
            raise CorebankError("deployment_not_found", f"There is no deployment {name:.100}. {fix}")
        return load_deployment(self.settings, name, None)

    def deployments(self, who: Principal) -> list[str]:
        return [name for name in list_deployments(self.settings) if may_reach(who, name)]

    def deployment_for(self, who: Principal, name: str | None) -> Deployment:
        require_reach(who, name or self.default[0])
        return self.deployment(name)

    def start(
        self,
        who: Principal,
        ref: str,
        inputs: Json,
        deployment: str | None = None,
        idempotency_key: str | None = None,
        dry_run: bool = False,
        reason: str = "",
        approver: str | None = None,
        schedule: Json | None = None,
        accepted: Accepted | None = None,
    ) -> Run:
        """Accept a run, or find the one that holds the call's key. An accepted run is never lost.

        `approver` has approved all of its writes in advance. No route lets a caller name one, or a
        `schedule`, whose standing approval its writes then ask.
        """
        capability = self.capability(who, ref)
        inputs = checked_inputs(capability, inputs)
        # A look-up is always run afresh, and so is a dry run, so neither keeps a key.
        key = _checked_key(capability, idempotency_key) if capability.writes and not dry_run else None
        if len(reason) > MAX_REASON_LENGTH or not " ".join(reason.split()).isprintable():
            message = f"reason: give plain text of up to {MAX_REASON_LENGTH} characters."
            raise CorebankError("input_validation_failed", message)
        program = capability if isinstance(capability, Program) else None
        where = self.deployment_for(who, deployment) if program is None or needs_default(program) else None
        vault = self.store.vault
        kept = {
            "capability": capability.ref,
            "inputs": inputs,
            "shown": shown_inputs(capability, inputs),
            "deployment": where and where.name,
            "base_url": where and where.base_url,
            "idempotency_key": key,
            "dry_run": dry_run,
            "caller": who.name,
            "reason": reason,
            "approver": approver,
            "schedule": schedule,
        }
        if program:
            row = workflow_row(self.settings, vault, program, who.name, kept)
            row["queue"] = self.queues.prepare_workflows()
        else:
            assert where is not None
            row = new_row(vault, new_run_id("rep"), capability.ref, where, who.name, kept) | {
                "queue": self.queues.prepare(where),
                "claim": key and vault.digest([where.scope, capability.id, key]),
            }
        return self.accept(row, accepted)

    def accept(self, row: Json, accepted: Accepted | None = None) -> Run:
        """Queue a run whose request has been checked."""
        run = self._accept(row | {"announces": self.settings.webhook_url is not None}, accepted)
        self.queues.wake()
        return run

    def _accept(self, row: Json, accepted: Accepted | None = None) -> Run:
        limit = self.settings.queue_limit
        while True:
            with self.store.transaction() as connection:
                if added := self.store.add_run(connection, row):
                    if connection.execute(_QUEUED).scalar_one() > limit:
                        message = f"The queue is full, with {limit} runs. Try again shortly."
                        raise CorebankError("queue_full", message)
                    if accepted:
                        accepted(connection, added["run_id"])
                    self.queues.submit(connection, added)
                    return self.store.view(added)
            for first in self.store.rows(sa.select(runs).where(runs.c.claim == row["claim"])):
                if first["caller"] != row["caller"] or first["call_digest"] != row["call_digest"]:
                    other = "by another caller" if first["caller"] != row["caller"] else "with other inputs"
                    message = f"This idempotency key has been used {other}. Use a new key for a new write."
                    raise CorebankError("idempotency_key_reused", message)
                if (
                    kind_of(first["run_id"]) == "workflow"
                    and first["state"] == "done"
                    and not is_complete(dict(first))
                ):
                    return self._carry_on(first["run_id"], row, accepted=accepted)
                return self.store.view(first)

    def retry(self, who: Principal, run_id: str, rows: list[Json] | None = None) -> Run:
        """Carry on a workflow's run that has stopped. Its stopped `rows`, or all, are tried again."""
        run = self.get(who, run_id)
        if run.state != "done":
            raise CorebankError("run_in_progress", f"{run_id} has not ended. Let it end, or cancel it.")
        if run.kind != "workflow" or not (run.result and run.result.error):
            raise CorebankError("run_ended", f"{run_id} is not a workflow's run that has stopped.")
        if not may_call(who, run.capability):
            raise CorebankError("forbidden", f"This token may not run {run.capability}.")
        claim = self.store.call(run_id)["claim"]
        newer = sa.select(runs.c.run_id).where(runs.c.claim == claim, runs.c.run_id != run_id)
        for other in self.store.rows(newer) if claim else ():
            raise CorebankError("idempotency_key_reused", f"This run's key has passed to {other['run_id']}.")
        run = self._carry_on(run_id, None, rows, who.name)
        self.queues.wake()
        return run

    def _carry_on(
        self,
        run_id: str,
        newer: Json | None,
        rows: list[Json] | None = None,
        by: str | None = None,
        accepted: Accepted | None = None,
    ) -> Run:
        queue = self.queues.prepare_workflows()
        with self.store.update(run_id) as update:
            if update.row["state"] == "done":
                if accepted:
                    accepted(update.connection, run_id)
                reopen(update, queue, by or update.row["caller"], newer, rows)
                self.queues.enqueue(update)
        return self.store.view(update.row)

    def get(self, who: Principal, run_id: str) -> Run:
        """To an agent, another caller's run does not exist. Nor does one outside an operator's limits."""
        run = self.store.run(run_id)
        if not who.sees_every_run and run.caller != who.name:
            raise no_run(run_id)
        if who.sees_every_run and who.is_limited and not self.store.runs(*visible(who), run_id=run_id):
            raise no_run(run_id)
        return run

    def intervention(self, who: Principal, intervention_id: str) -> Intervention:
        for found in self.store.interventions(*visible(who), id=intervention_id):
            return found
        raise CorebankError("intervention_not_found", f"There is no intervention {intervention_id:.100}.")

    async def wait(self, run: Run, seconds: float | None = None, *, for_people: bool = False) -> Run:
        """Wait until the run ends or the time is up. Without `for_people`, also until it needs a person."""
        deadline = time.monotonic() + (self.settings.call_wait_seconds if seconds is None else seconds)
        ends = ("done",) if for_people else ("done", "waiting")
        poll = POLL_SECONDS
        with self.store.watch(run.run_id) as changes:
            while run.state not in ends and not self.closing and (left := deadline - time.monotonic()) > 0:
                try:
                    run = self.store.view(await asyncio.wait_for(changes.get(), min(left, poll)))
                except TimeoutError:
                    # The run has been accepted, so its caller is owed its id even if the database is away.
                    with suppress(CorebankError):
                        run = await asyncio.to_thread(self.store.run, run.run_id)
                if run.background and not for_people:
                    break
                # This process reports the changes that it makes, so its own runs are seldom read again.
                poll = _OWN_RUN_POLL_SECONDS if run.worker == self.queues.node_id else POLL_SECONDS
        return run

    def download(self, who: Principal, run_id: str, output: str) -> Path:
        """The file that a run downloaded as one of its outputs."""
        result = self.get(who, run_id).result
        value = ((result and result.outputs) or {}).get(output)
        if isinstance(value, dict) and "path" in value:
            path = (self.settings.home / str(value["path"])).resolve()
            owner, *inside = Path(str(value["path"])).parts[-3:]
            if (machines := shared(self.settings)) and RUN_ID.fullmatch(owner):
                machines.runs.fetch(owner)  # The path is in the home of the machine that made the run.
                path = self.settings.state_dir.joinpath("downloads", owner, *inside).resolve()
            if path.is_relative_to((self.settings.state_dir / "downloads").resolve()) and path.is_file():
                return path
        raise CorebankError("file_not_found", f"{run_id} has no file as its output {output!r}, or no longer.")

    def cancel(self, who: Principal, run_id: str) -> Run:
        """A run with a session ends before its next action. One that has ended is left as it is."""
        results.cancel(self.settings, self.store, self.get(who, run_id).run_id, who.name)
        return self.store.run(run_id)


def _checked_key(capability: Contract, given: str | None) -> str:
    key = (given or "").strip()
    if not key:
        raise CorebankError(
            "idempotency_key_required",
            f"{capability.id} makes a change, so the call needs an idempotency key: a new one for each "
            "intended change, and the same one when a call is repeated. Give it as the header "
            "Idempotency-Key over HTTP, or as the argument idempotency_key over MCP.",
        )
    if len(key) > MAX_KEY_LENGTH or not key.isprintable():
        message = f"An idempotency key is plain text of up to {MAX_KEY_LENGTH} characters."
        raise CorebankError("input_validation_failed", message)
    return key
