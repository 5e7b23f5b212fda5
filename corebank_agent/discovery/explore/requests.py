"""The requests that a page sends while it is explored: which may leave, and which inputs each carries."""

from __future__ import annotations

from corebank_agent.capability.carried import Carried
from corebank_agent.control.requests import Requests, payload_of
from corebank_agent.control.run_context import RunContext
from corebank_agent.discovery.explore import write_inputs
from corebank_agent.discovery.explore.read_requests import NextStep, ReadClassifier
from corebank_agent.discovery.trail import placed
from corebank_agent.replay.request_patterns import matcher
from corebank_agent.replay.step_inputs import entered_by
from corebank_agent.screen.carried import Entered, RequestInputs
from corebank_agent.screen.payload import Payload
from corebank_agent.screen.snapshot import SUBMIT
from corebank_agent.surface.gestures import Gesture
from corebank_agent.surface.protocol import Surface
from corebank_agent.surface.requests import Held


class ExploredRequests(Requests):
    """After a step, `reached` names the inputs that its requests held, `carries` gives their fields, and
    `opaque` says that the write's request could not be read."""

    def __init__(self, session: Surface, context: RunContext, background: set[str]) -> None:
        self.passed: set[str] = set()
        """Every request other than a GET that was allowed as harmless."""
        self.reached: set[str] = set()
        self.carries: list[Carried] = []
        self.opaque = False
        self._session, self._context, self._background = session, context, background
        self._next: NextStep | None = None
        self._move: NextStep | None = None
        self._documents: set[int] = set()
        self._known_read = self._checked = False
        self._count = 0
        self._writes: set[tuple[str, bytes | None]] = set()
        self._classifier = ReadClassifier(session.deployment.trust_page_hints)

    def expect(self, move: NextStep) -> None:
        self._next = move

    def begin(self, gesture: Gesture) -> None:
        mine = self._next is not None and self._next.planned.step.id == gesture.step
        self._move, self._next = self._next if mine else None, None
        self._documents = {frame.document for frame in self._session.current().frames}
        self.reached, self.carries, self.opaque = set(), [], False
        self._known_read, self._checked, self._count = not mine, False, 0

    def is_background(self, request: Held) -> bool:
        move = self._move
        own = move is not None and matcher(move.planned.step.sends)(request.named)
        return matcher(self._background)(request.named) and not own and request.kind != "page"

    def can_hold(self, gesture: Gesture) -> bool:
        move, node = self._next or self._move, gesture.node
        if gesture.tool or node is None or move is None:
            return False
        return bool(move.planned.step.sends) or (node.has(SUBMIT) and node.extra.get("method") == "post")

    def is_harmless(self, request: Held, gesture: Gesture | None) -> bool:
        move = self._move
        payload = payload_of(request, gesture)
        if move and request.kind != "resource" and not request.redirected:
            self._count += not request.is_read
            found = self._found(move, payload)
            self.reached |= {each.input for each in found}
            self.carries = self.carries or ([] if request.is_read else self._narrowed(move, found))
        if request.is_read:
            return True
        if (request.named, request.body) in self._writes:
            return False  # the page is trying a write again, or one that was held back
        # What a new document sends as it loads is no choice of the planner's.
        loaded = any(frame.document not in self._documents for frame in self._session.current().frames)
        known = matcher([*self._background, *(move.planned.step.sends if move else ())])
        polls = request.named in self._session.network.polls and request.named in self.passed
        if move and not self._known_read:
            self._known_read = self._classifier.is_a_read(move, payload, self.reached, self._context.bindings)
        harmless = self._known_read or known(request.named) or polls or (loaded and request.kind != "page")
        self.passed.update([request.named] if harmless else [])
        return harmless

    def check(self, request: Held, gesture: Gesture) -> None:
        move = self._move
        if move is None or self._checked:
            return
        payload = payload_of(request, gesture)
        self._count += not request.is_read
        found = self._narrowed(move, self._found(move, payload))
        if not request.is_read:
            self._writes.add((request.named, request.body))
        # A script may fetch a token first. A request that holds nothing cannot hold a wrong value.
        empty = request.is_read or not (payload.data() or payload.unreadable)
        if not found and empty and (request.kind != "page" or (request.is_read and self.can_hold(gesture))):
            return
        self.opaque = payload.unreadable and not found
        if not self.opaque:
            write_inputs.check(move, found, self._context.bindings)
        self.carries, self._checked = found, True
        self.reached |= {each.input for each in found}

    def _found(self, move: NextStep, payload: Payload) -> list[Carried]:
        entered: dict[str, Entered] = {}
        for taken in move.trail:
            if taken.node:
                entered |= entered_by(taken.step, taken.node, str(taken.value))
        given = RequestInputs(self._context.bindings, entered)
        # Taken again with other inputs, a field that held the first ones only by chance drops out.
        held = [
            each
            for each in move.planned.step.carries
            if each.input in given.bindings.inputs and given.holds(each, payload)
        ]
        used = placed(move.trail) | move.planned.inputs
        found = []
        for name in filter(used.__contains__, given.bindings.inputs):
            found += [each for each in held if each.input == name] or given.find(name, payload)
        return found

    def _narrowed(self, move: NextStep, found: list[Carried]) -> list[Carried]:
        """Number the fields by request, and keep those of optional inputs that this example leaves out."""
        inputs = self._context.bindings.inputs
        left_out = [each for each in move.planned.step.carries if each.input not in inputs and found]
        return [each.model_copy(update={"request": max(self._count, 1)}) for each in (*found, *left_out)]
