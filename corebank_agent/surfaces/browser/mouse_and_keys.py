"""Trusted mouse and key input. Aiming at a node sends nothing, and comes before acting on it."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from corebank_agent.errors import Stop
from corebank_agent.screen.snapshot import CHECKED, PASSWORD, Node
from corebank_agent.surface.gestures import Gesture
from corebank_agent.surface.live import FileChooser
from corebank_agent.surface.protocol import ScreenChanged
from corebank_agent.surfaces.browser.file_choosers import FileChoosers, for_the_page
from corebank_agent.surfaces.browser.windows import LiveFrame

# Of a longer text, only the end is typed key by key.
MOST_KEYS = 200
CHOOSER_SECONDS = 5.0
# A page takes a press for a drag only once the pointer has moved some pixels, and over several events.
DRAG_START, DRAG_STEPS, DRAG_AIMS = 6, 4, 3
ALT = 1  # among the protocol's modifiers


@dataclass(frozen=True)
class Aim:
    node: Node
    frame: LiveFrame
    x: float
    y: float
    listens_to_keys: bool


async def aim(frame: LiveFrame, node: Node, gesture: Gesture) -> Aim:
    frame.dirty = True
    point = await frame.window.call(frame, "aim", node.frame.revision, node.index, _means(gesture))
    keys = point.get("keys", False)
    if gesture.onto and "refused" not in point:
        await frame.window.call(frame, "aimDrop", gesture.onto.index)
    inner = frame
    while point.get("crossed") is not None:
        inner = list(inner.outward())[point["crossed"]]
        point = await _climb(inner, point["x"], point["y"])
        assert inner.parent is not None
        inner = inner.parent
    if point.get("refused") == "stale":
        raise ScreenChanged(frame.name)
    if "refused" in point:
        found = f'it covered by "{point["by"]}"' if point.get("by") else f"it {point['refused']}"
        raise Stop("target_covered", f"a {node.role} that a person could use", found)
    return Aim(node, frame, point["x"], point["y"], keys)


async def _climb(inner: LiveFrame, x: float, y: float) -> dict[str, Any]:
    """Convert a point in a frame to the coordinates of its parent, which has another origin."""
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


async def perform(at: Aim, gesture: Gesture) -> None:
    """Raises `TimeoutError` if a button that was to ask for a file does not."""
    window, index, text = at.frame.window, at.node.index, gesture.text or ""

    def mouse(kind: str, **more: Any) -> Any:
        return window.send("Input.dispatchMouseEvent", type=kind, x=at.x, y=at.y, **more)

    def click(button: str, count: int) -> list[Any]:
        return [mouse(kind, button=button, clickCount=count) for kind in ("mousePressed", "mouseReleased")]

    match _means(gesture):
        case "click" if gesture.kind == "upload":
            asked: asyncio.Queue[FileChooser] = asyncio.Queue()
            choosers = FileChoosers()
            await choosers.catch(window, asked.put_nowait)
            try:
                await asyncio.gather(*click("left", 1))
                chooser = await asyncio.wait_for(asked.get(), CHOOSER_SECONDS)
            finally:
                choosers.stop()
            await chooser.give([await _file(text)])
        case "click" | "expand":
            await asyncio.gather(*click("left", 1))
        case "double_click":
            await asyncio.gather(*click("left", 1), *click("left", 2))
        case "right_click":
            await asyncio.gather(*click("right", 1))
        case "drag":
            await _drag(at)
        case "hover":
            await mouse("mouseMoved")
        case "press" | "dismiss":
            await _press(at, text)
        case "type":
            if gesture.secret and not at.node.has(PASSWORD):
                await window.call(at.frame, "coverForSecret", index)
            await _type(at, text, gesture.by_keys, gesture.manner == "erase")
        case "select":
            chosen = [at.node.extra["options"].index(each) for each in text.split("\n")]
            await window.call(at.frame, "choose", index, chosen if "chosen" in at.node.extra else chosen[0])
        case "scroll":
            await window.call(at.frame, "scrollList", index, float(text))
        case "upload":
            await window.call(at.frame, "attach", index, for_the_page([await _file(text)]))
    if gesture.then_key:
        await window.page.keyboard.press(gesture.then_key)


async def _file(location: str) -> tuple[str, bytes]:
    path = Path(location)
    return path.name, await asyncio.to_thread(path.read_bytes)


def _means(gesture: Gesture) -> str:
    """A checkbox is set by a click. One that is as wanted only gets the focus, as does an open item."""
    if gesture.kind == "expand" and gesture.node and gesture.node.extra.get("expanded"):
        return "focus"
    if gesture.manner == "open" or (
        gesture.kind == "upload" and gesture.node and gesture.node.role != "file"
    ):
        return "click"
    if gesture.continues and gesture.kind == "press":
        return "dismiss"
    if gesture.kind != "check" or gesture.node is None:
        return gesture.kind
    return "focus" if gesture.node.has(CHECKED) == (gesture.text == "true") else "click"


async def _press(at: Aim, key: str) -> None:
    """An access key answers to the character that a real keyboard sends along with Alt."""
    window, letter = at.frame.window, key.removeprefix("Alt+")
    if len(letter) != 1 or letter == key or not letter.isalnum():
        await window.page.keyboard.press(key)
        return
    code = f"{'Digit' if letter.isdigit() else 'Key'}{letter.upper()}"
    pressed = {
        "key": letter,
        "windowsVirtualKeyCode": ord(letter.upper()),
        "modifiers": ALT,
        "isSystemKey": True,
        "code": code,
    }
    await window.page.keyboard.down("Alt")
    await window.send("Input.dispatchKeyEvent", type="keyDown", text=letter, unmodifiedText=letter, **pressed)
    await window.send("Input.dispatchKeyEvent", type="keyUp", **pressed)
    await window.page.keyboard.up("Alt")


async def _drag(at: Aim) -> None:
    """The target is looked for once the drag is under way, since a page may then make room or show more."""
    window = at.frame.window
    mouse = window.page.mouse
    await mouse.move(at.x, at.y)
    await mouse.down()
    await mouse.move(at.x + DRAG_START, at.y + DRAG_START, steps=2)
    for _ in range(DRAG_AIMS):
        if not (way := await window.call(at.frame, "wayToDrop")):
            break
        for steps in (
            DRAG_STEPS,
            1,
        ):  # the browser's own drag enters a target with one move, and is over it with the next
            await mouse.move(at.x + way["x"], at.y + way["y"], steps=steps)
            may_drop = await window.call(at.frame, "mayDrop", way)
        if may_drop:
            await mouse.up()
            return
    await window.call(at.frame, "missDrop")
    await mouse.move(at.x, at.y)
    await window.page.keyboard.press("Escape")
    await mouse.up()


async def _type(at: Aim, text: str, by_keys: bool, erases: bool) -> None:
    """Replaces the field's text, which aiming has selected."""
    window = at.frame.window
    keyboard = window.page.keyboard
    for key in ("End", *["Backspace"] * len(at.node.value)) if erases else ():
        await keyboard.press(key)
    if at.node.role == "textbox" and at.node.extra.get("drawn"):
        # An editor keeps a selection of its own, and Enter alone may send its form.
        await keyboard.press("ControlOrMeta+a")
        await keyboard.press("Delete")
        for number, line in enumerate(text.split("\n")):
            if number:
                await keyboard.press("Shift+Enter")
            if line:
                await keyboard.insert_text(line)
    elif at.node.extra.get("iso"):
        await window.call(at.frame, "choose", at.node.index, text)
    elif not text:
        await window.page.keyboard.press("Delete")
    elif (by_keys or at.listens_to_keys) and "\n" not in text:
        if start := text[:-MOST_KEYS]:
            await window.send("Input.insertText", text=start)
        await window.page.keyboard.type(text[-MOST_KEYS:])
    else:
        await window.send("Input.insertText", text=text)
