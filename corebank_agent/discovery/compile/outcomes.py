"""Adds the task's outcomes to a draft, by finding where each one's example leaves the usual path."""

from __future__ import annotations

from dataclasses import replace

from corebank_agent.capability.schema import NoRowCheck, Outcome, Screen
from corebank_agent.discovery.compile.compiler import Compiler, Unproven, keeps_the_screen
from corebank_agent.discovery.compile.generalize import generalized_dialog
from corebank_agent.discovery.compile.outcome_screen import outcome_screen
from corebank_agent.discovery.compile.record_data import RecordTexts
from corebank_agent.discovery.compile.rehearsal import Rehearsal
from corebank_agent.discovery.sample import Samples, ScreenSample
from corebank_agent.discovery.trail import sign_on_length
from corebank_agent.screen.confirmation import unconfirmed
from corebank_agent.screen.places import places


def learn_outcomes(
    compiler: Compiler, rehearsals: dict[str, Rehearsal]
) -> tuple[dict[str, Outcome], dict[str, ScreenSample]]:
    """The outcomes by their codes, and what their examples showed, by the name of each one's screen."""
    ended = {code: _find_outcome_screen(compiler, code, rehearsal) for code, rehearsal in rehearsals.items()}
    learnt, examples = {}, {}
    for code, (index, seen) in ended.items():
        blocked = next(iter(compiler.steps[rehearsals[code].stopped_at :]), None)
        last = compiler.steps[index - 1] if index else None
        seen = _with_alerts(compiler, index - 1, seen) if last else seen
        others = compiler.samples(index)
        others += [other for name, (at, other) in ended.items() if name != code and at == index]
        usual = compiler.screens.get((last.expect if last else compiler.steps[0].screen) or "", Screen())
        stopped = rehearsals[code].stop is not None or not all(map(seen.passes, usual.shows))
        stopped |= bool(last) and _goes_unconfirmed(compiler, code, index - 1, seen)
        data = _data_of(compiler, seen, others)
        screen = outcome_screen(seen, blocked, others, usual.record, compiler.hides, data, stopped)
        if screen is None and blocked and blocked.risk == "irreversible" and not rehearsals[code].stop:
            raise Unproven(
                f"The example of the outcome {code} gets as far as the write without being refused. "
                "If the application refuses it only then, give the outcome `after_write: true`. "
                "Otherwise these steps may lead to the wrong form: check what was written."
            )
        if screen is None:
            raise Unproven(
                f"The example of the outcome {code} leads to a screen "
                "that looks the same as the usual screen or as another outcome's. "
                "An outcome needs a message, an empty list, a count of 0 or an HTTP status, "
                "since a part that is only missing may have failed to load. "
                "Take a route that shows one, such as the full list, or take the outcome out of the task: "
                "a run with such an input then stops for a person."
            )
        said = compiler.task.outcomes[code].model_dump(include={"after_write", "description"})
        name = compiler.name(screen, code) or code
        # A list that shows on sign-on is searched by the first step, in a session that is reused too.
        listed = any(isinstance(check, NoRowCheck) for check in screen.shows)
        last = None if listed and index == sign_on_length(compiler.trail) else last
        learnt[code] = Outcome(after=last.id if last else None, screen=name, **said)
        examples[name] = seen
    return learnt, examples


def _goes_unconfirmed(compiler: Compiler, code: str, index: int, seen: ScreenSample) -> bool:
    """Whether step `index` is a write that was not confirmed. Raises `Unproven` if it was."""
    confirmation = compiler.steps[index].confirmation
    if confirmation is None or confirmation.after:
        return False
    before = [taken.before for taken in seen.earlier]
    if not unconfirmed(confirmation, before, seen.snapshot, seen.bindings):
        raise Unproven(
            f"The example of the outcome {code} was confirmed like any other write. "
            "Check in the application what was written, and give an example that it refuses."
        )
    return True


def _with_alerts(compiler: Compiler, index: int, seen: ScreenSample) -> ScreenSample:
    """Declare the alerts that only this example raises, and add their text to its screen."""
    taken, usual = seen.earlier[-1], compiler.plan[index].step.dialogs
    new = [each for each in taken.step.dialogs if each.kind == "alert" and each not in usual]
    names = _data_of(compiler, seen, [])
    step, new = compiler.steps[index], [generalized_dialog(each, names) for each in new]
    compiler.steps[index] = step.replace(dialogs=list(dict.fromkeys([*step.dialogs, *new])))
    said = [text for text in taken.alerts if any(seen.bindings.matches(each.text, text) for each in new)]
    return replace(seen, snapshot=seen.snapshot.with_alerts(said))


def _find_outcome_screen(compiler: Compiler, code: str, rehearsal: Rehearsal) -> tuple[int, ScreenSample]:
    """The first screen that is not the usual one, or the last that the example reached."""
    differing = set(compiler.task.outcomes[code].inputs)
    first = next((n for n, each in enumerate(compiler.plan) if each.inputs & differing and not each.reads), 0)
    reached = [n for n in sorted(rehearsal.samples) if n > 0 and not keeps_the_screen(compiler.plan[n - 1])]
    # A search may answer as its box is typed into.
    at = rehearsal.stopped_at
    if rehearsal.stop and at > first and at in rehearsal.samples and all(n <= first for n in reached):
        reached += [at] * compiler.plan[at - 1].step.fills
    for index in reached:
        usual = compiler.screens.get(compiler.steps[index - 1].expect or "")
        if index > first and usual and not all(map(rehearsal.samples[index].passes, usual.shows)):
            return index, rehearsal.samples[index]
    # An application may open on its list of records.
    if not reached and rehearsal.stop and rehearsal.stopped_at == 0 and 0 in rehearsal.samples:
        return 0, rehearsal.samples[0]
    if not reached:
        raise Unproven(f"The example of the outcome {code} could not be entered. {rehearsal.stop or ''}")
    return reached[-1], rehearsal.samples[reached[-1]]


def _data_of(compiler: Compiler, seen: ScreenSample, others: Samples) -> RecordTexts:
    """The names of the record, except those under a new label, which may be the refusal itself."""
    usual = {each.label_text for other in others for frame in other.snapshot.frames for each in places(frame)}
    shown = (each for frame in seen.snapshot.frames for each in places(frame))
    told = [each.text for each in shown if each.label_text not in usual]
    names = compiler.data.common_to([seen]).names().values
    earlier = replace(seen, snapshot=seen.earlier[-1].before) if seen.earlier else seen
    known = compiler.data.common_to([earlier]).values
    return RecordTexts(names - {name for name in names - known if any(name in each for each in told)})
