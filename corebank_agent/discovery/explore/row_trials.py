"""Tries the control that adds a line to a list, before the step that relies on it is kept.

The example may well fit without it, so the trial enters one row more than the list has room for. The
screen is then opened afresh, to see that nothing of the trial was saved.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from itertools import cycle, islice

from corebank_agent.capability.input_tables import rows_of, table_text
from corebank_agent.capability.schema import EnterRows
from corebank_agent.control.consent import approval_for, get_consent
from corebank_agent.control.gates import Ask
from corebank_agent.discovery.explore.recorder import Recorder
from corebank_agent.discovery.trail import Planned, Taken, Trail
from corebank_agent.errors import CorebankError, Stop, code_info
from corebank_agent.replay.row_steps import RowMoved
from corebank_agent.screen.entered_rows import ListEntry
from corebank_agent.screen.resolver import resolve
from corebank_agent.surface.gestures import Gesture

MOST_TRIED = 30
ONLY_ADDS = (
    "It sends the form, to get another line. Approve it only if that saves nothing, since every run may "
    "then press it without asking. To say so in the task, list it under `only_reads`."
)


@dataclass
class AddTrial:
    """`start_over` takes the steps before the list again, and gives them."""

    recorder: Recorder
    planned: Planned
    trail: Trail
    start_over: Callable[[], Awaitable[Trail]]
    _posts: bool = False

    async def run(self) -> Planned:
        """The step, with what the control sends and does. The list is left as it was found."""
        action, recorder = self.planned.step.action, self.recorder
        assert isinstance(action, EnterRows) and action.add
        entry = ListEntry(action, recorder.bindings, await recorder.look())
        control = resolve(action.add, entry.before, recorder.bindings).node
        count = max(len(entry.progress(entry.before).blank) + 1, 2)
        if count > MOST_TRIED:
            return self.planned.updated(action=action.replace(add=None))
        while (taken := await self._try(count, Gesture("click", self.planned.step.id, control))) is None:
            await self._check_nothing_was_saved(entry, control.name)
        await self._check_nothing_was_saved(entry, control.name)
        learnt = taken.step.action
        if not taken.value:  # new lines came by themselves
            return self.planned.updated(action=learnt.replace(add=None), sends=taken.step.sends)
        return self.planned.updated(action=learnt, sends=taken.step.sends, dialogs=taken.step.dialogs)

    async def _try(self, count: int, press: Gesture) -> Taken | None:
        """None if it has to be tried again, with what has just been learnt."""
        action, recorder, own = self.planned.step.action, self.recorder, self.recorder.bindings
        assert isinstance(action, EnterRows)
        rows = list(islice(cycle(rows_of(own.inputs[action.input])), count))
        recorder.bind(replace(own, inputs={**own.inputs, action.input: table_text(rows)}))
        try:
            return await recorder.take(self.planned, self.trail)
        except Stop as stop:
            failure = stop
        finally:
            recorder.bind(own)
        if isinstance(failure, RowMoved) and not action.add_takes_row:
            self.planned = self.planned.updated(action=action.replace(add_takes_row=True))
        elif failure.code == "unexpected_request" and not self.planned.only_reads:
            guarded = recorder.guarded
            approval = approval_for(press, Ask(ONLY_ADDS), guarded.context)
            await get_consent(approval, None, False, guarded.context, guarded.ledger, guarded.lease.ticket)
            self.planned, self._posts = replace(self.planned, only_reads=True), True
        elif self._posts and not code_info(failure.code).ends_discovery:
            raise _may_have_saved(
                f'"{press.control}" sent the form, but did not add a line. {failure.message}'
            )
        else:
            raise failure
        return None

    async def _check_nothing_was_saved(self, entry: ListEntry, control: str) -> None:
        self.trail = await self.start_over()
        if any(True for _ in entry.newly_listed(await self.recorder.look())):
            raise _may_have_saved(
                f'The list still had a row when it was opened again, so "{control}" saves each line. '
                "Discover a task that enters one line, and repeat it with `corebank batch` or a workflow."
            )


def _may_have_saved(why: str) -> CorebankError:
    return CorebankError("discovery_failed", f"{why} Look in the application for the example's rows.")
