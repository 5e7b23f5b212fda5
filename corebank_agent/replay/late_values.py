"""Waits for a value that the page fills in by itself, some time after it has settled."""

from __future__ import annotations

import re
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

from corebank_agent.control.guarded_session import GuardedSession
from corebank_agent.errors import Stop
from corebank_agent.screen.snapshot import Node
from corebank_agent.screen.templates import normalize
from corebank_agent.surface.protocol import ScreenChanged

T = TypeVar("T")
# A timer that ends changes nothing on the screen, so no event tells of it.
LOOK_AGAIN_SECONDS = 0.25
# The real value may be a zero that looks like its placeholder. It is accepted if a script has written it
# exactly once, and it has then stayed for this long.
STANDING_SECONDS = 2.0
_TRAILS_OFF = re.compile(r"(?:[^\d\s]+ ?){0,3}(?:\.\.\.|…)")


async def placeholder_of(guarded: GuardedSession, node: Node, text: str) -> str | None:
    """The text that stood where a value later appeared. One with the digits 1 to 9 may be a record's data."""
    with suppress(ScreenChanged):
        earlier: str = (await guarded.session.inspect(node.frame, "pastOf", node.index))["earlier"]
        is_data = re.search("[1-9]", earlier) or guarded.ledger.redactor.hides(earlier)
        if earlier and not is_data and normalize(earlier) != normalize(text):
            return earlier
    return None


async def final_value(
    guarded: GuardedSession,
    placeholder: str | None,
    where: str,
    read: Callable[[], Awaitable[tuple[T, Node, str]]],
) -> T:
    """`read` returns a result, its node and its text. A placeholder is accepted once the page is idle."""
    session = guarded.session
    started = time.monotonic()
    written: float | None = None
    final: str | None = None
    while True:
        result, node, text = await read()
        try:
            if await session.outwait_old_value(node, guarded.context.bindings):
                continue
        except ScreenChanged:
            continue
        sealed = placeholder is not None and normalize(text) == normalize(placeholder)
        loading = session.may_change and len(text) < 40 and _TRAILS_OFF.fullmatch(text)
        if text == final or not (sealed or loading):
            return result
        now = time.monotonic()
        with suppress(ScreenChanged):
            past = await session.inspect(node.frame, "pastOf", node.index)
            is_a_written_zero = past["times"] == 1 and "0" in text
            written = (written or now) if is_a_written_zero else None
            stands = written is not None and now - written >= STANDING_SECONDS
            if not past["failed"] and (stands or not past["working"]):
                final = text  # the work may have ended since it was read, so it must be there once more
                continue
        if now - started > guarded.context.timeout:
            raise Stop("value_pending", f"a value {where}", f'its placeholder, "{text}"')
        await session.changes(LOOK_AGAIN_SECONDS)
