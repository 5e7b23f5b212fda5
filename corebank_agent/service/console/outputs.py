"""A run's outputs as the console hands them out: with the sensitive ones hidden, unless that is on record."""

from __future__ import annotations

import csv
import io
from collections.abc import Mapping
from typing import Any

from corebank_agent.batch.results import as_text
from corebank_agent.capability.contract import Contract
from corebank_agent.capability.schema import OutputSpec
from corebank_agent.replay.sensitive import MASK
from corebank_agent.service.models import Json, Run
from corebank_agent.service.node import Node

Specs = Mapping[str, OutputSpec]


def tool_of(node: Node, run: Run) -> Contract:
    """The capability or workflow that the run was asked to run, whether or not it is still approved."""
    call, workflows = node.store.call(run.run_id), node.runs.workflows
    if run.kind == "workflow" and "list" not in call:
        return workflows.restore(call["workflow"])
    return (workflows if workflows.has(run.capability) else node.runs.catalog).get(run.capability)


def hidden(outputs: Json | None, specs: Specs) -> Json:
    """An output that `specs` does not know is hidden too."""
    return {name: _hidden(value, specs.get(name)) for name, value in (outputs or {}).items()}


def _hidden(value: Any, spec: OutputSpec | None) -> Any:
    if value is None:
        return None
    if spec is None or spec.sensitive:
        return MASK
    if spec.type != "table":
        return value
    masks = {name: MASK for name, column in spec.columns.items() if column.sensitive}
    return value | {"rows": [row | masks for row in value["rows"]]}


def table_csv(table: Json, spec: OutputSpec) -> str:
    names = list(spec.columns or dict.fromkeys(name for row in table["rows"] for name in row))
    text = io.StringIO()
    csv.writer(text).writerows(
        map(as_text, line) for line in [names, *([row.get(name) for name in names] for row in table["rows"])]
    )
    return for_spreadsheets(text.getvalue())


def for_spreadsheets(text: str) -> str:
    """With a byte-order mark where `corebank batch` writes one."""
    return text if text.isascii() else f"\ufeff{text}"
