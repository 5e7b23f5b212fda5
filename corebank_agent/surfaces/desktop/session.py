"""One session with a desktop program."""

from __future__ import annotations

import asyncio
import io
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from corebank_agent.capability.deployment import Deployment
from corebank_agent.errors import CorebankError, Stop
from corebank_agent.screen.buttons import closes_a_notice
from corebank_agent.screen.snapshot import Frame, Node, Snapshot
from corebank_agent.screen.templates import Bindings
from corebank_agent.surface.gestures import Gesture
from corebank_agent.surface.live import LiveView
from corebank_agent.surface.protocol import (
    USUAL_TEXTS,
    Aimed,
    Detail,
    Events,
    Guarantees,
    LeftOver,
    Remark,
    ScreenChanged,
    Surface,
    dismiss,
)
from corebank_agent.surface.requests import Network
from corebank_agent.surfaces.desktop.actions import Actions, Send
from corebank_agent.surfaces.desktop.answers import Answers
from corebank_agent.surfaces.desktop.atspi import Ref
from corebank_agent.surfaces.desktop.desk import START_SECONDS, Desk
from corebank_agent.surfaces.desktop.display import LOST
from corebank_agent.surfaces.desktop.first_screen import FirstScreen
from corebank_agent.surfaces.desktop.live import DesktopLiveView
from corebank_agent.surfaces.desktop.observer import Observer
from corebank_agent.surfaces.desktop.pictures import safe_picture
from corebank_agent.surfaces.desktop.program import Program
from corebank_agent.surfaces.desktop.question import Question
from corebank_agent.surfaces.desktop.surroundings import Surroundings
from corebank_agent.surfaces.desktop.widgets import Widget

POLL_SECONDS = 0.02
_CALM_POLLS = 5
_BRIEFLY = 0.25  # times the deployment's `quiet_seconds`
_ASKS_NOTHING = ("go", "type", "hover")
_NOTHING = Snapshot(0, ())


