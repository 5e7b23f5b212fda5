"""Tells when an answer is finished, on a surface that cannot see the requests that bring it.

It is finished when the program says nothing but what it said of finished answers at discovery. So a progress
bar, "Searching" or an error keeps a list or a value from being read, in any language.
"""

from __future__ import annotations

import time
from collections.abc import Awaitable, Callable, Iterable, Sequence, Sized
from itertools import takewhile
from typing import TypeVar

from corebank_agent.control.guarded_session import GuardedSession
from corebank_agent.errors import Stop
from corebank_agent.replay.paging.visible_rows import VisibleRows, incomplete
from corebank_agent.screen import counters
from corebank_agent.screen.describe import loose_template
from corebank_agent.screen.templates import Bindings
from corebank_agent.surface.protocol import USUAL_TEXTS, Remark

T = TypeVar("T")
# How long discovery gives a new message to go away, before it takes it for a usual one.
PASSING_SECONDS = 5.0
LOOK_AGAIN_SECONDS = 0.25


class UsualRemarks:
    """`templates` is sealed as a capability's `usual_remarks`. Each accounts for one remark at a time."""

    def __init__(self, templates: Iterable[str] = (), learns: bool = False) -> None:
        self.templates, self._learns = list(templates), learns
        self._with_rows: dict[str, list[str]] = {}

    async def finished(
        self, guarded: GuardedSession, step: str, look: Callable[[], Awaitable[VisibleRows]]
    ) -> VisibleRows:
        """What `look` gives once its list is finished. Raises `Stop` if that is not so in time."""
        visible = await look()

        async def rows_and_remarks() -> tuple[Sized, list[Remark] | None]:
            nonlocal visible
            if (remarks := await guarded.session.remarks(visible.header)) is not None:
                visible = await look()
            return visible.records and visible.rows, remarks

        if remark := await self._lasting(guarded, step, rows_and_remarks):
            found = f'{len(visible.records)} rows, and "{remark.text}", which discovery did not see'
            raise incomplete("a list that is finished", found, USUAL_TEXTS)
        return visible

    async def final(
        self, guarded: GuardedSession, step: str, where: str, read: Callable[[], Awaitable[tuple[T, str]]]
    ) -> T:
        """What `read` gives beside its text, once nothing unusual is said beside that value."""
        result, text = await read()

        async def text_and_remarks() -> tuple[Sized, list[Remark] | None]:
            nonlocal result, text
            if (remarks := await guarded.session.remarks_on_a_value()) is not None:
                result, text = await read()
            # A notice that discovery was too slow to see may fade beside any value but a zero.
            return text * (self._learns or counters.is_zero(text)), remarks

        if remark := await self._lasting(guarded, step, text_and_remarks):
            found = f'one, and also "{remark.text}", which discovery did not see'
            raise Stop("value_pending", f"a finished value {where}", found, USUAL_TEXTS)
        return result

    async def check_outcome(self, guarded: GuardedSession, code: str) -> None:
        """Raises `Stop` if the program says more than it did of this outcome, as that its host is down."""
        remarks = await guarded.session.remarks_on_a_value() or ()
        unusual = self._unusual([each for each in remarks if each.is_message], guarded.context.bindings, 0)
        if unusual and self._learns:
            self._learn(guarded, code, unusual, unusual, False)
        elif unusual:
            found = f'also "{unusual[0].text}", which discovery did not see'
            raise Stop("unexpected_screen", f"only the outcome {code}", found, USUAL_TEXTS)

    async def _lasting(
        self,
        guarded: GuardedSession,
        step: str,
        look: Callable[[], Awaitable[tuple[Sized, list[Remark] | None]]],
    ) -> Remark | None:
        """The unusual remark that did not go away in time, if any. `look` gives an answer and its remarks."""
        since, before, told = None, None, list[Remark]()
        while True:
            answer, remarks = await look()
            if remarks is None:
                return None
            since = since or time.monotonic()
            unusual = self._unusual(remarks, guarded.context.bindings, len(answer))
            # A message that fades and leaves the answer as it was, was about that answer and not about work.
            faded: list[Remark] = told if answer and answer == before and not unusual else []
            before, told = answer, [each for each in unusual if each.is_message]
            if not (unusual or faded):
                return None
            passing = self._learns and not any(each.is_work for each in unusual)
            patience = min(PASSING_SECONDS, guarded.context.timeout) if passing else guarded.context.timeout
            if unusual and time.monotonic() - since < patience:
                await guarded.session.changes(LOOK_AGAIN_SECONDS)
            elif self._learns:
                self._learn(guarded, step, [*remarks, *faded], unusual or faded, bool(answer))
                return None
            else:
                return (unusual or faded)[0]

    def _unusual(self, remarks: Sequence[Remark], bindings: Bindings, rows: int) -> list[Remark]:
        left = [
            each for each in remarks if rows or self._learns or not counters.COUNTS_NONE.search(each.text)
        ]
        for template in sorted(self.templates, key=len, reverse=True):
            fitting = (each for each in left if _fits(template, each, bindings))
            if remark := next(fitting, None):
                left.remove(remark)
        return left

    def _learn(
        self,
        guarded: GuardedSession,
        step: str,
        remarks: Sequence[Remark],
        unusual: Sequence[Remark],
        has_rows: bool,
    ) -> None:
        """If one message has taken another's place beside the same list's rows, what differs is data."""
        bindings, hides = guarded.context.bindings, guarded.ledger.redactor.hides
        own = self._with_rows.setdefault(step, []) if has_rows else []
        gone = [each for each in own if not any(_fits(each, remark, bindings) for remark in remarks)]
        for remark in unusual:
            template = "*" if hides(remark.text) else loose_template(remark.text, bindings)
            if remark.is_message and gone and (old := gone.pop(0)) in self.templates:
                template = _in_common(old, template)
                self.templates.remove(old)
                own.remove(old)
            self.templates.append(template)
            own += [template] * remark.is_message


def _fits(template: str, remark: Remark, bindings: Bindings) -> bool:
    """A count of one may be worded otherwise, as "1 entry" is."""
    if not remark.is_message:
        return template == remark.text
    words, usual = remark.text.split(), template.split()
    is_one = counters.numbers(remark.text) == [1] and len(words) == len(usual)
    in_place = is_one and all((word == "1") == (was == "*") for word, was in zip(words, usual, strict=True))
    return in_place or bindings.matches(template, remark.text)


def _in_common(one: str, other: str) -> str:
    """The words that both start and end with, around a `*`."""

    def leading(first: Sequence[str], second: Sequence[str]) -> list[str]:
        return [
            word for word, _ in takewhile(lambda pair: pair[0] == pair[1], zip(first, second, strict=False))
        ]

    first, second = one.split(), other.split()
    start = leading(first, second)
    end = leading(first[len(start) :][::-1], second[len(start) :][::-1])
    return " ".join([*start, "*", *end[::-1]])
