"""One repair: from a run's evidence to a proven draft and its diff."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from corebank_agent.capability.catalog import Catalog
from corebank_agent.capability.deployment import Deployment
from corebank_agent.capability.diff import Diff, diff
from corebank_agent.capability.schema import Capability, DiscoveredBy, Provenance
from corebank_agent.capability.seal import seal
from corebank_agent.control.supervisor import Supervisor
from corebank_agent.discovery.compile.compiler import Unproven
from corebank_agent.discovery.compile.proof import Trial
from corebank_agent.discovery.discover import Discovery
from corebank_agent.discovery.explore.loop import Loop, Planner
from corebank_agent.discovery.repair import confirmations, new_rules
from corebank_agent.discovery.repair.changed_steps import StepRepairer
from corebank_agent.discovery.task import Task
from corebank_agent.errors import CorebankError
from corebank_agent.evidence.ledger import Ledger, new_run_id
from corebank_agent.evidence.reader import Run
from corebank_agent.evidence.redaction import Redactor
from corebank_agent.screen.confirmation import released_writes
from corebank_agent.settings import Settings
from corebank_agent.surface.protocol import Launcher


@dataclass(frozen=True)
class Repaired:
    capability: Capability
    diff: Diff
    aliases: dict[str, str]
    warnings: Sequence[str] = ()


def _task_of(capability: Capability, example: Mapping[str, str]) -> Task:
    """A task that describes the capability, but may not write."""
    inputs = {
        name: spec.model_dump() | {"example": example.get(name)} for name, spec in capability.inputs.items()
    }
    return Task.model_validate(
        {
            "id": capability.id,
            "goal": capability.description,
            "start": capability.entrypoint.url_pattern.removeprefix("{base_url}") or "/",
            "secrets": capability.secrets,
            "inputs": inputs,
            "outputs": {name: spec.model_dump() for name, spec in capability.outputs.items()},
            "locale": capability.locale,
        }
    )


def upgrade(settings: Settings, ref: str) -> Repaired:
    """Seals the confirmations of a released capability, from the evidence of its writes."""
    old = Catalog(settings).get(ref)
    if not released_writes(old):
        message = (
            f"{old.ref} has no confirmation to upgrade. To repair a step, give a run that stopped on it."
        )
        raise CorebankError("nothing_to_repair", message)
    if (reworded := confirmations.upgraded(settings, old)) is None:
        raise CorebankError(
            "not_repairable",
            f"No evidence of {old.ref} shows a message or a new value that its write brought up. "
            "Repair it after its next verified run, or discover the task again to get a read-back.",
        )
    return _save(settings, old, reworded)


def reword(settings: Settings, run: Run) -> Repaired | None:
    """Repair only a confirmation's wording, if that is all that the run shows. This needs no browser."""
    if run.record.get("kind") != "replay":
        return None
    old = Catalog(settings).get(run.record["capability"])
    result = run.record.get("result") or {}
    held = result.get("effect") == "verified" and not (result.get("drift") or {}).get("score")
    reworded = confirmations.accepted(settings, old, run)
    if reworded is None and held and not new_rules.person_moves(run):
        reworded = confirmations.upgraded(settings, old, run)
    return _save(settings, old, reworded) if reworded and diff(old, reworded.capability).changes else None


def _save(settings: Settings, old: Capability, reworded: confirmations.Reworded) -> Repaired:
    source = reworded.source.run_id
    ledger = Ledger(settings, new_run_id("dis"), Redactor())
    ledger.row("run_started", capability=old.ref, repairs=source)
    by = DiscoveredBy(run_id=ledger.run_id, planner=old.provenance.discovered_by.planner)
    draft = _next_version(
        settings, reworded.capability, by, ledger, [*old.provenance.warnings, *reworded.warnings]
    )
    changes = _publish(settings, old, draft, source, ledger)
    about = {"kind": "discovery", "run_id": by.run_id, "planner": by.planner}
    ledger.close(about | {"capability": draft.ref, "content_hash": draft.content_hash, "repairs": source})
    return Repaired(draft, changes, {}, reworded.warnings)


def _next_version(
    settings: Settings, draft: Capability, by: DiscoveredBy, ledger: Ledger, warnings: list[str]
) -> Capability:
    provenance = Provenance(discovered_by=by, transcript_ref=ledger.relative, warnings=warnings)
    version = Catalog(settings).next_version(draft)
    return seal(draft.model_copy(update={"version": version, "provenance": provenance}))


