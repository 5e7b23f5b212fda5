"""Standing approvals. One is asked at the moment of each write, so a withdrawal stops a run under way."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import sqlalchemy as sa

from corebank_agent.capability.input_tables import amounts_in
from corebank_agent.control import audit_log
from corebank_agent.control.approver import Approval, Consent
from corebank_agent.errors import CorebankError
from corebank_agent.service.models import Json
from corebank_agent.service.runs import Runs
from corebank_agent.service.schedules.job import Job
from corebank_agent.service.schedules.models import Limits, StandingApproval
from corebank_agent.service.tables import schedule_times, standing_writes

MAX_DAYS = 366


class NotCovered(Exception):
    """Its text says why, to the person who is asked instead."""


class Standing:
    """Every method blocks. A run's `ticket` has its `name`, `due`, `key`, `extra` and `fingerprint`."""

    def __init__(self, runs: Runs, clock: Callable[[], float] = time.time) -> None:
        self._runs, self._store, self._clock = runs, runs.store, clock

    def sign(self, name: str, by: str, limits: Limits, fingerprint: str) -> None:
        """`fingerprint` is the one that the signer was shown."""
        with self._store.transaction() as connection:
            job = Job.locked(self._runs, connection, name)
            if job.fingerprint != fingerprint:
                message = f"{name}, its version or its deployment has changed since you saw it. Look again."
                raise CorebankError("schedule_changed", message)
            if fault := self._fault(job, limits):
                raise CorebankError("schedule_invalid", fault)
            signed = {"by": by, "signed_at": self._clock(), "capability": job.contract.ref}
            signed |= {"fingerprint": fingerprint, **limits.model_dump(mode="json")}
            job.change(connection, standing=self._store.vault.seal(signed))
            about = {"capability": job.contract.ref, **limits.model_dump(mode="json")}
            audit_log.record(connection, "approval", "standing_approval_signed", by, name, **about)

    def _fault(self, job: Job, limits: Limits) -> str | None:
        today, ref = job.timing.local(self._clock()).date(), job.contract.ref
        if not job.contract.writes:
            return f"{ref} only reads, so it needs no approval."
        if not today <= limits.until <= today + timedelta(MAX_DAYS):
            return f"Its last day must be from {today} to {today + timedelta(MAX_DAYS)}."
        if job.moves_money and not (limits.max_amount or limits.max_total):
            return f"{ref} moves money, so limit the amount of a write, the total of a run, or both."
        if not job.moves_money and (limits.max_amount or limits.max_total):
            return (
                f"No write of {ref} takes an input that is money, so a limit on amounts would hold nothing."
            )
        return None

    def withdraw(self, name: str, by: str) -> None:
        with self._store.transaction() as connection:
            if (job := Job.locked(self._runs, connection, name)).row["standing"]:
                job.change(connection, standing=None)
                audit_log.record(connection, "approval", "standing_approval_withdrawn", by, name)

    def of(self, job: Job) -> StandingApproval | None:
        if not job.row["standing"]:
            return None
        signed = self._store.vault.open(job.row["standing"])
        try:
            state = "valid" if signed.pop("fingerprint") == job.fingerprint else "void"
        except CorebankError:
            state = "void"
        if job.timing.local(self._clock()).date().isoformat() > signed["until"]:
            state = "expired"
        return StandingApproval.model_validate(signed | {"state": state})

    def check_list(self, ticket: Json, amounts: Sequence[Decimal]) -> None:
        """Raises NotCovered, so that a run with too much to write goes to a person whole."""
        with self._store.transaction() as connection:
            _require_within(self._in_force(connection, ticket)[1], amounts)

    def consent(self, call: Json, approval: Approval) -> Consent:
        """Take a call's write out of its due time's allowance, or raise NotCovered.

        A write that is tried again keeps its share, and one that was refused does not give it back.
        """
        ticket, vault = call["schedule"], self._store.vault
        with self._store.transaction() as connection:
            job, signed = self._in_force(connection, ticket)
            if approval.approvers > 1:
                raise NotCovered(
                    "The standing approval does not count where the policy wants several people."
                )
            if call.get("edits"):
                raise NotCovered("The standing approval does not cover edited inputs.")
            # A rule of the policy may have changed an input since the call was made.
            amounts = {name: Decimal(text) for name, text in call.get("amounts", {}).items()}
            amounts |= amounts_in(approval.inputs, job.runs.catalog.get(call["capability"]).inputs)
            amount = sum(map(abs, amounts.values()), Decimal(0))
            mine = {"time": ticket["key"], "write": vault.digest(call["idempotency_key"])}
            of_this_time = standing_writes.c.time == mine["time"]
            connection.execute(
                standing_writes.delete().where(of_this_time, standing_writes.c.write == mine["write"])
            )
            others = connection.scalars(sa.select(standing_writes.c.amount).where(of_this_time))
            _require_within(signed, [*(Decimal(vault.open(each)) for each in others), amount])
            connection.execute(standing_writes.insert().values(amount=vault.seal(amount), **mine))
            audit_log.record(
                connection, "approval", "standing_approval_used", signed.by, job.name, key=ticket["key"]
            )
        note = f"The standing approval of {job.name}, signed {signed.signed_at:%Y-%m-%d %H:%M} UTC."
        return Consent("approved", (signed.by,), note)

    def _in_force(self, connection: sa.Connection, ticket: Json) -> tuple[Job, StandingApproval]:
        try:
            job = Job.locked(self._runs, connection, ticket["name"])
        except CorebankError:
            raise NotCovered(f"The schedule {ticket['name']} has been deleted.") from None
        if (signed := self.of(job)) is None:
            raise NotCovered(f"The schedule {job.name} has no standing approval.")
        if signed.state == "expired":
            raise NotCovered(f"The standing approval ended on {signed.until}.")
        if signed.state == "void" or ticket["fingerprint"] != job.fingerprint:
            raise NotCovered("The standing approval is for another version, deployment or schedule.")
        if ticket["extra"] or datetime.fromtimestamp(ticket["due"], UTC) < signed.signed_at:
            raise NotCovered("The standing approval covers only the times that fall due after its signing.")
        if not connection.scalar(
            sa.select(schedule_times.c.key).where(schedule_times.c.key == ticket["key"])
        ):
            raise NotCovered("This run is so old that the count of its writes has been pruned.")
        return job, signed


def _require_within(limits: Limits, amounts: Sequence[Decimal]) -> None:
    if len(amounts) > limits.max_writes:
        raise NotCovered(f"The standing approval's limit on the writes of a run is {limits.max_writes:,}.")
    if limits.max_amount and max(amounts, default=0) > limits.max_amount:
        raise NotCovered(f"The standing approval's limit on one write is {limits.max_amount:f}.")
    if limits.max_total and sum(amounts) > limits.max_total:
        raise NotCovered(f"The standing approval's limit on the total of a run is {limits.max_total:f}.")
