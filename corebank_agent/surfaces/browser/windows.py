"""Follows one window's frames through the browser's own events."""

from __future__ import annotations

import asyncio
import json
from base64 import b64decode
from collections.abc import Callable, Coroutine, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from typing import Any
from urllib.parse import urlsplit

from playwright.async_api import CDPSession, Error, Page

from corebank_agent.screen.snapshot import Frame
from corebank_agent.surface.calls import each_call
from corebank_agent.surface.protocol import ScreenChanged
from corebank_agent.surfaces.browser.traffic import Traffic

# A navigation that was asked for starts within a task or two, unless the browser silently drops it.
DROPPED_AFTER_SECONDS = 1.0
_loads = count(1)


@dataclass(eq=False)
class LiveFrame:
    id: str
    window: Window
    parent: LiveFrame | None
    given_name: str = ""
    url: str = ""
    context: int | None = None
    document: int = 0
    requested: asyncio.TimerHandle | None = None
    loading: bool = False
    committed: bool = False
    within_document: bool = False
    refreshing: bool = False
    refresh_announced: bool = False
    refresh_timers: list[str] = field(default_factory=list)
    unreachable: bool = False
    dirty: bool = True
    asking: bool = False
    may_change: bool = False
    essential: bool = False
    parts: bool = False
    """The document has something to do or to ask before it is left."""
    hidden: bool = False
    """The document is left over from an earlier run, so it is treated as blank until the next one loads."""
    view: Frame | None = None

    @property
    def name(self) -> str:
        """A frame goes by its name and never by its address, which may differ next time."""
        if self.parent is None:
            return "popup" if self.window.is_popup else "top"
        return ("popup/" if self.window.is_popup else "") + (self.given_name or "unnamed")

    @property
    def busy(self) -> bool:
        # A frame that refreshes itself is waited for only if the run reads or fills something in it.
        if not self.essential and any(frame.refreshing for frame in self.outward()):
            return False
        if self.requested is not None:
            return True
        # A frameset reports loading while any of its frames does, but those are checked separately.
        return self.loading and not (self.committed and any(each.refreshing for each in self._inner()))

    def _inner(self) -> list[LiveFrame]:
        return [each for each in self.window.frames.values() if each is not self and self in each.outward()]

    def outward(self) -> Iterator[LiveFrame]:
        frame: LiveFrame | None = self
        while frame:
            yield frame
            frame = frame.parent


