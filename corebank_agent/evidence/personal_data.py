"""Personal data that is recognised by its format: national ids, card numbers and e-mail addresses."""

from __future__ import annotations

import base64
import re
from collections.abc import Iterator

Span = tuple[int, int, str]

_GAP = r"(?:[ \xa0+-]|%20)"
# A cheap filter that runs first. Dates and amounts do not match it.
_NUMBER_RUN = re.compile(
    rf"[0-9][0-9][0-9](?:[0-9]{{10}}|[0-9]?{_GAP}[0-9]{{2,6}}{_GAP}[0-9]{{3}})[0-9 \xa0+%-]*"
)
# Look-aheads, so that a number which fails its check does not hide one that overlaps it.
_CARD = re.compile(
    rf"(?=(?:[3-6]|2[2-7]))(?=(\d{{13,19}}|\d{{4}}(?:{_GAP}\d{{4}}){{3}}|\d{{4}}{_GAP}\d{{6}}{_GAP}\d{{4,5}}))"
)
_US_SSN = re.compile(rf"(?=(\d{{3}}({_GAP})\d\d\2\d{{4}}))")
_CA_SIN = re.compile(r"(?=(\d{3}-\d{3}-\d{3}))")
_UK_NINO = re.compile(r"[A-CEGHJ-PR-TW-Z][A-CEGHJ-NPR-TW-Z]( ?)\d\d\1\d\d\1\d\d\1[A-D]\b")
# What starts with a version is a capability's file, such as ID@1.0.0.yaml.
_DOMAIN = re.compile(
    r"(?:@|%40)(?!\d+\.\d+\.\d+\.yaml(?![\w-]|\.\w))(?:[\w-]{1,63}\.){1,8}[^\W\d_]{2,24}(?![^\W_])"
)
_MAILBOX = re.compile(r"\w(?:[\w.+'-]|%2[Bb])*\Z")
_BASIC = re.compile(r"Basic ([A-Za-z0-9+/]{4,}={0,2})")
_ESCAPE = re.compile(r"(?:%[0-9A-Fa-f]{2}|\\[nrt])\Z")


def starts_token(text: str, at: int) -> bool:
    if at == 0 or not (_is_word(text[at]) and _is_word(text[at - 1])):
        return True
    return _ESCAPE.search(text, max(0, at - 3), at) is not None


def ends_token(text: str, at: int) -> bool:
    return at == len(text) or not (_is_word(text[at - 1]) and _is_word(text[at]))


def personal_spans(text: str) -> Iterator[Span]:
    for run in _NUMBER_RUN.finditer(text):
        yield from _numbers(text, *run.span())
    for match in _UK_NINO.finditer(text):
        if starts_token(text, match.start()):
            yield *match.span(), "national id"
    if "@" in text or "%40" in text:
        for domain in _DOMAIN.finditer(text):
            if mailbox := _MAILBOX.search(text, max(0, domain.start() - 64), domain.start()):
                yield mailbox.start(), domain.end(), "e-mail"
    for match in _BASIC.finditer(text):
        if _is_credentials(match[1]):
            yield *match.span(1), "credentials"


def _numbers(text: str, first: int, last: int) -> Iterator[Span]:
    for pattern, label in ((_CARD, "card"), (_US_SSN, "national id"), (_CA_SIN, "national id")):
        for match in pattern.finditer(text, first, last):
            start, end = match.span(1)
            whole = starts_token(text, start) and ends_token(text, end)
            if whole and (pattern is _US_SSN or _passes_luhn(match[1])):
                yield start, end, label


def _is_word(character: str) -> bool:
    # Scripts from U+2E80 on are written without spaces, so each of their characters ends a token.
    return character == "_" or (character.isalnum() and character < "\u2e80")


def _passes_luhn(number: str) -> bool:
    digits = [int(digit) for digit in reversed(number.replace("%20", "")) if digit.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0


def _is_credentials(encoded: str) -> bool:
    try:
        decoded = base64.b64decode(encoded, validate=True).decode()
    except ValueError:
        return False
    return ":" in decoded and decoded.isprintable()
