"""Brings an ended workflow's result up to date when one of its unknown writes has been settled."""

from __future__ import annotations

import logging

from corebank_agent.errors import CorebankError
from corebank_agent.evidence.ledger import Ledger
from corebank_agent.evidence.reader import Run as Evidence
from corebank_agent.evidence.redaction import Redactor
from corebank_agent.replay.result import Error, Result, RowEnding
from corebank_agent.service.run_update import RunUpdate
from corebank_agent.service.store import Store
from corebank_agent.service.tables import runs
from corebank_agent.service.workflow_records import WorkflowRecords, effect_so_far
from corebank_agent.settings import Settings
from corebank_agent.workflow.interpreter import combined
from corebank_agent.workflow.report import for_evidence

_log = logging.getLogger(__name__)

_MADE = "Its write has been settled as verified. Start the run again to carry on from there."


def adopt_settled_calls(settings: Settings, store: Store, update: RunUpdate) -> None:
    """Effects change, and statuses do not: the steps after a settled call have still to run."""
    if update.row["state"] != "done":
        return
    old = update.result or Result.model_validate(store.vault.open(update.row["result"]))
    if old.effect != "unknown" and all(row.effect != "unknown" for row in old.rows or ()):
        return
    records = WorkflowRecords(store, update.run_id)
    ended = (store.view(row).result for row in records.calls(runs.c.place.is_not(None)))
    calls = {each.run_id: each for each in ended if each and (each.effect != "none" or each.error)}
    rows = [_row(row, calls) for row in old.rows or ()]
    changed = [row for row, before in zip(rows, old.rows or (), strict=True) if row is not before]
    effect = combined([effect_so_far(update.connection, update.run_id), *(row.effect for row in rows)])
    if effect == old.effect and not changed:
        return
    new = old.model_copy(update={"rows": old.rows and rows, "effect": effect})
    in_doubt = [_last(row.runs) for row in old.rows or () if row.effect == "unknown"]
    if old.error and old.runs and old.error.step in old.runs and _last(old.runs)[1] in calls:
        in_doubt.append(_last(old.runs))
        if (call := calls[in_doubt[-1][1]]).effect != "unknown":
            new = new.model_copy(update={"error": _error(old.error, call)})
    writes = [write for write in old.writes if write.effect != "unknown"]
    for step, run_id in in_doubt:
        writes += [write.model_copy(update={"step": step}) for write in calls[run_id].writes[-1:]]
    new = new.model_copy(update={"writes": writes})
    records.end_rows_in(update.connection, changed)
    update.set_result(new)
    try:
        ledger = Ledger(settings, update.run_id, Redactor())
        ledger.row("calls_settled", effect=effect)
        ledger.close(Evidence(ledger.folder).record | {"result": for_evidence(new)})
    except CorebankError as error:
        _log.error("%s: %s", update.run_id, error.message)


def _last(made: dict[str, str]) -> tuple[str, str]:
    """An unknown write ends its row, so it is the last write of the row's last call."""
    return next(reversed(made.items()))


def _row(row: RowEnding, calls: dict[str, Result]) -> RowEnding:
    if row.effect != "unknown" or not row.error or (last := calls[_last(row.runs)[1]]).effect == "unknown":
        return row
    effect = combined(calls[run_id].effect for run_id in row.runs.values() if run_id in calls)
    return row.model_copy(update={"effect": effect, "error": _error(row.error, last)})


def _error(old: Error, call: Result) -> Error:
    return (call.error or Error(code=old.code, message=_MADE)).model_copy(update={"step": old.step})
