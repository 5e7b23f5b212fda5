"""After a person has had the browser: which step the screen is at."""

from __future__ import annotations

from contextlib import suppress
from itertools import groupby

from corebank_agent.capability.schema import Capability, Read, ReadTable, Step
from corebank_agent.capability.words import step_in_words
from corebank_agent.control.supervisor import Question
from corebank_agent.errors import Stop
from corebank_agent.replay import load_errors
from corebank_agent.replay.step_runner import Negative, StepRunner
from corebank_agent.screen.snapshot import Snapshot
from corebank_agent.screen.wording import describe_frames

START_OVER = "Start over"


async def find_place(runner: StepRunner, made: int) -> int | None:
    """The step to go on from, or None to start over. `made` is the first step after a write that was sent."""
    capability, snapshot = runner.capability, await runner.guarded.look()
    steps = capability.steps
    for code, outcome in capability.outcomes.items():
        # The person may have searched for something else, so only an outcome that names the record counts.
        tied = capability.screens[outcome.screen].record and outcome.after_write == bool(made)
        if tied and not runner.mismatch(outcome.screen, snapshot):
            raise Negative(code)
    if made and made == len(steps) and not runner.mismatch(steps[-1].expect, snapshot):
        return made
    # A screen's steps are done again from its first, since filling a field twice does no harm.
    starts = [next(group)[0] for _, group in groupby(enumerate(steps), key=lambda each: each[1].screen)]
    fitting = [
        n for n in sorted({*starts, made}) if made <= n < len(steps) and _fits(runner, steps[n], snapshot)
    ]
    fitting = [n for n in fitting if all(name in runner.outputs for name in _outputs_of(steps[:n]))]
    told = [n for n in fitting if steps[n].screen and steps[n].screen != steps[0].screen] or fitting
    if len(told) == 1 and (told[0] > 0 or _start_is_telling(capability)):
        runner.guarded.row("place", step=steps[told[0]].id, snapshot=runner.guarded.store(snapshot))
        return told[0]
    if not made and not told and load_errors.asks_for_password(snapshot):
        return None
    choices = {f"{steps[n].id}: {step_in_words(steps[n])}": n for n in told}
    offered = (*choices, *(() if made else (START_OVER,)))
    question = Question(
        runner.step or "",
        "The screen does not say which step comes next. Where should the run go on?",
        offered,
    )
    answer = await runner.guarded.context.supervisor.ask(question) if offered else None
    if answer is None or answer not in offered:
        wanted = "a screen that comes after the write" if made else "a screen that the capability knows"
        raise Stop("place_unknown", wanted, describe_frames(snapshot.frames))
    return choices.get(answer)


def _start_is_telling(capability: Capability) -> bool:
    """A first step in a menu's frame fits whatever the other frames show, so its fitting says nothing."""
    first, *later = (
        {check.frame for check in capability.screens[step.screen].shows} if step.screen else set()
        for step in capability.steps
    )
    return not any(later) or any(first & frames for frames in later)


def _outputs_of(steps: list[Step]) -> list[str]:
    return [step.action.output for step in steps if isinstance(step.action, Read | ReadTable)]


def _fits(runner: StepRunner, step: Step, snapshot: Snapshot) -> bool:
    target = getattr(step.action, "target", None)
    if target is None:
        return runner.mismatch(step.screen, snapshot) is None
    with suppress(Stop):
        return runner.find(target, step.screen, snapshot) is not None
    return False
