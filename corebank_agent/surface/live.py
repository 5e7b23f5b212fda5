"""The live view of a session: pictures go out to a person, and their mouse and keys come in.

Points are in the pixels of the front window. A method raises `ScreenChanged` while the screen is being
replaced. Input is sent only from inside a `Gesture`, so that it passes the same gates as automation's.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from corebank_agent.screen.snapshot import Node

Point = tuple[float, float]


@dataclass(frozen=True)
class Picture:
    jpeg: str
    """The image, in base64."""
    width: float
    height: float
    popup: bool


@dataclass(frozen=True)
class Spot:
    """What is under a point, or has the focus."""

    node: Node | None
    secret: bool
    """Whether it is a field for a password or a one-time code."""
    read_secrets: Callable[[], Awaitable[list[str]]]
    """Returns the text of every such field in the same frame."""
    options: list[str | None] | None
    """The options of a list whose picker no picture shows. One that cannot be chosen is None."""
    choose: Callable[[int], Awaitable[None]]
    """Selects one of `options`."""


class Piece(NamedTuple):
    """One run of a page's text, split at the selection. `gap` is the tab or line break that precedes it."""

    before: str
    selected: str
    after: str
    gap: str = ""
    keeps_spaces: bool = False


class FileChooser(Protocol):
    """The application's request for a file, whose own window no picture shows."""

    multiple: bool

    async def check(self) -> None:
        """Raises `ScreenChanged` if the screen that asked has gone."""

    async def give(self, files: Sequence[tuple[str, bytes]]) -> None: ...


class Secrets(Protocol):
    """What no picture may show. `revision` grows with each that is added."""

    revision: int

    def places_in(self, text: str) -> list[tuple[int, int]]: ...


class LiveWindow(Protocol):
    is_popup: bool

    async def spot(self, at: Point | None) -> Spot:
        """Describe what is at a point or, with no point, what has the focus."""

    async def move(self, to: Point) -> None: ...

    async def click(self, at: Point, to: Point, button: str, count: int, held: Sequence[str]) -> None:
        """Press at one point and release at the other, with the modifier keys in `held` down."""

    async def wheel(self, at: Point, by: Point) -> None: ...

    async def press(self, key: str) -> None: ...

    async def write(self, text: str, pasted: bool) -> None: ...

    async def selection(self) -> list[Piece] | None:
        """All the text of the frame or field that has the focus. None if that is a field for a secret."""

    async def close(self) -> None: ...


class LiveView(Protocol):
    def front(self) -> LiveWindow:
        """The window that the pictures show."""

    async def on_file_chooser(self, asked: Callable[[FileChooser], None] | None) -> None:
        """Call `asked` when the front window asks for a file. None ends this for every window."""

    async def stream(
        self, show: Callable[[Picture], None], wanted: Callable[[], bool], secrets: Secrets
    ) -> None:
        """Call `show` whenever the front window changes, until `wanted` is false or the session ends."""
