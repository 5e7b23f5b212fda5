"""Finds the controls that may lead to a list's next page, the most certain first."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from corebank_agent.capability.paging import Paging
from corebank_agent.replay.paging.counts import Counts
from corebank_agent.screen.counters import ListPosition
from corebank_agent.screen.pagers import PageLink, PagerArea, address, points_onward
from corebank_agent.screen.snapshot import SUBMIT, Node

_SUBMITS = re.compile(r"PostBack|\bsubmit\w*\(", re.IGNORECASE)
_FIRST_NUMBER = re.compile(r"\W*\d")


@dataclass(frozen=True)
class Control:
    """A `pager` is known to turn the page. A `trial` control may be pressed to find out. An `unsafe` one
    may be a pager but must not be pressed, and an `unrelated` one does something else."""

    node: Node
    status: Literal["pager", "trial", "unsafe", "unrelated"]
    option: str | None = None
    numbered: bool = False


@dataclass(frozen=True)
class PagerHints:
    """Discovery's guesses about controls. They choose what is tried, and never let a request through."""

    likely: Callable[[Node, str], bool]
    risky: Callable[[Node], bool]
    not_pagers: set[str] = field(default_factory=set)
    """The controls that were tried and turned out not to be pagers."""


@dataclass(frozen=True)
class ControlFinder:
    """`known` is what discovery learnt about the list. It is None in a capability sealed without that."""

    around: PagerArea
    place: ListPosition
    known: Paging | None
    exploring: PagerHints | None
    counts: Counts
    last_row: Sequence[str]
    holds_requests: bool = True
    """If not, nothing could stop a control from writing, so only one that looks like a pager is tried."""

    def controls(self, named: Sequence[Node], mark: str | None) -> Iterator[Control]:
        """`named` are the step's own `next` controls, and `mark` identifies the pager that worked before."""
        around, place = self.around, self.place
        if node := around.numbered(place):
            yield Control(node, "pager", numbered=True)
        if (choice := around.list_of_pages(place)) and len(choice[1]) > place.page:
            yield Control(choice[0], "pager", choice[1][place.page], numbered=True)
        marked = [node for node in around.controls if around.mark(node) == mark]
        named = [node for node in named if not _FIRST_NUMBER.match(node.name)]
        for node in (*named[:1], *marked[:1], *filter(None, [around.says_next()])):
            if address(node) != node.frame.url.partition("#")[0]:
                yield Control(around.nearest(node, place), "pager")
        if node := around.after_the_numbers(place):
            yield Control(node, "pager", numbered=True)
        links = sorted(
            around.page_links(place), key=lambda each: not around.follows_a_count(each.node, place)
        )
        yield from (control for each in links if (control := self._by_link(each, links)))
        judged = {each.node for each in links}
        yield from (
            control
            for node in around.others()
            if node not in judged and (control := self._by_appearance(node))
        )

    def _by_link(self, link: PageLink, links: Sequence[PageLink]) -> Control | None:
        node, around = link.node, self.around
        # `print=1` reads just like the second of pages that are counted from 0.
        flag = link.value == 1 and not any((each.field, each.value) == (link.field, 2) for each in links)
        if self.place.page > 1:
            return Control(node, "pager") if link.moves else None
        if self.counts.more and (
            around.follows_a_count(node, self.place) or not (flag or self._is_known_not_to_page(node))
        ):
            return Control(node, "pager")
        if self._is_known_not_to_page(node):
            return None
        if node not in around.below:
            return self._from_above(node, link.alone and not flag)
        if self.exploring:
            worth_trying = self.exploring.likely(node, "") or (link.alone and not flag)
            return Control(node, "trial" if worth_trying and not self.exploring.risky(node) else "unrelated")
        if link.alone and not flag:
            return Control(node, "trial")
        if self.counts.ended or (self._is_short() and not link.alone):
            return None
        suspect = self.known or not flag or self._is_round() or around.looks_onward(node, self.place)
        return Control(node, "unsafe") if suspect and (link.alone or around.is_near(node)) else None

    def _from_above(self, node: Node, advances: bool) -> Control | None:
        """Above a list, a link with the next number may as well be a tab with another account's rows."""
        around, exploring = self.around, self.exploring
        if not around.links_from_above(node) or self.place.page > 1 or self.counts.ended:
            return None
        if advances and (points_onward(node.name) or (exploring and exploring.likely(node, ""))):
            return Control(node, "trial")
        if exploring:
            return Control(node, "unrelated")
        return Control(node, "unsafe") if self.known and self.place.rows and not self._is_short() else None

    def _by_appearance(self, node: Node) -> Control | None:
        around, exploring = self.around, self.exploring
        onward = around.looks_onward(node, self.place)
        if exploring and (exploring.risky(node) or around.kind(node) in exploring.not_pagers):
            return Control(node, "unrelated")
        if not (self.holds_requests or onward or (exploring and exploring.likely(node, ""))):
            if self._is_known_not_to_page(node) or node not in around.below or self.counts.ended:
                return None
            is_new = self.known is not None and not (exploring or self._is_short())
            return Control(node, "unsafe" if is_new else "unrelated")
        if self.counts.more and not self._is_known_not_to_page(node):
            return self._when_more_is_counted(node, onward)
        if self._is_known_not_to_page(node):
            return None
        if not (onward or node in around.below):
            return self._from_above(node, False)
        likely = onward or bool(exploring and exploring.likely(node, around.facts[node].get("script", "")))
        cursor = around.is_cursor(node, self.last_row)
        if exploring and not (likely or cursor) and (address(node) or self._posts(node)):
            return Control(node, "unrelated")
        if self.place.page > 1 or self.counts.ended or not self.place.rows:
            return None
        if cursor or (exploring and address(node)):
            return Control(node, "trial")
        if exploring and onward and not any(map(str.isalnum, node.name)):
            return Control(node, "pager")
        if not address(node) and not self._posts(node):
            return Control(node, "trial")
        if address(node) and self._is_short() and not onward:
            return None
        # If discovery recorded nothing, only its appearance or a round page size makes a control suspect.
        suspect = self.known or exploring or onward or (self._is_round() and not address(node))
        return Control(node, "unsafe") if suspect else None

    def _when_more_is_counted(self, node: Node, onward: bool) -> Control | None:
        """The counts say that there is more, so some control leads there."""
        around = self.around
        if address(node):
            worth_trying = around.is_cursor(node, self.last_row) or (
                self.exploring and around.by_a_count(node, self.place)
            )
            return Control(node, "trial") if worth_trying else None
        if onward or around.by_a_count(node, self.place):
            return Control(node, "pager" if self.exploring or self._posts(node) else "trial")
        return None if self._posts(node) else Control(node, "trial")

    def _posts(self, node: Node) -> bool:
        submits = node.has(SUBMIT) and node.extra.get("method") == "post"
        return submits or _SUBMITS.search(self.around.facts[node].get("script", "")) is not None

    def _is_known_not_to_page(self, node: Node) -> bool:
        kind = self.around.kind(node)
        not_pagers = self.exploring.not_pagers if self.exploring else ()
        return kind in not_pagers or (self.known is not None and kind in self.known.beside)

    def _is_round(self) -> bool:
        return self.place.rows >= 10 and self.place.rows % 5 == 0

    def _is_short(self) -> bool:
        return self.known is not None and self.place.rows < self.known.rows
