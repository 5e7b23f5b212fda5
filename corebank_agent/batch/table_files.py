"""Reads a table input from a file that is named at the shell. A remote caller can never name one."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from decimal import Decimal
from pathlib import Path

from corebank_agent.batch.rows import INVALID, ListSpec, Row, read_rows
from corebank_agent.capability.input_tables import columns
from corebank_agent.capability.schema import InputSpec
from corebank_agent.errors import CorebankError, failing_as


def with_table_files(specs: Mapping[str, InputSpec], given: Mapping[str, object]) -> dict[str, object]:
    """`given`, with the rows of the file in place of each table that is `@PATH`."""
    inputs = dict(given)
    for name, value in given.items():
        if name in specs and specs[name].type == "table" and isinstance(value, str) and value.startswith("@"):
            path = Path(os.path.expanduser(value[1:]))  # noqa: PTH111 - pathlib raises for an unknown ~user
            try:
                inputs[name] = _rows(path, specs[name])
            except CorebankError as error:
                raise CorebankError(INVALID, f"{name}: {path}: {error.message}") from None
    return inputs


def _rows(path: Path, spec: InputSpec) -> list[dict[str, str]]:
    with failing_as(INVALID, "It cannot be read"), path.open("rb") as file:
        rows = read_rows(file, ListSpec(columns(spec), has_options=False, max_rows=spec.max_rows)).rows
    # A table is one value, so one faulty row refuses all of it.
    if faults := [row.fault.message for row in rows if row.fault]:
        raise CorebankError(INVALID, " ".join(faults[:10]))
    if rows and _is_a_total(rows[-1], rows[:-1], spec):
        advice = "Remove it or, if it is a line, move it up."
        raise CorebankError(INVALID, f"Row {rows[-1].number} looks like the total of the others. {advice}")
    return [row.inputs for row in rows]


def _is_a_total(last: Row, others: list[Row], spec: InputSpec) -> bool:
    """Entered as a line, a total would double the bill. One of three lines may equal the rest by chance."""
    worded = any(re.search(r"total|\bsum", cell, re.IGNORECASE) for cell in last.cells)
    money = [name for name, column in spec.columns.items() if column.type == "money" and name in last.inputs]
    sums = (
        Decimal(last.inputs[name]) == sum(Decimal(row.inputs.get(name, 0)) for row in others)
        for name in money
    )
    return (worded or len(others) > 2) and any(sums)
