"""The requests that a sealed capability may send, and what its writes must carry."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from decimal import Decimal
from itertools import takewhile

from corebank_agent.capability.carried import Carried
from corebank_agent.capability.schema import Capability, Fill, InputRef, Screen, Step
from corebank_agent.control.requests import ByPerson, Requests, payload_of
from corebank_agent.errors import Stop
from corebank_agent.replay.by_hand import own_write
from corebank_agent.replay.request_patterns import matcher
from corebank_agent.replay.step_inputs import inputs_of
from corebank_agent.screen.carried import Entered, RequestInputs
from corebank_agent.screen.carried_rows import has_field
from corebank_agent.screen.conditions import mismatch
from corebank_agent.screen.payload import Payload
from corebank_agent.screen.places import is_notice
from corebank_agent.screen.snapshot import CHECKED, PASSWORD, Snapshot
from corebank_agent.screen.templates import Bindings, normalize
from corebank_agent.screen.wording import listed
from corebank_agent.surface.calls import CALLS, each_call, split_calls
from corebank_agent.surface.gestures import Gesture
from corebank_agent.surface.requests import Held

_AN_AMOUNT = re.compile(r"\D{0,3}(\d[\d.,' ]*)[.,](\d\d)")


class SealedRequests(Requests):
    """`others` lists the home's capabilities, which say where a request that a person sends has an amount."""

    def __init__(
        self,
        capability: Capability,
        bindings: Bindings,
        screen: Callable[[], Snapshot],
        others: Callable[[], Iterable[Capability]] = tuple,
    ) -> None:
        self.entered: dict[str, Entered] = {}
        self.before_write: Snapshot | None = None
        """The screen on which a person sent the write."""
        self._capability, self._screen, self._others = capability, screen, others
        self._given = RequestInputs(bindings, self.entered)
        self._steps = {step.id: step for step in capability.every_step()}
        repeatable = (
            each for step in self._steps.values() if step.risk != "irreversible" for each in step.sends
        )
        self._is_repeatable = matcher([*repeatable, *capability.background])
        self._is_background = matcher(capability.background)
        self._is_write = matcher((each for step in _writes(capability) for each in step.sends), any)
        self._input_fields = set(_input_fields(capability))
        fills = (step.action for step in capability.steps if isinstance(step.action, Fill))
        self._on_a_line = {name for each in fills if each.target.blank for name in inputs_of(each.value)}
        self._count, self._satisfied, self._has_called = 0, False, False

    def begin(self, gesture: Gesture) -> None:
        self._count, self._satisfied, self._has_called = 0, False, False

    def is_background(self, request: Held) -> bool:
        return self._is_background(request.named) and not self._is_write(request.named)

    def is_beside_the_write(self, request: Held) -> bool:
        """A client reads its record again once it has saved it, by the calls that safe steps make too."""
        return (self._has_called and self.is_known_call(request)) or self.is_background(request)

    def is_known_call(self, request: Held) -> bool:
        return self._is_safe_call(request) and not self._is_write(request.named)

    def _is_safe_call(self, request: Held) -> bool:
        return CALLS in request.named and self._is_repeatable(request.named)

    def is_harmless(self, request: Held, gesture: Gesture | None) -> bool:
        if request.is_read or not self._is_repeatable(request.named):
            return request.is_read
        step = self._steps.get(gesture.step) if gesture else None
        own = not (request.redirected or request.kind == "resource" or self.is_beside_the_write(request))
        if own and step and (step.carries or step.writes):
            self._check(step, request, payload_of(request, gesture), strictly=False)
        return True

    def can_hold(self, gesture: Gesture) -> bool:
        step = self._steps.get(gesture.step)
        return step is not None and step.risk == "irreversible" and bool(step.sends) and not gesture.tool

    def check(self, request: Held, gesture: Gesture) -> None:
        step = self._steps.get(gesture.step)
        if step and (step.carries or step.writes):
            self._check_call(step, request)
            self._check(step, request, payload_of(request, gesture), strictly=False)
            self._has_called |= not (request.is_read or self._is_safe_call(request))

    def _check_call(self, step: Step, request: Held) -> None:
        """At an address that serves many calls, the write is the one that discovery saw, and no other."""
        address, calls = split_calls(request.named)
        shared = matcher(split_calls(each)[0] for each in step.sends if CALLS in each)(address)
        is_sealed = matcher(step.sends)
        known = all(is_sealed(each) or self._is_repeatable(each) for each in each_call(request.named))
        if calls and shared and not (known or self._has_called):
            raise Stop("wrong_request", f"the write to be {listed(step.sends)}", request.named)

    def _check(self, step: Step, request: Held, payload: Payload, strictly: bool) -> None:
        if self._satisfied or step.opaque:
            return
        if not step.carries:
            self._check_by_name(payload, strictly)
            return
        carries = [self._with_current_field_name(each) for each in step.carries]
        carries = [each for each in carries if each.spelling != "option" or each.input in self.entered]
        # How many safe calls come first varies with what the client has in its cache.
        leads_up = (
            step.writes and self._is_safe_call(request) and not all(map(self._is_repeatable, step.sends))
        )
        self._count += not (request.is_read or leads_up)
        stop = self._given.mismatch(carries, payload)
        self._satisfied = stop is None
        # Other frames load meanwhile, and a script may fetch something first. Those lack the write's fields.
        by_path = not step.sends and request.kind == "page" and all(each.field[0] == "/" for each in carries)
        has_fields = by_path or any(has_field(each, payload) for each in carries)
        if leads_up:
            has_fields = all(has_field(each, payload) for each in carries)
        is_the_write = has_fields if request.is_read or leads_up else self._count >= step.carries[0].request
        if stop and is_the_write:
            raise stop

    def _with_current_field_name(self, carried: Carried) -> Carried:
        """The field that took an input may have another name than at discovery, as in a list of lines."""
        now = self.entered.get(carried.input, Entered()).field
        was_the_box = (carried.input, carried.field) in self._input_fields
        if now and carried.input in self._on_a_line:
            was_the_box |= re.sub(r"\d+", "", now) == re.sub(r"\d+", "", carried.field)
        return carried.model_copy(update={"field": now}) if now and was_the_box else carried

    def _check_by_name(self, payload: Payload, strictly: bool) -> None:
        """Check a write whose capability has no `carries`, using the names of the fields that take inputs.

        How the page spells a value is then unknown, so automation stops only for what is surely wrong.
        """
        inputs = self._given.bindings.inputs
        for name, field in self._input_fields:
            if name not in inputs or field not in payload.fields:
                continue
            only = Payload({field: payload.fields[field]})
            sure = strictly or any("&#" in text for text in only.fields[field])
            if self._given.bindings.specs[name].type == "money":
                amount = Carried(field=field, input=name, spelling="local_number")
                sure |= self._given.amount(amount, only).is_finite()
            found = [each for each in self._given.find(name, only) if each.spelling != "markup"]
            expected = [Carried(field=field, input=name)]
            if sure and not found and (stop := self._given.mismatch(expected, only)):
                raise stop

    def by_person(self, request: Held, gesture: Gesture) -> ByPerson | None:
        payload, frame = payload_of(request, gesture), gesture.frame
        if step := self._own_write(request, gesture, payload):
            self._check_person(step, request, gesture, payload)
            return ByPerson(step.id)
        if request.is_read or request.redirected or self._is_repeatable(request.named):
            return None
        for other in self._others():
            for step in _writes(other):
                if matcher(step.sends, any)(request.named):
                    amounts = _sealed_amounts(other, step, payload) or _amounts(payload)
                    return ByPerson(None, other.id, amounts)
        signs_on = frame is not None and any(node.has(PASSWORD) for node in frame.nodes)
        if not _amounts(payload) and (signs_on or (frame is not None and is_notice(frame))):
            return None
        return ByPerson(amounts=_amounts(payload))

    def by_hand(self, gesture: Gesture, made: Collection[str]) -> str | None:
        step = own_write(self._capability, gesture, self._screen(), self._given.bindings, made)
        self.before_write = self._screen() if step else self.before_write
        return step.id if step else None

    def _own_write(self, request: Held, gesture: Gesture, payload: Payload) -> Step | None:
        """Where one address serves reads and the write alike, only the control tells them apart."""
        shared = request.is_read or self._is_repeatable(request.named)
        for step in _writes(self._capability):
            name = getattr(getattr(step.action, "target", None), "name", None)
            named = name and normalize(name.value) == normalize(gesture.control or "")
            if step.sends and matcher(step.sends, any)(request.named):
                if not shared or named or gesture.control is None:
                    return step
            elif not step.sends and named and gesture.kind != "hover" and request.kind in ("page", "script"):
                has_fields = any(
                    each.field in payload.fields or has_field(each, payload) for each in step.carries
                )
                return step if has_fields or not step.carries else None
        return None

    def _check_person(self, step: Step, request: Held, gesture: Gesture, payload: Payload) -> None:
        """The idempotency key stands for this run's inputs, so a person's write may not carry others."""
        bindings = self._given.bindings
        self.before_write = self._screen()
        for node in gesture.frame.nodes if gesture.frame else ():
            chosen = node.value if node.role == "combobox" else node.name if node.has(CHECKED) else ""
            for each in step.carries:
                entered = Entered.at(node, node.value) if chosen else Entered()
                if entered.field == each.field and each.input not in self.entered:
                    self.entered[each.input] = entered if bindings.is_input(each.input, chosen) else Entered()
        self._check(step, request, payload, strictly=True)
        checked = {
            each.input for each in step.carries if each.spelling != "option" or each.input in self.entered
        }
        if step.screen and set(bindings.inputs) - checked:
            record = Screen(record=self._capability.screens[step.screen].record)
            if stop := mismatch(record, self.before_write, bindings):
                raise Stop(stop.code, stop.wanted, stop.found, "This run was asked for something else.")


