"""Finds the one node that a target means, or says why there is not exactly one."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from corebank_agent.capability.schema import Anchor, GridAnchor, LabelAnchor, Rung, Target
from corebank_agent.errors import Stop
from corebank_agent.screen import layout
from corebank_agent.screen.grids import Grid, grids_with, is_header, keyed_rows, signed_text
from corebank_agent.screen.icons import has_marks
from corebank_agent.screen.menus import submenu
from corebank_agent.screen.pairs import Pairing
from corebank_agent.screen.sections import sections_around
from corebank_agent.screen.snapshot import CONTROLS, FIELDS, PART, Frame, Node, Snapshot
from corebank_agent.screen.templates import CAPTURE, Bindings, escape, inputs_in, literal
from corebank_agent.screen.wording import describe_found, describe_target, describe_twins, listed


@dataclass(frozen=True)
class Resolved:
    node: Node
    rung: Rung


@dataclass(frozen=True)
class Search:
    """A search of some frames. With `aliased`, a name also matches its approved aliases."""

    frames: Sequence[Frame]
    bindings: Bindings
    labels: Collection[str] = ()
    aliased: bool = True

    @classmethod
    def of(cls, frame: str, snapshot: Snapshot, bindings: Bindings, labels: Collection[str] = ()) -> Search:
        return cls(snapshot.scope(frame)[0], bindings, labels)

    def names(self, template: str) -> list[str]:
        return [template, *self.bindings.others(template)] if self.aliased else [template]

    def texts(self, template: str) -> list[Node]:
        """Every node whose whole name matches."""
        found: list[Node] = []
        for name in self.names(template):
            text = self.bindings.exact_text(name)
            for frame in self.frames:
                named = (node for node in frame.nodes if node.name and self.bindings.matches(name, node.name))
                found += named if text is None else frame.named(text)
        return found

    def matches(self, template: str, text: str) -> bool:
        return any(self.bindings.matches(name, text) for name in self.names(template))

    def slots(self, anchor: Anchor) -> list[Node]:
        """The places that an anchor points to."""
        if isinstance(anchor, GridAnchor):
            return list(dict.fromkeys(self._grid_slots(anchor)))
        pairings = {frame: Pairing(frame, self.labels) for frame in self.frames}
        labels = dict.fromkeys(
            layout.label_box(node) for node in self.texts(anchor.text) if node.role not in FIELDS
        )
        values = {label: pairings[label.frame].values(label, anchor.relation) for label in labels}
        # In a row of buttons, none is the label of the next.
        values = {
            label: found
            for label, found in values.items()
            if not (found and all(_is_a_button(each) for each in (label, *found)))
        } or values
        # A duplicate label in the same style makes the target ambiguous, even if it has no clear value.
        looks = {(label.frame, label.look) for label, found in values.items() if found}
        twins = [
            label
            for label, found in values.items()
            if not found and (label.frame, label.look) in looks and not is_header(label)
        ]
        return list(dict.fromkeys([*(slot for found in values.values() for slot in found), *twins]))

    def text_in(self, slot: Node, anchor: Anchor) -> str:
        """The text of a slot at that anchor, with any sign that stands in a cell of its own."""
        header = anchor.column if isinstance(anchor, GridAnchor) else anchor.text
        over = (
            grid
            for grid, cell in (grids_with(slot.frame, self.headers(header)) if header else ())
            if grid.table is slot.parent and grid.top < slot.row and grid.header_over(slot) is cell
        )
        return signed_text(slot, next(over, None) if layout.is_figure(slot) else None)

    def _grid_slots(self, anchor: GridAnchor) -> Iterator[Node]:
        if anchor.key_column is None:
            for key in self.texts(anchor.key):
                if key.role not in FIELDS:
                    boxes = (each for each in key.outward() if not each.has(PART))
                    box = next((each for each in boxes if len(layout.row_of(each)) > 1), key)
                    yield from layout.row_of(box)
            return
        for grid, header in self.grids(anchor.key_column):
            rows = self.rows(grid, header, anchor.key)
            if anchor.column != anchor.key_column:
                rows += [each for row in rows for each in grid.under(row, header)]
            for row in rows:
                if anchor.column is None:
                    yield from grid.cells(row)
                else:
                    cells = (grid.cell(row, each) for each in grid.find(self.headers(anchor.column)))
                    yield from filter(None, cells)

    def headers(self, header: str) -> list[str]:
        return [literal(name) or name for name in self.names(header)]

    def grids(self, header: str) -> list[tuple[Grid, Node]]:
        return [each for frame in self.frames for each in grids_with(frame, self.headers(header))]

    def rows(self, grid: Grid, header: Node, key: str) -> list[int]:
        return [row for name in self.names(key) for row in keyed_rows(grid, header, name, self.bindings)]

    def anchored(self, target: Target) -> list[Node]:
        """The nodes of the target's role at its anchor."""
        anchor = target.anchor
        if anchor is None:
            return []
        if target.role == "cell":
            return self.slots(anchor)
        if isinstance(anchor, GridAnchor):
            return [node for slot in self.slots(anchor) for node in slot.find(target.role)]
        if target.role in FIELDS:
            labelled = ((node, layout.label_of(node)) for node in self.of_role(target.role))
            texts = {node: layout.slot_text(label[1]) for node, label in labelled if label}
            found = [node for node, text in texts.items() if self.matches(anchor.text, text)]
            # Saved rows may stand, as text, between a list's header and its blank row.
            return found or (self._first_under(anchor, target.role) if target.blank else [])
        if anchor.relation == "row_of":
            labels = {layout.whole_box(node) for node in self.texts(anchor.text)}
            return [node for node in self.of_role(target.role) if labels.intersection(row_before(node))]
        if target.name is None or target.name.match != "exact":
            return []
        # What is `below` a control is the menu that it unfolds.
        name, menu = escape(target.name.value), chain.from_iterable(map(submenu, self.texts(anchor.text)))
        return [node for node in menu if node.role == target.role and self.matches(name, node.name)]

    def _first_under(self, anchor: LabelAnchor, role: str) -> list[Node]:
        found: list[Node] = []
        for head in dict.fromkeys(map(layout.label_box, self.texts(anchor.text))):
            rows = layout.rows_around(head)
            cells = (rows.at(row, head.col) for row in range(head.row + 1, len(rows.rows)))
            fields = (list(cell.find(role)) for cell in cells if cell and cell.colspan == head.colspan)
            found += next(filter(None, fields), []) if anchor.relation == "below" and rows.is_table else []
        return found

    def of_role(self, role: str) -> Iterator[Node]:
        return (node for frame in self.frames for node in frame.nodes if node.role == role)

    def by_name(self, target: Target, exact: bool) -> list[Node]:
        if target.icon:
            pool = self.anchored(target) if target.anchor else self.of_role(target.role)
            return [node for node in pool if has_marks(node, target.icon)]
        if target.name is None:
            return []
        template = target.name.value if target.name.match == "template" else escape(target.name.value)
        if target.role == "text":
            # A link may hold a value too, as in "closed: 3". It counts only where no plain text does.
            found = self.texts(template)
            links = [node for node in found if node.role == "link" and CAPTURE in inputs_in(template)]
            return innermost([node for node in found if node.role not in CONTROLS]) or links
        # A row's key is part of what the target means, so it holds at every rung.
        pool = self.anchored(target) if isinstance(target.anchor, GridAnchor) else self.of_role(target.role)
        if target.role == "button" and not exact:
            # Capabilities from before drawn combo boxes were fields click one as a button, by its face.
            faces = [each for each in self.of_role("combobox") if each.extra.get("face")]
            named = [node for node in pool if self.matches(template, layout.name_of(node))]
            return named or [node for node in faces if self.matches(template, node.extra["face"])]
        if exact and target.name.match == "exact":
            return [node for node in pool if layout.name_of(node) == target.name.value]
        return [node for node in pool if self.matches(template, layout.name_of(node))]

    def by_anchor(self, target: Target) -> list[Node]:
        # A button's or link's name says what it does, so its position alone must not identify it.
        return [] if target.icon or (target.name and target.role not in FIELDS) else self.anchored(target)

    def contained(self, nodes: list[Node], container: str | None, anchor: Anchor | None = None) -> list[Node]:
        """Keep the nodes in that section, preferring those that are in no subsection of it."""
        if container is None:
            return nodes
        titles = frozenset(node for node in self.texts(container) if _stands_alone(node))
        depths = {}
        for node in nodes:
            around = sections_around(node, titles)
            if around and isinstance(anchor, LabelAnchor) and self.matches(anchor.text, around[0]):
                around = around[1:] or around  # a bold label above its value is not a section of its own
            depth = next((n for n, name in enumerate(around) if self.matches(container, name)), None)
            if depth is not None:
                depths[node] = depth
        nearest = [node for node, depth in depths.items() if depth == 0]
        # Among lines, a bold value looks like a subtitle, so only a table or a box separates duplicates.
        lines = {node.parent for node in nearest if node.parent and node.parent.role != "table"}
        return [node for node, depth in depths.items() if depth == 0 or node.parent in lines or not nearest]


