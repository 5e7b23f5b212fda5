"""Suggests links and buttons. It knows menus and lists, and no application."""

from __future__ import annotations

import re
from collections.abc import Iterator
from urllib.parse import urlsplit

from corebank_agent.discovery import risk
from corebank_agent.discovery.explore import form_kinds
from corebank_agent.discovery.explore.options import Suggestion
from corebank_agent.discovery.moves import Move
from corebank_agent.discovery.planners.local.suggestion import BACKWARD, Scene, is_search_box
from corebank_agent.discovery.trail import has_written, placed
from corebank_agent.discovery.vocabulary import WAYS_IN, words
from corebank_agent.screen import describe, layout
from corebank_agent.screen.grids import grid_around, is_header
from corebank_agent.screen.places import grids, places
from corebank_agent.screen.snapshot import (
    CONTROLS,
    DISABLED,
    GUESSED_ROLE,
    HEADER,
    OPENS_ON_HOVER,
    READONLY,
    SUBMIT,
    Node,
)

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
WAIT = 0.7
CONFIRMS, NEXT_BUTTON = 1.5, 1.2
MOST_CLICKS, MOST_RANKED, MOST_EMBEDDED = 25, 2000, 400

_CRUMB_SEPARATORS = ("›", "»", ">", "→")
_COMMITS = re.compile(
    r"\W*(confirm|post|save|commit|execute|send|apply|approve|authori[sz]e)\W*", re.IGNORECASE
)
_A_DEED = re.compile(
    r"\W*((un)?lock|(un)?freeze|(un)?block|suspend|(de|re)?activate|waive|reissue|renew|mark|recalculate|"
    r"(close|reset|cancel) (?!window)\w+|(charge|write)[ -]off)\b",
    re.IGNORECASE,
)
_AGREES = re.compile(r"\b(agree|accept|dismiss|skip|later)\b", re.IGNORECASE)
_PARTS_OF_A_RECORD = words("summary overview information info general history more main menu")
_ELSEWHERE = re.compile(
    r"\b(new|alter|register|export|download|preferences|settings|docs|about)\b", re.IGNORECASE
)


def clicks(scene: Scene) -> Iterator[Suggestion]:
    nodes = [node for node in scene.view.snapshot.nodes() if _is_worth_a_click(node)][:MOST_RANKED]
    scene.similarity.learn(node.name for node in nodes[:MOST_EMBEDDED])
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
    if _only_says_something(scene):
        yield Suggestion((Move(do="wait"),), WAIT, "Wait for the screen to change")


def _only_says_something(scene: Scene) -> bool:
    """A new page with nothing to use or read may be one that says "please wait"."""
    fresh = [frame for frame in scene.view.snapshot.frames if scene.is_fresh(frame)]
    offers = any(node.role in CONTROLS for frame in fresh for node in frame.nodes)
    return (
        bool(placed(scene.trail) and fresh)
        and not offers
        and not any(places(each) or grids(each) for each in fresh)
    )


def option_score(scene: Scene, name: str) -> float:
    """For an entry of a menu that is chosen by typing its number."""
    return NEW + _about(scene, name) + WAY_IN * bool(words(name) & WAYS_IN) + HINTED * scene.hinted(name)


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
    opens = risk.opens_the_form(node, scene.task, scene.trail)
    if not (writing or opens) and (risk.looks_like_write(node, scene.task) or form_kinds.may_save(node, ())):
        return None
    if risk.looks_like_write(node, scene.task) and scene.misses_the_deed(node):
        return None
    if has_written(scene.trail):
        return _score_after_submit(scene, node)
    if writing and risk.is_button(node) and not (scene.is_new(node) or scene.is_fresh(node.frame)):
        return None
    if not (writing or opens or scene.hinted(node.name)) and _may_do_anything(scene, node):
        return None
    if _acts_on_its_row(scene, node):
        return None
    hint = HINTED if scene.hinted(node.name) else 0.0
    if (row := _as_a_row(scene, node)) is not None:
        return row + hint
    return _relevance(scene, node) + _setting(scene, node) + scene.promise(scene, node) + hint


def _may_do_anything(scene: Scene, node: Node) -> bool:
    """A button that posts is never pressed just to see what it does, nor is a link named for some deed."""
    known = words(scene.subject) | WAYS_IN | _PARTS_OF_A_RECORD
    if words(node.name) <= known or form_kinds.LOOKS_UP.match(node.name) or scene.holds_input(node.name):
        return False
    if not (node.has(SUBMIT) and node.extra.get("method") == "post"):
        return _A_DEED.match(node.name) is not None
    # A notice may stand on the way to the task. Behind an unrelated menu entry, "OK" starts something.
    came_by = scene.way[-1].node if scene.way else None
    on_the_way = came_by is None or risk.is_button(came_by) or bool(words(came_by.name) & known)
    return not (on_the_way and (risk.goes_on(node) or _AGREES.search(node.name)))