def _writes(capability: Capability) -> list[Step]:
    return [step for step in capability.steps if step.risk == "irreversible"]


def _input_fields(capability: Capability) -> Iterator[tuple[str, str]]:
    """Each input that is typed on the write's own form, with the name of its field."""
    for write in (n for n, step in enumerate(capability.steps) if step.risk == "irreversible"):
        for step in takewhile(lambda each: isinstance(each.action, Fill), reversed(capability.steps[:write])):
            action = step.action
            assert isinstance(action, Fill)
            field = re.fullmatch(r'\w+\[name="(.*)"\]', action.target.hints.css or "")
            if action.type == "type" and field and isinstance(action.value, InputRef):
                yield action.value.input, field[1]


def _sealed_amounts(capability: Capability, step: Step, payload: Payload) -> dict[str, Decimal]:
    given = RequestInputs(Bindings({}, capability.inputs, capability.locale))
    money = [each for each in step.carries if capability.inputs[each.input].type == "money"]
    return {each.input: given.amount(each, payload) for each in money}


def _amounts(payload: Payload) -> dict[str, Decimal]:
    """In a request that no capability describes, any number with two decimals is taken for an amount."""
    found = ((name, _AN_AMOUNT.fullmatch(text)) for name, texts in payload.data().items() for text in texts)
    return {name: Decimal(f"{re.sub('[^0-9]', '', each[1])}.{each[2]}") for name, each in found if each}