def _is_a_button(slot: Node) -> bool:
    return any(each.name == layout.slot_text(slot) for each in slot.find("button"))


def _stands_alone(node: Node) -> bool:
    box = layout.whole_box(node)
    return node.role not in CONTROLS and not node.has(PART) and len(layout.slots_in_row(box)) <= 1


def innermost(nodes: list[Node]) -> list[Node]:
    """Drop each node that contains another of the nodes."""
    outer = {box for node in nodes for box in node.outward() if box is not node}
    return [node for node in dict.fromkeys(nodes) if node not in outer]


def row_before(node: Node) -> Iterator[Node]:
    """What stands to the left of a node: in its line, then in the row of the cell around it."""
    for box in node.outward():
        cells = layout.row_of(box)
        yield from (cell for cell in reversed(cells) if cell.col < box.col)
        if box.role == "cell":
            return


Finder = Callable[[Search, Target], list[Node]]
LADDER: tuple[tuple[Rung, Finder], ...] = (
    ("semantic_exact", lambda search, target: search.by_name(target, exact=True)),
    ("semantic_normalized", lambda search, target: search.by_name(target, exact=False)),
    ("structural_anchor", Search.by_anchor),
)


def candidates(
    target: Target, snapshot: Snapshot, bindings: Bindings, labels: Collection[str]
) -> tuple[list[Node], Rung]:
    """The nodes found by the first rung that finds any, narrowed by the container and the anchor."""
    frames, recorded_frame = snapshot.scope(target.scope.frame)
    for aliased in (False, True) if bindings.aliases else (False,):
        search = Search(frames, bindings, labels, aliased)
        for rung, find in LADDER:
            found = search.contained(find(search, target), target.scope.container, target.anchor)
            if len(found) > 1 and target.anchor:
                anchored = set(search.anchored(target))
                found = [node for node in found if node in anchored] or found
            if found:
                used: Rung = "other_frame" if not recorded_frame else "alias" if aliased else rung
                return _without_repeats(found), used
    return [], "semantic_exact"


