"""Covers secrets on a window's pages, for the live view. The texts come here, so no page is told a secret."""

from __future__ import annotations

from corebank_agent.surface.live import Secrets
from corebank_agent.surfaces.browser.windows import Window


class SecretCovers:
    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._revision = secrets.revision
        self._documents: set[int] = set()

    @property
    def outdated(self) -> bool:
        return self._revision != self._secrets.revision

    async def were_in_place(self, window: Window) -> bool:
        """Cover what is new. Returns whether a picture that was drawn before this call is safe to show."""
        frames = [frame for frame in window.frames.values() if frame.context and not frame.unreachable]
        documents, self._revision = {frame.document for frame in frames}, self._secrets.revision
        safe = documents == self._documents  # A document that has gone can no longer be checked.
        self._documents = set()  # So it stays unsafe if a call below fails.
        for frame in frames:
            texts = await window.call(frame, "uncheckedTexts", self._revision)
            found = [(n, spans) for n, text in enumerate(texts) if (spans := self._secrets.places_in(text))]
            if texts and await window.call(frame, "coverSecrets", found):
                safe = False
        self._documents = documents
        if not safe:
            await window.send("Page.captureScreenshot", format="jpeg", quality=1)  # It waits for the paint.
        return safe
