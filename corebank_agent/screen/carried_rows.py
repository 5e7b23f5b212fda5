"""Checks that a request holds every row of a table, each with its cells together, and no other line.

A column's fields are told apart by a number or an id in their names, as in `amount_{n}` or
`lines[{id}][amount]`. Where they all have one name, they are told apart by their order.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby, islice, product

from corebank_agent.capability.carried import Carried
from corebank_agent.capability.schema import InputSpec
from corebank_agent.capability.values import parse
from corebank_agent.errors import Stop
from corebank_agent.screen.carried import Entered, RequestInputs
from corebank_agent.screen.entered_rows import ListEntry
from corebank_agent.screen.entry_lists import Line, is_nothing
from corebank_agent.screen.payload import Payload
from corebank_agent.screen.snapshot import Node
from corebank_agent.screen.templates import Bindings, normalize
from corebank_agent.screen.wording import listed

TICK = "(tick)"
"""Stands for a row's checkbox among its columns."""

_BLANKS = {"{n}": r"(-?\d+)", "{id}": r"([^.\[\]]+)"}
_CELL = "cell"
_MOST_TRIED = 200
_OFF = ("false", "off", "no", "n")

Values = dict[str, list[str]]


class SentRows:
    """A table's rows and a request, for comparison."""

    def __init__(self, entry: ListEntry, payload: Payload) -> None:
        self._entry, self._action, self._fields = entry, entry.action, payload.data()
        self._rows = [self._given(row, entry.placed.get(n)) for n, row in enumerate(entry.rows)]
        self._columns: dict[tuple[str, str], Values] = {}

    def mismatch(self, carries: Sequence[Carried]) -> Stop | None:
        """Why the request must be blocked, or None if it holds exactly these rows beside the saved ones."""
        carries = [self._renamed(each) for each in carries]
        ticks = any(each.column == TICK for each in carries)
        for _, group in groupby(sorted(carries, key=_numbering), _numbering):
            together = list(group)
            left = dict.fromkeys(key for each in together for key in self._column(each))
            for n in sorted(range(len(self._rows)), key=lambda n: -len(self._rows[n].bindings.inputs)):
                key = next((key for key in left if all(self._holds(n, each, key) for each in together)), None)
                if key is None:
                    names = listed(each.field for each in together)
                    wanted = f"the request's fields {names} to carry {self._entry.in_words(n)}"
                    return Stop("wrong_request", wanted, self._in_words(together, list(left)))
                del left[key]
            if extra := self._extra(together, list(left), ticks):
                wanted = f"the request to carry no other line than those of {self._action.input}"
                return Stop("wrong_request", wanted, f"also {self._in_words(together, extra)}")
        return None

    def find(self) -> list[Carried]:
        """The fields that carry the columns. None are given unless they account for all that is sent."""
        action = self._action
        typed = [self._ways(column) for column in action.columns]
        # A key or a tick may be missing, as long as the other says which row is meant.
        naming = [[*self._ways(each), None] for each in (*[TICK] * (action.tick is not None), *action.keys)]
        for ways in islice(product(*typed, *naming), _MOST_TRIED):
            carries = [each for each in ways if each]
            distinct = len({each.field for each in carries}) == len(carries)
            if distinct and self._names_its_rows(carries) and not self.mismatch(carries):
                return carries
        return []

    def _given(self, row: Bindings, line: Line | None) -> RequestInputs:
        """A row as a run's inputs, with the controls that took its cells."""
        action, entered = self._action, {}
        for column in action.columns.keys() & row.inputs.keys():
            if line and (field := line.field(column)):
                entered[column] = self._entered(field, row, column)
        if action.tick is None:
            return RequestInputs(row, entered)
        if line and (box := line.tick_box(action.tick)):
            entered[TICK] = Entered.at(box, "true")
        specs = {**row.specs, TICK: InputSpec(type="boolean")}
        return RequestInputs(replace(row, inputs={**row.inputs, TICK: "true"}, specs=specs), entered)

    def _entered(self, field: Node, row: Bindings, column: str) -> Entered:
        options = [each for each in field.extra.get("options", ()) if self._entry.shows(row, column, each)]
        chosen = field.value if field.value in options else next(iter(options), row.inputs[column])
        entered = Entered.at(field, chosen)
        if column in self._action.picks and not self._action.add_takes_row:
            entered = replace(entered, option=field.value)  # the whole of the suggestion that was picked
        # The row has left the field that it was typed into.
        return replace(entered, field=None) if self._action.add_takes_row else entered

    def _column(self, carried: Carried) -> Values:
        """What each line sends in this column, by the line's number or id."""
        if (known := (carried.field, carried.separator)) not in self._columns:
            if pattern := _pattern(carried.field):
                named = ((pattern.fullmatch(name), texts) for name, texts in self._fields.items())
                self._columns[known] = {found[1]: texts for found, texts in named if found}
            else:
                texts = self._fields.get(carried.field, [])
                if carried.separator:
                    texts = [part.strip() for text in texts for part in text.split(carried.separator)]
                self._columns[known] = {str(n): [text] for n, text in enumerate(texts)}
        return self._columns[known]

    def _own_key(self, n: int, carried: Carried) -> str | None:
        """The number or id in the name of the very field that took the cell."""
        own, pattern = self._rows[n].entered.get(carried.column or "", Entered()), _pattern(carried.field)
        found = pattern and own.field and pattern.fullmatch(own.field)
        return found[1] if found else None

    def _holds(self, n: int, carried: Carried, key: str) -> bool:
        given, column = self._rows[n], carried.column or ""
        if column not in given.bindings.inputs:
            return True
        return self._own_key(n, carried) in (None, key) and _has(given, carried, self._sent(carried, key))

    def _sent(self, carried: Carried, key: str) -> list[str]:
        return self._column(carried).get(key, [])

    def _extra(self, together: Sequence[Carried], keys: list[str], ticks: bool) -> list[str]:
        """Of the lines that are none of the rows, those that are neither blank, unticked nor saved."""
        if ticks:
            boxes = [each for each in together if each.column == TICK]
            return [key for key in keys if any(_says(self._sent(each, key)) for each in boxes)]
        action = self._action
        defaults = set(map(normalize, action.prefilled))
        telling = [
            each for each in together if normalize(action.columns.get(each.column or "", "")) not in defaults
        ]
        # A list sends an option even for a blank line, so it counts only where nothing is typed.
        telling = [each for each in telling if not self._is_chosen(each)] or telling
        saved, extra = [] if action.tick is not None else self._saved(), []
        for key in (key for key in keys if any(_says(self._sent(each, key)) for each in telling)):
            same = (line for line in saved if all(self._is_saved(line, each, key) for each in together))
            if (line := next(same, None)) is None:
                extra.append(key)
            else:
                saved.remove(line)
        return extra

    def _is_chosen(self, carried: Carried) -> bool:
        return any(row.entered.get(carried.column or "", Entered()).option is not None for row in self._rows)

    def _saved(self) -> list[Mapping[str, Sequence[str] | None]]:
        """For each saved line, what each column may send. An option that shows only as text may be any."""
        entry, names = self._entry, [*self._action.keys, *self._action.columns]
        if self._action.add_takes_row:
            return [dict.fromkeys(names, (*texts, "")) for texts in entry.listed_rows(entry.before)]
        return [{column: _may_send(line, column) for column in names} for line in entry.saved]

    def _is_saved(self, line: Mapping[str, Sequence[str] | None], carried: Carried, key: str) -> bool:
        column, sent = carried.column or "", self._sent(carried, key)
        shown, row = line[column] or (), self._rows[0].bindings
        if not _says(sent):
            return not all(_says([text]) for text in shown) or carried.spelling == "option"
        if set(sent) & set(shown) or (carried.spelling == "option" and (len(shown) != 2 or "" in shown)):
            return True
        for text in shown:
            with suppress(ValueError):
                value = str(parse(text, row.specs[column], row.locale))
                if _has(RequestInputs(replace(row, inputs={column: value})), carried, sent):
                    return True
        return False

    def _ways(self, column: str) -> list[Carried]:
        """The columns of the request that hold this one, those named like its own fields first."""
        having = [n for n, row in enumerate(self._rows) if column in row.bindings.inputs]
        first = next((n for n in having if self._rows[n].bindings.inputs[column] != "false"), None)
        if first is None:
            return []
        given, ways = self._rows[first], []
        own = given.entered.get(column, Entered()).field
        for name in sorted(self._fields, key=lambda name: name != own):
            for separator, text in _parts(self._fields[name], splits=bool(self._action.keys)):
                for way in _spellings(given, column, text):
                    general = way.replace(input=self._action.input, column=column, separator=separator)
                    ways += [
                        general.replace(field=each) for each in ([name] if separator else _patterns(name))
                    ]

        def holds_all(way: Carried) -> bool:
            return all(
                any(self._holds(n, way, key) for key in (*self._column(way), self._own_key(n, way) or ""))
                or self._rows[n].bindings.inputs[column] == "false"
                for n in having
            )

        return list(filter(holds_all, dict.fromkeys(ways)))

    def _names_its_rows(self, carries: Sequence[Carried]) -> bool:
        """Whether the request would differ if other rows of a keyed list had been used."""
        if not self._action.keys or any(each.column in self._action.keys for each in carries):
            return bool(carries)
        options = {row.entered.get(TICK, Entered()).option for row in self._rows}
        by_value = len(options) == len(self._rows) > 1
        return any(
            self._own_key(0, each) or (each.column == TICK and each.spelling == "option" and by_value)
            for each in carries
        )

    def _renamed(self, carried: Carried) -> Carried:
        """A column whose fields the application has renamed is looked for under their present names."""
        if self._column(carried) or carried.column not in self._action.columns:
            return carried
        ways = self._ways(carried.column)
        return next((way for way in ways if self._own_key(0, way) is not None), carried)

    def _in_words(self, together: Sequence[Carried], keys: Sequence[str]) -> str:
        specs = self._rows[0].bindings.specs
        if any(specs[each.column or ""].sensitive for each in together):
            return "other values"
        lines = ([text for each in together for text in self._sent(each, key)] for key in keys)
        return "; ".join(islice(map(listed, filter(_says, lines)), 5)) or "no such line"


