"""Which text labels which value, and under which title it stands."""

from __future__ import annotations

from collections.abc import Container, Iterator
from functools import cached_property

from corebank_agent.screen.snapshot import CHECKED, CONTROLS, FIELDS, HEADER, PART, STRONG, Frame, Node
from corebank_agent.screen.templates import normalize

LONGEST_LABEL = 80


class Rows:
    """The children of one node, by row and column."""

    def __init__(self, parent: Node) -> None:
        self.is_table = parent.role == "table"
        self.rows: list[list[Node]] = []
        for child in parent.children:
            while len(self.rows) < child.row + child.rowspan:
                self.rows.append([])
            for row in range(child.row, child.row + child.rowspan):
                self.rows[row].append(child)
        if any(child.rowspan > 1 for child in parent.children):
            for cells in self.rows:
                cells.sort(key=lambda cell: cell.col)

    def at(self, row: int, col: int) -> Node | None:
        if 0 <= row < len(self.rows):
            for cell in self.rows[row]:
                if cell.col <= col < cell.col + cell.colspan:
                    return cell
        return None

    @cached_property
    def _used_columns(self) -> set[tuple[int, int]]:
        return {
            (self._shape(row), cell.col)
            for row, cells in enumerate(self.rows)
            for cell in cells
            if len(cells) > 1 and not is_blank(cell) and not _is_separator(cell)
        }

    def _shape(self, row: int) -> int:
        return 0 if self.is_table else len(self.rows[row])

    def is_spacer(self, cell: Node) -> bool:
        """A column that is blank in every row, or a lone colon or currency sign."""
        if _is_separator(cell):
            return True
        return is_blank(cell) and (self._shape(cell.row), cell.col) not in self._used_columns

    def slots(self, row: int) -> list[Node]:
        return (
            [cell for cell in self.rows[row] if not self.is_spacer(cell)] if 0 <= row < len(self.rows) else []
        )


def rows_of(parent: Node) -> Rows:
    memo = parent.frame.memo
    if ("rows", parent.index) not in memo:
        memo["rows", parent.index] = Rows(parent)
    rows: Rows = memo["rows", parent.index]
    return rows


def rows_around(node: Node) -> Rows:
    assert node.parent is not None
    return rows_of(node.parent)


def is_blank(node: Node) -> bool:
    return not node.name and node.role not in CONTROLS and all(map(is_blank, node.children))


def _is_separator(node: Node) -> bool:
    return node.name in (":", "*", "$", "€", "£", "|") and not holds_field(node)


def holds_field(node: Node) -> bool:
    return any(each.role in FIELDS for each in node.within())


def beside(node: Node, step: int = 1) -> Node | None:
    """The next slot in the row, past any spacer. `step` -1 looks to the left."""
    rows = rows_around(node)
    cells = rows.rows[node.row]
    rest = cells[cells.index(node) + 1 :] if step > 0 else reversed(cells[: cells.index(node)])
    return next((cell for cell in rest if not rows.is_spacer(cell)), None)


def stacked(node: Node, step: int = 1) -> Node | None:
    """The slot under this one, if the two rows are laid out alike. `step` -1 looks up."""
    rows = rows_around(node)
    row = node.row + (node.rowspan if step > 0 else -1)
    other = rows.at(row, node.col)
    if other is None or other.col != node.col:
        return None
    if not rows.is_table and len(rows.rows[row]) != len(rows.rows[node.row]):
        return other if node.col == 0 and holds_field(other if step > 0 else node) else None
    return (
        other
        if holds_field(node) or holds_field(other) or len(rows.rows[row]) == len(rows.rows[node.row])
        else None
    )


def whole_box(node: Node) -> Node:
    """The outermost node that holds this one and nothing else, such as the cell around a link."""
    while node.parent and node.parent.index >= 0 and not node.has(PART):
        if any(
            other is not node and not is_blank(other) and not _is_separator(other)
            for other in node.parent.children
        ):
            break
        node = node.parent
    return node


def holder(slot: Node) -> Node | None:
    """The node that has a slot's value: its one field, else its text. None if it holds several values."""
    fields = [each for each in slot.within() if each.role in FIELDS]
    if fields:
        if all(each.role == "radio" for each in fields) and len(fields) > 1:
            return next((each for each in fields if each.has(CHECKED)), None)
        return fields[0] if len(fields) == 1 else None
    if slot.name and slot.role != "table":
        return slot
    filled = [child for child in slot.children if not is_blank(child)]
    return slot if not filled else holder(filled[0]) if len(filled) == 1 else None


def text_of(node: Node) -> str:
    """A node's value as a person reads it."""
    if node.role == "radio" and node.has(CHECKED):
        return name_of(node)
    if node.role in ("checkbox", "radio"):
        return "true" if node.has(CHECKED) else "false"
    return " ".join(node.value.split()) if node.role in FIELDS else node.name


def slot_text(slot: Node) -> str:
    found = holder(slot)
    return text_of(found) if found else ""


