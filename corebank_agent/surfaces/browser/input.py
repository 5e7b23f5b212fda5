"""Real input. A node is first aimed at, which sends nothing, and only then acted on."""

from __future__ import annotations

import asyncio
import mimetypes
from base64 import b64decode, b64encode
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from corebank_agent.errors import Stop
from corebank_agent.screen.snapshot import Frame, Node
from corebank_agent.surfaces.browser.session import Session
from corebank_agent.surfaces.browser.windows import Gone, LiveFrame

# Of a longer text, only the end is typed key by key.
MOST_KEYS = 200


@dataclass(frozen=True)
class Aim:
    node: Node
    frame: LiveFrame
    x: float
    y: float
    listens_to_keys: bool


async def aim(session: Session, node: Node, how: str) -> Aim:
    """Raises `Gone` if the screen has changed since the node was seen."""
    frame = session.live(node.frame)
    frame.dirty = True
    point = await frame.window.call(frame, "aim", node.frame.revision, node.index, how)
    keys = point.get("keys", False)
    inner = frame
    while point.get("crossed") is not None:
        inner = list(inner.outward())[point["crossed"]]
        point = await _climb(inner, point["x"], point["y"])
        assert inner.parent is not None
        inner = inner.parent
    if point.get("refused") == "stale":
        raise Gone(frame.name)
    if "refused" in point:
        found = f'it covered by "{point["by"]}"' if point.get("by") else f"it {point['refused']}"
        raise Stop(
            "target_covered", f"a {node.role} that a person could use", found, "Nothing is forced through."
        )
    return Aim(node, frame, point["x"], point["y"], keys)


async def _climb(inner: LiveFrame, x: float, y: float) -> dict[str, Any]:
    """Carry a point out of a frame whose parent has another origin."""
    window = inner.window
    assert inner.parent is not None
    owner = await window.send("DOM.getFrameOwner", frameId=inner.id)
    handle = await window.send(
        "DOM.resolveNode", backendNodeId=owner["backendNodeId"], executionContextId=inner.parent.context
    )
    reply = await window.send(
        "Runtime.callFunctionOn",
        objectId=handle["object"]["objectId"],
        functionDeclaration="function (x, y) { return __corebank.climb(this, x, y); }",
        arguments=[{"value": x}, {"value": y}],
        returnByValue=True,
    )
    point: dict[str, Any] = reply["result"]["value"]
    return point


async def click(at: Aim) -> None:
    def mouse(kind: str) -> Any:
        return at.frame.window.send(
            "Input.dispatchMouseEvent", type=kind, x=at.x, y=at.y, button="left", clickCount=1
        )

    await asyncio.gather(mouse("mousePressed"), mouse("mouseReleased"))


async def hover(at: Aim) -> None:
    await at.frame.window.send("Input.dispatchMouseEvent", type="mouseMoved", x=at.x, y=at.y)


async def press(at: Aim, key: str) -> None:
    await at.frame.window.page.keyboard.press(key)


async def type_text(session: Session, at: Aim, text: str, by_keys: bool) -> None:
    """Replaces the field's text, then leaves the field as a person would, so that its handlers run."""
    if at.node.extra.get("iso"):
        await at.frame.window.call(at.frame, "choose", at.node.index, text)
    elif not text:
        await press(at, "Delete")
    elif (by_keys or at.listens_to_keys) and "\n" not in text:
        if start := text[:-MOST_KEYS]:
            await at.frame.window.send("Input.insertText", text=start)
        await at.frame.window.page.keyboard.type(text[-MOST_KEYS:])
    else:
        await at.frame.window.send("Input.insertText", text=text)
    session.leave_field = at.frame


async def scroll(at: Aim, to: float) -> None:
    """Scrolls the box that the node is in."""
    await at.frame.window.call(at.frame, "scrollList", at.node.index, to)


async def ask(session: Session, seen: Frame, question: str, *arguments: Any) -> dict[str, Any]:
    """More about some nodes than a snapshot holds. Raises `Gone` if the screen has changed since."""
    frame = session.live(seen)
    answer: dict[str, Any] | None = await frame.window.call(frame, question, seen.revision, *arguments)
    if answer is None:
        frame.dirty = True
        raise Gone(frame.name)
    return answer


async def choose(at: Aim, option: int) -> None:
    await at.frame.window.call(at.frame, "choose", at.node.index, option)


async def attach(at: Aim, path: Path) -> None:
    kind = mimetypes.guess_type(path.name)[0] or "application/octet-stream"
    content = b64encode(await asyncio.to_thread(path.read_bytes)).decode()
    await at.frame.window.call(at.frame, "attach", at.node.index, path.name, kind, content)


async def picture(session: Session, hides: Callable[[str], bool]) -> bytes | None:
    """A PNG of the front window, with every node that `hides` names painted over, in all frames."""
    window = session.windows[-1]
    frames = [frame for frame in window.frames.values() if frame.context and not frame.unreachable]
    try:
        for frame in frames:
            unknown = frame.view is None or frame.retired == frame.document
            await window.call(
                frame, "mask", None if unknown else _to_hide(frame, hides), frame.view and frame.view.revision
            )
        return b64decode((await window.send("Page.captureScreenshot", format="png"))["data"])
    except Gone:
        return None  # a picture that may not be masked is not taken
    finally:
        for frame in frames:
            with suppress(Gone):
                await window.call(frame, "unmask")


def _to_hide(frame: LiveFrame, hides: Callable[[str], bool]) -> list[int]:
    assert frame.view is not None
    return [
        node.index
        for node in frame.view.nodes
        if (node.name and hides(node.name)) or (node.value and hides(node.value))
    ]
