"""The routes behind a version's review: its changes in words, its approval, and the withdrawal of that."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path

from fastapi import APIRouter
from pydantic import Field

from corebank_agent.capability.approvals import trusted_reviews, withdraw_reviews, withdrawals
from corebank_agent.capability.catalog import Entry
from corebank_agent.capability.diff import contract_breaks
from corebank_agent.capability.diff_words import diff_in_words
from corebank_agent.control.audit_log import AuditLog
from corebank_agent.errors import CorebankError
from corebank_agent.service.api.access import Admin, CurrentNode
from corebank_agent.service.api.parameters import Body, Id, Note
from corebank_agent.service.console.routes import PRIVATE
from corebank_agent.service.models import Json
from corebank_agent.service.node import Node

router = APIRouter(prefix="/console", include_in_schema=False, dependencies=PRIVATE)


class Approving(Body):
    content_hash: str = Field(max_length=100, description="The seal of what the reviewer was shown.")


class Withdrawing(Body):
    reason: Note = Field(min_length=1)


def _entry(node: Node, ref: str) -> Entry:
    """A name is looked up among the catalog's, and never taken for a path."""
    for entry in node.runs.catalog.entries():
        if entry.ref == ref:
            return entry
    raise CorebankError("capability_not_found", f"There is no capability {ref[:100]}.")


@router.get("/diff")
def difference(node: CurrentNode, old: str, new: str) -> Json:
    before, after = _entry(node, old).capability, _entry(node, new).capability
    if before is None or after is None:
        raise CorebankError("capability_not_found", "Both versions must have valid seals.")
    changes = [asdict(change) for change in diff_in_words(before, after)]
    return {"changes": changes, "breaks": list(contract_breaks(before, after))}


@router.get("/catalog/{ref}/reviews")
def reviews(node: CurrentNode, ref: Id) -> list[Json]:
    entry = _entry(node, ref)
    return review_history(node, entry.path, entry.capability.content_hash if entry.capability else None)


def review_history(node: Node, path: Path, seal: str | None) -> list[Json]:
    """Who has approved this version and who has withdrawn an approval, oldest first."""
    events: list[Json] = []
    for each in withdrawals(node.settings, path):
        events.append({"did": "approved", "by": each.approval.by, "at": each.approval.at})
        events.append({"did": "withdrew", "by": each.by, "at": each.at, "reason": each.reason})
    if review := trusted_reviews(node.settings, path).get(seal or ""):
        events.append({"did": "approved", "by": review.by, "at": review.at})
    return events


@router.post("/catalog/{ref}/approve")
def approve(node: CurrentNode, who: Admin, ref: Id, body: Approving) -> None:
    entry = _entry(node, ref)
    if entry.capability is None or entry.capability.content_hash != body.content_hash:
        raise CorebankError("bad_request", f"{ref} has changed since it was shown. Review it again.")
    if entry.state == "approved":  # A second signature by this home would replace the first reviewer's.
        raise CorebankError("bad_request", f"{entry.approved_by} has already approved {ref}.")
    node.runs.catalog.approve(ref, who.name)
    AuditLog(node.settings).record("approval", "capability_approved", who.name, ref)


@router.post("/catalog/{ref}/withdraw")
def withdraw(node: CurrentNode, who: Admin, ref: Id, body: Withdrawing) -> None:
    withdraw_file(node, _entry(node, ref).path, who.name, body.reason)


def withdraw_file(node: Node, path: Path, by: str, reason: str) -> None:
    if not trusted_reviews(node.settings, path):
        raise CorebankError("bad_request", f"{path.stem} has no approval to withdraw.")
    withdraw_reviews(node.settings, path, by, reason)
    AuditLog(node.settings).record("approval", "approval_withdrawn", by, path.stem)
