"""Suggests links and buttons. It knows menus and lists, and no application."""

from __future__ import annotations

import re
from collections.abc import Iterator
from urllib.parse import urlsplit

from corebank_agent.discovery import read_only, risk
from corebank_agent.discovery.suggest import BACKWARD, Scene, Suggestion
from corebank_agent.discovery.trail import has_written, placed
from corebank_agent.discovery.vocabulary import WAYS_IN, words
from corebank_agent.screen import describe, layout
from corebank_agent.screen.grids import grid_around, is_header
from corebank_agent.screen.snapshot import DISABLED, HEADER, OPENS_ON_HOVER, Node

# A control starts from how much its name has to do with the task, between 0 and 1.
NEW, SEEN_BEFORE, CLICKED_BEFORE = 0.1, -0.15, -0.4
NAMES_THE_RECORD = 0.15
WAY_IN, SEARCHES, SEARCHES_THE_RIGHT_LIST = 0.15, 0.04, 0.3
INHERITED = 0.85  # the share of a menu's relevance that its "Search" or "List" takes over
HINTED = 1.0
ELSEWHERE = -0.4  # help, settings, a form that adds something
ANOTHER_RECORD, NOWHERE = -0.3, -0.7
AFTER_THE_SEARCH = -0.25  # a menu, once the input has been sent
EMPTY_FORM, GOES_ON = -0.6, 0.2
# Being led to the record beats finding it in a list that happens to hold it today.
FOUND_ROW, ONLY_ROW, LISTED_ROW = 1.0, 0.9, 0.5
OPENS_THE_ROW, NOTHING_LEFT_TO_ENTER = 0.05, 0.25
HOVER_A_LINK, HOVER_A_BUTTON = -0.02, -0.1
CONFIRMS, NEXT_BUTTON = 1.5, 1.2
MOST_CLICKS, MOST_RANKED, MOST_EMBEDDED = 25, 2000, 400

_CRUMB_SEPARATORS = ("›", "»", ">", "→")
_ONWARD = re.compile(r"\b(continue|next|ok|proceed|confirm|yes|submit|go|acknowledge)\b", re.IGNORECASE)
_ELSEWHERE = re.compile(
    r"\b(new|alter|register|export|download|preferences|settings|docs|about)\b", re.IGNORECASE
)


def clicks(scene: Scene) -> Iterator[Suggestion]:
    nodes = [node for node in scene.view.snapshot.nodes() if _is_worth_a_click(node)][:MOST_RANKED]
    scene.likeness.learn(node.name for node in nodes[:MOST_EMBEDDED])
    found = []
    for node in nodes:
        if (score := _score(scene, node)) is None:
            continue
        hinted = scene.hinted(node.name)
        if node.has(OPENS_ON_HOVER):
            hover = score + (HOVER_A_LINK if node.role == "link" else HOVER_A_BUTTON)
            found.append(Suggestion((scene.move("hover", node),), hover, f'Hover over "{node.name}"', hinted))
        found.append(
            Suggestion((scene.move("click", node),), score, f'Click the {node.role} "{node.name}"', hinted)
        )
    yield from sorted(found, key=lambda each: -each.score)[:MOST_CLICKS]


def _is_worth_a_click(node: Node) -> bool:
    usable = node.role in ("link", "button") and node.name and not node.has(DISABLED)
    return bool(usable) and not risk.signs_off(node)


def _leaves_the_site(node: Node) -> bool:
    to = urlsplit(node.extra.get("href", ""))
    return to.scheme in ("mailto", "tel") or (
        to.scheme in ("http", "https") and to.hostname != urlsplit(node.frame.url).hostname
    )


def _score(scene: Scene, node: Node) -> float | None:
    writing = scene.task.writes and not scene.unplaced
    if not writing and (risk.looks_like_write(node, scene.task) or read_only.may_save(node, ())):
        return None
    if has_written(scene.trail):
        return _score_after_submit(scene, node)
    if writing and risk.is_button(node) and not (scene.is_new(node) or scene.is_fresh(node.frame)):
        return None
    hint = HINTED if scene.hinted(node.name) else 0.0
    if (row := _as_a_row(scene, node)) is not None:
        return row + hint
    return _relevance(scene, node) + _setting(scene, node) + scene.promise(scene, node) + hint


def _as_a_row(scene: Scene, node: Node) -> float | None:
    """The score of a control that opens the record that was asked for."""
    searched, named = bool(placed(scene.trail)), scene.holds_input(node.name)
    if not (scene.is_new(node) or (searched and scene.is_fresh(node.frame))):
        return None
    if _leads_back(scene, node) or BACKWARD.fullmatch(node.name) or node.name == "?" or _is_a_crumb(node):
        return None
    if named or any(describe.grid_anchors(node, scene.bindings, by_input=True)):
        score = FOUND_ROW if searched else LISTED_ROW
    elif searched and not scene.has_strayed and _records_around(node) == 1:
        score = ONLY_ROW
    else:
        return None
    score += NOTHING_LEFT_TO_ENTER * (not scene.unplaced and not scene.task.writes)
    leads_in = named or words(node.name) & WAYS_IN
    aside = not scene.task.writes and risk.suggests_write(node.name) and not named
    return score + OPENS_THE_ROW * (
        bool(leads_in) + scene.likeness.about(node.name, scene.subject) - 2 * aside
    )


