"""The right answers that a task gives for its outputs, and whether what was read agrees with them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pydantic import Field

from corebank_agent.capability.schema import ColumnSpec, InputSpec, Model, OutputSpec
from corebank_agent.capability.values import canonical_input, same_value
from corebank_agent.errors import did_you_mean
from corebank_agent.source import Fault, KeyPath

Row = Mapping[str, Any]


class TableAnswer(Model):
    count: int | None = Field(None, ge=0, description="How many rows the whole table has.")
    includes: list[dict[str, str]] = Field([], description="Rows of it, in any order, by some columns.")


# A value in the form that a caller gives it, which is empty for a blank; or what is known of a table.
Answer = str | TableAnswer


def checked(place: KeyPath, said: Any, spec: OutputSpec) -> Answer:
    """Return a task's answer for an output in canonical form, or raise `Fault`."""
    if spec.type == "file":
        raise Fault(place, "a file cannot be given as an answer. Leave it out.")
    if spec.type != "table":
        return _value(place, said, spec)
    if isinstance(said, TableAnswer):
        said = said.model_dump()
    count: Any
    if isinstance(said, list):
        count, rows = len(said), said
    elif isinstance(said, dict) and said and said.keys() <= {"count", "includes"}:
        count, rows, place = said.get("count"), said.get("includes") or [], (*place, "includes")
    else:
        raise Fault(place, "give all of the table's rows as a list, or {count: N, includes: [some rows]}.")
    if not isinstance(rows, list):
        raise Fault(place, "expected a list of rows.")
    if count is not None and not (str(count).isdecimal() and int(count) >= len(rows)):
        raise Fault((*place[:-1], "count"), f"expected a whole number of at least {len(rows)}.")
    return TableAnswer(count=count, includes=[_row((*place, n), row, spec) for n, row in enumerate(rows)])


def _row(place: KeyPath, row: Any, spec: OutputSpec) -> dict[str, str]:
    if not isinstance(row, dict) or not row:
        raise Fault(place, "a row is a mapping from columns to their values.")
    for name in row:
        if name not in spec.columns:
            advice = (
                did_you_mean(name, spec.columns) if spec.columns else "List it in the output's `columns`."
            )
            raise Fault((*place, name), f"there is no such column. {advice}")
    return {name: _value((*place, name), said, _column(spec, name)) for name, said in row.items()}


def _column(spec: OutputSpec, name: str) -> ColumnSpec:
    return spec.columns[name].model_copy(update={"sensitive": True} if spec.sensitive else {})


def _value(place: KeyPath, said: Any, spec: ColumnSpec) -> str:
    as_input = InputSpec(**spec.model_dump(include={"type", "values", "optional", "sensitive"}))
    try:
        return canonical_input(" ".join(said.split()) if isinstance(said, str) else said, as_input)
    except ValueError as error:
        raise Fault(place, f"{error}.") from None


def agrees(value: object, answer: str, spec: ColumnSpec) -> bool:
    """Whether a value, typed as in a result, is the answer. Case and spacing do not count."""
    if value is None or value == "":
        return not answer
    return bool(answer) and same_value(str(value), answer, spec.model_copy(update={"format": None}), "en_US")


def contradiction(
    name: str, spec: OutputSpec, answer: Answer, value: object, whole: bool = True
) -> str | None:
    """Say how `value` differs from the answer, or return None. A table may be given as its rows alone.

    Without `whole`, the rows are only the first page of a table. No sensitive value is ever quoted.
    """
    if isinstance(answer, str):
        if agrees(value, answer, spec):
            return None
        if spec.sensitive:
            return f"What was read for {name} is not the answer that the task gives."
        return f"The task says that {name} is {_quoted(answer)}, but {_quoted(value)} was read."
    rows: Any = value["rows"] if isinstance(value, Mapping) else value
    if answer.count is not None and (len(rows) > answer.count or (whole and len(rows) < answer.count)):
        return f"The task says that {name} has {answer.count} rows, but {len(rows)} were read."
    lacking = _unmatched(answer, spec, rows)
    # A row that is not on this page may be on another, as long as the count leaves room for it.
    elsewhere = 0 if whole else len(lacking) if answer.count is None else answer.count - len(rows)
    if len(lacking) > elsewhere:
        return f"The task says that {name} has the row {_row_words(lacking[0], spec)}, which was not read."
    return None


def _unmatched(answer: TableAnswer, spec: OutputSpec, rows: Sequence[Row]) -> list[dict[str, str]]:
    """The answer's rows that a maximum one-to-one matching with the rows that were read leaves over."""

    def shows(row: Row, want: Row) -> bool:
        return all(agrees(row.get(name), text, spec.columns[name]) for name, text in want.items())

    fits = [[n for n, row in enumerate(rows) if shows(row, want)] for want in answer.includes]
    taken: dict[int, int] = {}

    def augment(wanted: int, visited: set[int]) -> bool:
        for row in sorted(fits[wanted], key=taken.__contains__):
            if row not in visited:
                visited.add(row)
                if row not in taken or augment(taken[row], visited):
                    taken[row] = wanted
                    return True
        return False

    return [want for n, want in enumerate(answer.includes) if not augment(n, set())]


def sensitive_values(answer: Answer, spec: OutputSpec) -> Iterator[str]:
    if isinstance(answer, str):
        yield from [answer] if spec.sensitive and answer else []
    else:
        for row in answer.includes:
            yield from (text for name, text in row.items() if text and _column(spec, name).sensitive)


def in_words(answer: Answer, spec: OutputSpec) -> str:
    """Describe an answer to a planner, leaving out what is sensitive."""
    if isinstance(answer, str):
        return "" if spec.sensitive else _quoted(answer)
    parts = [] if answer.count is None else [f"{answer.count} rows"]
    if answer.includes and not spec.sensitive:
        parts.append("including " + ", ".join(_row_words(row, spec) for row in answer.includes[:3]))
    return ", ".join(parts)


def _row_words(row: Mapping[str, str], spec: OutputSpec) -> str:
    cells = (f"{k}: {f'[{k}]' if _column(spec, k).sensitive else _quoted(v)}" for k, v in row.items())
    return f"{{{', '.join(cells)}}}"


def _quoted(value: object) -> str:
    return "a blank" if value is None or value == "" else f'"{value}"'
