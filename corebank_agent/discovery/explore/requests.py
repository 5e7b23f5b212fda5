"""The requests that a page sends while it is explored: which may leave, and which inputs each carries."""

from __future__ import annotations

from corebank_agent.capability.carried import Carried
from corebank_agent.control.requests import Requests, payload_of
from corebank_agent.control.run_context import RunContext
from corebank_agent.discovery.explore import write_inputs
from corebank_agent.discovery.explore.background import Background
from corebank_agent.discovery.explore.read_requests import (
    NextStep,
    ReadClassifier,
    is_a_query,
    may_make_its_calls,
)
from corebank_agent.discovery.trail import placed
from corebank_agent.errors import Stop
from corebank_agent.replay.request_patterns import matcher
from corebank_agent.replay.step_inputs import entered_by
from corebank_agent.screen.carried import RequestInputs
from corebank_agent.screen.payload import Payload
from corebank_agent.screen.snapshot import SUBMIT
from corebank_agent.surface.calls import CALLS, each_call
from corebank_agent.surface.gestures import Gesture
from corebank_agent.surface.protocol import Surface
from corebank_agent.surface.requests import Held


class ExploredRequests(Requests):
    """After a step, `reached` names the inputs that its requests held, `carries` gives their fields, and
    `opaque` says that the write's request could not be read."""

    def __init__(self, session: Surface, context: RunContext, background: Background) -> None:
        self.of_write: set[str] = set()
        """The requests other than a GET that were sent as the step's write."""
        self.beside: set[str] = set()
        """Those that the page sent meanwhile, as it does at other times."""
        self.reached: set[str] = set()
        self.carries: list[Carried] = []
        self.opaque = False
        self._session, self._context, self._background = session, context, background
        self._next: NextStep | None = None
        self._move: NextStep | None = None
        self._documents: set[int] = set()
        self._known_read = self._checked = False
        self._count = self._safe_calls = 0
        self._doubt: Stop | None = None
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
        self.of_write, self.beside, self._doubt, self._safe_calls = set(), set(), None, 0

    def is_background(self, request: Held) -> bool:
        move = self._move
        if request.kind == "page" or (move and matcher(move.planned.step.sends, any)(request.named)):
            return False
        payload = payload_of(request, None)
        return self._background.covers(request, payload, bool(move and self._found(move, payload)))

    def is_beside_the_write(self, request: Held) -> bool:
        calls = set(each_call(request.named))
        rereads = self._checked and self._is_safe_call(request) and not calls & self.of_write
        beside = rereads or self.is_background(request)
        self.beside |= calls if beside else set()
        return beside

    def is_known_call(self, request: Held) -> bool:
        return CALLS in request.named and self._background.has_passed(request.named)

    def _is_safe_call(self, request: Held) -> bool:
        """Whether the steps before the write, or the page by itself, have made this call too."""
        trail = self._move.trail if self._move else ()
        earlier = [each for taken in trail if not taken.step.writes for each in taken.step.sends]
        return CALLS in request.named and matcher([*earlier, *self._background.requests])(request.named)

    def can_hold(self, gesture: Gesture) -> bool:
        move, node = self._next or self._move, gesture.node
        if gesture.tool or node is None or move is None:
            return False
        return bool(move.planned.step.sends) or (node.has(SUBMIT) and node.extra.get("method") == "post")

    def is_harmless(self, request: Held, gesture: Gesture | None) -> bool:
        move = self._move
        payload = payload_of(request, gesture)
        found = self._found(move, payload) if move and request.kind != "resource" else []
        if (self.beside - self.of_write).issuperset(each_call(request.named)):
            return True
        if move and request.kind != "resource" and not request.redirected:
            self._count += not request.is_read
            self.reached |= {each.input for each in found}
            self.carries = self.carries or ([] if request.is_read else self._narrowed(move, found))
        if request.is_read:
            return True
        known = move is not None and matcher(move.planned.step.sends)(request.named)
        # A submit that proved to lead only to a review is alike for each record that the session holds.
        to_a_review = known and move is not None and move.planned.step.risk == "elevated"
        if (request.named, request.body) in self._writes and not to_a_review:
            return False  # the page is trying a write again, or one that was held back
        # What a new document sends as it loads is no choice of the planner's.
        loaded = any(frame.document not in self._documents for frame in self._session.current().frames)
        known = known or self._background.covers(request, payload, bool(found))
        polling = self._session.network.polls.issuperset(each_call(request.named))
        polls = polling and not found and self._background.has_passed(request.named)
        if move and not self._known_read:
            self._known_read = self._classifier.is_a_read(move, payload, self.reached, self._context.bindings)
        harmless = self._known_read or known or polls or (loaded and request.kind != "page")
        if harmless := harmless and (known or move is None or may_make_its_calls(move, request.named)):
            self._background.passed(request, payload, bool(found))
        return harmless or (move is not None and is_a_query(request.named))

    def check(self, request: Held, gesture: Gesture) -> None:
        move = self._move
        self.of_write.update(() if request.is_read else each_call(request.named))
        if move is None or self._checked:
            return
        payload, leads_up = payload_of(request, gesture), self._is_safe_call(request)
        self._count += not (request.is_read or leads_up)
        found = self._narrowed(move, self._found(move, payload))
        if leads_up:
            self._note_safe_call(move, request, found)
            return
        if not request.is_read:
            self._writes.add((request.named, request.body))
        if self.carries and not (found or self._doubt):
            return  # the inputs went with the call before this one
        # A script may fetch a token first. A request that holds nothing cannot hold a wrong value.
        empty = request.is_read or not (payload.data() or payload.unreadable)
        if not found and empty and (request.kind != "page" or (request.is_read and self.can_hold(gesture))):
            return
        # A read-back can stand in for the check of single inputs, but not of every line.
        has_rows = any(taken.step.action.type == "rows" for taken in move.trail)
        self.opaque = payload.unreadable and not (found or has_rows)
        if not self.opaque:
            write_inputs.check(move, found, self._context.bindings)
        self.carries, self._checked, self._doubt = found, True, None
        self.reached |= {each.input for each in found}

    def _note_safe_call(self, move: NextStep, request: Held, found: list[Carried]) -> None:
        """It may only check the form, or be a general call that the write uses too. What follows tells."""
        self._safe_calls += 1
        if self.carries and not self._doubt:
            return
        try:
            write_inputs.check(move, found, self._context.bindings)
        except Stop as stop:
            self._doubt = stop
        else:
            self.carries = [each.model_copy(update={"request": self._safe_calls}) for each in found]
            self._doubt = None
            self.reached |= {each.input for each in found}
            self._writes.update([(request.named, request.body)] if found else [])

    def check_delivered(self) -> None:
        """Raises `Stop` if a write's click made only calls that lacked its inputs."""
        if doubt := self._doubt:
            raise Stop(doubt.code, doubt.wanted, doubt.found, "Look in the application for what was sent.")

    def _found(self, move: NextStep, payload: Payload) -> list[Carried]:
        entered = write_inputs.entered_tables(move.trail, self._context.bindings)
        for taken in move.trail:
            if taken.node:
                entered |= entered_by(taken.step, taken.node, str(taken.value), taken.picked)
        given = RequestInputs(self._context.bindings, entered)
        # Taken again with other inputs, a field that held the first ones only by chance drops out.
        held = given.still_held(move.planned.step.carries, payload)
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
