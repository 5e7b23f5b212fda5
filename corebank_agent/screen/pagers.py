"""Finds the paging controls around a list by their numbers, addresses and shapes, in any language."""

from __future__ import annotations

import hashlib
import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from corebank_agent.screen import counters, layout
from corebank_agent.screen.calendars import without_dates
from corebank_agent.screen.counters import ListPosition
from corebank_agent.screen.grids import Grid, grids_in
from corebank_agent.screen.snapshot import CONTROLS, DISABLED, PART, Node
from corebank_agent.screen.templates import Bindings, normalize

MOST_AROUND = 120  # nodes, on each side
NEAR = 120  # pixels
_PAGE = re.compile(r"\W*(?:[^\W\d]+ ){0,3}(\d{1,7})(?: ?[-\u2013.]+ ?\d+)?\W*")
_BARE_PAGE = re.compile(r"\W*(\d{1,7})(?: ?[-\u2013.]+ ?\d+)?\W*")
_WORDED = ("text", "cell", "heading", "textbox")
_LEAVES = re.compile(r"\bhistory\.|\b(?:close|print|open)\(")


def nodes_around(grids: Sequence[Grid], last_record: Sequence[Node]) -> tuple[list[Node], list[Node]]:
    """What comes before a list and after it, as far as the next list. Past a title, only page links count."""
    first, last = grids[0], grids[-1]
    nodes = first.table.frame.nodes
    start = min(cell.index for cell in layout.rows_of(first.table).rows[first.top])
    ending = last_record or layout.rows_of(last.table).rows[last.top + last.more]
    end = max(node.index for cell in ending for node in cell.within())
    above: list[Node] = []
    below: list[Node] = []
    for node in reversed(nodes[max(0, start - MOST_AROUND) : start]):
        if _in_another_list(node, grids):
            above = []  # a pager between two lists is the upper one's
            break
        if _heads_an_empty_list(node, first) and any(map(layout.is_title, above)):
            break
        above.append(node)
        if node.role == "heading":
            break
    titled = False
    for node in nodes[end + 1 : end + 1 + MOST_AROUND]:
        if _in_another_list(node, grids):
            break
        titled |= node.role == "heading"
        if not titled or _leads_to_a_later_page(node):
            below.append(node)
    return _worth_a_look(above[::-1]), _worth_a_look(below)


def _leads_to_a_later_page(node: Node) -> bool:
    """Whether a link is to this very page, with only one number raised by one."""
    url, here = address(node), _bare(node.frame.url)
    changed = _changed(here, url) if url and _same_path(here, url) else {}
    steps = [(_fields(here).get(name, "1"), text) for name, text in changed.items()]
    return len(steps) == 1 and steps[0][0].isdecimal() and str(int(steps[0][0]) + 1) == steps[0][1]


def _in_another_list(node: Node, own: Sequence[Grid]) -> bool:
    if node.role != "cell" or node.parent is None or node.parent in own[0].table.outward():
        return False
    return any(grid.top <= node.row and grid.records() for grid in grids_in(node.parent)[:1])


def _heads_an_empty_list(node: Node, own: Grid) -> bool:
    """A copy of the list's own header, kept in sight above it, is no other list."""
    if node.role != "cell" or node.parent is None or node.parent in own.table.outward():
        return False
    names = {own.header_text(cell) for cell in own.headers()} | {""}
    return any(
        node in grid.headers() and {grid.header_text(cell) for cell in grid.headers()} - names
        for grid in grids_in(node.parent)[:1]
    )


def _worth_a_look(nodes: Sequence[Node]) -> list[Node]:
    return [node for node in nodes if not node.has(PART) and (node.name or node.role in CONTROLS)]


def name_mark(node: Node) -> str:
    return re.sub(r"\d+", "#", normalize(node.name))


def address(node: Node) -> str | None:
    """Where a link leads, unless all that it does is run a script."""
    href: str = node.extra.get("href") or ""
    leads = href.startswith("http") and ("#" not in href or href.partition("#")[0] != _bare(node.frame.url))
    return _bare(href) if leads else None


def _bare(url: str) -> str:
    return url.partition("#")[0]


def _fields(url: str) -> dict[str, str]:
    """An address's parameters. A path that ends in a number has that as one of them."""
    parts = urlsplit(url)
    numbered = re.search(r"/(\d+)/?$", parts.path)
    return dict(parse_qsl(parts.query)) | ({"/": numbered[1]} if numbered else {})


