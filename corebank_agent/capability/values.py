"""Typed values: validating a caller's inputs, formatting them for a field, and parsing a screen's text."""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Mapping
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path

from corebank_agent.capability.currencies import other_currency
from corebank_agent.capability.dates import date_format, read_date, write_date
from corebank_agent.capability.input_tables import canonical_table
from corebank_agent.capability.locales import conventions
from corebank_agent.capability.matching import fits
from corebank_agent.capability.numbers import money_text, read_amount, read_percent
from corebank_agent.capability.pattern_words import pattern_in_words
from corebank_agent.capability.schema import ColumnSpec, InputSpec
from corebank_agent.capability.times import TIMES, check_typable, read_time, write_time
from corebank_agent.errors import CorebankError, did_you_mean

__all__ = [
    "InvalidInputs",
    "canonical_input",
    "date_format",
    "means_blank",
    "parse",
    "same_value",
    "to_screen",
    "validate_inputs",
]

MAX_LENGTH = 2000

Spec = ColumnSpec | InputSpec

_MISMATCH = "does not match the pattern"
_NUMBERS = ("integer", "decimal", "money", "percent")
_NOUNS = {
    "integer": "an integer",
    "decimal": "a decimal",
    "money": "an amount of money",
    "percent": "a percentage",
    "date": "a date",
    "time": "a time of day",
    "datetime": "a date and time",
}
_BOOLEANS = dict.fromkeys(("true", "yes", "y", "on", "1", "checked"), True) | dict.fromkeys(
    ("false", "no", "n", "off", "0", "unchecked"), False
)
# Text-direction overrides are refused too, because they could make an approval request misleading.
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class InvalidInputs(CorebankError):
    """`fields` has each faulty input's fault, in words for the person who typed it."""

    def __init__(self, message: str, fields: dict[str, str]) -> None:
        super().__init__("input_validation_failed", message)
        self.fields = fields


def validate_inputs(specs: Mapping[str, InputSpec], given: Mapping[str, object]) -> dict[str, str]:
    """The canonical text of each input that has a value. All faults are reported at once."""
    faults = [
        f"{_quoted(name)} is not an input. {did_you_mean(name, specs)}" for name in given if name not in specs
    ]
    canonical, fields = {}, {}
    for name, spec in specs.items():
        try:
            if text := canonical_input(given.get(name), spec):
                canonical[name] = text
        except ValueError as error:
            faults.append(f"{name}: {error}.")
            fields[name] = _for_a_person(str(error), spec)
    if faults:
        raise InvalidInputs(" ".join(faults[:20]), fields)
    return canonical


def _for_a_person(fault: str, spec: InputSpec) -> str:
    patterns = {each.pattern for each in (spec, *spec.columns.values()) if each.pattern}
    for pattern in sorted(patterns, key=len, reverse=True):
        words = pattern_in_words(pattern)
        said = f"does not fit. This takes {words}" if words else "is not in the form that this takes"
        fault = fault.replace(f"{_MISMATCH} {pattern}", said)
    return f"{fault[0].upper()}{fault[1:]}."


def canonical_input(value: object, spec: InputSpec) -> str:
    """One input's canonical text, which is empty if it is optional and blank. Raises ValueError."""
    if spec.type == "table":
        return canonical_table(value, spec, canonical_input)
    text = _as_text(value, spec).strip()
    if not text:
        if spec.optional:
            return ""
        raise ValueError("a value is required")
    if len(text) > MAX_LENGTH:
        raise ValueError(f"the value is over the limit of {MAX_LENGTH} characters")
    if spec.type == "string":
        text = re.sub("\r\n?", "\n", text)  # whether its field takes line breaks is checked when it is typed
    if found := _CONTROL.search(text.replace("\n", "") if spec.type == "string" else text):
        raise ValueError(f"the value holds the control character U+{ord(found[0]):04X}")
    if spec.type == "file":
        path = Path(os.path.expanduser(text))  # noqa: PTH111 - pathlib raises for an unknown ~user
        if not (os.path.isfile(path) and os.access(path, os.R_OK)):  # noqa: PTH113 - and for a long name
            raise ValueError(f"{_shown(text, spec)} is not a file that can be read")
        return str(path.absolute())
    if spec.type in _NUMBERS:
        _refuse_ambiguous_number(text, spec)
    if spec.type == "date" and not re.match(r"[0-9]{4}\D|.*[A-Za-z]", text):
        raise ValueError(f"{_shown(text, spec)} is not a date in the form YYYY-MM-DD")
    if spec.type == "datetime" and not re.match(r"[0-9]{4}\D", text):
        raise ValueError(f"{_shown(text, spec)} is not a date and time in the form YYYY-MM-DDTHH:MM")
    if spec.type != "string":
        typed = _parse(text, spec, "en_US", None, loosely=True)
        text = str(typed).lower() if isinstance(typed, bool) else str(typed)
    if spec.type in TIMES:
        check_typable(spec.type, text, spec.format)
    if spec.pattern and not fits(spec.pattern, text):
        raise ValueError(f"{_shown(text, spec)} {_MISMATCH} {spec.pattern}")
    return text


def parse(text: str, spec: Spec, locale: str) -> str | int | bool:
    """The JSON value of a screen's text. Raises ValueError, with the cause, rather than guess."""
    return _parse(text, spec, locale, spec.format)


def means_blank(text: str, spec: ColumnSpec) -> bool:
    return not text or any(_folded(text) == _folded(each) for each in spec.empty)


