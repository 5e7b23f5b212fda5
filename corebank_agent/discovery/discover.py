"""One discovery, from a task to a sealed capability: explore, rehearse, compile, prove."""

from __future__ import annotations

import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

from corebank_agent.browser.chromium import Chromium
from corebank_agent.capability.catalog import Catalog
from corebank_agent.capability.deployment import Deployment
from corebank_agent.capability.schema import Capability, ReadBack
from corebank_agent.capability.seal import seal
from corebank_agent.capability.values import validate_inputs
from corebank_agent.control.gates import GateEvent
from corebank_agent.control.journal import Journal
from corebank_agent.control.mandate import Mandate
from corebank_agent.control.operator import Operator
from corebank_agent.control.policy import load_policy
from corebank_agent.control.supervisor import Supervisor
from corebank_agent.discovery import plans, read_back_ways, risk, site_map
from corebank_agent.discovery.compiler import Compiler, Unproven
from corebank_agent.discovery.likeness import load_likeness
from corebank_agent.discovery.loop import Loop, Planner, Proposer
from corebank_agent.discovery.planners.helped import Helped
from corebank_agent.discovery.proof import Trial, prove
from corebank_agent.discovery.read_back import find_read_back
from corebank_agent.discovery.rehearsal import Rehearsal, rehearse
from corebank_agent.discovery.reload import loaded_again
from corebank_agent.discovery.report import report
from corebank_agent.discovery.task import Task
from corebank_agent.discovery.trail import Trail, has_written, sign_on_length, without_detours
from corebank_agent.discovery.walker import Walker
from corebank_agent.errors import CorebankError, Stop
from corebank_agent.evidence.ledger import Ledger, new_run_id
from corebank_agent.evidence.redaction import Redactor
from corebank_agent.replay.engine import ClaimOnDemand, guard_secrets
from corebank_agent.replay.request import Request
from corebank_agent.replay.result import Error, Result
from corebank_agent.screen.templates import Bindings
from corebank_agent.settings import Settings

MOST_PROOFS = 4


