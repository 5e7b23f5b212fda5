"""The two exceptions that end work early, and the table of their codes. Any other exception is a bug."""

from __future__ import annotations

import difflib
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class ErrorCode:
    """One row of error_codes.toml."""

    status: Literal["failed", "needs_human", "either"]
    meaning: str = ""
    advice: str = ""
    # Who may try again, if no write was sent: a declared recovery rule, the service's queue or the caller.
    retry: Literal["rule", "service", "caller"] | None = None
    may_hold: bool = True  # the session may be kept open for a person to take over
    http: int = 409  # the status of the service's refusal
    # In a batch: only this row is at fault, the application may be down, or no other row can succeed.
    batch: Literal["row", "outage", "halt"] | None = None
    ends_discovery: bool = False  # no other move by the planner can get past it
    request_blocked: bool = False  # the page tried a request that the run does not allow
    wrong_screen: bool = False  # the application may be showing another screen than the expected one
    load_failure: bool = False  # a page, or its data, did not load
    decision: bool = False  # a person or a policy ended the run, so it is no sign of drift


@cache
def error_codes() -> dict[str, ErrorCode]:
    table = tomllib.loads(Path(__file__).with_name("error_codes.toml").read_text("utf-8"))
    return {
        code: ErrorCode(**{"status": status, "may_hold": status != "failed", **row})
        for status, rows in table.items()
        for code, row in rows.items()
    }


def code_info(code: str) -> ErrorCode:
    """Look a code up. One that the table lacks, as in another version's evidence, gets the defaults."""
    return error_codes().get(code) or ErrorCode("either")


class CorebankError(Exception):
    """The request or the set-up is at fault. A run that meets one ends as `failed`."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message


@contextmanager
def failing_as(code: str, what: str, *also: type[Exception]) -> Iterator[None]:
    """Turn an OSError, or one of `also`, into a CorebankError whose message is `what` and the cause."""
    caught: tuple[type[Exception], ...] = (OSError, *also)
    try:
        yield
    except caught as error:
        raise CorebankError(code, f"{what}: {getattr(error, 'strerror', None) or error}.") from None


class Stop(Exception):
    """Someone must look. A run that meets one ends as `needs_human`. The advice defaults to the code's.

    `outage` is set if the application did not answer. It says how, such as "HTTP 503", with no page's text.
    """

    def __init__(
        self, code: str, wanted: str, found: str, advice: str | None = None, *, outage: str = ""
    ) -> None:
        self.outage = outage
        self.code = code
        self.wanted = wanted
        self.found = found
        self.advice = code_info(code).advice if advice is None else advice
        self.message = f"Wanted {wanted}; found {found}. {self.advice}".rstrip()
        super().__init__(self.message)


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence that suggests the closest of `known`, or else lists them all."""
    known = list(known)
    if near := difflib.get_close_matches(word.lower()[:100], known, n=1):
        return f"Did you mean '{near[0]}'?"
    return f"Choose from: {', '.join(known)}." if known else "There are none."
