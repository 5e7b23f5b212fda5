"""A session as a person sees and drives it: pictures out, mouse and keys in."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from corebank_agent.screen.snapshot import Frame, Node
from corebank_agent.surfaces.browser.session import Session
from corebank_agent.surfaces.browser.windows import Gone, LiveFrame, Window

FRAME_SECONDS = 0.04
Point = tuple[float, float]
_MODIFIERS = {"Alt": 1, "Control": 2, "Meta": 4, "Shift": 8}


class Screencast:
    """Gives `show` a base64 JPEG of the front window, and its size, whenever that changes."""

    def __init__(self, session: Session, show: Callable[[dict[str, Any]], None]) -> None:
        self._session = session
        self._show = show
        self._window: Window | None = None
        self._veiled: set[int] = set()
        self._unacknowledged: list[int] = []

    async def run(self, wanted: Callable[[], bool]) -> None:
        """Ends when it is no longer wanted, since a call to the browser must not be cancelled."""
        while wanted() and not self._session.crashed:
            with suppress(Gone):
                await self._keep_up()
            await asyncio.sleep(FRAME_SECONDS)
        await self._leave()

    async def _keep_up(self) -> None:
        if unveiled := self._unveiled():
            await self._leave()
            for frame in unveiled:
                document = frame.document
                await frame.window.call(frame, "veil")
                self._veiled.add(document)
        front = self._session.windows[-1]
        if front is not self._window:
            await self._leave()
            self._window = front
            front.cdp.on("Page.screencastFrame", self._arrived)
            try:
                await front.send("Page.startScreencast", format="jpeg", quality=80)
            except Gone:
                await self._leave()
        # The browser draws the next picture only once the last is acknowledged, which sets the pace.
        while self._unacknowledged:
            await front.send("Page.screencastFrameAck", sessionId=self._unacknowledged.pop())

    def _unveiled(self) -> list[LiveFrame]:
        """Frames that still show the record of the session's last run."""
        return [
            frame
            for frame in self._session.frames()
            if frame.retired == frame.document and frame.context and frame.document not in self._veiled
        ]

    def _arrived(self, event: dict[str, Any]) -> None:
        self._unacknowledged.append(event["sessionId"])
        if self._window and not self._unveiled():
            size = {"width": event["metadata"]["deviceWidth"], "height": event["metadata"]["deviceHeight"]}
            self._show({"jpeg": event["data"], "popup": self._window.is_popup, **size})

    async def _leave(self) -> None:
        window, self._window = self._window, None
        self._unacknowledged.clear()
        if window:
            window.cdp.remove_listener("Page.screencastFrame", self._arrived)
            with suppress(Gone):
                await window.send("Page.stopScreencast")


@dataclass(frozen=True)
class Spot:
    """What is under the pointer or has the focus. `options` are those of a list with a native picker.

    One that cannot be chosen is None.
    """

    frame: LiveFrame
    node: Node | None
    secret: bool
    options: list[str | None] | None


async def spot(window: Window, point: Point | None) -> Spot:
    """With no point, the focus. Raises `Gone` while the document is being replaced."""
    if point is None:
        frames = [frame for frame in window.frames.values() if frame.context]
        focused = await asyncio.gather(*(window.call(frame, "holdsFocus") for frame in frames))
        frame = next((each for each, has in zip(frames, focused, strict=True) if has), None) or _top(window)
        known = frame.view
        found = await window.call(frame, "nodeAt", None, known.revision if known else -1)
    else:
        # This command counts from the top of the document, not of the window.
        scroll = (await window.send("Page.getLayoutMetrics"))["cssLayoutViewport"]
        x, y = round(point[0] + scroll["pageX"]), round(point[1] + scroll["pageY"])
        hit = await window.send("DOM.getNodeForLocation", x=x, y=y)
        frame = window.frames.get(hit["frameId"]) or _top(window)
        known = frame.view
        found = await _node_at(frame, hit["backendNodeId"], known.revision if known else -1)
    frame.dirty = True
    if found["nodes"] is not None:
        known = Frame(frame.name, frame.url, data=json.loads(found["nodes"]), handle=frame.id)
    node = known.nodes[found["index"]] if known and found["index"] >= 0 else None
    return Spot(frame, node, found["secret"], found["options"])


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
        raise Gone(frame.name)
    found: dict[str, Any] = reply["result"]["value"]
    return found


async def secrets_in(frame: LiveFrame) -> list[str]:
    """What the frame's password and one-time-code fields hold."""
    return list(await frame.window.call(frame, "secrets"))


async def move(window: Window, to: Point) -> None:
    await window.send("Input.dispatchMouseEvent", type="mouseMoved", x=to[0], y=to[1])


async def click(window: Window, at: Point, to: Point, button: str, count: int, held: list[str]) -> None:
    """A drag, if the button comes up somewhere else."""

    def mouse(kind: str, point: Point, **more: Any) -> Any:
        modifiers = sum(_MODIFIERS[key] for key in set(held))
        return window.send(
            "Input.dispatchMouseEvent", type=kind, x=point[0], y=point[1], modifiers=modifiers, **more
        )

    await mouse("mouseMoved", at)
    await mouse("mousePressed", at, button=button, clickCount=count)
    if to != at:
        await mouse("mouseMoved", to, button=button)
    await mouse("mouseReleased", to, button=button, clickCount=count)


async def wheel(window: Window, at: Point, by: Point) -> None:
    await window.send(
        "Input.dispatchMouseEvent", type="mouseWheel", x=at[0], y=at[1], deltaX=by[0], deltaY=by[1]
    )


async def press(window: Window, key: str) -> None:
    await window.page.keyboard.press(key)


async def write(window: Window, text: str, pasted: bool) -> None:
    await (window.page.keyboard.insert_text(text) if pasted else window.page.keyboard.type(text))


async def close(window: Window) -> None:
    await window.page.close()
