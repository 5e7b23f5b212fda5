"""Whether a snapshot is the screen that a step expects, and shows the record that was asked for."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from corebank_agent.capability.schema import (
    Check,
    NoRowCheck,
    Screen,
    StatusCheck,
    TextCheck,
    TitleCheck,
    ValueCheck,
)
from corebank_agent.capability.words import anchor_in_words
from corebank_agent.errors import Stop
from corebank_agent.screen import layout
from corebank_agent.screen.grids import Grid
from corebank_agent.screen.joined_lines import with_lines_joined
from corebank_agent.screen.places import places
from corebank_agent.screen.resolver import Search, behind_a_dialog, innermost
from corebank_agent.screen.snapshot import CONTROLS, FIELDS, Frame, Node, Snapshot
from corebank_agent.screen.templates import Bindings, inputs_in, literal, normalize
from corebank_agent.screen.wording import describe_frames, listed


def labels_of(screen: Screen | None, bindings: Bindings) -> frozenset[str]:
    labels = screen.labels if screen else []
    return frozenset(normalize(name) for label in labels for name in (label, *bindings.others(label)))


def is_prose(node: Node) -> bool:
    """Whether a node is plain text. Links do not count, since a menu names every screen."""
    return node.role in ("text", "heading", "cell") and not any(
        each.role in FIELDS
        or (each.role in ("link", "button") and each.name == node.name and node.role != "heading")
        for each in node.within()
    )


def prose_in(*frames: Frame) -> list[Node]:
    return [node for frame in frames for node in frame.nodes if node.name and is_prose(node)]


def inputs_of(*checks: Check) -> set[str]:
    return {name for check in checks for name in inputs_in(template_in(check))}


def shown_at(check: ValueCheck, search: Search) -> list[str]:
    slots = search.contained(search.slots(check.at), check.container, check.at)
    return [search.text_in(slot, check.at) for slot in slots]


def holds(check: Check, snapshot: Snapshot, bindings: Bindings, labels: Collection[str] = ()) -> bool:
    search = Search.of(check.frame, snapshot, bindings, labels)
    frames = search.frames
    match check:
        case TextCheck(text=template):
            whole = any(map(is_prose, search.texts(template)))
            if not whole and not any(search.matches(template, line) for line in _split_lines(frames)):
                return False
            rivals = prose_in(*frames) if inputs_in(template) and template[0] not in "*{" else []
            return not any(bindings.names_another(template, node.name) for node in rivals)
        case TitleCheck(title=template):
            return any(search.matches(template, frame.title) for frame in frames)
        case ValueCheck():
            shown = shown_at(check, search)
            return bool(shown) and all(search.matches(check.shows, text) for text in shown)
        case StatusCheck(status=status):
            return any(frame.status == status for frame in frames)
        case NoRowCheck():
            grids = search.grids(check.no_row)
            return bool(grids) and all(_lacks(grid, header, check.key, search) for grid, header in grids)


def passes(check: Check, snapshot: Snapshot, bindings: Bindings, labels: Collection[str] = ()) -> bool:
    """Like `holds`, but a check of an optional input that was left out always passes."""
    return not inputs_of(check) <= bindings.inputs.keys() or holds(check, snapshot, bindings, labels)


def _lacks(grid: Grid, header: Node, key: str | None, search: Search) -> bool:
    """Whether a grid certainly has no row with this key or, given no key, no rows."""
    if grid.misfits():
        return False
    if key:
        return not search.rows(grid, header, key)
    cells = (grid.cell(row, header) for row in grid.rows())
    return not grid.records() and not any(cell and layout.is_figure(cell) for cell in cells)


def _split_lines(frames: Sequence[Frame]) -> Iterator[str]:
    """The sentences that markup has cut into several texts."""
    for box in (box for frame in frames for box in frame.boxes if box.role != "table"):
        for cells in layout.rows_of(box).rows:
            # One link may be a word of a sentence. Several are a menu, or a trail of screens.
            roles = [cell.role for cell in cells if cell.role != "text"]
            own = "".join(cell.name for cell in cells if cell.role == "text")
            if len(cells) > 1 and (not roles or (roles == ["link"] and any(map(str.isalpha, own)))):
                yield " ".join(cell.name for cell in cells)


def _heads_the_page(link: Node) -> bool:
    """Whether a link acts as the heading: it comes first, is in no menu, and the page has no title."""
    frame = link.frame
    worded = [node for node in frame.nodes if node.name and not node.children]
    at = worded.index(link) if link in worded else -1
    if link.role != "link" or at < 0 or any(node.role != "link" for node in worded[:at]):
        return False
    beside = [node for node in worded[max(at - 1, 0) : at + 2] if node is not link]
    in_a_menu = any(node.role == "link" and node.look == link.look for node in beside)
    has_content = any(node.role in FIELDS for node in frame.nodes) or places(frame)
    return bool(has_content) and not in_a_menu and not layout.titles(frame)


def _in_its_place(check: Check, search: Search, snapshot: Snapshot) -> str:
    """Describe what the screen shows instead of what the check wants."""
    frames, bindings = search.frames, search.bindings
    if isinstance(check, ValueCheck) and (shown := shown_at(check, search)):
        return listed(shown) or "a blank"
    screen = describe_frames(frames)
    if isinstance(check, TitleCheck):
        titles = listed(frame.title for frame in frames)
        return f"{f'the page title {titles}' if titles else 'no page title'}, on {screen}"
    if not isinstance(check, TextCheck):
        return screen
    same = search.texts(check.text)
    if any(map(is_prose, same)):
        texts = (node.name for frame in frames for node in frame.nodes)
        others = (text for text in texts if bindings.names_another(check.text, text))
        return f"that text, but also {listed(others)}"
    if same:
        role = next((each.role for each in same if each.role in CONTROLS), "field")
        return f"those words only as the name of a {role}, not as a heading or a message, on {screen}"
    for node in filter(is_prose, Search(snapshot.frames, bindings, aliased=False).texts(check.text)):
        return f'that text only in frame "{node.frame.name}", while this frame has {screen}'
    longer = [node for node in prose_in(*frames) if bindings.matches(f"*{check.text}*", node.name)]
    if longer and literal(check.text):
        return f"those words only as a part of {listed(node.name for node in innermost(longer))}"
    return screen


def template_in(check: Check) -> str:
    """Every template of a check, as one text."""
    match check:
        case TextCheck():
            return check.text
        case TitleCheck():
            return check.title
        case ValueCheck():
            return f"{check.shows} {getattr(check.at, 'key', '')}"
        case NoRowCheck():
            return check.key or ""
        case StatusCheck():
            return ""


def describe_check(check: Check, bindings: Bindings) -> str:
    match check:
        case TextCheck():
            what = f'the text "{bindings.fill(check.text)}"'
        case TitleCheck():
            what = f'the page title "{bindings.fill(check.title)}"'
        case ValueCheck():
            what = f'"{bindings.fill(check.shows)}" {anchor_in_words(check.at, bindings.fill)}'
        case StatusCheck():
            what = f"HTTP {check.status}"
        case NoRowCheck():
            what = f'no {f"{bindings.fill(check.key)!r} " if check.key else ""}row under "{check.no_row}"'
    return f'{what} in frame "{check.frame}"'


def mismatch(screen: Screen, snapshot: Snapshot, bindings: Bindings) -> Stop | None:
    """Return why the snapshot does not match the screen, or None if it does."""
    labels = labels_of(screen, bindings)
    for checks, code in ((screen.shows, "unexpected_screen"), (screen.record, "wrong_record")):
        for check in checks:
            if passes(check, snapshot, bindings, labels):
                continue
            joined = with_lines_joined(snapshot, bindings)
            if joined is not snapshot and passes(check, joined, bindings, labels):
                continue
            search = Search.of(check.frame, snapshot, bindings, labels)
            # A heading may have become a link. After a write that does not count, since it shows either way.
            same = search.texts(check.text) if isinstance(check, TextCheck) else []
            if checks is screen.shows and not screen.seen_once and any(map(_heads_the_page, same)):
                continue
            return Stop(code, describe_check(check, bindings), _in_its_place(check, search, snapshot))
    named = {check.frame for check in (*screen.shows, *screen.record)}
    return behind_a_dialog([frame for frame in snapshot.frames if frame.name in named], snapshot)
