"""Lays an HTML document out as snapshot nodes, as the browser does for a page with no styles."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Any

from selectolax.lexbor import LexborNode as Element

from corebank_agent.screen.snapshot import FOOTER, HEADER, PAIRED, PART, STRONG
from corebank_agent.surfaces.memory.controls import attribute, describe, outward, role_of, squeeze

_INLINE = {"a", "b", "button", "em", "font", "i", "input", "label", "select", "span", "strong", "textarea"}
_BOLD = {"b", "strong", "th", "h1", "h2", "h3", "h4", "h5", "h6"}
_LABEL_AND_VALUE = re.compile(r"([^:\d]{1,40}:)(?:[ :]* |(?=[$€£(\d]))([^ :].*)")


@dataclass
class _Piece:
    """A text, heading, control or table. `wrapper` is the outermost inline element around a text."""

    element: Element
    role: str = "text"
    text: str = ""
    wrapper: Element | None = None
    space: bool = False
    partner: _Piece | None = None
    parts: tuple[str, ...] | None = None


class Layout:
    """`elements[n]` is the element behind `nodes[n]`."""

    def __init__(self, body: Element | None, url: str) -> None:
        self.nodes: list[list[Any]] = []
        self.elements: list[Element] = []
        self._url = url
        self._forms: list[Element] = []
        self._looks: dict[str, int] = {}
        if body:
            self._add_lines(self._lines(body), -1)

    def _look(self, element: Element, outer: object = "") -> int:
        key = f"{outer}{element.tag}.{attribute(element, 'class')}"
        return self._looks.setdefault(key, len(self._looks) + 1)

    def _lines(self, box: Element) -> list[list[_Piece]]:
        lines: list[list[_Piece]] = [[]]
        pieces: list[_Piece] = []
        space = False

        def put(piece: _Piece) -> None:
            nonlocal space
            piece.space, space = space, False
            pieces.append(piece)
            lines[-1].append(piece)

        def walk(parent: Element, wrapper: Element | None) -> None:
            nonlocal space
            before = len(pieces)
            for child in parent.iter(include_text=True):
                if text := child.text_content:
                    space |= text[0].isspace()
                    if text.strip():
                        put(_Piece(parent, "text", squeeze(text), wrapper))
                        space = text[-1].isspace()
                elif child.is_element_node and "hidden" not in (*child.attributes, attribute(child, "type")):
                    visit(child, wrapper)
            if len(pieces) == before + 2 and parent != box:
                pieces[-2].partner = pieces[-1]

        def visit(element: Element, wrapper: Element | None) -> None:
            block, tag = element.tag not in _INLINE, element.tag or ""
            lines.extend([[]] if block else [])
            if role := "table" if tag == "table" else role_of(element):
                put(_Piece(element, role))
            elif re.fullmatch("h[1-6]", tag):
                put(_Piece(element, "heading", squeeze(element.text())))
            elif tag in ("span", "div", "p", "b") and not element.text().strip() and not any(element.iter()):
                put(_Piece(element, wrapper=element))
            else:
                walk(element, None if block else wrapper or element)
            lines.extend([[]] if block else [])

        walk(box, None)
        return [self._joined(line) for line in lines if line]

    def _joined(self, line: list[_Piece]) -> list[_Piece]:
        """Formatting splits a sentence into several texts. A label stays apart from its value."""
        first, joined = line[0], line[:1]
        wraps_all = all(each.wrapper == first.wrapper for each in line)

        def is_bare(piece: _Piece) -> bool:
            return not piece.wrapper or (wraps_all and piece.element == piece.wrapper)

        def is_label(piece: _Piece) -> bool:
            alike = not (is_bare(first) or is_bare(piece)) and piece.element.tag == first.element.tag
            return piece.text.endswith(":") or piece.element.tag == "label" or alike

        for piece in line[1:]:
            last = joined[-1]
            texts = last.role == piece.role == "text" and last.text and piece.text and last.text[-1] != ":"
            wrapped = not wraps_all and piece.wrapper and last.wrapper == piece.wrapper
            bare = (is_bare(last) or is_bare(piece)) and not (is_label(last) or is_label(piece))
            if texts and (wrapped or bare):
                parts = (last.text, piece.text) if last.parts is None and piece.space else ()
                joined[-1] = replace(last, text=last.text + " " * piece.space + piece.text, parts=parts)
            else:
                joined.append(piece)
        return joined

    def _add(
        self, element: Element, role: str, name: str, at: tuple[int, int, int], look: int = 0
    ) -> list[Any]:
        """`at` is the parent's index, the row and the column."""
        self.elements.append(element)
        self.nodes.append([role, name, "", 0, *at, 1, 1, look, 0])
        return self.nodes[-1]

    def _add_parts(self, piece: _Piece, parent: int) -> None:
        pair = _LABEL_AND_VALUE.fullmatch(piece.text)
        for column, part in enumerate(pair.groups() if pair else piece.parts or ()):
            self._add(piece.element, "text", part, (parent, 0, column))[3] = PART

    def _add_lines(self, lines: list[list[_Piece]], parent: int) -> str:
        """Returns their text, without the contents of fields and tables."""
        text, flat = "", [(piece, n, col) for n, line in enumerate(lines) for col, piece in enumerate(line)]
        for (piece, row, column), following in zip(flat, [*flat[1:], None], strict=False):
            element, index = piece.element, len(self.nodes)
            look = 0 if piece.role == "table" else self._look(element)
            node = self._add(element, piece.role, piece.text, (parent, row, column), look)
            if piece.role == "table":
                self._add_cells(element, index)
            elif piece.role in ("text", "heading"):
                node[3] = _strong(element)
                node[10] = {"level": int(str(element.tag)[1])} if piece.role == "heading" else 0
                self._add_parts(piece, index)
            else:
                node[1], node[2], node[3], node[10] = describe(element, piece.role, self._url, self._forms)
            node[3] |= PAIRED * bool(following and piece.partner is following[0])
            if piece.role in ("text", "heading", "link"):
                text += " " * (piece.space or not column) + node[1]
        return squeeze(text)

    def _add_cells(self, table: Element, index: int) -> None:
        lines_in = [(group, line) for group in table.iter() for line in group.iter()]
        for row, (group, line) in enumerate(lines_in):
            column = 0
            for cell in line.iter():
                look = self._look(cell, f"{group.tag == 'thead'}{attribute(line, 'class')}>")
                at, node = len(self.nodes), self._add(cell, "cell", "", (index, row, column), look)
                node[3] = _strong(cell) | HEADER * (cell.tag == "th") | FOOTER * (group.tag == "tfoot")
                node[8] = int(attribute(cell, "colspan", "1"))
                column += node[8]
                match lines := self._lines(cell):
                    case [[only]] if only.role == "text":
                        node[1], node[3] = only.text, node[3] | _strong(only.element)
                        node[9] = look if only.element == cell else self._look(only.element, look)
                        self._add_parts(only, at)
                    case _:
                        node[1] = self._add_lines(lines, at)


def _strong(element: Element) -> int:
    return STRONG * (element.tag == "label" or any(each.tag in _BOLD for each in outward(element)))
