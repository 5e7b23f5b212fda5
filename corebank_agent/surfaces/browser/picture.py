"""Screenshots with secrets and personal data painted over."""

from __future__ import annotations

from base64 import b64decode
from collections.abc import Callable
from contextlib import suppress

from corebank_agent.surface.protocol import ScreenChanged
from corebank_agent.surfaces.browser.windows import LiveFrame, Window


async def masked_picture(window: Window, hides: Callable[[str], bool]) -> bytes | None:
    frames = [frame for frame in window.frames.values() if frame.context and not frame.unreachable]
    try:
        for frame in frames:
            unknown = frame.view is None or frame.hidden
            await window.call(
                frame, "mask", None if unknown else _to_hide(frame, hides), frame.view and frame.view.revision
            )
        return b64decode((await window.send("Page.captureScreenshot", format="png"))["data"])
    except ScreenChanged:
        return None  # a picture that may not be masked is not taken
    finally:
        for frame in frames:
            with suppress(ScreenChanged):
                await window.call(frame, "unmask")


def _to_hide(frame: LiveFrame, hides: Callable[[str], bool]) -> list[int]:
    assert frame.view is not None
    return [
        node.index
        for node in frame.view.nodes
        if (node.name and hides(node.name)) or (node.value and hides(node.value))
    ]
