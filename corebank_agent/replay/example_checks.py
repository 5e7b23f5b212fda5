"""Replays the examples that capabilities were proven with, to notice a change before a caller does."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel

from corebank_agent.errors import CorebankError
from corebank_agent.replay.replayer import Replayer
from corebank_agent.replay.request import Request
from corebank_agent.replay.result import Result


class Checked(BaseModel):
    capability: str
    verdict: Literal["ok", "drifted", "needs_human", "failed", "skipped"]
    example: int | None = None
    run_id: str | None = None
    why: str = ""


def _judged(result: Result, example: int, max_drift: float) -> Checked:
    drift = result.drift.score
    verdict, why = "drifted" if drift > max_drift else "ok", f"drift {drift}" if drift else ""
    if result.error:
        verdict, why = result.status, result.error.message
    elif result.outcome:
        verdict = "needs_human"
        why = f"The example now gives {result.outcome.code}, so the later steps were not checked."
    about = {"capability": result.capability, "example": example, "run_id": result.run_id}
    return Checked.model_validate(about | {"verdict": verdict, "why": why})


async def check_examples(
    replayer: Replayer, refs: Sequence[str], base_url: str | None, deployment: str | None, max_drift: float
) -> list[Checked]:
    refs = refs or sorted({entry.id for entry in replayer.catalog.entries()})
    if not refs:
        raise CorebankError(
            "capability_not_found", "There are no capabilities in this home, so nothing was checked."
        )
    checked = []
    for ref in refs:
        try:
            capability = replayer.catalog.get(ref)
        except CorebankError as error:
            checked.append(Checked(capability=ref, verdict="failed", why=error.message))
            continue
        if capability.inputs and not capability.examples:
            why = "It keeps no example, since an input is sensitive or a file."
            checked.append(Checked(capability=capability.ref, verdict="skipped", why=why))
            continue
        # Discovery wrote with the last example, which may have used that record up.
        examples = (capability.writes and capability.examples[:-1]) or capability.examples
        for number, inputs in enumerate(examples or [{}], 1):
            request = Request(ref, inputs, base_url, deployment, dry_run=True, caller="check")
            checked.append(_judged(await replayer.run(request), number, max_drift))
    return checked
