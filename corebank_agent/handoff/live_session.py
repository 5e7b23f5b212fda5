"""One session as people see it: who is watching it, and who has taken it over."""

from __future__ import annotations

import asyncio
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from typing import Any

from pydantic import ValidationError

from corebank_agent.control.guarded_session import GuardedSession
from corebank_agent.errors import CorebankError, Stop
from corebank_agent.handoff import messages
from corebank_agent.handoff.messages import Link, Message
from corebank_agent.handoff.person_input import PersonInput
from corebank_agent.surface.live import Picture

# A lease is abandoned when its holder has closed the view, or has sent nothing, for this long.
AWAY_SECONDS = 15.0
IDLE_SECONDS = 300.0
_MOST_UNSENT = 200
_CURSOR = ("actor", "action", "control", "x", "y", "key")


class Viewer:
    """One open live view. The run never waits for it: a slow one skips pictures and old messages."""

    def __init__(self, person: str) -> None:
        self.person = person
        self.messages: deque[Message] = deque(maxlen=_MOST_UNSENT)
        self.picture: Message | None = None
        self.wants_picture = True
        self.woken = asyncio.Event()

    def tell(self, message: Message) -> None:
        self.messages.append(message)
        self.woken.set()

    async def deliver(self, link: Link) -> None:
        while True:
            await self.woken.wait()
            self.woken.clear()
            while self.messages:
                await link.send(self.messages.popleft())
            if self.picture and self.wants_picture:
                picture, self.picture, self.wants_picture = self.picture, None, False
                await link.send(picture)


