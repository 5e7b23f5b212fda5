"""The audit log as a file: JSON lines, or CSV for a spreadsheet."""

from __future__ import annotations

import csv
import io
import json
from collections.abc import Iterable, Iterator
from typing import Literal

from corebank_agent.batch.results import as_text
from corebank_agent.control.audit_log import Entry

Format = Literal["jsonl", "csv"]


def exported(pages: Iterable[list[Entry]], form: Format) -> Iterator[str]:
    """The file's text, a page at a time."""
    if form == "csv":
        yield "\ufeff" + _csv([Entry.model_fields])  # Without the mark, Excel misreads people's names.
    for page in pages:
        rows = [entry.model_dump(mode="json") for entry in page]
        if form == "csv":
            yield _csv(
                (row | {"detail": json.dumps(row["detail"], ensure_ascii=False)}).values() for row in rows
            )
        else:
            yield "".join(f"{json.dumps(row)}\n" for row in rows)


def _csv(lines: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows([as_text(str(cell)) for cell in line] for line in lines)
    return text.getvalue()
