"""What the Catalog shows of a workflow: the boxes of its diagram, and its changes in words."""

from __future__ import annotations

import json

from corebank_agent.capability import contract
from corebank_agent.capability.seal import content
from corebank_agent.service.console.summaries import terms
from corebank_agent.service.models import Json
from corebank_agent.workflow.catalog import WorkflowEntry
from corebank_agent.workflow.program import Program
from corebank_agent.workflow.review import condition_in_words, diff, value_in_words
from corebank_agent.workflow.schema import Call, Step, Value


def workflow_entry(entry: WorkflowEntry) -> Json:
    about = {
        name: getattr(entry, name) for name in ("ref", "id", "version", "state", "problem", "approved_by")
    }
    if (program := entry.program) is None:
        return about
    return about | {
        "description": program.description,
        "signature": contract.signature(program),
        "writes": program.writes,
        "content_hash": program.content_hash,
        **terms(program),
        "calls": list(program.pinned.pins),
        "steps": [_box(program, step) for step in program.source.steps],
        "gives": _given(program.source.outputs),
    }


def _given(values: dict[str, Value]) -> list[str]:
    return [f"{name}: {value_in_words(value)}" for name, value in values.items()]


def _box(program: Program, step: Step) -> Json:
    box = {"id": step.id, "when": " and ".join(map(condition_in_words, step.when))}
    if isinstance(step, Call):
        capability = program.capabilities[step.id]
        return box | {
            "call": capability.ref,
            "description": capability.description,
            "writes": capability.writes,
            "deployment": step.deployment,
            "inputs": _given(step.inputs),
            "goes_on": step.outcomes,
            "ends": [code for code in capability.outcomes if code not in step.outcomes],
        }
    return box | {
        "for_each": value_in_words(step.for_each),
        "key": " and ".join(each.row for each in step.key),
        "limits": f"{step.at_once} at a time, until {step.max_stops} have stopped",
        "steps": [_box(program, each) for each in step.steps],
        "gives": _given(step.outputs),
    }


def workflow_changes(old: Program, new: Program) -> Json:
    before, after = _parts(old), _parts(new)
    changes = [
        {"where": where, "kind": "changed" if was and now else "added" if now else "removed"}
        | {"old": [each for each in was if each not in now], "new": [each for each in now if each not in was]}
        for where in before | after
        for was, now in [(before.get(where, []), after.get(where, []))]
        if set(was) != set(now)
    ]
    return {"changes": changes, "breaks": diff(old, new).breaks}


def _parts(program: Program) -> dict[str, list[str]]:
    """Everything that the seal covers, as sentences under the name of each part."""
    parts = {"The description": [program.description], "What it gives": _given(program.source.outputs)}
    for name, spec in program.source.inputs.items():
        said = {"type": spec.type} | content(spec)
        parts[f"The input {name}"] = [
            f"{k}: {v if isinstance(v, str) else json.dumps(v)}" for k, v in said.items()
        ]

    def add(boxes: list[Json]) -> str:
        for box in boxes:
            said = [f"Only if {box['when']}"] if box["when"] else []
            if "call" in box:
                said += [f"Call {box['call']}" + (f" on {box['deployment']}" if box["deployment"] else "")]
                said += [*box["inputs"], *(f"Go on after {code}" for code in box["goes_on"])]
            else:
                said += [f"For each row of {box['for_each']}, named by {box['key']}", box["limits"]]
                said += [
                    *(f"Each row gives {each}" for each in box["gives"]),
                    f"In order: {add(box['steps'])}",
                ]
            parts[f"The step {box['id']}"] = said
        return ", ".join(box["id"] for box in boxes)

    parts["The order of steps"] = [add([_box(program, step) for step in program.source.steps])]
    parts["The capabilities' seals"] = [f"{ref}: {seal}" for ref, seal in program.pinned.pins.items()]
    return parts
