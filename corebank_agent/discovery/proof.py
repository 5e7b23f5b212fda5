"""Replays a draft in a fresh browser. Only a capability that passes is sealed."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace

from corebank_agent.browser.chromium import Chromium
from corebank_agent.capability.schema import Capability
from corebank_agent.control.supervisor import Supervisor
from corebank_agent.discovery.compiler import Unproven
from corebank_agent.replay.engine import Engine
from corebank_agent.replay.request import Request
from corebank_agent.replay.result import Result
from corebank_agent.settings import Settings

Trial = tuple[Mapping[str, str], str | None]


async def prove(
    draft: Capability,
    trials: list[Trial],
    request: Request,
    settings: Settings,
    chromium: Chromium,
    supervisor: Supervisor,
    say: Callable[[str], None],
) -> list[tuple[Trial, Result]]:
    """Each trial is some inputs, and the outcome that they must give or None. A write is never sent."""
    results = []
    # One engine, so that the later trials also prove the way back from a warm session, and need no sign-on.
    async with Engine(settings, chromium=chromium) as engine:
        for inputs, expected in trials:
            result = await engine.run(replace(request, inputs=inputs, dry_run=True), supervisor, draft)
            shown = ", ".join(
                f"{name}={'[sensitive]' if draft.inputs[name].sensitive else value}"
                for name, value in inputs.items()
            )
            ending = result.outcome.code if result.outcome else result.status
            if ending != (expected or "success"):
                why = f" at {result.error.step}: {result.error.message}" if result.error else "."
                raise Unproven(
                    f"Replay with {shown or 'no inputs'} should give {expected or 'success'}, "
                    f"but gave {ending}{why}"
                )
            say(
                f"    proven: {shown} gives {'the write, which is not sent' if result.would_send else ending}"
            )
            results.append(((inputs, expected), result))
    return results
