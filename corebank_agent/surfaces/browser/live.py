"""The live view of a browser session, over the DevTools protocol."""

from __future__ import annotations

import asyncio
import json
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import compress
from typing import Any

from corebank_agent.screen.snapshot import Frame
from corebank_agent.surface.live import FileChooser, Picture, Piece, Point, Secrets, Spot
from corebank_agent.surface.protocol import ScreenChanged
from corebank_agent.surfaces.browser.file_choosers import FileChoosers
from corebank_agent.surfaces.browser.live_secrets import SecretCovers
from corebank_agent.surfaces.browser.observer import Observer
from corebank_agent.surfaces.browser.windows import LiveFrame, Window

FRAME_SECONDS = 0.04
# The browser may skip the last picture of a burst and then send no more, so a silent stream starts afresh.
SILENT_SECONDS = 2.0
_MODIFIERS = {"Alt": 1, "Control": 2, "Meta": 4, "Shift": 8}


class BrowserLiveView:
    def __init__(self, session: Observer) -> None:
        self._session = session
        self._window: Window | None = None
        self._covered: set[int] = set()
        self._unacknowledged: list[int] = []
        self._unchecked: Picture | None = None
        self._heard_at = 0.0
        self._shown: Picture | None = None
        self._was_silent = False
        self._choosers = FileChoosers()

    def front(self) -> BrowserWindow:
        return BrowserWindow(self._session.windows[-1])

    async def on_file_chooser(self, asked: Callable[[FileChooser], None] | None) -> None:
        if asked:
            await self._choosers.catch(self._session.windows[-1], asked)
        else:
            self._choosers.stop()

    async def stream(
        self, show: Callable[[Picture], None], wanted: Callable[[], bool], secrets: Secrets
    ) -> None:
        """This polls `wanted` instead of being cancelled, because a call to the browser must not be."""
        self._show, self._covered, self._covers = show, set(), SecretCovers(secrets)
        self._shown = None
        while wanted() and not self._session.crashed:
            with suppress(ScreenChanged):
                await self._keep_up()
            await asyncio.sleep(FRAME_SECONDS)
        await self._leave()

    async def _keep_up(self) -> None:
        if uncovered := self._uncovered():
            await self._leave()
            for frame in uncovered:
                document = frame.document
                await frame.window.call(frame, "cover")
                self._covered.add(document)
        if self._window and not self._unchecked and time.monotonic() - self._heard_at > SILENT_SECONDS:
            self._was_silent = True
            await self._leave()
        front = self._session.windows[-1]
        if self._unchecked or self._covers.outdated or front is not self._window:
            await self._show_if_safe(front)
        if front is not self._window:
            await self._leave()
            self._window, self._heard_at = front, time.monotonic()
            front.cdp.on("Page.screencastFrame", self._arrived)
            try:
                await front.send("Page.startScreencast", format="jpeg", quality=80)
            except ScreenChanged:
                await self._leave()
        # The browser draws the next picture only once the last is acknowledged, which sets the pace.
        while self._unacknowledged:
            await front.send("Page.screencastFrameAck", sessionId=self._unacknowledged.pop())

    async def _show_if_safe(self, front: Window) -> None:
        """A picture that may show a secret is dropped, and the stream starts afresh."""
        picture, self._unchecked, safe = self._unchecked, None, False
        try:
            safe = await self._covers.were_in_place(front) and front is self._window
        finally:
            if not safe:
                await self._leave()
        if safe and picture:
            if not (self._was_silent and picture == self._shown):
                self._show(picture)
            self._shown, self._was_silent = picture, False

    def _uncovered(self) -> list[LiveFrame]:
        """The frames that still show the last run's record, and must be blanked before any picture."""
        return [
            frame
            for frame in self._session.frames()
            if frame.hidden and frame.context and frame.document not in self._covered
        ]

    def _arrived(self, event: dict[str, Any]) -> None:
        self._unacknowledged.append(event["sessionId"])
        self._heard_at = time.monotonic()
        if self._window and not self._uncovered():
            size = event["metadata"]["deviceWidth"], event["metadata"]["deviceHeight"]
            self._unchecked = Picture(event["data"], *size, popup=self._window.is_popup)

    async def _leave(self) -> None:
        window, self._window, self._unchecked = self._window, None, None
        self._unacknowledged.clear()
        if window:
            window.cdp.remove_listener("Page.screencastFrame", self._arrived)
            with suppress(ScreenChanged):
                await window.send("Page.stopScreencast")


