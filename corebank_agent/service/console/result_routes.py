"""The routes behind what a run gave: its rows, its list of writes, its files, and its sensitive outputs."""

from __future__ import annotations

from typing import Annotated
from urllib.parse import unquote

import sqlalchemy as sa
from fastapi import APIRouter, Header, Query, Response

from corebank_agent.control.identity import identity
from corebank_agent.errors import CorebankError
from corebank_agent.replay.sensitive import is_sensitive
from corebank_agent.service import results, run_search
from corebank_agent.service.api.access import CurrentNode, Operator, Viewer
from corebank_agent.service.api.parameters import Id
from corebank_agent.service.api.runs import Listing
from corebank_agent.service.console.brief import brief_card, brief_run
from corebank_agent.service.console.outputs import table_csv
from corebank_agent.service.console.queued import with_waits
from corebank_agent.service.console.routes import PRIVATE
from corebank_agent.service.console.run_rows import PAGE, Group, RunRows, row_counts
from corebank_agent.service.limits import visible
from corebank_agent.service.models import Json, Run
from corebank_agent.service.node import Node
from corebank_agent.service.older_runs import not_indexed
from corebank_agent.service.sensitive_outputs import hidden, run_for, tool_of
from corebank_agent.service.tables import events, interventions, runs
from corebank_agent.service.uploads import MOST_FAULTS_SHOWN

router = APIRouter(prefix="/console", include_in_schema=False, dependencies=PRIVATE)

Offset = Annotated[int, Query(ge=0, le=1_000_000)]
Find = Annotated[str, Query(max_length=200)]
_MOST_CARDS = 20
_REVEALED = "outputs_revealed"


@router.get("/runs")
def find_runs(
    node: CurrentNode,
    who: Viewer,
    listing: Listing,
    asked_by: Find = "",
    find: Annotated[str, Header(max_length=4000)] = "",
) -> Json:
    """`find` may be sensitive, so it comes in a header, which a proxy does not log as it does an address."""
    vault, conditions = node.store.vault, []
    if find:
        conditions.append(run_search.matching(vault, unquote(find), hidden_too=who.is_operator))
    if asked_by:
        conditions.append(run_search.asked_by(vault, asked_by))
    page, unsearched = listing(*conditions), not_indexed(node.store) if conditions else 0
    return {
        "runs": with_waits(node, [*map(brief_run, page.runs)]),
        "next": page.next,
        "unsearched": unsearched,
    }


@router.get("/answered")
def answered(node: CurrentNode, who: Viewer) -> list[Json]:
    """The latest cards that have closed, with or without an answer."""
    closed = sa.select(interventions.c.id).join(runs, runs.c.run_id == interventions.c.run_id)
    closed = closed.where(interventions.c.state != "open", *visible(who))
    latest = closed.order_by(interventions.c.closed_at.desc()).limit(_MOST_CARDS)
    ids = [row["id"] for row in node.store.rows(latest)]
    cards = sorted(node.store.interventions(interventions.c.id.in_(ids)), key=lambda card: ids.index(card.id))
    theirs = runs.c.run_id.in_([card.run_id for card in cards])
    stops = node.store.rows(sa.select(*runs.c["run_id", "cancelled_by"]).where(theirs))
    by = {row["run_id"]: row["cancelled_by"] for row in stops}
    return [brief_card(card).model_dump(mode="json") | {"stopped_by": by.get(card.run_id)} for card in cards]


def _workflow_run(node: Node, run_id: str) -> Run:
    if (run := node.store.run(run_id)).kind != "workflow":
        raise CorebankError("run_not_found", f"{run_id} is not the run of a workflow or a list.")
    return run


def _ended(node: Node, run_id: str) -> Run:
    if (run := node.store.run(run_id)).result is None:
        raise CorebankError("run_in_progress", f"{run_id} has not ended, so it has no results yet.")
    return run


@router.get("/runs/{run_id}/progress")
def progress(node: CurrentNode, who: Viewer, run_id: Id) -> Json:
    """`cards` has the run's own, and those of its calls that are open."""
    store, run = node.store, _workflow_run(node, run_id)
    calls = sa.select(runs.c.run_id).where(runs.c.parent == run_id)
    asked = sa.select(interventions.c.id).where(
        interventions.c.state == "open", interventions.c.run_id.in_(calls)
    )
    of_calls = store.rows(asked.order_by(interventions.c.created_at).limit(_MOST_CARDS))
    cards = [*store.interventions(run_id=run_id), *(store.intervention(each["id"]) for each in of_calls)]
    (shown,) = with_waits(node, [run_for(who, node.runs, brief_run(run))])
    return {"run": shown, "cards": [*map(brief_card, cards)], "counts": row_counts(node, run_id)}


