"""A capability's contract as it is for a remote caller, who sends files by value and may have to wait."""

from __future__ import annotations

from typing import get_args

from corebank_agent.capability import contract
from corebank_agent.capability.schema import Capability
from corebank_agent.service.calls import FILE_SCHEMA
from corebank_agent.service.models import Json, State


def inputs_schema(capability: Capability) -> Json:
    schema = contract.input_schema(capability)
    for name, spec in capability.inputs.items():
        if spec.type == "file":
            schema["properties"][name] = FILE_SCHEMA | {"description": spec.description or "A file."}
    return schema


def answer_schema(capability: Capability) -> Json:
    """The result object, or `Progress` in its place."""
    schema = contract.output_schema(capability)
    schema["properties"]["status"]["enum"].append("running")
    schema["properties"]["effect"] = {"anyOf": [schema["properties"]["effect"], {"type": "null"}]}
    schema["properties"]["state"] = {
        "type": "string",
        "enum": [state for state in get_args(State) if state != "done"],
        "description": "Present only while the run has not ended. Collect its result by run_id.",
    }
    return schema
