"""Takes snapshots of a browser's frames, and waits until the work that an action caused has ended."""

from __future__ import annotations

import asyncio
import re
import time
from collections import Counter
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

from playwright.async_api import Error

from corebank_agent.errors import Stop
from corebank_agent.screen.snapshot import Frame, Snapshot
from corebank_agent.surface.calls import CALLS, each_call
from corebank_agent.surface.protocol import ERROR_REPLY, Detail, Events, Focus, ScreenChanged, Surface
from corebank_agent.surfaces.browser.script import parsed
from corebank_agent.surfaces.browser.windows import LiveFrame, Window

# A frame that changes all the time, such as a clock, is taken as it is after this many looks.
MOST_LOOKS = 4
RECENT_ACTIONS = 5


class Observer(Surface):
    """The half of a browser session that observes and waits. `Session` adds windows and actions."""

    def __init__(self) -> None:
        self.windows: list[Window] = []
        self.leave_field: LiveFrame | None = None
        self._events = Events()
        self._changed = asyncio.Event()
        self._tasks: set[asyncio.Task[Any]] = set()
        self._awaited: Counter[str] = Counter()
        self._too_large = 0
        self._snapshot = Snapshot(0, ())
        self._blanks: dict[tuple[str, int], Frame] = {}

    def frames(self) -> list[LiveFrame]:
        return [frame for window in self.windows for frame in window.frames.values()]

    def live(self, frame: Frame) -> LiveFrame:
        """The frame that a snapshot's frame was taken from, if it still holds the same document."""
        for each in self.frames():
            if each.id == frame.handle and each.document == frame.document and not each.busy:
                return each
        raise ScreenChanged(frame.name)

    def take_events(self) -> Events:
        taken, self._events = self._events, Events()
        return taken

    async def inspect(self, frame: Frame, detail: Detail, *nodes: Any) -> dict[str, Any]:
        live = self.live(frame)
        answer: dict[str, Any] | None = await live.window.call(live, detail, frame.revision, *nodes)
        if answer is None:
            live.dirty = True
            raise ScreenChanged(frame.name)
        return answer

    @property
    def may_change(self) -> bool:
        return any(frame.may_change or frame.refreshing for frame in self.frames())

    def spawn(self, work: Coroutine[Any, Any, Any], awaited: str | None = None) -> None:
        """Run browser work in a task of its own, so that a deadline never cancels a Playwright call."""

        async def run() -> None:
            try:
                with suppress(ScreenChanged, Error):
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

    async def settle(self, seconds: float) -> Snapshot:
        deadline = time.monotonic() + seconds
        looks: Counter[tuple[str, int]] = Counter()
        while True:
            self._changed.clear()
            self._check_health()
            frames = self.frames()
            for frame in frames:
                frame.essential = frame.name in self.focus.frames
            waiting = any(self._awaited.values()) or any(frame.busy for frame in frames)
            for frame in () if waiting else frames:
                stale = frame.dirty and frame.context and not (frame.hidden or frame.unreachable)
                if stale and not frame.asking and looks[frame.id, frame.document] < MOST_LOOKS:
                    looks[frame.id, frame.document] += 1
                    frame.asking, frame.dirty = True, False
                    self.spawn(self._look(frame))
            if not waiting and not any(frame.asking for frame in frames):
                return self.current()
            if not await self.changes(deadline - time.monotonic()):
                pending = ", ".join(await self.pending()) or "the page"
                wanted = f"the screen to settle within {seconds:g} s"
                raise Stop("timeout", wanted, f"it still waiting for {pending}")

    async def changes(self, seconds: float) -> bool:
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
                found += [self.network.name_seen(*each) for each in asked.result()] if answered else []
        return found

    def set_focus(self, focus: Focus) -> None:
        """Requests that are under way are no longer waited for either."""
        self.focus = focus
        for frame in self.frames():
            if frame.asking:
                self.spawn(frame.window.call(frame, "ignore", focus.ignored))
                self.spawn(self._let_go(frame))

    def request_left(self, request: str) -> None:
        """A page knows its requests by their addresses alone, so it is told of a call not to wait for."""
        if CALLS in request and self._is_ignored(request):
            for frame in self.frames():
                self.spawn(self._let_go(frame))

    def _is_ignored(self, request: str) -> bool:
        return all(any(re.search(one, each) for one in self.focus.ignored) for each in each_call(request))

    async def _let_go(self, frame: LiveFrame) -> None:
        under_way = await frame.window.call(frame, "waitingFor")
        if ignored := [each for each in under_way if self._is_ignored(self.network.name_seen(*each))]:
            await frame.window.call(frame, "letGo", ignored)

    async def _look(self, frame: LiveFrame) -> None:
        document, known = frame.document, frame.view
        leave, self.leave_field = (True, None) if self.leave_field is frame else (False, self.leave_field)
        try:
            ignored = [*self.focus.ignored, *frame.refresh_timers]
            revision = known.revision if known else -1
            aside = self.focus.is_aside(frame.name, {each.name for each in self.frames()})
            state = parsed(await frame.window.call(frame, "settled", revision, ignored, leave, aside))
        except ScreenChanged:
            frame.dirty = True
            return
        finally:
            frame.asking = False
        if "tooLarge" in state:
            self._too_large = state["tooLarge"]
            return
        events = self._events
        events.missed_click |= state["missed"]
        events.activity += state["activity"]
        if frame.document != document:
            return
        for sent, status in state["failures"]:
            request = self.network.name_seen(*sent)
            if not (status == ERROR_REPLY and self.focus.is_usual_error(request)):
                events.failures.append((request, status))
        frame.may_change = state["mayChange"]
        about = (state["url"], state["title"], state["status"])
        unchanged = known and (known.url, known.title, known.status, known.tools) == (*about, state["tools"])
        if unchanged and "nodes" not in state and not state["activity"]:
            return
        nodes = state["nodes"] if "nodes" in state or not known else known.data
        ended = [
            *(known.activity if known else ()),
            *(row for row in state["activity"] if row["phase"] == "done"),
        ]
        tools, recent = state["tools"], ended[-RECENT_ACTIONS:]
        frame.view = Frame(frame.name, *about, nodes, tools, frame.id, document, state["revision"], recent)
        for child in frame.window.frames.values() if known else ():
            child.dirty |= child.parent is frame  # it may have been shown or hidden

    def current(self) -> Snapshot:
        frames = tuple(self._view(frame) for frame in self.frames())
        if frames != self._snapshot.frames:
            self._snapshot = Snapshot(self._snapshot.version + 1, frames)
            self._blanks = {key: blank for key, blank in self._blanks.items() if blank in frames}
        return self._snapshot

    def _view(self, frame: LiveFrame) -> Frame:
        if frame.view and not frame.hidden:
            return frame.view
        url, status = (frame.url, 0) if frame.unreachable and not frame.hidden else ("", 200)
        blank = Frame(frame.name, url, "", status, handle=frame.id, document=frame.document)
        return self._blanks.setdefault((frame.id, frame.document), blank)

    def _check_health(self) -> None:
        if self.crashed:
            raise self.over_limit or Stop("browser_crashed", "a running browser", "that it has gone")
        if limit := self._too_large:
            self._too_large = 0
            raise Stop("page_too_large", f"a page of at most {limit:,} nodes", "more")
