"""The models for the confirmation of a write.

A text here is a whole sentence with typed blanks: `{name}` is an input, `{#}` a number or a date,
`{@Label}` what an earlier screen showed beside that label, `{@}` a name that one showed, and `{?}` one word
that is kept secret. `{blank|text}` also takes that text. A backslash makes the next character literal.
"""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Literal

from pydantic import Field

from corebank_agent.capability.model import Model, Name

# A blank holds no bare `{`, so one that is never closed is searched only as far as the next.
_BLANK = re.compile(r"\\(.)|\{((?:\\.|[^\\|{}])+)(?:\|((?:\\.|[^\\{}])*))?\}|([^\\{]+|.)", re.DOTALL)


def escape(text: str) -> str:
    return re.sub(r"([\\{}|])", r"\\\1", text)


def unescape(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text)


@lru_cache(maxsize=1024)
def parts(sentence: str) -> tuple[tuple[str, str], ...]:
    """Split a sentence into (blank, alternative text) and ("", plain text) pairs."""
    return tuple(
        (unescape(blank), unescape(also) if blank else escaped or plain)
        for escaped, blank, also, plain in _BLANK.findall(sentence)
    )


class Said(Model):
    text: str
    label: str | None = Field(default=None, description="The label or column of a value. A message has none.")


class Echo(Model):
    """Where the confirmation repeats an input."""

    label: str
    input: Name
    decorated: bool = Field(default=False, description="It shows other words with the input.")
    in_field: bool = Field(default=False, description="It is a field of the form, drawn again.")
    of: Literal["count", "total"] | None = Field(
        default=None, description="For a table: the number of its rows, or the total of its amounts."
    )


class EchoedRows(Model):
    """A list in which the confirmation has a line for each row of a table, or one for the single inputs."""

    input: Name | None = Field(default=None, description="The table.")
    columns: dict[Name, str] = Field(min_length=1, description="The header of each value that it repeats.")
    key: Name | None = Field(default=None, description="With no table, the input that the line is found by.")
    results: dict[str, str] = Field(default={}, description="What each line must say under these headers.")


class Wording(Model):
    says: list[Said] = Field(min_length=1, description="Each shows after the write, and did not before it.")
    shows: list[Said] = Field(default=[], description="Headings and values that must show with it.")
    allows: list[Said] = Field(default=[], description="Messages that may show with it.")
    echoes: list[Echo] = []
    lists: list[EchoedRows] = []
    units: dict[str, str] = Field(
        default={}, description="The labels that show a numeric input, each with the word beside its number."
    )
    data: list[str] = Field(default=[], description="The labels whose words differ from record to record.")
    amid_data: bool = Field(
        default=False, description="The page also has the record's own text, below the messages."
    )


class Confirmation(Wording):
    after: Name | None = Field(
        default=None, description="The step after which it shows, if that is a later one."
    )
    also: list[Wording] = Field(
        default=[], description="Other wordings, which a person found to mean the same."
    )

    @property
    def wordings(self) -> list[Wording]:
        return [self, *self.also]
