"""A request to run a workflow: how it is kept, where its steps run, and how an ended run is opened again.

`round` counts how often somebody has started the run. A stopped call is made again only in a later round.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from corebank_agent.capability.deployment import Deployment, load_deployment
from corebank_agent.capability.input_tables import rows_of
from corebank_agent.capability.seal import content
from corebank_agent.errors import CorebankError
from corebank_agent.evidence.ledger import new_run_id
from corebank_agent.service.calls import new_row, shown_inputs
from corebank_agent.service.limits import reach_of
from corebank_agent.service.models import Json
from corebank_agent.service.run_update import RunUpdate
from corebank_agent.settings import Settings
from corebank_agent.vault import Vault
from corebank_agent.workflow.program import Program


def needs_default(program: Program) -> bool:
    return any(step.deployment is None for step in program.source.calls())


def places(settings: Settings, program: Program, call: Mapping[str, Any]) -> dict[str, Deployment]:
    """Where each step runs. `call` has the run's own `deployment` and `base_url`."""
    found = {
        name: load_deployment(settings, name or call["deployment"], call["base_url"] if own else None)
        for name in {step.deployment for step in program.source.calls()}
        for own in [name in (None, call["deployment"])]
    }
    return {step.id: found[step.deployment] for step in program.source.calls()}


def workflow_row(settings: Settings, vault: Vault, program: Program, caller: str, asked: Json) -> Json:
    """A new run's row. `asked` has checked `inputs` and a call's options. With no key, its id is one."""
    run_id, where = new_run_id("workflow"), places(settings, program, asked)
    default = next((where[step.id] for step in program.source.calls() if step.deployment is None), None)
    key = asked["idempotency_key"] or run_id
    claim = (
        None if asked["dry_run"] else vault.digest([default and default.scope, "workflow", program.id, key])
    )
    inputs, shown = dict(asked["inputs"]), {}
    for name, text in asked["inputs"].items():
        if program.inputs[name].type == "table":
            rows = rows_of(text)
            inputs[name], shown[name] = sorted(map(vault.digest, rows)), f"{len(rows):,} rows"
        else:
            shown |= shown_inputs(program, {name: text})
    call = asked | {"capability": program.ref, "workflow": content(program.pinned), "shown": shown}
    call |= {"idempotency_key": key, "claim": claim, "round": 1, "writes": program.writes}
    row = new_row(vault, run_id, program.ref, default or next(iter(where.values())), caller, call)
    # The order of a table's rows is left out, since no key depends on it.
    row["reach"] = reach_of(each.name for each in where.values())
    return row | {"claim": claim, "call_digest": vault.digest([inputs, program.procedure])}


def require_same(first: Mapping[str, Any], row: Json) -> None:
    """Under other step ids or row keys, a write that has been made would get a new key."""
    if first["call_digest"] != row["call_digest"]:
        raise CorebankError(
            "idempotency_key_reused",
            f"This idempotency key belongs to {first['run_id']}, which had other inputs or other steps. "
            "Give the same to carry on. Under a new key, every write is made anew.",
        )


def is_complete(row: Mapping[str, Any]) -> bool:
    return row["status"] in ("success", "business_outcome")


def reopen(
    update: RunUpdate, queue: str, by: str, newer: Json | None = None, again: list[Json] | None = None
) -> None:
    """Begin the next round, with the call in the row `newer` if there is one. The caller then queues the run.

    With `again`, only the stopped calls of those rows are made again.
    """
    vault, row = update.vault, update.row
    earlier = vault.open(row["call"])
    call = vault.open(newer["call"]) if newer else earlier | {"approver": None}
    if row["cancelled_by"]:  # Whoever cancelled the run has taken back its approval.
        earlier["asked"] = None
        call |= {} if newer else {"approved": None}
    call |= {"round": earlier["round"] + 1, "again": again, "asked": earlier.get("asked")}
    update.set(call=vault.seal(call), capability=call["capability"], claim=call["claim"], queue=queue)
    update.set(reach=(newer or row)["reach"])
    update.set(**dict.fromkeys(("result", "status", "effect", "finished_at", "cancelled_by")))
    update.event("started_again", round=call["round"], by=by)
