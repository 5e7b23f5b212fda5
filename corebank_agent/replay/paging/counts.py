"""Reads the counts near a list, such as "1-50 of 56", to tell whether rows are left."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from corebank_agent.replay.paging.visible_rows import incomplete
from corebank_agent.screen import counters
from corebank_agent.screen.counters import Counter, ListPosition
from corebank_agent.screen.pagers import PagerArea
from corebank_agent.screen.templates import Bindings

FEWEST_COUNTED = 2


class Counts:
    """After `read`, `more` quotes the evidence of further rows, and `ended` says that a count has run out."""

    def __init__(self, total: str | None, bindings: Bindings) -> None:
        self.more: str | None = None
        self.ended = False
        self.followed = False
        """Whether a count has advanced with the pages, which shows that it belongs to this list."""
        self._total, self._bindings = total, bindings
        self._last: dict[str, Counter] = {}

    def read(self, around: PagerArea, place: ListPosition, facts: Mapping[str, Any], drawn: int) -> None:
        """`drawn` is how many of the list's records are in the page."""
        agreeing = (counters.counter(text, place, around.inputs) for text in around.texts)
        found = {each.shape: each for each in agreeing if each}
        if place.page > 1 and place.rows <= drawn:
            self._check(around, place, found)
        self.followed |= any(each.text != self._last.get(key, each).text for key, each in found.items())
        self._last |= found
        more = [f'"{each.text}"' for each in found.values() if each.left]
        self.ended = bool(found)
        if choice := around.list_of_pages(place):
            more += [f"a list of {len(choice[1])} pages"] if len(choice[1]) > place.page else []
            self.ended, self.followed = True, self.followed or place.page > 1
        if later := around.later_page(place):
            more.append(f'a control for page "{later.name}"')
        if declared := facts["declared"]:
            reached = facts["last"] and facts["last"] + facts["after"]
            lacks = max(reached, place.read + facts["drawn"] - drawn) < declared
            more += [f"that it declares {declared} rows"] if lacks else []
        total = totals(around, self._bindings).get(self._total or "")
        if total not in (None, place.read, place.rows):  # it may count only the rows on the page
            more.append(f"that it counts {total} rows")
        self.more = next(iter(more), None)
        self.ended &= not more

    def quoted(self, around: PagerArea) -> list[str]:
        """The current text of the counts that have been recognised."""
        return [text for text in around.texts if counters.shape(text) in self._last]

    def _check(self, around: PagerArea, place: ListPosition, found: Mapping[str, Counter]) -> None:
        """Stop if the pager skipped a page, or the list changed while it was read."""
        for text in around.texts:
            earlier, now = self._last.get(counters.shape(text)), found.get(counters.shape(text))
            if earlier and earlier.text != text and (now is None or now.end != earlier.end):
                raise incomplete(f'the page after "{earlier.text}"', f'"{text}"')
        if (shown := around.shows_page()) and shown[0] not in (place.page, place.before + 1):
            raise incomplete(f"page {place.page} of the list", f"page {shown[0]}")


def total_in(text: str, bindings: Bindings) -> tuple[str, int] | None:
    """For a text with words and one number, return the text with `#` for the number, and the number."""
    template = bindings.template_of(text)
    found = counters.numbers(template)
    if len(found) != 1 or not any(map(str.isalpha, text)):
        return None
    return counters.shape(template), found[0]


def totals(around: PagerArea, bindings: Bindings) -> dict[str, int]:
    return dict(each for text in around.texts if (each := total_in(text, bindings)))


def total_among(around: PagerArea, rows: int, known: str | None, bindings: Bindings) -> str | None:
    """The text that counts the rows, as long as no example has shown that it counts something else."""
    found = totals(around, bindings)
    if known is not None:
        return known if found.get(known, rows) == rows else None
    return next((text for text, number in found.items() if number == rows >= FEWEST_COUNTED), None)
