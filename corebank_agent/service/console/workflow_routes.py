"""The routes behind a workflow's page in the Catalog. They answer as those of a capability do."""

from __future__ import annotations

from fastapi import APIRouter

from corebank_agent.control.audit_log import AuditLog
from corebank_agent.errors import CorebankError
from corebank_agent.service.api.access import Admin, CurrentNode, Viewer
from corebank_agent.service.api.parameters import Id
from corebank_agent.service.console.review_routes import Approving, Withdrawing, review_history, withdraw_file
from corebank_agent.service.console.routes import PRIVATE
from corebank_agent.service.console.workflow_views import workflow_changes, workflow_entry
from corebank_agent.service.limits import may_call
from corebank_agent.service.models import Json
from corebank_agent.service.node import Node
from corebank_agent.workflow.catalog import WorkflowEntry
from corebank_agent.workflow.review import diff

router = APIRouter(prefix="/console/workflows", include_in_schema=False, dependencies=PRIVATE)


def _entry(node: Node, ref: str) -> WorkflowEntry:
    """A name is looked up among the catalog's, and never taken for a path."""
    for entry in node.runs.workflows.entries():
        if entry.ref == ref:
            return entry
    raise CorebankError("workflow_not_found", f"There is no workflow {ref[:100]}.")


@router.get("")
def workflows(node: CurrentNode, who: Viewer) -> Json:
    return {
        "entries": [workflow_entry(each) for each in node.runs.workflows.entries() if may_call(who, each.id)]
    }


@router.get("/diff")
def difference(node: CurrentNode, old: str, new: str) -> Json:
    before, after = _entry(node, old).program, _entry(node, new).program
    if before is None or after is None:
        raise CorebankError("workflow_not_found", "Both versions must be valid.")
    return workflow_changes(before, after)


@router.get("/{ref}/reviews")
def reviews(node: CurrentNode, ref: Id) -> list[Json]:
    entry = _entry(node, ref)
    return review_history(node, entry.path, entry.program.content_hash if entry.program else None)


@router.post("/{ref}/approve")
def approve(node: CurrentNode, who: Admin, ref: Id, body: Approving) -> None:
    """A draft is sealed first. Its file can be edited at any moment, so the seal is compared once more."""
    entry, catalog = _entry(node, ref), node.runs.workflows
    changed = CorebankError("bad_request", f"{ref} has changed since it was shown. Review it again.")
    if (shown := entry.program) is None or shown.content_hash != body.content_hash:
        raise changed
    if entry.state == "approved":
        raise CorebankError("bad_request", f"{entry.approved_by} has already approved {ref}.")
    sealed = shown if shown.source.content_hash else catalog.seal(entry.path)[0]
    if diff(shown, sealed).changes:
        raise changed
    catalog.approve(sealed.ref, who.name)
    AuditLog(node.settings).record("approval", "workflow_approved", who.name, sealed.ref)


@router.post("/{ref}/withdraw")
def withdraw(node: CurrentNode, who: Admin, ref: Id, body: Withdrawing) -> None:
    withdraw_file(node, _entry(node, ref).path, who.name, body.reason)
