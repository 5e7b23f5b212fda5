"""What a token that is limited to some capabilities and deployments may run and see.

A workflow counts by its own id, and by the deployment of every step.
"""

from __future__ import annotations

from collections.abc import Iterable
from fnmatch import fnmatchcase

import sqlalchemy as sa

from corebank_agent.capability.contract import Contract
from corebank_agent.errors import CorebankError
from corebank_agent.service.models import Principal
from corebank_agent.service.tables import runs
from corebank_agent.workflow.program import Program

DEFAULT = "default"
"""Stands for the deployment that has no name, only a `--base-url`."""


def may_call(who: Principal, ref: str) -> bool:
    name = ref.partition("@")[0]
    return not who.capabilities or any(fnmatchcase(name, scope) for scope in who.capabilities)


def may_reach(who: Principal, deployment: str | None) -> bool:
    return not who.deployments or (deployment or DEFAULT) in who.deployments


def may_use(who: Principal, contract: Contract) -> bool:
    steps = contract.source.calls() if isinstance(contract, Program) else ()
    named = (step.deployment for step in steps if step.deployment)
    return may_call(who, contract.id) and all(may_reach(who, name) for name in named)


def require_reach(who: Principal, deployment: str | None) -> None:
    if not may_reach(who, deployment):
        named = ", ".join(name for name in who.deployments if name != DEFAULT)
        place = f"the deployment {deployment:.100}" if deployment else "the default deployment"
        fix = f"Name one of: {named}." if named else "It is for the service's --base-url only."
        raise CorebankError("forbidden", f"This token may not use {place}. {fix}")


def reach_of(deployments: Iterable[str | None]) -> str:
    """The column `reach`. No name has a slash, since it is a file's."""
    return "".join(sorted({f"/{name or DEFAULT}/" for name in deployments}))


def visible(who: Principal) -> list[sa.ColumnElement[bool]]:
    """The runs that a viewer or an operator may see and act on. A workflow's calls come with its run."""
    if not who.is_limited:
        return []
    parents = runs.alias()
    with_its_workflow = sa.exists().where(parents.c.run_id == runs.c.parent, _within(who, parents))
    return [_within(who, runs) | with_its_workflow]


def _within(who: Principal, table: sa.FromClause) -> sa.ColumnElement[bool]:
    conditions = []
    if who.capabilities:
        patterns = (scope.replace("_", "/_").replace("*", "%") for scope in who.capabilities)
        conditions.append(sa.or_(*(table.c.capability_id.like(each, escape="/") for each in patterns)))
    if who.deployments:
        # A workflow is within the limits if the token's deployments make up all of its `reach`.
        whole, names = sa.func.length(table.c.reach), sorted(set(who.deployments))
        parts = (
            whole - sa.func.length(sa.func.replace(table.c.reach, reach_of([name]), "")) for name in names
        )
        is_workflow, covered = table.c.run_id.startswith("wor"), sum(parts, sa.literal(0)) == whole
        conditions.append(sa.case((is_workflow, covered), else_=table.c.deployment.in_(names)))
    return sa.and_(*conditions)
