"""The text that a person copies out of a session, without its secrets."""

from __future__ import annotations

import re
from collections.abc import Sequence

from corebank_agent.surface.live import Piece, Secrets

HIDDEN = "[hidden]"
_MARK = "\0"


def copied_text(pieces: Sequence[Piece], secrets: Secrets) -> str:
    """Secrets are looked for in the whole text, since a selected part of one would match nothing."""
    wholes = [piece.before + piece.selected + piece.after for piece in pieces]
    page = "".join(wholes)
    secret = {at for start, end in secrets.places_in(page) for at in range(start, end)}
    text, offset = "", 0
    for piece, whole in zip(pieces, wholes, strict=True):
        if piece.selected:
            secret |= {offset + at for start, end in secrets.places_in(whole) for at in range(start, end)}
            placed = enumerate(piece.selected, offset + len(piece.before))
            part = "".join(_MARK if at in secret else each for at, each in placed)
            text += piece.gap + (part if piece.keeps_spaces else re.sub(r"\s+", " ", part))
        offset += len(whole)
    for start, end in secrets.places_in(text):  # Evening out the spaces may have made one whole.
        text = text[:start] + _MARK * (end - start) + text[end:]
    return re.sub(f"{_MARK}+", HIDDEN, text).strip()