class DesktopSession(Surface):
    """`writes` counts the writes of all of the deployment's sessions."""

    guarantees = Guarantees(holds_requests=False, masks_pictures=True, loads_again=False)

    def __init__(
        self, deployment: Deployment, desk: Desk, home: Path, timeout: float, writes: list[int]
    ) -> None:
        self.deployment, self.desk = deployment, desk
        self.network = Network(deployment.base_url)
        self.on_dialog = dismiss
        self.observer: Observer | None = None
        self.actions: Actions | None = None
        self._home, self._timeout, self._writes = home, timeout, writes
        self._work: asyncio.Future[None] | None = None
        self._failed = self._used = self._may_be_saving = False
        self._writes_seen = 0
        self._first_windows: set[Ref] = set()
        self._first_screen: FirstScreen | None = None
        self._seen = _NOTHING
        self._last_kind = "go"
        self._awaits_quiet = False  # what the last action shows first may not be its last word

    @property
    def crashed(self) -> bool:  # type: ignore[override]
        return self._failed or bool(self.observer and self.observer.shown and self.observer.program.has_ended)

    # Observe

    def current(self) -> Snapshot:
        return self.observer.snapshot if self.observer else _NOTHING

    def take_events(self) -> Events:
        return Events()

    async def inspect(self, frame: Frame, detail: Detail, *nodes: Any) -> dict[str, Any]:
        async with self._within(self._timeout):
            if not (self.observer and frame in self.current().frames):
                raise ScreenChanged(frame.name)
            if detail == "pastOf":
                earlier = self.observer.earlier.get(self.observer.widget_of(frame.nodes[nodes[0]]).ref, [])
                working = self._answers.quiet_at() > time.monotonic()
                past = {"earlier": earlier[-1] if earlier else "", "times": len(earlier)}
                return past | {"working": working, "failed": False}
            return await self._surroundings.of(frame, *nodes) if detail == "around" else {}

    async def picture(self, hides: Callable[[str], bool]) -> bytes | None:
        with suppress(Stop, CorebankError, TimeoutError, *LOST):
            async with asyncio.timeout(self._timeout):
                if self.observer and (picture := await safe_picture(self.observer, hides)):
                    picture.save(png := io.BytesIO(), "PNG", compress_level=1)
                    return png.getvalue()
        return None

    def live_view(self) -> LiveView:
        return DesktopLiveView(self)

    # Act

    async def aim(self, gesture: Gesture) -> Aimed:
        self._last_kind = gesture.kind
        if gesture.kind == "go":
            go = self._go_back if gesture.into else self._start_over
            return Aimed(lambda: self._begin(go(), ends_with_input=False))
        if not (self.observer and self.actions):
            raise ScreenChanged(gesture.step)
        if gesture.raw:
            return Aimed(lambda: self._send(gesture.raw, gesture), gesture.at)
        assert gesture.node is not None
        widget = self.observer.widget_of(gesture.node)
        if gesture.kind == "scroll":
            return Aimed(lambda: self._begin(self._scroll(widget.parent, float(gesture.text or 0))))
        async with self._within(self._timeout):
            send, point = await self.actions.aim(gesture)
            if gesture.risk == "irreversible":
                # What was checked and approved must be what is there at the click.
                self.observer.distrust()
                await self.observer.look()
                self.observer.widget_of(gesture.node)
        return Aimed(lambda: self._send(send, gesture, widget), point)

    async def _scroll(self, table: Widget | None, to: float) -> None:
        self._awaits_quiet = await self._surroundings.scroll(table, to)

    def _send(self, send: Send | None, gesture: Gesture, widget: Widget | None = None) -> None:
        assert self.observer is not None
        if widget:
            self._answers.question.note(gesture.kind, widget, gesture.risk == "irreversible")
        self._used, self._answers.last_remarks = True, []
        writes = gesture.risk == "irreversible" or gesture.raw is not None
        self._writes[0] += writes
        self._may_be_saving |= writes
        closes = self._may_be_saving and gesture.node is not None and closes_a_notice(gesture.node)
        self._awaits_quiet = (gesture.risk == "irreversible" or closes) and not gesture.raw
        if gesture.raw:  # a person does not wait for the program's leave
            self._answers.remarks.accept()
        self.observer.note_input()
        with suppress(*LOST):  # the next look reports it
            if send and (rest := send()):
                self._begin(rest)

    def _begin(self, work: Awaitable[None], ends_with_input: bool = True) -> None:
        async def to_its_end() -> None:
            with suppress(ScreenChanged):
                await work
            if self.observer and self._used and ends_with_input:
                self.observer.note_input()

        self._work = asyncio.ensure_future(to_its_end())

    # Wait until done

    async def settle(self, seconds: float) -> Snapshot:
        snapshot = await self._look(seconds)
        deadline = time.monotonic() + seconds
        while self.observer:
            if text := self._answers.remarks.at_work():
                self._answers.said_at_work = time.monotonic()
                if self._answers.said_at_work > deadline:
                    wanted = f"{self.observer.program.title} to finish within {seconds:g} s"
                    raise Stop("timeout", wanted, f'that it still says "{text}"', USUAL_TEXTS)
            elif not self._awaits_quiet:
                break
            elif time.monotonic() >= self._answers.quiet_at():
                self.observer.distrust()
                await self._look(seconds)  # a change that was not announced starts the time again
                self._awaits_quiet = time.monotonic() < self._answers.quiet_at()
            await asyncio.sleep(POLL_SECONDS)
            snapshot = await self._look(seconds)
        return snapshot

    async def _look(self, seconds: float) -> Snapshot:
        starting = self.observer is None or not self.observer.shown
        if work := self._work:
            await asyncio.wait([work], timeout=seconds)
            if not work.done() and (starting := self.observer is None or not self.observer.shown):
                await asyncio.wait([work])  # a start has a deadline of its own
        async with self._within(seconds):
            if work:
                self._work = None if self._work is work else self._work
                if not work.done() and not starting:
                    work.cancel()
                    raise TimeoutError
                work.result()
            self._seen = await self.observer.look() if self.observer else _NOTHING
        return self._seen

    @asynccontextmanager
    async def _within(self, seconds: float) -> AsyncIterator[None]:
        """A program that has ended or hangs is not used again."""
        title = self.observer.program.title if self.observer else "the program"
        try:
            async with asyncio.timeout(seconds):
                yield
        except TimeoutError:
            self._failed = True
            raise Stop(
                "program_crashed", f"{title} to answer within {seconds:g} s", "that it hangs"
            ) from None
        except LOST:
            self._failed = True
            raise Stop("program_crashed", f"a display for {title}", "that it has gone") from None
        except (Stop, ScreenChanged):
            if self.observer and self.crashed:
                raise self.observer.program.gone() from None
            raise

    @property
    def may_change(self) -> bool:
        """A program's timers and its calls to a server cannot be seen."""
        return not self.crashed

    async def changes(self, seconds: float) -> bool:
        deadline, seen = time.monotonic() + seconds, self._seen
        if self.left_over:  # starting afresh is surer than a long wait
            deadline = min(deadline, self._answers.quiet_at())
        while self.observer and time.monotonic() < deadline:
            await asyncio.sleep(POLL_SECONDS)
            if await self.settle(self._timeout) is not seen:
                return True
        return False

    async def outwait(self, briefly: bool = False) -> bool:
        # A click or a key may have asked a server, and discovery must not seal the screen before its answer.
        before, share = self.current(), _BRIEFLY if briefly and self._last_kind in _ASKS_NOTHING else 1.0
        while self.observer and (left := self._answers.quiet_at(share) - time.monotonic()) > 0:
            await asyncio.sleep(left)
            self.observer.distrust()
            await self.settle(self._timeout)
        return self.current() is not before

    async def outwait_old_value(self, node: Node, bindings: Bindings) -> bool:
        return await self._answers.outwait_old_value(node, bindings)

    async def remarks_on_a_value(self) -> list[Remark] | None:
        """What is said of a write is left to its confirmation."""
        question = self._answers.question
        if question.asked_at is None or question.wrote or self.crashed:
            return None
        async with self._within(self._timeout):
            return await self._answers.remarks.all(question, with_names=False)

    async def remarks(self, header: Node | None) -> list[Remark]:
        return await self._answers.list_at_rest(header)

    # Between runs

    def hide_used(self, home: Snapshot) -> list[Frame]:
        """The hiding is done once the run has asked to go back to the first window."""
        self._first_screen = self._first_screen or FirstScreen(home)
        return list(home.frames[:1]) if self._is_outdated or self._used else []

    @property
    def left_over(self) -> LeftOver:
        used = self.observer.left_over.values() if self.observer and not self.crashed else ()
        roles = {each.role for each in used}
        return "state" if roles - {"label"} else "texts" if roles else None

    @property
    def _is_outdated(self) -> bool:
        """After a write the program is started afresh, so that what it shows is what has been stored."""
        if self.observer is None or self.crashed:
            return True
        stale = self._writes_seen != self._writes[0] or self.observer.program.is_outdated
        return stale and not self.deployment.attach

    async def _go_back(self) -> None:
        """Close the windows that the last run opened. If that does not undo all it did, start afresh."""
        if self._is_outdated:
            return await self._start_over()
        await self._close_others()
        if self.observer is None or self.deployment.attach:
            return None
        used = self._first_screen.used(self.observer) if self._first_screen else None
        if used is None or (used and not self.focus.may_start_afresh):
            return await self._start_over()
        self.observer.blank(used)
        return None

    async def _close_others(self) -> None:
        if observer := self.observer:
            self._answers.question = Question(observer)
        for _ in range(10) if observer and self.actions else ():
            assert observer is not None and self.actions is not None
            await observer.look()
            await self.actions.aimer.close_menus()
            last = observer.shown[-1].root
            if len(observer.shown) == 1 or last.ref in self._first_windows:
                break
            if window := observer.window_of(last, self.desk.display.windows()):
                self.desk.display.ask_to_close(window)
                observer.note_input()
                await observer.look()
            if observer.shown[-1].root.ref == last.ref:
                break

    async def _start_over(self) -> None:
        if self.deployment.attach and not self._is_outdated:
            return await self._close_others()
        if not (self._used or self._is_outdated):
            return None
        await self.sign_off()
        self._writes_seen, self._used, self._failed = self._writes[0], False, False
        self._first_screen = None
        program = Program(self.desk, self.deployment, self._home)
        self.observer = observer = Observer(self.desk, program, self.deployment.base_url + "/")
        self.actions = Actions(observer)
        self._surroundings = Surroundings(observer, self.actions.aimer)
        self._answers = Answers(observer, self.deployment, self._timeout, self.settle, self._within)
        self._awaits_quiet = False
        seconds = max(START_SECONDS, self._timeout)
        try:
            async with asyncio.timeout(seconds):
                await program.start()
                await observer.look()
        except TimeoutError:
            raise program.never_came_up(seconds) from None
        if not self.deployment.attach:
            observer.last_input = time.monotonic()
        self._answers.remarks.note_start()
        self._first_windows = {each.root.ref for each in observer.shown}
        return None

    async def sign_off(self) -> None:
        """A program that was started here is ended. One that was running is left as it was found."""
        if self.deployment.attach and self._used and not self.crashed:
            with suppress(Stop):
                async with self._within(self._timeout):
                    await self._close_others()
        await self._let_it_save()
        observer, self.observer, self.actions = self.observer, None, None
        if observer:
            await observer.program.end()

    async def _let_it_save(self) -> None:
        """A program may store a write a moment after it has shown it, by a timer or in another thread."""
        saving, self._may_be_saving = self._may_be_saving, False
        if saving and self.observer and not (self.crashed or self.deployment.attach):
            await asyncio.sleep(self._answers.quiet_at() - time.monotonic())
            deadline, calm = time.monotonic() + self._timeout, 0
            while calm < _CALM_POLLS and time.monotonic() < deadline and self.observer:
                calm = 0 if self.observer.program.is_at_work else calm + 1
                await asyncio.sleep(POLL_SECONDS)

    async def close(self) -> None:
        if self._work:
            self._work.cancel()
            await asyncio.gather(self._work, return_exceptions=True)
        try:
            await self.sign_off()
        finally:
            self._failed = True
            await self.desk.close()
