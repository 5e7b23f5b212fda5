"""What a run knows about the requests that a page may send. Replay reads it from the capability."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from decimal import Decimal

from corebank_agent.screen.payload import Payload, read_payload
from corebank_agent.surface.gestures import Gesture
from corebank_agent.surface.requests import Held


@dataclass(frozen=True)
class ByPerson:
    """A write that a person is sending. The run's own has a `step`, and any other has its `amounts`."""

    step: str | None = None
    capability: str | None = None
    amounts: Mapping[str, Decimal] = field(default_factory=dict)


class Requests:
    """The base class knows no requests, so it lets only reads such as GET leave."""

    def begin(self, gesture: Gesture) -> None:
        """Attribute the requests that follow to this gesture."""

    def is_harmless(self, request: Held, gesture: Gesture | None) -> bool:
        """Whether this may leave although it is not approved or journaled as a write."""
        return request.is_read

    def is_background(self, request: Held) -> bool:
        """Whether a page sends this by itself, so that it is no part of a write."""
        return False

    def is_beside_the_write(self, request: Held) -> bool:
        """Whether a request that is made while a write is under way is ruled on as at any other time."""
        return self.is_background(request)

    def is_known_call(self, request: Held) -> bool:
        """Whether this names a call that other steps make as a read. An address alone does not say so."""
        return False

    def can_hold(self, gesture: Gesture) -> bool:
        """Whether this write is known to send a request, so that it can be approved while that is held."""
        return False

    def check(self, request: Held, gesture: Gesture) -> None:
        """Raises `Stop` unless a request of this write carries what was asked."""

    def by_person(self, request: Held, gesture: Gesture) -> ByPerson | None:
        """None if a person's request is known not to write. Raises `Stop` if it must not leave."""
        return None if request.is_read else ByPerson()

    def by_hand(self, gesture: Gesture, made: Collection[str]) -> str | None:
        """Where no request can be held: the step whose write this gesture of a person's may be. `made` are
        those that have been sent. Raises `Stop` if it must not be made."""
        return None


class EveryRequest(Requests):
    """Allows whatever a page sends as it loads, for a caller that presses nothing."""

    def is_harmless(self, request: Held, gesture: Gesture | None) -> bool:
        return True


def payload_of(request: Held, gesture: Gesture | None) -> Payload:
    """A form is sent in its page's character set, and a script's request in UTF-8."""
    node = gesture.node if gesture and request.kind == "page" else None
    charset = node.extra.get("charset", "utf-8") if node else "utf-8"
    return read_payload(request.url, request.content_type, request.body, charset)
