"""The ways in which a page of a list may lead on, the surest first, and what each is allowed to send."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from corebank_agent.capability.paging import Paging
from corebank_agent.screen.counters import Place
from corebank_agent.screen.pagers import PageLink, PagerArea, address
from corebank_agent.screen.snapshot import SUBMIT, Node

_SUBMITS = re.compile(r"PostBack|\bsubmit\w*\(", re.IGNORECASE)
_FIRST_NUMBER = re.compile(r"\W*\d")


@dataclass(frozen=True)
class Way:
    """`pager` is known for one, and `trial` may be one. `doubt` may be one, but must not be pressed."""

    node: Node
    sort: Literal["pager", "trial", "doubt", "beside"]
    option: str | None = None
    numbered: bool = False


@dataclass(frozen=True)
class Exploring:
    """Discovery's opinion of a control. It orders what is tried, and lets no request through."""

    likely: Callable[[Node, str], bool]
    risky: Callable[[Node], bool]
    strays: set[str] = field(default_factory=set)
    """The controls that were tried, and did something else."""


@dataclass(frozen=True)
class Choice:
    """`more` and `ended` are what the counts say. `known` is None for a capability sealed without it."""

    around: PagerArea
    place: Place
    named: Sequence[Node]
    mark: str | None
    known: Paging | None
    exploring: Exploring | None
    more: bool
    ended: bool
    last_row: Sequence[str]

    def ways(self) -> Iterator[Way]:
        around, place = self.around, self.place
        if node := around.numbered(place):
            yield Way(node, "pager", numbered=True)
        if (choice := around.list_of_pages(place)) and len(choice[1]) > place.page:
            yield Way(choice[0], "pager", choice[1][place.page], numbered=True)
        marked = [node for node in around.controls if around.mark(node) == self.mark]
        named = [node for node in self.named if not _FIRST_NUMBER.match(node.name)]
        for node in (*named[:1], *marked[:1], *filter(None, [around.says_next()])):
            if address(node) != node.frame.url.partition("#")[0]:
                yield Way(around.nearest(node, place), "pager")
        if node := around.after_the_numbers(place):
            yield Way(node, "pager", numbered=True)
        strides = sorted(around.strides(place), key=lambda each: not around.follows_a_count(each.node, place))
        yield from (way for each in strides if (way := self._by_stride(each, strides)))
        judged = {each.node for each in strides}
        yield from (way for node in around.others() if node not in judged and (way := self._by_look(node)))

    def _by_stride(self, stride: PageLink, strides: Sequence[PageLink]) -> Way | None:
        node, around = stride.node, self.around
        # `print=1` reads just like the second of pages that are counted from 0.
        flag = stride.value == 1 and not any(
            (each.field, each.value) == (stride.field, 2) for each in strides
        )
        if self.place.page > 1:
            return Way(node, "pager") if stride.moves else None
        if self.more and (around.follows_a_count(node, self.place) or not (flag or self._is_known(node))):
            return Way(node, "pager")
        if node not in around.below or self._is_known(node):
            return None
        if self.exploring:
            tempting = self.exploring.likely(node, "") or (stride.alone and not flag)
            return Way(node, "trial" if tempting and not self.exploring.risky(node) else "beside")
        if stride.alone and not flag:
            return Way(node, "trial")
        if self.ended or (self._is_short() and not stride.alone):
            return None
        suspect = self.known or not flag or self._is_round() or around.looks_onward(node, self.place)
        return Way(node, "doubt") if suspect and (stride.alone or around.is_near(node)) else None

    def _by_look(self, node: Node) -> Way | None:
        around, exploring = self.around, self.exploring
        onward = around.looks_onward(node, self.place)
        if exploring and (exploring.risky(node) or around.kind(node) in exploring.strays):
            return Way(node, "beside")
        if self.more and not self._is_known(node):
            return self._to_the_rest(node, onward)
        if self._is_known(node) or not (onward or node in around.below):
            return None
        likely = onward or bool(exploring and exploring.likely(node, around.facts[node].get("script", "")))
        cursor = around.is_cursor(node, self.last_row)
        if exploring and not (likely or cursor) and (address(node) or self._posts(node)):
            return Way(node, "beside")
        if self.place.page > 1 or self.ended or not self.place.rows:
            return None
        if cursor or (exploring and address(node)):
            return Way(node, "trial")
        if exploring and onward and not any(map(str.isalnum, node.name)):
            return Way(node, "pager")
        if not address(node) and not self._posts(node):
            return Way(node, "trial")
        if address(node) and self._is_short() and not onward:
            return None
        # With no word from discovery, a control is suspect only by its look, or under a page of a round size.
        suspect = self.known or exploring or onward or (self._is_round() and not address(node))
        return Way(node, "doubt") if suspect else None

    def _to_the_rest(self, node: Node, onward: bool) -> Way | None:
        """The counts say that there is more, so some control leads there."""
        around = self.around
        if address(node):
            tempting = around.is_cursor(node, self.last_row) or (
                self.exploring and around.by_a_count(node, self.place)
            )
            return Way(node, "trial") if tempting else None
        if onward or around.by_a_count(node, self.place):
            return Way(node, "pager" if self.exploring or self._posts(node) else "trial")
        return None if self._posts(node) else Way(node, "trial")

    def _posts(self, node: Node) -> bool:
        submits = node.has(SUBMIT) and node.extra.get("method") == "post"
        return submits or _SUBMITS.search(self.around.facts[node].get("script", "")) is not None

    def _is_known(self, node: Node) -> bool:
        kind = self.around.kind(node)
        strays = self.exploring.strays if self.exploring else ()
        return kind in strays or (self.known is not None and kind in self.known.beside)

    def _is_round(self) -> bool:
        return self.place.rows >= 10 and self.place.rows % 5 == 0

    def _is_short(self) -> bool:
        return self.known is not None and self.place.rows < self.known.rows
