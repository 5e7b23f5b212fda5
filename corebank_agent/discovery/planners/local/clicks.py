"""Suggests links and buttons, by general rules about menus and lists."""

from __future__ import annotations

import re
from collections.abc import Iterator
from urllib.parse import urlsplit

from corebank_agent.discovery import risk
from corebank_agent.discovery.explore.options import Suggestion
from corebank_agent.discovery.moves import Move
from corebank_agent.discovery.planners.local.state import BACKWARD, LOOKUP_WORDS, SearchState, is_search_box
from corebank_agent.discovery.stemming import words
from corebank_agent.discovery.trail import Taken, has_written, placed
from corebank_agent.screen import describe, layout
from corebank_agent.screen.buttons import LOOKS_UP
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

# A control's score is the relevance of its name to the task, from 0 to 1, plus these amounts.
NEW, SEEN_BEFORE, CLICKED_BEFORE = 0.1, -0.15, -0.4
NAMES_THE_RECORD = 0.15
LOOKUP, SEARCHES, SEARCHES_THE_RIGHT_LIST = 0.15, 0.04, 0.3
INHERITED = 0.85  # the share of a menu's relevance that its "Search" or "List" takes over
HINTED = 1.0
OFF_TOPIC = -0.4  # help, settings, a form that adds something
ANOTHER_RECORD, NO_PROGRESS = -0.3, -0.7
AFTER_THE_SEARCH = -0.25  # a menu, once the input has been sent
EMPTY_FORM, GOES_ON = -0.6, 0.2
# A row that a search found is better than one in a list that happens to show the record today.
FOUND_ROW, ONLY_ROW, LISTED_ROW = 1.0, 0.9, 0.5
OPENS_THE_ROW, NOTHING_LEFT_TO_ENTER = 0.05, 0.25
HOVER_A_LINK, HOVER_A_BUTTON = -0.02, -0.1
WAIT = 0.7
CONFIRMS, NEXT_BUTTON = 1.5, 1.2
MAX_CLICKS, MAX_RANKED, MAX_EMBEDDED = 25, 2000, 400

_CRUMB_SEPARATORS = ("›", "»", ">", "→")
_COMMITS = re.compile(
    r"\W*(confirm|post|save|commit|execute|send|apply|approve|authori[sz]e)\W*", re.IGNORECASE
)
_COMMAND = re.compile(
    r"\W*((un)?lock|(un)?freeze|(un)?block|suspend|(de|re)?activate|waive|reissue|renew|mark|recalculate|"
    r"(close|reset|cancel) (?!window)\w+|(charge|write)[ -]off)\b",
    re.IGNORECASE,
)
_AGREES = re.compile(r"\b(agree|accept|dismiss|skip|later)\b", re.IGNORECASE)
_PARTS_OF_A_RECORD = words("summary overview information info general history more main menu")
_OFF_TOPIC = re.compile(
    r"\b(new|alter|register|export|download|preferences|settings|docs|about)\b", re.IGNORECASE
)


def clicks(state: SearchState) -> Iterator[Suggestion]:
    nodes = [node for node in state.view.snapshot.nodes() if _is_worth_a_click(node)][:MAX_RANKED]
    state.similarity.embed_all(node.name for node in nodes[:MAX_EMBEDDED])
    found = []
    for node in nodes:
        if (score := _score(state, node)) is None:
            continue
        name, hinted = f'"{node.name}"', state.hinted(node.name)
        if node.has(OPENS_ON_HOVER):
            hover = score + (HOVER_A_LINK if node.role == "link" else HOVER_A_BUTTON)
            found.append(Suggestion((state.move("hover", node),), hover, f"Hover over {name}", hinted))
        found.append(Suggestion((state.move("click", node),), score, f"Click the {node.role} {name}", hinted))
    yield from sorted(found, key=lambda each: -each.score)[:MAX_CLICKS]
    if _is_only_text(state):
        yield Suggestion((Move(do="wait"),), WAIT, "Wait for the screen to change")


