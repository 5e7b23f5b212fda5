"""A checked workflow together with the capabilities that it calls."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from functools import cached_property

import rfc8785

from corebank_agent.capability.schema import Capability, InputSpec, Outcome, OutputSpec
from corebank_agent.capability.seal import content
from corebank_agent.workflow.schema import Call, ForEach, Step, Workflow


def content_hash(workflow: Workflow) -> str:
    said = content(workflow)
    said.pop("content_hash", None)
    return "sha256:" + hashlib.sha256(rfc8785.dumps(said)).hexdigest()


@dataclass(frozen=True)
class Program:
    """To a caller it looks like a capability: it has a name, typed inputs and outputs, and outcomes."""

    source: Workflow
    capabilities: dict[str, Capability]
    """By the id of the step that calls each."""
    inputs: dict[str, InputSpec]
    """An input is sensitive here also if a step hands it to a sensitive input."""
    outputs: dict[str, OutputSpec]
    given: dict[str, dict[str, OutputSpec]]
    """For each call, the type of what it gives to each of its capability's inputs."""
    compared: dict[tuple[str, int], OutputSpec]
    """The type as which a condition compares, by its step and its place in `when`."""
    tables: dict[str, OutputSpec]
    """What each for_each gives, by its id."""

    @property
    def id(self) -> str:
        return self.source.id

    @property
    def version(self) -> str:
        return self.source.version

    @property
    def ref(self) -> str:
        return self.source.ref

    @property
    def description(self) -> str:
        return self.source.description or f"Run the workflow {self.id}."

    @property
    def content_hash(self) -> str | None:
        return self.source.content_hash or content_hash(self.pinned)

    @property
    def writes(self) -> bool:
        return any(capability.writes for capability in self.capabilities.values())

    @property
    def outcomes(self) -> dict[str, Outcome]:
        """Those that end the whole workflow: outside any for_each, and not listed by their step."""
        return {
            code: outcome
            for step in self.source.steps
            if isinstance(step, Call)
            for code, outcome in self.capabilities[step.id].outcomes.items()
            if code not in step.outcomes
        }

    @cached_property
    def pinned(self) -> Workflow:
        """The workflow with every call naming its version, and that version's hash."""
        refs = {step: capability.ref for step, capability in self.capabilities.items()}
        pins = {each.ref: each.content_hash or "" for each in self.capabilities.values()}
        return self.source.replace(steps=_calling(self.source.steps, refs), pins=pins)

    @property
    def procedure(self) -> object:
        """What must stay the same for a run to carry on: the steps, but not the versions that they call."""
        ids = {step: capability.id for step, capability in self.capabilities.items()}
        limits = {"at_once": 1, "max_stops": 1}
        steps = _calling(self.source.steps, ids)
        return content([step.replace(**limits) if isinstance(step, ForEach) else step for step in steps])

    def writes_amount(self, wanted: str | None) -> bool:
        """Whether one of its writes is given the input or `TABLE.COLUMN` of this name, or else any money."""
        types = []
        for step, given in self.given.items():
            for name, shape in given.items() if self.capabilities[step].writes else ():
                spec = self.capabilities[step].inputs[name]
                types += [(name, shape.type), (name, spec.type)]
                types += [(f"{name}.{each}", column.type) for each, column in spec.columns.items()]
        return any(name == wanted if wanted else kind == "money" for name, kind in types)

    def branches_on(self, call: Call) -> bool:
        """Whether some step depends on how this call ends."""
        loops = [step for step in self.source.steps if isinstance(step, ForEach)]
        return any(
            call.id in (condition.succeeded, (condition.outcome or "").partition(".")[0])
            for conditions in [each.when for each in loops] + [each.when for each in self.source.calls()]
            for condition in conditions
        )


def _calling(steps: list[Step], names: dict[str, str]) -> list[Step]:
    return [
        step.replace(call=names[step.id])
        if isinstance(step, Call)
        else step.replace(steps=_calling(step.steps, names))
        for step in steps
    ]
