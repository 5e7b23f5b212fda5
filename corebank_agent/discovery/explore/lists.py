"""Discovery's part in paging: which controls are worth trying, and what the capability records."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

from corebank_agent.capability.paging import Paging
from corebank_agent.capability.schema import Click, ColumnSpec, OutputSpec, ReadTable
from corebank_agent.discovery import risk
from corebank_agent.discovery.task import Task
from corebank_agent.discovery.trail import Planned, Taken
from corebank_agent.replay.paging.controls import PagerHints
from corebank_agent.replay.paging.list_reader import ListReader
from corebank_agent.replay.paging.visible_rows import VisibleRows
from corebank_agent.screen import reading
from corebank_agent.screen.pagers import nodes_around
from corebank_agent.screen.places import grids
from corebank_agent.screen.snapshot import Node

# Programmers name a pager in English, whatever its page says. This only chooses what is tried or asked about.
_NAMED_LIKE_A_PAGER = re.compile(
    r"next|\bmore\b|older|[?&](?:p|pg|\w*page\w*|start|offset|skip)=\d", re.IGNORECASE
)


_ANY_TEXT = ColumnSpec(optional=True)


def exploring(task: Task, wrote: Callable[[], bool]) -> PagerHints:
    def likely(node: Node, script: str) -> bool:
        query = "?" + node.extra.get("href", "").partition("?")[2]
        said = (node.name, script, node.extra.get("css", ""), query)
        return _NAMED_LIKE_A_PAGER.search(" ".join(said)) is not None

    def risky(node: Node) -> bool:
        return risk.looks_like_write(node, task) or risk.signs_off(node) or (wrote() and risk.is_button(node))

    return PagerHints(likely, risky)


def with_pages(planned: Planned, pages: ListReader, whole: bool, template: Callable[[str], str]) -> Planned:
    """The step, with what has been learnt of its list."""
    step, paging = planned.step, pages.paging(whole)
    action, earlier = step.action, _none(step.paging)
    if isinstance(action, ReadTable) and action.absent in (None, earlier):
        action = action.model_copy(update={"absent": _none(paging)})
    return planned.updated(
        action=action, paging=paging, sends=sorted({*step.sends, *map(template, pages.sent)})
    )


def _none(paging: Paging | None) -> str | None:
    """The text of the total for an empty list, which an application may show in place of the table."""
    return "0".join(paging.total.rsplit("#", 1)) if paging and paging.total else None


def turned(taken: Taken) -> bool:
    """Whether a click below a list did no more than add rows to it or show another page."""
    node, step = taken.node, taken.step
    if node is None or not isinstance(step.action, Click) or step.risk != "safe" or taken.planned.inputs:
        return False
    after = [grid for frame in taken.after.frames if frame.name == node.frame.name for grid in grids(frame)]
    for was, now in product(grids(node.frame), after):
        if list(map(was.header_text, was.headers())) == list(map(now.header_text, now.headers())):
            old, new = VisibleRows(taken.before, [was], ()), VisibleRows(taken.after, [now], ())
            count = len(old.texts)
            others = len(new.texts) <= count and not any(row in old.texts for row in new.texts)
            added = len(new.texts) > count and new.texts[:count] == old.texts
            if count and (others or added) and node in nodes_around([was], old.records[-1])[1]:
                return True
    return False


class Rows(list[dict[str, Any]]):
    """A table's value. It prints as its size, so that it cannot flood a prompt, a report or the ledger."""

    truncated = False

    def __repr__(self) -> str:
        return f"{len(self)} rows"


def rows_of(texts: Sequence[dict[str, str]], spec: OutputSpec, locale: str) -> Rows:
    """The rows, typed as in a replay's result, with `[column]` in place of sensitive cells."""
    columns = {name: column.model_copy(update={"optional": True}) for name, column in spec.columns.items()}
    rows = Rows()
    for number, row in enumerate(texts, 1):
        required = {name for name, column in spec.columns.items() if not column.optional}
        filled = {
            name: getattr(text, "above", text) if name in required else text for name, text in row.items()
        }
        lenient = {name: columns.get(name) or _ANY_TEXT for name in row}
        typed = reading.typed_row(filled, lenient, locale, number)
        rows.append(
            {name: f"[{name}]" if spec.sensitive or lenient[name].sensitive else typed[name] for name in row}
        )
    return rows