def _is_only_text(state: SearchState) -> bool:
    """A new page with nothing to use or read may be one that says "please wait"."""
    fresh = [frame for frame in state.view.snapshot.frames if state.is_fresh(frame)]
    usable = (places(each) or grids(each) or any(n.role in CONTROLS for n in each.nodes) for each in fresh)
    return bool(placed(state.trail) and fresh) and not any(usable)


def option_score(state: SearchState, name: str) -> float:
    """The score of a menu entry that is chosen by typing its number."""
    return NEW + _name_relevance(state, name) + _lookup_score(name) + HINTED * state.hinted(name)


def _lookup_score(name: str) -> float:
    return LOOKUP if words(name) & LOOKUP_WORDS else 0.0


def _is_worth_a_click(node: Node) -> bool:
    usable = node.role in ("link", "button") and node.name and not node.has(DISABLED)
    return bool(usable) and not risk.signs_off(node)


def _leaves_the_site(node: Node) -> bool:
    to = urlsplit(node.extra.get("href", ""))
    return to.scheme in ("mailto", "tel") or (
        to.scheme in ("http", "https") and to.hostname != urlsplit(node.frame.url).hostname
    )


def _score(state: SearchState, node: Node) -> float | None:
    writing = state.task.writes and not state.unplaced
    opens = risk.opens_the_form(node, state.task, state.trail)
    may_write = risk.looks_like_write(node, state.task) or risk.may_save(node, (), state.task)
    if may_write and not (writing or opens):
        return None
    if risk.looks_like_write(node, state.task) and state.lacks_removal(node):
        return None
    if has_written(state.trail):
        return _score_after_submit(state, node)
    if writing and _was_asked_first(state):
        agrees = risk.goes_on(node) or may_write
        return CONFIRMS if agrees and state.is_new(node) and not BACKWARD.search(node.name) else None
    if writing and risk.is_button(node) and not (state.is_new(node) or state.is_fresh(node.frame)):
        return None
    if not (writing or opens or state.hinted(node.name)) and _has_unknown_effect(state, node):
        return None
    if _acts_on_its_row(state, node):
        return None
    hint = HINTED if state.hinted(node.name) else 0.0
    if (row := _row_score(state, node)) is not None:
        return row + hint
    return _relevance(state, node) + _context_score(state, node) + state.route_bonus(state, node) + hint


def _was_asked_first(state: SearchState) -> bool:
    """Whether the form's own button was just pressed with every input given, and sent nothing."""
    last = state.trail[-1] if state.trail else None
    if last is None or last.node is None or last.step.sends or last.step.loads:
        return False
    return last.node.has(SUBMIT) and last.node.extra.get("method") == "post"


def _has_unknown_effect(state: SearchState, node: Node) -> bool:
    """A button that posts, or a link named like a command, is never clicked just to see what it does."""
    known = state.expected_words | _PARTS_OF_A_RECORD
    if words(node.name) <= known or LOOKS_UP.match(node.name) or state.holds_input(node.name):
        return False
    if not (node.has(SUBMIT) and node.extra.get("method") == "post"):
        return _COMMAND.match(node.name) is not None
    # "OK" on the way to the task dismisses a notice. Behind an unrelated menu entry, it may start a job.
    came_by = state.route[-1].node if state.route else None
    on_the_way = came_by is None or risk.is_button(came_by) or bool(words(came_by.name) & known)
    return not (on_the_way and (risk.goes_on(node) or _AGREES.search(node.name)))


def _acts_on_its_row(state: SearchState, node: Node) -> bool:
    """A link that a list repeats in each row acts on that record, perhaps without asking first.

    It is followed only if the task asks for it, or if nothing else in the row opens the record.
    """
    box = describe.row_box(node)
    if box is None or node.role != "link" or state.holds_input(node.name) or state.hinted(node.name):
        return False
    row = [each for cell in layout.row_of(box) for each in cell.within()]
    links = [each for each in row if each.role == "link" and each is not node]
    opened = any(any(map(str.isdigit, each.name)) or state.holds_input(each.name) for each in links)
    listed = len(node.frame.named(node.name)) > 2 or grid_around(box) is not None
    return opened and listed and not words(node.name) <= state.expected_words


