"""Learns a write's confirmation from the evidence of an earlier run, so that no write is sent again."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from corebank_agent.capability.catalog import Catalog
from corebank_agent.capability.confirmation import Confirmation, Wording
from corebank_agent.capability.schema import Capability, Read, Step
from corebank_agent.control.journal import Journal
from corebank_agent.discovery.compile.confirmation import ConfirmationLearner
from corebank_agent.discovery.compile.contradictions import contradiction
from corebank_agent.discovery.sample import ScreenSample
from corebank_agent.errors import CorebankError
from corebank_agent.evidence.reader import Run, load_run, stored_runs
from corebank_agent.replay.load_errors import asks_for_password
from corebank_agent.screen.conditions import mismatch
from corebank_agent.screen.confirmation import released_writes, unconfirmed
from corebank_agent.screen.resolver import candidates
from corebank_agent.screen.sentences import RunHistory
from corebank_agent.screen.snapshot import Snapshot
from corebank_agent.screen.templates import Bindings
from corebank_agent.settings import Settings

MAX_RUNS_COMPARED = 20
_REDACTED = re.compile(r"\[[\w:. -]+\]")


@dataclass(frozen=True)
class Reworded:
    capability: Capability
    source: Run
    warnings: list[str]


@dataclass(frozen=True)
class _RecordedWrite:
    """The screens before and after one write, from a run's evidence."""

    run: Run
    history: RunHistory
    after: Snapshot

    def stops(self, confirmation: Confirmation) -> bool:
        stop = unconfirmed(confirmation, self.history.screens, self.after, self.history.bindings)
        return stop is not None


def _is_redacted(text: str) -> bool:
    return _REDACTED.search(text) is not None


def _recorded_write(run: Run, capability: Capability, step: Step) -> _RecordedWrite | None:
    intents = run.rows_of("intent")
    if run.record.get("kind") == "discovery":
        # During discovery the steps had other ids, so the write is found by its position.
        nth = [each.id for each in capability.steps if each.risk == "irreversible"].index(step.id)
        intents = intents[nth : nth + 1]
    else:
        intents = [row for row in intents if row["step"] == step.id]
    if not intents:
        return None
    rows = [row for row in run.rows if row.get("snapshot") in run.snapshots]
    before = dict.fromkeys(row["snapshot"] for row in rows if row["seq"] < intents[0]["seq"])
    if not (later := [row for row in rows if row["seq"] > intents[0]["seq"]]):
        return None
    shown = next((row for row in later if row["kind"] == "confirmation" and row["step"] == step.id), later[0])
    after = Snapshot.from_stored(run.snapshots[shown["snapshot"]])
    if shown["kind"] == "confirmation":
        before = dict.fromkeys(name for name in shown["before"] if name in run.snapshots)
    else:
        dialogs = [row for row in run.rows_of("dialog") if intents[0]["seq"] < row["seq"] < shown["seq"]]
        after = after.with_alerts([row["text"] for row in dialogs if row["dialog"] == "alert"])
    if not before:
        return None
    inputs = {name: str(value) for name, value in run.record.get("inputs", {}).items() if value is not None}
    # The evidence holds only a marker for a sensitive input, so its type no longer applies.
    specs = {name: spec for name, spec in capability.inputs.items() if not _is_redacted(inputs.get(name, ""))}
    screens = [Snapshot.from_stored(run.snapshots[name]) for name in before]
    return _RecordedWrite(run, RunHistory(Bindings(inputs, specs, capability.locale), screens), after)


def _wording(
    capability: Capability, step: Step, seen: _RecordedWrite, others: list[_RecordedWrite]
) -> Wording | None:
    bindings, read = seen.history.bindings, []
    for following in capability.steps[capability.steps.index(step) + 1 :]:
        if not isinstance(following.action, Read):
            break
        read += candidates(following.action.target, seen.after, bindings, ())[0]
    elsewhere = [each.history for each in others if each.history.bindings.inputs != bindings.inputs]
    echoes = step.confirmation.echoes if step.confirmation else []
    if contradiction(seen.history, seen.after, [(each.label, each.input) for each in echoes if not each.of]):
        return None
    return ConfirmationLearner(seen.history, seen.after, _is_redacted, elsewhere, (), read).wording()


def _confirmed_by(capability: Capability, step: Step, confirmation: Confirmation) -> Capability:
    changed = step.model_copy(update={"confirmation": confirmation, "silent": False})
    steps = [changed if each == step else each for each in capability.steps]
    return capability.model_copy(update={"steps": steps})


