"""Builds a sealed capability from a finished discovery: rehearse, compile, prove and save."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from corebank_agent.capability.catalog import Catalog
from corebank_agent.capability.schema import Capability, Outcome, ReadBack
from corebank_agent.capability.seal import seal
from corebank_agent.discovery.compile.compiler import Compiler, Unproven
from corebank_agent.discovery.compile.currencies import inputs_with_currencies, outputs_with_currencies
from corebank_agent.discovery.compile.dead_ends import without_dead_ends
from corebank_agent.discovery.compile.generalize import generalized_step, leftover_data_warnings
from corebank_agent.discovery.compile.outcomes import learn_outcomes
from corebank_agent.discovery.compile.proof import Prover, Trial, check_answers, values_of
from corebank_agent.discovery.compile.read_back.search import ReadBackSearch
from corebank_agent.discovery.compile.record_data import RecordData
from corebank_agent.discovery.compile.rehearsal import Rehearsal, rehearse
from corebank_agent.discovery.compile.reload import loaded_again
from corebank_agent.discovery.compile.remarks import seal_remarks
from corebank_agent.discovery.compile.report import report
from corebank_agent.discovery.compile.risks import settle_risks
from corebank_agent.discovery.compile.walk import Refusal, Walk
from corebank_agent.discovery.explore.loop import Loop, Planner
from corebank_agent.discovery.sample import ScreenSample
from corebank_agent.discovery.task import Task
from corebank_agent.discovery.trail import Planned, Trail, has_written, sign_on_length, without_detours
from corebank_agent.errors import Stop, code_info
from corebank_agent.replay.result import Result
from corebank_agent.screen.templates import Bindings

ANOTHER_RECORD = (
    "The write may have changed the example's record, so that the same steps no longer reach it. "
    "Give the task a `check_with` example of another record, which the proof does not write to."
)


@dataclass(frozen=True)
class Sealed:
    """`decisions` maps each step's id to the number of the planner's decision that made it."""

    capability: Capability
    outputs: dict[str, Any]
    decisions: dict[str, int]


@dataclass
class CapabilityBuilder:
    """`bindings` gives the task's example inputs with some overridden. `walk` is updated as it goes."""

    task: Task
    loop: Loop
    planner: Planner
    walk: Walk
    bindings: Callable[[Mapping[str, str]], Bindings]
    prover: Prover

    def __post_init__(self) -> None:
        self.settings, self.recorder = self.loop.settings, self.loop.recorder
        self.writes, self.ledger = self.recorder.guarded.writes, self.recorder.guarded.ledger

    async def run(self, found: Trail) -> Sealed:
        """Seal the steps of `found`, or raise `Unproven`."""
        task, loop, recorder, hides = self.task, self.loop, self.recorder, self.ledger.redactor.hides
        if self.walk.planner == self.planner.name:
            self.walk.model = self.walk.model or self.planner.model  # known only once it has decided
        trail = settle_risks(without_detours(found), task, recorder.bindings, loop.raised)
        if has_written(trail) and self.walk.unwritten is None:
            self.walk.unwritten = await loaded_again(recorder, trail)
        trail = await self._without_dead_ends(trail)
        read = values_of(trail, task, recorder.bindings)
        check_answers(task, 0, read)
        plan, rehearsals = await self._rehearsed(trail)
        unwritten = self.walk.unwritten or ()
        guarantees = recorder.guarded.session.guarantees
        compiler = Compiler(
            task, recorder.bindings, trail, plan, rehearsals, hides, guarantees, unwritten=unwritten
        )
        compiler.compile_steps()
        others = [
            values_of(each.trail, task, self.bindings(inputs))
            for each, inputs in zip(rehearsals, task.check_with, strict=True)
        ]
        for example, values in enumerate(others, 1):
            check_answers(task, example, values)
            compiler.warnings += [
                f"{name} is read only after the write, so its `expect` could not be checked."
                for name in task.expected(example).keys() - values.keys()
            ]
        if compiler.warnings and read and others and all(each == read for each in others):
            raise Unproven(
                "Every example gives the same answer, and the screen does not say which record it is for. "
                "Give a `check_with` example whose answer differs."
            )
        read_back = await self._read_back(compiler) if has_written(trail) else None
        example = len(self.writes.made)
        outcomes = {code: await self._rehearse_outcome(code, plan, trail) for code in task.outcomes}
        learnt, shown = learn_outcomes(compiler, outcomes)
        if guarantees.holds_requests:  # a desktop program's remarks are learnt as it is watched
            seal_remarks(compiler, shown)
        draft = self._draft(compiler, learnt, read_back)
        # No outcome's screen passed for a confirmation, so each of their writes was refused.
        for write in self.writes.made[example:]:
            write.effect = "refused"
            recorder.guarded.row("effect", step=write.step, effect=write.effect)
        proofs = await self._proven(draft)
        snapshots = [recorder.guarded.store(taken.before) if taken.planned.reads else "" for taken in trail]
        self.ledger.file("report.md", report(draft, trail, snapshots, proofs, loop.guesses).encode())
        loop.say(f"Sealed {Catalog(self.settings).save(draft).relative_to(self.settings.home)}")
        return Sealed(
            draft,
            {each.planned.output: each.value for each in trail if each.planned.reads and each.planned.output},
            {step.id: taken.decision for step, taken in zip(compiler.steps, trail, strict=True)},
        )

    async def _without_dead_ends(self, trail: Trail) -> Trail:
        """Drop abandoned routes, provided that a look-up gives the same answer without them."""
        recorder, wrote = self.recorder, has_written(trail)
        short = without_dead_ends(trail, recorder.bindings, will_be_tried=not wrote)
        if wrote or len(short) == len(trail):
            return short
        try:
            short = await recorder.again_from_home(short)
        except Stop as stop:
            if code_info(stop.code).ends_discovery:
                raise
            return trail
        answers = [values_of(each, self.task, recorder.bindings) for each in (short, trail)]
        return short if answers[0] == answers[1] else trail

    async def _rehearsed(self, trail: Trail) -> tuple[list[Planned], list[Rehearsal]]:
        """The steps, each with the targets that hold for every `check_with` example."""
        task, recorder = self.task, self.recorder
        self.loop.say("Trying the steps with the other examples")
        end = ScreenSample(trail[-1].after, recorder.bindings, trail)
        data, signed_on = RecordData(task, [end]).common_to([end]), sign_on_length(trail)
        plan, rehearsals = [taken.planned for taken in trail[:signed_on]], list[Rehearsal]()
        # The other examples stop at the write, so they cannot test the targets after it.
        for n in range(signed_on, len(trail)):
            rehearsed = bool(task.check_with) and not has_written(trail[:n])
            plan.append(generalized_step(trail[n], data, recorder.bindings, rehearsed))
        for inputs in task.check_with:
            rehearsal = await rehearse(recorder, plan, self.bindings(inputs), trail)
            if rehearsal.stop:
                shares_a_key = bool(inputs.items() & task.examples().items())
                advice = f" {ANOTHER_RECORD}" * (has_written(trail) and shares_a_key)
                raise Unproven(
                    f"With {dict(inputs)}, the step {plan[rehearsal.stopped_at].step.id} fails. "
                    f"{rehearsal.stop.message}{advice}"
                )
            plan = rehearsal.plan
            rehearsals.append(rehearsal)
        return plan, rehearsals

    async def _rehearse_outcome(self, code: str, plan: list[Planned], trail: Trail) -> Rehearsal:
        """Try an outcome's example. One that was already sent is never sent again."""
        outcome = self.task.outcomes[code]
        bindings = self.bindings(outcome.inputs)
        for sent in self.walk.refusals if outcome.after_write else ():
            if sent.inputs != bindings.inputs:
                continue
            if sent.rehearsal and [each.step.id for each in sent.rehearsal.plan] == [e.step.id for e in plan]:
                return sent.rehearsal
            raise Unproven(
                f"The example of the outcome {code} has been sent once, and its answer cannot be used. "
                "Give it another example."
            )
        refusal, count = Refusal(dict(bindings.inputs), None), len(self.writes.made)
        try:
            refusal.rehearsal = await rehearse(self.recorder, plan, bindings, trail, outcome)
        finally:
            self.walk.refusals += [refusal] * (len(self.writes.made) > count)
        return refusal.rehearsal

    async def _proven(self, draft: Capability) -> list[tuple[Trial, Result]]:
        task = self.task
        examples = list(enumerate(self.bindings(each).inputs for each in ({}, *task.check_with)))
        examples = examples[1:] if draft.writes and task.check_with else examples
        trials: list[Trial] = [(inputs, None) for _, inputs in examples]
        for code, each in task.outcomes.items():
            if not each.after_write:
                trials.append((self.bindings(each.inputs).inputs, code))
        try:
            proofs = await self.prover.prove(draft, trials)
        except Unproven as unproven:
            if draft.writes and not task.check_with:
                raise Unproven(f"{unproven.message} {ANOTHER_RECORD}") from None
            raise
        for (example, _), (_, result) in zip(examples, proofs, strict=False):
            check_answers(task, example, {} if draft.writes else result.outputs or {})
        return proofs

    async def _read_back(self, compiler: Compiler) -> ReadBack | None:
        """Search for a read-back, and settle the effect of the discovery's own write."""
        loop, redact = self.loop, self.ledger.redactor.text
        writes = [step for step in compiler.steps if step.writes]
        opaque = any(step.opaque for step in writes)
        confirmed = not (writes[-1].silent or opaque)
        # A submit that only led to a review screen was not a write after all.
        reviews = {each.step.id for each in compiler.trail if each.step.risk == "elevated"}
        reviews -= {each.step.id for each in compiler.trail if each.step.writes}
        self.writes.forget(reviews)
        if confirmed:
            self.writes.settle("verified", "confirmation")
        others = [self.bindings(each) for each in self.task.check_with]
        loop.say("Looking for where the write can be read back")
        found = await ReadBackSearch(loop, compiler, others).run(self.planner)
        if found.verifies and not confirmed:
            self.writes.settle("verified", "read_back")
        if opaque and not found.read_back:
            raise Unproven(f"The write's request cannot be read, so it needs a read-back. {found.lacking()}")
        if warning := found.warning(confirmed, self.ledger.run_id):
            loop.say(f"    {redact(warning)}")
            compiler.warnings.append(redact(warning))
        return found.read_back

    def _draft(
        self, compiler: Compiler, outcomes: dict[str, Outcome], read_back: ReadBack | None
    ) -> Capability:
        task, recorder, split = self.task, self.recorder, sign_on_length(compiler.trail)
        recovery = compiler.recovery(recorder.dismissed, recorder.dismissal_sends)
        warnings = compiler.warnings
        if task.inputs and not task.check_with:
            warnings.append(
                "The task has no `check_with` example, so a screen's checks may contain the example's data."
            )
        unused = (name for name in task.inputs if name not in recorder.bindings.inputs)
        warnings += [f"{name} has no example, so no step uses it." for name in unused]
        usual_errors = sorted(recorder.background.usual_errors)
        warnings += [
            f"The reply to {each} reported an error at discovery, so such a reply will not stop a run."
            for each in usual_errors
        ]
        private = any(spec.holds_sensitive or spec.type == "file" for spec in task.inputs.values())
        examples = [] if private else [dict(self.bindings(each).inputs) for each in (*task.check_with, {})]
        author = {"run_id": self.ledger.run_id, "planner": self.walk.planner, "model": self.walk.model}
        draft = Capability.model_validate(
            {
                "format": 1,
                "id": task.id,
                "version": "1.0.0",
                "description": task.goal,
                "locale": recorder.bindings.locale,
                "inputs": inputs_with_currencies(compiler),
                "outputs": outputs_with_currencies(compiler),
                "secrets": task.secrets,
                "entrypoint": {"url_pattern": "{base_url}" + task.start},
                "sign_on": compiler.steps[:split],
                "steps": compiler.steps[split:],
                "screens": compiler.screens,
                "outcomes": outcomes,
                "recovery": recovery,
                "read_back": read_back,
                "background": sorted(recorder.background.requests),
                "unawaited": sorted(recorder.background.unawaited),
                "may_fail": sorted(recorder.background.may_fail),
                "usual_errors": usual_errors,
                "usual_remarks": sorted(recorder.remarks.templates),
                "examples": examples,
                "provenance": {"discovered_by": author, "transcript_ref": self.ledger.relative},
            }
        )
        used = {name for step in draft.every_step() for name in (step.screen, step.expect)}
        used |= {each.screen for each in outcomes.values()}
        used |= {read_back.screen, read_back.absent} if read_back else set()
        draft = draft.replace(screens={name: each for name, each in draft.screens.items() if name in used})
        leftover = leftover_data_warnings(draft, compiler.data, compiler.hides)
        provenance = draft.provenance.replace(warnings=[*dict.fromkeys(warnings), *leftover])
        version = Catalog(self.settings).next_version(draft)
        return seal(draft.replace(provenance=provenance, version=version))