def _row_score(state: SearchState, node: Node) -> float | None:
    """The score of a control that opens the record that was asked for."""
    searched, named = bool(placed(state.trail)), state.holds_input(node.name)
    if not (state.is_new(node) or (searched and state.is_fresh(node.frame))):
        return None
    away = _leads_back(state, node) or _leaves_the_site(node) or _is_breadcrumb(node)
    if away or BACKWARD.fullmatch(node.name) or node.name == "?":
        return None
    if not named and _repeats_its_row(state, node):
        return 0.0
    if named or any(describe.grid_anchors(node, state.bindings, by_input=True)):
        score = FOUND_ROW if searched else LISTED_ROW
    elif searched and not state.left_the_record and _records_around(node) == 1:
        score = ONLY_ROW
    else:
        return None
    score += NOTHING_LEFT_TO_ENTER * (not state.unplaced and not state.task.writes)
    leads_in = named or words(node.name) & LOOKUP_WORDS
    aside = not state.task.writes and risk.suggests_write(node.name) and not named
    return score + OPENS_THE_ROW * (bool(leads_in) + state.relevance(node.name) - 2 * aside)


def _repeats_its_row(state: SearchState, node: Node) -> bool:
    """In a row that is clickable as a whole, only the cell that shows the input needs to be tried."""
    box = describe.row_box(node)
    if box is None or not node.has(GUESSED_ROLE) or layout.is_offer(node):
        return False
    cells = layout.row_of(box)
    return any(each.has(GUESSED_ROLE) and state.holds_input(each.name) for c in cells for each in c.children)


def _is_breadcrumb(node: Node) -> bool:
    return any(
        each.role == "text" and each.name.startswith(_CRUMB_SEPARATORS) for each in layout.row_of(node)
    )


def _records_around(node: Node) -> int:
    box = describe.row_box(node)
    grid = box and grid_around(box)
    records = grid.records() if grid else []
    return len(records) if box and box.row in records else 0


def _name_relevance(state: SearchState, name: str) -> float:
    names_the_record = bool((words(name) - LOOKUP_WORDS) & state.record_words)
    return state.relevance(name) + NAMES_THE_RECORD * names_the_record


def _relevance(state: SearchState, node: Node) -> float:
    """A name such as "Search" says little, so the text beside it and the menu above it count too."""
    if not words(node.name) or not words(node.name) <= LOOKUP_WORDS:
        return _name_relevance(state, node.name) + _lookup_score(node.name)
    beside = [each.name for step in (-1, 1) if (each := layout.beside(node, step)) and each.name]
    borrowed = [_name_relevance(state, name) for name in beside if not words(name) <= LOOKUP_WORDS]
    if state.is_new(node):
        above = [*(taken.node for taken in state.route[-2:]), *layout.titles(node.frame)[:1]]
        borrowed += [INHERITED * _name_relevance(state, each.name) for each in above if each]
    # "Search" shares a word with many goals, which says nothing of where it leads.
    searches = 0.0
    if LOOKS_UP.search(node.name) and not _has_a_search_box(node):
        listed = state.is_new(node) and not placed(state.trail) and state.lists_an_input
        searches = SEARCHES_THE_RIGHT_LIST if listed else SEARCHES
    return LOOKUP + searches + max([state.relevance(node.name) / 2, *borrowed])


def _has_a_search_box(link: Node) -> bool:
    """A link to a search is no use beside a box that already does it."""
    boxes = (node for node in link.frame.nodes if node.role == "textbox" and "form" in node.extra)
    return link.role == "link" and any(map(is_search_box, boxes))


