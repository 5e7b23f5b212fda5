"""The screen at one moment, as plain data, so that a failed run can be examined offline."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from corebank_agent.capability.deployment import DESKTOP
from corebank_agent.screen.templates import normalize

T = TypeVar("T")

# The flags of a node. The page script uses the same bits.
DISABLED, CHECKED, STRONG, PASSWORD, SUBMIT, READONLY = 1, 2, 4, 8, 16, 32
GUESSED_ROLE, OPENS_ON_HOVER, HEADER, REQUIRED, PART = 64, 128, 256, 512, 1024
PAIRED = 2048  # the first of the only two things in some element
FOOTER = 4096  # a cell of its table's foot
ALARMING = 8192  # a text that is drawn in red, or marked as an alert or a warning
STRUCK = 16384  # a cell whose text is struck out

ALERTS = "(alert)"  # the name of a frame
LEFT_OVER = "\ufffc"  # stands in for a text that the last run left on the screen
FIELDS = frozenset({"textbox", "combobox", "checkbox", "radio", "file"})
CONTROLS = FIELDS | {"link", "button"}
# Shared between nodes, because every extra container slows garbage collection on a long page.
_NOTHING: Mapping[str, Any] = {}
_NO_CHILDREN: list[Node] = []


class Node:
    """One element. `row` and `col` place it in its parent's table cells or lines of text."""

    __slots__ = (
        "children", "col", "colspan", "extra", "flags", "frame", "index", "look",
        "name", "parent", "role", "row", "rowspan", "value",
    )  # fmt: skip

    def __init__(self, frame: Frame, index: int, parent: Node | None, data: Sequence[Any]) -> None:
        self.frame = frame
        self.index = index
        self.parent = parent
        self.role: str = data[0]
        self.name: str = data[1]
        self.value: str = data[2]
        self.flags: int = data[3]
        self.row: int = data[5]
        self.col: int = data[6]
        self.rowspan: int = data[7]
        self.colspan: int = data[8]
        self.look: int = data[9]
        self.extra: Mapping[str, Any] = data[10] or _NOTHING
        self.children: list[Node] = _NO_CHILDREN

    def __repr__(self) -> str:
        return f"<{self.role} {self.name!r} at {self.index}>"

    def has(self, flag: int) -> bool:
        return bool(self.flags & flag)

    def within(self) -> Iterator[Node]:
        """This node and all that it contains."""
        yield self
        for child in self.children:
            yield from child.within()

    def find(self, *roles: str) -> Iterator[Node]:
        """The nodes of these roles within this one."""
        return (each for each in self.within() if each.role in roles)

    @property
    def page(self) -> str | None:
        """A link's address, if it leads to a page of its own, and not to a fragment or a script."""
        href: str = self.extra.get("href", "#")
        return href if href.startswith("http") and "#" not in href else None

    def outward(self) -> Iterator[Node]:
        """This node and all that contain it."""
        node: Node | None = self
        while node is not None and node.index >= 0:
            yield node
            node = node.parent


_ROOT = ("frame", "", "", 0, -1, 0, 0, 1, 1, 0, 0)


