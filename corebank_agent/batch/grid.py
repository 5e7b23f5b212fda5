"""What every kind of list is read into: numbered lines of text cells."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from corebank_agent.errors import CorebankError

MAX_ROWS = 1_000_000
MAX_BYTES = 256 * 2**20
HEADER_WITHIN = 50

# Text pasted from a page brings no-break spaces, and marks that have no width.
_PASTED = str.maketrans("\u00a0\u202f", "  ", "\ufeff\u200b\u200e\u200f\u202a\u202c\u2060")


class DamagedCell(str):
    """A cell whose text is not what its author meant. It fails the row only if an input uses it."""

    __slots__ = ("cause",)
    cause: str


class NestedCell(DamagedCell):
    """A JSON array, as its text. Only an input that is a table can use it."""

    __slots__ = ()
    cause = "it is not one text, number or boolean"


class PercentCell(DamagedCell):
    """A workbook's cell that shows 5% and holds 0.05. Only an input of type `percent` takes it, as 5."""

    __slots__ = ()


class FormattedCell(str):
    """What a workbook's cell holds, where its format shows something else, as 123 is shown as ACC00123.

    An input that is text takes `shown`, which is None if it cannot be told. A key is what the cell holds, so
    that restyling a column does not make its writes new.
    """

    __slots__ = ("shown", "style")
    shown: str | None
    style: str


def damaged(text: str, cause: str) -> DamagedCell:
    cell = DamagedCell(text)
    cell.cause = cause
    return cell


@dataclass(frozen=True, slots=True)
class Line:
    """`number` is the one that the author sees in a spreadsheet or an editor."""

    number: int
    cells: tuple[str, ...]
    fault: str | None = None

    @property
    def filled(self) -> bool:
        return bool(self.fault) or any(self.cells)


@dataclass(frozen=True)
class Grid:
    """One way to read a file: a sheet of a workbook, or text split at one delimiter.

    `count` is a quick lower bound on the filled lines, so that too long a list is refused unread.
    """

    lines: Callable[[], Iterator[Line]]
    count: Callable[[], int] = int
    sheet: str | None = None
    delimiter: str | None = None
    notes: list[str] = field(default_factory=list)


def trim(text: str) -> str:
    return text.strip() if text.isascii() else text.translate(_PASTED).strip()


def header_key(text: str) -> str:
    """What is left of a header once its case, spacing and punctuation are ignored."""
    return "".join(filter(str.isalnum, text.casefold()))


def unreadable(message: str) -> CorebankError:
    return CorebankError("list_unreadable", message)


def too_long(most: int | None = None) -> CorebankError:
    return CorebankError(
        "list_too_large", f"The list has over {most or MAX_ROWS:,} rows. Split it into several."
    )
