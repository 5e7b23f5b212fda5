"""What the store keeps of a workflow's run: its calls, each a run with a `parent`, and its rows' endings."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import sqlalchemy as sa

from corebank_agent.replay.result import Effect, RowEnding
from corebank_agent.service.models import Json, WorkflowRow
from corebank_agent.service.store import Store
from corebank_agent.service.tables import UNFINISHED, runs, workflow_rows
from corebank_agent.workflow.calls import RowName
from corebank_agent.workflow.interpreter import combined

PENDING = "pending"

_AT_PLACE = sa.select(runs).where(
    runs.c.parent == sa.bindparam("parent"), runs.c.place == sa.bindparam("place")
)
_END_ROW = workflow_rows.update().where(
    *(workflow_rows.c[name] == sa.bindparam(f"at_{name}") for name in ("run_id", "step", "row"))
)
_PAGE = 500


def effect_so_far(connection: sa.Connection, run_id: str) -> Effect:
    """A call that has not ended may be about to write, so it counts as unknown."""
    effects = sa.select(runs.c.effect).where(runs.c.parent == run_id).distinct()
    return combined(effect or "unknown" for effect in connection.scalars(effects))


class WorkflowRecords:
    """Every method blocks."""

    def __init__(self, store: Store, run_id: str) -> None:
        self._store, self._run_id = store, run_id
        self._ours = workflow_rows.c.run_id == run_id

    def call_at(self, place: str) -> Json | None:
        found = self._store.rows(_AT_PLACE, parent=self._run_id, place=place)
        return dict(found[0]) if found else None

    def calls(self, *conditions: sa.ColumnElement[bool]) -> Iterator[Json]:
        """In no particular order. They are read a page at a time, since there may be thousands."""
        query = sa.select(runs).where(runs.c.parent == self._run_id, *conditions).order_by(runs.c.run_id)
        after = ""
        while page := self._store.rows(query.where(runs.c.run_id > after).limit(_PAGE)):
            yield from map(dict, page)
            after = page[-1]["run_id"]

    def unfinished_calls(self) -> list[Json]:
        return list(self.calls(UNFINISHED))

    def effect(self) -> Effect:
        with self._store.transaction(synced=False) as connection:
            return effect_so_far(connection, self._run_id)

    def list_rows(self, step: str, names: Sequence[RowName]) -> None:
        same = {"run_id": self._run_id, "step": step, "status": PENDING, "effect": None}
        seal = self._store.vault.seal
        with self._store.transaction(synced=False) as connection:
            connection.execute(workflow_rows.delete().where(self._ours, workflow_rows.c.step == step))
            for page in (names[at : at + _PAGE] for at in range(0, len(names), _PAGE)):
                fresh = [same | {"row": name.number, "ending": seal({"key": name.label})} for name in page]
                connection.execute(workflow_rows.insert().returning(workflow_rows.c.row), fresh)

    def end_rows(self, endings: Sequence[RowEnding]) -> None:
        with self._store.transaction(synced=False) as connection:
            self.end_rows_in(connection, endings)

    def end_rows_in(self, connection: sa.Connection, endings: Sequence[RowEnding]) -> None:
        for each in endings:
            at = {"at_run_id": self._run_id, "at_step": each.step, "at_row": each.row}
            ending = self._store.vault.seal(each.model_dump(mode="json"))
            connection.execute(
                _END_ROW, at | {"status": each.status, "effect": each.effect, "ending": ending}
            )

    def counts(self) -> dict[str, int]:
        status = workflow_rows.c.status
        query = sa.select(status, sa.func.count().label("rows")).where(self._ours).group_by(status)
        return {row["status"]: row["rows"] for row in self._store.rows(query)}

    def rows(self, *, limit: int, offset: int = 0, **equal: str | None) -> list[WorkflowRow]:
        """`equal` filters on `step`, `status` or `effect`."""
        matching = [workflow_rows.c[name] == value for name, value in equal.items() if value is not None]
        query = (
            sa.select(workflow_rows).where(self._ours, *matching).order_by(*workflow_rows.c["step", "row"])
        )
        return [
            WorkflowRow.model_validate({**row, **self._store.vault.open(row["ending"])})
            for row in self._store.rows(query.limit(limit).offset(offset))
        ]