@dataclass(eq=False)
class Frame:
    """One document. The surface sets `handle` to identify the frame, and `document` to identify the load."""

    name: str
    url: str = ""
    title: str = ""
    status: int = 200
    data: Sequence[Sequence[Any]] = ()
    tools: Sequence[Mapping[str, Any]] = ()
    handle: str = ""
    document: int = 0
    revision: int = 0
    activity: Sequence[Mapping[str, Any]] = ()
    memo: dict[Any, Any] = field(default_factory=dict, repr=False)
    blocked: bool = False
    """A window behind a modal dialog. It may still say whose record this is, but is not used or read."""

    @property
    def is_desktop(self) -> bool:
        """Whether it is a window of a desktop program."""
        return self.url.startswith(DESKTOP)

    def cached(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Compute something once for this frame, which never changes."""
        if key not in self.memo:
            self.memo[key] = compute()
        value: T = self.memo[key]
        return value

    @cached_property
    def root(self) -> Node:
        parent = self.nodes[0].parent if self.nodes else None
        return parent or Node(self, -1, None, _ROOT)

    @cached_property
    def nodes(self) -> list[Node]:
        nodes: list[Node] = []
        root = Node(self, -1, None, _ROOT)
        for index, data in enumerate(self.data):
            parent = nodes[data[4]] if data[4] >= 0 else root
            node = Node(self, index, parent, data)
            if parent.children:
                parent.children.append(node)
            else:
                parent.children = [node]
            nodes.append(node)
        return nodes

    @cached_property
    def boxes(self) -> list[Node]:
        """The nodes that lay out several others."""
        return [node for node in (self.root, *self.nodes) if len(node.children) > 1]

    @cached_property
    def around_fields(self) -> frozenset[Node]:
        """The fields, and all that contain one."""
        return frozenset(box for node in self.nodes if node.role in FIELDS for box in node.outward())

    @cached_property
    def _texts(self) -> list[str | None]:
        return [normalize(data[1]) if data[1] else None for data in self.data]

    @cached_property
    def _worded(self) -> list[tuple[str, int]]:
        """The cells that have other words without their icons, as a header with sort controls does."""
        return [
            (normalize(data[10]["words"]), n)
            for n, data in enumerate(self.data)
            if data[10] and "words" in data[10]
        ]

    def named(self, text: str) -> list[Node]:
        """The nodes whose whole name is `text`, whatever its case, spacing or decoration."""
        wanted, at, found = normalize(text), -1, []
        if ("named", wanted) not in self.memo:
            for _ in range(self._texts.count(wanted)):
                found.append(self.nodes[at := self._texts.index(wanted, at + 1)])
            found += [self.nodes[n] for words, n in self._worded if words == wanted != self._texts[n]]
        named: list[Node] = self.memo.setdefault(("named", wanted), found)
        return named

    @cached_property
    def stored(self) -> dict[str, Any]:
        stored = {"name": self.name, "url": self.url, "title": self.title, "status": self.status}
        rare = {"tools": self.tools, "blocked": self.blocked}
        return stored | {"nodes": self.data} | {key: value for key, value in rare.items() if value}


@dataclass(frozen=True, eq=False)
class Snapshot:
    version: int
    frames: tuple[Frame, ...]

    def nodes(self) -> Iterator[Node]:
        for frame in self.frames:
            yield from frame.nodes

    @property
    def is_desktop(self) -> bool:
        return any(frame.is_desktop for frame in self.frames)

    def since(self, before: Snapshot | None) -> list[Frame]:
        """The frames that have changed since `before`."""
        return [frame for frame in self.frames if before is None or frame not in before.frames]

    def id_of(self, node: Node) -> str:
        return f"{self.frames.index(node.frame)}.{node.index}"

    def scope(self, name: str) -> tuple[list[Frame], bool]:
        """Return the frames of that name and True or, if there are none, all frames and False."""
        named = [frame for frame in self.frames if frame.name == name]
        # A frameset has no content of its own, so what was in a whole page is now in some frame.
        if name == "top" and len(self.frames) > 1 and not any(frame.data or frame.tools for frame in named):
            named = []
        return (named, True) if named else (list(self.frames), False)

    def with_alerts(self, texts: Sequence[str]) -> Snapshot:
        """Return a copy with the text of these alerts as one more frame."""
        lines = [
            ("text", " ".join(text.split()), "", 0, -1, n, 0, 1, 1, 0, 0) for n, text in enumerate(texts)
        ]
        return Snapshot(self.version, (*self.frames, Frame(ALERTS, data=lines))) if lines else self

    def stored(self) -> dict[str, Any]:
        return {"version": self.version, "frames": [frame.stored for frame in self.frames]}

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Snapshot:
        frames = (
            Frame(
                *(each[key] for key in ("name", "url", "title", "status", "nodes")),
                **{key: each[key] for key in ("tools", "blocked") if key in each},
            )
            for each in stored["frames"]
        )
        return cls(stored["version"], tuple(frames))
