"""Compares the windows of a program's tree with those that are drawn on the display."""

from __future__ import annotations

from functools import reduce

from corebank_agent.surfaces.desktop.atspi import Ref, State
from corebank_agent.surfaces.desktop.display import Window
from corebank_agent.surfaces.desktop.geometry import Box
from corebank_agent.surfaces.desktop.widgets import Widget, squeeze


def in_order(roots: list[Widget], known: list[Ref], drawn: list[Window]) -> tuple[list[Widget], list[Widget]]:
    """The windows in the order in which they came up, and then what has popped up over them."""

    def pops_up(root: Widget) -> bool:
        framed = root.role in ("frame", "dialog") or any(w.box == root.box and not w.popup for w in drawn)
        return root.role in ("popup", "tool tip", "window") or not framed

    age = {ref: n for n, ref in enumerate(known)}
    windows = [each for each in roots if not pops_up(each)]
    windows.sort(key=lambda each: (age.get(each.ref, len(age)), each.has(State.MODAL)))
    return windows, [each for each in roots if pops_up(each) and each.role != "tool tip"]


def count_blocked(windows: list[Widget]) -> int:
    """How many of the windows lie behind a modal dialog."""
    return max((n for n, each in enumerate(windows) if each.has(State.MODAL)), default=0)


def is_drawn(root: Widget, drawn: list[Window]) -> bool:
    return any(each.box == root.box or squeeze(each.title) == squeeze(root.name) for each in drawn)


def content_of(root: Widget) -> Box | None:
    """Where the program says that the parts of a window lie."""
    boxes = [each.box for each in root.children if each.box.is_placed and each.role != "popup"]
    return reduce(Box.with_, boxes) if boxes else None


def misplaced(root: Widget, drawn: list[Window]) -> list[Window]:
    """The windows of this title, if the program says that what is in it begins outside all of them."""
    titled = [each for each in drawn if not each.popup and squeeze(each.title) == squeeze(root.name)]
    content = content_of(root)
    return [] if content is None or any(each.box.holds(content[:2]) for each in titled) else titled
