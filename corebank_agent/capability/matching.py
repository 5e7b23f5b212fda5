"""Matches with a time limit, for patterns that a user wrote or that are built from a template.

Python's `re` cannot be interrupted, so these run in `regex`. They are written in the dialect of `re`, and
are respelt wherever `regex` would read them otherwise.
"""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import TYPE_CHECKING

from corebank_agent.errors import CorebankError

if TYPE_CHECKING:
    import regex

# Both are processor time, so a busy machine does not use them up.
INPUT_SECONDS = 0.25
PAGE_SECONDS = 2.0
# No pattern of ours is exponential, so on a text this short `re` is safe, and it compiles sooner.
SHORT_TEXT = 200
# `regex` writes out each repeat that is required, at some 300 bytes each.
MOST_REPEATED = 100_000

_TOKEN = re.compile(
    r"(?P<set>\[\^?\]?(?:\\.|[^\\\]])*\])|\{(?=[0-9,])(?P<least>[0-9]*)(?:,[0-9]*)?\}"
    r"|\(\?#[^)]*\)|\\N\{[^}]*\}|\\.|.",
    re.DOTALL,
)
# To `regex` an accent is part of a word and "²" is not. To `re` it is the other way round.
_WORD = r"\p{L}\p{N}_"
_NOT_WORD = (
    r"\p{M}\p{S}\p{Z}\p{C}\p{Pd}\p{Ps}\p{Pe}\p{Pi}\p{Pf}\p{Po}"
    r"\u203f\u2040\u2054\ufe33\ufe34\ufe4d-\ufe4f\uff3f"  # connectors other than _
)
_W = f"[{_WORD}]"
_IN_A_SET = {r"\w": _WORD, r"\W": _NOT_WORD, "[": r"\["}
_ELSEWHERE = {
    r"\w": _W,
    r"\W": f"[^{_WORD}]",
    r"\b": f"(?:(?<={_W})(?!{_W})|(?<!{_W})(?={_W}))",
    r"\B": f"(?:(?<={_W})(?={_W})|(?<!{_W})(?!{_W}))",
    "{": r"\{",  # it would start a fuzzy match
}


class SlowPattern(ValueError):
    """An input's pattern neither took nor refused a value in time."""


def pattern_fault(pattern: str) -> str | None:
    """Why an input's pattern cannot be used, if it cannot."""
    import regex

    try:
        with warnings.catch_warnings(action="ignore"):
            re.compile(pattern)
        if _written_out(pattern) > MOST_REPEATED:
            return f"its repeats ask for over {MOST_REPEATED:,} characters. Lower their counts"
        _limited(pattern, 0)
    except (re.error, regex.error, OverflowError, RecursionError) as error:
        return f"not a regular expression: {error}"
    return None


def fits(pattern: str, value: str) -> bool:
    """Whether the whole value matches an input's pattern. Raises `SlowPattern`."""
    try:
        # Other threads are kept waiting, or their time would count against the limit.
        return _limited(pattern, 0).fullmatch(value, concurrent=False, timeout=INPUT_SECONDS) is not None
    except TimeoutError:
        raise SlowPattern(
            f"the pattern {pattern} took over {INPUT_SECONDS:g} s on this value, so it was refused. Rewrite "
            "the pattern so that a text can match it in only one way, with no repeat inside a repeat"
        ) from None


def fullmatch(pattern: str, text: str, flags: int = 0) -> re.Match[str] | regex.Match[str] | None:
    """For a pattern that we built, on a page's text."""
    if len(text) <= SHORT_TEXT:
        return _plain(pattern, flags).fullmatch(text)
    with _in_time(text):
        return _limited(pattern, flags).fullmatch(text, concurrent=False, timeout=PAGE_SECONDS)


def find_all(pattern: str, text: str, flags: int = 0) -> list[re.Match[str]] | list[regex.Match[str]]:
    """For a pattern that we built, on a page's text."""
    if len(text) <= SHORT_TEXT:
        return list(_plain(pattern, flags).finditer(text))
    with _in_time(text):
        return list(_limited(pattern, flags).finditer(text, concurrent=False, timeout=PAGE_SECONDS))


@contextmanager
def _in_time(text: str) -> Iterator[None]:
    """This is not a `Stop`, which a caller might take to mean that the text does not match."""
    try:
        yield
    except TimeoutError:
        message = f"A text of {len(text):,} characters on the page took over {PAGE_SECONDS:g} s to match."
        raise CorebankError("text_too_long", message) from None


@lru_cache(maxsize=1024)
def _plain(pattern: str, flags: int) -> re.Pattern[str]:
    return re.compile(pattern, flags)


@lru_cache(maxsize=256)
def _limited(pattern: str, flags: int) -> regex.Pattern[str]:
    import regex  # most runs start sooner without it

    return regex.compile(_TOKEN.sub(_respelt, pattern), flags | regex.VERSION0, cache_pattern=False)


def _respelt(token: re.Match[str]) -> str:
    if token["set"]:
        return "[" + re.sub(r"\\.|\[", lambda each: _IN_A_SET.get(each[0], each[0]), token[0][1:])
    return _ELSEWHERE.get(token[0], token[0])


def _written_out(pattern: str) -> int:
    """About how long the pattern is once each required repeat is written out."""
    groups, last = [0], 0
    for token in _TOKEN.finditer(pattern):
        if token[0] == "(":
            groups.append(0)
        elif token["least"]:
            groups[-1] += last * max(int(token["least"]) - 1, 0)
        else:
            last = groups.pop() if token[0] == ")" and len(groups) > 1 else 1
            groups[-1] += last
    return sum(groups)
