"""Finds the entries of drop-down menus and numbered menus."""

from __future__ import annotations

import re
from itertools import islice, takewhile

from corebank_agent.screen.layout import LARGEST_GROUP, beside
from corebank_agent.screen.snapshot import PART, Frame, Node

_NUMBERED = re.compile(r"(\d{1,2}) ?[-.)=]? ([^\W\d][^\d]{2,50})")


def submenu(entry: Node) -> list[Node]:
    """The links and buttons under a menu's entry, down to the next entry that is styled like it."""
    if entry.role not in ("link", "button"):
        return []
    later = (each for each in entry.frame.nodes[entry.index + 1 :] if each.role in ("link", "button"))
    return list(takewhile(lambda each: each.look != entry.look, islice(later, LARGEST_GROUP)))


def numbered_entries(frame: Frame) -> list[re.Match[str]]:
    """The entries of a menu such as "1. Inquiry". Each match's groups are its number and name."""
    texts = [node for node in frame.nodes if node.role in ("text", "cell") and not node.has(PART)]
    found = []
    for node in texts:
        right = beside(node) if len(node.name) <= len("99.") else None
        if entry := _NUMBERED.fullmatch(f"{node.name} {right.name}" if right else node.name):
            found.append(entry)
    return list({entry[0]: entry for entry in found}.values())
