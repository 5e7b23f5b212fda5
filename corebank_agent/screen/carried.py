"""Checks that a request's fields hold the run's inputs, in whatever format the page sends them."""

from __future__ import annotations

import html
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from itertools import product
from typing import Protocol

from corebank_agent.capability.carried import Carried, Spelling
from corebank_agent.capability.dates import read_date
from corebank_agent.capability.locales import conventions
from corebank_agent.capability.numbers import read_number
from corebank_agent.capability.times import TIMES
from corebank_agent.capability.values import same_value, to_screen
from corebank_agent.errors import Stop
from corebank_agent.screen.held_text import lines_of
from corebank_agent.screen.payload import Payload
from corebank_agent.screen.snapshot import CHECKED, Node
from corebank_agent.screen.templates import Bindings

CONTEXT = 3  # characters that are kept on each side of a value that is only a part of its field
SHORTEST_TELLING = 3  # a shorter value may stand in some other field by chance
DATE_PARTS = ("%Y", "%m", "%d")
_ORDERS = (("%Y", "%m", "%d"), ("%m", "%d", "%Y"), ("%d", "%m", "%Y"), ("%m", "%d", "%y"), ("%d", "%m", "%y"))
_BREAK = re.compile(r"</?(?:br|p|div|li)\b[^<>]*>", re.IGNORECASE)
_NUMBERS, _TEXTS = ("number", "local_number", "cents"), ("text", "markup", "characters")
_SPELLINGS = {
    "file": ("file",),
    "integer": _NUMBERS[:2],
    "money": _NUMBERS,
    "decimal": _NUMBERS,
    "percent": (*_NUMBERS, "fraction"),
    **dict.fromkeys(TIMES, ("time",)),
}


class EnteredTable(Protocol):
    """A table as it was entered in a list. See `carried_rows.py`."""

    def mismatch(self, carries: Sequence[Carried], payload: Payload) -> Stop | None: ...

    def find(self, payload: Payload) -> list[Carried]: ...


@dataclass(frozen=True)
class Entered:
    """The control that took an input: its field's name and, for a choice, the value that the choice sends."""

    field: str | None = None
    option: str | None = None
    chosen: bool = True
    options: tuple[str, ...] = ()
    """What the choices of a multiple select send."""
    rich: bool = False
    """An editor took it, which sends markup for some texts and none for others."""
    table: EnteredTable | None = None

    @classmethod
    def at(cls, node: Node, text: str) -> Entered:
        """`text` is what was typed, the option's label, or true or false."""
        name = re.fullmatch(r'\w+\[name="(.*)"\]', node.extra.get("css", ""))
        own = name[1] if name else None
        if "chosen" in node.extra:
            values = dict(
                zip(node.extra["options"], node.extra.get("values", node.extra["options"]), strict=True)
            )
            return cls(own, options=tuple(values.get(each, each) for each in text.split("\n")))
        if node.role == "combobox" and text in node.extra["options"]:
            options = node.extra["options"]
            return cls(own, node.extra.get("values", options)[options.index(text)])
        if node.role in ("checkbox", "radio"):
            return cls(own, node.extra.get("sends"), text == "true" if text else node.has(CHECKED))
        return cls(
            own, node.extra.get("sends"), rich=bool(node.extra.get("drawn") and node.extra.get("lines"))
        )


