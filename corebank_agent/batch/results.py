"""The results file: one line for each row of the list, in its order."""

from __future__ import annotations

import codecs
import csv
import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TextIO

from corebank_agent.batch.grid import header_key
from corebank_agent.batch.rows import Row
from corebank_agent.errors import CorebankError, failing_as
from corebank_agent.replay.result import Result

WriteResult = Callable[[Row, Result], None]

_AFTER_OUTPUTS = ("outcome", "error_code", "error_message", "effect", "run_id")
_NUMBER = re.compile(r"[+-]?[0-9]+(\.[0-9]+)?")
# A spreadsheet set to another locale splits at semicolons or tabs, so a cell can start after one too.
_FORMULA = re.compile(r"""(^|[;\t\r\n])(?=[ "\u00a0]*[=+\-@\uff1d\uff0b\uff0d\uff20])|^(?=[\t\r\n])""")


def check_destination(path: Path, source: Path | None) -> None:
    if path.suffix.lower() not in (".jsonl", ".ndjson", ".csv"):
        raise CorebankError("results_unwritable", f"--out must end in .jsonl or .csv, and {path} does not.")
    if source and source.exists() and path.exists() and path.samefile(source):
        raise CorebankError("results_unwritable", f"--out would overwrite the list, {source}. Name another.")


@contextmanager
def open_results(path: Path, header: Sequence[str], outputs: Sequence[str]) -> Iterator[WriteResult]:
    writing = partial(failing_as, "results_unwritable", f"Cannot write {path}")
    with writing():
        path.parent.mkdir(parents=True, exist_ok=True)
        file = path.open("w", encoding="utf-8", errors="replace", newline="")
    as_csv = path.suffix.lower() == ".csv"
    try:
        add = csv_results(file, header, outputs) if as_csv else partial(_add_json_line, file)

        def write(row: Row, result: Result) -> None:
            with writing():
                add(row, result)
                file.flush()

        yield write
    finally:
        with writing():
            file.close()
            # Excel garbles accents without a byte-order mark. Other readers trip on one, so ASCII gets none.
            if as_csv and path.is_file() and not (data := path.read_bytes()).isascii():
                path.write_bytes(codecs.BOM_UTF8 + data)


def _add_json_line(file: TextIO, row: Row, result: Result) -> None:
    file.write(json.dumps(result.model_dump(mode="json") | {"row": row.number}) + "\n")


def csv_results(file: TextIO, header: Sequence[str], outputs: Sequence[str]) -> WriteResult:
    taken = {header_key(name) for name in header}

    def free(name: str, prefix: str) -> str:
        while header_key(name) in taken:
            name = prefix + name
        taken.add(header_key(name))
        return name

    status, *rest = [free(name, "result_") for name in ("status", *_AFTER_OUTPUTS)]
    writer = csv.writer(file)
    writer.writerow(map(as_text, [*header, status, *(free(name, "output_") for name in outputs), *rest]))

    def add(row: Row, result: Result) -> None:
        cells = [*row.cells, *[""] * len(header)][: len(header)]
        values = [(result.outputs or {}).get(name) for name in outputs]
        outcome = result.outcome.code if result.outcome else None
        error = (result.error.code, result.error.message) if result.error else (None, None)
        writer.writerow(
            map(as_text, [*cells, result.status, *values, outcome, *error, result.effect, result.run_id])
        )

    return add


def as_text(value: Any) -> str:
    """A cell that no spreadsheet will take for a formula."""
    text = value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False)
    return text if _NUMBER.fullmatch(text) else _FORMULA.sub(r"\1'", text)