def _is_a_crumb(node: Node) -> bool:
    line = layout.rows_around(node).rows[node.row]
    return any(each.role == "text" and each.name.startswith(_CRUMB_SEPARATORS) for each in line)


def _records_around(node: Node) -> int:
    box = describe.row_box(node)
    grid = box and grid_around(box)
    records = grid.records() if grid else []
    return len(records) if box and box.row in records else 0


def _about(scene: Scene, name: str) -> float:
    mine = words(name) - WAYS_IN
    return scene.likeness.about(name, scene.subject) + (NAMES_THE_RECORD if mine & scene.record_words else 0)


def _relevance(scene: Scene, node: Node) -> float:
    """A name such as "Search" says little, and borrows from the text beside it and the menu above it."""
    if not words(node.name) or not words(node.name) <= WAYS_IN:
        return _about(scene, node.name) + (WAY_IN if words(node.name) & WAYS_IN else 0)
    beside = [each.name for step in (-1, 1) if (each := layout.beside(node, step)) and each.name]
    borrowed = [_about(scene, name) for name in beside if not words(name) <= WAYS_IN]
    if scene.is_new(node):
        borrowed += [INHERITED * _about(scene, taken.node.name) for taken in scene.way[-2:] if taken.node]
        borrowed += [INHERITED * _about(scene, title.name) for title in layout.titles(node.frame)[:1]]
    # "Search" shares a word with many goals, which says nothing of where it leads.
    searches = 0.0
    if read_only.LOOKS_UP.search(node.name):
        listed = scene.is_new(node) and not placed(scene.trail) and scene.lists_an_input
        searches = SEARCHES_THE_RIGHT_LIST if listed else SEARCHES
    return WAY_IN + searches + max([scene.likeness.about(node.name, scene.subject) / 2, *borrowed])


def _setting(scene: Scene, node: Node) -> float:
    """What a control's place and kind add to its relevance."""
    score = NEW if scene.is_new(node) or not scene.way else SEEN_BEFORE
    if not scene.is_new(node) and placed(scene.trail) and not risk.is_button(node):
        score += AFTER_THE_SEARCH
    if not scene.is_new(node) and any(taken.node and taken.node.name == node.name for taken in scene.way):
        score += CLICKED_BEFORE
    reading = not scene.task.writes
    aside = reading and (risk.suggests_write(node.name) or _ELSEWHERE.search(node.name))
    if aside or BACKWARD.search(node.name) or _leaves_the_site(node):
        score += ELSEWHERE
    if _records_around(node) > 1 and _is_data(scene, node):
        score += ANOTHER_RECORD
    if _sorts_a_list(node) or _leads_back(scene, node):
        score += NOWHERE
    if risk.is_button(node) and "form" in node.extra:
        has_fields = any(each.role == "textbox" for each in read_only.form_of(node))
        if has_fields and (not placed(scene.trail) or not scene.is_new(node)):
            score += EMPTY_FORM
        elif _ONWARD.search(node.name):
            score += GOES_ON
    return score


def _sorts_a_list(node: Node) -> bool:
    cell = next((box for box in node.outward() if box.role == "cell"), None)
    return cell is not None and cell.has(HEADER) and is_header(cell)


def _leads_back(scene: Scene, node: Node) -> bool:
    """To a screen that is already on the way here, as a breadcrumb does."""
    passed = {node.frame.url, *(frame.url for taken in scene.trail for frame in taken.before.frames)}
    entered = (taken.value for taken in scene.trail if not taken.planned.inputs)
    return node.extra.get("href") in passed or node.name in entered


def _is_data(scene: Scene, node: Node) -> bool:
    """A menu may be laid out as a table too."""
    return not words(node.name) <= words(scene.subject)


def _score_after_submit(scene: Scene, node: Node) -> float | None:
    """After what may have been the write, the only way on is the next button of a review screen."""
    last = next(taken for taken in reversed(scene.trail) if taken.step.risk == "irreversible")
    named_a_write = risk.looks_like_write(node, scene.task)
    same_form = last.node is not None and node.name == last.node.name and named_a_write
    if not scene.is_fresh(node.frame) or BACKWARD.search(node.name) or same_form:
        return None
    onward = risk.is_button(node) and _ONWARD.search(node.name)
    if last.node is not None and risk.looks_like_write(last.node, scene.task):
        has_fields = any(each.role == "textbox" for each in node.frame.nodes)
        return CONFIRMS if onward and not has_fields and last is scene.trail[-1] else None
    if not risk.is_button(node):
        return _as_a_row(scene, node)
    relevance = scene.likeness.about(node.name, scene.goal)
    return NEXT_BUTTON + relevance if onward or (named_a_write and relevance > 0.3) else None
