"""After a restore, the database has runs as unfinished that have written or ended since.

They are put right as a node starts, so that no other way of ending a run has to allow for them.
"""

from __future__ import annotations

import logging
import math

import sqlalchemy as sa

from corebank_agent.control.journal import Journal
from corebank_agent.errors import CorebankError
from corebank_agent.evidence import layout
from corebank_agent.evidence.reader import Run as Evidence
from corebank_agent.evidence.reader import current_run
from corebank_agent.evidence.write_log import Write
from corebank_agent.replay.result import Error, Result
from corebank_agent.service import results
from corebank_agent.service.models import Json
from corebank_agent.service.run_update import RunUpdate
from corebank_agent.service.store import Store
from corebank_agent.service.tables import UNFINISHED, runs
from corebank_agent.settings import Settings
from corebank_agent.sharing import shared

_log = logging.getLogger(__name__)

# A workflow is left out, since one that has ended can be started again under the same id.
_REPLAYS = sa.select(runs.c.run_id).where(UNFINISHED, runs.c.run_id.startswith("rep"))
_OLDEST_WORKFLOW = sa.select(sa.func.min(runs.c.created_at).label("at")).where(
    UNFINISHED, runs.c.run_id.startswith("wor")
)
_RUN = sa.select(runs).where(runs.c.run_id == sa.bindparam("id"))


class RestoredRuns:
    def __init__(self, settings: Settings, store: Store, journal: Journal) -> None:
        self._settings, self._store, self._journal = settings, store, journal
        self._caught_up = self._storage_answers = False
        self._logged: set[str] = set()

    def catch_up(self) -> None:
        """Call before the node takes any run or request, and then repeatedly. This blocks."""
        if self._caught_up:  # It is done once, unless the storage or the database did not answer.
            return
        self._caught_up = self._storage_answers = True
        try:
            self._keep_cancellations()
            if self._store.runs(limit=1):
                self._keep_writes()
        except CorebankError as error:
            self._caught_up = False
            self._note(error)

    def _note(self, error: CorebankError) -> None:
        if error.code == "storage_unavailable":  # Each further run would wait for it as long.
            self._caught_up = self._storage_answers = False
        elif error.code == "store_unavailable":
            self._caught_up = False
        if error.message not in self._logged:
            self._logged.add(error.message)
            _log.warning("Not every run was compared with its evidence. %s", error.message)

    def _keep_cancellations(self) -> None:
        """This also takes back a run's later evidence, which ending the run would otherwise replace."""
        settings = self._settings
        for run_id in (row["run_id"] for row in self._store.rows(_REPLAYS)):
            try:
                if self._storage_answers and (machines := shared(settings)):
                    machines.runs.take_back(run_id)
                by = _cancelled_by(Evidence(settings.evidence_dir / layout.KINDS["rep"] / run_id))
            except CorebankError as error:
                self._note(error)
                continue
            if by:
                results.cancel(settings, self._store, run_id, by)
                _log.warning("%s is cancelled again, since its evidence shows that it was.", run_id)

    def _keep_writes(self) -> None:
        check = self._journal.check
        try:
            missing = check.missing(through_outage=not self._storage_answers)
        except CorebankError as error:
            self._note(error)
            missing = check.missing(through_outage=True)
        oldest = self._store.rows(_OLDEST_WORKFLOW)[0]["at"] or math.inf
        for write, put_back_at in (*((each, math.inf) for each in missing), *check.put_back()):
            try:
                if found := self._store.rows(_RUN, id=write.run_id):
                    parent = found[0]["parent"] if self._end(write) else None
                else:  # What was put back before a workflow began is no call of that one.
                    parent = self._add_call(write) if put_back_at >= oldest else None
                if parent:
                    self._correct_workflow(parent)
            except CorebankError as error:
                self._note(error)

    def _end(self, write: Write) -> bool:
        """A run may also have been ended as if it had not written, before this node's log was read."""
        with self._store.update(write.run_id) as update:
            if update.row["effect"] not in (None, "none"):
                return False
            result = _lost(write)
            if update.row["state"] == "done":
                result = results.put_in_evidence(self._settings, result, "abandoned", "automation")
            update.finish(result)
        _log.warning("%s has ended, since its evidence shows that it began a write.", write.run_id)
        return True

    def _add_call(self, write: Write) -> str | None:
        """A workflow's effect is that of its stored calls, so a lost one that wrote is stored again."""
        about, store = current_run(self._settings, write.run_id).about, self._store
        for parent in store.rows(_RUN, id=str(about.get("parent"))):
            call: Json = {"capability": write.capability, "inputs": {}, "shown": {}, "reason": ""}
            call |= {name: about.get(name) for name in ("deployment", "base_url", "parent")}
            call |= {"caller": parent["caller"], "idempotency_key": None, "dry_run": False}
            row = {name: parent[name] for name in ("caller", "queue", "created_at")} | {
                "run_id": write.run_id,
                "capability": write.capability,
                "capability_id": write.capability.partition("@")[0],
                "deployment": call["deployment"] or "default",
                "parent": parent["run_id"],
                "call": store.vault.seal(call),
                "call_digest": write.inputs_digest,
            }
            with store.transaction() as connection:
                if added := store.add_run(connection, row):
                    update = RunUpdate(connection, store.vault, added)
                    update.finish(_lost(write))
                    update.save()
            return str(parent["run_id"])
        return None

    def _correct_workflow(self, run_id: str) -> None:
        with self._store.update(run_id) as update:
            old = self._store.view(update.row).result
            if old and update.row["state"] == "done" and (new := results.with_its_calls(update, old)) != old:
                update.set_result(new)


def _lost(write: Write) -> Result:
    """The run's evidence keeps its own result, whose outputs are redacted and so cannot be the answer."""
    code, message = "result_lost", f"Its effect was {write.effect}. See `corebank show {write.run_id}`."
    if write.effect == "unknown":
        code = "effect_unknown"
        message = "It may or may not have been made. After `corebank accept-journal`, settle the run."
    lost = "The database was restored to a time before this run's write, which is not sent again."
    return Result.model_validate(
        {
            "status": "needs_human",
            "capability": write.capability,
            "run_id": write.run_id,
            "effect": write.effect,
            "error": Error(code=code, message=f"{lost} {message}", step=write.step),
            "evidence": f"evidence/{layout.KINDS[write.run_id[:3]]}/{write.run_id}",
        }
    )


def _cancelled_by(evidence: Evidence) -> str | None:
    """A shutdown also ends an attempt as `cancelled`, but leaves no row that names who did it."""
    result = evidence.result
    if (result.get("error") or {}).get("code") != "cancelled" or result.get("effect") != "none":
        return None
    return next((str(row["actor"]) for row in evidence.rows_of("cancelled")), None)