def _context_score(state: SearchState, node: Node) -> float:
    """What a control's position and kind add to its score."""
    # A site's menu leads away from the record. A window's menus and tabs act on it.
    stays = state.is_new(node) or (state.is_desktop and bool(placed(state.trail)))
    score = NEW if stays or not state.route else SEEN_BEFORE
    if not stays and placed(state.trail) and not risk.is_button(node):
        score += AFTER_THE_SEARCH
    if not state.is_new(node) and any(taken.node and taken.node.name == node.name for taken in state.route):
        score += CLICKED_BEFORE
    aside = not state.task.writes and (risk.suggests_write(node.name) or _OFF_TOPIC.search(node.name))
    if aside or BACKWARD.search(node.name) or _leaves_the_site(node):
        score += OFF_TOPIC
    # A menu may be laid out as a table too, so a name in the task's own words is not another record.
    if _records_around(node) > 1 and not words(node.name) <= words(state.topic):
        score += ANOTHER_RECORD
    cell = next((box for box in node.outward() if box.role == "cell"), None)
    sorts_a_list = cell is not None and cell.has(HEADER) and is_header(cell)
    if sorts_a_list or _leads_back(state, node):
        score += NO_PROGRESS
    if risk.is_button(node) and "form" in node.extra:
        has_fields = any(each.role == "textbox" for each in risk.form_of(node))
        if has_fields and (not placed(state.trail) or not state.is_new(node)):
            score += EMPTY_FORM
        elif risk.goes_on(node):
            score += GOES_ON
    return score


def _leads_back(state: SearchState, node: Node) -> bool:
    """Whether the control leads to a screen that the trail has already passed."""
    passed = {node.frame.url, *(frame.url for taken in state.trail for frame in taken.before.frames)}
    entered = (taken.value for taken in state.trail if not taken.planned.inputs)
    return node.extra.get("href") in passed or node.name in entered


def _box_labels(button: Node) -> list[str]:
    """The labels of the boxes that a button, or a link that acts as one, may send."""
    nodes = risk.form_of(button) or button.frame.nodes
    return [layout.name_of(each) for each in nodes if each.role == "textbox" and not each.has(READONLY)]


def _came_since(write: Taken, node: Node) -> bool:
    earlier = (each for each in write.before.frames if each.document == node.frame.document)
    return not any(each.named(node.name) for each in earlier)


def _score_after_submit(state: SearchState, node: Node) -> float | None:
    """After a step that may have been the write, only the next button of a review screen is offered."""
    last = next(taken for taken in reversed(state.trail) if taken.step.risk == "irreversible")
    named_a_write = risk.looks_like_write(node, state.task)
    asks = _box_labels(node)
    same_button = last.node is not None and node.name == last.node.name
    same_form = last.node and same_button and (named_a_write or (asks and asks == _box_labels(last.node)))
    if (
        not state.is_fresh(node.frame)
        or BACKWARD.search(node.name)
        or same_form
        or state.removes_unasked(node)
    ):
        return None
    # A window keeps its buttons when a record comes. Of those, only the one that saves its file goes on.
    if state.is_desktop and not _came_since(last, node) and words(node.name) != words("save"):
        return None
    if risk.goes_on(node) and not _COMMITS.match(node.name) and risk.says_done(last):
        return None
    sends = risk.is_button(node) or (risk.runs_a_script(node) and state.is_new(node))
    onward = sends and risk.goes_on(node)
    if last.node is not None and risk.looks_like_write(last.node, state.task):
        has_fields = any(each.role == "textbox" for each in node.frame.nodes)
        # A dialog that asks first lies over the form, which has sent nothing yet.
        in_a_dialog = state.is_new(node) and not (last.step.sends or last.step.loads or state.is_desktop)
        return CONFIRMS if onward and (in_a_dialog or not has_fields) and last is state.trail[-1] else None
    reviewed = not asks and risk.echoes_inputs(state.view.snapshot, state.bindings, placed(state.trail))
    onward = onward or (sends and reviewed and bool(_COMMITS.fullmatch(node.name)))
    if not (risk.is_button(node) or onward):
        return _row_score(state, node)
    relevance = state.similarity.relevance(node.name, state.task.goal)
    return NEXT_BUTTON + relevance if onward or (named_a_write and relevance > 0.3) else None
