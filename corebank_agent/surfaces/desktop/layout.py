"""Lays a window's widgets out as a snapshot's nodes: in lines, by where they are drawn.

What is a label for what is left to `screen`, unless the program itself says so.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from corebank_agent.screen import snapshot as flag
from corebank_agent.screen.buttons import LOOKS_UP
from corebank_agent.surfaces.desktop.atspi import Ref, State
from corebank_agent.surfaces.desktop.geometry import Box
from corebank_agent.surfaces.desktop.widgets import BUTTONS, FIELDS, MENU_ITEMS, Rows, Widget, squeeze

MOST_LINES = 200  # of one text
_LABEL_AND_VALUE = re.compile(r"([^:\d]{1,40}:)(?:[ :]* |(?=[$€£(\d]))([^ :].*)")
_PLAIN_NUMBER = re.compile(r"-?\d+([.,](?!\d{3}$)\d+)?")
_TEXT, _LABEL, _FIELD, _BUTTON, _HEADER, _CELL, _ITEM, _TAB, _MENU = range(1, 10)  # how nodes look
_MANY = 100
_ROW_GESTURES = ["double_click"]


@dataclass
class _Piece:
    widget: Widget
    role: str
    name: str = ""
    value: str = ""
    flags: int = 0
    look: int = 0
    extra: dict[str, Any] = field(default_factory=dict)


_Lines = list[list[_Piece]]


class Layout:
    """`widgets[n]` is the widget behind `nodes[n]`. `popups` are the menus and lists that lie over it."""

    def __init__(self, window: Widget, popups: Sequence[Widget] = ()) -> None:
        self.nodes: list[list[Any]] = []
        self.widgets: list[Widget] = []
        self._labels = {each.label for each in window.within() if each.label}
        self._laid_out: set[Ref] = set()
        self._menus: list[Widget] = []
        lines = self._arrange(window.children)
        for over in (self._menus, popups):
            for each in over:
                lines += self._arrange(each.children) if each.role in MENU_ITEMS else self._lines(each)
        _set_the_search_apart(lines)
        for row, line in enumerate(lines):
            for column, piece in enumerate(line):
                # A row of tabs, menus or buttons that all looked alike would pass for a table's header.
                piece.look += _MANY * column * (piece.look in (_TAB, _BUTTON) or piece.look >= _MENU)
                index = self._add(piece, -1, row, column)
                if piece.widget.rows and piece.role == "table":
                    self._add_cells(piece.widget.rows, index)

    def _add(self, piece: _Piece, parent: int, row: int, column: int) -> int:
        index, place = len(self.nodes), (parent, row, column, 1, 1)
        self.nodes.append(
            [piece.role, piece.name, piece.value, piece.flags, *place, piece.look, piece.extra or 0]
        )
        self.widgets.append(piece.widget)
        pair = piece.role == "text" and not piece.flags & flag.PART and _LABEL_AND_VALUE.fullmatch(piece.name)
        for n, part in enumerate(pair.groups() if pair else ()):
            self._add(_Piece(piece.widget, "text", part, flags=flag.PART), index, 0, n)
        return index

    def _add_cells(self, rows: Rows, table: int) -> None:
        for column, header in enumerate(rows.headers):
            self._add(
                _Piece(header, "cell", header.name, "", flag.HEADER | flag.STRONG, _HEADER), table, 0, column
            )
        for row, cells in enumerate(rows.cells, bool(rows.headers)):
            for column, cell in enumerate(cells):
                piece = _Piece(cell, "cell", cell.name, look=_CELL, extra={"takes": _ROW_GESTURES})
                index = self._add(piece, table, row, column)
                if cell.has(State.CHECKABLE, State.CHECKED) and not cell.name:
                    self._add(_Piece(cell, "checkbox", flags=_ticked(cell), look=_FIELD), index, 0, 0)
                elif cell.has(State.EXPANDABLE) and cell.name:
                    self._add(_item(cell, cell.name), index, 0, 0)

    def _arrange(self, widgets: Iterable[Widget]) -> _Lines:
        """Things of one line each share a line if they are level. Anything taller stands by itself."""
        blocks = [(each.box, lines) for each in widgets if (lines := self._lines(each))]
        level: list[list[tuple[Box, _Lines]]] = []
        tall = []
        for box, lines in sorted((each for each in blocks if each[0].is_placed), key=lambda b: b[0].height):
            if len(lines) > 1 or lines[0][0].role in ("table", "heading"):
                tall.append((box, lines))
            elif line := next((each for each in _from_the_top(level) if _are_level(each[0][0], box)), None):
                line.append((box, lines))
            else:
                level.append([(box, lines)])
        for line in level:
            line.sort(key=lambda each: each[0].x)
            corner = Box(line[0][0].x, min(box.y for box, _ in line))
            tall.append((corner, [[piece for _, lines in line for piece in lines[0]]]))
        placed = [
            line for _, lines in sorted(tall, key=lambda each: (each[0].y, each[0].x)) for line in lines
        ]
        # Where a toolkit does not say where something is, only what has a name of its own can be told apart.
        lost = (piece for box, lines in blocks if not box.is_placed for line in lines for piece in line)
        return placed + [
            [each] for each in lost if each.role == "table" or (each.name and each.role != "text")
        ]

    def _lines(self, widget: Widget) -> _Lines:
        if widget.ref in self._laid_out:
            return []  # an open menu can be in the tree twice
        self._laid_out.add(widget.ref)
        role, name = widget.role, squeeze(widget.name)
        if widget.rows:
            return _list_or_table(widget, widget.rows)
        if role in FIELDS:
            return self._field(widget)
        if role in MENU_ITEMS:
            return self._menu_item(widget, name)
        if role in BUTTONS:
            return [[_button(widget)]]
        if role == "tabs":
            tabs = [each for each in widget.children if each.role == "tab"]
            pages = [
                inner for each in widget.children for inner in (each.children if each in tabs else [each])
            ]
            return ([[*map(_tab, tabs)]] if tabs else []) + self._arrange(pages)
        if role in ("item", "cell", "label") and (listed := self._listed(widget)) is not None:
            return listed
        if role in ("label", "heading", "cell") or (role == "status bar" and not widget.children):
            return self._text(widget)
        if role == "status bar":
            return self._status_bar(widget, name)
        if role == "group" and name:
            title = _Piece(widget, "heading", name, "", flag.STRONG, _HEADER, {"level": _depth(widget)})
            rest = (each for each in widget.children if each.role != "label" or squeeze(each.name) != name)
            return [[title], *self._arrange(rest)]
        if role == "list":
            return [line for each in widget.children for line in self._lines(each)]
        return self._arrange(widget.children)

    def _status_bar(self, bar: Widget, message: str) -> _Lines:
        """It may draw its message itself, beside the parts that it holds."""
        parts = self._arrange(bar.children)
        is_a_part = message and any(piece.name == message for line in parts for piece in line)
        return parts if is_a_part else self._text(bar) + parts

    def _listed(self, widget: Widget) -> _Lines | None:
        """An entry of a list or a tree, with its branches. None if it is no entry, or holds controls."""
        parent = widget.parent
        is_entry = widget.role == "item" or (parent is not None and parent.role in ("list", "label"))
        if not is_entry or any(each.role in (*FIELDS, *BUTTONS) for each in widget.within()):
            return None
        if name := squeeze(widget.name):
            branches = [each for each in widget.children if squeeze(each.name) != name]
            return [[_item(widget, name)], *(line for each in branches for line in self._lines(each))]
        texts = [piece.name for line in self._arrange(widget.children) for piece in line]
        return [[_item(widget, squeeze(" ".join(texts)))]] if any(texts) else []

    def _text(self, widget: Widget) -> _Lines:
        # A program may name a label for what it is, such as "Balance", and not for what it shows.
        shown = widget.text if "Text" in widget.interfaces and "<" not in widget.text else widget.name
        texts = [*filter(None, map(squeeze, shown.splitlines()))][-MOST_LINES:] or [""]
        if widget.role == "heading":
            return [[_Piece(widget, "heading", " ".join(texts), "", flag.STRONG, _HEADER, {"level": 1})]]
        extra = {"live": True} if any(each.role == "status bar" for each in widget.outward()) else {}
        looks = [_LABEL if each in self._labels or each.endswith(":") else _TEXT for each in texts]
        return [
            [_Piece(widget, "text", each, look=n, extra=extra)] for each, n in zip(texts, looks, strict=True)
        ]

    def _field(self, widget: Widget) -> _Lines:
        """A combo box that can be typed in, or a spin box, is the text field in it."""
        inner = (
            each for each in widget.within() if each.role in ("field", "password") and each is not widget
        )
        box = next((each for each in inner if each.has(State.EDITABLE)), widget)
        if widget.role == "field" and "Text" in widget.interfaces:
            box = widget
        own = squeeze(widget.name)
        is_value = widget.role == "combobox" and (own in widget.options or own == squeeze(box.text))
        name = (widget.label or box.label or ("" if is_value else own)).strip(" :*")
        flags = _disabled(box) | flag.REQUIRED * box.has(State.REQUIRED)
        extra: dict[str, Any] = {"form": 0, "posts": True}
        if box.role == "combobox":
            return [
                [_Piece(box, "combobox", name, box.text, flags, _FIELD, extra | {"options": box.options})]
            ]
        fixed = box.has(State.READ_ONLY) or not (box.has(State.EDITABLE) or "Value" in box.interfaces)
        if box.has(State.MULTI_LINE) and box.role != "password":
            if fixed and not name:
                return self._text(box)
            extra["lines"] = True
        if "Value" in widget.interfaces and _PLAIN_NUMBER.fullmatch(box.text):
            # A spin box spells its number as the system does, which may not be how the program shows amounts.
            extra |= {"iso": True, "number": box.text.replace(",", ".")}
        flags |= flag.READONLY * fixed | flag.PASSWORD * (box.role == "password")
        return [[_Piece(box, "textbox", name, box.text, flags, _FIELD, extra)]]

    def _menu_item(self, widget: Widget, name: str) -> _Lines:
        if not name:
            return self._arrange(widget.children)
        self._menus.append(widget)
        look, flags = _MENU + sum(each.role in MENU_ITEMS for each in widget.outward()), _disabled(widget)
        if widget.role in ("check item", "radio item"):
            role = "checkbox" if widget.role == "check item" else "radio"
            return [[_Piece(widget, role, name, "", flags | _ticked(widget), look)]]
        # What only opens a menu is not taken for a button that may write.
        opens = widget.role == "menu" or (widget.parent is not None and widget.parent.role == "menu bar")
        extra: dict[str, Any] = {"expanded": bool(widget.children)} if opens else {}
        # Its menu tells an entry from the tool bar's button of the same name.
        if over := [squeeze(each.name) for each in widget.outward() if each.role in MENU_ITEMS and each.name][
            1:
        ]:
            extra["regions"] = over
        return [[_Piece(widget, "button", name, "", flags | flag.GUESSED_ROLE * opens, look, extra)]]


def _set_the_search_apart(lines: _Lines) -> None:
    """A window is one form, except that its first line of fields may be a search with a button of its own."""
    first, *others = [line for line in lines if any(each.look == _FIELD for each in line)] or [[]]
    own = [each for each in first if "form" in each.extra]
    if others and any(each.role == "button" and LOOKS_UP.match(each.name) for each in own):
        for each in own:
            each.extra = each.extra | {"form": 1}


def _from_the_top(lines: list[list[tuple[Box, _Lines]]]) -> list[list[tuple[Box, _Lines]]]:
    return sorted(lines, key=lambda line: line[0][0].y)


def _are_level(low: Box, high: Box) -> bool:
    return 2 * (min(low.bottom, high.bottom) - max(low.y, high.y)) >= low.height


def _list_or_table(widget: Widget, rows: Rows) -> _Lines:
    if (
        not rows.headers
        and all(len(cells) == 1 for cells in rows.cells)
        and rows.end - rows.first == rows.count
    ):
        return [[_item(cell, cell.name)] for (cell,) in rows.cells if cell.name]
    name = squeeze(widget.name)
    return [[_Piece(widget, "table", name, extra={"regions": [name]} if name else {})]]


def _item(widget: Widget, name: str) -> _Piece:
    extra: dict[str, Any] = {"takes": _ROW_GESTURES}
    if widget.has(State.EXPANDABLE):
        extra |= {"expanded": widget.has(State.EXPANDED), "tree": True}
    if widget.has(State.SELECTED):
        extra["selected"] = True
    return _Piece(widget, "button", name, "", flag.GUESSED_ROLE, _ITEM, extra)


def _tab(widget: Widget) -> _Piece:
    # One toolkit marks the open tab only as having the focus.
    extra = {"selected": True} if widget.has(State.SELECTED, State.FOCUSED) else {}
    return _Piece(widget, "button", squeeze(widget.name) or widget.tip, "", flag.GUESSED_ROLE, _TAB, extra)


def _button(widget: Widget) -> _Piece:
    """One that shows only an icon goes by its tool tip."""
    name = squeeze(widget.name or " ".join(each.name for each in widget.within())) or widget.tip
    flags = _disabled(widget) | _ticked(widget)
    if widget.role in ("checkbox", "radio"):
        return _Piece(widget, widget.role, name, "", flags, _FIELD, {"form": 0, "posts": True})
    in_a_bar = widget.role == "toggle" or any(each.role == "tool bar" for each in widget.outward())
    extra = {} if in_a_bar else {"form": 0, "method": "post"}
    return _Piece(widget, "button", name, "", flags | flag.SUBMIT * widget.has(State.DEFAULT), _BUTTON, extra)


def _disabled(widget: Widget) -> int:
    return flag.DISABLED * (not widget.has(State.ENABLED, State.SENSITIVE))


def _ticked(widget: Widget) -> int:
    return flag.CHECKED * widget.has(State.CHECKED)


def _depth(group: Widget) -> int:
    return min(1 + sum(each.role == "group" and bool(each.name) for each in group.outward()), 7)