def _acts_on_its_row(scene: Scene, node: Node) -> bool:
    """A link that a list repeats in each row does something to the record, and an old one may do it at once.

    It is followed only if the task asks for it, or if nothing else in the row opens the record.
    """
    box = describe.row_box(node)
    if box is None or node.role != "link" or scene.holds_input(node.name) or scene.hinted(node.name):
        return False
    row = [each for cell in layout.rows_around(box).rows[box.row] for each in cell.within()]
    links = [each for each in row if each.role == "link" and each is not node]
    opened = any(any(map(str.isdigit, each.name)) or scene.holds_input(each.name) for each in links)
    listed = len(node.frame.named(node.name)) > 2 or grid_around(box) is not None
    return opened and listed and not words(node.name) <= words(scene.subject) | WAYS_IN


def _as_a_row(scene: Scene, node: Node) -> float | None:
    """The score of a control that opens the record that was asked for."""
    searched, named = bool(placed(scene.trail)), scene.holds_input(node.name)
    if not (scene.is_new(node) or (searched and scene.is_fresh(node.frame))):
        return None
    away = _leads_back(scene, node) or _leaves_the_site(node) or _is_a_crumb(node)
    if away or BACKWARD.fullmatch(node.name) or node.name == "?":
        return None
    if not named and _repeats_its_row(scene, node):
        return 0.0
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
        bool(leads_in) + scene.similarity.about(node.name, scene.subject) - 2 * aside
    )


def _repeats_its_row(scene: Scene, node: Node) -> bool:
    """Each cell of a row that is clicked as a whole does the same, so the one with the input will do."""
    box = describe.row_box(node)
    if box is None or not node.has(GUESSED_ROLE) or layout.is_offer(node):
        return False
    cells = layout.rows_around(box).rows[box.row]
    return any(each.has(GUESSED_ROLE) and scene.holds_input(each.name) for c in cells for each in c.children)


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
    return scene.similarity.about(name, scene.subject) + (
        NAMES_THE_RECORD if mine & scene.record_words else 0
    )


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
    if form_kinds.LOOKS_UP.search(node.name) and not _has_a_search_box(node):
        listed = scene.is_new(node) and not placed(scene.trail) and scene.lists_an_input
        searches = SEARCHES_THE_RIGHT_LIST if listed else SEARCHES
    return WAY_IN + searches + max([scene.similarity.about(node.name, scene.subject) / 2, *borrowed])


def _has_a_search_box(link: Node) -> bool:
    """A link to a search is no use beside a box that already does it."""
    boxes = (node for node in link.frame.nodes if node.role == "textbox" and "form" in node.extra)
    return link.role == "link" and any(map(is_search_box, boxes))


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
        has_fields = any(each.role == "textbox" for each in form_kinds.form_of(node))
        if has_fields and (not placed(scene.trail) or not scene.is_new(node)):
            score += EMPTY_FORM
        elif risk.goes_on(node):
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


def _asked(button: Node) -> list[str]:
    """The labels of the boxes that a button, or a link that acts as one, may send."""
    nodes = form_kinds.form_of(button) or button.frame.nodes
    return [layout.name_of(each) for each in nodes if each.role == "textbox" and not each.has(READONLY)]


def _score_after_submit(scene: Scene, node: Node) -> float | None:
    """After what may have been the write, the only way on is the next button of a review screen."""
    last = next(taken for taken in reversed(scene.trail) if taken.step.risk == "irreversible")
    named_a_write = risk.looks_like_write(node, scene.task)
    asks = _asked(node)
    same_button = last.node is not None and node.name == last.node.name
    same_form = last.node and same_button and (named_a_write or (asks and asks == _asked(last.node)))
    if not scene.is_fresh(node.frame) or BACKWARD.search(node.name) or same_form:
        return None
    if risk.goes_on(node) and not _COMMITS.match(node.name) and risk.says_done(last):
        return None
    sends = risk.is_button(node) or (risk.runs_a_script(node) and scene.is_new(node))
    onward = sends and risk.goes_on(node)
    if last.node is not None and risk.looks_like_write(last.node, scene.task):
        has_fields = any(each.role == "textbox" for each in node.frame.nodes)
        return CONFIRMS if onward and not has_fields and last is scene.trail[-1] else None
    reviewed = not asks and risk.echoes_inputs(scene.view.snapshot, scene.bindings, placed(scene.trail))
    onward = onward or (sends and reviewed and bool(_COMMITS.fullmatch(node.name)))
    if not (risk.is_button(node) or onward):
        return _as_a_row(scene, node)
    relevance = scene.similarity.about(node.name, scene.goal)
    return NEXT_BUTTON + relevance if onward or (named_a_write and relevance > 0.3) else None
