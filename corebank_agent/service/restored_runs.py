"""After a restore, the database has runs as unfinished that have ended since. Their evidence knows better."""

from __future__ import annotations

import logging

import sqlalchemy as sa

from corebank_agent.errors import CorebankError
from corebank_agent.evidence import layout
from corebank_agent.evidence.reader import Run as Evidence
from corebank_agent.service import results
from corebank_agent.service.store import Store
from corebank_agent.service.tables import UNFINISHED, runs
from corebank_agent.settings import Settings
from corebank_agent.sharing import shared

_log = logging.getLogger(__name__)

# A workflow is left out, since one that has ended can be started again under the same id.
_REPLAYS = sa.select(runs.c.run_id).where(UNFINISHED, runs.c.run_id.startswith("rep"))


def catch_up(settings: Settings, store: Store) -> None:
    """Keep such a run's later evidence, and its cancellation. Call before the node takes any run."""
    machines = shared(settings)
    for run_id in (row["run_id"] for row in store.rows(_REPLAYS)):
        try:
            if machines:
                machines.runs.take_back(run_id)
            by = _cancelled_by(Evidence(settings.evidence_dir / layout.KINDS["rep"] / run_id))
        except CorebankError as error:
            _log.warning("%s was not compared with its evidence. %s", run_id, error.message)
            if error.code == "storage_unavailable":
                machines = None  # Each further run would wait for it as long.
            continue
        if by:
            results.cancel(settings, store, run_id, by)
            _log.warning("%s is cancelled again, since its evidence shows that it was.", run_id)


def _cancelled_by(evidence: Evidence) -> str | None:
    """A shutdown also ends an attempt as `cancelled`, but leaves no row that names who did it."""
    result = evidence.result
    if (result.get("error") or {}).get("code") != "cancelled" or result.get("effect") != "none":
        return None
    return next((str(row["actor"]) for row in evidence.rows_of("cancelled")), None)