class Window:
    def __init__(
        self, page: Page, cdp: CDPSession, is_popup: bool, notify: Callable[[], None], traffic: Traffic
    ) -> None:
        self.page = page
        self.cdp = cdp
        self.is_popup = is_popup
        self.frames: dict[str, LiveFrame] = {}
        self.abandoned_loads = 0
        self.is_leaving = False
        self._notify = notify
        self._event = asyncio.Event()
        self._traffic = traffic
        self._tasks: set[asyncio.Task[None]] = set()

    async def follow(self) -> None:
        handlers: dict[str, Callable[[Any], None]] = {
            "Page.frameAttached": lambda event: self._add(event["frameId"], event["parentFrameId"]),
            "Page.frameDetached": self._detached,
            "Page.frameRequestedNavigation": self._requested,
            "Page.frameStartedLoading": self._started,
            "Page.frameNavigated": lambda event: self._navigated(event["frame"]),
            "Page.navigatedWithinDocument": self._navigated_within,
            "Page.frameStoppedLoading": self._stopped,
            "Runtime.executionContextCreated": self._context_created,
            "Runtime.bindingCalled": self._told,
        }
        for name, handler in handlers.items():
            self.cdp.on(name, self._notifying(handler))
        replies = await asyncio.gather(self.send("Page.enable"), self.send("Page.getFrameTree"))
        self._adopt(replies[1]["frameTree"])
        await asyncio.gather(
            self.send("Runtime.enable"), self.send("Runtime.addBinding", name="__corebankTell")
        )

    async def send(self, method: str, **params: Any) -> dict[str, Any]:
        try:
            return await self.cdp.send(method, params)
        except Error as error:
            raise ScreenChanged(error.message.splitlines()[0]) from None

    async def call(self, frame: LiveFrame, function: str, *arguments: Any) -> Any:
        """Call the page script in a frame. Arguments travel as values, never as code."""
        reply = await self.send(
            "Runtime.callFunctionOn",
            functionDeclaration=f"(...values) => __corebank.{function}(...values)",
            executionContextId=frame.context,
            arguments=[{"value": argument} for argument in arguments],
            returnByValue=True,
            awaitPromise=True,
        )
        if "exceptionDetails" in reply:
            raise ScreenChanged(reply["exceptionDetails"].get("exception", {}).get("description"))
        return reply["result"].get("value")

    async def load(self, frame: LiveFrame, url: str) -> None:
        """Give a frame a new document, whatever the old one has to say about being left."""
        for each in [each for each in self.frames.values() if each.parts and frame in each.outward()]:
            with suppress(ScreenChanged):
                await self.call(each, "leave")
        before, frame.refreshing, self.is_leaving = frame.document, False, True
        try:
            # An address that differs only in its fragment would be handed to the old document.
            if "#" in url and url.partition("#")[0] == frame.url.partition("#")[0]:
                await self.send("Page.navigate", url="about:blank", frameId=frame.id)
                await self._replaced(frame, before)
                before = frame.document
            await self.send("Page.navigate", url=url, frameId=frame.id)
        finally:
            self.is_leaving = False
        if frame.document == before and not frame.loading:
            self.expect_load(frame)

    async def forget_storage(self, origins: Iterable[str]) -> None:
        for origin in origins:
            with suppress(ScreenChanged):
                await self.send(
                    "Storage.clearDataForOrigin", origin=origin, storageTypes="local_storage,indexeddb"
                )
                tab = {"securityOrigin": origin, "isLocalStorage": False}
                await self.send("DOMStorage.clear", storageId=tab)

    async def _replaced(self, frame: LiveFrame, document: int) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(DROPPED_AFTER_SECONDS):
                while frame.document == document or frame.loading:
                    self._event.clear()
                    await self._event.wait()

    def _notifying(self, handler: Callable[[Any], None]) -> Callable[[Any], None]:
        def handle(event: Any) -> None:
            handler(event)
            self._event.set()
            self._notify()

        return handle

    def _adopt(self, tree: dict[str, Any]) -> None:
        self._navigated(tree["frame"])
        for child in tree.get("childFrames", ()):
            self._adopt(child)

    def _add(self, frame_id: str, parent_id: str | None) -> None:
        if frame_id not in self.frames:
            self.frames[frame_id] = LiveFrame(frame_id, self, self.frames.get(parent_id or ""))

    def _drop_children(self, parent: LiveFrame | None) -> None:
        for frame in [each for each in self.frames.values() if parent in list(each.outward())[1:]]:
            del self.frames[frame.id]

    def _detached(self, event: dict[str, Any]) -> None:
        if event.get("reason") != "swap":
            self._drop_children(self.frames.pop(event["frameId"], None))

    def _requested(self, event: dict[str, Any]) -> None:
        frame = self.frames.get(event["frameId"])
        if frame and event["disposition"] == "currentTab" and event["url"].startswith("http"):
            timed = event["reason"] in ("metaTagRefresh", "httpHeaderRefresh")
            same_page = urlsplit(event["url"]).path == urlsplit(frame.url).path
            frame.refreshing = same_page and (timed or frame.refresh_announced)
            frame.refresh_announced = False
            self.expect_load(frame)

    def expect_load(self, frame: LiveFrame) -> None:
        self._unrequest(frame)
        frame.requested = asyncio.get_running_loop().call_later(
            DROPPED_AFTER_SECONDS, self._notifying(self._dropped), frame
        )

    def _dropped(self, frame: LiveFrame) -> None:
        self._unrequest(frame)
        if not frame.loading:
            self._start(self._say(frame.context, "stayed()"))

    @staticmethod
    def _unrequest(frame: LiveFrame | None) -> None:
        if frame and frame.requested:
            frame.requested.cancel()
            frame.requested = None

    def _started(self, event: dict[str, Any]) -> None:
        if frame := self.frames.get(event["frameId"]):
            frame.loading, frame.committed, frame.within_document = True, False, False
            self._unrequest(frame)

    def _navigated(self, described: dict[str, Any]) -> None:
        self._add(described["id"], described.get("parentId"))
        frame = self.frames[described["id"]]
        self._drop_children(frame)
        self._unrequest(frame)
        if not frame.refreshing:
            frame.refresh_timers = []
        frame.given_name = described.get("name", "")
        frame.unreachable = "unreachableUrl" in described
        frame.url = described.get("unreachableUrl") or described["url"]
        frame.document, frame.view = next(_loads), None
        frame.committed, frame.dirty, frame.hidden, frame.parts = True, True, False, False

    def _navigated_within(self, event: dict[str, Any]) -> None:
        """A link to `#` or a `pushState` is reported as a load too, but no download can follow it."""
        if frame := self.frames.get(event["frameId"]):
            frame.within_document, frame.url = True, event["url"]
            self._unrequest(frame)

    def _stopped(self, event: dict[str, Any]) -> None:
        if frame := self.frames.get(event["frameId"]):
            if frame.loading and not frame.committed:
                self.abandoned_loads += not frame.within_document
                self._start(self._say(frame.context, "stayed()"))
            frame.loading = frame.refreshing = False

    def _context_created(self, event: dict[str, Any]) -> None:
        about = event["context"].get("auxData", {})
        if about.get("isDefault") and (frame := self.frames.get(about["frameId"])):
            frame.context, frame.dirty = event["context"]["id"], True

    def _start(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _say(self, context: int | None, call: str) -> None:
        with suppress(ScreenChanged):
            await self.send("Runtime.evaluate", expression=f"__corebankSending.{call}", contextId=context)

    async def _rule_on_socket(self, context: int, question: str) -> None:
        with suppress(ValueError):  # a page can send a malformed question
            _, number, kind, url, body = question.split(" ")
            if kind == "open":
                allowed = self._traffic.may_open_socket(url)
            else:
                allowed = await self._traffic.may_send_message(url, b64decode(body), kind == "text")
            await self._say(context, f"answer({int(number)}, {int(allowed)})")

    def _told(self, event: dict[str, Any]) -> None:
        if event["name"] == "__corebankTell" and event["payload"].startswith("socket "):
            self._start(self._rule_on_socket(event["executionContextId"], event["payload"]))
            return
        for frame in self.frames.values():
            if frame.context == event["executionContextId"] and event["name"] == "__corebankTell":
                word, _, period = event["payload"].partition(" ")
                frame.dirty |= word not in ("parts", "answered")
                if word == "parts":
                    frame.parts = True
                elif word in ("polls", "answered"):
                    noted = self._traffic.polls if word == "polls" else self._traffic.answered
                    with suppress(ValueError, TypeError):  # a page can send a malformed message
                        noted.update(each_call(self._traffic.name_seen(*json.loads(period))))
                elif word == "refreshing":
                    frame.refreshing = frame.refresh_announced = True
                    frame.refresh_timers = [f"^a timer of {period} ms$"] if period.isdigit() else []