class LiveSession:
    """Serves a session's viewers, and lets one of them take over unless it is `watch_only`.

    `changed` is called when the lease or `handed_back` changes. The run waits for `handed_back`, clears it
    and resumes the lease. Call `close` before the session is released.
    """

    def __init__(
        self, guarded: GuardedSession, changed: Callable[[], None] = lambda: None, *, watch_only: bool = False
    ) -> None:
        self.guarded = guarded
        self.handed_back: str | None = None
        """Who has asked automation to go on."""
        self.was_taken = False
        self._watch_only = watch_only
        self._view = guarded.session.live_view()
        self._changed = changed
        self._viewers: set[Viewer] = set()
        self._input: PersonInput | None = None
        self._leaving: asyncio.Task[None] | None = None
        self._watchdog: asyncio.Task[None] | None = None
        self._streaming: asyncio.Task[None] | None = None
        self._picture: Message | None = None
        self._last_input = 0.0
        self._closed = False
        guarded.ledger.listeners.append(self._on_row)

    @property
    def person(self) -> str | None:
        lease = self.guarded.lease
        return lease.ticket.actor.removeprefix("person:") if lease.owner == "person" else None

    async def serve(self, person: str, link: Link) -> None:
        """Serve one viewer until their link closes. They are sent `ended` when the session is over."""
        viewer = Viewer(person)
        self._viewers.add(viewer)
        viewer.picture = self._picture
        viewer.tell({"type": "ended"} if self._closed else self._state(viewer))
        if self._streaming is None and not self._closed:
            self._streaming = asyncio.create_task(self._stream())
        delivering = asyncio.create_task(viewer.deliver(link))
        try:
            while (message := await link.receive()) is not None:
                try:
                    self._handle(viewer, message)
                except CorebankError as refusal:
                    viewer.tell({"type": "notice", "text": refusal.message})
        finally:
            self._viewers.discard(viewer)
            delivering.cancel()

    async def close(self) -> None:
        self._closed = True
        if self._input:
            self._input.drop_waiting()
            self._leave(hand_back=False)
        for task in (self._leaving, self._streaming):
            if task:
                await asyncio.wait([task], timeout=self.guarded.context.timeout)
        self._tell({"type": "ended"})

    def _tell(self, message: Message, only: str | None = None) -> None:
        for viewer in self._viewers:
            if only in (None, viewer.person):
                viewer.tell(message)

    def _handle(self, viewer: Viewer, message: Message) -> None:
        try:
            given = messages.FROM_VIEWER.validate_python(message)
        except ValidationError as error:
            fault = error.errors()[0]["msg"]
            raise CorebankError("bad_request", f"That input was not sent: {fault}.") from None
        lease = self.guarded.lease
        if given.type == "seen":
            viewer.wants_picture = True
            viewer.woken.set()
        elif self._closed:
            raise CorebankError("no_session", "The run has ended.")
        elif self._watch_only:
            raise CorebankError("not_your_turn", "This session can be watched, but not taken over.")
        elif self.person not in (None, viewer.person):
            raise CorebankError(
                "lease_held", f"{self.person} has this session. Only one person can at a time."
            )
        elif given.type == "take":
            self._take(viewer.person)
        elif given.type == "hand_back" and lease.owner == "nobody":
            self.guarded.ledger.row("go_on", actor=f"person:{viewer.person}", epoch=lease.ticket.epoch)
            self.handed_back = viewer.person
            self._changed()
        elif self._input is None:
            raise CorebankError("not_your_turn", "Take over first. That input was not sent.")
        elif isinstance(given, messages.Command):
            self._leave(hand_back=given.type == "hand_back")
        else:
            self._last_input = time.monotonic()
            if isinstance(given, messages.DialogReply):
                self._input.reply(given.text)
            else:
                self._input.put(given)

    def _take(self, person: str) -> None:
        if self.person is None:
            self.handed_back, self.was_taken, self._last_input = None, True, time.monotonic()
            ticket, tell = self.guarded.lease.take(person), partial(self._tell, only=person)
            self._input = PersonInput(self.guarded, self._view, ticket, tell, self._send_state)
            self._watchdog = asyncio.create_task(self._release_if_abandoned(person))

    def _leave(self, *, hand_back: bool) -> None:
        held, self._input, person = self._input, None, self.person
        assert held is not None and self._watchdog is not None
        self._watchdog.cancel()

        async def leave() -> None:
            await held.finish()
            self.handed_back = person if hand_back else None
            with suppress(Stop, CorebankError):
                self.guarded.lease.release(held.ticket)

        self._leaving = asyncio.create_task(leave())

    async def _release_if_abandoned(self, person: str) -> None:
        present = time.monotonic()
        while (now := time.monotonic()) - present < AWAY_SECONDS and now - self._last_input < IDLE_SECONDS:
            await asyncio.sleep(min(1, AWAY_SECONDS / 2))
            if any(viewer.person == person for viewer in self._viewers):
                present = time.monotonic()
        with suppress(CorebankError):
            self.guarded.row("lease_abandoned")
        self._leave(hand_back=False)

    async def _stream(self) -> None:
        def wanted() -> bool:
            return bool(self._viewers) and not self._closed and not self.guarded.session.crashed

        while wanted():
            await self._view.stream(self._show, wanted, self.guarded.ledger.redactor)
        self._streaming = self._picture = None

    def _show(self, picture: Picture) -> None:
        if not self._closed:
            self._picture = {"type": "picture", **asdict(picture)}
            for viewer in self._viewers:
                viewer.picture = self._picture
                viewer.woken.set()

    def _on_row(self, row: dict[str, Any]) -> None:
        if row["kind"] == "lease":
            self._send_state()
            self._changed()
        elif row["kind"] == "started":
            self._tell({"type": "action", **{key: row.get(key) for key in _CURSOR}})

    def _send_state(self) -> None:
        for viewer in self._viewers:
            viewer.tell(self._state(viewer))

    def _state(self, viewer: Viewer) -> Message:
        lease, mine = self.guarded.lease, self.person == viewer.person
        dialog = self._input.dialog if self._input and mine else None
        about = {"owner": lease.owner, "person": self.person, "epoch": lease.ticket.epoch}
        return {"type": "state", **about, "mine": mine, "dialog": dialog}
