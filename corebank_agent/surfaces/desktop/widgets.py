"""Reads a window's accessibility tree, without what is not shown, such as a closed menu or another tab."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from corebank_agent.surfaces.desktop.atspi import LABELLED_BY, Bus, Ref, State, refs, role_named
from corebank_agent.surfaces.desktop.geometry import Box

MOST_CHILDREN = 5000
DEEPEST = 80
MENU_ITEMS = ("menu", "menu item", "check item", "radio item")
FIELDS = ("field", "password", "combobox")
BUTTONS = ("button", "toggle", "checkbox", "radio")
_LEAVES = ("image", "ornament", "spinner", "progress bar", "scroll bar", "tool tip")
_HOLDERS = ("box", "viewport", "scroll pane", "menu bar", "tool bar", "tabs", "popup", "window")


@dataclass(eq=False)
class Widget:
    """`text` is what a field holds, and `label` the text of the widget that is said to label it."""

    ref: Ref
    role: str
    parent: Widget | None = field(default=None, repr=False)
    states: int = 0
    name: str = ""
    text: str = field(default="", repr=False)
    label: str = ""
    tip: str = ""
    box: Box = field(default_factory=Box)
    interfaces: frozenset[str] = frozenset()
    children: list[Widget] = field(default_factory=list, repr=False)
    options: list[str] = field(default_factory=list, repr=False)
    rows: Rows | None = field(default=None, repr=False)

    def has(self, *states: State) -> bool:
        return any(self.states >> each & 1 for each in states)

    def within(self) -> Iterator[Widget]:
        yield self
        for child in self.children:
            yield from child.within()

    def outward(self) -> Iterator[Widget]:
        widget: Widget | None = self
        while widget:
            yield widget
            widget = widget.parent

    @property
    def shows(self) -> str:
        return squeeze(self.text if self.role in FIELDS else self.text or self.name)

    @property
    def window(self) -> Widget:
        return [*self.outward()][-1]

    @property
    def in_a_menu(self) -> bool:
        """Whether it is in something that lies over the window, and that a click elsewhere would close."""
        return any(each.role in (*MENU_ITEMS, "popup") for each in [*self.outward()][1:])


@dataclass
class Rows:
    """The part of a table that was read: its rows from `first` up to `end`, of `count` in all."""

    headers: list[Widget]
    cells: list[list[Widget]]
    first: int
    end: int
    count: int


class _Kind(NamedTuple):
    role: str
    interfaces: frozenset[str]
    tip: str


class TreeReader:
    """One read of some windows. `known` is what the last read learnt of things that do not change."""

    def __init__(self, bus: Bus, known: dict[Ref, _Kind], popup_open: bool) -> None:
        self.kinds: dict[Ref, _Kind] = {}
        self._bus, self._known, self._popup_open = bus, known, popup_open

    async def read(self, ref: Ref, parent: Widget | None = None, deep: bool = True) -> Widget | None:
        """None if it is not shown."""
        states = states_in(await self._bus.call(ref, "Accessible.GetState"))
        widget = Widget(ref, "box", parent, states)
        if not (widget.has(State.SHOWING) or _may_be_scrolled_away(widget)):
            return None
        extents = self._bus.call(ref, "Component.GetExtents", "u", 0)
        widget.role, widget.interfaces, widget.tip = await self._kind(ref)
        await self._describe(widget)
        widget.box = box_in(await extents)
        if "Table" in widget.interfaces and widget.box.width <= 0:
            return None  # one toolkit says that a table is showing even on a tab that is not
        if deep:
            await self.read_within(widget)
        return widget

    async def read_within(self, widget: Widget) -> None:
        opened = self._popup_open or widget.has(State.SELECTED, State.EXPANDED, State.CHECKED)
        skipped = (
            widget.role in _LEAVES
            or "Table" in widget.interfaces
            or (widget.role in ("field", "password") and "Text" in widget.interfaces and not self._popup_open)
            or (widget.role in (*MENU_ITEMS, "tab") and not opened)
            or (widget.role == "tab" and not widget.has(State.SELECTED))
            or (
                widget.role in (*BUTTONS, "label")
                and widget.name
                and widget.role != "toggle"
                and not _is_item(widget)
            )
        )
        around = [each.ref for each in widget.outward()]
        if skipped or len(around) > DEEPEST:
            return
        inner = [each for each in await self._bus.children(widget.ref) if each not in around]
        children = await asyncio.gather(*(self.read(each, widget) for each in inner[:MOST_CHILDREN]))
        widget.children = [each for each in children if each and each.role != "tool tip"]
        labels = [each for each in widget.children if each.role == "label" and each.name]
        names = Counter(each.name for each in labels)
        for each in (each for each in labels if names[each.name] > 1):
            if await self._label_of(each.ref) == squeeze(each.name):
                each.name = each.text = ""  # a text that is empty may take the name of its label
        if widget.role == "combobox":
            await self._read_options(widget, inner)

    async def _kind(self, ref: Ref) -> _Kind:
        """The role is always asked, since a toolkit may give a new object the path of one that has gone."""
        kind, role = self._known.get(ref), role_named(await self._bus.call(ref, "Accessible.GetRole"))
        if kind is None or kind.role != role:
            offered, tip = await asyncio.gather(
                self._bus.call(ref, "Accessible.GetInterfaces"), self._bus.get(ref, "Accessible.Description")
            )
            kind = _Kind(role, frozenset(each.rpartition(".")[2] for each in offered or ()), squeeze(tip))
        self.kinds[ref] = kind
        return kind

    async def _describe(self, widget: Widget) -> None:
        bus, ref = self._bus, widget.ref
        if widget.role in (*_HOLDERS, *_LEAVES):
            return
        name = bus.get(ref, "Accessible.Name")
        if widget.role == "password":
            length = await bus.get(ref, "Text.CharacterCount") if "Text" in widget.interfaces else 0
            widget.text = "•••" * bool(length)
        elif widget.role in ("field", "label", "heading") and "Text" in widget.interfaces:
            widget.text = await bus.call(ref, "Text.GetText", "ii", 0, -1) or ""
        if widget.role in FIELDS:
            widget.label = await self._label_of(ref)
        widget.name = await name or ""

    async def _label_of(self, ref: Ref) -> str:
        relations = await self._bus.call(ref, "Accessible.GetRelationSet") or ()
        labels = [each for kind, targets in relations if kind == LABELLED_BY for each in refs(targets)]
        # One toolkit counts the title of a field's group as a label too.
        kinds = await asyncio.gather(*map(self._kind, labels))
        own = [each for each, kind in zip(labels, kinds, strict=True) if kind.role == "label"]
        return squeeze(await self._bus.get(own[0], "Accessible.Name")) if len(own) == 1 else ""

    async def _read_options(self, box: Widget, inner: list[Ref]) -> None:
        """A combo box keeps its options in a list or a menu, some way down."""
        bus = self._bus
        for _ in range(5):
            kinds = await asyncio.gather(*map(self._kind, inner))
            roles = {kind.role: each for each, kind in zip(inner, kinds, strict=True)}
            holder = next((roles[each] for each in ("list", "menu") if each in roles), None)
            if holder:
                items = (await bus.children(holder))[:MOST_CHILDREN]
                names = await asyncio.gather(*(bus.get(each, "Accessible.Name") for each in items))
                box.options = [*map(squeeze, names)]
                break
            around = [roles[each] for each in ("popup", "scroll pane", "viewport") if each in roles]
            inner = await bus.children(around[0]) if around else []
        box.text = squeeze(box.name) if squeeze(box.name) in box.options or not box.options else ""
        if not box.text and "Selection" in box.interfaces:
            chosen = refs([await bus.call(box.ref, "Selection.GetSelectedChild", "i", 0)])
            box.text = squeeze(await bus.get(chosen[0], "Accessible.Name")) if chosen else ""


def _may_be_scrolled_away(widget: Widget) -> bool:
    if not (widget.has(State.VISIBLE) and widget.parent):
        return False
    scrolls = any(each.role in ("scroll pane", "viewport", "list") for each in widget.parent.outward())
    return scrolls and not widget.in_a_menu and widget.parent.role != "combobox"


def _is_item(widget: Widget) -> bool:
    """The branches of a tree may be labels that hold one another."""
    return widget.has(State.EXPANDED) and any(each.role == "list" for each in widget.outward())


def states_in(answer: Any) -> int:
    return int(answer[0] | answer[1] << 32) if answer else 0


def box_in(answer: Any) -> Box:
    return Box(*answer) if answer else Box()


def squeeze(text: str | None) -> str:
    return " ".join((text or "").split())
