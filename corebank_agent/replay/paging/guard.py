"""What may leave the browser while a page of a list is turned."""

from __future__ import annotations

from collections.abc import Callable, Collection

from corebank_agent.browser.held import Held
from corebank_agent.control.gestures import Gesture
from corebank_agent.control.requests import Requests, payload_of


class Turning(Requests):
    """A pager may ask for anything, and post what `may_post` allows.

    A control that is only being tried may ask for something `onward`, such as the next page's number.
    """

    def __init__(
        self,
        usual: Requests,
        may_ask: Callable[[Held], bool],
        may_post: Callable[[Held, bool], bool],
        onward: Collection[str],
    ) -> None:
        self.sent: list[Held] = []
        self.held: list[Held] = []
        self.held_onward = False
        self._usual, self._may_ask, self._may_post, self._onward = usual, may_ask, may_post, onward

    def begin(self, gesture: Gesture) -> None:
        self._usual.begin(Gesture(gesture.kind, ""))

    def is_background(self, request: Held) -> bool:
        return self._usual.is_background(request)

    def is_harmless(self, request: Held, gesture: Gesture | None) -> bool:
        # What the new page sends as it loads is judged as on any other page.
        follows = bool(self.sent) or request.kind == "resource" or request.redirected
        if follows or (request.kind != "page" and self.is_background(request)):
            return self._usual.is_harmless(request, None)
        fields = payload_of(request, gesture).fields
        onward = any(text in self._onward for texts in fields.values() for text in texts)
        allowed = onward or self._may_ask(request) if request.only_asks else self._may_post(request, onward)
        (self.sent if allowed else self.held).append(request)
        self.held_onward |= onward and not allowed
        return allowed