class BrowserWindow:
    def __init__(self, window: Window) -> None:
        self._window = window
        self.is_popup = window.is_popup

    async def spot(self, at: Point | None) -> Spot:
        window = self._window
        if at is None:
            frame = await self._focused()
            known = frame.view
            found = await window.call(frame, "nodeAt", None, known.revision if known else -1)
        else:
            # This command counts from the top of the document, not of the window.
            scroll = (await window.send("Page.getLayoutMetrics"))["cssLayoutViewport"]
            x, y = round(at[0] + scroll["pageX"]), round(at[1] + scroll["pageY"])
            hit = await window.send("DOM.getNodeForLocation", x=x, y=y)
            frame = window.frames.get(hit["frameId"]) or _top(window)
            known = frame.view
            found = await _node_at(frame, hit["backendNodeId"], known.revision if known else -1)
        frame.dirty = True
        if found["nodes"] is not None:
            known = Frame(frame.name, frame.url, data=json.loads(found["nodes"]), handle=frame.id)
        node = known.nodes[found["index"]] if known and found["index"] >= 0 else None
        choose = partial(window.call, frame, "choose", found["index"])
        return Spot(node, found["secret"], partial(window.call, frame, "secrets"), found["options"], choose)

    async def selection(self) -> list[Piece] | None:
        frame = await self._focused()
        pieces = [] if frame.hidden else await self._window.call(frame, "selection")
        return None if pieces is None else [Piece(*each) for each in pieces]

    async def _focused(self) -> LiveFrame:
        window = self._window
        frames = [frame for frame in window.frames.values() if frame.context]
        focused = await asyncio.gather(*(window.call(frame, "holdsFocus") for frame in frames))
        return next(compress(frames, focused), None) or _top(window)

    async def move(self, to: Point) -> None:
        await self._mouse("mouseMoved", to)

    async def click(self, at: Point, to: Point, button: str, count: int, held: Sequence[str]) -> None:
        mouse = partial(self._mouse, modifiers=sum(_MODIFIERS[key] for key in set(held)))
        await mouse("mouseMoved", at)
        await mouse("mousePressed", at, button=button, clickCount=count)
        if to != at:
            await mouse("mouseMoved", to, button=button)
        await mouse("mouseReleased", to, button=button, clickCount=count)

    async def wheel(self, at: Point, by: Point) -> None:
        await self._mouse("mouseWheel", at, deltaX=by[0], deltaY=by[1])

    async def _mouse(self, kind: str, at: Point, **more: Any) -> None:
        await self._window.send("Input.dispatchMouseEvent", type=kind, x=at[0], y=at[1], **more)

    async def press(self, key: str) -> None:
        await self._window.page.keyboard.press(key)

    async def write(self, text: str, pasted: bool) -> None:
        keyboard = self._window.page.keyboard
        await (keyboard.insert_text if pasted else keyboard.type)(text)

    async def close(self) -> None:
        await self._window.page.close()


def _top(window: Window) -> LiveFrame:
    return next(iter(window.frames.values()))


async def _node_at(frame: LiveFrame, backend_id: int, revision: int) -> dict[str, Any]:
    send = frame.window.send
    handle = await send("DOM.resolveNode", backendNodeId=backend_id, executionContextId=frame.context)
    reply = await send(
        "Runtime.callFunctionOn",
        objectId=handle["object"]["objectId"],
        functionDeclaration="function (known) { return __corebank.nodeAt(this, known); }",
        arguments=[{"value": revision}],
        returnByValue=True,
    )
    if "exceptionDetails" in reply:
        raise ScreenChanged(frame.name)
    found: dict[str, Any] = reply["result"]["value"]
    return found