@dataclass
class Discovery:
    """`say` gets a line of progress at a time. `chromium` lends browsers that outlive this discovery."""

    settings: Settings
    task: Task
    deployment: Deployment
    planner: Planner
    supervisor: Supervisor = field(default_factory=Supervisor)
    say: Callable[[str], None] = lambda _: None
    chromium: Chromium | None = None
    run_id: str = field(default_factory=lambda: new_run_id("dis"))
    stand_in: Planner | None = None
    """Who makes a few moves when a planner that is stuck hands over."""
    resume: str | None = None
    """A discovery that failed, whose walk this one takes up."""

    def __post_init__(self) -> None:
        self.redactor = Redactor()
        self._record: dict[str, Any] = {}
        self._operator: Operator | None = None
        self._intents = ClaimOnDemand(self._claim)

    def bindings(self, inputs: Mapping[str, str]) -> Bindings:
        specs = self.task.input_specs()
        locale = self.deployment.locale or self.task.locale
        bindings = Bindings(validate_inputs(specs, {**self.task.examples(), **inputs}), specs, locale)
        guard_secrets(self.redactor, bindings, self.deployment, self.task.secrets)
        return bindings

    def _claim(self) -> object:
        where = self.deployment
        context = {"capability": self.task.id, "base_url": where.base_url, "deployment": where.name}
        inputs = self.bindings({}).inputs
        return Journal(self.settings).claim(where.scope, self.task.id, None, inputs, self.run_id, context)

    async def run(self) -> Result:
        """Never raises for a fault of the discovery's own."""
        started, task = time.monotonic(), self.task
        for name in task.secrets:
            if not plans.is_code(name):
                self.deployment.secret(name)
        for inputs in ({}, *task.check_with, *(each.inputs for each in task.outcomes.values())):
            self.bindings(inputs)
        ledger = Ledger(self.settings, self.run_id, self.redactor)
        ledger.row(
            "run_started",
            capability=task.id,
            goal=task.goal,
            planner=self.planner.name,
            inputs=task.examples(),
        )
        ending: dict[str, Any] = {"status": "failed", "capability": task.id}
        try:
            if isinstance(self.planner, Proposer) and not (task.inputs or task.outputs):
                task = self.task = await self._proposed(self.planner, ledger)
            async with self.looping(ledger) as (loop, chromium):
                capability, outputs = await self._until_proven(loop, chromium)
            ending |= {
                "status": "success",
                "capability": capability.ref,
                "outputs": outputs,
                "warnings": capability.provenance.warnings,
            }
            self._record["content_hash"] = capability.content_hash
        except (Stop, CorebankError) as cause:
            ending |= {"status": "needs_human" if isinstance(cause, Stop) else "failed"}
            ending["error"] = Error(code=cause.code, message=self.redactor.text(cause.message))
        finally:
            writes = self._operator.writes if self._operator else None
            if writes:
                ending |= {"effect": writes.effect, "writes": [each.told() for each in writes.made]}
                proofs = (each.verified_by for each in writes.own if each.verified_by)
                ending["verified_by"] = next(proofs, None) if writes.effect == "verified" else None
            took = round((time.monotonic() - started) * 1000)
            result = Result.model_validate(
                ending | {"run_id": self.run_id, "duration_ms": took, "evidence": ledger.relative}
            )
            if self._intents.held:
                self._intents.held.finish(result.model_dump(mode="json"))
            about = {
                "kind": "discovery",
                "run_id": self.run_id,
                "planner": self.planner.name,
                "model": self.planner.model,
                "capability": result.capability,
            }
            ledger.close(
                about
                | self._record
                | {
                    "deployment": self.deployment.name,
                    "inputs": task.examples(),
                    "result": result.model_dump(mode="json"),
                }
            )
        return result

    async def _proposed(self, proposer: Proposer, ledger: Ledger) -> Task:
        policy = load_policy(self.settings)

        def shown(text: str) -> str:
            event = GateEvent("window", self.task.id, "planner", {}, self.redactor.text(text))
            return str(policy.decide(event, ledger).value)

        task = await proposer.propose(self.task, ledger, shown)
        self.say(f"The model proposes ({ledger.relative}/task.yaml):")
        for name, given in task.inputs.items():
            self.say(self.redactor.text(f"    input {name} ({given.type}), such as {given.example}"))
        for name, read in task.outputs.items():
            self.say(f"    output {name} ({read.type})")
        return task

    @asynccontextmanager
    async def looping(self, ledger: Ledger) -> AsyncIterator[tuple[Loop, Chromium]]:
        """A loop on a new session, which has not loaded anything yet."""
        settings, policy = self.settings, load_policy(self.settings)
        mandate = Mandate(
            self.task.id,
            self.run_id,
            self.bindings({}),
            policy,
            self.supervisor,
            settings.step_timeout,
            self._intents,
            self.task.writes,
        )
        async with AsyncExitStack() as stack:
            chromium = self.chromium or await stack.enter_async_context(Chromium(settings))
            session = await chromium.open(self.deployment, policy.allowed_origins)
            stack.push_async_callback(chromium.release, session)
            self._operator = operator = Operator(session, ledger, mandate, actor="planner")
            policy.decide(mandate.event("input", "planner", dict(mandate.bindings.inputs)), ledger)
            await self.supervisor.started(operator)
            likeness = cache(partial(load_likeness, settings.embedding_model, self.say))
            loop = Loop(Walker(operator, self.task), self.task, settings, likeness, self.say)
            try:
                yield loop, chromium
            finally:
                self._record |= {"decisions": loop.decisions, "moves": loop.moves}

    async def _until_proven(self, loop: Loop, chromium: Chromium) -> tuple[Capability, dict[str, Any]]:
        # A fault in what the task names must show before anything is written.
        read_back_ways.named(self.task, Catalog(self.settings), loop.walker.bindings)
        await loop.begin()
        if loop.walker.operator.session.traffic.password_refused:
            raise CorebankError(
                "sign_on_refused", "The application refused the credentials. They were tried once."
            )
        known = site_map.map_path(self.settings, self.deployment.base_url + self.task.start)
        await loop.follow(site_map.load_map(known))
        first: Unproven | None = None
        # An outside agent has its own person to ask.
        planner = self.planner if self.planner.name == "agent" else Helped(self.planner, self.stand_in)
        for _ in range(MOST_PROOFS):
            try:
                found = await loop.run(planner)
            except CorebankError as stuck:
                raise (first if first and stuck.code == "discovery_failed" else stuck) from None
            try:
                capability, outputs = await self._compile(loop, found, chromium)
                site_map.remember(known, capability)
                return capability, outputs
            except Unproven as unproven:
                first = first or unproven
                if has_written(found):
                    raise
                self.say(f"    not proven: {self.redactor.text(unproven.message)}")
                await loop.begin(tuple(taken for taken in found if not taken.planned.output))
                loop.feedback = f"That could not be proven. {unproven.message} Find another way, or give up."
        assert first is not None
        raise first

    async def _compile(
        self, loop: Loop, found: Trail, chromium: Chromium
    ) -> tuple[Capability, dict[str, Any]]:
        task, walker = self.task, loop.walker
        trail = risk.settle_risks(without_detours(found), task, walker.bindings, loop.raised)
        unwritten = await loaded_again(walker, trail)
        self.say("Trying the steps with the other examples")
        plan, rehearsals = [taken.planned for taken in trail], list[Rehearsal]()
        signed_on = trail[: sign_on_length(trail)]
        for inputs in task.check_with:
            rehearsal = await rehearse(walker, plan, self.bindings(inputs), signed_on=signed_on)
            if rehearsal.stop:
                raise Unproven(
                    f"With {dict(inputs)}, the step {plan[rehearsal.stopped_at].step.id} fails. "
                    f"{rehearsal.stop.message}"
                )
            plan = rehearsal.plan
            rehearsals.append(rehearsal)
        compiler = Compiler(
            task, walker.bindings, trail, plan, rehearsals, self.redactor.hides, unwritten=unwritten
        )
        compiler.compile_steps()
        values = {
            taken.planned.output: taken.value
            for taken in trail
            if taken.planned.reads and taken.planned.output
        }
        if compiler.warnings and values and rehearsals and all(each.values == values for each in rehearsals):
            raise Unproven("Every example gives the same answer, and the screen does not show whose it is.")
        read_back = await self._read_back(loop, compiler) if has_written(trail) else None
        made = walker.operator.writes.made
        example = len(made)
        endings = {
            code: await rehearse(walker, plan, self.bindings(each.inputs), each.after_write, signed_on)
            for code, each in task.outcomes.items()
        }
        draft = self._draft(compiler, endings, read_back, walker)
        # Each outcome's screen has now been told from the write's own.
        for write in made[example:]:
            write.effect = "refused"
            walker.operator.row("effect", step=write.step, effect=write.effect)

        self.say("Proving it by replay in a fresh browser")
        examples = [self.bindings(each).inputs for each in ({}, *task.check_with)]
        trials: list[Trial] = [
            (each, None) for each in (examples[1:] if draft.writes and task.check_with else examples)
        ]
        trials += [
            (self.bindings(each.inputs).inputs, code)
            for code, each in task.outcomes.items()
            if not each.after_write
        ]
        request = Request(
            task.id, base_url=self.deployment.base_url, deployment=self.deployment.name, caller=self.run_id
        )
        proofs = await prove(draft, trials, request, self.settings, chromium, self.supervisor, self.say)

        operator = walker.operator
        snapshots = [operator.store(taken.before) if taken.planned.reads else "" for taken in trail]
        operator.ledger.file("report.md", report(draft, trail, snapshots, proofs, loop.guesses).encode())
        self._record["steps"] = {
            step.id: taken.decision for step, taken in zip(compiler.steps, trail, strict=True)
        }
        self.say(f"Sealed {Catalog(self.settings).save(draft).relative_to(self.settings.home)}")
        return draft, values

    async def _read_back(self, loop: Loop, compiler: Compiler) -> ReadBack | None:
        """Looks for one, and settles the discovery's own write by what there is to show for it."""
        writes = [step for step in compiler.steps if step.risk == "irreversible"]
        opaque = any(step.opaque for step in writes)
        confirmed = not (writes[-1].silent or opaque)
        if confirmed:
            loop.walker.operator.writes.settle("verified", "confirmation")
        others = [self.bindings(each) for each in self.task.check_with]
        found = await find_read_back(loop, compiler, self.planner, others)
        if found.verifies and not confirmed:
            loop.walker.operator.writes.settle("verified", "read_back")
        if opaque and not found.read_back:
            raise Unproven(f"The write's request cannot be read, so it needs a read-back. {found.lacking()}")
        if warning := found.warning(confirmed, self.run_id):
            self.say(f"    {self.redactor.text(warning)}")
            compiler.warnings.append(self.redactor.text(warning))
        return found.read_back

    def _draft(
        self, compiler: Compiler, endings: dict[str, Rehearsal], read_back: ReadBack | None, walker: Walker
    ) -> Capability:
        task, split = self.task, sign_on_length(compiler.trail)
        outcomes, recovery = (
            compiler.outcomes(endings),
            compiler.recovery(walker.dismissed, walker.dismissal_sends),
        )
        warnings = compiler.warnings
        if task.inputs and not task.check_with:
            warnings.append(
                "There was no `check_with` example, so data may have been taken for part of a screen."
            )
        warnings += [
            f"{name} has no example, so no step uses it."
            for name in task.inputs
            if name not in walker.bindings.inputs
        ]
        open_inputs = not any(spec.sensitive or spec.type == "file" for spec in task.inputs.values())
        draft = Capability.model_validate(
            {
                "format": 1,
                "id": task.id,
                "version": "1.0.0",
                "description": task.goal,
                "locale": walker.bindings.locale,
                "inputs": task.input_specs(),
                "outputs": compiler.outputs(),
                "secrets": task.secrets,
                "entrypoint": {"url_pattern": "{base_url}" + task.start},
                "sign_on": compiler.steps[:split],
                "steps": compiler.steps[split:],
                "screens": compiler.screens,
                "outcomes": outcomes,
                "recovery": recovery,
                "read_back": read_back,
                "background": sorted(walker.background),
                "examples": [dict(self.bindings(each).inputs) for each in (*task.check_with, {})]
                if open_inputs
                else [],
                "provenance": {
                    "discovered_by": {
                        "run_id": self.run_id,
                        "planner": self.planner.name,
                        "model": self.planner.model,
                    },
                    "transcript_ref": walker.operator.ledger.relative,
                    "warnings": warnings,
                },
            }
        )
        used = {name for step in draft.every_step() for name in (step.screen, step.expect)} | {
            each.screen for each in outcomes.values()
        }
        kept = {
            name: screen
            for name, screen in draft.screens.items()
            if name in used or (read_back and name in (read_back.screen, read_back.absent))
        }
        return seal(
            draft.model_copy(update={"screens": kept, "version": Catalog(self.settings).next_version(draft)})
        )