def same_value(text: str, canonical: str, spec: Spec, locale: str) -> bool:
    """Whether a screen's `text` is the value `canonical`, compared by type."""
    try:
        if spec.type in _NUMBERS:
            return _number(text, spec, locale, loosely=True) == Decimal(canonical)
        if spec.type == "boolean":
            return parse(text, spec, locale) == (canonical == "true")
        if spec.type in ("date", *TIMES):
            return _shown_moment(text, spec, locale) == canonical
    except (ValueError, ArithmeticError):
        return False
    if spec.type == "file":
        return re.split(r"[\\/]", text.strip())[-1] == Path(canonical).name
    return _folded(text) == _folded(canonical)


def to_screen(canonical: str, spec: Spec, locale: str) -> str:
    """What is typed into a field for this value."""
    if spec.type in ("decimal", "money", "percent"):
        return canonical.replace(".", conventions(locale).decimal)
    if spec.type == "date":
        return write_date(date.fromisoformat(canonical), spec.format, locale)
    if spec.type in TIMES:
        return write_time(spec.type, canonical, spec.format, locale)
    return canonical


def _parse(text: str, spec: Spec, locale: str, form: str | None, loosely: bool = False) -> str | int | bool:
    text = " ".join(text.split())
    if not text:
        raise ValueError("the value is blank")
    try:
        if spec.type in ("date", *TIMES):
            return _moment(text, spec, form, locale)
        if spec.type in _NUMBERS:
            number = _number(text, spec, locale, loosely)
            if spec.type != "integer":
                return money_text(number) if spec.type == "money" else f"{number:f}"
            if number != int(number):
                raise ValueError("it has a fraction")
            return int(number)
    except ValueError as error:
        raise ValueError(f"{_shown(text, spec)} is not {_NOUNS[spec.type]}: {error}") from None
    if spec.type == "boolean":
        if text.casefold() not in _BOOLEANS:
            raise ValueError(f"{_shown(text, spec)} is not true or false, yes or no")
        return _BOOLEANS[text.casefold()]
    if spec.type == "enum" and text not in spec.values:
        choices = [choice for choice in spec.values if _folded(choice) == _folded(text)]
        if len(choices) != 1:
            raise ValueError(f"{_shown(text, spec)} is not one of: {', '.join(spec.values)}")
        return choices[0]
    return text


def _number(text: str, spec: Spec, locale: str, loosely: bool) -> Decimal:
    """A value that is given or echoed is read `loosely`: it needs no percent sign, and `$` may be USD."""
    if spec.type == "percent":
        return read_percent(text, locale, needs_sign=not loosely)
    negative = spec.negative if isinstance(spec, ColumnSpec) else None
    number, marks = read_amount(text, locale, currency=spec.type != "integer", negative=negative)
    if other := other_currency(marks, spec.currency, locale, loosely=loosely):
        known = f"is for {' and '.join(spec.currency)}" if spec.currency else "saw no currency there"
        raise ValueError(
            f"it is in {other}, and the capability {known}. If that is right, add it to `currency`"
        )
    return number


def _moment(text: str, spec: Spec, form: str | None, locale: str) -> str:
    if spec.type in TIMES:
        return read_time(spec.type, text, form, locale)
    return read_date(text, form, locale).isoformat()


def _shown_moment(text: str, spec: Spec, locale: str) -> str:
    try:
        return _moment(text, spec, spec.format, locale)
    except ValueError:
        # An application often echoes a date in another form than it takes it in.
        return _moment(text, spec, None, locale)


def _as_text(value: object, spec: InputSpec) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, bool):
        if spec.type == "boolean":
            return str(value)
    elif isinstance(value, int) and spec.type not in ("date", "file", *TIMES):
        return str(value) if value.bit_length() < 200 else "9" * (MAX_LENGTH + 1)
    elif isinstance(value, float | Decimal) and spec.type in _NUMBERS:
        number = Decimal(str(value))
        if not number.is_finite() or abs(number.adjusted()) > 40:
            raise ValueError("the number is out of range")
        if isinstance(value, float) and len(number.normalize().as_tuple().digits) > 15:
            raise ValueError("the number has more digits than a float holds exactly. Pass it as a string")
        return money_text(number) if spec.type == "money" else f"{number:f}"
    elif isinstance(value, date) and spec.type == "date":
        if not isinstance(value, datetime) or value.time() == time():
            return value.isoformat()[:10]
    elif isinstance(value, datetime | time) and spec.type in TIMES:
        return value.isoformat()
    elif isinstance(value, Path) and spec.type == "file":
        return str(value)
    raise ValueError(f"expected {spec.type}, not {type(value).__name__}")


def _refuse_ambiguous_number(text: str, spec: InputSpec) -> None:
    """A caller has no locale, so a lone mark before three digits could be either kind."""
    digits = re.sub("[^0-9.,]", "", text)
    lone_comma = re.fullmatch("[1-9][0-9]{0,2},[0-9]{3}", digits)
    lone_point = spec.type not in ("decimal", "percent") and re.fullmatch(
        r"[1-9][0-9]{0,2}\.[0-9]{2}0", digits
    )
    if lone_comma or lone_point:
        example = "1250" if spec.type == "integer" else "1250.00 or 1.25"
        raise ValueError(f"{_shown(text, spec)} is ambiguous. Write it without grouping, such as {example}")


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", " ".join(text.split())).casefold()


def _shown(text: str, spec: Spec) -> str:
    return "the value" if spec.sensitive else _quoted(text)


def _quoted(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:57] + "...")
