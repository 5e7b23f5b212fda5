"""A workflow's or a list's rows as the console shows them: a page at a time, or all of them as a file."""

from __future__ import annotations

import io
from collections.abc import Iterator
from functools import cached_property
from typing import Literal

import sqlalchemy as sa

from corebank_agent.batch.results import csv_results
from corebank_agent.batch.rows import Row
from corebank_agent.capability.input_tables import columns, rows_of
from corebank_agent.capability.schema import InputRef
from corebank_agent.replay.result import Error, Result
from corebank_agent.replay.sensitive import MASK, is_sensitive
from corebank_agent.service.console.outputs import for_spreadsheets
from corebank_agent.service.models import Json, Run, WorkflowRow
from corebank_agent.service.node import Node
from corebank_agent.service.sensitive_outputs import RowTerms, hidden
from corebank_agent.service.tables import runs, workflow_rows
from corebank_agent.service.workflow_records import PENDING
from corebank_agent.workflow.program import Program

PAGE = 50
Group = Literal["success", "business_outcome", "stopped", "unknown", "pending"]

_GROUP = sa.case(
    (workflow_rows.c.effect == "unknown", "unknown"),
    (workflow_rows.c.status.in_(("failed", "needs_human")), "stopped"),
    else_=workflow_rows.c.status,
)


def row_counts(node: Node, run_id: str) -> dict[str, int]:
    groups = sa.select(_GROUP.label("kind")).where(workflow_rows.c.run_id == run_id).subquery()
    query = sa.select(groups.c.kind, sa.func.count().label("rows")).group_by(groups.c.kind)
    return {row["kind"]: row["rows"] for row in node.store.rows(query)}


class RunRows(RowTerms):
    """Every method blocks."""

    def __init__(self, node: Node, run: Run) -> None:
        self._store, self._run = node.store, run
        super().__init__(node.runs, run)

    @property
    def holds_sensitive(self) -> bool:
        return any(is_sensitive(spec) for specs in self.outputs.values() for spec in specs.values())

    @property
    def faults(self) -> list[str]:
        return [line["fault"][1] for line in (self._list or {}).get("lines", ()) if "fault" in line]

    @cached_property
    def _inputs(self) -> dict[tuple[str, str], dict[str, str]]:
        """The cells of each row that the caller gave, by its step and key, without the sensitive ones."""
        found = {}
        for step in self._loops.values():
            if isinstance(step.for_each, InputRef):
                specs = columns(self._program.inputs[step.for_each.input])
                for cells in rows_of(self._call["inputs"].get(step.for_each.input, "")):
                    key = " / ".join(cells.get(each.row, "") for each in step.key)
                    named = (name for name in cells if not self._list or name in self.tool.inputs)
                    found[step.id, key] = {n: MASK if specs[n].holds_sensitive else cells[n] for n in named}
        return found

    def page(self, group: Group | None, find: str, offset: int) -> Json:
        """`find` is looked for in the keys and the inputs, which are encrypted, so each row is opened."""
        query = self._query.where(_GROUP.in_([group])) if group else self._query
        if find := find.strip().casefold():
            texts = ((row, [self.key(row), *self._cells(row).values()]) for row in self._read(query))
            matching = [row for row, said in texts if any(find in each.casefold() for each in said)]
            total, rows = len(matching), matching[offset : offset + PAGE]
        else:
            total = self._store.rows(sa.select(sa.func.count().label("n")).select_from(query.subquery()))[0][
                "n"
            ]
            rows = list(self._read(query.limit(PAGE).offset(offset)))
        called = [run_id for row in rows for run_id in row.runs.values()]
        stored = self._store.rows(sa.select(*runs.c["run_id", "parent"]).where(runs.c.run_id.in_(called)))
        parents = {each["run_id"]: each["parent"] for each in stored}
        lines = {line.get("key"): line["number"] for line in (self._list or {}).get("lines", ())}
        shown = [
            row.model_dump(exclude={"outcome": {"data"}})
            | {"line": lines.get(row.key, row.row), "key": self.key(row), "inputs": self._cells(row)}
            | {"outputs": hidden(row.outputs, self.outputs[row.step])}
            | {"stored": [each for each in row.runs.values() if each in parents]}
            | {"elsewhere": any(parents.get(each) != self._run.run_id for each in row.runs.values())}
            for row in rows
        ]
        inputs = {
            step.id: self._program.inputs[step.for_each.input].columns
            for step in self._loops.values()
            if isinstance(step.for_each, InputRef)
        }
        return {"total": total, "rows": shown, "size": PAGE, "inputs": inputs, "outputs": self.outputs}

    def results(self, *, revealed: bool = False) -> str:
        """The file that `corebank batch` would write. A workflow's rows are named by their step and key."""
        text, ended = io.StringIO(), {(row.step, row.key): row for row in self._read(self._query)}
        names = list(dict.fromkeys(name for specs in self.outputs.values() for name in specs))
        if self._list:
            write, (step,) = csv_results(text, self._list["header"], names), self._loops
            for line in self._list["lines"]:
                masked = () if revealed else self._list["hidden"]
                if masked and "fault" in line:  # Its cells may have slipped into other columns.
                    masked = range(len(line["cells"]))
                cells = tuple(MASK if place in masked else cell for place, cell in enumerate(line["cells"]))
                result = self._result(ended.get((step, line.get("key"))), revealed, line.get("fault"))
                write(Row(line["number"], cells, {}), result)
        else:
            given = list(dict.fromkeys(name for cells in self._inputs.values() for name in cells))
            write = csv_results(text, ["step", "key", *given], names)
            for row in ended.values():
                cells = (
                    row.step,
                    row.key if revealed else self.key(row),
                    *(self._cells(row).get(name, "") for name in given),
                )
                write(Row(row.row, cells, {}), self._result(row, revealed))
        return for_spreadsheets(text.getvalue())

    def _result(self, row: WorkflowRow | None, revealed: bool, fault: list[str] | None = None) -> Result:
        run = self._run
        about: Json = {"capability": run.capability, "run_id": run.run_id}
        if fault:
            return Result(status="failed", error=Error(code=fault[0], message=fault[1]), **about)
        if row is None or row.status == PENDING:
            # A run that was cut off may have written a row without having stored its ending.
            if run.result and run.result.effect == "none":
                error = Error(code="not_run", message="The run ended before this row had.")
                return Result(status="needs_human", error=error, **about)
            error = Error(
                code="effect_unknown", message="No ending is stored. Start the run again to get it."
            )
            return Result(status="needs_human", error=error, effect="unknown", **about)
        if not isinstance(self.tool, Program):
            about["run_id"] = next(iter(row.runs.values()), run.run_id)
        outputs = row.outputs if revealed else hidden(row.outputs, self.outputs[row.step])
        return Result(
            **row.model_dump(include={"status", "outcome", "error", "effect"}), outputs=outputs, **about
        )

    def _cells(self, row: WorkflowRow) -> dict[str, str]:
        return self._inputs.get((row.step, row.key), {})

    @property
    def _query(self) -> sa.Select[tuple[object, ...]]:
        ours = workflow_rows.c.run_id == self._run.run_id
        return sa.select(workflow_rows).where(ours).order_by(*workflow_rows.c["step", "row"])

    def _read(self, query: sa.Executable) -> Iterator[WorkflowRow]:
        for row in self._store.rows(query):
            yield WorkflowRow.model_validate({**row, **self._store.vault.open(row["ending"])})
