"""Tells a grid's records from its totals by their shape and arithmetic, in any language."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence

from corebank_agent.screen import layout
from corebank_agent.screen.snapshot import FOOTER, STRONG, Node

SAMPLED_ROWS = 40
# A last row that looks like a record and holds a sum of so many different amounts, this large, is a total.
FEWEST_TELLING, LEAST_TELLING = 3, 1000
LEAST_SUSPECT = 10  # a count below this is the sum of those above it too often by chance
_AMOUNT = re.compile(
    r"([A-Z]{3} |[^\w(-]*)([-(\u2212]?)\W?(\d(?:[\d.,' \u2019]*\d)?)([-)]?)"
    r"(?: ?\W| (?![CD]R$|DB$)[A-Z]{2,3})?( ?\(?(?i:[CD]R|DB)\.?\)?)?"
)
_DATE = re.compile(r"\d{1,4}([-./])\d{1,2}\1\d{1,4}")

Row = Sequence[Node | None]


def kind(cell: Node | None) -> str:
    """What sort of thing a cell holds."""
    text = layout.slot_text(cell) if cell else ""
    if not text:
        return "blank"
    if _DATE.search(text):
        return "date"
    if _AMOUNT.fullmatch(text):
        return "figure"
    return "code" if any(map(str.isdigit, text)) else "words"


def lines_of_a_record(table: Node, heads: Sequence[int], body: Sequence[int]) -> int:
    """Count the lines of a record: one for each header row if the body's rows alternate, else 1."""
    rows, depth = layout.rows_of(table), len(heads)

    def spans(row: int) -> list[tuple[int, int, int]]:
        return [(cell.col, cell.colspan, cell.rowspan) for cell in rows.rows[row] if cell.row == row]

    body = body[: SAMPLED_ROWS // depth * depth]
    if len(body) > depth and len(body) % depth:
        body = body[: -(len(body) % depth)]  # a total or a pager may end the table
    turns = [body[line::depth] for line in range(depth)]
    if len(body) < depth:
        return 1
    if spans(heads[0]) != spans(heads[-1]):
        return depth if all(spans(row) == spans(heads[n % depth]) for n, row in enumerate(body)) else 1
    for col in (cell.col for cell in rows.rows[heads[0]]):
        first, *others = ({kind(rows.at(row, col)) for row in turn} for turn in turns)
        unheaded = kind(rows.at(heads[-1], col)) == "blank"
        if others[-1] == {"blank"} and "blank" not in first and (unheaded or len(turns[0]) > 2):
            return depth
        if len(first) == len(others[-1]) == 1 and first != others[-1] and "blank" not in first | others[-1]:
            return depth
    looks = [[rows.rows[row][0].look for row in body[at : at + depth]] for at in range(0, len(body), depth)]
    striped = len({each[0] for each in looks}) > 1 and all(len(set(each)) == 1 for each in looks)
    return depth if striped else 1


def totals(rows: Sequence[Row]) -> tuple[set[int], set[int]]:
    """Return the rows that are certainly totals, and those that may be but look like records."""
    sure, unsure = set[int](), set[int]()
    usual = [kind(cell) for cell in rows[0]] if rows else []
    amounts = [at for at, each in enumerate(usual) if each in ("figure", "blank")]
    group, whole = dict.fromkeys(amounts, 0), dict.fromkeys(amounts, 0)
    addends: set[int] = set()
    since = 0
    entries = {at: _negative_entry(rows, at) for at in amounts}
    for number, row in enumerate(rows):
        cells = [cell for cell in row if cell and cell.name]
        own = {at: value for at in amounts if (value := _amount(row[at], entries[at])) is not None}
        sums = [at for at, value in own.items() if value and value in (group[at], whole[at])]
        is_last = number == len(rows) - 1
        if any(cell.has(FOOTER) for cell in cells):
            sure.add(number)
        elif number and own and (sums or is_last):
            records = [each for n, each in enumerate(rows[: min(number, SAMPLED_ROWS)]) if n not in sure]
            odd = _is_odd(row, records, own)
            bold = _is_bold(row) and not _is_bold(rows[0])
            labelled = any(kind(cell) == "words" for cell in row) or len(cells) == len(own)
            if (sums and (bold or (odd and labelled and (since > 1 or is_last)))) or (bold and odd):
                sure.add(number)
            elif is_last and number > 1 and len(sums) == len(own) and _may_be_a_total(row, own, records):
                size = max(map(abs, own.values()))
                if len(addends) >= FEWEST_TELLING and size >= LEAST_TELLING:
                    sure.add(number)
                elif size >= LEAST_SUSPECT:
                    unsure.add(number)
        if number in sure:
            group, since = dict.fromkeys(amounts, 0), 0
            continue
        since += 1
        addends.update(list(own.values())[-1:] if len(addends) < FEWEST_TELLING else ())
        for at, value in own.items():
            group[at] += value
            whole[at] += value
    return sure, unsure


def _may_be_a_total(row: Row, amounts: Collection[int], records: Sequence[Row]) -> bool:
    """A word that the records have in the same column, such as "monthly", marks one more. A unit does not."""
    repeats = any(
        cell and above and cell.name == above.name and len(cell.name) > len("USD") and at not in amounts
        for record in records
        for at, (cell, above) in enumerate(zip(row, record, strict=True))
    )
    return _is_only_labelled(row, amounts) and not repeats


def _is_only_labelled(row: Row, amounts: Collection[int]) -> bool:
    """Whether a row has only words and amounts, with no date, code or number of its own."""
    others = {kind(cell) for at, cell in enumerate(row) if at not in amounts}
    return 0 not in amounts and others - {"blank"} == {"words"}


def _is_bold(row: Row) -> bool:
    return all(cell.has(STRONG) for cell in row if cell and cell.name)


def _is_odd(row: Row, records: Sequence[Row], amounts: dict[int, int]) -> bool:
    """Whether a row lacks what names each record, such as its date, or has words in its place."""
    naming = (at for at, cell in enumerate(records[0] if records else ()) if kind(cell) != "blank")
    at = next(naming, None)
    if at is None or at in amounts:
        return False
    usual = {kind(each[at]) for each in records}
    if kind(row[at]) == "blank":
        # A key that is left blank under its group has the rest of its record beside it.
        rest = [n for n in range(at + 1, len(row)) if n not in amounts and kind(records[0][n]) != "blank"]
        return any(kind(row[n]) not in {kind(each[n]) for each in records} for n in rest) or (
            "blank" not in usual and len(records) > 1
        )
    return kind(row[at]) == "words" and "words" not in usual


def _negative_entry(rows: Sequence[Row], at: int) -> str:
    """The first letter of CR or DR, whichever counts against the rest of a column. Either adds up alike."""
    names = (cell.name for row in rows if (cell := row[at]) and not cell.name[-1:].isdigit())
    return "C" if any(name.rstrip(".)")[-2:].upper() == "CR" for name in names) else "D"


def _amount(cell: Node | None, negative: str) -> int | None:
    """A cell's amount in its smallest unit, so that a column adds up in any locale."""
    text = (layout.slot_text(cell) if cell.children else cell.name) if cell else ""
    found = _AMOUNT.fullmatch(text)
    if found is None or len(found[3]) > 40 or _DATE.fullmatch(text):
        return None
    return int(re.sub(r"\D", "", found[3])) * (
        -1 if found[2] or found[4] or negative in (found[5] or "").upper() else 1
    )
