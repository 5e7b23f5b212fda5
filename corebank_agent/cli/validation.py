"""Checking a home's files, and warning of a set-up that is valid but has no effect."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from decimal import Decimal
from pathlib import Path

from pydantic import BaseModel

from corebank_agent.capability.catalog import Catalog
from corebank_agent.capability.deployment import Deployment, DeploymentFile
from corebank_agent.capability.schema import Capability
from corebank_agent.capability.seal import load_capability
from corebank_agent.control.gates import GateEvent
from corebank_agent.control.policy_file import Ceiling, PolicyFile, SecondApprover
from corebank_agent.discovery.task import Task
from corebank_agent.errors import CorebankError
from corebank_agent.settings import SETTINGS_FILE, Settings, load_settings, read_settings_file
from corebank_agent.source import Source, read_source
from corebank_agent.workflow.catalog import Workflows, is_workflow
from corebank_agent.workflow.schema import Workflow

MODELS: dict[str, type[BaseModel]] = {
    "task": Task,
    "capability": Capability,
    "deployment": DeploymentFile,
    "policy": PolicyFile,
    "workflow": Workflow,
}


def validated(path: Path) -> tuple[str, str]:
    """Validate a file, and return its kind and name. A policy's Python rules are not run."""
    if path.name == SETTINGS_FILE:
        read_settings_file(path.parent)
        return "settings", path.name
    source = read_source(path, "file_invalid")
    kind = _kind_of(source)
    if kind == "capability":
        return kind, load_capability(path).ref
    if kind == "workflow":
        return kind, Workflows(load_settings()).validate(path).ref
    return kind, getattr(source.validate(MODELS[kind]), "id", path.stem)


def _kind_of(source: Source) -> str:
    """Judge by the file's location, or else by which kind of file has the most of its keys."""
    if source.path.name == "policy.yaml":
        return "policy"
    if source.path.resolve().parent.name == "deployments":
        return "deployment"
    if is_workflow(source):
        return "workflow"
    return max(MODELS, key=lambda kind: len(source.data.keys() & MODELS[kind].model_fields))


def idle_rules(settings: Settings, path: Path) -> Iterator[str]:
    """Warn of policy entries that no capability in the home can trigger, as after a typo in a name."""
    policy = read_source(path, "policy_invalid").validate(PolicyFile)
    programs = [entry.program for entry in Workflows(settings).entries() if entry.program]
    for number, cap in enumerate(policy.workflow_caps) if programs else ():
        covered = [each for each in programs if cap.covers(each.id)]
        if not any(each.writes_amount(cap.input) for each in covered):
            lack = f"named {cap.input}" if cap.input else "of the type money"
            where = f"{path}: workflow_caps[{number}] has no effect"
            yield f"{where}: no workflow that it covers writes an amount {lack}."
    events = [_at_its_largest(entry.capability) for entry in Catalog(settings).entries() if entry.capability]
    for name, rule in policy.declared_rules().items() if events else ():
        where = f"{path}: {name} has no effect"
        if not any(map(rule.covers, events)):
            yield f"{where}: no capability in this home is {rule.capability}."
        elif isinstance(rule, Ceiling | SecondApprover) and not any(map(rule.exceeded_by, events)):
            lack = f"named {rule.input}" if rule.input else "of the type money. Name one with `input`"
            yield f"{where}: no capability that it covers has an input {lack}."


def _at_its_largest(capability: Capability) -> GateEvent:
    inputs = dict.fromkeys(capability.inputs, "any")
    columns = {
        f"{name}.{each}": column
        for name, spec in capability.inputs.items()
        for each, column in spec.columns.items()
    }
    # A table is given no rows, so that a rule for a column that it lacks is seen to have no effect.
    inputs |= {name: "[]" for name, spec in capability.inputs.items() if spec.columns}
    money = [name for name, spec in capability.inputs.items() if spec.type == "money"]
    money += [name for name, spec in columns.items() if spec.type in ("money", "decimal", "integer")]
    amounts = dict.fromkeys(money, Decimal("Infinity"))
    return GateEvent("input", capability.ref, "automation", inputs, inputs, amounts=amounts)


def missing_secrets(capabilities: Sequence[Capability], deployment: Deployment) -> Iterator[str]:
    try:
        deployment = deployment.with_secrets_blocking()
    except CorebankError as error:
        yield error.message
        return
    for name in dict.fromkeys(name for capability in capabilities for name in capability.secrets):
        try:
            deployment.secret(name)
        except CorebankError as error:
            yield error.message
