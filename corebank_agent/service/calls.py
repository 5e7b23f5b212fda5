"""A remote caller's request: its schema, its checks, and how it is kept and later handed to the replayer."""

from __future__ import annotations

import base64
import re
import shutil
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

from corebank_agent.capability import contract
from corebank_agent.capability.contract import Contract
from corebank_agent.capability.deployment import Deployment
from corebank_agent.capability.input_tables import masked
from corebank_agent.capability.values import validate_inputs
from corebank_agent.errors import CorebankError
from corebank_agent.evidence.redaction import Redactor
from corebank_agent.replay.request import Request
from corebank_agent.replay.sensitive import MASK
from corebank_agent.service.models import Json, State
from corebank_agent.settings import Settings
from corebank_agent.vault import Vault

MAX_KEY_LENGTH = 200
KEY_SCHEMA = {"type": "string", "minLength": 1, "maxLength": MAX_KEY_LENGTH}
REASON_HELP = "Why, for the operator who is asked to approve."
FILE_SCHEMA = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "description": "The file's name, with no folder."},
        "content": {"type": "string", "contentEncoding": "base64"},
    },
    "required": ["name", "content"],
    "additionalProperties": False,
}

_FILE_NAME = re.compile(r"[^./\\:\s][^/\\:]*(?<!\s)")


def inputs_schema(capability: Contract) -> Json:
    schema = contract.input_schema(capability)
    for name, spec in capability.inputs.items():
        if spec.type == "file":
            schema["properties"][name] = FILE_SCHEMA | {"description": spec.description or "A file."}
    return schema


def answer_schema(capability: Contract) -> Json:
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


def checked_inputs(capability: Contract, given: Mapping[str, object]) -> dict[str, Any]:
    """Canonical inputs. A file is its name and content, so a caller can never name a path on the server."""
    files = {name: spec for name, spec in capability.inputs.items() if spec.type == "file"}
    specs = {name: spec for name, spec in capability.inputs.items() if name not in files}
    inputs: dict[str, Any] = validate_inputs(specs, {k: v for k, v in given.items() if k not in files})
    for name, spec in files.items():
        if given.get(name) is not None or not spec.optional:
            inputs[name] = checked_file(name, given.get(name))
    return inputs


def shown_inputs(capability: Contract, inputs: Mapping[str, Any]) -> dict[str, str]:
    redactor = Redactor()
    return {
        name: MASK
        if capability.inputs[name].sensitive
        else redactor.text(
            value["name"] if isinstance(value, dict) else masked(value, capability.inputs[name], MASK)
        )
        for name, value in inputs.items()
    }


def new_row(vault: Vault, run_id: str, capability: str, where: Deployment, caller: str, call: Json) -> Json:
    """The columns that every kind of run has. `call` needs the keys `shown` and `reason`."""
    return {
        "run_id": run_id,
        "capability_id": capability.partition("@")[0],
        "capability": capability,
        "deployment": where.name or "default",
        "caller": caller,
        "call_digest": vault.digest(call.get("inputs")),
        "call": vault.seal(call),
        "created_at": time.time(),
    }


def request_for(settings: Settings, run_id: str, call: Mapping[str, Any]) -> Request:
    """Files are written to the same place on every attempt, since an approval is bound to the inputs."""
    inputs = dict(call["inputs"] if "edits" in call else call.get("shell_inputs", call["inputs"]))
    for name, value in inputs.items():
        if isinstance(value, dict):
            path = _uploads(settings, run_id) / name / value["name"]
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(base64.b64decode(value["content"]))
            inputs[name] = str(path)
    names = (
        "base_url",
        "deployment",
        "idempotency_key",
        "dry_run",
        "screenshots",
        "caller",
        "parent",
        "sensitive",
    )
    options = {name: call[name] for name in names if name in call}
    return Request(call["capability"], inputs, **options, run_id=run_id)


def remove_uploads(settings: Settings, run_id: str) -> None:
    shutil.rmtree(_uploads(settings, run_id), ignore_errors=True)


def _uploads(settings: Settings, run_id: str) -> Path:
    return settings.state_dir / "uploads" / run_id


def checked_file(input_name: str, value: object) -> dict[str, str]:
    def refuse(fault: str) -> CorebankError:
        return CorebankError("input_validation_failed", f"{input_name}: {fault}.")

    if not isinstance(value, dict) or set(value) != {"name", "content"}:
        raise refuse('a file is given as {"name": NAME, "content": BASE64}, never as a path')
    name, content = value["name"], value["content"]
    if not (isinstance(name, str) and name.isprintable() and _FILE_NAME.fullmatch(name)):
        raise refuse("the file's name must be a plain name, with no folder")
    if len(name.encode()) > 200:
        raise refuse("the file's name is over the limit of 200 bytes")
    try:
        data = base64.b64decode("".join(content.split()), validate=True)
    except (AttributeError, ValueError):
        raise refuse("the file's content is not base64") from None
    return {"name": name, "content": base64.b64encode(data).decode()}
