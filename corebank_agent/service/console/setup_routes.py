"""The routes behind the console's set-up: deployments, their secrets, and what is still missing."""

from __future__ import annotations

import time
from typing import Annotated

import sqlalchemy as sa
from fastapi import APIRouter, Query
from pydantic import Field

from corebank_agent.capability.schema import Name
from corebank_agent.capability.stored_secrets import StoredSecret
from corebank_agent.control.audit_log import AuditLog
from corebank_agent.service.api.access import Admin, CurrentNode, Viewer
from corebank_agent.service.api.errors import bad_fields
from corebank_agent.service.api.parameters import WORD, Body, Id
from corebank_agent.service.console import deployments
from corebank_agent.service.console.deployments import DeploymentForm
from corebank_agent.service.console.routes import PRIVATE
from corebank_agent.service.limits import DEFAULT, may_call, may_reach
from corebank_agent.service.models import Json
from corebank_agent.service.node import Node
from corebank_agent.service.tables import ENDED_REPLAY, runs

_USUAL_SECRETS = ("username", "password")
_ANSWERED = sa.select(runs.c.run_id).where(ENDED_REPLAY, runs.c.status.in_(("success", "business_outcome")))

router = APIRouter(prefix="/console", include_in_schema=False, dependencies=PRIVATE)


class NewDeployment(Body):
    name: str = Field(pattern=r"^[a-z0-9][a-z0-9_-]{0,59}$")
    form: DeploymentForm


class Secrets(Body):
    """A value of None removes the secret."""

    deployment: str | None = Field(default=None, pattern=WORD)
    values: dict[Name, Annotated[str, Field(min_length=1, max_length=4000)] | None] = Field(
        max_length=50, repr=False
    )


@router.get("/setup")
def setup(
    node: CurrentNode, who: Viewer, secret: Annotated[list[Name] | None, Query(max_length=50)] = None
) -> Json:
    """`secret` names more secrets to report on. No answer ever holds a secret's value."""
    entries = [entry for entry in node.runs.catalog.entries() if may_call(who, entry.id)]
    needed = [name for entry in entries if entry.capability for name in entry.capability.secrets]
    described = deployments.described(node.runs, [*_USUAL_SECRETS, *needed, *(secret or ())])
    return {
        "deployments": [each for each in described if may_reach(who, each["name"])],
        "drafts": [entry.ref for entry in entries if entry.state == "draft"],
        "approved": [entry.ref for entry in entries if entry.state == "approved"],
        "has_answered": bool(node.store.rows(_ANSWERED.limit(1))),
        "one_run": node.one_run,
        "has_provider": node.settings.oidc_issuer is not None,
        "works": node.host.works,
    }


@router.post("/deployments")
def add_deployment(node: CurrentNode, who: Admin, body: NewDeployment) -> None:
    deployments.add(node.settings, body.name, body.form, who.name)
    _record(node, "deployment_added", who.name, body.name, **body.form.model_dump(exclude_defaults=True))
    node.queues.prepare(node.runs.deployment(body.name))


@router.post("/deployments/{name}")
def change_deployment(node: CurrentNode, who: Admin, name: Id, body: DeploymentForm) -> None:
    deployments.change(node.settings, name, body, who.name)
    _record(node, "deployment_changed", who.name, name, **body.model_dump(exclude_defaults=True))


@router.post("/deployments/{name}/remove")
def remove_deployment(node: CurrentNode, who: Admin, name: Id) -> None:
    deployments.remove(node.settings, name)
    _record(node, "deployment_removed", who.name, name)


@router.post("/secrets")
def store_secrets(node: CurrentNode, who: Admin, body: Secrets) -> None:
    store = node.runs.deployment(body.deployment).secret_store(node.settings)
    if bad := [name for name, value in body.values.items() if value and not value.isprintable()]:
        raise bad_fields(dict.fromkeys(bad, "A secret is one line, with no tab or hidden character."))
    for name, value in body.values.items():
        if value is None:
            store.remove(name)
        else:
            store.put(name, StoredSecret(value, who.name, time.time()))
        action = "secret_removed" if value is None else "secret_stored"
        _record(node, action, who.name, name, deployment=body.deployment or node.runs.default[0] or DEFAULT)


def _record(node: Node, action: str, by: str, subject: str, /, **detail: object) -> None:
    AuditLog(node.settings).record("settings", action, by, subject, **detail)
