"""What an operator needs to settle a write of unknown effect: where to look, and a read-back on request."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from dataclasses import dataclass

from corebank_agent.capability.words import step_in_words
from corebank_agent.errors import CorebankError
from corebank_agent.evidence.reader import load_run
from corebank_agent.replay import read_back
from corebank_agent.replay.replayer import Replayer
from corebank_agent.service import node_link, results
from corebank_agent.service.decisions import Decisions
from corebank_agent.service.host import Host
from corebank_agent.service.models import Intervention, Json, Principal


@dataclass
class UnknownWrites:
    host: Host
    decisions: Decisions
    replayer: Replayer
    one_run: bool

    def __post_init__(self) -> None:
        self.host.jobs["read_back"] = self._read_back_here

    def describe(self, asked: Intervention) -> Json:
        """This blocks. `picture` names the last one in the evidence, and `approval` a card that has one."""
        entry, catalog = self.replayer.journal.entry(self.decisions.writer(asked)), self.replayer.catalog
        found: Json = {"address": entry and entry.context.get("base_url"), "steps": []}
        found["no_read_back"] = "The journal has no entry for this write."
        try:
            if entry:
                found["no_read_back"] = read_back.why_not(entry, catalog)
            if entry and not asked.run_id.startswith("dis-"):
                sealed = catalog.get(entry.context["capability"]).read_back
                found["steps"] = [*map(step_in_words, sealed.steps)] if sealed else []
        except CorebankError as error:
            found["no_read_back"] = error.message
        with suppress(CorebankError):  # Its evidence may have been pruned.
            evidence = load_run(self.host.settings, asked.run_id)
            found["sent_at"] = next((row["time"] for row in reversed(evidence.rows_of("intent"))), None)
            pictures = [row["screenshot"] for row in evidence.rows if row.get("screenshot")]
            found["picture"] = pictures[-1] if pictures else None
        approvals = self.host.store.interventions(run_id=asked.run_id, kind="approval", limit=1)
        return found | {"approval": next((each.id for each in approvals if each.has_picture), None)}

    async def read_back(self, who: Principal, intervention_id: str) -> Intervention:
        """A worker does it, since a node that only serves may have neither a browser nor the secrets."""
        host, job = self.host, {"job": "read_back", "card": intervention_id}
        asked = await asyncio.to_thread(self.decisions.require_open, intervention_id, "unknown_effect")
        if host.works or self.one_run:
            await self._read_back_here(who.name, job)
        else:
            workers = [each for each in await asyncio.to_thread(host.store.workers) if each.address]
            if not workers:
                raise CorebankError("worker_unreachable", "No worker is running to read the write back.")
            worker = max(workers, key=lambda each: each.seen_at)
            await node_link.command(host.store, asked.run_id, who.name, job, patient=True, node=worker)
        return await asyncio.to_thread(host.store.intervention, intervention_id)

    async def _read_back_here(self, person: str, job: Json) -> None:
        asked = await asyncio.to_thread(self.decisions.require_open, job["card"], "unknown_effect")
        looked = await self.replayer.reconcile(await asyncio.to_thread(self.decisions.writer, asked), person)
        if looked.error:
            found = read_back.unproven(looked.error.found or looked.error.message)
            raise CorebankError("write_not_found", f"{found} That does not show that it was not made.")
        if result := await asyncio.to_thread(self.decisions.adopt_settlement, asked):
            reason, settings = f"read back by {looked.run_id}", self.host.settings
            await asyncio.to_thread(
                results.put_in_evidence, settings, result, "settled", person, reason=reason
            )
