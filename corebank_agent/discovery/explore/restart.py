"""Goes back to the start, if it can without signing on again, since applications limit how often one may."""

from __future__ import annotations

from dataclasses import replace

from corebank_agent.discovery.explore.recorder import Recorder
from corebank_agent.discovery.trail import Trail, sign_on_length
from corebank_agent.errors import Stop
from corebank_agent.screen.snapshot import CONTROLS, PASSWORD, Snapshot
from corebank_agent.surface.gestures import Gesture

# A greeting shown once may bring a control or two of its own.
SAME_SCREEN = 0.9


async def again(recorder: Recorder, trail: Trail) -> Trail:
    """Take the same steps from the start."""
    signed_on = trail[: sign_on_length(trail)]
    snapshot = await home(recorder, signed_on)
    if snapshot is None:
        return await recorder.again(trail)
    walked = [*signed_on[:-1], replace(signed_on[-1], after=snapshot)]
    try:
        for taken in trail[len(signed_on) :]:
            walked.append(replace(await recorder.take(taken.planned, walked), decision=taken.decision))
    except Stop as stop:
        if stop.code != "target_not_found" or recorder.guarded.wrote:
            raise
        await recorder.start()  # the session remembers a choice, such as the open tab
        return await recorder.again(trail)
    return tuple(walked)


async def home(recorder: Recorder, signed_on: Trail) -> Snapshot | None:
    """The screen that sign-on led to, if its address still gives it. After a write, the session is left."""
    if not signed_on or recorder.guarded.wrote:
        return None
    guarded, known = recorder.guarded, signed_on[-1].after
    try:
        await guarded.act(Gesture("go", "enter", text=known.frames[0].url), guarded.lease.ticket)
        snapshot = await recorder.look()
    except Stop:
        return None
    then, now = _controls(known), _controls(snapshot)
    asks = any(node.has(PASSWORD) for node in snapshot.nodes())
    return snapshot if now and not asks and len(then & now) >= SAME_SCREEN * len(then | now) else None


def _controls(snapshot: Snapshot) -> set[tuple[str, str, str]]:
    return {(node.frame.name, node.role, node.name) for node in snapshot.nodes() if node.role in CONTROLS}
