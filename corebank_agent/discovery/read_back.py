"""After a write: finds the way to a screen that shows what was written."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

from corebank_agent.capability.schema import Check, Fill, ReadBack
from corebank_agent.discovery.compiler import Compiler
from corebank_agent.discovery.loop import Loop, Planner
from corebank_agent.discovery.screens import Sighting, record_checks
from corebank_agent.discovery.trail import Trail, sign_on_length, without_detours
from corebank_agent.errors import Stop
from corebank_agent.replay.actions import check_kept
from corebank_agent.screen.conditions import template_in
from corebank_agent.screen.templates import inputs_in


async def find_read_back(loop: Loop, compiler: Compiler, planner: Planner) -> ReadBack | None:
    """First the form that was sent, in case its fields now come filled in. Then where the task says."""
    trail, walker, task = compiler.trail, loop.walker, loop.task
    write = form = next(n for n, taken in enumerate(trail) if taken.step.risk != "safe")
    while form and isinstance(trail[form - 1].step.action, Fill):
        form -= 1
    filled = [taken for taken in trail[form:write] if taken.planned.inputs]
    written = {name for taken in filled for name in taken.planned.inputs}

    def checks(way: Trail) -> list[Check]:
        found = record_checks([Sighting(way[-1].after, walker.bindings, way)], compiler.hides) if way else []
        shown = {name for check in found for name in inputs_in(template_in(check))}
        return found if written and written <= shown else []

    if filled and form > sign_on_length(trail) and not checks(trail[:form]):
        with suppress(Stop):  # the form comes empty, or the record is gone, which is what some writes are for
            way = await walker.again([replace(trail[n], planned=compiler.plan[n]) for n in range(form)])
            for taken in filled:
                _, node = walker.locate(taken.planned, way[-1].after)
                assert node is not None
                assert isinstance(taken.step.action, Fill)
                check_kept(taken.step.action, str(taken.value), node, walker.bindings)
            if found := checks(way):
                return compiler.read_back(way, found)
    if not task.read_back:
        return None
    loop.say("Looking for where the write can be read back")
    walker.task = task.model_copy(
        update={"goal": task.read_back, "writes": False, "outputs": {}, "read_back": None}
    )
    again = Loop(walker, walker.task, loop.settings, loop.likeness, loop.say, decisions=loop.decisions)
    again.is_done = lambda way: (
        None if checks(way) else f"this screen does not show {', '.join(sorted(written))}."
    )
    try:
        await again.begin(trail[: sign_on_length(trail)])
        way = without_detours(await again.run(planner))
    finally:
        walker.task = task
    return compiler.read_back(way, checks(way))
