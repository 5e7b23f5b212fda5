"""The gestures that set one field, which count as one step."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from corebank_agent.capability.schema import Fill, Risk
from corebank_agent.control.guarded_session import Done, GuardedSession
from corebank_agent.control.lease import Ticket
from corebank_agent.errors import Stop
from corebank_agent.screen import layout
from corebank_agent.screen.popups import appeared, same_node
from corebank_agent.screen.resolver import candidates
from corebank_agent.screen.snapshot import Node, Snapshot
from corebank_agent.surface.gestures import Gesture, Kind, Manner
from corebank_agent.surface.protocol import ScreenChanged

T = TypeVar("T")
# Nothing waits for an animation, so what a field opens may show, or go, a little after the page is idle.
LONGEST_OPENING, LONGEST_CLOSING = 5.0, 1.0


class FieldGestures:
    """`first` is the step's own gesture, which the policy and the hooks see. `done` sums up them all."""

    done: Done

    def __init__(self, guarded: GuardedSession, ticket: Ticket, action: Fill, first: Gesture) -> None:
        assert first.node is not None
        self.guarded, self.action, self.first = guarded, action, first
        self.bindings = guarded.context.bindings
        self.found, self.text = first.node, first.text or ""
        self.before = guarded.session.current()
        self._ticket = ticket

    @property
    def name(self) -> str:
        return layout.name_of(self.found)

    @property
    def screen(self) -> Snapshot:
        return self.guarded.session.current()

    def now(self) -> Node | None:
        """The field as it is now, if it is still there."""
        if node := same_node(self.found, self.screen):
            return node
        nodes, _ = candidates(self.action.target, self.screen, self.bindings, ())
        return nodes[0] if len(nodes) == 1 else None

    def field(self) -> Node:
        if node := self.now():
            return node
        raise Stop("value_not_kept", f'to set "{self.name}"', "it gone")

    def opened(self) -> list[Node]:
        """What has come up since the step began."""
        return appeared(self.before, self.screen)

    async def start(self, manner: Manner = "whole") -> None:
        """Raises `ScreenChanged` if nothing was sent. Opening a list is never the write; choosing may be."""
        risk = "safe" if manner == "open" else self.first.risk
        self.done = await self.guarded.act(replace(self.first, manner=manner, risk=risk), self._ticket)
        self.text = self.done.text or ""

    async def then(
        self, kind: Kind, node: Node, text: str | None = None, manner: Manner = "whole", risk: Risk = "safe"
    ) -> None:
        gesture = replace(self.first, kind=kind, text=text, manner=manner, risk=risk, continues=True)
        deadline = time.monotonic() + self.guarded.context.timeout
        while True:
            try:
                done = await self.guarded.act(replace(gesture, node=node), self._ticket)
                break
            except ScreenChanged:
                again = same_node(node, await self.guarded.look())
                if again is None or time.monotonic() > deadline:
                    raise Stop("target_moved", f'to set "{self.name}"', "that the page changed") from None
                node = again
        earlier = self.done
        done.events.failures[:0] = earlier.events.failures
        done.sent, done.loaded = earlier.sent + done.sent, earlier.loaded + done.loaded
        done.dialogs = earlier.dialogs + done.dialogs
        self.done = done

    async def choose(self, node: Node) -> None:
        """The click that gives the field its value."""
        await self.then("click", node, risk=self.first.risk)

    async def until(self, judge: Callable[[], T], seconds: float = LONGEST_OPENING) -> T:
        """The first true answer of `judge`, or its last."""
        deadline = time.monotonic() + min(seconds, self.guarded.context.timeout)
        while not (answer := judge()) and await self.guarded.session.changes(deadline - time.monotonic()):
            await self.guarded.look()
        return answer

    async def open(self) -> None:
        """Click the field again or, if that is what opens it, the icon after it."""
        field = self.field()
        if field.extra.get("opens") == "beside":
            later = field.frame.nodes[field.index + 1 :]
            field = next((each for each in later[:2] if each.role in ("link", "button")), field)
        await self.then("click", field)

    async def close(self, is_open: Callable[[Sequence[Node]], object]) -> None:
        """What stays open would cover the fields below."""
        if is_open(self.opened()) and self.guarded.session.may_change:
            await self.until(lambda: not is_open(self.opened()), LONGEST_CLOSING)
        if is_open(self.opened()):
            await self.then("leave", self.field())
        if is_open(self.opened()):
            await self.then("press", self.field(), "Escape")
            await self.until(lambda: not is_open(self.opened()), LONGEST_CLOSING)

    async def hidden_values(self) -> list[tuple[str, str]]:
        """The names and values of the hidden fields of its form, the nearest first."""
        for _ in range(3):
            if (field := self.now()) is None:
                break
            try:
                facts = await self.guarded.session.inspect(field.frame, "hiddenNear", field.index)
                return [(name, value) for name, value in facts.get("hidden", ())]
            except ScreenChanged:
                await self.guarded.look()
        return []