@dataclass(frozen=True)
class ListedTable:
    """What `RequestInputs` knows of a table that has been entered."""

    entry: ListEntry

    def mismatch(self, carries: Sequence[Carried], payload: Payload) -> Stop | None:
        return SentRows(self.entry, payload).mismatch(carries)

    def find(self, payload: Payload) -> list[Carried]:
        return SentRows(self.entry, payload).find()


def has_field(carried: Carried, payload: Payload) -> bool:
    """Whether the request has this field or, for a table's column, any field of it."""
    pattern = _pattern(carried.field) if carried.column else None
    return any(map(pattern.fullmatch, payload.data())) if pattern else carried.field in payload.data()


def _has(given: RequestInputs, carried: Carried, texts: list[str]) -> bool:
    cell = carried.replace(input=carried.column, field=_CELL, column=None, separator="")
    return given.holds(cell, Payload({_CELL: texts}))


def _spellings(given: RequestInputs, column: str, text: str) -> list[Carried]:
    own = given.entered.get(column, Entered())
    row = given.bindings
    cell = Bindings({_CELL: row.inputs[column]}, {_CELL: row.specs[column]}, row.locale)
    if found := RequestInputs(cell, {_CELL: replace(own, field=_CELL)}).find(_CELL, Payload({_CELL: [text]})):
        return [each for each in found if not (each.before or each.after)]
    is_true = given.bindings.specs[column].type == "boolean" and text == "true"
    return [Carried(field=_CELL, input=_CELL)] if is_true else []


