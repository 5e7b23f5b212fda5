"""Catches the file choosers that a step or a person opens, and gives them their files."""

from __future__ import annotations

import mimetypes
from base64 import b64encode
from collections.abc import Callable, Sequence
from typing import Any

from corebank_agent.surface.live import FileChooser
from corebank_agent.surface.protocol import ScreenChanged
from corebank_agent.surfaces.browser.windows import LiveFrame, Window


def for_the_page(files: Sequence[tuple[str, bytes]]) -> list[tuple[str, str, str]]:
    """Files are given by their contents, since the browser leaves a file on disk out of a held request."""
    return [
        (name, mimetypes.guess_type(name)[0] or "application/octet-stream", b64encode(data).decode())
        for name, data in files
    ]


class FileChoosers:
    def __init__(self) -> None:
        self._listeners: dict[Window, Callable[[dict[str, Any]], None]] = {}

    async def catch(self, window: Window, asked: Callable[[FileChooser], None]) -> None:
        def opened(event: dict[str, Any]) -> None:
            if (frame := window.frames.get(event["frameId"])) and "backendNodeId" in event:
                asked(_Chooser(frame, event["backendNodeId"], event["mode"] == "selectMultiple"))

        if window not in self._listeners:
            await window.send("Page.setInterceptFileChooserDialog", enabled=True)
            window.cdp.on("Page.fileChooserOpened", opened)
            self._listeners[window] = opened

    def stop(self) -> None:
        """The browser is not told, since a page that is loading would keep a hand-back waiting."""
        while self._listeners:
            window, listener = self._listeners.popitem()
            window.cdp.remove_listener("Page.fileChooserOpened", listener)


class _Chooser:
    def __init__(self, frame: LiveFrame, field: int, multiple: bool) -> None:
        self.multiple = multiple
        self._frame, self._document, self._field = frame, frame.document, field

    async def check(self) -> None:
        await self._handle()

    async def give(self, files: Sequence[tuple[str, bytes]]) -> None:
        self._frame.dirty = True
        await self._frame.window.send(
            "Runtime.callFunctionOn",
            objectId=await self._handle(),
            functionDeclaration="function (files) { __corebank.giveFiles(this, files); }",
            arguments=[{"value": for_the_page(files)}],
        )

    async def _handle(self) -> str:
        frame = self._frame
        if frame.document != self._document or not frame.context:
            raise ScreenChanged(frame.name)
        found = await frame.window.send(
            "DOM.resolveNode", backendNodeId=self._field, executionContextId=frame.context
        )
        return str(found["object"]["objectId"])
