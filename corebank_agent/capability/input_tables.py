"""Inputs that are tables.

A table's canonical text is a JSON array of objects, with each cell as its own canonical text and blank cells
left out. So a table is stored, compared and hashed like any other input.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from decimal import Decimal

from corebank_agent.capability.matching import SlowPattern
from corebank_agent.capability.schema import InputSpec
from corebank_agent.errors import did_you_mean

Row = dict[str, str]

_MAX_FAULTS = 10
_MAX_TEXT = 20_000_000


def canonical_table(value: object, spec: InputSpec, canonical: Callable[[object, InputSpec], str]) -> str:
    """The canonical text of a list of rows, or of its JSON. A ValueError names rows and columns."""
    given = _decoded(value, spec) if isinstance(value, str) else () if value is None else value
    if not isinstance(given, list | tuple):
        raise ValueError(f"expected a list of rows, such as {_sample(spec)}")
    if not given and not spec.optional:
        raise ValueError("at least one row is required")
    if len(given) > spec.max_rows:
        raise ValueError(f"its {len(given):,} rows are over the limit of {spec.max_rows:,}")
    rows, faults = [], []
    for number, cells in enumerate(given, 1):
        if not isinstance(cells, Mapping):
            faults.append(f"row {number}: expected a mapping from columns to values")
            continue
        before, row = len(faults), {}
        for name in (str(name)[:60] for name in cells if name not in spec.columns):
            faults.append(f"row {number}: {name!r} is not a column. {did_you_mean(name, spec.columns)}")
        for name, column in columns(spec).items():
            try:
                row[name] = canonical(cells.get(name), column)
            except SlowPattern as error:  # each further cell might take as long
                raise SlowPattern(f"row {number}, column {name}: {error}") from None
            except ValueError as error:
                faults.append(f"row {number}, column {name}: {error}")
        if len(faults) == before and not any(row.values()):
            faults.append(f"row {number}: every cell is blank")
        if len(faults) >= _MAX_FAULTS:
            break
        rows.append({name: text for name, text in row.items() if text})
    if faults:
        raise ValueError("; ".join(fault.removesuffix(".") for fault in faults[:_MAX_FAULTS]))
    return table_text(rows) if rows else ""


def table_text(rows: Sequence[Mapping[str, str]]) -> str:
    return json.dumps(rows, ensure_ascii=False)


def rows_of(canonical: str) -> list[Row]:
    return json.loads(canonical) if canonical else []


def columns(spec: InputSpec) -> dict[str, InputSpec]:
    """A table's columns, each of which is sensitive if the table is."""
    if not spec.sensitive:
        return spec.columns
    return {name: column.replace(sensitive=True) for name, column in spec.columns.items()}


def scalars(
    inputs: Mapping[str, str], specs: Mapping[str, InputSpec]
) -> Iterator[tuple[str, str, InputSpec]]:
    """The name, value and type of each single input, and of each cell of a table under its column's name."""
    for name, value in inputs.items():
        if specs[name].type != "table":
            yield name, value, specs[name]
            continue
        typed = columns(specs[name])
        yield from ((column, text, typed[column]) for row in rows_of(value) for column, text in row.items())


def masked(canonical: str, spec: InputSpec, mask: str) -> str:
    """An input with `mask` in place of what is sensitive: the whole of it, or some of its cells."""
    if spec.sensitive or not spec.holds_sensitive:
        return mask if spec.sensitive else canonical
    hidden = {name: mask for name, column in spec.columns.items() if column.sensitive}
    return table_text(
        [{name: hidden.get(name, text) for name, text in row.items()} for row in rows_of(canonical)]
    )


def total(amounts: Sequence[Decimal]) -> Decimal:
    """What a limit is compared with. With mixed signs it is the larger side: a credit hides no debit."""
    if not all(amount.is_finite() for amount in amounts):
        return Decimal("NaN")
    debits = sum((amount for amount in amounts if amount > 0), Decimal(0))
    credits = sum((amount for amount in amounts if amount < 0), Decimal(0))
    return max(debits, credits, key=abs)


def amounts_in(inputs: Mapping[str, str], specs: Mapping[str, InputSpec]) -> dict[str, Decimal]:
    """Each input that is money, and the total of each column of money as `TABLE.COLUMN`."""
    found = {}
    for name, value in inputs.items():
        if specs[name].type == "money":
            found[name] = Decimal(value)
        for column in (column for column, spec in specs[name].columns.items() if spec.type == "money"):
            found[f"{name}.{column}"] = total([Decimal(row.get(column, 0)) for row in rows_of(value)])
    return found


def _decoded(text: str, spec: InputSpec) -> object:
    if len(text) > _MAX_TEXT:
        raise ValueError(f"its JSON is over the limit of {_MAX_TEXT:,} characters")
    try:
        return json.loads(text.strip() or "[]", parse_float=Decimal, object_pairs_hook=_no_repeats)
    except json.JSONDecodeError as error:
        cause = f"{error.msg}, at character {error.pos + 1}"
        fix = f"Give its rows as {_sample(spec)} or, at the shell, as @FILE"
        raise ValueError(f"it is not JSON ({cause}). {fix}") from None
    except RecursionError:
        raise ValueError("its JSON is nested too deeply to be a list of rows") from None


def _no_repeats(members: list[tuple[str, object]]) -> dict[str, object]:
    row: dict[str, object] = {}
    for name, value in members:
        if name in row:
            raise ValueError(f"a row gives {name[:60]!r} twice")
        row[name] = value
    return row


def _sample(spec: InputSpec) -> str:
    return table_text([dict.fromkeys(spec.columns, "...")])
