"""Tells apart controls that have a picture and no name, by the marks that the surface saw on them."""

from __future__ import annotations

import re
from collections.abc import Sequence

from corebank_agent.screen.snapshot import Node

_SEEN = ("title", "image", "glyph", "shape")
# Two controls that look alike may differ in a class such as "first" or "odd", which is their position.
_CALLED = ("id", "name", "handler", "link", "data")
_WORD = re.compile(r"[A-Z]?[a-z]{2,}|[A-Z]{2,}(?![a-z])")
_NOT_WORDS = re.compile(r"\b(?=[a-f]*\d)[0-9a-f]{4,}\b|\.(gif|png|jpe?g|svg|ico|bmp|webp)\b|\dpx")
MOST_WORDS = 12


def _marks(node: Node, *kinds: str) -> list[str]:
    marks: Sequence[str] = node.extra.get("marks", ())
    return [mark for kind in kinds for mark in marks if mark.startswith(f"{kind}:")]


def has_marks(node: Node, marks: Sequence[str]) -> bool:
    return all(mark in node.extra.get("marks", ()) for mark in marks)


def ways_to_tell(node: Node) -> list[list[str]]:
    """Sets of marks that may single a control out, the best first.

    What a person sees is in each of them, so a control that keeps its id and changes its picture,
    as from "lock" to "unlock", is another control.
    """
    seen, called = _marks(node, *_SEEN), _marks(node, *_CALLED)
    if seen:
        # A title may name the record, as in "Edit Ann Lee". Another example then rules it out.
        untitled = _marks(node, *_SEEN[1:])
        looks = [seen, untitled] if untitled and untitled != seen else [seen]
        return [*looks, *([*look, mark] for look in looks for mark in called)]
    return [[mark] for mark in (*called, *_marks(node, "class"))]


def icon_words(node: Node) -> str:
    """The words in a control's marks, which hint at what it does."""
    texts = (mark.partition(":")[2] for mark in _marks(node, "title", "image", "shape", *_CALLED, "class"))
    words = (word.lower() for text in texts for word in _WORD.findall(_NOT_WORDS.sub(" ", text)))
    return " ".join(list(dict.fromkeys(words))[:MOST_WORDS])
