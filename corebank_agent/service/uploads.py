"""A list that was uploaded: its rows, checked as `corebank batch` checks them, and the run that it starts."""

from __future__ import annotations

import io
from dataclasses import replace
from decimal import Decimal

import sqlalchemy as sa

from corebank_agent.batch.grid import header_key, unreadable
from corebank_agent.batch.rows import KEY, ListSpec, Row, read_rows
from corebank_agent.capability.contract import Contract
from corebank_agent.capability.input_tables import amounts_in, columns, rows_of
from corebank_agent.capability.schema import MAX_ROWS, InputRef
from corebank_agent.control.journal import Journal
from corebank_agent.errors import CorebankError
from corebank_agent.replay.sensitive import MASK
from corebank_agent.service.models import Json, Principal, Run
from corebank_agent.service.runs import Runs
from corebank_agent.service.tables import runs as stored_runs
from corebank_agent.service.workflow_calls import needs_default, places, workflow_row
from corebank_agent.workflow.lists import ListProgram, row_key
from corebank_agent.workflow.program import Program
from corebank_agent.workflow.schema import ForEach

MAX_FILE_BYTES = 5 * 2**20
MOST_FAULTS_SHOWN = 200
_SAMPLE_ROWS = 5
_RUNS_COMPARED = 10


def table_of(tool: Contract) -> str | None:
    """The input that a list fills, if it is for a workflow that goes through a table which it is given."""
    loops = (
        [step for step in tool.source.steps if isinstance(step, ForEach)] if isinstance(tool, Program) else []
    )
    tables = {step.for_each.input for step in loops if isinstance(step.for_each, InputRef)}
    return tables.pop() if len(tables) == 1 else None


def list_spec(tool: Contract) -> ListSpec:
    """Raises if `tool` cannot be given a list."""
    if table := table_of(tool):
        return ListSpec(columns(tool.inputs[table]), has_options=False, max_rows=tool.inputs[table].max_rows)
    return ListSpec(ListProgram(tool).tool.inputs, tool.writes, has_options=False, max_rows=MAX_ROWS)


