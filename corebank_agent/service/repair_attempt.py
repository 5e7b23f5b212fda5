"""An attempt at a repair, which turns what an operator has said about a stop into a proven draft."""

from __future__ import annotations

import logging
from dataclasses import dataclass
from functools import partial
from typing import Any

from corebank_agent.capability.deployment import Deployment
from corebank_agent.discovery.planners.human import HumanPlanner
from corebank_agent.discovery.repair.run import Repair
from corebank_agent.errors import CorebankError, Stop
from corebank_agent.evidence.ledger import new_run_id
from corebank_agent.evidence.reader import Run as Evidence
from corebank_agent.replay.result import Result
from corebank_agent.service import results
from corebank_agent.service.attempt import Attempt
from corebank_agent.service.calls import new_row
from corebank_agent.service.host import Host
from corebank_agent.service.models import Json, Run
from corebank_agent.service.run_update import RunUpdate
from corebank_agent.surfaces.launch import new_launcher


@dataclass(frozen=True)
class RepairRequest:
    """With an `outcome`, the screen is an answer. Without, it is a notice that a person has dismissed."""

    stopped: Run
    evidence: Evidence
    base: str
    deployment: Deployment
    inputs: dict[str, str]
    person: str
    outcome: str | None
    meaning: str


class RepairAttempt(Attempt):
    """It is stored and shown as a discovery. Its proofs halt before any write."""

    watch_only = True

    def __init__(self, host: Host, row: Json, request: RepairRequest) -> None:
        super().__init__(host.settings, host.store, row, host.settings.agent_idle_seconds)
        self._request = request
        self._log: list[Json] = []

    @classmethod
    async def start(cls, host: Host, request: RepairRequest) -> Run:
        stopped, person = request.stopped, request.person
        what = f"the answer {request.outcome}" if request.outcome else "a notice"
        call = {
            "shown": stopped.inputs,
            "reason": f"{stopped.run_id} stopped on {what}.",
            "repairs": stopped.run_id,
            "planner": HumanPlanner.name,
            "by": person,
            "driver": person,
            "log": [],
        }
        name = stopped.capability.partition("@")[0]
        row = new_row(host.store.vault, new_run_id("dis"), name, request.deployment, person, call)
        return await host.start_pinned(row, partial(cls, host, request=request))

    async def execute(self) -> Result:
        asked, run = self._request, self.run
        repair = Repair(
            self.settings,
            new_launcher(self.settings),
            asked.evidence,
            asked.deployment,
            HumanPlanner(),
            self,
            lambda line: self._log.append({"text": line.strip()}),
            asked.inputs,
            asked.outcome,
            meaning=asked.meaning,
            base=asked.base,
            run_id=run.run_id,
        )
        try:
            draft = (await repair.make()).capability
        except (Stop, CorebankError) as cause:
            return results.failed(run.capability, run.run_id, cause.code, cause.message)
        except Exception as bug:
            logging.getLogger(__name__).exception("The repair %s failed.", run.run_id)
            message = f"A bug in corebank-agent ({type(bug).__name__})."
            return results.failed(run.capability, run.run_id, "internal_error", message)
        evidence = draft.provenance.transcript_ref
        return Result(status="success", capability=draft.ref, run_id=run.run_id, evidence=evidence)

    async def command(self, person: str, message: Json) -> Any:
        if "do" not in message:
            return await super().command(person, message)
        if message["do"] != "describe":
            raise CorebankError("not_your_turn", "A repair takes no moves.")
        return {"driver": self._request.person, "log": self._log, "turn": None}

    def save_progress(self, update: RunUpdate) -> None:
        update.set(call=self.store.vault.seal(self.call | {"log": self._log}))
