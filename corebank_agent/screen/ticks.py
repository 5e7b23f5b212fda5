"""The check boxes and radio buttons of a window, which change a write or a list though no step sets them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

from corebank_agent.errors import Stop
from corebank_agent.screen import layout
from corebank_agent.screen.snapshot import CHECKED, DISABLED, Frame


def ticks_in(frame: Frame) -> dict[str, bool]:
    """Those in its form that can be changed, and that have a label of their own."""
    boxes = [each for each in frame.nodes if each.role in ("checkbox", "radio") and "form" in each.extra]
    names = Counter(map(layout.name_of, boxes))
    usable = ((layout.name_of(each), each) for each in boxes if not each.has(DISABLED))
    return {name: each.has(CHECKED) for name, each in usable if name and names[name] == 1}


def check_ticks(sealed: Mapping[str, bool], frame: Frame) -> None:
    for name, ticked in ticks_in(frame).items() if sealed else ():
        if sealed.get(name, ticked) != ticked:
            was, now = ("clear", "ticked") if ticked else ("ticked", "clear")
            advice = "If it may differ, make it an input of the task."
            raise Stop("value_not_kept", f'"{name}" {was}, as at discovery', f"it {now}", advice)
