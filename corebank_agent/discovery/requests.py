"""The requests that a page sends while it is explored: which are known to be reads, and what a write carries.

Only a GET leaves unasked. Any other is held until its structure, the task or a planner has classed it.
"""

from __future__ import annotations

from dataclasses import dataclass

from corebank_agent.browser.held import Held
from corebank_agent.capability.carried import Carried
from corebank_agent.capability.schema import CallTool, Click, Fill, Press
from corebank_agent.control.gestures import Gesture
from corebank_agent.control.operator import Operator
from corebank_agent.control.requests import Requests, payload_of
from corebank_agent.discovery import arrival, read_only, risk
from corebank_agent.discovery.task import Task
from corebank_agent.discovery.trail import Planned, Taken, Trail, placed, sign_on_length
from corebank_agent.replay import actions
from corebank_agent.screen import layout
from corebank_agent.screen.carried import Entered, Given
from corebank_agent.screen.payload import Payload
from corebank_agent.screen.places import is_notice
from corebank_agent.screen.snapshot import PASSWORD, SUBMIT, Node, Snapshot
from corebank_agent.screen.templates import inputs_in, normalize


@dataclass(frozen=True)
class Moving:
    """A step that is about to be taken on the screen `before`, and the steps behind it."""

    task: Task
    planned: Planned
    node: Node | None
    before: Snapshot
    trail: Trail

    def just_filled(self) -> list[Taken]:
        """The fields of this step's form that have been filled since anything was sent."""
        filled: list[Taken] = []
        for taken in reversed(self.trail):
            if isinstance(taken.step.action, Click | Press) and (taken.step.loads or taken.step.sends):
                break
            if isinstance(taken.step.action, Fill) and taken.node and self.node:
                same = taken.node.frame.name == self.node.frame.name
                filled += (
                    [taken]
                    if same and self.node.extra.get("form") in (None, taken.node.extra.get("form"))
                    else []
                )
        return filled


class ExploredRequests(Requests):
    """After a step, `reached`, `carries` and `opaque` say what its requests held."""

    def __init__(self, operator: Operator, background: set[str]) -> None:
        self.passed: set[str] = set()
        """Every request other than a GET that was let go as harmless."""
        self.reached: set[str] = set()
        self.carries: list[Carried] = []
        self.opaque = False
        self._operator, self._background = operator, background
        self._next: Moving | None = None
        self._moving: Moving | None = None
        self._documents: set[int] = set()
        self._classed = self._checked = False
        self._count = 0
        self._writes: set[tuple[str, bytes | None]] = set()
        self._pressed: dict[tuple[str | None, ...], str] = {}

    def expect(self, moving: Moving) -> None:
        self._next = moving

    def begin(self, gesture: Gesture) -> None:
        mine = self._next is not None and self._next.planned.step.id == gesture.step
        self._moving, self._next = self._next if mine else None, None
        self._documents = {frame.document for frame in self._operator.session.frames()}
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
        loaded = any(frame.document not in self._documents for frame in self._operator.session.frames())
        known = actions.matcher([*self._background, *(moving.planned.step.sends if moving else ())])
        polls = request.named in self._operator.session.polls() and request.named in self.passed
        self._classed = self._classed or (moving is not None and self._is_a_read(moving, payload))
        harmless = self._classed or known(request.named) or polls or (loaded and request.kind != "page")
        self.passed.update([request.named] if harmless else [])
        return harmless

    def _is_a_read(self, moving: Moving, payload: Payload) -> bool:
        task, planned, node, trail = moving.task, moving.planned, moving.node, moving.trail
        action = planned.step.action
        name = action.name if isinstance(action, CallTool) else layout.name_of(node) if node else ""
        if planned.only_reads or normalize(name) in map(normalize, task.only_reads):
            return True
        complete = task.writes and bool(placed(trail)) and risk.all_placed(task, trail, planned)
        if node is None:
            return not complete and self._declared_a_read(moving)
        if isinstance(action, Fill):
            # A list or a box that posts back. In a record's editor, that may be what saves it.
            return task.writes or (
                not (node.role == "textbox" and node.value) and not read_only.holds_a_record(node)
            )
        filled = moving.just_filled()
        if any(
            each.planned.secret and each.node and (each.node.has(PASSWORD) or not placed(trail))
            for each in filled
        ):
            return True
        if complete:
            return False
        if filled:
            return self._asks_with(moving, filled, payload)
        if task.writes and risk.opens_the_form(node, task, trail):
            return risk.lacks_an_amount(task, trail)
        names_the_record = bool(inputs_in(self._operator.mandate.bindings.template_of(name))) and (
            self._operator.mandate.bindings.template_of(name).startswith("{")
        )
        greets = len(trail) == sign_on_length(trail) and is_notice(node.frame)
        return names_the_record or greets or any(normalize(name) in _parts(hint) for hint in task.hints)

    def _declared_a_read(self, moving: Moving) -> bool:
        action = moving.planned.step.action
        offers = (tool for frame in moving.before.frames for tool in frame.tools)
        trusted = self._operator.session.deployment.trust_page_hints
        return isinstance(action, CallTool) and any(
            tool["name"] == action.name
            and (bool(action.arguments) or (trusted and tool.get("consequence") == "read"))
            for tool in offers
        )

    def _asks_with(self, moving: Moving, filled: list[Taken], payload: Payload) -> bool:
        """A look-up sends what was just typed. Only one of a form's buttons is taken to do that."""
        assert moving.node is not None
        typed = {normalize(str(each.value)) for each in filled}
        sent = {normalize(text) for texts in payload.fields.values() for text in texts}
        chose = any(each.step.action.type in ("select", "check") for each in filled)
        if not (typed & sent or self.reached & placed(filled) or chose or payload.unreadable):
            return False
        form = tuple(each.extra.get("css") or each.name for each in read_only.form_of(moving.node))
        name = layout.name_of(moving.node)
        return not form or self._pressed.setdefault(form, name) == name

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
            bindings = self._operator.mandate.bindings
            arrival.check(moving.planned, moving.node, moving.before, moving.trail, found, bindings)
        self.carries, self._checked = found, True
        self.reached |= {each.input for each in found}

    def _found(self, moving: Moving, payload: Payload) -> list[Carried]:
        entered: dict[str, Entered] = {}
        for taken in moving.trail:
            if taken.node:
                entered |= actions.entered_by(taken.step, taken.node, str(taken.value))
        given = Given(self._operator.mandate.bindings, entered)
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
        inputs = self._operator.mandate.bindings.inputs
        left_out = [each for each in moving.planned.step.carries if each.input not in inputs and found]
        return [each.model_copy(update={"request": max(self._count, 1)}) for each in (*found, *left_out)]


def _parts(hint: str) -> set[str]:
    """The names in a hint that is a menu path, and those that it quotes."""
    return {
        normalize(part.strip("'. "))
        for path in hint.split('"')
        for part in path.replace("->", ">").split(">")
    }
