"""One signed-on browser: its windows, what they show, and when the work that an action caused has ended."""

from __future__ import annotations

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from playwright.async_api import Browser, BrowserContext, CDPSession, Dialog, Download, Error, Page

from corebank_agent.capability.deployment import Deployment
from corebank_agent.errors import Stop
from corebank_agent.screen.snapshot import Frame, Snapshot
from corebank_agent.surfaces.browser.route import Address, Route
from corebank_agent.surfaces.browser.script import page_script, parsed
from corebank_agent.surfaces.browser.traffic import Traffic
from corebank_agent.surfaces.browser.tunnel import Tunnel
from corebank_agent.surfaces.browser.windows import Gone, LiveFrame, Window

VIEWPORT = (1280, 800)
# A frame that changes all the time, such as a clock, is taken as it is after this many looks.
MOST_LOOKS = 4
RECENT_ACTIONS = 5

DialogHandler = Callable[[str, str], Awaitable[str | None]]


async def dismiss(kind: str, text: str) -> None:
    """A dialog handler gives the text to accept a dialog with, or None to dismiss it."""


@dataclass
class Happenings:
    """What came about since it was last asked for, apart from the screen."""

    failures: list[tuple[str, int]] = field(default_factory=list)
    downloads: list[tuple[str, Path]] = field(default_factory=list)
    activity: list[dict[str, Any]] = field(default_factory=list)
    repeating: set[str] = field(default_factory=set)
    missed_click: bool = False


