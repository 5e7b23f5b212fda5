"""Takes the discovered steps with other inputs, to see which targets hold and how the screens vary."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from corebank_agent.discovery.loop import FINAL
from corebank_agent.discovery.screens import Sighting
from corebank_agent.discovery.trail import Planned, Taken, Trail
from corebank_agent.discovery.walker import Walker
from corebank_agent.errors import Stop
from corebank_agent.replay.actions import inputs_needed
from corebank_agent.screen.snapshot import Snapshot
from corebank_agent.screen.templates import Bindings


@dataclass
class Rehearsal:
    """`sightings[n]` is the screen before step n. `plan` has only the targets that held."""

    plan: list[Planned]
    sightings: dict[int, Sighting] = field(default_factory=dict)
    values: dict[str, object] = field(default_factory=dict)
    stopped_at: int = 0
    stop: Stop | None = None


async def rehearse(
    walker: Walker, plan: Sequence[Planned], bindings: Bindings, write: bool = False, signed_on: Trail = ()
) -> Rehearsal:
    """Halts before the first irreversible step, unless told to `write`. `signed_on` may save a sign-on."""
    rehearsal, trail = Rehearsal(list(plan)), list[Taken]()
    own = walker.bindings
    walker.bind(bindings)
    try:
        behind, snapshot = await walker.restart(plan)
        trail += behind
        for index, planned in list(enumerate(plan))[len(behind) :]:
            rehearsal.stopped_at = index
            if any(name not in bindings.inputs for name in inputs_needed(planned.step)):
                continue
            if _passed_over(walker, plan, index, snapshot):
                rehearsal.plan[index] = replace(
                    planned, step=planned.step.model_copy(update={"conditional": True})
                )
                continue
            rehearsal.sightings[index] = Sighting(snapshot, bindings, tuple(trail))
            if planned.step.risk == "irreversible" and not write:
                rehearsal.plan[index], _ = walker.locate(planned, snapshot)
                if planned.step.carries and planned.step.sends:
                    rehearsal.plan[index] = await walker.preview(rehearsal.plan[index], trail)
                return rehearsal
            trail.append(await walker.take(planned, trail))
            step = trail[-1].step
            kept: dict[str, object] = {
                "dialogs": list(dict.fromkeys([*planned.step.dialogs, *step.dialogs])),
                "loads": planned.step.loads,
            }
            if step.risk != "irreversible":
                kept["carries"] = [each for each in step.carries if each in planned.step.carries]
            rehearsal.plan[index] = replace(trail[-1].planned, step=step.model_copy(update=kept))
            snapshot = trail[-1].after
            if planned.reads and planned.output:
                rehearsal.values[planned.output] = trail[-1].value
        rehearsal.stopped_at = len(plan)
        walker.operator.store(snapshot)
        rehearsal.sightings[len(plan)] = Sighting(snapshot, bindings, tuple(trail))
    except Stop as stop:
        if stop.code in FINAL:
            raise
        rehearsal.stop = stop
        if stop.code == "tool_refused":
            rehearsal.sightings[rehearsal.stopped_at + 1] = Sighting(
                await walker.look(), bindings, tuple(trail)
            )
    finally:
        walker.bind(own)
    return rehearsal


def _passed_over(walker: Walker, plan: Sequence[Planned], index: int, snapshot: Snapshot) -> bool:
    """Some applications skip a screen, such as a list with one hit, and show the next."""
    step = plan[index].step
    if walker.finds(plan[index], snapshot) or not plan[index].targets or plan[index].output:
        return False
    leads_on = step.action.type == "click" and step.risk == "safe" and index + 1 < len(plan)
    return step.conditional or (
        leads_on and plan[index + 1].frame == plan[index].frame and walker.finds(plan[index + 1], snapshot)
    )
