"""Writes a discovery's report.md, which lists observed facts apart from assumptions."""

from __future__ import annotations

from collections.abc import Sequence

from corebank_agent.capability.schema import Capability
from corebank_agent.capability.words import step_in_words
from corebank_agent.discovery.compile.proof import Trial
from corebank_agent.discovery.trail import Trail
from corebank_agent.replay.result import Result


def report(
    capability: Capability,
    trail: Trail,
    snapshots: Sequence[str],
    proofs: Sequence[tuple[Trial, Result]],
    guesses: set[int],
) -> str:
    steps = [*capability.sign_on, *capability.steps]
    facts = [
        f"{taken.planned.output} = {taken.value!r} was read from "
        f"{f'node {taken.before.id_of(taken.node)}' if taken.node else 'a table'} of snapshot {snapshot}."
        for taken, snapshot in zip(trail, snapshots, strict=True)
        if taken.planned.reads
    ]
    for (inputs, outcome), result in proofs:
        ending = "the write, which was not sent" if result.would_send else "success"
        ending = f"the outcome {outcome}" if outcome else ending
        given = ", ".join(f"{name}={value}" for name, value in inputs.items()) or "no inputs"
        facts.append(f"Replay with {given} reached {ending} ({result.run_id}).")
    supposed = list(capability.provenance.warnings)
    supposed += [
        f"The screen {name} was seen once, after the write. No proof has confirmed it."
        for name, screen in capability.screens.items()
        if screen.seen_once
    ]
    supposed += [
        f"The outcome {code} was seen once, and not replayed."
        for code, each in capability.outcomes.items()
        if each.after_write
    ]
    if capability.writes and not capability.read_back:
        supposed.append("The write has no read-back, so only the application's confirmation can verify it.")
    if capability.writes and capability.provenance.discovered_by.planner == "local":
        supposed.append(
            "The steps were chosen by matching words. Check that the write does all that the goal says."
        )
    if not capability.outcomes:
        supposed.append("No negative answer was seen. Each will stop the run as an unknown screen.")
    listed = [
        f"{n}. {step_in_words(step)}{' (a guess, confirmed by replay)' * (taken.decision in guesses)}"
        for n, (step, taken) in enumerate(zip(steps, trail, strict=True), 1)
    ]
    parts = [f"# {capability.ref}", capability.description, "## Steps", "\n".join(listed)]
    for title, lines in (("Facts", facts), ("Hypotheses", supposed)):
        parts += [f"## {title}", "\n".join(f"- {line}" for line in lines) or "None."]
    return "\n\n".join(parts) + "\n"
