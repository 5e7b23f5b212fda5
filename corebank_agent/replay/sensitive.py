"""Finds the texts that must stay out of a run's evidence. Each comes with the name that replaces it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from pathlib import Path

from corebank_agent.capability.deployment import Deployment
from corebank_agent.capability.input_tables import masked, scalars
from corebank_agent.capability.schema import Capability, OutputSpec, Read, ReadTable
from corebank_agent.capability.values import to_screen
from corebank_agent.errors import Stop
from corebank_agent.evidence.redaction import Redactor
from corebank_agent.screen import reading
from corebank_agent.screen.resolver import candidates
from corebank_agent.screen.snapshot import Snapshot
from corebank_agent.screen.templates import Bindings

Found = Iterator[tuple[str, str]]
MASK = "[hidden]"


def secrets_and_inputs(deployment: Deployment, secrets: Iterable[str], bindings: Bindings) -> Found:
    for name in {*secrets, "username", "password"}:
        if deployment.has_secret(name):
            yield deployment.secret(name), name
    for name, value, spec in scalars(bindings.inputs, bindings.specs):
        if spec.sensitive:
            yield value, name
            yield to_screen(value, spec, bindings.locale), name
            if spec.type in ("money", "decimal", "integer", "percent"):
                yield f"{Decimal(value):,}", name


def shown_inputs(bindings: Bindings, redactor: Redactor) -> dict[str, str]:
    """The inputs as a result or a card may show them. A file goes by its name alone."""
    shown = {}
    for name, value in bindings.inputs.items():
        spec = bindings.specs[name]
        shown[name] = redactor.text(masked(Path(value).name if spec.type == "file" else value, spec, MASK))
    return shown


def is_sensitive(spec: OutputSpec) -> bool:
    return spec.sensitive or any(column.sensitive for column in spec.columns.values())


def cells(spec: OutputSpec, rows: Iterable[Mapping[str, str]]) -> Found:
    for row in rows:
        for name, text in row.items():
            if spec.sensitive or (name in spec.columns and spec.columns[name].sensitive):
                yield text, name


def outputs(capability: Capability, bindings: Bindings, snapshot: Snapshot) -> Found:
    """A sensitive output is hidden wherever it shows, even if the run stops before it reads it."""
    for action in (step.action for step in capability.steps):
        if isinstance(action, Read | ReadTable) and is_sensitive(spec := capability.outputs[action.output]):
            with suppress(Stop):
                if isinstance(action, ReadTable):
                    yield from cells(spec, reading.table_texts(action, snapshot, bindings))
                    continue
                for node in candidates(action.target, snapshot, bindings, ())[0]:
                    yield reading.text_at(action.target, node, bindings), action.output
