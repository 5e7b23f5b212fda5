"""Waits for a program's answer, a list or a value, whose request cannot be seen."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, suppress

from corebank_agent.capability.deployment import Deployment
from corebank_agent.errors import Stop
from corebank_agent.screen.snapshot import Node
from corebank_agent.screen.templates import Bindings
from corebank_agent.surface.protocol import Remark, ScreenChanged
from corebank_agent.surfaces.desktop.observer import Observer
from corebank_agent.surfaces.desktop.old_values import UNANSWERED
from corebank_agent.surfaces.desktop.question import Question
from corebank_agent.surfaces.desktop.remarks import Remarks

_LOOK_AGAIN_SECONDS = 0.2


class Answers:
    """`settle` looks at the program, and `within` puts a deadline on calls to it. Both take seconds."""

    def __init__(
        self,
        observer: Observer,
        deployment: Deployment,
        timeout: float,
        settle: Callable[[float], Awaitable[object]],
        within: Callable[[float], AbstractAsyncContextManager[None]],
    ) -> None:
        self.question, self.remarks = Question(observer), Remarks(observer, deployment.usual_texts)
        self.said_at_work = 0.0
        self.last_remarks: list[Remark] = []
        self._observer, self._quiet, self._timeout = observer, deployment.quiet_seconds, timeout
        self._settle, self._within = settle, within

    def quiet_at(self, share: float = 1.0) -> float:
        """When the screen will have been still for long enough. A clock on it must not prevent that."""
        quiet, since = share * self._quiet, max(self._observer.last_input, self.said_at_work)
        return min(max(since, self._observer.last_change), since + 3 * quiet) + quiet

    async def list_at_rest(self, header: Node | None) -> list[Remark]:
        observer, question, table = self._observer, self.question, None
        with suppress(ScreenChanged):
            table = observer.widget_of(header).parent if header else None
        deadline = time.monotonic() + self._timeout
        while True:
            rests_at = max(self.quiet_at(), observer.last_growth + self._quiet)
            if observer.last_growth > deadline:
                wanted = f"the list to be finished within {self._timeout:g} s"
                raise Stop("table_incomplete", wanted, "that it is still growing")
            async with self._within(self._timeout):
                if not await question.is_answered(table.ref if table and table.rows else None):
                    rests_at = max(rests_at, self._after_the_question(UNANSWERED))
                if observer.read_at >= rests_at:
                    earlier, self.last_remarks = self.last_remarks, await self.remarks.all(question)
                    if set(earlier) <= set(self.last_remarks):
                        question.list_was_read = True
                        return self.last_remarks
                    self.said_at_work = time.monotonic()  # rows may follow the end of a sign of work
            await self._look_again(rests_at)

    async def outwait_old_value(self, node: Node, bindings: Bindings) -> bool:
        patience = self.question.patience(self._observer.widget_of(node), bindings)
        stands_at = max(self.quiet_at(), self._after_the_question(patience))
        if waits := bool(patience) and self._observer.read_at < stands_at:
            await self._look_again(stands_at)
        return waits

    def _after_the_question(self, times_quiet: int) -> float:
        return (self.question.asked_at or 0) + min(times_quiet * self._quiet, self._timeout)

    async def _look_again(self, by: float) -> None:
        """Look after a moment. From the time `by`, every window is read afresh."""
        await asyncio.sleep(min(by - time.monotonic(), _LOOK_AGAIN_SECONDS))
        if time.monotonic() >= by:
            self._observer.distrust()
        await self._settle(self._timeout)
