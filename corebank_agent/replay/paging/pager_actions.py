"""Presses a pager or scrolls a list, and lets out only the requests that paging may send."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass

from corebank_agent.capability.paging import Paging
from corebank_agent.capability.schema import Target
from corebank_agent.control.guarded_session import GuardedSession
from corebank_agent.control.requests import Requests, payload_of
from corebank_agent.errors import Stop
from corebank_agent.replay import load_errors
from corebank_agent.replay.paging.controls import Control, PagerHints
from corebank_agent.replay.paging.visible_rows import VisibleRows, incomplete
from corebank_agent.replay.request_patterns import matcher
from corebank_agent.screen.pagers import address
from corebank_agent.surface.calls import each_call
from corebank_agent.surface.gestures import Gesture
from corebank_agent.surface.requests import Held

# A control that causes one of these stops is not a pager.
_NO_PAGER = (
    "unexpected_request",
    "unexpected_dialog",
    "origin_not_allowed",
    "target_covered",
    "policy_denied",
)


@dataclass(frozen=True)
class PagedList:
    """A list to page through. `look` raises `Stop` unless the screen shows it, for the right record."""

    step: str
    look: Callable[[], Awaitable[VisibleRows]]
    next: Target | None = None
    known: Paging | None = None
    sends: Sequence[str] = ()
    exploring: PagerHints | None = None
    tries: bool = True
    """Whether a button may be pressed to see if it is a pager."""


class PagingRequests(Requests):
    """Rules on the requests of one press or scroll, and keeps those that were `sent` and `held` back.

    `allows` is told whether a request holds one of the `onward` values, such as the next page number.
    """

    def __init__(
        self, usual: Requests, allows: Callable[[Held, bool], bool], onward: Collection[str]
    ) -> None:
        self.sent: list[Held] = []
        self.held: list[Held] = []
        self.onward = self.refused = False
        self._usual, self._allows, self._onward = usual, allows, onward

    @property
    def posted(self) -> list[str]:
        return [call for each in self.sent if not each.is_read for call in each_call(each.named)]

    def begin(self, gesture: Gesture) -> None:
        self._usual.begin(Gesture(gesture.kind, ""))

    def is_background(self, request: Held) -> bool:
        return self._usual.is_background(request)

    def is_harmless(self, request: Held, gesture: Gesture | None) -> bool:
        background = request.kind != "page" and self.is_background(request)
        if request.kind == "resource" or request.redirected or background:
            return self._usual.is_harmless(request, None)
        if any(each.kind == "page" or request.is_read for each in self.sent):
            # What the new page sends as it loads is judged as on any other page.
            allowed = self._usual.is_harmless(request, None)
        else:
            fields = payload_of(request, gesture).fields
            onward = any(text in self._onward for texts in fields.values() for text in texts)
            allowed = self._allows(request, onward)
            self.onward |= onward
        (self.sent if allowed else self.held).append(request)
        return allowed


class PagerActions:
    def __init__(self, guarded: GuardedSession, source: PagedList) -> None:
        self._guarded, self._source = guarded, source
        self._sealed = matcher(source.sends)

    async def press(
        self, control: Control, onward: Collection[str] = (), more: bool = False
    ) -> PagingRequests:
        """A known pager may send any GET. A control that is on trial must ask for the next rows."""
        source, usual = self._source, self._guarded.writes.requests
        is_pager, explores = control.status == "pager", source.exploring is not None

        def allows(request: Held, leads_on: bool) -> bool:
            by_script = request.kind != "page"
            if request.is_read:
                return (
                    is_pager or leads_on or bool(address(control.node)) or (by_script and (explores or more))
                )
            if explores:
                return is_pager or (leads_on and more and by_script)
            old_format = source.next is not None and source.known is None
            return is_pager and (
                self._sealed(request.named) or (old_format and usual.is_harmless(request, None))
            )

        turn = PagingRequests(usual, allows, onward)
        try:
            await self._act(
                Gesture("select" if control.option else "click", source.step, control.node, control.option),
                turn,
            )
        except Stop as stop:
            if stop.code not in _NO_PAGER or (is_pager and not turn.held):
                raise
            turn.refused = True
        return turn

    async def scroll(self, visible: VisibleRows, to: float, onward: Collection[str] = ()) -> PagingRequests:
        def allows(request: Held, leads_on: bool) -> bool:
            learns = leads_on and self._source.exploring is not None
            return request.is_read or self._sealed(request.named) or usual.is_known_call(request) or learns

        usual = self._guarded.writes.requests
        turn = PagingRequests(usual, allows, onward)
        try:
            await self._act(Gesture("scroll", self._source.step, visible.records[-1][0], str(to)), turn)
        except Stop as stop:
            if stop.code != "unexpected_request":
                raise
            found = f"that scrolling sends {stop.found}, which is not known to only read"
            raise incomplete("the rest of the list", found) from None
        return turn

    async def go(self, visible: VisibleRows, url: str) -> None:
        gesture = Gesture("go", self._source.step, text=url, into=visible.grids[0].table.frame.handle)
        await self._act(
            gesture, PagingRequests(self._guarded.writes.requests, lambda request, _: request.is_read, ())
        )

    async def _act(self, gesture: Gesture, turn: PagingRequests) -> None:
        guarded = self._guarded
        with guarded.writes.judging_by(turn):
            done = await guarded.act(gesture, guarded.lease.ticket)
        if stop := load_errors.failed_request(done.events.failures):
            raise stop
