"""Adds a recovery rule or an outcome to a capability, from the evidence of a run that stopped."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from corebank_agent.capability.schema import Capability, Click, Outcome, Recovery, Screen, Step
from corebank_agent.discovery import risk
from corebank_agent.discovery.compile import screens
from corebank_agent.discovery.compile.compiler import Unproven
from corebank_agent.discovery.compile.outcome_screen import outcome_screen
from corebank_agent.discovery.explore.move_steps import slug
from corebank_agent.discovery.sample import ScreenSample
from corebank_agent.discovery.task import Task
from corebank_agent.errors import code_info
from corebank_agent.evidence.reader import Run
from corebank_agent.screen import describe
from corebank_agent.screen.conditions import template_in
from corebank_agent.screen.snapshot import Snapshot
from corebank_agent.screen.templates import Bindings

Hides = Callable[[str], bool]


def _first_stop(run: Run) -> tuple[dict[str, Any], Snapshot]:
    stops = [row for row in run.rows_of("stop") if row.get("snapshot") in run.snapshots]
    if not stops:
        raise Unproven(f"The run {run.run_id} did not stop on a screen. Give a run that did.")
    return stops[0], Snapshot.from_stored(run.snapshots[stops[0]["snapshot"]])


def unknown_screens(run: Run) -> set[str]:
    """The snapshots of the screens that the run stopped on because it did not know them."""
    stops = (row for row in run.rows_of("stop") if row.get("snapshot"))
    return {row["snapshot"] for row in stops if code_info(row["code"]).wrong_screen}


def _by_a_person(run: Run, kind: str) -> list[dict[str, Any]]:
    return [row for row in run.rows_of(kind) if row["actor"].startswith("person:")]


def person_moves(run: Run) -> list[dict[str, Any]]:
    return [row for row in _by_a_person(run, "started") if row["action"] not in ("hover", "scroll", "raw")]


def dismissed_by(run: Run) -> str | None:
    """The control that a person clicked at a stop, if that is all that they did.

    A run that waits for approval starts over, and so may meet the same screen again.
    """
    moves = person_moves(run)
    stops = [row["seq"] for row in run.rows_of("stop")]
    after = {max((seq for seq in stops if seq < move["seq"]), default=None) for move in moves}
    same = {(move["action"], move.get("control")) for move in moves}
    if len(same) != 1 or None in after or len(after) != len(moves) or moves[0]["action"] != "click":
        return None
    return moves[0].get("control") or None


def _wrote_by_then(run: Run, move: dict[str, Any]) -> bool:
    """Whether there was an intent to write before automation took its next step after this move."""
    went_on = next((row["seq"] for row in run.rows_of("step") if row["seq"] > move["seq"]), None)
    return any(went_on is None or row["seq"] < went_on for row in run.rows_of("intent"))


def with_recovery(
    capability: Capability, run: Run, task: Task, bindings: Bindings, hides: Hides
) -> Capability:
    """Add a rule that does what the operator did, if that was one click that is not a write."""
    (_, snapshot), moves = _first_stop(run), person_moves(run)
    if (control := dismissed_by(run)) is None:
        raise Unproven(
            f"The operator made {len(moves)} moves. "
            "Only a single click that gets past a screen becomes a rule."
        )
    nodes = [node for node in snapshot.nodes() if node.role in ("link", "button") and node.name == control]
    targets = describe.control_targets(nodes[0], snapshot, bindings) if len(nodes) == 1 else []
    if not targets or risk.looks_like_write(nodes[0], task) or _wrote_by_then(run, moves[-1]):
        raise Unproven(
            f'The click on "{control}" cannot be a rule: '
            "it may be a write, or several controls have that name."
        )
    shows = screens.markers(nodes[0].frame.name, [ScreenSample(snapshot, bindings, ())], hides)
    if not shows or any(screen.shows == shows for screen in capability.screens.values()):
        raise Unproven(
            "No rule was made, because the dismissed screen looks the same as one that the capability knows."
        )
    name = slug(template_in(shows[0]), "interstitial")
    sends = sorted({request for row in _by_a_person(run, "changed") for request in row.get("sent", ())})
    step = Step(id=f"dismiss_{name}", screen=name, action=Click(type="click", target=targets[0]), sends=sends)
    rule = Recovery(id=name, when="screen", screen=name, steps=[step], max_attempts=2, backoff_ms=0)
    return _with_screen(capability, name, Screen(shows=shows), recovery=[*capability.recovery, rule])


def with_outcome(
    capability: Capability, run: Run, code: str, bindings: Bindings, hides: Hides, meaning: str = ""
) -> Capability:
    """Declares the screen that the run stopped on as a negative answer."""
    stop, snapshot = _first_stop(run)
    ids = [step.id for step in capability.steps]
    acted = [row["step"] for row in run.rows_of("done") if row["seq"] < stop["seq"] and row["step"] in ids]
    if not acted:
        raise Unproven("The run stopped before its first step, so no outcome can follow one.")
    if code in capability.outcomes or code in capability.screens:
        raise Unproven(f"There is already a screen or outcome {code}. Choose another code.")
    after = capability.steps[ids.index(acted[-1])]
    blocked = capability.steps[ids.index(stop["step"])] if stop["step"] in ids else None
    earlier = {row["snapshot"] for row in run.rows_of("step") if row["seq"] < stop["seq"]}
    stored = (run.snapshots[name] for name in sorted(earlier - {stop["snapshot"]}))
    others = [ScreenSample(Snapshot.from_stored(each), bindings, ()) for each in stored]
    record = capability.screens[after.expect].record if after.expect else []
    screen = outcome_screen(ScreenSample(snapshot, bindings, ()), blocked, others, record, hides)
    if screen is None:
        raise Unproven("The screen has no message, empty list or status by which replay could recognise it.")
    outcome = Outcome(
        description=meaning, after=after.id, screen=code, after_write=bool(run.rows_of("intent"))
    )
    return _with_screen(capability, code, screen, outcomes=capability.outcomes | {code: outcome})


def _with_screen(capability: Capability, name: str, screen: Screen, **more: object) -> Capability:
    return capability.model_copy(update={"screens": capability.screens | {name: screen}, **more})