def _verified_runs(settings: Settings, capability: Capability) -> Iterator[Run]:
    """The verified runs of any version: discoveries first, which a person watched, then replays."""
    for kind in ("discovery", "replay"):
        runs = sorted(stored_runs(settings, kind), key=lambda run: -run.folder.stat().st_mtime)
        own = (run for run in runs if run.record.get("capability", "").partition("@")[0] == capability.id)
        yield from islice((run for run in own if run.result.get("effect") == "verified"), MAX_RUNS_COMPARED)


def upgraded(settings: Settings, capability: Capability, run: Run | None = None) -> Reworded | None:
    """Add confirmations to a capability from the first release, taking them from `run` if possible."""
    if not released_writes(capability):
        return None
    given = [run] if run and run.result.get("effect") == "verified" else []
    runs = {each.run_id: each for each in (*given, *_verified_runs(settings, capability))}.values()
    source, warnings = None, []
    for step in released_writes(capability):
        expected = capability.screens.get(step.expect or "")
        writes = filter(None, (_recorded_write(each, capability, step) for each in runs))
        seen = [one for one in writes if expected and not mismatch(expected, one.after, one.history.bindings)]
        learnt = ((each, wording) for each in seen if (wording := _wording(capability, step, each, seen)))
        if (first := next(learnt, None)) is None:
            continue
        source, confirmation = first[0].run, Confirmation(**dict(first[1]))
        capability = _confirmed_by(capability, step, confirmation)
        warnings.append(f"The confirmation of {step.id} was taken from {source.run_id}. Check what it says.")
        warnings += [
            f"{each.run.run_id} was reported as verified, but this version would stop on its screen. "
            f"Check that write: corebank show {each.run.run_id}"
            for each in seen
            if each.stops(confirmation)
        ]
    return Reworded(capability, source, warnings) if source else None


def accepted(settings: Settings, capability: Capability, run: Run) -> Reworded | None:
    """Accept the wording that stopped `run`, if a person has since confirmed that the write was made."""
    entry = Journal(settings).entry(run.run_id) if run.rows_of("intent") else None
    if entry is None or entry.effect != "verified" or entry.settled_by in (None, "read-back"):
        return None
    intent = run.rows_of("intent")[-1]
    stops = [row["code"] for row in run.rows_of("stop") if row["seq"] > intent["seq"]]
    step = next((each for each in capability.steps if each.id == intent["step"]), None)
    if step is None or stops[:1] not in (["effect_unconfirmed"], ["unexpected_screen"]):
        return None
    seen = _recorded_write(run, capability, step)
    # An error page, or a request to sign on, is not a confirmation, even if the write was made.
    if not seen or any(each.status >= 400 for each in seen.after.frames) or asks_for_password(seen.after):
        return None
    if step in released_writes(capability):
        if (better := upgraded(settings, capability)) is None:
            return None
        capability = better.capability
        step = next(each for each in capability.steps if each.id == step.id)
    old, wording = step.confirmation, _wording(capability, step, seen, [])
    if wording is None:
        return None
    if old is None:
        capability = _confirmed_by(capability, step, Confirmation(**dict(wording)))
    elif seen.stops(old):
        capability = _confirmed_by(capability, step, old.model_copy(update={"also": [*old.also, wording]}))
    if step.expect and capability.screens[step.expect].seen_once:
        # Each wording has its own headings, so the screen keeps only the checks that hold for both.
        screen, sample = capability.screens[step.expect], ScreenSample(seen.after, seen.history.bindings, ())
        screen = screen.model_copy(update={"shows": list(filter(sample.passes, screen.shows))})
        capability = capability.model_copy(update={"screens": capability.screens | {step.expect: screen}})
    warning = (
        f"A wording of {step.id} was taken from {run.run_id}, which {entry.settled_by} settled as verified."
    )
    return Reworded(capability, run, [warning])


def offer(settings: Settings, run_id: str) -> str | None:
    """What to tell a person who has settled this run, if its wording could be accepted from now on."""
    try:
        run = load_run(settings, run_id)
        capability = Catalog(settings).get(run.record.get("capability", ""))
    except CorebankError:
        return None  # the evidence has been pruned, or the capability removed
    reworded = accepted(settings, capability, run)
    if reworded is None or reworded.capability == capability:
        return None
    return f"The application's wording was new. To accept it from now on: corebank repair {run_id}"