def _parts(texts: Sequence[str], splits: bool) -> Iterator[tuple[str, str]]:
    """Each value of a field, and each part of one that may be a list of keys."""
    for text in dict.fromkeys(texts):
        yield "", text
        for separator in (each for each in ",;|" if splits and each in text):
            yield from ((separator, part.strip()) for part in text.split(separator))


def _patterns(name: str) -> list[str]:
    """The names that a column could have, given one of its fields."""
    spans = [("{n}", found.span()) for found in re.finditer(r"(?:(?<=[\[_.])-)?\d+", name)][::-1]
    spans += [("{id}", found.span()) for found in re.finditer(r"(?<=[.\[])[^.\[\]]+", name)]
    spans += [("{id}", found.span(1)) for found in re.finditer(r"^[A-Za-z]+[_-]([^.\[\]]+)", name)]
    return [*(f"{name[:start]}{blank}{name[end:]}" for blank, (start, end) in spans), name]


def _pattern(field: str) -> re.Pattern[str] | None:
    for blank, group in _BLANKS.items():
        before, found, after = field.partition(blank)
        if found:
            return re.compile(re.escape(before) + group + re.escape(after))
    return None


def _numbering(carried: Carried) -> str:
    """Columns that are numbered alike belong to one line. Only ticked boxes are sent, so they stand apart."""
    if _pattern(carried.field):
        return "by name"
    return carried.field if carried.column == TICK or carried.separator else "by order"


def _says(texts: Sequence[str]) -> bool:
    return any(not is_nothing(text) and text.casefold() not in _OFF for text in texts)


def _may_send(line: Line, column: str) -> list[str]:
    """A cell's text and, if it has a field, what that sends."""
    field, text = line.field(column), line.text(column)
    return [text, Entered.at(field, text).option or text] if field else [text]
