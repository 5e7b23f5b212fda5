"""The boxes and choices of a form, which change a write or a list though no step sets them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from itertools import product

from corebank_agent.errors import Stop
from corebank_agent.screen import layout
from corebank_agent.screen.grids import grid_around
from corebank_agent.screen.snapshot import CHECKED, DISABLED, Frame, Node

SEVERAL_ROWS = "(more than one row)"


def ticks_in(frame: Frame) -> dict[str, bool]:
    """Those that can be changed, and that have a label of their own. Also `SEVERAL_ROWS`."""
    boxes = [each for each in frame.nodes if each.role in ("checkbox", "radio")]
    boxes = [each for each in boxes if "form" in each.extra or not frame.is_desktop]
    names = Counter(map(layout.name_of, boxes))
    usable = ((layout.name_of(each), each) for each in boxes if not each.has(DISABLED))
    found = {name: each.has(CHECKED) for name, each in usable if name and names[name] == 1}
    rows = {(box.parent, box.row) for each in boxes if each.has(CHECKED) and (box := cell_in_a_list(each))}
    return found | {SEVERAL_ROWS: len(rows) > 1}


def cell_in_a_list(node: Node) -> Node | None:
    return next((box for box in node.outward() if box.role == "cell" and grid_around(box)), None)


def choices_in(frame: Frame) -> dict[str, Node]:
    """Each drop-down list, under the name that its present choice has as a tick."""
    lists = (each for each in frame.nodes if each.role == "combobox" and each.value)
    return {f"{layout.name_of(each)} = {each.value}": each for each in lists}


def check_ticks(sealed: Mapping[str, bool], frame: Frame) -> None:
    advice = "If it may differ, make it an input of the task."
    chosen = choices_in(frame) if sealed else {}
    for wanted, name in product(sealed.keys() - chosen.keys(), chosen):
        if wanted.startswith(f"{layout.name_of(chosen[name])} = "):
            raise Stop("value_not_kept", f'"{wanted}", as at discovery', f'"{name}"', advice)
    for name, ticked in ticks_in(frame).items() if sealed else ():
        if sealed.get(name, ticked) != ticked:
            was, now = ("clear", "ticked") if ticked else ("ticked", "clear")
            raise Stop("value_not_kept", f'"{name}" {was}, as at discovery', f"it {now}", advice)
