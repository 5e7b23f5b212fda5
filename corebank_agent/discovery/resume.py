"""Resumes a saved walk, perhaps with a corrected task. A walk that wrote is never taken again."""

from __future__ import annotations

from dataclasses import replace

from corebank_agent.capability.schema import Read, ReadTable
from corebank_agent.discovery.compile.walk import Walk
from corebank_agent.discovery.explore.loop import Loop
from corebank_agent.discovery.explore.move_checks import read_value, sign_on_refused
from corebank_agent.discovery.explore.navigator import unfinished
from corebank_agent.discovery.explore.recorder import Recorder
from corebank_agent.discovery.task import Task
from corebank_agent.discovery.trail import Taken, Trail, has_written, outputs_read, sign_on_length
from corebank_agent.errors import CorebankError, Stop, code_info
from corebank_agent.replay import load_errors, sensitive
from corebank_agent.screen import layout, reading
from corebank_agent.screen.templates import normalize


def usable_steps(walk: Walk, task: Task) -> Trail:
    """The saved steps that this task can use. Raises if the walk wrote, and the task now needs more."""
    if walk.task != task.id:
        raise CorebankError("walk_mismatch", f"That walk is for the task {walk.task}. Give the same id.")
    trail = tuple(each for each in walk.trail if not each.planned.output or _still_wanted(each, task))
    if not has_written(trail):
        named = {normalize(name) for name in task.irreversible}
        for n, taken in enumerate(trail):
            writes = taken.node and normalize(layout.name_of(taken.node)) in named
            if writes or not _can_be_given(taken, task):
                return trail[:n]
        return trail
    if not task.writes or walk.inputs != task.examples() or not all(_can_be_given(t, task) for t in trail):
        raise CorebankError(
            "walk_mismatch",
            "That walk has written, so the task must keep `writes: true`, its secrets, "
            "and the inputs and examples that it had. Give other records under `check_with`.",
        )
    if unread := set(task.outputs) - outputs_read(trail):
        raise CorebankError(
            "walk_mismatch",
            f"That walk has written, and did not read {', '.join(sorted(unread))} as it is now defined. "
            "Leave that out of the task, or start a new discovery, which writes again.",
        )
    return trail


def _can_be_given(taken: Taken, task: Task) -> bool:
    return taken.planned.inputs <= set(task.examples()) and taken.planned.secret in (None, *task.secrets)


def _still_wanted(taken: Taken, task: Task) -> bool:
    action, spec = taken.step.action, task.outputs.get(taken.planned.output or "")
    if spec is None:
        return False
    if isinstance(action, ReadTable):
        return spec.type == "table" and (not spec.columns or spec.columns.keys() == action.columns.keys())
    return spec.type not in ("table", "file") if isinstance(action, Read) else spec.type == "file"


async def resume_walk(loop: Loop, walk: Walk, trail: Trail) -> Trail | None:
    """Return the trail if it does the whole task. Otherwise leave the loop where the planner must go on."""
    recorder, wrote = loop.recorder, has_written(trail)
    loop.raised |= walk.raised
    loop.guesses |= walk.guesses
    loop.decisions = max((taken.decision for taken in walk.trail), default=0)
    recorder.background.requests |= walk.background
    recorder.background.unawaited |= walk.unawaited
    recorder.background.may_fail |= walk.may_fail
    recorder.background.usual_errors |= walk.usual_errors
    recorder.remarks.templates += walk.usual_remarks
    recorder.dismissed |= walk.dismissed
    recorder.dismissal_sends |= walk.dismissal_sends
    await _take_again(loop, trail[: sign_on_length(trail)] if wrote else trail)
    if wrote:
        return tuple(_read_again(taken, recorder) for taken in trail)
    done = not unfinished(loop.task, loop.trail)
    return loop.trail if done and len(loop.trail) == len(trail) and not loop.task.writes else None


async def _take_again(loop: Loop, trail: Trail) -> None:
    for taken in trail:
        try:
            again = await loop.recorder.take(taken.planned, loop.trail)
        except Stop as stop:
            if code_info(stop.code).ends_discovery:
                raise
            loop.feedback = f"The saved walk could not be repeated beyond this screen. {stop.message}"
            break
        loop.trail = loop.furthest = (*loop.trail, replace(again, decision=taken.decision))
        asks, asked = map(load_errors.asks_for_password, (again.after, taken.after))
        if len(loop.trail) <= sign_on_length(trail) and asks and not asked:
            raise sign_on_refused()
    await loop.look_again()


def _read_again(taken: Taken, recorder: Recorder) -> Taken:
    """Read the saved screen with the task's present types, and tell the redactor what is sensitive."""
    guarded, action, bindings = recorder.guarded, taken.step.action, recorder.bindings
    guarded.redact_sensitive(taken.before)
    guarded.redact_sensitive(taken.after)
    if isinstance(action, ReadTable):
        rows = reading.table_texts(action, taken.before, bindings)
        for text, name in sensitive.cells(recorder.task.outputs[action.output], rows):
            guarded.ledger.redactor.add(text, name)
    if not (isinstance(action, Read) and taken.node):
        return taken
    if hidden := recorder.task.outputs[action.output].sensitive:
        guarded.ledger.redactor.add(reading.text_at(action.target, taken.node, bindings), action.output)
    value = read_value(action, taken.node, recorder.task, bindings)
    return replace(taken, value=f"[{action.output}]" if hidden else value)
