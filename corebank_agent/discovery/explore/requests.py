"""The requests that a page sends while it is explored: which may leave, and which inputs each carries."""

from __future__ import annotations

from corebank_agent.capability.carried import Carried
from corebank_agent.control.requests import Requests, payload_of
from corebank_agent.control.run_context import RunContext
from corebank_agent.discovery.explore import arrival
from corebank_agent.discovery.explore.classing import Classer, Moving
from corebank_agent.discovery.trail import placed
from corebank_agent.replay import actions
from corebank_agent.screen.carried import Entered, RequestInputs
from corebank_agent.screen.payload import Payload
from corebank_agent.screen.snapshot import SUBMIT
from corebank_agent.surface.gestures import Gesture
from corebank_agent.surface.protocol import Surface
from corebank_agent.surface.requests import Held


class ExploredRequests(Requests):
    """After a step, `reached`, `carries` and `opaque` say what its requests held."""

    def __init__(self, session: Surface, context: RunContext, background: set[str]) -> None:
        self.passed: set[str] = set()
        """Every request other than a GET that was let go as harmless."""
        self.reached: set[str] = set()
        self.carries: list[Carried] = []
        self.opaque = False
        self._session, self._context, self._background = session, context, background
        self._next: Moving | None = None
        self._moving: Moving | None = None
        self._documents: set[int] = set()
        self._classed = self._checked = False
        self._count = 0
        self._writes: set[tuple[str, bytes | None]] = set()
        self._classer = Classer(session.deployment.trust_page_hints)

    def expect(self, moving: Moving) -> None:
        self._next = moving

    def begin(self, gesture: Gesture) -> None:
        mine = self._next is not None and self._next.planned.step.id == gesture.step
        self._moving, self._next = self._next if mine else None, None
        self._documents = {frame.document for frame in self._session.current().frames}
        self.reached, self.carries, self.opaque = set(), [], False
        self._classed, self._checked, self._count = not mine, False, 0

    def is_background(self, request: Held) -> bool:
        moving = self._moving
        own = moving is not None and actions.matcher(moving.planned.step.sends)(request.named)
        return actions.matcher(self._background)(request.named) and not own and request.kind != "page"

    def can_hold(self, gesture: Gesture) -> bool:
        moving, node = self._next or self._moving, gesture.node
        if gesture.tool or node is None or moving is None:
            return False
        return bool(moving.planned.step.sends) or (node.has(SUBMIT) and node.extra.get("method") == "post")

    def is_harmless(self, request: Held, gesture: Gesture | None) -> bool:
        moving = self._moving
        payload = payload_of(request, gesture)
        if moving and request.kind != "resource" and not request.redirected:
            self._count += not request.only_asks
            found = self._found(moving, payload)
            self.reached |= {each.input for each in found}
            self.carries = self.carries or ([] if request.only_asks else self._narrowed(moving, found))
        if request.only_asks:
            return True
        if (request.named, request.body) in self._writes:
            return False  # the page is trying a write again, or one that was held back
        # What a new document sends as it loads is no choice of the planner's.
        loaded = any(frame.document not in self._documents for frame in self._session.current().frames)
        known = actions.matcher([*self._background, *(moving.planned.step.sends if moving else ())])
        polls = request.named in self._session.network.polls and request.named in self.passed
        if moving and not self._classed:
            bindings = self._context.bindings
            self._classed = self._classer.is_a_read(moving, payload, self.reached, bindings)
        harmless = self._classed or known(request.named) or polls or (loaded and request.kind != "page")
        self.passed.update([request.named] if harmless else [])
        return harmless

    def check(self, request: Held, gesture: Gesture) -> None:
        moving = self._moving
        if moving is None or self._checked:
            return
        payload = payload_of(request, gesture)
        self._count += not request.only_asks
        found = self._narrowed(moving, self._found(moving, payload))
        if not request.only_asks:
            self._writes.add((request.named, request.body))
        # A script may fetch a token first. A request that holds nothing cannot hold a wrong value.
        empty = request.only_asks or not (payload.data() or payload.unreadable)
        if not found and empty and (request.kind != "page" or (request.only_asks and self.can_hold(gesture))):
            return
        self.opaque = payload.unreadable and not found
        if not self.opaque:
            bindings = self._context.bindings
            arrival.check(moving.planned, moving.node, moving.before, moving.trail, found, bindings)
        self.carries, self._checked = found, True
        self.reached |= {each.input for each in found}

    def _found(self, moving: Moving, payload: Payload) -> list[Carried]:
        entered: dict[str, Entered] = {}
        for taken in moving.trail:
            if taken.node:
                entered |= actions.entered_by(taken.step, taken.node, str(taken.value))
        given = RequestInputs(self._context.bindings, entered)
        # Taken again with other inputs, a field that held the first ones only by chance drops out.
        held = [
            each
            for each in moving.planned.step.carries
            if each.input in given.bindings.inputs and given.holds(each, payload)
        ]
        names = [
            name for name in given.bindings.inputs if name in placed(moving.trail) | moving.planned.inputs
        ]
        return [
            each
            for name in names
            for each in [one for one in held if one.input == name] or given.find(name, payload)
        ]

    def _narrowed(self, moving: Moving, found: list[Carried]) -> list[Carried]:
        """With this request's place, and with what is known of inputs that this example leaves out."""
        inputs = self._context.bindings.inputs
        left_out = [each for each in moving.planned.step.carries if each.input not in inputs and found]
        return [each.model_copy(update={"request": max(self._count, 1)}) for each in (*found, *left_out)]
