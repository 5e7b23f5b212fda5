"""Finds runs by their caller or an input's value. Only keyed hashes of those are stored."""

from __future__ import annotations

import json
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from corebank_agent.replay.sensitive import MASK
from corebank_agent.service.models import RUN_KINDS, kind_of
from corebank_agent.service.tables import run_terms, runs
from corebank_agent.vault import Vault

# RETURNING makes this one statement, as for events.
_ADD: dict[str, Any] = {
    "sqlite": sqlite.insert(run_terms).on_conflict_do_nothing().returning(run_terms.c.run_id),
    "postgresql": postgresql.insert(run_terms).on_conflict_do_nothing().returning(run_terms.c.run_id),
}
_AMOUNT = re.compile(r"(-?(?:\d{1,3}(?:,\d{3})+|\d+))(?:\.(\d*[^\D0])?0*)?")
_START_OF_AN_ID = re.compile(rf"(?:{'|'.join(RUN_KINDS)})-[0-9a-f]+")


def normalised(text: str) -> str:
    """The same text for the ways in which people write one value: `$1,250.50` is `1250.5`."""
    text = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    bare = "".join(each for each in text if unicodedata.category(each) != "Sc").strip()
    if amount := _AMOUNT.fullmatch(bare):
        return amount[1].replace(",", "") + (f".{amount[2]}" if amount[2] else "")
    return re.sub("[ -]", "", text) if re.fullmatch(r"\d[\d -]*", text) else text


def index(connection: sa.Connection, vault: Vault, rows: Iterable[Mapping[Any, Any]]) -> None:
    """An edited run is still found by its earlier values."""
    terms = [
        {"digest": _digest(vault, *term), "run_id": row["run_id"]}
        for row in rows
        for term in _terms(row, vault.open(row["call"]))
    ]
    if terms:
        connection.execute(_ADD[connection.dialect.name], terms)


def matching(vault: Vault, text: str, *, hidden_too: bool) -> sa.ColumnElement[bool]:
    """Without `hidden_too`, a search cannot confirm a guess at a value that is shown masked."""
    found = _has(vault, ("caller", "shown", *(["hidden"] if hidden_too else [])), text)
    start = text.strip().lower()
    return found | runs.c.run_id.startswith(start) if _START_OF_AN_ID.fullmatch(start) else found


def asked_by(vault: Vault, caller: str) -> sa.ColumnElement[bool]:
    return _has(vault, ("caller",), caller)


def _has(vault: Vault, kinds: Iterable[str], text: str) -> sa.ColumnElement[bool]:
    digests = [_digest(vault, kind, normalised(text)) for kind in kinds]
    return runs.c.run_id.in_(sa.select(run_terms.c.run_id).where(run_terms.c.digest.in_(digests)))


def _digest(vault: Vault, kind: str, text: str) -> str:
    return vault.digest(["search", kind, text])[:32]


def _terms(row: Mapping[Any, Any], call: Mapping[str, Any]) -> list[tuple[str, str]]:
    """A workflow's tables are left out, because each row's calls are runs of their own."""
    cells = kind_of(row["run_id"]) != "workflow"
    shown = set(_values(call["shown"], cells))
    given = _values(call.get("inputs", call["shown"]), cells)
    terms = {("shown" if each in shown else "hidden", normalised(each)) for each in given if each != MASK}
    return sorted({("caller", normalised(row["caller"])), *terms})


def _values(inputs: Mapping[str, Any], cells: bool) -> Iterator[str]:
    for value in inputs.values():
        text = value["name"] if isinstance(value, dict) else str(value)
        if (rows := _rows(text)) is None:
            yield text
        elif cells:
            yield from (str(cell) for row in rows for cell in row.values())


def _rows(text: str) -> list[dict[str, Any]] | None:
    """A call does not keep its inputs' types, so a table is known by its canonical text."""
    with suppress(ValueError, RecursionError):
        if text.startswith("[{") and all(isinstance(row, dict) for row in json.loads(text)):
            return list(json.loads(text))
    return None
