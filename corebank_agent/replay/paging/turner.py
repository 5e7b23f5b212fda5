"""Presses a pager or scrolls a list, and lets only such requests leave as that may send."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass, field

from corebank_agent.capability.paging import Paging
from corebank_agent.capability.schema import Target
from corebank_agent.control.guarded_session import GuardedSession
from corebank_agent.control.requests import Requests, payload_of
from corebank_agent.errors import Stop
from corebank_agent.replay import actions, load_errors
from corebank_agent.replay.paging.ways import Exploring, Way
from corebank_agent.replay.paging.windows import Window, incomplete
from corebank_agent.screen.pagers import address
from corebank_agent.surface.gestures import Gesture
from corebank_agent.surface.requests import Held

# With these, a control that was tried has shown itself to be no pager.
_NO_PAGER = (
    "unexpected_request",
    "unexpected_dialog",
    "origin_not_allowed",
    "target_covered",
    "policy_denied",
)

Allows = Callable[[Held, bool], bool]
"""Whether a request may leave, given whether it asks for something onward."""


@dataclass(frozen=True)
class Listing:
    """What is known of a list. `look` raises `Stop` unless the screen shows it, for the right record."""

    step: str
    look: Callable[[], Awaitable[Window]]
    next: Target | None = None
    known: Paging | None = None
    sends: Sequence[str] = ()
    exploring: Exploring | None = None
    tries: bool = True
    """Whether a button may be pressed to see if it is a pager."""


@dataclass
class Turn:
    """What one press or scroll has sent, and what was held back. `onward` is as for `Allows`."""

    sent: list[Held] = field(default_factory=list)
    held: list[Held] = field(default_factory=list)
    onward: bool = False
    refused: bool = False


class _Guard(Requests):
    def __init__(self, usual: Requests, allows: Allows, onward: Collection[str]) -> None:
        self.turn = Turn()
        self._usual, self._allows, self._onward = usual, allows, onward

    def begin(self, gesture: Gesture) -> None:
        self._usual.begin(Gesture(gesture.kind, ""))

    def is_background(self, request: Held) -> bool:
        return self._usual.is_background(request)

    def is_harmless(self, request: Held, gesture: Gesture | None) -> bool:
        turn = self.turn
        if (
            request.kind == "resource"
            or request.redirected
            or (request.kind != "page" and self.is_background(request))
        ):
            return self._usual.is_harmless(request, None)
        if any(each.kind == "page" or request.only_asks for each in turn.sent):
            # What the new page sends as it loads is judged as on any other page.
            allowed = self._usual.is_harmless(request, None)
        else:
            fields = payload_of(request, gesture).fields
            onward = any(text in self._onward for texts in fields.values() for text in texts)
            allowed = self._allows(request, onward)
            turn.onward |= onward
        (turn.sent if allowed else turn.held).append(request)
        return allowed


class Turner:
    """`onward` are the values that a request for the next rows may hold, such as the next page's number."""

    def __init__(self, guarded: GuardedSession, listing: Listing) -> None:
        self._guarded, self._listing = guarded, listing
        self._sealed = actions.matcher(listing.sends)

    async def press(self, way: Way, onward: Collection[str] = (), more: bool = False) -> Turn:
        """A pager may ask for anything. A control that is only being tried must show that it leads on."""
        listing, usual = self._listing, self._guarded.writes.requests
        is_pager, explores = way.sort == "pager", listing.exploring is not None

        def allows(request: Held, leads_on: bool) -> bool:
            by_script = request.kind != "page"
            if request.only_asks:
                return is_pager or leads_on or bool(address(way.node)) or (by_script and (explores or more))
            if explores:
                return is_pager or (leads_on and more and by_script)
            released = listing.next is not None and listing.known is None
            return is_pager and (
                self._sealed(request.named) or (released and usual.is_harmless(request, None))
            )

        guard = _Guard(usual, allows, onward)
        try:
            await self._act(
                Gesture("select" if way.option else "click", listing.step, way.node, way.option), guard
            )
        except Stop as stop:
            if stop.code not in _NO_PAGER or (is_pager and not guard.turn.held):
                raise
            guard.turn.refused = True
        return guard.turn

    async def scroll(self, window: Window, to: float, onward: Collection[str] = ()) -> Turn:
        def allows(request: Held, leads_on: bool) -> bool:
            learns = leads_on and self._listing.exploring is not None
            return request.only_asks or self._sealed(request.named) or learns

        guard = _Guard(self._guarded.writes.requests, allows, onward)
        try:
            await self._act(Gesture("scroll", self._listing.step, window.records[-1][0], str(to)), guard)
        except Stop as stop:
            if stop.code != "unexpected_request":
                raise
            found = f"that scrolling sends {stop.found}, which is not known to only read"
            raise incomplete("the rest of the list", found) from None
        return guard.turn

    async def go(self, window: Window, url: str) -> None:
        gesture = Gesture("go", self._listing.step, text=url, into=window.grids[0].table.frame.handle)
        await self._act(
            gesture, _Guard(self._guarded.writes.requests, lambda request, _: request.only_asks, ())
        )

    async def _act(self, gesture: Gesture, guard: _Guard) -> None:
        guarded = self._guarded
        with guarded.writes.judging_by(guard):
            done = await guarded.act(gesture, guarded.lease.ticket)
        if stop := load_errors.failed_request(done.events.failures):
            raise stop