def _changed(here: str, there: str) -> dict[str, str]:
    return {name: text for name, text in _fields(there).items() if _fields(here).get(name) != text}


def _same_path(here: str, there: str) -> bool:
    one, other = (re.sub(r"(/\d+)?/?$", "", url.partition("?")[0], count=1) for url in (here, there))
    return one == other or ("/" in _fields(there) and other.rpartition("/")[0] in (one, _bare(here)))


@dataclass(frozen=True)
class PageLink:
    """A link that advances one number in the address by a page."""

    node: Node
    field: str
    value: int
    start: int
    """The field's value on the first page."""
    alone: bool
    """It leads to the same address, and changes nothing else."""
    moves: bool
    """The current address has this field too, so the link changes its value rather than adding it."""

    def first_page(self) -> str:
        return _with(address(self.node) or "", self.field, self.start)


def _with(url: str, field: str, value: int) -> str:
    parts = urlsplit(url)
    if field == "/":
        return parts._replace(path=re.sub(r"(?<!\d)\d+(?=/?$)", str(value), parts.path)).geturl()
    query = parse_qsl(parts.query, keep_blank_values=True, encoding="latin-1")
    changed = [(name, str(value) if name == field else text) for name, text in query]
    return parts._replace(query=urlencode(changed, encoding="latin-1")).geturl()