@dataclass(frozen=True)
class RequestInputs:
    """A run's inputs and the controls they were entered in, for comparison with a request."""

    bindings: Bindings
    entered: Mapping[str, Entered] = field(default_factory=dict)

    def holds(self, carried: Carried, payload: Payload) -> bool:
        values = payload.fields.get(carried.field, [])
        entered = self.entered.get(carried.input)
        if entered and entered.options:
            sent = [each for each in values if each]
            return sorted(entered.options) in (sorted(sent), sorted(re.split(" ?[,;|] ?", ",".join(sent))))
        if carried.spelling == "option":
            return entered is not None and (entered.option in values) == entered.chosen
        # A name may stand for a column of lines. Two values for a lone field leave open which one counts.
        found = [any(self._is(carried, part) for part in _parts(carried, text)) for text in values if text]
        return any(found) and (all(found) or len(values) > 2 or carried.field.endswith("[]"))

    def find(self, name: str, payload: Payload) -> list[Carried]:
        """Find the fields that hold this input. A partial match counts only if there is no whole one."""
        own = self.entered.get(name, Entered())
        if self.bindings.type_of(name) == "table":
            return own.table.find(payload) if own.table else []
        taken = {each.field for other, each in self.entered.items() if other != name} - {own.field}
        free = [each for each in payload.fields if each not in taken]
        if (own.option is not None or own.options) and own.field:
            chosen = Carried(field=own.field, input=name, spelling="option")
            if self.holds(chosen, payload):
                return [chosen]
        if self.bindings.specs[name].type == "boolean":
            return []
        found = [way for each in free for way in self._first(name, each, payload)]
        if sum(each.spelling == "option" for each in found) > 1:
            found = [each for each in found if each.spelling != "option"]  # a short code, there by chance too
        mine = [each for each in found if each.field == own.field]
        if mine and len(self.bindings.inputs[name]) < SHORTEST_TELLING:
            return mine
        return found or self._date_in_parts(name, payload) or list(self._within(name, free, payload))

    def mismatch(self, carries: Sequence[Carried], payload: Payload) -> Stop | None:
        """Return why this request must be blocked, or None if it holds every input."""
        sealed = {each.field for each in carries}
        for name in dict.fromkeys(each.input for each in carries if each.column):
            if name in self.bindings.inputs and (stop := self._table_mismatch(name, carries, payload)):
                return stop
        for each in carries:
            if each.column or each.input not in self.bindings.inputs or self.holds(each, payload):
                continue
            renamed = (each.replace(field=name) for name in payload.data().keys() - sealed)
            if each.field not in payload.fields and any(self.holds(other, payload) for other in renamed):
                continue
            values = payload.fields.get(each.field)
            found = " and ".join(f'"{text[:80]}"' for text in values or ()) or "no such field"
            return Stop(
                "wrong_request",
                f'the request\'s field "{each.field}" to carry {each.input} '
                f'("{self.bindings.inputs[each.input]}")',
                "something else" if values and self.bindings.specs[each.input].sensitive else found,
            )
        return None

    def still_held(self, carries: Sequence[Carried], payload: Payload) -> list[Carried]:
        """Those that this request bears out. A table's columns stand or fall together."""

        def is_held(each: Carried) -> bool:
            if each.column:
                return not self._table_mismatch(each.input, carries, payload)
            return self.holds(each, payload)

        return [each for each in carries if each.input in self.bindings.inputs and is_held(each)]

    def _table_mismatch(self, name: str, carries: Sequence[Carried], payload: Payload) -> Stop | None:
        if table := self.entered.get(name, Entered()).table:
            return table.mismatch([each for each in carries if each.input == name], payload)
        return Stop("wrong_request", f"the rows of {name} as this run enters them", "that it has not")

    def shown(self, payload: Payload) -> dict[str, str]:
        """The request's fields for approvals and evidence, with sensitive inputs masked."""
        sensitive = [name for name in self.bindings.inputs if self.bindings.specs[name].sensitive]
        hidden = {each.field: f"[{name}]" for name in sensitive for each in self.find(name, payload)}
        return {name: hidden.get(name, text) for name, text in payload.shown().items()}

    def amount(self, carried: Carried, payload: Payload) -> Decimal:
        """The amount that a field really holds. NaN if it holds none that can be read."""
        texts = [part for text in payload.fields.get(carried.field, []) for part in _parts(carried, text)]
        try:
            return max((self._number(carried.spelling, text) for text in texts if text), key=abs)
        except ValueError:
            return Decimal("NaN")

    def _first(self, name: str, where: str, payload: Payload, **more: str) -> list[Carried]:
        ways = (Carried(field=where, input=name, **way, **more) for way in self._spellings(name))  # type: ignore[arg-type]
        return next(([way] for way in ways if self.holds(way, payload)), [])

    def _spellings(self, name: str) -> Iterator[Mapping[str, str]]:
        spec = self.bindings.specs[name]
        if spec.type == "date":
            forms = [spec.format, conventions(self.bindings.locale).date_format]
            forms += [mark.join(order) for order, mark in product(_ORDERS, ("-", "/", ".", ""))]
            yield from ({"spelling": "date", "format": form} for form in forms if form)
        else:
            yield from ({"spelling": each} for each in _SPELLINGS.get(spec.type, _TEXTS))
        if (own := self.entered.get(name)) and own.option and own.chosen:
            yield {"spelling": "option"}

    def _date_in_parts(self, name: str, payload: Payload) -> list[Carried]:
        found: list[Carried] = []
        for form in DATE_PARTS if self.bindings.specs[name].type == "date" else ():
            free = (each for each in payload.data() if all(each != other.field for other in found))
            ways = (Carried(field=each, input=name, spelling="date", format=form) for each in free)
            found += [way for way in ways if self.holds(way, payload)][:1]
        return found if len(found) == len(DATE_PARTS) else []

    def _within(self, name: str, fields: Sequence[str], payload: Payload) -> Iterator[Carried]:
        value = self.bindings.inputs[name]
        forms = {value, to_screen(value, self.bindings.specs[name], self.bindings.locale)}
        token = re.compile(rf"(?<![^\W_])(?:{'|'.join(map(re.escape, forms))})(?![^\W_]|[.,]\d)")
        for where in fields if len(value) >= SHORTEST_TELLING else ():
            text = payload.fields[where][0]
            if found := token.search(text) or re.match(rf"{re.escape(value)}(?=T\d\d:)", text):
                before = re.findall(rf"(\d|\D{{0,{CONTEXT}}})$", text[: found.start()])[0]
                after = re.findall(rf"^\D{{0,{CONTEXT}}}", text[found.end() :])[0]
                yield from self._first(name, where, payload, before=before, after=after)

    def _number(self, spelling: Spelling, text: str) -> Decimal:
        locale = self.bindings.locale if spelling == "local_number" else "en_US"
        number = read_number(text.removesuffix("%"), locale, currency=True)
        return number / 100 if spelling == "cents" else number * 100 if spelling == "fraction" else number

    def _is(self, carried: Carried, text: str) -> bool:
        value, locale = self.bindings.inputs[carried.input], self.bindings.locale
        try:
            match carried.spelling:
                case "number" | "local_number" | "cents" | "fraction":
                    return self._number(carried.spelling, text) == Decimal(value)
                case "date" if carried.format in DATE_PARTS:
                    return int(text) == int(date.fromisoformat(value).strftime(carried.format))
                case "date":
                    return read_date(text, carried.format, locale).isoformat() == value
                case "file" | "time":
                    return same_value(text, value, self.bindings.specs[carried.input], locale)
                case "text" | "markup" if self.entered.get(carried.input, Entered()).rich:
                    return _same_text(_without_markup(text), value) or _same_text(text, value)
                case "markup":
                    return _same_text(_without_markup(text), value)
                case "characters":
                    return _characters(text) == _characters(value) != ""
                case _:
                    return _same_text(text, value)
        except (ValueError, ArithmeticError):
            return False


def _parts(carried: Carried, text: str) -> list[str]:
    """The parts of a field's text that stand between `carried.before` and `carried.after`."""
    if not (carried.before or carried.after):
        return [text]
    starts = [each.end() for each in re.finditer(re.escape(carried.before), text)] if carried.before else [0]
    ends = [each.start() for each in re.finditer(re.escape(carried.after), text)] if carried.after else []
    return [
        text[start:end]
        for start in starts[:200]
        for end in ([each for each in ends if each > start][:20] if carried.after else [len(text)])
    ]


def _without_markup(text: str) -> str:
    """A line break in markup is only a space. It is tags that break lines."""
    return html.unescape(re.sub(r"<[^<>]*>", "", _BREAK.sub("\n", " ".join(text.split()))))


def _same_text(text: str, value: str) -> bool:
    """A text of several lines must keep them, whichever characters end them."""
    if "\n" in value:
        return [*map(_folded, lines_of(text))] == [*map(_folded, lines_of(value))]
    return _folded(text) == _folded(value)


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", " ".join(text.split())).casefold()


def _characters(text: str) -> str:
    """Without the punctuation and leading zeros that a page adds to a number, or takes from it."""
    return re.sub(r"[\W_]", "", _folded(text)).lstrip("0")
