"""One thing done to a screen, by anyone, and how it reaches the browser."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from corebank_agent.capability.schema import Risk
from corebank_agent.screen import layout
from corebank_agent.screen.snapshot import CHECKED, Frame, Node
from corebank_agent.surfaces.browser import input as hands
from corebank_agent.surfaces.browser.session import Session

Kind = Literal[
    "go", "click", "hover", "press", "type", "select", "check", "upload", "tool", "raw", "scroll", "close"
]
DialogAnswer = Callable[[str, str], tuple[bool, str | None]]


def no_dialog(kind: str, text: str) -> tuple[bool, str | None]:
    """Says whether a dialog is expected, and the text to accept it with (None dismisses it)."""
    return False, None


@dataclass(frozen=True)
class ToolCall:
    frame: Frame
    offer: Mapping[str, Any]
    arguments: Mapping[str, Any]


@dataclass(frozen=True)
class Gesture:
    """`text` is the address, key, text, option, `true`/`false`, file, or offset to scroll to.

    `raw` sends a person's own input, and `at` is where they pointed. `by_keys` types key by key.
    """

    kind: Kind
    step: str
    node: Node | None = None
    text: str | None = field(default=None, repr=False)
    risk: Risk = "safe"
    secret: bool = False
    dialogs: DialogAnswer = no_dialog
    tool: ToolCall | None = None
    into: str | None = None
    raw: Callable[[], Awaitable[None]] | None = None
    at: tuple[float, float] | None = None
    by_keys: bool = False

    @property
    def control(self) -> str | None:
        if self.tool:
            return str(self.tool.offer["name"])
        return layout.name_of(self.node) if self.node else None

    @property
    def frame(self) -> Frame | None:
        return self.tool.frame if self.tool else self.node.frame if self.node else None


async def take_aim(session: Session, gesture: Gesture) -> hands.Aim | None:
    """Raises `Gone` if the screen is no longer the one that the gesture was chosen on. Sends nothing."""
    if gesture.tool:
        session.live(gesture.tool.frame).dirty = True
    if gesture.node is None or gesture.raw:
        return None
    how = "click" if gesture.kind == "check" else gesture.kind
    return await hands.aim(
        session, gesture.node, "focus" if gesture.kind == "check" and _is_set(gesture) else how
    )


def _is_set(gesture: Gesture) -> bool:
    return gesture.node is not None and gesture.node.has(CHECKED) == (gesture.text == "true")


async def send(session: Session, gesture: Gesture, aim: hands.Aim | None) -> Any:
    text = gesture.text or ""
    if gesture.raw:
        await gesture.raw()
    elif gesture.tool:
        frame, offer = session.live(gesture.tool.frame), gesture.tool.offer
        reply = await frame.window.call(
            frame, "callTool", offer["name"], gesture.tool.arguments, offer["version"]
        )
        frame.dirty = True
        return reply
    elif aim is None:
        session.go(text, gesture.into)
    elif gesture.kind == "click" or (gesture.kind == "check" and not _is_set(gesture)):
        await hands.click(aim)
    elif gesture.kind == "scroll":
        await hands.scroll(aim, float(text))
    elif gesture.kind == "hover":
        await hands.hover(aim)
    elif gesture.kind == "press":
        await hands.press(aim, text)
    elif gesture.kind == "type":
        await hands.type_text(session, aim, text, gesture.by_keys)
    elif gesture.kind == "select":
        await hands.choose(aim, aim.node.extra["options"].index(text))
    elif gesture.kind == "upload":
        await hands.attach(aim, Path(text))
    return None