def _publish(settings: Settings, old: Capability, draft: Capability, source: str, ledger: Ledger) -> Diff:
    changes = diff(old, draft)
    report = f"# {draft.ref}\n\nA repair of {old.ref}, from {source}.\n\n```\n{changes}\n```\n"
    ledger.file("report.md", report.encode())
    Catalog(settings).save(draft)
    return changes


@dataclass
class Repair:
    """`inputs` stand in for the capability's examples. `outcome` names the screen that the run stopped on."""

    settings: Settings
    launcher: Launcher
    run: Run
    deployment: Deployment
    planner: Planner
    supervisor: Supervisor
    say: Callable[[str], None]
    inputs: Mapping[str, str]
    outcome: str | None = None
    meaning: str = ""
    base: str | None = None
    """The version to build on, if not the one that ran."""
    run_id: str = field(default_factory=lambda: new_run_id("dis"))

    async def make(self) -> Repaired:
        if self.run.record.get("kind") != "replay":
            raise CorebankError("not_repairable", f"{self.run.run_id} is not a replay that has ended.")
        if not self.outcome and (reworded := reword(self.settings, self.run)):
            return reworded
        old = Catalog(self.settings).get(self.base or self.run.record["capability"])
        examples = [dict(self.inputs)] if self.inputs and not self.outcome else old.examples
        if old.inputs and not examples:
            raise CorebankError(
                "not_repairable",
                f"{old.ref} keeps no example, since an input is sensitive or a file. Give one with --input.",
            )
        task = _task_of(old, examples[0] if examples else {})
        discovery = Discovery(
            self.settings,
            self.launcher,
            task,
            await self.deployment.with_secrets(),
            self.planner,
            self.supervisor,
            self.say,
            self.run_id,
        )
        repair = discovery.state
        repair.ref, repair.record = old.ref, {"planner": self.planner.name, "repairs": self.run.run_id}
        ledger = repair.start(**repair.record)
        try:
            async with discovery.looping(ledger) as loop:
                trials: list[Trial] = [(each, None) for each in examples or [{}]]
                draft, aliases, warnings = await self._changed(old, discovery, loop, trials)
                if not diff(old, draft).changes:
                    message = f"{old.ref} works on the application as it is now, so nothing was changed."
                    raise CorebankError("nothing_to_repair", message)
                by = DiscoveredBy(run_id=repair.id, planner=self.planner.name, model=self.planner.model)
                draft = _next_version(self.settings, draft, by, ledger, [*old.provenance.warnings, *warnings])
                await discovery.prover.prove(draft, trials)
            changes = _publish(self.settings, old, draft, self.run.run_id, ledger)
            repair.ref, repair.record["content_hash"] = draft.ref, draft.content_hash
        finally:
            await repair.finish("discovery")
        return Repaired(draft, changes, aliases)

    async def _changed(
        self, old: Capability, discovery: Discovery, loop: Loop, trials: list[Trial]
    ) -> tuple[Capability, dict[str, str], list[str]]:
        hides = discovery.redactor.hides
        if self.outcome:
            asked = {**self.run.record.get("inputs", {}), **self.inputs}
            bindings = discovery.bindings(asked)
            draft = new_rules.with_outcome(old, self.run, self.outcome, bindings, hides, self.meaning)
            if draft.outcomes[self.outcome].after_write:
                warning = f"The outcome {self.outcome} was seen once, after a write, and not replayed."
                return draft, {}, [warning]
            trials.append((asked, self.outcome))
            return draft, {}, []
        if new_rules.person_moves(self.run):
            draft = new_rules.with_recovery(old, self.run, loop.task, loop.recorder.bindings, hides)
            warning = (
                f"The rule {draft.recovery[-1].id} repeats what an operator did once, in {self.run.run_id}."
            )
            return draft, {}, [warning]
        repairer = StepRepairer(old, loop, self.planner)
        await repairer.repair()
        kept = {step.id for step in repairer.steps}
        if lost := [code for code, outcome in old.outcomes.items() if outcome.after not in (None, *kept)]:
            raise Unproven(f"The step that {', '.join(lost)} follows is gone. Discover the task again.")
        signing_on = {step.id for step in old.sign_on}
        main = max((n + 1 for n, step in enumerate(repairer.steps) if step.id in signing_on), default=0)
        draft = old.model_copy(update={"sign_on": repairer.steps[:main], "steps": repairer.steps[main:]})
        used = {*old.screens, *(name for step in draft.every_step() for name in (step.screen, step.expect))}
        screens = {name: each for name, each in repairer.screens.items() if name in used}
        draft = draft.model_copy(update={"screens": screens})
        unproven = [
            f'"{new}" was taken for "{name}". Check that it means the same.'
            for name, new in repairer.renamed.items()
        ]
        return draft, repairer.renamed, unproven
