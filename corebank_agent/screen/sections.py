"""Works out which titled sections of a page a node stands in."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable
from operator import attrgetter, itemgetter

from corebank_agent.screen.layout import titles, whole_box
from corebank_agent.screen.snapshot import Frame, Node

PLAIN_TITLE = 8  # the level of a title that is not a heading


Outline = dict[Node, list[tuple[int, tuple[Node, ...]]]]


def sections_around(node: Node, also: Iterable[Node] = ()) -> list[str]:
    """The names of the sections around a node, the nearest first. `also` counts as titles too."""
    around = list(node.outward())
    names = [name for each in around for name in each.extra.get("regions", ())]
    extra = frozenset(also)
    outline = node.frame.cached(("outline", extra), lambda: _outline(node.frame, extra))
    level = 9
    for box in [*around[1:], node.frame.root]:
        entries = outline.get(box, [])
        at = bisect_left(entries, node.index, key=itemgetter(0))
        for title in entries[at - 1][1] if at else ():
            # Plain titles have no level, so one in an outer box is taken to be the higher.
            plain = _level(title) == level == PLAIN_TITLE
            if (_level(title) < level or plain) and title not in around:
                names.append(title.name)
                level = _level(title)
    return list(dict.fromkeys(names))


def _outline(frame: Frame, also: frozenset[Node]) -> Outline:
    """For each box, list where each of its titles stands and which titles apply from there on."""
    found = sorted({*titles(frame), *(node for node in also if node.frame is frame)}, key=attrgetter("index"))
    top = min(map(_level, found), default=0)
    highest = [title for title in found if _level(title) == top and title.role == "heading"]
    outline: Outline = {}
    for title in found:
        # A title covers what follows it in its own box. The page's one main heading covers the page.
        box = frame.root if highest == [title] else whole_box(title).parent or frame.root
        entries = outline.setdefault(box, [])
        higher = (each for each in entries[-1][1] if _level(each) < _level(title)) if entries else ()
        entries.append((title.index, (title, *higher)))
    return outline


def _level(title: Node) -> int:
    return min((each.extra["level"] for each in title.within() if "level" in each.extra), default=PLAIN_TITLE)
