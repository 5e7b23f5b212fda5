"""The interface between a run and the program that it operates.

A surface observes and acts, and the core decides. Every action reaches a surface through
`control.guarded_session`.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

from corebank_agent.capability.deployment import Deployment
from corebank_agent.errors import Stop
from corebank_agent.screen.snapshot import Frame, Node, Snapshot
from corebank_agent.screen.templates import Bindings
from corebank_agent.surface.gestures import Gesture
from corebank_agent.surface.live import LiveView
from corebank_agent.surface.requests import Network

# A program's memory grows with every screen that it shows, so a session is replaced after this many runs.
MOST_RUNS = 250
# The status of a failure that only the reply's body reports.
ERROR_REPLY = 200
USUAL_TEXTS = "If it says so when all is well, add the text to the deployment's `usual_texts`."

DialogHandler = Callable[[str, str], Awaitable[str | None]]
"""Given a dialog's kind and text, returns the text to accept it with, or None to dismiss it."""
Detail = Literal["around", "pastOf", "hiddenNear"]
"""What lies around a list (its scroll area and nearby controls), what a value showed before, or the hidden
values near a field."""
LeftOver = Literal["texts", "state"] | None
"""What a screen that cannot be loaded again still has of the last run: only texts, which snapshots give as
`LEFT_OVER`, or also what may change an answer, such as a filter."""


async def dismiss(kind: str, text: str) -> None:
    """The dialog handler that dismisses every dialog."""


class ScreenChanged(Exception):
    """The screen is no longer the one that a node was found on. Nothing was sent, so look again."""


@dataclass(frozen=True)
class Guarantees:
    holds_requests: bool
    """Every request can be inspected and stopped before it leaves. Without this, a write is approved
    before its click, what it carries is not checked, and `allowed_origins` refuses the run."""
    masks_pictures: bool
    """Secrets can be painted over. Without this, no picture is taken."""
    loads_again: bool = True
    """A screen can be loaded again. Without this, a run may find what the last one left."""


@dataclass(frozen=True)
class Focus:
    """The frames that a run reads or fills, and patterns of the requests that it does not wait for."""

    frames: frozenset[str] = frozenset()
    ignored: Sequence[str] = ()
    is_usual_error: Callable[[str], bool] = lambda _: False
    """Whether an error in this request's reply is no failure."""
    may_start_afresh: bool = False
    """The run only reads, and may be taken again if its ending could rest on what the last one left."""

    def is_aside(self, name: str, present: Collection[str]) -> bool:
        """Whether the run does not need that frame. If a needed one is missing, any may be it, renamed."""
        known = all(each in present or each.startswith("popup") for each in self.frames)
        return bool(self.frames) and known and name not in self.frames


@dataclass(frozen=True)
class Remark:
    """A message, or words for another sign such as a progress bar, that a list may be unfinished."""

    text: str
    is_message: bool = False
    is_work: bool = False


@dataclass
class Events:
    """What happened besides changes to the screen. `reply` is the answer of a tool that a page offers."""

    failures: list[tuple[str, int]] = field(default_factory=list)
    downloads: list[tuple[str, Path]] = field(default_factory=list)
    activity: list[dict[str, Any]] = field(default_factory=list)
    missed_click: bool = False
    attached: bool = False
    reply: Any = None


@dataclass(frozen=True)
class Aimed:
    """A gesture that is ready. `send` starts it without yielding, and `point` is where it will land."""

    send: Callable[[], None]
    point: tuple[float, float] | None = None


class Surface(ABC):
    """One session with an application."""

    guarantees: Guarantees
    deployment: Deployment
    network: Network
    on_dialog: DialogHandler
    focus = Focus()
    crashed = False
    over_limit: Stop | None = None
    """Why the session closed itself, if its program did too much. It then counts as crashed."""
    on_over_limit: Callable[[], None] | None = None

    # Observe

    @abstractmethod
    def current(self) -> Snapshot:
        """The screen as last seen. It is the same object until something changes."""

    @abstractmethod
    def take_events(self) -> Events:
        """What has happened since the last call."""

    @abstractmethod
    async def inspect(self, frame: Frame, detail: Detail, *nodes: Any) -> dict[str, Any]:
        """More about some nodes than a snapshot holds. Raises `ScreenChanged`."""

    async def picture(self, hides: Callable[[str], bool]) -> bytes | None:
        """A PNG in which each text that `hides` accepts is painted over."""
        return None

    @abstractmethod
    def live_view(self) -> LiveView:
        """The session as a person watches and controls it."""

    # Act

    @abstractmethod
    async def aim(self, gesture: Gesture) -> Aimed:
        """Check that a person could do this now, and send nothing. Raises `ScreenChanged` or `Stop`."""

    # Wait until done

    @abstractmethod
    async def settle(self, seconds: float) -> Snapshot:
        """The screen once the work that actions caused has ended. Raises `Stop` after `seconds`."""

    @property
    def may_change(self) -> bool:
        """Whether work that is not waited for, such as a long timer, may still change the screen."""
        return False

    @abstractmethod
    async def changes(self, seconds: float) -> bool:
        """Wait for any activity since the last `settle`. False if there was none in time."""

    async def outwait(self, briefly: bool = False) -> bool:
        """Give work that `settle` cannot see its time to show, before something is taken to be absent.
        Returns whether the screen changed."""
        return False

    async def outwait_old_value(self, node: Node, bindings: Bindings) -> bool:
        """Wait a little if this value was there before the run asked for its record, and may yet give way.
        Returns whether it must be read again."""
        return False

    async def remarks(self, header: Node | None) -> list[Remark] | None:
        """Wait until the list with this header has come to rest, and give what the program then shows of its
        own work. None if `settle` sees that work end, so that nothing more is needed."""
        return None

    async def remarks_on_a_value(self) -> list[Remark] | None:
        """Like `remarks`, but at once, and without the texts that look like a record's own names."""
        return None

    async def pending(self) -> list[str]:
        """What `settle` is waiting for."""
        return []

    def set_focus(self, focus: Focus) -> None:
        self.focus = focus

    def set_quiet(self, quiet: bool) -> None:
        """While it is nobody's turn, nothing is downloaded and no dialog reaches `on_dialog`."""
        return

    # Between runs

    def start_run(self) -> None:
        """Delete the downloads that earlier runs did not keep, and count afresh."""
        return

    @abstractmethod
    def hide_used(self, home: Snapshot) -> list[Frame]:
        """Blank each frame that differs from `home` until it loads again, so that no run sees the last
        one's record. Returns the outermost of them."""

    @property
    def left_over(self) -> LeftOver:
        """Only a run that `may_start_afresh` is given any."""
        return None

    async def forget_storage(self) -> None:
        """Forget what pages have stored, apart from cookies. A client may keep its session there."""
        return

    @abstractmethod
    async def sign_off(self) -> None:
        """Forget the application's session, without telling the application."""


class Launcher(ABC):
    """Starts and ends sessions. Several runs may enter it, and it closes when the last one leaves."""

    users = 0

    @abstractmethod
    async def open(self, deployment: Deployment, allowed_origins: tuple[str, ...] = ()) -> Surface:
        """A new session, signed off and with no history."""

    @abstractmethod
    async def release(self, session: Surface, runs: int = 1) -> None:
        """End a session that has served this many runs."""

    @abstractmethod
    async def close(self) -> None:
        """End every session, and whatever was started for them."""

    async def __aenter__(self) -> Self:
        self.users += 1
        return self

    async def __aexit__(self, *_: object) -> None:
        self.users -= 1
        if not self.users:
            await self.close()