def _without_repeats(found: list[Node]) -> list[Node]:
    """Links of one name to one address, such as a pager above and below a list, are one target."""
    same = len({(node.frame, node.name, node.page) for node in found}) == 1
    return found[:1] if same and found[0].page else found


def behind_a_dialog(frames: Sequence[Frame], snapshot: Snapshot) -> Stop | None:
    """A dialog that nobody expected may be saying that what shows behind it is wrong."""
    if not (frames and all(each.blocked for each in frames)):
        return None
    front = [each for each in snapshot.frames if not each.blocked]
    said = listed(node.name for frame in front for node in frame.nodes if node.role == "text" and node.name)
    found = f"the dialog {listed(each.title for each in front)}{f', which says {said}' if said else ''}"
    return Stop("unexpected_screen", f'no dialog in front of the window "{frames[0].title}"', found)


def resolve(target: Target, snapshot: Snapshot, bindings: Bindings, labels: Collection[str] = ()) -> Resolved:
    found, rung = candidates(target, snapshot, bindings, labels)
    if len(found) == 1:
        if stop := behind_a_dialog([found[0].frame], snapshot):
            raise stop
        return Resolved(found[0], rung)
    wanted = f"one {describe_target(target, bindings)}"
    if found:
        raise Stop("target_ambiguous", wanted, describe_twins(found))
    raise Stop("target_not_found", wanted, describe_found(target, snapshot, bindings))
