"""A stored schedule, and what it would run in the home as it is now."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import sqlalchemy as sa

from corebank_agent.capability.contract import Contract
from corebank_agent.capability.deployment import Deployment, read_deployment_file
from corebank_agent.errors import CorebankError
from corebank_agent.service.limits import may_call, may_reach, may_use
from corebank_agent.service.models import Json, Principal
from corebank_agent.service.runs import Runs
from corebank_agent.service.schedules.dates import with_dates
from corebank_agent.service.schedules.timing import Timing
from corebank_agent.service.tables import schedules
from corebank_agent.service.workflow_calls import places
from corebank_agent.workflow.program import Program


class Job:
    """`said` is the definition, with its `base_url`, `saved_by`, and a `revision` that each save renews.

    Its `limits` are those of the token that saved it. They hold for any version that it comes to run.
    """

    def __init__(self, runs: Runs, said: Json, row: Mapping[Any, Any] | None = None) -> None:
        self.said, self.row = said, row or {}
        self.name: str = said["name"]
        self.timing = Timing(said["cron"], said["time_zone"])
        # Any node may start it, so the node's own default deployment has no say.
        self.runs = Runs(runs.settings, runs.store, runs.queues, said["deployment"], said["base_url"])

    @classmethod
    def stored(cls, runs: Runs, row: Mapping[Any, Any]) -> Job:
        return cls(runs, runs.store.vault.open(row["definition"]), row)

    @classmethod
    def named(cls, runs: Runs, name: str) -> Job:
        for row in runs.store.rows(sa.select(schedules).where(schedules.c.name == name)):
            return cls.stored(runs, row)
        raise no_schedule(name)

    @classmethod
    def locked(cls, runs: Runs, connection: sa.Connection, name: str) -> Job:
        """Every change to a schedule, its times or its allowance is made under this lock."""
        lock = schedules.update().where(schedules.c.name == name).values(next_at=schedules.c.next_at)
        if row := connection.execute(lock.returning(schedules)).mappings().first():
            return cls.stored(runs, row)
        raise no_schedule(name)

    def change(self, connection: sa.Connection, **values: Any) -> None:
        connection.execute(schedules.update().where(schedules.c.name == self.name).values(**values))

    def inputs_at(self, due: float) -> Json:
        return with_dates(self.said["inputs"], self.timing.local(due).date())

    def caller(self, name: str | None = None) -> Principal:
        capabilities, deployments = self.said.get("limits", ((), ()))
        return Principal(name or self.said["saved_by"], "admin", tuple(capabilities), tuple(deployments))

    def is_within(self, who: Principal) -> bool:
        has_default = self.said["deployment"] or self.said["base_url"]
        if not may_call(who, self.said["capability"]) or (
            has_default and not may_reach(who, self.said["deployment"])
        ):
            return False
        try:
            return not who.deployments or may_use(who, self.contract)
        except CorebankError:  # It cannot run now, and where it would is not known.
            return bool(who.name == self.said["saved_by"])

    @cached_property
    def contract(self) -> Contract:
        return self.runs.capability(self.caller(), self.said["capability"])

    @cached_property
    def moves_money(self) -> bool:
        if isinstance(self.contract, Program):
            return self.contract.writes_amount(None)
        specs = (each for spec in self.contract.inputs.values() for each in (spec, *spec.columns.values()))
        return self.contract.writes and any(each.type == "money" for each in specs)

    @cached_property
    def fingerprint(self) -> str:
        """What a standing approval is tied to. A workflow's hash covers those of its capabilities."""
        if isinstance(self.contract, Program):
            where = places(self.runs.settings, self.contract, self.said)
        else:
            where = {"": self.runs.deployment(None)}
        declared = {step: self._declared(deployment) for step, deployment in where.items()}
        bound = [self.said["revision"], self.contract.ref, self.contract.content_hash, declared]
        return self.runs.store.vault.digest(bound)[:32]

    def _declared(self, deployment: Deployment) -> list[Any]:
        """Without its defaults, so that a release that adds a key voids nothing."""
        if deployment.name is None:
            return [deployment.base_url]
        _, file = read_deployment_file(self.runs.settings, deployment.name)
        return [deployment.name, deployment.base_url, file.model_dump(mode="json", exclude_defaults=True)]


def no_schedule(name: str) -> CorebankError:
    return CorebankError("schedule_not_found", f"There is no schedule {name[:100]}.")
