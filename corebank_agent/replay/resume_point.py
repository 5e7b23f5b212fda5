"""Works out which step to go on from, after a person has handed the session back."""

from __future__ import annotations

from itertools import groupby, pairwise

from corebank_agent.capability.schema import Capability, Read, ReadTable, Step
from corebank_agent.capability.words import step_in_words
from corebank_agent.control.approver import Question
from corebank_agent.errors import Stop
from corebank_agent.replay import load_errors
from corebank_agent.replay.sealed_steps import OutcomeReached, SealedSteps
from corebank_agent.screen.snapshot import Snapshot
from corebank_agent.screen.wording import describe_frames

START_OVER = "Start over"


async def find_resume_point(sealed: SealedSteps) -> int | None:
    """The index of that step, or None to start over."""
    capability, made, snapshot = sealed.capability, sealed.after_write, await sealed.guarded.look()
    steps = capability.steps
    for code, outcome in capability.outcomes.items():
        # The person may have searched for something else, so only an outcome that names the record counts.
        tied = capability.screens[outcome.screen].record and outcome.after_write == bool(made)
        if tied and not sealed.checks.mismatch(outcome.screen, snapshot):
            raise OutcomeReached(code)
    if made and made == len(steps) and not sealed.checks.mismatch(steps[-1].expect, snapshot):
        return made
    # A screen's steps are done again from its first, since filling a field twice does no harm.
    starts = [next(group)[0] for _, group in groupby(enumerate(steps), key=lambda each: each[1].screen)]
    # The person may have filled a form in, so the step that sends it is a place to go on from too.
    submits = {
        n
        for n, (before, step) in enumerate(pairwise(steps), 1)
        if before.fills and (step.risk != "safe" or _outputs_of([step]))
    }
    ahead = [n for n in sorted({*starts, *submits, made}) if made <= n < len(steps)]
    fitting = [n for n in ahead if _fits(sealed, steps[n], snapshot)]
    fitting = [n for n in fitting if all(name in sealed.outputs for name in _outputs_of(steps[:n]))]
    likely = [n for n in fitting if steps[n].screen and (steps[n].screen != steps[0].screen or n in submits)]
    likely = likely or fitting
    if len(likely) == 1 and (likely[0] > 0 or _first_screen_is_distinct(capability)):
        sealed.guarded.row("place", step=steps[likely[0]].id, snapshot=sealed.guarded.store(snapshot))
        return likely[0]
    if not made and not likely and load_errors.asks_for_password(snapshot):
        return None
    choices = {f"{steps[n].id}: {step_in_words(steps[n])}": n for n in likely}
    offered = (*choices, *(() if made else (START_OVER,)))
    text = "The screen does not say which step comes next. Where should the run go on?"
    question = Question(sealed.current or "", text, offered)
    answer = await sealed.guarded.context.supervisor.ask(question) if offered else None
    if answer is None or answer not in offered:
        wanted = "a screen that comes after the write" if made else "a screen that the capability knows"
        raise Stop("place_unknown", wanted, describe_frames(snapshot.frames))
    return choices.get(answer)


def _first_screen_is_distinct(capability: Capability) -> bool:
    """A first step in a menu frame fits whatever the other frames show, so its fitting proves nothing."""
    first, *later = (
        {check.frame for check in capability.screens[step.screen].shows} if step.screen else set()
        for step in capability.steps
    )
    return not any(later) or any(first & frames for frames in later)


def _outputs_of(steps: list[Step]) -> list[str]:
    return [step.action.output for step in steps if isinstance(step.action, Read | ReadTable)]


def _fits(sealed: SealedSteps, step: Step, snapshot: Snapshot) -> bool:
    if hasattr(step.action, "target"):
        return sealed.can_take(step, snapshot)
    return sealed.checks.mismatch(step.screen, snapshot) is None