def can_label(node: Node) -> bool:
    text = slot_text(node)
    return (
        0 < len(text) <= LONGEST_LABEL
        and any(character.isalpha() for character in text)
        and not any(
            each.role in FIELDS or (each.role == "button" and "form" in each.extra) for each in node.within()
        )
    )


def is_label(slot: Node, like: Node, known: Container[str]) -> bool:
    """Whether `slot`, found where the label `like` should have its value, is itself a label."""
    if not can_label(slot):
        return False
    text = slot_text(slot)
    if text.endswith(":") or normalize(text) in known or (slot.has(HEADER) and like.has(HEADER)):
        return True
    # Styled like the label, and followed by something that is styled otherwise.
    after = beside(slot) or (stacked(slot) if len(rows_around(slot).rows[slot.row]) == 1 else None)
    return (
        slot.look == like.look != 0 and after is not None and after.look != slot.look and not is_blank(after)
    )


def label_of(field: Node) -> tuple[str, Node] | None:
    """Whether a field is in the `row_of` its label or `below` it, and the label."""
    memo = field.frame.memo
    if ("label", field.index) not in memo:
        memo["label", field.index] = next(_labels(field), None)
    label: tuple[str, Node] | None = memo["label", field.index]
    return label


def _labels(field: Node) -> Iterator[tuple[str, Node]]:
    for box in field.outward():
        left, up = beside(box, -1), stacked(box, -1)
        if (field.role in ("checkbox", "radio") and box is whole_box(field)) or (
            box is field and field.role in ("checkbox", "radio")
        ):
            right = beside(box)
            leads = not rows_around(box).slots(box.row) or holds_field(rows_around(box).slots(box.row)[0])
            if right and can_label(right) and (leads or box is field):
                yield "row_of", right
        if up and can_label(up) and _heads_a_column(up):
            yield "below", up
        if left and can_label(left):
            yield "row_of", left
        if up and can_label(up) and not _labels_its_neighbour(up):
            yield "below", up
        if left and holds_field(left) and box.role != "cell":
            continue  # the second field of a cell, such as a range's end, shares the cell's label
        if (
            box.parent
            and box.parent.role == "table"
            and next(each for each in box.parent.within() if each.role in FIELDS) is not field
        ):
            return


def _heads_a_column(node: Node) -> bool:
    slots = rows_around(node).slots(node.row)
    return len(slots) > 1 and all(can_label(slot) and slot.has(STRONG) for slot in slots)


def _labels_its_neighbour(node: Node) -> bool:
    right, left = beside(node), beside(node, -1)
    return bool((right and holds_field(right)) or (left and left.look != node.look and can_label(left)))


def name_of(node: Node) -> str:
    """A control's own name or, for a field that has none, its label's text."""
    if node.name or node.role not in FIELDS:
        return node.name
    label = label_of(node)
    return slot_text(label[1]) if label else ""


def is_title(node: Node) -> bool:
    if node.role == "heading":
        return bool(node.name)
    if node.role not in ("text", "cell") or node.has(PART) or not node.name or node.name.endswith(":"):
        return False
    if any(child.role == "heading" for child in node.children):
        return True
    alone = sum(not is_blank(cell) for cell in rows_around(node).rows[node.row]) == 1
    stands_out = (node.has(STRONG) and len(rows_around(node).rows[node.row]) == 1) or (
        node.colspan > 1 and node.col == 0
    )
    boxed_in = node.parent is not None and node.parent.role == "cell" and len(node.parent.children) == 1
    return alone and stands_out and not boxed_in and len(node.name) <= LONGEST_LABEL and not holds_field(node)


def titles(frame: Frame) -> list[Node]:
    if "titles" not in frame.memo:
        standing_out = (
            node for node in frame.nodes if node.flags & STRONG or node.colspan > 1 or node.role == "heading"
        )
        frame.memo["titles"] = [node for node in standing_out if is_title(node)]
    found: list[Node] = frame.memo["titles"]
    return found


def _level(title: Node) -> int:
    return min((each.extra["level"] for each in title.within() if "level" in each.extra), default=8)


def sections(node: Node, also: Container[Node] = ()) -> list[str]:
    """The names of the sections around a node, the nearest first. `also` counts as titles too."""
    around = list(node.outward())
    names = [name for each in around for name in each.extra.get("regions", ())]
    level = 9
    before = node.frame.nodes[: node.index] if also else titles(node.frame)
    for title in reversed(before):
        if (
            title.index >= node.index
            or title in around
            or (also and title not in also and not is_title(title))
        ):
            continue
        if _level(title) < level and _governs(title, around):
            names.append(title.name)
            level = _level(title)
    return list(dict.fromkeys(names))


def _governs(title: Node, around: list[Node]) -> bool:
    """A title covers what follows it in its own box, and nothing in a neighbouring column."""
    box = whole_box(title)
    return box.parent is not None and (box.parent.index < 0 or box.parent in around)