class PagerArea:
    """The nodes around one page of a list. `facts` has an entry for each of `above`, then of `below`."""

    def __init__(
        self,
        above: Sequence[Node],
        below: Sequence[Node],
        facts: Sequence[Mapping[str, Any]],
        bindings: Bindings,
    ) -> None:
        self.facts = dict(zip([*above, *below], facts, strict=True))
        self.below = frozenset(below)
        self.inputs, self._locale = set(bindings.inputs.values()), bindings.locale
        # A pager under the list is the likelier to be its own, and may be the only one that works.
        self.nodes = [node for node in (*below, *above) if self.facts[node]["gap"] < 1e6]
        self.controls = [
            node for node in self.nodes if node.role in ("link", "button") and not self.is_inert(node)
        ]

    def is_inert(self, node: Node) -> bool:
        return node.has(DISABLED) or bool(self.facts.get(node, {}).get("inert"))

    def is_near(self, node: Node) -> bool:
        return bool(self.facts[node]["gap"] <= NEAR)

    def links_from_above(self, node: Node) -> bool:
        """Whether this is a link just above the list, to the same page with other parameters, and no tab."""
        url = address(node)
        numbered = [each for each in self.controls if self._number(each) is not None]
        above = node not in self.below and self.is_near(node) and not _counts_a_tab(node, numbered)
        return above and url is not None and _same_path(_bare(node.frame.url), url)

    @cached_property
    def texts(self) -> list[str]:
        """Each text, and each line that holds a field or is cut into several texts."""
        found = [node.name for node in self.nodes]
        for node in self.nodes:
            box = layout.whole_box(node)
            line = layout.row_of(box) if node.role not in CONTROLS else []
            held = (layout.holder(each) for each in line)
            found.append(" ".join(layout.text_of(each) for each in held if each and each.role in _WORDED))
        undated = (without_dates(text, self._locale) for text in dict.fromkeys(found))
        return [text for text in undated if counters.numbers(text)]

    def mark(self, node: Node) -> str:
        """Identify a control across pages, by its name without numbers or else by its icon."""
        icon = self.facts.get(node, {}).get("icon", "")
        return name_mark(node) or f"icon {hashlib.sha256(icon.encode()).hexdigest()[:8]}"

    def kind(self, node: Node) -> str:
        """Identify a control across records. A link goes by its address, since its name may be data."""
        if url := address(node):
            path = re.sub(r"(?<![^/])[^/]*[0-9][^/]*", "*", urlsplit(url).path)
            return f"{path}?{'&'.join(sorted(_fields(url)))}"
        return self.mark(node)

    def _number(self, node: Node) -> int | None:
        found = (_PAGE if node.role in CONTROLS else _BARE_PAGE).fullmatch(node.name)
        return int(found[1]) if found else None

    @cached_property
    def _numbered(self) -> list[tuple[int, Node]]:
        found = [(self._number(node), node) for node in self.nodes if node.role != "combobox"]
        # The number of the page that is showing may have run together with the words before it.
        found += [
            (int(last[1]), node)
            for node in self.nodes
            if node.role == "text" and (last := re.fullmatch(r"\D+?(\d+)\W*", node.name))
        ]
        numbered = [(number, node) for number, node in found if number is not None]
        return [each for each in numbered if not _counts_a_tab(each[1], [node for _, node in numbered])]

    def numbered(self, place: ListPosition) -> Node | None:
        """The control, in a row of page numbers, with the number of the next page or its first row."""
        for this, following in ((place.page, place.page + 1), (place.before + 1, place.read + 1)):
            own = [node for number, node in self._numbered if number == this]
            for number, node in self._numbered:
                follows = any(0 < abs(node.index - each.index) <= 6 for each in own)
                if number == following and node in self.controls and follows:
                    return node
        return None

    def shows_page(self) -> tuple[int, Node] | None:
        """The current page in a row of page numbers: the one that is marked, or is not a link."""
        pressed = [(number, node) for number, node in self._numbered if node.role in ("link", "button")]
        for number, node in self._numbered:
            wraps = any(each is not node for each in node.find(*CONTROLS))
            still = node not in self.controls or self.facts[node].get("current")
            run = any(
                abs(number - other) == 1 and abs(node.index - each.index) <= 4 for other, each in pressed
            )
            if still and run and not wraps:
                return number, node
        return None

    def first_page(self) -> Node | None:
        return next((node for number, node in self._numbered if number == 1 and node in self.controls), None)

    def later_page(self, place: ListPosition) -> Node | None:
        """A control for any later page, in the same row of page numbers."""
        later = (node for number, node in self._numbered if number > place.page and node in self.controls)
        return self._after_this_page(place, later, within=8)

    def _after_this_page(self, place: ListPosition, nodes: Iterator[Node], within: int) -> Node | None:
        shown = self.shows_page()
        if shown is None or shown[0] != place.page:
            return None
        return next((node for node in nodes if 0 < node.index - shown[1].index <= within), None)

    def list_of_pages(self, place: ListPosition) -> tuple[Node, list[str]] | None:
        """A drop-down list with one option for each page."""
        for node in self.nodes:
            options = [each for each in node.extra.get("options", ()) if counters.numbers(each)]
            starts = [counters.numbers(each)[0] for each in options]
            by_rows = len(starts) >= place.page and starts[place.page - 1] == place.before + 1
            by_rows &= starts[place.page : place.page + 1] in ([], [place.read + 1])
            counts = starts == list(range(1, len(starts) + 1)) or (starts[:1] == [1] and by_rows)
            if starts and counts and self.is_near(node) and not node.has(DISABLED):
                return node, options
        return None

    def page_links(self, place: ListPosition) -> list[PageLink]:
        """The links that advance the page, shortest first so that "last" is never taken for "next"."""
        found = [each for node in self.controls for each in self._strides(node, place)]
        return sorted(found, key=lambda each: (not each.alone, each.value))

    def _strides(self, node: Node, place: ListPosition) -> Iterator[PageLink]:
        url, here = address(node), _bare(node.frame.url)
        if url is None or (_BARE_PAGE.fullmatch(node.name) and node is not self.numbered(place)):
            return
        old, changed = _fields(here), _changed(here, url)
        given = {name for name, text in changed.items() if text in self.inputs and name not in old}
        alone = _same_path(here, url) and len(changed.keys() - given) == 1
        # Page numbers and offsets, each counted from 0 or from 1, and a limit that grows.
        ways = [(place.page - 1 + base, place.page + base, base) for base in (1, 0)]
        ways += [(place.before + base, place.read + base, base) for base in (0, 1)]
        for name, text in changed.items():
            was = old.get(name)
            grows = was == str(place.read) and text.isdecimal() and int(text) > place.read
            limit = [(place.read, int(text), place.read)] if grows else []
            for this, following, base in (*ways, *limit):
                begins = was is None and place.page == 1
                if text == str(following) and (begins or was == str(this)) and was not in self.inputs:
                    yield PageLink(node, name, following, base, alone, was is not None)
                    break

    def nearest(self, node: Node, place: ListPosition) -> Node:
        """Return this control or, if it skips pages, the link to the very next page."""
        jumps = _fields(address(node) or "")
        for each in self.page_links(place):
            value = jumps.get(each.field, "")
            if value.isdecimal() and int(value) > each.value and (each.moves or each.value > 1):
                return each.node
        return node

    def after_the_numbers(self, place: ListPosition) -> Node | None:
        """The "..." control that follows the current page in a row of page numbers."""
        dots = (node for node in self.controls if node.name in ("...", "\u2026"))
        return self._after_this_page(place, dots, within=2)

    def follows_a_count(self, node: Node, place: ListPosition) -> bool:
        """Whether this is the first control after a text that counts the list's pages or rows."""
        others = self.others()
        counts = (each for each in self.nodes if counters.counter(each.name, place, self.inputs))
        return any(
            node is next((each for each in others if 0 <= each.index - text.index <= 4), None)
            for text in counts
        )

    def by_a_count(self, node: Node, place: ListPosition) -> bool:
        """Whether this is the only control that a page counter could refer to."""
        return set(map(self.mark, self.others())) == {self.mark(node)} or self.follows_a_count(node, place)

    def first_address(self) -> str | None:
        """The first page's address, if a counter and the address both show that this is a later one."""
        for node in self.controls:
            url, here = address(node), _bare(node.frame.url)
            for name, text in _fields(here).items() if url and _same_path(here, url) else ():
                page = int(text) if text.isdecimal() and text not in self.inputs else 0
                steps_back = page > 1 and _fields(url or "").get(name) == str(page - 1)
                if steps_back and any(
                    counters.counter(each, ListPosition(page, -1, 0), ()) for each in self.texts
                ):
                    return _with(here, name, 1)
        return None

    def says_next(self) -> Node | None:
        return next((node for node in self.controls if self.facts[node].get("next")), None)

    def others(self) -> list[Node]:
        """The controls near the list whose purpose is unknown, in order."""
        return [
            node
            for node in self.controls
            if self.is_near(node)
            and not _BARE_PAGE.fullmatch(node.name)
            and not _points_back(node.name)
            and not _LEAVES.search(self.facts[node].get("script", ""))
            and (address(node) is None or self._may_continue(node))
        ]

    def _may_continue(self, link: Node) -> bool:
        """Whether a link's address holds something new, which a cursor might be."""
        url, here = address(link) or "", _bare(link.frame.url)
        known = {*_fields(here).values(), *self.inputs}
        return bool(set(_fields(url).values()) - known)

    def is_cursor(self, link: Node, last_row: Collection[str]) -> bool:
        """Whether a link leads to the same address, with a value of the last row or a token put in."""
        url, here = address(link), _bare(link.frame.url)
        if url is None or not _same_path(here, url):
            return False
        new = [text for text in _changed(here, url).values() if text not in self.inputs]
        return len(new) == 1 and (new[0] in last_row or re.fullmatch(r"(?=.*\d)\S{6,}", new[0]) is not None)

    def looks_onward(self, node: Node, place: ListPosition) -> bool:
        """Whether a control is an arrow, or its script or form holds the next page's number."""
        facts = self.facts[node]
        held = {*facts.get("sends", ()), *re.findall(r"\d+", facts.get("script", ""))} - set(self.inputs)
        onward = {str(place.page + 1), str(place.read), str(place.read + 1)} - {"1"}
        return bool(held & onward) or points_onward(node.name)


def _counts_a_tab(node: Node, numbered: Sequence[Node]) -> bool:
    """Pages have a word in common, if they have words. "Draft 1" and "Posted 2" are tabs with counts."""

    def words(each: Node) -> set[str]:
        return set(re.findall(r"[^\W\d]+", each.name.casefold()))

    beside = [each for each in numbered if 0 < abs(each.index - node.index) <= 6 and words(each)]
    is_alone = words(node) and not any(words(each) & words(node) for each in beside)
    return bool(is_alone) and node.role in CONTROLS and any(each.role in CONTROLS for each in beside)


def _points(name: str, way: str) -> bool:
    signs = (each for each in name if not each.isalnum() and each not in "()[]{}\u2018\u2019\u201c\u201d")
    return any(re.search(way, unicodedata.name(each, "")) for each in signs)


def points_onward(name: str) -> bool:
    return _points(name, "RIGHT|GREATER")


def _points_back(name: str) -> bool:
    """Whether an arrow points backwards. In right-to-left text that is not known."""
    from_the_right = any(unicodedata.bidirectional(each) in ("R", "AL") for each in name)
    return _points(name, "LEFT|LESS") and not _points(name, "RIGHT|GREATER") and not from_the_right