@router.get("/runs/{run_id}/rows")
def rows(
    node: CurrentNode, run_id: Id, group: Group | None = None, find: Find = "", offset: Offset = 0
) -> Json:
    found = RunRows(node, _workflow_run(node, run_id))
    left_out = {"faulty": len(found.faults), "faults": found.faults[:MOST_FAULTS_SHOWN]}
    return found.page(group, find, offset) | left_out


@router.get("/runs/{run_id}/writes")
def writes(node: CurrentNode, run_id: Id, card: str = "", find: Find = "", offset: Offset = 0) -> Json:
    """The writes that a card asks about, or else those that the run's dry run listed."""
    result = None if card else _workflow_run(node, run_id).result
    listed = node.store.intervention(card).detail if card else (result and result.would_send) or {}
    wanted = find.strip().casefold()
    found = [
        each for each in listed.get("writes", ()) if wanted in f"{each['key']} {each['words']}".casefold()
    ]
    return {"total": len(found), "rows": found[offset : offset + PAGE], "size": PAGE}


@router.get("/runs/{run_id}/outputs")
def outputs(node: CurrentNode, run_id: Id) -> Json:
    """`values` has the length of each table in place of its rows."""
    run = _ended(node, run_id)
    found = RunRows(node, run) if run.kind == "workflow" else None
    specs = (found.tool if found else tool_of(node.runs, run)).outputs
    values = hidden(run.result.outputs if run.result else None, specs)
    for name, value in values.items():
        if isinstance(value, dict) and "rows" in value:
            values[name] = value | {"rows": {"length": len(value["rows"])}}
    has_rows = bool(found and (row_counts(node, run_id) or found.faults))
    sensitive = any(is_sensitive(specs[name]) for name in values if name in specs)
    sensitive = sensitive or bool(found and has_rows and found.holds_sensitive)
    seen = sa.select(events.c.data).where(events.c.run_id == run_id, events.c.type == _REVEALED)
    about = {"revealed": len(node.store.rows(seen)), "has_rows": has_rows, "sensitive": sensitive}
    return about | {"values": values, "specs": specs}


def _saved_as(name: str, text: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}.csv"', "Cache-Control": "no-store"}
    return Response(text, media_type="text/csv", headers=headers | {"X-Content-Type-Options": "nosniff"})


@router.get("/runs/{run_id}/results")
def download_results(node: CurrentNode, run_id: Id) -> Response:
    run = _workflow_run(node, _ended(node, run_id).run_id)
    return _saved_as(f"{run.run_id}-results", RunRows(node, run).results())


@router.get("/runs/{run_id}/tables/{name}")
def export_table(node: CurrentNode, run_id: Id, name: Id) -> Response:
    run = _ended(node, run_id)
    specs = tool_of(node.runs, run).outputs
    table = hidden(run.result.outputs if run.result else None, specs).get(name)
    if not (isinstance(table, dict) and "rows" in table):
        raise CorebankError("file_not_found", f"{run_id} has no table {name!r} that is open to everyone.")
    return _saved_as(f"{run.run_id}-{name}", table_csv(table, specs[name]))


@router.post("/runs/{run_id}/reveal")
def reveal(node: CurrentNode, who: Operator, run_id: Id) -> Json:
    """The sensitive outputs, with `files` to save for tables and rows. The record is made first."""
    run = _ended(node, run_id)
    if identity(run.caller) != identity(who.name):
        raise CorebankError(
            "forbidden", f"Only {run.caller}, who asked for this run, can reveal its outputs."
        )
    specs, given = tool_of(node.runs, run).outputs, (run.result and run.result.outputs) or {}
    values = {name: value for name, value in given.items() if name in specs and is_sensitive(specs[name])}
    files = {n: table_csv(v, specs[n]) for n, v in values.items() if v and specs[n].type == "table"}
    names = list(values)
    if run.kind == "workflow" and (found := RunRows(node, run)).holds_sensitive:
        files["results"] = found.results(revealed=True)
        names.append("the rows' results")
    if not names:
        raise CorebankError("bad_request", f"{run_id} has no sensitive output.")
    with node.store.update(run_id) as update:  # Its lock keeps two reveals from sealing the evidence at once.
        if update.row["state"] != "done":
            raise CorebankError("run_in_progress", f"{run_id} has been started again.")
        results.note_in_evidence(node.settings, run_id, "revealed", who.name, outputs=", ".join(names))
        update.event(_REVEALED, by=who.name, outputs=names)
    return {"values": values, "files": files}
