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
    about = {"capability": result.capability, "example": example, "run_id": result.run_id}
    if result.error:
        return Checked.model_validate(about | {"verdict": result.status, "why": result.error.message})
    if result.outcome:
        why = f"The example now gives {result.outcome.code}, so the later steps were not checked."
        return Checked.model_validate(about | {"verdict": "needs_human", "why": why})
    why = f"drift {result.drift.score}" if result.drift.score else ""
    return Checked.model_validate(
        about | {"verdict": "drifted" if result.drift.score > max_drift else "ok", "why": why}
    )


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
            checked.append(
                Checked(
                    capability=capability.ref,
                    verdict="skipped",
                    why="It keeps no example, since an input is sensitive or a file.",
                )
            )
            continue
        # Discovery wrote with the last example, which may have used that record up.
        examples = (
            capability.examples[:-1]
            if capability.writes and len(capability.examples) > 1
            else capability.examples
        )
        for number, inputs in enumerate(examples or [{}], 1):
            result = await replayer.run(
                Request(ref, inputs, base_url, deployment, dry_run=True, caller="check")
            )
            checked.append(_judged(result, number, max_drift))
    return checked
