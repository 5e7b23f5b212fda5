"""Commands that check, seal, show and approve the files in a home."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

import typer

from corebank_agent.capability.catalog import Catalog, Entry, is_path
from corebank_agent.capability.contract import openai_tool, signature
from corebank_agent.capability.deployment import approve_deployment
from corebank_agent.capability.diff import diff as compare
from corebank_agent.capability.keys import public_key
from corebank_agent.capability.seal import content, content_hash, load_unsealed
from corebank_agent.cli.capability_view import describe, discovery_report, warnings
from corebank_agent.cli.options import DeploymentName, Json
from corebank_agent.cli.run_view import show_run
from corebank_agent.cli.shell import whoami
from corebank_agent.cli.terminal import say, say_json, say_table
from corebank_agent.cli.validation import MODELS, idle_rules, validated
from corebank_agent.errors import CorebankError
from corebank_agent.screen.confirmation import weak_confirmation
from corebank_agent.settings import load_settings
from corebank_agent.workflow import review
from corebank_agent.workflow.catalog import WorkflowEntry, Workflows

Kind = Literal["task", "capability", "deployment", "workflow"]


def list_(as_json: Json = False) -> None:
    settings = load_settings()
    entries, workflows = Catalog(settings).entries(), Workflows(settings).entries()
    if as_json:
        say_json([*map(_as_json, entries), *map(_workflow_as_json, workflows)])
        return
    if not entries and not workflows:
        say("This home has no capabilities. Make one with `corebank discover`, or try `corebank demo`.")
        return
    rows = [("CAPABILITY", "STATE", "KIND", "DESCRIPTION")]
    for entry in entries:
        if known := entry.capability:
            rows.append((entry.ref, entry.state, "write" if known.writes else "read", known.description))
        else:
            rows.append((entry.ref, entry.state, "", entry.problem or ""))
    for each in workflows:
        if program := each.program:
            kind = f"{'write' if program.writes else 'read'} workflow"
            rows.append((each.ref, each.state, kind, program.description))
        else:
            rows.append((each.ref, each.state, "workflow", each.problem or ""))
    say_table(rows)
    for entry in entries:
        if warning := entry.capability and weak_confirmation(entry.capability):
            say(f"Warning: {warning}")


def _as_json(entry: Entry) -> dict[str, object]:
    return {
        "id": entry.id,
        "version": entry.version,
        "state": entry.state,
        "approved_by": entry.approved_by,
        "writes": entry.capability and entry.capability.writes,
        "signature": entry.capability and signature(entry.capability),
        "path": str(entry.path),
        "problem": entry.problem,
        "warning": entry.capability and weak_confirmation(entry.capability),
    }


def _workflow_as_json(entry: WorkflowEntry) -> dict[str, object]:
    about = {name: getattr(entry, name) for name in ("id", "version", "state", "approved_by", "problem")}
    return about | {
        "kind": "workflow",
        "writes": entry.program and entry.program.writes,
        "signature": entry.program and signature(entry.program),
        "path": str(entry.path),
        "warning": None,
    }


def show(
    ref: Annotated[str, typer.Argument(metavar="ID[@VERSION]|FILE|RUN")],
    as_json: Json = False,
) -> None:
    settings = load_settings()
    is_folder = is_path(ref) and any((folder / ref).is_dir() for folder in (Path(), settings.home))
    if is_folder or ref.startswith(("rep-", "dis-", "wor-")):
        if as_json:
            raise typer.BadParameter("--json is for a capability. A run's JSON is in its evidence folder.")
        show_run(settings, ref)
        return
    if (workflows := Workflows(settings)).has(ref):
        program = workflows.get(ref)
        if as_json:
            say_json(content(program.source), indent=2)
        else:
            say(
                "\n".join(review.describe(program, "approved" if workflows.approved_by(program) else "draft"))
            )
        return
    catalog = Catalog(settings)
    capability = catalog.get(ref)
    if as_json:
        say_json(content(capability), indent=2)
    else:
        say("\n".join(describe(capability, catalog.state(capability))))


def validate(files: Annotated[list[Path], typer.Argument(metavar="FILE...")], as_json: Json = False) -> None:
    valid, faults = [], []
    for path in files:
        try:
            kind, name = validated(path)
            warnings = list(idle_rules(load_settings(), path)) if kind == "policy" else []
        except CorebankError as error:
            faults.append(error)
            continue
        valid.append({"path": str(path), "kind": kind, "name": name})
        if not as_json:
            say(f"{path}: valid settings" if kind == "settings" else f"{path}: a valid {kind}, {name}")
        for warning in warnings:
            say(f"Warning: {warning}", err=True)
    if faults:
        raise CorebankError(faults[0].code, "\n".join(fault.message for fault in faults))
    if as_json:
        say_json(valid)


def seal(file: Annotated[Path, typer.Argument(metavar="FILE")]) -> None:
    if (workflows := Workflows(load_settings())).has(str(file)):
        program, is_new = workflows.seal(str(file))
        if is_new:
            say(f"Sealed {program.ref} as a draft, calling {', '.join(program.source.pins)}.")
            say(f"Review it with `corebank show {program.ref}`, then run: corebank approve {program.ref}")
        else:
            say(f"Nothing to seal: {file} means the same as {program.ref}.")
        return
    catalog, edited = Catalog(load_settings()), load_unsealed(file)
    entries = [entry for entry in catalog.entries() if entry.id == edited.id]
    for entry in entries:
        if entry.capability and not compare(entry.capability, edited).changes:
            say(f"Nothing to seal: {file} means the same as {entry.ref}.")
            return
    warnings = edited.provenance.warnings
    if edited.content_hash != content_hash(edited):
        warnings = [*warnings, f"Edited by hand from {edited.ref}, and not proven since."]
    provenance = edited.provenance.model_copy(update={"warnings": warnings})
    draft = edited.model_copy(update={"version": catalog.next_version(edited), "provenance": provenance})
    say(f"Sealed {draft.ref} as a draft: {catalog.save(draft)}")
    if overwritten := next((entry for entry in entries if entry.path.resolve() == file.resolve()), None):
        say(f"{file} was edited in place, so {overwritten.ref} is tampered. Restore it or remove it.")
    say(f"Replay it, then run: corebank approve {draft.ref}")


def approve(
    ref: Annotated[str | None, typer.Argument(metavar="[ID[@VERSION]]")] = None,
    deployment: DeploymentName = None,
    by: Annotated[
        str | None, typer.Option(metavar="NAME", help="The reviewer; by default, your login.")
    ] = None,
) -> None:
    """Agents see only approved capabilities. A bare ID is its highest version."""
    if bool(ref) == bool(deployment):
        raise typer.BadParameter("give either a capability's ID or --deployment NAME.")
    from corebank_agent.control.audit_log import AuditLog  # the other commands start sooner without it

    settings, by = load_settings(), by or whoami()
    log = AuditLog(settings)
    if deployment:
        aliases = approve_deployment(settings, deployment, by)
        log.record("approval", "aliases_approved", by, deployment)
        for label, names in aliases.items():
            say(f'"{label}" may show as ' + " or ".join(f'"{name}"' for name in names))
        subject = f"the aliases of {deployment}"
    elif (workflows := Workflows(settings)).has(str(ref)):
        program = workflows.approve(str(ref), by)
        log.record("approval", "workflow_approved", by, program.ref)
        say("\n".join(review.describe(program, "approved")))
        subject = program.ref
    else:
        entry = Catalog(settings).approve(str(ref), by)
        log.record("approval", "capability_approved", by, entry.ref)
        if entry.capability:
            report = discovery_report(settings, entry.capability)
            for text in filter(None, (report, *warnings(entry.capability))):
                say(text)
        subject = entry.ref
    say(f"Approved {subject} as {by}, with the key {public_key(settings)}")


def diff(
    old: Annotated[str, typer.Argument(metavar="OLD", help="ID@VERSION or a file; alone, an ID's last two.")],
    new: Annotated[str | None, typer.Argument(metavar="[NEW]")] = None,
    as_json: Json = False,
) -> None:
    settings = load_settings()
    workflows = Workflows(settings)
    catalog = workflows if workflows.has(old) else Catalog(settings)
    if new is None:
        refs = [entry.ref for entry in catalog.entries() if entry.id == old]
        if len(refs) < 2:
            raise typer.BadParameter(
                f"{catalog.get(old).ref} needs a second version or file to compare with."
            )
        old, new = refs[-2:]
    if isinstance(catalog, Workflows):
        found = review.diff(catalog.get(old), catalog.get(new))
    else:
        found = compare(*(load_unsealed(ref) if is_path(ref) else catalog.get(ref) for ref in (old, new)))
    if as_json:
        say_json(asdict(found) | {"contract_broken": found.contract_broken})
    else:
        say(found)


def tools(as_json: Annotated[bool, typer.Option("--json", hidden=True)] = True) -> None:
    offered = Workflows(load_settings()).tools()
    if not offered:
        say("No capability is approved. Run: corebank approve ID", err=True)
    say_json([openai_tool(capability) for capability in offered], indent=2)


def schema(kind: Annotated[Kind, typer.Argument(metavar="task|capability|deployment|workflow")]) -> None:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    say_json(dialect | MODELS[kind].model_json_schema(), indent=2)
