"""Takes the discovered steps with other inputs, to see which targets hold and how the screens vary."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from corebank_agent.capability.schema import ReadTable
from corebank_agent.discovery.explore.lists import Rows
from corebank_agent.discovery.explore.recorder import Recorder
from corebank_agent.discovery.sample import ScreenSample
from corebank_agent.discovery.task import TaskOutcome
from corebank_agent.discovery.trail import Planned, Taken, Trail
from corebank_agent.errors import Stop, code_info
from corebank_agent.replay.step_inputs import lacks_an_input
from corebank_agent.screen import empty
from corebank_agent.screen.snapshot import Snapshot
from corebank_agent.screen.templates import Bindings


@dataclass
class Rehearsal:
    """`samples[n]` is the screen before step n. `plan` has only the targets that held."""

    plan: list[Planned]
    samples: dict[int, ScreenSample] = field(default_factory=dict)
    trail: list[Taken] = field(default_factory=list)
    stopped_at: int = 0
    stop: Stop | None = None


async def rehearse(
    recorder: Recorder,
    plan: Sequence[Planned],
    bindings: Bindings,
    walk: Trail,
    outcome: TaskOutcome | None = None,
) -> Rehearsal:
    """Halts before the write, unless the `outcome` comes after it. `walk` is the discovery's own trail."""
    rehearsal, own = Rehearsal(list(plan)), recorder.bindings
    recorder.bind(bindings)
    try:
        try:
            await _take_all(recorder, rehearsal, walk, outcome)
        except Stop as stop:
            if code_info(stop.code).ends_discovery:
                raise
            rehearsal.stop = stop
            if stop.code == "tool_refused":
                sample = ScreenSample(await recorder.look(), bindings, tuple(rehearsal.trail))
                rehearsal.samples[rehearsal.stopped_at + 1] = sample
        if outcome:
            await recorder.remarks.check_outcome(recorder.guarded, "")
    finally:
        recorder.bind(own)
    return rehearsal


async def _take_all(
    recorder: Recorder, rehearsal: Rehearsal, walk: Trail, outcome: TaskOutcome | None
) -> None:
    plan, trail, bindings = list(rehearsal.plan), rehearsal.trail, recorder.bindings
    write = outcome is not None and outcome.after_write
    behind, snapshot = await recorder.restart(plan)
    trail += behind
    for index, planned in list(enumerate(plan))[len(behind) :]:
        rehearsal.stopped_at = index
        if lacks_an_input(planned.step, bindings):
            continue
        # Keep this screen in case the search for the step's row stops.
        rehearsal.samples[index] = ScreenSample(snapshot, bindings, tuple(trail))
        planned, snapshot = await recorder.find_row(planned, trail)
        if _passed_over(recorder, plan, index, snapshot, walk[index].before, outcome is not None):
            del rehearsal.samples[index]
            rehearsal.plan[index] = planned.updated(conditional=True)
            continue
        rehearsal.samples[index] = ScreenSample(snapshot, bindings, tuple(trail))
        if planned.step.risk == "irreversible" and not write:
            rehearsal.plan[index], _ = recorder.locate(planned, snapshot)
            if planned.step.carries and planned.step.sends:
                rehearsal.plan[index] = await recorder.preview(rehearsal.plan[index], trail)
            return
        taken = await (recorder.take(planned, trail) if outcome else _take(recorder, planned, trail))
        trail.append(taken)
        was, now, snapshot = planned.step, taken.step, taken.after
        carries = [each for each in now.carries if now.risk == "irreversible" or each in was.carries]
        dialogs = list(dict.fromkeys([*was.dialogs, *now.dialogs]))
        rehearsal.plan[index] = taken.planned.updated(dialogs=dialogs, loads=was.loads, carries=carries)
    rehearsal.stopped_at = len(plan)
    recorder.guarded.store(snapshot)
    rehearsal.samples[len(plan)] = ScreenSample(snapshot, bindings, tuple(trail))


async def _take(recorder: Recorder, planned: Planned, trail: Sequence[Taken]) -> Taken:
    """A table that is not there is noted as having no rows. The compiler judges whether that is so."""
    try:
        return await recorder.take(planned, trail)
    except Stop as stop:
        if stop.code != "target_not_found" or not isinstance(planned.step.action, ReadTable):
            raise
    snapshot = await recorder.look()
    if not empty.is_missing(planned.step.action, snapshot, recorder.bindings):
        return await recorder.take(planned, trail)
    return Taken(planned, snapshot, snapshot, value=Rows())


def _passed_over(
    recorder: Recorder,
    plan: Sequence[Planned],
    index: int,
    snapshot: Snapshot,
    usual: Snapshot,
    negative: bool,
) -> bool:
    """Whether the application skipped this step's screen, as some do for a list with one hit.

    With a `negative` example, a step that cannot be taken is the outcome itself, so it does not count.
    """
    planned, step = plan[index], plan[index].step
    if recorder.finds(planned, snapshot) or not planned.targets or planned.output:
        return False
    if step.conditional and not (negative and planned.inputs):
        return True
    if step.action.type not in ("click", "double_click") or step.risk != "safe" or index + 1 == len(plan):
        return False
    following = plan[index + 1]
    goes_on = following.frame == planned.frame and recorder.finds(following, snapshot)
    # What the list's own screen offers too, such as a menu, does not show that the record has been opened.
    opened = goes_on and not (planned.inputs and recorder.finds(following, usual))
    return opened and (step.conditional or not negative)