class Session:
    def __init__(
        self,
        browser: Browser,
        context: BrowserContext,
        cdp: CDPSession,
        tunnel: Tunnel,
        deployment: Deployment,
        origins: tuple[str, ...],
    ) -> None:
        self.browser = browser
        self.context = context
        self.deployment = deployment
        self.traffic = Traffic(cdp, tunnel, deployment, origins, self._is_new_frame, self._is_known_frame)
        self._tunnel = tunnel
        self._cdp = cdp
        self.windows: list[Window] = []
        self.on_dialog: DialogHandler = dismiss
        self.ignored: list[str] = []
        self.essential: frozenset[str] = frozenset()
        self.crashed = False
        self.leave_field: LiveFrame | None = None
        self._happenings = Happenings()
        self._changed = asyncio.Event()
        self._tasks: set[asyncio.Task[Any]] = set()
        self._awaited: Counter[str] = Counter()
        self._arrivals: dict[str, asyncio.Event] = {}
        self._too_large = 0
        self._snapshot = Snapshot(0, ())
        self._blanks: dict[tuple[str, int], Frame] = {}

    @classmethod
    async def open(cls, browser: Browser, route: Route, allowed_origins: tuple[str, ...]) -> Session:
        deployment = route.deployment
        origins = (deployment.base_url, *allowed_origins)
        tunnel = Tunnel(route, set(map(Address.of, origins)) if allowed_origins else None)
        with ExitStack() as unless_opened:
            unless_opened.callback(tunnel.close)
            context, cdp = await asyncio.gather(
                browser.new_context(
                    viewport={"width": VIEWPORT[0], "height": VIEWPORT[1]},
                    proxy={"server": await tunnel.open(), "bypass": "<-loopback>"},
                    service_workers="block",
                ),
                browser.new_browser_cdp_session(),
            )
            session = cls(browser, context, cdp, tunnel, deployment, allowed_origins)
            await asyncio.gather(context.add_init_script(page_script()), session.traffic.watch())
            await session._follow(await context.new_page(), is_popup=False)
            unless_opened.pop_all()
        context.on("page", lambda page: session.spawn(session._popup(page), "a new window"))
        context.on("dialog", session._dialog)
        context.on("close", lambda _: session._crash())
        context.on("close", lambda _: tunnel.close())
        return session

    async def close(self) -> None:
        for closing in (self.context.close, self._cdp.detach):
            with suppress(Error):
                await closing()
        self._tunnel.close()

    async def forget_cookies(self) -> None:
        with suppress(Error):
            await self.context.clear_cookies()

    def frames(self) -> list[LiveFrame]:
        return [frame for window in self.windows for frame in window.frames.values()]

    def live(self, frame: Frame) -> LiveFrame:
        """The frame that a snapshot's frame was taken from, if it still holds the same document."""
        for each in self.frames():
            if each.id == frame.handle and each.document == frame.document and not each.busy:
                return each
        raise Gone(frame.name)

    def is_aside(self, name: str) -> bool:
        """Whether the run reads and fills nothing there. A frame that it needs may have any new name."""
        present = {frame.name for frame in self.frames()}
        known = all(each in present or each.startswith("popup") for each in self.essential)
        return bool(self.essential) and known and name not in self.essential

    def polls(self) -> set[str]:
        """The requests that pages have made by themselves, as a capability names them."""
        return {self._relative(each) for window in self.windows for each in window.polls}

    def happenings(self) -> Happenings:
        taken, self._happenings = self._happenings, Happenings()
        return taken

    @property
    def restless(self) -> bool:
        """Whether something that is not waited for, such as a long timer, may still change the screen."""
        return any(frame.restless or frame.refreshing for frame in self.frames())

    def spawn(self, work: Coroutine[Any, Any, Any], awaited: str | None = None) -> None:
        """Run browser work in a task of its own, so that a deadline never cancels a Playwright call."""

        async def run() -> None:
            try:
                with suppress(Gone, Error):
                    await work
            finally:
                if awaited:
                    self._awaited[awaited] -= 1
                self._changed.set()

        if awaited:
            self._awaited[awaited] += 1
        task = asyncio.create_task(run())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def go(self, url: str, frame: str | None = None) -> None:
        """Start loading `url` in the main window or in one of its frames, with every other window closed."""
        self.close_popups()
        self.spawn(self._navigate(url, frame), "the entry page")

    def close_popups(self) -> None:
        for window in self.windows[1:]:
            self.spawn(window.page.close(), "a window to close")

    async def _navigate(self, url: str, frame_id: str | None) -> None:
        window = self.windows[0]
        frame = window.frames.get(frame_id or "") or next(iter(window.frames.values()))
        before, frame.refreshing = frame.document, False
        await window.send("Page.navigate", url=url, frameId=frame.id)
        if frame.document == before and not frame.loading:
            window.expect_load(frame)

    async def settle(self, seconds: float) -> Snapshot:
        """The screen, once all the work that is waited for has ended."""
        deadline = time.monotonic() + seconds
        looks: Counter[tuple[str, int]] = Counter()
        while True:
            self._changed.clear()
            self._check_health()
            frames = self.frames()
            for frame in frames:
                frame.essential = frame.name in self.essential
            waiting = any(count > 0 for count in self._awaited.values()) or any(
                frame.busy for frame in frames
            )
            for frame in () if waiting else frames:
                wanted = (
                    frame.dirty
                    and frame.context
                    and frame.retired != frame.document
                    and not frame.unreachable
                )
                if wanted and not frame.asking and looks[frame.id, frame.document] < MOST_LOOKS:
                    looks[frame.id, frame.document] += 1
                    frame.asking, frame.dirty = True, False
                    self.spawn(self._look(frame))
            if not waiting and not any(frame.asking for frame in frames):
                return self.current()
            if not await self.changes(deadline - time.monotonic()):
                pending = ", ".join(await self.pending()) or "the page"
                advice = "If the application is this slow, raise COREBANK_STEP_TIMEOUT."
                raise Stop(
                    "timeout",
                    f"the screen to settle within {seconds:g} s",
                    f"it still waiting for {pending}",
                    advice,
                )

    async def changes(self, seconds: float) -> bool:
        """Wait for any sign of life since the last look. False if there was none in time."""
        with suppress(TimeoutError):
            async with asyncio.timeout(max(seconds, 0)):
                return await self._changed.wait() and seconds > 0
        return False

    async def pending(self) -> list[str]:
        found = [what for what, count in self._awaited.items() if count > 0]
        found += [f'frame "{frame.name}" to load' for frame in self.frames() if frame.busy]
        for frame in self.frames():
            if frame.asking and not found:
                asked = asyncio.ensure_future(frame.window.call(frame, "waitingFor"))
                asked.add_done_callback(lambda task: task.cancelled() or task.exception())
                await asyncio.wait([asked], timeout=1)
                answered = asked.done() and not asked.exception()
                found += [self._relative(each) for each in asked.result()] if answered else []
        return found

    def ignore(self, patterns: list[str]) -> None:
        """Stop waiting for requests that match, also those under way."""
        self.ignored = patterns
        for frame in self.frames():
            if frame.asking:
                self.spawn(frame.window.call(frame, "ignore", patterns))

    def _relative(self, work: str) -> str:
        method, _, url = work.partition(" ")
        return self.traffic.describe(method, url) if url.startswith("http") else work

    async def _look(self, frame: LiveFrame) -> None:
        document, known = frame.document, frame.view
        leave, self.leave_field = (True, None) if self.leave_field is frame else (False, self.leave_field)
        try:
            ignored = self.ignored + frame.refresh_timers
            revision, aside = known.revision if known else -1, self.is_aside(frame.name)
            state = parsed(await frame.window.call(frame, "settled", revision, ignored, leave, aside))
        except Gone:
            frame.dirty = True
            return
        finally:
            frame.asking = False
        if "tooLarge" in state:
            self._too_large = state["tooLarge"]
            return
        happenings = self._happenings
        happenings.missed_click |= state["missed"]
        happenings.activity += state["activity"]
        happenings.repeating.update(map(self._relative, state["repeating"]))
        if frame.document != document:
            return
        happenings.failures += [(self._relative(request), status) for request, status in state["failures"]]
        frame.restless = state["restless"]
        about = (state["url"], state["title"], state["status"])
        if (
            known
            and "nodes" not in state
            and not state["activity"]
            and (known.url, known.title, known.status, known.tools) == (*about, state["tools"])
        ):
            return
        nodes = state["nodes"] if "nodes" in state or not known else known.data
        ended = [
            *(known.activity if known else ()),
            *(row for row in state["activity"] if row["phase"] == "done"),
        ]
        frame.view = Frame(
            frame.name,
            *about,
            nodes,
            state["tools"],
            frame.id,
            document,
            state["revision"],
            ended[-RECENT_ACTIONS:],
        )
        for child in frame.window.frames.values() if known else ():
            child.dirty |= child.parent is frame  # it may have been shown or hidden

    def current(self) -> Snapshot:
        """The latest views, without waiting. The version changes only if one of them has."""
        frames = tuple(self._view(frame) for frame in self.frames())
        if frames != self._snapshot.frames:
            self._snapshot = Snapshot(self._snapshot.version + 1, frames)
            self._blanks = {key: blank for key, blank in self._blanks.items() if blank in frames}
        return self._snapshot

    def _view(self, frame: LiveFrame) -> Frame:
        if frame.view and frame.retired != frame.document:
            return frame.view
        failed = frame.unreachable and frame.retired != frame.document
        blank = Frame(
            frame.name,
            frame.url if failed else "",
            "",
            0 if failed else 200,
            handle=frame.id,
            document=frame.document,
        )
        return self._blanks.setdefault((frame.id, frame.document), blank)

    def retire(self, home: Snapshot) -> list[LiveFrame]:
        """Blank out every frame that differs from `home`, so that no run sees what the last one left.

        Gives the outermost of those frames.
        """
        self.close_popups()
        used = [frame for frame in self.windows[0].frames.values() if frame.view not in home.frames]
        for frame in used:
            frame.retired = frame.document
        return [frame for frame in used if not any(outer in used for outer in list(frame.outward())[1:])]

    def _check_health(self) -> None:
        if self.crashed:
            raise Stop(
                "browser_crashed", "a running browser", "that it has gone", "The next run starts a new one."
            )
        if limit := self._too_large:
            self._too_large = 0
            raise Stop(
                "page_too_large",
                f"a page of at most {limit:,} nodes",
                "more",
                "Narrow the search that leads to it.",
            )

    def _crash(self) -> None:
        self.crashed = True
        self._changed.set()

    async def _follow(self, page: Page, is_popup: bool) -> None:
        window = Window(
            page, await self.context.new_cdp_session(page), is_popup, self._changed.set, self.traffic
        )
        window.cdp.on("Page.windowOpen", lambda _: self._expect("a window to open", 30))
        page.on("crash", lambda _: self._crash())
        page.on("close", lambda _: self._closed(window))
        await window.follow()
        if not is_popup:
            page.on("download", self._download)
        if not page.is_closed():
            self.windows.append(window)

    def _expect(self, what: str, seconds: float) -> None:
        arrival = self._arrivals.setdefault(what, asyncio.Event())
        arrival.clear()

        async def wait() -> None:
            with suppress(TimeoutError):
                await asyncio.wait_for(arrival.wait(), seconds)

        self.spawn(wait(), what)

    def _arrived(self, *names: str) -> None:
        for name in names:
            self._arrivals.setdefault(name, asyncio.Event()).set()

    def expect_download(self, seconds: float) -> None:
        """A load that ends with no document may be an attachment, whose event comes a moment later."""
        if not self._happenings.downloads and not self._awaited["a download to end"]:
            self._expect("a download", seconds)

    async def _popup(self, page: Page) -> None:
        self._arrived("a window to open")
        if not page.url:  # it became a download, and the headless shell would leave it open and empty
            await page.close()
            return
        page.on("download", self._download)
        await page.wait_for_load_state()
        await self._follow(page, is_popup=True)

    def _closed(self, window: Window) -> None:
        if not window.is_popup:
            self._crash()
        elif window in self.windows:
            self.windows.remove(window)
            for frame in self.frames():
                frame.dirty = True
        self._changed.set()

    def _download(self, download: Download) -> None:
        async def keep() -> None:
            self._happenings.downloads.append((download.suggested_filename, await download.path()))

        self.spawn(keep(), "a download to end")
        self._arrived("a window to open", "a download")

    async def _dialog(self, dialog: Dialog) -> None:
        answer = await self.on_dialog(dialog.type, dialog.message)
        with suppress(Error):
            await (dialog.dismiss() if answer is None else dialog.accept(answer))

    def _is_known_frame(self, frame_id: str) -> bool:
        return any(frame.id == frame_id for frame in self.frames())

    async def _is_new_frame(self, frame_id: str) -> bool:
        """Whether this is a frame inside a page, on its way to its first document."""
        for _ in range(20):  # the request can overtake the news of the frame
            for frame in self.frames():
                if frame.id == frame_id:
                    return frame.parent is not None and not frame.url.startswith("http")
            await asyncio.sleep(0.01)
        return False
