"""Compares a program's windows with how they were before any run, since they cannot be loaded again."""

from __future__ import annotations

from collections.abc import Iterator

from corebank_agent.screen.snapshot import DISABLED, HEADER, PART, PASSWORD, Node, Snapshot
from corebank_agent.surfaces.desktop.atspi import Ref
from corebank_agent.surfaces.desktop.observer import Observer
from corebank_agent.surfaces.desktop.widgets import Widget


class FirstScreen:
    def __init__(self, home: Snapshot) -> None:
        self._home = home

    def used(self, observer: Observer) -> dict[Ref, Widget] | None:
        """The texts, cells and text fields that differ. None if anything else does, such as the open tab."""
        if [each.title for each in self._home.frames] != [each.frame.title for each in observer.shown]:
            return None
        used: dict[Ref, Widget] = {}
        for home, now in zip(self._home.frames, observer.shown, strict=True):
            was, are = [*_outside_tables(home.root)], [*_outside_tables(now.frame.root)]
            if [*map(_shape, was)] != [*map(_shape, are)]:
                return None
            for old, new in zip(was, are, strict=True):
                inner = [*new.within()]
                if [*map(_content, old.within())] != [*map(_content, inner)]:
                    if (rows := now.widgets[new.index].rows) and rows.end - rows.first < rows.count:
                        return None
                    # A table with fewer rows may be filtered, which no cell of it shows.
                    changed = inner if new.role != "table" else [new, *filter(_is_data, inner)]
                    used |= {now.widgets[each.index].ref: now.widgets[each.index] for each in changed}
        return used


def _outside_tables(root: Node) -> Iterator[Node]:
    return (each for each in root.children if not each.has(PART))


def _shape(node: Node) -> object:
    varies = node.role in ("text", "table") or (node.role == "textbox" and not node.has(PASSWORD))
    said = (node.name, node.value) if not varies else node.name * (node.role == "textbox")
    return node.role, node.row, node.col, node.flags & ~DISABLED, said, node.extra


def _content(node: Node) -> tuple[str, str]:
    return node.name, node.value


def _is_data(node: Node) -> bool:
    return node.role != "table" and not node.has(HEADER)
