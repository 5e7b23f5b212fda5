"""The tasks, and how the replays of each are judged."""

import sqlite3
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Any, Literal

from ruamel.yaml import YAML

from benchmarks.discovery.applications import Application, Row
from corebank_agent.discovery.task import Task, load_task

HERE = Path(__file__).parent
Verdict = Literal["right", "stopped", "wrong"]


@dataclass(frozen=True)
class Case:
    """`truth` is SQL with `{input}` in it, and has a column for each output that it can vouch for.

    For a read, it gives the record, or no row where the answer is the task's outcome.
    For a read of a table, it gives the table's rows, in any order.
    For a write, it gives one row more after the replay than before it.
    """

    id: str
    app: str
    inputs: list[dict[str, str]]
    truth: str
    also_on: list[str] = field(default_factory=list)

    @property
    def path(self) -> Path:
        return HERE / "tasks" / f"{self.id}.yaml"

    @property
    def task(self) -> Task:
        return load_task(self.path)

    def rows(self, app: Application, inputs: dict[str, str]) -> list[Row]:
        try:
            return app.query(self.truth.format_map(inputs))
        except sqlite3.OperationalError as error:
            if app.name == "memberdesk" and "no such table" in str(error):
                return []
            raise

    def verdict(self, result: dict[str, Any], before: list[Row], after: list[Row]) -> Verdict:
        writes, new = self.task.writes, [row for row in after if row not in before]
        if result["status"] == "business_outcome":
            return "wrong" if (new if writes else after) else "right"
        if result["status"] != "success":
            unowned = writes and new and result["effect"] in ("none", "refused")
            return "wrong" if unowned else "stopped"
        for name, spec in self.task.outputs.items():
            if spec.type == "table":
                kinds = {column: said.type for column, said in spec.columns.items()}
                return _table_verdict(result["outputs"][name], after, kinds)
        rows = new if writes else after
        return "right" if len(rows) == 1 and self._agrees(result["outputs"], rows[0]) else "wrong"

    def _agrees(self, outputs: dict[str, Any], row: Row) -> bool:
        task = self.task
        vouched = {name: spec for name, spec in task.outputs.items() if name in row or not task.writes}
        return all(_same(outputs[name], row[name], spec.type) for name, spec in vouched.items())


def _table_verdict(table: dict[str, Any], truth: list[Row], kinds: dict[str, str]) -> Verdict:
    """A table that lacks rows and says so counts as a stop."""
    left = list(truth)
    for row in table["rows"]:
        equal = [true for true in left if all(_same(row[name], true[name], kinds[name]) for name in kinds)]
        if not equal:
            return "wrong"
        left.remove(equal[0])
    if table["truncated"]:
        return "stopped"
    return "wrong" if left else "right"


def _same(answer: Any, truth: str, kind: str) -> bool:
    if answer is None or not truth:
        return answer is None and not truth
    if kind in ("money", "decimal", "integer"):
        return Decimal(str(answer)) == Decimal(truth)
    return str(answer) == truth


def load_cases() -> dict[str, Case]:
    files = [YAML(typ="base").load(path) for path in sorted((HERE / "judges").glob("*.yaml"))]
    return {name: Case(name, **said) for file in files for name, said in file.items()}
