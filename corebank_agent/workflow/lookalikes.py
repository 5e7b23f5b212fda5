"""Finds text that was meant as a reference, which would otherwise be typed into the application as it is."""

from __future__ import annotations

import re
from collections.abc import Mapping

_PATH = r"\w+(?:\s*[.:]\s*\w+)*"
_MARKED = re.compile(rf"\{{[\s$]*({_PATH})\s*[}}|]|\$\(?({_PATH})")
_DOTTED = re.compile(r"\w+(?:[.:]\s*\w+)+")
_WHERE = {"row": "row", "item": "row", "input": "input", "inputs": "input"}


def misspelt_reference(text: str, references: Mapping[tuple[str, str], str]) -> str | None:
    """The fault in `text`, if it has one. `references` has the right spelling of each value that is in
    scope, by its owner (`input`, `row` or a step's id) and its name."""
    marked = [found[1] or found[2] for found in _MARKED.finditer(text)]
    for path in [text] if _DOTTED.fullmatch(text) else marked:
        *owners, name = re.findall(r"\w+", path)
        owners = [_WHERE.get(each, each) for each in owners]
        named = {owner: spelling for (owner, each), spelling in references.items() if each == name}
        meant = [named[owner] for owner in owners if owner in named]
        if marked:
            meant += named.values()
        if meant or (marked and {"row", "input", "output"} & {*owners}):
            fix = meant[0] if meant else "{$input: NAME}, {$row: COLUMN} or {$output: STEP.OUTPUT}"
            return (
                f"this is text, and would be used as it is written. For the value, write {fix} without "
                "quotes. To put a value inside other text, write {$join: ['Text ', VALUE]}."
            )
    return None
