"""Turns the mouse and keys of a person who has taken over into gestures, which pass the usual gates."""

from __future__ import annotations

import asyncio
import hashlib
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from corebank_agent.control.guarded_session import GuardedSession
from corebank_agent.control.lease import Ticket
from corebank_agent.errors import CorebankError, Stop
from corebank_agent.handoff import messages
from corebank_agent.handoff.copying import copied_text
from corebank_agent.handoff.messages import Input, Message
from corebank_agent.screen.snapshot import DISABLED, Node
from corebank_agent.surface.gestures import Gesture
from corebank_agent.surface.live import FileChooser, LiveView, Point, Spot
from corebank_agent.surface.protocol import ScreenChanged, dismiss

STEP = "take_over"
MOST_WAITING = 500


@dataclass
class PersonInput:
    """`tell` sends a message to this person's viewers. `changed` is called when `dialog` changes."""

    guarded: GuardedSession
    view: LiveView
    ticket: Ticket
    tell: Callable[[Message], None]
    changed: Callable[[], None]
    dialog: Message | None = None

    def __post_init__(self) -> None:
        self._waiting: deque[Input] = deque()
        self._working: asyncio.Task[None] | None = None
        self._acts: set[asyncio.Task[None]] = set()
        self._sent = asyncio.Event()
        self._reply: asyncio.Future[str | None] | None = None
        self._last: Gesture | None = None
        self._hovered: Node | None = None
        self._picker: tuple[Point | None, list[str | None]] | None = None
        self._chooser: tuple[FileChooser, Node | None] | None = None
        self._secret: tuple[Spot, str] | None = None
        self.guarded.session.on_dialog = self._show_dialog

    def put(self, given: Input) -> None:
        if self.dialog or len(self._waiting) >= MOST_WAITING:
            return
        self._waiting.append(given)
        if self._working is None or self._working.done():
            self._working = asyncio.create_task(self._work())

    def reply(self, text: str | None) -> None:
        """Answer the open dialog. This counts as using the control that opened it, as it may send a write."""
        if reply := self._reply:

            async def answer() -> None:
                if not reply.done():
                    reply.set_result(text)

            self._start(Gesture("raw", STEP, self._last.node if self._last else None, raw=answer))

    async def finish(self) -> None:
        """Wait for the input already given to take effect, so that automation gets a settled screen."""
        self.guarded.session.on_dialog = dismiss
        if self._reply and not self._reply.done():
            self._reply.set_result(None)
        if self._working:
            await self._working
        await self._learn_secrets()
        if self._acts:
            await asyncio.wait(self._acts)
        await self.view.on_file_chooser(None)

    def drop_waiting(self) -> None:
        self._waiting.clear()

    async def _work(self) -> None:
        while self._waiting:
            given = self._waiting.popleft()
            if self.guarded.writes.under_way and not await self._write_has_ended():
                continue
            try:
                gesture = await self._gesture(given)
            except ScreenChanged:
                if not isinstance(given, messages.Hover | messages.Wheel):
                    self._notice("The page was changing, so that input was not sent. Try it again.")
                continue
            if gesture:
                self._last = gesture
                await self._start(gesture).wait()

    async def _write_has_ended(self) -> bool:
        """A write's requests pass unchecked while it is in flight, so other input must wait for it."""
        with suppress(Stop):
            await self.guarded.look()
            await asyncio.sleep(0)
            await self.guarded.writes.close()
            return True
        self._notice("The write is still on its way, so that input was not sent.")
        return False

    async def _gesture(self, given: Input) -> Gesture | None:
        window = self.view.front()
        if not isinstance(given, messages.Text | messages.Hover | messages.Wheel) and not _edits(given):
            await self._learn_secrets()
        await self.view.on_file_chooser(self._offer_chooser)
        match given:
            case messages.Click(at=at):
                spot = await window.spot(at)
                if self._offer_options(spot, at):
                    return None
                click = partial(window.click, at, given.to or at, given.button, given.count, given.held)
                return Gesture("click", STEP, spot.node, raw=click, at=at)
            case messages.Hover(at=at):
                # A request is attributed to the latest gesture, so a hover must not follow a pending click.
                node = None if self._acts else (await window.spot(at)).node
                if node is None or node is self._hovered:
                    return None
                self._hovered = node
                return Gesture("hover", STEP, node, raw=partial(window.move, at), at=at)
            case messages.Wheel(at=at):
                node = self._last.node if self._acts and self._last else None
                return Gesture("scroll", STEP, node, raw=partial(window.wheel, at, given.by), at=at)
            case messages.Press(key=key):
                spot = await window.spot(None)
                if key == "Alt+ArrowDown" and self._offer_options(spot, None):
                    return None
                return Gesture("press", STEP, spot.node, key, raw=partial(window.press, key))
            case messages.Text():
                return await self._typing(given)
            case messages.Choose():
                return await self._choice(given.option)
            case messages.Upload():
                return await self._upload(given.files)
            case messages.Copy():
                return Gesture("press", STEP, (await window.spot(None)).node, "Control+c", raw=self._copy)
            case _:
                return Gesture("close", STEP, raw=window.close) if window.is_popup else None

    async def _typing(self, given: messages.Text) -> Gesture | None:
        window = self.view.front()
        spot = await window.spot(None)
        if given.text == " " and self._offer_options(spot, None):
            return None
        write = partial(window.write, given.text, given.type == "paste")
        if spot.secret:
            self._secret = (spot, (self._secret[1] if self._secret else "") + given.text)
            return Gesture("type", STEP, spot.node, secret=True, raw=write)
        # A rule is shown the field's text so far, since one character tells it nothing.
        so_far = spot.node.value if spot.node else ""
        return Gesture("type", STEP, spot.node, so_far + given.text, raw=write)

    def _offer_options(self, spot: Spot, at: Point | None) -> bool:
        """Send a list's options to the viewer, because its picker does not show in any picture."""
        if spot.options is None or spot.node is None or spot.node.has(DISABLED):
            return False
        self._picker = (at, spot.options)
        self.tell({"type": "options", "options": spot.options, "chosen": spot.node.value})
        return True

    async def _choice(self, option: int) -> Gesture | None:
        picker, self._picker = self._picker, None
        if picker is None or option >= len(picker[1]) or picker[1][option] is None:
            return None
        at, options = picker
        spot = await self.view.front().spot(at)
        if spot.node is None or spot.options != options:
            raise ScreenChanged(STEP)
        return Gesture("select", STEP, spot.node, options[option], raw=partial(spot.choose, option), at=at)

    def _offer_chooser(self, chooser: FileChooser) -> None:
        self._chooser = (chooser, self._last.node if self._last else None)
        self.tell({"type": "chooser", "multiple": chooser.multiple, "most": messages.MOST_FILE_BYTES})

    async def _upload(self, files: list[messages.File]) -> Gesture | None:
        """It counts as using the control that asked for the file."""
        offered, self._chooser = self._chooser, None
        if offered is None or (len(files) > 1 and not offered[0].multiple):
            self._notice("The application has not asked for that, so nothing was uploaded.")
            return None
        chooser, node = offered
        await chooser.check()

        async def give() -> None:
            for file in files:
                digest = hashlib.sha256(file.content).hexdigest()
                self.guarded.row("upload", step=STEP, name=file.name, bytes=len(file.content), sha256=digest)
            await chooser.give([(file.name, file.content) for file in files])

        return Gesture("upload", STEP, node, files[0].name, raw=give)

    async def _copy(self) -> None:
        pieces = await self.view.front().selection()
        self.guarded.redact_sensitive(self.guarded.session.current())
        if pieces is None:
            self._notice("That field holds a secret, so nothing was copied.")
        elif sum(len(piece.selected) for piece in pieces) > messages.MOST_COPIED:
            self._notice(f"The selection is over the limit of {messages.MOST_COPIED:,} characters.")
        elif text := copied_text(pieces, self.guarded.ledger.redactor):
            self.tell({"type": "copied", "text": text})
        else:
            self._notice("Nothing is selected. Drag over a text, or double-click a word, and copy again.")

    async def _learn_secrets(self) -> None:
        """Redact a secret only once it is complete, since its prefixes would match ordinary words."""
        secret, self._secret = self._secret, None
        if secret:
            spot, typed = secret
            values: list[str] = []
            with suppress(ScreenChanged):
                values = await spot.read_secrets()
            for value in values or [typed]:
                self.guarded.ledger.redactor.add(value, "password")

    def _start(self, gesture: Gesture) -> asyncio.Event:
        """Returns an event that is set once the input is sent or refused, before the screen settles."""
        self._sent = sent = asyncio.Event()
        send = gesture.raw
        assert send is not None

        async def sending() -> None:
            try:
                await send()
            finally:
                sent.set()

        async def act() -> None:
            try:
                await self.guarded.act(replace(gesture, raw=sending), self.ticket)
            except (Stop, CorebankError) as refusal:
                # A person may send any request, so one that was held back has had its real reason given.
                if refusal.code not in ("timeout", "unexpected_request"):
                    self._notice(refusal.message)
            finally:
                sent.set()

        task = asyncio.create_task(act())
        self._acts.add(task)
        task.add_done_callback(self._acts.discard)
        return sent

    async def _show_dialog(self, kind: str, text: str) -> str | None:
        self._reply = asyncio.get_running_loop().create_future()
        self.dialog = {"kind": kind, "text": text}
        self._waiting.clear()
        self._sent.set()  # The input that opened a dialog does not return until it closes.
        self.changed()
        answer = await self._reply
        self.dialog = self._reply = None
        self.changed()
        with suppress(CorebankError):
            self.guarded.row("dialog", step=STEP, dialog=kind, text=text, accepted=answer is not None)
        return answer

    def _notice(self, text: str) -> None:
        self.tell({"type": "notice", "text": self.guarded.ledger.redactor.text(text)})


def _edits(given: Input) -> bool:
    """Whether this key stays within the field."""
    return isinstance(given, messages.Press) and given.key.endswith(
        ("Backspace", "Delete", "ArrowLeft", "ArrowRight", "Home", "End")
    )
