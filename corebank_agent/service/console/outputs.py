"""A run's tables as files for a spreadsheet."""

from __future__ import annotations

import csv
import io

from corebank_agent.batch.results import as_text
from corebank_agent.capability.schema import OutputSpec
from corebank_agent.service.models import Json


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
