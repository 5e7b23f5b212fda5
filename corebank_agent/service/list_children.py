"""Makes the calls of an uploaded list. Its keys are the rows' own, so another list may have used them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import sqlalchemy as sa

from corebank_agent.control.journal import Entry, Journal
from corebank_agent.errors import CorebankError, Stop
from corebank_agent.replay.result import Result
from corebank_agent.service.models import Json, Principal
from corebank_agent.service.runs import Runs
from corebank_agent.service.tables import runs
from corebank_agent.service.workflow_children import Children
from corebank_agent.workflow.calls import Ending, Invocation, RowName
from corebank_agent.workflow.lists import ListProgram

_CARRY_ON = "Nothing more was sent. If that row has stopped, try it again in the run that began it."


def uploaded_list(service: Runs, call: Json) -> ListProgram | None:
    """What a stored call runs for each row, if it is a list's."""
    if "list" not in call:
        return None
    tool = service.capability(Principal(call["caller"], "admin"), call["capability"])
    if tool.content_hash != call["list"]["content_hash"]:
        message = f"{tool.ref} is not the one that the list was checked against. Restore it."
        raise CorebankError("capability_tampered", message)
    return ListProgram(tool)


@dataclass(kw_only=True)
class ListChildren(Children):
    listed: ListProgram
    journal: Journal
    _called: set[str] = field(default_factory=set)
    _begun: set[tuple[str, ...]] = field(default_factory=set)

    def _key(self, invocation: Invocation) -> str:
        assert invocation.row is not None
        return self.listed.write_key(invocation.step.id, invocation.row.key[0])

    async def rows_listed(self, step: str, rows: Sequence[RowName]) -> None:
        await super().rows_listed(step, rows)
        await self._blocking(self._look_ahead, rows)

    def _look_ahead(self, rows: Sequence[RowName]) -> None:
        """Most rows are new. Finding the others all at once spares each new one three queries."""
        calls = self._store.rows(sa.select(runs.c.place).where(runs.c.parent == self.parent.run_id))
        self._called = {call["place"] for call in calls}
        for step in self.listed.write_steps:
            keys = {self.listed.write_key(step, row.key[0]): row.key for row in rows}
            capability = self.listed.program.capabilities[step]
            self._begun |= {
                keys[key] for key in self.journal.holders(self.places[step].scope, capability.id, [*keys])
            }

    async def recorded(self, invocation: Invocation, waiting: Callable[[bool], None]) -> Ending | None:
        """A write that an earlier list has made is not listed for approval, and is not called again."""
        assert invocation.row is not None
        is_called = any(self._place(invocation, planning) in self._called for planning in (False, True))
        ending = await super().recorded(invocation, waiting) if is_called else None
        # A key that is taken later is met by the call itself, but a step on another branch would not be.
        may_branch = len(self.listed.write_steps) > 1 and not (self.planning or self.halted())
        if (
            ending is None
            and invocation.capability.writes
            and (may_branch or invocation.row.key in self._begun)
        ):
            return await self._blocking(self._made_elsewhere, invocation)
        return ending

    def _made_elsewhere(self, invocation: Invocation) -> Ending | None:
        if entry := self._holder(invocation.step.id, invocation):
            is_known = entry.result and entry.effect != "unknown" and entry.inputs == invocation.inputs
            # Otherwise the call itself meets the key, and reports what it finds.
            return Ending(Result.model_validate(entry.result), earlier=True) if is_known else None
        # The row's reads are made afresh, and after its earlier write they may lead down another branch.
        for step in (step for step in self.listed.write_steps if step != invocation.step.id):
            if (entry := self._holder(step, invocation)) and not self._is_ours(entry.run_id):
                found = f"that {entry.run_id} has already taken its step {step}"
                raise Stop("row_begun_elsewhere", "a row that no other run has begun", found, _CARRY_ON)
        return None

    def _holder(self, step: str, invocation: Invocation) -> Entry | None:
        assert invocation.row is not None
        key = self.listed.write_key(step, invocation.row.key[0])
        capability = self.listed.program.capabilities[step]
        return self.journal.holders(self.places[step].scope, capability.id, [key]).get(key)

    def _is_ours(self, run_id: str) -> bool:
        ours = runs.c.run_id == run_id, runs.c.parent == self.parent.run_id
        return bool(self._store.rows(sa.select(runs.c.run_id).where(*ours)))
