"""Replays a draft in a fresh session. Only a capability that passes is sealed."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, replace
from typing import Any

from corebank_agent.capability.schema import Capability, Read, ReadTable
from corebank_agent.control.supervisor import Supervisor
from corebank_agent.discovery import answers
from corebank_agent.discovery.answers import TableAnswer
from corebank_agent.discovery.compile.compiler import Unproven
from corebank_agent.discovery.explore.move_checks import read_value
from corebank_agent.discovery.task import Task
from corebank_agent.discovery.trail import Taken
from corebank_agent.errors import CorebankError
from corebank_agent.replay.replayer import Replayer
from corebank_agent.replay.request import Request
from corebank_agent.replay.result import Result
from corebank_agent.screen.templates import Bindings
from corebank_agent.settings import Settings
from corebank_agent.surface.protocol import Launcher

SECOND_SIGN_ON = (
    "The application accepted the discovery's sign-on, but refused the proof's. If it allows each user one "
    "session, set `one_session` and `sign_off` in the deployment. Then run `corebank unlock`."
)

Trial = tuple[Mapping[str, str], str | None]
"""Some inputs, and the outcome that they must give, or None for success."""


@dataclass(frozen=True)
class Prover:
    """`request` says where the drafts are replayed, and `say` gets a line of progress for each trial."""

    settings: Settings
    launcher: Launcher
    request: Request
    supervisor: Supervisor
    say: Callable[[str], None]
    making_way: Callable[[], AbstractAsyncContextManager[None]]
    """Is open while the proof has a session of its own."""

    async def prove(self, draft: Capability, trials: list[Trial]) -> list[tuple[Trial, Result]]:
        """Raises `Unproven` unless each trial ends as it should. A write is never sent."""
        self.say("Proving it by replay in a fresh session")
        results = []
        # The later trials reuse the session, so they need no sign-on and also prove a warm start.
        async with self.making_way(), Replayer(self.settings, self.launcher) as replayer:
            for inputs, outcome in trials:
                request = replace(self.request, inputs=inputs, dry_run=True)
                result = await replayer.run(request, self.supervisor, draft)
                masked = {name: "[sensitive]" for name in inputs if draft.inputs[name].holds_sensitive}
                shown = ", ".join(f"{name}={value}" for name, value in {**inputs, **masked}.items())
                wanted, ending = (
                    outcome or "success",
                    result.outcome.code if result.outcome else result.status,
                )
                if result.error and result.error.code == "sign_on_refused":
                    raise CorebankError("sign_on_refused", SECOND_SIGN_ON)
                if ending != wanted:
                    why = f" at {result.error.step}: {result.error.message}" if result.error else "."
                    raise Unproven(
                        f"Replay with {shown or 'no inputs'} should give {wanted}, but gave {ending}{why}"
                    )
                gives = "the write, which is not sent" if result.would_send else ending
                self.say(f"    proven: {shown} gives {gives}")
                results.append(((inputs, outcome), result))
        return results


def check_answers(task: Task, example: int, values: Mapping[str, Any]) -> None:
    """Raises `Unproven` if what an example read contradicts the task. Example 0 is the one under `inputs`."""
    for name, answer in task.expected(example).items():
        if name not in values:
            continue
        value, spec = values[name], task.outputs[name]
        # A replay gives a table as a mapping. A walk gives bare rows, with the sensitive cells masked.
        replayed = isinstance(value, Mapping)
        if isinstance(answer, TableAnswer) and not replayed and any(answers.sensitive_values(answer, spec)):
            answer = TableAnswer(count=answer.count, includes=[])
        truncated = value["truncated"] if replayed else getattr(value, "truncated", False)
        if wrong := answers.contradiction(name, spec, answer, value, not truncated):
            where = f"With `check_with` example {example}: " if example else ""
            raise Unproven(f"{where}{wrong}")


def values_of(trail: Sequence[Taken], task: Task, bindings: Bindings) -> dict[str, Any]:
    """What a walk read, typed as in a result. Only a table's sensitive cells are masked."""
    values: dict[str, Any] = {}
    for taken in trail:
        action = taken.step.action
        if isinstance(action, Read) and taken.node:
            values[action.output] = read_value(action, taken.node, task, bindings)
        elif isinstance(action, ReadTable):
            values[action.output] = taken.value
    return values