class Upload:
    """The constructor reads and checks the whole file. Nothing is stored until `start`. All of it blocks."""

    def __init__(
        self, runs: Runs, journal: Journal, who: Principal, ref: str, data: bytes, deployment: str | None
    ) -> None:
        if len(data) > MAX_FILE_BYTES:
            message = f"The file is over {MAX_FILE_BYTES >> 20} MB. Split it into several."
            raise CorebankError("list_too_large", message)
        self._runs, self._who, self._deployment = runs, who, deployment
        self._tool = runs.capability(who, ref)
        self._table, self._spec = table_of(self._tool), list_spec(self._tool)
        self._list = read_rows(io.BytesIO(data), self._spec)
        self._rows = self._list.rows
        if not self._rows:
            raise unreadable("The list has a header, but no row under it.")
        self._made: set[int] = set()
        """The rows whose key has been used for a write before."""
        if self._table:
            self._refuse_repeated_keys()
        else:
            self._listed = ListProgram(self._tool)
            where = runs.deployment_for(who, deployment) if needs_default(self._listed.program) else None
            self._where = {"deployment": where and where.name, "base_url": where and where.base_url}
            self._compare_with(journal)

    def _refuse(self, faults: dict[int, str]) -> None:
        self._rows = [
            replace(row, inputs={}, fault=CorebankError("idempotency_key_reused", faults[row.number]))
            if row.number in faults
            else row
            for row in self._rows
        ]

    def _refuse_repeated_keys(self) -> None:
        assert isinstance(self._tool, Program)
        for step in self._tool.source.steps:
            if isinstance(step, ForEach) and isinstance(step.for_each, InputRef):
                names, faults = [each.row for each in step.key], {}
                first_use: dict[tuple[str | None, ...], int] = {}
                for row in self._sound:
                    first = first_use.setdefault(tuple(map(row.inputs.get, names)), row.number)
                    if first != row.number:
                        faults[row.number] = (
                            f"Row {row.number}: row {first} has the same {' and '.join(names)}."
                        )
                self._refuse(faults)

    def _compare_with(self, journal: Journal) -> None:
        listed, faults = self._listed, {}
        where = places(self._runs.settings, listed.program, self._where)
        for step in listed.write_steps:
            rows = {listed.write_key(step, row_key(row)): row for row in self._sound}
            used = journal.holders(where[step].scope, listed.program.capabilities[step].id, list(rows))
            for row, entry in ((rows[key], entry) for key, entry in used.items()):
                # A write that was put back after a restore has no inputs, and a new key would repeat it.
                if (
                    isinstance(self._tool, Program)
                    or "recovered" in entry.context
                    or entry.inputs == row.inputs
                ):
                    self._made.add(row.number)
                else:
                    faults[row.number] = (
                        f"Row {row.number}: its key was used by {entry.run_id}, with other values. "
                        "Give a new write a new key."
                    )
        self._refuse(faults)

    @property
    def _sound(self) -> list[Row]:
        return [row for row in self._rows if not row.fault]

    def report(self) -> Json:
        """`totals` leave out the rows that are faulty or already made, and any amount that is sensitive."""
        specs, sound = self._spec.inputs, self._sound
        hidden = {name for name, spec in specs.items() if spec.holds_sensitive}
        totals: dict[str, Decimal] = {}
        for row in (row for row in sound if row.number not in self._made):
            for name, amount in amounts_in(
                {n: v for n, v in row.inputs.items() if n not in hidden}, specs
            ).items():
                totals[name] = totals.get(name, Decimal(0)) + amount
        sample = [
            {"row": row.number, KEY: row.key} | {n: MASK if n in hidden else v for n, v in row.inputs.items()}
            for row in sound[:_SAMPLE_ROWS]
        ]
        digest = self._runs.store.vault.digest
        # The same rows give the same key, in whatever order and kind of file they come.
        key = f"list-{digest(sorted(digest(row.inputs) for row in sound))[:16]}" if self._table else None
        return {
            "rows": len(self._rows),
            "faulty": len(self._rows) - len(sound),
            "faults": [row.fault.message for row in self._rows if row.fault][:MOST_FAULTS_SHOWN],
            "made": len(self._made),
            "totals": {name: f"{total:f}" for name, total in totals.items()},
            "sample": sample,
            "notes": self._list.notes,
            "key": key,
            "earlier": self._earlier_runs(self._table, key) if self._table and self._tool.writes else [],
        }

    def _earlier_runs(self, table: str, key: str | None) -> list[Json]:
        """The latest runs that had some of these very rows, and may have written them."""
        store, found = self._runs.store, []
        ours = {frozenset(row.inputs.items()) for row in self._sound}
        wrote = stored_runs.c.effect.is_(None) | (stored_runs.c.effect != "none")
        query = sa.select(*stored_runs.c["run_id", "call"]).where(
            stored_runs.c.capability_id == self._tool.id, wrote
        )
        for run in store.rows(query.order_by(stored_runs.c.created_at.desc()).limit(_RUNS_COMPARED)):
            call = store.vault.open(run["call"])
            theirs = rows_of(call["inputs"].get(table, "")) if not call["dry_run"] else []
            if same := len(ours & {frozenset(row.items()) for row in theirs}):
                found.append(
                    {"run_id": run["run_id"], "rows": same, "same_key": call["idempotency_key"] == key}
                )
        return found

    def start(self, name: str, key: str, *, inputs: Json, reason: str, dry_run: bool) -> Run:
        """`key` is the workflow's if the list is its table. Otherwise it only names this request."""
        runs, who, tool, sound = self._runs, self._who, self._tool, self._sound
        if not sound or (self._table and len(sound) < len(self._rows)):
            raise CorebankError(
                "input_validation_failed", "Correct the faulty rows, and upload the list again."
            )
        if self._table:
            inputs = inputs | {self._table: [row.inputs for row in sound]}
            return runs.start(who, tool.ref, inputs, self._deployment, key, dry_run, reason)
        asked = self._where | {
            "inputs": self._listed.inputs(sound),
            "idempotency_key": key,
            "dry_run": dry_run,
        }
        asked |= {"caller": who.name, "reason": reason, "list": self._kept()}
        size = f"{len(self._rows):,} row{'s' * (len(self._rows) > 1)}"
        size = size if len(sound) == len(self._rows) else f"{len(sound):,} of {size}"
        vault = runs.store.vault
        row = workflow_row(runs.settings, vault, self._listed.program, who.name, asked)
        call = vault.open(row["call"]) | {"shown": {"list": f"{name} ({size})"}}
        return runs.accept(row | {"call": vault.seal(call), "queue": runs.queues.prepare_workflows()})

    def _kept(self) -> Json:
        """What the results need of the file: its own columns, and the rows that will not run."""
        header, specs = self._list.header, self._spec.inputs
        hidden = {header_key(name) for name, spec in specs.items() if spec.holds_sensitive}
        return {
            "content_hash": self._tool.content_hash,
            "header": header,
            "hidden": [place for place, cell in enumerate(header) if header_key(cell) in hidden],
            "lines": [
                {"number": row.number, "cells": row.cells[: len(header)]}
                | ({"fault": [row.fault.code, row.fault.message]} if row.fault else {"key": row_key(row)})
                for row in self._rows
            ],
        }
