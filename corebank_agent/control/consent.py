"""Asking for approval: what an approver is shown, and what the approval is bound to."""

from __future__ import annotations

import asyncio
import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal

from corebank_agent.capability.input_tables import columns, rows_of
from corebank_agent.control.approver import Approval, Consent
from corebank_agent.control.gates import Ask
from corebank_agent.control.lease import Ticket
from corebank_agent.control.run_context import RunContext
from corebank_agent.errors import Stop
from corebank_agent.evidence.ledger import Ledger
from corebank_agent.screen.conditions import is_prose
from corebank_agent.screen.places import shown_values
from corebank_agent.surface.gestures import Gesture

_CLOCK = re.compile(r"\b\d{1,2}:\d{2}(:\d{2})?( ?[AP]M)?\b", re.IGNORECASE)
_COUNTDOWN = re.compile(r"\b\d+ ?(?=(s|secs?|seconds?|mins?|minutes?)\b)", re.IGNORECASE)


@dataclass(frozen=True)
class HeldWrite:
    """A request that is being held, and its fields."""

    request: str
    fields: dict[str, str]


class WouldSend(Exception):
    """A dry run has reached its write."""

    def __init__(self, approval: Approval) -> None:
        self.approval = approval


def approval_for(gesture: Gesture, ask: Ask, context: RunContext) -> Approval:
    frame, inputs = gesture.frame, context.bindings.inputs
    shown = shown_values(frame) if frame else {}
    # The approval outlives a change to a clock or a countdown, but not a new message.
    prose = [node.name for node in frame.nodes if is_prose(node)] if frame else []
    messages = [_COUNTDOWN.sub("", text) for text in prose]
    screen: object = [shown, messages]
    verb = "Call" if gesture.tool else gesture.kind.capitalize()
    if gesture.tool:
        # The application versions its own offer, and the rest of its screen may change all the while.
        screen = dict(gesture.tool.arguments)
        shown |= {name: str(value) for name, value in gesture.tool.arguments.items()}
    files = [name for name in inputs if context.local_folder and context.bindings.specs[name].type == "file"]
    given = {**inputs, **{name: inputs[name].removeprefix(context.local_folder) for name in files}}
    bound = json.dumps([context.content_hash, gesture.step, gesture.control, sorted(given.items()), screen])
    digest = hashlib.sha256(_CLOCK.sub("", bound).encode()).hexdigest()
    shown = shown | dict(_rows_shown(context))
    action = f'{verb} "{gesture.control}"' if gesture.control else verb
    return Approval(
        digest, context.capability, gesture.step, action, dict(inputs), shown, ask.reason, ask.approvers
    )


def _rows_shown(context: RunContext) -> Iterator[tuple[str, str]]:
    """Each row of each table, and the total of each column of money."""
    for name, value in context.bindings.inputs.items():
        if (spec := context.bindings.specs[name]).type != "table":
            continue
        rows, typed = rows_of(value), columns(spec)
        for number, row in enumerate(rows, 1):
            cells = (f"{each} {'[hidden]' if typed[each].sensitive else text}" for each, text in row.items())
            yield f"{name}, row {number} of {len(rows)}", ", ".join(cells)
        for each in (each for each in typed if typed[each].type == "money" and not typed[each].sensitive):
            yield f"{name}, total {each}", str(sum(Decimal(row.get(each, 0)) for row in rows))


async def get_consent(
    approval: Approval,
    sent: HeldWrite | None,
    halt: bool,
    context: RunContext,
    ledger: Ledger,
    ticket: Ticket,
) -> None:
    """Returns only with enough approvals. With `halt`, nobody is asked, and this raises `WouldSend`."""
    if sent:
        fields = {name: ledger.redactor.text(text) for name, text in sent.fields.items()}
        approval = replace(approval, request=sent.request, sent=fields)
    if halt:
        raise WouldSend(approval)
    consent = await context.supervisor.approve(approval)
    enough = len(set(consent.by)) >= approval.approvers
    answer = consent.answer if enough or consent.answer != "approved" else "pending"
    said = {"answer": answer, "by": list(consent.by), "note": consent.note, "digest": approval.digest}
    about = {"step": approval.step, "action": approval.action, "shown": approval.shown, "sent": approval.sent}
    ledger.row("approval", actor=ticket.actor, epoch=ticket.epoch, **about, **said)
    if answer != "pending":
        await asyncio.to_thread(_put_in_audit_log, ledger, approval, consent)
    if answer == "declined":
        raise Stop("approval_declined", f"consent to {approval.action}", "that it was declined", consent.note)
    if answer == "pending":
        people = "an approval" if approval.approvers == 1 else f"{approval.approvers} different approvers"
        found = "none yet" if enough or not consent.by else "one"
        raise Stop("approval_required", f"{people} to {approval.action}", found)


def _put_in_audit_log(ledger: Ledger, approval: Approval, consent: Consent) -> None:
    """Every way of approving passes here, from --yes to a standing approval."""
    from corebank_agent.control.audit_log import AuditLog  # a look-up starts sooner without it

    about = {"capability": approval.capability, "step": approval.step}
    by = " and ".join(consent.by)
    AuditLog(ledger.settings).record("approval", f"write_{consent.answer}", by, ledger.run_id, **about)
