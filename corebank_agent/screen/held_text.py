"""Whether the text in a field or a request is the text that was typed."""

from __future__ import annotations

import re

from corebank_agent.screen.templates import tidy

_A_CODE = re.compile(r"(?=.*\d)(?:[^\W_]|[ ()./-])+")
# The mark in these is part of the value, so a mask may neither add nor drop it.
_A_NUMBER = re.compile(r"[-(].*\d\)|-.*|.*-|\d*\.\d+")


def lines_of(text: str) -> list[str]:
    """Without blank lines, because editors differ in how many they put between paragraphs."""
    return list(filter(None, map(tidy, text.splitlines())))


def is_masked(shown: str, typed: str) -> bool:
    """Whether a mask has only moved the separators of a code, such as a telephone or card number."""
    codes = all(_A_CODE.fullmatch(each) and not _A_NUMBER.fullmatch(each) for each in (shown, typed))
    return codes and re.sub(r"\W", "", shown).casefold() == re.sub(r"\W", "", typed).casefold()
